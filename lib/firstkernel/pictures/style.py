"""The colors, fonts and plot styling that all pictures share. Sizes are in screen pixels.

The colors are Okabe and Ito's, which color-blind readers can tell apart. Even so, no picture relies
on color alone: a label, a marker or a hatch always says the same thing.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 860
PIXELS_PER_INCH = 72  # so that a point of type is one pixel
FONT = "DejaVu Sans"  # ships with matplotlib, so a picture is the same everywhere
CODE_FONT = "DejaVu Sans Mono"

# The background is opaque, which keeps a picture readable on a dark theme.
PAPER = "#ffffff"
PANEL = "#f3f5f7"
FAINT = "#c9cfd6"
MUTED = "#59636e"
INK = "#1c2430"

BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#c43d00"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
YELLOW = "#f0e442"

READ, WRITE, ATOMIC, FAULT, IDLE = BLUE, ORANGE, PURPLE, RED, FAINT
HOST, DEVICE = BLUE, GREEN
ACCESS_COLORS = {"read": READ, "write": WRITE, "atomic": ATOMIC}
FAULT_TEXT = "#8f2c00"  # darker than FAULT, to be legible on a tint of it

#: Color, marker and dash for the lines of a plot.
SERIES = (
    (BLUE, "o", "-"),
    (ORANGE, "s", "--"),
    (GREEN, "^", "-."),
    (RED, "D", ":"),
    (PURPLE, "v", "-"),
    (SKY, "P", "--"),
    (INK, "X", "-."),
)


def tint(color: str, strength: float = 0.2) -> str:
    """Mix a #rrggbb color with white, to make a background for dark text."""
    channels = (int(color[start : start + 2], 16) for start in (1, 3, 5))
    return "#" + "".join(f"{round(255 - (255 - value) * strength):02x}" for value in channels)


def figure(height: float) -> "Figure":
    """Return an empty figure that is not registered with pyplot."""
    from matplotlib.figure import Figure

    inches = (WIDTH / PIXELS_PER_INCH, height / PIXELS_PER_INCH)
    return Figure(figsize=inches, dpi=PIXELS_PER_INCH, facecolor=PAPER)


def plot(
    title: str, xlabel: str = "", ylabel: str = "", *, height: float = 340, columns: int = 1
) -> tuple["Figure", list["Axes"]]:
    """Return a titled figure and its axes, side by side."""
    fig = figure(height)
    fig.set_layout_engine("constrained", w_pad=0.2, h_pad=0.12)
    fig.suptitle(title, x=20 / WIDTH, ha="left", fontsize=16, fontweight="bold", color=INK)
    panels = [fig.add_subplot(1, columns, column + 1) for column in range(columns)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(FAINT)
        axes.tick_params(which="both", color=FAINT, labelcolor=MUTED, labelsize=12)
        axes.grid(color=PANEL, linewidth=1.2)
        axes.set_axisbelow(True)
        axes.set_xlabel(xlabel, fontsize=13, color=INK)
    panels[0].set_ylabel(ylabel, fontsize=13, color=INK)
    return fig, panels
