import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tables import assert_same
from whichroad.messages import wire
from whichroad.messages.layouts import ROUTES_VERSION
from whichroad.messages.observations import Kind, Observations, View
from whichroad.messages.routes import Answers, Fixes, Points, Routes, SetAside, Spans, Stretches


@st.composite
def observations(draw):
    return Observations.of(
        1,
        vehicle=[draw(st.text(min_size=1, max_size=30))],
        time_ms=draw(st.integers(-(2**53), 2**53)),
        lat=draw(st.floats()),
        speed_mps=draw(st.floats(width=32)),
        view=draw(st.sampled_from(View)),
        payload=[draw(st.binary())],
        scores=[draw(st.lists(st.integers(-32768, 0), min_size=8, max_size=8))],
    )


def one_span(vehicle, fixes=2, points=3, kinds=(Kind.SAMPLE,)):
    return Routes(
        Observations.of(len(kinds), vehicle=vehicle, kind=kinds, lat=41.0, lon=-8.0),
        Answers.of(len(kinds), way_id=7, name="Rua <b>"),
        Spans.of(1, vehicle=vehicle, end_ms=9, fix_count=fixes, stretch_count=2),
        Fixes.of(fixes, time_ms=np.arange(fixes)),
        Stretches.of(2, way_id=[7, 8], point_count=[points, 2], rival_point_count=[0, 2]),
        Points.of(points + 4, lat=np.arange(points + 4), lon=1.5),
        SetAside.of(1, vehicle=vehicle),
    )


@given(st.lists(observations(), max_size=4))
def test_observations_survive_the_wire(rows):
    batch = Observations.concat(rows)
    vehicles, records = wire.OBSERVATIONS.encode(batch)
    decoded, rejects = wire.OBSERVATIONS.decode(records)
    assert_same(decoded, batch)
    assert (vehicles, rejects) == (batch.vehicle.tolist(), [])


def test_routes_survive_the_wire_as_a_record_a_vehicle():
    routes = Routes.concat([one_span("a"), one_span("b", fixes=0, points=5)])
    vehicles, records = wire.ROUTES.encode(routes)
    assert vehicles == ["a", "b"]
    assert_same(wire.ROUTES.decode(records)[0], routes)


def test_plain_msgpack_reads_every_record():
    routes = one_span("a")
    assert msgpack.unpackb(wire.OBSERVATIONS.encode(routes.observations)[1][0])[:2] == [1, "a"]
    version, answered, spans, set_aside = msgpack.unpackb(wire.ROUTES.encode(routes)[1][0])
    assert (version, len(answered), len(spans), len(set_aside)) == (ROUTES_VERSION, 1, 1, 1)


def test_a_large_result_is_split_with_its_end_marker_last():
    routes = Routes.concat([one_span("a", points=5000)] * 9 + [one_span("a", kinds=[Kind.END])])
    _, records = wire.ROUTES.encode(routes)
    assert max(map(len, records)) <= wire.MAX_ROUTE_RECORD_BYTES
    assert wire.ROUTES.decode(records[-1:])[0].observations.kind.tolist() == [Kind.END]
    assert_same(wire.ROUTES.decode(records)[0], routes)


def test_no_span_is_older_than_an_erasure_in_its_batch():
    batches = [one_span("a"), one_span("b"), one_span("a", fixes=5, kinds=[Kind.ERASE])]
    decoded, _ = wire.ROUTES.decode(record for batch in batches for record in wire.ROUTES.encode(batch)[1])
    assert decoded.spans.vehicle.tolist() == ["b", "a"]
    assert decoded.spans.fix_count.tolist() == [2, 5]


@pytest.mark.parametrize(
    ("cell", "value", "reason"),
    [(0, 99, "unknown_version"), (1, "", "malformed"), (2, 9, "malformed"), (10, 3, "malformed")],
)
def test_a_bad_record_is_refused_alone(cell, value, reason):
    (good,) = wire.OBSERVATIONS.encode(Observations.of(1, vehicle="a"))[1]
    cells = msgpack.unpackb(good)
    cells[cell] = value
    batch, rejects = wire.OBSERVATIONS.decode([good, msgpack.packb(cells), good])
    assert len(batch) == 2
    assert [(r.reason, r.record) for r in rejects] == [(reason, msgpack.packb(cells))]


@pytest.mark.parametrize("topic", ["observations", "routes"])
@given(st.data())
def test_damaged_bytes_decode_or_are_refused(topic, data):
    routes = one_span("a")
    codec, batch = (wire.ROUTES, routes) if topic == "routes" else (wire.OBSERVATIONS, routes.observations)
    (record,) = codec.encode(batch)[1]
    start = data.draw(st.integers(0, len(record)))
    damage = data.draw(st.binary(max_size=4))
    decoded, rejects = codec.decode(
        [record[:start] + damage + record[start + data.draw(st.integers(0, 4)) :]]
    )
    assert bool(len(decoded)) != bool(rejects)
