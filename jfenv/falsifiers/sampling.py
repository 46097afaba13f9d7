"""Searches that learn nothing."""

import warnings

import numpy as np

from jfenv.core import Outcomes
from jfenv.falsifiers.asktell import Cube


class Uniform:
    """Independent uniform points: the baseline, and the only search whose failure rate means anything."""

    def __init__(self, space: Cube, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng

    def ask(self, most: int) -> np.ndarray:
        return self.space.uniform(self.rng, min(most, self.space.batch))

    def tell(self, points: np.ndarray, outcomes: Outcomes) -> None:
        pass


class Sobol:
    """A scrambled Sobol sequence, which leaves smaller holes than independent points do."""

    def __init__(self, space: Cube, rng: np.random.Generator) -> None:
        from scipy.stats import qmc

        self.space, self._sequence = space, qmc.Sobol(space.dimensions, bits=64, rng=rng)

    def ask(self, most: int) -> np.ndarray:
        with warnings.catch_warnings():  # the sequence goes on, so a batch need not be a power of two
            warnings.filterwarnings("ignore", "The balance properties")
            return self.space.allowed(self._sequence.random, min(most, self.space.batch))

    def tell(self, points: np.ndarray, outcomes: Outcomes) -> None:
        pass
