"""The tolls and speeding alerts of simulated drives, held against their truth."""

from typing import NamedTuple

import numpy as np
import polars as pl

from whichroad.messages.observations import Observations
from whichroad.messages.routes import Routes
from whichroad.messages.times import iso_second
from whichroad.results.events import EventKind, events_of
from whichroad.results.events.signs import KMH_PER_MPS
from whichroad.results.rules import Rules
from whichroad.simulation.drives import Truth
from whichroad.simulation.world import ways


class WrongAnswers(NamedTuple):
    """For each vehicle that has one, what went wrong, as GPS alone would be blamed for it."""

    tolls: dict[str, str]
    alerts: dict[str, str]


def wrong_answers(routes: Routes, seen: Observations, truth: Truth) -> WrongAnswers:
    rules = Rules()
    events = events_of(routes, rules)
    rows = zip(seen.vehicle, truth.way_id.tolist(), strict=True)
    due = {vehicle for vehicle, way_id in rows if way_id and ways()[way_id - 1].tolled}
    charged = set(events.filter(kind=EventKind.TOLL_POINT.value)["vehicle"])
    tolls = {
        vehicle: f"GPS alone misses {vehicle}'s toll"
        if vehicle in due
        else f"GPS alone charges {vehicle} a toll, though it took the road beside the motorway"
        for vehicle in sorted(due ^ charged)
    }
    alerts, speeding = {}, events.filter(pl.col("kind") == EventKind.SPEEDING.value)
    kmh = KMH_PER_MPS * pl.col("distance_mm") / pl.col("shown_ms")
    for vehicle, start_ms, end_ms, limit_kmh, speed_kmh in speeding.select(
        "vehicle", "start_ms", "end_ms", "limit_kmh", kmh
    ).rows():
        during = (seen.vehicle == vehicle) & (start_ms < seen.time_ms) & (seen.time_ms <= end_ms)
        true = ways()[np.bincount(truth.way_id[during]).argmax() - 1]
        if speed_kmh <= true.limit_kmh + rules.tolerance_kmh:
            alerts[vehicle] = (
                f"GPS alone has {vehicle} over a limit of {limit_kmh} km/h at {iso_second(start_ms)}, "
                f"though it was on {true.name}, where the limit is {true.limit_kmh}"
            )
    return WrongAnswers(tolls, alerts)
