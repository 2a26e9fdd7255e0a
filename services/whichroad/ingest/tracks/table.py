"""CSV and its relatives: finding the header and the separator, and cutting lines into cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from whichroad.ingest.tracks.columns import find_columns, has_position
from whichroad.ingest.tracks.roles import no_position, read_columns
from whichroad.ingest.tracks.source import Source

MAX_LINES_ABOVE_HEADER = 100
MAX_COLUMNS = 2000
_SEPARATORS = ",;\t| "
_BOUNDARY = "\x1f"  # stands for the separator in lines whose quotes have been resolved
_VALUE_ROLES = ("time", "date", "lat", "lon", "position")
_VALUE = re.compile(r"(?i)\W*((SRID=\d+;)?POINT\s*Z?\W*|[NSEW]\W*)?\d")


@dataclass(frozen=True)
class _Header:
    names: list[str]
    separator: str
    first_data_line: int


def read_table(source: Source) -> Iterator[pl.DataFrame]:
    lines = _first_lines(source)
    header = _find_header(lines, source.options.columns)
    if not header:
        raise no_position(
            max((_split(line, m) for line in lines[:10] for m in _SEPARATORS[:-1]), key=len), source
        )
    remark = find_columns(header.names, source.options.columns).get("remark")

    def blocks(source: Source, indexes: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        for rows in _rows(source, header):
            cells, too_wide = _cells(rows, indexes, len(header.names), remark.index if remark else None)
            source.count_rows(
                "rows skipped: more cells than the header has, as from an unquoted separator", too_wide
            )
            yield cells

    return read_columns(header.names, blocks, source)


def is_table(head: str, source: Source) -> bool:
    """Whether a header names a position and more. A log's comments may do so too, but not in cells."""
    lines = [line for line in head.split("\n")[:MAX_LINES_ABOVE_HEADER] if not line.startswith(("#", "$"))]
    header = _find_header(lines, source.options.columns)
    if not header or not any(header.names):
        return bool(header)
    found = find_columns(header.names, source.options.columns)
    has_rows = any(header.separator in line for line in lines[header.first_data_line - 1 :])
    return (
        has_rows
        and header.separator != " "
        and found.keys() >= ({"lat", "lon"} if "lat" in found else {"time"})
    )


def vehicle_of_lines(source: Source) -> Callable[[str], str | None] | None:
    """For NMEA under a header that names the vehicle: what gives the vehicle of a line."""
    title = _first_lines(source)[0]
    separator = max(_SEPARATORS[:-1], key=title.count)
    names = _split(title, separator)
    heading = find_columns(names, source.options.columns).get("vehicle")
    if not heading or len(names) < 2 or title.startswith(("#", "$")):
        return None

    def vehicle_of(line: str) -> str | None:
        cells = _split(line, separator)
        # The commas of a sentence that is not quoted push the later cells along.
        is_after = any("$" in cell for cell in cells[: heading.index])
        index = heading.index + is_after * max(0, len(cells) - len(names))
        return "".join(cells[index : index + 1]).strip() or None

    return vehicle_of


def _first_lines(source: Source) -> list[str]:
    return next(source.blocks())[1].head(MAX_LINES_ABOVE_HEADER + 2).to_list()


def _find_header(lines: list[str], chosen: Mapping[str, str]) -> _Header | None:
    """The first line that names a position, with whichever separator makes it do so.

    Columns that are chosen by number need no header, and then have blank names.
    """
    candidates = [
        (number, separator, names, find_columns(names, chosen))
        for number, line in enumerate(lines, 1)
        for separator in _SEPARATORS
        if (separator in line or separator == ",") and len(cells := _split(line, separator)) <= MAX_COLUMNS
        for names in [[""] * len(cells) if _is_data(cells, chosen) else cells]
    ]
    candidates = [candidate for candidate in candidates if has_position(candidate[3])]
    if not candidates:
        return None
    # A comma comes last among equals, as it may be a decimal mark or lie within a position.
    uses = Counter(separator for _, separator, _, _ in candidates)
    number, separator, names, _ = max(
        candidates, key=lambda it: (it[1] != " ", len(it[3]), uses[it[1]], it[1] != ",")
    )
    if not any(names):
        width = max(len(it[2]) for it in candidates if it[1] == separator)
        return _Header([""] * width, separator, number)
    below = _split(lines[number], separator) if number < len(lines) else []
    if _are_units(below):
        named = [f"{name} ({unit.strip(' ()[]')})" for name, unit in zip(names, below, strict=False)]
        names, number = [name.removesuffix(" ()") for name in named] + names[len(below) :], number + 1
    return _Header([name.strip() for name in names], separator, number + 1)


