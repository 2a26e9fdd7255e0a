"""A column of times as milliseconds since 1970 in UTC. A cell that is not understood gives null."""

import re
from collections.abc import Callable, Iterable
from datetime import date, timedelta

import polars as pl

from whichroad.ingest.tracks import dates
from whichroad.ingest.tracks.numbers import plain
from whichroad.ingest.tracks.options import DateOrder
from whichroad.ingest.tracks.problems import quoted
from whichroad.ingest.tracks.source import NAME_THE_ZONE, Source
from whichroad.messages.times import DAY_MS

EPOCH = date(1970, 1, 1)
_END_MS = (date(dates.YEARS.stop, 1, 1) - EPOCH).days * DAY_MS
_ELAPSED_BELOW = 10**8  # as seconds since 1970, this is before GPS
_CLOCK_CHANGE_MS = 20 * 60_000  # a step back of this size is the clocks going back, not disorder

_ISO = "%Y-%m-%dT%H:%M:%S%.f%#z"
_STAMP = (
    r"^(?:(?<date>.*?)[T\s,_-]+)??(?<hour>[0-9]{1,2}):(?<minute>[0-5]?[0-9])"
    r"(?::(?<second>[0-9]{1,2}(?:[.,][0-9]+)?))?\s*(?:(?<half>[APap])\.?\s?[Mm]\b\.?)?\s*(?<rest>[^0-9:.].*|[0-9]{4})?$"
)
_COMPACT_STAMP = r"^((?:19|20)\d{6})[T _-]?(\d\d)(\d\d)(\d\d)(\D|$)"
_COMPACT_CLOCK = r"^([01]\d|2[0-3])[.-]?([0-5]\d)[.-]?([0-5]\d)([.,]\d+)?$"
_GROUPED = r"^\d{1,3}(?:[,.\s']\d{3}){3,}$"
_ROUNDED = r"^\d(?:[.,]\d{1,5})?E\+(?:09|12)$"


