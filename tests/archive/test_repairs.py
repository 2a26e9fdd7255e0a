"""The reconciler and the archive joined by two queues, on a clock that the test moves."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.answers import HAULIER
from tests.support.archive import Client
from tests.support.ascii_map import ended
from tests.support.models import variant
from tests.support.weeks import (
    assert_same_tables,
    driving,
    in_any_order,
    matched,
    reporting_while_parked,
    tables_of,
)
from whichroad.apps.match import refined
from whichroad.apps.stages import camera_stages
from whichroad.archive import reading, repairs, schema
from whichroad.archive.selection import Selection
from whichroad.archive.store import Archive, Retention
from whichroad.messages import wire
from whichroad.messages.observations import END_OF_INPUT, Kind, Observations
from whichroad.messages.repairs import Piece, messages_in
from whichroad.messages.row_order import own_times
from whichroad.messages.times import DAY_MS, HOUR_MS
from whichroad.models.files import lookup_of, scene_model
from whichroad.roads import open_map
from whichroad.runtime import clock
from whichroad.simulation.drives import START_MS
from whichroad.stages.classifier.stage import SceneClassifier
from whichroad.stages.reconciler import Reconciler
from whichroad.stages.repair import Repairing


class Live:
    """With `faults`, the archive lags and takes batches twice, and rounds are lost, repeated or cut short."""

    def __init__(self, archive, map_file, folder, monkeypatch):
        self.archive, self.api, self.faults = archive, Client(archive, folder), None
        self.now_ms, self.state, self.replayed = START_MS + 100 * DAY_MS, {}, 0
        monkeypatch.setattr(clock, "now_ms", lambda: self.now_ms)
        self.scenes, self.routes = deque(), deque()
        self.camera = camera_stages(scene_model("default"))
        self.reconciler = Repairing(Reconciler(open_map(map_file)))
        self.repairer = repairs.Repairer(archive.database, self._queue_round)

    def send(self, *requests, pause_ms=100):
        for rows in requests:
            self.scenes.append(refined(clock.received_now(rows), self.camera).output)
            self.turn(pause_ms)

    def turn(self, pause_ms=3000):
        self.now_ms += pause_ms
        self.repairer.turn(self.now_ms)
        while self.scenes and not self._by_chance(0.2):
            step = self.reconciler(self.scenes.popleft(), self.state)
            step.apply_to(self.state)
            self.routes.append(wire.ROUTES.encode(step.output)[1])
        while self.routes and not self._by_chance(0.3):
            self.archive.write(wire.ROUTES.decode(self.routes[0])[0])
            if not self._by_chance(0.1):
                self.routes.popleft()

    def settle(self):
        for _ in range(1000):
            if not (self.scenes or self.routes or repairs.waiting(self.archive.database)):
                return tables_of(self.api)
            self.turn()
        raise AssertionError("the repairs never end")

    def _queue_round(self, rows):
        self.replayed += sum(len(piece.records) for _, _, piece in messages_in(rows, Piece))
        self.scenes += [rows[: len(rows) // 2]] * self._by_chance(0.2) + [rows] * (not self._by_chance(0.15))

    def _by_chance(self, odds):
        return self.faults is not None and self.faults.random() < odds


@pytest.fixture
def live(tmp_path, world, monkeypatch):
    with closing(Archive(tmp_path / "archive.sqlite")) as archive:
        yield Live(archive, world / "map.osm", tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def weeks(world, tmp_path_factory):
    track = driving("van", 18, 1)
    return track, matched(world / "map.osm", [track], tmp_path_factory.mktemp("weeks"))


@pytest.fixture(scope="module")
def days(world, tmp_path_factory):
    track = driving("van", 3, 2)
    return track, matched(world / "map.osm", [track], tmp_path_factory.mktemp("days"))


def on_day(track, day):
    return (track.time_ms - START_MS) // DAY_MS == day


@pytest.mark.parametrize("seed", range(3))
def test_any_order_with_any_fault_ends_as_match(seed, archive, world, weeks, tmp_path, monkeypatch):
    archive.rulebook.adopt(HAULIER)
    live, rng = Live(archive, world / "map.osm", tmp_path, monkeypatch), np.random.default_rng(seed)
    live.faults = rng
    for rows in in_any_order([weeks[0]], rng, requests=25):
        live.send(rows, pause_ms=int(rng.choice([100, 3000, 30_000, 2 * DAY_MS], p=[0.4, 0.3, 0.25, 0.05])))
        live.send(clock.tick())
        if rng.random() < 0.2:
            archive.answers.catch_up(Selection())
    assert_same_tables(
        live.settle(), matched(world / "map.osm", [weeks[0]], tmp_path / "files", rules=HAULIER)
    )


@pytest.mark.parametrize("seed", [4])
def test_a_phone_that_is_never_silent_ends_as_match_too(seed, live, world, tmp_path):
    track, live.faults = reporting_while_parked(driving("van", 45, seed), seed), np.random.default_rng(seed)
    for rows in in_any_order([track], live.faults, requests=20):
        live.send(rows, clock.tick(), pause_ms=40_000)
    assert_same_tables(live.settle(), matched(world / "map.osm", [track], tmp_path / "matched"))


def test_a_phone_sends_its_position_and_then_three_days_newest_first(live, days):
    track = days[0]
    live.send(*(track[max(end - 100, 0) : end] for end in range(len(track), 0, -100)))
    assert_same_tables(live.settle(), days[1])
    assert live.replayed == len(track)


def test_a_repaired_trip_names_its_map(live, world, one_drive):
    live.send(one_drive[40:], one_drive[:40])
    live.settle()
    [trips] = reading.trips(live.archive.database, Selection())
    assert live.replayed and trips["map"].to_list() == [open_map(world / "map.osm").id]


def test_a_hole_that_is_filled_days_later_leaves_no_straight_line_and_no_trip(live, days, tmp_path):
    track, hole = days[0], np.abs(days[0].time_ms - START_MS - DAY_MS - 600_000) < 300_000
    live.send(track[~hole])
    live.send(clock.tick(), clock.tick(), pause_ms=2 * DAY_MS)
    assert live.settle() != days[1]
    live.send(track[hole])
    assert_same_tables(live.settle(), days[1])
    runs = live.api.rows("stretches", limit=10_000)
    assert {(it["trip"], it["end"][:16]) for it in live.api.rows("trips")} == {
        (it["trip"], it["end"][:16]) for it in {run["trip"]: run for run in runs}.values()
    }


def test_a_drive_whose_second_half_comes_two_days_later_is_one_drive(live, days):
    live.send(days[0][:60])
    live.send(clock.tick(), clock.tick(), clock.tick(), pause_ms=DAY_MS + HOUR_MS)
    live.send(days[0][60:])
    assert_same_tables(live.settle(), days[1])
    assert live.replayed


def as_a_file(rows):
    """What `match` and `send` read of one vehicle's samples, given in the order that they came."""
    rows = rows[rows.kind == Kind.SAMPLE].in_time_order()
    own_ms = own_times(np.zeros(len(rows)), rows.time_ms, rows.lat, rows.lon)
    end = Observations.of(
        1, vehicle=rows.vehicle[0], kind=Kind.END, time_ms=own_ms.max(), payload=[END_OF_INPUT]
    )
    return Observations.concat([rows.with_columns(time_ms=own_ms), end]).in_time_order()


