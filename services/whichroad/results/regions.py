"""Named polygons, such as states and low-emission zones, and the GeoJSON file that holds them."""

import hashlib
import unicodedata
from itertools import chain
from operator import itemgetter
from pathlib import Path
from threading import Lock
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl
import shapely

from whichroad.errors import InputError
from whichroad.messages.table import Column
from whichroad.results.text import read_text
from whichroad.roads.ragged import ranges

OVERLAP = " + "  # between the names of the regions that a place lies in
MAX_REGIONS_CHARACTERS = 2**29
_REMEDY = "give GeoJSON polygons in longitude and latitude, each with the property name"
_CHAIN_SEGMENTS = 8  # borders are indexed in chains this short, so that few roads come near the box of one
_NUDGE_DEGREES = np.array([np.pi, np.e]) * 1e-10  # puts a place on a border on just one side of it


class Regions:
    """Polygons of the same name are one region. Edges are straight in longitude and latitude."""

    def __init__(self, names: list[str], polygons: list[Any]) -> None:
        self._names, self._polygons = pl.Series(names, dtype=pl.String), np.array(polygons, object)
        content = msgspec.msgpack.encode([names, shapely.to_wkb(self._polygons).tolist()])
        self.digest = hashlib.sha256(content).hexdigest()[:16]
        self._areas = shapely.STRtree(self._polygons)
        self._borders = shapely.STRtree(_chains(shapely.get_rings(self._polygons)))
        shapely.prepare(self._polygons)
        # GEOS indexes a prepared polygon when it is first asked, with no lock of its own.
        self._asking = Lock()

    @classmethod
    def of_wkb(cls, polygons: list[tuple[str, bytes]]) -> Self:
        return cls([name for name, _ in polygons], [shapely.from_wkb(wkb) for _, wkb in polygons])

    def as_wkb(self) -> list[tuple[str, bytes]]:
        """Each polygon with its name, from which `of_wkb` makes regions of the same digest."""
        return list(zip(self._names, shapely.to_wkb(self._polygons), strict=True))

    @property
    def names(self) -> list[str]:
        return self._names.unique().sort().to_list()

    def at(self, places: Column) -> pl.Series:
        """For each (lon, lat), the names of its regions in alphabetical order, or "" outside them all."""
        places = places + _NUDGE_DEGREES
        place, polygon = self._areas.query(shapely.points(places))
        with self._asking:
            inside = shapely.contains_xy(self._polygons[polygon], places[place])
        found = pl.DataFrame({"place": place[inside], "name": self._names.gather(polygon[inside])})
        names = pl.repeat("", len(places), eager=True).scatter(found["place"], found["name"])
        overlaps = found.filter(pl.col("place").is_duplicated()).unique().sort("name")
        joined = overlaps.group_by("place").agg(pl.col("name").str.join(OVERLAP))
        return names.scatter(joined["place"], joined["name"])

    def near_a_border(self, least: Column, most: Column) -> Column:
        """The rows of the boxes, given by their (lon, lat) corners, that a border may run through."""
        return np.unique(self._borders.query(shapely.box(*least.T, *most.T))[0])

    def crossings(self, starts: Column, ends: Column) -> tuple[Column, Column]:
        """Where straight segments meet borders: the row of a segment, and the (lon, lat) on it."""
        segments = shapely.linestrings(np.stack([starts, ends], axis=1))
        segment, border = self._borders.query(segments, "intersects")
        meetings = shapely.intersection(segments[segment], self._borders.geometries[border])
        places, meeting = shapely.get_coordinates(meetings, return_index=True)
        return segment[meeting], places


def _chains(rings: Column) -> Column:
    points, ring = shapely.get_coordinates(rings, return_index=True)
    firsts = np.union1d(np.arange(0, len(ring), _CHAIN_SEGMENTS), np.flatnonzero(np.diff(ring)) + 1)
    ring_ends = np.searchsorted(ring, ring[firsts], "right")
    counts = np.minimum(np.append(firsts[1:] + 1, len(ring)), ring_ends) - firsts
    firsts, counts = firsts[counts > 1], counts[counts > 1]
    numbers = np.repeat(np.arange(len(firsts)), counts)
    return np.asarray(shapely.linestrings(points[ranges(firsts, counts)], indices=numbers))


class _Shape(msgspec.Struct):
    type: str
    coordinates: msgspec.Raw = msgspec.Raw(b"[]")
    geometries: list["_Shape"] = []


class _Feature(msgspec.Struct):
    """Or a collection of them."""

    type: str
    properties: dict[str, Any] | None = None
    geometry: _Shape | None = None
    features: list["_Feature"] = []


def read_regions(path: Path) -> Regions:
    text = read_text(path, MAX_REGIONS_CHARACTERS, _REMEDY)
    try:
        content = msgspec.json.decode(text, type=_Feature)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: this is not GeoJSON ({error}); {_REMEDY}") from None
    names, polygons = [], []
    for number, feature in enumerate([content] if content.type == "Feature" else content.features, 1):
        try:
            name, own = _name(feature.properties or {}), _polygons(feature.geometry)
        except (ValueError, msgspec.DecodeError) as error:
            raise InputError(f"{path}: feature {number}: {error}; {_REMEDY}") from None
        names += [name] * len(own)
        polygons += own
    if not polygons:
        raise InputError(f"{path}: it holds no feature with a polygon; {_REMEDY}")
    return Regions(names, polygons)


def _name(properties: dict[str, Any]) -> str:
    """Files that began as shapefiles spell the property NAME."""
    name = properties.get("name", {key.lower(): value for key, value in properties.items()}.get("name"))
    if not isinstance(name, str | int) or not (name := " ".join(str(name).replace("\0", "").split())):
        raise ValueError("it has no name")
    if "\ufffd" in name:
        raise ValueError("its name is not in UTF-8")
    return unicodedata.normalize("NFC", name)


def _polygons(shape: _Shape | None) -> list[Any]:
    if shape and shape.type == "GeometryCollection":
        return [polygon for part in shape.geometries if "Polygon" in part.type for polygon in _polygons(part)]
    if not shape or shape.type not in ("Polygon", "MultiPolygon"):
        raise ValueError(f"it is {f'a {shape.type[:40]!r}' if shape else 'empty'}, not a polygon")
    text = b"[%b]" % shape.coordinates if shape.type == "Polygon" else shape.coordinates
    parts = msgspec.json.decode(text, type=list[list[list[tuple[float, ...]]]])
    return [shapely.Polygon(_ring(rings[0]), list(map(_ring, rings[1:]))) for rings in parts if rings]


def _ring(positions: list[tuple[float, ...]]) -> Column:
    if len(positions) < 3 or min(map(len, positions)) < 2:
        raise ValueError("one of its rings has fewer than three whole positions")
    ring = np.fromiter(chain.from_iterable(map(itemgetter(0, 1), positions)), float).reshape(-1, 2)
    if (is_outside := (np.abs(ring) > (180.001, 90.001)).any(axis=1)).any():
        raise ValueError(f"{ring[is_outside][0].tolist()} is no longitude and latitude in WGS 84")
    return ring
