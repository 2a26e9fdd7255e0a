"""The batch that a vehicle uploads: one msgpack array of a header, bit-packed columns and the codes.

    [1, vehicle, codebook, sequence, end_ms, rows, [column, ...], codes]

A column is [base, bits, data]. `data` holds `bits` bits for each row, least significant first. A row's
number is 0 for "not given", and otherwise its value less `base`, plus 1. The columns are those of _COLUMNS,
then one that is 1 for each row that has a code. `codes` is those rows' codes, end to end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

from libdescriptor.errors import DescriptorError

VERSION = 1
MEDIA_TYPE = "application/vnd.msgpack"
MAX_ROWS = 10_000
MAX_CODE_BYTES = 1024

_LARGEST = 2**50  # keeps every sum exact in float64
_COLUMNS = {  # steps per unit
    "time_ms": 1,
    "lat": 10**6,
    "lon": 10**6,
    "speed_mps": 100,
    "heading_deg": 10,
    "accuracy_m": 10,
}
_STEPS = np.array([*_COLUMNS.values()], np.float64)[:, None]

Values = Sequence[float] | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Batch:
    """One vehicle's observations, oldest first. NaN, or None for a whole column, means "not given"."""

    vehicle: str
    sequence: int  # counts the vehicle's batches; the gateway's answer repeats it
    time_ms: Values
    lat: Values | None = None
    lon: Values | None = None
    speed_mps: Values | None = None
    heading_deg: Values | None = None
    accuracy_m: Values | None = None
    codebook: str = ""
    codes: Sequence[bytes | None] | None = None
    end_ms: int | None = None  # when the trip ended, if it did so after these rows


def pack(batch: Batch) -> bytes:
    """Rounds positions to 11 cm, speed to 1 cm/s, heading to 0.1 degree and accuracy to 10 cm."""
    rows = len(batch.time_ms)
    codes = [None] * rows if batch.codes is None else batch.codes
    given = [code for code in codes if code is not None]
    if len(set(map(len, given))) > 1:
        raise DescriptorError("the codes of one batch must all have one length")
    codebook, joined = batch.codebook if given else "", b"".join(given)
    _check(rows, len(given), joined, codebook)
    if not np.isfinite(batch.time_ms).all():
        raise DescriptorError("every row needs a time")
    columns = [_pack_column(name, getattr(batch, name), steps, rows) for name, steps in _COLUMNS.items()]
    columns.append(_pack_column("codes", [np.nan if code is None else 1 for code in codes], 1, rows))
    end_ms = None if batch.end_ms is None else int(batch.end_ms)
    header = (VERSION, batch.vehicle, codebook, int(batch.sequence), end_ms, rows)
    return bytes(msgpack.packb((*header, columns, joined)))


def unpack(data: bytes) -> Batch:
    """Raises DescriptorError for anything but a whole batch. Every column comes back as an array."""
    try:
        parts = msgpack.unpackb(data, max_array_len=16, max_map_len=0, max_ext_len=0)
    except ValueError as error:
        raise DescriptorError("not a batch: the msgpack is corrupt, cut short or of another shape") from error
    match parts:
        case [int(version), *_] if version != VERSION:
            raise DescriptorError(f"a batch of version {version}; this build reads {VERSION}")
        case [int(), str(vehicle), str(codebook), int(sequence), int() | None as end_ms, int(rows), *body]:
            pass
        case _:
            raise DescriptorError("not a batch: expected [1, vehicle, codebook, sequence, end_ms, rows, ...]")
    match body:
        case [[*columns, coded_column], bytes(joined)] if len(columns) == len(_COLUMNS):
            pass
        case _:
            raise DescriptorError(f"not a batch: expected {len(_COLUMNS) + 1} columns and then the codes")
    _check_rows(rows)
    numbers = _unpack_columns([*columns, coded_column], rows)
    values = dict(zip(_COLUMNS, numbers[:-1] / _STEPS, strict=True))
    time_ms = values.pop("time_ms")
    if np.isnan(time_ms).any():
        raise DescriptorError("every row needs a time")
    if abs(end_ms or 0) > _LARGEST:
        raise DescriptorError("end_ms is not a time in milliseconds")
    coded = [row for row, mark in enumerate(numbers[-1].tolist()) if mark == 1]
    _check(rows, len(coded), joined, codebook)
    codes: list[bytes | None] = [None] * rows
    size = len(joined) // max(len(coded), 1)
    for k, row in enumerate(coded):
        codes[row] = joined[k * size : (k + 1) * size]
    return Batch(
        vehicle, sequence, time_ms.astype(np.int64), **values, codebook=codebook, codes=codes, end_ms=end_ms
    )


def _check_rows(rows: int) -> None:
    if not 0 <= rows <= MAX_ROWS:
        raise DescriptorError(f"a batch of {rows} rows; send at most {MAX_ROWS} at a time")


def _check(rows: int, code_count: int, joined: bytes, codebook: str) -> None:
    _check_rows(rows)
    if not code_count <= len(joined) <= code_count * MAX_CODE_BYTES or len(joined) % max(code_count, 1):
        raise DescriptorError(
            f"{len(joined)} bytes are not {code_count} codes of 1 to {MAX_CODE_BYTES} bytes"
        )
    if code_count and not codebook:
        raise DescriptorError("codes must name their codebook")


def _pack_column(name: str, values: Values | None, steps: int, rows: int) -> tuple[int, int, bytes]:
    if values is None:
        return 0, 0, b""
    if len(values) != rows:
        raise DescriptorError(f"{name} has {len(values)} values for {rows} rows")
    with np.errstate(over="ignore"):
        scaled = np.rint(np.asarray(values, np.float64) * steps)
    given = ~np.isnan(scaled)
    if not given.any():
        return 0, 0, b""
    if np.abs(scaled[given]).max() > _LARGEST:
        raise DescriptorError(f"{name} holds a value that is out of range")
    base = int(scaled[given].min())
    numbers = np.where(given, scaled - base + 1, 0).astype("<u8")
    bits = int(numbers.max()).bit_length()
    spread = np.unpackbits(numbers.view(np.uint8).reshape(rows, 8), axis=1, count=bits, bitorder="little")
    return base, bits, np.packbits(spread, bitorder="little").tobytes()


def _unpack_columns(columns: list[Any], rows: int) -> NDArray[np.float64]:
    """(columns, rows). All at once, since most batches are so short that only the NumPy calls count."""
    layouts, joined = [], b""
    for name, column in zip([*_COLUMNS, "codes"], columns, strict=True):
        match column:
            case [int(base), int(bits), bytes(data)] if (
                abs(base) <= _LARGEST and 0 <= bits <= 52 and len(data) == (rows * bits + 7) // 8
            ):
                layouts.append((8 * len(joined), bits, 2**bits - 1, base - 1))
                joined += data
            case _:
                raise DescriptorError(f"the column {name} is not [base, bits, data] for {rows} rows")
    first_bits, widths, masks, zeros = np.array(layouts, np.int64).T[:, :, None]
    at = first_bits + widths * np.arange(rows)
    words = np.ndarray(len(joined) + 1, "<i8", joined + bytes(8), strides=1)  # one starts at every byte
    numbers = words[at >> 3] >> (at & 7) & masks
    return np.where(numbers, numbers + zeros, np.nan)
