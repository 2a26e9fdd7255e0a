"""The reconciler's last word on a stream, found the plain way: each span replaces what it covers."""

import numpy as np

from whichroad.messages.routes import Fixes, Routes, Stretches
from whichroad.stages.reconciler import Reconciler


class Outcome:
    """For one vehicle. The stream goes through in batches of `batch_rows`, with state carried as bytes."""

    def __init__(self, town, stream, batch_rows=2000, state=None):
        self.town, self.state, self.rejects, self.largest_state = town, dict(state or {}), [], 0
        reconciler, outputs = Reconciler(town.open()), []
        for start in range(0, len(stream), batch_rows):
            step = reconciler(stream[start : start + batch_rows], self.state)
            self.state = {name: kept for name, kept in (self.state | step.state).items() if kept}
            self.largest_state = max([self.largest_state, *map(len, self.state.values())])
            self.rejects += step.rejects
            outputs.append(step.output)
        self.routes = routes = Routes.concat(outputs)
        self.fixes = _standing(routes, Fixes, routes.fixes, routes.span_of_fixes(), "time_ms")
        self.stretches = _standing(
            routes, Stretches, routes.stretches, routes.span_of_stretches(), "start_ms"
        )

    @property
    def ways(self):
        return self.town.ways_of(self.stretches.way_id)

    @property
    def metres(self):
        return float(self.stretches.length_m.sum())

    def metres_on(self, way):
        return float(self.stretches.length_m[self.stretches.way_id == self.town.way_ids.get(way, 0)].sum())


def _standing(routes, table, rows, span_of_rows, time):
    kept = table.of()
    for number, (start, end) in enumerate(zip(routes.spans.start_ms, routes.spans.end_ms, strict=True)):
        outside = (getattr(kept, time) < start) | (getattr(kept, time) >= end)
        kept = table.concat([kept[outside], rows[span_of_rows == number]])
    return kept[np.argsort(getattr(kept, time), kind="stable")]
