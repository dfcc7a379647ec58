"""What all figures share. Each is about as wide as a phone, so that its text stays readable on one."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

PAPER, INK, MUTED, EDGE, FAINT = "#ffffff", "#1c2530", "#5b6775", "#b8c0ca", "#e3e7ec"
# These become the page's own colours, so that a picture follows its light or dark theme.
THEMED = {PAPER: "--paper", INK: "--ink", MUTED: "--muted", EDGE: "--edge", FAINT: "--line"}
# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#8560c4", "#a0734a", "#708090", "#a3a500", "#d42a55", "#128a90"),
)
CLASS_COLOURS = ("#9d7bd8", "#bfa93a", "#2ab7b0", "#ee7a6b", "#6fae48", "#e86fc0", "#5f7fe0", "#b5835a")
WIDE, SMALL = 4.6, 3.4
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "foldwise",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": EDGE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}

# matplotlib's settings and font cache belong to the whole process.
_DRAWING = threading.Lock()
# The browser sets the text, with fonts that matplotlib need not have.
warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from font", UserWarning)


@contextmanager
def drawing() -> Iterator[None]:
    with _DRAWING, mpl.rc_context(STYLE):
        yield


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def plot(width: float, height: float, x_label: str, y_label: str = "", *, left: float = 0.74) -> Axes:
    """Makes axes, with sizes in inches. Margins are fixed, since measuring every label would double the time."""
    axes = Figure((width, height)).add_axes(
        (left / width, 0.48 / height, 1 - (left + 0.2) / width, 1 - 0.56 / height), xlabel=x_label, ylabel=y_label
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))
    axes.grid(axis="y")
    return axes


def rows_plot(rows: int, x_label: str, *, height: float = 0.45) -> Axes:
    """Makes axes with row 0 at the top. Names go above their rows, which leaves the whole width to the scale."""
    axes = plot(WIDE, 0.6 + height * rows, x_label, left=0.2)
    axes.set(ylim=(rows - 0.55, -0.75), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", ls=":")
    axes.hlines(
        [row + 0.27 for row in range(rows - 1)], 0, 1, color=FAINT, transform=axes.get_yaxis_transform(), lw=0.8
    )
    return axes


def name_row(axes: Axes, row: int, text: str, *, right: bool = False) -> None:
    options: dict[str, Any] = {"ha": "right", "color": MUTED} if right else {}
    backing = {"facecolor": PAPER, "edgecolor": "none", "pad": 0.5}
    axes.text(int(right), row - 0.27, text, transform=axes.get_yaxis_transform(), bbox=backing, **options)


def svg(axes: Axes, description: str) -> Markup:
    """Renders the axes as SVG. matplotlib escapes the text inside."""
    assert isinstance(axes.figure, Figure)
    stream = io.StringIO()
    axes.figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    drawn = re.sub("<[^>]*>", _themed, stream.getvalue().split("<svg", 1)[1])
    return Markup('<svg role="img" aria-label="{}"').format(description) + Markup(drawn)


def _themed(tag: re.Match[str]) -> str:
    return re.sub("|".join(THEMED), lambda found: f"var({THEMED[found[0]]})", tag[0])


def _tick(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.6g}{suffix}"
    return f"{value + 0:.6g}"
