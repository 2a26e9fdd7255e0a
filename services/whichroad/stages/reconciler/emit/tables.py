"""The kernel's output as the tables of `Routes`."""

import numpy as np

from whichroad.messages.observations import UNTIMED
from whichroad.messages.routes import (
    AS_FOR_A_CAR,
    Answers,
    Direction,
    Fixes,
    Points,
    RoadClass,
    Spans,
    Stretches,
    VehicleClass,
)
from whichroad.messages.table import Column
from whichroad.roads import RoadMap, graph
from whichroad.roads.geodesy import UNITS_PER_DEGREE
from whichroad.roads.in_force import rules_in_force
from whichroad.stages.reconciler.model.records import NO_FIX, SPEED_STEP_MPS, UNTIMED_SPEED

_NO_WAY = np.zeros((), graph.WAY)
_NO_WAY["road_class"] = RoadClass.UNMATCHED


def _ways(road_map: RoadMap, edge: Column) -> Column:
    ways: Column = road_map.arrays.ways.take(road_map.graph.edges["way"][np.maximum(edge, 0)])
    ways[edge < 0] = _NO_WAY
    return ways


def _degrees(units: Column, known: Column) -> Column:
    return np.where(known, units / UNITS_PER_DEGREE, np.nan)


def _speeds_mps(steps: Column) -> Column:
    missing = np.where(steps == UNTIMED_SPEED, UNTIMED, np.nan)
    return np.where(steps < UNTIMED_SPEED, steps * SPEED_STEP_MPS, missing).astype(np.float32)


def _columns(rows: Column, *names: str) -> dict[str, Column]:
    return {name: np.ascontiguousarray(rows[name]) for name in names}


def answers_of(rows: Column, road_map: RoadMap) -> Answers:
    ways, on_road = _ways(road_map, rows["edge"]), rows["edge"] >= 0
    return Answers(
        **_columns(rows, "status", "p_motorway", "camera", "rolled_over"),
        **_columns(ways, "road_class"),
        way_id=ways["id"].copy(),
        name=road_map.names(ways["name"]),
        road_lat=_degrees(rows["lat"], on_road),
        road_lon=_degrees(rows["lon"], on_road),
    )


def spans_of(rows: Column, vehicles: Column, map_id: str) -> Spans:
    copied = (
        "trip",
        "revision",
        "received_ms",
        "start_ms",
        "end_ms",
        "final",
        "camera",
        "fix_count",
        "stretch_count",
    )
    models, index = np.unique(rows["model"], return_inverse=True)
    return Spans(
        **_columns(rows, *copied),
        vehicle=vehicles[rows["vehicle"]],
        map=np.full(len(rows), map_id, object),
        model=np.array([f"{model:016x}" if model else "" for model in models.tolist()], object)[index],
    )


def fixes_of(rows: Column, road_map: RoadMap) -> Fixes:
    ways, placed, on_road = _ways(road_map, rows["edge"]), rows["lat"] != NO_FIX, rows["edge"] >= 0
    return Fixes(
        **_columns(rows, "time_ms", "status", "p_motorway", "scene", "remaining_m"),
        **_columns(ways, "road_class"),
        lat=_degrees(rows["lat"], placed),
        lon=_degrees(rows["lon"], placed),
        way_id=ways["id"].copy(),
        provisional_way_id=_ways(road_map, rows["provisional_edge"])["id"].copy(),
        road_lat=_degrees(rows["road_lat"], on_road),
        road_lon=_degrees(rows["road_lon"], on_road),
        speed_mps=_speeds_mps(rows["speed"]),
    )


def stretches_of(rows: Column, road_map: RoadMap) -> Stretches:
    ways = _ways(road_map, rows["edge"])
    direction = np.where(rows["edge"] < 0, Direction.NONE, Direction.FORWARD + (rows["edge"] & 1))
    rules = rules_in_force(road_map, ways, direction == Direction.BACKWARD, rows["start_ms"], rows["end_ms"])
    name, ref = road_map.names(np.append(ways["name"], ways["ref"])).reshape(2, -1)
    return Stretches(
        direction=direction.astype(np.uint8),
        **_columns(rows, "start_ms", "end_ms", "continues", "p_motorway", "evidence", "confidence"),
        **_columns(ways, "road_class"),
        way_id=ways["id"].copy(),
        name=name,
        ref=ref,
        tunnel=graph.are_tunnels(ways["flags"]),
        **_rule_columns(rules),
        **_toll_point_columns(rows["toll_edge"], road_map),
        length_m=rows["length_m"].astype(np.float32),
        point_count=rows["point_count"].astype(np.int64),
        rival_point_count=rows["rival_point_count"].astype(np.int64),
    )


def _rule_columns(rules: Column) -> dict[str, Column]:
    toll, kmh, source = (rules[name].T.copy() for name in ("toll", "limit_kmh", "limit_source"))
    car, blank = VehicleClass.CAR, np.uint8(AS_FOR_A_CAR)
    columns = {"toll": toll[car], "speed_limit_kmh": kmh[car], "limit_source": source[car]}
    for name, kind in (("truck", VehicleClass.TRUCK), ("bus", VehicleClass.BUS)):
        differs = (kmh[kind] != kmh[car]) | (source[kind] != source[car])
        columns[f"{name}_toll"] = np.where(toll[kind] != toll[car], toll[kind], blank)
        columns[f"{name}_limit_kmh"] = kmh[kind] * differs
        columns[f"{name}_limit_source"] = np.where(differs, source[kind], blank)
    return columns | _columns(rules, "closed_to")


def _toll_point_columns(toll_edge: Column, road_map: RoadMap) -> dict[str, Column]:
    node, name = np.zeros(len(toll_edge), np.int64), np.full(len(toll_edge), "", object)
    if len(rows := np.flatnonzero(toll_edge >= 0)):
        points = road_map.toll_points_before(toll_edge[rows])
        node[rows], name[rows] = points["node"], road_map.names(points["name"])
    return {"toll_point": node, "toll_point_name": name}


def points_of(rows: Column) -> Points:
    return Points(rows["lat"] / UNITS_PER_DEGREE, rows["lon"] / UNITS_PER_DEGREE)
