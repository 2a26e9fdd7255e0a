"""One input file: its text, its name in messages, and the limits on its size."""

import gzip
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl

from whichroad.errors import InputError
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.ingest.tracks.problems import Problems, quoted
from whichroad.results.text import opened_text

MAX_TEXT_BYTES = 16 * 2**30
MAX_LINE_CHARACTERS = 2**20
MAX_GZIP_RATIO = 200  # a parked vehicle's log reaches about 30
BLOCK_CHARACTERS = 2**21
NAME_THE_ZONE = "pass --timezone, such as UTC or Europe/Lisbon"


class NotATrack(InputError):
    """A file that holds no track, which is to be expected of some files in a folder."""


@dataclass
class Source:
    path: Path
    name: str  # as the user gave it
    vehicle: str  # for rows that name none
    options: ReadOptions
    problems: Problems
    on_position: Callable[[int], None] = lambda position_bytes: None
    folder: Path = Path()  # where the paths of its images start
    first_problem: str = ""
    names_images: bool = False
    _noted: set[str] = field(default_factory=set)

    def quietly(self) -> "Source":
        """For a second pass, which must count nothing twice."""
        return Source(self.path, self.name, self.vehicle, self.options, Problems())

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.name}: {cause}")

    def note_no_date(self) -> None:
        self.guess("the times have no date", "they start on 1970-01-01", "pass --date to set it")

    def guess(self, gap: str, assumed: str, remedy: str = "") -> None:
        """Notes what is assumed of times that the file leaves open, or refuses it if they would be stored."""
        if not self.options.may_guess:
            raise self.error(f"{gap}; {remedy or 'only `match` and `convert` take such a track'}")
        self.note(f"{gap}, so {assumed}" + f"; {remedy}" * bool(remedy))

    def note(self, what: str) -> None:
        if what not in self._noted:
            self._noted.add(what)
            self.problems.note(self.name, what)

    def count(self, what: str, example: str = "", count: int = 1) -> None:
        self.problems.count(self.name, what, example, count)
        cause = what.partition(": ")[2]
        self.first_problem = self.first_problem or (f"{cause} at {example}" if example else cause)

    def count_rows(self, what: str, rows: pl.DataFrame, shown: str | None = None) -> None:
        """Count `rows`, with the `line` of the first and its value in the column `shown`."""
        if len(rows):
            value = f": {quoted(str(rows[shown][0] or ''))}" if shown else ""
            self.count(what, f"{self.place(rows['line'][0])}{value}", len(rows))

    @staticmethod
    def place(line: int) -> str:
        """Formats whose lines mean nothing number their points from -1 downwards."""
        return f"line {line}" if line >= 0 else f"point {-line}"

    def chunks(self, characters: int = BLOCK_CHARACTERS) -> Generator[str, None, None]:
        """The text from its start, in pieces that may end anywhere."""
        with self._opened() as read:
            while chunk := read(characters):
                yield chunk.replace("\0", "")  # loggers pad with NUL, and so does a power cut

    def blocks(self) -> Iterator[tuple[int, pl.Series]]:
        """The lines from the start, many at a time, with the number of the first."""
        number, unfinished = 1, ""
        for chunk, following in pairwise(chain(self.chunks(), [None])):
            lines = pl.Series([f"{unfinished}{chunk}"]).str.split("\n")[0]
            too_long = (lines.str.len_chars() > MAX_LINE_CHARACTERS).arg_true()
            if len(too_long):
                limit = f"the limit of {MAX_LINE_CHARACTERS:,} characters"
                raise self.error(f"line {number + too_long[0]} is over {limit}; put each fix on its own line")
            if following is not None:
                lines, unfinished = lines[:-1], lines[-1]
            yield number, lines
            number += len(lines)

    @contextmanager
    def _opened(self) -> Iterator[Callable[[int], str]]:
        size = self.path.stat().st_size
        if size > MAX_TEXT_BYTES:
            raise self.error(f"it is over the limit of {MAX_TEXT_BYTES // 2**30} GiB; split it")
        limit = min(MAX_TEXT_BYTES, max(size * MAX_GZIP_RATIO, 16 * 2**20))

        def read(characters: int) -> str:
            chunk = text.read(characters)
            if cast(BinaryIO, text.buffer).tell() > limit:
                raise self.error(
                    f"it unpacks to over {limit:,} bytes, the limit for its size; unpack it first"
                )
            self.on_position(file.tell())
            return chunk

        try:
            with self.path.open("rb") as file, opened_text(file, self.options.encoding) as text:
                yield read
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(f"the gzip data is corrupt or cut short ({error}); copy it again") from None
        except UnicodeError as error:
            raise self.error(f"{error}; check --encoding") from None
