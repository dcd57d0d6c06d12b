"""Draws the pictures in docs/images from real launches: python -m tools.draw_docs"""

from pathlib import Path

import numpy as np

from firstkernel import cuda, sanitize

FOLDER = Path(__file__).parents[1] / "docs" / "images"


@cuda.jit
def vector_add(out, a, b, n):  # type: ignore[no-untyped-def]
    i = cuda.grid(1)
    if i < n:
        out[i] = a[i] + b[i]


@cuda.jit
def no_guard(out):  # type: ignore[no-untyped-def]
    out[cuda.grid(1)] = 1.0


@cuda.jit
def swapped_axes(image):  # type: ignore[no-untyped-def]
    x, y = cuda.grid(2)
    if y < image.shape[0] and x < image.shape[1]:
        image[x, y] = 1.0


def zeros(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.float32)


def main() -> None:
    traces = {
        "launch": sanitize(vector_add)[3, 4](zeros(10), zeros(10), zeros(10), 10),
        "million": sanitize(no_guard, strict=False)[3907, 256](zeros(1_000_000)),
        "two-axes": sanitize(swapped_axes, strict=False)[(2, 2), (4, 2)](zeros(3, 6)),
    }
    for name, trace in traces.items():
        trace.picture.save(FOLDER / f"{name}.png")
        print(f"docs/images/{name}.png")


if __name__ == "__main__":
    main()
