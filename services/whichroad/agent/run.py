"""The agent: one thread observes into the spool, and another delivers from it."""

import hashlib
import logging
import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from libdescriptor.codebook import Codebook
from whichroad.agent import moments
from whichroad.agent.cameras import Camera
from whichroad.agent.gps import recorded_fixes
from whichroad.agent.spool import Spool
from whichroad.agent.uplink import Uplink
from whichroad.errors import InputError
from whichroad.ingest.tracks.nmea import NmeaFix

_REPLAY_SEND_EVERY_S = 0.5

log = logging.getLogger(__name__)


@dataclass
class Agent:
    camera: Camera | None
    codebook: Codebook
    spool: Spool
    uplink: Uplink
    interval_ms: int
    stop: Event
    observations: int = 0
    views: int = 0

    def follow(self, fixes: Iterable[NmeaFix], send_every_s: float) -> None:
        """Observe as things happen, whatever becomes of the link. Stopping does not end the trip."""
        trouble = ""
        with self._delivering(send_every_s, patient=True):
            for fix in moments.sampled(fixes, self.interval_ms):
                try:
                    self._observe(fix)
                    trouble = ""
                except sqlite3.Error as error:
                    if str(error) != trouble:
                        log.error("Losing observations, as the spool cannot be written: %s", error)
                    trouble = str(error)

    def replay(self, path: Path, settings: Iterable[object]) -> None:
        """Deliver a recording as one trip. It waits for room in the spool, and so drops nothing.

        A second run with the same `settings` takes up where the first stopped.
        """
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        recording = hashlib.sha256(repr([content, self.interval_ms, *settings]).encode()).hexdigest()
        done, count, last_ms = self.spool.progress(recording), 0, 0
        fixes = moments.sampled(moments.filled(recorded_fixes(path), self.interval_ms), self.interval_ms)
        with self._delivering(_REPLAY_SEND_EVERY_S, patient=False):
            for count, fix in enumerate(fixes, 1):
                last_ms = max(last_ms, fix.time_ms)
                if not self._wait_while(self.spool.is_full):
                    return
                if count > done:
                    self._observe(fix, (recording, count))
                elif count == 1 and self.camera:
                    self.camera.frame_at(fix.time_ms)  # a video with no start time takes the first fix's
            if not count:
                raise InputError(
                    f"{path}: holds no NMEA fix; for other formats use `whichroad match` or `send`"
                )
            if done > count:
                log.info("%s was read before; give another --spool to send it again", path)
            elif self._wait_while(self.spool.is_full):
                self.spool.end_trip(last_ms, (recording, count + 1))

    @contextmanager
    def _delivering(self, every_s: float, *, patient: bool) -> Iterator[None]:
        """Ends when the spool is empty, or when `stop` is set."""
        with ThreadPoolExecutor(1) as thread:
            delivery = thread.submit(
                self.uplink.keep_delivering, self.spool, self.stop, every_s, patient=patient
            )
            delivery.add_done_callback(lambda _: self.stop.set())
            try:
                yield
                self._wait_while(self.spool.waiting)
            finally:
                self.stop.set()
        delivery.result()

    def _wait_while(self, condition: Callable[[], object]) -> bool:
        """False if the agent is to stop."""
        while condition() and not self.stop.wait(0.1):
            pass
        return not self.stop.is_set()

    def _observe(self, fix: NmeaFix, progress: tuple[str, int] | None = None) -> None:
        frame = self.camera.frame_at(fix.time_ms) if self.camera else None
        if frame is None and math.isnan(fix.lat):
            return
        self.spool.add(fix, None if frame is None else self.codebook.describe(frame), progress)
        self.observations += 1
        self.views += frame is not None
