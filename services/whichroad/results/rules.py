"""What a fleet's answers depend on besides its routes, and the pieces of stretches under these rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from whichroad.errors import InputError
from whichroad.messages.observations import composed
from whichroad.messages.routes import AS_FOR_A_CAR, VehicleClass
from whichroad.results.borders import cut_at_borders
from whichroad.results.fleet import Fleet, class_named, read_fleet

if TYPE_CHECKING:
    from whichroad.results.regions import Regions

SPEED_WINDOW_S = 10  # speed is a mean over at least so long, which GPS noise hardly moves


@dataclass(frozen=True)
class Rules:
    fleet: Fleet = field(default_factory=Fleet)
    regions: "Regions | None" = None
    tolerance_kmh: float = 5
    least_speeding_s: float = 20

    def __post_init__(self) -> None:
        if not 0 <= self.tolerance_kmh <= 255:
            raise InputError("the tolerance of speeding must be 0 to 255 km/h")
        if not SPEED_WINDOW_S <= self.least_speeding_s <= 86_400:
            raise InputError(
                f"the least duration of speeding must be {SPEED_WINDOW_S} to 86,400 s: "
                "one bad fix could make a shorter one"
            )

    @classmethod
    def read(
        cls,
        vehicle_class: str = "car",
        fleet: str | PathLike[str] | Mapping[str, str] | None = None,
        regions: str | PathLike[str] | None = None,
        **speeding: float,
    ) -> Self:
        """From what users give: names of classes, and files. `speeding` sets the two fields for it."""
        if isinstance(fleet, Mapping):
            classes = {composed(str(vehicle)): class_named(name) for vehicle, name in fleet.items()}
        else:
            classes = read_fleet(Path(fleet)) if fleet else {}
        polygons = None
        if regions:
            from whichroad.results.regions import read_regions  # which alone needs shapely

            polygons = read_regions(Path(regions))
        return cls(Fleet(class_named(vehicle_class), classes), polygons, **speeding)


def as_driven(pieces: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """A `stretch_frame` for each vehicle's class, cut at borders, with the `region` of each piece."""
    pieces = for_class(pieces, rules.fleet).cast({"length_m": pl.Float64})
    if rules.regions is None or pieces.is_empty():
        return pieces.with_columns(region=pl.repeat("", len(pieces), eager=True))
    return cut_at_borders(pieces, rules.regions)


def for_class(pieces: pl.DataFrame, fleet: Fleet) -> pl.DataFrame:
    """With the `toll`, `speed_limit_kmh` and `limit_source` of each vehicle's class.

    Adds `forbidden`, to that class, and `tolls_any`, whether the way is tolled for some class.
    """
    runs = pieces["vehicle"].rle().struct.unnest()
    classes = np.fromiter(map(fleet.class_of, runs["value"].to_list()), np.uint8)
    class_bit = pl.Series(1 << classes.repeat(runs["len"]))
    pieces = pieces.with_columns(
        tolls_any=pl.col("toll") | pl.any_horizontal(pl.col("truck_toll", "bus_toll") == 1)
    )
    for number in set(classes.tolist()) - {VehicleClass.CAR}:
        name = VehicleClass(number).name.lower()
        toll, kmh, source = (pl.col(f"{name}_{rule}") for rule in ("toll", "limit_kmh", "limit_source"))
        is_its = pl.lit(class_bit == 1 << number)
        own_limit = pl.when(is_its & (source != AS_FOR_A_CAR))
        pieces = pieces.with_columns(
            toll=pl.when(is_its & (toll != AS_FOR_A_CAR)).then(toll > 0).otherwise("toll"),
            speed_limit_kmh=own_limit.then(kmh).otherwise("speed_limit_kmh"),
            limit_source=own_limit.then(source).otherwise("limit_source"),
        )
    return pieces.with_columns(forbidden=(pl.col("closed_to") & class_bit) > 0).drop(
        "closed_to", "^(truck|bus)_.*$"
    )
