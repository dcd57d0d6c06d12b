"""The colors, fonts and plot styling that all pictures share. Sizes are in screen pixels.

The colors are Okabe and Ito's, which color-blind readers can tell apart. Even so, no picture relies
on color alone: a label, a marker or a hatch always says the same thing.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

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


#: Keyword arguments of `Canvas.box`.
BoxStyle = dict[str, Any]
#: A corner radius that makes any small box a disc.
ROUND = 99
BLOCK_BOX: BoxStyle = dict(fill=PANEL, edge=FAINT, radius=7)


class MarkStyle(NamedTuple):
    legend: str
    box: BoxStyle
    text_color: str = INK


#: The style of each kind of mark, in the order of the legend. A mark is the disc of a thread or
#: the cell of an element.
MARKS = {
    "block": MarkStyle("block", dict(fill=PANEL, edge=MUTED, radius=4)),
    "working": MarkStyle("thread", dict(fill=tint(GREEN, 0.25), edge=GREEN, radius=ROUND)),
    "idle": MarkStyle(
        "idle thread", dict(fill=PAPER, edge=MUTED, radius=ROUND, dashed=True), MUTED
    ),
    "stray": MarkStyle(
        "stray thread", dict(fill=tint(FAULT, 0.15), edge=FAULT, radius=ROUND, weight=2.2), FAULT
    ),
    "culprit": MarkStyle("the bug", dict(fill=FAULT, edge=FAULT, radius=ROUND), PAPER),
    "unknown": MarkStyle("not recorded", dict(fill=tint(FAINT, 0.6), radius=ROUND), MUTED),
    "read": MarkStyle("read", dict(fill=tint(READ, 0.2), edge=READ)),
    "write": MarkStyle("written", dict(fill=tint(WRITE, 0.5), edge="#a06e00")),
    "atomic": MarkStyle("atomic update", dict(fill=tint(ATOMIC, 0.4), edge="#9c4a78", radius=5)),
    "changed": MarkStyle("new value", dict(fill=tint(YELLOW, 0.55), edge=INK)),
    "unseen": MarkStyle("no access recorded", dict(fill=tint(FAINT, 0.35)), MUTED),
    "untouched": MarkStyle("untouched", dict(fill=PAPER, edge=FAINT), MUTED),
    "unwritten": MarkStyle(
        "never written", dict(fill=tint(FAINT, 0.5), edge=MUTED, dashed=True), MUTED
    ),
    "outside": MarkStyle(
        "out of bounds", dict(fill=PAPER, edge=tint(FAULT, 0.45), hatch="////"), FAULT_TEXT
    ),
    "faulty": MarkStyle("the bug", dict(fill=FAULT, edge=FAULT), PAPER),
    "followed": MarkStyle("one thread, followed", dict(edge=INK, weight=2.2)),
}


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
