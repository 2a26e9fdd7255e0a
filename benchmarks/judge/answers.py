"""The judge's own tolls and limits: gantries planted beside local roads, and who truly passed them."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import osmium

from .network import KMH

_METRES_PER_DEGREE = 111_200
_PASSED_M = 3.0


@dataclass
class Way:
    highway: str
    limit_kmh: int  # as signed, or else the speed that the simulator gives its class
    is_tunnel: bool
    nodes: list
    xy: np.ndarray

    @property
    def along_m(self):
        return np.r_[0, np.cumsum(np.hypot(*np.diff(self.xy, axis=0).T))]

    def nearest(self, point):
        """The place on the way that is nearest to a point."""
        return nearest_on(self.xy, point)


class Roads:
    """Every highway of an extract, in metres on a plane."""

    def __init__(self, path):
        self.path, self.ways, self.scale = path, {}, None
        reader = osmium.FileProcessor(str(path)).with_locations()
        for way in reader.with_filter(osmium.filter.KeyFilter("highway")):
            if way.is_way() and len(way.nodes) > 1 and all(node.location.valid() for node in way.nodes):
                if self.scale is None:
                    self.scale = _METRES_PER_DEGREE * np.array([np.cos(np.radians(way.nodes[0].lat)), 1])
                limit = re.fullmatch(r"(\d+)( ?mph)?", way.tags.get("maxspeed", ""))
                self.ways[way.id] = Way(
                    way.tags["highway"],
                    round(int(limit[1]) * (1.609344 if limit[2] else 1))
                    if limit
                    else KMH.get(way.tags["highway"], 0),
                    "tunnel" in way.tags,
                    [node.ref for node in way.nodes],
                    np.array([(node.lon, node.lat) for node in way.nodes]) * self.scale,
                )

    def gantries(self, way_ids):
        """For those of the ways that are open motorway, the row of a node near the middle, if it has one."""
        found = {}
        for way_id in way_ids:
            way = self.ways[way_id]
            row = int(np.argmin(np.abs(way.along_m - way.along_m[-1] / 2)))
            if way.highway == "motorway" and not way.is_tunnel and 0 < row < len(way.nodes) - 1:
                found[way_id] = row
        return found

    def write_with(self, gantries, path: Path):
        """The extract with these gantries, which change no peer's route."""
        nodes = {self.ways[way_id].nodes[row] for way_id, row in gantries.items()}
        with osmium.SimpleWriter(str(path), overwrite=True) as out:
            for item in osmium.FileProcessor(str(self.path)):
                planted = item.is_node() and item.id in nodes
                out.add(item.replace(tags={"highway": "toll_gantry"}) if planted else item)

    def passed(self, gantries, way_ids, true_xy):
        """For a drive's truth at 1 Hz: each gantry's way that it passed, and the row at which it did."""
        passages = {}
        for way_id in gantries.keys() & set(way_ids):
            rows, place = np.flatnonzero(way_ids == way_id), self.ways[way_id].xy[gantries[way_id]]
            line = true_xy[max(rows[0] - 1, 0) : rows[-1] + 2]
            if len(line) > 1 and np.hypot(*(nearest_on(line, place) - place)) < _PASSED_M:
                passages[way_id] = int(rows[np.argmin(np.hypot(*(true_xy[rows] - place).T))])
        return passages


def nearest_on(line, point):
    starts, steps = line[:-1], np.diff(line, axis=0)
    share = np.clip(((point - starts) * steps).sum(1) / np.maximum((steps**2).sum(1), 1e-9), 0, 1)
    places = starts + share[:, None] * steps
    return places[np.argmin(np.hypot(*(places - point).T))]
