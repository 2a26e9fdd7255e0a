"""Gathering results into the report, as the same tables that the API gives the live page."""

from typing import IO, Any

import numpy as np
import polars as pl

from whichroad.messages.routes import Evidence, RoadClass, Routes, Status
from whichroad.results.lines import Lines
from whichroad.results.mileage import added_up, mileage_rows
from whichroad.results.options import ResultOptions
from whichroad.results.report.background import roads_around
from whichroad.results.report.bundle import page_with
from whichroad.results.report.packing import packed_lines, packed_table
from whichroad.results.report.selection import DrivenRoads, Heads, point_count
from whichroad.results.summary import Summary
from whichroad.results.text import label, names_of
from whichroad.roads import RoadMap

FIX_BUDGET = 500_000
ROUTE_POINT_BUDGET = 2_500_000
OVERVIEW_POINT_BUDGET = 400_000
EVENT_BUDGET = 100_000
MOST_MILEAGE_ROWS = 100_000  # past this, the days are added up
_STRETCH_WEIGHT = 4  # in points
_FIX_COLUMNS = ("vehicle", "lat", "lon", "road_lat", "road_lon", "status", "scene", "offset_m", "speed_mps")


class Report:
    """Takes fixes, runs and events in the order of vehicle and time. Mileage always covers everything."""

    def __init__(self, road_map: RoadMap | None) -> None:
        self._road_map = road_map
        self._fixes, self._runs = Heads(FIX_BUDGET), Heads(ROUTE_POINT_BUDGET)
        self._events = Heads(EVENT_BUDGET)
        self._driven = DrivenRoads(OVERVIEW_POINT_BUDGET)
        self._made_with: set[tuple[str, str, str]] = set()  # a vehicle, a map and a model

    def note_makers(self, routes: Routes) -> None:
        self._made_with.update(zip(routes.spans.vehicle, routes.spans.map, routes.spans.model, strict=True))

    def add_fixes(self, fixes: pl.DataFrame, rows: pl.DataFrame) -> None:
        """`rows` are their `fix_rows`."""
        shown = rows.select(*_FIX_COLUMNS, time=fixes["time_ms"], trip=fixes["trip"])
        self._fixes.add(shown.filter(fixes["status"] <= Status.JUMP.value), pl.lit(1))

    def add_runs(self, runs: pl.DataFrame, rows: pl.DataFrame) -> None:
        """`rows` are their `stretch_rows`."""
        shown = rows.with_columns(runs["line"], runs["rival"], start=runs["time_ms"], end=runs["end_ms"])
        self._runs.add(shown, point_count("line") + point_count("rival") + _STRETCH_WEIGHT)
        self._driven.add(runs)

    def add_events(self, rows: pl.DataFrame) -> None:
        """Those of `event_rows`."""
        times = pl.col("start", "end").str.to_datetime("%FT%T%.3fZ", time_unit="ms").dt.epoch("ms")
        self._events.add(rows.with_columns(times), pl.lit(1))

    def write(self, file: IO[bytes], sums: pl.DataFrame, summary: Summary, options: ResultOptions) -> None:
        """`sums` is the mileage as `added_up` gives it."""
        fixes, runs, driven = self._fixes.rows(), self._runs.rows(), self._driven.rows()
        driven_lines = Lines.unpack(driven["line"])
        located = fixes.select("lat", "lon").drop_nulls()
        places = Lines.of_degrees(located["lat"].to_numpy(), located["lon"].to_numpy(), np.empty(0))
        roads, classes = roads_around(self._road_map, np.concatenate([driven_lines.points, places.points]))
        tables = {
            "vehicles": self._vehicles(summary, options),
            "trips": self._trips(fixes, runs),
            "stretches": runs.drop("line", "rival"),
            "fixes": fixes.drop("trip"),
            "events": self._events.rows(),
            "mileage": _mileage(sums, options),
            "driven": driven.select(
                road_class=label(pl.col("road_class"), names_of(RoadClass)),
                evidence=label(pl.col("evidence"), names_of(Evidence)),
            ),
            "roads": pl.DataFrame({"road_class": classes}),
        }
        lines = {
            "routes": Lines.unpack(runs["line"]),
            "runners_up": Lines.unpack(runs["rival"]),
            "driven": driven_lines,
            "roads": roads,
        }
        data = {
            "about": self._about(summary, options),
            "tables": {name: packed_table(rows) for name, rows in tables.items()},
            "lines": {name: packed_lines(each) for name, each in lines.items()},
        }
        file.write(page_with(data).encode())

    def _about(self, summary: Summary, options: ResultOptions) -> dict[str, Any]:
        rules, road_map = options.rules, self._road_map
        return {
            "map": road_map and {"id": road_map.id, "bounds": road_map.bounds, "date": road_map.date},
            "tiles": "",
            "notes": [*options.notes, *summary.warnings(rules, self._road_map)],
            "eventsAreCut": bool(self._events.cut_vehicles()),
            "rules": {
                "speeding_tolerance_kmh": rules.tolerance_kmh,
                "speeding_seconds": rules.least_speeding_s,
            },
            "fixed": {"zone": str(options.day_zone).removeprefix("UTC") or "UTC", "units": options.units},
        }

    def _vehicles(self, summary: Summary, options: ResultOptions) -> pl.DataFrame:
        """With the time at which the first of a vehicle's tables is cut short, if one is."""
        cuts: dict[str, int] = {}
        for heads, time in ((self._fixes, "time"), (self._runs, "end"), (self._events, "start")):
            last_ms = dict(heads.rows().group_by("vehicle").agg(pl.col(time).max()).rows())
            for name in heads.cut_vehicles():
                cuts[name] = min(last_ms.get(name, 1), cuts.get(name, 2**50))
        rows = [
            (name, options.rules.fleet.class_of(name).name.lower(), cuts.get(name))
            for name in sorted(summary.fixes_by_vehicle)
        ]
        return pl.DataFrame(rows, {"vehicle": pl.String, "class": pl.String, "cut": pl.Int64}, orient="row")

    def _trips(self, fixes: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
        """A trip's times are those of its route, without the gap before it, or else of its fixes."""
        driven = runs.select("vehicle", "trip", "start", "end").filter(runs["evidence"] != "gap")
        trips = pl.concat(
            rows.group_by("vehicle", "trip").agg(pl.col("start").min(), pl.col("end").max())
            for rows in (driven, fixes.select("vehicle", "trip", start="time", end="time"))
        ).unique(["vehicle", "trip"], keep="first")
        names = dict.fromkeys(["vehicle", "map", "model"], pl.String)
        makers = pl.DataFrame(sorted(self._made_with), names, orient="row").group_by("vehicle")
        each = pl.col("map", "model").replace("", None).drop_nulls().unique(maintain_order=True)
        listed = makers.agg(each.str.join(", ").replace("", None))
        return trips.join(listed, "vehicle", "left").sort("vehicle", "trip")


def _mileage(sums: pl.DataFrame, options: ResultOptions) -> pl.DataFrame:
    if len(sums) > MOST_MILEAGE_ROWS:
        sums = added_up(sums.with_columns(day=pl.lit(None, pl.Date)))
    return mileage_rows(sums, options).cast({"day": pl.String})
