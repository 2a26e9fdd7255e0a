"""Route mismatch on real drives with a known route.

    real thin SECONDS[,SECONDS...] TRACK.csv [SERIES]   the drives at those rates, with a series of real GPS
                                                        error added if one is named
    real score STRETCHES.csv                            mismatch by rate; columns vehicle, way_id, length_m
    real worst STRETCHES.csv                            the vehicles with the most metres wrong

A drive is thinned at up to three offsets, as the vehicles NAME-SECONDS-OFFSET. Mismatch is (metres wrongly
added + metres missed) / true metres. The first and last true ways, which were only partly driven, are left
out. A stretch on no way counts as a peer's gap does: as missed, and not also as added. A drive with no answer
is wholly missed.
"""

import collections
import math
import statistics
import sys
import zlib
from functools import cache

from .files import data_folder, read, write

OFFSETS = 3


def by_vehicle(rows):
    out = collections.defaultdict(list)
    for r in rows:
        out[r["vehicle"]].append(r)
    return out


@cache
def drives(file):
    """A file of the set by drive, without the `slow` part, which is probably walks and rides."""
    folder = data_folder() / "real-drives"
    driven = {r["vehicle"] for r in read(folder / "vehicles.csv") if r["part"] != "slow"}
    return by_vehicle(r for r in read(folder / file) if r["vehicle"] in driven)


def offsets(step):
    return sorted({k * step // OFFSETS for k in range(OFFSETS)})


def thin(step):
    """Keeps the first fix of every period of `step` seconds, and the drive's first and last."""
    for name, fixes in drives("track.csv.gz").items():
        t = [int(r["time"]) - int(fixes[0]["time"]) for r in fixes]
        for offset in offsets(step):
            for i, r in enumerate(fixes):
                if i in (0, len(t) - 1) or (t[i] - offset) // step > (t[i - 1] - offset) // step:
                    place = {"lat": float(r["lat"]), "lon": float(r["lon"])}
                    yield {"vehicle": f"{name}-{step}-{offset}", "time": int(r["time"])} | place


def spoil(fixes, series):
    """Adds a real GPS error. Each vehicle replays the series, in a loop, from a start of its own."""
    rows = read(data_folder() / "gps-errors.csv")
    error = [(float(r["east_m"]), float(r["north_m"])) for r in rows if r["series"] == series]
    for r in fixes:
        east, north = error[(zlib.crc32(r["vehicle"].encode()) + r["time"]) % len(error)]
        lat, lon = r["lat"] + north / 111_132, r["lon"] + east / 111_320 / math.cos(math.radians(r["lat"]))
        yield r | {"lat": round(lat, 6), "lon": round(lon, 6)}


def track(step, series=None):
    return list(spoil(thin(step), series) if series else thin(step))


def errors(stretches, step):
    """{vehicle: (true metres, {way: metres added, or missed if negative})}"""
    driven, out = by_vehicle(stretches), {}
    for name, route in drives("route.csv").items():
        for vehicle in (f"{name}-{step}-{offset}" for offset in offsets(step)):
            metres, left_out = collections.Counter(), {0, int(route[0]["way_id"]), int(route[-1]["way_id"])}
            for sign, rows in ((1, driven[vehicle]), (-1, route)):
                for r in rows:
                    if (way := int(r["way_id"] or 0)) not in left_out:
                        metres[way] += sign * float(r["length_m"])
            out[vehicle] = sum(float(r["length_m"]) for r in route), metres
    return out


def mismatch(stretches, step, is_wanted=bool):
    """In percent: of all wanted drives together, and of the median drive."""
    wrong, true = collections.Counter(), collections.Counter()
    for vehicle, (length, metres) in errors(stretches, step).items():
        if is_wanted(name := vehicle.split("-")[0]):
            wrong[name] += sum(map(abs, metres.values()))
            true[name] += length
    return 100 * wrong.total() / true.total(), 100 * statistics.median(wrong[n] / true[n] for n in true)


def steps_in(stretches):
    return sorted({int(r["vehicle"].split("-")[1]) for r in stretches})


def print_worst(stretches):
    rows = [
        (sum(m for m in metres.values() if m > 0), -sum(m for m in metres.values() if m < 0), true, vehicle)
        for step in steps_in(stretches)
        for vehicle, (true, metres) in errors(stretches, step).items()
    ]
    for added, missed, true, vehicle in sorted(rows, key=lambda r: -r[0] - r[1])[:40]:
        print(f"{vehicle:12} added {added:6.0f} m, missed {missed:6.0f} m, of {true:.0f} m")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["thin", steps, target, *series]:
            write(target, (r for step in steps.split(",") for r in track(int(step), *series)))
        case ["score", path]:
            found = read(path)
            for step in steps_in(found):
                print("{} s: {:.2f}% (median drive {:.2f}%)".format(step, *mismatch(found, step)))
        case ["worst", path]:
            print_worst(read(path))
        case _:
            sys.exit(__doc__)
