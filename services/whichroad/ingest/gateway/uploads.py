"""The routes by which observations come in."""

import asyncio
import codecs
import logging
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse

from libdescriptor import framing
from libdescriptor.errors import DescriptorError
from whichroad.errors import InputError
from whichroad.ingest.gateway import openapi, phones
from whichroad.ingest.gateway.bodies import Bodies, read_body
from whichroad.ingest.gateway.intake import Intake
from whichroad.ingest.gateway.limits import Admission, Lines
from whichroad.ingest.gateway.rows import Row, Rows, rows_of, table_of
from whichroad.ingest.gateway.sender_units import SenderUnits, usual_unit
from whichroad.ingest.gateway.tally import TalliedRoute
from whichroad.ingest.tracks.options import SpeedUnit
from whichroad.messages import wire
from whichroad.messages.observations import END_OF_INPUT, Kind, Observations, View, check_vehicle, composed
from whichroad.messages.times import is_rolled_over
from whichroad.runtime import metrics
from whichroad.runtime.clock import now_ms, with_rollover_mended
from whichroad.web.server import authorise
from whichroad.web.tokens import Holder, Role

MAX_BATCH_BYTES = 2**20
MAX_PHONE_BYTES = 2**20
MAX_IMAGE_BYTES = 16 * 2**20
MAX_WAITING_IMAGES = 16  # of one vehicle
# Once a vehicle has a fix from the future, all its true ones would count as late.
MAX_AHEAD_MS = 24 * 3_600_000
WARN_EVERY_MS = 60_000

_WRITERS = (Role.VEHICLE, Role.FLEET)
_FORM = re.compile(rb"[\w%.\[\]-]+=")
_CODEBOOK_ID = re.compile(r"[0-9a-f]{16}")
_outcomes = cache(metrics.GATEWAY_OBSERVATIONS.labels)

log = logging.getLogger(__name__)


def _vehicle(request: Request, holder: Holder, named: str) -> str:
    """A vehicle's own token is name enough."""
    if holder.role is not Role.VEHICLE:
        vehicle = request.state.sender = check_vehicle(named)
        return vehicle
    if composed(named.strip()) not in ("", composed(holder.name)):
        raise HTTPException(
            403, f"this token writes only {holder.name!r}; give that as the device identifier"
        )
    return holder.name


async def _writer(request: Request) -> Holder:
    return authorise(request, *_WRITERS)


