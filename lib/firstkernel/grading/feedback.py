"""Makes a submission's feedback page, in HTML. All that a student wrote goes through `escape`."""

import base64
import os
import re
from functools import cache
from html import escape

from firstkernel.grading import reading
from firstkernel.grading.records import BY_HAND, SOLUTIONS_NOTE, Grade, Incident, Verdict
from firstkernel.judging import ChapterId, Exercise, ExerciseSet

_MAX_SHOWN = 10_000
_LONGEST_NAME = 120
_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Feedback on {name}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 52em; margin: 2em auto;
       padding: 0 1em; overflow-wrap: anywhere; }}
h1 {{ font-size: 1.5em; }}
h2 {{ font-size: 1.2em; margin-top: 1.5em; }}
h3 {{ font-size: 1em; margin: 0; }}
section {{ border-left: 5px solid #D55E00; padding: 0.3em 1em; margin: 1em 0; }}
section.passed {{ border-color: #0072B2; }}
section.partial {{ border-color: #E69F00; }}
section p {{ white-space: pre-wrap; margin: 0.4em 0; }}
pre {{ background: #f4f4f4; padding: 0.7em; overflow-x: auto; }}
img {{ max-width: 100%; }}
</style>
<h1>Feedback on {name}</h1>
{body}
</html>
"""


def page_names(submissions: list[str]) -> list[str]:
    """Return a file name for each, legal on any system and distinct even if case is ignored."""
    names, taken = [], set()
    common_folder = "".join(os.path.commonprefix(submissions).rpartition("/")[:2])
    for submission in submissions:
        if len(submission.encode()) > _LONGEST_NAME:  # Drop the folder that all names share.
            submission = submission.removeprefix(common_folder)
        stem = re.sub(r"(?i)\.ipynb$", "", submission).replace("/", "--")
        stem = re.sub(r"[^\w-]+", "_", stem).lstrip("-_")
        stem = stem.removesuffix("_") if submission.endswith(")") else stem
        stem = stem.encode()[:_LONGEST_NAME].decode(errors="ignore") or "submission"
        if re.fullmatch(r"(?i)con|prn|aux|nul|com\d|lpt\d", stem):  # Reserved names on Windows.
            stem += "_"
        name, number = stem, 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        names.append(f"{name}.html")
    return names


def page(grade: Grade, exercises: ExerciseSet) -> str:
    by_hand = any(verdict.summary == BY_HAND for verdict in grade.verdicts.values())
    has_points = bool(exercises.title) or by_hand
    if grade.is_solutions:
        advice = f"{SOLUTIONS_NOTE}. Hand in the chapter that you worked in."
        parts = [_incident_html(Incident(advice))]
    elif grade.verdicts and has_points:
        points = f"{grade.score:g} of {exercises.points(grade.verdicts):g}"
        waiting = f"{exercises.points(grade.waiting):g} of them are still to be marked by hand."
        parts = [f"<p><b>{points}</b> points.{f' {waiting}' if grade.waiting else ''}</p>"]
    elif grade.verdicts:
        parts = [f"<p><b>{len(grade.passed)} of {len(grade.verdicts)}</b> exercises passed.</p>"]
    else:
        parts = ["<p>No exercise could be checked.</p>"]
    for chapter in grade.chapters:
        parts.append(f"<h2>{escape(exercises.title or _chapter_title(chapter, exercises))}</h2>")
        for position, item in enumerate(exercises.of_chapters([chapter]), start=1):
            if item.name in grade.verdicts:
                number = f"{position}." if exercises.title else f"{chapter}.{position}"
                parts.append(_verdict_html(number, item, grade.verdicts[item.name], has_points))
    if incidents := grade.incidents + grade.submission.notes:
        parts.append("<h2>Notes on your submission</h2>")
        parts += map(_incident_html, incidents)
    return _PAGE.format(
        name=escape(grade.submission.name or grade.submission.label), body="\n".join(parts)
    )


@cache
def _chapter_title(chapter: ChapterId, exercises: ExerciseSet) -> str:
    """Return the chapter's title, from the heading in its notebook."""
    for path in (path for number, path in exercises.handouts if number == chapter):
        for _, text in reading.read(path.read_bytes()).texts:
            if heading := re.search(rf"(?m)^# (?:{chapter}\. )?(.+)", text):
                return f"Chapter {chapter}: {heading[1]}"
    return f"Chapter {chapter}"


def _verdict_html(number: str, exercise: Exercise, verdict: Verdict, has_points: bool) -> str:
    title = f"{number} {exercise.title} ({exercise.name}): {verdict.summary}"
    if has_points and verdict.points is not None:
        title += f", {verdict.points:g} of {exercise.points:g}"
    style, sign = ("passed", "✓") if verdict.passed else ("failed", "✗")
    if not verdict.passed and verdict.points != 0:
        style, sign = "partial", "…" if verdict.points is None else "◐"
    answer = _code_html("Your answer", verdict.source)
    if verdict.text:
        answer = f"<blockquote><p>{escape(verdict.text)}</p></blockquote>"
    if verdict.comment:
        answer += f"<p><b>Your teacher's comment:</b> {escape(verdict.comment)}</p>"
    picture = ""
    if verdict.png:
        data = base64.b64encode(verdict.png).decode()
        picture = f'<img alt="The case that failed" src="data:image/png;base64,{data}">'
    return (
        f'<section class="{style}"><h3>{sign} {escape(title)}</h3>'
        f"<p>{escape(verdict.message)}</p>{picture}{answer}</section>"
    )


def _incident_html(incident: Incident) -> str:
    text = str(incident)
    sentence = escape(text[0].upper() + text[1:])
    label = "The cell" if incident.cell else "All the files"
    return f"<section><p>{sentence}</p>{_code_html(label, incident.source)}</section>"


def _code_html(label: str, source: str) -> str:
    if not source:
        return ""
    shown = source[:_MAX_SHOWN] + ("\n..." if len(source) > _MAX_SHOWN else "")
    return f"<details><summary>{label}</summary><pre>{escape(shown)}</pre></details>"
