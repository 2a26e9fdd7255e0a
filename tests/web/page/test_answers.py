"""What the page says of recorded drives. Each test runs on a report and on a server, with the same drives."""

import re
from decimal import Decimal

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.ascii_map import START_MS
from tests.support.fleet import read_csv, run
from tests.support.page import (
    FORMULA,
    MARKUP,
    PHONE,
    SECOND_TRIP_MS,
    amounts,
    assert_usable,
    colours_between,
    exported,
    fact,
    figure,
    go,
    signed_in,
    watching_maps,
)
from tests.support.site import Site

DAY = "vehicle?name=lorry&day=2023-11-14&tz=UTC"
DAYS = "from=2023-11-14&to=2023-11-16&tz=UTC"


@pytest.fixture(scope="module")
def results(town, tmp_path_factory):
    run(
        "match",
        town.path,
        town.track,
        "--regions",
        town.regions,
        "--out",
        out := tmp_path_factory.mktemp("out"),
    )
    return out


@pytest.fixture(scope="module")
def server(town, results, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site"), town.path, "--regions", town.regions) as site:
        site.api.post("/api/history?name=track.csv", content=town.track.read_bytes()).raise_for_status()
        mileage = (results / "mileage.csv").read_text().splitlines()
        site.wait_for(lambda: site.api.csv("mileage") == mileage, "the routes")
        yield site


@pytest.fixture(params=["report", "server"])
def opened(request, page, results):
    if request.param == "server":
        return signed_in(page, request.getfixturevalue("server"))
    page.goto((results / "report.html").as_uri())
    return watching_maps(page)


def open_day(page, address=DAY):
    go(page, address)
    expect(page.locator(".legs .row").first).to_be_visible()
    return page


def go_to_time(page, time):
    page.get_by_label("Go to a time").fill(time)
    expect(page.locator(".answer h2")).to_contain_text(time)


def test_rows_add_up_to_totals_and_totals_to_the_mileage(opened, results):
    page = opened

    def assert_adds_up():
        legs, total = page.locator(".legs .row"), figure(page, "Distance")
        assert sum(amounts(legs.locator(".amount"))) == sum(amounts(page.locator(".parts dd"))) == total
        assert sum(amounts(legs.filter(has=page.locator(".tag.toll")).locator(".amount"))) == figure(
            page, "Toll"
        )
        return total

    for day in ("2023-11-16", "2023-11-15", "2023-11-14"):  # a gap and a trip cross their midnights
        open_day(page, f"vehicle?name=lorry&day={day}&tz=UTC")
        expect(page.locator(".list")).to_contain_text(f"All of {day[-2:]} Nov")
        booked = [
            row for row in read_csv(results / "mileage.csv") if (row["vehicle"], row["day"]) == ("lorry", day)
        ]
        trips = amounts(page.locator(".drives .amount"))
        assert assert_adds_up() == sum(trips)
        assert abs(sum(trips) - sum(Decimal(row["distance_km"]) for row in booked)) < 0.01

    page.get_by_role("button", name="Trip 22:13").click()
    expect(page.locator(".list")).to_contain_text("This trip")
    assert assert_adds_up() == trips[0]
    assert figure(page, "Toll") == Decimal("3.09")  # and not the rest of the road of the same name


def test_a_guess_looks_and_reads_like_one(opened, town):
    page = opened
    west, gantry = (np.array(town.degrees(town.places[mark])) for mark in "BG")

    def red_share(trip):
        open_day(page, f"{DAY}&trip={trip}")
        expect(page.locator(".drives [aria-current=true]")).to_have_count(1)
        pixels = colours_between(page, 0.8 * west + 0.2 * gantry, 0.2 * west + 0.8 * gantry)
        return np.mean(pixels[:, 0] - pixels[:, 1] > 50)

    assert red_share(START_MS) > 0.7
    assert 0.3 < red_share(SECOND_TRIP_MS) < 0.65
    expect(page.locator(".figures")).to_contain_text("3.09 km of it inferred")
    expect(page.locator(".legs .row", has_text="IC 1 / IC 23").first).to_contain_text("Inferred")
    expect(page.locator(".legs")).to_contain_text("Off the map's roads")

    go_to_time(page, "22:42:00")
    expect(fact(page, "Evidence")).to_have_text("Inferred")
    expect(fact(page, "Nearest fix")).to_contain_text(re.compile(r"\d+ (s|min) earlier"))
    expect(fact(page, "Nearest fix")).not_to_contain_text("from")
    expect(fact(page, "Motorway or not")).to_have_count(0)
    fact(page, "Evidence").get_by_role("button").click()
    expect(page.get_by_text("the vehicle may have taken another")).to_be_in_viewport(ratio=1)

    go_to_time(page, "12:00:00")
    expect(page.locator(".answer")).to_contain_text("No route is known")


def test_a_gap_is_whole_and_names_no_region(opened, results):
    gaps = [row for row in read_csv(results / "stretches.csv") if row["evidence"] == "gap"]
    assert [row["region"] for row in gaps] == ["West", ""]
    page = open_day(opened, "vehicle?name=lorry&at=2023-11-15T03:00:00Z&tz=UTC")
    expect(fact(page, "Evidence")).to_have_text("Gap")
    expect(fact(page, "Region")).to_have_count(0)
    expect(page.locator(".legs .row", has_text="Route unknown")).to_have_count(1)
    page.get_by_role("link", name="Printable sheet").click()
    length_km = sum(float(row["length_m"]) for row in gaps) / 1000
    expect(page.locator("tr", has_text="Route unknown")).to_contain_text(f"{length_km:.2f} km")


def test_an_empty_table_leads_to_all_days_where_the_tolls_match_the_mileage(opened, results):
    page = opened
    for screen in ("mileage", "events"):
        go(page, f"{screen}?from=2024-01-01&to=2024-01-30&tz=UTC")
        expect(page.get_by_role("link", name="List the days with driving")).to_be_visible()
        page.get_by_role("link", name="Show all days").click()
        expect(page.locator(".rows")).to_contain_text("lorry")
    tolls = [row for row in read_csv(results / "events.csv") if row["kind"] == "toll_road"]
    total = round(sum(Decimal(row["distance_m"]) for row in tolls) / 1000, 2)
    assert amounts(page.locator(".total [data-label^=Distance]")) == [total]
    assert sum(amounts(page.locator(".rows [data-label^=Distance]"))) == total


def test_a_moment_has_an_address_and_a_sheet(opened):
    page = open_day(opened)
    go_to_time(page, "22:15:30")
    expect(fact(page, "This road")).to_contain_text(re.compile(r"(Almost certain|Very likely) \(\d\d%\)"))
    expect(fact(page, "Nearest fix")).to_contain_text("m from this road")
    answer = page.locator(".answer").inner_text()
    page.evaluate("localStorage.zone = 'Asia/Tokyo'")  # as someone else may have chosen
    page.reload()
    expect(page.locator(".answer")).to_have_text(answer, use_inner_text=True)

    page.get_by_role("link", name="Printable sheet").click()
    expect(page.locator("main")).to_contain_text("14 Nov 2023, 22:15:30 (UTC)")
    expect(page.locator("tr.chosen", has_text="22:15:30")).to_contain_text("45.798650")
    expect(fact(page, "Map")).to_have_text(re.compile("[0-9a-f]{8}"))
    assert_usable(page)
    page.emulate_media(media="print")
    expect(page.get_by_role("navigation")).to_be_hidden()
    expect(page.locator(".map")).to_be_visible()
    page.emulate_media(media="screen")

    for wrong, notice in (("trip=5", "The trip in this link"), ("event=0", "The event in this link")):
        go(page, f"vehicle?name=lorry&{wrong}")
        expect(page.locator(".notice", has_text=notice)).to_be_visible()


def test_events_are_sorted_totalled_and_exported_as_shown_and_lead_to_their_place(opened):
    page = opened
    go(page, f"events?kind=speeding&{DAYS}")
    page.get_by_role("button", name="Speed (km/h)").click()
    expect(page.locator(".rows td:nth-child(2)")).to_have_text([MARKUP, FORMULA])
    distances = amounts(page.locator(".rows [data-label^=Distance]"))
    assert amounts(page.locator(".total [data-label^=Distance]")) == [sum(distances)]
    head, *rows = exported(page)
    assert [row[1] for row in rows] == [MARKUP, f"'{FORMULA}"]
    assert [Decimal(row[head.index("Distance (km)")]) for row in rows] == distances
    assert_usable(page)

    page.get_by_role("link", name="Toll points").click()
    page.get_by_label("Vehicle or place").fill("LÓRRY")
    expect(page.locator(".rows tr")).to_have_count(3)
    page.get_by_role("combobox", name="Confidence").select_option("0.9")
    expect(page.locator(".rows")).not_to_contain_text("doubt")
    assert len(exported(page)) - 1 == page.locator(".rows tr").count()
    page.locator(".rows a").last.click()
    expect(page.locator(".answer h2")).to_contain_text("Toll point: North gantry")
    assert page.evaluate("shownMap.getZoom()") > 13


def test_every_grouping_of_mileage_has_one_total_and_a_day_leads_to_its_trips(opened, results):
    page = opened
    total = sum(Decimal(row["distance_km"]) for row in read_csv(results / "mileage.csv"))
    go(page, f"mileage?{DAYS}")
    for grouping, count in (("Region", 2), ("Day", 3), ("Vehicle", 3)):
        page.get_by_label("A row for each").select_option(label=grouping)
        expect(page.locator("thead th").first).to_contain_text(grouping)
        expect(page.locator(".rows tr")).to_have_count(count)
        shown = [amounts(row.locator(".number")) for row in page.locator(".rows tr").all()]
        assert [list(map(Decimal, row[1:])) for row in exported(page)[1:]] == shown
        assert all(row[0] == sum(row[1:5]) for row in shown)
        assert amounts(page.locator(".total .number")) == list(map(sum, zip(*shown, strict=True)))
        assert abs(sum(row[0] for row in shown) - total) <= Decimal("0.005")  # a server rounds a period once

    page.get_by_label("From", exact=True).fill("2023-12-01")
    expect(page.locator(".notice")).to_have_text("The first day is after the last.")
    page.get_by_label("From", exact=True).fill("2023-11-15")
    for tab in ("Fleet", "Mileage"):
        page.get_by_role("link", name=tab, exact=True).click()
    expect(page.get_by_label("From", exact=True)).to_have_value("2023-11-15")
    page.get_by_role("link", name="lorry").click()
    page.get_by_role("link", name="15 Nov 2023").click()
    expect(page.locator(".drives")).to_contain_text("Trip 23:56")


def test_the_keyboard_is_enough(opened):
    page = opened

    def tab_to(locator):
        expect(locator).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if locator.evaluate("it => it === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {locator}")

    tab_to(page.get_by_role("searchbox"))
    page.keyboard.type("lor\n")
    tab_to(timeline := page.get_by_role("slider"))
    for key in ("Home", "ArrowRight", "+", "+"):
        page.keyboard.press(key)
    expect(page.locator(".answer h2")).to_contain_text(timeline.get_attribute("aria-valuetext"))
    low, now, high = (int(timeline.get_attribute(f"aria-value{end}")) for end in ("min", "now", "max"))
    assert low <= now <= high < low + 120
    tab_to(leg := page.locator(".legs .row").last)
    page.keyboard.press("Enter")
    expect(leg).to_have_attribute("aria-current", "true")
    expect(leg).to_be_focused()
    assert_usable(page)
    page.go_back()
    expect(page.locator("a.row", has_text="lorry")).to_be_focused()
    assert_usable(page)


def test_a_phone_shows_all_and_a_tap_lands_where_it_points(opened):
    page = opened
    page.set_viewport_size(PHONE)
    open_day(page, f"{DAY}&trip={START_MS}")
    page.locator(".legs .row").last.tap()
    expect(page.locator(".map")).to_be_in_viewport(ratio=0.95)

    timeline = page.get_by_role("slider")
    low, high = (int(timeline.get_attribute(f"aria-value{end}")) for end in ("min", "max"))
    timeline.tap(position={"x": (76 + timeline.bounding_box()["width"]) / 2, "y": 10})
    expect(page.locator(".answer h2")).to_contain_text("Ring")
    assert abs(int(timeline.get_attribute("aria-valuenow")) - (low + high) / 2) <= 5
    assert_usable(page)

    for before in (DAY, "fleet"):
        go(page, before)
        page.evaluate("scrollTo(0, 0)")
        open_day(page, "vehicle?name=lorry&at=2023-11-14T22:15:30Z&tz=UTC")
        expect(page.locator(".answer")).to_be_in_viewport(ratio=0.99)

    go(page, f"mileage?{DAYS}")
    expect(page.locator(".total [data-label='Toll (km)']")).to_be_visible()
    assert_usable(page)
    page.set_viewport_size({"width": PHONE["height"], "height": PHONE["width"]})
    go(page, "fleet")
    expect(page.locator("a.row")).to_have_count(3)
    assert page.locator(".list").evaluate("it => it.scrollHeight <= it.clientHeight")
