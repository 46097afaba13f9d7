"""Verdicts follow a formula's Boolean meaning, also where its margin is exactly 0."""

import operator

import gymnasium as gym
import numpy as np
import pytest

import jfenv
from jfenv import stl
from jfenv.core import squash

FRAMES = 16
COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
LOGIC = {
    "and": operator.and_,
    "or": operator.or_,
    "implies": operator.le,
    "iff": operator.eq,
    "xor": operator.ne,
}


def atom(rng):
    name, other = (str(name) for name in rng.choice(["x", "y", "z"], 2, replace=False))
    if rng.random() < 0.2:
        return name, lambda s, t: s[name][t] > 0
    sign = str(rng.choice(list(COMPARISONS)))
    compare = getattr(operator, COMPARISONS[sign])
    if rng.random() < 0.5:
        return f"({name} {sign} {other})", lambda s, t: compare(s[name][t], s[other][t])
    return f"({name} {sign} 1)", lambda s, t: compare(s[name][t], 1)


def formula(rng, depth):
    """Its text, and its truth for signals s at sample t. It looks at most 3 samples ahead for each level."""
    if depth == 0:
        return atom(rng)
    (left, p), (right, q) = formula(rng, depth - 1), formula(rng, int(rng.integers(depth)))
    a, b = sorted(rng.integers(0, 4, 2).tolist())

    def ahead(t):
        return range(t + a, t + b + 1)

    def behind(t):
        return range(max(t - b, 0), t - a + 1)

    def until(s, t):
        return any(q(s, u) and all(p(s, v) for v in range(t, u)) for u in ahead(t))

    meanings = {
        f"not {left}": lambda s, t: not p(s, t),
        f"next {left}": lambda s, t: p(s, t + 1),
        f"prev {left}": lambda s, t: t == 0 or p(s, t - 1),
        f"rise({left})": lambda s, t: p(s, t) and (t == 0 or not p(s, t - 1)),
        f"fall({left})": lambda s, t: not p(s, t) and (t == 0 or p(s, t - 1)),
        f"always[{a},{b}] {left}": lambda s, t: all(p(s, u) for u in ahead(t)),
        f"eventually[{a},{b}] {left}": lambda s, t: any(p(s, u) for u in ahead(t)),
        f"historically[{a},{b}] {left}": lambda s, t: all(p(s, u) for u in behind(t)),
        f"once[{a},{b}] {left}": lambda s, t: any(p(s, u) for u in behind(t)),
        f"{left} until[{a},{b}] {right}": until,
        f"{left} unless[{a},{b}] {right}": lambda s, t: until(s, t) or all(p(s, t + u) for u in range(b + 1)),
        f"{left} since[{a},{b}] {right}": lambda s, t: any(
            q(s, u) and all(p(s, v) for v in range(u + 1, t + 1)) for u in behind(t)
        ),
    }
    for word, join in LOGIC.items():
        meanings[f"{left} {word} {right}"] = lambda s, t, join=join: join(p(s, t), q(s, t))
    text, truth = list(meanings.items())[rng.integers(len(meanings))]
    return f"({text})", truth


def traces(rng, count):
    """Few values, so that most comparisons have ties."""
    signals = {name: rng.choice([0, 0, 1, 1, -1, np.inf, -np.inf], (count, FRAMES)) for name in "xyz"}
    return signals, [{name: values[i].tolist() for name, values in signals.items()} for i in range(count)]


def test_verdicts_equal_a_boolean_evaluators():
    rng = np.random.default_rng(0)
    for _ in range(600):
        (text, truth), (signals, each) = formula(rng, int(rng.integers(5))), traces(rng, 12)
        verdicts = list(map(stl.verdict, *stl.checked_bounds(text, signals, dt=1)))
        assert verdicts == ["satisfied" if truth(s, 0) else "violated" for s in each], text


def test_the_first_false_sample_is_found_in_a_batch_and_as_it_runs():
    rng = np.random.default_rng(1)
    for _ in range(100):
        (left, p), (right, q), (signals, each) = atom(rng), atom(rng), traces(rng, 12)
        word = str(rng.choice(list(LOGIC)))
        spec = stl.parse(f"always({left} {word} {right})")
        false = np.array([[not LOGIC[word](p(s, t), q(s, t)) for t in range(FRAMES)] for s in each])
        assert (stl.first_broken(spec, signals, 1)[0] == np.where(false.any(1), false.argmax(1), -1)).all()
        running = stl.RunningBound(spec, 12, FRAMES, 1)
        for length in range(1, FRAMES + 1):
            assert ((running.update(signals, np.full(12, length)) < 0) == false[:, :length].any(1)).all()


@pytest.mark.parametrize("x", [0.0, -0.0, -5e-324])
def test_a_false_tie_keeps_its_sign_when_scaled(x):
    margin = jfenv.robustness("always(x > 0)", {"x": [1, x]}, dt=1)
    assert margin == -stl.TIE and np.float32(1e-3 * squash(margin)) < 0


@pytest.mark.parametrize("text", ["x >= 0", "not x > 0", "not x", "x == 0", "x + 1e-310 > 0"])
def test_a_true_tie_is_zero(text):
    assert str(jfenv.robustness(text, {"x": [0]}, dt=1)) == "0.0"


def test_a_study_finds_a_flag_that_is_set():
    box = jfenv.BlackBox(lambda p, *_: {"time": [0, 1], "crashed": [False, p["x"] > 0.5]}, {"x": (0, 1)})
    found = jfenv.falsify(box, spec="always(crashed < 1)", budget=60, seed=0)
    assert found.counterexamples
    assert all(case.params["x"] > 0.5 and case.robustness < 0 for case in found.counterexamples)


@pytest.mark.parametrize(("sign", "violated"), [("<", True), ("<=", False)])
def test_an_env_sees_a_violation_with_no_margin(sign, violated):
    env = gym.make("jfenv/LeadBrake-v0", spec=f"always[1,2](0 * speed {sign} 0)")
    env.reset(seed=0)
    done = False
    while not done:
        *_, terminated, truncated, info = env.step(np.zeros(env.action_space.shape, np.float32))
        done = terminated or truncated
    assert info["robustness"] == (-stl.TIE if violated else 0)
