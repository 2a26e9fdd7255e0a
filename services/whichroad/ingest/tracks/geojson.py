"""GeoJSON points and lines, and plain JSON records, as one document or as one to a line."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import polars as pl

from whichroad.ingest.tracks.cells import CellReader
from whichroad.ingest.tracks.columns import find_columns, has_position
from whichroad.ingest.tracks.multitrack import read_numbered_tracks
from whichroad.ingest.tracks.roles import Blocks, read_columns, roles_of
from whichroad.ingest.tracks.source import NotATrack, Source

MAX_JSON_CHARACTERS = 128 * 2**20  # a document is parsed whole
MAX_PROPERTIES = 200
_LINE_TIMES = ("coordTimes", "times", "timestamps", "time")
# A string cannot span lines, so a line that starts like this is outside any.
COMMENT = re.compile(r"^[ \t]*(?:(?://|#).*|/\*(?s:(?!/\*).)*?\*/)", re.MULTILINE)
_COMMENT_MARKS = ("//", "/*", "#")
_MAX_BAD_LINES = 100  # finding the number of each takes a pass over the text
_MAX_NESTING = 3
_RECORDS_AT_A_TIME = 5000
_GEOMETRY = re.compile("Point|LineString|Polygon|Collection", re.IGNORECASE)
_BATCHES = ("location", "locations", "positions")
_BETWEEN_DOCUMENTS = re.compile(r"[\s\x1e]*")

Record = dict[str, Any]


def read_geojson(source: Source) -> Iterator[pl.DataFrame]:
    records = _Records()
    lines: list[tuple[Record, list[Any], list[Any]]] = []
    for geometry, properties in chain.from_iterable(map(_features, _documents(source))):
        kind, coordinates = geometry.get("type"), _listed(geometry.get("coordinates"))
        if not geometry:
            records.add(_records(properties))
        elif kind == "Point":
            position = _position(coordinates)
            records.add([position | _flattened(properties) | position])
        elif kind in ("LineString", "MultiPoint"):
            lines.append((properties, coordinates, _times(properties)))
        elif kind == "MultiLineString":
            lines.append((properties, _joined(coordinates), _joined(_times(properties))))
        else:
            source.count("features skipped: neither points nor lines")
    points = _point_table(records, source)
    # Exports often give a track twice, as a line and as points. The points say more, if they are timed.
    has_timed_lines = any(times for _, _, times in lines)
    if points and (not lines or (not has_timed_lines and "time" in roles_of(*points, source.quietly()))):
        if lines:
            source.count("lines skipped: the points have times", count=len(lines))
        return read_columns(*points, source)
    if not lines:
        raise NotATrack(f"{source.name}: the JSON has no points, lines or records with lat and lon")
    if records.count:
        source.count("points skipped: not on a track", count=records.count)
    cells = _line_cells(lines, source)
    return read_numbered_tracks([cells], CellReader(source, lambda _: iter([cells]), {}), source)


class _Records:
    """Kept as columns of text, since a record as a dictionary takes many times its size in the file."""

    def __init__(self) -> None:
        self.count = 0
        self._waiting: list[Record] = []
        self._names: list[str] = []
        self._tables: list[pl.DataFrame] = []

    def add(self, records: list[Record]) -> None:
        self.count += len(records)
        self._waiting += records
        if len(self._waiting) >= _RECORDS_AT_A_TIME:
            self._pack()

    def table(self) -> tuple[list[str], pl.DataFrame]:
        """The names, and a column for each that is called by its number."""
        self._pack()
        return self._names, pl.concat(self._tables, how="diagonal")

    def _pack(self) -> None:
        rows, self._waiting = self._waiting, []
        self._names = list(dict.fromkeys(chain(self._names, *rows)))[:MAX_PROPERTIES]
        columns = (_cells(str(at), [row.get(name) for row in rows]) for at, name in enumerate(self._names))
        self._tables.append(pl.DataFrame(columns))


def _documents(source: Source) -> Iterator[Any]:
    try:
        yield from _decoded(_text(source), source)
    except RecursionError:
        raise source.error("its JSON is nested too deeply") from None


def _text(source: Source) -> str:
    chunks, size = [], 0
    for chunk in source.chunks():
        chunks.append(chunk)
        size += len(chunk)
        if max(size, source.path.stat().st_size) > MAX_JSON_CHARACTERS:
            raise source.error(f"it is over JSON's limit of {MAX_JSON_CHARACTERS // 2**20} MiB; use CSV")
    text = "".join(chunks)
    if any(mark in text for mark in _COMMENT_MARKS):
        text = COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    return text


def _decoded(text: str, source: Source) -> Iterator[Any]:
    """Where each line is a document, a bad one costs only itself."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    position = bad_lines = 0
    while (gap := _BETWEEN_DOCUMENTS.match(text, position)) and gap.end() < len(text):
        try:
            document, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            if not position:
                is_comment = text.startswith(_COMMENT_MARKS, error.pos)
                cause = "a comment; give it its own line" if is_comment else f"{error.msg}; export it again"
                raise source.error(f"bad JSON at line {error.lineno}: {cause}") from None
            position, bad_lines = text.find("\n{", gap.end()), bad_lines + 1
            if position < 0 or bad_lines > _MAX_BAD_LINES:
                source.count("files read only in part: corrupt or cut short", f"line {error.lineno}")
                return
            source.count("lines skipped: bad JSON", f"near line {error.lineno}")
        else:
            yield document


