"""Unpacks zip files into a scratch folder, within limits on size, count and nesting.

A member is written under a number and never under its own name. That rules out path traversal,
clashes between names, and names that are illegal on this system.
"""

import errno
import itertools
import re
import shutil
import stat
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from firstkernel.grading import filenames, reading

#: Zip files within zip files, the outermost included.
MAX_NESTING = 4
_MAGIC = b"PK\x03\x04"
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_LOCKED = "it is locked with a password: unpack it yourself, or ask for it again without one"
_DAMAGED = "the zip file is damaged or cut short: download it again, or ask for it again"
_UNSUPPORTED = "it is packed in a way that Python can't read: unpack it yourself, and grade again"


@dataclass
class ZipQuota:
    """A limit on unpacked bytes and on the number of files."""

    size: int
    files: int

    def check(self, size: int, files: int, subject: str) -> None:
        if size > self.size or files > self.files:
            limit = f"{self.size >> 20:,} MiB" if size > self.size else f"{self.files:,} files"
            raise ArchiveError(f"{subject} over {limit}: unpack it yourself, and grade the folder")


QUOTA_PER_ZIP = ZipQuota(512 * 2**20, 10_000)
TOTAL_QUOTA = ZipQuota(4 * 2**30, 200_000)


class ArchiveError(Exception):
    """An archive can't be opened. The message says why."""


@dataclass
class ArchiveMember:
    """A file or a folder, in an archive or on the disk."""

    parts: tuple[str, ...]
    is_folder: bool = False
    #: Where it is on the disk, or else why it can't be read.
    disk_path: Path | None = None
    problem: str = ""


class Unpacker:
    def __init__(self, scratch: Path) -> None:
        self._disk_paths = (scratch / str(number) for number in itertools.count())
        self._total_size = self._total_files = 0

    def unpack(
        self, name: str, path: Path, nesting: int, quota: ZipQuota
    ) -> list[ArchiveMember] | None:
        """Extract a zip file and return its members, or return None if the file is no archive.

        Raise ArchiveError before anything is written, or OSError if the disk fails.
        """
        if not _is_zip(name, path):
            return None
        if nesting > MAX_NESTING:
            raise ArchiveError(f"zip files are nested over {MAX_NESTING} deep: unpack this one")
        with _open_zip(path) as archive:
            members = {info: _member(info) for info in archive.infolist()}
            files = [info for info, member in members.items() if _is_wanted(member)]
            if files and all(info.flag_bits & _ENCRYPTED for info in files):
                raise ArchiveError(_LOCKED)
            for info in files:
                members[info].problem = _member_problem(info)
            files = [info for info in files if not members[info].problem]
            self._reserve(files, quota)
            for info in files:
                _extract(archive, info, members[info], next(self._disk_paths))
        return list(members.values())

    def _reserve(self, files: list[zipfile.ZipInfo], quota: ZipQuota) -> None:
        """Charge the files to the quotas. zipfile never extracts more than a declared size."""
        size = sum(info.file_size for info in files)
        quota.check(size, len(files), "the zip file holds")
        totals = self._total_size + size, self._total_files + len(files)
        TOTAL_QUOTA.check(*totals, "with this one, the zip files hold")
        self._total_size, self._total_files = totals


def _is_zip(name: str, disk_path: Path) -> bool:
    """Go by the first bytes. Raise ArchiveError for any other file that is named as an archive."""
    start = b""
    with suppress(OSError), disk_path.open("rb") as file:  # Reading it whole reports the error.
        start = file.read(4096)
    if start.startswith((_MAGIC, b"PK\x05\x06", b"PK00")) and not filenames.DOCUMENT.search(name):
        return True
    if filenames.ARCHIVE.search(name) and not reading.looks_like_notebook(start):
        other_format = "this archive is no zip: unpack it and grade again"
        raise ArchiveError(_DAMAGED if filenames.ZIP.search(name) else other_format)
    return False


def _open_zip(disk_path: Path) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(disk_path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        raise ArchiveError(_DAMAGED) from None
    # zipfile reads from the end, so a truncated download could open as a student's zip inside it.
    if min((info.header_offset for info in archive.infolist()), default=0) > len(_MAGIC):
        archive.close()
        raise ArchiveError(_DAMAGED)
    return archive


def _member(info: zipfile.ZipInfo) -> ArchiveMember:
    name = info.orig_filename
    if not (info.flag_bits & _UTF8_NAME or name.isascii()):
        # zipfile decoded it as cp437, but macOS writes UTF-8 and Windows its own code page.
        name = reading.to_text(name.encode("cp437"), ["utf_8", "cp850"])
    parts = tuple(part for part in re.split(r"[/\\]", name) if part not in ("", ".", ".."))
    return ArchiveMember(parts, is_folder=info.filename.endswith(("/", "\\")))


def _is_wanted(member: ArchiveMember) -> bool:
    is_file = bool(member.parts) and not member.is_folder
    return is_file and not any(map(filenames.is_clutter, member.parts))


def _member_problem(info: zipfile.ZipInfo) -> str:
    """Return why this member is not extracted, or ""."""
    limit = QUOTA_PER_ZIP.size if filenames.ZIP.search(info.filename) else reading.MAX_BYTES
    if stat.S_ISLNK(info.external_attr >> 16):
        return "this is a link, and not the file itself"
    if info.flag_bits & _ENCRYPTED:
        return _LOCKED
    return reading.too_large_message(info.filename, limit) if info.file_size > limit else ""


def _extract(
    archive: zipfile.ZipFile, info: zipfile.ZipInfo, member: ArchiveMember, path: Path
) -> None:
    """Extract one member to `path`, and set its `disk_path` or else its `problem`."""
    try:
        with archive.open(info) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
        member.disk_path = path
    except NotImplementedError:
        member.problem = _UNSUPPORTED
    except Exception as error:  # Each compression method raises its own errors.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise OSError(  # A disk error, which must not count against the student.
                f"can't unpack in {path.parents[1]} ({error.strerror}). Make room there, or "
                "name another folder in TMPDIR."
            ) from None
        member.problem = _DAMAGED
