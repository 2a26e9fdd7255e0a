"""The main job on simulated drives, scored against their truth."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whichroad.apps.match import routes_of
from whichroad.apps.stages import camera_stages
from whichroad.messages.observations import Observations
from whichroad.messages.routes import RoadClass, Routes
from whichroad.models.files import scene_model
from whichroad.results import ResultOptions, ResultWriter
from whichroad.roads import RoadMap, open_map
from whichroad.roads.store import writing_maps
from whichroad.simulation.drives import Conditions, Truth, simulate
from whichroad.simulation.world import write_map

SIMULATED = (
    f"Simulated: the map, the drives and the GPS error ({Conditions.gps_error_m:g} m, "
    f"a fix every {Conditions.interval_s:g} s). "
    "Real: the descriptors, of photos that the model was not trained on."
)


@dataclass(frozen=True)
class Trial:
    routes: Routes  # with the camera
    fixes: int
    errors_with_gps: int
    errors_with_camera: int


def demo_map_file() -> Path:
    # Written apart and then moved, since another demo may be reading it.
    with writing_maps() as maps, tempfile.TemporaryDirectory(dir=maps) as folder:
        return write_map(Path(folder) / "demo.osm").replace(maps / "demo.osm")


def run_trial(road_map: RoadMap, vehicles: int, seed: int) -> Trial:
    seen, truth = simulate(vehicles, seed)
    alone = next(routes_of([seen.without_views(slice(None))], {}, road_map)).output
    joined = next(routes_of([seen], camera_stages(scene_model("default")), road_map)).output
    fixed = np.isfinite(seen.lat)
    errors = (_errors(routes, seen[fixed], truth[fixed]) for routes in (alone, joined))
    return Trial(joined, int(fixed.sum()), *errors)


def run_demo(out: Path, vehicles: int, seed: int) -> list[str]:
    """Writes the results, and returns what to tell the user."""
    road_map = open_map(demo_map_file())
    trial = run_trial(road_map, vehicles, seed)
    scores = [
        f"{name}: {errors:,} of {trial.fixes:,} fixes on the wrong class of road ({errors / trial.fixes:.1%})"
        for name, errors in (("GPS alone", trial.errors_with_gps), ("With camera", trial.errors_with_camera))
    ]
    with ResultWriter(out, ResultOptions(notes=(SIMULATED, "; ".join(scores) + ".")), road_map) as results:
        results.add(trial.routes)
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
