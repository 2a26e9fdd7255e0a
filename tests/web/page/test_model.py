"""The modules of web/static/model, called in Chromium."""

from importlib.resources import files
from urllib.parse import urlsplit

import pytest


@pytest.fixture
def modules(page):
    """A page that is served from the package's files, with no server."""
    static = files("whichroad.web") / "static"
    page.route("**/*", lambda it: it.fulfill(path=static / urlsplit(it.request.url).path[1:]))
    page.goto("http://localhost/icon.svg")
    return page


def test_days_begin_at_local_midnight_when_the_clocks_change(modules):
    hours_in = """async ([zone, day]) => {
        (await import("/model/settings.js")).settings.zone = zone;
        const { periodOf, dayOf } = await import("/model/time.js");
        const { from, to } = periodOf(day);
        return dayOf(from) === day && dayOf(from - 1) < day && (to - from) / 3.6e6;
    }"""
    days = [
        ("Europe/Lisbon", "2026-03-29", 23),
        ("Europe/Lisbon", "2026-10-25", 25),
        ("America/Santiago", "2026-09-06", 23),  # which has no midnight
        ("America/Havana", "2026-11-01", 25),  # which has two
        ("Asia/Kathmandu", "2026-01-01", 24),
        ("-03:30", "2026-01-01", 24),
    ]
    assert [modules.evaluate(hours_in, day[:2]) for day in days] == [day[2] for day in days]


def test_a_runner_up_counts_only_where_it_leaves_the_route(modules):
    is_kept = """async ([east, north]) => {
        const { place } = await import("/model/geometry.js");
        const { loadRoute } = await import("/model/route.js");
        const line = (from, north = 0) => [from, from + 100].map((m) => place(north / 111_200, m / 111_200));
        const stretches = [0, 100].map((m) => ({ start: m, end: m + 100, line: line(m), runnerUp: [] }));
        stretches[0].runnerUp = line(east, north);
        const source = { stretches: () => stretches, fixes: () => [], events: () => [] };
        return (await loadRoute(source, "van", [], { from: 0, to: 200 })).stretches[0].runnerUp.length > 0;
    }"""
    assert not modules.evaluate(is_kept, [0, 1])
    assert not modules.evaluate(is_kept, [60, 0])  # further along the same road
    assert modules.evaluate(is_kept, [0, 15])
