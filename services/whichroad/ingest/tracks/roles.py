"""Reading named columns: what a table's rows add to its headings, and then its fixes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import polars as pl

from whichroad.ingest.tracks.cells import CellReader
from whichroad.ingest.tracks.columns import Heading, device_of, find_columns, simplified
from whichroad.ingest.tracks.problems import quoted
from whichroad.ingest.tracks.source import NotATrack, Source
from whichroad.ingest.tracks.vehicle_column import (
    labelled,
    possible_labels,
    relocating_column,
    separating_column,
)

_LOOKS_LIKE_TIME = r"\d:\d\d:\d\d|\d\d[T ]\d\d:\d\d|^1\d{9}(?:\d{3}|\.\d+)?$"
_HEMISPHERES = {"north_south": ("lat", "n|s|north|south"), "east_west": ("lon", "e|w|east|west")}
_HEMISPHERE_HINT = re.compile(r"(?<![a-z])(?:lat|lon|lng|hemi|n\W?s(?![a-z])|e\W?w(?![a-z]))", re.IGNORECASE)
_SAMPLE_CELLS = 2_000_000
_PLACE_AND_TIME = {"vehicle", "time", "date", "lat", "lon", "position", "north_south", "east_west", "valid"}
_MOST_LABELS = 30
_THINNED_ROWS, _THINNED_BLOCKS = 300, 1000

# A table from its start, in blocks that have `line` and, under each key, the text of the column at its index.
Blocks = Callable[[Source, Mapping[str, int]], Iterator[pl.DataFrame]]


def read_columns(names: Sequence[str], blocks: Blocks, source: Source) -> Iterator[pl.DataFrame]:
    """The fixes of a table whose `names` include a position's."""
    found = roles_of(names, blocks, source)
    return _reader(found, names, blocks, source).read_all()