@pytest.fixture(scope="module")
def one_drive(days):
    track = days[0][np.isfinite(days[0].lat) & (days[0].time_ms < START_MS + 5 * HOUR_MS)]
    return track.with_columns(time_ms=START_MS + np.diff(track.time_ms).min() * np.arange(len(track)))


def unused(live):
    return {row["reason"]: row["count"] for row in live.api.rows("refusals")}


@pytest.mark.parametrize("rivals", [0, 20])
def test_fixes_whose_time_is_taken_are_kept_and_counted_once(live, world, one_drive, rivals, tmp_path):
    rows = np.arange(len(one_drive))
    track = one_drive.with_columns(time_ms=one_drive.time_ms[rows - (rows >= 30) * (not rivals)])
    track = Observations.concat([track, track[:rivals].with_columns(lat=track.lat[:rivals] + 0.02)])
    for _ in range(2):
        live.send(track[:40], track[40:], as_a_file(track)[-1:])
        assert_same_tables(found := live.settle(), matched(world / "map.osm", [as_a_file(track)], tmp_path))
        assert unused(live).get("time_taken", 0) == len(track) - len(found["fixes"])
    assert not rivals or unused(live) == {"time_taken": 20}


def total_km(tables):
    return sum(float(row[4]) for row in tables["mileage"])


