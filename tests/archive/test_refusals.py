from tests.support.archive import HOSTILE_NAMES, heard
from tests.support.routes import T0
from whichroad.archive import refusals
from whichroad.messages.refusals import Refusal
from whichroad.messages.routes import Routes, Status
from whichroad.messages.times import DAY_MS


def refused(times, serial, source=1, vehicle="van", at_ms=T0):
    return Refusal(vehicle, "request", "over_limit", times, at_ms, at_ms, source, serial)


def test_what_comes_again_counts_once(archive, api):
    counts = [refused(1, 0), refused(10, 1), refused(100, 0, source=2), refused(1000, 2, at_ms=T0 + DAY_MS)]
    unused = [heard("van", second, {"status": Status.BAD_TIME}) for second in range(3)]
    for part in (slice(2), slice(1, None), slice(None)):
        refusals.add(archive.database, counts[part] * 2)
        archive.write(Routes.concat(unused[part]))
    assert [(row["reason"], row["count"]) for row in api.rows("refusals")] == [
        ("bad_time", 3),
        ("over_limit", 1111),
    ]
    assert [row["count"] for row in api.rows("refusals", **{"from": T0 + DAY_MS})] == [1000]


def test_counts_go_with_an_erasure_and_with_age(archive, api):
    refusals.add(archive.database, [refused(1, 0)])
    archive.erase("van", T0 + 1)
    refusals.add(archive.database, [refused(1, 0), refused(10, 1, at_ms=T0 + 2)])
    assert [row["count"] for row in api.rows("refusals")] == [10]
    archive.expire(T0 + 401 * DAY_MS)
    assert not api.rows("refusals")


def test_pages_give_every_name_once(archive, api):
    refusals.add(archive.database, [refused(1, 0, vehicle=name) for name in HOSTILE_NAMES])
    names, url = [], "/api/refusals?limit=2"
    while url:
        page = api.get(url).json()
        names, url = names + [row["vehicle"] for row in page["items"]], page["next"]
    assert names == sorted(HOSTILE_NAMES)
    assert "'=HYPERLINK" in api.ok("refusals", format="csv").text
