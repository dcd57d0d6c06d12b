"""Checks a built site for broken links, missing alt text and resources from other sites."""

import json
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from tools.site import LITE


class _PageParser(HTMLParser):
    """Collects one HTML page's anchors, links and images that lack alt text."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.anchors = {""}
        #: The tag and the address of each link or resource.
        self.addresses: set[tuple[str, str]] = set()
        self.without_alt_text: list[str] = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        self.anchors.add(attributes.get("id", ""))
        self.addresses |= {
            (tag, attributes[name]) for name in ("href", "src") if name in attributes
        }
        # Sphinx gives a picture that has no alt text its address instead.
        if tag == "img" and attributes.get("alt", "") in ("", attributes.get("src")):
            self.without_alt_text.append(attributes.get("src", "")[:100])


def problems(site: Path) -> list[str]:
    """Return a line for each problem in the book's pages. External links are not followed."""
    read = cache(_PageParser)

    @cache
    def cell_ids(notebook: Path) -> set[str]:
        return {cell.get("id") for cell in json.loads(notebook.read_bytes())["cells"]}

    def link_problem(page: Path, tag: str, address: str) -> str:
        url = urlsplit(address)
        if url.scheme or url.netloc:
            return "" if tag == "a" or url.scheme == "data" else "is loaded from another site"
        target = (page.parent / unquote(url.path)).resolve() if url.path else page
        if url.path.startswith("/") or not target.is_relative_to(site):
            return "would break under a sub-path"
        query = parse_qs(url.query)
        notebooks = [site / LITE / "files" / name for name in query.get("path", [])]
        if not all(file.is_file() for file in [target, *notebooks]):
            return "leads to no file"
        if notebooks and "cell" in query and query["cell"][0] not in cell_ids(notebooks[0]):
            return "leads to no cell"
        if target.suffix == ".html" and unquote(url.fragment) not in read(target).anchors:
            return "leads to no heading"
        return ""

    found = []
    for page in sorted(site.rglob("*.html")):
        name = page.relative_to(site)
        if name.parts[0] not in (LITE, "_static"):
            by_address = {
                address: link_problem(page, tag, address) for tag, address in read(page).addresses
            }
            by_address |= dict.fromkeys(read(page).without_alt_text, "has no alt text")
            found += sorted(
                f"{name.as_posix()}: {at} {why}" for at, why in by_address.items() if why
            )
    return found
