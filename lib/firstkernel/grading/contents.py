"""Tells what each file is from its bytes: a student's work, the course's own, or neither."""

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

_REPOSITORY = {"lib", "tests", "tools", "docs", "benchmarks"}
_COPY_NUMBER = re.compile(r"-(?:Copy)?\d+(?=\.ipynb$)")


class Kind(Enum):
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
class Content:
    kind: Kind
    code: dict[int, str] = field(default_factory=dict)
    chapters: tuple[ChapterId, ...] = ()
    problem: str = ""
    digest: str = ""


class Contents:
    """What every file of a tree holds."""

    def __init__(self, root: Folder, exercises: ExerciseSet) -> None:
        self._exercises = exercises
        self._handouts = {path.name for _, path in exercises.handouts}
        self._handouts |= {chapter.notebook.name for chapter in course.CHAPTERS}
        self._seen: dict[tuple[str, bool], Content] = {}
        self._contents = {file: self._read(file) for file in root.files}
        #: The files that hold nothing of a student's, under names that are no student's.
        self.ours: set[File] = set()
        #: The working copies, and the checkouts of the course's repository.
        self.copies: set[Folder] = set()
        self._find_ours(root, {}, in_copy=False)

    def __getitem__(self, file: File) -> Content:
        return self._contents[file]

    def has_course_name(self, file: File) -> bool:
        return _COPY_NUMBER.sub("", platforms.as_sent(file.name)) in self._handouts

    def _read(self, file: File) -> Content:
        named, problem = reading.is_named_as_notebook(file.name), file.problem
        if file.name.endswith(".icloud"):
            return Content(Kind.BROKEN, problem="the file is still in iCloud: download it")
        try:
            if file.place and file.place.stat().st_size > reading.MAX_BYTES:
                problem = reading.why_too_large(file.name, reading.MAX_BYTES)
            elif file.place:
                data = file.place.read_bytes()
                digest = _digest(data)
                if (digest, named) not in self._seen:
                    self._seen[digest, named] = self._content(data, digest, named)
                return self._seen[digest, named]
        except OSError as error:
            problem = f"the file can't be opened ({error.strerror})"
        except Exception as error:  # One file must not cost the class its marks.
            return Content(Kind.BROKEN, problem=f"the grader failed to read it, with {error!r}")
        return Content(Kind.BROKEN if named or file.is_closed else Kind.OTHER, problem=problem)

    def _content(self, data: bytes, digest: str, named: bool) -> Content:
        try:
            notebook = reading.read(data)
        except reading.UnreadableError as error:
            if named or reading.begins_as_notebook(data):
                return Content(Kind.BROKEN, problem=str(error))
            return Content(Kind.OTHER, digest=digest)
        # Interned, since most cells are the same for the whole class.
        code = {number: sys.intern(source) for number, source in notebook.code.items()}
        cells = modules.resolve([analyze(*numbered) for numbered in code.items()], {})
        chapters = plan.recognize_chapters(cells, self._exercises)
        if _is_solutions(notebook):
            kind = Kind.SOLUTIONS
        elif not chapters:
            kind = Kind.UNRELATED
        else:
            kind = Kind.WORK if plan.is_attempted(cells, self._exercises) else Kind.BLANK
        return Content(kind, code, chapters, digest=digest)

    def _find_ours(self, folder: Folder, handed_out: dict[str, str], *, in_copy: bool) -> None:
        named = {entry.name: entry for entry in folder.entries}
        handed_out = handed_out | _manifest(folder)
        is_checkout = isinstance(lib := named.get("lib"), Folder) and any(
            entry.name == "firstkernel" for entry in lib.entries
        )
        # Nobody is asked for the set-up chapter, so it comes only with a whole folder.
        tokens = named.keys() & {"solutions", course.CHAPTERS[0].notebook.name}
        if is_checkout or MANIFEST in named or (tokens and named.keys() & self._handouts - tokens):
            self.copies.add(folder)
        in_copy = in_copy or folder in self.copies or folder.name == "solutions"
        for entry in folder.entries:
            if isinstance(entry, Folder):
                if is_checkout and entry.name in _REPOSITORY:
                    self.ours.update(f for f in entry.files if not f.name.endswith(".ipynb"))
                self._find_ours(entry, handed_out, in_copy=in_copy)
                continue
            content = self[entry]
            if content.kind is Kind.OTHER:
                is_ours = is_checkout or entry.name == MANIFEST or content.digest in _installed()
            elif self.has_course_name(entry):
                is_ours = content.kind not in (Kind.WORK, Kind.BROKEN)
            else:
                is_ours = in_copy and content.kind is Kind.SOLUTIONS
            if is_ours or content.digest == handed_out.get(entry.path):
                self.ours.add(entry)


def _manifest(folder: Folder) -> dict[str, str]:
    """Return the hashes that a working copy keeps, which are right for any release."""
    for entry in folder.entries:
        if isinstance(entry, File) and entry.place and entry.name == MANIFEST:
            with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                files = json.loads(entry.place.read_bytes())["files"]
                return {folder.below(name): digest for name, digest in files.items() if digest}
    return {}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@cache
def _installed() -> set[str]:
    files = (path for path in course.notebooks_folder().rglob("*") if path.is_file())
    return {_digest(path.read_bytes()) for path in files if path.stat().st_size}


def _is_solutions(notebook: reading.Notebook) -> bool:
    """Judge by the text cells. The code proves nothing, since a right answer may be just ours.

    A cell is known by its id or by its words, so that either may differ in another release.
    """
    marks = {mark for cell in notebook.texts for mark in _marks(cell)}
    for solutions, lesson in _texts_of_chapters():
        explained = sum(not marks.isdisjoint(cell) for cell in solutions)
        taught = sum(not marks.isdisjoint(cell) for cell in lesson)
        if 2 * explained > len(solutions) and explained > taught:
            return True
    return False


def _marks(cell: tuple[str, str]) -> set[str]:
    return {cell[0], " ".join(cell[1].split())} - {""}


@cache
def _texts_of_chapters() -> list[tuple[list[set[str]], list[set[str]]]]:
    """For each chapter, the marks that only its solutions have, and only its lesson."""
    pairs = []
    for chapter in course.CHAPTERS:
        if chapter.solutions.is_file():
            solutions, lesson = (
                [_marks(cell) for cell in reading.read(path.read_bytes()).texts]
                for path in (chapter.solutions, chapter.notebook)
            )
            shared = set().union(*solutions) & set().union(*lesson)
            pairs.append(([m - shared for m in solutions], [m - shared for m in lesson]))
    return pairs
