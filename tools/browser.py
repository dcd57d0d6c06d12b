"""Starts JupyterLab on a fresh working copy, as run.py does, and Chromium to drive it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import run
from firstkernel.course import working_copy
from tools import course

SCREEN = {"width": 1280, "height": 720}
#: Generous, since it only has to stop a hang.
PATIENCE_SECONDS = 180


@dataclass
class Lab:
    """A running JupyterLab server, the folder that it serves, and a Playwright browser."""

    folder: Path
    url: str
    token: str
    browser: Any

    @contextmanager
    def open(self, address: str) -> Iterator[Any]:
        """Open a page such as `rise/NAME.ipynb`. Closing it shuts down all Jupyter kernels."""
        page = self.browser.new_page(viewport=SCREEN)
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        try:
            page.goto(f"{self.url}{address}?token={self.token}&reset")
            yield page
        finally:
            self.end_kernels(page)
            page.close()

    def wait_for_kernel(self, page: Any) -> None:
        """Wait for Jupyter's kernel to start, since a cell that is run earlier is dropped."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not any(each["kernel"]["execution_state"] == "idle" for each in self._sessions(page)):
            if time.monotonic() > deadline:
                raise RuntimeError("Jupyter's kernel did not start")
            page.wait_for_timeout(200)
        page.wait_for_timeout(1000)

    def end_kernels(self, page: Any) -> None:
        for session in self._sessions(page):
            page.request.delete(f"{self.url}api/sessions/{session['id']}?token={self.token}")

    def _sessions(self, page: Any) -> list[dict[str, Any]]:
        return page.request.get(f"{self.url}api/sessions?token={self.token}").json()


def missing() -> str:
    """Name a requirement of `lab` that this machine lacks, or return ""."""
    for module in ("jupyterlab", "jupyterlab_rise", "playwright"):
        if not find_spec(module):
            return module
    return "" if chromium() else "Chromium or Chrome on the path"


def chromium() -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def lab() -> Iterator[Lab]:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        folder = scratch / "course"
        working_copy.update(course.NOTEBOOKS, folder, solutions=True)
        with _server(folder, scratch) as server, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium())
            yield Lab(folder, f"http://127.0.0.1:{server['port']}/", server["token"], browser)


@contextmanager
def _server(folder: Path, scratch: Path) -> Iterator[dict[str, Any]]:
    # The user's own settings, workspaces and list of trusted notebooks stay out of it.
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = {place: str(scratch / place) for place in places} | course.kernel_environment()
    # JUPYTER_PATH is searched first, so the checkout's extension hides an installed copy.
    extension = scratch / "JUPYTER_PATH/labextensions/firstkernel-slides"
    shutil.copytree(course.ROOT / "tools/slides_extension", extension)
    environment["JUPYTER_PATH"] = str(scratch / "JUPYTER_PATH")
    options = [word for word in run.lab_command([])[1:] if "root_dir" not in word]
    options += ["--no-browser", "--port=0", f"--ServerApp.root_dir={folder}"]
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with open(scratch / "log", "w") as log:
        server = subprocess.Popen(
            [sys.executable, *options], env=os.environ | environment, stdout=log, stderr=log
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (about := _server_file(scratch / "JUPYTER_RUNTIME_DIR")):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"JupyterLab did not start:\n{(scratch / 'log').read_text()}")
            time.sleep(0.2)
        yield about
    finally:
        server.terminate()
        server.wait()


def _server_file(runtime: Path) -> dict[str, Any] | None:
    for path in runtime.glob("jpserver-*.json"):
        try:
            return json.loads(path.read_bytes())
        except ValueError:  # it is still being written
            return None
    return None
