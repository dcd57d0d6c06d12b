"""Groups files by student where no roster says whose they are.

A file that may be another student's is taken to be: an extra row does less harm than none.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from firstkernel.course.working_copy import MANIFEST
from firstkernel.grading.listing import File, FileKind, Folder

#: What a teacher, a platform or the course leaves among the submissions.
_NOBODYS = re.compile(
    r"(?i).*\.(csv|tsv|xlsx?|ods)|(readme|license)(\.\w+)?|index\.html?|submission_metadata\.yml"
)
_PROJECT_FOLDERS = re.compile(r"(?i)v?env|build|code|data|docs|figures|images|report|src|tests")
_COURSE_FOLDERS = {"solutions", "cuda_c", "tiny_transformer", MANIFEST}


@dataclass(frozen=True)
class FileGroup:
    """The files that one student sent."""

    name: str
    files: list[File]
    #: The folder or zip file that it came as, if it did.
    folder: Folder | None = None
    has_no_sender: bool = False


def group_by_sender(folder: Folder, *, at_top: bool = True) -> Iterator[FileGroup]:
    """Yield a group for each student. `at_top` holds down through any lone wrapper folders."""
    if folder.sender or folder.is_working_copy or not (at_top or _is_shared(folder)):
        yield FileGroup(folder.path or ".", folder.files, folder)
        return
    entries = [entry for entry in folder.entries if not _is_nobodys(entry)]
    at_top = at_top and sum(isinstance(e, Folder) or _has_notebook(e) for e in entries) == 1
    for entry in filter(_is_nobodys, folder.entries):
        yield FileGroup(entry.path, entry.files, has_no_sender=True)
    # ana.pdf goes with ana.ipynb.
    notebooks = [e for e in entries if isinstance(e, File) and _has_notebook(e)]
    by_stem = {e.name.rpartition(".")[0]: e for e in notebooks if not e.has_course_name}
    groups: dict[object, list[File | Folder]] = defaultdict(list)
    for entry in entries:
        is_extra = isinstance(entry, File) and not _has_notebook(entry)
        owner = (
            by_stem.get(entry.name.rpartition(".")[0] or entry.name, entry) if is_extra else entry
        )
        groups[entry.sender.attempt if entry.sender else owner].append(entry)
    for first, *others in groups.values():
        if isinstance(first, Folder) and not others:
            yield from group_by_sender(first, at_top=at_top)
        else:
            name = first.sender.attempt if first.sender and others else first.name
            yield FileGroup(folder.child_path(name), [f for e in (first, *others) for f in e.files])


def _is_shared(folder: Folder) -> bool:
    """Return whether more than one student may have files in the folder."""
    entries = [entry for entry in folder.entries if not _is_nobodys(entry)]
    folders = [entry for entry in entries if isinstance(entry, Folder)]
    with_notebooks = list(filter(_has_notebook, folders))
    named = [each for each in folders if not _PROJECT_FOLDERS.fullmatch(each.name)]
    has_own = any(isinstance(entry, File) and _has_notebook(entry) for entry in entries)
    copies = Counter(c for e in entries for c in {c for file in e.files for c in file.chapters})
    return (
        any(entry.sender for entry in entries)
        or len(with_notebooks) > 1
        or (len(named) > 1 and not (has_own or folder.is_repository))
        or max(copies.values(), default=0) > 1
        or any(_is_shared(each) and not each.is_working_copy for each in with_notebooks)
    )


def _has_notebook(entry: File | Folder) -> bool:
    return any(file.kind is not FileKind.OTHER for file in entry.files)


def _is_nobodys(entry: File | Folder) -> bool:
    if entry.name in _COURSE_FOLDERS:
        return bool(entry.files) and all(file.is_course_file for file in entry.files)
    is_loose = isinstance(entry, File) and not (entry.sender or _has_notebook(entry))
    return is_loose and bool(_NOBODYS.fullmatch(entry.name))
