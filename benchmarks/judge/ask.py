"""Runs in the peers' Python: `ask PEER MAP WINDOW` reads jobs as JSON and prints their answers as JSON.

A job is ([(vehicle, time, lat, lon), ...], sigma). With a window, each fix is answered live, by matching
that many fixes up to it.
"""

import json
import sys
import time
from itertools import groupby
from operator import itemgetter

from . import peers


def ways_of(peer, rows, sigma):
    peer.metres = {}
    try:
        return [way or 0 for way in peer.match(*list(map(list, zip(*rows, strict=True)))[1:], sigma)]
    except Exception:  # each peer has its own way to say "no match"
        return [0] * len(rows)


def answer(peer, table, sigma, window):
    way_ids, metres, start = [], {}, time.process_time()
    for vehicle, rows in groupby(table, itemgetter(0)):
        rows = list(rows)
        if window:
            way_ids += [
                ways_of(peer, rows[max(0, k - window) : k], sigma)[-1] for k in range(1, len(rows) + 1)
            ]
        else:
            way_ids += ways_of(peer, rows, sigma)
            metres[vehicle] = [(way or 0, length) for way, length in peer.metres.items()]
    return {"way_ids": way_ids, "metres": metres, "cpu_s": time.process_time() - start}


if __name__ == "__main__":
    matcher = peers.load(*sys.argv[1:3])
    print("\n" + json.dumps([answer(matcher, *job, int(sys.argv[3])) for job in json.load(sys.stdin)]))
