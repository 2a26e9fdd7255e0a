"""Limits, tolls and bans, from a way's tags to the stretches driven on it."""

from datetime import datetime

import pytest

from tests.support.ascii_map import STREET, AsciiMap
from tests.support.outcome import Outcome
from whichroad.messages.routes import AS_FOR_A_CAR, LimitSource, VehicleClass
from whichroad.roads import in_force
from whichroad.roads.rules import read_rules

CAR, TRUCK, BUS = VehicleClass
UNKNOWN, NO_LIMIT = (0, LimitSource.UNKNOWN), (0, LimitSource.NONE)
SIGNED, FOR_CLASS, IMPLIED, CONDITIONAL = list(LimitSource)[1:5]


def tags_of(text):
    return dict(tag.split("=", 1) for tag in text.split("  "))


def rule_at(text, direction=0, day=0, hour=12):
    week = read_rules(tags_of(text))[direction]
    return [rule for rule in week if rule.minute <= (24 * day + hour) * 60][-1]


@pytest.mark.parametrize(
    ("tags", "forward", "backward"),
    [
        ("maxspeed=30 mph", (48, SIGNED), (48, SIGNED)),
        ("maxspeed=50  maxspeed:backward=30", (50, SIGNED), (30, SIGNED)),
        ("maxspeed:forward=100  source:maxspeed=DE:rural", (100, IMPLIED), UNKNOWN),
        ("maxspeed:forward=70  source:maxspeed:backward=DE:rural", (70, SIGNED), (100, IMPLIED)),
        ("maxspeed:lanes:forward=100|70  maxspeed=70", (100, SIGNED), (70, SIGNED)),
    ],
)
def test_each_direction_has_its_limit(tags, forward, backward):
    assert [rule_at(tags, direction).limits[CAR] for direction in (0, 1)] == [forward, backward]


@pytest.mark.parametrize(
    ("tags", "limit"),
    [
        ("maxspeed=none", NO_LIMIT),
        ("maxspeed=DE:motorway", NO_LIMIT),
        ("maxspeed=walk", (7, IMPLIED)),
        ("maxspeed=RU:urban", (60, IMPLIED)),
        ("maxspeed:type=GB:nsl_single", (97, IMPLIED)),
        ("maxspeed=50  source:maxspeed=DE:urban", (50, IMPLIED)),
        ("maxspeed=70  source:maxspeed=DE:urban", (70, SIGNED)),
        ("zone:maxspeed=DE:30", (30, SIGNED)),
        ("source:maxspeed=DE:zone30", (30, SIGNED)),
        ("maxspeed:type=GB:zone20", (32, SIGNED)),
        ("maxspeed=50;70", (70, SIGNED)),
        ("maxspeed=signals  source:maxspeed=DE:urban", UNKNOWN),
        ("maxspeed=XX:urban", UNKNOWN),
        ("source:maxspeed=70", UNKNOWN),
        ("maxspeed=0", UNKNOWN),
        ("maxspeed=999", UNKNOWN),
        ("maxspeed=100  maxspeed:conditional=80 @ wet", (100, SIGNED)),
        ("maxspeed:conditional=80 @ wet", UNKNOWN),
        ("maxspeed=100  maxspeed:conditional=130 @ (May-Sep)", (130, CONDITIONAL)),
        ("maxspeed=100  maxspeed:conditional=none @ dry", NO_LIMIT),
        ("maxspeed=100  maxspeed:conditional=signals @ rush", UNKNOWN),
        ("maxspeed=50  maxspeed:conditional=30", (50, SIGNED)),
        ("maxspeed=50  maxspeed:conditional=30 @ (Mo-Fr 07:00-17:00; PH off)", (50, SIGNED)),
        ("maxspeed=50  maxspeed:conditional=30 @ (07:00-17:00 AND wet)", (50, SIGNED)),
        ("maxspeed=50  maxspeed:conditional=70 @ (20:00-22:00 AND dry)", (50, SIGNED)),
        ("maxspeed=50  maxspeed:conditional=20 @ (6:00-20:00); 30 @ (11:00-13:00)", (30, CONDITIONAL)),
        ("maxspeed=120  maxspeed:conditional=100 @ 06:00-19:00; 80 @ wet", (100, CONDITIONAL)),
    ],
)
def test_a_limit_is_never_lower_than_the_map_is_sure_of(tags, limit):
    assert rule_at(tags).limits[CAR] == limit


