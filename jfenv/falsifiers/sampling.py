"""Searches that learn nothing, and the uniform sample behind a run's failure rate."""

import warnings

import numpy as np

from jfenv.falsifiers.asktell import Space, decode
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Outcomes, Setting, Simulator


class Uniform:
    """Independent uniform points: the baseline, and the only search whose failure rate means anything."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng

    def ask(self, most: int) -> np.ndarray:
        return self.space.uniform(self.rng, min(most, self.space.batch))

    def tell(self, points: np.ndarray, outcomes: Outcomes) -> None:
        pass


class Sobol:
    """A scrambled Sobol sequence, which leaves smaller holes than independent points do."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        from scipy.stats import qmc

        self.space, self._sequence = space, qmc.Sobol(space.dimensions, bits=64, rng=rng)

    def ask(self, most: int) -> np.ndarray:
        with warnings.catch_warnings():  # the sequence goes on, so a batch need not be a power of two
            warnings.filterwarnings("ignore", "The balance properties")
            return self.space.allowed(self._sequence.random, min(most, self.space.batch))

    def tell(self, points: np.ndarray, outcomes: Outcomes) -> None:
        pass


def sample_uniformly(
    simulator: Simulator, fidelity: Setting, *, count: int, allowance: float, seed: int
) -> tuple[Episodes, Outcomes]:
    """`count` independent uniform episodes, judged with what is left of `allowance` once they have run.

    Their number is fixed beforehand, so a binomial interval on their failures is exact. Rows whose escapes
    the allowance did not cover stay SUSPECT: they belong in the interval's upper end, not its lower.
    """
    space, rng = Space.of(simulator, simulations=count), np.random.default_rng([seed, 1])
    episodes = decode(simulator, space.uniform(rng, count), rng)
    outcomes = simulator.simulate(episodes, fidelity)
    return episodes, simulator.judge(episodes, outcomes, fidelity, max(allowance - outcomes.cost.sum(), 0.0))
