"""A simulator whose calls are answered from the run's journal, or else by its workers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jfenv.formats.journal import Journal
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Outcomes, Setting, Simulator
from jfenv.study.workers import Parcel, Workers

SHARD = 64  # quick episodes in one task
AMPLE = 15.0  # an allowance that covers all the escapes of one episode, in reference simulations


def _simulate(simulator: Simulator, episodes: Episodes, fidelity: Setting, paths: bool) -> Outcomes:
    return simulator.simulate(episodes, fidelity, paths=paths)


def _judge(simulator: Simulator, *arguments: Any) -> Outcomes:
    return simulator.judge(*arguments)


class Dispatched:
    """Stands in for a simulator. An outcome depends on its episode alone, so splitting changes nothing."""

    def __init__(self, simulator: Simulator, workers: Workers, journal: Journal | None = None) -> None:
        self.original: Any = simulator
        self.parcel = Parcel(simulator)
        self.workers, self.journal = workers, journal
        self.always_paths = False  # set while a falsifier's episodes are wanted for tuning

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def simulate(self, episodes: Episodes, fidelity: Setting, *, paths: bool = False) -> Outcomes:
        count, quick, paths = len(episodes), self.original.batched, paths or self.always_paths
        # Paths of quick episodes take longer to write down than to simulate again.
        journal = None if paths and quick else self.journal
        if quick:
            size = SHARD if self.workers.elsewhere else count
        else:
            size = 1 if self.workers.elsewhere or journal else count
        shards = [episodes] if size >= count else [episodes[at : at + size] for at in range(0, count, size)]
        return self._answers(_simulate, [(shard, dict(fidelity), paths) for shard in shards], journal)

    def judge(self, episodes: Episodes, outcomes: Outcomes, fidelity: Setting, allowance: float) -> Outcomes:
        count = len(episodes)
        if self.original.batched or not count or allowance < count * AMPLE:
            calls = [(episodes, outcomes, dict(fidelity), allowance)]
        else:
            calls = [(episodes[row], outcomes[row], dict(fidelity), AMPLE) for row in np.arange(count)]
        return self._answers(_judge, calls, self.journal)

    def _answers(
        self, function: Callable[..., Outcomes], calls: Sequence[tuple[Any, ...]], journal: Journal | None
    ) -> Outcomes:
        if journal is None:
            return Outcomes.join(list(self.workers.map(function, self.parcel, calls)))
        keys = [journal.key(self.original.name, function.__name__, *call) for call in calls]
        answers = [journal.get(key) for key in keys]
        missing = [index for index, answer in enumerate(answers) if answer is None]
        fresh = self.workers.map(function, self.parcel, [calls[index] for index in missing])
        for index, answer in zip(missing, fresh, strict=True):
            journal.put(keys[index], answer)
            answers[index] = answer
        return Outcomes.join(answers)
