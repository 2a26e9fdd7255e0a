"""Gathering results into the report's page."""

import base64
import json
import re
import zlib
from importlib.resources import files
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whichroad.messages.observations import SCENE_LABELS
from whichroad.messages.routes import Evidence, RoadClass, Status
from whichroad.results.lines import UNITS_PER_DEGREE, Lines
from whichroad.results.options import ResultOptions
from whichroad.results.report.background import roads_around
from whichroad.results.report.selection import DrivenRoads, Heads, point_count
from whichroad.results.summary import Summary
from whichroad.results.text import names_of
from whichroad.roads import RoadMap

MOST_VEHICLES = 5_000
FIX_BUDGET = 500_000
ROUTE_POINT_BUDGET = 2_500_000
OVERVIEW_POINT_BUDGET = 400_000
MOST_MILEAGE_ROWS = 100_000  # past this, the page adds the days up
_STRETCH_WEIGHT = 4  # in points
_MISSING = -(2**31)
_FIX_COLUMNS = ("vehicle", "time_ms", "lat", "lon", "road_lat", "road_lon", "status", "scene", "p_motorway")


class Report:
    """Takes fixes and runs in the order of vehicle and time. Totals always cover everything."""

    def __init__(self, road_map: RoadMap | None) -> None:
        self._road_map = road_map
        self._vehicles: set[str] = set()
        self._fixes, self._runs = Heads(FIX_BUDGET), Heads(ROUTE_POINT_BUDGET)
        self._driven = DrivenRoads(OVERVIEW_POINT_BUDGET)
        self._run_counts: list[pl.DataFrame] = []

    def add(self, fixes: pl.DataFrame, runs: pl.DataFrame) -> None:
        named = {*fixes["vehicle"].unique(), *runs["vehicle"].unique()}
        self._vehicles = set(sorted(self._vehicles | named)[:MOST_VEHICLES])
        listed = pl.col("vehicle") <= max(self._vehicles, default="")
        in_routes = pl.col("status") <= Status.JUMP.value
        self._fixes.add(fixes.select(_FIX_COLUMNS).filter(listed, in_routes), pl.lit(1))
        self._runs.add(runs.filter(listed), point_count("line") + point_count("rival") + _STRETCH_WEIGHT)
        self._driven.add(runs)
        contested = (point_count("rival") > 0).sum()
        self._run_counts.append(runs.group_by("vehicle").agg(runs=pl.len(), contested=contested))

    def write(self, file: IO[bytes], sums: pl.DataFrame, summary: Summary, options: ResultOptions) -> None:
        """`sums` is the mileage as `added_up` gives it."""
        names = sorted(self._vehicles)
        fixes, runs, driven = self._fixes.rows(), self._runs.rows(), self._driven.rows()
        run_counts = pl.concat(self._run_counts).group_by("vehicle").sum()
        driven_lines = Lines.unpack(driven["line"])
        positions = np.column_stack([_millionths(fixes["lat"]), _millionths(fixes["lon"])])
        roads, road_classes = roads_around(
            self._road_map, np.concatenate([driven_lines.points, positions[positions[:, 0] != _MISSING]])
        )
        road_names = runs["name"].unique(maintain_order=True)
        data = {
            "labels": {
                "roadClass": names_of(RoadClass),
                "status": names_of(Status),
                "evidence": names_of(Evidence),
                "scene": SCENE_LABELS,
                "roadName": road_names.to_list(),
            },
            "units": options.units,
            "metresPerUnit": options.metres_per_unit,
            "zone": str(options.day_zone).removeprefix("UTC") or "UTC",
            "notes": [*options.notes, *summary.warnings(options.rules, self._road_map)],
            "fleet": {
                "vehicles": len(summary.fixes_by_vehicle),
                "fixes": summary.statuses.total(),
                "matched": summary.statuses[Status.MATCHED],
                "contested": run_counts["contested"].sum(),
                "mileage": _mileage(sums, "road_class", "toll").rows(),
            },
            "vehicles": _vehicles(names, summary, fixes, runs, run_counts, sums),
            "tables": {
                "fixes": _packed(
                    second=fixes["time_ms"] // 1000,
                    lat=positions[:, 0],
                    lon=positions[:, 1],
                    roadLat=_millionths(fixes["road_lat"]),
                    roadLon=_millionths(fixes["road_lon"]),
                    status=fixes["status"],
                    scene=fixes["scene"],
                    permille=_permille(fixes["p_motorway"]),
                ),
                "runs": _packed(
                    trip=runs["trip"] // 1000,
                    start=runs["time_ms"] // 1000,
                    end=runs["end_ms"] // 1000,
                    name=runs["name"].cast(pl.Enum(road_names)).to_physical(),
                    roadClass=runs["road_class"],
                    toll=runs["toll"],
                    tunnel=runs["tunnel"],
                    metres=runs["length_m"].round(),
                    permille=_permille(runs["p_motorway"]),
                    evidence=runs["evidence"],
                ),
                "routes": _packed_lines(Lines.unpack(runs["line"])),
                "rivals": _packed_lines(Lines.unpack(runs["rival"])),
                "driven": _packed_lines(driven_lines) | _packed(roadClass=driven["road_class"]),
                "roads": _packed_lines(roads) | _packed(roadClass=road_classes),
            },
        }
        file.write(_page(data).encode())


