"""A file of NMEA sentences, which may be a table's column beside the vehicle's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from whichroad.ingest.tracks.fixes import SCHEMA, as_fixes
from whichroad.ingest.tracks.nmea import NmeaDecoder, NmeaFix
from whichroad.ingest.tracks.source import Source
from whichroad.ingest.tracks.table import vehicle_of_lines
from whichroad.ingest.tracks.vehicles import name_vehicles

_USEFUL = r"\$[A-Z]{2}(?:RMC|GGA|GNS|GLL|VTG|ZDA),"
_HARMLESS = r"[$!][A-Z]{3}|^\s*(?:#|$)"  # other sentences, comments and blank lines
_COLUMNS = {name: SCHEMA[name] for name in ("vehicle", *NmeaFix._fields)}


def read_nmea(source: Source) -> Iterator[pl.DataFrame]:
    line, vehicle_of = 0, vehicle_of_lines(source)

    def on_skip(cause: str) -> None:
        source.count(f"sentences skipped: {cause}", f"line {line}")

    decoders: dict[str, NmeaDecoder] = defaultdict(lambda: NmeaDecoder(source.options.day, on_skip))
    for first, text in source.blocks():
        block = pl.DataFrame({"line": pl.int_range(first, first + len(text), eager=True), "text": text})
        source.count_rows("lines skipped: not NMEA", block.filter(~text.str.contains(_HARMLESS)), "text")
        block = block.filter(text.str.contains(_USEFUL))
        if vehicle_of:
            block = block.with_columns(
                vehicle=pl.Series(list(map(vehicle_of, block["text"])), dtype=pl.String)
            )
        fixes = []
        for line, sentences, vehicle in name_vehicles(block, source).iter_rows():  # noqa: B007
            fixes += [(vehicle, *fix) for fix in decoders[vehicle].feed(sentences.encode())]
        yield _as_rows(fixes, source)
    yield _as_rows([(name, *fix) for name, decoder in decoders.items() for fix in decoder.flush()], source)
    if any(decoder.lacks_date for decoder in decoders.values()):
        source.note_no_date()


def _as_rows(fixes: Sequence[tuple[object, ...]], source: Source) -> pl.DataFrame:
    rows = pl.DataFrame(fixes, _COLUMNS, orient="row").fill_nan(None)
    if void := rows["lat"].null_count():
        source.count("rows without a fix: marked as invalid", count=void)
    return as_fixes(rows)
