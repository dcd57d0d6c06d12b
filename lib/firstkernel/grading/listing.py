"""Lists what was submitted as one tree, with zip files as folders and without clutter."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from firstkernel.grading import archives, filenames
from firstkernel.grading.archives import ArchiveMember, Unpacker
from firstkernel.grading.records import Sender
from firstkernel.judging import ChapterId

_MAX_FOLDERS_DEEP = 30
_OUTPUT_SUFFIXES = r"((-upload|-by-hand)?(\.\w+)?\.csv|-feedback(\.\d+)?\.zip|-earlier)"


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


@dataclass(eq=False)
class Entry:
    #: Relative to the folder that is graded, with forward slashes.
    path: str
    #: Set by platforms.py: who sent it, and its path without the platform's prefix.
    sender: Sender | None = field(default=None, kw_only=True)
    as_sent: str = field(default="", kw_only=True)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(eq=False)
class File(Entry):
    """A submitted file. contents.py fills in what it holds."""

    #: Where it is on the disk, or else why it can't be read.
    disk_path: Path | None = None
    problem: str = ""
    kind: FileKind = FileKind.OTHER
    digest: str = ""
    code: dict[int, str] = field(default_factory=dict)
    #: The student's own text cells, if the assignment has written answers.
    prose: dict[int, str] = field(default_factory=dict)
    chapters: tuple[ChapterId, ...] = ()
    has_course_name: bool = False
    #: Whether it is one of the course's own files, with no student's work in it.
    is_course_file: bool = False
    #: The student's .py files that this notebook imports, by their paths relative to it.
    imports: dict[str, "File"] = field(default_factory=dict)

    @property
    def files(self) -> list["File"]:
        return [self]

    @property
    def arrival(self) -> tuple[datetime, int]:
        """Orders one sender's files by when they came, as far as the platform tells."""
        sender = self.sender
        return (sender.time or datetime.min, sender.file_id) if sender else (datetime.min, 0)

    def read(self) -> bytes:
        return self.disk_path.read_bytes() if self.disk_path else b""


@dataclass(eq=False)
class Folder(Entry):
    entries: list["File | Folder"] = field(default_factory=list)
    is_repository: bool = False
    #: Whether it is a working copy, or a checkout of the course's repository.
    is_working_copy: bool = False

    @cached_property
    def files(self) -> list[File]:
        """The files at every depth."""
        return [file for entry in self.entries for file in entry.files]

    def child_path(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name


def tree(source: Path, scratch: Path, excluded: Collection[Path]) -> Folder:
    """List a folder, a zip file or a single file. Raise ArchiveError if it can't be opened."""
    unpacker = Unpacker(scratch)
    if source.is_dir():
        root = _build_tree("", _walk_disk(source, excluded), unpacker, 0)
        _drop_earlier_output(root, {path.parent for path in excluded}, source.resolve())
        return root
    members = unpacker.unpack(source.name, source, 1, archives.TOTAL_QUOTA)
    if members is None:
        return Folder("", [File(_normalize_name(source.name), source)])
    return _build_tree("", members, unpacker, 1)


def _walk_disk(root: Path, excluded: Collection[Path]) -> Iterator[ArchiveMember]:
    pending = [(root, tuple[str, ...]())]
    while pending:
        disk_path, parts = pending.pop()
        try:
            if parts and filenames.is_clutter(parts[-1]):
                yield ArchiveMember(parts)  # Listed, since a .git marks a repository.
            elif parts and Path(os.path.realpath(disk_path)) in excluded:
                continue
            elif disk_path.is_file():
                yield ArchiveMember(parts, disk_path=disk_path)
            # Follow the teacher's links to students' folders, but no link inside those.
            elif disk_path.is_dir() and not (disk_path.is_symlink() and len(parts) > 1):
                pending += [(child, (*parts, child.name)) for child in disk_path.iterdir()]
                yield ArchiveMember(parts, is_folder=True)
            else:
                problem = "this is a link that is not followed, or no file at all"
                yield ArchiveMember(parts, problem=problem)
        except OSError as error:
            if not parts:
                raise
            yield ArchiveMember(parts, True, problem=f"it can't be opened ({error.strerror})")


def _build_tree(
    path: str, members: Iterable[ArchiveMember], unpacker: Unpacker, nesting: int
) -> Folder:
    root = Folder(path)
    folders = {tuple[str, ...](): root}
    for member in sorted(members, key=lambda member: member.parts):
        parts, folder = tuple(map(_normalize_name, member.parts)), root
        for depth, name in enumerate(parts, start=1):
            if filenames.is_clutter(name):
                folder.is_repository |= name.startswith(".git")
                break
            if depth == len(parts) and (member.problem or not member.is_folder):
                skipped = parts[_MAX_FOLDERS_DEEP:-1]
                entry_path = folder.child_path("/".join((*skipped, name)))
                folder.entries.append(_make_entry(entry_path, member, unpacker, nesting))
            elif depth <= _MAX_FOLDERS_DEEP:
                if parts[:depth] not in folders:
                    folders[parts[:depth]] = Folder(folder.child_path(name))
                    folder.entries.append(folders[parts[:depth]])
                folder = folders[parts[:depth]]
    return root


def _make_entry(
    path: str, member: ArchiveMember, unpacker: Unpacker, nesting: int
) -> File | Folder:
    if member.disk_path is None:
        may_hold_notebook = member.is_folder or filenames.ARCHIVE.search(path)
        kind = FileKind.BROKEN if may_hold_notebook else FileKind.OTHER
        return File(path, problem=member.problem, kind=kind)
    try:
        members = unpacker.unpack(path, member.disk_path, nesting + 1, archives.QUOTA_PER_ZIP)
    except archives.ArchiveError as error:
        return File(path, problem=str(error), kind=FileKind.BROKEN)
    if members is None:
        return File(path, member.disk_path)
    return _build_tree(path, members, unpacker, nesting + 1)


def _normalize_name(name: str) -> str:
    """Compose macOS's decomposed accents, and escape bytes that are not valid text."""
    if not name.isprintable():
        name = os.fsencode(name).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", name)


def _drop_earlier_output(folder: Folder, outputs: set[Path], root: Path) -> bool:
    """Remove the grader's own earlier output from the tree. Return whether that was all it held."""
    dropped: list[File | Folder] = []
    for entry in folder.entries:
        if not isinstance(entry, Folder):
            continue
        if entry.name.endswith("-feedback") and all(f.name.endswith(".html") for f in entry.files):
            sheet = re.escape(entry.name.removesuffix("-feedback")) + _OUTPUT_SUFFIXES
            sheets = [other for other in folder.entries if re.fullmatch(sheet, other.name)]
            dropped += [entry, *sheets] if sheets else []
        elif _drop_earlier_output(entry, outputs, root):
            dropped.append(entry)
    folder.entries = [entry for entry in folder.entries if entry not in dropped]
    return not folder.entries and (bool(dropped) or root / folder.path in outputs)
