"""Diagrams of a host program: its five steps, and an asynchronous launch."""

from firstkernel.pictures import style
from firstkernel.pictures.canvas import MARGIN, Canvas
from firstkernel.pictures.picture import Picture
from firstkernel.pictures.style import DEVICE, HOST, tint

#: Each step's name and call, and the host's and the device's arrays after it. ? is uninitialized.
STEPS = (
    ("Allocate", "cuda.device_array", ("a", "b", ""), ("", "", "?")),
    ("Copy in", "cuda.to_device", ("a", "b", ""), ("d_a", "d_b", "?")),
    ("Launch", "kernel[blocks, threads]", ("a", "b", ""), ("d_a", "d_b", "d_out")),
    ("Copy out", "d_out.copy_to_host", ("a", "b", "out"), ("d_a", "d_b", "d_out")),
    ("Free", "del d_a, d_b, d_out", ("a", "b", "out"), ("", "", "")),
)


def draw_steps(current: int | None = None) -> Picture:
    """Sketch the five steps of a GPU program. `current`, from 1 to 5, highlights one."""
    if current is not None and current not in range(1, len(STEPS) + 1):
        raise ValueError(
            f"the steps are numbered 1 to {len(STEPS)}, so there is no step {current}."
        )
    canvas = Canvas()
    canvas.title("The five steps of a GPU program")
    for y, color, name in ((104, HOST, "host"), (184, DEVICE, "device")):
        canvas.box(MARGIN, y, 820, 60 if color == DEVICE else 46, tint(color, 0.08), radius=8)
        canvas.text(MARGIN + 6, y + 23, name, 13, align="left", bold=True)
    for number in range(1, len(STEPS) + 1):
        _draw_step(canvas, number, number == current)
    steps = ", ".join(f"{number} {step[0].lower()}" for number, step in enumerate(STEPS, 1))
    here = f" This is step {current}." if current else ""
    return canvas.as_picture(f"The five steps of a GPU program: {steps}.{here}", 266)


def _draw_step(canvas: Canvas, number: int, current: bool) -> None:
    name, call, on_host, on_device = STEPS[number - 1]
    left = 80 + (number - 1) * 152
    edge, weight = (style.INK, 2.5) if current else (style.FAINT, 1)
    canvas.box(left, 46, 147, 206, edge=edge, radius=8, weight=weight)
    canvas.dot(left + 22, 66, 11, style.INK)
    canvas.text(left + 22, 66, str(number), 13, style.PAPER, bold=True)
    canvas.text(left + 40, 66, name, 15, align="left", bold=True)
    canvas.text(left + 73.5, 90, call, 11, style.MUTED, code=True, room=142)
    centers = (left + 26, left + 68, left + 116)
    for y, color, arrays in ((114, HOST, on_host), (194, DEVICE, on_device)):
        for x, width, array in zip(centers, (38, 38, 48), arrays, strict=True):
            if array:
                fill = style.PAPER if array == "?" else tint(color, 0.25)
                canvas.box(x - width / 2, y, width, 26, fill, color, radius=3, dashed=array == "?")
                canvas.text(x, y + 13, array, 13, code=True)
    if name == "Copy in":
        for x in centers[:2]:
            canvas.arrow((x, 143), (x, 192), style.INK, 2)
    elif name == "Launch":
        for x in centers[:2]:
            canvas.line([(x, 221), (x, 238), (centers[2], 238)], style.INK, 2)
        canvas.arrow((centers[2], 238), (centers[2], 221), style.INK, 2)
    elif name == "Copy out":
        canvas.arrow((centers[2], 191), (centers[2], 142), style.INK, 2)


def draw_queue() -> Picture:
    """Sketch a timeline: Python goes on while the kernel runs, until it synchronizes."""
    canvas = Canvas()
    canvas.title("A launch returns at once, and the kernel runs later")
    for y, name in ((82, "host"), (172, "device")):
        canvas.text(MARGIN, y, name, 14, align="left", bold=True)
        canvas.line([(90, y), (840, y)], style.FAINT)
    spans = (
        (90, 90, 82, HOST, "launch"),
        (184, 190, 82, HOST, "Python goes on"),
        (378, 308, 82, None, "cuda.synchronize() waits"),
        (690, 150, 82, HOST, "the next line"),
        (210, 460, 172, DEVICE, "the kernel runs"),
    )
    for x, width, y, color, label in spans:
        fill = tint(color, 0.25) if color else style.PAPER
        canvas.box(x, y - 22, width, 44, fill, color or HOST, radius=6, dashed=not color)
        canvas.text(x + width / 2, y, label, 14)
    canvas.arrow((170, 106), (212, 148), style.INK)
    canvas.text(178, 130, "queued", 13, style.MUTED, align="right")
    canvas.arrow((666, 148), (688, 107), style.INK)
    canvas.caption(688, 130, "finished", 13)
    canvas.arrow((90, 224), (840, 224))
    canvas.caption(MARGIN, 224, "time", 13)
    return canvas.as_picture(
        "A timeline. The host launches a kernel and goes on while the device runs it. "
        "Then cuda.synchronize() makes the host wait until the kernel has finished.",
        250,
    )
