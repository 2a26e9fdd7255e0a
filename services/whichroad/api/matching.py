"""Arrays of fixes to the roads that they lie on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from whichroad.api.images import Descriptors, ModelChoice, Picture, codes_of, model_of
from whichroad.errors import InputError
from whichroad.messages.clocks import without_lag
from whichroad.messages.observations import SCENE_LABELS, UNTIMED, Kind, Observations, View, composed
from whichroad.messages.routes import Direction, Evidence, Fixes, LimitSource, RoadClass, Routes, Status
from whichroad.messages.row_order import own_times
from whichroad.messages.table import Column
from whichroad.messages.times import ROLLOVER_MS
from whichroad.messages.zones import zone_named
from whichroad.models.files import lookup_of, require_scenes
from whichroad.roads import RoadMap, open_map
from whichroad.roads.geodesy import metres_between
from whichroad.stages.classifier.stage import SceneClassifier
from whichroad.stages.reconciler import Reconciler

if TYPE_CHECKING:
    from whichroad.api.answers import Answers
    from whichroad.results.rules import Rules

_WORDS = (
    {
        name: np.array([member.name.lower() for member in kind], object)
        for name, kind in (("status", Status), ("road_class", RoadClass), ("evidence", Evidence))
    }
    | {
        name: np.array(["", *(member.name.lower() for member in kind if member)], object)
        for name, kind in (("direction", Direction), ("limit_source", LimitSource))
    }
    | {"scene": np.array(SCENE_LABELS, object)}
)
_STRETCH_COLUMNS = (
    *("vehicle", "trip", "start_ms", "end_ms", "way_id", "name", "road_class"),
    *("toll", "tunnel", "speed_limit_kmh", "length_m", "p_motorway", "evidence", "confidence"),
    *("ref", "direction", "limit_source", "region"),
)


@dataclass(frozen=True, eq=False)
class Match:
    """Each table maps column names to arrays, as pandas and polars take them."""

    fixes: dict[str, Column]  # a row for each input row, in the input's order
    routes: Routes
    rules: "Rules | None" = None

    @cached_property
    def stretches(self) -> dict[str, Column]:
        """A row for each run along one way."""
        runs = self._answers.runs().rename({"time_ms": "start_ms"})
        return _in_words({name: runs[name].to_numpy() for name in _STRETCH_COLUMNS})

    @cached_property
    def events(self) -> dict[str, Column]:
        """The rows of events.csv."""
        return self._answers.events()

    def mileage(self, day_timezone: str = "UTC") -> dict[str, Column]:
        """The rows of mileage.csv."""
        return self._answers.mileage(zone_named(day_timezone))

    def write(
        self, folder: str | PathLike[str], road_map: RoadMap | None = None, *, parquet: bool = False
    ) -> None:
        """The files of `whichroad match`. The report draws the roads of `road_map`."""
        from whichroad.results import ResultOptions, ResultWriter

        options = ResultOptions(parquet=parquet, rules=self._answers.rules)
        with ResultWriter(Path(folder), options, road_map) as results:
            results.add(self.routes)

    @cached_property
    def _answers(self) -> "Answers":
        from whichroad.api.answers import Answers  # who wants only fixes need not wait for polars

        return Answers(self.routes, self.rules)


class Matcher:
    """Keeps a map and a model open for many calls. Use one for each thread."""

    def __init__(
        self,
        road_map: str | PathLike[str] | RoadMap,
        model: ModelChoice = "default",
        rules: "Rules | None" = None,
    ) -> None:
        self.road_map = road_map if isinstance(road_map, RoadMap) else open_map(Path(road_map))
        self._model, self._rules = model, rules
        self._reconciler = Reconciler(self.road_map)

    def match(
        self,
        time: ArrayLike,
        lat: ArrayLike,
        lon: ArrayLike,
        *,
        vehicle: ArrayLike = "vehicle",
        speed_mps: ArrayLike = np.nan,
        heading: ArrayLike = np.nan,
        accuracy_m: ArrayLike = np.nan,
        views: Descriptors | Iterable[Picture | None] | None = None,
    ) -> Match:
        """`time` is epoch seconds or datetime64 in UTC. NaN is "not given". Rows may come in any order."""
        time_ms = _milliseconds(time)
        if np.shape(lat) != time_ms.shape or np.shape(lon) != time_ms.shape or time_ms.ndim != 1:
            raise InputError("time, lat and lon must be flat arrays of one length")
        try:
            names, number = _numbered(np.broadcast_to(np.asarray(vehicle, object), time_ms.shape))
            given = {"speed_mps": speed_mps, "heading_deg": heading, "accuracy_m": accuracy_m}
            rows = Observations.of(
                len(time_ms), vehicle=names[number], time_ms=time_ms, lat=lat, lon=lon, **given
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"each column must hold one value, or one for each time: {error}") from None
        if views is not None:
            rows = self._with_scenes(rows, views)
        order = np.flatnonzero(time_ms >= 0)  # a missing time is shared with nobody
        for retimed in (without_lag, own_times):
            order = order[np.lexsort((time_ms[order], number[order]))]
            time_ms[order] = retimed(number[order], time_ms[order], rows.lat[order], rows.lon[order])
        rows = rows.timed_at(time_ms)
        order = np.lexsort((rows.time_ms, number))
        ends = Observations.of(len(names), vehicle=names, kind=Kind.END)
        routes = self._reconciler(Observations.concat([rows[order], ends]), {}).output
        fixes = _fix_of_each(routes, number[order], names)[np.argsort(order)]
        offset_m = metres_between(fixes.lat, fixes.lon, fixes.road_lat, fixes.road_lon)
        columns = {"vehicle": rows.vehicle} | vars(fixes) | {"offset_m": offset_m}
        columns["speed_mps"] = np.where(fixes.speed_mps == UNTIMED, np.nan, fixes.speed_mps)
        del columns["remaining_m"]  # of a piece, which users never see
        return Match(_in_words(columns), routes, self._rules)

    def _with_scenes(self, rows: Observations, views: Descriptors | Iterable[Picture | None]) -> Observations:
        if self._model != "default":  # which may stand for another shipped model in each call
            self._model = model_of(self._model)
        model, codes = codes_of(views, self._model)
        require_scenes(model)
        if len(codes) != len(rows):
            raise InputError(
                f"{len(codes):,} views for {len(rows):,} times; give None where there is no image"
            )
        seen = codes.any(axis=1)
        rows.view[seen], rows.codebook[seen] = View.DESCRIPTOR, model.codebook.id
        rows.payload[seen] = [code.tobytes() for code in codes[seen]]
        return SceneClassifier(lookup_of(model))(rows, {}).output


def match(
    road_map: str | PathLike[str] | RoadMap,
    time: ArrayLike,
    lat: ArrayLike,
    lon: ArrayLike,
    *,
    model: ModelChoice = "default",
    rules: "Rules | None" = None,
    **columns: Any,
) -> Match:
    """`Matcher(road_map, model, rules).match(...)` in one call."""
    return Matcher(road_map, model, rules).match(time, lat, lon, **columns)


def _milliseconds(time: ArrayLike) -> Column:
    """A missing time becomes negative, which the reconciler sets aside as bad."""
    values = np.asarray(time)
    if values.dtype.kind == "M":
        return np.maximum(values.astype("datetime64[ms]").astype(np.int64), -1)
    if values.dtype.kind not in "iuf":
        raise InputError(f"time must be epoch seconds or datetime64, not {values.dtype}")
    return np.asarray(np.rint(np.nan_to_num(values, nan=-1).clip(-1, 1e14) * 1000.0).astype(np.int64))


def _numbered(vehicles: Column) -> tuple[Column, Column]:
    numbers: dict[str, int] = {}
    number = np.array([numbers.setdefault(str(name), len(numbers)) for name in vehicles.tolist()], np.int64)
    spelt: dict[str, int] = {}
    merged = np.array([spelt.setdefault(composed(name), len(spelt)) for name in numbers], np.int64)
    return np.array(list(spelt), object), merged[number]


def _fix_of_each(routes: Routes, number: Column, names: Column) -> Fixes:
    """For each sample in the order that it was given, its final fix, or the reason that it has none."""
    given, answers = routes.observations[: len(number)], routes.answers[: len(number)]
    listed = np.repeat(
        _numbered(np.append(names, routes.spans.vehicle))[1][len(names) :], routes.spans.fix_count
    )
    keys = np.append(listed + 1j * routes.fixes.time_ms, np.inf)  # complex numbers sort by vehicle, then time
    wanted = number + 1j * (given.time_ms + ROLLOVER_MS * answers.rolled_over)
    order = np.argsort(keys, kind="stable")
    row = order[np.searchsorted(keys[order], wanted)]
    placed = (keys[row] == wanted) & (answers.status < Status.DUPLICATE)
    aside = Fixes.of(len(given), time_ms=given.time_ms, lat=given.lat, lon=given.lon, status=answers.status)
    return Fixes.concat([routes.fixes, aside])[np.where(placed, row, len(listed) + np.arange(len(given)))]


def _in_words(columns: dict[str, Column]) -> dict[str, Column]:
    plain = {}
    for name, values in columns.items():
        if name.endswith("_ms") or name == "trip":
            plain[name.removesuffix("_ms")] = values.astype("datetime64[ms]")
        else:
            plain[name] = _WORDS[name][values] if name in _WORDS else values
    return plain
