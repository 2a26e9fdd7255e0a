"""The operator's page. Its files are public and hold no data; it signs in and reads the API."""

from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import APIRouter, HTTPException, Request, Response

from whichroad.errors import InputError
from whichroad.web.server import OPERATOR_ONLY

_OWN = Path(__file__).parent / "static" / "live"
_SHARED = _OWN.with_name("report")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def routes(tiles: str = "") -> APIRouter:
    """`tiles` is the URL template of a raster tile server to draw under the roads."""
    paths = [*_OWN.iterdir(), _SHARED / "colours.css", *(_SHARED / "leaflet").iterdir()]
    files = {path.name: path.read_bytes() for path in paths if path.suffix in _MEDIA_TYPES}
    headers = {
        "Content-Security-Policy": (
            f"default-src 'self'; img-src 'self' data: {_tile_source(tiles)}; "
            "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        ),
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
        "ETag": f'"{sha256(b"".join([*files.values(), tiles.encode()])).hexdigest()[:16]}"',
    }
    router = APIRouter(include_in_schema=False)

    @router.get("/static/{name}")
    async def static(request: Request, name: str) -> Response:
        if name not in files:
            raise HTTPException(404, "no such file")
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        return Response(files[name], headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])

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