class TimeReader:
    """Reads a file's times block by block, and keeps what it has settled about them.

    `unit` is what the column's name says, such as "utc" or "ms". `all_cells` reads the file again, and is
    called only if the first dates leave day and month open.
    """

    def __init__(
        self,
        source: Source,
        unit: str = "",
        order: DateOrder | None = None,
        all_cells: Callable[[], Iterable[pl.DataFrame]] = tuple,
    ) -> None:
        self._source = source
        self._unit = unit
        self._order = source.options.date_order or order
        self._all_cells = all_cells
        self._is_serial: bool | None = None
        self._last_clock_ms: dict[str, int] = {}
        self._repeated_hours: dict[tuple[str, int], tuple[int, bool]] = {}

    def read(self, cells: pl.DataFrame) -> pl.Series:
        """`cells` has `vehicle`, `line`, and `time` with or without `date`."""
        text = _stamps(cells)
        times = self._from_numbers(text, cells)
        if times.null_count() > text.null_count():
            iso = text.str.to_datetime(_ISO, time_unit="ms", time_zone="UTC", strict=False, cache=False)
            times = times.fill_null(iso.dt.epoch("ms"))
        left = (times.is_null() & text.is_not_null()).arg_true()
        if len(left):
            times = times.scatter(left, self._from_text(text[left], cells[left]))
        return times.set(~times.is_between(0, _END_MS).fill_null(True), None)

    def _from_numbers(self, text: pl.Series, cells: pl.DataFrame) -> pl.Series:
        numbers = plain(text)
        if text.head(100).str.contains(_GROUPED).any():
            numbers = plain(text.str.replace_all(r"[,.\s']", "").zip_with(text.str.contains(_GROUPED), text))
        if len(text) > 1 and text.head(100).str.contains(_ROUNDED).all(ignore_nulls=False):
            raise self._source.error(
                f"a spreadsheet has rounded the times, such as {quoted(text[0])}; "
                "format the column as a whole number and save it again"
            )
        if self._is_serial is None and not numbers.is_null().all():
            self._is_serial = _are_serial_days(numbers)
        if self._is_serial:
            days = numbers - (EPOCH - dates.SERIAL_DAY_ZERO).days
            return self._from_local((days * DAY_MS).round().cast(pl.Int64, strict=False), cells)
        if numbers.is_not_null().any() and (numbers < _ELAPSED_BELOW).all():
            self._source.guess("the times are too small to be dates", "they count from 1970-01-01")
        value = pl.first()
        milliseconds = (
            pl.when(value >= 1e17)
            .then(value / 1e6)
            .when(value >= 1e14)
            .then(value / 1e3)
            .when((value >= 6e11) | (self._unit in ("ms", "millis", "milliseconds")) & (value < 1e9))
            .then(value)
            .otherwise(value * 1e3)
        )
        return numbers.to_frame().select(milliseconds.round().cast(pl.Int64, strict=False)).to_series()

    def _from_text(self, text: pl.Series, cells: pl.DataFrame) -> pl.Series:
        parts = _parts(text)
        days = parts.drop_nulls("clock_ms").select("date", "rest").unique(maintain_order=True)
        order = self._settled_order(set(days["date"]))
        meanings = [(*day, self._midnight_ms(day[0], order), self._offset_ms(day[1])) for day in days.rows()]
        schema = {"date": pl.String, "rest": pl.String, "midnight_ms": pl.Int64, "offset_ms": pl.Int64}
        parts = parts.join(
            pl.DataFrame(meanings, schema, orient="row"), ["date", "rest"], "left", maintain_order="left"
        )
        local = parts["midnight_ms"] + parts["clock_ms"]
        if "" in days["date"]:
            local = self._with_days(local, parts, cells)
        zoneless = local.set(parts["offset_ms"].is_not_null(), None)
        return (local - parts["offset_ms"]).fill_null(self._from_local(zoneless, cells))

    def _settled_order(self, texts: set[str]) -> DateOrder:
        if self._order:
            return self._order
        if all(
            len(found) in (0, 3) and len(set(found.values())) <= 1 for found in map(dates.readings, texts)
        ):
            return DateOrder.DMY  # any would do
        for cells in self._all_cells():
            texts |= set(_parts(_stamps(cells)).drop_nulls("clock_ms")["date"].unique())
        orders = dates.likely_orders(texts)
        if len(orders) > 1:
            unclear = min(text for text in texts if len(set(dates.readings(text).values())) > 1)
            meanings = dates.readings(unclear)
            choices = " or ".join(
                f"--date-order {order} for {meanings[order]:%d %B %Y}"
                for order in orders
                if order in meanings
            )
            raise self._source.error(f"the date {quoted(unclear)} is ambiguous; pass {choices}")
        self._order = orders[0]
        if all(len(set(dates.readings(text).values())) > 1 for text in texts):
            self._source.note(f"dates were read as {self._order}; if that is wrong, pass --date-order")
        return self._order

    @staticmethod
    def _midnight_ms(text: str, order: DateOrder) -> int | None:
        day = dates.readings(text).get(order)
        return (day - EPOCH).days * DAY_MS if day else None

    def _offset_ms(self, zone: str) -> int | None:
        offset = dates.offset_ms(zone)
        if offset is None and re.fullmatch(r"[A-Z]{2,5}|[A-Za-z]+/[\w/]+", zone):
            if not self._source.options.timezone:
                raise self._source.error(f"the times are in {quoted(zone)}; name that zone with --timezone")
        elif offset is None and zone:
            return _END_MS  # nonsense after the time puts it out of range
        return offset

    def _with_days(self, local: pl.Series, parts: pl.DataFrame, cells: pl.DataFrame) -> pl.Series:
        """Give dates to a file that has only times of day, moving on a day at each midnight."""
        if "date" in cells.columns or not (parts.drop_nulls("clock_ms")["date"] == "").all():
            return local
        first_day = self._source.options.day
        if not first_day:
            self._source.note_no_date()
        start_ms = ((first_day or EPOCH) - EPOCH).days * DAY_MS
        times: list[int | None] = []
        for vehicle, clock_ms in zip(cells["vehicle"], parts["clock_ms"], strict=True):
            if clock_ms is not None:
                last_ms = self._last_clock_ms.get(vehicle, start_ms + clock_ms)
                clock_ms += round((last_ms - clock_ms) / DAY_MS + 0.25) * DAY_MS
                self._last_clock_ms[vehicle] = clock_ms
            times.append(clock_ms)
        return pl.Series(times, dtype=pl.Int64)

    def _from_local(self, local: pl.Series, cells: pl.DataFrame) -> pl.Series:
        zone, stated_ms = self._source.options.timezone, dates.offset_ms(self._unit)
        if stated_ms is not None or local.is_null().all():
            return local - (stated_ms or 0)
        if not zone:
            self._source.guess("the times name no zone", "they were read as UTC", NAME_THE_ZONE)
            return local
        if (fixed := zone.utcoffset(None)) is not None:
            return local - fixed // timedelta(milliseconds=1)
        clock = local.set(~local.is_between(0, _END_MS).fill_null(True), None).cast(pl.Datetime("ms")).dt
        early = clock.replace_time_zone(str(zone), ambiguous="earliest", non_existent="null").dt.epoch("ms")
        late = clock.replace_time_zone(str(zone), ambiguous="latest", non_existent="null").dt.epoch("ms")
        twice = (early != late).arg_true()
        if len(twice):
            self._source.count_rows("times placed by row order: the clocks went back", cells[twice], "time")
            steps = local.diff().sign().filter(cells["vehicle"] == cells["vehicle"].shift())
            direction = -1 if steps.sum() < 0 else 1
            rows = zip(cells["vehicle"][twice], local[twice], strict=True)
            by_order = pl.Series([self._is_second_pass(*row, direction) for row in rows])
            second = twice.filter(_runs_on(cells["vehicle"], local, early != late)[twice].fill_null(by_order))
            early = early.scatter(second, late[second])
        return early

    def _is_second_pass(self, vehicle: str, local_ms: int, direction: int) -> bool:
        """Of the hour that happens twice. `direction` is -1 where the newest row comes first."""
        night = vehicle, local_ms // DAY_MS
        last_ms, stepped = self._repeated_hours.get(night, (local_ms, False))
        stepped = stepped or (last_ms - local_ms) * direction > _CLOCK_CHANGE_MS
        self._repeated_hours[night] = local_ms, stepped
        return stepped == (direction > 0)


