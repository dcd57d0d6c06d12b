"""Finds the source of a function that was defined under `%%time`, `%%timeit` or `%%prun`.

Those compile the cell's body under a made-up name, and keep no text. But IPython has kept the
cell, as a call of `run_cell_magic`, and compiling its body again shows whether it is the one.
"""

import ast
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import Any
from zlib import crc32


def find(code: CodeType) -> tuple[str, list[str], int]:
    """A file name for the cell, its lines, and the function's first. Or it raises an OSError."""
    shell: Any = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    for heading, body in _magic_cells() if shell else ():
        with suppress(SyntaxError):
            if f"def {code.co_name}" not in body and code.co_name != "<lambda>":
                continue
            python = shell.transform_cell(body)
            if _comparable(code) in map(_comparable, _functions_in(python)):
                # IPython drops the blank lines at the top, and the reader's numbers count them.
                blank = body[: len(body) - len(body.lstrip())].count("\n")
                text = f"# {heading}\n" + "\n" * blank + python
                name = f"<{heading.split()[0]} cell {crc32(text.encode()):08x}>"
                linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
                return name, linecache.getlines(name), code.co_firstlineno + 1 + blank
    raise OSError


def _magic_cells() -> Iterator[tuple[str, str]]:
    for entry in reversed(list(linecache.cache.values())):
        lines = entry[2] if len(entry) == 4 else []
        if lines and lines[0].startswith("get_ipython().run_cell_magic("):
            match ast.parse(lines[0], mode="eval").body:
                case ast.Call(args=[ast.Constant(str(name)), _, ast.Constant(str(body))]):
                    yield f"%%{name}", body


def _functions_in(python: str) -> Iterator[CodeType]:
    """Both as a module's and as a function's, which is how `%%timeit` runs a cell."""
    module, wrapped = ast.parse(python), ast.parse("def inner(): pass")
    vars(wrapped.body[0])["body"] = module.body or [ast.Pass(lineno=1, col_offset=0)]
    for tree in module, wrapped:
        found = [compile(tree, "<cell>", "exec", dont_inherit=True)]
        for code in found:
            found += [each for each in code.co_consts if isinstance(each, CodeType)]
        yield from found


def _comparable(code: CodeType) -> Any:
    constants = [_comparable(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts]
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars
    return names, code.co_firstlineno, code.co_code, constants
