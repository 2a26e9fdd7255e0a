"""A track file as the body of a request, read as `send` reads it and stored as a gateway stores it."""

import asyncio
import logging
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import ClientDisconnect

from whichroad.archive.copies import Copies
from whichroad.errors import InputError, Unavailable
from whichroad.ingest.footage.images import VIDEO_SUFFIXES
from whichroad.ingest.gateway import openapi
from whichroad.ingest.gateway.intake import try_later
from whichroad.ingest.gateway.limits import PIECE_ROWS
from whichroad.ingest.gateway.rows import rows_of
from whichroad.ingest.gateway.uploads import Uploads
from whichroad.ingest.tracks.inputs import PHOTO_SUFFIXES
from whichroad.ingest.tracks.options import DateOrder, ReadOptions, SpeedUnit, chosen_columns
from whichroad.ingest.tracks.problems import Problems
from whichroad.messages.observations import Observations
from whichroad.messages.zones import zone_named
from whichroad.web.connections import allow_upload
from whichroad.web.responses import PRIVATE
from whichroad.web.schemas import Answer, problem
from whichroad.web.server import OPERATOR_ONLY

MAX_FILE_BYTES = 2**30
MAX_FILES = 8  # that wait on disk for their turn
PATIENCE_S = 300  # with a store that takes nothing
MEDIA_TYPE = "application/x-ndjson"
_REPORT_EVERY_S = 0.25

log = logging.getLogger(__name__)


