"""Chapter 12's diagram of the loads that a thread saves by computing a patch of results."""

from numbers import Integral

from firstkernel.pictures import style
from firstkernel.pictures.canvas import Canvas
from firstkernel.pictures.picture import Picture

_MAX_SIDE = 16
_TOP, _PATCH_HEIGHT, _GAP = 70, 200, 10


def draw_patch(side: int = 4) -> Picture:
    """Draw one thread's loads and multiplications for one k, with one result and with a patch."""
    if not isinstance(side, Integral) or not 1 <= side <= _MAX_SIDE:
        raise ValueError(f"side is {side!r}.\nFix: give a whole number from 1 to {_MAX_SIDE}.")
    canvas = Canvas()
    canvas.title("What one thread does for one k", "Each value serves a whole row or column.")
    cell = min(40, _PATCH_HEIGHT / (side + 1))
    _draw_one_patch(canvas, 220, 1, cell)
    _draw_one_patch(canvas, 600, side, cell)
    return canvas.as_picture(
        f"One result: {_cost_text(1)}. A patch of {side} by {side}: {_cost_text(side)}.", 330
    )


def _cost_text(side: int) -> str:
    return f"{2 * side} loads for {side * side} multiplication{'s' * (side > 1)}"


def _draw_one_patch(canvas: Canvas, middle: float, side: int, cell: float) -> None:
    span = side * cell
    left, top = middle - span / 2, _TOP + (_PATCH_HEIGHT - span + cell + _GAP) / 2

    def square(x: float, y: float, color: str, label: str) -> None:
        canvas.box(x, y, cell, cell, style.tint(color), color)
        if cell >= 22:
            canvas.text(x + cell / 2, y + cell / 2, label, 12, code=True)

    for i in range(side):
        square(left - cell - _GAP, top + i * cell, style.READ, f"a{i}")
        square(left + i * cell, top - cell - _GAP, style.READ, f"b{i}")
        for j in range(side):
            square(left + j * cell, top + i * cell, style.WRITE, "+=")
    canvas.text(left - cell - 2 * _GAP, top + span / 2, "from a_tile", align="right")
    canvas.text(left + span + _GAP, top - _GAP - cell / 2, "from b_tile", align="left")
    canvas.text(left + span + _GAP, top + span / 2, "in registers", align="left")
    canvas.text(middle, _TOP + _PATCH_HEIGHT + 35, _cost_text(side), 14, bold=True)
