"""Records as msgpack arrays that start with a format version. docs/formats.md gives the layouts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np
from msgspec import Meta

from whichroad.messages.layouts import (
    ANSWER,
    FIX,
    OBSERVATION,
    POINT,
    ROUTES_VERSION,
    SET_ASIDE,
    SPAN,
    STRETCH,
)
from whichroad.messages.observations import MAX_VEHICLE_BYTES, Kind, Observations, View
from whichroad.messages.routes import Routes
from whichroad.messages.rows import Row
from whichroad.messages.stage import Reject

MAX_ROUTE_RECORD_BYTES = 512 * 1024  # half of Kafka's default limit

Batch = TypeVar("Batch")

_KIND_CELL = OBSERVATION.position("kind")
_FIX_COUNT, _STRETCH_COUNT = map(SPAN.position, ("fix_count", "stretch_count"))
_POINT_COUNT, _RIVAL_COUNT = map(STRETCH.position, ("point_count", "rival_point_count"))
_POINT_BYTES = POINT.record(1).itemsize
_encode = msgspec.msgpack.Encoder().encode


@dataclass(frozen=True)
class Codec(Generic[Batch]):
    """`encode` gives each record's vehicle and its bytes. `decode` never raises: it lists what it refused."""

    encode: Callable[[Batch], tuple[list[str], list[bytes]]]
    decode: Callable[[Iterable[bytes]], tuple[Batch, list[Reject]]]


def _tuple_of(*types: Any) -> Any:
    return tuple.__class_getitem__(types)


def _list_of(item: Any) -> Any:
    return list.__class_getitem__(item)


def _observation_cells(version: int) -> Iterable[Any]:
    narrower = {
        "vehicle": Annotated[str, Meta(max_length=MAX_VEHICLE_BYTES)],
        "kind": Annotated[int, Meta(ge=0, le=int(max(Kind)))],
        "view": Annotated[int, Meta(ge=0, le=int(max(View)))],
    }
    return (OBSERVATION.cell_types(version) | narrower).values()


def _route_cells(version: int) -> Iterable[Any]:
    answer, span, fix, stretch, set_aside = (
        _tuple_of(*layout.cell_types(version).values()) for layout in (ANSWER, SPAN, FIX, STRETCH, SET_ASIDE)
    )
    answered = _tuple_of(_tuple_of(*_observation_cells(version)), answer)
    return (
        _list_of(answered),
        _list_of(_tuple_of(span, _list_of(fix), _list_of(stretch), bytes)),
        _list_of(set_aside),
    )


class _Reader:
    """Reads records of every version up to `latest`. `check` raises ValueError for a row that is unsound."""

    def __init__(
        self, latest: int, cells: Callable[[int], Iterable[Any]], check: Callable[[Row], None] | None = None
    ) -> None:
        self._latest, self._check = latest, check
        self._decoders = {
            version: msgspec.msgpack.Decoder(
                _tuple_of(Annotated[int, Meta(ge=version, le=version)], *cells(version))
            ).decode
            for version in range(1, latest + 1)
        }

    def __call__(self, records: Iterable[bytes]) -> tuple[list[Row], list[Reject]]:
        rows, rejects, decode = [], [], self._decoders[self._latest]
        for record in records:
            try:
                try:
                    row = decode(record)
                except msgspec.ValidationError:  # records come in long runs of one version
                    if (version := _version_of(record)) not in self._decoders:
                        detail = f"record version {version}; this build reads up to {self._latest}"
                        rejects.append(Reject("unknown_version", detail, record))
                        continue
                    decode = self._decoders[version]
                    row = decode(record)
                if self._check:
                    self._check(row)
                rows.append(row)
            except (ValueError, msgspec.DecodeError, IndexError, RecursionError) as error:
                rejects.append(Reject("malformed", str(error), record))
        return rows, rejects


def _version_of(record: bytes) -> int:
    return msgspec.msgpack.decode(msgspec.msgpack.decode(record, type=list[msgspec.Raw])[0], type=int)


def _encode_observations(batch: Observations) -> tuple[list[str], list[bytes]]:
    columns = OBSERVATION.to_columns(batch)
    return columns[0], list(map(_encode, zip(repeat(OBSERVATION.version), *columns)))


