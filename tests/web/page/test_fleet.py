"""The live fleet in Chromium, against a real `serve`. The tests run in order, as the fleet grows."""

import re
import signal
import time
from dataclasses import replace

import httpx
from playwright.sync_api import expect

from tests.support.archive import HOSTILE_NAMES
from tests.support.page import PHONE, assert_usable, figure, go, signed_in
from tests.support.site import TOKEN, Site, agent, batches_of, recorded


def listed(page):
    return page.locator("a.row > b")


def test_signing_in_and_out_says_what_went_wrong_and_holds_for_every_tab(page, site):
    page.goto(f"{site.api.base_url}/#token=abc%")
    expect(page.get_by_role("alert")).to_have_text("That is not the operator's token.")
    assert_usable(page)
    page.get_by_label("Operator's token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No vehicles yet")).to_be_visible()

    other = page.context.new_page()
    other.goto(str(site.api.base_url))
    other.get_by_role("button", name="Settings").click()
    other.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Operator's token")).to_be_visible()
    other.close()

    signed_in(page, site).evaluate("sessionStorage.token = 'as if it had been changed'")
    expect(page.get_by_role("alert")).to_contain_text("no longer takes your token")


def test_a_first_phone_is_connected_and_its_failures_are_explained(page, site, drive):
    page.set_viewport_size(PHONE)
    signed_in(page, site).get_by_role("link", name="Add your first vehicle").click()
    page.get_by_label("The vehicle's name").fill("Zé")
    page.keyboard.press("Enter")
    expect(page.get_by_alt_text("QR code for Traccar Client")).to_be_visible()
    address, (_, lat, lon) = page.locator(".address").inner_text(), drive[1][0]
    fix = {"lat": lat, "lon": lon, "timestamp": int(time.time())}
    httpx.get(address, params=fix | {"id": "123456"}, trust_env=False)
    expect(page.locator("main")).to_contain_text("device identifier is the vehicle's name")
    assert_usable(page)
    httpx.get(address, params=fix | {"id": "Zé"}, trust_env=False)
    page.get_by_role("link", name="Open the vehicle").click()
    expect(page.locator(".present")).to_contain_text(re.compile(r"Last position: \d+ s ago"))
    assert_usable(page)


def test_a_followed_vehicle_stays_on_the_map_and_keeps_the_focus(page, site, drive):
    def report(step):
        _, lat, lon = drive[1][step]
        fix = {"id": "courier", "lat": lat, "lon": lon, "timestamp": began_s + 10 * step}
        site.api.get("/osmand", params=fix).raise_for_status()
        return [lat, lon]

    began_s = int(time.time()) - 250
    report(0)
    signed_in(page, site).get_by_role("link", name="courier").click()
    follow = page.get_by_role("button", name="Follow")
    expect(follow).to_have_text("Stop following")
    follow.focus()
    page.evaluate("void shownMap.setZoom(17)")
    for steps in (range(1, 12), range(12, 24)):
        at = [report(step) for step in steps][-1]
        page.wait_for_function("at => shownMap.getBounds().contains(at)", arg=at)
    assert not page.evaluate("at => shownMap.getBounds().contains(at)", list(drive[1][0][1:]))
    expect(page.locator(".legs .row").first).to_be_visible()
    expect(follow).to_be_focused()

    page.locator(".map").press("ArrowLeft")
    expect(follow).to_have_text("Follow")


def test_the_filters_and_the_search_find_each_trouble(page, site, world):
    batch = next(batches_of(world / "track.csv", 10_000))
    count, nowhere = len(batch.time_ms), [float("nan")] * len(batch.time_ms)

    def upload(vehicle, ago_s=0, **changes):
        late_ms = round(1000 * (time.time() - ago_s)) - batch.time_ms[-1]
        times = [ms + late_ms for ms in batch.time_ms]
        site.api.upload(
            replace(batch, vehicle=vehicle, time_ms=times, end_ms=None, **changes)
        ).raise_for_status()

    upload("parked", ago_s=3 * 3600)
    upload("blind", lat=[*batch.lat[:4], *nowhere[4:]], lon=[*batch.lon[:4], *nowhere[4:]])
    upload("unplugged", codes=[*batch.codes[:4], *[None] * (count - 4)])
    upload("stuck", codes=[batch.codes[0]] * count)

    signed_in(page, site)
    expect(page.locator("a.row", has_text="parked")).to_contain_text("3 h ago")
    assert_usable(page)
    for label, names in (
        ("Silent", ["parked"]),
        ("No GPS", ["blind"]),
        ("Camera trouble", ["stuck", "unplugged"]),
        ("Refused data", ["Zé"]),
    ):
        page.get_by_role("button", name=f"{label} {len(names)}").click()
        expect(listed(page)).to_have_text(names)
    page.get_by_role("button", name="All").click()
    page.get_by_role("searchbox").fill("camera stopped")
    expect(listed(page)).to_have_text(["unplugged"])
    page.get_by_role("searchbox").fill("ZE")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Zé")


