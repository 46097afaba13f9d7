"""Every measurement of one run, within a budget."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from jfenv.errors import InputError
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Outcomes, Setting, Simulator
from jfenv.tuning.analysis.constants import lipschitz, sweep
from jfenv.tuning.analysis.convergence import curve, regret
from jfenv.tuning.analysis.results import Analysis, Convergence
from jfenv.tuning.analysis.sample_size import sample_size
from jfenv.tuning.analysis.stability import Found, stability, survival
from jfenv.tuning.results import Tuning
from jfenv.tuning.samples import near_boundary
from jfenv.tuning.tuner import patience

SEEDS = 5
WORST = 8  # episodes that stand for e*(f)
BOUNDARY = 64
# Shares of the budget.
SEARCH, RETUNE, LIPSCHITZ, SWEEP, SURVIVAL = 0.2, 0.3, 0.15, 0.2, 0.15

# One short run of the falsifier: (simulator, fidelity, budget, seed) to all that it simulated.
Search = Callable[[Simulator, Setting, float, int], Found]


@dataclass(frozen=True)
class History:
    """One scenario's search: each episode's cost and score, in order, and the number of batches."""

    cost: np.ndarray
    score: np.ndarray
    iterations: int


class _Metered:
    """A simulator that adds up what it is asked for."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator, self.spent = simulator, 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._simulator, name)

    def simulate(self, episodes: Episodes, fidelity: Setting, *, paths: bool = False) -> Outcomes:
        outcomes = self._simulator.simulate(episodes, fidelity, paths=paths)
        self.spent += float(outcomes.cost.sum())
        return outcomes


def analyze(
    simulators: Sequence[Simulator],
    fidelity: Setting,
    *,
    histories: Mapping[str, History],
    counterexamples: Mapping[str, Episodes],
    tuning: Tuning | None,
    search: Search,
    budget: float = 2000,
    epsilon: float = 0.05,
    delta: float = 0.05,
    seed: int = 0,
) -> Analysis:
    """The six theorems, and sections 5.2 and 5.3, for a run that searched at `fidelity`."""
    losses = [trial.loss for trial in tuning.trials] if tuning else []
    outer = max(len(losses), 1)
    size = sample_size(
        epsilon,
        delta,
        inner=math.ceil(sum(history.iterations for history in histories.values()) / outer),
        outer=outer,
        spent=sum(len(history.cost) for history in histories.values()),
        evaluation_set=tuning.trials[0].episodes if tuning else 0,
    )
    each = budget / len(simulators)
    least = len(simulators) * SEEDS / SEARCH * max(1, *(simulator.cost(fidelity) for simulator in simulators))
    if not least <= budget < math.inf:
        raise InputError(
            f"this analysis needs a finite budget of at least {math.ceil(least)}, not {budget:g}"
        )

    seeds = range(seed + 1, seed + 1 + SEEDS)
    searches = {s: [search(sim, fidelity, SEARCH * each / SEEDS, s) for sim in simulators] for s in seeds}
    meters = [_Metered(simulator) for simulator in simulators]
    metered = cast(list[Simulator], meters)
    rng = np.random.default_rng(seed)
    constants, sweeps, survivors = {}, {}, []
    for i, simulator in enumerate(metered):
        episodes = Episodes.join([found[i][0] for found in searches.values()])
        outcomes = Outcomes.join([found[i][1] for found in searches.values()])
        worst, boundary = np.argsort(outcomes.score, kind="stable")[:WORST], near_boundary(outcomes, BOUNDARY)
        anywhere = rng.integers(len(episodes), size=BOUNDARY)
        name = simulator.name
        constants[name] = lipschitz(
            simulator, episodes[np.append(boundary, anywhere)], fidelity, LIPSCHITZ * each, rng
        )
        sweeps[name] = sweep(
            simulator, episodes[np.append(worst, boundary)], len(worst), fidelity, SWEEP * each
        )
        if name in counterexamples:
            survivors += survival(simulator, counterexamples[name], SURVIVAL * each, rng)
    spread = stability(metered, searches, tuning, RETUNE * budget)

    searched = sum(outcomes.cost.sum() for found in searches.values() for _, outcomes in found)
    rounds = np.arange(1, len(losses) + 1)
    return Analysis(
        fidelity=dict(fidelity),
        lipschitz=constants,
        convergence=Convergence(
            # The inner loop has converged if the last quarter of its episodes brought nothing worse.
            inner={
                n: curve(np.cumsum(h.cost), h.score, max(len(h.cost) // 4, 1)) for n, h in histories.items()
            },
            outer=curve(rounds, np.array(losses), patience(len(fidelity))) if losses else None,
        ),
        fidelity_constant={name: constant for name, (constant, _) in sweeps.items()},
        sensitivity={name: knobs for name, (_, knobs) in sweeps.items()},
        sample_size=size,
        regret=regret(losses) if losses else None,
        stability=spread,
        survival=survivors,
        cost=searched + sum(meter.spent for meter in meters),
    )
