"""Builds the course as a static website, which runs every chapter in the reader's browser."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from firstkernel.course import course_files
from firstkernel.notebook.writing import Backup
from tools.course import NOTEBOOKS, ROOT
from tools.site import LITE, SiteError, book, bundle, links, lite, publishing, serving

#: In the checkout, and not beside the site, where a web server or a repository might publish it.
BACKUP_FOLDER = ROOT / "_site-earlier"


def build(
    out: Path, *, solutions: bool = False, pyodide: Path | None = None, include: Sequence[Path] = ()
) -> None:
    """Build the site in a temporary folder, and publish it to `out` once it is complete."""
    publishing.check_folder(out)
    included = _by_published_name(include)
    if pyodide:
        lite.check_distribution(pyodide)
        if out.is_relative_to(pyodide):
            raise SiteError(f"{out} is inside {pyodide}.\nFix: give --out a folder elsewhere.")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        site = scratch / "site"
        book.build(site, scratch / "book", solutions=solutions)
        lite.build(site / LITE, scratch / "lite", included, solutions=solutions, pyodide=pyodide)
        bundle.wheel(site, solutions=solutions)
        if problems := links.problems(site):
            raise SiteError("\n".join([*problems, "Fix: correct these in the pages' sources."]))
        (site / ".nojekyll").touch()  # or GitHub Pages hides the folders that start with _
        publishing.publish(site, out, backup := Backup(out, BACKUP_FOLDER))
    if backup.folder:
        print(f"Files that were replaced or withdrawn, and may be yours, are in {backup.folder}.")
    if unpublished := _unpublished_files(included):
        print(f"Not published, since --include does not name them: {', '.join(unpublished)}")


def _by_published_name(include: Sequence[Path]) -> dict[str, Path]:
    """Map each file's published name to its path, and refuse a name that is used twice.

    A file below notebooks/ keeps its relative path. Any other goes in the top folder.
    """
    named: dict[str, Path] = {}
    for path in include:
        if not path.is_file():
            raise SiteError(f"{path} is not a file.\nFix: give --include each file to publish.")
        name = path.relative_to(NOTEBOOKS if path.is_relative_to(NOTEBOOKS) else path.parent)
        existing = NOTEBOOKS / name if name.as_posix() in course_files(solutions=True) else path
        if named.setdefault(name.as_posix(), existing) != path:
            raise SiteError(f"the site would have two files named {name}.\nFix: rename {path}.")
    return named


def _unpublished_files(included: dict[str, Path]) -> list[str]:
    """Return the files in notebooks/ that are neither the course's nor given to --include."""
    names = (path.relative_to(NOTEBOOKS) for path in NOTEBOOKS.rglob("*") if path.is_file())
    ignored = (".", "__pycache__", "build")
    found = {
        name.as_posix() for name in names if not any(p.startswith(ignored) for p in name.parts)
    }
    return sorted(found - {*course_files(solutions=True), *included})


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python run.py site", description=__doc__)
    parser.add_argument(
        "--out", type=Path, default=ROOT / "_site", metavar="DIR", help="default: _site"
    )
    parser.add_argument("--solutions", action="store_true", help="include the worked solutions")
    parser.add_argument(
        "--pyodide",
        type=Path,
        metavar="DIR",
        help="bundle this unpacked Pyodide distribution, for a room with no internet",
    )
    parser.add_argument(
        "--include",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="also publish these files, such as a handout, in JupyterLite's list",
    )
    parser.add_argument(
        "--serve",
        type=int,
        nargs="?",
        const=8000,
        metavar="PORT",
        help="then serve the site until Ctrl-C (default port: 8000)",
    )
    parser.add_argument(
        "--host", help=f"serve on this address, not {serving.LOCALHOST}: 0.0.0.0 admits a classroom"
    )
    args = parser.parse_args(argv)
    if args.host and args.serve is None:
        parser.error("--host needs --serve")
    include = [path.expanduser().resolve() for path in args.include]
    out = args.out.expanduser().resolve()
    pyodide = args.pyodide and args.pyodide.expanduser().resolve()
    build_site = partial(build, out, solutions=args.solutions, pyodide=pyodide, include=include)
    try:
        if args.serve is None:
            build_site()
            print(f"The site is built, in {out}. To see it, add --serve.")
            return 0
        host = args.host or serving.LOCALHOST
        with serving.listen(out, host, args.serve) as server:  # a busy port fails before the build
            build_site()
            name = "YOUR-ADDRESS" if host == "0.0.0.0" else host
            print(f"Open http://{name}:{server.server_port}/ (Ctrl-C stops it)", flush=True)
            with suppress(KeyboardInterrupt):
                server.serve_forever()
    except (SiteError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
