"""Routes as the answer of OSRM's match service: matchings, and a tracepoint for each point."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from whichroad.ingest.gateway.osrm_legs import geometry, leg, lon_lat, totals
from whichroad.ingest.gateway.osrm_lines import JOINED_M, Line, apart_m, lines_of
from whichroad.ingest.gateway.osrm_request import MatchRequest, OsrmError
from whichroad.messages.routes import Fixes, RoadClass, Routes, Status
from whichroad.messages.table import Column
from whichroad.roads import RoadMap
from whichroad.roads.nearby import other_ways_near

_NEIGHBOURS = np.array([0, 1, -1])
_USUAL_RADIUS_M = 5.0  # OSRM's
_RADII_OF_DOUBT = 2  # another way that is no more than this further from a point is an alternative


def answer(asked: MatchRequest, routes: Routes, road_map: RoadMap) -> dict[str, Any]:
    tracepoints: list[dict[str, Any] | None] = [None] * len(asked.trace)
    matchings: list[dict[str, Any]] = []
    points, fixes = _matched(asked, routes.fixes)
    for line, rows, stops_m in _placed(asked, routes, road_map, fixes):
        own = points[rows]
        is_waypoint = np.isin(own, [*asked.waypoints, own[0], own[-1]])
        found = _tracepoints(asked, road_map, line, own, fixes[rows], stops_m)
        numbers = (np.cumsum(is_waypoint) - 1).tolist()
        for point, tracepoint, number, counts in zip(own, found, numbers, is_waypoint, strict=True):
            place = {"matchings_index": len(matchings), "waypoint_index": number if counts else None}
            tracepoints[point] = tracepoint | place
        matchings.append(_matching(asked, line, own, stops_m, np.flatnonzero(is_waypoint)))
    if not matchings:
        raise OsrmError("NoMatch", "Could not match the trace.")
    listed = {"tracepoints": tracepoints} if asked.choices["skip_waypoints"] == "false" else {}
    return {"code": "Ok", "matchings": matchings, **listed}


def _matched(asked: MatchRequest, fixes: Fixes) -> tuple[Column, Fixes]:
    """The points that are on a road, and the fix of each. A point that repeats another shares its fix."""
    trace, fixes = asked.trace, fixes[fixes.status == Status.MATCHED]
    points = np.flatnonzero(np.isin(trace.time_ms, fixes.time_ms))
    fixes = fixes[np.searchsorted(fixes.time_ms, trace.time_ms[points])]
    is_same = apart_m(_given(asked, points), np.column_stack([fixes.lat, fixes.lon])) <= JOINED_M
    return points[is_same], fixes[is_same]


def _placed(
    asked: MatchRequest, routes: Routes, road_map: RoadMap, fixes: Fixes
) -> Iterator[tuple[Line, Column, Column]]:
    """Each line that has two fixes or more, with their rows and their distances along it.

    A line is as long in time as the driving, so the fixes of a stand at either end lie outside its time.
    A fix goes to the line that is nearest in time, or else to one next to that, if it lies on it.
    """
    lines = list(
        lines_of(routes, road_map, asked.trace.time_ms, split_at_gaps=asked.choices["gaps"] == "split")
    )
    if not lines and len(fixes):
        lines = [Line.standing(road_map, fixes, road_map.name_of(fixes.way_id[0]))]
    borders_ms = [(a.stretches.end_ms[-1] + b.stretches.start_ms[0]) // 2 for a, b in pairwise(lines)]
    nearest = np.searchsorted(borders_ms, fixes.time_ms)
    stops: list[dict[int, float]] = [{} for _ in lines]
    number = 0
    for row, place in enumerate(_snapped(fixes)):
        for candidate in (k for k in nearest[row] + _NEIGHBOURS if number <= k < len(lines)):
            line, least_m = lines[candidate], next(reversed(stops[candidate].values()), 0.0)
            along_m = line.locate_m(fixes.time_ms[row], place, least_m)
            if apart_m(line.places_at(np.array([along_m])), place)[0] <= JOINED_M:
                number, stops[candidate][row] = candidate, along_m
                break
    for line, own in zip(lines, stops, strict=True):
        if len(own) >= 2:
            yield line, np.array(list(own)), np.array(list(own.values()))


def _tracepoints(
    asked: MatchRequest, road_map: RoadMap, line: Line, points: Column, fixes: Fixes, stops_m: Column
) -> Iterator[dict[str, Any]]:
    given, snapped = _given(asked, points), _snapped(fixes)
    moved_m = apart_m(given, snapped)
    doubt_m = _RADII_OF_DOUBT * np.nan_to_num(asked.trace.accuracy_m[points], nan=_USUAL_RADIUS_M)
    is_contested = line.stretches.rival_point_count[line.segment_at(stops_m)] > 0
    alternatives = np.maximum(other_ways_near(road_map, given, fixes.way_id, moved_m + doubt_m), is_contested)
    names = {way_id: road_map.name_of(way_id) for way_id in set(fixes.way_id.tolist())}
    for k, (location, way_id) in enumerate(zip(lon_lat(snapped), fixes.way_id.tolist(), strict=True)):
        yield {
            "location": location,
            "name": names[way_id],
            "distance": round(float(moved_m[k]), 1),
            "hint": "",
            "alternatives_count": int(alternatives[k]),
            "way_id": way_id,
            "road_class": RoadClass(fixes.road_class[k]).name.lower(),
        }


def _matching(
    asked: MatchRequest, line: Line, points: Column, stops_m: Column, ends: Column
) -> dict[str, Any]:
    """`ends` are the rows of `points` and `stops_m` at which legs end."""
    seconds = (asked.trace.time_ms[points] - asked.trace.time_ms[0]) / 1000
    cuts, legs = [], []
    for first, last in pairwise(ends):
        cuts.append(line.cuts_m(stops_m[first], stops_m[last]))
        passing = np.interp(cuts[-1][1:-1], stops_m[first : last + 1], seconds[first : last + 1])
        legs.append(leg(asked, line, cuts[-1], np.concatenate([[seconds[first]], passing, [seconds[last]]])))
    matched_share = len(points) / (points[-1] - points[0] + 1)
    contested_m = np.diff(line.along_m)[line.stretches.rival_point_count > 0].sum()
    matching = {
        "confidence": round(float(matched_share * (1 - contested_m / max(line.along_m[-1], 1) / 2)), 3),
        **totals(stops_m[-1] - stops_m[0], seconds[-1] - seconds[0]),
        "weight_name": "duration",
        "legs": legs,
    }
    if asked.choices["overview"] == "full":  # a point for each end of each annotated segment
        along_m = np.concatenate([stops_m[:1], *(own[1:] for own in cuts)])
        matching["geometry"] = geometry(asked, line.places_at(along_m))
    elif asked.choices["overview"] == "simplified":
        matching["geometry"] = geometry(asked, line.places_at(line.cuts_m(stops_m[0], stops_m[-1])))
    return matching


def _given(asked: MatchRequest, points: Column) -> Column:
    return np.column_stack([asked.trace.lat, asked.trace.lon])[points]


def _snapped(fixes: Fixes) -> Column:
    return np.column_stack([fixes.road_lat, fixes.road_lon])
