"""Wrong toll points and false speeding on the judge's drives in corridors, and what events cost."""

import json
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import shapely
from scipy.spatial import cKDTree

import whichroad
from benchmarks import simulated
from benchmarks.judge.answers import Roads
from benchmarks.judge.network import KMH
from benchmarks.judge.simulate import EPOCH
from benchmarks.matchers import PEERS, ask_peer, map_file, match
from benchmarks.matching import RUNS
from benchmarks.measure import WHICHROAD, cpu_seconds, kept, print_table, run_command
from benchmarks.photos import Album
from whichroad.api import Match, Matcher
from whichroad.messages.routes import Fixes, LimitSource, Points, Routes, Spans, Status, Stretches
from whichroad.models.files import open_model
from whichroad.results.events import EventFinder, event_rows
from whichroad.results.frames import fix_frame, stretch_frame
from whichroad.results.rules import Rules

SURE = 0.99
HURRY = 1.25  # the judge's drivers keep the limits, so their clocks are sped up to give true speeding


@dataclass
class Judge:
    city: str
    seed: int
    roads: Roads

    @cached_property
    def truth(self) -> dict[str, pl.DataFrame]:
        """At 1 Hz, by vehicle."""
        rows = simulated.Drives(self.city, self.seed, 5, 1).truth.filter(pl.col("scenario") != "trip")
        limits = {way_id: self.roads.ways[way_id].limit_kmh for way_id in rows["way_id"].unique()}
        rows = rows.with_columns(limit_kmh=pl.col("way_id").replace_strict(limits))
        return {vehicle: own for (vehicle,), own in rows.group_by("vehicle")}

    @cached_property
    def gantries(self) -> dict[int, int]:
        return self.roads.gantries(pl.concat(self.truth.values()).filter(corridor=1)["way_id"].unique())

    @cached_property
    def map_file(self) -> Path:
        if not (path := kept(f"{self.city}-{self.seed}-gantries.osm.pbf")).exists():
            self.roads.write_with(self.gantries, path)
        return path

    @cached_property
    def passages(self) -> dict[tuple[str, int], int]:
        """The time at which each vehicle passed each gantry."""
        return {
            (vehicle, way_id): own["time"][row]
            for vehicle, own in self.truth.items()
            for way_id, row in self.roads.passed(
                self.gantries, own["way_id"].to_numpy(), self.plane(own, "true_")
            ).items()
        }

    def plane(self, rows: pl.DataFrame, prefix: str = "") -> np.ndarray:
        return rows.select(f"{prefix}lon", f"{prefix}lat").to_numpy() * self.roads.scale

    def events(self, routes: Routes) -> pl.DataFrame:
        """By our rules, but with the judge's limits, since few of the maps' own roads have one."""
        ways, way_ids = self.roads.ways, routes.stretches.way_id.tolist()
        limits = np.array([ways[way].limit_kmh if way in ways else 0 for way in way_ids], np.uint8)
        signed = np.full(len(limits), LimitSource.SIGNED, np.uint8)
        stretches = routes.stretches.with_columns(speed_limit_kmh=limits, limit_source=signed)
        return pl.DataFrame(Match({}, replace(routes, stretches=stretches)).events)

    def tolls(self, track: pl.DataFrame, said: dict[tuple[str, int], float]) -> Counter[str]:
        """`said` has each passage's confidence. None can be seen before the first fix or after the last."""
        seen = (
            track.group_by("vehicle")
            .agg(pl.min("time"), end=pl.max("time"))
            .rows_by_key("vehicle", unique=True)
        )
        due = {key for key, time in self.passages.items() if seen[key[0]][0] < time < seen[key[0]][1]}
        false = said.keys() - self.passages.keys()
        sure = {key for key, confidence in said.items() if confidence > SURE}
        return Counter(
            passed=len(due),
            false=len(false),
            missed=len(due - said.keys()),
            sure=len(sure),
            sure_false=len(sure & false),
        )

    def speeding(self, events: pl.DataFrame, hurry: float = 1) -> Counter[str]:
        """An event is false if the vehicle never passed the limit of its true road by the tolerance.

        `minutes` counts the times that it was twice as far over for a minute; `found`, those with an alert.
        """
        counts, names = Counter[str](), ("vehicle", "start", "end", "confidence")
        events = events.filter(pl.col("vehicle").is_in(list(self.truth)), kind="speeding")
        for vehicle, start, end, confidence in events.select(names).cast({pl.Datetime: pl.Int64}).rows():
            during = self.truth[vehicle].filter(_hurried(hurry).is_between(start / 1000, end / 1000))
            is_false = not (3.6 * hurry * during["speed"] > during["limit_kmh"] + Rules.tolerance_kmh).any()
            is_sure = confidence > SURE
            counts.update(alerts=1, false_alerts=is_false, sure=is_sure, sure_false=is_sure and is_false)
        for vehicle, own in self.truth.items():
            is_over = 3.6 * hurry * pl.col("speed") > pl.col("limit_kmh") + 2 * Rules.tolerance_kmh
            runs = own.group_by(pl.struct(is_over, "limit_kmh").rle_id()).agg(
                over=is_over.all(), start=1000 * _hurried(hurry).min(), end=1000 * _hurried(hurry).max()
            )
            alerts = events.filter(vehicle=vehicle).select("start", "end").cast(pl.Int64).rows()
            for _, _, start, end in runs.filter("over", pl.col("end") - pl.col("start") >= 60_000).rows():
                counts.update(minutes=1, found=any(a < end and start < b for a, b in alerts))
        return counts


