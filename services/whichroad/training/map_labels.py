"""Labels for a fleet's own descriptors, from the map, wherever GPS alone is sure of the road."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from libdescriptor.codebook import Codebook, is_blank
from libdescriptor.quantisers import Codes
from whichroad.apps.match import routes_of
from whichroad.apps.stages import camera_stages
from whichroad.messages.observations import NO_SCORE, Kind, Observations, View
from whichroad.messages.routes import RoadClass, Status
from whichroad.messages.stage import State, Step
from whichroad.messages.table import Column
from whichroad.models.files import lookup_of, own_models, require_scenes
from whichroad.results.revisions import Ledger
from whichroad.roads import RoadMap
from whichroad.stages.classifier.model import Model

HIGHWAY, LOCAL, TUNNEL, TOLL_BOOTH = "highway", "road", "tunnel", "toll_booth"

_DOUBT = 0.01  # a fix is labelled only if GPS gives the other kind of road at most this probability
_AT_BOOTH_M, _CLEAR_OF_BOOTH_M = 30, 150
_LONG_TUNNEL_M = 150  # GPS cannot say whether a frame was taken inside a shorter one
_LEAST_AGREEMENT = 0.9  # of one code's labels; a frozen camera repeats a code on all kinds of road
_VIEW_COLUMNS = pl.Schema({"vehicle": pl.String, "time_ms": pl.Int64, "code": pl.Binary})


@dataclass(frozen=True)
class Labelled:
    """Codes with their labels. Each code appears once, so no frame can be on both sides of a split."""

    codes: Codes
    labels: Column
    vehicles: Column
    trips: Column  # numbered across all vehicles
    views: int  # how many views of the model's codebook were read, labelled or not
    other_views: Counter[str]  # how many of each other codebook

    def __len__(self) -> int:
        return len(self.labels)


class _Blindfold:
    """A stage that collects the descriptors and hides their scenes, so that GPS alone decides the route."""

    def __init__(self, codebook: Codebook) -> None:
        self._codebook = codebook
        self.kept = pl.DataFrame(schema=_VIEW_COLUMNS)
        self.others: Counter[str] = Counter()

    def __call__(self, batch: Observations, state: State, /) -> Step[Observations]:
        described = (batch.kind == Kind.SAMPLE) & (batch.view >= View.DESCRIPTOR)
        ours = described & (batch.codebook == self._codebook.id)
        self.others.update(batch.codebook[described & ~ours].tolist())
        columns = [batch.vehicle[ours].tolist(), batch.time_ms[ours], batch.payload[ours].tolist()]
        views = pl.DataFrame(columns, schema=_VIEW_COLUMNS, orient="col")
        self.kept.vstack(views.filter(pl.col("code").bin.size() == self._codebook.code_bytes), in_place=True)
        blind = batch.with_columns(
            view=np.where(batch.view == View.NONE, View.NONE, View.SCENE).astype(np.uint8),
            scores=np.full_like(batch.scores, NO_SCORE),
        )
        return Step(blind)


def reader_of(
    batches: Iterator[Observations], recorded: Sequence[Model]
) -> tuple[Model, Iterator[Observations]]:
    """The recorded or shipped model for the commonest codebook among the first views, and all the batches."""
    models, passed = [*recorded, *own_models("default").values()], []
    for batch in batches:
        passed.append(batch)
        if codebooks := Counter(batch.codebook[batch.view != View.NONE].tolist()):
            return lookup_of(*models)(codebooks.most_common(1)[0][0]) or models[0], chain(passed, batches)
    return models[0], iter(passed)


def label_by_map(batches: Iterable[Observations], road_map: RoadMap, model: Model) -> Labelled:
    """Only the model's codebook is used. No classifier sways the routes, or it would confirm itself."""
    require_scenes(model)
    blindfold = _Blindfold(model.codebook)
    camera = camera_stages(lookup_of(model)) | {"classifier": blindfold}
    with closing(Ledger()) as ledger:
        for step in routes_of(batches, camera, road_map):
            ledger.add(step.output)
        places = pl.concat(_sure_places(fixes, stretches, road_map) for fixes, stretches in ledger.settled())
    rows = _one_row_per_code(blindfold.kept.join(places, on=["vehicle", "time_ms"]))
    codes = np.frombuffer(b"".join(rows["code"]), np.uint8).reshape(-1, model.codebook.code_bytes)
    seen = ~is_blank(codes)
    trips = rows.select(pl.struct("vehicle", "trip").rank("dense")).to_series()
    labels, vehicles = (rows[name].to_numpy().astype(str)[seen] for name in ("label", "vehicle"))
    return Labelled(
        codes[seen], labels, vehicles, trips.to_numpy()[seen], len(blindfold.kept), blindfold.others
    )


def _sure_places(fixes: pl.DataFrame, stretches: pl.DataFrame, road_map: RoadMap) -> pl.DataFrame:
    fixes = fixes.filter(pl.col("way_id") != 0)
    way_id, p_motorway, status = (fixes[name].to_numpy() for name in ("way_id", "p_motorway", "status"))
    on_motorway = fixes["road_class"].to_numpy() == RoadClass.MOTORWAY
    on_ferry = fixes["road_class"].to_numpy() == RoadClass.FERRY
    to_booth_m = road_map.metres_to_toll_booth(fixes["road_lat"].to_numpy(), fixes["road_lon"].to_numpy())
    tunnels = stretches.filter("tunnel").group_by("way_id", "vehicle", "trip").agg(pl.col("length_m").sum())
    long_tunnels = tunnels.filter(pl.col("length_m") >= _LONG_TUNNEL_M)["way_id"].to_numpy()
    sure = np.where(on_motorway, p_motorway >= 1 - _DOUBT, p_motorway <= _DOUBT) & ~on_ferry
    rules = [
        (~sure, ""),
        (np.isin(way_id, long_tunnels), TUNNEL),
        (road_map.is_tunnel(way_id) | (status != Status.MATCHED), ""),
        (to_booth_m <= _AT_BOOTH_M, TOLL_BOOTH),
        (to_booth_m <= _CLEAR_OF_BOOTH_M, ""),
        (on_motorway, HIGHWAY),
        (road_map.may_look_like_highway(way_id), ""),
    ]
    labels = np.select([holds for holds, _ in rules], [label for _, label in rules], LOCAL)
    # A standing vehicle sees one scene over and over, which would outweigh all the others.
    moved = pl.any_horizontal(pl.col("road_lat", "road_lon").diff().fill_null(1) != 0)
    places = fixes.with_columns(label=pl.Series(labels, dtype=pl.String))
    return places.filter(moved, pl.col("label") != "").select("vehicle", "trip", "time_ms", "label")


def _one_row_per_code(rows: pl.DataFrame) -> pl.DataFrame:
    agreement = pl.len().over("code", "label") / pl.len().over("code")
    agreed = rows.filter(agreement >= _LEAST_AGREEMENT).sort("vehicle", "time_ms", "code")
    return agreed.unique("code", keep="first", maintain_order=True)
