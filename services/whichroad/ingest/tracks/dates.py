"""One date or time zone as text, and what the dates of a whole file say about their order."""

import re
from collections.abc import Collection
from datetime import date, timedelta
from itertools import pairwise

from whichroad.ingest.tracks.options import DateOrder

SERIAL_DAY_ZERO = date(1899, 12, 30)  # of spreadsheets
SERIAL_DAYS = range(30_000, 70_000)  # 1982 to 2091
YEARS = range(1970, 2200)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_OFFSET = re.compile(r"(?:z|utc|gmt|(?:utc|gmt)? ?([+-])(\d\d?):?(\d\d)?)(?: ?(?:utc|\(.*\)|\[.*\]))?")


def offset_ms(zone: str) -> int | None:
    """For "Z", "UTC", "+01:00", "GMT+0100" and the like."""
    match = _OFFSET.fullmatch(zone.strip().lower())
    if not match:
        return None
    hours, minutes = int(match[2] or 0), int(match[3] or 0)
    return (-1 if match[1] == "-" else 1) * (hours * 60 + minutes) * 60_000 if hours <= 14 else None


def readings(text: str) -> dict[DateOrder, date]:
    """The date that `text` means in each order that makes sense of it."""
    numbers = re.findall(r"[0-9]+", text[:100])
    words = re.findall(r"[a-z]{3,}", text.lower())
    months = [_MONTHS.index(word[:3]) + 1 for word in words if word[:3] in _MONTHS]
    if months and len(numbers) == 2:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        return _in_any_order(_date(year, str(months[-1]), day))
    if len(numbers) == 1 and int(numbers[0]) in SERIAL_DAYS and len(numbers[0]) == 5:
        return _in_any_order(SERIAL_DAY_ZERO + timedelta(int(numbers[0])))
    compact = len(numbers) == 1
    if compact:
        digits = numbers[0]
        numbers = [digits[:-4], digits[-4:-2], digits[-2:]]
        if len(digits) == 8 and not _date(*numbers):
            numbers = [digits[:2], digits[2:4], digits[4:]]
    if len(numbers) != 3 or not all(numbers):
        return {}
    first, second, third = numbers
    if len(first) == 4:
        return _in_any_order(_date(first, second, third))
    dates = {
        DateOrder.DMY: _date(third, second, first),
        DateOrder.MDY: _date(third, first, second),
        DateOrder.YMD: _date(first, second, third),
    }
    return {order: day for order, day in dates.items() if day}


def likely_orders(texts: Collection[str]) -> list[DateOrder]:
    """The orders that the dates leave open, leaving out those that give the same dates as another."""
    customary = {text: _customary(text) for text in texts}
    meanings = {
        order: sorted(dates[order] for dates in customary.values() if order in dates) for order in DateOrder
    }
    most = max(map(len, meanings.values()))
    orders = list({tuple(days): order for order, days in meanings.items() if len(days) == most}.values())
    # A vehicle is driven on days that follow each other far more often than on the same day of each month.
    running = [
        order
        for order in orders
        if any(later - earlier == timedelta(1) for earlier, later in pairwise(meanings[order]))
    ]
    return running or orders


def _customary(text: str) -> dict[DateOrder, date]:
    """Nobody puts the month first between dots, and a short year comes first only with hyphens or nothing."""
    dates = readings(text)
    if len(set(dates.values())) == 1:
        return dates
    unusual = [DateOrder.MDY, DateOrder.YMD] if "." in text else [DateOrder.YMD] if "/" in text else []
    return {order: day for order, day in dates.items() if order not in unusual}


def _in_any_order(day: date | None) -> dict[DateOrder, date]:
    return dict.fromkeys(DateOrder, day) if day else {}


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    number = int(year) + (0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000)
    try:
        return date(number, int(month), int(day)) if number in YEARS else None
    except ValueError:
        return None
