"""What changed between two result folders."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from whichroad.errors import InputError

_LEAST_CHANGE_M = 1.0  # of one way in one trip; lengths are written to a tenth of that
_ROAD = ("vehicle", "trip", "way_id", "road_class", "toll")
_EVENT = (
    *("vehicle", "kind", "start", "end", "lat", "lon", "name", "way_id", "node_id"),
    *("distance_m", "speed_kmh", "limit_kmh", "evidence", "id"),
)
_KINDS = {
    "": pl.lit(True),
    "motorway_": pl.col("road_class") == "motorway",
    "toll_": pl.col("toll") == "true",
    "unmatched_": pl.col("road_class") == "unmatched",
}


@dataclass(frozen=True)
class Comparison:
    """`metres` has a row for each way of each trip, with its `before_m` and `after_m`."""

    metres: pl.DataFrame

    @classmethod
    def of(cls, before: Path, after: Path) -> "Comparison":
        return cls.between(_metres(before), _metres(after))

    @classmethod
    def between(cls, before: pl.DataFrame, after: pl.DataFrame) -> "Comparison":
        """Of rows with the columns of stretches.csv, where `toll` is text."""
        both = pl.concat(
            [before.rename({"length_m": "before_m"}), after.rename({"length_m": "after_m"})], how="diagonal"
        )
        by_road = both.group_by(_ROAD).agg(
            pl.col("start").min(), pl.col("name").last(), pl.col("before_m", "after_m").sum().round(1)
        )
        gain = pl.col("after_m") - pl.col("before_m")
        return cls(by_road.with_columns(gain_m=pl.when(gain.abs() >= _LEAST_CHANGE_M).then(gain)))

    def ways(self) -> pl.DataFrame:
        """The ways that a trip drove more or less of."""
        changed = self.metres.drop_nulls("gain_m").sort("vehicle", "start", *_ROAD[1:])
        return changed.select("vehicle", "trip", "start", "way_id", "name", *_ROAD[3:], "before_m", "after_m")

    def vehicles(self) -> pl.DataFrame:
        """The vehicles whose route changed, the most changed first."""
        gain = pl.col("gain_m")
        rows = self.metres.group_by("vehicle").agg(
            pl.col("start").filter(gain.is_not_null()).min().alias("first_change"),
            _km(gain.filter(gain < 0).abs()).alias("removed_km"),
            _km(gain.filter(gain > 0)).alias("added_km"),
            *(
                _km(pl.when(chosen).then(f"{side}_m")).alias(f"{kind}km_{side}")
                for kind, chosen in _KINDS.items()
                for side in ("before", "after")
            ),
        )
        changed_km = pl.col("removed_km") + pl.col("added_km")
        return rows.drop_nulls("first_change").sort(-changed_km, "vehicle")

    def summary(self) -> str:
        changed, everyone = self.vehicles(), self.metres["vehicle"].n_unique()
        total_km = self.metres.select(_km(pl.col("before_m"))).item()
        if changed.is_empty():
            return f"No route changed: {everyone:,} vehicle{'s' * (everyone != 1)}, {total_km:,.1f} km."
        sums = changed.drop("vehicle", "first_change").sum().row(0, named=True)
        net = ", ".join(
            f"{kind[:-1]} {sums[f'{kind}km_after'] - sums[f'{kind}km_before']:+,.1f} km"
            for kind in _KINDS
            if kind
        )
        return (
            f"{len(changed):,} of {everyone:,} vehicles changed: {sums['removed_km']:,.1f} of "
            f"{total_km:,.1f} km gave way to {sums['added_km']:,.1f} km of another road, class or toll "
            f"({net})."
        )


def changed_events(before: Path, after: Path) -> pl.DataFrame:
    """Rows of events.csv after `change`: removed, added, or `was` and `now` for one that differs.

    A change of confidence or of trip alone is none.
    """
    old, new = (_read(result, "events", *_EVENT, "confidence") for result in (before, after))
    sides = [
        rows.join(others, on=_EVENT, how="anti", nulls_equal=True).select(
            pl.when(pl.col("id").is_in(others["id"].implode()))
            .then(pl.lit(kept))
            .otherwise(pl.lit(alone))
            .alias("change"),
            *_EVENT,
            "confidence",
        )
        for rows, others, kept, alone in ((old, new, "was", "removed"), (new, old, "now", "added"))
    ]
    return pl.concat(sides).sort("vehicle", pl.col("start").min().over("id"), "id", maintain_order=True)


def event_summary(changes: pl.DataFrame) -> str:
    counts = changes.filter(pl.col("change") != "was").group_by("kind", "change").len().sort("kind", "change")
    parts = [f"{count:,} {kind} {change.replace('now', 'changed')}" for kind, change, count in counts.rows()]
    return f"Events: {', '.join(parts)}; --events lists them." if parts else "No event changed."


def _km(metres: pl.Expr) -> pl.Expr:
    return (metres.sum() / 1000).round(3)


def _metres(result: Path) -> pl.DataFrame:
    toll, length_m = pl.col("toll").str.to_lowercase(), pl.col("length_m").cast(pl.Float64)
    return _read(result, "stretches", *_ROAD[:4], toll, "start", "name", length_m)


def _read(result: Path, table: str, *columns: str | pl.Expr) -> pl.DataFrame:
    path = result / f"{table}.csv" if result.is_dir() else result
    remedy = "give a folder as `match`, `export` or `replay` wrote it"
    if not path.is_file():
        raise InputError(f"{path}: no such file; {remedy}")
    try:
        rows = pl.scan_csv(path, infer_schema=False, glob=False).select(columns)
        return rows.filter(pl.any_horizontal(pl.all().is_not_null())).collect()
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0].partition(";")[0]
        raise InputError(f"{path}: not a table of {table} ({cause}); {remedy}") from None
