from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence

from jfenv.report import colours
from jfenv.report.animation import frame, write_gif
from jfenv.report.scene import AFTERMATH, stage
from tests.report.staged import CONTACT, counterexample


def shows(image, colour):
    return (np.asarray(image.convert("RGB")) == ImageColor.getrgb(colour)).all(axis=-1).sum() > 50


def test_the_gif_plays_the_failure_and_its_escape_in_real_time(tmp_path):
    case = counterexample()
    write_gif(case.trace, tmp_path / "case.gif", case.escape_trace, case.verdict, width=500)
    with Image.open(tmp_path / "case.gif") as gif:
        frames = [frame.copy() for frame in ImageSequence.Iterator(gif)]
    assert sum(frame.info["duration"] for frame in frames[:-1]) == 1000 * (CONTACT + AFTERMATH)
    assert shows(frames[0], colours.DRIVER) and shows(frames[0], colours.ADVERSARY)
    assert not shows(frames[0], colours.ESCAPE) and not shows(frames[0], colours.FAILURE)
    assert shows(frames[-1], colours.ESCAPE) and shows(frames[-1], colours.FAILURE)


def test_the_gif_marks_the_car_that_is_hit():
    case = counterexample()
    scene = stage(case.trace, None, case.verdict)
    marked, plain = (np.asarray(frame(s, 1, None, 800))[:-30] for s in (scene, replace(scene, hit=None)))
    mark = np.argwhere((marked != plain).any(axis=-1))
    adversary = np.argwhere((plain == ImageColor.getrgb(colours.ADVERSARY)).all(axis=-1))
    assert mark.min(axis=0) == pytest.approx(adversary.min(axis=0), abs=2)
    assert mark.max(axis=0) == pytest.approx(adversary.max(axis=0), abs=2)


def test_the_camera_keeps_both_cars_in_view():
    case = counterexample()
    scene = stage(case.trace, case.escape_trace, case.verdict)
    for take in scene.takes:
        assert (np.abs(take.poses[:, :2, :2] - take.camera[:, None]) < scene.view / 2 - 2.5).all()


def test_a_take_moves_smoothly_and_then_stays():
    (take,) = stage(counterexample().trace).takes
    assert take.at(take.poses, 1.05)[0, 0] == pytest.approx(100 + 25 * 1.05)
    assert take.at(take.poses, 99)[0, 0] == 200
