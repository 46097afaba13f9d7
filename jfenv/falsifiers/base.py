"""What a study knows of the inner loop, and how it gets a falsifier by name."""

from importlib import import_module
from typing import Any, Protocol

import numpy as np

from jfenv.errors import InputError, unknown
from jfenv.falsifiers.asktell import Search, SearchFalsifier, Space
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Outcomes, Setting, Simulator

# Each is imported when it is asked for, so that a search does not wait for torch.
_SEARCHES = {
    "search": "jfenv.falsifiers.search:DefaultSearch",
    "cmaes": "jfenv.falsifiers.evolution:CmaEs",
    "cem": "jfenv.falsifiers.evolution:CrossEntropy",
    "sobol": "jfenv.falsifiers.sampling:Sobol",
    "random": "jfenv.falsifiers.sampling:Uniform",
}
LEARNED = ("ppo", "sac")
SEARCHES = tuple(_SEARCHES)
FALSIFIERS = LEARNED + SEARCHES


class Falsifier(Protocol):
    """The inner loop on one simulator. Calls alternate: `explore`, then `learn`.

    A search is a function of its seed and of all that it was given, so a run is resumed by making the
    same calls again on a simulator that answers from the run's journal.
    """

    def explore(self, fidelity: Setting, most: int) -> tuple[Episodes, Outcomes]:
        """Run at least one episode and at most `most`. The fidelity may differ from call to call."""

    def learn(self, outcomes: Outcomes) -> None:
        """Take the last batch back once it is judged, and perhaps corrected by the reference.

        A row may still be SUSPECT, where its key was known already or the allowance ran out.
        """


def make_falsifier(
    kind: str | type[Search],
    simulator: Simulator,
    *,
    seed: int,
    simulations: int,
    failures: int | None = None,
    **options: Any,
) -> Falsifier:
    """The falsifier of that name, or one around a user's `Search` class.

    `simulations` is about how many episodes the budget allows, and `failures` the number of distinct
    ones at which the run stops. `options` go to the falsifier's own class.
    """
    if isinstance(kind, str):
        if kind in LEARNED:
            learned = import_module("jfenv.falsifiers.learned")
            return learned.make_learned(kind, simulator, seed=seed, simulations=simulations, **options)
        if kind not in _SEARCHES:
            raise unknown("falsifier", kind, FALSIFIERS)
        module, name = _SEARCHES[kind].split(":")
        kind = getattr(import_module(module), name)
    if not (isinstance(kind, type) and issubclass(kind, Search)):
        raise InputError(f"a falsifier is a name or a class with `ask` and `tell` methods, not {kind!r}")
    space = Space.of(simulator, simulations=simulations, failures=failures)
    search_rng, episode_rng = np.random.default_rng(seed).spawn(2)
    return SearchFalsifier(kind(space, search_rng, **options), space, simulator, episode_rng)
