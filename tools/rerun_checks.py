"""pytest items that rerun a chapter's cells after Run All, as a reader who goes back would.

strict_nbval.py adds them after a chapter's cells, and they share nbval's Jupyter kernel. One reruns
every cell unchanged. The others make the edits that tests/notebooks/edits/ lists.
"""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

import pytest
from nbformat import NotebookNode
from nbformat.v4 import output_from_msg

from firstkernel.course import CHAPTERS
from firstkernel.notebook import store
from firstkernel.notebook.jupyter import CELL_TIMEOUT_SECONDS
from tools import course
from tools.compile_check import call_in_kernel
from tools.outputs import clean_outputs

EDITS = course.ROOT / "tests" / "notebooks" / "edits"
#: The tag of a cell that can be rerun only straight after the cell above it.
NEEDS_CELL_ABOVE = "needs-cell-above"
_OUTPUT_TYPES = ("stream", "display_data", "execute_result", "error")


def edits_of(name: str) -> list[dict[str, Any]]:
    path = EDITS / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))["edit"] if path.exists() else []


def collect(notebook: pytest.File) -> Iterator[pytest.Item]:
    """Yield the items for a notebook. Only chapters have any."""
    if notebook.path in [chapter.notebook for chapter in CHAPTERS]:
        yield RerunEveryCell.from_parent(notebook, name="rerun every cell")
        for number, edit in enumerate(edits_of(notebook.path.stem), start=1):
            name = f"edit {number}, {edit['invited_by']}"
            yield InvitedEdit.from_parent(notebook, name=name, edit=edit)


class _RerunItem(pytest.Item):
    """Base of the items that run code in the kernel after all of the notebook's cells."""

    parent: Any

    def setup(self) -> None:
        if self.parent.cells_run < self.parent.cell_count:
            pytest.skip("needs all of the notebook's cells to have run")
        if self.call_snapshot("on_gpu()"):
            pytest.skip("is about readers with no GPU")
        self.cells = {cell.id: cell for cell in self.parent.nb.cells if cell.cell_type == "code"}

    def call_snapshot(self, call: str) -> Any:
        return call_in_kernel(self.parent.kernel.kc, "namespace_snapshot", call)

    def run(self, source: str) -> list[NotebookNode]:
        messages: list[Any] = []
        self.parent.kernel.kc.execute_interactive(
            source, output_hook=messages.append, stop_on_error=False, timeout=CELL_TIMEOUT_SECONDS
        )
        return [output_from_msg(each) for each in messages if each["msg_type"] in _OUTPUT_TYPES]

    def differences(self, names: list[str]) -> Iterator[str]:
        """Rerun cells unedited, and describe each whose text differs from its saved output."""
        for name in names:
            cell = self.cells[name]
            saved, now = (self._comparable(o, cell) for o in (cell.outputs, self.run(cell.source)))
            if now != saved:
                yield f"{name} has saved\n{saved}\nand now gives\n{now}\n"

    def _comparable(self, outputs: list[NotebookNode], cell: NotebookNode) -> str:
        text = _output_text(outputs)
        for pattern, replacement in self.parent.sanitize_patterns.items():
            text = re.sub(pattern, replacement, text)
        lines = text.splitlines()
        return "\n".join(sorted(lines) if "any-order" in cell.metadata.get("tags", []) else lines)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, f"{self.path.name}::{self.name}"


class RerunEveryCell(_RerunItem):
    """Checks that each cell, rerun after the whole chapter, gives its saved output."""

    def runtest(self) -> None:
        failures: list[str] = []
        for name, cell in self.cells.items():
            if not name.startswith("ex-"):
                if NEEDS_CELL_ABOVE not in cell.metadata.get("tags", []):
                    self.call_snapshot("restore()")
                failures += self.differences([name])
        if failures:
            advice = f"Give such a cell its own sizes and arrays, or tag it {NEEDS_CELL_ABOVE}."
            pytest.fail("\n".join([*failures, advice]), pytrace=False)


class InvitedEdit(_RerunItem):
    """Checks that an edit which the text invites has the stated result, and can be undone."""

    def __init__(self, edit: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.edit = edit

    def runtest(self) -> None:
        self.call_snapshot("restore()")
        changes = self.edit.get("change", {})
        names = self.edit.get("run", list(changes))
        sources = [
            _apply_replacements(self.cells[name].source, changes.get(name, [])) for name in names
        ]
        sources += [self.edit["new_cell"]] if "new_cell" in self.edit else []
        shown = "".join(_output_text(self.run(source)) for source in sources)
        after_undo = list(self.differences(names))

        expected = self.edit["shows"]
        if "[Not run: it needs" in shown:  # the edited cell can't run on this machine
            expected = [store.WITHHELD] if changes else []
        failures = [f"It should show {text!r}." for text in expected if text not in shown]
        failures += [f"It shows {text!r}." for text in self.edit.get("never", []) if text in shown]
        if failures:
            pytest.fail("\n".join([*failures, "The output:", shown]), pytrace=False)
        if after_undo:
            pytest.fail("\n".join(["Once the edit is undone:", *after_undo]), pytrace=False)


def _apply_replacements(source: str, pairs: list[str]) -> str:
    """Apply `pairs`, a flat list of old and new strings, to a cell's source."""
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        if old not in source:
            pytest.fail(f"The cell has no {old!r} to change.", pytrace=False)
        source = source.replace(old, new)
    return source


def _output_text(outputs: list[NotebookNode]) -> str:
    """Return what a cell printed or raised, with the descriptions of its pictures."""
    texts = []
    for output in clean_outputs(outputs):
        if output.output_type == "error":
            texts.append(f"{output.ename}: {output.evalue}\n")
        else:
            texts.append(output.get("text") or output["data"]["text/plain"] + "\n")
    return "".join(texts)