def test_a_vehicle_far_off_the_map_does_not_shrink_the_fleet(page, site, drive):
    for name, lat, lon in (("near", *drive[1][0][1:]), ("stray", 10, -60)):
        fix = {"id": name, "lat": lat, "lon": lon, "timestamp": int(time.time())}
        site.api.get("/osmand", params=fix).raise_for_status()
    site.wait_for(lambda: site.api.rows("vehicles", vehicle="stray"), "the stray")
    go(signed_in(page, site), "events")  # since only a later map is watched
    expect(page.locator("h1")).to_have_text("Events")
    go(page, "fleet")
    expect(page.locator("a.row", has_text="stray")).to_be_visible()
    assert page.evaluate("shownMap.getZoom()") > 9
    page.get_by_role("searchbox").fill("stray")
    page.wait_for_function("shownMap.getBounds().contains([10, -60])")


def test_a_drive_goes_from_the_agent_to_the_page(page, site, drive, tmp_path):
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    signed_in(page, site)
    assert agent(site, tmp_path, site.api.token_of("lorry"), *recorded(drive)).start().popen.wait() == 0
    site.wait_for_trip("lorry", drive)
    page.get_by_role("link", name="lorry").click()
    longest = max(site.api.rows("stretches", vehicle="lorry"), key=lambda row: row["length_m"])
    expect(page.locator(".legs")).to_contain_text(longest["name"])
    expect(page.locator(".timeline")).to_contain_text("The camera saw")
    assert hosts == {site.api.base_url.netloc.decode()}


def test_hostile_names_stay_text(page, site, world):
    batch = next(batches_of(world / "track.csv", 10_000))
    names = [name for name in HOSTILE_NAMES if name.isprintable()]
    for name in names:
        site.api.upload(replace(batch, vehicle=name)).raise_for_status()
    signed_in(page, site)
    for name in names:
        page.locator("a.row", has=page.get_by_text(name, exact=True)).click()
        expect(page.locator("h1")).to_have_text(name)
        expect(page.locator(".legs .row").first).to_be_visible()
        page.get_by_label("Vehicle class").select_option("bus")
        expect(page.get_by_text("Now a bus").last).to_be_visible()
        page.go_back()
    site.wait_for(
        lambda: {it["vehicle"] for it in site.api.rows("vehicles") if it["class"] == "bus"} == {*names},
        "buses",
    )


def test_a_server_that_hangs_or_goes_away_is_said_to(page, site):
    expect(listed(signed_in(page, site)).first).to_be_visible()
    site.popen.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_contain_text("slow to answer")
    site.popen.send_signal(signal.SIGCONT)
    assert site.stop() == 0
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(listed(page).first).to_be_visible()


def test_history_is_loaded_from_a_file_and_a_class_revises_its_tolls(page, town, tmp_path):
    with Site(tmp_path, town.path) as site:
        signed_in(page, site).get_by_role("link", name="Load history").click()
        for content, outcome in (
            (b"a,b\n1,2\n", "with the field “Columns” set to lat="),
            (b"time,lat,lon\n2023-01-02 10:00:00,45.8,16\n", "name no zone; use the field “Time zone”"),
            (town.track.read_bytes(), "of 3 vehicles stored"),
        ):
            file = {"name": "drives.csv", "mimeType": "text/csv", "buffer": content}
            page.get_by_label("A track file").set_input_files(file)
            page.get_by_role("button", name="Load it").click()
            expect(page.locator(".steps")).to_contain_text(outcome)
        assert_usable(page)
        go(page, "vehicle?name=lorry&day=2023-11-14&tz=UTC")
        expect(page.locator(".figures")).to_contain_text("Toll6.18 km")
        page.get_by_label("Vehicle class").select_option("truck")
        expect(page.locator(".figures")).not_to_contain_text("Toll6.18 km")
        assert str(figure(page, "Toll")) == "8.03"
