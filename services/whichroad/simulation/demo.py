"""The main job on simulated drives, scored against their truth."""

import tempfile
from pathlib import Path

import numpy as np

from whichroad.apps.match import routes_of
from whichroad.apps.stages import camera_stages
from whichroad.messages.observations import Observations
from whichroad.messages.routes import RoadClass, Routes
from whichroad.models.files import scene_model
from whichroad.results import ResultOptions, ResultWriter
from whichroad.roads import open_map
from whichroad.roads.store import writing_maps
from whichroad.simulation.drives import Conditions, Truth, simulate
from whichroad.simulation.verdict import wrong_answers
from whichroad.simulation.world import write_map

SIMULATED = (
    f"Simulated: the map, the drives and the GPS error ({Conditions.gps_error_m:g} m, "
    f"a fix every {Conditions.interval_s:g} s). "
    "Real: the descriptors, of photos that the model was not trained on."
)


def demo_map_file() -> Path:
    # Written apart and then moved, since another demo may be reading it.
    with writing_maps() as maps, tempfile.TemporaryDirectory(dir=maps) as folder:
        return write_map(Path(folder) / "demo.osm").replace(maps / "demo.osm")


def run_demo(out: Path, vehicles: int, seed: int) -> list[str]:
    """Writes the results, and returns what to tell the user."""
    road_map, (seen, truth) = open_map(demo_map_file()), simulate(vehicles, seed)
    alone = next(routes_of([seen.without_views(slice(None))], {}, road_map)).output
    joined = next(routes_of([seen], camera_stages(scene_model("default")), road_map)).output
    fixed, scores = np.isfinite(seen.lat), []
    by_gps, by_camera = (wrong_answers(routes, seen, truth) for routes in (alone, joined))
    for name, routes, wrong in (("GPS alone", alone, by_gps), ("With camera", joined, by_camera)):
        errors, fixes = _errors(routes, seen[fixed], truth[fixed]), fixed.sum()
        scores.append(
            f"{name}: {errors:,} of {fixes:,} fixes on the wrong class of road ({errors / fixes:.1%}); "
            f"wrong tolls: {len(wrong.tolls):,}; false speeding alerts: {len(wrong.alerts):,}"
        )
    for theirs, ours in zip(by_gps, by_camera, strict=True):
        scores += [f"{story}. The camera gets it right" for who, story in theirs.items() if who not in ours][
            :1
        ]
    notes = (SIMULATED, ". ".join(scores) + ".")
    with ResultWriter(out, ResultOptions(notes=notes), road_map) as results:
        results.add(joined)
    return [SIMULATED, *scores, *results.summary.lines(results.options), f"Open {out / 'report.html'}"]


def _errors(routes: Routes, seen: Observations, truth: Truth) -> int:
    """Fixes left unmatched, or put on a motorway when they were off it, or the reverse."""
    on_motorway = dict(zip(zip(seen.vehicle, seen.time_ms, strict=True), truth.motorway, strict=True))
    fixes = routes.fixes
    keys = zip(routes.spans.vehicle[routes.span_of_fixes()], fixes.time_ms, strict=True)
    right = sum(
        bool(way_id) and on_motorway.get(key) == (road_class == RoadClass.MOTORWAY)
        for key, way_id, road_class in zip(keys, fixes.way_id, fixes.road_class, strict=True)
    )
    return len(seen) - int(right)
