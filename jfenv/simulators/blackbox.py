"""A user's own simulator, and the adapter that gives it both loops."""

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from jfenv import stl
from jfenv.errors import InputError, unknown
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Finished, Knobs, Outcomes, Setting
from jfenv.verdicts.verdict import Status, Verdict

BINS = 4  # a parameter, in telling failures apart
MODE = "violates the spec"

Signals = dict[str, np.ndarray]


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


class _Unusable(Exception):
    """One call of the black box gave nothing that can be judged."""


class BlackBoxSimulator:
    """A black box with its spec, as the two loops see it."""

    batched = False
    bins = BINS
    finish_cost = 0.0

    def __init__(self, box: BlackBox, spec: str) -> None:
        if spec is None:
            raise InputError("a black box needs a spec, such as spec='always(gap > 0)'")
        self.box, self.spec, self._formula = box, spec, stl.parse(spec)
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
            except _Unusable as problem:
                verdicts[row] = str(problem)
                continue
            if paths:
                tables[row] = _table(signals)
        return Outcomes(
            robustness=robustness,
            status=status,
            verdicts=verdicts,
            excess=np.zeros(count),
            cost=np.full(count, self.cost(setting)),
            paths=_stack(tables) if paths else None,
        )

    def align(self, paths: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Both paths on the reference's times, and those times. `paths` is NaN beyond its own ends."""
        aligned = np.full_like(reference[:, 1:, :, 1:], np.nan)
        for row, (ours, theirs) in enumerate(zip(paths[:, :, 0], reference[:, :, 0], strict=True)):
            tags, samples, times = ours[0], ours[1:][~np.isnan(ours[1:, 0])], theirs[1:, 0]
            if not len(samples):
                continue
            # A clock that is a sum of steps may stop a rounding error short of the reference's.
            slack = 1e-9 * np.abs(samples[[0, -1], 0]).max()
            inside = (times >= samples[0, 0] - slack) & (times <= samples[-1, 0] + slack)
            for column, own in np.argwhere(theirs[0, 1:, None] == tags):
                aligned[row, inside, 0, column] = np.interp(times[inside], samples[:, 0], samples[:, own])
        return aligned, reference[:, 1:, :, 1:], reference[:, 1:, 0, 0]

    def judge(self, episodes: Episodes, outcomes: Outcomes, fidelity: Setting, allowance: float) -> Outcomes:
        return outcomes  # there is no escape to try: every violation counts

    def finish(self, episode: Episodes, outcome: Outcomes, allowance: float) -> Finished:
        return Finished(episode=episode, outcome=outcome, cost=0.0, reproduced=True)

    def trace(self, params: Mapping[str, float], fidelity: Setting, seed: int) -> Signals:
        """The box's numeric output for one episode, `time` included, with every signal as long as it."""
        try:
            output = self.box.simulate(dict(params), dict(fidelity), seed)
        except (Exception, SystemExit) as error:
            raise _Unusable(f"{type(error).__name__}: {error}") from error
        if not hasattr(output, "keys"):  # a DataFrame will do
            raise _Unusable(f"it returned {type(output).__name__}, not a dict of signals")
        signals = {str(name): a for name, values in output.items() if (a := _numbers(values)) is not None}
        if not signals:
            raise _Unusable(f"it returned no numeric signal: {output!r:.200}")
        if "time" not in output and any(values.size > 1 for values in signals.values()):
            raise InputError("the black box returned no 'time': give the time of each sample, in seconds")
        self._formula.require(output.keys())
        return _on_one_clock(signals, sorted(self._formula.signals | ({"time"} & set(output.keys()))))

    def _monitor(self, signals: Signals, params: Mapping[str, float]) -> tuple[float, Status, Verdict | None]:
        time, batch = signals["time"], {name: signals[name][None] for name in self._formula.signals}
        (lower,), (upper,) = stl.bounds(self._formula, batch, time=time)
        if np.isnan(upper):
            raise _Unusable("the spec's arithmetic gave NaN")
        if upper >= 0:
            return upper, Status.SATISFIED if lower >= 0 else Status.UNDECIDED, None
        (frame,) = stl.violation_frame(self._formula, batch, time=time)
        return upper, Status.COUNTS, Verdict(mode=MODE, cell=self._cell(params), time=float(time[frame]))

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


def _numbers(values: Any) -> np.ndarray | None:
    """A copy of `values` as floats, or None for what is not a signal, such as a log or an image."""
    try:
        array = np.array(values, dtype=float).squeeze()
    except (TypeError, ValueError):
        return None
    return array if array.ndim <= 1 and values is not None else None


def _on_one_clock(signals: Signals, needed: Sequence[str]) -> Signals:
    """The signals that have a value at each time. A single number holds throughout."""
    for name in needed:
        if name not in signals:
            raise _Unusable(f"{name!r} is not a number or a flat sequence of numbers")
    time = np.atleast_1d(signals.get("time", 0.0))
    if not (len(time) and np.isfinite(time).all() and (np.diff(time) > 0).all()):
        raise _Unusable("'time' is empty, not finite or not increasing")
    for name, values in signals.items():
        if np.isnan(values).any():
            raise _Unusable(f"{name!r} is NaN at sample {np.isnan(values).argmax()}")
        if name in needed and values.shape not in ((), time.shape):
            raise _Unusable(f"{name!r} has {len(values)} samples, but 'time' has {len(time)}")
    fitting = {name: values for name, values in signals.items() if values.shape in ((), time.shape)}
    return {name: np.full(time.shape, values) for name, values in fitting.items()} | {"time": time}


def _table(signals: Signals) -> np.ndarray:
    """Time and the signals in columns, under a row of tags by which `align` matches two fidelities."""
    names = ["time", *sorted(signals.keys() - {"time"})]
    table = np.column_stack([np.append(zlib.crc32(name.encode()), signals[name]) for name in names])
    return np.where(np.isinf(table), np.nan, table)


def _stack(tables: list[np.ndarray]) -> np.ndarray:
    rows, columns = np.max([(2, 2), *(table.shape for table in tables)], axis=0)
    paths = np.full((len(tables), rows, 1, columns), np.nan)
    for row, table in enumerate(tables):
        paths[row, : len(table), 0, : table.shape[1]] = table
    return paths
