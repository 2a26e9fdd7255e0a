import json
import os
import socket
import subprocess
from datetime import UTC, datetime

import pytest

from benchmarks.measure import run_command
from tests.support.site import Site, agent, recorded
from whichroad.agent.spool import Spool
from whichroad.ingest.tracks.nmea import NmeaFix


def trip_of(site, name, drive):
    site.wait_for_trip(name, drive)
    return [row | {"vehicle": ""} for row in site.api.rows("fixes", vehicle=name)]


def test_a_cut_link_and_a_power_loss_change_nothing(site, world, drive, tmp_path):
    (tmp_path / "calm").mkdir()
    calm = agent(site, tmp_path / "calm", site.api.token_of("van"), *recorded(drive)).start()
    assert calm.popen.wait() == 0, calm.output()
    expected = trip_of(site, "van", drive)
    assert len(expected) >= len(drive[1]) and all(row["scene"] for row in expected)

    away = Site(tmp_path, world / "map.osm")
    troubled = agent(away, tmp_path, site.api.token_of("van"), *recorded(drive)).start()
    troubled.wait_for_output("Cannot deliver")
    troubled.kill()
    troubled.start().wait_for_output("Cannot deliver")
    with away:
        assert troubled.popen.wait(120) == 0, troubled.output()
        assert trip_of(away, "van", drive) == expected


def test_fixes_come_from_gpsd(site, drive, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as gpsd:
        address = f"gpsd://127.0.0.1:{gpsd.getsockname()[1]}"
        live = agent(site, tmp_path, site.api.token_of("live"), "--gps", address, "--send-every", 0.2).start()
        gpsd.settimeout(60)
        with gpsd.accept()[0] as client:
            assert b"?WATCH=" in client.recv(200)
            time_s, lat, lon = drive[1][0]
            report = {"class": "TPV", "mode": 3, "time": datetime.fromtimestamp(time_s, UTC).isoformat()}
            client.sendall(json.dumps(report | {"lat": lat, "lon": lon}).encode() + b"\r\n")
            [seen] = live.wait_for(lambda: site.api.rows("vehicles", vehicle="live"), "a position")
            assert live.stop() == 0
    assert (seen["lat"], seen["lon"]) == pytest.approx((lat, lon), abs=1e-6)


def test_the_spool_keeps_the_newest_within_its_bound(tmp_path):
    spool = Spool(tmp_path / "spool.sqlite", "0" * 16, limit := 400_000)
    for second in range(3000):
        spool.add(NmeaFix(1000 * second, 45.0, 16.0, 1.0, 1.0, 1.0), os.urandom(48))
    assert spool.dropped and sum(path.stat().st_size for path in tmp_path.iterdir()) <= limit
    times = []
    while oldest := spool.oldest():
        times += list(oldest[1].time_ms)
        spool.remove(oldest[0])
    assert times == list(range(3_000_000 - 1000 * len(times), 3_000_000, 1000))


@pytest.mark.slow
def test_the_thin_install_runs_the_agent_in_under_250_mb(
    site, drive, tmp_path, wheel, new_environment, no_model_set
):
    programs = new_environment(["-r", "deploy/requirements-vehicle.txt"], ["--no-deps", wheel])
    assert subprocess.run([programs / "python", "-c", "import sklearn"], capture_output=True).returncode
    thin = agent(
        site, tmp_path, site.api.token_of("thin"), *recorded(drive), command=[programs / "whichroad"]
    )
    cost = run_command(thin.command, **thin.environment | {"WHICHROAD_CACHE": str(tmp_path / "cache")})
    assert all(row["scene"] for row in trip_of(site, "thin", drive))
    assert cost.peak_mb < 250
