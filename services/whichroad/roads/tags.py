"""What OSM's tags say about driving on a way."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from whichroad.messages.routes import RoadClass
from whichroad.roads import graph

# Class and usual free-flow speed in km/h.
_HIGHWAYS = {
    "motorway": (RoadClass.MOTORWAY, 110),
    "motorway_link": (RoadClass.MOTORWAY, 60),
    "trunk": (RoadClass.TRUNK, 85),
    "trunk_link": (RoadClass.TRUNK, 50),
    "primary": (RoadClass.PRIMARY, 60),
    "primary_link": (RoadClass.PRIMARY, 40),
    "secondary": (RoadClass.SECONDARY, 52),
    "secondary_link": (RoadClass.SECONDARY, 35),
    "tertiary": (RoadClass.TERTIARY, 45),
    "tertiary_link": (RoadClass.TERTIARY, 30),
    "unclassified": (RoadClass.UNCLASSIFIED, 40),
    "road": (RoadClass.UNCLASSIFIED, 40),
    "residential": (RoadClass.RESIDENTIAL, 30),
    "living_street": (RoadClass.RESIDENTIAL, 15),
    "service": (RoadClass.SERVICE_OTHER, 20),
    "busway": (RoadClass.SERVICE_OTHER, 30),
    "bus_guideway": (RoadClass.SERVICE_OTHER, 50),
    "escape": (RoadClass.SERVICE_OTHER, 20),
    "track": (RoadClass.SERVICE_OTHER, 15),
}
_FERRY = (RoadClass.FERRY, 30)
# Ways that are closed to motor vehicles unless a tag lets some in.
_OPENED = {"construction", "pedestrian", "footway", "path", "cycleway", "bridleway", "raceway"}
_OPENED_WAY = _HIGHWAYS["busway"]
_MOTOR_KEYS = ("motorcar", "motor_vehicle", "vehicle", "hgv", "goods", "bus", "psv", "taxi")
_SHUT = re.compile(r"(no|none|emergency|agricultural|forestry|unknown)\b")
_ACCESS_KEYS = ("motorcar", "motor_vehicle", "vehicle", "access")  # the most specific first
_OPEN = {"yes", "permissive", "designated", "unknown"}
_FAST_KMH = 80
_KMH_PER = {"": 1.0, "km/h": 1.0, "kmh": 1.0, "mph": 1.609344, "knots": 1.852}
_LIMIT = re.compile(r"([0-9]{1,3}(?:\.[0-9]+)?) ?(km/h|kmh|mph|knots|)(?:;.*)?")
_NO = (None, "no")

KEYS = (
    *dict.fromkeys((*_ACCESS_KEYS, *_MOTOR_KEYS)),
    *(f"{key}:conditional" for key in _MOTOR_KEYS),
    *("highway", "construction", "route", "area", "oneway", "junction", "maxspeed", "maxspeed:forward"),
    *("tunnel", "covered", "bridge", "toll", "motorroad", "expressway"),
)


class Driving(NamedTuple):
    speed_mps: float
    flags: int
    road_class: int
    limit_kmh: int


def read_tags(tags: Mapping[str, str]) -> Driving | None:
    """None for a way that no road vehicle uses. Reads only `KEYS`."""
    access = next((tags[key] for key in _ACCESS_KEYS if key in tags), "yes")
    kind = _HIGHWAYS.get(tags.get("highway", ""))
    is_opened = tags.get("highway") in _OPENED and _lets_vehicles_in(tags)
    if is_opened:
        # A road that is being rebuilt under traffic keeps its class.
        kind = _HIGHWAYS.get(tags.get("construction", ""), _OPENED_WAY)
    if kind is None and tags.get("route") in ("ferry", "shuttle_train") and access != "no":
        kind = _FERRY
    if kind is None or tags.get("area") == "yes":
        return None
    road_class, usual_kmh = kind
    limit_kmh = _limit_kmh(tags.get("maxspeed") or tags.get("maxspeed:forward", ""))
    speed_kmh = limit_kmh or usual_kmh
    closed = _closed_directions(tags)
    is_motorway = road_class == RoadClass.MOTORWAY
    built_for_speed = "yes" in (tags.get("motorroad"), tags.get("expressway")) or (
        bool(closed) and (road_class == RoadClass.TRUNK or speed_kmh >= _FAST_KMH)
    )
    flags = (
        closed
        | graph.MOTORWAY * is_motorway
        | graph.HIGHWAY_LOOK * (built_for_speed and not is_motorway)
        | graph.TUNNEL * (tags.get("tunnel") not in _NO or tags.get("covered") == "yes")
        | graph.BRIDGE * (tags.get("bridge") not in _NO)
        | graph.TOLL * (tags.get("toll") not in _NO)
        | graph.RESTRICTED * (access not in _OPEN or is_opened or road_class >= RoadClass.SERVICE_OTHER)
        | graph.FERRY * (road_class == RoadClass.FERRY)
    )
    return Driving(speed_kmh / 3.6, flags, road_class, limit_kmh)


def _lets_vehicles_in(tags: Mapping[str, str]) -> bool:
    """Some kind of motor vehicle, at some time. On a path, `access` and `vehicle` may mean only bicycles."""
    is_street = tags["highway"] in ("construction", "pedestrian")
    keys = [key for key in _MOTOR_KEYS if is_street or key != "vehicle"]
    if tags.get("motor_vehicle") == "no":
        keys = [key for key in keys if key != "vehicle"]
    elif tags["highway"] == "construction" and tags.get("construction", "road") in _HIGHWAYS:
        keys.append("access")
    values = (tags.get(key + suffix) for key in keys for suffix in ("", ":conditional"))
    return any(value and not _SHUT.match(value) for value in values)


def _limit_kmh(text: str) -> int:
    found = _LIMIT.fullmatch(text)
    kmh = round(float(found[1]) * _KMH_PER[found[2]]) if found else 0
    return kmh if kmh <= 255 else 0


def _closed_directions(tags: Mapping[str, str]) -> int:
    is_motorway = "motorway" in (tags.get("highway"), tags.get("construction"))
    implied = is_motorway or tags.get("junction") in ("roundabout", "circular")
    oneway = tags.get("oneway", "yes" if implied else "no")
    if oneway in ("-1", "reverse"):
        return graph.NO_FORWARD
    return graph.NO_BACKWARD if oneway in ("yes", "true", "1") else 0
