"""Serves a built site on localhost and opens it in Chromium, for the tests and the benchmark."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tools import browser
from tools.site import LITE

_NOTEBOOK = "window.jupyterapp?.shell.currentWidget"
_CELLS = f"{_NOTEBOOK}.model.toJSON().cells"
#: Both resolve to this machine. The second is not a secure context, like a laptop in a classroom.
LOCALHOST, INSECURE_HOST = "127.0.0.1", "classroom.test"
_ONLY_LOCALHOST = [
    f"--host-resolver-rules=MAP {INSECURE_HOST} {LOCALHOST}, MAP * ~NOTFOUND, EXCLUDE {LOCALHOST}",
    "--no-proxy-server",
]


@dataclass
class Visit:
    """One browser session on the served site."""

    #: The site's address, which has a sub-path.
    url: str
    context: Any
    #: The path and size of each file that the server has sent.
    sent: list[tuple[Path, int]]
    #: The URLs on other hosts that a page requested. The browser can't resolve those hosts.
    external_requests: list[str] = field(default_factory=list)

    def open(self, name: str) -> Any:
        """Open a notebook in a new page, and return the page once its kernel is ready."""
        page = self.context.new_page()
        page.goto(f"{self.url}{LITE}/lab/index.html?path={name}")
        wait_for_python(page)
        return page


def wait_for_python(page: Any) -> None:
    page.wait_for_function(
        f"{_NOTEBOOK}?.sessionContext?.session?.kernel?.status === 'idle'", polling=100
    )


def command(page: Any, name: str) -> None:
    """Run a JupyterLab command, and wait for it to finish."""
    page.evaluate("async name => { await jupyterapp.commands.execute(name) }", name)


def cells(page: Any) -> list[dict[str, Any]]:
    """Return the code cells of the page's current notebook."""
    return [cell for cell in page.evaluate(_CELLS) if cell["cell_type"] == "code"]


@contextmanager
def visiting(site: Path, profile: Path, **options: Any) -> Iterator[Visit]:
    """Serve `site` and start a browser, whose cache and storage persist in `profile`."""
    from playwright.sync_api import sync_playwright

    sent: list[tuple[Path, int]] = []

    class Handler(SimpleHTTPRequestHandler):
        def copyfile(self, source: Any, output: Any) -> None:
            super().copyfile(source, output)
            sent.append((Path(source.name), source.tell()))

        def end_headers(self) -> None:
            if "/pyodide/" in self.path:  # as its CDN does
                self.send_header("Access-Control-Allow-Origin", "*")
            super().end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    handler = partial(Handler, directory=str(site.parent))
    with ThreadingHTTPServer((LOCALHOST, 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        context = playwright.chromium.launch_persistent_context(
            profile,
            executable_path=browser.chromium(),
            args=_ONLY_LOCALHOST,
            **{"viewport": browser.SCREEN, **options},
        )
        context.set_default_timeout(browser.PATIENCE_SECONDS * 1000)
        visit = Visit(f"http://{LOCALHOST}:{server.server_port}/{site.name}/", context, sent)

        def log_external_request(request: Any) -> None:
            if urlsplit(request.url).hostname not in (None, LOCALHOST, INSECURE_HOST):
                visit.external_requests.append(request.url)

        context.on("request", log_external_request)
        try:
            yield visit
        finally:
            context.close()
            server.shutdown()
