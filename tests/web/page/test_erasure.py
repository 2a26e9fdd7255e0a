"""Erasing a vehicle from the page, on Kafka with PostgreSQL."""

from playwright.sync_api import expect

from tests.support.page import assert_usable, go, signed_in
from tests.support.site import start_http


def test_an_erasure_cannot_seem_cancelled_and_clears_every_window(page, services, postgres_url, town):
    services.environment |= {"WHICHROAD_DATABASE": postgres_url}
    services.start("classifier")
    services.start("reconciler", "--map", town.path)
    archive = start_http(services, "archive")
    archive.api.post("/api/history?name=track.csv", content=town.track.read_bytes()).raise_for_status()
    archive.wait_for(lambda: len(archive.api.rows("trips")) == 5, "the trips")
    other = page.context.new_page()
    for window in (page, other):
        go(signed_in(window, archive), "vehicle?name=lorry")
        expect(window.locator(".legs .row").first).to_be_visible()
    sheet = signed_in(page.context.new_page(), archive)
    go(sheet, "sheet?name=lorry&at=2023-11-14T22:15:30Z")
    expect(sheet.get_by_role("group", name="The fixes")).to_be_visible()
    tables = [signed_in(page.context.new_page(), archive) for _ in range(2)]
    for window, screen in zip(tables, ("events", "mileage"), strict=True):
        go(window, screen)
        expect(window.locator("table")).to_contain_text("lorry")

    held = []
    page.route(
        "**/api/vehicles?*", lambda it: held.append(it) if it.request.method == "DELETE" else it.fallback()
    )
    page.get_by_role("button", name="Erase…").click()
    dialog = page.get_by_role("dialog")
    assert_usable(page)
    page.get_by_role("button", name="Erase for good").click()
    for _ in range(3):  # Chromium lets a page refuse only the first
        page.keyboard.press("Escape")
    expect(dialog).to_contain_text("cannot be stopped")
    expect(dialog.get_by_role("button")).to_have_count(0)
    held[0].continue_()
    expect(dialog).to_contain_text("Kafka's copies expire")

    expect(other.get_by_text("No such vehicle")).to_be_visible()
    expect(other.get_by_role("slider")).to_be_hidden()
    expect(sheet.get_by_text("There is no such sheet")).to_be_visible()
    expect(sheet.locator("table")).to_have_count(0)
    expect(page.locator("a.row")).to_have_count(2)
    for window in tables:
        expect(window.locator("main")).not_to_contain_text("lorry")
    expect(tables[1].locator("tbody tr")).to_have_count(3)  # the two others, and their total
    for table in ("vehicles", "trips", "fixes", "events", "mileage"):
        assert archive.api.rows(table, vehicle="lorry") == []
