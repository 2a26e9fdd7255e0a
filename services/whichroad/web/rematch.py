"""The routes that match stored observations again, and that say which vehicles wait for it."""

import asyncio
import time
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, HTTPException, Query

from whichroad.archive import reading, repairs
from whichroad.archive.database import Database
from whichroad.archive.selection import Selection
from whichroad.results.comparison import Comparison
from whichroad.results.tables import stretch_rows
from whichroad.runtime.clock import now_ms
from whichroad.web.queries import Period

PATIENCE_S = 120  # with repairs that stand still
_POLL_S = 0.25


def add_routes(router: APIRouter, database: Database) -> None:
    @router.get("/repairs")
    def waiting() -> dict[str, list[str]]:
        """The vehicles whose routes are out of date, until late data or a rematch has been worked in."""
        return {"vehicles": sorted(repairs.waiting(database))}

    @router.post("/rematch")
    async def rematch(query: Annotated[Period, Query()]) -> dict[str, Any]:
        """Match the trips that overlap the period again, on the current map and model.

        The answer comes when all are done, and has a row for each vehicle that changed. The work goes on if
        the caller hangs up.
        """
        selection = query.selection()
        before = await asyncio.to_thread(_metres, database, selection)
        if not (vehicles := await asyncio.to_thread(repairs.ask_for, database, selection, now_ms())):
            raise HTTPException(404, "no trip is stored for that vehicle and period")
        await _wait_for(database, vehicles)
        comparison = Comparison.between(before, await asyncio.to_thread(_metres, database, selection))
        return {"message": comparison.summary(), "changed": comparison.vehicles().to_dicts()}


async def _wait_for(database: Database, vehicles: set[str]) -> None:
    reached: dict[str, int] = {}
    moved_s = time.monotonic()
    while vehicles:
        await asyncio.sleep(_POLL_S)
        if (now := await asyncio.to_thread(repairs.waiting, database, asked_only=True)) != reached:
            reached, moved_s = now, time.monotonic()
        elif time.monotonic() - moved_s > PATIENCE_S:
            raise HTTPException(504, "the reconciler does not answer; the rematch will go on when it does")
        vehicles &= now.keys()


def _metres(database: Database, selection: Selection) -> pl.DataFrame:
    """By vehicle and road, with no trip, so that a fleet's month stays small."""
    return pl.concat(
        stretch_rows(runs)
        .group_by("vehicle", "way_id", "road_class", pl.col("toll").cast(pl.String), trip=pl.lit(0))
        .agg(pl.col("start").min(), pl.col("name").last(), pl.col("length_m").sum())
        for runs in reading.stretches(database, selection)
    )
