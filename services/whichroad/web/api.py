"""The archive over HTTP, for the operator alone."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from whichroad.archive import events, mileage, observations, reading, refusals
from whichroad.archive.database import Database
from whichroad.archive.selection import Selection
from whichroad.archive.store import Archive, Retention
from whichroad.errors import InputError, Unavailable
from whichroad.messages.observations import MAX_VEHICLE_BYTES, Kind, Observations, spellings
from whichroad.messages.recording import RecordingWriter
from whichroad.messages.times import HOUR_MS, QUARTER_HOUR_MS, iso_second
from whichroad.results.geojson import features, point_features
from whichroad.results.mileage import mileage_rows
from whichroad.results.tables import fix_rows, stretch_rows
from whichroad.roads import RoadMap
from whichroad.runtime import clock
from whichroad.web import classes, rematch, table_schemas, tables
from whichroad.web.queries import (
    EventQuery,
    FixQuery,
    MileageQuery,
    Paged,
    Period,
    StretchQuery,
    TripQuery,
    VehicleQuery,
)
from whichroad.web.responses import PRIVATE, Outflow, Resource, download, respond
from whichroad.web.schemas import Answer, Responses, as_json, problem, schema_of
from whichroad.web.server import OPERATOR_ONLY
from whichroad.web.tiles import MAX_LEVEL, Tile, road_tile

RETRY_AFTER_S = 5
_CACHED_TILES = 256

SendErasure = Callable[[Observations], Awaitable[object]]

_MCAP = "application/octet-stream"
_RECORDING: Responses = {200: {"content": {_MCAP: {"schema": {"type": "string", "format": "binary"}}}}}
_TILE: Responses = {200: as_json(schema_of(Tile), "The tile"), 404: problem("No such tile, or no map")}


class Erasure(Answer):
    vehicle: str
    deleted: dict[str, int] = Field(description="Rows, by what they held.")
    kafka_copies_expire: str | None
    message: str


class MapInUse(Answer):
    id: str
    bounds: tuple[float, float, float, float] = Field(description="South, west, north and east.")
    date: str | None = Field(description="Of the extract.")


class RulesInForce(Answer):
    vehicle_class: str = Field(description="Of a vehicle that has none of its own.")
    regions: list[str]
    speeding_tolerance_kmh: float
    speeding_seconds: float


class About(Answer):
    map: MapInUse | None
    retention: Retention
    rules: RulesInForce


def routes(
    archive: Archive,
    road_map: RoadMap | None,
    erase: SendErasure,
    copies_h: int | None = None,
    models: Callable[[], Mapping[str, bytes]] = dict,
) -> APIRouter:
    """`erase` puts an ERASE row on the stream, durably, so that the stages forget the vehicle too.

    `copies_h` is how long Kafka keeps its own copies. `models` gives those that a recording should carry.
    """
    router = APIRouter(prefix="/api", tags=["archive"], dependencies=[OPERATOR_ONLY, Depends(_retry_later)])
    _add_tables(router, archive)
    _add_answers(router, archive)
    _add_map(router, archive, road_map)
    rematch.add_routes(router, archive.database)
    classes.add_routes(router, archive.rulebook)

    @router.get("/recording", response_class=Response, responses=_RECORDING)
    def recording(query: Annotated[Period, Query()]) -> Response:
        """The kept observations and descriptors as an MCAP recording, for `learn` and `replay`."""
        pieces = _recording(archive.database, query.selection(), models())
        return download(pieces, "recording.mcap", _MCAP, PRIVATE)

    @router.delete("/vehicles")
    @router.delete("/vehicles/{vehicle:path}")
    async def erase_vehicle(vehicle: str) -> Erasure:
        """Erase all that is stored of a vehicle. This cannot be undone."""
        if not 0 < len(vehicle.encode()) <= MAX_VEHICLE_BYTES:
            raise InputError(f"vehicle: a name has 1 to {MAX_VEHICLE_BYTES} bytes")
        now_ms = clock.now_ms()
        deleted: Counter[str] = Counter()
        for name in spellings(vehicle):
            # In this order, or the stream's row could get to the archive first and leave nothing to count.
            deleted.update(await run_in_threadpool(archive.erase, name, now_ms))
            await erase(
                Observations.of(1, vehicle=[name], kind=Kind.ERASE, time_ms=now_ms, received_ms=now_ms)
            )
        return _erasure_receipt(vehicle, deleted, now_ms, copies_h)

    return router


async def _retry_later() -> AsyncIterator[None]:
    try:
        yield
    except (Unavailable, ConnectionError) as error:
        raise HTTPException(503, str(error), {"Retry-After": str(RETRY_AFTER_S)}) from error


def _add_tables(router: APIRouter, archive: Archive) -> None:
    database, rulebook = archive.database, archive.rulebook

    @router.get("/vehicles", responses=table_schemas.VEHICLES)
    def vehicles(request: Request, query: Annotated[VehicleQuery, Query()]) -> Response:
        """Each vehicle's latest position, road and scene. The period is when it was last heard."""
        frames = reading.vehicles(database, query.selection(), ignored_only=query.camera == "ignored")
        resource = Resource(
            "vehicles", lambda its: tables.vehicle_rows(its, rulebook.for_rows(its).fleet), _points
        )
        return respond(request, query, resource, frames)

    @router.get("/trips", responses=table_schemas.TRIPS)
    def trips(request: Request, query: Annotated[TripQuery, Query()]) -> Response:
        """The trips that overlap the period."""
        rows = partial(tables.trip_rows, options=query.options())
        resource = Resource(
            "trips", rows, lambda rows, its: features(rows, reading.trip_lines(database, its))
        )
        return respond(request, query, resource, reading.trips(database, query.selection()))

    @router.get("/stretches", responses=table_schemas.STRETCHES)
    def stretches(request: Request, query: Annotated[StretchQuery, Query()]) -> Response:
        """A row for each run along one road, as in stretches.csv."""
        frames = reading.stretches(database, query.selection(), rulebook)
        if query.line == "runner_up":
            frames = (
                runs.filter(pl.col("rival").bin.size() > 0).with_columns(line="rival") for runs in frames
            )
        resource = Resource("stretches", stretch_rows, lambda rows, runs: features(rows, runs["line"]))
        return respond(request, query, resource, frames)

    @router.get("/fixes", responses=table_schemas.FIXES)
    def fixes(request: Request, query: Annotated[FixQuery, Query()]) -> Response:
        """The raw fixes of the routes, each with its road and scene, as in fixes.csv."""
        frames = reading.fixes(database, query.selection())
        return respond(request, query, Resource("fixes", fix_rows, _points), frames)

    @router.get("/refusals", responses=table_schemas.REFUSALS)
    def refused(request: Request, query: Annotated[Paged, Query()]) -> Response:
        """Each vehicle's unused observations and refused requests, counted by reason."""
        frames = iter([refusals.counts(database, query.selection())])
        return respond(request, query, Resource("refusals", tables.refusal_rows, _no_shapes), frames)


