"""Finds the submissions in what a teacher downloaded. Every file ends in a row or in a note."""

import os
import posixpath
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from firstkernel.grading import listing, modules, platforms, senders
from firstkernel.grading.contents import Contents, Kind
from firstkernel.grading.listing import File, Folder
from firstkernel.grading.records import Assignment, Incident, Submission
from firstkernel.grading.senders import Parcel
from firstkernel.judging import ChapterId

_MOST_NAMED = 20


@dataclass(frozen=True)
class Found:
    submissions: list[Submission]
    #: The names of what is nobody's submission, and has no row.
    set_aside: list[str]


def find(place: Path, assignment: Assignment, leave_out: Collection[Path] = ()) -> Found:
    """Read a folder, a zip file or one notebook. Zip files are unpacked only while this runs."""
    with tempfile.TemporaryDirectory(prefix="unpacked-", ignore_cleanup_errors=True) as scratch:
        root = listing.tree(place, Path(scratch), leave_out)
        contents = Contents(root, assignment.exercises)
        neighbors = dict(_neighbors(root, contents))
        if [file.place for file in root.files] == [place]:
            neighbors[root.files[0]] = _beside_on_disk(place)
        sorter = _Sorter(contents, assignment.chapters, neighbors)
        parcels = list(senders.parcels(root, contents))
        found = [each for parcel in parcels for each in sorter.submissions(parcel)]
    found.sort(key=lambda submission: (submission.name.casefold(), submission.name))
    aside = [p.name for p in parcels if p.is_nobodys and not p.name.endswith(listing.MANIFEST)]
    return Found(list(_distinct(found)), aside)


def _neighbors(folder: Folder, contents: Contents) -> Iterator[tuple[File, dict[str, File]]]:
    """Yield each notebook, and the .py files beside and below it under the names it knows."""
    scripts = [file for file in folder.files if file.name.endswith(".py")]
    for entry in folder.entries:
        if isinstance(entry, Folder):
            yield from _neighbors(entry, contents)
        elif contents[entry].code and entry not in contents.ours:
            names = {file.path.removeprefix(folder.below("")): file for file in scripts}
            sender = platforms.sender(entry.name)
            own = (name for name in names if platforms.sender(name) == sender)
            yield entry, {platforms.as_sent(name): names[name] for name in own}


def _beside_on_disk(notebook: Path) -> dict[str, File]:
    """For a notebook that is graded alone, as when one student's mark is checked again."""
    places = [*notebook.parent.glob("*.py"), *notebook.parent.glob("*/*.py")]
    names = (place.relative_to(notebook.parent).as_posix() for place in places)
    return {name: File(name, notebook.parent / name) for name in names}


