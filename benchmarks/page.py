"""The page in headless Chromium: the report of Porto's 1,000 taxi trips, and a fleet of 5,000 vehicles."""

import asyncio
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.judge.files import data_folder
from benchmarks.matchers import map_file
from benchmarks.measure import print_table, run_command
from benchmarks.serving import phones, post_all
from tests.support.browser import FLAGS
from tests.support.services import WHICHROAD
from tests.support.site import TOKEN, Site

VEHICLES, DRAG_STEPS, MOST_SETTLING_S = 5000, 50, 20
WINDOW = {"width": 1360, "height": 860}
DRAWN = """() => document.querySelector('.row') && document.querySelector('.legend *')
    && !document.querySelector('.leaflet-tile:not(.leaflet-tile-loaded)')"""


def cpu_ms(page: Page, action: Callable[[], object]) -> list[float]:
    """Of the page's own thread, and of all Chromium's processes, which draw without a GPU."""
    tab, whole = page.context.new_cdp_session(page), page.context.browser.new_browser_cdp_session()
    tab.send("Performance.enable", {"timeDomain": "threadTicks"})

    def spent_s() -> tuple[float, dict[int, float]]:
        metrics = {it["name"]: it["value"] for it in tab.send("Performance.getMetrics")["metrics"]}
        processes = whole.send("SystemInfo.getProcessInfo")["processInfo"]
        return metrics["TaskDuration"], {process["id"]: process["cpuTime"] for process in processes}

    # A new window goes on starting for a while, which is not the page's doing.
    for _ in range(MOST_SETTLING_S if page.url == "about:blank" else 0):
        busy_s = sum(spent_s()[1].values())
        page.wait_for_timeout(1000)
        if sum(spent_s()[1].values()) - busy_s < 0.04:
            break
    thread_before, before = spent_s()
    action()
    page.wait_for_function(DRAWN, polling=200)
    page.evaluate("new Promise(requestAnimationFrame)")
    thread, after = spent_s()
    return [1000 * (thread - thread_before), 1000 * sum(s - before.get(pid, 0) for pid, s in after.items())]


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


def costs(browser: Browser, report: str, fleet: str) -> dict[str, list[float]]:
    with browser.new_page(viewport=WINDOW) as page:
        of_report = {
            "opening the taxis' report": cpu_ms(page, lambda: page.goto(report)),
            "opening a taxi's day in it": cpu_ms(page, lambda: page.goto(f"{report}#vehicle?name=20000496")),
        }
    with browser.new_page(viewport=WINDOW) as page:
        return of_report | {
            "opening a fleet of 5,000": cpu_ms(page, lambda: page.goto(fleet)),
            "a refresh of it": cpu_ms(page, lambda: refresh(page)),
            "a step of dragging its map": [ms / DRAG_STEPS for ms in cpu_ms(page, lambda: drag(page))],
            "a key in its search": cpu_ms(page, lambda: page.get_by_role("searchbox").fill("1")),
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
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=[*FLAGS, "--disable-gpu"]
            )
            addresses = Path(folder, "out/report.html").as_uri(), f"{site.api.base_url}/#token={TOKEN}"
            runs = [costs(browser, *addresses) for _ in range(3)]
    rows = [
        [name, *map(statistics.median, zip(*(run[name] for run in runs), strict=True))] for name in runs[0]
    ]
    print_table("The page, CPU ms", ["", "its thread", "all of Chromium"], rows)