@pytest.mark.parametrize("request_rows", [1, 7])
@pytest.mark.parametrize(
    ("ahead_s", "first", "stop"),
    [(400, 0, 40), (3600, 0, 40), (3600, 20, 40), (-3600, 20, 40)],
    ids=["set back", "set back an hour", "leaps and returns", "falls back and returns"],
)
def test_a_clock_that_goes_back_in_mid_drive_gives_the_true_drive(
    live, world, one_drive, ahead_s, first, stop, request_rows, tmp_path
):
    is_wrong = np.isin(np.arange(len(one_drive)), np.arange(first, stop))
    track = one_drive.with_columns(time_ms=one_drive.time_ms + 1000 * ahead_s * is_wrong)
    live.send(*(track[at : at + request_rows] for at in range(0, len(track), request_rows)))
    live.send(track[first:stop][-3:], as_a_file(one_drive)[-1:])  # a request comes again
    expected = matched(world / "map.osm", [as_a_file(one_drive)], tmp_path / "matched")
    for _ in range(2):
        found = live.settle()
        assert [row[:5] for row in found["fixes"]] == [row[:5] for row in expected["fixes"]]
        assert (found["mileage"], found["events"]) == (expected["mileage"], expected["events"])
        assert unused(live) == {"clock_set_back": stop - first}
        live.archive.expire(live.now_ms + 31 * DAY_MS)
        repairs.ask_for(live.archive.database, Selection(), live.now_ms)


def test_a_clock_that_goes_back_is_mended_while_the_drive_goes_on(
    archive, world, one_drive, tmp_path, monkeypatch
):
    live = Live(archive, world / "map.osm", tmp_path, monkeypatch)
    track = one_drive.with_columns(time_ms=one_drive.time_ms + HOUR_MS * (np.arange(len(one_drive)) < 45))
    live.send(*(track[at : at + 1] for at in range(len(track))), as_a_file(one_drive)[-1:], pause_ms=10_000)
    expected = matched(world / "map.osm", [as_a_file(one_drive)], tmp_path / "matched")
    assert live.settle()["mileage"] == expected["mileage"]
    assert live.replayed < 4 * len(track)


@pytest.mark.parametrize("what_lags", ["its clock", "its positions"])
def test_a_second_device_that_lags_adds_no_distance(live, world, one_drive, what_lags, tmp_path):
    second = one_drive.with_columns(time_ms=one_drive.time_ms + 303_000, lat=one_drive.lat + 3e-5)
    requests = [it[at : at + 1] for at in range(len(second)) for it in (one_drive, second)]
    live.send(*(requests if what_lags == "its clock" else sorted(requests, key=lambda it: it.time_ms[0])))
    live.send(as_a_file(one_drive)[-1:].with_columns(time_ms=second.time_ms[-1:]))
    expected = matched(world / "map.osm", [as_a_file(one_drive)], tmp_path / "matched")
    assert total_km(live.settle()) == pytest.approx(total_km(expected), rel=0.01)
    assert unused(live)["second_device"] == len(second)