def roles_of(names: Sequence[str], blocks: Blocks, source: Source) -> dict[str, Heading]:
    everything = blocks(source.quietly(), {str(index): index for index in range(len(names))})
    sample = next(filter(len, everything), None)
    if sample is None:
        raise NotATrack(f"{source.name}: it has a header but no rows")
    sample = sample.head(_SAMPLE_CELLS // len(names))
    found = find_columns(names, source.options.columns)
    found.pop("remark", None)
    found = _refined(found, names, sample.drop("line"), source)
    # A heading such as `device` may hold only the tracker's model, but one that says vehicle is believed.
    is_certain = "vehicle" in found and simplified(found["vehicle"].name).startswith("vehicle")
    if "vehicle" not in source.options.columns and not is_certain:
        found |= _unnamed_vehicle(found, names, sample, blocks, source)
    return found


def no_position(names: Sequence[str], source: Source) -> NotATrack:
    return NotATrack(
        f"{source.name}: found no latitude and longitude columns among {quoted(', '.join(names))}; "
        "name or number them with --columns lat=...,lon=...,time=..."
    )


def _reader(found: Mapping[str, Heading], names: Sequence[str], blocks: Blocks, source: Source) -> CellReader:
    indexes = {role: heading.index for role, heading in found.items()}
    units = {role: heading.unit for role, heading in found.items()}
    return CellReader(source, lambda source: blocks(source, indexes), units, device_of(names))


def _refined(
    named: dict[str, Heading], names: Sequence[str], sample: pl.DataFrame, source: Source
) -> dict[str, Heading]:
    """`sample` holds the first rows, with its columns in the order of `names`."""
    chosen = source.options.columns
    for role, choice in chosen.items():
        if choice and role not in named:
            raise source.error(f"there is no column {quoted(choice)} among {quoted(', '.join(names))}")
    found = dict(named)
    values = {role: sample.to_series(heading.index).drop_nulls() for role, heading in found.items()}
    for role in ("vehicle", "time", "date"):
        if role in found and role not in chosen and values[role].is_empty():
            del found[role]
    label = found.pop("label", None)
    if (
        label
        and "vehicle" not in found
        and "vehicle" not in chosen
        and _names_vehicles(values["label"], sample)
    ):
        found["vehicle"] = label
        source.note(
            f"vehicles are named by the column {quoted(label.name)}; --columns vehicle= turns this off"
        )
    if {"lat", "lon"} <= found.keys():
        found.pop("position", None)
        found |= _unnamed_hemispheres(found, names, sample, source)
    if "time" not in found and "time" not in chosen:
        found |= _unnamed_time(found, names, sample, source)
    if "time" not in found and "date" in found and "time" not in chosen:
        found["time"] = found.pop("date")
    return found


def _names_vehicles(labels: pl.Series, sample: pl.DataFrame) -> bool:
    return len(labels) > 0.9 * len(sample) and labels.n_unique() <= len(labels) / 2


def _unnamed_hemispheres(
    found: dict[str, Heading], names: Sequence[str], sample: pl.DataFrame, source: Source
) -> dict[str, Heading]:
    """Other columns hold such letters too. So a heading must hint at it, or both follow their numbers."""
    taken = {heading.index for role, heading in found.items() if role in _PLACE_AND_TIME}
    sample = sample.filter(sample.to_series(found["lat"].index).str.contains(r"\d"))  # not a row of units
    hinted: dict[str, Heading] = {}
    following: dict[str, Heading] = {}
    for role, (coordinate, letters) in _HEMISPHERES.items():
        at = found[coordinate].index
        if role in found or role in source.options.columns or sample.to_series(at).str.starts_with("-").any():
            continue
        for index in sorted(set(range(len(names))) - taken, reverse=True):
            is_hinted = _HEMISPHERE_HINT.search(names[index])
            if (is_hinted or index == at + 1) and _holds_only(sample.to_series(index), letters):
                (hinted if is_hinted else following)[role] = Heading(index, names[index], "")
    unnamed = following | hinted if (following | hinted | found).keys() >= _HEMISPHERES.keys() else hinted
    if titles := [quoted(it.name or str(it.index + 1)) for it in unnamed.values()]:
        source.note(f"hemispheres were taken from {' and '.join(titles)}")
    return unnamed


def _holds_only(cells: pl.Series, words: str) -> bool:
    """Besides what has no letter, such as the dash in a row with no fix."""
    lettered = cells.filter(cells.str.contains(r"\pL"))
    return len(lettered) > 0 and bool(lettered.str.contains(f"(?i)^(?:{words})$").all())


def _unnamed_time(
    found: dict[str, Heading], names: Sequence[str], sample: pl.DataFrame, source: Source
) -> dict[str, Heading]:
    """Taking a timed track by shape, because its column has an unknown name, would lose its times."""
    taken = {heading.index for role, heading in found.items() if role != "date"}
    fits = [
        index
        for index, cells in enumerate(sample.head(100))
        if index not in taken and 2 * cells.str.contains(_LOOKS_LIKE_TIME).sum() > len(cells)
    ]
    if not fits or ("date" in found and found["date"].index in fits):
        return {}
    titles = [quoted(names[index] or str(index + 1)) for index in fits]
    if len(fits) > 1:
        raise source.error(f"the time could be in {' or '.join(titles)}; choose with --columns time=...")
    source.note(f"times were taken from the column {titles[0]}")
    return {"time": Heading(fits[0], names[fits[0]], "")}


def _unnamed_vehicle(
    found: dict[str, Heading], names: Sequence[str], sample: pl.DataFrame, blocks: Blocks, source: Source
) -> dict[str, Heading]:
    """Vehicles that were taken for one would lose each other's fixes as jumps."""
    taken = {heading.index for heading in found.values()}
    labels = list(map(str, possible_labels(names, sample.drop("line"), taken)))[:_MOST_LABELS]
    needed = {role: heading for role, heading in found.items() if role in _PLACE_AND_TIME}

    def title(label: str) -> str:
        return quoted(names[int(label)] or str(int(label) + 1))

    def search(rows: pl.DataFrame) -> str | None:
        varied = [label for label in labels if rows[label].n_unique() > 1]
        if not varied:
            return None
        cells = rows.select("line", **{role: str(heading.index) for role, heading in needed.items()})
        fixes = _reader(needed, names, blocks, source.quietly()).read(cells)
        rows = labelled(fixes, rows.select("line", *varied))
        label = separating_column(rows, varied)
        if not label and "vehicle" not in found and (suspect := relocating_column(rows, varied)):
            source.note(
                f"the track starts again far away wherever the column {title(suspect)} changes; "
                "if that is another vehicle, pass --columns vehicle=..."
            )
        return label

    label = search(sample)
    if not label and "vehicle" not in found and any(sample[label].n_unique() == 1 for label in labels):
        # A long file may give one vehicle after another.
        wanted = {*labels, *(str(heading.index) for heading in needed.values())}
        whole = islice(blocks(source.quietly(), {key: int(key) for key in wanted}), _THINNED_BLOCKS)
        label = search(pl.concat(rows.gather_every(1 + len(rows) // _THINNED_ROWS) for rows in whole))
    if not label:
        return {}
    source.note(
        f"the column {title(label)} tells vehicles apart, so it names them; "
        "choose another with --columns vehicle=..., or none with --columns vehicle="
    )
    return {"vehicle": Heading(int(label), names[int(label)], "")}
