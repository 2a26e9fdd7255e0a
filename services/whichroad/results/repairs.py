"""Whether a stream of routes is whole, or has late fixes and repairs outstanding."""

from collections import defaultdict

import numpy as np

from whichroad.messages.observations import Kind
from whichroad.messages.repairs import Job, Progress, messages_in
from whichroad.messages.routes import Routes, Status


class Outstanding:
    def __init__(self) -> None:
        self.answers = 0  # to the archive's rounds; it rises for as long as repairs move
        self._late_ms: dict[str, list[int]] = defaultdict(list)
        self._jobs: dict[str, Job] = {}

    def vehicles(self) -> set[str]:
        return {*self._jobs, *(vehicle for vehicle, times_ms in self._late_ms.items() if times_ms)}

    def add(self, routes: Routes) -> None:
        seen, late = routes.observations_as_routed(), routes.answers.status == Status.TOO_LATE
        for row in np.flatnonzero(late | (seen.kind >= Kind.ERASE)).tolist():
            vehicle = seen.vehicle[row]
            if late[row]:
                self._late_ms[vehicle].append(int(seen.time_ms[row]))
            elif seen.kind[row] == Kind.ERASE:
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
            self._late_ms[vehicle] = [
                it for it in self._late_ms[vehicle] if not job.from_ms <= it < job.until_ms
            ]
