"""A large fleet on Porto's roads: the judge's drives, each taken by many vehicles from different points."""

import os

import numpy as np
import polars as pl

from benchmarks import simulated
from benchmarks.photos import Album
from whichroad.messages.observations import Observations, View
from whichroad.models.files import open_model
from whichroad.simulation.drives import START_MS

VEHICLES = int(os.environ.get("WHICHROAD_BENCH_VEHICLES", 50_000))
STEP_MS = 10_000
_RUN_IN_FIXES = 20


def staggered(vehicles: int, fixes: int) -> tuple[Observations, Observations]:
    """A run-in, and then so many fixes of each vehicle, of which the usual share settle a span of route.

    The matcher settles every twelfth fix, from about the twentieth. So the vehicles set out at twelve times.
    """
    rows = fleet(vehicles, _RUN_IN_FIXES + fixes)
    step, vehicle = np.divmod(np.arange(len(rows)), vehicles)
    return rows[(vehicle % 12 <= step) & (step < _RUN_IN_FIXES)], rows[step >= _RUN_IN_FIXES]


def fleet(vehicles: int, fixes: int) -> Observations:
    """A descriptor and a fix every 10 s at a GPS error of 15 m, in time order."""
    drives = pl.concat(
        simulated.Drives("porto", seed, 15, 10).truth.with_columns(pl.col("vehicle") + f"-{seed}")
        for seed in (7, 8, 9)
    )
    views = Album.of(open_model("paper"), "B").views(drives, 1)
    has_room = pl.col("time").shift(-fixes).over("vehicle") == pl.col("time") + 10 * fixes
    starts = np.random.default_rng(1).choice(
        drives.select(has_room).to_series().arg_true().to_numpy(), vehicles
    )
    step, vehicle = np.divmod(np.arange(vehicles * fixes), vehicles)
    rows = starts[vehicle] + step
    return Observations.of(
        len(rows),
        vehicle=np.array([f"vehicle-{number}" for number in range(vehicles)], object)[vehicle],
        time_ms=START_MS + STEP_MS * step + STEP_MS * vehicle // vehicles,
        lat=drives["lat"].to_numpy()[rows],
        lon=drives["lon"].to_numpy()[rows],
        view=View.DESCRIPTOR,
        payload=np.array([code.tobytes() for code in views.codes], object)[rows],
        codebook=views.codebook,
    )
