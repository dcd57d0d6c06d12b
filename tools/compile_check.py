"""The last test of each notebook: its kernels go through the real compiler, which needs no GPU."""

import ast
import json
import tomllib
from collections.abc import Iterator
from typing import Any

import pytest
from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

from tools import course

GPU_ONLY = course.ROOT / "tests" / "notebooks" / "gpu_only_kernels.toml"


def call_launch_log(client: Any, call: str) -> Any:
    """Call a function of launch_log.py in Jupyter's kernel, unseen by the notebook's cells."""
    expression = f"__import__('json').dumps(__import__('tools.launch_log').launch_log.{call})"
    reply = client.execute(
        f"__import__('sys').path.append({str(course.ROOT)!r})",
        silent=True,
        user_expressions={"value": expression},
        reply=True,
        timeout=course.CELL_TIMEOUT_SECONDS,
    )
    value = reply["content"]["user_expressions"]["value"]
    if value["status"] != "ok":
        pytest.fail("\n".join(value["traceback"]), pytrace=False)
    return json.loads(ast.literal_eval(value["data"]["text/plain"]))


def defined_kernels(notebook: NotebookNode) -> Iterator[ast.FunctionDef]:
    """The functions that @cuda.jit marks, unmarked. A device function goes with its caller."""
    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        for node in ast.walk(ast.parse(TransformerManager().transform_cell(cell.source))):
            if isinstance(node, ast.FunctionDef):
                marks = [ast.unparse(mark) for mark in node.decorator_list]
                if any(mark.startswith("cuda.jit") and "device=True" not in mark for mark in marks):
                    node.decorator_list = []
                    yield node


class CompileCheck(pytest.Item):
    parent: Any

    def runtest(self) -> None:
        if self.parent.cells_run < self.parent.cell_count:
            pytest.skip("needs all of the notebook's cells to have run")
        listed = tomllib.loads(GPU_ONLY.read_text(encoding="utf-8")).get(self.path.stem, {})
        is_chapter = self.path.parent.name != "solutions"
        kernels = [
            (node.name, ast.unparse(node), listed.get(node.name) if node.args.args else "")
            for node in defined_kernels(self.parent.nb)
            if not (is_chapter and node.name.startswith("my_"))  # an exercise's stub
        ]
        faults = call_launch_log(self.parent.kernel.kc, f"compile_all({kernels!r})")
        if faults is None:
            pytest.skip("needs numba-cuda")
        if faults:
            pytest.fail("\n".join(faults), pytrace=False)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, f"{self.path.name}::{self.name}"
