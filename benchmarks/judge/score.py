"""Score a matcher against simulate.py's truth.

    score TRUTH.csv FIXES.csv

FIXES.csv has vehicle, time (epoch seconds or ISO 8601), way_id and, optionally, p_motorway.
A fix is an error if it is put on the wrong class of road (motorway or not) or is left unmatched,
so dropping hard fixes cannot look like accuracy. Classes come from ways.csv beside TRUTH.csv.
"""

import collections
import sys
from datetime import datetime
from pathlib import Path

from .files import read


def seconds(text):
    try:
        return round(float(text))
    except ValueError:
        return round(datetime.fromisoformat(text).timestamp())


def score(truth_path, matched):
    """Counts by group (all, corridor, corridor/<scenario>); `sure` is p_motorway outside 0.01..0.99."""
    way_class = {r["way_id"]: r["class"] for r in read(Path(truth_path).with_name("ways.csv"))}
    answers = {(r["vehicle"], seconds(r["time"])): r for r in matched}
    groups = collections.defaultdict(collections.Counter)
    for r in read(truth_path):
        answer = answers.get((r["vehicle"], seconds(r["time"])), {})
        way, p = answer.get("way_id"), float(answer.get("p_motorway") or 0.5)
        sure = not 0.01 < p < 0.99
        for name in ["all"] + ["corridor", "corridor/" + r["scenario"]] * (r["corridor"] == "1"):
            groups[name].update(
                fixes=1,
                errors=int(not way or way_class.get(way, "other") != r["class"]),
                unmatched=int(not way),
                wrong_way=int(way != r["way_id"]),
                sure=int(sure),
                sure_wrong=int(sure and (p > 0.5) != (r["class"] == "motorway")),
            )
    return groups


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    columns = ["errors", "unmatched", "wrong_way", "sure", "sure_wrong"]
    print("group,fixes," + ",".join(c + "_pct" for c in columns))
    for name, c in sorted(score(sys.argv[1], read(sys.argv[2])).items()):
        print(f"{name},{c['fixes']}," + ",".join(f"{100 * c[k] / c['fixes']:.2f}" for k in columns))
