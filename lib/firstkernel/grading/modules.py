"""Finds a student's own .py files: those that a notebook writes, and those sent with it."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from firstkernel.grading import filenames
from firstkernel.grading.cells import Cell
from firstkernel.grading.listing import File
from firstkernel.notebook import dataflow

_MAX_BYTES = 2**20
#: A path that is safe to write to, below the notebook's folder.
_FILE_NAME = re.compile(r"(?:\w+/)*[\w-]+\.py")
_WRITEFILE = re.compile(
    rf"\s*%%(?:write)?file[ \t]+(-a[ \t]+|--append[ \t]+)?[\"']?(?:\./)?({_FILE_NAME.pattern}).*\n"
)
_IMPORTS = re.compile(
    r"(?:^|[;:])[ \t]*(?:from[ \t]+(?P<module>[\w.]+)[ \t]+import[ \t]*(?P<star>\*)?"
    r"|import[ \t]+(?P<several>[\w., \t]+)"
    rf"|%run\b.*?[ \"'](?:\./)?(?P<script>{_FILE_NAME.pattern}))",
    re.MULTILINE,
)


def imports(source: str) -> Iterator[tuple[str, bool]]:
    """Yield the file that each import would read, and whether it is an `import *` or a %run."""
    for found in _IMPORTS.finditer(source):
        if found["script"]:
            yield found["script"], True
            continue
        for words in map(str.split, (found["module"] or found["several"]).split(",")):
            if words:
                yield words[0].replace(".", "/") + ".py", bool(found["star"])


def on_disk(folder: Path) -> list[File]:
    """Return the .py files in a folder and one level below, for a file that is taken alone."""
    paths = [*folder.glob("*.*"), *folder.glob("*/*.py")]
    paths = [path for path in paths if filenames.original(path.name).endswith(".py")]
    names = (path.relative_to(folder).as_posix() for path in paths)
    return [File(name, folder / name, as_sent=name) for name in names]


def find_imports(files: list[File]) -> None:
    """Set each notebook's `imports`, from its sender's .py files beside and below it."""
    below: dict[tuple[str, str], list[File]] = defaultdict(list)
    for file in files:
        parts = file.as_sent.split("/")
        for depth in range(len(parts)):
            below[_account(file), "/".join(parts[:depth])].append(file)
    for notebook in (file for file in files if file.code and not file.is_course_file):
        folder = posixpath.dirname(notebook.as_sent)
        theirs = below[_account(notebook), folder]
        # A file that was sent again replaces the earlier one, up to the next attempt's notebook.
        later = [file.arrival for file in theirs if file.code and file.arrival > notebook.arrival]
        scripts = [
            (file.as_sent.removeprefix(f"{folder}/"), file)
            for file in theirs
            if filenames.original(file.name).endswith(".py")
        ]
        scripts.sort(key=_precedence)
        in_time = [each for each in scripts if not later or each[1].arrival < min(later)]
        nearby = dict(scripts) | {filenames.original(n): f for n, f in scripts[::-1] + in_time}
        notebook.imports = _needed(notebook, nearby)


def _precedence(script: tuple[str, File]) -> tuple:
    """Of copies that came together, the one under the imported name is the one that ran."""
    name, file = script
    return file.arrival, name == filenames.original(name), filenames.copy_numbers(name)


def _account(file: File) -> str:
    return file.sender.account if file.sender else ""


def _needed(notebook: File, nearby: Mapping[str, File]) -> dict[str, File]:
    """Return those of the `nearby` files that a notebook imports, directly or indirectly."""
    files: dict[str, File] = {}
    pending = list(notebook.code.values())
    while pending:
        packages = {_package(name) for name, _ in imports(pending.pop())}
        for name, file in nearby.items():
            if name not in files and _package(name) in packages and _is_usable(name, file):
                files[name] = file
                pending.append(_text(file.read()))
    return files


def _is_usable(name: str, file: File) -> bool:
    path = file.disk_path
    if not (path and _FILE_NAME.fullmatch(name) and os.access(path, os.R_OK)):
        return False
    return path.is_file() and path.stat().st_size <= _MAX_BYTES


def _package(name: str) -> str:
    return name.removesuffix(".py").partition("/")[0]


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def written(cells: list[Cell]) -> dict[str, bytes]:
    """Return each file as a %%writefile first writes it, so that an earlier cell can import it."""
    found = filter(None, (_WRITEFILE.match(cell.source) for cell in reversed(cells)))
    return {each[2]: each.string[each.end() :].encode() for each in found if not each[1]}


def resolve(cells: list[Cell], files: Mapping[str, bytes]) -> list[Cell]:
    """Attribute a file's names to the cell that imports them, not to the cell that writes it."""
    texts = {name: _text(data) for name, data in files.items()}
    resolved = []
    for cell in cells:
        if writes := _WRITEFILE.match(cell.source):
            start = texts.get(writes[2], "") + "\n" if writes[1] else ""
            texts[writes[2]] = start + cell.source[writes.end() :]
            resolved.append(Cell(cell.number, cell.source))
            continue
        cell = replace(cell)  # The caller's is not changed.
        for name, is_star in dict(imports(cell.source)).items():
            if name in texts:
                cell.imported_source += f"\n\n# {name}\n{texts[name]}"
            if name in texts and is_star:
                names = dataflow.names_in(texts[name])
                cell.binds = cell.binds | names.bound
                cell.uses = cell.uses | names.read | names.read_when_called
        resolved.append(cell)
    return resolved
