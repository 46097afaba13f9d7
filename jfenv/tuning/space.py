"""The space F of fidelities: its knobs as coordinates, and the settings under a cost cap."""

import itertools
import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from jfenv.errors import InputError
from jfenv.simulators.protocol import Setting, Simulator

POOL = 2048  # the most settings that are enumerated, or else drawn, to choose among
DRAWS = 512  # for each range, besides the corners
BISECTIONS = 7


class Range:
    """A continuous knob."""

    continuous = True

    def __init__(self, low: float, high: float, reference: float) -> None:
        self.low, self.high, self.reference = low, high, reference

    def encode(self, values: Sequence[Any]) -> np.ndarray:
        return (np.array(values, float)[:, None] - self.low) / (self.high - self.low or 1)

    def grid(self, steps: int) -> list[Any]:
        return np.union1d(np.linspace(self.low, self.high, steps), [self.reference]).tolist()

    def draw(self, n: int, rng: np.random.Generator) -> list[Any]:
        # The ends and the reference's value are often best, and uniform draws never hit them.
        special = rng.choice([self.low, self.high, self.reference, self.reference], n)
        return np.where(rng.random(n) < 0.3, special, rng.uniform(self.low, self.high, n)).tolist()

    def nudge(self, value: Any, scales: np.ndarray, rng: np.random.Generator) -> list[Any]:
        return np.clip(rng.normal(value, scales * (self.high - self.low)), self.low, self.high).tolist()


class Choice:
    """A list of choices. Numbers are ordered, with None (no limit) last; others are all one apart."""

    continuous = False

    def __init__(self, values: Iterable[Any]) -> None:
        self.values = list(values)
        numbers = [value for value in self.values if value is not None]
        self.ordered = bool(numbers) and all(isinstance(value, Real) for value in numbers)
        if not self.ordered:
            self.places = np.eye(len(self.values)) / math.sqrt(2)
            return
        self.values.sort(key=lambda value: math.inf if value is None else value)
        places = np.array([value for value in self.values if value is not None and value < math.inf], float)
        if (places > 0).all():
            places = np.log(places)
        while len(places) < len(self.values):
            step = np.ptp(places) / (len(places) - 1) if len(places) > 1 else 1
            places = np.append(places, places.max(initial=0) + step)
        self.places = ((places - places[0]) / (np.ptp(places) or 1))[:, None]

    def encode(self, values: Sequence[Any]) -> np.ndarray:
        return self.places[[self.values.index(value) for value in values]]

    def grid(self, steps: int) -> list[Any]:
        return self.values

    def draw(self, n: int, rng: np.random.Generator) -> list[Any]:
        return [self.values[i] for i in rng.integers(len(self.values), size=n)]

    def nudge(self, value: Any, scales: np.ndarray, rng: np.random.Generator) -> list[Any]:
        moved = rng.random(len(scales)) < scales
        return [new if move else value for new, move in zip(self.draw(len(scales), rng), moved, strict=True)]


