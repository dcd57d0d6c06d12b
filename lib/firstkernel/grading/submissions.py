"""Finds the submissions in what a teacher downloaded. Every file gets a row or is in a note."""

import os
import posixpath
import tempfile
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from firstkernel.course.working_copy import MANIFEST
from firstkernel.grading import contents, filenames, listing, matching, modules, platforms
from firstkernel.grading.listing import File, FileKind, Folder
from firstkernel.grading.records import Assignment, Incident, Platform, Student, Submission
from firstkernel.grading.roster import Roster
from firstkernel.grading.senders import FileGroup, group_by_sender
from firstkernel.judging import ChapterId

_MAX_NAMES_IN_NOTE = 20


def find(
    source: Path,
    assignment: Assignment,
    excluded: Collection[Path] = (),
    roster: Roster | None = None,
    attempt: str = "latest",
) -> tuple[list[Submission], list[str]]:
    """Return the submissions in a folder, a zip file or a notebook, and the names of the rest.

    The rest are the files and folders that no student sent. Zip files are unpacked only meanwhile.
    With a roster, each student has one submission, the "latest", "first" or "best" `attempt`.
    """
    found, asked = [], set(assignment.chapters)
    with tempfile.TemporaryDirectory(prefix="unpacked-", ignore_cleanup_errors=True) as scratch:
        root = nearby = listing.tree(source, Path(scratch), excluded)
        if [file.disk_path for file in root.files] == [source]:
            nearby = Folder("", [*root.entries, *modules.on_disk(source.parent)])
        platforms.identify(nearby)
        contents.classify(root, assignment.exercises)
        modules.find_imports(nearby.files)
        imported = {module for file in root.files for module in file.imports.values()}
        groups = list(group_by_sender(root))
        owned: dict[Student, list[File]] = {}
        unmatched: dict[File, str] = {}
        if students := roster.students if roster else _gradescope_students(root):
            platform = roster.platform if roster else None
            owned, unmatched = matching.match(root.files, students, platform)
            groups = [replace(g, files=[f for f in g.files if f in unmatched]) for g in groups]
            groups = [group for group in groups if group.files]
        for group in groups:
            if not (group.has_no_sender or (group.files and imported.issuperset(group.files))):
                why = unmatched[group.files[0]] if unmatched else ""
                found += [replace(each, unmatched=why) for each in _submissions(group, asked)]
        of_students = [
            _student_submission(student, files, asked, attempt)
            for student, files in owned.items()
            if files or not student.is_test
        ]
    found.sort(key=lambda submission: (submission.name.casefold(), submission.name))
    counts: Counter[str] = Counter()
    for submission in found:  # A zip file may hold two members of one name.
        counts[submission.name] += 1
        if counts[submission.name] > 1:
            submission.name += f" (duplicate {counts[submission.name]})"
    set_aside = [g.name for g in groups if g.has_no_sender and not g.name.endswith(MANIFEST)]
    return of_students + found, set_aside


def _gradescope_students(root: Folder) -> list[Student]:
    senders = (
        f.sender for f in root.files if f.sender and f.sender.platform is Platform.GRADESCOPE
    )
    students = {student.label: student for sender in senders for student in sender.students}
    return [students[label] for label in sorted(students)]


def _student_submission(
    student: Student, files: list[File], asked: set[ChapterId], attempt: str
) -> Submission:
    """Choose among all that a student sent. Notebooks whose order is unknown are all run."""
    if not files:
        return Submission("", problem="sent nothing", student=student)
    folder = posixpath.commonpath([file.path for file in files])
    group = FileGroup(folder or files[0].path, files)
    notebooks = _choose_notebooks(files, asked)
    notebooks = [file for file in notebooks if file.code] or notebooks[:1]
    if not notebooks:
        return replace(_submission_without_work(group), student=student)

    def order(file: File) -> tuple:
        # Files that came in one attempt have no order, whatever they are called.
        is_dated = file.sender and file.sender.time
        return file.arrival, [] if is_dated else filenames.copy_numbers(file.name)

    chosen: dict[File, tuple[ChapterId, ...]] = {}
    for chapter in sorted({chapter for file in notebooks for chapter in file.chapters}, key=str):
        holders = sorted((f for f in notebooks if chapter in f.chapters), key=order, reverse=True)
        is_ordered = _is_ordered(holders)
        wanted = order(holders[-1 if attempt == "first" else 0])
        for file in holders:
            if attempt == "best" or not is_ordered or order(file) == wanted:
                chosen[file] = (*chosen.get(file, ()), chapter)
    chosen = chosen or {notebooks[0]: ()}
    used = set(chosen).union(*(file.imports.values() for file in chosen))
    notes = _notes_on_unmarked([file for file in files if file not in used], group)
    found = [replace(_submission(f), student=student, chapters=chosen[f]) for f in chosen]
    for each in found:
        each.notes += notes
    return replace(found[0], alternatives=found[1:])


def _is_ordered(files: list[File]) -> bool:
    """Return whether a platform dated or numbered each, or they are numbered copies of one file."""
    is_dated = all(file.sender and (file.sender.time or file.sender.file_id) for file in files)
    names = {(f.sender and f.sender.attempt, filenames.original(f.as_sent)) for f in files}
    return is_dated or len(names) == 1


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
    details = is_solutions, notes, file.chapters, file.sender
    return Submission(file.path, file.code, file.problem, files, *details, prose=file.prose)


def _submission_without_work(group: FileGroup) -> Submission:
    notes = []
    if any(file.kind is not FileKind.OTHER for file in group.files):
        problem = "no exercise was attempted in any of its notebooks"
        notes = _notes_on_unmarked(group.files, group)
    elif group.folder is None and len(group.files) == 1:
        (file,) = group.files
        suffix = posixpath.splitext(file.name)[1]
        description = f"a {suffix} file, and no notebook" if suffix else "no notebook"
        problem = file.problem or f"this is {description}: ask for the .ipynb"
    else:
        held = _file_list_note("", list(map(_describe, group.files)), _base_folder(group))
        holder = "the folder" if group.folder else "what was sent"
        listed = held[0].description if held else "nothing"
        problem = f"{holder} has no notebook (it holds {listed})"
        notes = [
            Incident("the feedback lists its files", source=n.source) for n in held if n.source
        ]
    sender = max(group.files, key=lambda file: file.arrival).sender if group.files else None
    return Submission(group.name, problem=problem, notes=notes, sender=sender)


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
        FileKind.WORK: " and ".join(f"chapter {c}" for c in file.chapters if isinstance(c, int)),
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
