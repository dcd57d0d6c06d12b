"""Diagrams of the compilers between source code and a GPU's machine code."""

from firstkernel.pictures import style
from firstkernel.pictures.canvas import Canvas
from firstkernel.pictures.picture import Picture


def draw_compilers() -> Picture:
    """Draw three languages meeting in PTX, and PTX becoming one card's machine code."""
    canvas = Canvas()
    canvas.title("Three ways to write a kernel, one way down")
    sources = [("@cuda.jit", "Numba"), ("@triton.jit", "Triton"), ("CUDA C++", "nvcc or NVRTC")]
    for row, (source, compiler) in enumerate(sources):
        y = 78 + 56 * row
        _draw_node(canvas, 20, y, 130, source, "", style.MUTED, height=40)
        _draw_tool_arrow(canvas, 150, 290, y, compiler)
    _draw_node(canvas, 290, 134, 200, "PTX", "text, for an idealized GPU", style.ORANGE, height=152)
    _draw_tool_arrow(canvas, 490, 620, 134, "assembler")
    _draw_node(canvas, 620, 134, 220, "machine code", "for one family of cards", style.DEVICE)
    return canvas.as_picture(
        "Numba, Triton and CUDA C++ compile to PTX, and PTX to machine code.", 230
    )


def draw_nvcc() -> Picture:
    """Draw nvcc's two halves, and the fat binary inside the program that they make."""
    canvas = Canvas()
    canvas.title("nvcc's two halves")
    _draw_node(canvas, 20, 150, 130, "vector_add.cu", "", style.MUTED)
    canvas.arrow((150, 138), (186, 100))
    canvas.arrow((150, 162), (186, 200))
    _draw_node(canvas, 188, 100, 150, "host code", "main()", style.HOST)
    _draw_node(canvas, 188, 200, 150, "device code", "the kernel", style.DEVICE)
    canvas.box(520, 44, 320, 240, style.PANEL, style.MUTED, radius=8)
    canvas.text(680, 58, "one file: build/vector_add", bold=True)
    _draw_tool_arrow(canvas, 338, 536, 100, "ordinary C++ compiler")
    _draw_node(canvas, 536, 100, 288, "machine code for the CPU", "", style.HOST, height=48)
    _draw_tool_arrow(canvas, 338, 536, 200, "NVIDIA's compiler")
    canvas.box(536, 138, 288, 134, style.PAPER, style.DEVICE, radius=6)
    canvas.text(680, 153, "the fat binary", bold=True)
    _draw_node(canvas, 548, 190, 264, "machine code for sm_90", "", style.DEVICE, height=40)
    _draw_node(canvas, 548, 240, 264, "PTX, for later cards", "", style.ORANGE, height=40)
    return canvas.as_picture(
        "nvcc compiles host and device code apart, and packs both into one file.", 300
    )


def _draw_node(
    canvas: Canvas,
    x: float,
    middle: float,
    width: float,
    name: str,
    detail: str,
    color: str,
    height: float = 60,
) -> None:
    canvas.box(x, middle - height / 2, width, height, style.tint(color), color, radius=6)
    canvas.text(x + width / 2, middle - (10 if detail else 0), name, 14, bold=True)
    if detail:
        canvas.text(x + width / 2, middle + 11, detail, 13)


def _draw_tool_arrow(canvas: Canvas, start: float, end: float, y: float, tool: str) -> None:
    canvas.arrow((start + 4, y), (end - 4, y))
    canvas.text((start + end) / 2 - 6, y - 13, tool, 13, style.MUTED)
