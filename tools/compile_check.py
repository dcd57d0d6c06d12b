"""The last test of each notebook: its kernels go through the real compiler, which needs no GPU."""

import ast
import json
from collections.abc import Iterator
from typing import Any

import pytest
from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

from tools import course


def call_launch_log(client: Any, function: str) -> Any:
    """Call a function of launch_log.py in Jupyter's kernel, unseen by the notebook's cells."""
    reply = client.execute(
        f"__import__('sys').path.append({str(course.ROOT)!r})",
        silent=True,
        user_expressions={"value": f"__import__('tools.launch_log').launch_log.{function}()"},
        reply=True,
        timeout=course.CELL_TIMEOUT_SECONDS,
    )
    value = reply["content"]["user_expressions"]["value"]
    if value["status"] != "ok":
        pytest.fail("\n".join(value["traceback"]), pytrace=False)
    return ast.literal_eval(value["data"]["text/plain"])


def defined_kernels(notebook: NotebookNode) -> Iterator[str]:
    """The names that @cuda.jit marks. A device function is compiled with its caller."""
    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        for node in ast.walk(ast.parse(TransformerManager().transform_cell(cell.source))):
            if isinstance(node, ast.FunctionDef):
                marks = [ast.unparse(mark) for mark in node.decorator_list]
                if any(mark.startswith("cuda.jit") and "device=True" not in mark for mark in marks):
                    yield node.name


class CompileCheck(pytest.Item):
    parent: Any

    def runtest(self) -> None:
        if self.parent.cells_run < self.parent.cell_count:
            pytest.skip("needs all of the notebook's cells to have run")
        report = json.loads(call_launch_log(self.parent.kernel.kc, "compile_all"))
        if report is None:
            pytest.skip("needs numba-cuda")
        faults = report["faults"]
        if not report["on_gpu"]:  # where the log misses the launches, which were real
            is_chapter = self.path.parent.name != "solutions"
            faults += [
                f"{name} is never launched without a GPU, so its argument types are unknown. "
                "Launch it once, or pass it to ptx()."
                for name in defined_kernels(self.parent.nb)
                if name not in report["seen"] and not (is_chapter and name.startswith("my_"))
            ]
        if faults:
            pytest.fail("\n".join(faults), pytrace=False)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, f"{self.path.name}::{self.name}"
