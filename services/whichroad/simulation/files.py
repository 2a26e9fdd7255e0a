"""Simulated drives as the files that `match` reads, with their truth."""

from pathlib import Path

import polars as pl

from whichroad.errors import InputError
from whichroad.messages.observations import Kind
from whichroad.results.text import iso_time, write_rows
from whichroad.simulation.drives import Conditions, simulate
from whichroad.simulation.world import is_generated, write_map

NAMES = ("map.osm", "track.csv", "truth.csv")
_VEHICLES_AT_A_TIME = 200


def write_files(folder: Path, vehicles: int, seed: int, conditions: Conditions) -> None:
    map_file, track_file, truth_file = paths = [folder / name for name in NAMES]
    if (taken := [path for path in paths if path.exists()]) and not is_generated(map_file):
        raise InputError(f"{taken[0]}: this is not from a simulation, so it stays; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    write_map(map_file)
    with track_file.open("wb") as tracks, truth_file.open("wb") as truths:
        for first in range(0, vehicles, _VEHICLES_AT_A_TIME):
            seen, truth = simulate(min(_VEHICLES_AT_A_TIME, vehicles - first), seed, conditions, first)
            seen, truth = seen[seen.kind == Kind.SAMPLE], truth[seen.kind == Kind.SAMPLE]
            keys = pl.DataFrame({"vehicle": seen.vehicle.tolist(), "time": seen.time_ms})
            keys = keys.with_columns(time=iso_time(pl.col("time")))
            track = keys.with_columns(lat=seen.lat, lon=seen.lon).fill_nan(None)
            if conditions.camera:
                track = track.with_columns(
                    descriptor=pl.Series(seen.payload.tolist(), dtype=pl.Binary).bin.encode("hex"),
                    codebook=pl.Series(seen.codebook.tolist()).replace("", None),
                )
            write_rows(track, tracks)
            write_rows(keys.with_columns(**vars(truth)), truths)
