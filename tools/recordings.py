"""Finds the chapters' calls of `measure` and `runs_here`, and gives their recordings a basis."""

import ast
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import nbformat

from firstkernel.cli.measure import measured_names
from firstkernel.notebook import dataflow, store
from firstkernel.notebook.fingerprint import Fingerprint, fingerprint


@dataclass(frozen=True)
class RecordedCall:
    """One use of `measure` or `runs_here`, in the code cell with this index."""

    name: str
    index: int
    is_measure: bool = False
    files: tuple[Path, ...] = ()

    def code(self, history: Sequence[str]) -> Fingerprint:
        """Return the fingerprint that the call takes when its cell is the last of `history`."""
        return fingerprint([*history, self.name] if self.is_measure else history, self.files)


def code_cells(path: Path) -> list[str]:
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def calls(cells: Sequence[str], folder: Path) -> Iterator[RecordedCall]:
    for index, cell in enumerate(cells):
        yield from (RecordedCall(name, index, is_measure=True) for name in measured_names(cell))
        parsed = dataflow.parse(cell) if "runs_here(" in cell else None
        for node in ast.walk(parsed[1]) if parsed else []:
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "runs_here":
                given = [ast.literal_eval(k.value) for k in node.keywords if k.arg == "files"]
                names = [n for one in given for n in ([one] if isinstance(one, str) else one)]
                files = tuple(folder / name for name in names)
                yield RecordedCall(ast.literal_eval(node.args[0]), index, files=files)


def add_basis(chapter: Path, folder: Path) -> None:
    """Add to the chapter's recordings in `folder` the cells that their code can depend on.

    This takes the whole chapter, which a running cell can't see. The cells that a recording lists
    already stay, since an older notebook may share its code and differ elsewhere.
    """
    cells = code_cells(chapter)
    for call in calls(cells, chapter.parent):
        code = call.code(cells[: call.index + 1])
        path = store.path_of(call.name, code, folder)
        if path.is_file():
            recording, basis = json.loads(path.read_bytes()), code.basis(cells)
            earlier = recording.get("basis", basis)["cells"].split()
            basis["cells"] = " ".join(sorted({*earlier, *basis["cells"].split()}))
            store.write(path, recording | {"basis": basis})
