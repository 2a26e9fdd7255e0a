"""What only a report has. The camera's decisions are tried here too, on the demo's drives."""

from decimal import Decimal

from playwright.sync_api import expect

from tests.support.fleet import read_csv, run
from tests.support.page import MARKUP, amounts, assert_usable, fact, figure, go
from whichroad.results.report import page as report


def test_a_cut_report_says_so_needs_no_network_and_keeps_its_totals(town, tmp_path, page, monkeypatch):
    monkeypatch.setattr(report, "FIX_BUDGET", 120)
    run("match", town.path, town.track, "--out", tmp_path, "--units", "mi", "--day-timezone", "Asia/Tokyo")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("a.row", has_text=MARKUP)).to_be_visible()
    total = sum(Decimal(row["distance_mi"]) for row in read_csv(tmp_path / "mileage.csv"))
    assert figure(page, "Distance") == sum(amounts(page.locator(".aside"))) == total
    assert sum(amounts(page.locator(".parts dd"))) == total

    page.get_by_role("link", name="lorry").click()
    expect(page.locator(".notice")).to_contain_text("stops drawing the vehicle at 15 Nov 2023, 07:")
    expect(page.locator(".timeline")).to_contain_text("Asia/Tokyo, UTC+09:00")
    assert [url for url in requests if not url.startswith(("file:", "data:", "blob:"))] == []


def test_the_camera_is_credited_and_a_runner_up_is_another_road(tmp_path, page):
    run("demo", "--out", tmp_path)
    stretches = read_csv(tmp_path / "stretches.csv")
    vehicle = next(row["vehicle"] for row in stretches if row["evidence"] == "camera")
    page.goto((tmp_path / "report.html").as_uri())
    go(page, f"vehicle?name={vehicle}")
    page.locator(".legs .row", has_text="Decided by the camera").filter(has_text="Runner-up").first.click()
    expect(fact(page, "Evidence")).to_have_text("Decided by the camera")
    expect(page.locator(".stage > .legend")).to_contain_text("Runner-up")
    assert_usable(page)
    page.get_by_role("link", name="Printable sheet").click()
    expect(page.get_by_role("group", name="The fixes")).to_contain_text("Settlement")
    expect(fact(page, "Camera model")).not_to_have_text("None")
