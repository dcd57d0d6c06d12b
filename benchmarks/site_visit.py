"""Times a first and a second visit to the site, up to chapter 0's `OK vector_add`.

The clock runs from the press of the chapter's button, and Run All is chosen as soon as the notebook
is open. Build the site with --pyodide first: the browser reaches nothing but localhost.
"""

import argparse
import gzip
import os
import tempfile
import time
from pathlib import Path

import psutil

from firstkernel.course import CHAPTERS
from tools.course import ROOT
from tools.site import LITE, visit

OUTPUTS = "jupyterapp.shell.currentWidget.model.toJSON().cells.flatMap(cell => cell.outputs ?? [])"
KERNEL = "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel"


def cpu_seconds():
    return {each.pid: sum(each.cpu_times()[:2]) for each in psutil.Process().children(True)}


def time_visit(site):
    site.sent.clear()
    page = site.context.new_page()
    page.goto(f"{site.url}notebooks/{CHAPTERS[0].notebook.stem}.html")
    start, before = time.monotonic(), cpu_seconds()
    page.get_by_role("link", name="Run in your browser").click()
    page.wait_for_function(f"window.jupyterapp && {KERNEL}", polling=100)
    opened = time.monotonic() - start
    visit.command(page, "notebook:clear-all-cell-outputs")  # the recorded ones say OK too
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    page.wait_for_function(f"{OUTPUTS}.length", polling=200)
    first = time.monotonic() - start
    page.wait_for_function(
        f"{OUTPUTS}.some(output => output.text?.includes('OK vector_add'))", polling=200
    )
    done = time.monotonic() - start
    cpu = sum(seconds - before.get(pid, 0) for pid, seconds in cpu_seconds().items())
    visit.command(page, "notebook:run-cell")  # which waits for the rest of the chapter
    page.wait_for_timeout(10_000)  # a reader stays, and the browser stores Python's bytecode
    page.close()
    sent = sum(size for _, size in site.sent) / 1e6
    packed = sum(len(gzip.compress(path.read_bytes(), 6)) for path, _ in site.sent) / 1e6
    times = " | ".join(f"{seconds:.1f} s" for seconds in (opened, first, done, cpu))
    return f"{times} | {sent:.1f} MB | {packed:.1f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", nargs="?", type=Path, default=ROOT / "_site")
    folder = parser.parse_args().site.resolve()
    if not (folder / LITE / "pyodide").is_dir():
        parser.error(f"build {folder} first, with `python run.py site --pyodide DIR`.")
    with tempfile.TemporaryDirectory() as profile, visit.visiting(folder, Path(profile)) as site:
        print(f"{os.cpu_count()} cores, load {psutil.getloadavg()[0]:.1f}")
        print(
            "| visit | notebook open | first output | `OK vector_add` | CPU | sent | if gzipped |"
        )
        print("|---|---|---|---|---|---|---|")
        for name in ("first", "second"):
            print(f"| {name} | {time_visit(site)} |", flush=True)
        assert not site.external_requests, site.external_requests


if __name__ == "__main__":
    main()
