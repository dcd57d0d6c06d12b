"""Sphinx's settings. tools/site/book.py gathers the pages."""

from html import escape
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from docutils import nodes

from tools.site import LITE

project = html_title = "firstkernel"
language = "en"
extensions = ["myst_nb"]

nb_execution_mode = "off"
nb_merge_streams = True
# Prefer a picture's PNG to its HTML, whose inlined copy a browser could not cache or enlarge.
nb_mime_priority_overrides = [("html", "image/png", 15)]
myst_heading_anchors = 4
smartquotes = False  # which would turn --out into a dash
suppress_warnings = ["misc.highlighting_failure", "myst.header"]

html_theme = "sphinx_book_theme"
html_static_path = ["static"]
html_css_files = ["course.css"]
html_favicon = "static/icon.svg"
html_copy_source = html_show_copyright = html_use_index = False
html_context = {"default_mode": "light"}
html_theme_options = {
    "use_download_button": False,
    "use_fullscreen_button": False,
    "footer_content_items": [],
    "navbar_persistent": [],  # a second search box
}

RUN_BUTTON = """<p class="course-run">
<a class="course-button" href="{root}{lite}/lab/index.html?path={path}">Run in your browser</a>
<span>Nothing to install. Your work stays in this browser, which may erase it, so
<a href="{root}docs/browser.html#your-work">download it</a>.</span></p>"""


def add_run_button(app: Any, page: nodes.document) -> None:
    if not page["source"].endswith(".ipynb"):
        return
    name = PurePosixPath(app.env.docname)
    path = escape(quote(f"{name.relative_to('notebooks')}.ipynb"))
    button = RUN_BUTTON.format(root="../" * (len(name.parts) - 1), lite=LITE, path=path)
    next(page.findall(nodes.section)).insert(1, nodes.raw("", button, format="html"))


def add_alt_text(app: Any, page: nodes.document) -> None:
    """Restore each picture's alt text, which myst-nb drops, from its output's plain text."""
    for output in page.findall(nodes.container):
        if output.get("nb_element") == "mime_bundle":
            by_mime_type = {child["mime_type"]: child for child in output.children}
            for image in output.findall(nodes.image):
                image["alt"] = by_mime_type["text/plain"].astext()


def setup(app: Any) -> None:
    app.connect("doctree-read", add_run_button)
    app.connect("doctree-read", add_alt_text)
