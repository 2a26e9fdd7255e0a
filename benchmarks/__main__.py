"""python -m benchmarks [NAME...]: prints the tables of docs/benchmarks.md. `features` names all its parts."""

import os
import sys
from importlib import import_module
from itertools import chain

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
    "features.reading",
    "features.results",
    "features.python",
    "features.serve",
    "features.kafka",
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

chosen = [[it for it in NAMES + ON_REQUEST if name in (it, it.partition(".")[0])] for name in sys.argv[1:]]
if not all(chosen):
    sys.exit(f"{__doc__}\nNames: {', '.join(NAMES + ON_REQUEST)}")
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
for name in chain(*chosen or [NAMES]):
    import_module(f"benchmarks.{name}").main()
