"""Whatever the receiver does, the distance is right, or the error shows as uncertain distance or as a gap."""

import string
from datetime import UTC
from itertools import pairwise

import numpy as np
import pytest

from tests.support.ascii_map import AsciiMap, ended
from tests.support.outcome import Outcome
from tests.support.trouble import TROUBLES
from whichroad.results.frames import stretch_frame
from whichroad.results.mileage import MILLIMETRES, daily_sums
from whichroad.results.rules import Rules, as_driven

SIDE = 7
MARKS = np.array(list(string.ascii_letters[: SIDE**2])).reshape(SIDE, SIDE)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Blocks of 1,500 by 1,100 m, with main roads and streets in turn."""
    lines = [*MARKS, *MARKS.T]
    ways = {
        a + b: {"highway": "residential" if number % 2 else "secondary"}
        for number, line in enumerate(lines)
        for a, b in pairwise(line)
    }
    drawing = "\n".join(map("".join, MARKS))
    return AsciiMap(tmp_path_factory.mktemp("grid"), drawing, ways, cell_m=(1500, 1100))


def random_places(rng):
    """From corner to corner, never turning back, since nothing could tell a loop in a hole in the fixes."""
    steps = rng.permutation([(0, 1), (1, 0)] * (SIDE - 1))
    return MARKS[0, 0] + "".join(MARKS[*np.cumsum(steps, axis=0).T])


def check(grid, seed, troubles):
    rng = np.random.default_rng(seed)
    places, every_s, speed_mps = random_places(rng), rng.choice([1, 5, 10, 30]), rng.uniform(8, 16)
    track = grid.drive(places, every_s=every_s, speed_mps=speed_mps, noise_m=4, seed=seed, end=False)
    track.speed_mps[:] = speed_mps if seed % 2 else np.nan
    for trouble in troubles:
        track = trouble(track, rng)
    routes = Outcome(grid, ended(track)).routes
    sums = daily_sums(as_driven(stretch_frame(routes), Rules()), UTC).select(**MILLIMETRES).sum() / 1000
    true_m = grid.length_m(places)
    # A first fix that is lost takes with it the way to the second, which nothing can show.
    lost_m = 2 * every_s * speed_mps
    allowed_m = max(0.02 * true_m + lost_m, sums["uncertain"].item() + sums["gap"].item())
    assert sums["distance"].item() == pytest.approx(true_m, abs=allowed_m), (seed, every_s, sums.row(0))
    assert sums["certain"].item() > 0.4 * true_m or len(troubles) > 1, "doubting everything is no answer"


@pytest.mark.parametrize("trouble", TROUBLES)
def test_each_kind_alone(grid, trouble):
    for seed in range(12):
        check(grid, seed, [trouble])


def test_kinds_mixed(grid):
    for seed in range(60):
        chosen = np.random.default_rng([1, seed]).choice(len(TROUBLES), 3, replace=False)
        check(grid, seed, [TROUBLES[number] for number in sorted(chosen)])
