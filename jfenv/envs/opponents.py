"""What the driver's seat trains against: the scenario's script, saved failures, or a trained adversary."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from jfenv.errors import InputError
from jfenv.scenarios.draws import Draws
from jfenv.sim.episodes import Episodes
from jfenv.sim.setup import Setup

OPPONENT = np.uint64(4)  # the stream of draws that picks one


class Opponents:
    """A `share` of the episodes are the adversary's, and the rest are uniform samples of the script."""

    def __init__(self, setup: Setup, adversary: Any, share: float) -> None:
        if not (isinstance(share, int | float) and 0 <= share <= 1):
            raise InputError(f"adversary_share must be from 0 to 1, not {share!r}")
        self._setup, self._share = setup, 0.0 if adversary is None else share
        self.trained: Any = None
        self._failures: Episodes | None = None
        if adversary is None:
            return
        from jfenv.formats.adversary import TrainedAdversary, load_adversary
        from jfenv.formats.result import failing_episodes

        name = setup.scenario.name
        if isinstance(adversary, str | os.PathLike) and os.fspath(adversary).endswith(".npz"):
            adversary = load_adversary(os.fspath(adversary))
        if isinstance(adversary, TrainedAdversary):
            if adversary.scenario != name:
                raise InputError(f"this adversary was trained on {adversary.scenario}, not on {name}")
            self.trained = adversary
            return
        found = [part for scenario, part in failing_episodes(adversary) if scenario == name]
        if not found:
            raise InputError(f"the adversary= given has no failure in {name}")
        self._failures = Episodes.join(
            [Episodes(part.params, part.seeds, setup.scripted(part)) for part in found]
        )

    def episodes(self, seeds: np.ndarray, params: Mapping[str, Any] | None) -> tuple[Episodes, np.ndarray]:
        """The episodes for these seeds, with their actions, and which of them the adversary plays."""
        chosen, seeds = self._setup.scenario.complete(params or {}, seeds), seeds.copy()
        draws = Draws(seeds, OPPONENT)
        hostile = draws.uniform() < self._share
        saved = None
        if self.trained and not params:
            for name, values in self.trained.starts(seeds[hostile]).items():
                chosen[name][hostile] = values
        elif self._failures and not params:
            saved = self._failures[draws.integers(len(self._failures))[hostile]]
            seeds[hostile] = saved.seeds
            for name, values in saved.params.items():
                chosen[name][hostile] = values
        actions = self._setup.scripted(Episodes(chosen, seeds))
        if saved is not None:
            actions[hostile] = saved.actions
        return Episodes(chosen, seeds, actions), hostile
