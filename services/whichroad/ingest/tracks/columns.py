"""Which column of a table is which, from its name."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from whichroad.errors import InputError
from whichroad.ingest.tracks.options import DateOrder, SpeedUnit

# Each role's names, the best first, in lower case and without spaces, punctuation or accents.
NAMES = {
    role: names.split()
    for role, names in {
        "vehicle": "vehicle vehicleid vehiclename vehicleno vehiclenumber vehid deviceuniqueid deviceid"
        " device devicename uniqueid imei vin plate licenseplate licenceplate numberplate registration asset"
        " assetid assetname unitid tracker trackerid car carid truck truckid van vanid busid taxiid cabid"
        " fahrzeug kennzeichen vehicule vehiculo veiculo veicolo voertuig matricula"
        " driverid trackid tripid traceid trajectoryid",
        "time": "fixtime time timestamp datetime dateandtime utc epoch unixtime unix unixtimestamp epochtime"
        " recordedat devicetime eventtime localtime ts createdat t zeit uhrzeit zeitstempel heure horodatage"
        " hora ora tijd datumzeit fechahora datahora",
        "date": "date localdate day datum fecha data",
        "lat": "lat latitude breite breitengrad latitud latitudine breedtegraad y",
        "lon": "lon longitude lng long lange langengrad laengengrad longitud longitudine lengtegraad x",
        "position": "latlon latlng latlong latitudelongitude coordinates coords position location gps"
        " wkt geometry geom",
        "north_south": "ns nors northsouth latitudens latdir latref latituderef lathemisphere",
        "east_west": "ew eorw eastwest longitudeew londir lonref longituderef lonhemisphere",
        "speed": "speed spd velocity groundspeed vehiclespeed sog geschwindigkeit vitesse velocidad"
        " velocidade velocita snelheid",
        "heading": "heading course bearing cog azimuth direction angle kurs richtung cap rumbo",
        "accuracy": "accuracy horizontalaccuracy hacc haccuracy eph genauigkeit",
        "valid": "valid isvalid validity fix hasfix fixtype fixmode fixquality fixstatus",
        "status": "status",
        "image": "image imagepath imagefile photo",
        "descriptor": "descriptor",
        "codebook": "codebook",
        "label": "id name unit",  # the vehicle if its values repeat, or else the row
        "remark": "address adresse comment comments note notes remark remarks description",
    }.items()
}
_STEMS = tuple(stem for known in NAMES.values() for stem in known)
SETTABLE = [role for role in NAMES if role not in ("label", "remark", "status")]

SPEED_UNITS = {
    spelling: unit
    for unit, spellings in {
        SpeedUnit.MPS: "mps ms ms1 msec meterspersecond metrespersecond",
        SpeedUnit.KMH: "kmh kph kmph kmhr kmh1",
        SpeedUnit.MPH: "mph mih",
        SpeedUnit.KNOTS: "knots knot kn kt kts",
    }.items()
    for spelling in spellings.split()
}
_SUFFIXES = {
    *SPEED_UNITS,
    *[
        "m",
        "meters",
        "metres",
        "ft",
        "feet",
        "deg",
        "degrees",
        "dd",
        "decimal",
        "wgs84",
        "e6",
        "e7",
        "ns",
        "ew",
    ],
    *[
        "s",
        "sec",
        "seconds",
        "millis",
        "milliseconds",
        "us",
        "utc",
        "gmt",
        "local",
        "iso",
        "iso8601",
        "unix",
        "epoch",
    ],
}
_LAST_RESORTS = "local", "ns", "ew"  # beside `lat_deg`, `lat_ns` holds the hemisphere
_PREFIX = re.compile("(gps|gnss|position|location|coords|pos|geo|utc)*")
_BRACKETS = re.compile(r"[(\[](.*)[)\]]")


@dataclass(frozen=True)
class Heading:
    index: int
    name: str
    unit: str  # what the name says besides the role, such as "km/h" or "utc+2"


@dataclass(frozen=True)
class Device:
    """What a known export leaves unsaid."""

    speed_unit: SpeedUnit | None = None
    date_order: DateOrder | None = None
    zero_is_unknown: bool = False


UNKNOWN_DEVICE = Device()
_DEVICES = {
    "deviceid protocol fixtime": Device(SpeedUnit.KNOTS, zero_is_unknown=True),  # Traccar
    "index tag date time latitudens": Device(SpeedUnit.KMH, DateOrder.YMD),  # Columbus
    "index rcr date time": Device(SpeedUnit.KMH),  # MTK loggers: i-Blue, Qstarz, Holux
}


def device_of(names: Sequence[str]) -> Device:
    keys = {_PREFIX.sub("", simplified(name), count=1) for name in names}
    return next((device for marks, device in _DEVICES.items() if keys >= set(marks.split())), UNKNOWN_DEVICE)


def simplified(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def find_columns(names: Sequence[str], chosen: Mapping[str, str]) -> dict[str, Heading]:
    """The column for each role that has one. `chosen` overrides; a choice that is not there is left out."""
    if unknown := set(chosen) - set(SETTABLE):
        raise InputError(f"--columns: there is no role {min(unknown)!r}; use {', '.join(SETTABLE)}")
    found = {}
    for role, choice in chosen.items():
        if choice and (index := _index_of(choice, names)) is not None:
            found[role] = Heading(index, names[index], _unit_in(names[index]))
    taken = {heading.index for heading in found.values()}
    readings = [_readings(name) for name in names]
    # The search for a header tries a hundred lines of every file, and most hold no name at all.
    for role, known in NAMES.items() if any(readings) else ():
        fits = [
            (known.index(stem), len(unit), index, unit)
            for index, stems in enumerate(readings)
            for stem, unit in stems.items()
            if stem in known and index not in taken
        ]
        if fits and role not in chosen:
            *_, index, unit = min(fits, key=lambda fit: (fit[0], fit[3] in _LAST_RESORTS, *fit[1:]))
            found[role] = Heading(index, names[index], unit)
            taken.add(index)
    if "position" in chosen and "position" in found:
        found.pop("lat", None)
    return found


def has_position(found: Mapping[str, Heading]) -> bool:
    return found.keys() >= {"lat", "lon"} or "position" in found


def _index_of(choice: str, names: Sequence[str]) -> int | None:
    keys = [simplified(name) for name in names]
    if choice in names:
        return names.index(choice)
    if choice.isdecimal() and 1 <= int(choice) <= len(names):
        return int(choice) - 1
    return keys.index(simplified(choice)) if simplified(choice) in keys else None


def _split(name: str) -> tuple[str, str]:
    name = unicodedata.normalize("NFKC", name).casefold()
    brackets = _BRACKETS.search(name)
    return simplified(_BRACKETS.sub("", name)), brackets[1].strip() if brackets else ""


def _readings(name: str) -> dict[str, str]:
    """Each way to take a name as a known stem and a unit."""
    key, bracketed = _split(name[:200])
    bracketed = bracketed or ("utc" if key.startswith("utc") else "")
    readings: dict[str, str] = {}
    for whole in (key, _PREFIX.sub("", key, count=1)):
        if whole.startswith(_STEMS):
            readings |= {whole.removesuffix(unit): unit for unit in _SUFFIXES if whole.endswith(unit)}
            readings[whole] = bracketed
    return readings


def _unit_in(name: str) -> str:
    last_word = re.split(r"[\W_]+", name.casefold())[-1]
    return _split(name)[1] or (last_word if last_word in _SUFFIXES else "")
