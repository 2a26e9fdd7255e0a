"""The judge's own reading of an OSM extract: drivable edges and legal turns."""

import collections
import itertools
import math
import re
from dataclasses import dataclass

import numpy as np
import osmium
from scipy.sparse import csr_matrix

KMH = {
    "motorway": 105,
    "motorway_link": 55,
    "trunk": 80,
    "trunk_link": 45,
    "primary": 55,
    "primary_link": 40,
    "secondary": 50,
    "secondary_link": 35,
    "tertiary": 45,
    "tertiary_link": 30,
    "unclassified": 40,
    "residential": 30,
    "living_street": 12,
    "service": 15,
}


@dataclass
class Edge:
    """One direction of a way between two junctions; xy in metres."""

    way: int
    highway: str
    nodes: list
    xy: np.ndarray
    speed: float
    tunnel: bool

    def __post_init__(self):
        self.cum = np.r_[0, np.cumsum(np.hypot(*np.diff(self.xy, axis=0).T))]
        self.length = float(self.cum[-1])

    def at(self, s):
        return np.c_[np.interp(s, self.cum, self.xy[:, 0]), np.interp(s, self.cum, self.xy[:, 1])]

    def samples(self, step=10.0):
        """Evenly spaced points and their unit headings."""
        n = max(1, int(self.length / step))
        ends = self.at(np.linspace(0, self.length, n + 1))
        d = np.diff(ends, axis=0)
        return (ends[1:] + ends[:-1]) / 2, d / np.maximum(np.hypot(*d.T), 1e-9)[:, None]


class Network:
    """Directed drivable edges of an extract, in a local equirectangular plane."""

    def __init__(self, path):
        ways, self.restrictions, self.highway = [], collections.defaultdict(list), {}
        reader = osmium.FileProcessor(str(path)).with_locations()
        for o in reader.with_filter(osmium.filter.KeyFilter("highway", "restriction")):
            if o.is_way() and "highway" in o.tags:
                self.highway[o.id] = o.tags["highway"]
                if self._drivable(o.tags) and len(o.nodes) > 1 and all(n.location.valid() for n in o.nodes):
                    ways.append(
                        (o.id, dict(o.tags), [n.ref for n in o.nodes], [(n.lon, n.lat) for n in o.nodes])
                    )
            elif o.is_relation() and "restriction" in o.tags:
                m = {(x.role, x.type): x.ref for x in o.members}
                if {("from", "w"), ("via", "n"), ("to", "w")} <= m.keys():
                    only = o.tags["restriction"].startswith("only")
                    self.restrictions[m["from", "w"], m["via", "n"]].append((only, m["to", "w"]))
        middle = np.mean([w[3][0] for w in ways], axis=0)
        self.scale = np.array([111_320 * math.cos(math.radians(middle[1])), 111_132])
        # No coordinate may be negative: fastmm would stretch the edge's box to 0, which ruins its index.
        self.origin = np.min([place for w in ways for place in w[3]], axis=0)
        uses = collections.Counter(n for w in ways for n in w[2])
        self.edges = [e for w in ways for e in self._split(*w, uses)]

    @staticmethod
    def _drivable(tags):
        access = next(
            (tags[k] for k in ("motorcar", "motor_vehicle", "vehicle", "access") if k in tags), "yes"
        )
        return (
            tags["highway"] in KMH
            and access in ("yes", "permissive", "designated")
            and tags.get("area") != "yes"
            and tags.get("oneway") not in ("reversible", "alternating")
        )

    def _split(self, way, tags, nodes, lonlat, uses):
        highway, xy = tags["highway"], self.to_xy(np.array(lonlat))
        implied = highway == "motorway" or tags.get("junction") in ("roundabout", "circular")
        oneway = tags.get("oneway", "yes" if implied else "no")
        limit = re.fullmatch(r"([1-9]\d*)( ?mph)?", tags.get("maxspeed", ""))
        speed = (int(limit[1]) * (1.609 if limit[2] else 1) if limit else KMH[highway]) / 3.6
        tunnel = tags.get("tunnel") == "yes"
        cuts = [0] + [i for i in range(1, len(nodes) - 1) if uses[nodes[i]] > 1] + [len(nodes) - 1]
        for a, b in itertools.pairwise(cuts):
            if oneway != "-1":
                yield Edge(way, highway, nodes[a : b + 1], xy[a : b + 1], speed, tunnel)
            if oneway not in ("yes", "true", "1"):
                yield Edge(way, highway, nodes[a : b + 1][::-1], xy[a : b + 1][::-1], speed, tunnel)

    def to_xy(self, lonlat):
        return (lonlat - self.origin) * self.scale

    def to_lonlat(self, xy):
        return xy / self.scale + self.origin

    def turns(self, allowed):
        """Edge-to-edge matrix of legal turns among allowed edges; weight = seconds on the next edge."""
        leaving = collections.defaultdict(list)
        for i in np.flatnonzero(allowed):
            leaving[self.edges[i].nodes[0]].append(i)
        rows, cols, cost = [], [], []
        for i in np.flatnonzero(allowed):
            e = self.edges[i]
            rules = self.restrictions.get((e.way, e.nodes[-1]), ())
            for j in leaving[e.nodes[-1]]:
                f = self.edges[j]
                a, b = e.xy[-1] - e.xy[-2], f.xy[1] - f.xy[0]
                hairpin = a @ b < -0.87 * np.hypot(*a) * np.hypot(*b)
                if hairpin or any((f.way == to) != only for only, to in rules):
                    continue
                (
                    rows.append(i),
                    cols.append(j),
                    cost.append(f.length / f.speed + (2 if f.way != e.way else 0.01)),
                )
        return csr_matrix((cost, (rows, cols)), shape=(len(self.edges),) * 2)
