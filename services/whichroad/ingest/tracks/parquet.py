"""Parquet, whose columns are read as a CSV's are."""

from collections.abc import Iterator, Mapping

import polars as pl

from whichroad.ingest.tracks.columns import find_columns, has_position
from whichroad.ingest.tracks.roles import no_position, read_columns
from whichroad.ingest.tracks.source import Source

_BLOCK_ROWS = 100_000


def read_parquet(source: Source) -> Iterator[pl.DataFrame]:
    with source.path.open("rb") as file:
        try:
            table = pl.scan_parquet(file)
            columns = [_as_text(index, dtype) for index, dtype in enumerate(table.collect_schema().values())]
            names = table.collect_schema().names()
        except pl.exceptions.PolarsError as error:
            raise _damaged(source, error) from None
        if not has_position(find_columns(names, source.options.columns)):
            raise no_position(names, source)

        def blocks(source: Source, indexes: Mapping[str, int]) -> Iterator[pl.DataFrame]:
            cells = table.select(**{key: columns[index] for key, index in indexes.items()})
            try:
                numbered = cells.with_row_index("line").with_columns(-pl.col("line").cast(pl.Int64) - 1)
                yield from numbered.collect_batches(chunk_size=_BLOCK_ROWS)
            except pl.exceptions.PolarsError as error:
                raise _damaged(source, error) from None

        yield from read_columns(names, blocks, source)


def _as_text(index: int, dtype: pl.DataType) -> pl.Expr:
    """Blank for a type that no role has, such as a list."""
    cells = pl.nth(index)
    if isinstance(dtype, pl.Datetime):
        return cells.dt.to_string("%FT%T%.3f%:z" if dtype.time_zone else "%FT%T%.3f")
    if isinstance(dtype, pl.Duration):
        return (cells.dt.total_milliseconds() / 1000).cast(pl.String)
    if dtype.is_nested() or dtype == pl.Binary:
        return cells.is_null().replace_strict({}, default=None, return_dtype=pl.String)
    if dtype == pl.Time:
        return cells.dt.to_string("%T%.3f")
    if dtype.is_float():
        cells = cells.fill_nan(None).cast(pl.Float64)
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def _damaged(source: Source, error: Exception) -> Exception:
    return source.error(f"the Parquet is corrupt or cut short ({str(error).splitlines()[0]}); copy it again")
