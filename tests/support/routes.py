"""Hand-made reconciler output."""

import numpy as np

from whichroad.messages.routes import Fixes, Points, RoadClass, Routes, Spans, Status, Stretches

T0 = 1_700_000_000_000  # 2023-11-14T22:13:20Z


def span(vehicle, seconds, ways, *, final=True, trip=T0, t0=T0, rival=False, **stretch):
    """A span over `seconds` = (start, end), with a fix a second and a stretch at 10 m/s for each way."""
    start, end = seconds
    cuts = np.linspace(start, end, len(ways) + 1)
    times = np.arange(start, end)
    stretch = {"road_class": RoadClass.PRIMARY, "p_motorway": 0.0, "length_m": np.diff(cuts) * 10} | stretch
    ends = np.column_stack([cuts[:-1], cuts[1:]] * (1 + rival))
    return Routes(
        spans=Spans.of(
            1,
            vehicle=vehicle,
            trip=trip,
            start_ms=t0 + start * 1000,
            end_ms=t0 + end * 1000,
            final=final,
            fix_count=len(times),
            stretch_count=len(ways),
        ),
        fixes=Fixes.of(
            len(times),
            time_ms=t0 + times * 1000,
            lat=45.0,
            lon=15 + times / 8000,
            status=Status.MATCHED,
            way_id=np.array(ways)[np.searchsorted(cuts, times, "right") - 1],
            road_class=stretch["road_class"],
            p_motorway=stretch["p_motorway"],
        ),
        stretches=Stretches.of(
            len(ways),
            start_ms=t0 + cuts[:-1] * 1000,
            end_ms=t0 + cuts[1:] * 1000,
            way_id=ways,
            point_count=2,
            rival_point_count=2 * rival,
            **stretch,
        ),
        points=Points.of(
            ends.size,
            lat=np.tile([45, 45, 45.0003, 45.0003][: ends.shape[1]], len(ways)),
            lon=15 + ends.ravel() / 8000,
        ),
    )
