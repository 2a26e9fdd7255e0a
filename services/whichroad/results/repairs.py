"""Whether a stream of routes is whole, or has late fixes and repairs outstanding."""

from collections import defaultdict
from itertools import chain

import numpy as np

from whichroad.messages.observations import Kind, Observations
from whichroad.messages.repairs import Job, Progress, messages_in
from whichroad.messages.routes import Routes, Status
from whichroad.messages.row_order import is_valid
from whichroad.messages.table import Column


class Outstanding:
    def __init__(self) -> None:
        self.answers = 0  # to the archive's rounds; it rises for as long as repairs move
        self._late_ms: dict[str, list[int]] = defaultdict(list)
        self._shared_ms: dict[str, list[int]] = defaultdict(list)  # of fixes in two places
        self._last_fixes: dict[str, list[float]] = {}  # time, latitude and longitude
        self._jobs: dict[str, Job] = {}

    def vehicles(self) -> set[str]:
        waiting = chain(self._late_ms.items(), self._shared_ms.items())
        return {*self._jobs, *(vehicle for vehicle, times_ms in waiting if times_ms)}

    def add(self, routes: Routes) -> None:
        seen, late = routes.observations_as_routed(), routes.answers.status == Status.TOO_LATE
        shared, ends_input = self._shares_a_time(seen, routes.answers.status), seen.ends_input()
        for row in np.flatnonzero(late | shared | ends_input | (seen.kind >= Kind.ERASE)).tolist():
            vehicle = seen.vehicle[row]
            if late[row]:
                self._late_ms[vehicle].append(int(seen.time_ms[row]))
            elif shared[row]:
                self._shared_ms[vehicle].append(int(seen.time_ms[row]))
            elif ends_input[row]:  # the reader of a file has done all that a repair could
                self._shared_ms.pop(vehicle, None)
            elif seen.kind[row] == Kind.ERASE:
                self._shared_ms.pop(vehicle, None)
                self._late_ms.pop(vehicle, None)
                self._jobs.pop(vehicle, None)
            else:
                for _, _, progress in messages_in(seen[row : row + 1], Progress):
                    self._hear(vehicle, progress)

    def _hear(self, vehicle: str, progress: Progress) -> None:
        self.answers += 1
        job = progress.job
        if progress.next_ms is None:
            self._jobs.pop(vehicle, None)
        elif self._jobs.get(vehicle) != job:  # it will replay all that was late before its first answer
            self._jobs[vehicle] = job
            for times_ms in (self._late_ms, self._shared_ms):
                times_ms[vehicle] = [it for it in times_ms[vehicle] if not job.from_ms <= it < job.until_ms]

    def _shares_a_time(self, seen: Observations, status: Column) -> Column:
        """Which rows were set aside for having the time of the vehicle's last fix, but another place."""
        shared, rows = np.zeros(len(seen), bool), np.flatnonzero(is_valid(seen.lat, seen.lon))
        columns = (seen.vehicle, status == Status.DUPLICATE, seen.time_ms, seen.lat, seen.lon)
        for row, vehicle, is_repeat, *fix in zip(rows, *(it[rows].tolist() for it in columns), strict=True):
            if not is_repeat:
                self._last_fixes[vehicle] = fix
            elif last := self._last_fixes.get(vehicle):
                shared[row] = last[0] == fix[0] and last != fix
        return shared
