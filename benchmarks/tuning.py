"""The outer loop alone.

python -m benchmarks.tuning black-box     GP-UCB against random search, on three continuous knobs
python -m benchmarks.tuning regret        regret on driving, against an exhaustive grid
python -m benchmarks.tuning recall [--driver model.zip --trained-on ID]     on unseen failures
python -m benchmarks.tuning coverage [the same]     how often the printed recall's interval is right
"""

import argparse
import itertools

import numpy as np
from scipy.optimize import minimize

import jfenv
from jfenv.core import Episodes, Status, label
from jfenv.drivers.load import load_driver
from jfenv.falsifiers.asktell import uniform_episodes
from jfenv.scenarios import get_scenario
from jfenv.simulators.blackbox import BlackBox, BlackBoxSimulator
from jfenv.simulators.driving import DrivingSimulator
from jfenv.tuning.analysis.convergence import regret
from jfenv.tuning.candidates import Candidates
from jfenv.tuning.choice import recalls
from jfenv.tuning.loss import replay
from jfenv.tuning.samples import Sample, near_boundary, reseeded
from jfenv.tuning.tuner import Tuner

CAP = 0.25
TIME = np.linspace(0, 4, 21)


def braking(params, fidelity, seed):
    """A braking car. Coarse integration acts as a delay, and as extra drag that grows with speed."""
    coarse = 1 - fidelity["resolution"]
    lag, drag = fidelity["lag"] + 0.25 * coarse, fidelity["drag"] + 0.01 * coarse * params["speed"]
    braked = TIME - lag * (1 - np.exp(-TIME / (lag + 1e-9)))
    speed = params["speed"] * np.exp(-0.3 * drag * TIME) - 3 * braked + 0.8 * coarse * np.sin(5 * TIME)
    return {"time": TIME, "speed": speed, "gap": params["gap"] - 0.2 * np.cumsum(speed)}


def ripples(params, fidelity, seed):
    """Cheap settings have an error with several local minima, least at (0.35, 0.6, 0.3)."""
    x = np.array([fidelity[name] for name in "abc"])
    u = x - [0.35, 0.6, 0.3]
    error = 0.5 + 2 * u @ u + 1.5 * u[0] * u[1] + 0.15 * np.square(np.sin(7 * u)).sum()
    return {"time": TIME, "gap": params["gap"] - params["speed"] * TIME + (error if x.min() < 1 else 0)}


PARAMETERS = {"speed": (15, 30), "gap": (20, 80)}
BOXES = {
    "braking": BlackBox(
        braking,
        PARAMETERS,
        knobs={"resolution": (0.0, 1.0), "drag": (0.0, 1.0), "lag": (0.0, 1.0)},
        reference={"resolution": 1.0, "drag": 0.45, "lag": 0.6},
        cost=lambda fidelity: 0.05 + fidelity["resolution"] ** 2,
    ),
    "ripples": BlackBox(
        ripples,
        PARAMETERS,
        knobs=dict.fromkeys("abc", (0.0, 1.0)),
        cost=lambda fidelity: 0.02 + fidelity["a"] * fidelity["b"] * fidelity["c"],
    ),
}


def evaluations(losses, target, most):
    """How many of `losses` it takes to reach `target`; a miss counts as `most`."""
    return next((n for n, loss in enumerate(itertools.islice(losses, most), 1) if loss <= target), most)


def gp_ucb(sample, seed):
    tuner = Tuner([sample.simulator], max_cost=CAP, loss="mse", seed=seed)
    tuner.add(sample)
    while True:
        yield tuner.score(tuner.suggest()).loss


def under_cap(simulator, seed):
    """Uniform points of the unit cube of knobs. Those over the cap are skipped, and cost nothing."""
    rng = np.random.default_rng(seed)
    while True:
        point = rng.random(3)
        if simulator.cost(dict(zip(simulator.knobs, point, strict=True))) <= CAP:
            yield point


def problem(box):
    """An evaluation set, the loss on it as a function of the knobs, and its minimum under the cap."""
    simulator = BlackBoxSimulator(box, "always(gap > 0)")
    sample = Sample.of(simulator, simulator.decode(np.random.default_rng(0).random((3, 2)), np.arange(3)))

    def setting(point):
        return dict(zip(box.knobs, np.clip(point, 0, 1), strict=True))

    def loss(point):
        return replay(sample, setting(point))["mse"].mean()

    cap = {"type": "ineq", "fun": lambda point: CAP - simulator.cost(setting(point))}
    starts = sorted(itertools.islice(under_cap(simulator, 99), 300), key=loss)[:5]
    fits = [minimize(loss, start, bounds=[(0, 1)] * 3, constraints=cap) for start in starts]
    return sample, loss, min(fits, key=lambda fit: fit.fun)


