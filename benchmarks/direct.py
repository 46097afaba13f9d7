"""Falsifiers and uniform samples straight on a simulator, with no study around them."""

import numpy as np

from jfenv.falsifiers.asktell import Cube, decode


def explore(falsifier, simulator, fidelity, most, allowance=np.inf):
    """One batch, which is judged within what it leaves of `allowance` and then learned from."""
    episodes, actor = falsifier.propose(most)
    if actor is None:
        outcomes, experience = simulator.simulate(episodes, fidelity), None
    else:
        episodes, outcomes, experience = simulator.play(episodes, fidelity, False, actor)
    if allowance:
        outcomes = simulator.judge(episodes, outcomes, fidelity, allowance - outcomes.cost.sum())
    falsifier.learn(outcomes, fidelity, experience)
    return episodes, outcomes


def sample_uniformly(simulator, count, seed):
    """Judged outcomes at the reference, over the whole cube that a search has."""
    rng = np.random.default_rng([seed, 1])
    episodes = decode(simulator, Cube.of(simulator).uniform(rng, count), rng)
    return simulator.judge(
        episodes, simulator.simulate(episodes, simulator.reference), simulator.reference, np.inf
    )
