"""The track formats. A new one is a reader and a line in FORMATS."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from whichroad.ingest.tracks.geojson import read_geojson
from whichroad.ingest.tracks.gpx import read_gpx
from whichroad.ingest.tracks.nmea_log import read_nmea
from whichroad.ingest.tracks.source import NotATrack, Source
from whichroad.ingest.tracks.table import read_table

_HEAD_CHARACTERS = 2**16


@dataclass(frozen=True)
class Format:
    mark: str  # a pattern that the start of such a file matches, whatever the file is called
    suffixes: tuple[str, ...]  # of the files that are taken from a folder
    read: Callable[[Source], Iterator[pl.DataFrame]]
    goes_with_footage: bool = False  # is the track of the clips or photos in its folder


FORMATS = (
    Format(r"\A[^<]{0,20}<(?s:.*?)(?<=[<:])gpx[\s>]", (".gpx",), read_gpx, goes_with_footage=True),
    Format(r"\$[A-Z]{2}(RMC|GGA|GNS|GLL|GSV|GSA|TXT),", (".nmea", ".nma", ".gps", ".log"), read_nmea, True),
    Format(
        r"\A[\s\x1e]*(\{|\[\s*[{\]])", (".geojson", ".json", ".geojsonl", ".jsonl", ".ndjson"), read_geojson
    ),
    Format(r"", (".csv", ".tsv", ".tab", ".txt"), read_table),
)
SUFFIXES = {suffix for format_ in FORMATS for suffix in format_.suffixes}

_UNREADABLE = {
    r"\A\s*\Z": "the file is empty",
    r"\APK\x03\x04|\A.{0,4}\x11.{0,2}\x1a": "it is a workbook or an archive; save it as CSV, or unzip it",
    r"\A\s*<(?!(?s:.*?)(?<=[<:])gpx[\s>])": "it is XML but not GPX; convert it to GPX, for one with GPSBabel",
}


def format_of(source: Source) -> Format:
    head = next(source.chunks(_HEAD_CHARACTERS), "")
    for mark, cause in _UNREADABLE.items():
        if re.match(mark, head):
            raise NotATrack(f"{source.name}: {cause}")
    return next(format_ for format_ in FORMATS if re.search(format_.mark, head))
