"""Records as msgpack arrays that start with a format version. docs/formats.md gives the layouts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
import numpy as np
from msgspec import Meta

from whichroad.messages.observations import MAX_VEHICLE_BYTES, Kind, Observations, View
from whichroad.messages.routes import Answers, Fixes, Points, Routes, SetAside, Spans, Stretches
from whichroad.messages.rows import Row, cell_types, from_columns, from_rows, to_columns, to_rows
from whichroad.messages.stage import Reject
from whichroad.messages.table import Table

VERSION = 1
MAX_ROUTE_RECORD_BYTES = 512 * 1024  # half of Kafka's default limit

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class Codec(Generic[Batch]):
    """`encode` gives each record's vehicle and its bytes. `decode` never raises: it lists what it refused."""

    encode: Callable[[Batch], tuple[list[str], list[bytes]]]
    decode: Callable[[Iterable[bytes]], tuple[Batch, list[Reject]]]


def _tuple_of(*types: Any) -> Any:
    return tuple.__class_getitem__(types)


def _rows_of(*types: Any) -> Any:
    return list.__class_getitem__(_tuple_of(*types))


def _cells(kind: type[Table]) -> list[Any]:
    return list(cell_types(kind).values())


_OBSERVATION_CELLS = cell_types(Observations) | {
    "vehicle": Annotated[str, Meta(max_length=MAX_VEHICLE_BYTES)],
    "kind": Annotated[int, Meta(ge=0, le=int(max(Kind)))],
    "view": Annotated[int, Meta(ge=0, le=int(max(View)))],
}
_KIND_CELL = list(_OBSERVATION_CELLS).index("kind")
_encode = msgspec.msgpack.Encoder().encode
_observation_decoder = msgspec.msgpack.Decoder(_tuple_of(Literal[1], *_OBSERVATION_CELLS.values()))
_routes_decoder = msgspec.msgpack.Decoder(
    _tuple_of(
        Literal[1],
        _rows_of(_tuple_of(*_OBSERVATION_CELLS.values()), _tuple_of(*_cells(Answers))),
        _rows_of(_tuple_of(*_cells(Spans)), _rows_of(*_cells(Fixes)), _rows_of(*_cells(Stretches)), bytes),
        _rows_of(*_cells(SetAside)),
    )
)


def _decode_each(decode: Callable[[bytes], Row], records: Iterable[bytes]) -> tuple[list[Row], list[Reject]]:
    rows, rejects = [], []
    for record in records:
        try:
            rows.append(decode(record))
        except (msgspec.DecodeError, ValueError) as error:
            rejects.append(_refusal(record, error))
    return rows, rejects


def _refusal(record: bytes, error: Exception) -> Reject:
    try:
        version = msgspec.msgpack.decode(msgspec.msgpack.decode(record, type=list[msgspec.Raw])[0], type=int)
    except (msgspec.DecodeError, IndexError, RecursionError):
        version = VERSION
    if version != VERSION:
        return Reject("unknown_version", f"record version {version}; this build reads {VERSION}", record)
    return Reject("malformed", str(error), record)


def _encode_observations(batch: Observations) -> tuple[list[str], list[bytes]]:
    columns = to_columns(batch)
    return columns[0], list(map(_encode, zip(repeat(VERSION), *columns)))


def _decode_observations(records: Iterable[bytes]) -> tuple[Observations, list[Reject]]:
    rows, rejects = _decode_each(_observation_decoder.decode, records)
    batch = from_columns(Observations, list(zip(*rows, strict=True))[1:])
    nameless = (batch.vehicle == "") & (batch.kind != Kind.TICK)
    hollow = (batch.view != View.NONE) & np.equal(batch.payload, np.array(None))
    for flawed, detail in ((nameless, "no vehicle"), (hollow & ~nameless, "a view with no payload")):
        rejects += [Reject("malformed", detail, _encode(rows[row])) for row in np.flatnonzero(flawed)]
    return (batch[~(nameless | hollow)] if rejects else batch), rejects


