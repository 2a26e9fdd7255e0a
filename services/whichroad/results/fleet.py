"""Which vehicles are cars, trucks and buses, and the file that says so."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from whichroad.errors import InputError
from whichroad.messages.observations import check_vehicle
from whichroad.messages.routes import VehicleClass
from whichroad.results.text import as_typed, read_text

MAX_FLEET_CHARACTERS = 2**28
_REMEDY = "give a CSV with the columns vehicle and class"
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Fleet:
    default: VehicleClass = VehicleClass.CAR
    classes: Mapping[str, VehicleClass] = field(default_factory=dict)

    def class_of(self, vehicle: str) -> VehicleClass:
        return self.classes.get(vehicle, self.default)


def class_named(name: str) -> VehicleClass:
    try:
        return VehicleClass[name.strip().upper()]
    except KeyError:
        raise InputError(f"{name[:40]!r} is no class of vehicle; use car, truck or bus") from None


def read_fleet(path: Path) -> dict[str, VehicleClass]:
    """Each vehicle's class. Other columns are ignored, and a vehicle with a blank class is left out."""
    classes: dict[str, VehicleClass] = {}
    for line, vehicle, word in _rows(path):
        try:
            if "\ufffd" in vehicle:
                raise InputError("the name is not in UTF-8; save the file as CSV UTF-8")
            vehicle, its_class = check_vehicle(as_typed(vehicle)), class_named(word)
            if (earlier := classes.setdefault(vehicle, its_class)) != its_class:
                raise InputError(f"{vehicle!r} was a {earlier.name.lower()} further up; keep one of the rows")
        except InputError as error:
            raise InputError(f"{path}: line {line}: {error}") from None
    return classes


def _rows(path: Path) -> list[tuple[int, str, str]]:
    """The line, vehicle and class of each row under the header that gives a class."""
    lines = read_text(path, MAX_FLEET_CHARACTERS, _REMEDY).splitlines(keepends=True)
    try:
        header_line, delimiter, header = _header(path, lines)
        reader, rows = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True), []
        for cells in reader:
            line, row = header_line + reader.line_num, dict(zip(header, cells, strict=False))
            if len(cells) < len(header) and "class" not in row and "".join(cells).strip():
                raise InputError(f"{path}: line {line}: the row ends before its class; {_REMEDY}")
            if row.get("class", "").strip():
                rows.append((line, row.get("vehicle", ""), row["class"]))
    except csv.Error as error:
        raise InputError(f"{path}: {error}; {_REMEDY}") from None
    return rows


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The number of the header's line, which a title may precede, its delimiter, and its names."""
    for number, line in enumerate(lines[:10], 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            names = [cell.strip().lower() for cell in cells]
            if names.count("vehicle") == names.count("class") == 1:
                return number, delimiter, names
    raise InputError(f"{path}: no header names each of vehicle and class once; {_REMEDY}")
