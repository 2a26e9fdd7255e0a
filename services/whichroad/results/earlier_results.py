"""Telling whichroad's own results from tracks, which several of them would pass for."""

import zlib
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from whichroad.results.text import opened_text

PARQUET_MARK = "whichroad_results"  # a key of the metadata
_HEAD_CHARACTERS = 2**14
# What the start of each file of results holds, in whatever order or dialect it has been saved again.
_MARKS = (
    ("provisional_way_id", "p_motorway"),  # fixes
    ("speed_limit_kmh", "p_motorway", "contested"),  # stretches, as a table or as GeoJSON
    ("node_id", "limit_kmh", "evidence"),  # events
    ("road_class", "uncertain_km"),
    ("road_class", "uncertain_mi"),
    ("<gpx", 'creator="whichroad"'),
    ("<title>whichroad report</title>",),
    ('{"type":"featurecollection","features":[\n]}',),  # no stretch at all
)


def is_result(path: Path) -> bool:
    """By content, since results get renamed and users have tracks called routes.gpx."""
    try:
        if path.suffix.lower() == ".parquet":
            with path.open("rb") as file:
                return PARQUET_MARK in pl.read_parquet_metadata(file)
        with path.open("rb") as file, opened_text(file) as text:
            head = text.read(_HEAD_CHARACTERS).replace("\0", "").lower()
    except (OSError, EOFError, zlib.error, UnicodeError, pl.exceptions.PolarsError):
        return False  # whoever reads it says what is wrong
    return any(all(mark in head for mark in marks) for marks in _MARKS)


def are_all_results(paths: Iterable[Path]) -> bool:
    return all(path.is_file() and is_result(path) for path in paths)