@dataclass
class Uploads:
    """Frames have an intake of their own, since on Kafka they enter the flow earlier."""

    intake: Intake
    frame_intake: Intake
    admission: Admission
    _images: Lines = field(default_factory=lambda: Lines(MAX_WAITING_IMAGES, "images"))
    # A large image takes 200 MB to decode. A vehicle holds one place at most, which leaves the other.
    _shrinking: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))
    _units: SenderUnits = field(default_factory=SenderUnits)
    _warned_ms: dict[str, int] = field(default_factory=dict)

    def routes(self) -> APIRouter:
        router = APIRouter(
            tags=["gateway"],
            responses=openapi.UPLOAD_ANSWERS,
            lifespan=self.intake.ticking,
            route_class=TalliedRoute,
        )
        router.post("/osmand", openapi_extra=openapi.OSMAND)(self.osmand)
        router.get("/osmand", openapi_extra=openapi.OSMAND)(self.osmand)
        # Traccar Client drops the query of an address that it scans.
        router.post("/osmand/{token}", openapi_extra=openapi.OSMAND_BY_PATH)(self.osmand)
        router.get("/osmand/{token}", openapi_extra=openapi.OSMAND_BY_PATH)(self.osmand)
        router.post("/v1/batches", openapi_extra=openapi.with_body(framing.MEDIA_TYPE))(self.batch)
        router.post("/v1/observations", openapi_extra=openapi.with_body(framing.MEDIA_TYPE))(
            self.observations
        )
        router.post("/v1/frames", openapi_extra=openapi.with_body("image/jpeg"))(self.frame)
        router.post("/traccar", openapi_extra=openapi.with_body("application/json"))(self.traccar)
        return router

    async def batch(self, request: Request) -> Response:
        """Store one vehicle's descriptors and fixes, as `libdescriptor.framing` packs them."""
        holder = authorise(request, *_WRITERS)
        try:
            batch = framing.unpack(await read_body(request, MAX_BATCH_BYTES))
        except DescriptorError as error:
            raise InputError(str(error)) from error
        rows = _batch_rows(_vehicle(request, holder, batch.vehicle), batch)
        return await self._store(request, "batch", self.intake, rows, [], sequence=batch.sequence)

    async def observations(self, request: Request) -> Response:
        """Store one vehicle's fixes, descriptors and end markers. The body is an array of records."""
        holder = authorise(request, *_WRITERS)
        rows = _sent_rows(await read_body(request, MAX_BATCH_BYTES))
        rows.vehicle[:] = _vehicle(request, holder, rows.vehicle[0])
        return JSONResponse(await self.keep(request, "observations", self.intake, rows_of(rows), []))

    async def frame(
        self,
        request: Request,
        holder: Annotated[Holder, Depends(_writer)],
        time: Annotated[str, Query(description="Epoch seconds or milliseconds, or ISO 8601")],
        vehicle: Annotated[str, Query(description="Not needed with a vehicle's own token")] = "",
        lat: Annotated[float | None, Query(ge=-90, le=90)] = None,
        lon: Annotated[float | None, Query(ge=-180, le=180)] = None,
        speed_mps: Annotated[float | None, Query(ge=0, le=1000)] = None,
        heading: Annotated[float | None, Query(ge=0, le=360)] = None,
        accuracy_m: Annotated[float | None, Query(ge=0, le=1e6)] = None,
        end: Annotated[bool, Query(description="The trip ends with this observation")] = False,
    ) -> Response:
        """Store one image, its fix, or both. A bad image is an error, but its fix is stored."""
        vehicle = _vehicle(request, holder, vehicle)
        if (lat is None) != (lon is None):
            raise InputError("give both `lat` and `lon`, or neither")
        try:
            time_ms = phones.read_time_ms(time)
        except phones.UnusableError:
            raise InputError("`time` is not in epoch seconds, epoch milliseconds or ISO 8601") from None
        frame, flaw = await self._read_frame(request)
        measures = [math.nan if it is None else it for it in (lat, lon, speed_mps, heading, accuracy_m)]
        rows = []
        if frame is not None or lat is not None:
            view = View.NONE if frame is None else View.FRAME
            rows.append(_sample(vehicle, (time_ms, *measures), view, frame))
        if end:
            rows.append(Row(vehicle, Kind.END, time_ms))
        answer = await self._store(request, "frame", self.frame_intake, rows, ["bad_image"] if flaw else [])
        if flaw or not rows:
            kept = "; its fix was stored" if lat is not None else ""
            raise InputError(f"{flaw}{kept}" if flaw else "send an image as the body, a position, or both")
        return answer

    async def osmand(self, request: Request) -> Response:
        """Store a phone's fix, sent as a query, a form or JSON.

        An unusable fix is counted and answered with 200, since an error would block that phone's queue.
        A layout that is not read gets 400, so that the sender keeps what it has.
        """
        holder = authorise(request, *_WRITERS)
        body = (await read_body(request, MAX_PHONE_BYTES)).removeprefix(codecs.BOM_UTF8).strip()
        with _counting_refusals("osmand"):
            fields = _fields(request.scope["query_string"])
            if body.startswith((b"{", b"[")):
                report = phones.from_client_json(body, now_ms())
                report = report._replace(vehicle=report.vehicle or fields.get("id", ""))
                if not report.fixes and phones.has_position(fields):
                    report = self._from_fields(request, holder, fields)
            elif body and not _FORM.match(body) and not phones.has_position(fields):
                raise phones.LayoutError(
                    "the body must be a form with `lat` and `lon`, or Traccar Client's JSON"
                )
            else:
                report = self._from_fields(request, holder, fields | _fields(body) if body else fields)
            return await self._store_report(request, "osmand", holder, report)

    async def traccar(self, request: Request) -> Response:
        """Store a position forwarded by a Traccar server with `forward.type=json`."""
        holder = authorise(request, *_WRITERS)
        with _counting_refusals("traccar"):
            report = phones.from_forwarded_json(await read_body(request, MAX_PHONE_BYTES))
            return await self._store_report(request, "traccar", holder, report)

    def _from_fields(self, request: Request, holder: Holder, fields: dict[str, str]) -> phones.Report:
        fields.pop("token", None)
        report = phones.from_fields(fields, now_ms())
        unit, speed = _stated_unit(fields), phones.unless_zero(fields.get("speed"))
        if not report.fixes or math.isnan(speed):
            return report
        [fix] = report.fixes
        if not unit:
            usual = usual_unit(request.method, request.headers.get("user-agent", ""), fields)
            unit = self._units.of(_vehicle(request, holder, report.vehicle), fix, speed, usual)
        report.fixes[0] = fix._replace(speed_mps=phones.plausible_speed(speed * unit.in_mps))
        return report

    async def _read_frame(self, request: Request) -> tuple[bytes | None, str]:
        """The body as a frame, or what is wrong with it."""
        from libdescriptor.frames import shrink_encoded  # a gateway that sees no image needs no OpenCV

        bodies: Bodies = request.app.state.bodies
        async with bodies.held(request, MAX_IMAGE_BYTES) as image:
            if not image:
                return None, ""
            async with self._images.turn(request.state.sender), self._shrinking:
                try:
                    return await asyncio.to_thread(shrink_encoded, image), ""
                except DescriptorError as error:
                    return None, str(error)

    async def _store_report(
        self, request: Request, protocol: str, holder: Holder, report: phones.Report
    ) -> Response:
        is_anonymous_heartbeat = not (report.vehicle or report.fixes)
        vehicle = "" if is_anonymous_heartbeat else _vehicle(request, holder, report.vehicle)
        rows = [_sample(vehicle, fix) for fix in sorted(report.fixes)]
        return await self._store(request, protocol, self.intake, rows, report.unusable)

    async def _store(
        self,
        request: Request,
        protocol: str,
        intake: Intake,
        rows: Rows,
        unusable: list[str],
        **echo: Any,
    ) -> Response:
        """What a live sender sent."""
        arrived_ms = now_ms()
        if any(is_rolled_over(row.time_ms, arrived_ms) for row in rows):
            rows = rows_of(with_rollover_mended(table_of(rows)))
        answer = await self.keep(request, protocol, intake, rows, unusable) | echo
        return Response(msgspec.json.encode(answer), media_type="application/json")

    async def keep(
        self, request: Request, protocol: str, intake: Intake, rows: Rows, unusable: list[str]
    ) -> dict[str, Any]:
        """Store the rows of `request.state.sender` within its limits, and say what became of them."""
        latest_ms = now_ms() + MAX_AHEAD_MS
        if ahead := [row for row in rows if row.time_ms > latest_ms]:
            unusable = unusable + ["future_time" for row in ahead if row.kind == Kind.SAMPLE]
            rows = [row for row in rows if row.time_ms <= latest_ms]
        samples = [row.kind for row in rows].count(Kind.SAMPLE)
        repeated = len(rows) > 0 and not await self.admission.submit(intake, rows, request.state.role)
        _outcomes(protocol, "repeated" if repeated else "stored").inc(samples)
        reasons = {reason: unusable.count(reason) for reason in set(unusable)}
        for reason, count in reasons.items():
            _outcomes(protocol, reason).inc(count)
            request.app.state.tally.add(request.state.sender, "observation", reason, count)
            self._warn(protocol, reason)
        return {"stored": samples, "repeated": repeated, "unusable": reasons}

    def _warn(self, protocol: str, reason: str) -> None:
        # Phones send heartbeats with no position as a matter of course.
        if reason != "no_fix" and now_ms() - self._warned_ms.get(reason, 0) >= WARN_EVERY_MS:
            self._warned_ms[reason] = now_ms()
            log.warning("Dropping unusable %s data (%s); /api/refusals counts it", protocol, reason)


