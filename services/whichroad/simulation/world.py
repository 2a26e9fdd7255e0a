"""The generated map: a motorway with a tunnel and a toll, a local road right beside it, ramps and towns.

Places are given in metres along the valley and across it (north is positive), and then bent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np

from whichroad.messages.table import Column

Place = tuple[float, float]

TOWNS = ("Alder", "Birch", "Cedar", "Damson", "Elder")
TOWN_SPACING_M = 2400
LOCAL_ROAD_M = -30  # 23 m from the eastbound carriageway
CARRIAGEWAY_M = 7
RAMP_M = 320
BLOCK_M = 130
_NORTH_JUNCTION_M = 110
_TOLL_SECTION, _TUNNEL_SECTION = 1, 2
_NODE_SPACING_M = 60
_ORIGIN = (45.0, -30.0)  # open ocean, so that it is never taken for a real place
_METRES_PER_DEGREE = (111_132.0, 78_847.0)


@dataclass(frozen=True, eq=False)
class Way:
    """A road from one junction to the next."""

    highway: str
    name: str
    limit_kmh: int
    places: tuple[Place, ...]
    tags: dict[str, str] = field(default_factory=dict)

    @property
    def motorway(self) -> bool:
        return self.highway.startswith("motorway")

    @property
    def tunnel(self) -> bool:
        return "tunnel" in self.tags

    @property
    def tolled(self) -> bool:
        """Such a way has a gantry at its middle node."""
        return self.tags.get("toll") == "yes"

    @property
    def section(self) -> int:
        """The town to the west of the way's middle."""
        return int((self.places[0][0] + self.places[-1][0]) / 2 // TOWN_SPACING_M)

    @property
    def scene(self) -> str:
        """What a camera sees from it."""
        if self.motorway:
            return "tunnel" if self.tunnel else "highway"
        return "local"

    @cached_property
    def points(self) -> Column:
        """Its nodes as east + north * 1j, in metres."""
        corners = np.array([complex(*place) for place in self.places])
        legs = [
            np.linspace(start, end, int(abs(end - start) / _NODE_SPACING_M) + 1, endpoint=False)
            for start, end in pairwise(corners)
        ]
        return _bent(np.concatenate([*legs, corners[-1:]]))


def _bent(places: Column) -> Column:
    along, across = places.real, places.imag
    slope = 0.5 * np.cos(along / 1100) + 0.15
    points: Column = along + 1j * (550 * np.sin(along / 1100) + 0.15 * along)
    return np.asarray(points + across * (1j - slope) / np.hypot(1, slope))


def to_degrees(points: Column) -> tuple[Column, Column]:
    lat = _ORIGIN[0] + points.imag / _METRES_PER_DEGREE[0]
    lon = _ORIGIN[1] + points.real / _METRES_PER_DEGREE[1]
    return lat.round(7), lon.round(7)


def depot(town: int, side: int) -> Place:
    """Where trips start and end: the west (-1) or east (1) corner of a town."""
    return town * TOWN_SPACING_M + side * 2 * BLOCK_M, LOCAL_ROAD_M - 3 * BLOCK_M


@cache
def ways() -> tuple[Way, ...]:
    """A way's OSM id is its index plus one."""
    last = len(TOWNS) - 1
    return (
        *(way for section in range(last) for way in _section(section)),
        *(way for town in range(last + 1) for way in (*_interchange(town), *_streets(town))),
    )


def _carriageways(west_m: float, east_m: float, **tags: str) -> Iterator[Way]:
    yield Way("motorway", "M1 east", 110, ((west_m, -CARRIAGEWAY_M), (east_m, -CARRIAGEWAY_M)), tags)
    yield Way("motorway", "M1 west", 110, ((east_m, CARRIAGEWAY_M), (west_m, CARRIAGEWAY_M)), tags)


def _section(section: int) -> Iterator[Way]:
    west, east = section * TOWN_SPACING_M, (section + 1) * TOWN_SPACING_M
    if section == _TUNNEL_SECTION:
        yield from _carriageways(west + RAMP_M, west + 900)
        yield from _carriageways(west + 900, east - 900, tunnel="yes", layer="-1")
        yield from _carriageways(east - 900, east - RAMP_M)
    else:
        yield from _carriageways(
            west + RAMP_M, east - RAMP_M, toll="yes" if section == _TOLL_SECTION else "no"
        )
    for (start, end), limit_kmh in zip(
        pairwise((west, west + 500, east - 500, east)), (50, 80, 50), strict=True
    ):
        yield Way("primary", "Valley Road", limit_kmh, ((start, LOCAL_ROAD_M), (end, LOCAL_ROAD_M)))


def _interchange(town: int) -> Iterator[Way]:
    middle = town * TOWN_SPACING_M
    west, east = middle - RAMP_M, middle + RAMP_M
    south, north = (middle, LOCAL_ROAD_M), (middle, _NORTH_JUNCTION_M)
    name = f"{TOWNS[town]} ramp"
    yield from _carriageways(west, east)
    yield Way("secondary", f"{TOWNS[town]} Bridge", 50, (south, north), {"bridge": "yes", "layer": "1"})
    for places in (
        ((west, -CARRIAGEWAY_M), (west + 150, -18), south),
        (south, (east - 150, -18), (east, -CARRIAGEWAY_M)),
        ((east, CARRIAGEWAY_M), (east - 130, 28), (middle + 70, 98), north),
        (north, (middle - 70, 98), (west + 130, 28), (west, CARRIAGEWAY_M)),
    ):
        yield Way("motorway_link", name, 60, places)


def _streets(town: int) -> Iterator[Way]:
    def corner(column: int, row: int) -> Place:
        return town * TOWN_SPACING_M + column * BLOCK_M, LOCAL_ROAD_M - row * BLOCK_M

    for row in range(3):
        yield Way("secondary", f"{TOWNS[town]} High Street", 50, (corner(0, row), corner(0, row + 1)))
    for row, street in enumerate(("Mill Street", "Market Street", "Depot Street"), 1):
        for column in range(-2, 2):
            yield Way("residential", street, 30, (corner(column, row), corner(column + 1, row)))
    for column, lane in zip(
        (-2, -1, 1, 2), ("West Lane", "Well Lane", "Kiln Lane", "East Lane"), strict=True
    ):
        for row in (1, 2):
            yield Way("residential", lane, 30, (corner(column, row), corner(column, row + 1)))


def is_generated(path: Path) -> bool:
    """Whether `path` is a map from `write_map`, and so nobody's own."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'generator="whichroad"' in file.read(200)


def write_map(path: Path) -> Path:
    """Write the map as OSM XML, the same bytes each time, and return `path`."""
    root = Element("osm", version="0.6", generator="whichroad")
    node_ids: dict[tuple[float, float], int] = {}
    elements, gantries = [], {}
    for way_id, way in enumerate(ways(), 1):
        element = Element("way", id=str(way_id), version="1")
        for position in zip(*(degrees.tolist() for degrees in to_degrees(way.points)), strict=True):
            SubElement(element, "nd", ref=str(node_ids.setdefault(position, len(node_ids) + 1)))
        if way.tolled:
            gantries[element[len(element) // 2].get("ref")] = f"{way.name} gantry"
        tags = {"highway": way.highway, "name": way.name, "maxspeed": str(way.limit_kmh)}
        for key, value in (tags | {"oneway": "yes" if way.motorway else "no"} | way.tags).items():
            SubElement(element, "tag", k=key, v=value)
        elements.append(element)
    for (lat, lon), node_id in node_ids.items():
        node = SubElement(root, "node", id=str(node_id), version="1", lat=str(lat), lon=str(lon))
        if name := gantries.get(str(node_id)):
            SubElement(node, "tag", k="highway", v="toll_gantry")
            SubElement(node, "tag", k="name", v=name)
    root.extend(elements)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    return path
