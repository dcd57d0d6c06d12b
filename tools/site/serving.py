"""Serves a built site, for a look at it or for a classroom."""

import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from tools.site import SiteError

LOCALHOST = "127.0.0.1"


class _Handler(SimpleHTTPRequestHandler):
    # Browsers insist on these types, and Python would ask Windows' registry, which may be wrong.
    extensions_map = {
        ".css": "text/css",
        ".html": "text/html",
        ".js": "text/javascript",
        ".json": "application/json",
        ".mjs": "text/javascript",
        ".svg": "image/svg+xml",
        ".wasm": "application/wasm",
    }

    def send_head(self) -> Any:
        if "/." in unquote(urlsplit(self.path).path):  # such as the teacher's .git
            return self.send_error(404)
        return super().send_head()

    def log_message(self, *_: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # a whole class connects at once
    allow_reuse_address = sys.platform != "win32"  # where it would share a port that is in use

    def handle_error(self, *request: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a reader left during a download
            super().handle_error(*request)


def listen(site: Path, host: str, port: int) -> ThreadingHTTPServer:
    """Return a server that holds the port, and answers once `serve_forever` is called."""
    try:
        return _Server((host, port), partial(_Handler, directory=str(site)))
    except (OSError, OverflowError) as error:
        raise SiteError(
            f"can't serve on {host}:{port} ({error}).\n"
            "Fix: name a free port, as in --serve 8001, and give --host an address of this machine."
        ) from None
