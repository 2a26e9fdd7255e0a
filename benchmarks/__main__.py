"""python -m benchmarks [NAME...]: prints the tables of docs/benchmarks.md."""

import os
import sys
from importlib import import_module

NAMES = (
    "real_drives",
    "matching",
    "speed",
    "cameras",
    "hard_cases",
    "events",
    "scaling",
    "models",
    "vision",
    "commands",
    "video",
    "serving",
    "archive",
    "page",
    "fairness",
    "streams",
    "whole_path",
    "history",
)
ON_REQUEST = (
    "building",
    "soak",
)

if not set(sys.argv[1:]) <= {*NAMES, *ON_REQUEST}:
    sys.exit(f"{__doc__}\nNames: {', '.join(NAMES + ON_REQUEST)}")
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
for name in sys.argv[1:] or NAMES:
    import_module(f"benchmarks.{name}").main()
