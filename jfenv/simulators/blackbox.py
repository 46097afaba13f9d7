"""A user's own simulator, and the adapter that gives it both loops."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from jfenv import stl
from jfenv.errors import InputError, unknown
from jfenv.sim.episodes import Episodes
from jfenv.simulators.blackbox_output import Signals, Unusable, align, read_signals, stack, tabulate
from jfenv.simulators.protocol import Finished, Knobs, Outcomes, Setting
from jfenv.verdicts.verdict import Status, Verdict

BINS = 4  # a parameter, in telling failures apart
MODE = "violates the spec"


@dataclass(frozen=True)
class BlackBox:
    """A simulator of your own: `simulate(params, fidelity, seed)` returns `{"time": ..., signal: ...}`.

    `parameters` gives each a (low, high) range, or a number that fixes it. Among `knobs`, a list is a
    choice and a tuple is a range. `reference` is the fidelity that you trust; a knob that it leaves out
    takes its last choice, or the top of its range. `cost(fidelity)` is in any unit, and 1 if left out.
    """

    simulate: Callable[[dict[str, float], dict[str, Any], int], Mapping[str, Any]]
    parameters: Mapping[str, Any]
    _: KW_ONLY
    knobs: Knobs = field(default_factory=dict)
    reference: Setting = field(default_factory=dict)
    cost: Callable[[dict[str, Any]], float] | None = None
    name: str = "black-box"

    def __post_init__(self) -> None:
        if not callable(self.simulate):
            raise InputError("a black box needs a function simulate(params, fidelity, seed)")
        if not (self.cost is None or callable(self.cost)):
            raise InputError(f"cost must be a function of the fidelity, not {self.cost!r}")
        parameters = {
            name: _range(f"parameter {name!r}", (ends, ends) if isinstance(ends, Real) else ends)
            for name, ends in _named("parameters", self.parameters).items()
        }
        if not parameters:
            raise InputError("a black box needs at least one parameter, such as {'gap': (10, 60)}")
        knobs = {name: _knob(name, values) for name, values in _named("knobs", self.knobs).items()}
        reference = {name: values[-1] for name, values in knobs.items()} | _named("reference", self.reference)
        for name, value in (("parameters", parameters), ("knobs", knobs), ("reference", reference)):
            object.__setattr__(self, name, value)
        object.__setattr__(self, "reference", self.setting(reference))

    def setting(self, fidelity: Setting | str | None) -> dict[str, Any]:
        """A checked value for every knob. One that is left out takes the reference's."""
        given = {} if fidelity is None or fidelity == "reference" else _named("a fidelity", fidelity)
        for name, value in given.items():
            if name not in self.knobs:
                raise unknown("knob", name, self.knobs)
            values = self.knobs[name]
            if isinstance(values, list):
                if value not in values:
                    raise InputError(f"knob {name!r} is one of {values}, not {value!r}")
                given[name] = values[values.index(value)]
            elif isinstance(value, Real) and values[0] <= float(value) <= values[1]:
                given[name] = float(value)
            else:
                raise InputError(f"knob {name!r} lies between {values[0]} and {values[1]}, not at {value!r}")
        return {**self.reference, **given}


def _named(what: str, given: Any) -> dict[str, Any]:
    if given is not None and not (isinstance(given, Mapping) and all(isinstance(k, str) for k in given)):
        raise InputError(f"{what} of a black box must be a dict keyed by name, not {given!r}")
    return dict(given or {})


def _range(what: str, ends: Any) -> tuple[float, float]:
    pair = isinstance(ends, tuple | list | np.ndarray) and len(ends) == 2
    if not (pair and all(isinstance(end, Real) for end in ends) and math.isfinite(ends[1] - ends[0])):
        raise InputError(f"{what} needs a range of two finite numbers (low, high), not {ends!r}")
    if ends[0] > ends[1]:
        raise InputError(f"{what} has its low end {ends[0]} above its high end {ends[1]}")
    return float(ends[0]), float(ends[1])


def _knob(name: str, values: Any) -> list[Any] | tuple[float, float]:
    if not isinstance(values, list):
        return _range(f"knob {name!r} is a list of choices, or else", values)
    choices = [value.item() if isinstance(value, np.generic) else value for value in values]
    plain = (v is None or isinstance(v, str) or (isinstance(v, Real) and math.isfinite(v)) for v in choices)
    if not (choices and all(plain)):
        raise InputError(f"knob {name!r} needs choices that are finite numbers, text or None, not {values!r}")
    return choices


