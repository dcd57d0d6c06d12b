"""Makes downloads for the grader's tests. A download is a dict of file contents by path."""

import io
import json
import warnings
import zipfile
from types import SimpleNamespace

from firstkernel import course
from firstkernel.grading import submissions
from firstkernel.grading.records import Assignment, Limits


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
