"""The steps between fixes. The gateway and the Python API use this too, so it needs only NumPy."""

import numpy as np

from whichroad.messages.table import Column

METRES_PER_DEGREE = 111_195.0
FASTEST_MPS = 75.0  # beyond this, nothing drove
NOMINAL_SPEED_KMH = 50
_NOMINAL_STEP_MS = (20, 1_200_000)  # never a duplicate, and never a silence that ends the trip


def metres_between(a: Column, b: Column) -> Column:
    """Between places, as (n, 2) latitudes and longitudes, over distances where the Earth is flat."""
    east = ((b[:, 1] - a[:, 1] + 180) % 360 - 180) * np.cos(np.radians(b[:, 0]))
    return np.asarray(METRES_PER_DEGREE * np.hypot(b[:, 0] - a[:, 0], east))


def steps_m(places: Column, lag: int = 1) -> Column:
    """The distance from each place to the one `lag` rows on."""
    return metres_between(places[:-lag], places[lag:])


def nominal_ms(metres: Column) -> Column:
    """How long each step is taken to last where no clock says, so that a track is matched by its shape."""
    return np.asarray(np.rint(metres * 3600 / NOMINAL_SPEED_KMH).clip(*_NOMINAL_STEP_MS), np.int64)
