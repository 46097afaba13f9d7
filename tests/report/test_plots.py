import matplotlib
import numpy as np
import pytest
from PIL import Image

import jfenv
from jfenv import stl
from jfenv.core import Verdict
from jfenv.report import plots
from jfenv.report.measures import gap_to
from jfenv.simulators.finish import recorded
from tests.report.staged import BRAKING, HAZARD, counterexample


def titled(figure, title):
    return next(axes for axes in figure.axes if axes.get_title("left") == title)


def line(axes, label):
    return next(line for line in axes.lines if line.get_label() == label).get_xydata()


def test_a_counterexample_shows_the_gap_to_the_car_that_is_hit():
    case = counterexample()
    case.trace.signals["clearance"][:-1] = 2  # as if a third car kept alongside
    figure = plots.plot_counterexample(case)
    gap = titled(figure, "Gap to the car that is hit")
    assert line(gap, "driver")[[0, 35, 40], 1] == pytest.approx([np.hypot(40, 2), 5, 0])
    assert line(gap, "escape")[:, 1].min() > 10
    assert set(line(titled(figure, "Speed"), "other car")[:, 1]) == {15}
    assert [line(axes, "hazard")[0, 0] for axes in figure.axes] == [HAZARD] * 3
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_accelerations_are_those_achieved():
    case = counterexample().model_copy(update={"actions": [[-1, 0]] * 50})
    axes = titled(plots.plot_counterexample(case), "Acceleration achieved")
    assert not line(axes, "other car")[:, 1].any() and not line(axes, "driver")[:, 1].any()
    assert line(axes, "escape")[:, 1].min() == pytest.approx(-BRAKING)


def test_a_violation_without_contact_shows_the_nearest_vehicle_and_the_specs_signals():
    case = counterexample()
    task = case.task.model_copy(update={"spec": "always(ttc > 1)"})
    case.trace.signals.update(clearance=np.full(41, 2.0), ttc=4 - case.trace.time)
    verdict = Verdict(mode="breaks the spec", cell=(), time=3)
    figure = plots.plot_counterexample(
        case.model_copy(update={"task": task, "verdict": verdict, "escape_trace": None})
    )
    assert set(line(titled(figure, "Gap to the nearest vehicle"), "driver")[:, 1]) == {2}
    assert line(titled(figure, "ttc, in the spec"), "driver")[30].tolist() == [3, 1]


@pytest.mark.parametrize("name", ["cut-in", "roundabout"])
def test_the_least_gap_to_any_car_is_the_engines_clearance(name):
    middle = {key: [(p.low + p.high) / 2] for key, p in jfenv.get_scenario(name).parameters.items()}
    trace = recorded(jfenv.simulate(name, middle, driver="careful"), stl.parse("always(clearance > 0)"))
    gaps = np.nanmin([gap_to(trace, other) for other in range(1, len(trace.roles))], axis=0)
    assert np.minimum(gaps, 100) == pytest.approx(trace.signals["clearance"], abs=0.011)


def test_episodes_are_placed_by_what_was_measured_in_them():
    result = jfenv.falsify("lead-brake", driver="aeb", budget=150, counterexamples=0, jobs=1)
    task = result.scenarios["lead-brake"].task
    names = {f"{words} ({unit})" if unit else words: name for name, (words, unit) in task.quantities.items()}
    scatter, strips = plots.plot_parameters(result).axes
    x, y = (names[label.replace("\n", " ")] for label in (scatter.get_xlabel(), scatter.get_ylabel()))
    values = [failure.params | failure.measured for failure in result.failures]
    assert values and line(scatter, "confirmed failure").tolist() == [[v[x], v[y]] for v in values]
    shown = {names[text.get_text()] for text in strips.texts[::3]}
    assert "peak_braking" in shown and task.parameters.keys() - task.quantities.keys()


def test_what_a_run_counts_is_plotted_as_a_failure():
    result = jfenv.falsify("cut-in", driver="aeb", count="all", budget=60, counterexamples=0, jobs=1)
    assert (result.episodes.status == "side-swiped").any()
    assert "does not count" not in plots.plot_parameters(result).axes[0].get_legend_handles_labels()[1]


def test_trajectories_are_overlaid():
    case = counterexample()
    paths = plots.plot_trajectories({"reference": case.trace, "low": case.escape_trace}).axes[0]
    assert np.array_equal(line(paths, "low"), case.escape_trace.states[:, 0, :2])


def test_every_distinct_failure_is_placed_by_its_parameters(box_run):
    axes = plots.plot_parameters(box_run).axes[0]
    x, y = axes.get_xlabel(), axes.get_ylabel()
    assert line(axes, "confirmed failure").tolist() == [[f.params[x], f.params[y]] for f in box_run.failures]
    assert plots.plot_result(box_run).axes[0].lines[0].get_ydata()[-1] == box_run.distinct_failures
    with pytest.raises(jfenv.InputError, match="unknown scenario"):
        plots.plot_parameters(box_run, "cut-in")


def test_a_long_run_is_thinned_alike_in_memory_and_from_its_folder(box_run, monkeypatch):
    whole = line(plots.plot_parameters(box_run).axes[0], "passed")
    monkeypatch.setattr(plots.search, "_MOST_EPISODES", box_run.simulations // 7)
    live, saved = (plots.plot_parameters(run).axes[0] for run in (box_run, jfenv.load(box_run.folder)))
    assert np.array_equal(line(live, "passed"), line(saved, "passed"))
    assert 0 < len(line(live, "passed")) < len(whole) / 2
    assert len(line(live, "confirmed failure")) == box_run.distinct_failures


def test_the_pareto_front_is_the_tuners(box_run):
    trials = box_run.tuning["trials"]
    front = line(plots.plot_tuning(box_run.tuning).axes[0], "Pareto front")
    assert front.tolist() == [[trials[i]["cost"], trials[i]["loss"]] for i in box_run.tuning["pareto"]]


def test_a_comparison_marks_what_each_fidelity_gets_wrong(box):
    comparison = jfenv.compare(box, spec="always(gap > 0)", fidelity=[{"hz": 2}, {"hz": 10}], budget=150)
    assert line(comparison.plot().axes[0], "mean").tolist() == [
        [row.cost, row.mse] for row in comparison.rows
    ]
    (spurious,) = comparison.rows[0].spurious.values()
    assert len(line(comparison.plot_missed().axes[0], f"false alarm ({len(spurious)})")) == len(spurious) > 0


def test_each_analysis_has_its_plot(box, box_run, tmp_path):
    jfenv.analyze(box_run, scenario=box, out=tmp_path)
    names = {
        "lipschitz",
        "convergence",
        "fidelity_constant",
        "sensitivity",
        "sample_size",
        "regret",
        "stability",
        "survival",
    }
    assert {path.stem for path in tmp_path.glob("*.png")} == names
    for name in names:
        with Image.open(tmp_path / f"{name}.png") as image:
            assert np.asarray(image.convert("L")).std() > 10


def test_the_users_matplotlib_is_left_alone(box_run):
    with matplotlib.rc_context({"font.size": 33}):
        figure = plots.plot_result(box_run)
        assert matplotlib.rcParams["font.size"] == 33
    assert figure.axes[0].xaxis.label.get_size() == 9 and figure.canvas.manager is None