def _hurried(hurry: float) -> pl.Expr:
    return EPOCH + (pl.col("time") - EPOCH) / hurry


def _ours(judge: Judge, matcher: Matcher, track: pl.DataFrame, views=None, hurry: float = 1) -> Counter[str]:
    events = judge.events(match(matcher, track.with_columns(time=_hurried(hurry)), views).routes)
    ways = {judge.roads.ways[way_id].nodes[row]: way_id for way_id, row in judge.gantries.items()}
    passages = events.filter(pl.col("node_id").is_in(list(ways))).select("vehicle", "node_id", "confidence")
    said = {(vehicle, ways[node]): sure for vehicle, node, sure in passages.rows() if vehicle in judge.truth}
    return judge.tolls(track, said) + judge.speeding(events, hurry)


def _theirs(judge: Judge, track: pl.DataFrame, way_ids: list[int], metres: dict | None) -> Counter[str]:
    """A route passes a gantry if it covers over half of its way; snapping, if a fix lies on the way."""
    said, routes = {}, []
    for (vehicle,), own in track.with_columns(way_id=np.array(way_ids)).group_by("vehicle"):
        if vehicle in judge.truth:
            driven = dict(metres[vehicle]) if metres else dict.fromkeys(own["way_id"], np.inf)
            for way_id in judge.gantries.keys() & driven.keys():
                along_m = judge.roads.ways[way_id].along_m
                if driven[way_id] > min(
                    along_m[judge.gantries[way_id]], along_m[-1] - along_m[judge.gantries[way_id]]
                ):
                    said[vehicle, way_id] = 0.0
            routes.append(_as_routes(judge, vehicle, own, list(driven) if metres else []))
    counts = judge.tolls(track, said) + judge.speeding(judge.events(Routes.concat(routes)))
    del counts["sure"], counts["sure_false"]
    return counts


def _as_routes(judge: Judge, vehicle: str, fixes: pl.DataFrame, route: list[int]) -> Routes:
    """A peer's answer in our records, for our rules. The ways between two fixes share that time equally."""
    way_ids, time_ms, ways = fixes["way_id"].to_list(), fixes["time"].to_numpy() * 1000, judge.roads.ways
    places = [
        ways[way].nearest(at) if way in ways else at
        for way, at in zip(way_ids, judge.plane(fixes), strict=True)
    ]
    lon, lat = (np.array(places) / judge.roads.scale).T
    order, starts_ms, driven = {way: place for place, way in enumerate(route)}, [], []
    for leg in range(len(fixes) - 1):
        here, there = way_ids[leg : leg + 2]
        own = [here, *route[order.get(here, len(route)) + 1 : order.get(there, 0)], there]
        starts_ms += np.linspace(*time_ms[leg : leg + 2], len(own), endpoint=False).tolist()
        driven += own
    stretches = Stretches.of(
        len(driven),
        start_ms=starts_ms,
        end_ms=[*starts_ms[1:], time_ms[-1]][: len(driven)],
        way_id=driven,
        point_count=1,
    )
    status = np.where(np.array(way_ids) > 0, Status.MATCHED, Status.UNMATCHED)
    return Routes(
        spans=Spans.of(1, vehicle=vehicle, fix_count=len(fixes), stretch_count=len(driven)),
        fixes=Fixes.of(
            len(fixes),
            time_ms=time_ms,
            status=status,
            lat=fixes["lat"],
            lon=fixes["lon"],
            road_lat=lat,
            road_lon=lon,
            remaining_m=1,
        ),
        stretches=stretches,
        points=Points.of(len(driven), lat=0, lon=0),
    )


