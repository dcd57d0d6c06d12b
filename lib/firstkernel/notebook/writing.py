"""Replaces files without loss: each is written whole or not at all, and may be backed up first."""

import itertools
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    target = Path(os.path.realpath(path))  # A link stays a link.
    draft = target.with_name(f".{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # Some disks say only now that they are full.
        if target.exists():
            target.open("ab").close()  # Renaming would replace even a file that is read-only.
            with suppress(OSError):
                shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@dataclass
class Backup:
    """One run's copies of files below `root`, laid out alike in a new numbered folder of `home`."""

    root: Path
    home: Path
    #: None until there is something to keep.
    folder: Path | None = None

    def keep(self, path: Path) -> None:
        if self.folder is None:
            numbered = (self.home / str(number) for number in itertools.count(1))
            folder = next(each for each in numbered if not os.path.lexists(each))
            folder.mkdir(parents=True)
            self.folder = folder
        copy = self.folder / path.relative_to(self.root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_whole(copy, path.read_bytes())
        with suppress(OSError):  # Marks that only their owner may read stay so.
            shutil.copystat(path, copy)
