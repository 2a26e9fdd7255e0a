"""Telling whichroad's own results from tracks, which several of them would pass for."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from whichroad.errors import InputError
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.ingest.tracks.problems import Problems
from whichroad.ingest.tracks.source import Source

_HEAD_CHARACTERS = 2**14
# What the start of each file of results holds, in whatever order or dialect it has been saved again.
_MARKS = (
    ("provisional_way_id", "p_motorway"),  # fixes
    ("speed_limit_kmh", "p_motorway", "contested"),  # stretches, as a table or as GeoJSON
    ("road_class", "uncertain_km"),
    ("road_class", "uncertain_mi"),
    ("<gpx", 'creator="whichroad"'),
    ("<title>whichroad report</title>",),
    ('{"type":"featurecollection","features":[\n]}',),  # no stretch at all
)


def is_result(path: Path) -> bool:
    """By content, since results get renamed and users have tracks called routes.gpx."""
    try:
        with closing(Source(path, str(path), "", ReadOptions(), Problems()).chunks(_HEAD_CHARACTERS)) as text:
            head = next(text, "").lower()
    except (InputError, OSError):
        return False  # whoever reads it says what is wrong
    return any(all(mark in head for mark in marks) for marks in _MARKS)


def are_all_results(paths: Iterable[Path]) -> bool:
    return all(path.is_file() and is_result(path) for path in paths)
