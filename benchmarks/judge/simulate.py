"""Simulate drives with known truth on an OSM extract.

    simulate MAP.osm.pbf OUTDIR [--corridors 20] [--trips 10] [--seed 1] [--rough]

Writes OUTDIR/s{sigma}_dt{dt}.csv (vehicle,time,lat,lon,way_id,class,corridor,scenario,
true_lat,true_lon,speed) and OUTDIR/ways.csv (way_id,class,highway). These hold the truth:
blind.py makes a matcher's input from them.

class     "motorway" (highway=motorway or motorway_link) or "other".
corridor  1 where the true position is on a motorway main line with a parallel public local
          road within 60 m, or on such a local road (headings within 25 degrees, either way).
scenario  mw_free, mw_jam (stop-and-go, about 20 km/h), local (never touches a motorway):
          one of each per corridor, with lead-in and lead-out; trip: random fastest routes.

Routes obey one-ways, access tags and via-node turn restrictions and make no U-turns. Vehicles
follow the centre line. Noise is first-order Gauss-Markov, sigma per axis, 30 s time constant.
No fix is emitted inside a tunnel edge longer than 100 m.

--rough breaks those tidy assumptions: each drive has its own time constant (8 to 90 s), its own
sigma (0.7 to 1.3 of the nominal one) and a fixed offset of about 3 m for lane and map error;
a fifth of sigma is added as white noise; and about every 3 minutes a multipath burst throws
the fixes 2 to 4 sigma aside for 3 to 15 s.

Not modelled: missing roads, parking, via-way restrictions, barriers.
"""

import argparse
import csv
import math
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import cKDTree

from .network import Network

CORRIDOR_M, CORRIDOR_DEG, MIN_CORRIDOR_M = 60.0, 25.0, 300.0
COLUMNS = (
    "vehicle",
    "time",
    "lat",
    "lon",
    "way_id",
    "class",
    "corridor",
    "scenario",
    "true_lat",
    "true_lon",
    "speed",
)
NOISE_TAU_S, EPOCH = 30.0, 1_700_000_000


def road_class(highway):
    return "motorway" if highway.startswith("motorway") else "other"


class Parallels:
    """Finds, for points with headings, a nearby parallel edge out of a fixed set."""

    def __init__(self, net, ids):
        parts = [net.edges[i].samples() for i in ids]
        self.tree = cKDTree(np.vstack([p for p, _ in parts]))
        self.heading = np.vstack([h for _, h in parts])
        self.edge = np.repeat(ids, [len(p) for p, _ in parts])

    def nearest(self, points, headings):
        """Nearest parallel edge id within CORRIDOR_M for each point, or -1."""
        out = np.full(len(points), -1)
        for k, near in enumerate(self.tree.query_ball_point(points, CORRIDOR_M)):
            near = np.array(near, dtype=int)
            near = near[np.abs(self.heading[near] @ headings[k]) > math.cos(math.radians(CORRIDOR_DEG))]
            if len(near):
                out[k] = self.edge[near[np.argmin(np.hypot(*(self.tree.data[near] - points[k]).T))]]
        return out


