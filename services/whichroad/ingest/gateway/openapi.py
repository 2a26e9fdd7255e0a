"""OpenAPI for the routes that read their own requests, which costs a fraction of what FastAPI's way does."""

from typing import Any

from whichroad.web.server import NEEDS_TOKEN

UPLOAD_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "On disk. `repeated` says that the same request had been stored before.",
        "content": {"application/json": {"example": {"stored": 1, "repeated": False, "unusable": {}}}},
    },
    400: {"description": "It cannot be read as it is; `detail` gives the cause"},
    401: {"description": "No token, or a wrong one"},
    403: {"description": "The token may not write this vehicle"},
    413: {"description": "The body is too large"},
    429: {"description": "Overloaded; send it again after Retry-After"},
    503: {"description": "Not stored; send it again after Retry-After"},
}


def with_query(**descriptions: str) -> dict[str, Any]:
    parameters = [
        {"name": name, "in": "query", "description": text, "schema": {"type": "string"}}
        for name, text in descriptions.items()
    ]
    return NEEDS_TOKEN | {"parameters": parameters}


def with_body(media_type: str) -> dict[str, Any]:
    schema = {"type": "object"} if media_type.endswith("json") else {"type": "string", "format": "binary"}
    return NEEDS_TOKEN | {"requestBody": {"content": {media_type: {"schema": schema}}}}


OSMAND = with_query(
    token="For apps that cannot set a header",
    id="The vehicle; not needed with a vehicle's own token",
    timestamp="Epoch seconds or milliseconds, or ISO 8601; now if left out",
    lat="Degrees",
    lon="Degrees",
    speed="In `speed_unit`",
    speed_unit="knots, mps, kmh or mph; if left out, the app's usual one until the distances show another",
    bearing="Degrees",
    accuracy="Metres",
)

OSMAND_BY_PATH = {
    "parameters": [
        {"name": "token", "in": "path", "required": True, "schema": {"type": "string"}},
        *OSMAND["parameters"][1:],
    ]
}

OSRM = with_query(
    token="For clients that cannot set a header",
    timestamps="Epoch seconds, with ; between them",
    radiuses="Each fix's accuracy in metres",
    bearings="Each fix's heading, as value,range",
    geometries="polyline, polyline6 or geojson",
    overview="simplified, full, by_legs or false",
    annotations="true, false, or any of distance,duration,speed,weight,nodes,datasources",
    steps="true or false",
    gaps="split or ignore",
    waypoints="The indexes of the points at which legs end",
)
