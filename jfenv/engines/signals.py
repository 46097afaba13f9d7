"""The signals that a spec can name."""

import numpy as np

from jfenv.engines.kernels.records import GLIMPSE
from jfenv.engines.kernels.signals import measure
from jfenv.engines.setup import Setup
from jfenv.errors import unknown

# name: (unit, meaning), in the kernel's order.
SIGNALS = {
    "clearance": ("m", "to the nearest vehicle or obstacle, up to 100; -0.01 at contact"),
    "ttc": ("s", "time to contact with anything ahead at constant velocities, up to 100"),
    "headway": ("s", "gap to the car ahead in the lane over the driver's speed, up to 100"),
    "rss_margin": ("m", "that gap less the RSS safe gap with the JRC's values, up to 100"),
    "speed": ("m/s", "the driver's speed"),
    "acceleration": ("m/s²", "its change over the last 0.2 s"),
    "jerk": ("m/s³", "the change in acceleration over the last 0.2 s"),
    "lane_offset": ("m", "to the right of the closest lane's centre"),
    "road_margin": ("m", "from the car's side to the road's edge; -1 when its centre is on the edge"),
    "progress": ("m", "distance driven"),
}


class Meter:
    """Computes signals from a batch's recorded frames."""

    def __init__(self, setup: Setup, states: np.ndarray, course: np.ndarray) -> None:
        self._tables = setup.table.lanes, setup.table.legs, states, course
        self._clock = setup.tick_period, 1 / setup.fidelity.hz
        self._bodies = np.zeros(len(setup.example), GLIMPSE)
        self._bodies["half_length"], self._bodies["cos"] = setup.example["half_length"], 1.0

    def fill(
        self, name: str, out: np.ndarray, since: np.ndarray, length: np.ndarray, contact: np.ndarray
    ) -> None:
        """Write frames `since` to `length` of each row of `out`."""
        if name not in SIGNALS:
            raise unknown("signal", name, SIGNALS)
        code = list(SIGNALS).index(name)
        measure(code, *self._tables, since, length, contact, *self._clock, self._bodies.copy(), out)

    def read(self, name: str, length: np.ndarray, contact: np.ndarray) -> np.ndarray:
        """A whole signal, NaN past each row's length."""
        out = np.full(self._tables[2].shape[:2], np.nan)
        self.fill(name, out, np.zeros_like(length), length, contact)
        return out