class Simulator:
    def __init__(self, net, seed):
        self.net, self.edges, self.rng = net, net.edges, np.random.default_rng(seed)
        highway = np.array([e.highway for e in net.edges])
        public = highway != "service"
        motorway = np.char.startswith(highway, "motorway")
        self.mainline = highway == "motorway"
        self.local = public & ~motorway & ~np.char.endswith(highway, "_link") & (highway != "trunk")
        self.all_turns, self.local_turns = net.turns(public), net.turns(public & ~motorway)
        self.by_motorway = Parallels(net, np.flatnonzero(self.mainline))
        self.by_local = Parallels(net, np.flatnonzero(self.local))
        self.middle = np.vstack([e.at([e.length / 2]) for e in net.edges])

    def corridors(self):
        """Yield (local edge chain, motorway edge beside it), at least 500 m apart, in random order."""
        beside = {}
        for i in np.flatnonzero(self.local & (self.by_motorway.tree.query(self.middle)[0] < 150)):
            hit = self.by_motorway.nearest(*self.edges[i].samples())
            if np.mean(hit >= 0) >= 0.7:
                beside[i] = hit[hit >= 0][np.sum(hit >= 0) // 2]
        chains = []
        for start in beside:
            chain = [start]
            while nxt := [
                j
                for j in self.local_turns[chain[-1]].indices
                if j in beside and self.edges[j].nodes[-1] not in {self.edges[c].nodes[0] for c in chain}
            ]:
                chain.append(max(nxt, key=lambda j: self.edges[j].length))
            chains.append((sum(self.edges[c].length for c in chain), chain))
        kept = []
        for length, chain in sorted(chains, key=lambda c: -c[0]):
            centre = self.middle[chain[len(chain) // 2]]
            if length >= MIN_CORRIDOR_M and all(
                np.hypot(*(self.middle[k] - centre).T).min() > 500 for k in kept
            ):
                kept.append(chain)
        self.corridor_count = len(kept)
        for k in self.rng.permutation(len(kept)):
            yield kept[k], beside[kept[k][len(kept[k]) // 2]]

    def _fastest(self, turns, source, low, high):
        """Fastest path from source to a random local edge low..high seconds away, or None."""
        time, previous = dijkstra(turns, indices=source, limit=high, return_predecessors=True)
        ends = np.flatnonzero((time >= low) & (time <= high) & self.local)
        if not len(ends):
            return None
        path = [self.rng.choice(ends)]
        while path[-1] != source:
            path.append(previous[path[-1]])
        return path[::-1]

    def through(self, chain, turns, low, high):
        """Extend chain at both ends into a route that visits no junction twice, or None."""
        backwards = turns.T.tocsr()
        for _ in range(30):
            head = self._fastest(backwards, chain[0], low, high)
            tail = self._fastest(turns, chain[-1], low, high)
            if head is None or tail is None:
                return None
            route = head[:0:-1] + list(chain) + tail[1:]
            if len({self.edges[i].nodes[-1] for i in route}) == len(route):
                return route
        return None

    def routes(self, n_corridors, n_trips):
        done = 0
        for chain, motorway_edge in self.corridors():
            if done == n_corridors:
                break
            local = self.through(chain, self.local_turns, 40, 120)
            motorway = self.through([motorway_edge], self.all_turns, 120, 200)
            if local and motorway:
                yield from (
                    (f"c{done}_{s}", s, r)
                    for s, r in (("local", local), ("mw_free", motorway), ("mw_jam", motorway))
                )
                done += 1
        label = connected_components(self.all_turns, connection="strong")[1]
        starts = np.flatnonzero((label == np.bincount(label).argmax()) & self.local)
        for k in range(n_trips):
            if route := self._fastest(self.all_turns, self.rng.choice(starts), 400, 800):
                yield f"t{k}", "trip", route

    def drive(self, route, jam):
        """1 Hz truth: edge id, position, speed, corridor flag."""
        edges, rng = [self.edges[i] for i in route], self.rng
        start = np.r_[0, np.cumsum([e.length for e in edges])]
        style, phase = rng.uniform(0.85, 1.05), rng.uniform(0, 2 * math.pi)
        # Jams cover the middle 2 km of the motorway part; 8% of local junctions cost a stop.
        on_motorway = np.flatnonzero(self.mainline[route])
        flagged = (
            [k for k in on_motorway if (self.by_local.nearest(*edges[k].samples(50)) >= 0).any()]
            if jam
            else []
        )
        jam_at = (
            start[flagged[len(flagged) // 2]] + edges[flagged[len(flagged) // 2]].length / 2
            if flagged
            else -1e9
        )
        stops = [
            start[k + 1] - 5
            for k in range(len(edges) - 1)
            if self.local[route[k]] and edges[k].length > 30 and rng.random() < 0.08
        ]
        s, v, wait, log = 0.0, 0.0, 0, []
        while s < start[-1]:
            k = int(np.searchsorted(start, s, side="right")) - 1
            log.append((k, s - start[k], v))
            target = edges[k].speed * style
            if k + 1 < len(edges):
                target = min(target, math.sqrt((edges[k + 1].speed * style) ** 2 + 4 * (start[k + 1] - s)))
            if self.mainline[route[k]] and abs(s - jam_at) < 1000:
                target = max(0.0, 5.5 + 6 * math.sin(len(log) / 12 + phase))
            if stops:
                target = min(target, math.sqrt(4 * max(stops[0] - s, 0)) + 0.5)
                if s >= stops[0]:
                    stops.pop(0)
                    wait = rng.integers(5, 30)
            v, wait = (0.0, wait - 1) if wait else (float(np.clip(target, v - 3.5, v + 1.5)), 0)
            s += v
        ids = np.array([route[k] for k, _, _ in log])
        xy = np.vstack([edges[k].at([o]) for k, o, _ in log])
        heading = np.vstack([np.diff(edges[k].at([o - 3, o + 3]), axis=0) for k, o, _ in log])
        heading /= np.maximum(np.hypot(*heading.T), 1e-9)[:, None]
        corridor = np.where(
            self.mainline[ids],
            self.by_local.nearest(xy, heading) >= 0,
            self.local[ids] & (self.by_motorway.nearest(xy, heading) >= 0),
        )
        return ids, xy, np.array([v for _, _, v in log]), corridor

    def unit_noise(self, n, tau=NOISE_TAU_S):
        rho = math.exp(-1 / tau)
        noise = self.rng.normal(size=(n, 2))
        for i in range(1, n):
            noise[i] = rho * noise[i - 1] + math.sqrt(1 - rho * rho) * noise[i]
        return noise

    def rough_noise(self, n, sigma):
        rng = self.rng
        sigma *= rng.uniform(0.7, 1.3)
        noise = sigma * (self.unit_noise(n, 8 * (90 / 8) ** rng.random()) + 0.2 * rng.normal(size=(n, 2)))
        for start in np.flatnonzero(rng.random(n) < 1 / 180):
            angle = rng.uniform(0, 2 * math.pi)
            noise[start : start + rng.integers(3, 16)] += (
                sigma * rng.uniform(2, 4) * np.array([math.cos(angle), math.sin(angle)])
            )
        return noise + rng.normal(scale=2.5, size=2)


def main():
    ap = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    ap.add_argument("map")
    ap.add_argument("out", type=Path)
    ap.add_argument("--corridors", type=int, default=20)
    ap.add_argument("--trips", type=int, default=10)
    ap.add_argument("--sigma", type=int, nargs="+", default=[5, 15, 30])
    ap.add_argument("--dt", type=int, nargs="+", default=[1, 10, 30, 60])
    ap.add_argument("--seed", type=int, default=1)
    ap.add_argument("--rough", action="store_true")
    args = ap.parse_args()
    net = Network(args.map)
    sim = Simulator(net, args.seed)
    drives = [
        (name, scenario, *sim.drive(route, scenario == "mw_jam"))
        for name, scenario, route in list(sim.routes(args.corridors, args.trips))
    ]
    args.out.mkdir(parents=True, exist_ok=True)
    with (args.out / "ways.csv").open("w", newline="") as f:
        csv.writer(f).writerows(
            [("way_id", "class", "highway")] + [(w, road_class(h), h) for w, h in net.highway.items()]
        )
    for sigma in args.sigma:
        noisy = [
            net.to_lonlat(
                xy + (sim.rough_noise(len(xy), sigma) if args.rough else sigma * sim.unit_noise(len(xy)))
            )
            for _, _, _, xy, _, _ in drives
        ]
        for dt in args.dt:
            with (args.out / f"s{sigma}_dt{dt}.csv").open("w", newline="") as f:
                out = csv.writer(f)
                out.writerow(COLUMNS)
                for (name, scenario, ids, xy, speed, corridor), fix in zip(drives, noisy, strict=False):
                    true = net.to_lonlat(xy)
                    for t in range(sim.rng.integers(dt), len(ids), dt):
                        e = net.edges[ids[t]]
                        if not (e.tunnel and e.length > 100):
                            out.writerow(
                                [
                                    name,
                                    EPOCH + t,
                                    f"{fix[t, 1]:.6f}",
                                    f"{fix[t, 0]:.6f}",
                                    e.way,
                                    road_class(e.highway),
                                    int(corridor[t]),
                                    scenario,
                                    f"{true[t, 1]:.6f}",
                                    f"{true[t, 0]:.6f}",
                                    f"{speed[t]:.1f}",
                                ]
                            )
    print(
        f"{sim.corridor_count} corridors on the map; {len(drives)} drives, "
        f"{sum(len(d[2]) for d in drives)} s, {sum(int(d[5].sum()) for d in drives)} s in corridors"
    )


if __name__ == "__main__":
    main()
