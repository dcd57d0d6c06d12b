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
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from firstkernel.grading import reading

#: Zip files within zip files, the outermost included.
MAX_NESTING = 4
_ZIP_NAME = re.compile(r"(?i)\.zip( ?\(\d+\))?$")
_OTHER_ARCHIVES = re.compile(r"(?i)\.(7z|rar|tar|tgz|(tar|ipynb)\.(gz|bz2|xz|zst))$")
#: Document formats that are zip files internally, and are not unpacked.
_DOCUMENTS = re.compile(r"(?i)\.((doc|xls|ppt)[xm]|od[tsp]|pages|numbers|key|epub|npz|pth?|whl)$")
_MAGIC = b"PK\x03\x04"
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_LOCKED = "it is locked with a password: unpack it yourself, or ask for it again without one"
_DAMAGED = "the zip file is damaged or cut short: download it again, or ask for it again"


@dataclass
class ZipQuota:
    """A limit on unpacked bytes and on the number of files."""

    size: int
    files: int


QUOTA_PER_ZIP = ZipQuota(512 * 2**20, 10_000)
TOTAL_QUOTA = ZipQuota(4 * 2**30, 200_000)


class ArchiveError(Exception):
    """An archive can't be opened. The message says why."""


@dataclass(frozen=True)
class Member:
    """A file or a folder, in an archive or on the disk."""

    parts: tuple[str, ...]
    is_folder: bool = False
    #: Where it is on the disk, or else why it can't be read.
    disk_path: Path | None = None
    problem: str = ""


def is_named_as_archive(name: str) -> bool:
    return bool(_ZIP_NAME.search(name) or _OTHER_ARCHIVES.search(name))


def is_zip(name: str, first_bytes: bytes) -> bool:
    return first_bytes.startswith((_MAGIC, b"PK\x05\x06", b"PK00")) and not _DOCUMENTS.search(name)


def not_a_zip_message(name: str) -> str:
    return (
        _DAMAGED if _ZIP_NAME.search(name) else "this archive is no zip: unpack it and grade again"
    )


class Unpacker:
    def __init__(self, scratch: Path, is_clutter: Callable[[str], bool]) -> None:
        self._disk_paths = (scratch / str(number) for number in itertools.count())
        self._is_clutter = is_clutter
        self._remaining = ZipQuota(TOTAL_QUOTA.size, TOTAL_QUOTA.files)

    def unpack(self, disk_path: Path, nesting: int, quota: ZipQuota) -> list[Member]:
        """Extract a zip file, and return its members.

        Raise ArchiveError before anything is written, or OSError if the disk fails.
        """
        if nesting > MAX_NESTING:
            raise ArchiveError(f"zip files are nested over {MAX_NESTING} deep: unpack this one")
        with _open_zip(disk_path) as archive:
            listed = [(_path_parts(info), info) for info in archive.infolist()]
            files = [
                info
                for parts, info in listed
                if parts and not _is_folder(info) and not any(map(self._is_clutter, parts))
            ]
            if files and all(info.flag_bits & _ENCRYPTED for info in files):
                raise ArchiveError(_LOCKED)
            problems = {info: _member_problem(info) for info in files}
            self._reserve([info for info in files if not problems[info]], quota)
            return list(self._extract_all(archive, listed, problems))

    def _reserve(self, files: list[zipfile.ZipInfo], quota: ZipQuota) -> None:
        """Charge the files to the quotas. zipfile never extracts more than a declared size."""
        size = sum(info.file_size for info in files)
        for remaining, limit, subject in (
            (quota, quota, "the zip file holds"),
            (self._remaining, TOTAL_QUOTA, "with this one, the zip files hold"),
        ):
            if size > remaining.size or len(files) > remaining.files:
                exceeded = (
                    f"{limit.size >> 20:,} MiB"
                    if size > remaining.size
                    else f"{limit.files:,} files"
                )
                raise ArchiveError(
                    f"{subject} over {exceeded}: unpack it yourself, and grade the folder"
                )
        self._remaining.size -= size
        self._remaining.files -= len(files)

    def _extract_all(
        self,
        archive: zipfile.ZipFile,
        listed: list[tuple[tuple[str, ...], zipfile.ZipInfo]],
        problems: dict[zipfile.ZipInfo, str],
    ) -> Iterator[Member]:
        for parts, info in listed:
            if info not in problems or problems[info]:
                yield Member(parts, _is_folder(info), problem=problems.get(info, ""))
                continue
            disk_path = next(self._disk_paths)
            problem = _extract(archive, info, disk_path)
            yield Member(parts, disk_path=None if problem else disk_path, problem=problem)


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


def _path_parts(info: zipfile.ZipInfo) -> tuple[str, ...]:
    """Split a member's name into its parts, dropping "." and ".."."""
    name = info.orig_filename
    if not (info.flag_bits & _UTF8_NAME or name.isascii()):
        # zipfile decoded it as cp437, but macOS writes UTF-8 and Windows its own code page.
        name = reading.to_text(name.encode("cp437"), ["utf_8", "cp850"])
    return tuple(part for part in re.split(r"[/\\]", name) if part not in ("", ".", ".."))


def _is_folder(info: zipfile.ZipInfo) -> bool:
    return info.filename.endswith(("/", "\\"))


def _member_problem(info: zipfile.ZipInfo) -> str:
    """Return why this member is not extracted, or ""."""
    limit = QUOTA_PER_ZIP.size if _ZIP_NAME.search(info.filename) else reading.MAX_BYTES
    if stat.S_ISLNK(info.external_attr >> 16):
        return "this is a link, and not the file itself"
    if info.flag_bits & _ENCRYPTED:
        return _LOCKED
    return reading.too_large_message(info.filename, limit) if info.file_size > limit else ""


def _extract(archive: zipfile.ZipFile, info: zipfile.ZipInfo, disk_path: Path) -> str:
    """Extract one member. Return why that failed, or ""."""
    try:
        with archive.open(info) as source, disk_path.open("wb") as target:
            shutil.copyfileobj(source, target)
    except NotImplementedError:
        return "it is packed in a way that Python can't read: unpack it yourself, and grade again"
    except Exception as error:  # Each compression method raises its own errors.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise OSError(  # A disk error, which must not count against the student.
                f"can't unpack in {disk_path.parents[1]} ({error.strerror}). Make room there, or "
                "name another folder in TMPDIR."
            ) from None
        return _DAMAGED
    return ""
