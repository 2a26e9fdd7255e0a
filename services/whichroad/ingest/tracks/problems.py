"""What reading left out or had to assume, summed up for the user."""

from dataclasses import dataclass

MAX_QUOTED_CHARACTERS = 60


@dataclass
class Problem:
    what: str
    first: str  # where it was first met
    count: int = 0


class Problems:
    """One entry for each kind of problem, however many rows and files have it."""

    def __init__(self) -> None:
        self._counted: dict[str, Problem] = {}
        self._notes: dict[str, Problem] = {}

    def count(self, source: str, what: str, example: str = "", count: int = 1) -> None:
        """`what` is the effect and its cause, such as "rows skipped: unreadable time"."""
        first = f"{source}, {example}" if example else source
        self._counted.setdefault(what, Problem(what, first)).count += count

    def note(self, source: str, what: str) -> None:
        """Something that holds for a whole file."""
        self._notes.setdefault(what, Problem(what, source)).count += 1

    @property
    def counts(self) -> dict[str, int]:
        return {what: problem.count for what, problem in self._counted.items()}

    def lines(self) -> list[str]:
        notes = [
            f"{note.first}{f' and {note.count - 1:,} more' if note.count > 1 else ''}: {note.what}"
            for note in self._notes.values()
        ]
        return notes + [_counted_line(problem) for problem in self._counted.values()]


def _counted_line(problem: Problem) -> str:
    if problem.count > 1:
        return f"{problem.count:,} {problem.what} (first: {problem.first})"
    plural, rest = problem.what.split(" ", 1)
    return f"1 {'fix' if plural == 'fixes' else plural.removesuffix('s')} {rest} ({problem.first})"


def quoted(text: str) -> str:
    """A file's text made fit for a one-line message: short, and with control characters escaped."""
    return repr(text if len(text) <= MAX_QUOTED_CHARACTERS else text[:MAX_QUOTED_CHARACTERS] + "...")