def _fields(encoded: bytes) -> dict[str, str]:
    try:
        return dict(parse_qsl(encoded.decode(), errors="strict", max_num_fields=1000))
    except ValueError:
        raise phones.LayoutError("the query or form is not URL-encoded UTF-8") from None


def _stated_unit(fields: dict[str, str]) -> SpeedUnit | None:
    try:
        return SpeedUnit(fields["speed_unit"].lower()) if "speed_unit" in fields else None
    except ValueError:
        raise InputError(f"`speed_unit` must be one of {', '.join(SpeedUnit)}") from None


@contextmanager
def _counting_refusals(protocol: str) -> Iterator[None]:
    """Phones show their users no errors, so the operator needs the metric."""
    try:
        yield
    except InputError:
        _outcomes(protocol, "malformed").inc()
        raise


def _sample(
    vehicle: str, fix: Sequence[Any], view: View = View.NONE, payload: bytes | None = None, codebook: str = ""
) -> Row:
    """`fix` has the fields of a `phones.Fix`."""
    time_ms, lat, lon, speed_mps, heading_deg, accuracy_m = fix
    return Row(
        vehicle,
        Kind.SAMPLE,
        time_ms,
        0,
        lat,
        lon,
        speed_mps,
        heading_deg,
        accuracy_m,
        view,
        payload,
        codebook,
    )


