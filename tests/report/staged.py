"""A counterexample worked out by hand: the driver holds 25 m/s into a car that cuts in at 15 m/s."""

import numpy as np

from jfenv.core import Escape, Verdict
from jfenv.core.rate import FailureRate
from jfenv.formats.counterexample import Counterexample
from jfenv.formats.mode import modes_of
from jfenv.formats.recording import Recording, lanes_of
from jfenv.formats.result import Result, ScenarioResult
from jfenv.formats.task import DriverRecord, Task
from jfenv.scenarios.stock import straight

HAZARD, TAKEOVER, CONTACT, BRAKING = 1.25, 2.0, 4.0, 6.0


def recording(end, takeover=np.inf):
    """Vehicle 2 is on the road from 1 s to 3 s, and vehicle 3 is an obstacle."""
    time = np.arange(round(10 * end) + 1) / 10
    braked = np.clip(time - takeover, 0, 2)
    states = np.zeros((len(time), 4, 4))
    states[:, 0, 0] = 100 + 25 * time - BRAKING * braked * (np.maximum(time - takeover, 0) - braked / 2)
    states[:, 0, 1], states[:, 0, 3] = 4, 25 - BRAKING * braked
    states[:, 1, 0], states[:, 1, 1], states[:, 1, 3] = 145 + 15 * time, np.clip(2 * (time - 1), 0, 4), 15
    states[:, 1, 2] = np.where((time > 1) & (time < 3), np.arctan2(2, 15), 0)
    states[:, 2] = np.column_stack([110 + 20 * time, *np.broadcast_to([[8], [0], [20]], (3, len(time)))])
    states[(time < 1) | (time > 3), 2] = np.nan
    states[:, 3] = 190, 8, 0, 0
    gap = states[:, 1, 0] - states[:, 0, 0] - 5
    speed = states[:, 0, 3]
    return Recording(
        time=time,
        states=states,
        signals={
            "clearance": np.where(gap > 0, gap, -0.01),
            "speed": speed,
            "acceleration": np.gradient(speed, time),
        },
        roles=["driver", "adversary", "traffic", "obstacle"],
        sizes=[(5, 2), (5, 2), (5, 2), (2, 2)],
        lanes=lanes_of(straight(3)),
    )


def counterexample(text=None):
    """With `text`, every name that a user can choose is that text."""
    verdict = Verdict(
        mode=text or "rear-ends a car that cut in",
        cell=(5, 4),
        time=CONTACT,
        other=1,
        side="front",
        closing_speed=10,
        cause=text or "the adversary cut in",
        hazard=text or "the adversary began to move over",
        hazard_time=HAZARD,
        escape=Escape(takeover=TAKEOVER, lane_change=0, braking=BRAKING),
    )
    params = {text or "gap": 40.0, "speed": 25.0, "slower": 10.0}
    task = Task(
        spec="always(clearance > 0)",
        parameters=dict.fromkeys(params, (0, 50)),
        units=dict.fromkeys(params, text or "m"),
        reference={"hz": 100, "model": "dynamic", "noise": 1.0, "radius": None},
        driver=DriverRecord(
            name=text or "idm", digest="0" * 16 if text else "idm", source=f"{text}.py:act" if text else "idm"
        ),
        source=text or "cut-in",
    )
    return Counterexample(
        scenario=text or "cut-in",
        robustness=-0.01,
        verdict=verdict,
        params=params,
        seed=1,
        actions=[[0, 2 / 3 * (5 <= tick < 15)] for tick in range(50)],
        file="counterexamples/0001.json",
        task=task,
        trace=recording(CONTACT),
        escape_trace=recording(10, TAKEOVER),
    )


def result_of(case, **changes):
    """A run that found one counterexample, unless `changes` say otherwise."""
    fields = {
        "command": "falsify",
        "fidelity": case.task.reference | {"hz": 10},
        "fidelity_cost": 0.12,
        "budget": 100,
        "cost": 90,
        "simulations": 600,
        "distinct_failures": 1,
        "modes": modes_of(changes.get("failures", [case])),
        "counterexamples": [case],
        "failures": [case],
        "rejected": {"no escape found": 17},
        "uniform": FailureRate.of(1, 150),
        "uniform_all": FailureRate.of(20, 150),
        "uniform_own": FailureRate.of(7, 150),
        "uniform_avoidable": FailureRate.of(1, 150),
        "driver": case.task.driver,
        "scenarios": {case.scenario: ScenarioResult(task=case.task, distinct_failures=1)},
    }
    return Result(**fields | changes)
