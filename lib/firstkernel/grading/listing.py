"""Lists what was handed in as one tree, in which a zip file is a folder and clutter is left out."""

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
    #: Below the folder that is graded, with forward slashes.
    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(eq=False)
class File(Entry):
    #: Where its bytes are, or else why they can't be had.
    place: Path | None = None
    problem: str = ""
    #: An archive that could not be opened, or a folder: anything may be in it.
    is_closed: bool = False

    @property
    def files(self) -> list["File"]:
        return [self]


@dataclass(eq=False)
class Folder(Entry):
    entries: list["File | Folder"] = field(default_factory=list)
    is_repository: bool = False

    @cached_property
    def files(self) -> list[File]:
        """Those at every depth."""
        return [file for entry in self.entries for file in entry.files]

    def below(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name


def is_clutter(name: str) -> bool:
    """Checkpoint folders, macOS's ._ files and the like. Hidden work still counts."""
    is_work = reading.is_named_as_notebook(name) or archives.is_named_as_archive(name)
    is_work = is_work or name.endswith(".icloud") or name.startswith(". ")
    hidden = name.startswith(".") and not (is_work or platforms.sender(name) or name == MANIFEST)
    return hidden or bool(_CLUTTER.fullmatch(name))


def tree(place: Path, scratch: Path, leave_out: Collection[Path]) -> Folder:
    """List a folder, a zip file or a single file. Raise RefusedError if it can't be opened."""
    unpacker = archives.Unpacker(scratch, is_clutter)
    members: Iterable[Member]
    if place.is_dir():
        members = _on_disk(place, leave_out)
    elif archives.is_zip(place.name, _start(place)):
        return _build("", unpacker.unpack(place, 1, archives.ALL_ZIPS), unpacker, 1)
    elif archives.is_named_as_archive(place.name) and not reading.begins_as_notebook(_start(place)):
        raise archives.RefusedError(archives.why_no_zip(place.name))
    else:
        return Folder("", [File(_tidy(place.name), place)])
    root = _build("", members, unpacker, 0)
    _drop_earlier_output(root, {path.parent for path in leave_out}, place.resolve())
    return root


def _on_disk(root: Path, leave_out: Collection[Path]) -> Iterator[Member]:
    waiting = [(root, tuple[str, ...]())]
    while waiting:
        place, parts = waiting.pop()
        try:
            if parts and (is_clutter(parts[-1]) or Path(os.path.realpath(place)) in leave_out):
                yield from [Member(parts)] * is_clutter(parts[-1])
            elif place.is_file():
                yield Member(parts, place=place)
            # A teacher may link to each student's folder. A link in one could lead anywhere.
            elif place.is_dir() and not (place.is_symlink() and len(parts) > 1):
                waiting += [(child, (*parts, child.name)) for child in place.iterdir()]
                yield Member(parts, is_folder=True)
            else:
                yield Member(
                    parts, problem="this is a link that is not followed, or no file at all"
                )
        except OSError as error:
            if not parts:
                raise
            yield Member(parts, True, problem=f"it can't be opened ({error.strerror})")


def _build(
    path: str, members: Iterable[Member], unpacker: archives.Unpacker, nesting: int
) -> Folder:
    root = Folder(path)
    folders = {tuple[str, ...](): root}
    for member in sorted(members, key=lambda member: member.parts):
        parts, folder = tuple(map(_tidy, member.parts)), root
        for depth, name in enumerate(parts, start=1):
            if is_clutter(name):
                folder.is_repository |= name.startswith(".git")
                break
            if depth == len(parts) and (member.problem or not member.is_folder):
                skipped = parts[_MAX_FOLDERS_DEEP:-1]
                where = folder.below("/".join((*skipped, name)))
                folder.entries.append(_entry(where, member, unpacker, nesting))
            elif depth <= _MAX_FOLDERS_DEEP:
                if parts[:depth] not in folders:
                    folders[parts[:depth]] = Folder(folder.below(name))
                    folder.entries.append(folders[parts[:depth]])
                folder = folders[parts[:depth]]
    return root


def _entry(path: str, member: Member, unpacker: archives.Unpacker, nesting: int) -> File | Folder:
    is_archive = archives.is_named_as_archive(path)
    if member.place is None:
        return File(path, problem=member.problem, is_closed=is_archive or member.is_folder)
    start = _start(member.place)
    if archives.is_zip(path, start):
        try:
            members = unpacker.unpack(member.place, nesting + 1, archives.ONE_ZIP)
        except archives.RefusedError as refusal:
            return File(path, problem=str(refusal), is_closed=True)
        return _build(path, members, unpacker, nesting + 1)
    if is_archive and not reading.begins_as_notebook(start):
        return File(path, problem=archives.why_no_zip(path), is_closed=True)
    return File(path, member.place)


def _start(place: Path) -> bytes:
    try:
        with place.open("rb") as file:
            return file.read(4096)
    except OSError:  # It is told when the whole file is read.
        return b""


def _tidy(name: str) -> str:
    """Join macOS's split accents, and spell out bytes that are no text."""
    if not name.isprintable():
        name = os.fsencode(name).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", name)


def _drop_earlier_output(folder: Folder, outputs: set[Path], root: Path) -> bool:
    """Remove spreadsheets with their pages and backups. Return whether the folder had no more."""
    ours: list[File | Folder] = []
    for entry in folder.entries:
        if not isinstance(entry, Folder):
            continue
        if entry.name.endswith("-feedback") and all(f.name.endswith(".html") for f in entry.files):
            sheet = re.escape(entry.name.removesuffix("-feedback")) + r"((\.\w+)?\.csv|-earlier)"
            sheets = [other for other in folder.entries if re.fullmatch(sheet, other.name)]
            ours += [entry, *sheets] if sheets else []
        elif _drop_earlier_output(entry, outputs, root):
            ours.append(entry)
    folder.entries = [entry for entry in folder.entries if entry not in ours]
    return not folder.entries and (bool(ours) or root / folder.path in outputs)
