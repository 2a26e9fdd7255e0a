"""A town and its drives for the page's tests, and reading the page as its user would."""

import csv
import io
import json
import subprocess
from decimal import Decimal
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.ascii_map import MOTORWAY, START_MS, STREET, AsciiMap
from tests.support.fleet import write_csv
from tests.support.site import TOKEN

PHONE = {"width": 360, "height": 740}
FORMULA, MARKUP = "=HYPERLINK(1)", "<img src=x onerror=alert(1)>"
SECOND_TRIP_MS = START_MS + 1_500_000  # 22:38:20 UTC on 14 November 2023


def toll_town(folder):
    """With track.csv and regions.geojson beside its map.

    The lorry drives there, back with no fixes on the motorway, and on into a field. A day later it is
    elsewhere, and drives through midnight. The others speed.
    """
    town = AsciiMap(
        folder,
        """
        A---------B--------------G--------------C--------D--------E



        Z
        """,
        {
            "AB": STREET | {"name": "Rua São João"},
            "BGC": MOTORWAY
            | {"name": "Ring", "ref": "IC 1;IC 23", "toll": "yes", "oneway": "no", "maxspeed": "90"},
            "CD": STREET | {"name": "Ring", "toll:hgv": "yes"},
            "DE": {"highway": "residential", "name": MARKUP},
        },
        cell_m=(103, 150),
        nodes={"G": {"highway": "toll_gantry", "name": "North gantry"}},
    )
    back = town.drive("ECBAZ", "lorry", start_ms=SECOND_TRIP_MS, end=False)
    west, east = (town.degrees(town.places[mark])[1] for mark in "BC")
    drives = [
        town.drive("ABCE", "lorry", end=False),
        back[(back.lon < west - 0.001) | (back.lon > east + 0.001)],
        town.drive("ECBA", "lorry", start_ms=START_MS + 92_600_000, end=False),
        town.drive("BC", FORMULA, speed_mps=33, end=False),
        town.drive("BC", MARKUP, speed_mps=40, start_ms=START_MS + 60_000, end=False),
    ]
    rows = [
        {"vehicle": vehicle, "time": time_ms // 1000, "lat": lat, "lon": lon}
        for drive in drives
        for vehicle, time_ms, lat, lon in zip(drive.vehicle, drive.time_ms, drive.lat, drive.lon, strict=True)
    ]
    town.track, town.regions = folder / "track.csv", folder / "regions.geojson"
    write_csv(town.track, rows)
    border = (west + 2 * east) / 3
    ring = [[15, 45], [border, 45], [border, 47], [15, 47], [15, 45]]
    region = {"properties": {"name": "West"}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
    town.regions.write_text(
        json.dumps({"type": "FeatureCollection", "features": [{"type": "Feature"} | region]})
    )
    return town


def signed_in(page, site):
    page.goto(f"{site.api.base_url}/#token={TOKEN}")
    expect(page.get_by_role("navigation", name="Screens")).to_be_visible()
    assert TOKEN not in page.url
    return watching_maps(page)


def watching_maps(page):
    """From now on, the script `shownMap` is the latest of Leaflet's maps."""
    page.evaluate("void L.Map.addInitHook(function () { window.shownMap = this })")
    return page


def go(page, address):
    page.goto(f"{page.url.partition('#')[0]}#{address}")


def amounts(locator):
    """The number in each element, such as 1,204.50 km or < 0.01 km, which is booked as none."""
    texts = locator.all_inner_texts()
    return [Decimal(0 if text.startswith("<") else text.split()[0].replace(",", "")) for text in texts]


def figure(page, label):
    return amounts(page.locator(".figure", has=page.get_by_text(label, exact=True)).locator("dd"))[0]


def fact(page, label):
    return page.locator(".facts > div", has=page.locator("dt").get_by_text(label, exact=True)).locator("dd")


def exported(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def colours_between(page, *places):
    """The pixels of the map from one latitude and longitude to another due east of it."""
    ends = [page.evaluate("at => shownMap.latLngToContainerPoint(at)", list(at)) for at in places]
    pixels = np.asarray(Image.open(io.BytesIO(page.locator(".map").screenshot())).convert("RGB"), int)
    return pixels[round(ends[0]["y"]), round(ends[0]["x"]) : round(ends[1]["x"])]


@cache
def _axe():
    found = subprocess.run(
        ["bash", Path(__file__).parents[1] / "npm.sh", "root"], capture_output=True, text=True
    )
    if found.returncode:
        pytest.skip(f"needs axe-core from npm: {found.stderr}")
    return Path(found.stdout.strip(), "axe-core/axe.min.js").read_text("utf-8")


def assert_usable(page):
    """axe-core finds nothing serious, and nothing sticks out sideways."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe())
    violations = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    serious = [
        (rule["id"], [node["html"] for node in rule["nodes"][:3]])
        for rule in violations
        if rule["impact"] in ("serious", "critical")
    ]
    assert serious == []
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
