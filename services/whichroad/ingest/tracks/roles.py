"""What a table's first rows add to the names of its columns."""

from collections.abc import Sequence

import polars as pl

from whichroad.ingest.tracks.columns import Heading
from whichroad.ingest.tracks.problems import quoted
from whichroad.ingest.tracks.source import Source

_LOOKS_LIKE_TIME = r"\d:\d\d:\d\d|^1\d{9}(?:\d{3}|\.\d+)?$"


def refine_roles(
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
    if "time" not in found and "time" not in chosen:
        found |= _unnamed_time(found, names, sample, source)
    if "time" not in found and "date" in found and "time" not in chosen:
        found["time"] = found.pop("date")
    return found


def _names_vehicles(labels: pl.Series, sample: pl.DataFrame) -> bool:
    return len(labels) > 0.9 * len(sample) and labels.n_unique() <= len(labels) / 2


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
