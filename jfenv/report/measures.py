"""What a recorded episode shows beyond its saved signals."""

import numpy as np

from jfenv.formats.recording import Recording

_CORNERS = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]) / 2


def gap_to(trace: Recording, other: int) -> np.ndarray:
    """The distance between the driver's outline and a vehicle's, in each frame. NaN while it is absent."""
    return np.minimum(_to_corners(trace, 0, other), _to_corners(trace, other, 0))


def _to_corners(trace: Recording, body: int, other: int) -> np.ndarray:
    """From one vehicle's outline to the nearest corner of another. Points are complex numbers."""
    x, y, heading, _ = trace.states.transpose(2, 1, 0)[..., None]
    centres, turns = x + 1j * y, np.cos(heading) + 1j * np.sin(heading)
    length, width = trace.sizes.T
    corners = centres[other] + turns[other] * (
        length[other] * _CORNERS.real + 1j * width[other] * _CORNERS.imag
    )
    seen = (corners - centres[body]) * turns[body].conj()
    ahead, beside = np.abs(seen.real) - length[body] / 2, np.abs(seen.imag) - width[body] / 2
    return np.hypot(np.maximum(ahead, 0), np.maximum(beside, 0)).min(axis=1)


def acceleration_of(trace: Recording, vehicle: int) -> np.ndarray:
    """How fast a vehicle's speed changed, from each frame to the next."""
    return np.diff(trace.states[:, vehicle, 3]) / np.diff(trace.time)
