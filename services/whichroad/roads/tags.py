"""What OSM's tags tell the matcher about a way. `rules.py` reads what they demand of a driver."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from whichroad.messages.routes import RoadClass
from whichroad.roads import graph
from whichroad.roads.limits import signed_kmh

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
_NO = (None, "no")
_TOLL_KEYS = ("toll", "toll:forward", "toll:backward", "toll:motorcar")
_PASSAGES = ("building_passage", "culvert")

# The keys that are read here and in `rules.py`. Ways that agree in them are read only once.
_SUBJECTS = "|".join(("access", "maxspeed", "toll", "N[23]", *_MOTOR_KEYS))
KEY_PATTERN = (
    f"(?:{_SUBJECTS}|source:maxspeed|zone:maxspeed)(?::[^=,]*)?"
    "|highway|construction|route|area|oneway|junction|tunnel|covered|bridge|motorroad|expressway"
)


class Driving(NamedTuple):
    speed_mps: float
    flags: int
    road_class: int


def read_tags(tags: Mapping[str, str]) -> Driving | None:
    """None for a way that no road vehicle uses."""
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
    speed_kmh = (
        signed_kmh((tags.get("maxspeed") or tags.get("maxspeed:forward", "")).split(";")[0]) or usual_kmh
    )
    closed = _closed_directions(tags)
    is_motorway = road_class == RoadClass.MOTORWAY
    built_for_speed = "yes" in (tags.get("motorroad"), tags.get("expressway")) or (
        bool(closed) and (road_class == RoadClass.TRUNK or speed_kmh >= _FAST_KMH)
    )
    flags = (
        closed
        | graph.MOTORWAY * is_motorway
        | graph.HIGHWAY_LOOK * (built_for_speed and not is_motorway)
        | _cover(tags, road_class)
        | graph.BRIDGE * (tags.get("bridge") not in _NO)
        | graph.TOLL * any(tags.get(key) not in _NO for key in _TOLL_KEYS)
        | graph.RESTRICTED * (access not in _OPEN or is_opened or road_class >= RoadClass.SERVICE_OTHER)
        | graph.FERRY * (road_class == RoadClass.FERRY)
    )
    return Driving(speed_kmh / 3.6, flags, road_class)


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


def _cover(tags: Mapping[str, str], road_class: int) -> int:
    """What covers a service road is the roof of a filling station or a car park."""
    if tags.get("tunnel") not in _NO:
        return graph.TUNNEL | graph.PASSAGE * (tags["tunnel"] in _PASSAGES)
    is_service = road_class >= RoadClass.SERVICE_OTHER
    return (graph.TUNNEL | graph.PASSAGE * is_service) * (tags.get("covered") == "yes")


def _closed_directions(tags: Mapping[str, str]) -> int:
    is_motorway = "motorway" in (tags.get("highway"), tags.get("construction"))
    implied = is_motorway or tags.get("junction") in ("roundabout", "circular")
    oneway = tags.get("oneway", "yes" if implied else "no")
    if oneway in ("-1", "reverse"):
        return graph.NO_FORWARD
    return graph.NO_BACKWARD if oneway in ("yes", "true", "1") else 0
