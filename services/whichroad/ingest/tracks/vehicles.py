"""Vehicles' names, from a column or from a file's name."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from whichroad.ingest.tracks.problems import quoted
from whichroad.ingest.tracks.source import Source
from whichroad.messages.observations import MAX_VEHICLE_BYTES, composed


def name_vehicles(cells: pl.DataFrame, source: Source) -> pl.DataFrame:
    """`cells` with a usable `vehicle` in every row."""
    if "vehicle" not in cells.columns:
        return cells.with_columns(vehicle=pl.lit(source.vehicle))
    names = cells["vehicle"].drop_nulls().unique()
    if len(garbled := names.filter(names.str.contains("\ufffd"))):
        raise source.error(
            f"the vehicle {quoted(garbled.sort()[0])} is not in {source.options.encoding or 'UTF-8'}; "
            "save the file as UTF-8, or pass its --encoding, such as cp1252"
        )
    if names.str.contains(r"[^ -~]|^'").any():
        # The same name must not be two vehicles, and the quote that shields a formula is not part of it.
        tidy = pl.col("vehicle").str.normalize("NFC").str.replace_all(r"[\s\p{Cc}]+", " ")
        cells = cells.with_columns(tidy.str.replace(r"^'([-+=@])", "${1}"))
    size = cells["vehicle"].str.len_bytes()
    usable = (size <= MAX_VEHICLE_BYTES).fill_null(False)
    if usable.all():
        return cells
    source.count_rows("rows skipped: no vehicle", cells.filter(size.is_null()))
    too_long = cells.filter(size > MAX_VEHICLE_BYTES)
    source.count_rows(f"rows skipped: a vehicle name over {MAX_VEHICLE_BYTES} bytes", too_long, "vehicle")
    return cells.filter(usable)


def names_after(paths: Sequence[Path]) -> list[str]:
    """Each file's or folder's name without its suffix, or as much of its path as tells it from the others."""
    choices = [_longer_names(path.absolute()) for path in paths]
    while True:
        uses = Counter(names[0] for names in choices)
        clashing = [names for names in choices if uses[names[0]] > 1 and len(names) > 1]
        if not clashing:
            return [fitted(names[0]) for names in choices]
        for names in clashing:
            del names[0]


def fitted(name: str) -> str:
    """The end of a name that is too long, since that is where file names differ."""
    data = composed(name).encode(errors="replace")
    return data[-MAX_VEHICLE_BYTES:].decode(errors="ignore")


def _longer_names(path: Path) -> list[str]:
    name = path.name[:-3] if path.suffix.lower() == ".gz" else path.name
    stem = name if path.is_dir() else Path(name).stem
    folders = path.parent.parts[1:]
    within = ["/".join((*folders[-depth:], "")) for depth in range(1, len(folders) + 1)]
    return [stem or "track", *(folder + stem for folder in within), path.name, str(path)]
