"""Frames as a page or a whole download, in JSON, CSV or GeoJSON."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from typing import IO

import msgspec
import polars as pl
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from whichroad.archive.selection import Cursor
from whichroad.results.geojson import GeoJsonWriter
from whichroad.results.tables import write_csv
from whichroad.web.queries import DEFAULT_JSON_ROWS, Paged, encode_cursor

PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "geojson": "application/geo+json"}


@dataclass(frozen=True)
class Resource:
    name: str
    rows: Callable[[pl.DataFrame], pl.DataFrame]  # a reader's frame as the public columns
    features: Callable[[pl.DataFrame, pl.DataFrame], pl.Series]  # of those rows and that frame
    write_csv: Callable[[pl.DataFrame, IO[bytes]], None] | None = None  # of frames that hold it ready


class Outflow(BytesIO):
    """A file that is taken away piece by piece as it is written."""

    _taken = 0

    def take(self) -> bytes:
        piece = self.getvalue()
        self._taken += len(piece)
        self.seek(0)
        self.truncate()
        return piece

    def tell(self) -> int:
        return self._taken + super().tell()


def respond(request: Request, query: Paged, resource: Resource, frames: Iterator[pl.DataFrame]) -> Response:
    """`frames` start at the key of the query's cursor. There is at least one, for the sake of the columns."""
    cursor = query.selection().cursor
    limit = query.limit or (DEFAULT_JSON_ROWS if query.format == "json" else None)
    frames, headers = _skipping(frames, cursor), dict(PRIVATE)
    if limit is not None:
        page, following = _page(frames, limit, cursor)
        frames, next_url = iter([page]), None
        if following:
            # With no host, since a proxy may have changed it.
            url = request.url.include_query_params(cursor=encode_cursor(following))
            next_url = f"{url.path}?{url.query}"
            headers["Link"] = f'<{next_url}>; rel="next"'
        if query.format == "json":
            items = msgspec.Raw(resource.rows(page).write_json())
            return Response(
                msgspec.json.encode({"items": items, "next": next_url}), 200, headers, _MEDIA_TYPES["json"]
            )
    pieces = _csv(resource, frames) if query.format == "csv" else _geojson(resource, frames)
    return download(pieces, f"{resource.name}.{query.format}", _MEDIA_TYPES[query.format], headers)


def download(pieces: Iterator[bytes], filename: str, media_type: str, headers: dict[str, str]) -> Response:
    """The first piece is made at once, so that a database that is down gets its own status."""
    headers = headers | {"Content-Disposition": f'attachment; filename="{filename}"'}
    return StreamingResponse(chain([next(pieces)], pieces), headers=headers, media_type=media_type)


def _skipping(frames: Iterable[pl.DataFrame], cursor: Cursor) -> Iterator[pl.DataFrame]:
    left = cursor.skip
    for frame in frames:
        skipped = min(left, _count_at(frame, cursor)) if left else 0
        left -= skipped
        yield frame[skipped:]


def _page(frames: Iterable[pl.DataFrame], limit: int, start: Cursor) -> tuple[pl.DataFrame, Cursor | None]:
    gathered, count = [], 0
    for frame in frames:
        gathered.append(frame)
        count += len(frame)
        if count > limit:
            rows = pl.concat(gathered)
            following = Cursor(rows["vehicle"][limit], rows["key_ms"][limit])
            skip = _count_at(rows[:limit], following) + (start.skip if start[:2] == following[:2] else 0)
            return rows[:limit], following._replace(skip=skip)
    return pl.concat(gathered), None


def _count_at(rows: pl.DataFrame, cursor: Cursor) -> int:
    return int(((rows["vehicle"] == cursor.vehicle) & (rows["key_ms"] == cursor.key_ms)).sum())


def _csv(resource: Resource, frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    file = Outflow()
    for frame in frames:
        if resource.write_csv:
            resource.write_csv(frame, file)
        else:
            write_csv(resource.rows(frame), file)
        yield file.take()


def _geojson(resource: Resource, frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    file = Outflow()
    writer = GeoJsonWriter(file)
    for frame in frames:
        if len(frame):
            writer.add_features(resource.features(resource.rows(frame), frame))
        yield file.take()
    writer.finish()
    yield file.take()
