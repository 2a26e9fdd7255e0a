"""GPX 1.0 and 1.1, read as a stream so that a large file takes no more memory than a small one."""

from collections.abc import Iterator
from xml.parsers import expat

import polars as pl

from whichroad.ingest.tracks.cells import CellReader
from whichroad.ingest.tracks.multitrack import read_numbered_tracks
from whichroad.ingest.tracks.source import MAX_LINE_CHARACTERS, NotATrack, Source

MAX_DEPTH = 64
_POINTS = {"trkpt": "track points", "rtept": "route points", "wpt": "waypoints"}  # the best first
_ROLES = {
    "time": "time",
    "speed": "speed",
    "course": "heading",
    "bearing": "heading",
    "heading": "heading",
    "accuracy": "accuracy",
    "hacc": "accuracy",
    "fix": "valid",
}
_SCHEMA = pl.Schema(
    {"line": pl.Int64, "track": pl.Int64} | dict.fromkeys(("lat", "lon", *_ROLES.values()), pl.String)
)


def read_gpx(source: Source) -> Iterator[pl.DataFrame]:
    reader = CellReader(source, _blocks, {"speed": "m/s"})
    return read_numbered_tracks(_blocks(source), reader, source)


def _blocks(source: Source) -> Iterator[pl.DataFrame]:
    """The track points; or, in a file with none, the route points or else the waypoints."""
    parser = _Parser(source, "trkpt")
    yield from parser.blocks()
    kinds = [kind for kind in _POINTS if parser.seen[kind]]
    if not kinds:
        raise NotATrack(f"{source.name}: {parser.fault or 'the GPX file has no points'}")
    if kinds[0] != "trkpt":
        yield from _Parser(source, kinds[0]).blocks()
    for kind in kinds[1:]:
        source.count(f"points skipped: {_POINTS[kind]} beside {_POINTS[kinds[0]]}", count=parser.seen[kind])
    if parser.fault:
        source.count("files read only in part: corrupt or cut short", parser.fault)


class _Parser:
    def __init__(self, source: Source, wanted: str) -> None:
        self.seen = dict.fromkeys(_POINTS, 0)
        self.fault = ""
        self._source = source
        self._wanted = wanted
        self._points: list[dict[str, object]] = []
        self._point: dict[str, object] | None = None
        self._text: list[str] = []
        self._track = self._depth = self._unbroken_characters = 0
        self._expat = expat.ParserCreate()
        self._expat.buffer_text = True
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._text.append
        self._expat.EntityDeclHandler = self._expat.AttlistDeclHandler = self._refuse_declaration

    def blocks(self) -> Iterator[pl.DataFrame]:
        try:
            for number, chunk in enumerate(self._source.chunks(MAX_LINE_CHARACTERS)):
                self._unbroken_characters += len(chunk)
                self._expat.Parse(chunk if number else chunk[max(0, chunk.find("<")) :])
                if self._unbroken_characters > MAX_LINE_CHARACTERS:
                    raise self._source.error(
                        f"a tag or text is over the limit of {MAX_LINE_CHARACTERS:,} characters"
                    )
                yield self._take_points()
            self._expat.Parse("", True)
        except expat.ExpatError as error:
            self.fault = f"bad XML, {error}"
        yield self._take_points()

    def _take_points(self) -> pl.DataFrame:
        points, self._points = self._points, []
        text = pl.col(pl.String).str.strip_chars()
        return pl.DataFrame(points, _SCHEMA).with_columns(text.replace("", None))

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._unbroken_characters = 0
        self._text.clear()
        if self._depth > MAX_DEPTH:
            raise self._source.error(f"its XML is nested deeper than the limit of {MAX_DEPTH}")
        name = tag.rpartition(":")[2]
        if name in self.seen:
            self.seen[name] += 1
            if name == self._wanted:
                # Many files are one long line.
                place = {"line": -self.seen[name], "track": self._track}
                self._point = place | {"lat": attributes.get("lat"), "lon": attributes.get("lon")}
        elif name in ("trk", "rte"):
            self._track += 1

    def _end(self, tag: str) -> None:
        self._depth -= 1
        if self._point is not None:
            name = tag.rpartition(":")[2].lower()
            if name in _ROLES:
                self._point.setdefault(_ROLES[name], "".join(self._text))
            elif name == self._wanted:
                self._points.append(self._point)
                self._point = None

    def _refuse_declaration(self, *_: object) -> None:
        raise self._source.error(
            "it declares XML entities or defaults, which GPX never needs; remove its DOCTYPE"
        )
