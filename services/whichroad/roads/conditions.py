"""OSM's conditional tags, such as `30 @ (Mo-Fr 07:00-17:00); 80 @ wet`.

Only days of the week and times of day can be judged from a drive. Any other condition may or may not hold.
A set of the week's minutes is an int, whose lowest bit is the first minute of Monday in local time.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from whichroad.roads.graph import DAY_MINUTES, WEEK_MINUTES

_ALWAYS = (1 << WEEK_MINUTES) - 1
_DAYS = ("mo", "tu", "we", "th", "fr", "sa", "su")
_DAY = f"(?:{'|'.join(_DAYS)})"
_CLOCK = r"(?:[01]?[0-9]|2[0-4]):[0-5][0-9]"
_RULE = re.compile(rf"(?P<days>{_DAY}(?:[-,]{_DAY})*)?(?P<hours>off|(?:,?{_CLOCK}-{_CLOCK})*)")
_CLAUSE = re.compile(r"(?:\([^)]*\)|[^;])+")
_NEXT_RULE = re.compile(rf"(;|(?<=[0-9]),(?={_DAY}))")


class Clause(NamedTuple):
    value: str
    surely: int  # the minutes in which it holds
    possibly: int  # and those in which it may


@lru_cache(maxsize=4096)
def clauses(text: str) -> tuple[Clause, ...]:
    """In the order written. Of those that hold, the last counts."""
    found = []
    for clause in filter(str.strip, _CLAUSE.findall(text)):
        value, _, condition = clause.partition("@")
        surely = possibly = _ALWAYS
        for part in re.split(r"\band\b", condition.lower()):
            sure, possible = _minutes(re.sub(r"[\s()]", "", part))
            surely, possibly = surely & sure, possibly & possible
        found.append(Clause(value.strip(), surely, possibly))
    return tuple(found)


def changes(text: str) -> set[int]:
    """The minutes of the week at which some clause begins or ceases to hold."""
    sets = (minutes for clause in clauses(text) for minutes in (clause.surely, clause.possibly))
    flips = (f"{(minutes ^ minutes << 1) & _ALWAYS:b}"[::-1] for minutes in sets)
    return {flip.start() for bits in flips for flip in re.finditer("1", bits)}


def _minutes(hours: str) -> tuple[int, int]:
    """When a condition surely holds, and when it may.

    After a semicolon a rule replaces the earlier ones for its days, but mappers often mean it to add to them.
    """
    surely = possibly = 0
    parts = _NEXT_RULE.split(hours.replace("24/7", "mo-su").rstrip(";"))
    for separator, text in zip([";", *parts[1::2]], parts[::2], strict=True):
        rule = _RULE.fullmatch(text)
        if not text or not rule:
            return 0, _ALWAYS
        days = _days(rule["days"] or "mo-su")
        whole_days = _on(days, "0:00-24:00")
        if separator == ";":
            surely &= ~whole_days
        if rule["hours"] != "off":
            minutes = _on(days, rule["hours"]) if rule["hours"] else whole_days
            surely, possibly = surely | minutes, possibly | minutes
    return surely, possibly


def _days(text: str) -> list[int]:
    ranges = [[_DAYS.index(day) for day in part.split("-")] for part in text.split(",")]
    return [(ends[0] + k) % 7 for ends in ranges for k in range((ends[-1] - ends[0]) % 7 + 1)]


def _on(days: list[int], hours: str) -> int:
    """Hours that pass midnight run on into the next day."""
    clocks = [60 * int(hour) + int(minute) for hour, minute in re.findall(r"(\d\d?):(\d\d)", hours)]
    minutes = 0
    for start, end in zip(clocks[::2], clocks[1::2], strict=True):
        length = (end - start) % DAY_MINUTES or DAY_MINUTES
        for day in days:
            minutes |= ((1 << length) - 1) << (day * DAY_MINUTES + start)
    return (minutes | minutes >> WEEK_MINUTES) & _ALWAYS