class BlackBoxSimulator:
    """A black box with its spec, as the two loops see it."""

    batched = False
    bins = BINS
    finish_cost = 0.0

    def __init__(self, box: BlackBox, spec: Any) -> None:
        if spec is None:
            raise InputError("a black box needs a spec, such as spec='always(gap > 0)'")
        self.box, self._formula = box, stl.parse(spec)
        self.spec = self._formula.source
        self.name, self.knobs, self.reference = box.name, box.knobs, box.reference
        self.bounds: Mapping[str, tuple[float, float]] = box.parameters
        self._free = [name for name, (low, high) in self.bounds.items() if low < high]
        self.dimensions = len(self._free)
        self._unit = self._price(self.reference)

    def setting(self, fidelity: Setting | str | None) -> dict[str, Any]:
        return self.box.setting(fidelity)

    def cost(self, fidelity: Setting) -> float:
        return self._price(fidelity) / self._unit

    def decode(self, points: np.ndarray, seeds: np.ndarray) -> Episodes:
        shares = dict(zip(self._free, points.T, strict=True))
        params = {
            name: np.clip(low + (high - low) * shares.get(name, np.zeros(len(points))), low, high)
            for name, (low, high) in self.bounds.items()
        }
        return Episodes(params, np.asarray(seeds, dtype=np.int64))

    def allows(self, points: np.ndarray) -> np.ndarray:
        return np.ones(len(points), dtype=bool)

    def simulate(self, episodes: Episodes, fidelity: Setting, *, paths: bool = False) -> Outcomes:
        """Call the box once an episode. Its paths are on its own times, until they go through `align`."""
        count, setting = len(episodes), self.setting(fidelity)
        robustness, status = np.full(count, np.nan), np.full(count, Status.ERROR, dtype=np.int8)
        verdicts, tables = np.full(count, None, dtype=object), [np.empty((0, 0))] * count
        for row in range(count):
            params = {name: float(values[row]) for name, values in episodes.params.items()}
            try:
                signals = self.trace(params, setting, int(episodes.seeds[row]))
                robustness[row], status[row], verdicts[row] = self._monitor(signals, params)
            except Unusable as problem:
                verdicts[row] = str(problem)
                continue
            if paths:
                tables[row] = tabulate(signals)
        return Outcomes(
            robustness=robustness,
            status=status,
            verdicts=verdicts,
            excess=np.zeros(count),
            cost=np.full(count, self.cost(setting)),
            paths=stack(tables) if paths else None,
        )

    align = staticmethod(align)

    def judge(self, episodes: Episodes, outcomes: Outcomes, fidelity: Setting, allowance: float) -> Outcomes:
        return outcomes  # there is no escape to try: every violation counts

    def finish(self, episode: Episodes, outcome: Outcomes, allowance: float) -> Finished:
        return Finished(episode=episode, outcome=outcome, cost=0.0, reproduced=True)

    def trace(self, params: Mapping[str, float], fidelity: Setting, seed: int) -> Signals:
        """The signals of one episode. It raises `Unusable` where the box gave nothing to judge."""
        try:
            output = self.box.simulate(dict(params), dict(fidelity), seed)
        except (Exception, SystemExit) as error:
            raise Unusable(f"{type(error).__name__}: {error}") from error
        return read_signals(output, self._formula)

    def _monitor(self, signals: Signals, params: Mapping[str, float]) -> tuple[float, Status, Verdict | None]:
        time, batch = signals["time"], {name: signals[name][None] for name in self._formula.signals}
        (lower,), (upper,) = stl.bounds(self._formula, batch, time=time)
        if np.isnan(upper):
            raise Unusable("the spec's arithmetic gave NaN")
        if upper >= 0:
            return upper, Status.SATISFIED if lower >= 0 else Status.UNDECIDED, None
        (frame,), (name,) = stl.first_broken(self._formula, batch, time=time)
        verdict = Verdict(mode=MODE, cell=self._cell(params), time=float(time[frame]))
        return upper, Status.COUNTS, verdict.naming(name)

    def _cell(self, params: Mapping[str, float]) -> tuple[int, ...]:
        ranges = ((params[name], *self.bounds[name]) for name in self._free)
        return tuple(min(int(BINS * (value - low) / (high - low)), BINS - 1) for value, low, high in ranges)

    def _price(self, fidelity: Setting) -> float:
        if self.box.cost is None:
            return 1.0
        setting = self.setting(fidelity)
        try:
            price = float(self.box.cost(dict(setting)))
        except Exception as error:
            raise InputError(f"the black box's cost failed at {setting}: {error!r}") from error
        if not 0 < price < math.inf:
            raise InputError(f"the black box's cost must be positive and finite, but is {price} at {setting}")
        return price
