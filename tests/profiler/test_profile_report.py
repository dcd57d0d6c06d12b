import re
from xml.etree import ElementTree

import numpy as np
import pytest

from firstkernel import cuda, profile
from firstkernel.pictures.warp_requests import wavefronts


@cuda.jit(device=True)
def half(x):
    return x * 0.5


@cuda.jit
def kernel(out, a):
    tile = cuda.shared.array(64, np.float32)
    t = cuda.threadIdx.x  # <script>alert("&")</script>
    if t < 32:
        tile[2 * t] = half(a[8 * t])
        out[t] = tile[2 * t]


@pytest.fixture(scope="module")
def report():
    return profile(kernel)[1, 32](np.zeros(32, np.float32), np.zeros(256, np.float32))


def test_the_text_has_each_line_with_its_costs(report):
    text = str(report)
    assert text.startswith("Profile of kernel: 1 block of 32 threads\n")
    assert (
        "21          tile[2 * t] = half(a[8 * t])\n"
        "              ! reads a: 1 request, 32 sectors, 12% used\n"
        "              | writes shared tile: 1 request, 2 wavefronts, 1 bank conflict\n"
    ) in text
    assert "13      return x * 0.5\n          ! 32 float64 operations\n" in text
    assert "To change first:\n1. On line 21, neighboring threads read 32 bytes apart" in text
    assert __file__ not in text


def test_the_page_keeps_the_source_as_text_and_needs_no_trust(report):
    page = ElementTree.fromstring(report._repr_html_())
    assert {element.tag for element in page.iter()} == {"div", "span", "b"}
    text = "".join(page.itertext())
    assert '# <script>alert("&")</script>' in text and "32 sectors, 12% used" in text
    assert not re.search(r'[";]color:', report._repr_html_())  # the theme's own


def test_the_costliest_line_is_given_with_its_costs(report):
    assert report.costliest("global_store_sectors").splitlines() == [
        "line 22: out[t] = tile[2 * t]",
        "  reads shared tile: 1 request, 2 wavefronts, 1 bank conflict",
        "  writes out: 1 request, 4 sectors, 100% used",
        "  32 integer operations",
    ]
    assert report.costliest("global_store_sectors", "global_load_sectors").startswith("line 21:")
    assert report.costliest("barriers") == ""
    with pytest.raises(ValueError, match="no count named 'sectors'"):
        report.costliest("sectors")


def test_the_pictures_show_the_worst_access_or_the_one_asked_for(report):
    sectors, banks = report.draw_sectors(), report.draw_banks(line=22)
    assert "reads a: 32 sectors, and 128 of the 1,024 bytes are used" in sectors.description
    assert "writes out: 4 sectors" in report.draw_sectors("out").description
    assert "reads tile: 2 wavefronts, and 1 bank conflict." in banks.description
    assert sectors.png[1:4] == banks.png[1:4] == b"PNG"
    cells = wavefronts(report.lines[-1].traffic["tile", "read"].worst_request)
    assert (cells[0, 2], cells[1, 2], len(cells)) == ([1], [17], 32)
    with pytest.raises(ValueError, match="choose from 'a' on line 21, 'out' on line 22"):
        report.draw_sectors("tile")
