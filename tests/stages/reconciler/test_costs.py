"""Each cost on its own, as plain Python, against its formula in docs/matcher.md."""

import ast
import math
from pathlib import Path

import pytest
from scipy import stats

from whichroad.messages.observations import SCENE_LABELS
from whichroad.messages.routes import Camera
from whichroad.roads import graph
from whichroad.stages.reconciler import model
from whichroad.stages.reconciler.model import camera, emission, outliers, receiver, standing, transition
from whichroad.stages.reconciler.model.records import (
    NO_SPEED,
    PACE_STEP,
    VIEW_STEP_NATS,
    CameraProfile,
    Candidate,
    Hypothesis,
    Leg,
    Profile,
    Sample,
    Source,
    ViewCosts,
)
from whichroad.stages.reconciler.model.weights import first_guesses, load_weights

W = load_weights(first_guesses())
VARIANCE = 100.0
UNIT_M = 0.01


def leg(**fields):
    usual = {
        "seconds": 10,
        "evidence": 1,
        "usual_variance": VARIANCE,
        "east_scale": UNIT_M,
        "north_scale": UNIT_M,
    }
    unknown = dict.fromkeys(["speed_mps", "mean_speed_mps", "heading_east", "heading_north"], math.nan)
    return Leg.new(**usual | unknown | {"digest": 1} | fields)


def source(old=(), **fields):
    hypothesis = Hypothesis.new(**{"variance": VARIANCE, "pace": round(1 / PACE_STEP)} | dict(old))
    usual = {"hypothesis": hypothesis, "seconds": 10, "fresh": 1, "slack_m": 10, "detour_m": 50}
    return Source.new(**usual | fields)


def fix(seconds=0, north_m=0, **fields):
    return Sample.new(**{"time_ms": 1000 * seconds, "lat": round(north_m * 90.4), "speed": NO_SPEED} | fields)


def beside_road(north_m, given, at=None, edge=0):
    """The cost of a fix that lies `north_m` south of the middle of a road to the east, and the hypothesis."""
    new, near = Hypothesis.new(), Candidate.new(north_m=north_m, offset_m=50, to_east=1)
    return emission.road_emission(new, given, at or leg(), W, near, edge, 100.0)[0], new


def test_no_function_of_the_model_has_an_unnamed_number():
    for path in set(Path(model.__file__).parent.glob("*.py")):
        functions = [it for it in ast.parse(path.read_text()).body if isinstance(it, ast.FunctionDef)]
        values = {
            it.value for function in functions for it in ast.walk(function) if isinstance(it, ast.Constant)
        }
        assert {value for value in values if isinstance(value, int | float)} <= {0, 1, 2}, path.name


def test_a_fix_costs_what_students_t_says_of_its_distance_across_the_road():
    law = stats.t(W.tail_freedom, scale=math.sqrt(VARIANCE))
    for metres in (0, 5, 25):
        assert beside_road(metres, source())[0] == pytest.approx(law.logpdf(0) - law.logpdf(metres))


def test_an_offset_that_the_drift_predicts_costs_nothing():
    assert beside_road(25, source(error_north_m=-25))[0] == pytest.approx(0)


def test_error_expected_along_the_road_moves_the_vehicle_back_along_it():
    assert beside_road(0, source(error_east_m=12))[1].offset_m == pytest.approx(38)
    assert beside_road(0, source(error_east_m=12), edge=1)[1].offset_m == pytest.approx(62)


def test_an_error_may_start_afresh():
    cost = beside_road(0, source(error_north_m=300))[0]
    assert cost == pytest.approx(W.break_nats + math.log(W.break_variances) / 2)


def test_the_last_error_is_carried_forward_by_its_persistence():
    moving = source(east_m=-100)
    emission.predict_error(moving, leg(previous_east_m=-90, previous_north_m=20), 0.5)
    assert (moving.error_east_m, moving.error_north_m, moving.fresh) == (5, 10, 0.75)


def test_a_heading_costs_by_how_far_it_is_from_the_road():
    costs = [emission.heading_cost(leg(heading_east=east, heading_north=0), W, 1, 0) for east in (1, 0, -1)]
    assert costs == pytest.approx([0, 1.25 * W.heading_nats, 1.5 * W.heading_nats])


def test_one_wild_fix_moves_the_estimate_of_the_noise_only_so_far():
    assert emission.learn_variance(leg(learning_rate=0.1), W, VARIANCE, 1e9) == pytest.approx(170)
    assert emission.learn_variance(leg(learning_rate=1), W, VARIANCE, 0) == W.least_sigma_m**2


