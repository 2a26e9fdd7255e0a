"""Numbers and coordinates as people and devices write them. A cell that is not understood gives null."""

from collections.abc import Mapping

import polars as pl

_NUMBER = r"\d+(?:\.\d*)?"
_ANGLE = (
    rf"^(?<before>[NSEW])?\s*(?<sign>[-+(])?\s*(?<degrees>{_NUMBER})"
    rf"(?:(?:\s*(?:°|O|DEG|D|:)\s*|\s+)(?<minutes>{_NUMBER})"
    rf"(?:(?:\s*['\u2032\u2019:]\s*|\s+)(?<seconds>{_NUMBER}))?)?"
    r"\s*(?:°|DEG(?:REES)?|['\"\u2032\u2019\u201d]+)?\s*(?<after>[NSEW)-])?$"
)
_QUANTITY = r"^(?<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?)\s*(?<unit>\D.*)?$"
_PAIR = r"^[(\[]?\s*(?<lat>[^,;]+?)\s*[,;]\s*(?<lon>[^,;]+?)\s*[)\]]?$"
_SPACED_PAIR = r"^(?<lat>\S+)\s+(?<lon>\S+)$"
_WKT_POINT = r"(?i)POINT\s*Z?\s*\(\s*(?<lon>[^\s)]+)\s+(?<lat>[^\s)]+)"


def plain(cells: pl.Series) -> pl.Series:
    """The numbers that need no more than a decimal comma put right."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def quantities(cells: pl.Series, units: Mapping[str, float]) -> tuple[pl.Series, pl.Series]:
    """Each cell's number, and the factor in `units` of the unit written beside it, if one is."""
    numbers = plain(cells)
    if numbers.null_count() == cells.null_count():
        return numbers, numbers.clear(len(numbers))
    parts = _tidied(cells).str.extract_groups(_QUANTITY).struct.unnest()
    unit = parts["unit"].str.to_lowercase().str.replace_all(r"[^a-z0-9°]", "")
    factor = unit.replace_strict(units, default=None, return_dtype=pl.Float64)
    return plain(parts["number"]).set(unit.is_not_null() & factor.is_null(), None), factor


def degrees(cells: pl.Series, letters: str, hemispheres: pl.Series | None = None) -> pl.Series:
    """Decimal degrees, or degrees, minutes and seconds, with a sign or one of `letters` ("NS" or "EW")."""
    values = plain(cells)
    if values.null_count() > cells.null_count():
        values = values.fill_null(_spelt_out(cells, letters))
    if hemispheres is None:
        return values
    negative = hemispheres.str.head(1).str.to_uppercase().eq_missing(letters[1])
    return (-values.abs()).zip_with(negative, values)


def from_degrees_and_minutes(values: pl.Series) -> pl.Series:
    """NMEA's way of writing 42 degrees 31.8 minutes as 4231.8."""
    size = values.abs()
    return values.sign() * (size // 100 + size % 100 / 60)


def split_positions(cells: pl.Series) -> pl.DataFrame:
    """The `lat` and `lon` cells in "lat, lon" or in WKT's "POINT(lon lat)"."""
    forms = [cells.str.extract_groups(form).struct for form in (_WKT_POINT, _PAIR, _SPACED_PAIR)]
    return pl.select(pl.coalesce(form.field(name) for form in forms).alias(name) for name in ("lat", "lon"))


def _tidied(cells: pl.Series) -> pl.Series:
    text = cells.str.normalize("NFKC").str.to_uppercase().str.strip_chars_start("'")
    return text.str.replace_many({"\u2212": "-", "\u2013": "-", ",": "."})


def _spelt_out(cells: pl.Series, letters: str) -> pl.Series:
    text = _tidied(cells)
    minutes, seconds = (pl.col(name).cast(pl.Float64, strict=False) for name in ("minutes", "seconds"))
    minutes, seconds = minutes.fill_null(0), seconds.fill_null(0)
    size = pl.col("degrees").cast(pl.Float64, strict=False) + minutes / 60 + seconds / 3600
    marks = pl.concat_str("before", "sign", "after", ignore_nulls=True)
    other_axis = marks.str.contains("[EW]" if letters == "NS" else "[NS]")
    signed = pl.when(marks.str.contains(f"[-({letters[1]}]")).then(-size).otherwise(size)
    value = pl.when(~other_axis & (minutes < 60) & (seconds <= 60)).then(signed)
    return text.str.extract_groups(_ANGLE).struct.unnest().select(value).to_series().fill_null(plain(text))
