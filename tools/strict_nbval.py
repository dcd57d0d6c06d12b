"""A pytest plugin that makes nbval strict. docs/testing.md lists the rules."""

import os
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import nbval.kernel
import pytest
from jupyter_client.manager import KernelManager
from nbformat import NotebookNode
from nbval.plugin import IPyNbCell, IPyNbFile, coalesce_streams, get_sanitize_patterns

from firstkernel.notebook.jupyter import CELL_TIMEOUT_SECONDS, kernel_address
from tools import compare_pictures, course, rerun_checks
from tools.compile_check import CompileCheck, call_in_kernel
from tools.outputs import clean_outputs

SANITIZE = course.ROOT / "tests" / "notebooks" / "sanitize"


def pytest_configure(config: pytest.Config) -> None:
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    config.add_cleanup(scratch.cleanup)
    os.environ.update(course.kernel_environment(), IPYTHONDIR=str(Path(scratch.name, "ipython")))
    nbval.kernel.KernelManager = lambda **options: KernelManager(
        **options, **kernel_address(Path(scratch.name))
    )
    config.option.nbval_cell_timeout = CELL_TIMEOUT_SECONDS


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, Any, Any]:
    """Replace nbval's collector of a notebook with a StrictNotebook."""
    collectors = yield
    return [
        StrictNotebook.from_parent(parent, path=file_path) if isinstance(one, IPyNbFile) else one
        for one in collectors
    ]


class StrictNotebook(IPyNbFile):
    """Collects a notebook's cells, then its compile check and its rerun checks."""

    current_cell: "StrictCell"

    def collect(self) -> Iterator[pytest.Item]:
        items = [item for item in super().collect() if item.cell.source.strip()]
        self.cell_count, self.cells_run = len(items), 0
        for position, item in enumerate(items, start=1):
            fields = {key: getattr(item, key) for key in ("name", "cell_num", "cell", "options")}
            yield StrictCell.from_parent(self, position=position, **fields)
        yield CompileCheck.from_parent(self, name="real compiler")
        yield from rerun_checks.collect(self)

    def get_sanitize_files(self) -> list[Path]:
        own = SANITIZE / course.course_name(self.path).with_suffix(".cfg")
        return [path for path in (SANITIZE / "common.cfg", own) if path.exists()]

    def setup_sanitize_files(self) -> None:
        for path in self.get_sanitize_files():  # nbval would read them in the locale's encoding
            self.sanitize_patterns.update(get_sanitize_patterns(path.read_text(encoding="utf-8")))

    def setup(self) -> None:
        super().setup()
        self.kernel.execute_cell_input = self._execute_with_history
        call_in_kernel(self.kernel.kc, "launch_log", "start()")

    def _execute_with_history(self, source: str, allow_stdin: bool) -> str:
        """Run a cell with history on, unlike nbval: IPython needs it to see a trailing `;`."""
        return self.kernel.kc.execute(source, allow_stdin=allow_stdin, stop_on_error=False)

    def get_kernel_message(self, timeout: float | None = None, stream: str = "iopub") -> Any:
        """Return the next message, after applying any display updates, which nbval ignores."""
        while True:
            message = super().get_kernel_message(timeout, stream)
            if not self.current_cell.apply_output_update(message["msg_type"], message["content"]):
                return message


class StrictCell(IPyNbCell):
    """Runs one cell, and compares its text and pictures with its saved outputs."""

    def __init__(self, position: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.position = position
        self.tags = self.cell.metadata.get("tags", [])
        self.output_timeout = 60
        self.display_indices: dict[str, int] = {}

    def apply_output_update(self, kind: str, content: dict[str, Any]) -> bool:
        """Apply a message that updates or clears earlier outputs. Return whether it was one."""
        display = (content.get("transient") or {}).get("display_id")
        if kind == "display_data" and display:
            self.display_indices[display] = len(self.test_outputs)
        elif kind == "update_display_data" and display in self.display_indices:
            self.test_outputs[self.display_indices[display]]["data"] = content["data"]
        elif kind == "clear_output":
            self.test_outputs.clear()
            self.display_indices.clear()
        return kind in ("update_display_data", "clear_output")

    def runtest(self) -> None:
        opted_out = self.options["skip"] or not self.options["check"]
        # Always run the cell, since later ones need it, and compare its outputs here, not in nbval.
        self.options.update(skip=False, check=False)
        self.parent.current_cell = self
        self.parent.cells_run += 1
        super().runtest()
        if opted_out:
            self.raise_cell_error("Every cell is checked: sanitize what must differ instead")
        if self.cell.execution_count != self.position:
            self.raise_cell_error(
                "The cell was not recorded in one run from the top: run `python run.py record`"
            )
        raised = any(output.output_type == "error" for output in self.test_outputs)
        if self.options["check_exception"] and not raised:
            self.raise_cell_error("The cell is tagged raises-exception, but raised nothing")

        recorded, live = clean_outputs(self.cell.outputs), clean_outputs(self.test_outputs)
        pictures = (
            compare_pictures.extract_pictures(recorded),
            compare_pictures.extract_pictures(live),
        )
        if not self.compare_outputs(self._comparable(live), self._comparable(recorded)):
            self.raise_cell_error("Cell outputs differ", "\n".join(self.comparison_traceback))
        self._compare_pictures(*pictures)

    def _comparable(self, outputs: list[NotebookNode]) -> list[NotebookNode]:
        outputs = coalesce_streams(outputs)
        for output in outputs:
            if output.output_type == "stream" and "any-order" in self.tags:
                output.text = "\n".join(sorted(self.sanitize(output.text).split("\n")))
            if output.output_type == "error" and "details-vary" in self.tags:
                output.evalue = output.evalue.partition("\n")[0]
        return outputs

    def _compare_pictures(self, recorded: list[Any], live: list[Any]) -> None:
        if len(recorded) != len(live):
            self.raise_cell_error(f"It drew {len(live)} pictures; {len(recorded)} were recorded")
        recorded_on = self.parent.nb.metadata.get("firstkernel", {}).get("recorded", {})
        same_renderer = compare_pictures.renderer().items() <= recorded_on.items()
        for number, (before, after) in enumerate(zip(recorded, live, strict=True), start=1):
            if compare_pictures.is_blank(after):
                self.raise_cell_error(f"Picture {number} is blank")
            if "picture-varies" not in self.tags:
                change = compare_pictures.difference(before, after, same_renderer=same_renderer)
                if change:
                    self.raise_cell_error(f"Picture {number} differs: {change}")
