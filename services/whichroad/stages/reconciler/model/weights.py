"""The model's numbers. Costs are in nats: minus the logarithm of a probability."""

from typing import NamedTuple

import numpy as np

from whichroad.roads import graph
from whichroad.roads.graph import Records


class Weights(NamedTuple):
    # GPS error
    first_sigma_m: float = 13.0
    first_sigma_fixes: float = 3.0  # how many fixes that guess is worth
    least_sigma_m: float = 6.0  # roads are wide, and maps have errors of their own
    noise_memory_fixes: float = 30.0
    drift_s: float = 22.0
    drifting_share: float = 0.9  # the rest of the error is new at each fix
    tail_freedom: float = 5.0  # of Student's t
    break_nats: float = 4.2  # for an error that owes nothing to the last, as when multipath starts
    break_variances: float = 2.0
    reach_sigmas: float = 4.0
    reach_m: float = 25.0
    heading_nats: float = 2.0
    speed_nats: float = 1.0

    # Routes
    veer_nats: float = 0.3
    corner_nats: float = 0.5
    hairpin_nats: float = 4.0
    u_turn_nats: float = 7.0
    forbidden_nats: float = 7.0
    wrong_way_nats_per_km: float = 8.0
    motorway_edge_nats: float = 0.7
    motorway_end_nats: float = 2.0  # for a trip that starts or ends on one
    restricted_nats: float = 3.0
    restricted_nats_per_km: float = 4.0
    rank_nats: float = 0.3
    way_nats: float = 0.1
    seconds_per_nat: float = 10.0
    detour_m: float = 40.0  # per nat
    detour_share: float = 0.3  # of the straight line, per nat
    detour_mps: float = 0.7

    # Pace: free-flow time over the time taken
    fast_pace: float = 1.3
    pace_spread: float = 0.2
    fastest_pace: float = 2.0  # a ramp is often driven far over its limit
    pace_change_nats: float = 1.0
    slow_motorway_nats: float = 0.3  # per half minute

    # Off the roads
    leave_nats: float = 8.0
    off_road_fix_nats: float = 2.5
    off_road_nats: float = 4.0  # per half minute
    outlier_nats: float = 10.0

    # Camera
    view_memory_s: float = 40.0  # views this far apart make their own mistakes
    view_limit_nats: float = 4.0
    camera_prior_nats: float = 0.5  # low, so that a new camera that knows nothing does little harm
    camera_prior_views: float = 2.0
    camera_prior_variance: float = 4.0

    # Decoding
    stride_s: float = 4.0  # fixes closer than this share their error, and only add chances to go astray
    beam_nats: float = 9.5
    merge_nats: float = 0.6
    merge_nats_s: float = 15.0
    temperature: float = 1.0


WEIGHTS = np.dtype([*((name, "f8") for name in Weights._fields), ("turn_nats", "f8", (graph.TURN_KINDS,))])


def as_record(weights: Weights) -> Records:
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
    return np.array((*weights, turn_nats), WEIGHTS)
