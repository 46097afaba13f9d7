"""The second seam: a simulator in which a learned adversary can act at every tick."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from jfenv.core.episodes import Episodes
from jfenv.core.knobs import Knobs
from jfenv.core.outcomes import Outcomes


class Actor(Protocol):
    """An adversary's policy for one batch. It has no state, so a batch can be split, sent or repeated."""

    def __call__(
        self, tick: int, observed: np.ndarray, scripted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The actions to take, and the choices behind them that a learner wants back."""

    def __getitem__(self, rows: slice) -> Self: ...


class Experience(NamedTuple):
    """Whole episodes, as a learner sees them. Arrays are (ticks, episodes, ...), and 0 after an end."""

    observations: np.ndarray  # with the script's actions appended
    actions: np.ndarray  # the actor's choices
    rewards: np.ndarray
    running: np.ndarray


class Rollouts(NamedTuple):
    """Episodes that replay the actions that were taken, and what came of them."""

    episodes: Episodes
    outcomes: Outcomes
    experience: Experience

    @classmethod
    def join(cls, parts: Sequence["Rollouts"]) -> "Rollouts":
        episodes, outcomes, experiences = zip(*parts, strict=True)
        columns = (np.concatenate(column, axis=1) for column in zip(*experiences, strict=True))
        return cls(Episodes.join(episodes), Outcomes.join(outcomes), Experience(*columns))


class Game(NamedTuple):
    """What an adversary plays against, and the sizes of what it sees and does."""

    driver: str
    spec: str | dict[str, str]
    keeps_part: bool
    ticks: int
    observed: int
    acted: int


@runtime_checkable
class Playable(Protocol):
    @property
    def game(self) -> Game: ...

    def play(self, starts: Episodes, fidelity: Knobs, paths: bool, actor: Callable[..., Any]) -> Rollouts:
        """Like `simulate`, with an Actor in place of the episodes' own actions."""
