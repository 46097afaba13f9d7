"""Draw the manual's pictures: each scenario, and a counterexample beside its escape.

python docs/images/draw.py [scenarios | counterexample]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import jfenv
from jfenv.report import colours
from jfenv.report.animation import Canvas, legend, write_gif
from jfenv.report.scene import road_within

FOLDER = Path(__file__).parent
WIDTH = 1000  # px
FARTHEST = 150  # m that the driver is followed for
SHOWN_WHOLE = ("u-turn", "racetrack")
FAR = np.full(2, np.inf)


def draw_scenario(name):
    """The start at the middle of every range, and the paths that the careful driver and the script take."""
    middle = {key: [(p.low + p.high) / 2] for key, p in jfenv.get_scenario(name).parameters.items()}
    traces = jfenv.simulate(name, middle, driver="careful", fidelity="reference")
    frames = int((traces.signal("progress")[0] <= FARTHEST).sum())
    states, roles = traces.states[0, :frames], traces.roles
    followed = [i for i, role in enumerate(roles) if role in ("driver", "adversary")]
    points = states[:, followed, :2].reshape(-1, 2)
    if name in SHOWN_WHOLE:
        points = np.concatenate(road_within(traces.network, -FAR, FAR).surfaces)
    low, high = np.nanmin(points, axis=0) - 12, np.nanmax(points, axis=0) + 12
    view = np.array([max(high[0] - low[0], 2 * (high[1] - low[1])), high[1] - low[1]])
    centre, pixel = (low + high) / 2, view[0] / WIDTH

    canvas = Canvas(centre, view, WIDTH)
    canvas.road(road_within(traces.network, centre - view, centre + view))
    kinds = [colours.kind_of(role) for role in roles]
    for vehicle in followed:
        path = states[:, vehicle, :2]
        path = path[~np.isnan(path[:, 0])]
        tip, heading = path[-1], states[len(path) - 1, vehicle, 2]
        barbs = [tip - 9 * pixel * np.array([np.cos(heading + a), np.sin(heading + a)]) for a in (-0.5, 0.5)]
        for stroke in (path, np.array([barbs[0], tip, barbs[1]])):
            canvas.line(stroke, kinds[vehicle][1], 2 * pixel)
    for vehicle, (_, colour) in enumerate(kinds):
        canvas.vehicle(states[0, vehicle, :3], np.array(traces.sizes[vehicle]), colour)
    seen = dict(kinds[i] for i in np.flatnonzero((np.abs(states[0, :, :2] - centre) < view / 2).all(axis=1)))
    picture = canvas.picture()
    image = Image.new("RGB", (WIDTH, picture.height + 30), "white")
    image.paste(picture)
    legend(ImageDraw.Draw(image), seen, picture.height + 15)
    image.quantize(64).save(FOLDER / f"{name}.png", optimize=True)


def draw_counterexample():
    """Of a search's counterexamples to the IDM driver, the one whose escape has the most room."""
    result = jfenv.falsify("cut-in", driver="idm", control_points=0, counterexamples=20, seed=0, jobs=1)
    late = [case for case in result.counterexamples if case.verdict.time > 3]
    case = max(late, key=lambda case: case.escape_trace.signals["clearance"].min())
    write_gif(case.trace, FOLDER / "counterexample.gif", case.escape_trace, case.verdict, width=720)
    print(case, case.verdict)


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["scenarios", "counterexample"]
    for name in jfenv.list_scenarios() if "scenarios" in wanted else ():
        draw_scenario(name)
    if "counterexample" in wanted:
        draw_counterexample()
