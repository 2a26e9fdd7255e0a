"""Text files, and values as the cells of an exported table."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path
from typing import IO

import polars as pl

from whichroad.errors import InputError

# What a spreadsheet would evaluate, in ASCII or in full width.
_FORMULA_START = r"^(\s*[=+\-@\uFF1D\uFF0B\uFF0D\uFF20]|[\t\r])"
_ISO_MS = "%FT%T%.3fZ"
_FIRST_MS, _LAST_MS = -62_135_596_800_000, 253_402_300_799_999  # the years 1 and 9999


def as_text(cells: pl.Expr) -> pl.Expr:
    """Users' text, with an apostrophe before any that looks like a formula. Empty text is a blank cell."""
    filled = pl.when(cells != "").then(cells)
    return pl.when(~cells.str.contains(_FORMULA_START)).then(filled).otherwise("'" + cells)


def as_typed(cell: str) -> str:
    """Undoes `as_text`, for a name that was copied from a result."""
    return cell[1:] if cell.startswith("'") and re.match(_FORMULA_START, cell[1:]) else cell


def blank_if_zero(name: str) -> pl.Expr:
    return pl.when(pl.col(name) != 0).then(pl.col(name))


def iso_time(time_ms: pl.Expr, *, milliseconds: bool = True) -> pl.Expr:
    """ISO 8601 in UTC, all in one form, as pandas needs. Blank outside the years 1 to 9999."""
    moment = pl.when(time_ms.is_between(_FIRST_MS, _LAST_MS)).then(time_ms).cast(pl.Datetime("ms"))
    return moment.dt.to_string(_ISO_MS if milliseconds else "%FT%TZ")


def with_typed_times(rows: pl.DataFrame) -> pl.DataFrame:
    """A result table, for a format that has a type for times."""
    times = pl.col([name for name in ("time", "start", "end") if name in rows])
    return rows.with_columns(times.str.to_datetime(_ISO_MS, time_unit="ms", time_zone="UTC"))


def names_of(kind: type[IntEnum]) -> list[str]:
    return [member.name.lower() for member in kind]


def label(codes: pl.Expr, labels: Iterable[str]) -> pl.Expr:
    """Each code's label. An empty label is a blank cell."""
    return pl.lit(pl.Series([text or None for text in labels], dtype=pl.String)).gather(codes)


def write_rows(rows: pl.DataFrame, file: IO[bytes]) -> None:
    """Append rows as CSV, under a header if they are the file's first."""
    rows.write_csv(text := io.BytesIO(), include_header=not file.tell(), float_scientific=False)
    file.write(text.getbuffer())


def opened_text(file: io.BufferedReader, encoding: str | None = None) -> io.TextIOWrapper:
    """The file's text, gzipped or not. Unless `encoding` is given it is UTF-8, UTF-16 or UTF-32."""
    data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    encoding = encoding or json.detect_encoding(data.peek(4)[:4].strip(b"\0"))
    return io.TextIOWrapper(data, encoding, errors="replace")


def read_text(path: Path, most_characters: int, remedy: str) -> str:
    """The whole of a file that the user named."""
    try:
        with path.open("rb") as file, opened_text(file) as opened:
            text = opened.read(most_characters + 1)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}; {remedy}") from None
    if len(text) > most_characters:
        raise InputError(f"{path}: it has more than {most_characters:,} characters; {remedy}")
    return text