def _features(document: Any) -> Iterator[tuple[Record, Record]]:
    """Each geometry with its properties. A plain record has no geometry."""
    pending: list[tuple[Any, Record]] = [(document, {})]
    while pending:
        item, properties = pending.pop()
        if isinstance(item, list):
            pending += [(member, properties) for member in reversed(item)]
        elif not isinstance(item, dict):
            continue
        elif "geometry" in item:
            pending.append((item["geometry"] or {"type": "Point"}, _mapping(item.get("properties"))))
        elif members := item.get("features", item.get("geometries")):
            pending.append((_listed(members), properties))
        elif _GEOMETRY.search(str(item.get("type"))):
            yield item, properties
        else:
            yield {}, item


def _point_table(records: _Records, source: Source) -> tuple[list[str], Blocks] | None:
    names, table = records.table()
    if not has_position(find_columns(names, source.options.columns)):
        return None

    def blocks(_: Source, indexes: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        yield _numbered(table.select(**{key: pl.nth(index) for key, index in indexes.items()}))

    return names, blocks


def _line_cells(lines: list[tuple[Record, list[Any], list[Any]]], source: Source) -> pl.DataFrame:
    columns: dict[str, list[Any]] = {"track": [], "vehicle": [], "lon": [], "lat": [], "time": []}
    for track, (properties, coordinates, times) in enumerate(lines):
        if times and len(times) != len(coordinates):
            raise source.error(
                f"a line has {len(coordinates)} points but {len(times)} times; export it again"
            )
        heading = find_columns(list(properties), source.options.columns).get("vehicle")
        points = [[*_listed(point), None, None, None, None] for point in coordinates]
        columns["track"] += [track] * len(points)
        columns["vehicle"] += [(heading and properties[heading.name]) or source.vehicle] * len(points)
        columns["lon"] += [point[0] for point in points]
        columns["lat"] += [point[1] for point in points]
        columns["time"] += times or [point[3] for point in points]
    tracks = pl.Series("track", columns.pop("track"), pl.Int64)
    return _numbered(pl.DataFrame([tracks, *(_cells(*column) for column in columns.items())]))


def _times(properties: Record) -> list[Any]:
    holders = (properties, _mapping(properties.get("coordinateProperties")))
    return next(
        (times for holder in holders for name in _LINE_TIMES if (times := _listed(holder.get(name)))), []
    )


def _position(coordinates: list[Any]) -> Record:
    return dict(zip(("lon", "lat"), [*coordinates, None, None], strict=False))


def _records(record: Record) -> list[Record]:
    """The record, or each fix of a batch with the batch's own values, as a tracker's log has them."""
    own = _flattened(record)
    batch = next((found for key in _BATCHES if (found := _listed(record.get(key)))), [])
    members = [own | _flattened({"location": member}) for member in batch if isinstance(member, dict)]
    return members or [own]


def _flattened(record: Record, levels: int = _MAX_NESTING, prefix: str = "") -> Record:
    """Nested values under names such as `location.coords.latitude`."""
    flat = {prefix + name: value for name, value in record.items() if type(value) not in (dict, list)}
    for name, value in record.items() if levels > 1 and len(flat) < len(record) else ():
        if isinstance(value, dict):
            flat |= _flattened(value, levels - 1, f"{prefix}{name}.")
    return flat


def _cells(name: str, values: list[Any]) -> pl.Series:
    texts = [str(it).strip().encode(errors="replace") if type(it) in (str, bool) else b"" for it in values]
    return pl.Series(name, texts, pl.Binary).cast(pl.String).replace("", None)


def _numbered(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.with_columns(line=-1 - pl.int_range(pl.len()))


def _joined(parts: list[Any]) -> list[Any]:
    return [member for part in parts for member in (part if isinstance(part, list) else [part])]


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _mapping(value: object) -> Record:
    return value if isinstance(value, dict) else {}
