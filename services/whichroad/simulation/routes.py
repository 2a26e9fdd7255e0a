"""The routes that simulated drivers take."""

from functools import cache
from itertools import pairwise

import numpy as np

from whichroad.simulation.world import LOCAL_ROAD_M, TOWN_SPACING_M, TOWNS, Place, Way, depot, ways

Leg = tuple[int, bool]  # an index into `ways()`, and whether it is driven forwards


def random_route(rng: np.random.Generator, after: list[Leg] | None = None) -> list[Leg]:
    """To a town at least two away, with a toss between motorway and local road at each town.

    It starts where the route `after` ended, or at any depot.
    """
    parked = ways()[after[-1][0]].places[-1 if after[-1][1] else 0] if after else None
    while True:
        first, last = rng.integers(len(TOWNS), size=2).tolist()
        first = round(parked[0] / TOWN_SPACING_M) if parked else first
        if abs(last - first) >= 2:
            break
    step = 1 if last > first else -1
    stops = [(parked or depot(first, int(rng.choice((-1, 1)))), False), (_crossroads(first), False)]
    for town in range(first + step, last + step, step):
        by_motorway = bool(rng.random() < 0.5)
        if by_motorway and stops[-1][1]:
            stops.pop()  # stay on it
        stops.append((_crossroads(town), by_motorway))
    stops.append((depot(last, int(rng.choice((-1, 1)))), False))
    return [
        leg
        for (start, _), (end, by_motorway) in pairwise(stops)
        for leg in _fewest_ways(start, end, by_motorway)
    ]


def _crossroads(town: int) -> Place:
    return town * TOWN_SPACING_M, LOCAL_ROAD_M


@cache
def _fewest_ways(start: Place, end: Place, by_motorway: bool) -> tuple[Leg, ...]:
    reached: dict[Place, tuple[Leg, ...]] = {start: ()}
    frontier = [start]
    for place in frontier:
        for index, way in enumerate(ways()):
            if not _serves(way, by_motorway):
                continue
            for forwards in (True,) if way.motorway else (True, False):
                entry, leaving = (way.places[0], way.places[-1])[:: 1 if forwards else -1]
                if entry == place and leaving not in reached:
                    reached[leaving] = (*reached[place], (index, forwards))
                    frontier.append(leaving)
    return reached[end]


def _serves(way: Way, by_motorway: bool) -> bool:
    return way.highway != "primary" if by_motorway else not way.motorway
