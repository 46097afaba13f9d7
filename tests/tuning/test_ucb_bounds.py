import numpy as np
import pytest

from jfenv.tuning.ucb import loss_bounds


@pytest.mark.parametrize("trials", [2, 3, 5])
def test_bounds_from_few_trials_can_be_plotted(trials):
    rng = np.random.default_rng(0)
    for _ in range(30):
        losses = np.append(rng.lognormal(-2, 2, trials - 1), 0)
        bounds = loss_bounds(rng.random((trials, 4)), losses, rng.random((50, 4)), [-2, 0, 2])
        assert np.isfinite(bounds).all() and bounds.max() < 20 * losses.max()
