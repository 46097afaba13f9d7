import pickle
import shutil
import sys

import numpy as np
import pytest
from gymnasium import spaces

from jfenv.drivers.policy import load_policy
from jfenv.errors import DriverError, InputError

SEEN, META, PEDALS = spaces.Box(-9, 9, (2,)), spaces.Discrete(5), spaces.Box(-1, 1, (2,))


def act(batch, slots):
    return batch.act(np.float32([[slot, 0] for slot in slots]), np.array(slots)).tolist()


class Counter:
    def __init__(self):
        self.seen = []

    def __call__(self, observation):
        self.seen.append(observation)
        return len(self.seen)


class Resetting(Counter):
    def __init__(self):
        self.seen = ["left over from training"]

    def reset(self):
        self.seen.clear()

    def choose(self, observation):
        return self(observation)


@pytest.mark.parametrize("driver", [Counter, Counter(), Resetting, Resetting(), Resetting().choose])
def test_each_episode_has_its_own_memory(driver):
    policy = load_policy(driver, SEEN, META)
    batch = policy.start(3)
    assert act(batch, [0, 1]) == [1, 1]
    assert act(batch, [1, 2]) == [2, 1]
    batch.reset(np.array([1]))
    assert act(batch, [0, 1, 2]) == [2, 1, 2]
    assert act(policy.start(1), [0]) == [1]


@pytest.mark.parametrize("bad", [5, -1, 1.5, np.nan, None, "1", "LANE_LEFT", [1, 2], (1, None), 10**400])
def test_an_invalid_action_names_its_slot(bad):
    batch = load_policy(lambda seen: bad if seen[0] == 7 else np.array([1]), SEEN, META).start(8)
    with pytest.raises(DriverError, match=r"chose .* but an action is a whole number from 0 to 4") as caught:
        act(batch, [3, 7, 4])
    assert caught.value.slot == 7


def test_continuous_actions_are_clipped_and_checked():
    assert act(load_policy(lambda seen: [3, 0.5], SEEN, PEDALS).start(1), [0]) == [[1, 0.5]]
    for bad in (0.5, [0, np.inf]):
        with pytest.raises(DriverError):
            act(load_policy(lambda seen, bad=bad: bad, SEEN, PEDALS).start(1), [0])


def test_an_exception_names_its_slot_and_line():
    batch = load_policy(lambda seen: 1 // int(seen[0] - 2) % 5, SEEN, META).start(3)
    with pytest.raises(DriverError, match=r"ZeroDivisionError.*test_code.py, line \d+") as caught:
        act(batch, [1, 2])
    assert caught.value.slot == 2


def test_observations_arrive_as_the_environment_gives_them():
    space = spaces.Tuple([spaces.Dict({"view": spaces.Box(0, 255, (2,), np.uint8)}), SEEN])
    batch = ({"view": np.float32([[1, 2], [3, 4]])}, np.zeros((2, 2), np.float32))

    def driver(seen):
        assert space.contains(seen)
        seen[1][:] = 9
        return seen[0]["view"][1]

    assert load_policy(driver, space, META).start(2).act(batch, np.arange(2)).tolist() == [2, 4]
    assert not batch[1].any()


def write_driver(folder, action):
    folder.mkdir()
    (folder / "neighbour.py").write_text(f"def pick():\n    return {action}\n")
    (folder / "driver.py").write_text(
        "from __future__ import annotations\nimport dataclasses\nimport neighbour\n"
        f"@dataclasses.dataclass\nclass Drive:\n    gain: int = {action}\n"
        "    def __call__(self, seen):\n        return neighbour.pick()\n"
    )
    return f"{folder}/driver.py:Drive"


def test_a_file_travels_with_its_neighbours(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    policies = [load_policy(write_driver(tmp_path / str(n), n), SEEN, META) for n in (2, 3)]
    assert policies[0].name == "driver.py:Drive"
    assert policies[0].digest != policies[1].digest
    assert policies[0].digest == load_policy(f"{tmp_path}/2/driver.py:Drive", SEEN, META).digest
    sent = pickle.dumps(policies)
    shutil.rmtree(tmp_path)
    assert [act(policy.start(1), [0]) for policy in pickle.loads(sent)] == [[2], [3]]


def test_a_file_that_cannot_be_pickled_is_run_again(tmp_path):
    (tmp_path / "d.py").write_text(
        "import threading\nlock = threading.Lock()\ndrive = lambda _: lock and 4\n"
    )
    policy = pickle.loads(pickle.dumps(load_policy(f"{tmp_path}/d.py:drive", SEEN, META)))
    assert act(policy.start(1), [0]) == [4]


@pytest.mark.parametrize(
    ("code", "reference", "message"),
    [
        ("def drive(seen): ...", "d.py:driv", "did you mean 'drive'"),
        ("def drive(seen): ...", "d.py", r"d\.py:name"),
        ("", "other.py:drive", "no such file"),
        ("", "model.zip", "no such file"),
        ("", "model.pt", "could run code"),
        ("drive = 3", "d.py:drive", "must be callable"),
        ("class Drive:\n    def __init__(self, gain): ...", "d.py:Drive", "cannot be set up"),
        ("\nimport no_such_module", "d.py:drive", r"ModuleNotFoundError.*\(d\.py, line 2\)"),
        ("def drive(:", "d.py:drive", "SyntaxError"),
    ],
)
def test_bad_sources(code, reference, message, tmp_path):
    (tmp_path / "d.py").write_text(code)
    with pytest.raises(InputError, match=message):
        load_policy(f"{tmp_path}/{reference}", SEEN, META)
