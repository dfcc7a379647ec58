"""What all pictures share: their style, their axes, and their rendering as SVG.

Each picture is about as wide as a phone, so that its text stays readable on one. Sizes are in inches.
"""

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

from foldwise.report.colours import CSS_VARIABLES, EDGE, FAINT, INK, MUTED, PAPER

# The width of a picture that stands alone, and of one panel among several.
FULL_WIDTH = 4.6
PANEL_WIDTH = 3.4

# Margins are fixed, since measuring every label would double the time that a picture takes.
LABELLED_MARGIN = 0.74
BARE_MARGIN = 0.2
BOTTOM_MARGIN = 0.48
VERTICAL_MARGINS = 0.56

# A row's name is this far above its marks, and the line under it this far below. Rows are 1 apart.
ROW_REACH = 0.27
# Ticks fall on multiples of these, times a power of ten.
TICK_STEPS = [1, 2, 5, 10]
TICK_SUFFIXES = {"G": 1e9, "M": 1e6, "k": 1e3}
# This hides the grid behind a piece of text.
TEXT_BACKGROUND = {"facecolor": PAPER, "edgecolor": "none", "pad": 0.5}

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
NO_METADATA = {"Creator": None, "Date": None, "Format": None, "Type": None}

SVG_TAG = re.compile("<[^>]*>")
THEME_COLOUR = re.compile("|".join(CSS_VARIABLES))

_DRAWING_LOCK = threading.Lock()

# The browser sets the text, with fonts that matplotlib need not have.
warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from font", UserWarning)


@contextmanager
def drawing() -> Iterator[None]:
    """Apply the style, for one thread at a time, since matplotlib's settings and font cache are the whole process's."""
    with _DRAWING_LOCK, mpl.rc_context(STYLE):
        yield


def new_axes(
    *, width: float = FULL_WIDTH, height: float, x_label: str, y_label: str = "", left_margin: float = LABELLED_MARGIN
) -> Axes:
    """Make the axes of a new picture."""
    # matplotlib places axes by shares of the figure.
    left = left_margin / width
    bottom = BOTTOM_MARGIN / height
    inner_width = 1 - (left_margin + BARE_MARGIN) / width
    inner_height = 1 - VERTICAL_MARGINS / height

    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((left, bottom, inner_width, inner_height), xlabel=x_label, ylabel=y_label)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(nbins=5, steps=TICK_STEPS))
        axis.set_major_formatter(FuncFormatter(_tick_text))
    axes.grid(axis="y")
    return axes


def new_row_axes(rows: int, *, x_label: str, row_height: float = 0.45) -> Axes:
    """Make axes with one row for each model or pair, and row 0 at the top.

    Names go above their rows, which leaves the whole width to the scale.
    """
    axes = new_axes(height=0.6 + row_height * rows, x_label=x_label, left_margin=BARE_MARGIN)
    axes.set(ylim=(rows - 0.55, -0.75), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", linestyle=":")

    dividers = [row + ROW_REACH for row in range(rows - 1)]
    axes.hlines(dividers, xmin=0, xmax=1, color=FAINT, transform=axes.get_yaxis_transform(), linewidth=0.8)
    return axes


def label_row(axes: Axes, row: int, *, name: str, value: str | None) -> None:
    """Write a row's name above it on the left, and its value on the right."""
    # With this, x runs from 0 to 1 across the axes, and y counts rows.
    transform = axes.get_yaxis_transform()
    y = row - ROW_REACH
    axes.text(0, y, name, transform=transform, bbox=TEXT_BACKGROUND)
    if value is not None:
        axes.text(1, y, value, transform=transform, bbox=TEXT_BACKGROUND, horizontalalignment="right", color=MUTED)


def to_svg(axes: Axes, description: str) -> Markup:
    """Render a picture as an SVG element. matplotlib escapes the text inside. `description` is for screen readers."""
    assert isinstance(axes.figure, Figure)
    stream = io.StringIO()
    axes.figure.savefig(stream, format="svg", metadata=NO_METADATA)

    _xml_header, after_tag_name = stream.getvalue().split("<svg", maxsplit=1)
    # Only tags are changed, since a model's name might look like a colour.
    themed = SVG_TAG.sub(_with_theme_colours, after_tag_name)
    opening = Markup('<svg role="img" aria-label="{}"').format(description)
    return opening + Markup(themed)


def _with_theme_colours(tag: re.Match[str]) -> str:
    def css_variable(colour: re.Match[str]) -> str:
        return f"var({CSS_VARIABLES[colour.group()]})"

    return THEME_COLOUR.sub(css_variable, tag.group())


def _tick_text(value: float, _position: int | None) -> str:
    """Write a tick briefly, as in 0.25 or 1.5k."""
    for suffix, unit in TICK_SUFFIXES.items():
        if unit <= abs(value) < 1000 * unit:
            return f"{value / unit:.6g}{suffix}"
    # The "z" writes a negative zero as 0.
    return f"{value:z.6g}"
