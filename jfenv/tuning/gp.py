"""The Gaussian process over fidelities, and the GP-UCB rule of eq. 16. Importing this imports BoTorch."""

import math
import warnings

import numpy as np
import torch
from botorch.acquisition import UpperConfidenceBound
from botorch.models import SingleTaskGP
from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior
from botorch.optim.fit import fit_gpytorch_mll_scipy
from gpytorch.mlls import ExactMarginalLogLikelihood
from threadpoolctl import threadpool_limits

DELTA = 0.1
FIT_STEPS = 15
JITTER = 1e-5  # of the variance: every fidelity runs the same episodes, so losses have no noise
SCALE = 10  # the theory's beta explores far more than pays


def beta(t: int, candidates: int) -> float:
    """The exploration weight of Srinivas et al. for a finite set, divided by SCALE."""
    return 2 * math.log(candidates * t**2 * math.pi**2 / (6 * DELTA)) / SCALE


class Surrogate:
    """A GP of -log(loss + median loss): eq. 16 maximises, and losses span orders of magnitude.

    Fitting starts from the priors' modes and draws nothing, so the same data gives the same model.
    """

    def __init__(self, points: np.ndarray, losses: np.ndarray) -> None:
        positive = losses[losses > 0]
        self.offset = float(np.median(positive)) if len(positive) else 1.0
        values = torch.tensor(-np.log(losses + self.offset))[:, None]
        noise = torch.full_like(values, JITTER * float(values.numpy().var() or 1))
        # One thread, since sums in another order would break ties differently; the matrices are tiny.
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of equal losses and of stopping early, both expected
            kernel = get_covar_module_with_dim_scaled_prior(points.shape[1], use_rbf_kernel=False)
            self.model = SingleTaskGP(torch.tensor(points), values, noise, covar_module=kernel)
            likelihood = ExactMarginalLogLikelihood(self.model.likelihood, self.model)
            fit_gpytorch_mll_scipy(likelihood, options={"maxiter": FIT_STEPS})
            self.model.eval()

    def choose(self, points: np.ndarray, t: int) -> int:
        """The row with the highest upper confidence bound in round `t`."""
        with threadpool_limits(1), torch.no_grad():
            bound = UpperConfidenceBound(self.model, beta(t, len(points)))
            return int(bound(torch.tensor(points)[:, None]).argmax())

    def predict(self, points: np.ndarray) -> np.ndarray:
        """(3, points): the loss's posterior median, and the ends of its 95% band."""
        with threadpool_limits(1), torch.no_grad():
            posterior = self.model.posterior(torch.tensor(points)[:, None])
            mean, spread = posterior.mean.numpy().ravel(), posterior.variance.sqrt().numpy().ravel()
        return np.maximum(np.exp(-mean + np.outer([0, -1.96, 1.96], spread)) - self.offset, 0)
