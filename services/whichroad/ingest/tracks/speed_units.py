"""The unit of speeds that name none, from how far the vehicle moved. It needs only NumPy."""

import numpy as np

from whichroad.ingest.tracks.options import SpeedUnit
from whichroad.messages.steps import steps_m
from whichroad.messages.table import Column

STEP_MS = 5000  # long enough for the distance to dwarf the noise
_MIN_SAMPLES = 5
_TOLERANCE = 0.065  # knots and miles per hour are 15% apart


def unit_of(vehicle: Column, time_ms: Column, places: Column, speed: Column) -> SpeedUnit | None:
    """Compares speed with distance where a vehicle went straight at a steady pace. Rows are in time order."""
    if len(speed) < _MIN_SAMPLES:
        return None
    lag = max(1, min(round(STEP_MS / max(1, np.median(np.diff(time_ms)))), len(speed) // 8))
    start, middle, end = slice(None, -2 * lag), slice(lag, -lag), slice(2 * lag, None)
    legs_m, chord_m = steps_m(places, lag), steps_m(places, 2 * lag)
    seconds = (time_ms[end] - time_ms[start]) / 1000
    mean_speed = (speed[start] + 2 * speed[middle] + speed[end]) / 4
    useful = (
        (vehicle[start] == vehicle[end])
        & (seconds > 0)
        & (seconds <= 240)
        & (chord_m > 2 * seconds)
        & (chord_m > 0.98 * (legs_m[:-lag] + legs_m[lag:]))
        & (np.ptp([speed[start], speed[middle], speed[end]], axis=0) < 0.3 * mean_speed)
    )
    if useful.sum() < _MIN_SAMPLES:
        return None
    in_mps = np.median(chord_m[useful] / seconds[useful] / mean_speed[useful])
    return next((unit for unit in SpeedUnit if abs(in_mps / unit.in_mps - 1) < _TOLERANCE), None)