def _snapper(roads: Roads):
    points, ids = [], []
    for way_id, way in roads.ways.items():
        if way.highway in KMH:
            at = np.arange(0, way.along_m[-1] + 2, 2)
            points.append(np.column_stack([np.interp(at, way.along_m, axis) for axis in way.xy.T]))
            ids.append(np.full(len(at), way_id))
    tree, ids = cKDTree(np.concatenate(points)), np.concatenate(ids)
    return lambda places: ids[tree.query(places)[1]].tolist()


def accuracy(city: str, seeds: tuple[int, ...]) -> None:
    roads, model = Roads(map_file(city)), open_model("default")
    album, snap, totals = Album.of(model, "B"), _snapper(roads), {}

    def add(name: str, counts: Counter[str]) -> None:
        totals[name] = totals.get(name, Counter()) + counts

    for seed in seeds:
        judge, cells = Judge(city, seed, roads), simulated.cells(city, seed)
        matcher = Matcher(judge.map_file, model)
        for cell in cells:
            track, views = cell.truth.filter(pl.col("scenario") != "trip"), album.views(cell.truth, seed)
            kept_rows = (cell.truth["scenario"] != "trip").to_numpy()
            views = whichroad.Descriptors(views.codes[kept_rows], views.codebook)
            add("whichroad, camera", _ours(judge, matcher, track, views))
            add("whichroad, GPS alone", _ours(judge, matcher, track))
            add(f"whichroad, GPS alone, {HURRY}x the speed", _ours(judge, matcher, track, hurry=HURRY))
            add("nearest road", _theirs(judge, track, snap(judge.plane(track)), None))
        for peer in PEERS:
            found = ask_peer(peer, city, [(cell.truth, cell.sigma) for cell in cells])
            for cell, answer in zip(cells, found, strict=True):
                add(peer, _theirs(judge, cell.truth, answer["way_ids"], answer["metres"]))
    names = ("passed", "false", "missed", "alerts", "false_alerts", "minutes", "found", "sure", "sure_false")
    rows = [[name, *(counts[each] for each in names)] for name, counts in totals.items()]
    print_table(f"{city}, the ten cells, seeds {seeds}", ["", *names], rows)


def _write_regions(path: Path, bounds) -> None:
    """Fifty cells that tile the map, with shared borders that wind, and about 5,000 points each."""
    south, west, north, east = bounds
    area = shapely.box(west, south, east, north).buffer(0.01)
    seeds = np.random.default_rng(1).uniform((west, south), (east, north), (50, 2))
    cells = shapely.intersection(
        shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=area)), area
    )
    cells = shapely.segmentize(cells, shapely.length(cells).mean() / 5000)
    cells = shapely.transform(cells, lambda at: at + 0.0005 * np.sin(900 * at[:, ::-1]))
    features = [
        {"type": "Feature", "properties": {"name": f"region {k}"}, "geometry": cell.__geo_interface__}
        for k, cell in enumerate(cells)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def cost(city: str, folder: Path) -> None:
    """`match` always finds events, so their own time is taken off to give what it costs without them."""
    matcher, regions, rows = Matcher(map_file(city)), folder / "regions.json", []
    _write_regions(regions, matcher.road_map.bounds)
    for step, copies in ((1, 10), (10, 40), (60, 100)):
        one = simulated.Drives(city, RUNS[city][0], 15, step).truth.select("vehicle", "time", "lat", "lon")
        track = pl.concat(one.with_columns(pl.col("vehicle") + f"-{k}") for k in range(copies))
        track.write_csv(folder / "track.csv")
        routes = match(matcher, track).routes
        frames = [frame(routes).sort("vehicle", "time_ms") for frame in (fix_frame, stretch_frame)]
        events_s = cpu_seconds(lambda frames=frames: event_rows(EventFinder(Rules()).add(*frames, last=True)))
        command = [*WHICHROAD, "match", map_file(city), folder / "track.csv", "--out", folder / "out"]
        runs = [
            [run_command(command + more).cpu_s for more in ([], ["--regions", regions])] for _ in range(3)
        ]
        plain_s, regions_s = np.min(runs, axis=0).tolist()
        rows.append(
            [step, len(track), plain_s - events_s, plain_s, regions_s, regions_s / (plain_s - events_s)]
        )
    header = ["sampling (s)", "fixes", "without events", "with events", "and regions", "ratio"]
    print_table("CPU-seconds of `match`", header, rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cost("porto", Path(folder))
    for city, seeds in RUNS.items():
        accuracy(city, seeds)
