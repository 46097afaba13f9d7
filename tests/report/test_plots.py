import matplotlib
import numpy as np
import pytest
from PIL import Image

import jfenv
from jfenv.report import plots
from tests.report.staged import counterexample


def titled(figure, title):
    return next(axes for axes in figure.axes if axes.get_title("left") == title)


def line(axes, label):
    return next(line for line in axes.lines if line.get_label() == label).get_xydata()


def test_a_counterexample_shows_its_gap_speeds_and_actions():
    case = counterexample()
    figure = plots.plot_counterexample(case)
    gap = titled(figure, "Gap to the nearest vehicle")
    assert line(gap, "driver")[0].tolist() == [0, 40] and line(gap, "escape")[:, 1].min() > 10
    assert set(line(titled(figure, "Speed"), "adversary")[:, 1]) == {15}
    acceleration, sideways = (
        stairs.get_data().values for stairs in titled(figure, "The adversary's actions").patches
    )
    assert not acceleration.any() and sideways.max() == pytest.approx(2)
    assert figure._repr_png_().startswith(b"\x89PNG")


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
