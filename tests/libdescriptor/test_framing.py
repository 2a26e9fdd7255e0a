import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from libdescriptor.errors import DescriptorError
from libdescriptor.framing import MAX_ROWS, Batch, pack, unpack

START_MS = 1_790_000_000_000
CODEBOOK = "0123456789abcdef"


def drive(interval_s=1.0, rows=60, vehicle="3f2b8c1e-7a4d-4e0b-9c55-1d2e3f4a5b6c"):
    """At 130 km/h on a diagonal, with every column given and noisy."""
    rng = np.random.default_rng(1)
    seconds = np.arange(rows) * interval_s
    return Batch(
        vehicle,
        sequence=123_456,
        time_ms=START_MS + (seconds * 1000).astype(int) + rng.integers(0, 50, rows),
        lat=-33.9 + seconds * 2.3e-4,
        lon=151.2 - seconds * 2.8e-4,
        speed_mps=rng.uniform(0, 40, rows),
        heading_deg=rng.uniform(0, 360, rows),
        accuracy_m=rng.uniform(1, 50, rows),
        codebook=CODEBOOK,
        codes=[rng.bytes(48) for _ in range(rows)],
    )


@pytest.mark.parametrize("interval_s", [0.2, 1, 15, 60])
def test_sixty_observations_take_at_most_64_bytes_each(interval_s):
    assert len(pack(drive(interval_s))) <= 60 * 64


def test_the_layout_is_as_documented():
    batch = Batch("v", 7, [1000, 1002], lat=[np.nan, 1.5], codebook="c", codes=[None, b"ab"], end_ms=1003)
    absent = [0, 0, b""]
    columns = [[1000, 2, b"\x0d"], [1_500_000, 1, b"\x02"], absent, absent, absent, absent, [1, 1, b"\x02"]]
    assert msgpack.unpackb(pack(batch)) == [1, "v", "c", 7, 1003, 2, columns, b"ab"]


def maybe(low, high):
    return st.floats(low, high) | st.just(np.nan)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 2**42),
            *(maybe(-90, 90), maybe(-180, 180), maybe(0, 300), maybe(0, 360), maybe(0, 1e5)),
            st.none() | st.binary(min_size=4, max_size=4),
        ),
        max_size=20,
    )
)
def test_a_batch_comes_back_within_its_rounding(rows):
    time_ms, *measures, codes = zip(*rows, strict=True) if rows else [()] * 7
    back = unpack(pack(Batch("é", 1, time_ms, *measures, codebook=CODEBOOK, codes=codes)))
    assert (back.vehicle, tuple(back.time_ms), tuple(back.codes)) == ("é", time_ms, codes)
    got = (back.lat, back.lon, back.speed_mps, back.heading_deg, back.accuracy_m)
    for values, wanted, step in zip(got, measures, (1e-6, 1e-6, 0.01, 0.1, 0.1), strict=True):
        np.testing.assert_allclose(values, wanted, rtol=0, atol=step * 0.501)


@given(st.integers(0, 330), st.integers(0, 255))
def test_a_damaged_batch_is_refused_or_whole(at, byte):
    data = bytearray(pack(drive(rows=4)))
    data[at % len(data)] = byte
    try:
        batch = unpack(bytes(data))
    except DescriptorError:
        return
    assert len(batch.time_ms) == len(batch.lat) == len(batch.codes)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a batch"),
        (b'{"json": 1}', "not a batch"),
        (b"\x91" * 5000, "not a batch"),
        (pack(drive())[:-1], "cut short"),
        (msgpack.packb([2, "later"]), "version 2"),
        (msgpack.packb([1, "v", "", 0, None, 10**12, [[0, 0, b""]] * 7, b""]), f"at most {MAX_ROWS}"),
        (msgpack.packb([1, "v", "", 0, None, 1, [[0, 0, b""]] * 7, b""]), "needs a time"),
        (msgpack.packb([1, "v", "", 0, None, 1, [[1, 1, b"\1"]] * 7, b"code"]), "name their codebook"),
    ],
    ids=range(8),
)
def test_what_is_not_a_batch_is_refused_with_its_cause(data, cause):
    with pytest.raises(DescriptorError, match=cause):
        unpack(data)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"lat": [1.0]}, "1 values for 2 rows"),
        ({"lat": [1.0, np.inf]}, "out of range"),
        ({"codes": [b"a", b"bc"], "codebook": "c"}, "one length"),
        ({"codes": [b"a", b"b"]}, "name their codebook"),
    ],
)
def test_a_batch_that_cannot_be_sent_is_refused(columns, cause):
    with pytest.raises(DescriptorError, match=cause):
        pack(Batch("v", 0, [1, 2], **columns))
