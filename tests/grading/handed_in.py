"""Makes downloads for the grader's tests. A download is a dict of file contents by path."""

import csv
import io
import json
import re
import warnings
import zipfile
from types import SimpleNamespace

from firstkernel import course
from firstkernel.grading import submissions
from firstkernel.grading.records import Assignment, Grade, Incident, Limits, Verdict


def notebook(*sources):
    return json.dumps({"cells": [{"cell_type": "code", "source": s} for s in sources]}).encode()


WORK = notebook("def my_vector_add(out, a, b, n): pass")
PDF = b"%PDF-1.7"


def zipped(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items() if isinstance(files, dict) else files:
            archive.writestr(name, content)
    return data.getvalue()


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).mkdir() if name.endswith("/") else (folder / name).write_bytes(content)
    return folder


def below(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def find(place, *chapters):
    found, set_aside = submissions.find(place, Assignment(course.exercises(), chapters, Limits()))
    return SimpleNamespace(submissions=found, set_aside=set_aside)


def row_texts(place, *chapters):
    """Return all that each row will say before its notebook is run, by the row's name."""
    return {
        each.name: " | ".join(filter(None, [each.problem, *map(str, each.notes)]))
        for each in find(place, *chapters).submissions
    }


def scoring(points):
    """A notebook of chapter 4, for which `stand_in_runner` gives this many of its 5 points."""
    return notebook("def my_vector_add(out, a, b, n): pass", f"score = {points}")


async def stand_in_runner(submission, assignment):
    """Replaces `runner.grade`, for tests of what happens before and after a notebook's run."""
    found = re.search(r"score = (\w+)", "\n".join(submission.code.values()))
    if not found:
        why = Incident(submission.problem or "no exercises")
        return Grade(submission, assignment.chapters, incidents=[why])
    if found[1] == "crash":
        raise OSError("the disk failed")
    verdicts = {}
    for chapter in assignment.chapters or submission.chapters:
        for n, item in enumerate(assignment.exercises.of_chapters([chapter])):
            passed = n < int(found[1]) and chapter in submission.chapters
            verdicts[item.name] = Verdict(passed, "checked", source=found[0], points=int(passed))
    return Grade(submission, assignment.chapters or submission.chapters, verdicts)


def table(path, **options):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **options))
