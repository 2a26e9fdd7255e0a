"""A span's rows as bytes, so that a span costs the database one row however much it holds.

Fixes, stretches and points are packed records, as messages/layouts.py gives them. The text cells of the
stretches are one flat msgpack array, stretch by stretch.
"""

from collections.abc import Sequence
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from whichroad.messages.layouts import FIX, POINT, ROUTES_VERSION, STRETCH
from whichroad.messages.routes import Routes, Spans
from whichroad.messages.table import Column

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
    layout: int  # the version of the three layouts

    def part(self, start_ms: int, end_ms: int) -> "PackedSpan":
        """The span cut down to the fixes and stretches that start in [start_ms, end_ms)."""
        return pack(unpack([self]).within(start_ms, end_ms))[0]


def pack(routes: Routes) -> list[PackedSpan]:
    spans, texts = routes.spans, STRETCH.texts(ROUTES_VERSION)
    names = np.column_stack([getattr(routes.stretches, cell) for cell in texts]).ravel().tolist()
    fix_at, stretch_at, point_at = routes.span_offsets()
    rows = zip(
        map(str.encode, spans.vehicle),
        spans.start_ms.tolist(),
        spans.end_ms.tolist(),
        spans.trip.tolist(),
        spans.final.tolist(),
        spans.camera.tolist(),
        _split(STRETCH.pack(routes.stretches), stretch_at),
        [_encode_names(names[first:last]) for first, last in pairwise((len(texts) * stretch_at).tolist())],
        _split(POINT.pack(routes.points), point_at),
        _split(FIX.pack(routes.fixes), fix_at),
        [ROUTES_VERSION] * len(spans),
        strict=True,
    )
    return list(map(PackedSpan._make, rows))


def unpack(rows: Sequence[Sequence[Any]]) -> Routes:
    """Rows laid out as PackedSpan. A reader that needs no fixes may select them as empty bytes."""
    return Routes.concat([_unpack(list(run), version) for version, run in groupby(rows, itemgetter(-1))])


def _unpack(rows: Sequence[Sequence[Any]], version: int) -> Routes:
    vehicles, start_ms, end_ms, trips, final, camera, stretches, names, points, fixes, _ = zip(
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
        fix_count=_counts(fixes, FIX.record(version).itemsize),
        stretch_count=_counts(stretches, STRETCH.record(version).itemsize),
    )
    cells = STRETCH.texts(version)
    texts = np.fromiter(chain.from_iterable(map(_decode_names, names)), object).reshape(-1, len(cells))
    return Routes(
        spans=spans,
        fixes=FIX.unpack(b"".join(fixes), version),
        stretches=STRETCH.unpack(b"".join(stretches), version, **dict(zip(cells, texts.T, strict=True))),
        points=POINT.unpack(b"".join(points), version),
    )


def _split(records: Column, row_at: Column) -> list[bytes]:
    packed = records.tobytes()
    return [packed[first:last] for first, last in pairwise((row_at * records.itemsize).tolist())]


def _counts(packed: Sequence[bytes], record_bytes: int) -> Column:
    return np.fromiter(map(len, packed), np.int64, len(packed)) // record_bytes
