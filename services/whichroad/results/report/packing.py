"""Tables and lines as small JSON. web/static/sources/packed.js reads them."""

import base64
import zlib
from typing import Any

import numpy as np
import polars as pl

from whichroad.results.lines import Lines

_NULL = -(2**50)  # so that the steps between values are still exact as JavaScript's numbers
_MOST_DECIMALS = 7


def packed_table(rows: pl.DataFrame) -> dict[str, Any]:
    return {"length": len(rows), "columns": {column.name: _packed_column(column) for column in rows}}


def packed_lines(lines: Lines) -> dict[str, Any]:
    return {
        "counts": packed_table(pl.DataFrame({"count": lines.counts})),
        "points": packed_table(pl.DataFrame({"lat": lines.points[:, 0], "lon": lines.points[:, 1]})),
    }


def _packed_column(column: pl.Series) -> dict[str, Any]:
    """Every column becomes integers: indexes into its `labels`, or its values times its `scale`."""
    if column.dtype == pl.Boolean:
        return {"labels": [False, True], "bytes": _deflated(column)}
    if column.dtype == pl.String:
        labels = column.drop_nulls().unique(maintain_order=True)
        return {"labels": labels.to_list(), "bytes": _deflated(column.cast(pl.Enum(labels)).to_physical())}
    if column.dtype.is_float():
        exact = (digits for digits in range(_MOST_DECIMALS) if (column.round(digits) == column).all())
        scale = 10 ** next(exact, _MOST_DECIMALS)
        return {"scale": scale, "bytes": _deflated((column.cast(pl.Float64) * scale).round())}
    return {"bytes": _deflated(column)}


def _deflated(integers: pl.Series) -> str:
    """The step to each value with its sign in the lowest bit, as many planes of bytes as that needs."""
    steps = np.diff(integers.cast(pl.Int64, strict=False).fill_null(_NULL).to_numpy(), prepend=0)
    zigzag = ((steps << 1) ^ (steps >> 63)).astype("<u8")
    width = max(1, (int(zigzag.max(initial=0)).bit_length() + 7) // 8)
    planes = zigzag.view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes()
    return base64.b64encode(zlib.compress(planes, 1)).decode()
