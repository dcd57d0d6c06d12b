"""Finds the submissions in what a teacher downloaded. Every file gets a row or is in a note."""

import os
import posixpath
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from firstkernel.grading import listing, modules, platforms, senders
from firstkernel.grading.contents import ContentIndex, FileKind
from firstkernel.grading.listing import File, Folder
from firstkernel.grading.records import Assignment, Incident, Submission
from firstkernel.grading.senders import FileGroup
from firstkernel.judging import ChapterId

_MAX_NAMES_IN_NOTE = 20


@dataclass(frozen=True)
class FoundSubmissions:
    submissions: list[Submission]
    #: The names of files and folders that no student sent, which get no row.
    set_aside: list[str]


def find(
    disk_path: Path, assignment: Assignment, excluded: Collection[Path] = ()
) -> FoundSubmissions:
    """Read a folder, a zip file or one notebook. Zip files are unpacked only while this runs."""
    with tempfile.TemporaryDirectory(prefix="unpacked-", ignore_cleanup_errors=True) as scratch:
        root = listing.tree(disk_path, Path(scratch), excluded)
        contents = ContentIndex(root, assignment.exercises)
        nearby = dict(_nearby_modules(root, contents))
        if [file.disk_path for file in root.files] == [disk_path]:
            nearby[root.files[0]] = _nearby_modules_on_disk(disk_path)
        builder = _SubmissionBuilder(contents, assignment.chapters, nearby)
        groups = list(senders.group_by_sender(root, contents))
        found = [each for group in groups for each in builder.submissions(group)]
    found.sort(key=lambda submission: (submission.name.casefold(), submission.name))
    set_aside = [
        g.name for g in groups if g.has_no_sender and not g.name.endswith(listing.MANIFEST)
    ]
    return FoundSubmissions(list(_with_unique_names(found)), set_aside)


def _nearby_modules(
    folder: Folder, contents: ContentIndex
) -> Iterator[tuple[File, dict[str, File]]]:
    """Yield each notebook with the .py files beside and below it, keyed by relative path."""
    scripts = [file for file in folder.files if file.name.endswith(".py")]
    for entry in folder.entries:
        if isinstance(entry, Folder):
            yield from _nearby_modules(entry, contents)
        elif contents[entry].code and entry not in contents.course_files:
            names = {file.path.removeprefix(folder.child_path("")): file for file in scripts}
            sender = platforms.sender(entry.name)
            own = (name for name in names if platforms.sender(name) == sender)
            yield entry, {platforms.as_sent(name): names[name] for name in own}


def _nearby_modules_on_disk(notebook: Path) -> dict[str, File]:
    """Return the .py files near a single notebook that is graded without its folder."""
    paths = [*notebook.parent.glob("*.py"), *notebook.parent.glob("*/*.py")]
    names = (disk_path.relative_to(notebook.parent).as_posix() for disk_path in paths)
    return {name: File(name, notebook.parent / name) for name in names}