@pytest.mark.parametrize(
    ("hours", "inside", "outside"),
    [
        ("22:00-06:00", [(0, 0), (0, 5), (6, 23)], [(0, 6), (3, 21)]),
        ("Su 22:00-6:00", [(6, 22), (0, 5)], [(6, 5), (1, 5)]),
        ("22:00-24:00, 0:00-06:00", [(2, 23), (2, 1)], [(2, 12)]),
        ("Fr-Mo", [(4, 0), (0, 23)], [(1, 0), (3, 23)]),
        ("Mo,We 07:00-09:00, Sa 08:00-12:00", [(2, 8), (5, 11)], [(1, 8), (5, 7)]),
        ("Mo-Sa 07:00-17:00; We off", [(1, 8)], [(2, 8)]),
        ("Mo-Sa 07:00-17:00; Sa 07:00-09:00", [(5, 8)], [(5, 12)]),
    ],
)
def test_days_and_hours(hours, inside, outside):
    tags = f"maxspeed=50  maxspeed:conditional=30 @ ({hours})"
    found = [rule_at(tags, 0, *when).limits[CAR].kmh for when in inside + outside]
    assert found == [30] * len(inside) + [50] * len(outside)


@pytest.mark.parametrize(
    ("tags", "kmh"),
    [
        ("maxspeed=100  maxspeed:hgv=60  maxspeed:psv=80", [100, 60, 80]),
        ("maxspeed:forward=70  maxspeed:hgv=60  maxspeed:hgv:backward=30", [70, 60, 70]),
        ("maxspeed=100  maxspeed:hgv:conditional=60 @ (weight>7.5)", [100, 100, 100]),
        ("maxspeed=100  maxspeed:hgv:conditional=60 @ (10:00-14:00)", [100, 60, 100]),
    ],
)
def test_each_class_has_its_limit(tags, kmh):
    assert [limit.kmh for limit in rule_at(tags).limits] == kmh


@pytest.mark.parametrize(
    ("tags", "tolled"),
    [
        ("toll=yes", {CAR, TRUCK, BUS}),
        ("toll=unknown", set()),
        ("toll:hgv=yes", {TRUCK}),
        ("toll:N2=yes", {TRUCK}),
        ("toll=no  toll:N3=yes  toll:N2=no", {TRUCK}),
        ("toll=yes  toll:bus=no  toll:motorcar=no", {TRUCK}),
        ("toll:forward=yes  toll:hgv:forward=no", {CAR, BUS}),
        ("toll:backward=yes", set()),
        ("toll:conditional=yes @ (Mo-Fr 07:00-18:00)", {CAR, TRUCK, BUS}),
        ("toll:conditional=yes @ (Sa,Su)", set()),
        ("toll=yes  toll:conditional=no @ (Nov-Mar)", set()),
    ],
)
def test_who_pays(tags, tolled):
    assert {kind for kind in VehicleClass if rule_at(tags).tolls[kind]} == tolled


@pytest.mark.parametrize(
    ("tags", "closed"),
    [
        ("access=no", {CAR, TRUCK, BUS}),
        ("access=no  psv=yes", {CAR, TRUCK}),
        ("motor_vehicle=no  hgv=delivery", {CAR, BUS}),
        ("hgv=no", {TRUCK}),
        ("highway=busway", {CAR, TRUCK}),
        ("highway=busway  hgv=yes", {CAR}),
        ("hgv=no  motorcar=yes", {TRUCK}),
        ("hgv:backward=no", set()),
        ("hgv=no  hgv:conditional=delivery @ (6:00-11:00)", set()),
        ("hgv:conditional=no @ (10:00-14:00)", set()),
        ("access=no  motorcar=yes", set()),
        *((f"access={value}", set()) for value in ("private", "destination", "delivery", "no;delivery")),
    ],
)
def test_only_a_plain_no_closes_a_way(tags, closed):
    assert rule_at(tags).closed_to == sum(1 << kind for kind in closed)


