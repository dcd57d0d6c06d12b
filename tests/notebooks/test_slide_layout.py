import random

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from tools.slide_layout import ROOM, lay_out
from tools.slides import slide_type, slides_of


def text(name, source="Words."):
    return new_markdown_cell(source, id=name)


def code(name):
    return new_code_cell("x = 1", id=name)


def test_words_about_an_output_share_its_slide_and_wait_for_it():
    cells = [text("title", "# Title"), text("intro", "## Part"), code("run"), text("about")]
    lay_out(cells, {"title": 100, "intro": 300, "run": 300, "about": 200})
    assert [(cell.id, slide_type(cell)) for cell in cells] == [
        ("title", "slide"),
        ("intro", "slide"),
        ("run", "subslide"),
        ("about", "fragment"),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_every_slide_fits_and_no_cell_is_added(seed):
    rng = random.Random(seed)
    makers = [text, code, code, lambda name: text(name, "## Heading")]
    cells = [text("title", "# Title"), *(rng.choice(makers)(f"c{n}") for n in range(30))]
    heights = {cell.id: rng.randint(30, ROOM) for cell in cells}
    lay_out(cells, heights)
    assert [cell.id for cell in cells] == list(heights)
    for slide in slides_of(cells):
        assert sum(heights[cells[n].id] for n in slide) <= ROOM
        assert not any(cells[n].source.startswith("#") for n in slide[1:])
