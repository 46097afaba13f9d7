"""Our own models for one car at a time, as `with_fidelity` needs them inside a stock env."""

import numpy as np

from jfenv.engines.kernels.frame import move_our_way
from jfenv.jit import kernel


@kernel
def move_alone(lanes: np.ndarray, cars: np.ndarray, dt: float) -> None:
    move_our_way(lanes, cars[0], dt)