def test_a_detour_costs_by_its_length():
    assert transition.route_cost(source(), leg(), W, 100, 100, 10, 10) == 0
    assert transition.route_cost(source(), leg(), W, 200, 100, 10, 20) == pytest.approx(2)


def test_a_slide_backwards_costs_by_the_noise():
    assert transition.slide_cost(source(), W, -20) == pytest.approx(W.slide_nats * math.log(1.8))


def test_the_maps_speed_has_a_limited_say_on_what_the_fixes_show_but_not_on_a_detour():
    slow = source(seconds=30)
    assert transition.rush_cost(slow, W, 150, 150, 4) == 0
    assert transition.rush_cost(slow, W, 900, 900, 4) == pytest.approx(W.rush_limit_nats)
    assert transition.rush_cost(slow, W, 900, 100, 4) > 3 * W.rush_limit_nats


@pytest.mark.parametrize("seconds", [4, 10, 20, 60, 600])
@pytest.mark.parametrize("speed_mps", [5, 15, 40])
def test_no_road_is_so_slow_that_driving_beside_it_is_cheaper(seconds, speed_mps):
    metres = seconds * speed_mps
    given, weights = (
        source({"pace": min(speed_mps / 4, 5) / PACE_STEP}, seconds=seconds, chord_m=metres),
        load_weights(),
    )
    on_track = transition.route_cost(given, leg(seconds=seconds), weights, metres, metres, metres / 4, 4)
    assert on_track + 2 < transition.off_road_cost(given, leg(seconds=seconds), weights)


def test_a_speed_that_few_vehicles_reach_costs_on_any_road():
    assert [transition.racing_cost(source(), metres) for metres in (400, 570)] == pytest.approx([0, 3])


def test_a_jam_costs_as_it_starts_and_on_a_motorway_for_lasting_unless_it_is_seen():
    def cost(pace, flags, jam=0):
        given = source({"pace": round(pace / PACE_STEP)}, seconds=30)
        return transition.pace_cost(Hypothesis.new(), given, leg(views=ViewCosts.new(jam=jam)), W, flags, 0)

    assert (cost(0, 0), cost(1, graph.MOTORWAY, jam=1)) == (0, 0)
    assert cost(1, 0) == pytest.approx(W.pace_change_nats / 1.1)
    assert cost(0, graph.MOTORWAY) == pytest.approx(W.slow_motorway_nats)


def test_reported_speeds_count_against_a_route_of_another_length_and_a_road_too_slow():
    told = leg(speed_mps=20, mean_speed_mps=20)
    assert transition.reported_speed_cost(source(), told, W, 200, 20) == 0
    assert transition.reported_speed_cost(source(), told, W, 400, 20) == 2.5
    assert transition.reported_speed_cost(source(), told, W, 200, 5) == pytest.approx(2 / 3)


def test_rules_of_the_road_can_be_broken_at_a_price():
    assert W.turn_nats[graph.CORNER | graph.FORBIDDEN] == W.corner_nats + W.forbidden_nats
    assert transition.nats_per_metre(W, graph.WRONG_WAY) == W.wrong_way_nats_per_km / 1000
    assert transition.nats_per_metre(W, graph.RESTRICTED | graph.FERRY) == 0
    assert transition.entry_cost(W, graph.MOTORWAY, True) == W.motorway_end_nats
    assert transition.u_turn_cost(source(seconds=600, chord_m=99), W, 0) == W.u_turn_nats * (
        1 - W.u_turn_relief
    )


def test_standing_gains_at_its_place_of_rest_and_loses_away_from_it():
    def cost(east_m):
        parked = source({"still_s": 600, "rest_lon": -east_m / UNIT_M})
        return standing.standing_cost(Hypothesis.new(), parked, leg(), W)

    law = stats.multivariate_t([0, 0], VARIANCE, df=W.tail_freedom)
    assert cost(0) == pytest.approx(-W.stand_gain_nats)
    assert cost(30) - cost(0) == pytest.approx(law.logpdf([0, 0]) - law.logpdf([30, 0]))
    assert standing.may_stand(source(chord_m=90), leg()) and not standing.may_stand(
        source(chord_m=110), leg()
    )


def test_setting_off_costs_more_after_a_longer_stop():
    costs = [standing.start_cost(source({"still_s": s}, seconds=30), leg(), W) for s in (0, 30, 36_000)]
    assert costs == pytest.approx([0, math.log(2), W.start_limit_nats])


