"""Finds the submissions in what a teacher downloaded. Every file gets a row or is in a note."""

import os
import posixpath
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from firstkernel.course.working_copy import MANIFEST
from firstkernel.grading import contents, filenames, listing, modules
from firstkernel.grading.listing import File, FileKind, Folder
from firstkernel.grading.records import Assignment, Incident, Submission
from firstkernel.grading.senders import FileGroup, group_by_sender
from firstkernel.judging import ChapterId

_MAX_NAMES_IN_NOTE = 20


def find(
    source: Path, assignment: Assignment, excluded: Collection[Path] = ()
) -> tuple[list[Submission], list[str]]:
    """Return the submissions in a folder, a zip file or a notebook, and the names of the rest.

    The rest are the files and folders that no student sent. Zip files are unpacked only meanwhile.
    """
    found = []
    with tempfile.TemporaryDirectory(prefix="unpacked-", ignore_cleanup_errors=True) as scratch:
        root = listing.tree(source, Path(scratch), excluded)
        contents.classify(root, assignment.exercises)
        _find_imports(root)
        if [file.disk_path for file in root.files] == [source]:
            root.files[0].imports = modules.needed(root.files[0], _modules_on_disk(source.parent))
        imported = {module for file in root.files for module in file.imports.values()}
        groups = list(group_by_sender(root))
        for group in groups:
            if not (group.has_no_sender or (group.files and imported.issuperset(group.files))):
                found += _submissions(group, set(assignment.chapters))
    found.sort(key=lambda submission: (submission.name.casefold(), submission.name))
    counts: Counter[str] = Counter()
    for submission in found:  # A zip file may hold two members of one name.
        counts[submission.name] += 1
        if counts[submission.name] > 1:
            submission.name += f" (duplicate {counts[submission.name]})"
    return found, [g.name for g in groups if g.has_no_sender and not g.name.endswith(MANIFEST)]


def _find_imports(folder: Folder) -> None:
    """Set each notebook's `imports`, from its sender's .py files beside and below it."""
    scripts: dict[str, dict[str, File]] = defaultdict(dict)
    for file in folder.files:
        if file.name.endswith(".py"):
            sender, name = filenames.split_sender(file.path.removeprefix(folder.child_path("")))
            scripts[sender][name] = file
    for entry in folder.entries:
        if isinstance(entry, Folder):
            _find_imports(entry)
        elif not entry.is_course_file:
            entry.imports = modules.needed(entry, scripts[entry.sender])


def _modules_on_disk(folder: Path) -> dict[str, File]:
    """Return the .py files near a single notebook that is graded without its folder."""
    paths = [*folder.glob("*.py"), *folder.glob("*/*.py")]
    names = (disk_path.relative_to(folder).as_posix() for disk_path in paths)
    return {name: File(name, folder / name) for name in names}


def _submissions(group: FileGroup, asked: set[ChapterId]) -> list[Submission]:
    """Return one student's submissions. The first has the notes on the student's other files."""
    chosen = _choose_notebooks(group.files, asked)
    if not chosen:
        return [_submission_without_work(group)]
    found = list(map(_submission, chosen))
    used = set(chosen).union(*(file.imports.values() for file in chosen))
    found[0].notes += _notes_on_unmarked([f for f in group.files if f not in used], group)
    return found


def _choose_notebooks(files: list[File], asked: set[ChapterId]) -> list[File]:
    """Return the files that get a row: the work that was asked for, or the next best."""

    def of_kind(*kinds: FileKind) -> list[File]:
        return [file for file in files if file.kind in kinds]

    def wanted(among: list[File]) -> list[File]:
        return [file for file in among if asked & set(file.chapters)]

    def own(among: list[File]) -> list[File]:
        return [file for file in among if not file.is_course_file]

    work, broken = own(of_kind(FileKind.WORK)), own(of_kind(FileKind.BROKEN))
    best = wanted(work) or wanted(of_kind(FileKind.WORK, FileKind.BLANK)) or work
    if best or broken:
        return best + broken
    if unattempted := of_kind(FileKind.WORK, FileKind.BLANK, FileKind.UNRELATED):
        return own(unattempted) or (unattempted if len(unattempted) == 1 else [])
    return of_kind(FileKind.SOLUTIONS)


def _submission(file: File) -> Submission:
    files = {name: module.read() for name, module in file.imports.items()}
    paths = [module.path for module in file.imports.values()]
    notes = _file_list_note("run with the notebook", paths, posixpath.dirname(file.path))
    is_solutions = file.kind is FileKind.SOLUTIONS
    return Submission(file.path, file.code, file.problem, files, is_solutions, notes)


def _submission_without_work(group: FileGroup) -> Submission:
    if any(file.kind is not FileKind.OTHER for file in group.files):
        problem = "no exercise was attempted in any of its notebooks"
        return Submission(group.name, problem=problem, notes=_notes_on_unmarked(group.files, group))
    if group.folder is None and len(group.files) == 1:
        (file,) = group.files
        suffix = posixpath.splitext(file.name)[1]
        description = f"a {suffix} file, and no notebook" if suffix else "no notebook"
        problem = file.problem or f"this is {description}: ask for the .ipynb"
        return Submission(group.name, problem=problem)
    held = _file_list_note("", list(map(_describe, group.files)), _base_folder(group))
    holder = "the folder" if group.folder else "what was sent"
    problem = f"{holder} has no notebook (it holds {held[0].description if held else 'nothing'})"
    notes = [Incident("the feedback lists its files", source=n.source) for n in held if n.source]
    return Submission(group.name, problem=problem, notes=notes)


def _notes_on_unmarked(files: list[File], group: FileGroup) -> list[Incident]:
    files, base = [file for file in files if file.name != MANIFEST], _base_folder(group)
    extras = [_describe(file) for file in files if not file.is_course_file]
    untouched = [file.path for file in files if file.is_course_file]
    return [
        *_file_list_note("also sent, and not marked", extras, base),
        *_file_list_note("course files with no attempt in them, not marked", untouched, base),
    ]


def _describe(file: File) -> str:
    why = {
        FileKind.WORK: f"chapter {' and '.join(map(str, file.chapters))}",
        FileKind.BLANK: "no exercise attempted",
        FileKind.SOLUTIONS: "the course's solutions",
        FileKind.UNRELATED: "no exercises",
    }.get(file.kind, file.problem)
    return f"{file.path} ({why})" if why else file.path


def _base_folder(group: FileGroup) -> str:
    return group.folder.path if group.folder else posixpath.dirname(group.name)


def _file_list_note(heading: str, paths: list[str], base: str) -> list[Incident]:
    """Return a note that names the files. If they are many, it counts them by folder."""
    if not paths:
        return []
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
    return [Incident(text, source="" if shown == names else "\n".join(names))]
