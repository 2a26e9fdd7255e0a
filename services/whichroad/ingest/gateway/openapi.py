"""OpenAPI for the routes that read their own requests, which costs a fraction of what FastAPI's way does."""

from typing import Any

from whichroad.web.schemas import Responses, Schema, array_of, as_json, object_of, problem
from whichroad.web.server import NEEDS_TOKEN

_TEXT: Schema = {"type": "string"}
_NUMBER: Schema = {"type": "number"}
_WHOLE: Schema = {"type": "integer"}

_RECEIPT: dict[str, Schema] = {
    "stored": _WHOLE | {"description": "Observations."},
    "repeated": {"type": "boolean", "description": "The same request had been stored before."},
    "unusable": {
        "type": "object",
        "additionalProperties": _WHOLE,
        "description": "Those left out, by reason.",
    },
}
_SEQUENCE = {"sequence": _WHOLE | {"description": "A batch's own number."}}
UPLOAD_ANSWERS: Responses = {
    200: as_json(object_of(_RECEIPT | _SEQUENCE, required=list(_RECEIPT)), "On disk"),
    403: problem("The token may not write this vehicle"),
    413: problem("The body is too large"),
    429: problem("Overloaded; send it again after Retry-After"),
    503: problem("Not stored; send it again after Retry-After"),
}

_TOTALS = dict.fromkeys(("distance", "duration", "weight"), _NUMBER)
_GEOMETRY = {"geometry": {"type": ["string", "object"], "description": "As `geometries` asks."}}
_LEG = _TOTALS | {"summary": _TEXT, "steps": array_of({"type": "object"}), "way_ids": array_of(_WHOLE)}
_LEGS = array_of(object_of(_LEG | _GEOMETRY | {"annotation": {"type": "object"}}, required=list(_LEG)))
_MATCHING = _TOTALS | {"confidence": _NUMBER, "weight_name": _TEXT, "legs": _LEGS}
_TRACEPOINT: dict[str, Schema] = {
    "location": array_of(_NUMBER),
    "distance": _NUMBER,
    "waypoint_index": {"type": ["integer", "null"]},
    **dict.fromkeys(("name", "hint", "road_class"), _TEXT),
    **dict.fromkeys(("way_id", "alternatives_count", "matchings_index"), _WHOLE),
}
_MATCHED = {
    "code": {"const": "Ok"},
    "matchings": array_of(object_of(_MATCHING | _GEOMETRY, required=list(_MATCHING))),
    "tracepoints": array_of(object_of(_TRACEPOINT, type=["object", "null"])),
}
_OSRM_ERROR = object_of({"code": _TEXT, "message": _TEXT})
OSRM_ANSWERS: Responses = {
    200: as_json(object_of(_MATCHED, required=["code", "matchings"]), "As OSRM answers, with the ways' ids"),
    400: as_json(_OSRM_ERROR, "No match, or a request that cannot be read"),
    429: as_json(_OSRM_ERROR, "Too many of this token's traces are waiting"),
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

OSMAND_BY_PATH = NEEDS_TOKEN | {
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
