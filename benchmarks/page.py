"""The page in headless Chromium: the report of Porto's 1,000 taxi trips, and a fleet of 5,000 vehicles."""

import asyncio
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.judge.files import data_folder
from benchmarks.matchers import map_file
from benchmarks.measure import print_table, run_command
from benchmarks.serving import phones, post_all
from tests.support.browser import FLAGS
from tests.support.services import WHICHROAD
from tests.support.site import TOKEN, Site

VEHICLES, DRAG_STEPS = 5000, 50
DRAWN = """() => document.querySelector('.row') && document.querySelector('.legend *')
    && !document.querySelector('.leaflet-tile:not(.leaflet-tile-loaded)')"""


def cpu_ms(page: Page, action: Callable[[], object]) -> list[float]:
    """Of the page's own thread, and of all Chromium's processes, which draw without a GPU."""
    tab, whole = page.context.new_cdp_session(page), page.context.browser.new_browser_cdp_session()
    tab.send("Performance.enable", {"timeDomain": "threadTicks"})

    def spent_s() -> list[float]:
        metrics = {it["name"]: it["value"] for it in tab.send("Performance.getMetrics")["metrics"]}
        processes = whole.send("SystemInfo.getProcessInfo")["processInfo"]
        return [metrics["TaskDuration"], sum(process["cpuTime"] for process in processes)]

    before = spent_s()
    action()
    page.wait_for_function(DRAWN, polling=200)
    page.evaluate("new Promise(requestAnimationFrame)")
    return [1000 * (after - earlier) for earlier, after in zip(before, spent_s(), strict=True)]


def drag(page: Page) -> None:
    page.mouse.move(800, 400)
    page.mouse.down()
    page.mouse.move(950, 450, steps=DRAG_STEPS)
    page.mouse.up()


def refresh(page: Page) -> None:
    with page.expect_response("**/api/vehicles?*", timeout=120_000) as answer:
        pass
    answer.value.finished()
    page.wait_for_timeout(500)


def costs(page: Page, report: Path, site: Site) -> dict[str, list[float]]:
    find = page.get_by_role("searchbox").fill
    return {
        "opening the taxis' report": cpu_ms(page, lambda: page.goto(report.as_uri())),
        "opening a taxi's day in it": cpu_ms(
            page, lambda: page.goto(f"{report.as_uri()}#vehicle?name=20000496")
        ),
        "opening a fleet of 5,000": cpu_ms(page, lambda: page.goto(f"{site.api.base_url}/#token={TOKEN}")),
        "a refresh of it": cpu_ms(page, lambda: refresh(page)),
        "a step of dragging its map": [ms / DRAG_STEPS for ms in cpu_ms(page, lambda: drag(page))],
        "a key in its search": cpu_ms(page, lambda: find("1")),
    }


def main() -> None:
    road_map = map_file("porto")
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder), road_map) as site:
        run_command(
            [*WHICHROAD, "match", road_map, data_folder() / "tracks/porto_taxi.csv", "--out", f"{folder}/out"]
        )
        asyncio.run(post_all(site.port, phones(VEHICLES, 1)))
        while len(site.api.csv("vehicles")) <= VEHICLES:
            time.sleep(0.5)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
            runs = []
            for _ in range(3):
                with browser.new_page(viewport={"width": 1360, "height": 860}) as page:
                    runs.append(costs(page, Path(folder, "out/report.html"), site))
    rows = [
        [name, *map(statistics.median, zip(*(run[name] for run in runs), strict=True))] for name in runs[0]
    ]
    print_table("The page, CPU ms", ["", "its thread", "all of Chromium"], rows)
