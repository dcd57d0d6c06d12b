"""Classifies each file by its bytes, as a student's work, the course's own, or neither."""

import re
import sys
from functools import cache

from firstkernel import course
from firstkernel.course.working_copy import MANIFEST, digest, read_manifest
from firstkernel.grading import filenames, modules, plan, reading
from firstkernel.grading.cells import analyze
from firstkernel.grading.listing import File, FileKind, Folder
from firstkernel.judging import ExerciseSet

_REPOSITORY_FOLDERS = {"lib", "tests", "tools", "docs", "benchmarks"}
#: How each text cell of a handout begins, after the first.
_TASK = re.compile(r"## \d+\. .* points?\)")


def classify(root: Folder, exercises: ExerciseSet) -> None:
    """Fill in the fields of every file and folder in the tree."""
    course_names = {path.name for _, path in exercises.handouts}
    course_names |= {chapter.notebook.name for chapter in course.CHAPTERS}
    originals = set(map(filenames.original, course_names))
    seen: dict[tuple[str, bool], File] = {}
    for file in root.files:
        file.has_course_name = filenames.original(file.as_sent.rpartition("/")[2]) in originals
        try:
            _read(file, exercises, seen)
        except OSError as error:
            file.problem = f"the file can't be opened ({error.strerror})"
        except Exception as error:  # One file must not stop the rest from being graded.
            file.kind = FileKind.BROKEN
            file.problem = f"the grader failed to read it, with {error!r}"
        if file.problem and filenames.NOTEBOOK.search(file.name):
            file.kind = FileKind.BROKEN
    _find_course_files(root, course_names, {}, in_copy=False)


def _read(file: File, exercises: ExerciseSet, seen: dict[tuple[str, bool], File]) -> None:
    """Classify one file. Identical files, as in a class's working copies, are parsed once."""
    if file.name.endswith(".icloud"):
        file.kind, file.problem = FileKind.BROKEN, "the file is still in iCloud: download it"
    elif file.disk_path and file.disk_path.stat().st_size > reading.MAX_BYTES:
        file.problem = reading.too_large_message(file.name, reading.MAX_BYTES)
    elif file.disk_path:
        data = file.read()
        file.digest = digest(data)
        key = file.digest, bool(filenames.NOTEBOOK.search(file.name))
        if same := seen.get(key):
            file.kind, file.problem = same.kind, same.problem
            file.code, file.prose, file.chapters = same.code, same.prose, same.chapters
        else:
            _parse(file, data, exercises)
            seen[key] = file


def _parse(file: File, data: bytes, exercises: ExerciseSet) -> None:
    try:
        notebook = reading.read(data)
    except reading.UnreadableError as error:
        if filenames.NOTEBOOK.search(file.name) or reading.looks_like_notebook(data):
            file.kind, file.problem = FileKind.BROKEN, str(error)
        return
    # Interned, since most cells are the same for the whole class.
    code = {number: sys.intern(source) for number, source in notebook.code.items()}
    cells = modules.resolve([analyze(*numbered) for numbered in code.items()], {})
    chapters = plan.recognize_chapters(cells, exercises)
    if _is_solutions(notebook):
        file.kind = FileKind.SOLUTIONS
    elif not chapters:
        file.kind = FileKind.UNRELATED
    else:
        file.kind = FileKind.WORK if plan.is_attempted(cells, exercises) else FileKind.BLANK
    file.code, file.chapters = code, chapters
    if any(item.kind == "explain" for item in exercises.items):
        texts = notebook.prose.items()
        file.prose = {n: text for n, text in texts if n > 1 and not _TASK.match(text)}


def _find_course_files(
    folder: Folder, course_names: set[str], handed_out: dict[str, str], *, in_copy: bool
) -> None:
    """Set `is_working_copy` and `is_course_file`. `handed_out` has the hashes from manifests."""
    named = {entry.name: entry for entry in folder.entries}
    if isinstance(manifest := named.get(MANIFEST), File) and manifest.disk_path:
        hashes = read_manifest(manifest.disk_path)
        handed_out = handed_out | {folder.child_path(name): hashes[name] for name in hashes}
    is_checkout = isinstance(lib := named.get("lib"), Folder) and any(
        entry.name == "firstkernel" for entry in lib.entries
    )
    # Nobody submits the set-up chapter or solutions/ alone, so they indicate a working copy.
    markers = named.keys() & {"solutions", course.CHAPTERS[0].notebook.name}
    other_chapters = named.keys() & course_names - markers
    folder.is_working_copy = is_checkout or MANIFEST in named or bool(markers and other_chapters)
    in_copy = in_copy or folder.is_working_copy or folder.name == "solutions"
    for entry in folder.entries:
        if isinstance(entry, Folder):
            if is_checkout and entry.name in _REPOSITORY_FOLDERS:
                for file in entry.files:
                    file.is_course_file = not file.name.endswith(".ipynb")
            _find_course_files(entry, course_names, handed_out, in_copy=in_copy)
        elif entry.kind is not FileKind.BROKEN:
            if entry.kind is FileKind.OTHER:
                is_installed = entry.digest in _installed_digests()
                is_ours = is_installed or is_checkout or entry.name == MANIFEST
            elif entry.has_course_name:
                is_ours = entry.kind is not FileKind.WORK
            else:
                is_ours = in_copy and entry.kind is FileKind.SOLUTIONS
            is_untouched = bool(entry.digest) and entry.digest == handed_out.get(entry.path)
            entry.is_course_file |= is_ours or is_untouched


@cache
def _installed_digests() -> set[str]:
    files = (path for path in course.notebooks_folder().rglob("*") if path.is_file())
    return {digest(path.read_bytes()) for path in files if path.stat().st_size}


def _is_solutions(notebook: reading.NotebookSources) -> bool:
    """Return whether this is a solutions notebook of the course, going by its text cells.

    The code proves nothing, since a right answer may be identical to the solution.
    """
    keys = {key for cell in notebook.texts for key in _cell_keys(cell)}
    for solutions, lesson in _distinctive_keys():
        from_solutions = sum(not keys.isdisjoint(cell) for cell in solutions)
        from_lesson = sum(not keys.isdisjoint(cell) for cell in lesson)
        if 2 * from_solutions > len(solutions) and from_solutions > from_lesson:
            return True
    return False


def _cell_keys(cell: tuple[str, str]) -> set[str]:
    """Return a text cell's id and its text. Either identifies it, as a release may change one."""
    return {cell[0], " ".join(cell[1].split())} - {""}


@cache
def _distinctive_keys() -> list[tuple[list[set[str]], list[set[str]]]]:
    """For each chapter, return the cell keys that only its solutions have, and only its lesson."""
    pairs = []
    for chapter in course.CHAPTERS:
        if chapter.solutions.is_file():
            solutions, lesson = (
                [_cell_keys(cell) for cell in reading.read(path.read_bytes()).texts]
                for path in (chapter.solutions, chapter.notebook)
            )
            shared = set().union(*solutions) & set().union(*lesson)
            pairs.append(([m - shared for m in solutions], [m - shared for m in lesson]))
    return pairs
