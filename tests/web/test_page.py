"""The operator's page in Chromium, against a real `serve`. The tests run in order, as a fleet grows."""

from dataclasses import replace

from playwright.sync_api import expect

from tests.support.archive import HOSTILE_NAMES
from tests.support.site import TOKEN, agent, batches_of, recorded

expect.set_options(timeout=30_000)


def signed_in(page, site):
    page.goto(f"{site.api.base_url}/#token={TOKEN}")
    expect(page.locator("#app")).to_be_visible()
    assert TOKEN not in page.url
    return page


def test_a_wrong_token_is_told_so_and_an_empty_fleet_says_what_to_do(page, site):
    page.goto(str(site.api.base_url))
    for token, shown in (("wrong", "not the operator's token"), (TOKEN, "No vehicles yet")):
        page.fill("#token", token)
        page.click("button.primary")
        expect(page.get_by_text(shown)).to_be_visible()


def test_a_drive_goes_from_the_agent_to_the_page(page, site, drive, tmp_path):
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    signed_in(page, site)
    assert agent(site, tmp_path, site.api.token_of("lorry"), *recorded(drive)).start().popen.wait() == 0
    site.wait_for_trip("lorry", drive)
    page.get_by_role("link", name="lorry").click()
    longest = max(site.api.rows("stretches"), key=lambda row: row["length_m"])
    expect(page.locator("button.leg", has_text=longest["name"]).first).to_be_visible()
    expect(page.locator("#timeline")).to_contain_text("Camera")
    with page.expect_download() as download:
        page.get_by_text("Stretches CSV").click()
    assert download.value.path().read_text().splitlines() == site.api.csv("stretches")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert hosts == {site.api.base_url.netloc.decode()}


def test_hostile_names_stay_text_and_a_frozen_camera_is_listed(page, site, world):
    batch = next(batches_of(world / "track.csv", 10_000))
    names = [name for name in HOSTILE_NAMES if name.isprintable()]
    for name in names:
        site.api.upload(
            replace(batch, vehicle=name, codes=[batch.codes[0]] * len(batch.codes))
        ).raise_for_status()
    signed_in(page, site)
    for name in names:
        page.locator("a.row", has=page.get_by_text(name, exact=True)).click()
        expect(page.locator("#panel h2")).to_have_text(name)
        expect(page.locator("button.leg").first).to_be_visible()
        page.go_back()
    page.get_by_role("link", name="Cameras").click()
    expect(page.locator("#sheet")).to_contain_text(names[0])
    expect(page.locator("#sheet")).to_contain_text("Frozen")
    assert page.title() != "run"


def test_a_server_that_goes_away_is_said_to_have(page, site):
    expect(signed_in(page, site).locator("a.row").first).to_be_visible()
    assert site.stop() == 0
    expect(page.locator("#offline")).to_contain_text("trying again")
