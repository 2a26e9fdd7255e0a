"""Keeping the stored events in step with the episodes, and reading them."""

from collections.abc import Iterator, Sequence
from typing import IO, Any

import polars as pl
from sqlalchemy import CTE, Connection, Select, func, select

from whichroad.archive import episodes, outbox, schema
from whichroad.archive.bulk import RANGE, Bulk, Range, delete_keys, first_of, insert_frame, number
from whichroad.archive.bundles import Bundles, range_frame, within
from whichroad.archive.database import Database
from whichroad.archive.selection import LATEST_MS, Selection
from whichroad.messages.times import DAY_MS
from whichroad.results.events import EPISODE, event_rows, join_episodes
from whichroad.results.events.merging import LONGEST_PAUSE_MS
from whichroad.results.rules import Rules
from whichroad.results.tables import csv_lines, write_csv

_MINUTE_MS = 60_000  # an id depends on the other events of its minute

_PUBLIC = event_rows(EPISODE.to_frame()).schema
_STORED = pl.Schema([*_PUBLIC.items(), ("start_ms", pl.Int64()), ("end_ms", pl.Int64())])
_BUNDLES = Bundles(schema.event_bundles, _STORED, "start_ms", DAY_MS, order=["start_ms"], has_blanks=True)
_SELECTED_BY = [(name, _STORED[name]) for name in ("vehicle", "start_ms", "trip", "kind", "confidence")]
_CSV = Bundles(
    schema.event_csv_bundles,
    pl.Schema([*_SELECTED_BY, ("csv", pl.String())]),
    "start_ms",
    DAY_MS,
    order=["start_ms"],
)
_DELETE = delete_keys(schema.events)
_VEHICLE = pl.col("vehicle").cast(pl.Binary)


def revise(connection: Connection, changed: Sequence[Range], rules: Rules, announces: bool) -> None:
    """After the episodes in these ranges, of different vehicles, were replaced."""
    zones, chains, stored = _affected(connection, changed)
    joined = join_episodes(chains.filter(within(chains, "start_ms", zones)), rules)
    events = event_rows(joined).hstack(joined.select("start_ms", "end_ms"))
    stored = stored.filter(within(stored, "start_ms", zones))
    come, gone = (
        rows.join(others, _STORED.names(), "anti", nulls_equal=True, maintain_order="left")
        for rows, others in ((events, stored), (stored, events))
    )
    if not (vehicles := set(pl.concat([come, gone]).select(_VEHICLE).to_series())):
        return
    zones = [zone for zone in zones if zone[0] in vehicles]
    events = events.filter(within(events, "start_ms", zones))
    _BUNDLES.replace(connection, zones, events)
    _CSV.replace(connection, zones, events.with_columns(csv=csv_lines(public_rows(events))))
    _DELETE.execute(connection, gone.select(_VEHICLE, "start_ms", "id").rows())
    insert_frame(connection, schema.events, come)
    if announces:
        outbox.add(connection, _changes(come, gone))


def read(
    database: Database, selection: Selection, wanted: Sequence[pl.Expr] = (), as_csv: bool = False
) -> Iterator[pl.DataFrame]:
    """The events that start in the selection's times, for `public_rows`, or else for `write_lines`.

    In the second case the conditions may name only `kind` and `confidence`.
    """
    if selection.trip is not None:
        wanted = [*wanted, pl.col("trip") == selection.trip]
    bundles = _CSV if as_csv else _BUNDLES
    for chunk in bundles.chunks(database, selection):
        events = selection.in_time(bundles.as_frame(chunk), "start_ms").filter(True, *wanted)
        yield selection.from_cursor(events.with_columns(key_ms="start_ms"))


def write_lines(events: pl.DataFrame, file: IO[bytes]) -> None:
    if not file.tell():
        write_csv(_PUBLIC.to_frame(), file)
    file.write(events["csv"].str.join("").cast(pl.Binary).item())


def public_rows(events: pl.DataFrame) -> pl.DataFrame:
    return events.select(_PUBLIC.names())


