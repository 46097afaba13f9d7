import numpy as np
import pytest

from jfenv.errors import InputError
from jfenv.tuning import compare as comparing
from tests.tuning.toys import charged, rated, spread, toy

FIDELITIES = {"timid": {"hz": 5}, "bold": {"hz": 10}, "reference": {"hz": 100}}


def compare(samples, fidelities, *allowance):
    """With the same episodes as the searched ones and as the drawn ones."""
    return comparing.side_by_side(
        samples, samples, {n: {"toy": f} for n, f in fidelities.items()}, *allowance
    )


def simulator():
    return rated(lambda hz: 0.1 if hz == 5 else -0.5)


def test_recall_precision_and_the_cases_behind_them():
    result = compare([spread(simulator(), 100)], FIDELITIES)
    rows = [(row.cost, row.recall.value, row.precision.value, row.mse) for row in result.rows]
    assert np.array(rows) == pytest.approx(
        np.array([(0.05, 0.8, 1, 0.01), (0.1, 1, 0.5, 0.25), (1, 1, 1, 0)])
    )
    x = np.array(result.cases["toy"].params["x"])
    assert sorted(x[result.rows[0].missed["toy"]]) == pytest.approx(np.arange(0.405, 0.5, 0.01))
    assert (x[result.rows[1].spurious["toy"]] > 0.5).sum() == 50


def test_the_references_own_recall_is_under_fresh_noise():
    noisy = toy(lambda params, fidelity, seed: np.random.default_rng(seed).random() - 0.3)
    own = compare([spread(noisy, 600)], {"reference": {}}).reference_recall
    assert own.low < 0.3 < own.high < 0.5


def test_the_allowance_holds():
    sample = spread(simulator())
    sample.simulator.calls.clear()
    assert 8 < compare([sample], FIDELITIES, 10).cost == pytest.approx(charged(sample.simulator))
    assert charged(sample.simulator) <= 10
    with pytest.raises(InputError, match="covers no episode"):
        compare([sample], FIDELITIES, 0.01)
