"""Where the data is, and CSV in and out."""

import csv
import gzip
import os
import sys
from pathlib import Path


def data_folder() -> Path:
    if "WHICHROAD_BENCH_DATA" not in os.environ:
        sys.exit("Set WHICHROAD_BENCH_DATA to the benchmark data; docs/benchmarks.md lists it.")
    return Path(os.environ["WHICHROAD_BENCH_DATA"]) / "data"


def read(path):
    with (gzip.open if str(path).endswith(".gz") else open)(
        path, "rt", newline="", encoding="utf-8-sig"
    ) as f:
        return list(csv.DictReader(f))


def write(path, rows):
    """Rows are dicts with the same keys."""
    rows = list(rows)
    with Path(path).open("w", newline="", encoding="utf-8") as f:
        out = csv.DictWriter(f, rows[0])
        out.writeheader()
        out.writerows(rows)
