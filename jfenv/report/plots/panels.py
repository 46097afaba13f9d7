"""Panels, and the two ways to show them. Neither touches pyplot or the user's matplotlib settings."""

import io
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from jfenv.report import colours

SIZE = 4.0, 2.9  # inches
MARGINS = {"left": 0.175, "right": 0.965, "bottom": 0.165, "top": 0.89}  # of a panel that stands alone
_STYLE: Any = {
    "font.size": 9,
    "text.color": colours.INK,
    "text.parse_math": False,  # a user's names may hold dollar signs
    "axes.edgecolor": colours.TRAFFIC,
    "axes.labelcolor": colours.FAINT_INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "grid.color": colours.GRID,
    "xtick.color": colours.FAINT_INK,
    "ytick.color": colours.FAINT_INK,
    "legend.fontsize": 8,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.85,
    "legend.handlelength": 1.6,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 1.6,
    "svg.fonttype": "none",
    "svg.hashsalt": "jfenv",
}


@dataclass(frozen=True)
class Panel:
    """One set of axes."""

    title: str
    draw: Callable[[Axes], Any]
    margins: Mapping[str, float] = field(default_factory=dict)  # where they differ from MARGINS

    def onto(self, axes: Axes) -> None:
        axes.set_title(shorten(self.title, 44))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        self.draw(axes)


class Plot(Figure):
    """A figure that shows itself in Jupyter."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def figure(panels: Sequence[Panel], columns: int = 3, size: tuple[float, float] = SIZE) -> Plot:
    """Panels in a grid."""
    rows = math.ceil(len(panels) / columns)
    columns = math.ceil(len(panels) / rows)
    with matplotlib.style.context(["default", _STYLE]):
        plot = Plot(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
        for index, panel in enumerate(panels, 1):
            panel.onto(plot.add_subplot(rows, columns, index))
    return plot


def svg(panel: Panel) -> str:
    """One panel. Its margins are fixed, which is quick, and lets the page lay a cursor over its axes."""
    buffer = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]):
        plot = Figure(figsize=SIZE)
        panel.onto(plot.subplots(gridspec_kw={**MARGINS, **panel.margins}))
        plot.savefig(
            buffer, format="svg", dpi=150, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return buffer.getvalue()


def series(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name."""
    return dict(zip(names, cycle(colours.SERIES)))


def legend(axes: Axes, **options: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(**options)


def legend_above(axes: Axes, columns: int) -> None:
    """Between the title and the axes, where it hides no data."""
    rows = math.ceil(len(axes.get_legend_handles_labels()[0]) / columns)
    spacing = {"columnspacing": 1, "handletextpad": 0.4, "borderpad": 0, "borderaxespad": 0.3}
    legend(axes, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, **spacing)
    axes.set_title(axes.get_title("left"), pad=8 + 11 * rows)


def above(rows: int) -> dict[str, float]:
    """The margin that `legend_above` takes."""
    return {"top": MARGINS["top"] - 0.01 - 0.053 * rows}


def logarithmic(axes: Axes, which: str, percent: bool = False) -> None:
    """A log scale, labelled with plain numbers."""
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=6))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%" if percent else f"{value:g}"))


def nothing(axes: Axes, message: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, message, ha="center", color=colours.FAINT_INK, transform=axes.transAxes)


def shorten(text: object, most: int = 24) -> str:
    line = "".join(c if c.isprintable() else " " for c in str(text))
    return line if len(line) <= most else line[: most - 1] + "…"


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(shorten(text, 3 * width), width)


def with_unit(name: str, unit: str | None) -> str:
    return f"{shorten(name, 30)} ({shorten(unit, 10)})" if unit else shorten(name, 30)
