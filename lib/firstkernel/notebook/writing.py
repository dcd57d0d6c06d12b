"""Atomic file writes, and backups of files that are about to be replaced."""

import itertools
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


def write_atomically(
    path: Path, data: bytes, *, make_folders: bool = False, force: bool = False
) -> None:
    """Write to a temporary file and rename it, so that a failure leaves `path` as it was.

    Like an ordinary write, this follows a symbolic link, keeps the file's permissions and fails
    on a read-only file. With `force`, it replaces the link or the read-only file instead.
    """
    target = path if force else Path(os.path.realpath(path))
    if make_folders:
        target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{os.getpid()}.part")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # Some file systems report a full disk only here.
        if target.exists() and not force:
            target.open("ab").close()  # Raises for a read-only file, which a rename would replace.
            with suppress(OSError):
                shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@dataclass
class Backup:
    """Copies files from below `root` to a new numbered folder in `home`, with the same layout."""

    root: Path
    home: Path
    #: The numbered folder, or None until the first file is copied.
    folder: Path | None = None

    def keep(self, path: Path) -> None:
        if self.folder is None:
            numbered = (self.home / str(number) for number in itertools.count(1))
            folder = next(each for each in numbered if not os.path.lexists(each))
            folder.mkdir(parents=True)
            self.folder = folder
        copy = self.folder / path.relative_to(self.root)
        write_atomically(copy, path.read_bytes(), make_folders=True)
        with suppress(OSError):  # The copy of a private file must be private too.
            shutil.copystat(path, copy)


def save(path: Path, data: bytes, *, replace: bool = True, backup: Backup | None = None) -> Path:
    """Write to `path`, or else to NAME.2.csv or the like beside it. Return the path written.

    If the file that it replaces has any line that `data` lacks, that file goes to `backup` first.
    """
    lines = set(data.splitlines())
    if replace or not os.path.lexists(path):
        with suppress(OSError):
            if backup and path.exists() and set(path.read_bytes().splitlines()) - lines:
                backup.keep(path)
            write_atomically(path, data, make_folders=True)
            return path
    others = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(2))
    other = next(other for other in others if not os.path.lexists(other))
    write_atomically(other, data, make_folders=True)
    return other
