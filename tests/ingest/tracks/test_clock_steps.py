"""A clock that is set back in mid-drive, against rows that are only out of order."""

from functools import partial

import numpy as np
import polars as pl
import pytest

from whichroad.ingest.tracks import collect
from whichroad.ingest.tracks.observations import read_tracks
from whichroad.ingest.tracks.problems import Problems
from whichroad.messages.observations import Kind, Observations
from whichroad.results.spill import Spill

T0 = 1_700_000_000


def read(path, seconds, places, note=""):
    """The seconds of the van's fixes from south to north, among another vehicle's, and the messages."""
    van = pl.DataFrame({"vehicle": "van", "time": T0 + seconds, "lat": 45 + places / 1000, "lon": 7.0})
    bus = van.with_columns(vehicle=pl.lit("bus"), time=T0 + pl.int_range(len(van)), lat=44.0)
    pl.concat([it.with_row_index() for it in (van, bus)]).sort("index").drop("index").with_columns(
        note=pl.lit(note)
    ).write_csv(path)
    rows = Observations.concat(list(read_tracks([path], problems=(problems := Problems()))))
    rows = rows[(rows.kind == Kind.SAMPLE) & (rows.vehicle == "van")]
    return (rows.time_ms[np.argsort(rows.lat)] // 1000 - T0).tolist(), problems.lines()


@pytest.mark.parametrize("note", ["", "x" * 20_000], ids=["one block", "several"])
@pytest.mark.parametrize("back_s", [120, 302, 3600])
def test_the_drive_keeps_its_order_and_the_next_one_its_times(tmp_path, back_s, note):
    places = np.arange(200)
    true_s = 5 * places + 20_000 * (places >= 180)
    seconds, [line] = read(
        tmp_path / "a.csv", true_s - back_s * ((places >= 40) & (places < 180)), places, note
    )
    assert seconds == true_s.tolist()
    assert "the clock went back" in line and "vehicle 'van', line 8" in line


@pytest.mark.parametrize("run_rows", [64, 70, 128, 192])
def test_a_step_is_mended_wherever_the_sort_cuts_the_drive(tmp_path, monkeypatch, run_rows):
    monkeypatch.setattr(collect, "Spill", partial(Spill, run_rows=run_rows))
    places = np.arange(400)
    seconds, [line] = read(tmp_path / "a.csv", 5 * places - 302 * (places >= 150), places, "x" * 20_000)
    assert seconds == (5 * places).tolist() and "the clock went back" in line


@pytest.mark.parametrize(
    "order",
    [
        np.arange(100)[::-1],
        np.roll(np.arange(100), 30),
        np.r_[:40, 43:60, 40:43, 60:100],
        np.r_[:40, 41, 40, 42:100],
        np.random.default_rng(1).permutation(100),
    ],
    ids=["newest first", "parts swapped", "some late", "two swapped", "shuffled"],
)
def test_rows_that_are_only_out_of_order_keep_their_times(tmp_path, order):
    assert read(tmp_path / "a.csv", 5 * order, order) == (list(range(0, 500, 5)), [])


@pytest.mark.parametrize(
    ("seconds", "places"),
    [
        (np.r_[2000:2500:5, :500:5], np.r_[:100, 100:200]),
        (np.r_[1800:3600:10, :1800:10], np.tile(np.r_[:30, 30:-60:-1, -60:0], 2)),
        (np.r_[1800:3600:60, :1800:60], np.tile(6 * np.r_[:7, 7:-8:-1, -8:0], 2)),
        (np.r_[250:500:5, :250:5], np.r_[90, 49:0:-1, :50]),
    ],
    ids=[
        "ends where an earlier one began",
        "a late lap of an hourly timetable",
        "one with long legs",
        "a wild fix at the seam",
    ],
)
def test_an_honest_trip_that_is_listed_too_early_keeps_its_times(tmp_path, seconds, places):
    found, lines = read(tmp_path / "a.csv", seconds, places)
    assert (sorted(found), lines) == (sorted(seconds), [])


@pytest.mark.parametrize(
    "order",
    [np.r_[:101, 100:300], np.r_[:105, 106, 105, 107:300], np.arange(300)[::-1]],
    ids=["a row repeated", "two swapped", "newest first"],
)
def test_a_step_is_mended_amid_other_disorder(tmp_path, order):
    seconds, lines = read(tmp_path / "a.csv", 5 * order - 302 * (order >= 100), order)
    assert seconds == sorted(5 * order) and "the clock went back" in lines[0]


@pytest.mark.parametrize("cut", [100, 130])
def test_a_step_is_mended_across_a_loggers_files(tmp_path, cut):
    rows = np.arange(300)
    sent_s = T0 + 5 * rows - 302 * (rows >= 100)
    van = pl.DataFrame({"vehicle": "van", "time": sent_s, "lat": 45 + rows / 1000, "lon": 7.0})
    van[:cut].write_csv(tmp_path / "1.csv")
    van[cut:].write_csv(tmp_path / "2.csv")
    found = Observations.concat(list(read_tracks([tmp_path])))
    assert found.lat[found.kind == Kind.SAMPLE].tolist() == van["lat"].to_list()


def test_steps_with_no_stop_between_them_add_up(tmp_path):
    rows = np.arange(400)
    seconds, [line] = read(tmp_path / "a.csv", 5 * rows - 122 * (rows // 100), rows)
    assert seconds == (5 * rows).tolist() and line.startswith("3 steps mended")


def test_a_step_at_a_red_light_is_mended_too(tmp_path):
    rows = np.arange(200)
    places = np.where(rows < 110, np.minimum(rows, 100), rows - 9) + rows / 1000
    seconds, [line] = read(tmp_path / "a.csv", 5 * rows - 300 * (rows >= 105), places)
    assert seconds == (5 * rows).tolist() and "the clock went back" in line


def test_the_parts_of_a_round_trip_keep_their_times_in_either_order(tmp_path):
    order = np.roll(np.arange(100), 50)
    seconds, lines = read(tmp_path / "a.csv", 5 * order, np.minimum(order, 99 - order))
    assert (sorted(seconds), lines) == (list(range(0, 500, 5)), [])


@pytest.mark.parametrize("lag_s", [62, 303])
def test_a_second_device_that_lags_gets_the_times_of_the_first(tmp_path, lag_s):
    rows = np.arange(200)
    seconds, places = np.append(5 * rows, 5 * rows + lag_s), np.append(rows, rows + 0.05)
    order = np.argsort(seconds)
    found, [line] = read(tmp_path / "a.csv", seconds[order], places[order])
    assert found == (5 * rows).repeat(2).tolist() and "a second device" in line


def test_a_phone_that_reports_while_parked_has_its_own_times_again_after_the_stop(tmp_path):
    rows = np.arange(300)
    places = np.where(rows < 200, np.minimum(rows, 100), rows - 99) + rows / 10_000
    sent_s = 5 * rows - 300 * (rows >= 50)
    seconds, _ = read(tmp_path / "a.csv", sent_s, places)
    assert (seconds[:100], seconds[200:]) == ((5 * rows[:100]).tolist(), sent_s[200:].tolist())


def test_outliers_on_a_loop_that_is_driven_again_and_again_are_no_second_device(tmp_path):
    rows = np.arange(1000)
    places = np.abs(rows % 100 - 50) + 30 * (rows % 13 == 0) + rows / 100_000
    seconds, lines = read(tmp_path / "a.csv", 5 * rows, places)
    assert (sorted(seconds), lines) == ((5 * rows).tolist(), [])