class FileQuery(BaseModel):
    """The options of `send` that apply to tracks."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(description="The file's name, after which a vehicle is named if nothing else names it.")
    vehicle: str = Field(default="", description="For a file that names none.")
    timezone: str = Field(default="", description="Needed for times that name none.")
    columns: str = Field(default="", description="By name or number, such as lat=Y,lon=X,time=3.")
    speed_unit: SpeedUnit | None = Field(default=None, description="Of speeds that name none.")
    date_order: DateOrder | None = Field(default=None, description="Of dates such as 01/02/2024.")
    day: date | None = Field(default=None, alias="date", description="Of a track that has only times of day.")
    encoding: str = Field(default="", description="Of text that is not Unicode, such as cp1252.")

    def file_name(self) -> str:
        name = self.name.replace("\\", "/").rpartition("/")[2]
        if not (name.strip(". ") and name.isprintable() and len(name.encode()) <= 255):
            raise InputError("name: give the file's name, such as van-7.gpx")
        if Path(name.lower().removesuffix(".gz")).suffix in VIDEO_SUFFIXES | PHOTO_SUFFIXES:
            raise InputError(f"{name}: load footage with `whichroad send --gateway`, so that no image leaves")
        return name

    def options(self) -> ReadOptions:
        return ReadOptions(
            columns=chosen_columns([self.columns]) | {"image": ""},  # its paths are not this machine's
            timezone=zone_named(self.timezone) if self.timezone else None,
            may_guess=False,  # a wrong guess would be stored for good
            speed_unit=self.speed_unit,
            date_order=self.date_order,
            day=self.day,
            encoding=self.encoding or None,
            vehicle=self.vehicle.strip() or None,
        )


class Progress(Answer):
    """One line of the answer. The last has the phase `done` or `failed`."""

    phase: Literal["waiting", "reading", "storing", "done", "failed"] = "waiting"
    done: int = Field(default=0, description="Bytes while reading, and then rows.")
    total: int = 0
    kept: int = Field(default=0, description="Observations that are on disk.")
    repeated: int = Field(default=0, description="Those that the server knew it already had.")
    unusable: dict[str, int] = Field(default_factory=dict, description="Those that it refused, by reason.")
    vehicles: list[str] = Field(default_factory=list, description="In the last line: those of the file.")
    notes: list[str] = Field(
        default_factory=list, description="In the last line: what was skipped or assumed."
    )
    message: str = Field(default="", description="Why it waits, or why it failed.")


@dataclass
class History:
    """Files are loaded one at a time. One that has arrived whole is loaded even if its sender hangs up."""

    uploads: Uploads
    copies: Copies
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _loading: set[asyncio.Task[None]] = field(default_factory=set)

    def routes(self) -> APIRouter:
        router = APIRouter(tags=["archive"], dependencies=[OPERATOR_ONLY])
        router.post(
            "/api/history",
            response_class=_Lines,
            responses={
                200: {
                    "description": "A line of JSON, four times a second",
                    "content": {MEDIA_TYPE: {"schema": Progress.model_json_schema()}},
                },
                413: problem("The file is too large"),
                429: problem("Too many files are waiting"),
            },
            openapi_extra={"requestBody": openapi.with_body("application/octet-stream")["requestBody"]},
        )(self.load)
        return router

    async def load(self, request: Request, query: Annotated[FileQuery, Query()]) -> StreamingResponse:
        """Load a track file.

        The body is a CSV, GPX, NMEA, GeoJSON or Parquet file, gzipped or not. Loading it twice is safe.
        """
        name, options = query.file_name(), query.options()
        if len(self._loading) >= MAX_FILES:
            raise try_later(429, f"{MAX_FILES} files are being loaded")
        folder = tempfile.TemporaryDirectory(prefix="whichroad-")
        try:
            await _save(request, Path(folder.name, name))
        except BaseException:
            folder.cleanup()
            raise
        load = _Load(self, request, Path(folder.name, name), options)
        task = asyncio.create_task(load.run(self._turn))
        self._loading.add(task)
        task.add_done_callback(self._loading.discard)
        task.add_done_callback(lambda _: folder.cleanup())
        return _Lines(_reports(task, load.progress), headers=PRIVATE | {"X-Accel-Buffering": "no"})


class _Lines(StreamingResponse):
    media_type = MEDIA_TYPE


async def _save(request: Request, path: Path) -> None:
    too_large = HTTPException(413, f"the file is over {MAX_FILE_BYTES // 2**20:,} MiB; gzip it, or split it")
    if int(request.headers.get("content-length", 0)) > MAX_FILE_BYTES:
        raise too_large
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("send the file itself as the body, as `curl --data-binary @FILE` does, not a form")
    allow_upload(request.scope, MAX_FILE_BYTES)
    try:
        with path.open("wb") as file:
            async for chunk in request.stream():
                await asyncio.to_thread(file.write, chunk)
                if file.tell() > MAX_FILE_BYTES:
                    raise too_large
    except ClientDisconnect:
        raise HTTPException(408, "the file did not arrive whole") from None
    except OSError as error:
        raise try_later(503, f"the server cannot write the file to its disk ({error.strerror})") from error


async def _reports(task: asyncio.Task[None], progress: Progress) -> AsyncIterator[str]:
    is_last = False
    while not is_last:
        await asyncio.wait([task], timeout=_REPORT_EVERY_S)
        is_last = task.done()
        yield progress.model_dump_json() + "\n"


class _Load:
    def __init__(self, loads: History, request: Request, path: Path, options: ReadOptions) -> None:
        self.progress = Progress()
        self._uploads, self._request, self._path, self._options = loads.uploads, request, path, options
        self._copies = loads.copies

    async def run(self, turn: asyncio.Lock) -> None:
        from whichroad.ingest.tracks.observations import read_tracks
        from whichroad.ingest.tracks.unused import Unused

        progress, problems, unused = self.progress, Problems(), Unused()
        vehicles: dict[str, None] = {}
        try:
            async with turn:
                await asyncio.to_thread(self._refuse_copies)
                batches = read_tracks([self._path], self._options, problems, self._advance)
                while (batch := await asyncio.to_thread(next, batches, None)) is not None:
                    if progress.phase == "reading":  # the reader counts rows only after their batch
                        self._advance("rows", 0, 0)
                    for rows in _pieces(unused.count(batch), PIECE_ROWS):
                        vehicles[rows.vehicle[0]] = None
                        self._count(await self._keep(rows))
                        self._copies.note_kept(rows)
            progress.phase = "done"
        except (InputError, OSError, Unavailable) as error:
            progress.phase, progress.message = "failed", self._as_uploaded(str(error))
        except Exception:
            log.exception("Could not load a file")
            progress.phase, progress.message = "failed", "the server could not load it; its log says why"
        progress.vehicles = list(vehicles)
        progress.notes = [*map(self._as_uploaded, problems.lines()), *unused.lines()] if vehicles else []

    def _refuse_copies(self) -> None:
        """In a pass of its own, so that no part of a refused file is stored."""
        from whichroad.ingest.tracks.observations import read_tracks

        self._copies.begin_file()
        self._advance("reading", 0, 0)
        for batch in read_tracks([self._path], self._options, Problems(), lambda *_: self._check_running()):
            for rows in _pieces(batch, len(batch)):
                self._copies.refuse(rows)

    def _advance(self, phase: str, done: int, total: int) -> None:
        """On the reading thread."""
        self._check_running()
        self.progress.phase = "reading" if phase == "reading" else "storing"
        self.progress.done, self.progress.total = done, total

    async def _keep(self, rows: Observations) -> dict[str, Any]:
        self._request.state.sender = rows.vehicle[0]
        plain, deadline_s = rows_of(rows), time.monotonic() + PATIENCE_S
        while True:
            self._check_running()
            try:
                return await self._uploads.keep(self._request, "history", self._uploads.intake, plain, [])
            except HTTPException as error:
                self.progress.message = error.detail
                wait_s = int((error.headers or {})["Retry-After"])
                if time.monotonic() + wait_s > deadline_s:
                    raise InputError(f"{rows.vehicle[0]}: {error.detail}") from error
                await asyncio.sleep(wait_s)

    def _check_running(self) -> None:
        if self._request.app.state.server.should_exit:
            raise InputError("the server is stopping; load the file again")

    def _count(self, receipt: dict[str, Any]) -> None:
        progress = self.progress
        progress.message = ""
        progress.repeated += receipt["stored"] * receipt["repeated"]
        progress.kept += receipt["stored"] * (not receipt["repeated"])
        progress.unusable = dict(Counter(progress.unusable) + Counter(receipt["unusable"]))

    def _as_uploaded(self, message: str) -> str:
        return message.replace(str(self._path), self._path.name)


def _pieces(batch: Observations, size: int) -> Iterator[Observations]:
    """Each of one vehicle, and stored whole or not at all, so that a retry counts nothing twice."""
    first = 0
    for _, run in groupby(batch.vehicle):
        stop = first + sum(1 for _ in run)
        yield from (batch[at : min(at + size, stop)] for at in range(first, stop, size))
        first = stop