def _add_answers(router: APIRouter, archive: Archive) -> None:
    database = archive.database

    def catch_up(query: Paged) -> None:
        if not query.cursor:  # the first page has done so for all
            archive.answers.catch_up(query.selection())

    @router.get("/events", responses=table_schemas.EVENTS)
    def found_events(request: Request, query: Annotated[EventQuery, Query()]) -> Response:
        """The tolls, speeding, stops and other events that start in the period, as in events.csv."""
        as_csv = query.format == "csv" and not query.id
        frames = events.read(database, query.selection(), query.filters(), as_csv)
        catch_up(query)
        resource = Resource("events", events.public_rows, _points, events.write_lines if as_csv else None)
        return respond(request, query, resource, frames)

    @router.get("/mileage", responses=table_schemas.MILEAGE)
    def mileage_by_day(request: Request, query: Annotated[MileageQuery, Query()]) -> Response:
        """Distance by vehicle, day, road class, toll and region, as in mileage.csv."""
        selection = query.selection()
        if (query.start and selection.from_ms % QUARTER_HOUR_MS) or (
            query.end and selection.to_ms % QUARTER_HOUR_MS
        ):
            raise InputError(
                "from, to: mileage is kept by quarter hour; give dates, or times such as 08:15:00"
            )
        catch_up(query)
        frames, unused = mileage.by_day(database, selection, query.zone()), []
        if query.per == "period":
            frames, unused = map(mileage.over_all_days, frames), ["day"]
        resource = Resource(
            "mileage", lambda sums: mileage_rows(sums, query.options()).drop(unused), _no_shapes
        )
        return respond(request, query, resource, frames)


def _add_map(router: APIRouter, archive: Archive, road_map: RoadMap | None) -> None:
    tile = lru_cache(_CACHED_TILES)(road_tile)

    @router.get("/about")
    def about() -> About:
        """The map, the retention and the rules in force."""
        rules = archive.rulebook.for_rows()
        return About(
            map=MapInUse(id=road_map.id, bounds=road_map.bounds, date=road_map.date) if road_map else None,
            retention=archive.retention,
            rules=RulesInForce(
                vehicle_class=rules.fleet.default.name.lower(),
                regions=list(rules.regions.names) if rules.regions else [],
                speeding_tolerance_kmh=rules.tolerance_kmh,
                speeding_seconds=rules.least_speeding_s,
            ),
        )

    @router.get("/roads/{level}/{x}/{y}", responses=_TILE)
    def roads(level: Annotated[int, Path(ge=0, le=MAX_LEVEL)], x: int, y: int) -> Response:
        """One tile of the map's roads, as the page draws them."""
        if road_map is None or not (0 <= x < 2**level and 0 <= y < 2**level):
            raise HTTPException(404, "no such tile")
        return Response(tile(road_map, level, x, y), media_type="application/json")


def _points(rows: pl.DataFrame, _: pl.DataFrame) -> pl.Series:
    return point_features(rows)


def _no_shapes(rows: pl.DataFrame, _: pl.DataFrame) -> pl.Series:
    return features(rows, pl.Series([b""] * len(rows)))


def _recording(database: Database, selection: Selection, models: Mapping[str, bytes]) -> Iterator[bytes]:
    file = Outflow()
    writer = RecordingWriter(file, models=models)
    for messages in observations.recorded(database, selection):
        writer.add(messages)
        yield file.take()
    writer.close()
    yield file.take()


def _erasure_receipt(vehicle: str, deleted: dict[str, int], now_ms: int, copies_h: int | None) -> Erasure:
    sentences = [
        "Its trips, events, position and descriptors are deleted."
        if any(deleted.values())
        else "Nothing was stored under that name.",
        "A replay will not bring them back, but what the vehicle sends from now on is stored.",
    ]
    expiry = None
    if copies_h is not None:
        expiry = iso_second(now_ms + copies_h * HOUR_MS)
        sentences.append(f"Kafka's copies expire by {expiry}.")
    sentences.append("Recordings, exports and backups are untouched; delete those yourself.")
    return Erasure(vehicle=vehicle, deleted=deleted, kafka_copies_expire=expiry, message=" ".join(sentences))