def _affected(
    connection: Connection, changed: Sequence[Range]
) -> tuple[list[Range], pl.DataFrame, pl.DataFrame]:
    """The zones in which events may now start or no longer do, and all the chains of episodes, whole, and
    stored events that start there.

    How far a chain reaches shows only when it is read, so the windows widen until none is cut off.
    """
    changed_ms = {vehicle: from_ms for vehicle, from_ms, _ in changed}
    zones, chains, stored = [], [], []
    windows = _windows(connection, changed)
    while windows:
        its_chains = episodes.chains(connection, list(windows.values()), changed_ms)
        its_events = _BUNDLES.read(connection, list(windows.values()))
        times = pl.concat(it.select("vehicle", "start_ms", "end_ms") for it in (its_chains, its_events))
        its_zones, needed = _zones(times, [it for it in changed if it[0] in windows])
        wider = {
            vehicle: (vehicle, min(from_ms, windows[vehicle][1]), max(to_ms, windows[vehicle][2]))
            for vehicle, from_ms, to_ms in _windows(connection, needed).values()
        }
        windows = {vehicle: window for vehicle, window in wider.items() if window != windows[vehicle]}
        is_done = ~_VEHICLE.is_in(pl.Series(list(windows), dtype=pl.Binary).implode())
        zones += [zone for zone in its_zones if zone[0] not in windows]
        chains.append(its_chains.filter(is_done))
        stored.append(its_events.filter(is_done))
    return zones, pl.concat(chains), pl.concat(stored)


def _zones(times: pl.DataFrame, changed: Sequence[Range]) -> tuple[list[Range], list[Range]]:
    """Each range widened to what it touches, in whole minutes; and on to the end of all that starts there."""
    start_ms, end_ms, from_ms, to_ms = map(pl.col, ("start_ms", "end_ms", "from_ms", "to_ms"))
    touches = (end_ms >= from_ms - LONGEST_PAUSE_MS) & (start_ms <= to_ms + LONGEST_PAUSE_MS)
    first_ms = pl.min_horizontal(from_ms.first(), start_ms.filter(touches).min()) // _MINUTE_MS * _MINUTE_MS
    last_ms = (pl.max_horizontal(to_ms.first(), end_ms.filter(touches).max()) // _MINUTE_MS + 1) * _MINUTE_MS
    reach_ms = pl.max_horizontal(last_ms, end_ms.filter(start_ms < last_ms).max())
    found = range_frame(changed).join(times, "vehicle", "left").group_by(_VEHICLE, maintain_order=True)
    bounds = found.agg(first_ms=first_ms, last_ms=last_ms, reach_ms=reach_ms)
    return bounds.drop("reach_ms").rows(), bounds.drop("last_ms").rows()


def _find_windows(given: CTE, _: str) -> Select[*tuple[Any, ...]]:
    """Whole trips, since a run of toll road outlasts any wait within one. And on to the next trip that moves,
    since a stop in which no fix came is filed under the quarter hour of its end."""
    trips = schema.trips.c
    from_ms, to_ms = given.c.from_ms - number(LONGEST_PAUSE_MS), given.c.to_ms + number(LONGEST_PAUSE_MS)
    has_fixes, has_moved = trips.fix_count > number(0), trips.distance_mm > number(0)
    earlier = first_of(given, trips.start_ms, trips.trip.desc(), trips.trip <= from_ms, has_fixes)
    earliest = first_of(given, trips.start_ms, trips.trip, has_fixes)
    later = first_of(given, trips.end_ms, trips.trip, trips.trip > to_ms, has_moved)
    return select(given, func.coalesce(earlier, earliest, from_ms), func.coalesce(later, number(LATEST_MS)))


_FIND_WINDOWS = Bulk(RANGE, _find_windows)


def _windows(connection: Connection, ranges: Sequence[Range]) -> dict[bytes, Range]:
    """For each range, a window that holds every episode that could merge with one in it."""
    return {
        vehicle: (vehicle, min(first_ms, from_ms - LONGEST_PAUSE_MS), max(last_ms + 1, to_ms))
        for vehicle, from_ms, to_ms, first_ms, last_ms in _FIND_WINDOWS.fetch(connection, ranges)
    }


def _changes(come: pl.DataFrame, gone: pl.DataFrame) -> list[outbox.Change]:
    """Retractions first, so that a consumer never holds an event beside the one that it replaced."""
    retracted = gone.join(come, "id", "anti", maintain_order="left").select(_VEHICLE, "id").rows()
    is_revised = pl.col("id").is_in(gone["id"].implode())
    change = pl.when(is_revised).then(pl.lit(outbox.REVISED)).otherwise(pl.lit(outbox.NEW))
    event = pl.struct(_PUBLIC.names()).struct.json_encode().cast(pl.Binary)
    current = come.select(_VEHICLE, change.alias("change"), "id", event.alias("event")).rows()
    return [(vehicle, outbox.RETRACTED, event_id, None) for vehicle, event_id in retracted] + current
