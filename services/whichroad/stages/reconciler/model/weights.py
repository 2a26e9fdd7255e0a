"""The model's numbers. Costs are in nats: minus the logarithm of a probability.

The values here are first guesses. `python -m benchmarks.fit` writes those that replace them, in fitted.json.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import numpy as np

from whichroad.roads import graph
from whichroad.stages.reconciler.compiled import Record

FITTED = Path(__file__).with_name("fitted.json")


class Weights(Record):
    # GPS error
    first_sigma_m: float = 13.0
    first_sigma_fixes: float = 3.0  # how many fixes that guess is worth
    least_sigma_m: float = 5.0  # roads are wide, and maps have errors of their own
    noise_memory_fixes: float = 30.0
    drift_s: float = 22.0  # the time constant of the error
    drifting_share: float = 0.9  # the rest of the error is new at each fix
    redundant_s: float = 1.0  # a fix this soon after the last counts for half
    tail_freedom: float = 5.0  # of Student's t
    break_nats: float = 4.2  # for an error that owes nothing to the last, as when multipath starts
    break_variances: float = 2.0  # the size of such an error
    reach_sigmas: float = 2.5  # roads are candidates within this plus `reach_m`
    reach_m: float = 50.0
    sparse_reach_m: float = 25.0  # more in a leg of a minute, where one missed road can cost kilometres
    heading_nats: float = 2.0
    speed_nats: float = 1.0

    # Turns and roads
    veer_nats: float = 0.3
    corner_nats: float = 0.5
    hairpin_nats: float = 4.0
    u_turn_nats: float = 7.0
    u_turn_relief: float = 0.3  # the share of that which is let off in a leg of a minute or more
    reversing_nats: float = 1.75  # added for a U-turn on a one-way, which is how reversing looks
    forbidden_nats: float = 7.0  # for a banned turn, or entering a one-way against its direction
    wrong_way_nats_per_km: float = 8.0
    motorway_edge_nats: float = 0.7  # for joining or leaving a motorway
    motorway_end_nats: float = 2.0  # for a route that starts or ends on one
    restricted_nats: float = 3.0  # for entering a service road or a closed one
    restricted_nats_per_km: float = 4.0
    rank_nats: float = 0.3  # for a change of road class
    way_nats: float = 0.1  # for a change of way at a fork
    seconds_per_nat: float = 10.0  # how the search trades those against free-flow time

    # The detour that costs one nat is the sum of these three
    detour_m: float = 40.0
    detour_share: float = 0.3  # of the straight line
    detour_mps: float = 0.7  # for each second, up to a minute

    # Pace: free-flow time over the time taken
    fast_pace: float = 1.3  # up to this is free
    pace_spread: float = 0.2
    rush_limit_nats: float = 4.0  # the most that the map's speed holds against the fixes' own, in 20 s
    fastest_pace: float = 2.0  # where the search stops; a ramp is often driven far over its limit
    pace_change_nats: float = 1.0
    slow_motorway_nats: float = 0.3  # per half minute
    slide_nats: float = 3.0  # scales the cost of seeming to slide backwards
    rush_nats: float = 3.0  # and that of being too fast for the road

    # Standing
    stop_nats: float = 1.0
    stand_gain_nats: float = 1.3  # what a fix gains by staying put, where moving could have taken it anywhere
    start_limit_nats: float = 6.0  # for setting off after a long stop
    frozen_nats: float = 3.0  # for a receiver that repeated its position while the vehicle drove on

    # Off the roads, and outliers
    leave_nats: float = 8.0  # for leaving the map's roads, and again for joining them
    off_road_fix_nats: float = 3.5
    off_road_nats: float = 4.0  # per half minute, up to one
    unrouted_nats_per_km: float = 5.0  # more than the turns of any sensible route cost
    outlier_nats: float = 8.0
    outlier_relief: float = 0.7  # the share of that which is let off just after another outlier
    parked_relief: float = 0.3  # and that which is let off for a parked vehicle
    echo_nats: float = 1.0  # for an outlier at exactly the position of the last
    on_the_way_nats: float = 9.0  # for an outlier that lies between its neighbours
    stay_put_nats: float = 5.0  # for not moving while every other fix is an outlier
    leap_nats: float = 18.0  # for believing both ends of a move that no vehicle could make

    # Camera
    view_memory_s: float = 40.0  # views this far apart make their own mistakes
    view_limit_nats: float = 4.0
    # The log-odds that a new camera shows the road. They are low, as one that lies harms more than a
    # sound one helps.
    camera_trust_nats: float = -1.0
    # A variance of twice the mean takes a sound camera's calibrated log-odds at their word.
    camera_prior_nats: float = 2.0
    camera_prior_variance: float = 4.0
    camera_prior_views: float = 6.0

    # Decoding
    stride_s: float = 4.0  # fixes closer than this share their error, and only add chances to go astray
    beam_nats: float = 9.0
    merge_nats: float = 0.6  # a route is dropped where another passed the same edge for this much less,
    merge_nats_s: float = 15.0  # plus this over the leg's seconds
    temperature: float = 1.0  # divides a margin before it becomes a probability
    route_temperature: float = 2.0  # the same for a stretch's confidence
    unseen_detour_m: float = 1000.0  # a detour this long between two fixes is more likely wrong than right

    turn_nats: Annotated[list[float], graph.TURN_KINDS]  # by a turn's flags; worked out from the above


def first_guesses() -> dict[str, float]:
    return {name: value for name, value in vars(Weights).items() if isinstance(value, float)}


def load_weights(changes: Mapping[str, float] | None = None) -> Weights:
    """The fitted weights, with `changes` made to them."""
    weights = Weights.new(**first_guesses() | json.loads(FITTED.read_bytes()) | dict(changes or {}))
    kind = np.arange(graph.TURN_KINDS)
    turn_nats = np.array([0, weights.veer_nats, weights.corner_nats, weights.hairpin_nats])[kind & graph.BEND]
    for flag, nats in (
        (graph.FORBIDDEN, weights.forbidden_nats),
        (graph.CROSSES_MOTORWAY_EDGE, weights.motorway_edge_nats),
        (graph.ENTERS_RESTRICTED, weights.restricted_nats),
        (graph.CHANGES_RANK, weights.rank_nats),
        (graph.CHANGES_WAY, weights.way_nats),
    ):
        turn_nats += nats * (kind & flag != 0)
    weights.turn_nats[:] = turn_nats
    return weights
