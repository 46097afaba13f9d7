"""The little that the two loops know of a simulator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np

from jfenv.sim.episodes import Episodes
from jfenv.verdicts.verdict import UNJUDGED, Status

# A fidelity, as the loops see it: a JSON value for every knob.
Setting = Mapping[str, Any]
# A knob is a list of choices, or a (low, high) range.
Knobs = Mapping[str, list[Any] | tuple[float, float]]


def squash(robustness: np.ndarray) -> np.ndarray:
    """g: increasing, sign-preserving and bounded by ±1, so that infinite robustness has a value."""
    return np.arctan(robustness) * (2 / np.pi)


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """What a batch of episodes came to at one fidelity. Every array has one row an episode."""

    robustness: np.ndarray  # the upper bound; NaN where the status is ERROR
    status: np.ndarray  # of Status, as int8
    # Objects: a Verdict for a violation, the message for an ERROR, else None.
    verdicts: np.ndarray
    # For NO_ESCAPE, the closing speed left after the best escape (m/s), else 0. The nearer to 0, the
    # nearer the episode is to one that counts. 1 for one that counts without contact, if the careful
    # driver broke the spec too: those where it did not are worth more.
    excess: np.ndarray
    cost: np.ndarray  # charged for each episode so far, escapes included, in reference simulations
    # On request, (episodes, times, bodies, coordinates), and NaN where a trace has ended.
    # Once aligned, eq. 3 sums squared errors over coordinates, and averages over the rest.
    # Driving: each vehicle's x and y at 5 Hz. A black box: one body, whose coordinates are its signals.
    paths: np.ndarray | None = None
    # For an episode that passed, a second measure of how near it came to failing, which is 0 at a failure.
    # It only steers a search. Left out, it is the robustness.
    guide: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        if not len(self.guide):
            object.__setattr__(self, "guide", self.robustness.copy())

    def __len__(self) -> int:
        return len(self.status)

    def __getitem__(self, rows: Any) -> Self:
        """The rows that a slice, a mask or an array of indices picks; an int picks a batch of one."""
        if isinstance(rows, int | np.integer):
            rows = [rows]
        return type(self)(**{name: column[rows] for name, column in vars(self).items() if column is not None})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One batch of all the parts. It has paths if they all do."""
        columns = {name: [getattr(part, name) for part in parts] for name in vars(parts[0])}
        paths = columns.pop("paths")
        if any(part is None for part in paths):
            return cls(**{name: np.concatenate(column) for name, column in columns.items()})
        # A black box's traces may differ in length.
        shape = np.max([part.shape for part in paths], axis=0)
        gaps = [[(0, 0), *((0, gap) for gap in (shape - part.shape)[1:])] for part in paths]
        columns["paths"] = [
            np.pad(p, gap, constant_values=np.nan) for p, gap in zip(paths, gaps, strict=True)
        ]
        return cls(**{name: np.concatenate(column) for name, column in columns.items()})

    @property
    def violated(self) -> np.ndarray:
        """Which episodes violated the spec or ended in contact, whether or not they count."""
        return self.status >= Status.SUSPECT

    @property
    def failed(self) -> np.ndarray:
        """Which episodes count, or may yet once `judge` has tried their escapes."""
        return (self.status == Status.SUSPECT) | (self.status == Status.COUNTS)

    @property
    def judged(self) -> np.ndarray:
        """Which episodes are a pass or a violation, and so belong in a rate."""
        return ~np.isin(self.status, list(UNJUDGED))

    @property
    def score(self) -> np.ndarray:
        """One number to minimise, in [-1, 1] and negative exactly where `failed`."""
        rejected = np.where(self.status == Status.NO_ESCAPE, squash(self.excess), 1.0)
        usable = self.failed | (self.status <= Status.UNDECIDED)
        worth = np.where(self.excess > 0, 1e-3, 1.0)
        return np.where(usable, worth * squash(self.robustness), rejected)


class Simulator(Protocol):
    """One task: a scenario with its driver and spec, or a user's black box with its spec.

    It holds no state between calls and can be sent to a worker. An episode's outcome depends on that
    episode and the fidelity alone, never on the rest of its batch.
    """

    @property
    def name(self) -> str: ...

    @property
    def bounds(self) -> Mapping[str, tuple[float, float]]:
        """Each parameter's range; the two ends are equal for one that is fixed."""

    @property
    def dimensions(self) -> int:
        """Of the unit cube that is searched: the free parameters in order, then any control points."""

    @property
    def knobs(self) -> Knobs: ...

    @property
    def reference(self) -> Setting: ...

    @property
    def batched(self) -> bool:
        """Whether an episode takes so little time that large batches beat a surrogate model."""

    def cost(self, fidelity: Setting) -> float:
        """What one episode is charged; 1 at the reference."""

    def decode(self, points: np.ndarray, seeds: np.ndarray) -> Episodes:
        """The episodes at points of the unit cube, (episodes, dimensions)."""

    def allows(self, points: np.ndarray) -> np.ndarray:
        """Which points meet the constraints between parameters. It costs nothing."""

    def simulate(self, episodes: Episodes, fidelity: Setting, *, paths: bool = False) -> Outcomes:
        """Run the episodes, at `cost(fidelity)` each, and judge all that needs no more simulation."""

    def align(self, paths: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
        """Paired paths on the reference's times, and those times (episodes, times) if they are uneven."""

    def judge(self, episodes: Episodes, outcomes: Outcomes, fidelity: Setting, allowance: float) -> Outcomes:
        """Turn SUSPECT rows into COUNTS or NO_ESCAPE, and add what that took to their cost.

        A verdict that already holds an escape, say from a cheaper fidelity, has that one tried first.
        At most `allowance` is spent in all, and rows that it does not cover stay SUSPECT.
        """

    def finish(self, episode: Episodes, outcome: Outcomes, allowance: float) -> "Finished":
        """Make one failure that counts at the reference ready to report, spending at most `allowance`.

        Driving simplifies the adversary's actions, completes the verdict, and replays on highway-env.
        `finish_cost` is the least allowance that will do; more buys more simplification.
        """

    @property
    def finish_cost(self) -> float: ...


@dataclass(frozen=True, kw_only=True)
class Finished:
    """A failure as it is reported. It is dropped, and tallied, if the authority did not reproduce it."""

    episode: Episodes
    outcome: Outcomes
    cost: float
    reproduced: bool
