"""Weights are fetched only when an image must be described, and their absence loses no fix."""

import subprocess
import time

import pytest

from benchmarks.measure import WHICHROAD
from libdescriptor.cache import cache_folder
from libdescriptor.errors import UnavailableError
from libdescriptor.pooling import Pooler
from tests.support.fleet import PHOTOS, read_csv
from tests.support.processes import free_port, output_of, wait_until
from tests.support.site import Site, agent, recorded
from whichroad.ingest.playback import Playback, playable_topic
from whichroad.messages.recording import Recording
from whichroad.models.fetching import MAX_WAIT_S, Fetcher
from whichroad.models.files import SHIPPED_FOLDER, lookup_of, open_model


@pytest.fixture
def offline(tmp_path, monkeypatch, no_model_set):
    """No weights anywhere, and a hub at which nothing listens. Compiled code is still at hand."""
    monkeypatch.setenv("WHICHROAD_PRECOMPILED", str(cache_folder()))
    monkeypatch.setenv("WHICHROAD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    return monkeypatch


def test_only_an_image_needs_the_network_and_one_line_says_so(fleet, world, offline, tmp_path):
    assert "With camera" in output_of(*WHICHROAD, "demo", "--vehicles", 2, cwd=tmp_path)
    output_of(*WHICHROAD, "match", world / "map.osm", world / "track.csv", "--out", tmp_path / "out")
    assert "highway" in {row["scene"] for row in read_csv(tmp_path / "out/fixes.csv")}
    for command in (["classify", *PHOTOS], ["match", fleet.map, fleet.track, "--out", tmp_path / "none"]):
        done = subprocess.run([*WHICHROAD, *command], capture_output=True, text=True)
        [line] = done.stderr.splitlines()
        assert done.returncode == 1 and "WHICHROAD_WEIGHTS" in line and "`paper`" in line


def test_in_serve_frames_wait_with_their_fixes_and_other_vehicles_go_on(fleet, world, offline, tmp_path):
    def fix(vehicle, seconds):
        return {"vehicle": vehicle, "time": round(time.time()) + seconds, "lat": 45.5, "lon": 16.0}

    def phone(site, vehicle, seconds):
        query = fix(vehicle, seconds)
        site.api.get("/osmand", params=query | {"id": vehicle, "timestamp": query["time"]}).raise_for_status()

    for start in (-100, -50):  # after a restart too, a vehicle's later fixes must not overtake its frames
        with Site(tmp_path, world / "map.osm", "--quiet", 1) as site:
            if start == -100:
                frame = PHOTOS[0].read_bytes()
                site.api.post("/v1/frames", params=fix("cam", start), content=frame).raise_for_status()
            site.wait_for_output("WHICHROAD_WEIGHTS")
            phone(site, "cam", start + 10)
            phone(site, f"phone{start}", start)
            site.wait_for(lambda: site.api.rows("vehicles", vehicle=f"phone{start}"), "the phone")  # noqa: B023
            assert not site.api.rows("vehicles", vehicle="cam")
    offline.undo()
    with Site(tmp_path, world / "map.osm", "--quiet", 1, "--model", "default") as site:
        site.wait_for(lambda: len(site.api.rows("fixes", vehicle="cam")) == 3, "the fixes that waited")
        assert [row["scene"] for row in site.api.rows("fixes", vehicle="cam")] == ["unknown", None, None]


def test_the_agent_takes_mobilenet_or_without_its_weights_the_papers_descriptor(
    site, drive, offline, tmp_path
):
    def codebook_of(name):
        (tmp_path / name).mkdir()
        running = agent(site, tmp_path / name, site.api.token_of(name), *recorded(drive)).start()
        assert running.popen.wait() == 0, running.output()
        site.wait_for_trip(name, drive)
        assert all(row["scene"] for row in site.api.rows("fixes", vehicle=name))
        (tmp_path / "sent.mcap").write_bytes(site.api.get("/api/recording", params={"vehicle": name}).content)
        sent = Recording(tmp_path / "sent.mcap")
        return {it for rows in Playback(sent, playable_topic(sent)) for it in rows.codebook} - {""}

    assert codebook_of("no-signal") == {open_model("paper").codebook.id}
    offline.undo()
    offline.delenv("WHICHROAD_MODEL")
    assert codebook_of("online") == {open_model("default-mobilenet").codebook.id}


def test_a_service_tries_again_and_lets_paper_stand_in_before_frames_can_expire(monkeypatch):
    def no_weights(_):
        raise UnavailableError("no weights")

    model, now_s = open_model(SHIPPED_FOLDER / "default-mobilenet.npz"), [0.0]
    lookup = Fetcher(lambda: now_s[0]).when_ready(lookup_of(model))
    monkeypatch.setattr(Pooler, "from_arrays", no_weights)
    with pytest.raises(UnavailableError, match=r"frames wait.*no weights"):
        lookup("")
    assert lookup("another codebook") is None
    now_s[0] = MAX_WAIT_S + 1
    assert lookup("") is open_model("paper")

    def has_recovered():
        now_s[0] += 60
        return lookup("") is model

    monkeypatch.undo()
    wait_until(has_recovered, "the weights")