class _Sorter:
    def __init__(
        self,
        contents: Contents,
        asked: tuple[ChapterId, ...],
        neighbors: dict[File, dict[str, File]],
    ) -> None:
        self._contents, self._asked = contents, set(asked)
        self._modules: dict[File, dict[str, bytes]] = {}
        self._imported: dict[File, set[File]] = {}
        for notebook, beside in neighbors.items():
            usable = {
                name: file.place
                for name, file in beside.items()
                if file.place and modules.FILE_NAME.fullmatch(name) and _is_small(file.place)
            }
            self._modules[notebook] = modules.needed(contents[notebook].code.values(), usable)
            self._imported[notebook] = {beside[name] for name in self._modules[notebook]}
        self._all_imported = set().union(*self._imported.values())

    def submissions(self, parcel: Parcel) -> list[Submission]:
        if parcel.is_nobodys or (parcel.files and self._all_imported.issuperset(parcel.files)):
            return []
        chosen = self._chosen(parcel.files)
        if not chosen:
            return [self._without_work(parcel)]
        first, *others = map(self._submission, chosen)
        told = set(chosen).union(*(self._imported.get(file, ()) for file in chosen))
        notes = self._notes([file for file in parcel.files if file not in told], parcel)
        return [replace(first, notes=first.notes + notes), *others]

    def _chosen(self, files: list[File]) -> list[File]:
        """Return the files that get a row: the work that was asked for, or the next best."""

        def of(*kinds: Kind) -> list[File]:
            return [file for file in files if self._contents[file].kind in kinds]

        def asked(among: list[File]) -> list[File]:
            return [file for file in among if self._asked & set(self._contents[file].chapters)]

        def own(among: list[File]) -> list[File]:
            return [file for file in among if file not in self._contents.ours]

        work, broken = own(of(Kind.WORK)), own(of(Kind.BROKEN))
        best = asked(work) or asked(of(Kind.WORK, Kind.BLANK)) or work
        if best or broken:
            return best + broken
        if idle := of(Kind.WORK, Kind.BLANK, Kind.UNRELATED):
            return own(idle) or (idle if len(idle) == 1 else [])
        return of(Kind.SOLUTIONS)

    def _submission(self, file: File) -> Submission:
        content, files = self._contents[file], self._modules.get(file, {})
        names = [each.path for each in self._imported.get(file, ())]
        notes = _note("run with the notebook", names, posixpath.dirname(file.path))
        is_solutions = content.kind is Kind.SOLUTIONS
        return Submission(file.path, content.code, content.problem, files, is_solutions, notes)

    def _without_work(self, parcel: Parcel) -> Submission:
        if any(self._contents[file].kind is not Kind.OTHER for file in parcel.files):
            problem = "no exercise was attempted in any of its notebooks"
            return Submission(parcel.name, problem=problem, notes=self._notes(parcel.files, parcel))
        if parcel.folder is None and len(parcel.files) == 1:
            (file,) = parcel.files
            suffix = posixpath.splitext(file.name)[1]
            what = f"a {suffix} file, and no notebook" if suffix else "no notebook"
            problem = self._contents[file].problem or f"this is {what}: ask for the .ipynb"
            return Submission(parcel.name, problem=problem)
        held = _note("", list(map(self._described, parcel.files)), _base(parcel))
        holder = "the folder" if parcel.folder else "what was sent"
        problem = f"{holder} has no notebook (it holds {held[0].what if held else 'nothing'})"
        rest = [replace(note, what="the feedback lists its files") for note in held if note.source]
        return Submission(parcel.name, problem=problem, notes=tuple(rest))

    def _notes(self, files: list[File], parcel: Parcel) -> tuple[Incident, ...]:
        files = [file for file in files if file.name != listing.MANIFEST]
        ours = [file.path for file in files if file in self._contents.ours]
        theirs = [self._described(file) for file in files if file not in self._contents.ours]
        return (
            *_note("also sent, and not marked", theirs, _base(parcel)),
            *_note("course files with no attempt in them, not marked", ours, _base(parcel)),
        )

    def _described(self, file: File) -> str:
        content = self._contents[file]
        why = {
            Kind.WORK: f"chapter {' and '.join(map(str, content.chapters))}",
            Kind.BLANK: "no exercise attempted",
            Kind.SOLUTIONS: "the course's solutions",
            Kind.UNRELATED: "no exercises",
        }.get(content.kind, content.problem)
        return f"{file.path} ({why})" if why else file.path


def _is_small(place: Path) -> bool:
    return (
        os.access(place, os.R_OK) and place.is_file() and place.stat().st_size <= modules.MAX_BYTES
    )


def _base(parcel: Parcel) -> str:
    return parcel.folder.path if parcel.folder else posixpath.dirname(parcel.name)


def _note(heading: str, paths: list[str], base: str) -> tuple[Incident, ...]:
    """Name the files. If they are many, count each folder's, and keep the list for the page."""
    if not paths:
        return ()
    names = shown = sorted(path.removeprefix(f"{base}/") for path in paths)
    if len(names) > _MOST_NAMED:
        shared = posixpath.dirname(os.path.commonprefix(names))
        below = (name.removeprefix(f"{shared}/").partition("/") for name in names)
        counts = Counter(first + slash for first, slash, _ in below)
        # The fullest first, so that a cut list accounts for most of the files.
        shown = [f"{name} ({n} files)" if n > 1 else name for name, n in counts.most_common()]
    if len(shown) > _MOST_NAMED:
        shown = [*shown[: _MOST_NAMED - 1], f"and {len(shown) - _MOST_NAMED + 1} more"]
    text = f"{heading}: {', '.join(shown)}" if heading else ", ".join(shown)
    return (Incident(text, source="" if shown == names else "\n".join(names)),)


def _distinct(found: list[Submission]) -> Iterator[Submission]:
    """A zip file may hold two members of one name."""
    times: Counter[str] = Counter()
    for each in found:
        times[each.name] += 1
        repeat = times[each.name]
        yield each if repeat == 1 else replace(each, name=f"{each.name} (duplicate {repeat})")
