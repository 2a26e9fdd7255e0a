"""The values of OSM's speed limits: numbers with units, words, and codes for a country's general limits."""

import re
from typing import NamedTuple

from whichroad.messages.routes import LimitSource

_KMH_PER = {"": 1.0, "km/h": 1.0, "kmh": 1.0, "kph": 1.0, "mph": 1.609344, "knots": 1.852}
_NUMBER = re.compile(r"([0-9]{1,3}(?:\.[0-9]+)?) ?(km/h|kmh|kph|mph|knots|)")
_ZONE = re.compile(r"([a-z]{2})(?:-[a-z]+)?:(?:zone:?)?([0-9]{1,3})")
_COUNTRIES_IN_MPH = ("gb", "uk", "us")
_WALK = "7"

# By kind of road, the countries with each general limit. Where the law has several, this is the highest.
_GENERAL = {
    "urban": {
        "30": "be-bru",
        "50": "at be be-vlg be-wal bg ch cz de dk ee es fi fr gr hr hu it lt lu lv nl no pl pt ro se si sk",
        "60": "by ru za",
    },
    "rural": {
        "70": "be-bru be-vlg se",
        "80": "ch dk fi fr nl no",
        "90": "be be-wal bg by cz ee es gr hr hu it lt lu lv pt ro ru si sk",
        "100": "at de pl za",
    },
    "trunk": {"100": "at ch nl ro", "110": "cz hu it", "120": "pl"},
    "expressway": {"120": "pl"},
    "motorway": {
        "110": "by no ru",
        "120": "be ch es pt za",
        "130": "at cz dk fr gr hr hu it lt lu nl ro si sk",
        "140": "bg pl",
        "70 mph": "gb uk",
        "none": "de",
    },
    "living_street": {_WALK: "at de", "20": "be by ch cz fr lv pl ru"},
    "walk": {_WALK: "at de"},
    "bicycle_road": {"30": "at de"},
    "nsl_restricted": {"30 mph": "gb uk"},
    "nsl_single": {"60 mph": "gb uk"},
    "nsl_dual": {"70 mph": "gb uk"},
}
_IMPLIED = {"walk": _WALK} | {
    f"{country}:{kind}": limit
    for kind, limits in _GENERAL.items()
    for limit, countries in limits.items()
    for country in countries.split()
}


class Limit(NamedTuple):
    kmh: int  # 0 if there is none, or it is unknown
    source: int

    def leniency(self) -> tuple[bool, bool, int]:
        """Orders limits so that a speed which breaks a later one breaks every earlier one."""
        return self.source == LimitSource.UNKNOWN, not self.kmh, self.kmh


UNKNOWN = Limit(0, LimitSource.UNKNOWN)


def read_limit(text: str) -> Limit:
    """Of a list, such as one with a limit for each lane, the most lenient."""
    return max((_read_one(part.strip()) for part in re.split("[;|]", text.lower())), key=Limit.leniency)


def read_code(text: str) -> Limit:
    """Of a tag that says why a limit holds. A bare number there has no unit, and so says nothing."""
    return read_limit(text) if ":" in text else UNKNOWN


def signed_kmh(text: str) -> int:
    """0 unless the text is a number, with or without a unit."""
    found = _NUMBER.fullmatch(text)
    kmh = round(float(found[1]) * _KMH_PER[found[2]]) if found else 0
    return kmh if kmh <= 255 else 0


def _read_one(text: str) -> Limit:
    source = LimitSource.IMPLIED if text in _IMPLIED else LimitSource.SIGNED
    text = _IMPLIED.get(text, text)
    if text == "none":
        return Limit(0, LimitSource.NONE)
    if zone := _ZONE.fullmatch(text):
        text = zone[2] + " mph" * (zone[1] in _COUNTRIES_IN_MPH)
    kmh = signed_kmh(text)
    return Limit(kmh, source) if kmh else UNKNOWN
