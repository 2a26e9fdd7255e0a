"""The archive's API and page, mounted on a server."""

from collections.abc import Callable, Mapping

from fastapi import FastAPI

from whichroad.archive.store import Archive
from whichroad.roads import RoadMap
from whichroad.web import api, page
from whichroad.web.server import OPERATOR_ONLY


def add_archive(
    app: FastAPI,
    archive: Archive,
    road_map: RoadMap | None,
    erase: api.SendErasure,
    tiles: str,
    models: Callable[[], Mapping[str, bytes]],
    copies_h: int | None = None,
) -> None:
    app.include_router(api.routes(archive, road_map, erase, copies_h, models), dependencies=[OPERATOR_ONLY])
    app.include_router(page.routes(tiles))
