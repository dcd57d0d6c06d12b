"""Lists what was submitted as one tree, with zip files as folders and without clutter."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from firstkernel.grading import archives, platforms, reading
from firstkernel.grading.archives import Member

#: What `firstkernel init` leaves in a working copy: the hashes of the files as handed out.
MANIFEST = ".firstkernel.json"
_CLUTTER = re.compile(
    r"__MACOSX|__pycache__|site-packages|node_modules|(?i:thumbs\.db|desktop\.ini)|Icon\r"
    r"|(\._|\.~|~\$).*|.*Zone\.Identifier"
)
_MAX_FOLDERS_DEEP = 30


@dataclass(eq=False)
class Entry:
    #: Relative to the folder that is graded, with forward slashes.
    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(eq=False)
class File(Entry):
    #: Where it is on the disk, or else why it can't be read.
    disk_path: Path | None = None
    problem: str = ""
    #: Whether it is an archive or a folder that could not be opened, and so may hold a notebook.
    is_opaque: bool = False

    @property
    def files(self) -> list["File"]:
        return [self]


@dataclass(eq=False)
class Folder(Entry):
    entries: list["File | Folder"] = field(default_factory=list)
    is_repository: bool = False

    @cached_property
    def files(self) -> list[File]:
        """The files at every depth."""
        return [file for entry in self.entries for file in entry.files]

    def child_path(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name


def is_clutter(name: str) -> bool:
    """Return whether to ignore a name, such as .ipynb_checkpoints. Keep hidden notebooks."""
    is_work = reading.is_named_as_notebook(name) or archives.is_named_as_archive(name)
    is_work = is_work or name.endswith(".icloud") or name.startswith(". ")
    hidden = name.startswith(".") and not (is_work or platforms.sender(name) or name == MANIFEST)
    return hidden or bool(_CLUTTER.fullmatch(name))


def tree(source: Path, scratch: Path, excluded: Collection[Path]) -> Folder:
    """List a folder, a zip file or a single file. Raise ArchiveError if it can't be opened."""
    unpacker = archives.Unpacker(scratch, is_clutter)
    if source.is_dir():
        root = _build_tree("", _walk_disk(source, excluded), unpacker, 0)
        _drop_earlier_output(root, {path.parent for path in excluded}, source.resolve())
        return root
    first_bytes = _first_bytes(source)
    if archives.is_zip(source.name, first_bytes):
        return _build_tree("", unpacker.unpack(source, 1, archives.TOTAL_QUOTA), unpacker, 1)
    if archives.is_named_as_archive(source.name) and not reading.looks_like_notebook(first_bytes):
        raise archives.ArchiveError(archives.not_a_zip_message(source.name))
    return Folder("", [File(_normalize_name(source.name), source)])


def _walk_disk(root: Path, excluded: Collection[Path]) -> Iterator[Member]:
    pending = [(root, tuple[str, ...]())]
    while pending:
        disk_path, parts = pending.pop()
        try:
            if parts and is_clutter(parts[-1]):
                yield Member(parts)  # Listed but not entered, since a .git marks a repository.
            elif parts and Path(os.path.realpath(disk_path)) in excluded:
                continue
            elif disk_path.is_file():
                yield Member(parts, disk_path=disk_path)
            # Follow the teacher's links to students' folders, but no link inside those.
            elif disk_path.is_dir() and not (disk_path.is_symlink() and len(parts) > 1):
                pending += [(child, (*parts, child.name)) for child in disk_path.iterdir()]
                yield Member(parts, is_folder=True)
            else:
                yield Member(
                    parts, problem="this is a link that is not followed, or no file at all"
                )
        except OSError as error:
            if not parts:
                raise
            yield Member(parts, True, problem=f"it can't be opened ({error.strerror})")


def _build_tree(
    path: str, members: Iterable[Member], unpacker: archives.Unpacker, nesting: int
) -> Folder:
    root = Folder(path)
    folders = {tuple[str, ...](): root}
    for member in sorted(members, key=lambda member: member.parts):
        parts, folder = tuple(map(_normalize_name, member.parts)), root
        for depth, name in enumerate(parts, start=1):
            if is_clutter(name):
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
    path: str, member: Member, unpacker: archives.Unpacker, nesting: int
) -> File | Folder:
    is_archive = archives.is_named_as_archive(path)
    if member.disk_path is None:
        return File(path, problem=member.problem, is_opaque=is_archive or member.is_folder)
    first_bytes = _first_bytes(member.disk_path)
    if archives.is_zip(path, first_bytes):
        try:
            members = unpacker.unpack(member.disk_path, nesting + 1, archives.QUOTA_PER_ZIP)
        except archives.ArchiveError as error:
            return File(path, problem=str(error), is_opaque=True)
        return _build_tree(path, members, unpacker, nesting + 1)
    if is_archive and not reading.looks_like_notebook(first_bytes):
        return File(path, problem=archives.not_a_zip_message(path), is_opaque=True)
    return File(path, member.disk_path)


def _first_bytes(disk_path: Path) -> bytes:
    try:
        with disk_path.open("rb") as file:
            return file.read(4096)
    except OSError:  # The error is reported when the whole file is read.
        return b""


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
            sheet = re.escape(entry.name.removesuffix("-feedback")) + r"((\.\w+)?\.csv|-earlier)"
            sheets = [other for other in folder.entries if re.fullmatch(sheet, other.name)]
            dropped += [entry, *sheets] if sheets else []
        elif _drop_earlier_output(entry, outputs, root):
            dropped.append(entry)
    folder.entries = [entry for entry in folder.entries if entry not in dropped]
    return not folder.entries and (bool(dropped) or root / folder.path in outputs)
