"""What real receivers do to a clean track. Each function takes one vehicle's fixes and a random generator."""

import numpy as np

from whichroad.messages.observations import Observations

METRES_PER_DEGREE = 111_200


def moved(track, rows, metres, rng):
    """The fixes of `rows` thrown so far, each in a direction of its own."""
    lat, lon, angle = track.lat.copy(), track.lon.copy(), rng.uniform(0, 2 * np.pi, len(track))
    lat[rows] += (metres * np.cos(angle) / METRES_PER_DEGREE)[rows]
    lon[rows] += (metres * np.sin(angle) / METRES_PER_DEGREE / np.cos(np.radians(track.lat)))[rows]
    return track.with_columns(lat=lat, lon=lon)


def repeating(track, rows, source):
    """The fixes of `rows` at exactly the position of the fix `source`."""
    lat, lon = track.lat.copy(), track.lon.copy()
    lat[rows], lon[rows] = lat[source], lon[source]
    return track.with_columns(lat=lat, lon=lon)


def _some_while(track, rng, least_s, most_s):
    """The rows of a period that lies well inside the track."""
    first = int(rng.uniform(0.15, 0.4) * len(track))
    stop = np.searchsorted(track.time_ms, track.time_ms[first] + 1000 * rng.uniform(least_s, most_s))
    return np.arange(first, min(stop, len(track) - 3))


def stale_first_fix(track, rng):
    return moved(track, [0], rng.uniform(3000, 30_000), rng)


def lone_outliers(track, rng):
    return moved(track, rng.random(len(track)) < 0.03, rng.uniform(150, 3000, len(track)), rng)


def echoes(track, rng):
    every = rng.integers(2, 6)
    return repeating(track, slice(every, -1, every), 0)


def frozen(track, rng):
    rows = _some_while(track, rng, 60, 240)
    return repeating(track, rows, rows[0])


def coarse_fixes(track, rng):
    rows = np.convolve(rng.random(len(track)) < 0.05, np.ones(rng.integers(1, 6)), "same") > 0
    rows[-1] = False
    return moved(track, rows, 1100, rng).with_columns(accuracy_m=np.float32(np.where(rows, 1500, 8)))


def second_device(track, rng):
    """Under the same name, with a clock that is out by some seconds."""
    shift_ms = rng.choice([-1, 1]) * rng.integers(10, 21) * 1000 + 300
    other = moved(track, slice(None), 4, rng).with_columns(time_ms=track.time_ms + shift_ms)
    both = Observations.concat([track, other])
    return both[np.argsort(both.time_ms, kind="stable")]


def speeds_in_kmh(track, rng):
    return track.with_columns(speed_mps=track.speed_mps * np.float32(3.6))


def hole(track, rng):
    return track[np.setdiff1d(np.arange(len(track)), _some_while(track, rng, 60, 300))]


def parking(track, rng):
    """Up to three hours at one place on the way, with a fix a minute that wanders."""
    row, count = _some_while(track, rng, 60, 61)[0], rng.integers(10, 180)
    waited_ms = 60_000 * np.arange(1, count + 1)
    parked = moved(track[np.full(count, row)], slice(None), rng.rayleigh(8, count), rng)
    parked = parked.with_columns(time_ms=parked.time_ms + waited_ms, speed_mps=np.zeros(count, np.float32))
    later = track[row + 1 :]
    return Observations.concat(
        [track[: row + 1], parked, later.with_columns(time_ms=later.time_ms + waited_ms[-1])]
    )


# In the order in which they are applied, when they are mixed.
TROUBLES = (
    speeds_in_kmh,
    hole,
    parking,
    frozen,
    second_device,
    echoes,
    coarse_fixes,
    lone_outliers,
    stale_first_fix,
)
