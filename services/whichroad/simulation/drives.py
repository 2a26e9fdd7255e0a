"""Simulated drives: a route, traffic, drifting GPS error and a camera, with the truth beside them."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from whichroad.messages.observations import Kind, Observations, View
from whichroad.messages.table import Column, Table, column
from whichroad.simulation.camera import film, stored_views
from whichroad.simulation.routes import Leg, random_route
from whichroad.simulation.world import TOWNS, to_degrees, ways

START_MS = 1_772_438_400_000  # 2026-03-02T08:00:00Z
JAMMED_SHARE = 0.5  # of motorway sections, for each drive
JAM_KMH = (35, 75)
DRIFT_S = 60
HURRY = 1.3  # of the limits, for one driver in twelve


@dataclass(frozen=True)
class Conditions:
    interval_s: float = 10.0
    gps_error_m: float = 20.0  # the standard deviation on each axis
    camera: bool = True


@dataclass(frozen=True, eq=False)
class Truth(Table):
    """Where the vehicle really was at each observation."""

    way_id: Column = column(np.int64)
    motorway: Column = column(np.bool_, False)
    lat: Column = column(np.float64, np.nan)
    lon: Column = column(np.float64, np.nan)


def simulate(
    vehicles: int, seed: int = 1, conditions: Conditions | None = None, first: int = 0
) -> tuple[Observations, Truth]:
    """One drive for each vehicle, vehicle after vehicle. No drive depends on how many there are."""
    drives = [
        drive(
            vehicle_name(number),
            START_MS + number % 60 * 60_000,
            np.random.default_rng([seed, number]),
            conditions,
            pace=HURRY if number % 12 == 11 else 1,
        )
        for number in range(first, first + vehicles)
    ]
    return Observations.concat([seen for seen, _ in drives]), Truth.concat([truth for _, truth in drives])


def vehicle_name(number: int) -> str:
    return f"van-{number + 1:02}"


def drive(
    vehicle: str,
    start_ms: int,
    rng: np.random.Generator,
    conditions: Conditions | None = None,
    pace: float = 1,
    route: list[Leg] | None = None,
) -> tuple[Observations, Truth]:
    """One trip, closed by an END row. There is no fix in the tunnel."""
    conditions = conditions or Conditions()
    seconds, positions, way = _positions(route or random_route(rng), rng, conditions.interval_s, pace)
    motorway, tunnel, scene = (
        np.array([getattr(each, name) for each in ways()])[way] for name in ("motorway", "tunnel", "scene")
    )
    lat, lon = to_degrees(positions + _gps_error(len(way), rng, conditions))
    lat[tunnel] = lon[tunnel] = np.nan
    time_ms = start_ms + np.rint(seconds * 1000).astype(np.int64)
    seen = Observations.of(len(way), vehicle=vehicle, time_ms=time_ms, lat=lat, lon=lon)
    if conditions.camera:
        payload = film(scene, seconds, rng)
        filmed = payload.astype(bool)
        seen.view[filmed], seen.payload[:], seen.codebook[filmed] = (
            View.DESCRIPTOR,
            payload,
            stored_views()[0],
        )
    sent = ~tunnel | (seen.view != View.NONE)
    end = Observations.of(1, vehicle=vehicle, kind=Kind.END, time_ms=time_ms[-1])
    truth = Truth(way + 1, motorway, *to_degrees(positions))
    return Observations.concat([seen[sent], end]), Truth.concat([truth[sent], Truth.of(1)])


def _positions(
    route: list[Leg], rng: np.random.Generator, interval_s: float, pace: float
) -> tuple[Column, Column, Column]:
    """The time, the point and the index of the way at each sample of a trip."""
    lines = [ways()[index].points[:: 1 if forwards else -1] for index, forwards in route]
    points = np.concatenate([lines[0][:1], *(line[1:] for line in lines)])
    steps = [len(line) - 1 for line in lines]
    jam_kmh = np.where(rng.random(len(TOWNS)) < JAMMED_SHARE, rng.uniform(*JAM_KMH, len(TOWNS)), np.inf)
    driven = [ways()[index] for index, _ in route]
    kmh = [min(way.limit_kmh, jam_kmh[way.section] if way.motorway else np.inf) for way in driven]
    speed_mps = np.repeat(kmh, steps) * rng.uniform(0.85, 1.05) * pace / 3.6
    speed_mps = np.convolve(np.pad(speed_mps, 1, "edge"), np.ones(3) / 3, "valid")
    passed_s = np.append(0, np.cumsum(np.abs(np.diff(points)) / speed_mps))
    seconds = np.arange(0, passed_s[-1], interval_s)
    way = np.repeat([index for index, _ in route], steps)[np.searchsorted(passed_s, seconds, "right") - 1]
    return seconds, np.interp(seconds, passed_s, points), way


def _gps_error(count: int, rng: np.random.Generator, conditions: Conditions) -> Column:
    """First-order Gauss-Markov drift on each axis."""
    kept = float(np.exp(-conditions.interval_s / DRIFT_S))
    fresh = (1 - kept**2) ** 0.5
    shocks = rng.normal(0, conditions.gps_error_m, 2 * count).view(np.complex128).tolist()
    return np.array(list(accumulate(shocks, lambda error, shock: kept * error + fresh * shock)))
