"""Joining the pieces of a stretch that spans cut apart."""

import numpy as np
import polars as pl

from whichroad.messages.routes import Evidence
from whichroad.messages.table import Column
from whichroad.results.frames import IS_INFERRED
from whichroad.results.lines import Lines

# With IS_INFERRED, so that no guess passes for a measured road.
_SAME_IN_A_RUN = (*map(pl.col, ("vehicle", "trip", "way_id", "region")), IS_INFERRED)
_LEAST_WEIGHT_M = 0.001  # so that a run of no length still has a mean


def run_starts(pieces: pl.DataFrame) -> Column:
    """The rows at which a run starts, in pieces `as_driven` that are ordered by vehicle and time."""
    same = [cell.eq_missing(cell.shift()) for cell in _SAME_IN_A_RUN]
    return np.flatnonzero(~pieces.select(pl.all_horizontal("continues", *same)).to_series().to_numpy())


def join_runs(pieces: pl.DataFrame) -> pl.DataFrame:
    """A row for each run along one way, from pieces `as_driven` that are ordered by vehicle and time.

    `p_motorway` and `confidence` are means by length. The evidence is the camera's if that decided any piece.
    The runner-up route is that of the longest piece that has one.
    """
    if pieces.is_empty():
        return pieces.cast({"length_m": pl.Float64, "p_motorway": pl.Float64, "confidence": pl.Float64})
    starts = run_starts(pieces)
    ends = np.append(starts[1:], len(pieces))
    length_m = pieces["length_m"].to_numpy().astype(np.float64)
    weight = length_m + _LEAST_WEIGHT_M
    run_weight = np.add.reduceat(weight, starts)

    def mean(values: Column) -> Column:
        means: Column = np.add.reduceat(values * weight, starts) / run_weight
        return means

    evidence = pieces["evidence"].to_numpy()
    return pieces[starts].with_columns(
        *pieces.select("end_ms", "final", "camera")[ends - 1],
        length_m=np.add.reduceat(length_m, starts),
        p_motorway=mean(pieces["p_motorway"].to_numpy()),
        confidence=mean(pieces["confidence"].to_numpy()),
        evidence=np.where(mean(evidence == Evidence.CAMERA) > 0, Evidence.CAMERA, evidence[starts]).astype(
            np.uint8
        ),
        line=Lines.unpack(pieces["line"]).joined(starts).packed(),
        rival=pieces["rival"].gather(
            _best_in_runs(weight * (pieces["rival"].bin.size() > 0).to_numpy(), starts)
        ),
    )


def _best_in_runs(scores: Column, starts: Column) -> Column:
    counts = np.diff(starts, append=len(scores))
    best = np.flatnonzero(scores == np.repeat(np.maximum.reduceat(scores, starts), counts))
    return best[np.searchsorted(best, starts)]


class RunJoiner:
    """`join_runs` over chunks. A chunk's last run waits, since the next chunk may continue it."""

    def __init__(self) -> None:
        self._open: list[pl.DataFrame] = []

    def add(self, pieces: pl.DataFrame, last: bool) -> pl.DataFrame:
        pieces = pl.concat([*self._open, pieces], rechunk=True)
        cut = len(pieces) if last or pieces.is_empty() else int(run_starts(pieces)[-1])
        self._open = [pieces[cut:]]
        return join_runs(pieces[:cut])
