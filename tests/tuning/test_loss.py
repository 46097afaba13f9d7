import numpy as np
import pytest

from jfenv.core import squash
from jfenv.core.paths import mse
from jfenv.simulators.blackbox import BlackBox, BlackBoxSimulator
from jfenv.tuning.loss import default_loss, replay
from jfenv.tuning.samples import Sample, near_boundary
from tests.tuning.toys import at, rated, spread

T = np.linspace(0, 2 * np.pi, 2001)


def path(*coordinates):
    return np.stack(coordinates, axis=-1)[None, :, None]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (path(np.full_like(T, 3), np.full_like(T, 4)), 25),
        (path(np.sin(T), 0 * T), 1 / 2),
        (path(np.sin(T), np.cos(T)), 1),
        (path(T, 0 * T), (2 * np.pi) ** 2 / 3),
    ],
)
def test_eq_3_on_analytic_traces(error, expected):
    high = path(20 * T, np.cos(T))
    assert mse(high, high + error) == pytest.approx([expected], rel=1e-6)


def test_eq_3_covers_only_the_time_and_the_vehicles_that_both_traces_have():
    high, low = np.zeros((2, 11, 3, 2)), np.zeros((2, 11, 3, 2))
    low[:, :, 0, 0] = 2
    low[:, :, 2] = np.nan
    low[0, 6:] = np.nan
    high[1, 1:] = np.nan
    assert mse(high, low) == pytest.approx([2, 2])
    assert np.isnan(mse(high, low + np.nan)).all()


def test_eq_3_is_an_integral_over_a_black_boxs_uneven_times():
    def simulate(params, fidelity, seed):
        time = np.linspace(0, 1, 400) ** 3 if fidelity["fine"] else np.linspace(0, 1, 3)
        return {"time": time, "gap": time * (1 if fidelity["fine"] else 2)}

    simulator = BlackBoxSimulator(
        BlackBox(simulate, {"x": (0, 1)}, knobs={"fine": [0, 1]}), "always(gap > -1)"
    )
    pairs = replay(Sample.of(simulator, at(simulator, [0.5])), {"fine": 0})
    assert pairs["mse"] == pytest.approx([1 / 3], rel=1e-3)


def test_the_default_loss_weights_one_failure_like_all_the_passes():
    simulator = rated(lambda hz: 0.02)
    xs = np.array([0.49] + [0.9] * 30)
    pairs = replay(Sample.of(simulator, at(simulator, xs)), {"hz": 5})
    gaps = squash(xs - 0.48) - squash(xs - 0.5)
    assert default_loss(pairs) == pytest.approx((1 + gaps[0] + gaps[1]) / 2 + 0.1 * squash(0.02))
    assert default_loss(replay(spread(simulator), {"hz": 100})) == 0


def test_rows_near_the_boundary_alternate_failures_of_each_kind_and_the_nearest_misses():
    simulator = rated(lambda hz: 0)
    xs = np.array([0.9, 0.1, 0.11, 0.6, 0.4, 0.51, 0.8])
    outcomes = Sample.of(simulator, at(simulator, xs)).reference
    assert xs[near_boundary(outcomes, 6)].tolist() == [0.1, 0.51, 0.4, 0.6, 0.11, 0.8]
    assert len(near_boundary(outcomes, 100)) == 7
