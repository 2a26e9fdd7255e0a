import numpy as np
import polars as pl
import pytest

from whichroad.results.spill import Spill, in_order


def shuffled(rows, vehicles, seed=0):
    rng = np.random.default_rng(seed)
    names = [f"vån {number}" for number in rng.integers(vehicles, size=rows)]
    return pl.DataFrame({"vehicle": names, "time_ms": rng.integers(300, size=rows), "row": np.arange(rows)})


def spilled(frame, folder, run_rows):
    spill = Spill(folder, run_rows)
    for part in frame.iter_slices(170):
        spill.add(part)
    return spill


@pytest.mark.parametrize("vehicles", [1, 40])
@pytest.mark.parametrize("run_rows", [640, 10_000])
def test_rows_come_back_as_from_a_stable_sort(tmp_path, vehicles, run_rows):
    frame = shuffled(3000, vehicles)
    chunks = [chunk for (chunk,) in in_order(spilled(frame, tmp_path, run_rows))]
    assert pl.concat(chunks).equals(frame.sort("vehicle", "time_ms", "row"))
    assert max(map(len, chunks)) < 1.5 * run_rows
    assert not list(tmp_path.iterdir())


def test_a_key_falls_in_the_same_chunk_of_every_spill(tmp_path):
    spills = spilled(shuffled(3000, 5), tmp_path, 640), spilled(shuffled(200, 5, seed=1), tmp_path, 640)
    keys = [set(pl.concat(chunks).select("vehicle", "time_ms").rows()) for chunks in in_order(*spills)]
    assert len(keys) > 3
    assert sum(map(len, keys)) == len(set().union(*keys))
