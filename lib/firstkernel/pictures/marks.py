"""The styles of marks. A mark is the disc of a thread or the cell of an element."""

from typing import NamedTuple

from firstkernel.pictures import style
from firstkernel.pictures.canvas import BoxStyle
from firstkernel.pictures.style import FAINT, FAULT, GREEN, INK, MUTED, PANEL, PAPER, tint

#: A corner radius that makes any small box a disc.
ROUND = 99
BLOCK_BOX: BoxStyle = dict(fill=PANEL, edge=FAINT, radius=7)


class MarkStyle(NamedTuple):
    legend: str
    box: BoxStyle
    text_color: str = INK


#: The style of each kind of mark, in the order of the legend.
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
    "read": MarkStyle("read", dict(fill=tint(style.READ, 0.2), edge=style.READ)),
    "write": MarkStyle("written", dict(fill=tint(style.WRITE, 0.5), edge="#a06e00")),
    "atomic": MarkStyle(
        "atomic update", dict(fill=tint(style.ATOMIC, 0.4), edge="#9c4a78", radius=5)
    ),
    "changed": MarkStyle("new value", dict(fill=tint(style.YELLOW, 0.55), edge=INK)),
    "unseen": MarkStyle("no access recorded", dict(fill=tint(FAINT, 0.35)), MUTED),
    "untouched": MarkStyle("untouched", dict(fill=PAPER, edge=FAINT), MUTED),
    "unwritten": MarkStyle(
        "never written", dict(fill=tint(FAINT, 0.5), edge=MUTED, dashed=True), MUTED
    ),
    "outside": MarkStyle(
        "out of bounds", dict(fill=PAPER, edge=tint(FAULT, 0.45), hatch="////"), style.FAULT_TEXT
    ),
    "faulty": MarkStyle("the bug", dict(fill=FAULT, edge=FAULT), PAPER),
    "followed": MarkStyle("one thread, followed", dict(edge=INK, weight=2.2)),
}
