from whichroad.runtime import recent


def test_the_vehicle_that_was_set_longest_ago_is_forgotten(monkeypatch):
    monkeypatch.setattr(recent, "MOST_VEHICLES", 2)
    seen = recent.Recent()
    seen.update([("bus", 1), ("van", 2), ("bus", 3), ("taxi", 4)])
    assert dict(seen) == {"bus": 3, "taxi": 4}
