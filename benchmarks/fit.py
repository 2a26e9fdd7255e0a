"""python -m benchmarks.fit [--report]: fits the reconciler's weights, and writes them into the package.

They are fitted on half the regions of the real drives, clean and with the `sjc` errors, and on simulated
drives in Porto with seeds 1 and 2. The report is on what was left out: the other regions, the `whampoa`
errors, and other seeds. A fit starts from the first guesses, and repeats exactly.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from benchmarks import simulated
from benchmarks.judge import real
from benchmarks.matchers import map_file
from benchmarks.measure import print_table
from benchmarks.real_drives import STEPS_S, is_fitted_on
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Routes
from whichroad.roads import open_map
from whichroad.stages.reconciler import Reconciler
from whichroad.stages.reconciler.model.weights import FITTED, first_guesses

# The data holds too little trouble, and no views, to say anything of the other weights.
NAMES = """
    first_sigma_m least_sigma_m drift_s redundant_s tail_freedom veer_nats
    corner_nats u_turn_nats forbidden_nats wrong_way_nats_per_km motorway_edge_nats
    rank_nats way_nats seconds_per_nat detour_m detour_share detour_mps fast_pace pace_spread
    pace_change_nats slow_motorway_nats slide_nats rush_nats u_turn_relief
""".split()  # noqa: SIM905
GENERATIONS, PAIRS = 18, 7
FIRST_SPREAD, LAST_SPREAD = 0.3, 0.1  # of the logarithm of each weight
RIDGE = 0.004  # what moving one weight by a factor of e must gain in the mean logarithm of the errors
SHRINK = 0.5  # of the way from the first guesses: a few drives decide the loss, and the full step overfits
FLOOR_PERCENT = 0.1  # so that a case with hardly an error does not rule the fit


@dataclass(frozen=True)
class Case:
    city: str
    track: Observations
    percent_wrong: Callable[[Routes], float]


def observations(rows: pl.DataFrame) -> Observations:
    vehicle, time, lat, lon = (rows[name].to_numpy() for name in ("vehicle", "time", "lat", "lon"))
    fixes = Observations.of(len(rows), vehicle=vehicle, time_ms=np.rint(1000 * time), lat=lat, lon=lon)
    names = rows["vehicle"].unique(maintain_order=True).to_numpy()
    return Observations.concat([fixes, Observations.of(len(names), vehicle=names, kind=Kind.END)])


def real_case(step: int, series: str | None, fitted_on: bool) -> Case:
    drives = [name for name in real.drives("route.csv") if is_fitted_on(name) == fitted_on]
    rows = pl.DataFrame(real.track(step, series)).filter(pl.col("vehicle").str.head(3).is_in(drives))

    # The judge's mismatch, as arrays. With no stretch, each way's error is minus its true length.
    truth = {name: it for name, it in real.errors([], step).items() if name[:3] in drives}
    missed = pl.DataFrame(
        [(name, way, metres) for name, (_, ways) in truth.items() for way, metres in ways.items()],
        {"vehicle": pl.String, "way_id": pl.Int64, "metres": pl.Float32},
        orient="row",
    )
    ends = [0, *(int(real.drives("route.csv")[name][end]["way_id"]) for name in drives for end in (0, -1))]
    true_m = sum(length for length, _ in truth.values())

    def percent_wrong(routes: Routes) -> float:
        vehicle = pl.Series(routes.spans.vehicle.tolist()).gather(routes.span_of_stretches())
        found = pl.DataFrame(
            {"vehicle": vehicle, "way_id": routes.stretches.way_id, "metres": routes.stretches.length_m}
        )
        errors = (
            pl.concat([found, missed]).filter(~pl.col("way_id").is_in(ends)).group_by("vehicle", "way_id")
        )
        return 100 * errors.sum()["metres"].abs().sum() / true_m

    return Case("real-drives", observations(rows), percent_wrong)


def simulated_case(cell: simulated.Drives) -> Case:
    """The truth is in order of vehicle and time, as the fixes of final spans are."""
    return Case(cell.city, observations(cell.truth), lambda it: 100 * cell.wrong(it.fixes.way_id).mean())


@cache
def road_map(city: str):
    return open_map(map_file(city))


def errors_of(cases: list[Case], weights: dict[str, float]) -> np.ndarray:
    reconcilers = {city: Reconciler(road_map(city), weights=weights) for city in {it.city for it in cases}}
    return np.array([it.percent_wrong(reconcilers[it.city](it.track, {}).output) for it in cases])


def fit() -> dict[str, float]:
    """An evolution strategy with mirrored samples, since the errors have no gradient."""
    driven = [real_case(step, series, True) for series in (None, "sjc") for step in STEPS_S]
    made_up = [simulated_case(cell) for seed in (1, 2) for cell in simulated.cells("porto", seed)]

    def weights_at(logs: np.ndarray) -> dict[str, float]:
        guesses = first_guesses()
        return guesses | {
            name: float(f"{guesses[name] * np.exp(x):.3g}") for name, x in zip(NAMES, logs, strict=True)
        }

    def loss(logs: np.ndarray) -> float:
        """Real drives count twice as much as simulated ones."""
        on_real = np.log(errors_of(driven, weights_at(logs)) + FLOOR_PERCENT).mean()
        on_simulated = np.log(errors_of(made_up, weights_at(logs)).mean() + FLOOR_PERCENT)
        return (2 * on_real + on_simulated) / 3 + RIDGE * logs @ logs

    rng, mean = np.random.default_rng(1), np.zeros(len(NAMES))
    shares = np.log(PAIRS + 0.5) - np.log(np.arange(1, PAIRS + 1))
    for spread in np.geomspace(FIRST_SPREAD, LAST_SPREAD, GENERATIONS):
        steps = rng.normal(0, spread, (PAIRS, len(NAMES)))
        trials = mean + np.vstack([steps, -steps])
        losses = np.array([loss(trial) for trial in trials])
        mean = shares @ trials[np.argsort(losses)[:PAIRS]] / shares.sum()
        print(f"spread {spread:.2f}: median loss {np.median(losses):.4f}", file=sys.stderr)
    return {name: weights_at(SHRINK * mean)[name] for name in NAMES}


def report() -> None:
    rows = []
    for series, fitted_on in ((None, True), (None, False), ("sjc", False), ("whampoa", False)):
        cases = [real_case(step, series, fitted_on) for step in STEPS_S]
        title = f"{'fitted on' if fitted_on else 'other regions'}, {series or 'clean'}"
        for name, weights in (("first guesses", first_guesses()), ("fitted", {})):
            rows.append([title, name, *errors_of(cases, weights).round(2).tolist()])
    print_table("Real drives, mismatch (%)", ["drives", "weights", *(f"{s} s" for s in STEPS_S)], rows)


if __name__ == "__main__":
    if "--report" not in sys.argv:
        FITTED.write_text(json.dumps(fit(), indent=2) + "\n")
    report()
