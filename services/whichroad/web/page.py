"""The operator's page. Its files are public and hold no data; it signs in and reads the API."""

import mimetypes
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from whichroad.errors import InputError
from whichroad.web.server import OPERATOR_ONLY

_STATIC = Path(__file__).parent / "static"
mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which no browser runs


def routes(tiles: str = "") -> APIRouter:
    """`tiles` is the URL template of a raster tile server to draw under the roads."""
    files = StaticFiles(directory=_STATIC)
    headers = {
        "Content-Security-Policy": (
            f"default-src 'self'; img-src 'self' data: {_tile_source(tiles)}; "
            "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        ),
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
    }
    router = APIRouter(include_in_schema=False)

    @router.get("/static/{path:path}")
    async def static(request: Request, path: str) -> Response:
        response = await files.get_response(path, request.scope)
        response.headers.update(headers)
        return response

    @router.get("/")
    async def index(request: Request) -> Response:
        return await static(request, "index.html")

    @router.get("/api/tiles", dependencies=[OPERATOR_ONLY])  # the URL may hold a key
    async def tile_server() -> dict[str, str]:
        return {"url": tiles}

    return router


def _tile_source(tiles: str) -> str:
    """The tile server as a source of the content security policy."""
    if not tiles:
        return ""
    url = urlsplit(tiles)
    if url.scheme not in ("http", "https") or not all(
        f"{{{axis}}}" in tiles.replace("{-y}", "{y}") for axis in "zxy"
    ):
        raise InputError("--tiles: give a URL template such as https://tiles.example.org/{z}/{x}/{y}.png")
    host = url.netloc.rpartition("@")[2]
    return f"{url.scheme}://{'*.' + host.partition('.')[2] if '{s}' in host else host}"
