"""Groups the files of a tree by the student who sent them.

A folder does not say who owns it, so this uses heuristics. A file that may be another student's
is taken to be, since an extra row does less harm than a student with none.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from firstkernel.course.working_copy import MANIFEST
from firstkernel.grading.listing import File, FileKind, Folder

#: The course's files and folders that are recognized outside a working copy too.
_COURSE_ENTRIES = {"solutions", "cuda_c", "tiny_transformer", MANIFEST}
_ADMIN_FILES = re.compile(r"(?i).*\.(csv|tsv|xlsx?|ods)|(readme|license)(\.\w+)?|index\.html?")
#: Usual subfolders of a project, which are not taken for students' names.
_PROJECT_FOLDERS = re.compile(
    r"(?i)v?env|build|code|data|docs|figures|images|report|screenshots|src|tests"
)
#: Jupyter's names for a new notebook and for a duplicate.
_DEFAULT_NAME = re.compile(r"(Untitled\d*|.*-Copy\d+)\.ipynb")


@dataclass(frozen=True)
class FileGroup:
    """The files that one student sent."""

    name: str
    files: list[File]
    #: The folder or zip file that it came as, if it did.
    folder: Folder | None = None
    #: True for a roster, or the course's own files, among the submissions.
    has_no_sender: bool = False


def group_by_sender(folder: Folder, *, at_top: bool = True) -> Iterator[FileGroup]:
    """Yield a group for each student who has files in the folder.

    `at_top` is true for the graded folder, and for each lone wrapper folder within it.
    """
    at_top = at_top and not folder.is_working_copy
    if not (at_top or _is_shared(folder)):
        yield FileGroup(folder.path or ".", folder.files, folder)
        return
    entries = []
    for entry in folder.entries:
        if _is_course_entry(entry, folder) or _is_admin_file(entry):
            yield FileGroup(entry.path, entry.files, has_no_sender=True)
        else:
            entries.append(entry)
    candidates = [e for e in entries if isinstance(e, Folder) or _has_notebook(e)]
    at_top = at_top and len(candidates) == 1
    for group in _join_related(entries):
        first, files = group[0], [file for entry in group for file in entry.files]
        if len(group) > 1:
            yield FileGroup(folder.child_path(first.sender or first.name), files)
        elif isinstance(first, File):
            yield FileGroup(first.path, files)
        elif first.sender:
            yield FileGroup(first.path, files, first)
        else:
            yield from group_by_sender(first, at_top=at_top)


def _is_shared(folder: Folder) -> bool:
    """Return whether more than one student may have files in the folder."""
    if any(entry.sender for entry in folder.entries):
        return True
    entries = [entry for entry in folder.entries if not _is_course_entry(entry, folder)]
    folders = [entry for entry in entries if isinstance(entry, Folder)]
    with_notebooks = [each for each in folders if _has_notebook(each)]
    notebooks = [e for e in entries if isinstance(e, File) and _has_notebook(e)]
    is_project = folder.is_repository or folder.is_working_copy
    named = [each for each in folders if not _PROJECT_FOLDERS.fullmatch(each.name)]
    if len(named) > 1 and not (notebooks or is_project):
        return True
    own = [file for file in notebooks if not file.is_course_file]
    own = [file for file in own if not _DEFAULT_NAME.fullmatch(file.name)]
    worked = [file for file in own if file.kind is FileKind.WORK]
    # One student may well send several chapters, but seldom one of them twice.
    copies = Counter(chapter for file in worked for chapter in file.chapters)
    loose_senders = max(copies.values(), default=0) + len(own) - len(worked)
    if len(with_notebooks) + max(loose_senders, bool(notebooks)) > 1:
        return True
    return any(map(_is_shared, with_notebooks))


def _has_notebook(entry: File | Folder) -> bool:
    return any(file.kind is not FileKind.OTHER for file in entry.files)


def _is_course_entry(entry: File | Folder, folder: Folder) -> bool:
    """Return whether the entry has only the course's own files, where the course puts them."""
    is_expected_here = folder.is_working_copy or entry.name in _COURSE_ENTRIES
    return is_expected_here and bool(entry.files) and all(f.is_course_file for f in entry.files)


def _is_admin_file(entry: File | Folder) -> bool:
    """Return whether the entry is a roster, a README or the like."""
    if isinstance(entry, Folder) or entry.sender:
        return False
    return entry.kind is FileKind.OTHER and bool(_ADMIN_FILES.fullmatch(entry.name))


def _join_related(entries: list[File | Folder]) -> list[list[File | Folder]]:
    """Group entries that a platform names after one student, and ana.pdf with ana.ipynb."""
    notebooks = {
        entry.name.rpartition(".")[0]: entry
        for entry in entries
        if isinstance(entry, File) and _has_notebook(entry)
        if not entry.has_course_name and entry.name.lower().endswith(".ipynb")
    }
    groups: dict[object, list[File | Folder]] = defaultdict(list)
    for entry in entries:
        owner = entry
        if isinstance(entry, File) and not _has_notebook(entry):
            owner = notebooks.get(entry.name.rpartition(".")[0], entry)
        groups[entry.sender or owner].append(entry)
    return list(groups.values())