def _vehicles(
    names: list[str],
    summary: Summary,
    fixes: pl.DataFrame,
    runs: pl.DataFrame,
    run_counts: pl.DataFrame,
    sums: pl.DataFrame,
) -> list[dict[str, Any]]:
    sums = sums.filter(pl.col("vehicle").is_in(names))
    day = pl.col("day").cast(pl.String) if len(sums) <= MOST_MILEAGE_ROWS else pl.lit("all days")
    mileage = _mileage(sums.with_columns(day=day), "vehicle", "day", "road_class", "toll").rows_by_key(
        "vehicle"
    )
    shown_fixes, shown_runs = (dict(rows["vehicle"].value_counts().rows()) for rows in (fixes, runs))
    counts = run_counts.rows_by_key("vehicle", named=True, unique=True)
    return [
        {
            "name": name,
            "fixes": summary.fixes_by_vehicle[name],
            "matched": summary.by_vehicle[Status.MATCHED][name],
            "inRoutes": sum(summary.by_vehicle[status][name] for status in Status if status <= Status.JUMP),
            "shownFixes": shown_fixes.get(name, 0),
            "shownRuns": shown_runs.get(name, 0),
            "mileage": mileage.get(name, []),
            **counts.get(name, {"runs": 0, "contested": 0}),
        }
        for name in names
    ]


def _mileage(sums: pl.DataFrame, *keys: str) -> pl.DataFrame:
    metres = (pl.col("distance_mm", "uncertain_mm").sum() + 500) // 1000
    return sums.group_by(keys).agg(metres).filter(pl.col("distance_mm") > 0).sort(keys)


def _millionths(degrees: pl.Series) -> Any:
    return (degrees * UNITS_PER_DEGREE).round().cast(pl.Int32, strict=False).fill_null(_MISSING).to_numpy()


def _permille(probability: pl.Series) -> pl.Series:
    return (probability * 1000).round().fill_nan(-1)


def _packed_lines(lines: Lines) -> dict[str, str]:
    return _packed(count=lines.counts, lat=lines.points[:, 0], lon=lines.points[:, 1])


def _packed(**columns: ArrayLike) -> dict[str, str]:
    """Each column as 32-bit differences, a plane of bytes at a time, deflated; data.js undoes it."""
    packed = {}
    for name, values in columns.items():
        steps = np.diff(np.asarray(values).astype(np.int64), prepend=0).astype("<i4")
        zigzag = (steps << 1) ^ (steps >> 31)
        planes = zigzag.view(np.uint8).reshape(-1, 4).T.tobytes()
        packed[name] = base64.b64encode(zlib.compress(planes, 1)).decode()
    return packed


def _page(data: dict[str, Any]) -> str:
    static = files("whichroad.web") / "static" / "report"

    def included(match: re.Match[str]) -> str:
        if match[1] == "data":
            return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
        return (static / match[1]).read_text("utf-8")

    return re.sub(r"/\* include (\S+) \*/", included, (static / "report.html").read_text("utf-8"))
