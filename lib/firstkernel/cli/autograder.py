"""`firstkernel autograder`: packs a homework or a chapter, and this package, for Gradescope."""

import argparse
import hashlib
import io
import json
import tempfile
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import firstkernel
from firstkernel import course
from firstkernel.cli import CommandError, assignments
from firstkernel.grading import modules
from firstkernel.grading.listing import File
from firstkernel.grading.records import Assignment, Limits
from firstkernel.homework.task import HomeworkError
from firstkernel.notebook import writing

_PACKAGE = Path(firstkernel.__file__).parent
_SCRIPTS = ("setup.sh", "run_autograder")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("file", nargs="?", type=Path, metavar="FILE", help="your exercises, NAME.py")
    what.add_argument(
        "--chapter", type=int, action="append", metavar="N", help="or a chapter's exercises"
    )
    parser.add_argument("--exam", action="store_true", help="hide results until you publish them")
    parser.add_argument("--out", type=Path, metavar="ZIP", help="default: NAME-autograder.zip")


def run(args: argparse.Namespace) -> None:
    named_after = args.file or Path("-".join(map(str, ["chapter", *args.chapter])))
    out = args.out or named_after.parent / f"{named_after.stem}-autograder.zip"
    if out.suffix != ".zip":
        raise CommandError(f"--out must name a zip file, such as autograder.zip, not {out}.")
    if out.exists() and not _is_untouched(out):
        raise CommandError(
            f"{out} holds somebody's work.\nFix: move it, or choose another with --out."
        )
    try:
        sources = _homework_files(args.file) if args.file else {}
        assignment = _verify(args, sources)
        settings = {"homework": args.file and args.file.name, "chapters": args.chapter}
        files = _package_files() | {f"homework/{name}": data for name, data in sources.items()}
        files["settings.json"] = json.dumps(settings | {"exam": args.exam}).encode()
        files["requirements.txt"] = _requirements(sources).encode()
        saved = writing.save(out, _zipped(files))
    except OSError as error:
        raise CommandError(f"can't use {error.filename or out} ({error.strerror}).") from None
    items = assignment.exercises.of_chapters(assignment.chapters)
    by_hand = [f"{item.title} ({item.points:g})" for item in items if item.kind == "explain"]
    points = sum(item.points for item in items if item.kind != "explain")
    print(f"Wrote {saved}. It holds the solutions, so keep it to yourself.")
    print(f"On Gradescope, set the autograder's points to {points:g}, and test it.")
    if by_hand:
        print(f"Enable manual grading, with a question for each of: {', '.join(by_hand)}.")
    when = "when you publish the grades" if args.exam else "at once. --exam hides them"
    print(f"Students see their results {when}.")


def _homework_files(path: Path) -> dict[str, bytes]:
    """Return the teacher's file, and the .py files beside it that it imports."""
    data = path.read_bytes()
    teachers = File(path.name, code={1: data.decode(errors="replace")}, as_sent=path.name)
    modules.find_imports([teachers, *modules.on_disk(path.parent)])
    return {name: file.read() for name, file in teachers.imports.items()} | {path.name: data}


def _verify(args: argparse.Namespace, sources: dict[str, bytes]) -> Assignment:
    """Check a homework with only the files that Gradescope will have."""
    if args.chapter:
        return assignments.of_chapters(args.chapter, Limits())
    with tempfile.TemporaryDirectory() as scratch:
        for name, data in sources.items():
            writing.write_atomically(Path(scratch, name), data, make_folders=True)
        file = Path(scratch, args.file.name)
        try:
            return assignments.of_homework(file, Limits(), Path(scratch), print)[1]
        except HomeworkError as error:
            lacks_file = isinstance(error.__context__, FileNotFoundError)
            fix = "\nFix: only .py files are packed, so put the data in your file." * lacks_file
            raise CommandError(f"no autograder was made. {error}{fix}") from None


def _package_files() -> dict[str, bytes]:
    """Return the scripts, and the package as its wheel lays it out."""
    paths = {
        f"lib/firstkernel/{path.relative_to(_PACKAGE).as_posix()}": path
        for path in _PACKAGE.rglob("*")
        if "__pycache__" not in path.relative_to(_PACKAGE).parts
    }
    for name in course.course_files(solutions=True):
        paths[f"lib/firstkernel/notebooks/{name}"] = course.notebooks_folder() / name
    files = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
    for name in _SCRIPTS:  # A checkout on Windows may have CRLF, which bash can't read.
        files[name] = files[f"lib/firstkernel/cli/gradescope/{name}"].replace(b"\r\n", b"\n")
    return files


def _requirements(sources: dict[str, bytes]) -> str:
    """Return what this package needs, and the installed libraries that the teacher imports."""
    if (_PACKAGE / "notebooks").is_dir():
        lines = [line for line in metadata.requires("firstkernel") or [] if "extra ==" not in line]
    else:  # A checkout's installed metadata may be missing, or out of date.
        project = course.notebooks_folder().with_name("pyproject.toml").read_text(encoding="utf-8")
        lines = tomllib.loads(project)["project"]["dependencies"]
    text = b"\n".join(sources.values()).decode(errors="replace")
    imported = {name.removesuffix(".py").partition("/")[0] for name, _ in modules.imports(text)}
    providers = metadata.packages_distributions()
    # The emulator stands in for Numba.
    libraries = {d for name in imported - {"firstkernel", "numba"} for d in providers.get(name, ())}
    return "\n".join([*lines, *sorted(libraries), ""])


def _zipped(files: dict[str, bytes]) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name in sorted(files):
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # Unix, or the permissions would be ignored
            member.external_attr = (0o100755 if name in _SCRIPTS else 0o100644) << 16
            archive.writestr(member, files[name], zipfile.ZIP_DEFLATED)
        archive.comment = _digest(archive)
    return data.getvalue()


def _digest(archive: zipfile.ZipFile) -> bytes:
    members = [(member.filename, member.CRC) for member in archive.infolist()]
    return hashlib.sha256(ascii(members).encode()).hexdigest().encode()


def _is_untouched(path: Path) -> bool:
    """Return True if the file is an autograder as this command wrote it, and so safe to replace."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _digest(archive)
    except (OSError, zipfile.BadZipFile):
        return False
