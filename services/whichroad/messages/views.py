"""What the three camera stages share: refine the views that they can, and drop and report the rest."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from whichroad.messages.observations import Observations, View
from whichroad.messages.stage import Reject, Step

T = TypeVar("T")
RowNumbers = NDArray[np.intp]


class Refinement:
    """One batch on its way through a camera stage. Rows keep their order, and every fix travels on."""

    def __init__(self, batch: Observations) -> None:
        self._batch = batch
        self._changed: dict[str, NDArray[Any]] = {}
        self._refused: dict[int, Reject] = {}

    def by_codebook(self, view: View, lookup: Callable[[str], T | None]) -> Iterator[tuple[T, RowNumbers]]:
        """The rows that hold `view`, by what `lookup` has for their codebook. Its errors pass through."""
        groups: dict[str, list[int]] = {}
        rows = np.flatnonzero(self._batch.view == view)
        for row, name in zip(rows.tolist(), self._batch.codebook[rows].tolist(), strict=True):
            groups.setdefault(name, []).append(row)
        for name, members in groups.items():
            # A frame with no codebook gets the default one. Features and descriptors must name theirs.
            found = lookup(name) if name or view == View.FRAME else None
            if found is not None:
                yield found, np.array(members, np.intp)
                continue
            for row in members:
                detail = f"no model here reads codebook {name[:64]}" if name else "the view names no codebook"
                self.refuse(row, "unknown_codebook", detail)

    def payloads(self, rows: RowNumbers, size: int) -> tuple[RowNumbers, NDArray[np.uint8]]:
        """The rows whose payload has `size` bytes, and those bytes. The rest are refused."""
        sizes = np.array([len(payload or b"") for payload in self._batch.payload[rows].tolist()])
        for row, wrong in zip(rows[sizes != size].tolist(), sizes[sizes != size].tolist(), strict=True):
            self.refuse(row, "corrupt_view", f"the view has {wrong} bytes, but its codebook makes {size}")
        rows = rows[sizes == size]
        return rows, np.frombuffer(b"".join(self._batch.payload[rows].tolist()), np.uint8).reshape(-1, size)

    def set(self, rows: RowNumbers | int, **columns: Any) -> None:
        for name, values in columns.items():
            if name not in self._changed:
                self._changed[name] = getattr(self._batch, name).copy()
            self._changed[name][rows] = values

    def refuse(self, row: int, reason: str, detail: str) -> None:
        self._refused[row] = Reject(reason, detail, self._batch[np.array([row])])

    def step(self) -> Step[Observations]:
        output = self._batch.with_columns(**self._changed) if self._changed else self._batch
        refused = sorted(self._refused)
        if refused:
            output = output.without_views(np.array(refused))
        return Step(output, rejects=[self._refused[row] for row in refused])
