"""What of a large result fits in a page. No choice here depends on how the rows were cut into chunks."""

import polars as pl

from whichroad.messages.routes import Evidence
from whichroad.results.lines import POINT_BYTES, Lines

_CELL_UNITS = 5_000  # about 500 m


class Heads:
    """The first rows of every vehicle: all of them, or as many for each as the budget allows."""

    def __init__(self, budget: int) -> None:
        self._budget = self._allowance = budget
        self._kept: list[pl.DataFrame] = []
        self._kept_weight = 0
        self._totals: dict[str, int] = {}

    def add(self, rows: pl.DataFrame, weight: pl.Expr) -> None:
        """`rows` follow the earlier ones in the order of vehicle and time."""
        rows = rows.with_columns(weight=weight.cast(pl.Int64))
        spent = pl.col("weight").cum_sum().over("vehicle")
        for vehicle in rows["vehicle"].head(1):
            spent += (pl.col("vehicle") == vehicle) * self._totals.get(vehicle, 0)
        rows = rows.with_columns(spent=spent)
        self._totals.update(rows.group_by("vehicle").agg(pl.col("spent").max()).rows())
        self._kept.append(rows.filter(pl.col("spent") <= self._allowance))
        self._kept_weight += int(self._kept[-1]["weight"].sum())
        while self._kept_weight > self._budget:
            self._allowance = self._allowance * 3 // 4
            self._kept = [pl.concat(self._kept).filter(pl.col("spent") <= self._allowance)]
            self._kept_weight = int(self._kept[0]["weight"].sum())

    def rows(self) -> pl.DataFrame:
        self._kept = [pl.concat(self._kept, rechunk=True)]
        return self._kept[0].drop("weight", "spent")

    def cut_vehicles(self) -> list[str]:
        """Those that have more rows than are kept."""
        return [vehicle for vehicle, total in self._totals.items() if total > self._allowance]


class DrivenRoads:
    """The whole fleet's routes with each road once.

    Of the runs on a way that start in one cell it keeps the longest, and a measured one before a guess.
    """

    def __init__(self, point_budget: int) -> None:
        self._point_budget = point_budget
        self._kept: list[pl.DataFrame] = []

    def add(self, runs: pl.DataFrame) -> None:
        runs = runs.select("way_id", "road_class", "evidence", "length_m", "line")
        runs = runs.filter(point_count("line") > 1, pl.col("evidence") != Evidence.GAP.value).with_columns(
            pl.col("evidence").replace(Evidence.CAMERA.value, Evidence.GPS.value)
        )
        lines = Lines.unpack(runs["line"])
        cells = lines.points[lines.counts.cumsum() - lines.counts] // _CELL_UNITS
        runs = pl.concat([*self._kept, runs.with_columns(north=cells[:, 0], east=cells[:, 1])])
        longest = runs.sort("road_class", "evidence", -pl.col("length_m"), maintain_order=True)
        distinct = longest.unique(["way_id", "north", "east"], keep="first", maintain_order=True)
        self._kept = [distinct.head(self._point_budget // 2)]

    def rows(self) -> pl.DataFrame:
        return self._kept[0].filter(point_count("line").cum_sum() <= self._point_budget)


def point_count(packed_line: str) -> pl.Expr:
    return pl.col(packed_line).bin.size() // POINT_BYTES