def _batch_rows(vehicle: str, batch: framing.Batch) -> Rows:
    codes = batch.codes or []
    if any(codes) and not _CODEBOOK_ID.fullmatch(batch.codebook):
        raise InputError("`codebook` must be the codebook's id: 16 hexadecimal digits")
    fixes = zip(*[getattr(batch, name).tolist() for name in phones.Fix._fields], strict=True)
    rows = [
        _sample(vehicle, fix, View.DESCRIPTOR, code, batch.codebook) if code else _sample(vehicle, fix)
        for fix, code in zip(fixes, codes, strict=True)
    ]
    return rows if batch.end_ms is None else [*rows, Row(vehicle, Kind.END, batch.end_ms)]


def _sent_rows(body: bytes) -> Observations:
    """Only the columns that are a sender's to fill. Scenes and the time of arrival are the server's."""
    try:
        records = msgspec.msgpack.decode(body, type=list[bytes])
    except msgspec.DecodeError as error:
        raise InputError(f"the body is not a msgpack array of records ({error})") from None
    if not 0 < len(records) <= framing.MAX_ROWS:
        raise InputError(f"send 1 to {framing.MAX_ROWS:,} records at a time")
    rows, rejects = wire.OBSERVATIONS.decode(records)
    if rejects:
        raise InputError(f"a record cannot be read ({rejects[0].detail})")
    coded = rows.view == View.DESCRIPTOR
    if len(set(rows.vehicle)) > 1 or (rows.kind > Kind.END).any() or rows.view[~coded].any():
        raise InputError("send samples and end markers of one vehicle, with no view but a descriptor")
    if not all(map(_CODEBOOK_ID.fullmatch, set(rows.codebook[coded]))):
        raise InputError("`codebook` must be the codebook's id: 16 hexadecimal digits")
    if max(map(len, rows.payload[coded]), default=0) > framing.MAX_CODE_BYTES:
        raise InputError(f"a descriptor has at most {framing.MAX_CODE_BYTES:,} bytes")
    given = ("vehicle", "kind", "view", "payload", "codebook", *phones.Fix._fields)
    sent = Observations.of(len(rows), **{name: getattr(rows, name) for name in given}).without_views(~coded)
    sent.payload[rows.ends_input() & ~coded] = END_OF_INPUT
    return sent
