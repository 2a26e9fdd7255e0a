"""What a set of results comes to."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import polars as pl

from whichroad.messages.routes import Camera, RoadClass, Status
from whichroad.results.events import EventKind
from whichroad.results.mileage import MILLIMETRES
from whichroad.results.options import ResultOptions
from whichroad.results.rules import Rules
from whichroad.results.text import names_of
from whichroad.roads import RoadMap


@dataclass
class Summary:
    fixes_by_vehicle: Counter[str] = field(default_factory=Counter)
    by_vehicle: dict[Status, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    statuses: Counter[Status] = field(default_factory=Counter)
    distance_mm: Counter[RoadClass] = field(default_factory=Counter)
    first_off_map: tuple[float, float] = (0, 0)  # latitude and longitude
    toll_mm: int = 0
    parts_mm: Counter[str] = field(default_factory=Counter)  # by the names of MILLIMETRES
    ignored_cameras: dict[str, set[Camera]] = field(default_factory=lambda: defaultdict(set))
    events: Counter[str] = field(default_factory=Counter)  # by kind
    in_regions_mm: int = 0

    def add_events(self, rows: pl.DataFrame) -> None:
        self.events.update(dict(rows["kind"].value_counts().iter_rows()))

    def add_fixes(self, fixes: pl.DataFrame) -> None:
        if not self.statuses[Status.OFF_MAP]:
            for position in fixes.filter(status=Status.OFF_MAP.value).select("lat", "lon").head(1).rows():
                self.first_off_map = position
        for vehicle, status, camera, count in fixes.group_by("vehicle", "status", "camera").len().iter_rows():
            self.fixes_by_vehicle[vehicle] += count
            self.statuses[Status(status)] += count
            self.by_vehicle[Status(status)][vehicle] += count
            if camera > Camera.TRUSTED:
                self.ignored_cameras[vehicle].add(Camera(camera))

    def add_mileage(self, sums: pl.DataFrame) -> None:
        for road_class, mm in sums.group_by("road_class").agg(pl.col("distance_mm").sum()).iter_rows():
            self.distance_mm[RoadClass(road_class)] += mm
        self.toll_mm += int(sums.filter("toll")["distance_mm"].sum())
        self.in_regions_mm += int(sums.filter(pl.col("region") != "")["distance_mm"].sum())
        self.parts_mm.update(sums.select(**MILLIMETRES).sum().row(0, named=True))

    def lines(self, options: ResultOptions) -> list[str]:
        """A few sentences for a terminal."""

        def distance(mm: int) -> str:
            return f"{mm / 1000 / options.metres_per_unit:,.1f} {options.units}"

        total, matched = self.statuses.total(), self.statuses[Status.MATCHED]
        rest = [
            f"{count:,} {status.name.lower()}"
            for status, count in sorted(self.statuses.items())
            if status != Status.MATCHED
        ]
        events = [f"{self.events[kind]:,} {kind}" for kind in names_of(EventKind) if self.events[kind]]
        return [
            f"{_counted(len(self.fixes_by_vehicle), 'vehicle', 'vehicles')}, "
            f"{matched:,} of {total:,} fixes matched" + (f" ({', '.join(rest)})" if rest else ""),
            f"{distance(self.distance_mm.total())} driven: {distance(self.distance_mm[RoadClass.MOTORWAY])} "
            f"on motorways, {distance(self.toll_mm)} on toll roads, "
            f"{distance(self.parts_mm['uncertain'])} uncertain, "
            f"{distance(self.parts_mm['unmatched'])} unmatched"
            + (f", {distance(gap_mm)} of gaps" if (gap_mm := self.parts_mm["gap"]) else ""),
            *[f"Events: {', '.join(events)}"] * bool(events),
        ]

    def warnings(self, rules: Rules, road_map: RoadMap | None = None) -> list[str]:
        warnings, fleet = [], rules.fleet
        if fleet.classes and (unlisted := list(self.fixes_by_vehicle.keys() - fleet.classes.keys())):
            default = fleet.default.name.lower()
            warnings.append(f"the fleet file gives no class for {_some(unlisted)}, so it is {default}")
        if rules.regions and self.distance_mm.total() and not self.in_regions_mm:
            warnings.append("no distance lies in any region; their positions must give the longitude first")
        if off_map := self.by_vehicle[Status.OFF_MAP]:
            warnings.append(
                f"{_counted(off_map.total(), 'fix', 'fixes')} of {_some(list(off_map))} "
                f"{'lies' if off_map.total() == 1 else 'lie'} off the map"
                f"{_where(*self.first_off_map, road_map)}"
            )
        for camera in (Camera.FROZEN, Camera.COVERED, Camera.WRONG):
            if vehicles := [vehicle for vehicle, flags in self.ignored_cameras.items() if camera in flags]:
                warnings.append(f"the camera of {_some(vehicles)} was ignored as {camera.name.lower()}")
        return warnings


def _where(lat: float, lon: float, road_map: RoadMap | None) -> str:
    first, remedy = f", the first at lat {lat:.3f}, lon {lon:.3f}", "use a map that covers the track"
    if road_map is None:
        return f"{first}; {remedy}"
    south, west, north, east = road_map.bounds
    if south <= lon <= north and west <= lat <= east:
        remedy = "latitude and longitude seem to be swapped; name them with --columns"
    return f"{first} (the map covers lat {south:.3f} to {north:.3f}, lon {west:.3f} to {east:.3f}); {remedy}"


def _counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"


def _some(vehicles: list[str], named: int = 3) -> str:
    more = f" and {len(vehicles) - named:,} more" if len(vehicles) > named else ""
    return ", ".join(map(repr, sorted(vehicles)[:named])) + more