@pytest.mark.parametrize("request_rows", [1, 1000])
def test_fixes_of_a_coarse_clock_are_spread_as_in_match(
    archive, world, one_drive, request_rows, tmp_path, monkeypatch
):
    monkeypatch.setattr(repairs, "ROUND_ROWS", 20)
    monkeypatch.setattr(repairs, "_LEAST_ROWS", 1)
    live, track = Live(archive, world / "map.osm", tmp_path, monkeypatch), one_drive
    track = track.with_columns(time_ms=track.time_ms // 60_000 * 60_000)
    live.send(*(track[at : at + request_rows] for at in range(0, len(track), request_rows)))
    live.send(as_a_file(track)[-1:].with_columns(time_ms=track.time_ms[-1:]))
    expected = matched(world / "map.osm", [as_a_file(track)], tmp_path / "matched")
    assert_same_tables(live.settle(), expected)
    repairs.ask_for(archive.database, Selection(), live.now_ms)
    assert_same_tables(live.settle(), expected)
    assert (len(expected["fixes"]), unused(live)) == (len(track), {})


def test_a_request_that_comes_twice_needs_no_repair(live, one_drive):
    live.send(one_drive[:5], one_drive[:5], one_drive[5:])
    live.settle()
    assert (live.replayed, unused(live)) == (0, {})


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 1, 2, 0)])
def test_a_drive_in_several_files_is_one_trip(live, world, one_drive, order, tmp_path):
    parts = np.array_split(np.arange(len(one_drive)), 3)
    live.send(*(as_a_file(one_drive[parts[number]]) for number in order), pause_ms=5000)
    assert_same_tables(live.settle(), matched(world / "map.osm", [as_a_file(one_drive)], tmp_path / "m"))
    assert len(live.api.rows("trips")) == 1


def test_a_tracks_own_end_marker_still_ends_its_trip(live, one_drive):
    live.send(ended(one_drive[:30]), as_a_file(one_drive[30:]), as_a_file(one_drive[:20]))
    live.settle()
    assert len(live.api.rows("trips")) == 2


@pytest.mark.parametrize("request_rows", [3, 400])
def test_live_fixes_go_on_while_a_repair_catches_up_with_them(live, weeks, request_rows, monkeypatch):
    monkeypatch.setattr(repairs, "ROUND_ROWS", 256)
    track, now = weeks[0], len(weeks[0]) - 40 * request_rows if request_rows < 10 else 1000
    live.faults = np.random.default_rng(request_rows)
    live.send(track[: now - 600], track[now - 300 : now], track[now - 600 : now - 300])
    live.send(*(track[at : at + request_rows] for at in range(now, len(track), request_rows)), pause_ms=3000)
    assert_same_tables(live.settle(), weeks[1])


def test_one_late_day_replays_only_the_days_around_it(live, world, tmp_path, monkeypatch):
    monkeypatch.setattr(repairs, "ROUND_ROWS", 256)
    track = driving("van", 40, 4)
    live.send(track[~on_day(track, 16)], track[on_day(track, 16)])
    assert_same_tables(live.settle(), matched(world / "map.osm", [track], tmp_path / "matched"))
    assert 0 < live.replayed < len(track) / 2


def test_fixes_and_scenes_outlive_their_descriptors(archive, world, days, tmp_path, monkeypatch):
    live, track = Live(archive, world / "map.osm", tmp_path, monkeypatch), days[0]
    live.send(track[~on_day(track, 1)], pause_ms=31 * DAY_MS)
    archive.expire(live.now_ms)
    with archive.database.reading() as connection:
        assert not connection.execute(schema.observations.select()).all()
    live.send(track[on_day(track, 1)])
    assert_same_tables(live.settle(), days[1])
    archive.expire(live.now_ms + 401 * DAY_MS)
    with archive.database.reading() as connection:
        assert not any(connection.execute(table.select()).all() for table in (schema.history, schema.spans))


def test_with_no_descriptor_days_no_descriptor_is_stored_and_repairs_work(live, days):
    live.archive.retention, track = Retention(descriptor_days=0), days[0]
    live.send(track[500:], track[:500])
    assert_same_tables(live.settle(), days[1])
    with live.archive.database.reading() as connection:
        stored = b"".join(row.record for row in connection.execute(schema.observations.select()))
    assert not any(code in stored for code in track.payload[:50] if code)