def _decode_observations(records: Iterable[bytes]) -> tuple[Observations, list[Reject]]:
    rows, rejects = _read_observations(records)
    batch = OBSERVATION.from_rows(rows, skip=1)
    nameless = (batch.vehicle == "") & (batch.kind != Kind.TICK)
    hollow = (batch.view != View.NONE) & np.equal(batch.payload, np.array(None))
    for flawed, detail in ((nameless, "no vehicle"), (hollow & ~nameless, "a view with no payload")):
        rejects += [Reject("malformed", detail, _encode(rows[row])) for row in np.flatnonzero(flawed)]
    return (batch[~(nameless | hollow)] if rejects else batch), rejects


def _encode_routes(routes: Routes) -> tuple[list[str], list[bytes]]:
    by_vehicle: dict[str, tuple[list[Row], list[Row], list[Row]]] = defaultdict(lambda: ([], [], []))
    for answered in zip(
        OBSERVATION.to_rows(routes.observations), ANSWER.to_rows(routes.answers), strict=True
    ):
        by_vehicle[answered[0][0]][0].append(answered)
    for span in _nested_spans(routes):
        by_vehicle[span[0][0]][1].append(span)
    for fix in SET_ASIDE.to_rows(routes.set_aside):
        by_vehicle[fix[0]][2].append(fix)
    vehicles, records = [], []
    for vehicle, parts in by_vehicle.items():
        for record in _bounded_records(*parts):
            vehicles.append(vehicle)
            records.append(record)
    return vehicles, records


def _nested_spans(routes: Routes) -> Iterator[Row]:
    fixes, stretches = FIX.to_rows(routes.fixes), STRETCH.to_rows(routes.stretches)
    points = POINT.pack(routes.points)
    fix_at, stretch_at, point_at = (it.tolist() for it in routes.span_offsets())
    for k, span in enumerate(SPAN.to_rows(routes.spans)):
        yield (
            span,
            fixes[fix_at[k] : fix_at[k + 1]],
            stretches[stretch_at[k] : stretch_at[k + 1]],
            points[point_at[k] : point_at[k + 1]].tobytes(),
        )


def _bounded_records(answered: list[Row], spans: list[Row], set_aside: list[Row]) -> list[bytes]:
    record = _encode((ROUTES_VERSION, answered, spans, set_aside))
    if len(record) <= MAX_ROUTE_RECORD_BYTES:
        return [record]
    # Read apart, the pieces must still show an erasure before the spans and an end marker after them.
    erased = max((k + 1 for k, (row, _) in enumerate(answered) if row[_KIND_CELL] == Kind.ERASE), default=0)
    pieces: list[Row] = [([row], [], []) for row in answered[:erased]]
    pieces += [([], [span], []) for span in spans] + [([], [], [fix]) for fix in set_aside]
    pieces += [([row], [], []) for row in answered[erased:]]
    return [_encode((ROUTES_VERSION, *piece)) for piece in pieces]


def _decode_routes(records: Iterable[bytes]) -> tuple[Routes, list[Reject]]:
    decoded, rejects = _read_routes(records)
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
    routes = Routes(
        observations=OBSERVATION.from_rows([row for row, _ in answered]),
        answers=ANSWER.from_rows([answer for _, answer in answered]),
        spans=SPAN.from_rows([span[0] for span in spans]),
        fixes=FIX.from_rows([fix for span in spans for fix in span[1]]),
        stretches=STRETCH.from_rows([stretch for span in spans for stretch in span[2]]),
        points=POINT.unpack(b"".join(span[3] for span in spans), 1),
        set_aside=SET_ASIDE.from_rows(set_aside),
    )
    return routes, rejects


def _check_counts(record: Row) -> None:
    for span, fixes, stretches, points in record[2]:
        point_bytes = _POINT_BYTES * sum(row[_POINT_COUNT] + row[_RIVAL_COUNT] for row in stretches)
        if (span[_FIX_COUNT], span[_STRETCH_COUNT], point_bytes) != (len(fixes), len(stretches), len(points)):
            raise ValueError("a span's counts disagree with its rows")


_read_observations = _Reader(OBSERVATION.version, _observation_cells)
_read_routes = _Reader(ROUTES_VERSION, _route_cells, _check_counts)

OBSERVATIONS = Codec(_encode_observations, _decode_observations)
ROUTES = Codec(_encode_routes, _decode_routes)
