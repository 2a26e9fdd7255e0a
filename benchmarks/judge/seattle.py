"""Route mismatch on Newson and Krumm's real Seattle drive.

    seattle thin SECONDS TRACK.csv   the drive at that rate, at up to five offsets, each as a vehicle
    seattle score STRETCHES.csv      those vehicles' mean mismatch; columns vehicle, way_id, length_m

Mismatch is (metres wrongly added + metres missed) / true metres. The first and last true edges,
which were only partly driven, are left out. A stretch on no way counts as added.
"""

import collections
import sys
from functools import cache

from .files import data_folder, read, write
from .network import Network

EDGE_ID_BASE = 883_000_000_000  # a way's id in the converted map is its edge's id less this


def track(step):
    fixes = read(data_folder() / "seattle/gps.csv")
    return [
        {"vehicle": f"offset{offset}"} | {name: float(fixes[i][name]) for name in ("time", "lat", "lon")}
        for offset in sorted({k * step // 5 for k in range(5)})
        for i in sorted({0, *range(offset, len(fixes), step), len(fixes) - 1})
    ]


@cache
def truth():
    """The true route's ways in order, and every way's length."""
    folder = data_folder() / "seattle"
    lines = (folder / "ground_truth_route.txt").read_text().splitlines()[1:]
    route = [int(line.split()[0]) - EDGE_ID_BASE for line in lines if line.strip()]
    return route, {e.way: e.length for e in Network(folder / "seattle.osm.pbf").edges}


def mismatch(stretches):
    """In percent."""
    route, length = truth()
    true, ends = collections.Counter(route), {route[0], route[-1]}
    driven = collections.defaultdict(collections.Counter)
    for r in stretches:
        driven[r["vehicle"]][int(r["way_id"] or 0)] += float(r["length_m"])
    errors = [
        sum(abs(metres[w] - true[w] * length.get(w, 0)) for w in (true.keys() | metres.keys()) - ends)
        for metres in driven.values()
    ]
    return 100 * sum(errors) / len(errors) / sum(length[w] for w in route)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["thin", step, target]:
            write(target, track(int(step)))
        case ["score", path]:
            print(f"{mismatch(read(path)):.2f}% mismatch")
        case _:
            sys.exit(__doc__)
