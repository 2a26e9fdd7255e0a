"""Routes as the answer of OSRM's match service: matchings, their legs, and a tracepoint for each fix."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import polyline

from whichroad.ingest.gateway.osrm_request import MatchRequest, OsrmError, offsets_m
from whichroad.messages.routes import Fixes, RoadClass, Routes, Status
from whichroad.messages.table import Column

_SAME_PLACE_M = 0.5


class _Line:
    """The line of stretches that follow one another. Places are (lat, lon), and `along_m` says how far."""

    def __init__(self, routes: Routes, rows: list[int], first_point: Column) -> None:
        self.stretches = routes.stretches[np.array(rows)]
        counts = self.stretches.point_count
        self._bounds = np.append(0, np.cumsum(counts))
        points = routes.points[
            np.repeat(first_point[rows] - self._bounds[:-1], counts) + np.arange(counts.sum())
        ]
        self.places = np.column_stack([points.lat, points.lon])
        self._steps_m = offsets_m(self.places[:-1], self.places[1:])
        self.along_m = np.append(0, np.cumsum(np.hypot(*self._steps_m.T)))

    def locate_m(self, time_ms: int, place: Column, least_m: float) -> float:
        """How far along a matched fix lies. Its time says which pass is meant where the line doubles back."""
        last = max(int(np.searchsorted(self.stretches.start_ms, time_ms, "right")) - 1, 0)
        first = min(int(np.searchsorted(self.stretches.end_ms, time_ms)), last)
        segments = np.arange(self._bounds[first], self._bounds[last + 1] - 1)
        segments = segments[self.along_m[segments + 1] >= least_m]
        if not len(segments):
            return least_m
        steps, to_place = self._steps_m[segments], offsets_m(self.places[segments], place)
        share = np.clip((steps * to_place).sum(1) / np.maximum((steps * steps).sum(1), 1e-9), 0, 1)
        miss_m = np.hypot(*(to_place - share[:, None] * steps).T)
        best = np.argmax(miss_m <= miss_m.min() + _SAME_PLACE_M)
        return max(least_m, float(self.along_m[segments[best]] + share[best] * np.hypot(*steps[best])))

    def cuts_m(self, start_m: float, end_m: float) -> Column:
        """The two ends, and the corners between them."""
        first, last = np.searchsorted(self.along_m, [start_m + 0.05, end_m - 0.05])
        corners = self.along_m[first:last]
        return np.concatenate([[start_m], corners[np.diff(corners, prepend=-1) > 0.05], [end_m]])

    def places_at(self, along_m: Column) -> Column:
        return np.column_stack([np.interp(along_m, self.along_m, axis) for axis in self.places.T])

    def stretch_at(self, along_m: Column) -> Column:
        return np.searchsorted(self.along_m[self._bounds[1:-1]], along_m)


def answer(asked: MatchRequest, routes: Routes) -> dict[str, Any]:
    tracepoints: list[dict[str, Any] | None] = [None] * len(asked.trace)
    matchings: list[dict[str, Any]] = []
    unused = routes.fixes[routes.fixes.status == Status.MATCHED]
    names = dict(zip(routes.stretches.way_id.tolist(), routes.stretches.name, strict=True))
    for line in _lines(routes):
        on_line = (unused.time_ms >= line.stretches.start_ms[0]) & (
            unused.time_ms <= line.stretches.end_ms[-1]
        )
        fixes, unused = unused[on_line], unused[~on_line]
        if len(fixes) < 2:
            continue
        indices = np.searchsorted(asked.trace.time_ms, fixes.time_ms).tolist()
        for index, tracepoint in zip(indices, _tracepoints(fixes, names, len(matchings)), strict=True):
            tracepoints[index] = tracepoint
        matchings.append(_matching(asked, line, fixes, len(fixes) / (indices[-1] - indices[0] + 1)))
    if not matchings:
        raise OsrmError("NoMatch", "Could not match the trace.")
    points = {"tracepoints": tracepoints} if asked.choices["skip_waypoints"] == "false" else {}
    return {"code": "Ok", "matchings": matchings, **points}


def _lines(routes: Routes) -> Iterator[_Line]:
    """A new trip, or a stretch off every road, starts a new matching."""
    stretches = routes.stretches
    counts = stretches.point_count + stretches.rival_point_count
    first_point = np.cumsum(counts) - counts
    trips = routes.spans.trip[routes.span_of_stretches()]
    on_road = (stretches.way_id != 0) & (stretches.point_count > 0)
    for (_, is_road), rows in groupby(range(len(stretches)), lambda row: (trips[row], on_road[row])):
        if is_road:
            yield _Line(routes, list(rows), first_point)


def _tracepoints(fixes: Fixes, names: dict[int, str], matching: int) -> Iterator[dict[str, Any]]:
    snapped = np.column_stack([fixes.road_lat, fixes.road_lon])
    moved_m = np.hypot(*offsets_m(np.column_stack([fixes.lat, fixes.lon]), snapped).T).round(1).tolist()
    for k, (location, way_id) in enumerate(zip(_lon_lat(snapped), fixes.way_id.tolist(), strict=True)):
        yield {
            "location": location,
            "name": names.get(way_id, ""),
            "distance": moved_m[k],
            "hint": "",
            "matchings_index": matching,
            "waypoint_index": k,
            "alternatives_count": 0,
            "way_id": way_id,
            "road_class": RoadClass(fixes.road_class[k]).name.lower(),
        }


def _matching(asked: MatchRequest, line: _Line, fixes: Fixes, matched_share: float) -> dict[str, Any]:
    stops_m = [0.0]
    for time_ms, place in zip(fixes.time_ms, np.column_stack([fixes.road_lat, fixes.road_lon]), strict=True):
        stops_m.append(line.locate_m(time_ms, place, stops_m[-1]))
    cuts = [line.cuts_m(start_m, end_m) for start_m, end_m in pairwise(stops_m[1:])]
    durations_s = (np.diff(fixes.time_ms) / 1000).tolist()
    length_m = line.stretches.length_m.astype(float)
    contested_share = length_m[line.stretches.rival_point_count > 0].sum() / max(length_m.sum(), 1)
    matching = {
        "confidence": round(float(matched_share * (1 - contested_share / 2)), 3),
        **_totals(stops_m[-1] - stops_m[1], sum(durations_s)),
        "weight_name": "duration",
        "legs": [_leg(line, *leg, asked.annotations) for leg in zip(cuts, durations_s, strict=True)],
    }
    if asked.choices["overview"] == "full":  # a point for each end of each annotated segment
        along_m = np.concatenate([cuts[0][:1], *(leg[1:] for leg in cuts)])
        matching["geometry"] = _geometry(line.places_at(along_m), asked.choices["geometries"])
    elif asked.choices["overview"] == "simplified":
        along_m = line.cuts_m(stops_m[1], stops_m[-1])
        matching["geometry"] = _geometry(line.places_at(along_m), asked.choices["geometries"])
    return matching


def _leg(line: _Line, cuts_m: Column, duration_s: float, annotations: tuple[str, ...]) -> dict[str, Any]:
    distance_m, steps_m = float(cuts_m[-1] - cuts_m[0]), np.diff(cuts_m)
    way_ids = line.stretches.way_id[line.stretch_at(cuts_m[:-1] + steps_m / 2)].tolist()
    leg = _totals(distance_m, duration_s) | {
        "summary": "",
        "steps": [],
        "way_ids": [way_id for way_id, _ in groupby(way_ids)],
    }
    if annotations:
        known = {
            "distance": steps_m,
            "duration": steps_m / distance_m * duration_s if distance_m else np.array([duration_s]),
            "speed": np.full(len(steps_m), distance_m / duration_s),
        }
        leg["annotation"] = {name: known[name].round(2).tolist() for name in annotations}
    return leg


def _totals(distance_m: float, duration_s: float) -> dict[str, Any]:
    return {
        "distance": round(distance_m, 1),
        "duration": round(duration_s, 1),
        "weight": round(duration_s, 1),
    }


def _geometry(places: Column, kind: str) -> Any:
    if kind == "geojson":
        return {"type": "LineString", "coordinates": _lon_lat(places)}
    return polyline.encode(places.tolist(), 6 if kind == "polyline6" else 5)


def _lon_lat(places: Column) -> list[list[float]]:
    return list(places[:, ::-1].round(6).tolist())
