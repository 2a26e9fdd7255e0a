"""A file of NMEA sentences."""

from collections.abc import Iterator

import polars as pl

from whichroad.ingest.tracks.fixes import SCHEMA, as_fixes
from whichroad.ingest.tracks.nmea import NmeaDecoder, NmeaFix
from whichroad.ingest.tracks.source import Source

_USEFUL = r"\$[A-Z]{2}(?:RMC|GGA|GNS|GLL|VTG|ZDA),"
_HARMLESS = r"[$!][A-Z]{3}|^\s*(?:#|$)"  # other sentences, comments and blank lines


def read_nmea(source: Source) -> Iterator[pl.DataFrame]:
    line = 0
    decoder = NmeaDecoder(
        source.options.day, lambda cause: source.count(f"sentences skipped: {cause}", f"line {line}")
    )
    for first, text in source.blocks():
        block = pl.DataFrame({"line": pl.int_range(first, first + len(text), eager=True), "text": text})
        source.count_rows("lines skipped: not NMEA", block.filter(~text.str.contains(_HARMLESS)), "text")
        fixes = []
        for line, sentences in block.filter(text.str.contains(_USEFUL)).iter_rows():  # noqa: B007
            fixes += decoder.feed(sentences.encode())
        yield _as_rows(fixes, source)
    yield _as_rows(decoder.flush(), source)
    if decoder.lacks_date:
        source.note("the times have no date, so they start on 1970-01-01; pass --date to set it")


def _as_rows(fixes: list[NmeaFix], source: Source) -> pl.DataFrame:
    rows = pl.DataFrame(fixes, {name: SCHEMA[name] for name in NmeaFix._fields}, orient="row").fill_nan(None)
    if void := rows["lat"].null_count():
        source.count("rows without a fix: marked as invalid", count=void)
    return as_fixes(rows.with_columns(vehicle=pl.lit(source.vehicle)))
