"""Text files, and values as the cells of an exported table."""

import gzip
import io
import json
from collections.abc import Iterable
from enum import IntEnum
from typing import IO

import polars as pl

# What a spreadsheet would evaluate, in ASCII or in full width.
_FORMULA_START = r"^(\s*[=+\-@\uFF1D\uFF0B\uFF0D\uFF20]|[\t\r])"
_FIRST_MS, _LAST_MS = -62_135_596_800_000, 253_402_300_799_999  # the years 1 and 9999


def as_text(cells: pl.Expr) -> pl.Expr:
    """Users' text, with an apostrophe before any that looks like a formula. Empty text is a blank cell."""
    return pl.when(cells != "").then(cells.str.replace(_FORMULA_START, "'$1"))


def iso_time(time_ms: pl.Expr, *, milliseconds: bool = True) -> pl.Expr:
    """ISO 8601 in UTC, all in one form, as pandas needs. Blank outside the years 1 to 9999."""
    moment = pl.when(time_ms.is_between(_FIRST_MS, _LAST_MS)).then(time_ms).cast(pl.Datetime("ms"))
    return moment.dt.to_string("%FT%T%.3fZ" if milliseconds else "%FT%TZ")


def names_of(kind: type[IntEnum]) -> list[str]:
    return [member.name.lower() for member in kind]


def label(codes: pl.Expr, labels: Iterable[str]) -> pl.Expr:
    """Each code's label. An empty label is a blank cell."""
    return pl.lit(pl.Series([text or None for text in labels], dtype=pl.String)).gather(codes)


def write_rows(rows: pl.DataFrame, file: IO[bytes]) -> None:
    """Append rows as CSV, under a header if they are the file's first."""
    file.write(rows.write_csv(include_header=not file.tell(), float_scientific=False).encode())


def opened_text(file: io.BufferedReader, encoding: str | None = None) -> io.TextIOWrapper:
    """The file's text, gzipped or not. Unless `encoding` is given it is UTF-8, UTF-16 or UTF-32."""
    data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    encoding = encoding or json.detect_encoding(data.peek(4)[:4].strip(b"\0"))
    return io.TextIOWrapper(data, encoding, errors="replace")
