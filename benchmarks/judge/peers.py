"""Adapters for the peer matchers, which run in this process.

They need Python 3.12 with pyvalhalla==3.9.1 osrm-bindings==26.10.0 fastmm==0.3.2 osmium scipy. The settings
are tuned, and each peer is told the GPS error; `default` leaves them as shipped.

A peer's match(t, lat, lon, sigma) returns a way id or None for each fix, and leaves in .metres the distance
that it reports on each way.
"""

import collections
import itertools
import json
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np

from .network import Network

WORK = Path(tempfile.gettempdir()) / "peer-graphs"


def workdir(peer, pbf):
    d = WORK / f"{peer}-{Path(pbf).parent.name}-{Path(pbf).name.split('.')[0]}"
    d.mkdir(parents=True, exist_ok=True)
    return d


def sh(*cmd):
    subprocess.run([str(c) for c in cmd], check=True, capture_output=True)


class Valhalla:
    def __init__(self, pbf, default=False, beta=20, turn=500, interpolation=50, zscale=1, radius=None):
        import valhalla

        self.lib, self.default, self.actors, d = valhalla, default, {}, workdir("valhalla", pbf)
        self.beta, self.turn, self.interpolation = beta, turn, interpolation
        self.zscale, self.radius = zscale, radius
        self.config = valhalla.get_config(tile_extract="", tile_dir=d)
        self.config = json.loads(json.dumps(self.config))  # get_config shares its nested defaults
        self.config["mjolnir"]["concurrency"] = 1
        self.config["service_limits"]["trace"]["max_shape"] = 100_000
        if not (d / "2").exists():
            (d / "c.json").write_text(json.dumps(self.config))
            sh(Path(valhalla.__file__).parent / "bin/valhalla_build_tiles", "-c", d / "c.json", pbf)

    def match(self, t, lat, lon, sigma):
        # Valhalla ignores the config's meili.auto, so these go in meili.default and in the request.
        options = (
            {}
            if self.default
            else {
                "search_radius": int(self.radius or min(100, max(50, 4 * sigma))),
                "turn_penalty_factor": self.turn,
            }
        )
        if sigma not in self.actors:
            if not self.default:
                self.config["meili"]["default"].update(
                    sigma_z=sigma * self.zscale,
                    gps_accuracy=sigma,
                    beta=self.beta,
                    breakage_distance=5000,
                    interpolation_distance=self.interpolation if sigma > 5 else 10,
                )
                self.config["meili"]["default"].update(options)
            self.actors[sigma] = self.lib.Actor(self.config)
        request = {
            "shape": [{"lat": a, "lon": o, "time": s} for s, a, o in zip(t, lat, lon, strict=False)],
            "costing": "auto",
            "shape_match": "map_snap",
            "trace_options": options,
            "filters": {
                "action": "include",
                "attributes": [
                    "edge.way_id",
                    "edge.length",
                    "matched.edge_index",
                    "matched.type",
                    "matched.distance_along_edge",
                ],
            },
        }
        r = self.actors[sigma].trace_attributes(request)
        self._trim_spurs(r)
        route, self.metres = [e["way_id"] for e in r["edges"]], collections.Counter()
        for e in r["edges"]:
            self.metres[e["way_id"]] += 1000 * e["length"]
        index = [p.get("edge_index", len(route)) for p in r["matched_points"]]  # can be absent or 2**64-1
        return [route[i] if i < len(route) else None for i in index]

    @staticmethod
    def _trim_spurs(answer):
        """Valhalla can report the whole of a side road, out and back, for a fix at its mouth.

        This cuts that to what the fixes cover.
        """
        along = collections.defaultdict(list)
        for p in answer["matched_points"]:
            along[p.get("edge_index")].append(p.get("distance_along_edge", 0))
        for i, (a, b) in enumerate(zip(answer["edges"], answer["edges"][1:], strict=False)):
            if a["way_id"] == b["way_id"] and a["length"] == b["length"] and "target_percent_along" not in a:
                a["length"] = b["length"] = a["length"] * max([0, *along[i], *(1 - d for d in along[i + 1])])


