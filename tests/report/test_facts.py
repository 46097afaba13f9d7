"""Every number and claim that is printed for an example, worked out again from its recorded trace."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3 import PPO

import jfenv
from jfenv.report import facts

AGENTS = Path(__file__).parents[2] / "agents" / "drivers"
META = ["LANE_LEFT", "IDLE", "LANE_RIGHT", "FASTER", "SLOWER"]
NUMBER = r"-?\d+(?:\.\d+)?"


def idle(observation):
    return 1


def shipped(name, env_id):
    return {"driver": AGENTS / f"{name}.zip", "trained_on": env_id}


STUDIES = [
    *((name, {"driver": "aeb"}) for name in ("cut-in", "highway", "merge", "exit", "u-turn", "racetrack")),
    ("cut-out", {"driver": "idm"}),
    ("lead-brake", shipped("highway", "highway-fast-v0")),
    ("cut-in", shipped("highway", "highway-fast-v0")),
    ("two-way", {"driver": idle, "trained_on": "two-way-v0"}),
    ("roundabout", {"driver": idle, "trained_on": "roundabout-v1"}),
    ("intersection", {"driver": idle, "trained_on": "intersection-v2"}),
]


def numbers(text):
    return [float(number) for number in re.findall(NUMBER, text)]


class Episode:
    """A recording, read with highway-env's own lanes."""

    def __init__(self, trace):
        self.time, self.states, self.network = trace.time, trace.states, trace.network
        self.clearance = trace.signals["clearance"]
        on_a_tick = np.isclose(self.time * 5, np.round(self.time * 5))
        self.ticks = np.union1d(np.flatnonzero(on_a_tick), [len(self.time) - 1])

    def at(self, time):
        return int(np.abs(self.time - time).argmin())

    def velocity(self, frame, car):
        *_, heading, speed = self.states[frame, car]
        return speed * np.array([np.cos(heading), np.sin(heading)])

    def seen(self, frame, car):
        """Ahead of the driver and to its right, between their centres."""
        (x, y), heading = self.states[frame, car, :2] - self.states[frame, 0, :2], self.states[frame, 0, 2]
        return x * np.cos(heading) + y * np.sin(heading), y * np.cos(heading) - x * np.sin(heading)

    def moved(self, car):
        """How far it has moved to its right across the road, at each frame."""
        steps = []
        for now, then in zip(self.states[:-1, car], self.states[1:, car], strict=True):
            steps.append(0.0)
            for here, there in itertools.pairwise(np.linspace(now, then, 5)):
                lane = self.network.get_lane(self.network.get_closest_lane_index(here[:2], here[2]))
                steps[-1] += lane.local_coordinates(there[:2])[1] - lane.local_coordinates(here[:2])[1]
        return np.cumsum([0, *steps])

    def slowing(self, car):
        return -np.diff(self.states[self.ticks, car, 3]) / 0.2


def check_contact(said, run, other):
    time, closing, kmh = numbers(said)
    assert run.time[-1] - 0.0151 <= time <= run.time[-1] + 0.0051 and kmh == pytest.approx(
        3.6 * closing, abs=0.7
    )
    # A car slips: it does not go quite where it points.
    (x, y), pointing = np.diff(run.states[-3:-1, :, :2], axis=0)[0].T, run.states[-3:, :, 2]
    course = pointing[2] + np.arctan2(y, x) - pointing[:2].mean(axis=0)
    velocities = run.states[-1, :, 3] * np.array([np.cos(course), np.sin(course)])
    relative = velocities[:, 0] - velocities[:, other]
    headings = run.states[-1, [0, other], 2][:, None] + (0, np.pi / 2)
    along = np.abs(relative[0] * np.cos(headings) + relative[1] * np.sin(headings))
    assert np.abs(along - closing).min() < 0.4
    ahead, right = run.seen(-1, other)
    side = re.match(r"The driver's (\w+)", said)[1]
    assert {"front": ahead, "rear": -ahead, "right": right, "left": -right}[side] > 0


