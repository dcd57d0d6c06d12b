"""Classifies each file by its bytes, as a student's work, the course's own, or neither."""

import hashlib
import json
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache

from firstkernel import course
from firstkernel.grading import modules, plan, platforms, reading
from firstkernel.grading.cells import analyze
from firstkernel.grading.listing import MANIFEST, File, Folder
from firstkernel.judging import ChapterId, ExerciseSet

_REPOSITORY_FOLDERS = {"lib", "tests", "tools", "docs", "benchmarks"}
_COPY_NUMBER = re.compile(r"-(?:Copy)?\d+(?=\.ipynb$)")


class FileKind(Enum):
    #: A notebook in which an exercise was attempted.
    WORK = auto()
    #: A chapter in which no exercise was attempted.
    BLANK = auto()
    SOLUTIONS = auto()
    #: A notebook with none of the exercises.
    UNRELATED = auto()
    #: It should be a notebook, or may hold one, and can't be read.
    BROKEN = auto()
    OTHER = auto()


@dataclass(frozen=True)
class FileContent:
    kind: FileKind
    code: dict[int, str] = field(default_factory=dict)
    chapters: tuple[ChapterId, ...] = ()
    problem: str = ""
    digest: str = ""


class ContentIndex:
    """The FileContent of every file in a tree."""

    def __init__(self, root: Folder, exercises: ExerciseSet) -> None:
        self._exercises = exercises
        self._course_names = {path.name for _, path in exercises.handouts}
        self._course_names |= {chapter.notebook.name for chapter in course.CHAPTERS}
        self._cache: dict[tuple[str, bool], FileContent] = {}
        self._contents = {file: self._read(file) for file in root.files}
        #: The course's own files, with no student's work in them and under the course's names.
        self.course_files: set[File] = set()
        #: The working copies, and the checkouts of the course's repository.
        self.working_copies: set[Folder] = set()
        self._find_course_files(root, {}, in_copy=False)

    def __getitem__(self, file: File) -> FileContent:
        return self._contents[file]

    def has_course_name(self, file: File) -> bool:
        return _COPY_NUMBER.sub("", platforms.as_sent(file.name)) in self._course_names

    def _read(self, file: File) -> FileContent:
        named_as_notebook, problem = reading.is_named_as_notebook(file.name), file.problem
        if file.name.endswith(".icloud"):
            return FileContent(FileKind.BROKEN, problem="the file is still in iCloud: download it")
        try:
            if file.disk_path and file.disk_path.stat().st_size > reading.MAX_BYTES:
                problem = reading.too_large_message(file.name, reading.MAX_BYTES)
            elif file.disk_path:
                data = file.disk_path.read_bytes()
                digest = _digest(data)
                if (digest, named_as_notebook) not in self._cache:
                    content = self._classify(data, digest, named_as_notebook)
                    self._cache[digest, named_as_notebook] = content
                return self._cache[digest, named_as_notebook]
        except OSError as error:
            problem = f"the file can't be opened ({error.strerror})"
        except Exception as error:  # One file must not stop the rest from being graded.
            problem = f"the grader failed to read it, with {error!r}"
            return FileContent(FileKind.BROKEN, problem=problem)
        kind = FileKind.BROKEN if named_as_notebook or file.is_opaque else FileKind.OTHER
        return FileContent(kind, problem=problem)

    def _classify(self, data: bytes, digest: str, named_as_notebook: bool) -> FileContent:
        try:
            notebook = reading.read(data)
        except reading.UnreadableError as error:
            if named_as_notebook or reading.looks_like_notebook(data):
                return FileContent(FileKind.BROKEN, problem=str(error))
            return FileContent(FileKind.OTHER, digest=digest)
        # Interned, since most cells are the same for the whole class.
        code = {number: sys.intern(source) for number, source in notebook.code.items()}
        cells = modules.resolve([analyze(*numbered) for numbered in code.items()], {})
        chapters = plan.recognize_chapters(cells, self._exercises)
        if _is_solutions(notebook):
            kind = FileKind.SOLUTIONS
        elif not chapters:
            kind = FileKind.UNRELATED
        else:
            kind = FileKind.WORK if plan.is_attempted(cells, self._exercises) else FileKind.BLANK
        return FileContent(kind, code, chapters, digest=digest)

    def _find_course_files(
        self, folder: Folder, handed_out: dict[str, str], *, in_copy: bool
    ) -> None:
        """Fill `course_files` and `working_copies`. `handed_out` has the hashes from manifests."""
        named = {entry.name: entry for entry in folder.entries}
        handed_out = handed_out | _read_manifest(folder)
        is_checkout = isinstance(lib := named.get("lib"), Folder) and any(
            entry.name == "firstkernel" for entry in lib.entries
        )
        # Nobody submits the set-up chapter or solutions/ alone, so they indicate a working copy.
        markers = named.keys() & {"solutions", course.CHAPTERS[0].notebook.name}
        other_chapters = named.keys() & self._course_names - markers
        if is_checkout or MANIFEST in named or (markers and other_chapters):
            self.working_copies.add(folder)
        in_copy = in_copy or folder in self.working_copies or folder.name == "solutions"
        for entry in folder.entries:
            if isinstance(entry, Folder):
                if is_checkout and entry.name in _REPOSITORY_FOLDERS:
                    self.course_files |= {f for f in entry.files if not f.name.endswith(".ipynb")}
                self._find_course_files(entry, handed_out, in_copy=in_copy)
                continue
            content = self[entry]
            if content.kind is FileKind.OTHER:
                is_course_file = (
                    is_checkout or entry.name == MANIFEST or content.digest in _installed_digests()
                )
            elif self.has_course_name(entry):
                is_course_file = content.kind not in (FileKind.WORK, FileKind.BROKEN)
            else:
                is_course_file = in_copy and content.kind is FileKind.SOLUTIONS
            if is_course_file or content.digest == handed_out.get(entry.path):
                self.course_files.add(entry)


def _read_manifest(folder: Folder) -> dict[str, str]:
    """Return the hash of each file as `init` handed it out, if the folder is a working copy."""
    for entry in folder.entries:
        if isinstance(entry, File) and entry.disk_path and entry.name == MANIFEST:
            with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                files = json.loads(entry.disk_path.read_bytes())["files"]
                return {folder.child_path(name): digest for name, digest in files.items() if digest}
    return {}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@cache
def _installed_digests() -> set[str]:
    files = (path for path in course.notebooks_folder().rglob("*") if path.is_file())
    return {_digest(path.read_bytes()) for path in files if path.stat().st_size}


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