def black_box(arguments):
    for name, box in BOXES.items():
        sample, loss, best = problem(box)
        print(f"{name}: best loss {best.fun:.4f} at {best.x.round(3)}; evaluations to come within 5%:")
        seeds = range(arguments.seeds)
        for method, most, runs in (
            ("GP-UCB", 100, [gp_ucb(sample, seed) for seed in seeds]),
            ("random", 1000, [map(loss, under_cap(sample.simulator, seed)) for seed in seeds]),
        ):
            n = np.array([evaluations(losses, 1.05 * best.fun, most) for losses in runs])
            print(f"  {method}: mean {n.mean():.0f}, median {np.median(n):.0f}, {(n < most).sum()} in {most}")


def driving(scenario, arguments):
    return DrivingSimulator(get_scenario(scenario), load_driver(arguments.driver, arguments.trained_on))


def unseen_failures(simulator, n, rng):
    """Failures that count among uniform samples at the reference: no search or fidelity picks them."""
    found = []
    while sum(map(len, found)) < n:
        episodes = uniform_episodes(simulator, 2000, rng)
        outcomes = simulator.simulate(episodes, simulator.reference)
        outcomes = simulator.judge(episodes, outcomes, simulator.reference, np.inf)
        found.append(episodes[outcomes.status == Status.COUNTS])
    return Episodes.join(found)[:n]


def recall(arguments):
    simulator, rng = driving("cut-in", arguments), np.random.default_rng(2024)
    failures = unseen_failures(simulator, 300, rng)

    def missed(fidelity, episodes=failures):
        return int((~simulator.simulate(episodes, fidelity).blamed).sum())

    own, space = missed(simulator.reference, reseeded(failures, rng)), Candidates([simulator])
    rivals = [f for f in space.under(space.grid(2), CAP) if f["model"] == "kinematic" and f["noise"] == 1]
    kinematic = [(missed(f), simulator.cost(f)) for f in rivals]
    print(f"Of 300, the reference under fresh noise misses {own},")
    print(f"and the best kinematic setting under the cap {min(kinematic)[0]}.")
    for seed in range(arguments.seeds):
        result = jfenv.tune(
            scenario="cut-in", driver=arguments.driver, trained_on=arguments.trained_on, seed=seed, jobs=1
        )
        cost = simulator.cost(result.fidelity)
        rival = min((misses for misses, price in kinematic if price <= cost), default=None)
        print(
            f"seed {seed}: {result.fidelity} costs {cost:.3f} and misses {missed(result.fidelity)}; "
            f"the best kinematic setting for that cost misses {rival}. {' '.join(result.warnings)}"
        )


def coverage(arguments, episodes=36_000):
    """How often the interval that `jfenv tune` prints covers the recall on uniformly drawn failures."""
    failures = {}
    for name in ("cut-in", "cut-out", "lead-brake"):
        simulator, rng = driving(name, arguments), np.random.default_rng(2024)
        drawn = uniform_episodes(simulator, episodes, rng)
        outcomes = simulator.simulate(drawn, simulator.reference)
        counts = simulator.judge(drawn, outcomes, simulator.reference, np.inf).status == Status.COUNTS
        failures[name] = simulator, drawn[counts]
    covered = 0
    for seed in range(arguments.seeds):
        result = jfenv.tune(driver=arguments.driver, trained_on=arguments.trained_on, seed=seed)
        checks = result.tuning.validation
        each = []
        for fidelity, names, printed in recalls([check for check in checks if not check.unseen_scenario]):
            shown = [failures[name][0].simulate(failures[name][1], fidelity).blamed for name in names]
            truth = np.concatenate(shown).mean()
            each.append(printed.low <= truth <= printed.high)
            print(f"seed {seed}: {label(fidelity, 3)} on {names} prints {printed}; it is {truth:.1%}")
        covered += all(each)
    print(f"Every printed interval covers it for {covered} of {arguments.seeds} seeds.")


def regret_on_a_grid(arguments, rounds=20):
    simulators = [driving(name, arguments) for name in ("cut-in", "cut-out", "lead-brake")]
    rng, samples = np.random.default_rng(0), []
    for simulator in simulators:
        sample = Sample.of(simulator, uniform_episodes(simulator, 2000, rng))
        samples.append(sample[near_boundary(sample.reference, 80)])

    def tuner(seed):
        made = Tuner(simulators, max_cost=CAP, seed=seed)
        for sample in samples:
            made.add(sample)
        return made

    space = Candidates(simulators)
    grid = [tuner(0).score(fidelity).loss for fidelity in space.under(space.grid(3), CAP)]
    print(f"{len(grid)} settings under the cap: best loss {min(grid):.4f}, mean {np.mean(grid):.4f}")
    regrets = []
    for seed in range(arguments.seeds):
        (run := tuner(seed)).tune(rounds)
        regrets.append(regret([trial.loss for trial in run.trials], grid))
    for t in (1, 3, 5, 10, 15, rounds):
        average = np.mean([r.cumulative[t - 1] / t for r in regrets])
        print(
            f"round {t}: R_T / T {average:.4f}, best so far {np.mean([r.simple[t - 1] for r in regrets]):.4f}"
        )


def main():
    jobs = {"black-box": black_box, "regret": regret_on_a_grid, "recall": recall, "coverage": coverage}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--driver", default="idm")
    parser.add_argument("--trained-on")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)


if __name__ == "__main__":
    main()