def check_hazard(said, run, other):
    time, *_, own_speed, other_speed, distance = numbers(said)
    now = run.at(time)
    assert run.time[now] == pytest.approx(time) and time < run.time[-1]
    assert run.states[now, [0, other], 3] == pytest.approx([own_speed, other_speed], abs=0.051)
    assert np.hypot(*run.seen(now, other)) == pytest.approx(distance, abs=0.051)
    if "moving over" in said:
        moved = np.abs(run.moved(other))
        assert moved[now] >= 0.37 and moved[now] > moved[now - 2]
    elif "braking at over 2" in said:
        assert run.slowing(other)[round(time * 5) - 1] > 2 and run.seen(now, other)[0] > 0
    elif "in between" in said:
        assert 0 < run.seen(now, 1)[0] < run.seen(now, other)[0]
        assert abs(run.moved(1)[now]) >= 0.37 > abs(run.moved(1)[now - 2]) - 0.01
    elif "4 s or less" in said:
        closing = np.linalg.norm(run.velocity(now, 0) - run.velocity(now, other))
        straight = np.ptp(run.states[now:, [0, other], 2]) < 0.3
        assert distance - 5.4 <= 4.3 * (closing if straight else own_speed + other_speed)
    elif "began to change lane" in said:
        assert abs(run.moved(0)[-1] - run.moved(0)[now]) > 0.375
    elif "the episode began" in said:
        assert time == 0 and run.network.get_closest_lane_index(run.states[0, 0, :2])[0] in (
            "ser",
            "ses",
            "o0",
        )
    else:
        assert "could still have stopped in comfort" in said
        to_go = np.linalg.norm(np.diff(run.states[now:, 0, :2], axis=0), axis=1).sum()
        assert to_go >= own_speed**2 / (2 * 3)
    return time


def check_story(words, run, other):
    """The mode and the cause."""
    lost = run.states[:, other, 3].max() - run.states[-1, other, 3]
    if re.search("cut in|moved into the driver's lane", words):
        assert abs(run.moved(other)[-1]) > 1
    if re.search("braked|braking", words):
        assert run.slowing(other).max() > 2 and lost > 0
    if re.search("slower|rear-ends", words):
        assert run.states[-1, other, 3] < run.states[-1, 0, 3] and run.seen(-1, other)[0] > 0
    if steered := re.search("steers (left|right)", words):
        assert run.moved(0)[-1] - run.moved(0)[run.at(run.time[-1] - 1)] > 0 or steered[1] == "left"
    if re.search("priority|give way", words):
        roads = [run.network.get_closest_lane_index(car[:2], car[2])[:2] for car in run.states[0, [0, other]]]
        assert roads[0] != roads[1]


def check_escape(said, run, escape, hazard):
    said, narrow, _ = said.partition("It is a narrow one")
    takeover, *braking = numbers(said)
    ticks = [frame for frame in escape.ticks if takeover - 0.2 < escape.time[frame] <= run.time[-1] + 3]
    assert (escape.clearance[ticks].min() < 0.495) == bool(narrow)
    assert hazard - 1e-6 <= takeover <= hazard + 0.751
    before = np.flatnonzero(run.time[:-1] <= takeover)
    assert np.allclose(escape.states[before], run.states[before], atol=1e-3, equal_nan=True)
    last = escape.at(run.time[-1] + 3)
    assert escape.time[-1] >= min(run.time[-1] + 3, 10) - 0.1
    hardest = escape.slowing(0)[int(takeover * 5) + 5 :].max(initial=0)
    assert hardest <= (braking[0] if braking else 0) + 0.1
    if braking and escape.states[escape.at(takeover + 1), 0, 3] > 2:
        assert hardest == pytest.approx(braking[0], abs=0.1)
    if side := re.search("to the (left|right)", said):
        moved = escape.moved(0)[last] - escape.moved(0)[escape.at(takeover)]
        assert moved * (1 if side[1] == "right" else -1) > 1


