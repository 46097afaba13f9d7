"""The GP-UCB rule of eq. 16, over the losses of the fidelities that were tried."""

import math

import numpy as np

from jfenv.core.gp import GaussianProcess
from jfenv.core.threads import one_blas_thread

DELTA = 0.1
SCALE = 10  # the theory's beta explores far more than pays
CEILING = 10  # times the worst loss seen: after a few trials, an upper bound can be past any float


def beta(t: int, candidates: int) -> float:
    """The exploration weight of Srinivas et al. for a finite set, divided by SCALE."""
    return 2 * math.log(candidates * t**2 * math.pi**2 / (6 * DELTA)) / SCALE


def loss_bounds(
    tried: np.ndarray, losses: np.ndarray, points: np.ndarray, deviations: list[float]
) -> np.ndarray:
    """(deviations, points): the loss that many standard deviations above its posterior median.

    The process models log(loss + median loss), since losses span orders of magnitude.
    """
    offset = float(np.median(losses[losses > 0])) if losses.any() else 1.0
    values = np.log1p(losses / offset)
    with one_blas_thread:  # sums in another order would break ties differently
        process = GaussianProcess(tried.shape[1])
        process.fit(tried, values)
        bounds = process.quantiles(points, np.array(deviations))
    return offset * np.expm1(np.minimum(bounds, values.max() + math.log(CEILING)))
