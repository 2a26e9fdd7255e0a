"""How training tells its caller where it is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    advance: Callable[[str, int, int], object] = lambda phase, done, total: None
    warn: Callable[[str], object] = lambda line: None

    def over(self, phase: str, items: Sequence[T]) -> Iterator[T]:
        for done, item in enumerate(items):
            self.advance(phase, done, len(items))
            yield item
        self.advance(phase, len(items), len(items))


QUIET = Progress()
