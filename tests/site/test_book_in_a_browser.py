"""The book's pages as a visitor meets them. These need no Pyodide."""

import pytest

from firstkernel.course import CHAPTERS
from tools import browser
from tools.site import book, visit

pytestmark = pytest.mark.browser
#: Each text in the article that has less than WCAG's least contrast with what is behind it.
FAINT_TEXTS = """() => {
  const channels = color => color.match(/[\\d.]+/g).map(Number);
  const light = color => [0.2126, 0.7152, 0.0722].reduce(
    (sum, weight, i) => sum + weight * (channels(color)[i] / 255) ** 2.2, 0.05);
  const behind = element => {
    const color = getComputedStyle(element).backgroundColor;
    return (channels(color)[3] ?? 1) > 0.5 ? color : behind(element.parentElement);
  };
  return [...document.querySelectorAll(".bd-article *")].filter(element => {
    const ratio = light(getComputedStyle(element).color) / light(behind(element));
    const hasText = [...element.childNodes].some(node => node.data?.trim());
    return hasText && Math.max(ratio, 1 / ratio) < 3;
  }).map(element => element.outerHTML.slice(0, 120));
}"""


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    if lacking := browser.missing():
        pytest.skip(f"needs {lacking}")
    folder = tmp_path_factory.mktemp("book").resolve()
    book.build(folder / "course", folder / "scratch", solutions=False)
    permissions = ["clipboard-read", "clipboard-write"]
    with visit.visiting(folder / "course", folder / "profile", permissions=permissions) as reader:
        yield reader


@pytest.fixture
def open_page(reader):
    page = reader.context.new_page()

    def open_page(name, width=1280, scheme="light"):
        page.set_viewport_size({"width": width, "height": 640})
        page.emulate_media(color_scheme=scheme)
        page.goto(reader.url + name)
        return page

    yield open_page
    page.close()
    assert reader.external_requests == []


@pytest.mark.parametrize("width", [320, 360, 768, 1280])
def test_the_first_screen_has_a_start_and_what_each_part_teaches(open_page, width):
    page = open_page("index.html", width)
    parts = page.locator(".course-parts p", has_text="You will be able to").all()
    assert len(parts) == 2
    for element in [page.get_by_role("link", name="Start with chapter 0"), *parts]:
        box = element.bounding_box()
        assert box["y"] + box["height"] <= 640 and box["x"] + box["width"] <= width


@pytest.mark.parametrize("name", ["index.html", "notebooks/00_setup.html"])
def test_a_phone_enlarges_a_picture_without_widening_the_page(open_page, name):
    page = open_page(name, 360)
    picture = page.locator(".bd-article img").first
    page.get_by_role("button", name="Enlarge the picture").first.click()
    assert picture.bounding_box()["width"] > 700
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("button", name="Fit to the page").click()
    assert picture.bounding_box()["width"] < 360


def test_the_line_for_colab_is_copied_with_the_sites_address(open_page, reader):
    page = open_page("docs/setup.html")
    page.locator("#on-colab .copybtn").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith(f"!pip install -q {reader.url}firstkernel-")


def test_code_has_a_copy_button_and_output_has_none(open_page):
    page = open_page("notebooks/04_vector_add.html")
    page.locator(".copybtn").first.wait_for()
    assert page.locator(".cell .copybtn").count() == page.locator(".cell_input").count()


def test_every_chapter_is_readable_under_the_systems_dark_setting(open_page):
    faint = set()
    for chapter in CHAPTERS:
        page = open_page(f"notebooks/{chapter.notebook.stem}.html", scheme="dark")
        assert page.locator("html").get_attribute("data-theme") == "dark"
        faint |= set(page.evaluate(FAINT_TEXTS))
        for picture in page.locator(".bd-article img").all()[:1]:
            assert picture.evaluate("picture => getComputedStyle(picture).filter") == "none"
    assert not faint, "\n".join(sorted(faint))
