"""Labelled images: a folder for each class, or a CSV."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from libdescriptor.codebook import Codebook
from libdescriptor.errors import DescriptorError
from libdescriptor.frames import read_frame
from libdescriptor.quantisers import Codes
from whichroad.errors import InputError
from whichroad.ingest.footage.images import files_under
from whichroad.messages.observations import UNKNOWN_SCENE
from whichroad.runtime.process import usable_cores
from whichroad.stages.classifier.stage import plain_name
from whichroad.training.progress import Progress

T = TypeVar("T")

_IMAGES_A_CORE = 16  # at a time: Ctrl-C and the progress bar wait for them
_DELIMITERS = ",;\t"
_MAX_TITLE_LINES = 20


@dataclass(frozen=True)
class Example:
    path: Path
    labels: tuple[str, ...]  # the main one first
    group: str  # examples of one group, such as a drive, stay on one side of every split
    columns: dict[str, str] = field(default_factory=dict)
    name: str = ""  # where `path` is only a temporary file

    @property
    def shown_name(self) -> str:
        return (self.name or str(self.path)).encode(errors="replace").decode()

    @property
    def label(self) -> str:
        return self.labels[0]


def read_examples(data: Path, conditions: Sequence[str] = (), *, labelled: bool = True) -> list[Example]:
    """Conditions are `column=a,b` or `column!=a,b`, and all must hold. Raises InputError.

    Unless `labelled`, a CSV needs only paths, and its labels are not read.
    """
    if not data.exists():
        raise InputError(
            f"{data}: no such file or folder; give a folder for each class, or a CSV with path,label"
        )
    examples = _one_spelling(_from_folders(data) if data.is_dir() else _from_csv(data, labelled))
    for condition in conditions:
        examples = _select(examples, condition, data)
    if not examples:
        raise InputError(
            f"{data}: no labelled images; give a folder for each class, or a CSV with path,label"
        )
    if any(plain_name(label) == UNKNOWN_SCENE for example in examples for label in example.labels):
        raise InputError(
            f"{data}: the label {UNKNOWN_SCENE} is reserved; rename it or leave those images out"
        )
    return _merge_repeats(examples)


def map_frames(
    work: Callable[[Example, bytes], T], examples: Sequence[Example], progress: Progress
) -> Iterator[tuple[Example, T]]:
    """`work` on each example's frame, in order and on every core. A bad image is reported and skipped."""

    def attempt(example: Example) -> T | DescriptorError:
        try:
            return work(example, read_frame(example.path))
        except DescriptorError as error:
            return error

    at_a_time, blas = _IMAGES_A_CORE * usable_cores(), ThreadpoolController()
    with ThreadPoolExecutor(usable_cores()) as pool:
        for first in range(0, len(examples), at_a_time):
            part = examples[first : first + at_a_time]
            with blas.limit(limits=1):
                results = list(pool.map(attempt, part))
            progress.advance("images", first + len(part), len(examples))
            for example, result in zip(part, results, strict=True):
                if isinstance(result, DescriptorError):
                    progress.warn(f"{example.shown_name}: {result}; skipped")
                else:
                    yield example, result


def describe_examples(
    codebook: Codebook, examples: Sequence[Example], progress: Progress
) -> tuple[list[Example], Codes]:
    """The readable examples, and their codes."""
    found = list(map_frames(lambda _, frame: codebook.describe(frame), examples, progress))
    codes = np.frombuffer(b"".join(code for _, code in found), np.uint8)
    return [example for example, _ in found], codes.reshape(-1, codebook.code_bytes)


def read_lines(path: Path) -> list[str]:
    """Raises InputError."""
    try:
        return path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not text in UTF-8; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read the file ({error.strerror})") from None


def _from_folders(data: Path) -> Iterator[Example]:
    """CLASS/image or CLASS/DRIVE/image."""
    for folder in sorted(data.iterdir()):
        if folder.is_dir() and not folder.name.startswith((".", "__")):
            for path in files_under(folder):
                drive = path.relative_to(folder).parts[0] if path.parent != folder else ""
                yield Example(
                    path, (folder.name,), drive or str(path), {"label": folder.name, "drive": drive}
                )


def _from_csv(data: Path, labelled: bool) -> Iterator[Example]:
    needed = ("path", "label") if labelled else ("path",)
    try:
        for number, row in _rows(read_lines(data), data, needed):
            if empty := [name for name in needed if not row[name]]:
                raise InputError(f"{data}, line {number}: a {empty[0]} is needed; fill it or delete the row")
            path = data.parent / row["path"].replace("\\", "/")
            also = filter(None, map(str.strip, row.get("also", "").split("|")))
            labels = (row["label"], *also) if labelled else ()
            yield Example(path, labels, row.get("drive") or row.get("group") or str(path), row)
    except csv.Error:
        raise InputError(f"{data}: not a CSV file in UTF-8; save it as CSV UTF-8") from None


def _rows(lines: list[str], data: Path, needed: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    for skipped, line in enumerate(lines[:_MAX_TITLE_LINES]):
        reader = csv.reader(
            lines[skipped:], delimiter=max(_DELIMITERS, key=line.count), skipinitialspace=True
        )
        header = [plain_name(name) for name in next(reader)]
        if set(needed) <= set(header):
            break
    else:
        raise InputError(f"{data}: no header that names {' and '.join(needed)}; add one")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{data}: the column {repeated[0]} appears twice; remove one")
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells[len(header) :]):
            raise InputError(
                f"{data}, line {skipped + reader.line_num}: more cells than columns; quote any commas"
            )
        if any(cells) and list(map(plain_name, cells)) != header:
            yield (
                skipped + reader.line_num,
                dict.fromkeys(header, "") | dict(zip(header, cells, strict=False)),
            )


def _one_spelling(examples: Iterable[Example]) -> list[Example]:
    """Labels that differ only in case or separators are one class, spelled as it first appears."""
    spellings: dict[str, str] = {}
    return [
        replace(
            example, labels=tuple(spellings.setdefault(plain_name(name), name) for name in example.labels)
        )
        for example in examples
    ]


def _merge_repeats(examples: list[Example]) -> list[Example]:
    """An image listed twice is one example with both labels, so that no split can part the two."""
    merged: dict[Path, Example] = {}
    for example in examples:
        first = merged.get(example.path, example)
        merged[example.path] = replace(first, labels=tuple(dict.fromkeys(first.labels + example.labels)))
    return list(merged.values())


def _select(examples: list[Example], condition: str, data: Path) -> list[Example]:
    name, equals, listed = condition.partition("=")
    column, wanted = plain_name(name.removesuffix("!")), not name.endswith("!")
    if not equals:
        raise InputError(f"--where {condition}: expected column=value or column!=value")
    if examples and column not in examples[0].columns:
        raise InputError(
            f"{data}: --where names the column {column}; use one of {', '.join(examples[0].columns)}"
        )
    values = set(map(plain_name, listed.split(",")))
    kept = [example for example in examples if (plain_name(example.columns[column]) in values) == wanted]
    if examples and not kept:
        raise InputError(f"{data}: no row is left by --where {condition}; check its spelling")
    return kept
