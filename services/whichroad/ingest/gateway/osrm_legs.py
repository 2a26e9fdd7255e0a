"""OSRM's legs, with their annotations and turn-by-turn steps."""

from itertools import groupby, pairwise
from typing import Any

import numpy as np
import polyline

from whichroad.ingest.gateway.osrm_lines import Line
from whichroad.ingest.gateway.osrm_request import MatchRequest
from whichroad.messages.routes import RoadClass
from whichroad.messages.table import Column

_BENDS_DEG = (20, 60, 140, 170)
_BENDS = ("straight", "slight {}", "{}", "sharp {}", "uturn")


def leg(asked: MatchRequest, line: Line, cuts_m: Column, seconds: Column) -> dict[str, Any]:
    """`seconds` has the time at each cut."""
    metres, durations = np.diff(cuts_m), np.diff(seconds)
    segments = line.segment_at(cuts_m[:-1] + metres / 2)
    found: dict[str, Any] = totals(cuts_m[-1] - cuts_m[0], seconds[-1] - seconds[0]) | {
        "summary": "",
        "steps": [],
        "way_ids": [way_id for way_id, _ in groupby(line.stretches.way_id[segments].tolist())],
    }
    if asked.annotations:
        known = {
            "distance": metres.round(2),
            "duration": durations.round(2),
            "weight": durations.round(2),
            "speed": (metres / np.where(durations > 0, durations, np.inf)).round(2),
            "nodes": np.append(line.nodes[segments, 0], line.nodes[segments[-1], 1]),
            "datasources": np.zeros(len(metres), int),
        }
        found["annotation"] = {name: known[name].tolist() for name in asked.annotations}
        if "datasources" in asked.annotations:
            found["annotation"]["metadata"] = {"datasource_names": ["trace"]}
    if asked.choices["steps"] == "true":
        found["steps"] = _steps(asked, line, segments, cuts_m, seconds)
        found["summary"] = _summary(found["steps"])
    if asked.choices["overview"] == "by_legs":
        found["geometry"] = geometry(asked, line.places_at(cuts_m))
    return found


def totals(distance_m: float, duration_s: float) -> dict[str, Any]:
    duration_s = round(float(duration_s), 1)
    return {"distance": round(float(distance_m), 1), "duration": duration_s, "weight": duration_s}


def geometry(asked: MatchRequest, places: Column) -> Any:
    if asked.choices["geometries"] == "geojson":
        return {"type": "LineString", "coordinates": lon_lat(places)}
    return polyline.encode(places.tolist(), 6 if asked.choices["geometries"] == "polyline6" else 5)


def lon_lat(places: Column) -> list[list[float]]:
    return list(places[:, ::-1].round(6).tolist())


def _steps(asked: MatchRequest, line: Line, segments: Column, cuts_m: Column, seconds: Column) -> list[Any]:
    """One from each change of name or turn onto another way, and one of no length to arrive."""
    stretches, places = line.stretches[segments], line.places_at(cuts_m)
    north, east = line.steps_m[segments].T
    bearings = np.rint(np.degrees(np.arctan2(east, north))).astype(int) % 360
    bend = np.searchsorted(_BENDS_DEG, np.abs(_turn_deg(bearings[:-1], bearings[1:])), "right")
    turns = (np.diff(stretches.way_id) != 0) & (bend >= _BENDS.index("{}")) | (bend == _BENDS.index("uturn"))
    starts = np.flatnonzero(turns | (stretches.name[:-1] != stretches.name[1:])) + 1
    steps, end = [], len(segments)
    for start, stop in pairwise([0, *starts.tolist(), end, end]):
        before, after = (int(bearings[at]) if 0 <= at < end else None for at in (start - 1, start))
        own = min(start, end - 1)
        steps.append(
            totals(cuts_m[stop] - cuts_m[start], seconds[stop] - seconds[start])
            | _maneuver(lon_lat(places[[start]])[0], before, after)
            | {
                "geometry": geometry(asked, places[start : stop + 1] if stop > start else places[[end, end]]),
                "name": stretches.name[own],
                "mode": "ferry" if stretches.road_class[own] == RoadClass.FERRY else "driving",
            }
        )
    return steps


def _maneuver(location: list[float], before: int | None, after: int | None) -> dict[str, Any]:
    """Its intersection lists only the roads that were driven."""
    maneuver = {"location": location, "bearing_before": before or 0, "bearing_after": after or 0}
    if before is None or after is None:
        kind = {"type": "depart" if before is None else "arrive"}
    else:
        turn = _turn_deg(before, after)
        bend = _BENDS[np.searchsorted(_BENDS_DEG, abs(turn), "right")].format("right" if turn > 0 else "left")
        kind = {"type": "new name" if bend == "straight" else "turn", "modifier": bend}
    roads = {} if before is None else {"in": (before + 180) % 360}
    roads |= {} if after is None else {"out": after}
    bearings = sorted(set(roads.values()))
    intersection = {"location": location, "bearings": bearings, "entry": [True] * len(bearings)}
    indexes = {name: bearings.index(bearing) for name, bearing in roads.items()}
    return {"maneuver": maneuver | kind, "intersections": [intersection | indexes]}


def _turn_deg(before: Any, after: Any) -> Any:
    """Positive to the right."""
    return (after - before + 180) % 360 - 180


def _summary(steps: list[dict[str, Any]]) -> str:
    """The two names that were driven furthest, in the order of the route."""
    metres: dict[str, float] = {}
    for step in filter(lambda step: step["name"], steps):
        metres[step["name"]] = metres.get(step["name"], 0) + step["distance"]
    longest = sorted(metres, key=metres.__getitem__)[-2:]
    return ", ".join(name for name in metres if name in longest)
