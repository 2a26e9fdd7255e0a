"""A span's rows as bytes, so that a span costs the database one row however much it holds.

Fixes, stretches and points are their tables' numeric columns as packed little-endian records. The names of
the stretches are a msgpack array.
"""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from whichroad.messages.routes import Fixes, Points, Routes, Spans, Stretches
from whichroad.messages.table import Column, Table

T = TypeVar("T", bound=Table)

_encode_names = msgspec.msgpack.Encoder().encode
_decode_names = msgspec.msgpack.Decoder(list[str]).decode


class PackedSpan(NamedTuple):
    """A row of the table `spans`."""

    vehicle: bytes
    start_ms: int
    end_ms: int
    trip: int
    final: bool
    camera: int
    stretches: bytes
    names: bytes
    points: bytes
    fixes: bytes

    def part(self, start_ms: int, end_ms: int) -> "PackedSpan":
        """The span cut down to the fixes and stretches that start in [start_ms, end_ms)."""
        whole = unpack([self])
        fixes = (start_ms <= whole.fixes.time_ms) & (whole.fixes.time_ms < end_ms)
        stretches = (start_ms <= whole.stretches.start_ms) & (whole.stretches.start_ms < end_ms)
        return self._replace(
            start_ms=start_ms,
            end_ms=end_ms,
            stretches=_records(whole.stretches[stretches]),
            names=_encode_names(whole.stretches.name[stretches].tolist()),
            points=_records(whole.points[np.repeat(stretches, _point_counts(whole.stretches))]),
            fixes=_records(whole.fixes[fixes]),
        )


def pack(routes: Routes) -> list[PackedSpan]:
    spans, names = routes.spans, routes.stretches.name.tolist()
    stretch_at = _offsets(spans.stretch_count)
    rows = zip(
        map(str.encode, spans.vehicle),
        spans.start_ms.tolist(),
        spans.end_ms.tolist(),
        spans.trip.tolist(),
        spans.final.tolist(),
        spans.camera.tolist(),
        _split(routes.stretches, stretch_at),
        [_encode_names(names[first:last]) for first, last in pairwise(stretch_at.tolist())],
        _split(routes.points, _offsets(_point_counts(routes.stretches))[stretch_at]),
        _split(routes.fixes, _offsets(spans.fix_count)),
        strict=True,
    )
    return list(map(PackedSpan._make, rows))


def unpack(rows: Sequence[Sequence[Any]]) -> Routes:
    """Rows laid out as PackedSpan. A reader that needs no fixes may select them as empty bytes."""
    if not rows:
        return Routes()
    vehicles, start_ms, end_ms, trips, final, camera, stretches, names, points, fixes = zip(
        *rows, strict=True
    )
    spans = Spans.of(
        len(rows),
        vehicle=list(map(bytes.decode, vehicles)),
        trip=trips,
        start_ms=start_ms,
        end_ms=end_ms,
        final=final,
        camera=camera,
        fix_count=_counts(Fixes, fixes),
        stretch_count=_counts(Stretches, stretches),
    )
    name = np.fromiter(chain.from_iterable(map(_decode_names, names)), object)
    return Routes(
        spans=spans,
        fixes=_table(Fixes, fixes),
        stretches=_table(Stretches, stretches, name=name),
        points=_table(Points, points),
    )


def _layout(kind: type[Table]) -> np.dtype[np.void]:
    columns = [(spec.name, np.dtype(spec.metadata["dtype"])) for spec in fields(kind)]
    return np.dtype([(name, dtype.newbyteorder("<")) for name, dtype in columns if not dtype.hasobject])


def _records(table: Table) -> bytes:
    records = np.empty(len(table), _layout(type(table)))
    for name in records.dtype.names or ():
        records[name] = getattr(table, name)
    return records.tobytes()


def _table(kind: type[T], packed: Iterable[bytes], **text: Column) -> T:
    records = np.frombuffer(b"".join(packed), _layout(kind))
    return kind(**{name: records[name].copy() for name in records.dtype.names or ()}, **text)


def _split(table: Table, row_at: Column) -> list[bytes]:
    packed = _records(table)
    return [packed[first:last] for first, last in pairwise((row_at * _layout(type(table)).itemsize).tolist())]


def _counts(kind: type[Table], packed: Sequence[bytes]) -> Column:
    size = _layout(kind).itemsize
    return np.fromiter((len(it) // size for it in packed), np.int64, len(packed))


def _offsets(counts: Column) -> Column:
    return np.append(0, np.cumsum(counts))


def _point_counts(stretches: Stretches) -> Column:
    counts: Column = stretches.point_count + stretches.rival_point_count
    return counts
