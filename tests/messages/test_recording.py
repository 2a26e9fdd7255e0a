import os
from contextlib import suppress

import pytest

from whichroad.errors import InputError
from whichroad.messages import recording
from whichroad.messages.recording import Recorded, Recording, RecordingWriter


def write(path, messages, **options):
    with path.open("wb") as stream:
        writer = RecordingWriter(stream, **options)
        writer.add(messages)
        writer.close()
    return path


def bulky(count):
    return [Recorded("scenes", 0, k, b"van", os.urandom(100_000)) for k in range(count)]


def test_topics_keys_and_models_come_back(tmp_path):
    messages = [Recorded("frames", 2, 5, b"van", b"one"), Recorded("routes", 0, 6, b"", b"two")]
    read = Recording(
        write(tmp_path / "r.mcap", messages, topics=["frames", "routes"], models={"m": b"arrays"})
    )
    assert (read.topics, read.models) == (["frames", "routes"], {"m": b"arrays"})
    assert [*read.messages("frames"), *read.messages("routes")] == messages
    assert not read.cut_short


def test_merging_by_arrival_keeps_each_partition_in_order(tmp_path):
    arrivals = [(0, 10, b"a"), (0, 30, b"c"), (0, 5, b"d"), (1, 20, b"b")]
    path = write(tmp_path / "r.mcap", [Recorded("scenes", p, ms, b"", record) for p, ms, record in arrivals])
    assert b"".join(m.record for m in Recording(path).messages("scenes", by_arrival=True)) == b"abcd"


@pytest.mark.parametrize("kept", [0.5, 0.77, 0.99999])
def test_a_recording_that_was_cut_off_reads_up_to_the_cut(tmp_path, kept):
    messages = bulky(40)
    path = write(tmp_path / "r.mcap", messages)
    os.truncate(path, int(path.stat().st_size * kept))
    read = Recording(path)
    survivors = list(read.messages("scenes"))
    assert len(survivors) >= 10
    assert survivors == messages[: len(survivors)]
    assert read.cut_short


def test_a_changed_byte_is_noticed(tmp_path):
    path = write(tmp_path / "r.mcap", bulky(20))
    damaged = bytearray(path.read_bytes())
    damaged[1_500_000] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        list(Recording(path).messages("scenes"))


@pytest.mark.parametrize("content", [b"", b"vehicle,time,lat,lon\n"])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "r.mcap").write_bytes(content)
    with pytest.raises(InputError, match=r"r\.mcap: not a"):
        Recording(tmp_path / "r.mcap")


def test_a_fault_of_ours_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    path = write(tmp_path / "r.mcap", bulky(1))
    monkeypatch.setattr(recording, "Recorded", lambda *_: {}["a bug"])
    with pytest.raises(KeyError, match="a bug"):
        list(Recording(path).messages("scenes"))


@pytest.mark.parametrize("by_arrival", [False, True])
def test_any_changed_byte_is_harmless_or_refused(tmp_path, by_arrival):
    messages = [Recorded("scenes", 0, 10, b"van", b"record")]
    whole = (path := write(tmp_path / "r.mcap", messages)).read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :])
        with suppress(InputError):
            assert list(Recording(path).messages("scenes", by_arrival=by_arrival)) in (messages, [])


def test_a_later_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(recording, "VERSION", "2")
        write(tmp_path / "r.mcap", [])
    with pytest.raises(InputError, match="format 2"):
        Recording(tmp_path / "r.mcap")