class Osrm:
    def __init__(self, pbf, default=False, rscale=1, tidy=False):
        import osmium
        import osrm

        self.lib, self.default, self.rscale, self.tidy, d = osrm, default, rscale, tidy, workdir("osrm", pbf)
        home = Path(osrm.__file__).parent
        if not (d / "m.osrm.hsgr").exists():
            (d / "m.osm.pbf").write_bytes(Path(pbf).read_bytes())
            sh(home / "bin/osrm-extract", "-t1", "-p", home / "share/profiles/car.lua", d / "m.osm.pbf")
            sh(home / "bin/osrm-contract", "-t1", d / "m.osrm")
        self.engine = osrm.OSRM(storage_config=str(d / "m.osrm"), algorithm="CH", use_shared_memory=False)
        self.way = {}  # OSRM answers in node ids
        for w in osmium.FileProcessor(str(pbf), osmium.osm.WAY).with_filter(
            osmium.filter.KeyFilter("highway")
        ):
            n = [x.ref for x in w.nodes]
            for a, b in itertools.pairwise(n):
                self.way[a, b] = self.way[b, a] = w.id

    def match(self, t, lat, lon, sigma):
        extra = (
            {}
            if self.default
            else {"radiuses": [float(sigma * self.rscale)] * len(t), "gaps": "ignore", "tidy": self.tidy}
        )
        r = self.engine.Match(
            self.lib.MatchParameters(
                coordinates=list(zip(lon, lat, strict=False)),
                timestamps=[int(s) for s in t],
                annotations=["nodes", "distance"],
                overview="false",
                generate_hints=False,
                **extra,
            )
        )
        legs, self.metres = [], collections.Counter()
        for m in r["matchings"]:
            nodes = [[int(n) for n in leg["annotation"]["nodes"]] for leg in m["legs"]]
            for n, leg in zip(nodes, m["legs"], strict=False):
                for pair, d in zip(itertools.pairwise(n), leg["annotation"]["distance"], strict=False):
                    self.metres[self.way.get(pair)] += d
            legs.append([[self.way[p] for p in itertools.pairwise(n) if p in self.way] for n in nodes])
        ways = []
        for p in r["tracepoints"]:
            if not p:
                ways.append(None)
                continue
            m, k = legs[int(p["matchings_index"])], int(p["waypoint_index"])
            ways.append(next(iter(m[k] if k < len(m) else m[-1][::-1]), None))
        return ways


class Fastmm:
    def __init__(self, pbf, default=False, reverse=4, escale=2, k=16, fastest=False):
        import fastmm

        self.lib, self.net, self.network = fastmm, Network(pbf), fastmm.Network()
        self.reverse, self.escale, self.k, self.fastest = (
            0 if default else reverse,
            1 if default else escale,
            8 if default else k,
            fastest,
        )
        for i, e in enumerate(self.net.edges):
            self.network.add_edge(
                i,
                source=e.nodes[0],
                target=e.nodes[-1],
                geom=[tuple(p) for p in e.xy.tolist()],
                speed=e.speed,
            )
        self.network.finalize()
        limit = (
            {"max_time_between_candidates": 120.0} if fastest else {"max_distance_between_candidates": 2500.0}
        )
        mode = fastmm.TransitionMode.FASTEST if fastest else fastmm.TransitionMode.SHORTEST
        self.matcher = fastmm.FastMapMatch(self.network, mode, cache_dir=workdir("fastmm", pbf), **limit)

    def match(self, t, lat, lon, sigma):
        xy = self.net.to_xy(np.c_[lon, lat]).tolist()
        r = self.matcher.match(
            self.lib.Trajectory.from_xyt_tuples([(x, y, s) for (x, y), s in zip(xy, t, strict=False)]),
            max_candidates=self.k,
            candidate_search_radius=max(50, 4 * sigma),
            gps_error=sigma * self.escale,
            reverse_tolerance=self.reverse * sigma,
            reference_speed=25.0 if self.fastest else None,
        )
        ways, self.metres = [None] * len(t), collections.Counter()
        for sub in r.subtrajectories:
            for seg in sub.segments if sub.error_code == self.lib.MatchErrorCode.SUCCESS else ():
                if w := [self.net.edges[e.edge_id].way for e in seg.edges]:
                    ways[seg.p0.trajectory_index], ways[seg.p1.trajectory_index] = w[0], w[-1]
                    for way, e in zip(w, seg.edges, strict=False):
                        if (p := e.points) and not e.reversed:
                            self.metres[way] += p[-1].edge_offset - p[0].edge_offset
        return ways


PEERS = {c.__name__.lower(): c for c in (Valhalla, Osrm, Fastmm)}


def load(spec, pbf):
    """spec: name, name:default or name:key=value,key=value"""
    warnings.simplefilter("ignore")
    name, _, options = spec.partition(":")
    options = {k: json.loads(v or "true") for k, _, v in (o.partition("=") for o in options.split(",") if o)}
    return PEERS[name](pbf, **options)