class _SubmissionBuilder:
    """Turns each student's group of files into submissions."""

    def __init__(
        self,
        contents: ContentIndex,
        asked: tuple[ChapterId, ...],
        nearby: dict[File, dict[str, File]],
    ) -> None:
        self._contents, self._asked = contents, set(asked)
        self._modules: dict[File, dict[str, bytes]] = {}
        self._imported: dict[File, set[File]] = {}
        for notebook, beside in nearby.items():
            usable = {
                name: file.disk_path
                for name, file in beside.items()
                if file.disk_path and _is_usable_module(name, file.disk_path)
            }
            self._modules[notebook] = modules.needed(contents[notebook].code.values(), usable)
            self._imported[notebook] = {beside[name] for name in self._modules[notebook]}
        self._all_imported = set().union(*self._imported.values())

    def submissions(self, group: FileGroup) -> list[Submission]:
        if group.has_no_sender or (group.files and self._all_imported.issuperset(group.files)):
            return []
        chosen = self._choose_notebooks(group.files)
        if not chosen:
            return [self._submission_without_work(group)]
        first, *others = map(self._submission, chosen)
        accounted_for = set(chosen).union(*(self._imported.get(file, ()) for file in chosen))
        unmarked = [file for file in group.files if file not in accounted_for]
        notes = self._notes_on_unmarked(unmarked, group)
        return [replace(first, notes=first.notes + notes), *others]

    def _choose_notebooks(self, files: list[File]) -> list[File]:
        """Return the files that get a row: the work that was asked for, or the next best."""

        def of_kind(*kinds: FileKind) -> list[File]:
            return [file for file in files if self._contents[file].kind in kinds]

        def asked(among: list[File]) -> list[File]:
            return [file for file in among if self._asked & set(self._contents[file].chapters)]

        def own(among: list[File]) -> list[File]:
            return [file for file in among if file not in self._contents.course_files]

        work, broken = own(of_kind(FileKind.WORK)), own(of_kind(FileKind.BROKEN))
        best = asked(work) or asked(of_kind(FileKind.WORK, FileKind.BLANK)) or work
        if best or broken:
            return best + broken
        if unattempted := of_kind(FileKind.WORK, FileKind.BLANK, FileKind.UNRELATED):
            return own(unattempted) or (unattempted if len(unattempted) == 1 else [])
        return of_kind(FileKind.SOLUTIONS)

    def _submission(self, file: File) -> Submission:
        content, files = self._contents[file], self._modules.get(file, {})
        names = [each.path for each in self._imported.get(file, ())]
        notes = _file_list_note("run with the notebook", names, posixpath.dirname(file.path))
        is_solutions = content.kind is FileKind.SOLUTIONS
        return Submission(file.path, content.code, content.problem, files, is_solutions, notes)

    def _submission_without_work(self, group: FileGroup) -> Submission:
        if any(self._contents[file].kind is not FileKind.OTHER for file in group.files):
            problem = "no exercise was attempted in any of its notebooks"
            notes = self._notes_on_unmarked(group.files, group)
            return Submission(group.name, problem=problem, notes=notes)
        if group.folder is None and len(group.files) == 1:
            (file,) = group.files
            suffix = posixpath.splitext(file.name)[1]
            description = f"a {suffix} file, and no notebook" if suffix else "no notebook"
            problem = self._contents[file].problem or f"this is {description}: ask for the .ipynb"
            return Submission(group.name, problem=problem)
        held = _file_list_note("", list(map(self._describe, group.files)), _base_folder(group))
        holder = "the folder" if group.folder else "what was sent"
        summary = held[0].description if held else "nothing"
        problem = f"{holder} has no notebook (it holds {summary})"
        rest = [replace(n, description="the feedback lists its files") for n in held if n.source]
        return Submission(group.name, problem=problem, notes=tuple(rest))

    def _notes_on_unmarked(self, files: list[File], group: FileGroup) -> tuple[Incident, ...]:
        files = [file for file in files if file.name != listing.MANIFEST]
        course_files, base = self._contents.course_files, _base_folder(group)
        untouched = [file.path for file in files if file in course_files]
        extras = [self._describe(file) for file in files if file not in course_files]
        return (
            *_file_list_note("also sent, and not marked", extras, base),
            *_file_list_note("course files with no attempt in them, not marked", untouched, base),
        )

    def _describe(self, file: File) -> str:
        content = self._contents[file]
        why = {
            FileKind.WORK: f"chapter {' and '.join(map(str, content.chapters))}",
            FileKind.BLANK: "no exercise attempted",
            FileKind.SOLUTIONS: "the course's solutions",
            FileKind.UNRELATED: "no exercises",
        }.get(content.kind, content.problem)
        return f"{file.path} ({why})" if why else file.path


def _is_usable_module(name: str, path: Path) -> bool:
    if not (modules.FILE_NAME.fullmatch(name) and os.access(path, os.R_OK)):
        return False
    return path.is_file() and path.stat().st_size <= modules.MAX_BYTES


def _base_folder(group: FileGroup) -> str:
    return group.folder.path if group.folder else posixpath.dirname(group.name)


def _file_list_note(heading: str, paths: list[str], base: str) -> tuple[Incident, ...]:
    """Return a note that names the files. If they are many, it counts them by folder."""
    if not paths:
        return ()
    names = shown = sorted(path.removeprefix(f"{base}/") for path in paths)
    if len(names) > _MAX_NAMES_IN_NOTE:
        shared = posixpath.dirname(os.path.commonprefix(names))
        relative = (name.removeprefix(f"{shared}/").partition("/") for name in names)
        counts = Counter(first + slash for first, slash, _ in relative)
        # The largest folders come first, so that a cut list accounts for most of the files.
        shown = [f"{name} ({n} files)" if n > 1 else name for name, n in counts.most_common()]
    if len(shown) > _MAX_NAMES_IN_NOTE:
        kept = _MAX_NAMES_IN_NOTE - 1
        shown = [*shown[:kept], f"and {len(shown) - kept} more"]
    text = f"{heading}: {', '.join(shown)}" if heading else ", ".join(shown)
    return (Incident(text, source="" if shown == names else "\n".join(names)),)


def _with_unique_names(found: list[Submission]) -> Iterator[Submission]:
    """Number repeated names, since a zip file may hold two members of one name."""
    counts: Counter[str] = Counter()
    for each in found:
        counts[each.name] += 1
        repeat = counts[each.name]
        yield each if repeat == 1 else replace(each, name=f"{each.name} (duplicate {repeat})")
