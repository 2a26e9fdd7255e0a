"""What a set of results comes to."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import polars as pl

from whichroad.formats.results.options import ResultOptions
from whichroad.messages.routes import Camera, RoadClass, Status


@dataclass
class Summary:
    fixes_by_vehicle: Counter[str] = field(default_factory=Counter)
    off_map_by_vehicle: Counter[str] = field(default_factory=Counter)
    statuses: Counter[Status] = field(default_factory=Counter)
    distance_mm: Counter[RoadClass] = field(default_factory=Counter)
    toll_mm: int = 0
    uncertain_mm: int = 0
    ignored_cameras: dict[str, set[Camera]] = field(default_factory=lambda: defaultdict(set))

    def add_fixes(self, fixes: pl.DataFrame) -> None:
        for vehicle, status, camera, count in fixes.group_by("vehicle", "status", "camera").len().iter_rows():
            self.fixes_by_vehicle[vehicle] += count
            self.statuses[Status(status)] += count
            if status == Status.OFF_MAP:
                self.off_map_by_vehicle[vehicle] += count
            if camera > Camera.TRUSTED:
                self.ignored_cameras[vehicle].add(Camera(camera))

    def add_mileage(self, sums: pl.DataFrame) -> None:
        for road_class, mm in sums.group_by("road_class").agg(pl.col("distance_mm").sum()).iter_rows():
            self.distance_mm[RoadClass(road_class)] += mm
        self.toll_mm += int(sums.filter("toll")["distance_mm"].sum())
        self.uncertain_mm += int(sums["uncertain_mm"].sum())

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
        return [
            f"{_counted(len(self.fixes_by_vehicle), 'vehicle')}, {matched:,} of {total:,} fixes matched"
            + (f" ({', '.join(rest)})" if rest else ""),
            f"{distance(self.distance_mm.total())} driven: {distance(self.distance_mm[RoadClass.MOTORWAY])} "
            f"on motorways, {distance(self.toll_mm)} on toll roads, {distance(self.uncertain_mm)} uncertain, "
            f"{distance(self.distance_mm[RoadClass.UNMATCHED])} unmatched",
        ]

    def warnings(self) -> list[str]:
        warnings = []
        if self.off_map_by_vehicle:
            off_map = self.off_map_by_vehicle
            warnings.append(
                f"{off_map.total():,} fixes of {_some(list(off_map))} lie off the map; "
                "use a map extract that covers them"
            )
        for camera in (Camera.FROZEN, Camera.COVERED, Camera.WRONG):
            if vehicles := [vehicle for vehicle, flags in self.ignored_cameras.items() if camera in flags]:
                warnings.append(f"the camera of {_some(vehicles)} was ignored as {camera.name.lower()}")
        return warnings


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _some(vehicles: list[str], named: int = 3) -> str:
    more = f" and {len(vehicles) - named:,} more" if len(vehicles) > named else ""
    return ", ".join(map(repr, sorted(vehicles)[:named])) + more