def test_an_exact_repeat_makes_a_frozen_receiver_likelier():
    assert standing.thaw_cost(Profile.new(repeated_s=9), W) < standing.thaw_cost(Profile.new(), W)


def test_the_first_outlier_costs_most_and_a_long_run_of_them_again():
    def cost(**old):
        return outliers.outlier_cost(source(old), leg(), W)

    assert cost(outlier_digest=1) < cost(suspicion=1) < cost(suspicion=1, held_s=60) < cost()
    assert cost(still_s=100) == pytest.approx(W.outlier_nats * (1 - W.parked_relief))


def test_a_fix_between_its_neighbours_was_no_outlier():
    def cost(north_m):
        last = leg(previous_east_m=-200, previous_north_m=north_m, step_m=math.hypot(200, north_m))
        return outliers.hindsight_cost(source({"held_s": 10}, east_m=-400, chord_m=400), last, W)

    assert cost(0) > W.on_the_way_nats and cost(200) == 0


def test_a_first_fix_is_doubted_only_for_a_reason():
    slow, fast = (outliers.first_outlier_cost(source(), leg(step_m=metres), W) for metres in (50, 5000))
    assert W.outlier_nats < fast < W.leap_nats and slow == math.inf
    assert outliers.is_leap(source(chord_m=900), 0) and not outliers.is_leap(source(chord_m=900), 5)


@pytest.mark.parametrize(("reported_mps", "is_believed"), [(20, True), (72, False), (39, False), (10, False)])
def test_speeds_that_the_fixes_contradict_are_not_believed(reported_mps, is_believed):
    speed, found = round(100 * reported_mps), Leg.new()
    profile = Profile.new(variance=VARIANCE, interval_s=10, fix=fix(speed=speed))
    receiver.describe_leg(found, W, profile, fix(10, 200, speed=speed), False)
    assert math.isnan(found.mean_speed_mps) != is_believed


def test_a_view_of_a_highway_costs_on_other_roads_unless_they_look_like_one():
    costs, health = ViewCosts.new(), CameraProfile.new(unseen_s=W.view_memory_s)
    view = Sample.new(scene=SCENE_LABELS.index("highway"), highway=3 / VIEW_STEP_NATS)
    camera.weigh_view(costs, health, W, view, 0)
    found = [camera.view_cost(costs, flags, flags, 0) for flags in (graph.MOTORWAY, graph.HIGHWAY_LOOK, 0)]
    assert found == pytest.approx([0, 0, camera.worth(health, W, 3)]) and found[2] > 0
    assert health.state == Camera.TRUSTED


def test_a_camera_is_worth_more_once_it_has_been_right():
    health = CameraProfile.new()
    new = camera.worth(health, W, 3)
    for flags, seen in [(graph.MOTORWAY, 3), (0, -3)] * 10:
        camera.learn_camera(health, ViewCosts.new(highway_views=1, highway_mean=seen), flags)
    assert camera.worth(health, W, 3) > 1.2 * new


def test_a_sure_model_counts_for_more_than_a_hesitant_one_from_the_first_frame():
    health = CameraProfile.new()
    assert camera.calibrated(health, W, 3) == pytest.approx(3)
    assert camera.worth(health, W, 4) == pytest.approx(-camera.worth(health, W, -4))
    assert camera.worth(health, W, 4) > 3 * camera.worth(health, W, 0.5) > 0


def test_a_camera_that_guesses_is_dropped_on_one_kind_of_road_and_earns_its_way_back():
    health = CameraProfile.new()
    for seen in (-4, 4) * 2:
        camera.learn_camera(health, ViewCosts.new(highway_views=1, highway_mean=seen), 0)
    assert max(abs(camera.worth(health, W, seen)) for seen in (-4, 4)) < 0.02
    for seen, flags in ((-4, 0), (4, graph.MOTORWAY)) * 8:
        camera.learn_camera(health, ViewCosts.new(highway_views=1, highway_mean=seen), flags)
    assert camera.worth(health, W, 4) > 2


def test_the_view_that_first_shows_a_motorway_counts_in_full():
    def against_a_street(last_highway):
        costs, health = ViewCosts.new(), CameraProfile.new(unseen_s=2, last_highway=last_highway)
        camera.weigh_view(costs, health, W, Sample.new(scene=0, highway=64), 0)
        return camera.view_cost(costs, 0, 0, 0)

    whole = camera.worth(CameraProfile.new(), W, 4)
    assert [against_a_street(-4), against_a_street(4)] == pytest.approx([whole, whole * 2 / W.view_memory_s])