def _runs_on(vehicles: pl.Series, local_ms: pl.Series, is_twice: pl.Series) -> pl.Series:
    """Of rows in the hour that happens twice: whether their unbroken run goes on after that hour.

    False if it began before the hour instead, and null if it does both or neither.
    """
    local, twice = pl.col("local"), pl.col("twice")
    run = (local.diff().abs() > _CLOCK_CHANGE_MS).fill_null(False).cum_sum().over("vehicle")
    after, before = local.max() > local.filter(twice).max(), local.min() < local.filter(twice).min()
    rows = pl.DataFrame({"vehicle": vehicles, "local": local_ms, "twice": is_twice}).with_columns(run=run)
    return rows.select(pl.when(after != before).then(after).over("vehicle", "run")).to_series()


def _stamps(cells: pl.DataFrame) -> pl.Series:
    """Date and time in one text, with colons in the time of day."""
    time = cells["time"]
    sample = time.drop_nulls().head(100)
    if sample.str.contains(_COMPACT_STAMP).any():
        return time.str.replace(_COMPACT_STAMP, "${1} ${2}:${3}:${4}${5}")
    if "date" not in cells.columns:
        is_clock = len(sample) > 1 and sample.str.contains(_COMPACT_CLOCK).all()
        return time.str.replace(_COMPACT_CLOCK, "${1}:${2}:${3}${4}") if is_clock else time
    if sample.str.contains(r"^\d{9}|\d[-/.]\w+[-/.]\d+[T\s,]+\d+:").any():
        return time  # whole in itself
    if sample.str.contains(r"^0[.,]\d{4}").any():  # a spreadsheet's fraction of a day
        nanoseconds = (plain(time) * DAY_MS).round() * 1e6
        time = nanoseconds.cast(pl.Int64, strict=False).cast(pl.Time, strict=False).dt.to_string("%T%.3f")
    elif not sample.str.contains(":").all():
        padded = time.str.replace(r"^(\d{1,5}(?:[.,]\d+)?)$", "00000${1}").str.replace(r"^0+(\d{6})", "${1}")
        time = padded.str.replace(_COMPACT_CLOCK, "${1}:${2}:${3}${4}")
    return cells["date"].str.replace(r"[T\s]+\d+:\d\d.*$", "") + " " + time


def _parts(text: pl.Series) -> pl.DataFrame:
    """Each text's `date`, its time of day as `clock_ms`, and the `rest`, which should be a zone."""
    hour, minute = pl.col("hour").cast(pl.Int64), pl.col("minute").cast(pl.Int64)
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    afternoon = pl.col("half").str.to_lowercase() == "p"
    hour = pl.when(afternoon.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * afternoon)
    clock_ms = (hour * 60 + minute) * 60_000 + (second * 1000 + 1e-6).floor().cast(pl.Int64)
    rest, year = pl.col("rest").fill_null(""), r"(?:^|\s)(\d{4})$"  # Unix's `date` puts the year last
    return (
        text.str.extract_groups(_STAMP)
        .struct.unnest()
        .select(
            date=pl.concat_str("date", rest.str.extract(year), separator=" ", ignore_nulls=True),
            clock_ms=pl.when((clock_ms <= DAY_MS) & (second < 61)).then(clock_ms),
            rest=rest.str.replace(year, ""),
        )
    )


def _are_serial_days(numbers: pl.Series) -> bool:
    """Spreadsheets count days, so their steps are far smaller than any receiver's steps in seconds."""
    values = numbers.drop_nulls().unique().sort()
    in_range = values.is_between(dates.SERIAL_DAYS.start, dates.SERIAL_DAYS.stop)
    return bool(2 * in_range.sum() > len(values) and (values.diff() < 0.009).any())
