"""Making a driving failure ready to report: simplified, fully judged, and replayed on highway-env."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from jfenv.scenarios.manoeuvres import TICK_RATE
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Finished, Outcomes
from jfenv.simulators.simplify import simplify
from jfenv.verdicts import escapes
from jfenv.verdicts.verdict import Status

if TYPE_CHECKING:
    from jfenv.simulators.driving import DrivingSimulator

MOST_TRIALS = {"compiled": 40, "highway-env": 3}  # of simpler actions; a trial on highway-env takes a second
AGREEMENT = 1e-4  # in robustness and in the time of contact, between the engines


def finish(simulator: "DrivingSimulator", episode: Episodes, outcome: Outcomes, allowance: float) -> Finished:
    """A rejected violation, which `--count all` reports too, is only replayed."""
    spent = simulator.finish_cost if simulator.engine == "compiled" else 0.0
    if outcome.status[0] == Status.COUNTS:
        verdict = outcome.verdicts[0]
        asking = 3 * (verdict.time + escapes.CLEAR_FOR + 1) / simulator.scenario.horizon
        asks = (
            simulator.driver.policy is not None and verdict.other is not None and allowance - spent >= asking
        )
        spent += asks * asking
        episode, outcome, simplifying = _simplified(simulator, episode, outcome, allowance - spent)
        spent, verdict = spent + simplifying, outcome.verdicts[0]
        if asks:
            make_engine = partial(simulator.make_engine, "reference")
            could = escapes.own_actions_escape(simulator.driver, make_engine, episode, verdict)
            outcome = replace(outcome, verdicts=np.array([replace(verdict, policy_could_escape=could)]))
    reproduced = simulator.engine != "compiled" or _on_highway_env(simulator, episode, outcome)
    return Finished(episode=episode, outcome=outcome, cost=spent, reproduced=reproduced)


def _on_highway_env(simulator: "DrivingSimulator", episode: Episodes, outcome: Outcomes) -> bool:
    again = simulator.replace(engine="highway-env").simulate(episode, "reference")
    if not again.violated[0] or again.verdicts[0].mode != outcome.verdicts[0].mode:
        return False
    ours, theirs = ([found.robustness[0], found.verdicts[0].time] for found in (outcome, again))
    return np.allclose(ours, theirs, rtol=0, atol=AGREEMENT)


def _simplified(
    simulator: "DrivingSimulator", episode: Episodes, outcome: Outcomes, allowance: float
) -> tuple[Episodes, Outcomes, float]:
    """The simplest version that is the same distinct failure and still counts, and what finding it cost."""
    verdict, tried = outcome.verdicts[0], {}
    episode = replace(episode, actions=simulator.setup("reference").scripted(episode))
    assert episode.actions is not None

    def still_fails(actions: np.ndarray) -> bool:
        again = tried[actions.tobytes()] = simulator.simulate(
            replace(episode, actions=actions[None]), "reference"
        )
        return bool(again.failed[0]) and again.verdicts[0].key == verdict.key

    reserve = min(5.0, allowance / 2)  # for the escapes of what is kept
    actions = episode.actions[0].copy()
    if verdict.other is not None:  # nothing after contact bears on it
        actions[int(verdict.time * TICK_RATE) + 1 :] = 0
        tried[actions.tobytes()] = replace(outcome, status=np.array([Status.SUSPECT], np.int8))
    free = len(tried)
    versions = simplify(actions, still_fails, int(min(allowance - reserve, MOST_TRIALS[simulator.engine])))
    spent = float(len(tried) - free)
    for actions in reversed(versions):
        if np.array_equal(actions, episode.actions[0]):
            break
        simpler, again = replace(episode, actions=actions[None]), tried[actions.tobytes()]
        hinted = replace(again, verdicts=np.array([replace(again.verdicts[0], escape=verdict.escape)]))
        judged = simulator.judge(simpler, hinted, "reference", allowance - spent)
        spent += float(judged.cost[0] - hinted.cost[0])
        if (
            judged.status[0] == Status.COUNTS
            and judged.verdicts[0].careful_satisfies == verdict.careful_satisfies
        ):
            return simpler, judged, spent
    return episode, outcome, spent