def _is_data(cells: Sequence[str], chosen: Mapping[str, str]) -> bool:
    """Whether a time or position that was chosen by number has a value here, and not a heading."""
    numbers = [int(chosen[role]) for role in _VALUE_ROLES if chosen.get(role, "").isdecimal()]
    return any(_VALUE.match(cells[number - 1]) for number in numbers if 1 <= number <= len(cells))


def _are_units(cells: Sequence[str]) -> bool:
    units = r"(?i)\W*(deg(rees?)?|°|km/h|m/s|mph|kn(ots)?|m|m?s|utc)\W*"
    return not re.search(r"\d\d", "".join(cells)) and any(re.fullmatch(units, cell) for cell in cells)


def _split(line: str, separator: str) -> list[str]:
    """One line's cells. A quote that is never closed is an ordinary character."""
    line = line.strip() if separator == " " else line
    if line.count('"') % 2 == 0 and len(line) < csv.field_size_limit():
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return line.split(separator)


def _rows(source: Source, header: _Header) -> Iterator[pl.DataFrame]:
    """Blocks of the rows that are not blank: `line`, and `cells` as a list."""
    separator = header.separator
    held = pl.DataFrame(schema={"line": pl.Int64, "text": pl.String})
    for number, lines in source.blocks():
        block = pl.DataFrame({"line": pl.int_range(number, number + len(lines), eager=True), "text": lines})
        block = pl.concat([held, block.slice(max(0, header.first_data_line - number))])
        block, held = _without_open_quote(block)
        yield _cut(block, separator)
    if len(held):
        yield _cut(held, separator)


def _without_open_quote(block: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Holds back the last lines if they may be the start of a cell that goes on in the next block."""
    odd = (block["text"].tail(100).str.count_matches('"', literal=True) % 2 == 1).reverse().arg_true()
    if not len(odd) or block["text"].str.count_matches('"', literal=True).sum() % 2 == 0:
        return block, block.clear()
    return block[: -odd[0] - 1], block[-odd[0] - 1 :]


def _cut(block: pl.DataFrame, separator: str) -> pl.DataFrame:
    text, mark = pl.col("text"), f"\\x{ord(separator):02x}"
    if separator == " ":
        block = block.with_columns(text.str.strip_chars().str.replace_all(" +", " "))
    if block["text"].str.contains('"', literal=True).any():
        cell = rf'(?:"[^"{mark}]*"|[^"{mark}]*)'
        if block["text"].str.contains(f"^{cell}(?:{mark}{cell})*$").all():
            block = block.with_columns(text.str.replace_all('"', "", literal=True))
        else:
            block, separator = _unquoted(block, separator), _BOUNDARY
    filled = text.str.contains(rf"[^\s\x1a\x1f{mark}]")
    return block.filter(filled).select("line", cells=text.str.split(separator))


def _unquoted(block: pl.DataFrame, separator: str) -> pl.DataFrame:
    """A row that breaks the rules of quoting is taken as one line, so it cannot swallow those below."""
    lines = (block["text"] + "\n").to_list()
    starts, texts, position = [], [], 0
    while position < len(lines):
        first = position
        rest = map(lines.__getitem__, range(first, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                starts.append(position)
                texts.append(_BOUNDARY.join(cells))
                position = first + reader.line_num
        except csv.Error:
            starts.append(position)
            texts.append(_BOUNDARY.join(_split(lines[position][:-1], separator)))
            position += 1
    return pl.DataFrame({"line": block["line"].gather(starts), "text": pl.Series(texts, dtype=pl.String)})


def _cell(index: pl.Expr) -> pl.Expr:
    text = pl.col("cells").list.get(index, null_on_oob=True).str.strip_chars()
    return pl.when(text != "").then(text)


def _cells(
    rows: pl.DataFrame, indexes: Mapping[str, int], width: int, spills_from: int | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cells of each role, and the rows whose cells cannot be told apart.

    Surplus cells are taken to be unquoted separators in the column `spills_from`, such as an address.
    """
    surplus, too_wide = pl.lit(0), rows.clear()
    if (rows["cells"].list.len() > width).any():
        has_more = pl.col("cells").list.slice(width).list.join("").str.strip_chars() != ""
        if spills_from is None:
            rows, too_wide = rows.filter(~has_more), rows.filter(has_more)
        else:
            surplus = (pl.col("cells").list.len().cast(pl.Int64) - width) * has_more
    places = {
        role: surplus + index if spills_from is not None and index > spills_from else pl.lit(index)
        for role, index in indexes.items()
    }
    return rows.lazy().select("line", **{role: _cell(at) for role, at in places.items()}).collect(), too_wide