def test_the_rules_of_the_direction_driven_reach_the_stretches(tmp_path):
    tags = "maxspeed=70  maxspeed:backward=50  maxspeed:hgv:forward=60  toll:N3=yes  bus:backward=no  ref=B 9"
    town = AsciiMap(tmp_path, "A---------B", {"AB": STREET | tags_of(tags)})
    there, back = (Outcome(town, town.drive(way)).stretches for way in ("AB", "BA"))
    expected = {
        "ref": ["B 9", "B 9"],
        "speed_limit_kmh": [70, 50],
        "limit_source": [SIGNED, SIGNED],
        "truck_limit_kmh": [60, 0],
        "truck_limit_source": [FOR_CLASS, AS_FOR_A_CAR],
        "bus_limit_source": [AS_FOR_A_CAR, AS_FOR_A_CAR],
        "toll": [False, False],
        "truck_toll": [True, True],
        "bus_toll": [AS_FOR_A_CAR, AS_FOR_A_CAR],
        "closed_to": [0, 1 << BUS],
    }
    assert {name: [*getattr(there, name), *getattr(back, name)] for name in expected} == expected


ZAGREB, SYDNEY = (45.8, 16.0), (-33.9, 151.1)


def limit_driven(tmp_path, origin, conditional, start):
    """On a drive of 36 s."""
    tags = STREET | {"maxspeed": "50", "maxspeed:conditional": conditional}
    town = AsciiMap(tmp_path, "A---------B", {"AB": tags}, origin=origin)
    start_ms = 1000 * int(datetime.fromisoformat(start).timestamp())
    return Outcome(town, town.drive("AB", start_ms=start_ms)).stretches.speed_limit_kmh.item()


@pytest.mark.parametrize(
    ("origin", "conditional", "start", "kmh"),
    [
        (ZAGREB, "30 @ (22:00-06:00)", "2024-01-10T20:30Z", 50),
        (ZAGREB, "30 @ (22:00-06:00)", "2024-07-10T20:30Z", 30),
        (SYDNEY, "30 @ (Mo 08:00-09:30)", "2024-01-07T21:30Z", 30),
        (ZAGREB, "30 @ (22:00-06:00)", "2024-01-10T21:59:50+01:00", 50),
        (ZAGREB, "30 @ (22:00-06:00)", "2024-01-10T05:59:50+01:00", 50),
        (ZAGREB, "30 @ (22:00-06:00)", "2024-01-07T23:59:50+01:00", 30),
        (ZAGREB, "70 @ Mo", "2024-01-07T23:59:50+01:00", 70),
    ],
)
def test_a_timed_limit_goes_by_the_roads_clock_and_is_the_higher_across_a_change(
    tmp_path, origin, conditional, start, kmh
):
    assert limit_driven(tmp_path, origin, conditional, start) == kmh


def test_a_zone_that_this_machine_lacks_lowers_no_limit(tmp_path, monkeypatch):
    real = in_force.ZoneInfo
    monkeypatch.setattr(in_force, "ZoneInfo", lambda zone: real(f"New/{zone}"))
    assert limit_driven(tmp_path, ZAGREB, "30 @ (22:00-06:00)", "2024-01-10T02:00Z") == 50


def test_a_passage_under_a_building_is_no_tunnel(tmp_path):
    covers = [{"tunnel": "yes"}, {"tunnel": "building_passage"}, {"tunnel": "culvert"}, {"covered": "yes"}]
    ways = {name: STREET | tags for name, tags in zip(["AB", "BC", "CD", "DE"], covers, strict=True)}
    town = AsciiMap(
        tmp_path, "A---B---C---D---E---F", ways | {"EF": {"highway": "service", "covered": "yes"}}
    )
    pieces = Outcome(town, town.drive("AF", speed_mps=8)).stretches
    assert pieces.tunnel[~pieces.continues].tolist() == [1, 0, 0, 1, 0]
