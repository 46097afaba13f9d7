"""Sections 5.2 and 5.3: what changes with the seed, and what survives noise and small changes."""

from collections.abc import Sequence

import numpy as np

from jfenv.formats.rate import Rate
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Outcomes, Simulator
from jfenv.tuning.analysis.constants import nudged
from jfenv.tuning.analysis.results import Stability, Survival
from jfenv.tuning.results import Trial, Tuning
from jfenv.tuning.samples import Sample, blamed, near_boundary, reseeded
from jfenv.tuning.tuner import Tuner

SMALL_CHANGE = 0.01  # standard deviation, as a share of each parameter's range
REPEATS = 40

Found = tuple[Episodes, Outcomes]


def survival(
    simulator: Simulator, cases: Episodes, allowance: float, rng: np.random.Generator
) -> list[Survival]:
    """How often each counterexample is still the driver's own violation at the reference."""
    cases = cases[: int(allowance / 2)]
    if not len(cases):
        return []
    repeats = min(REPEATS, int(allowance / 2 / len(cases)))
    copies = cases[np.arange(len(cases)).repeat(repeats)]
    rates = []
    for changed in (reseeded(copies, rng), nudged(simulator, copies, SMALL_CHANGE, rng)[0]):
        outcomes = simulator.simulate(changed, simulator.reference)
        hits = blamed(outcomes).reshape(-1, repeats).sum(axis=1)
        answered = outcomes.judged.reshape(-1, repeats).sum(axis=1)
        rates.append([Rate.of(*counts) for counts in zip(hits, answered, strict=True)])
    return [
        Survival(scenario=simulator.name, index=index, fresh_noise=noise, small_changes=changes)
        for index, (noise, changes) in enumerate(zip(*rates, strict=True))
    ]


def stability(
    simulators: Sequence[Simulator], searches: dict[int, list[Found]], tuning: Tuning | None, allowance: float
) -> Stability:
    """The spread of `searches`, which holds one search a simulator for each seed, and of tuning on each."""
    choices = []
    if tuning is not None:
        choices = [
            _retune(simulators, found, tuning, seed, allowance / len(searches))
            for seed, found in searches.items()
        ]
    runs = {s.name: [found[i][1] for found in searches.values()] for i, s in enumerate(simulators)}
    return Stability(
        seeds=list(searches),
        best_score={name: [o.score.min(initial=1) for o in each] for name, each in runs.items()},
        distinct_failures={
            name: [len({v.key for v in o.verdicts[o.failed]}) for o in each] for name, each in runs.items()
        },
        fidelities=[trial.fidelity for trial in choices if trial],
        losses=[trial.loss for trial in choices if trial],
    )


def _retune(
    simulators: Sequence[Simulator], found: list[Found], tuning: Tuning, seed: int, allowance: float
) -> Trial | None:
    tuner = Tuner(simulators, max_cost=tuning.max_cost, loss=tuning.loss, seed=seed)
    rounds = len(tuning.trials)
    size = int(allowance / len(simulators) / (1 + rounds * tuning.max_cost))
    for simulator, (episodes, outcomes) in zip(simulators, found, strict=True):
        rows = near_boundary(outcomes, size)
        if len(rows):
            tuner.add(Sample.of(simulator, episodes[rows]))
    tuner.tune(rounds)
    return tuner.score(tuner.recommend().fidelity) if tuner.trials else None
