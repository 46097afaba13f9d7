"""The distance between two batches of paths."""

import numpy as np


def mse(high: np.ndarray, low: np.ndarray, time: np.ndarray | None = None) -> np.ndarray:
    """Eq. 3 for each episode: (1/N) ∫ |high - low|² dt, by the trapezoid rule, while both traces last.

    Paths are (episodes, times, bodies, coordinates), at `time` (episodes, times) or else evenly spaced.
    The error is summed over coordinates, and averaged over the bodies that both traces have. It is NaN
    where they share no sample.
    """
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        difference = high - low
        present = ~np.isnan(difference)
        bodies = present.any(axis=3).sum(axis=2)
        error = np.square(np.where(present, difference, 0)).sum(axis=(2, 3)) / np.maximum(bodies, 1)
        live = bodies > 0
        steps = np.where(live[:, 1:] & live[:, :-1], 1.0 if time is None else np.diff(time, axis=1), 0)
        duration = steps.sum(axis=1)
        integral = (steps * (error[:, 1:] + error[:, :-1]) / 2).sum(axis=1)
        return np.where(duration > 0, integral / duration, error.sum(axis=1) / live.sum(axis=1))
