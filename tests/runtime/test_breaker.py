from whichroad.runtime.breaker import LEAST_FAILING_VEHICLES, Breaker


def vans(count, each=1):
    return [f"van-{k}" for k in range(count)] * each


def test_a_few_vehicles_never_trip_it_however_much_they_send():
    breaker, bad = Breaker(), vans(LEAST_FAILING_VEHICLES - 1, each=1000)
    assert all(breaker.admits(bad, bad) for _ in range(5))


def test_many_bad_vehicles_do_not_trip_it_in_a_fleet_that_was_well():
    breaker, bad = Breaker(), vans(50, each=80)
    assert breaker.admits([f"car-{k}" for k in range(20)], [])
    assert all(breaker.admits(bad, bad) for _ in range(5))


def test_a_deployment_that_goes_bad_trips_it_until_it_is_mended():
    breaker, fleet = Breaker(), vans(1000)
    assert breaker.admits(fleet, [])
    passed = [breaker.admits(fleet[k : k + 50], fleet[k : k + 50]) for k in range(0, 300, 50)]
    assert passed == [True] * 3 + [False] * 3
    assert breaker.admits(fleet[150:200], [])


def test_a_share_of_one_turns_it_off():
    assert Breaker(1).admits(vans(500), vans(500))
