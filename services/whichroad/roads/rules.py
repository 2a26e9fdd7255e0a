"""What a way's tags demand of each class of vehicle, in each direction and at each time of the week.

As OSM defines it, a tag for a narrower class overrules a wider one, then one for a direction overrules one
for both, then a conditional one overrules a plain one. Where that leaves several values possible, the one
kindest to the driver is taken, so that no charge or offence rests on a guess.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from whichroad.messages.routes import LimitSource, VehicleClass
from whichroad.roads.conditions import changes, clauses
from whichroad.roads.limits import UNKNOWN, Limit, read_code, read_limit

Tags = Mapping[str, str]

# OSM's names for each class, the narrowest first. A truck is a heavy one: N3 is over 12 t, N2 over 3.5 t.
_MODES = {
    VehicleClass.CAR: ("motorcar", "motor_vehicle", "vehicle"),
    VehicleClass.TRUCK: ("N3", "hgv", "N2", "motor_vehicle", "vehicle"),
    VehicleClass.BUS: ("bus", "psv", "motor_vehicle", "vehicle"),
}
_DIRECTIONS = ("forward", "backward")
_WHY_KEYS = ("maxspeed:type", "source:maxspeed", "maxspeed:source", "zone:maxspeed")
_YES = ("yes", "true", "1")


class Rule(NamedTuple):
    """Holds from `minute` of the week until the next rule. The tuples go by `VehicleClass`."""

    minute: int
    limits: tuple[Limit, ...]
    tolls: tuple[bool, ...]
    closed_to: int


Week = tuple[Rule, ...]


def read_rules(tags: Tags) -> tuple[Week, ...]:
    """Along the way, and against it."""
    timed = (text for key, text in tags.items() if key.endswith(":conditional"))
    minutes = sorted({0}.union(*map(changes, timed)))
    return tuple(tuple(_week(tags, direction, minutes)) for direction in _DIRECTIONS)


def _week(tags: Tags, direction: str, minutes: list[int]) -> Iterator[Rule]:
    closed_to = sum(_is_closed(tags, kind, direction) << kind for kind in _MODES)
    last = None
    for minute in minutes:
        limits = tuple(_limit(tags, kind, direction, minute) for kind in _MODES)
        tolls = tuple(
            all(text in _YES for _, text in _possible(tags, _keys("toll", kind, direction), minute))
            for kind in _MODES
        )
        if (limits, tolls) != last:
            yield Rule(minute, limits, tolls, closed_to)
        last = limits, tolls


@cache
def _keys(subject: str, kind: VehicleClass, direction: str) -> list[str]:
    """The keys that may speak of a subject, the strongest first. That of access is mostly left unsaid."""
    stems = [f"{subject}:{mode}".removeprefix("access:") for mode in _MODES[kind]] + [subject]
    return [key for stem in stems for key in (f"{stem}:{direction}", stem)]


def _possible(tags: Tags, keys: list[str], minute: int) -> Iterator[tuple[str, str]]:
    """Each key and value that may be the one in force. Both are empty if it may be that none is."""
    for key in keys:
        if text := tags.get(f"{key}:conditional"):
            for clause in reversed(clauses(text)):
                if clause.possibly >> minute & 1:
                    yield f"{key}:conditional", clause.value
                if clause.surely >> minute & 1:
                    return
        if key in tags:
            yield key, tags[key]
            return
    yield "", ""


def _limit(tags: Tags, kind: VehicleClass, direction: str, minute: int) -> Limit:
    keys, limits = _keys("maxspeed", kind, direction), []
    for key, text in _possible(tags, keys, minute):
        if not key or key in keys[-2:]:
            limits.append(_general_limit(tags, direction, text))
        else:
            source = LimitSource.CONDITIONAL if key.endswith(":conditional") else LimitSource.FOR_CLASS
            limit = read_limit(text)
            limits.append(Limit(limit.kmh, source) if limit.kmh else limit)
    return max(reversed(limits), key=Limit.leniency)  # of equals, the plainest


def _general_limit(tags: Tags, direction: str, text: str) -> Limit:
    """The limit for all vehicles at all times, of which `text` is the plain tag, if there is one."""
    why = [f"{key}:{direction}" for key in _WHY_KEYS]
    if text or not any(f"maxspeed:{either}" in tags for either in _DIRECTIONS):
        why += _WHY_KEYS  # or they may explain only the other direction's limit
    implied = next((code for key in why if (code := read_code(tags.get(key, ""))) != UNKNOWN), UNKNOWN)
    limit = read_limit(text) if text else implied
    if limit.kmh and limit.kmh == implied.kmh:
        limit = implied
    lanes = tags.get(f"maxspeed:lanes:{direction}") or tags.get("maxspeed:lanes", "")
    by_lane = [read_limit(lane) if lane else limit for lane in lanes.split("|")]
    return max([limit, *by_lane] if text else by_lane, key=Limit.leniency)


def _is_closed(tags: Tags, kind: VehicleClass, direction: str) -> bool:
    """Only by a plain `no` with no exemption. Some mappers mean `motorcar` to cover trucks and buses too."""
    if tags.get("highway") in ("busway", "bus_guideway"):
        tags = {"access": "no", "psv": "yes", **tags}
    keys = _keys("access", kind, direction)
    strongest = next((key for key in keys if key in tags), None)
    if strongest is None or tags[strongest] != "no":
        return False
    if strongest in keys[-6:] and tags.get("motorcar", "no") != "no":
        return False
    return all(clause.value == "no" for key in keys for clause in clauses(tags.get(f"{key}:conditional", "")))