def check_own_actions(said, case, options):
    """Drive as the sentence says, from the policy's own first actions on."""
    steps = [
        (float(time), name, word)
        for name, word, time in re.findall(rf"([A-Z_]+) (at|from) ({NUMBER}) s", said)
    ]
    policy = options["driver"]
    if not callable(policy):
        model = PPO.load(policy, device="cpu")
        policy = lambda seen: int(model.predict(seen, deterministic=True)[0])  # noqa: E731
    names = ["SLOWER", "IDLE", "FASTER"] if case.scenario == "intersection" else META

    class Told:
        time = -1

        def __call__(self, seen):
            self.time += 1
            once = [name for time, name, word in steps if time == self.time]
            kept = ["SLOWER", *(name for time, name, word in steps if time <= self.time and word == "from")]
            return policy(seen) if self.time < steps[0][0] else names.index((once or kept)[-1])

    episode = case.episode
    scenario = jfenv.get_scenario(case.scenario)
    again = jfenv.simulate(
        scenario,
        episode.params,
        episode.actions,
        seed=episode.seeds,
        driver=Told,
        trained_on=options["trained_on"],
    )
    assert not again.contact[0] or again.time[again.length[0] - 1] > case.verdict.time + 3


def check_measures(case, run):
    adversaries = [car for car, role in enumerate(case.trace.roles) if role == "adversary"]
    expected = {}
    for car in adversaries:
        speeds, slowing, moved = run.states[run.ticks, car, 3], run.slowing(car), run.moved(car)[run.ticks]
        own = {
            "peak_braking": max(slowing.max(), 0),
            "speed_shed": (np.maximum.accumulate(speeds) - speeds).max(),
            "speed_gained": (speeds - np.minimum.accumulate(speeds)).max(),
            "peak_sideways": np.abs(np.diff(moved)).max() / 0.2,
        }
        for tick in np.flatnonzero(slowing > 2)[:1] + 1:
            own |= {"braked_at": tick * 0.2, "gap_at_braking": run.seen(run.ticks[tick], car)[0] - 5}
        # Where a straight meets a bend, how far it has moved is only known to a few centimetres.
        first, last = (np.argmax(np.append(np.abs(moved), 9) >= drift) for drift in (0.34, 0.41))
        suffix = f"_{car}" * (len(adversaries) > 1)
        stated = round(5 * case.measured.get(f"moved_at{suffix}", 0.2 * len(moved)))
        assert first <= stated <= last
        for tick in range(stated, len(moved))[:1]:
            gap, closing = (
                run.seen(run.ticks[tick], car)[0] - 5,
                run.states[run.ticks[tick], 0, 3] - speeds[tick],
            )
            own |= {"moved_at": tick * 0.2, "gap_at_move": gap, "closing_at_move": closing}
            own["ttc_at_move"] = min(max(gap, 0) / closing, 20) if closing > 0 else 20
        expected |= {name + suffix: value for name, value in own.items()}
    names = [name for name in case.task.quantities if name in case.params | case.measured]
    assert {name for name in case.task.quantities if name in expected and "gap_at" not in name} <= set(names)
    for name, (_, printed) in zip(names, facts.start(case), strict=True):
        value = float(printed.split()[0])
        slack = 0.1 if "sideways" in name else 0.05  # a step may span the joint of a straight and a bend
        assert value == pytest.approx((expected | case.params)[name], rel=0.02, abs=slack), name
    assert run.states[0, 0, 3] == pytest.approx(case.params["speed"], abs=1e-3)


def test_every_scenario_is_covered():
    assert {name for name, _ in STUDIES} == set(jfenv.list_scenarios())


@pytest.mark.parametrize(("scenario", "options"), STUDIES, ids=[name for name, _ in STUDIES])
def test_what_is_said_of_an_example_is_in_its_trace(scenario, options):
    result = jfenv.falsify(scenario=scenario, budget=400, counterexamples=3, jobs=1, **options)
    assert len(result.counterexamples) == 3
    for case in result.counterexamples:
        said, run, other = facts.facts(case), Episode(case.trace), case.verdict.other
        check_measures(case, run)
        check_contact(said.pop("Contact"), run, other)
        check_story(f"{case.mode}. {said.pop('Cause')}", run, other)
        hazard = check_hazard(said.pop("Hazard"), run, other)
        check_escape(said.pop("Escape"), run, Episode(case.escape_trace), hazard)
        assert (
            case.escape_trace.signals["clearance"][case.escape_trace.time < case.verdict.time + 3].min() > 0
        )
        if "could have avoided" in (own := said.pop("Its own actions", "")):
            check_own_actions(own, case, options)
        assert not said