class Space:
    """The fidelities that all of `simulators` accept.

    `extra` settings, such as a fidelity that a user fixed, add their values to the knobs' choices.
    """

    def __init__(self, simulators: Sequence[Simulator], extra: Sequence[Setting] = ()) -> None:
        first = simulators[0]
        if any(s.knobs.keys() != first.knobs.keys() or s.reference != first.reference for s in simulators):
            raise InputError("simulators that are tuned together need the same knobs and the same reference")
        self.simulators = simulators
        self.reference = dict(first.reference)
        self.knobs: dict[str, Range | Choice] = {}
        for name, values in first.knobs.items():
            if isinstance(values, tuple):
                self.knobs[name] = Range(*values, self.reference[name])
                continue
            shared = [value for value in values if all(value in s.knobs[name] for s in simulators)]
            for setting in (self.reference, *extra):
                shared += [] if setting[name] in shared else [setting[name]]
            self.knobs[name] = Choice(shared)

    def cost(self, fidelity: Setting) -> float:
        """Of an episode, in the scenario where it saves least; so a cap holds for each."""
        return max(simulator.cost(fidelity) for simulator in self.simulators)

    def encode(self, settings: Sequence[Setting]) -> np.ndarray:
        """(settings, coordinates), each knob spanning a distance of 1."""
        columns = [knob.encode([s[name] for s in settings]) for name, knob in self.knobs.items()]
        return np.hstack([np.empty((len(settings), 0)), *columns])

    def distance(self, settings: Sequence[Setting], other: Setting) -> np.ndarray:
        return np.linalg.norm(self.encode(settings) - self.encode([other]), axis=1)

    def grid(self, steps: int) -> list[dict[str, Any]]:
        """Every combination of choices, with `steps` values of each range and the reference's."""
        return self._settings(itertools.product(*(knob.grid(steps) for knob in self.knobs.values())))

    def grid_size(self, steps: int) -> int:
        return math.prod(len(knob.grid(steps)) for knob in self.knobs.values())

    def pool(self, rng: np.random.Generator) -> list[dict[str, Any]]:
        """Settings all over the space, its corners included where they are few enough."""
        corners = self.grid(2) if self.grid_size(2) <= POOL else []
        if corners and not any(knob.continuous for knob in self.knobs.values()):
            return corners
        ranges = sum(knob.continuous for knob in self.knobs.values())
        count = min(DRAWS * ranges, POOL) if corners else POOL
        drawn = zip(*(knob.draw(count, rng) for knob in self.knobs.values()), strict=True)
        return corners + self._settings(drawn)

    def around(self, fidelity: Setting, n: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        """Settings near `fidelity`, at scales from a third of each knob down to a thousandth."""
        scales = 10 ** rng.uniform(-3, -0.5, n)
        columns = [knob.nudge(fidelity[name], scales, rng) for name, knob in self.knobs.items()]
        return self._settings(zip(*columns, strict=True))

    def along(self, fidelity: Setting, name: str, steps: int) -> list[dict[str, Any]]:
        """`fidelity` with one knob moved over its values."""
        return [{**fidelity, name: value} for value in self.knobs[name].grid(steps)]

    def under(self, settings: Iterable[dict[str, Any]], cap: float) -> list[dict[str, Any]]:
        return [setting for setting in settings if self.cost(setting) <= cap]

    def capped(self, settings: Iterable[dict[str, Any]], inside: Setting, cap: float) -> list[dict[str, Any]]:
        """The settings, with those over the cap pulled back onto it where their ranges allow.

        The best setting often lies on the cap. Ranges move in a straight line towards `inside`.
        """
        ranges = [name for name, knob in self.knobs.items() if knob.continuous]
        kept = []
        for outer in settings:
            inner = outer if self.cost(outer) <= cap else outer | {name: inside[name] for name in ranges}
            if inner is not outer and self.cost(inner) > cap:
                continue
            for _ in range(0 if inner is outer else BISECTIONS):
                middle = outer | {name: (inner[name] + outer[name]) / 2 for name in ranges}
                inner, outer = (middle, outer) if self.cost(middle) <= cap else (inner, middle)
            kept.append(inner)
        return kept

    def ladder(self, settings: Sequence[dict[str, Any]], caps: Iterable[float]) -> list[dict[str, Any]]:
        """For each cap, the setting under it that is most like the reference, without repeats."""
        costs = np.array([self.cost(setting) for setting in settings])
        order = np.lexsort((-costs, self.distance(settings, self.reference).round(9)))
        rungs = [order[costs[order] <= cap][0] for cap in caps if costs.min() <= cap]
        return [settings[i] for i in dict.fromkeys(rungs)]

    def _settings(self, rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
        return [{**self.reference, **dict(zip(self.knobs, row, strict=True))} for row in rows]


def describe(fidelity: Setting) -> str:
    """A setting as `--fidelity` takes it."""
    return ",".join(
        f"{name}={v:.3g}" if isinstance(v, float) else f"{name}={v}" for name, v in fidelity.items()
    )