def _encode_routes(routes: Routes) -> tuple[list[str], list[bytes]]:
    by_vehicle: dict[str, tuple[list[Row], list[Row], list[Row]]] = defaultdict(lambda: ([], [], []))
    for answered in zip(to_rows(routes.observations), to_rows(routes.answers), strict=True):
        by_vehicle[answered[0][0]][0].append(answered)
    for span in _nested_spans(routes):
        by_vehicle[span[0][0]][1].append(span)
    for fix in to_rows(routes.set_aside):
        by_vehicle[fix[0]][2].append(fix)
    vehicles, records = [], []
    for vehicle, parts in by_vehicle.items():
        for record in _bounded_records(*parts):
            vehicles.append(vehicle)
            records.append(record)
    return vehicles, records


def _nested_spans(routes: Routes) -> Iterator[Row]:
    fixes, stretches = to_rows(routes.fixes), to_rows(routes.stretches)
    points = np.column_stack([routes.points.lat, routes.points.lon])
    fix_at = np.append(0, np.cumsum(routes.spans.fix_count)).tolist()
    stretch_at = np.append(0, np.cumsum(routes.spans.stretch_count)).tolist()
    point_counts = routes.stretches.point_count + routes.stretches.rival_point_count
    point_at = np.append(0, np.cumsum(point_counts))[stretch_at].tolist()
    for k, span in enumerate(to_rows(routes.spans)):
        yield (
            span,
            fixes[fix_at[k] : fix_at[k + 1]],
            stretches[stretch_at[k] : stretch_at[k + 1]],
            points[point_at[k] : point_at[k + 1]].tobytes(),
        )


def _bounded_records(answered: list[Row], spans: list[Row], set_aside: list[Row]) -> list[bytes]:
    record = _encode((VERSION, answered, spans, set_aside))
    if len(record) <= MAX_ROUTE_RECORD_BYTES:
        return [record]
    # Read apart, the pieces must still show an erasure before the spans and an end marker after them.
    erased = max((k + 1 for k, (row, _) in enumerate(answered) if row[_KIND_CELL] == Kind.ERASE), default=0)
    pieces: list[Row] = [([row], [], []) for row in answered[:erased]]
    pieces += [([], [span], []) for span in spans] + [([], [], [fix]) for fix in set_aside]
    pieces += [([row], [], []) for row in answered[erased:]]
    return [_encode((VERSION, *piece)) for piece in pieces]


def _decode_routes(records: Iterable[bytes]) -> tuple[Routes, list[Reject]]:
    decoded, rejects = _decode_each(_decode_route_record, records)
    answered: list[Row] = []
    spans: list[Row] = []
    set_aside: list[Row] = []
    for _, its_answered, its_spans, its_set_aside in decoded:
        for row, _ in its_answered:
            if row[_KIND_CELL] == Kind.ERASE:
                spans = [span for span in spans if span[0][0] != row[0]]
                set_aside = [fix for fix in set_aside if fix[0] != row[0]]
        answered += its_answered
        spans += its_spans
        set_aside += its_set_aside
    points = np.frombuffer(b"".join(span[3] for span in spans)).reshape(-1, 2)
    routes = Routes(
        observations=from_rows(Observations, [row for row, _ in answered]),
        answers=from_rows(Answers, [answer for _, answer in answered]),
        spans=from_rows(Spans, [span[0] for span in spans]),
        fixes=from_rows(Fixes, [fix for span in spans for fix in span[1]]),
        stretches=from_rows(Stretches, [stretch for span in spans for stretch in span[2]]),
        points=Points(points[:, 0].copy(), points[:, 1].copy()),
        set_aside=from_rows(SetAside, set_aside),
    )
    return routes, rejects


def _positions(kind: type[Table], *names: str) -> Sequence[int]:
    return [list(cell_types(kind)).index(name) for name in names]


_FIX_COUNT, _STRETCH_COUNT = _positions(Spans, "fix_count", "stretch_count")
_POINT_COUNT, _RIVAL_COUNT = _positions(Stretches, "point_count", "rival_point_count")
_POINT_BYTES = 16


def _decode_route_record(record: bytes) -> Row:
    decoded: Row = _routes_decoder.decode(record)
    for span, fixes, stretches, points in decoded[2]:
        point_bytes = _POINT_BYTES * sum(row[_POINT_COUNT] + row[_RIVAL_COUNT] for row in stretches)
        if (span[_FIX_COUNT], span[_STRETCH_COUNT], point_bytes) != (len(fixes), len(stretches), len(points)):
            raise ValueError("a span's counts disagree with its rows")
    return decoded


OBSERVATIONS = Codec(_encode_observations, _decode_observations)
ROUTES = Codec(_encode_routes, _decode_routes)
