"""Loading a track file through POST /api/history."""

import gzip
import json
import signal
from itertools import product

import httpx
import pytest

from tests.support.fleet import PHOTOS
from tests.support.site import Site, bearer

HEADER = "time,lat,lon\n"


def load(client, content, name, **query):
    answer = client.post("/api/history", params={"name": name, **query}, content=content)
    return [json.loads(line) for line in answer.raise_for_status().text.splitlines()][-1]


def test_the_last_line_says_what_was_kept_skipped_and_refused(site):
    rows = "2024-07-01 12:00:00,45,7\nsoon,45,7\n2024-07-01 12:00:10,45.001,7\n2099-01-01 00:00:00,45,7\n"
    last = load(site.api, gzip.compress((HEADER + rows).encode()), "../Zoë.csv.gz", timezone="Europe/Rome")
    assert (last["phase"], last["vehicles"], last["kept"]) == ("done", ["Zoë"], 2)
    assert last["unusable"] == {"future_time": 1}
    assert any("no readable time (Zoë.csv.gz, line 3" in note for note in last["notes"])
    site.wait_for(lambda: site.api.rows("vehicles", vehicle="Zoë"), "the vehicle")
    assert site.api.rows("vehicles", vehicle="Zoë")[0]["time"] == "2024-07-01T10:00:10.000Z"


def test_a_file_is_never_stored_in_a_guessed_zone_or_again_in_another(site):
    content = HEADER + "".join(f"2024-07-01 12:00:{k:02},45.{k:04},7\n" for k in range(20))
    last = load(site.api, content, "local.csv")
    assert (last["phase"], last["kept"]) == ("failed", 0) and "name no zone" in last["message"]
    assert load(site.api, content, "local.csv", timezone="Europe/Rome")["kept"] == 20
    for zone, offset in (("UTC", "2 h earlier"), ("Asia/Kolkata", "3.5 h later")):
        last = load(site.api, content, "local.csv", timezone=zone)
        assert (last["phase"], last["kept"]) == ("failed", 0) and offset in last["message"]
    assert "2 h earlier" in load(site.api, content.replace(",45.", "Z,45."), "local.csv")["message"]
    assert load(site.api, content, "local.csv", timezone="Europe/Paris")["phase"] == "done"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("lat,lon\n45,7\n45.001,7\n", "there are no times"),
        (HEADER + "0,45,7\n10,45.001,7\n", "too small to be dates"),
        (HEADER + "12:00:00,45,7\n12:00:10,45.001,7\n", "have no date"),
    ],
)
def test_a_file_is_never_stored_at_made_up_times(site, content, cause):
    last = load(site.api, content, "timeless.csv", timezone="UTC")
    assert (last["phase"], last["kept"]) == ("failed", 0) and cause in last["message"]


def test_a_file_that_holds_a_copy_anywhere_is_refused_whole(site):
    def drive(start_s, seconds):
        return HEADER + "".join(f"{start_s + k},{45 + k / 1e4:.4f},7\n" for k in seconds)

    assert load(site.api, drive(1_700_000_000, range(2500, 2600)), "day.csv")["kept"] == 100
    last = load(site.api, drive(1_700_003_600, range(2600)), "day.csv")
    assert (last["phase"], last["kept"]) == ("failed", 0) and "1 h earlier" in last["message"]


def test_the_next_run_of_a_timetable_is_no_copy_though_a_third_of_its_fixes_agree(site):
    for run in range(3):
        rows = (
            f"{1_700_000_000 + 3600 * run + 3 * k},{45 + (3 * k + k * run % 3) / 1e4:.4f},7\n"
            for k in range(200)
        )
        assert load(site.api, HEADER + "".join(rows), "shuttle.csv")["kept"] == 200


def test_a_name_typed_two_ways_is_one_vehicle(site):
    own, fleet = site.api.token_of("Rene\u0301"), site.api.token_of("loader", "fleet")
    for second, (token, name) in enumerate(product((own, fleet), ("Ren\u00e9", "Rene\u0301"))):
        fix = {"id": name, "lat": 45, "lon": 7, "timestamp": 1_700_000_000 + second}
        site.api.get(f"/osmand/{token}", params=fix, headers=bearer(token)).raise_for_status()

    def found():
        return [
            (it["vehicle"], it["time"][17:19]) for it in site.api.rows("vehicles") if "Ren" in it["vehicle"]
        ]

    site.wait_for(lambda: found() == [("Ren\u00e9", "23")], "the last fix")


def test_a_file_may_be_larger_than_any_other_body(site):
    rows = (f"{1_700_000_000 + k},45,7,{'x' * 200_000}\n".encode() for k in range(100))
    assert load(site.api, [b"time,lat,lon,note\n", *rows], "wide.csv")["kept"] == 100


def test_images_that_a_file_names_are_not_read_from_the_servers_disk(site):
    content = f"time,lat,lon,image\n1700000000,45,7,{PHOTOS[0]}\n1700000009,45,7,/nowhere.jpg\n"
    last = load(site.api, content, "pictured.csv", columns="image=image")
    assert (last["kept"], last["notes"]) == (2, [])
    site.wait_for(lambda: site.api.rows("vehicles", vehicle="pictured"), "the vehicle")
    assert not site.api.rows("vehicles", vehicle="pictured")[0]["scene"]


@pytest.mark.parametrize(
    ("content", "cause"), [("", "the file is empty"), (HEADER, "it has a header but no rows")]
)
def test_a_file_that_is_no_track_fails_under_its_own_name(site, content, cause):
    last = load(site.api, content, "bad.csv")
    assert (last["phase"], last["kept"]) == ("failed", 0)
    assert last["message"].startswith(f"bad.csv: {cause}")


@pytest.mark.parametrize(
    "query", [{"name": ".."}, {"name": "a.mp4"}, {"timezone": "Mars"}, {"encoding": "x"}]
)
def test_a_bad_option_is_refused_at_once(site, query):
    assert site.api.post("/api/history", params={"name": "a.csv"} | query, content=HEADER).status_code == 400


def test_only_the_operator_loads_files(site):
    with pytest.raises(httpx.HTTPStatusError, match="403"):
        headers = bearer(site.api.token_of("loader", "fleet"))
        site.api.post("/api/history?name=a.csv", content=HEADER, headers=headers).raise_for_status()


def test_a_load_says_so_when_the_server_stops(world, tmp_path):
    rows = "".join(f"{1_700_000_000 + k},45,7\n" for k in range(300_000))
    with (
        Site(tmp_path, world / "map.osm") as site,
        site.api.stream("POST", "/api/history?name=a.csv", content=HEADER + rows) as answer,
    ):
        lines = answer.iter_lines()
        next(lines)
        site.send_signal(signal.SIGTERM)
        last = json.loads(list(lines)[-1])
    assert (last["phase"], last["message"]) == ("failed", "the server is stopping; load the file again")