def test_a_repair_keeps_fixes_that_only_the_routes_have(live, days):
    track = days[0]
    live.send(track[~on_day(track, 1)])
    with live.archive.database.writing() as connection:
        connection.execute(schema.observations.delete())
    live.send(track[on_day(track, 1)], track[-1:])
    found, expected = ([row[:4] for row in tables["fixes"] if row[2]] for tables in (live.settle(), days[1]))
    assert found == expected


def test_a_reconciler_that_lost_its_state_takes_old_days_for_new(live, days):
    track = days[0]
    live.send(track[on_day(track, 1)])
    live.state.clear()
    live.send(track[on_day(track, 0)], track[on_day(track, 2)])
    assert_same_tables(live.settle(), days[1])


def test_a_rematch_of_one_day_on_the_same_map_changes_nothing(live, weeks):
    live.send(weeks[0])
    day = Selection("van", from_ms=START_MS + 8 * DAY_MS, to_ms=START_MS + 9 * DAY_MS)
    assert repairs.ask_for(live.archive.database, day, live.now_ms) == {"van"}
    assert_same_tables(live.settle(), weeks[1])
    revised = [trip["start"][:10] for trip in live.api.rows("trips") if trip["revision"] > 2000 * START_MS]
    assert revised == ["2026-03-10"] * 2


def test_a_rematch_with_a_new_model_gives_what_match_gives_with_it(live, world, days, tmp_path):
    live.send(days[0])
    new, _ = variant(tmp_path, new_codebook=False)
    again = SceneClassifier(lookup_of(new)).again
    live.repairer = repairs.Repairer(live.archive.database, live._queue_round, again)
    repairs.ask_for(live.archive.database, Selection(), live.now_ms)
    expected = matched(world / "map.osm", [days[0]], tmp_path / "matched", lookup_of(new))
    assert expected != days[1]
    assert_same_tables(live.settle(), expected)
    assert {trip["model"] for trip in live.api.rows("trips")} == {new.id}


def test_two_archives_share_a_repair(archive, world, weeks, tmp_path, monkeypatch):
    monkeypatch.setattr(repairs, "ROUND_ROWS", 256)
    live, track = Live(archive, world / "map.osm", tmp_path, monkeypatch), weeks[0]
    replicas = [live.repairer, repairs.Repairer(archive.database, live._queue_round)]
    with ThreadPoolExecutor(2) as threads:
        live.repairer = SimpleNamespace(
            turn=lambda now_ms: list(threads.map(repairs.Repairer.turn, replicas, (now_ms, now_ms + 7)))
        )
        live.send(track[-100:], track[:-100])
        assert_same_tables(live.settle(), weeks[1])
    assert live.replayed == len(track)


@pytest.mark.parametrize("turns", range(4))
def test_an_erasure_stops_a_repair_and_rows_that_it_overtook(live, days, turns, monkeypatch):
    monkeypatch.setattr(repairs, "ROUND_ROWS", 256)
    track, old = days[0], driving("van", 3, 5, START_MS - 7 * DAY_MS)
    live.send(old[600:], old[100:600])
    overtaken = refined(clock.received_now(old[:100]), live.camera).output
    for _ in range(turns):
        live.turn()
    live.repairer.turn(live.now_ms)
    on_their_way, live.scenes = live.scenes, deque()
    erasure = Observations.of(1, vehicle="van", kind=Kind.ERASE, received_ms=live.now_ms)
    live.archive.erase("van", live.now_ms)
    live.scenes += [erasure, *on_their_way]
    live.now_ms += 1
    live.send(track[:200])
    live.scenes += [overtaken, erasure]
    live.send(track[200:])
    assert_same_tables(live.settle(), days[1])


def test_one_fix_sent_thousands_of_times_holds_no_repair_up(live, days):
    track = days[0]
    live.send(track[300:], track[:300])
    for _ in range(3):
        repeats = refined(track[np.full(2000, 150)], live.camera).output
        live.now_ms += 2000
        live.scenes.append(repeats.with_columns(received_ms=live.now_ms - np.arange(2000)))
    assert_same_tables(live.settle(), days[1])
