"""The track formats. A new one is a reader and a line in FORMATS."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from whichroad.ingest.tracks.geojson import COMMENT, read_geojson
from whichroad.ingest.tracks.gpx import read_gpx
from whichroad.ingest.tracks.nmea_log import read_nmea
from whichroad.ingest.tracks.parquet import read_parquet
from whichroad.ingest.tracks.source import NotATrack, Source
from whichroad.ingest.tracks.table import is_table, read_table

_HEAD_CHARACTERS = 2**16
_SENTENCE = r"\$[A-Z]{2}(RMC|GGA|GNS|GLL|GSV|GSA|TXT),"
_GPX_TAG = r"(?s:.*?)(?<=[<:])gpx[\s>]"


@dataclass(frozen=True)
class Format:
    fits: Callable[[str, Source], object]  # true of the start of such a file, whatever the file is called
    suffixes: tuple[str, ...]  # of the files that are taken from a folder
    read: Callable[[Source], Iterator[pl.DataFrame]]
    goes_with_footage: bool = False  # is the track of the clips or photos in its folder


def _starts(pattern: str) -> Callable[[str, Source], object]:
    return lambda head, _: re.match(pattern, head)


def _is_json(head: str, source: Source) -> bool:
    return bool(re.match(r"[\s\x1e]*(\{|\[\s*[{\]])", COMMENT.sub("", head)))


def _is_nmea(head: str, source: Source) -> bool:
    """Tables and JSON may quote the sentences behind their positions, and gpsd puts JSON among its own."""
    if not re.search(_SENTENCE, head):
        return False
    if _is_json(head, source):
        is_bare = re.search(rf'(?m)^[^"\n]*{_SENTENCE}', head)
        return bool(is_bare or not re.search(r'(?i)lat(itude)?"|"coordinates"', head))
    return not is_table(head, source)


FORMATS = (
    Format(_starts("PAR1"), (".parquet",), read_parquet),
    Format(_starts(rf"[^<]{{0,200}}<{_GPX_TAG}"), (".gpx",), read_gpx, goes_with_footage=True),
    Format(_is_nmea, (".nmea", ".nma", ".gps", ".log"), read_nmea, goes_with_footage=True),
    Format(_is_json, (".geojson", ".json", ".geojsonl", ".jsonl", ".ndjson"), read_geojson),
    Format(_starts(""), (".csv", ".tsv", ".tab", ".txt"), read_table),
)
SUFFIXES = {suffix for format_ in FORMATS for suffix in format_.suffixes}

# What a file is when it fits no format but the last, which takes anything.
_UNREADABLE = {
    r"\s*\Z": "the file is empty",
    r"PK\x03\x04|.{0,4}\x11.{0,2}\x1a": "it is a workbook or an archive; save it as CSV, or unzip it",
    r"\s*<": "it is XML but not GPX; convert it to GPX, for one with GPSBabel",
    r'(?:.*\n){1,5}\s*(?:\[\s*)?\{\s*"': "it has text above its JSON; remove that",
    r"(?:[^\x01-\x08]{0,200}[\x01-\x08]){4}": "it is binary; convert it to CSV or GPX, for one with GPSBabel",
}


def format_of(source: Source) -> Format:
    head = next(source.chunks(_HEAD_CHARACTERS), "")
    format_ = next(format_ for format_ in FORMATS if format_.fits(head, source))
    for mark, cause in _UNREADABLE.items() if format_ is FORMATS[-1] else ():
        if re.match(mark, head):
            raise NotATrack(f"{source.name}: {cause}")
    return format_
