"""What a run has spent, and the record of every episode that it paid for."""

import math
from collections import defaultdict
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from jfenv.errors import RunError
from jfenv.formats.episode_table import EpisodeTable, Rows
from jfenv.formats.result import Crash
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Outcomes, Setting, Simulator
from jfenv.verdicts.verdict import Status

LISTED_ERRORS = 20
HOPELESS = 100  # calls of a black box, none of which gave a result, after which the run stops
_ROUNDING = 1e-9


def affordable(allowance: float, price: float) -> int:
    """How many episodes an allowance covers."""
    return max(math.floor(allowance / price + _ROUNDING), 0)


def merged(outcomes: Outcomes, rows: np.ndarray, news: Outcomes) -> Outcomes:
    """`outcomes`, with `news` in place of some rows. Paths stay as they were."""
    columns = {f.name: getattr(outcomes, f.name).copy() for f in fields(outcomes) if f.name != "paths"}
    for name, column in columns.items():
        column[rows] = getattr(news, name)
    return replace(outcomes, **columns)


@dataclass
class Batch:
    """Episodes that have been paid for, with all that is known of them so far."""

    simulator: Simulator
    phase: str
    fidelity: Setting
    episodes: Episodes
    outcomes: Outcomes
    logged: Rows


class Ledger:
    """Every simulation of a run is charged here, in reference simulations."""

    def __init__(self, budget: float) -> None:
        self.budget = budget
        self.costs: dict[str, float] = defaultdict(float)
        self.simulations: dict[str, int] = defaultdict(int)  # by scenario
        self.table = EpisodeTable()
        self.errors: list[Crash] = []
        self.error_count = 0

    @property
    def spent(self) -> float:
        return sum(self.costs.values())

    @property
    def total(self) -> float:
        """What was spent, without the rounding errors of its sum."""
        return self.budget if math.isclose(self.spent, self.budget, abs_tol=1e-6) else round(self.spent, 6)

    @property
    def left(self) -> float:
        return max(self.budget - self.spent, 0.0)

    def charge(self, purpose: str, cost: float) -> None:
        if cost:
            self.costs[purpose] += float(cost)

    def simulate(
        self, simulator: Simulator, phase: str, episodes: Episodes, fidelity: Setting, *, paths: bool = False
    ) -> Batch:
        return self.record(
            simulator, phase, episodes, fidelity, simulator.simulate(episodes, fidelity, paths=paths)
        )

    def record(
        self, simulator: Simulator, phase: str, episodes: Episodes, fidelity: Setting, outcomes: Outcomes
    ) -> Batch:
        """Pay for a batch that has just run."""
        logged = self.table.append(simulator.name, phase, fidelity, episodes, outcomes)
        self.charge(phase, outcomes.cost.sum())
        self.simulations[simulator.name] += len(episodes)
        broken = np.flatnonzero(outcomes.status == Status.ERROR)
        self.error_count += len(broken)
        for row in broken[: LISTED_ERRORS - len(self.errors)]:
            params = {name: values[row] for name, values in episodes.params.items()}
            message, seed = outcomes.verdicts[row], int(episodes.seeds[row])
            self.errors.append(Crash(message=message, params=params, fidelity=dict(fidelity), seed=seed))
        if self.error_count >= HOPELESS:
            self.require_a_result()
        return Batch(simulator, phase, fidelity, episodes, outcomes, logged)

    def judge(self, batch: Batch, rows: np.ndarray, allowance: float) -> None:
        """Try the escapes of some suspect rows."""
        before = replace(batch.outcomes[rows], paths=None)
        after = batch.simulator.judge(batch.episodes[rows], before, batch.fidelity, allowance)
        self.charge("escapes", after.cost.sum() - before.cost.sum())
        batch.outcomes = merged(batch.outcomes, rows, after)
        batch.logged.revise(rows, after)

    def require_a_result(self) -> None:
        """A black box that has never answered has shown nothing, least of all that it passes."""
        if self.error_count and self.error_count == sum(self.simulations.values()):
            first = self.errors[0]
            raise RunError(
                f"all {self.error_count} calls of the black box failed; the first, with "
                f"params={first.params} and seed={first.seed}: {first.message}"
            )


class Metered:
    """A simulator for code that runs episodes by itself, such as the tuner: each is charged and logged."""

    def __init__(self, simulator: Simulator, ledger: Ledger, phase: str) -> None:
        self._simulator, self._ledger, self._phase = simulator, ledger, phase

    def __getattr__(self, name: str) -> Any:
        return getattr(self._simulator, name)

    def simulate(self, episodes: Episodes, fidelity: Setting, *, paths: bool = False) -> Outcomes:
        return self._ledger.simulate(self._simulator, self._phase, episodes, fidelity, paths=paths).outcomes
