"""The tolls and speeding alerts of simulated drives, held against their truth."""

from typing import NamedTuple

import polars as pl

from whichroad.messages.observations import Observations
from whichroad.messages.routes import Routes
from whichroad.messages.times import iso_second
from whichroad.results.events import EventKind, events_of
from whichroad.results.rules import Rules
from whichroad.simulation.drives import Truth
from whichroad.simulation.world import ways


class WrongAnswers(NamedTuple):
    """For each vehicle that has one, what went wrong, as GPS alone would be blamed for it."""

    tolls: dict[str, str]
    alerts: dict[str, str]


def wrong_answers(routes: Routes, seen: Observations, truth: Truth) -> WrongAnswers:
    events = events_of(routes, Rules())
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
    for vehicle, start_ms, end_ms, limit_kmh in speeding.select(
        "vehicle", "start_ms", "end_ms", "limit_kmh"
    ).rows():
        during = (seen.vehicle == vehicle) & (start_ms < seen.time_ms) & (seen.time_ms <= end_ms)
        driven = [ways()[way_id - 1] for way_id in truth.way_id[during] if way_id]
        if (true := max(driven, key=lambda way: way.limit_kmh)).limit_kmh > limit_kmh:
            alerts[vehicle] = (
                f"GPS alone has {vehicle} over a limit of {limit_kmh} km/h at {iso_second(start_ms)}, "
                f"though it was on {true.name}, where the limit is {true.limit_kmh}"
            )
    return WrongAnswers(tolls, alerts)
