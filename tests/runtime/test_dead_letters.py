from contextlib import closing

import numpy as np

from whichroad.messages.observations import Observations
from whichroad.messages.stage import Reject, Step
from whichroad.messages.times import DAY_MS
from whichroad.runtime import log as log_module
from whichroad.runtime.clock import now_ms
from whichroad.runtime.log import Log


def reject(log, stage, vehicle, count):
    rows = Observations.of(count, vehicle=vehicle, time_ms=np.arange(count))
    log.write(stage, None, Step(None, rejects=[Reject("bad", str(k), rows[k : k + 1]) for k in range(count)]))


def test_a_flood_pushes_out_only_its_own_and_frames_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(log_module, "MAX_DEAD_LETTERS", 4)
    with closing(Log(tmp_path / "log.sqlite")) as log:
        reject(log, "classifier", "quiet", 1)
        reject(log, "extractor", "camera", 1)
        reject(log, "classifier", "flood", 50)
        kept = []
        for days in (0, 2, 8):
            log.tidy(now_ms() + days * DAY_MS)
            kept.append([f"{letter.vehicle} {letter.detail}" for letter in log.dead_letters()])
    assert kept == [["quiet 0", "camera 0", "flood 48", "flood 49"], ["quiet 0", "flood 48", "flood 49"], []]
