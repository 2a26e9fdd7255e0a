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
from whichroad.web import table_schemas
from whichroad.web.queries import Period
from whichroad.web.schemas import Answer, Responses, array_of, as_json, object_of, problem

PATIENCE_S = 120  # with repairs that stand still
_POLL_S = 0.25


class Waiting(Answer):
    vehicles: list[str]


def add_routes(router: APIRouter, database: Database) -> None:
    nothing = _metres_of(table_schemas.RUNS)
    changed = array_of(table_schemas.row_of(Comparison.between(nothing, nothing).vehicles()))
    answers: Responses = {
        200: as_json(object_of({"message": {"type": "string"}, "changed": changed}), "All are done"),
        404: problem("No trip is stored for that vehicle and period"),
        504: problem("The reconciler stands still; the work goes on when it does"),
    }

    @router.get("/repairs")
    def waiting() -> Waiting:
        """The vehicles whose routes are out of date, until late data or a rematch has been worked in."""
        return Waiting(vehicles=sorted(repairs.waiting(database)))

    @router.post("/rematch", response_model=None, responses=answers)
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
    return pl.concat(map(_metres_of, reading.stretches(database, selection)))


def _metres_of(runs: pl.DataFrame) -> pl.DataFrame:
    """By vehicle and road, with no trip, so that a fleet's month stays small."""
    return (
        stretch_rows(runs)
        .group_by("vehicle", "way_id", "road_class", pl.col("toll").cast(pl.String), trip=pl.lit(0))
        .agg(pl.col("start").min(), pl.col("name").last(), pl.col("length_m").sum())
    )
