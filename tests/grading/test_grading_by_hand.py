"""Marks given by hand, and runs on the wrong exercises."""

import csv
import zipfile
from pathlib import Path

import pytest
from handed_in import PDF, below, notebook, put, scoring, stand_in_runner, table

from firstkernel.cli import main
from firstkernel.course import CHAPTERS
from firstkernel.grading import runner
from firstkernel.grading.records import Grade, Verdict

HOMEWORK = '''"""Lab 2"""
from firstkernel.homework import prediction, written_answer

prediction("count", "Count", task="How many?", answers={"n": 3}, points=2)
written_answer("why", "Why?", task="Explain.", points=3)
'''
ROSTER = """Student,ID,SIS Login ID,Section,Lab 1 (70),Lab 2 (71)
Points Possible,,,,5,10
"Ruiz, Ana",4711,aruiz,A,5,
李伟,4712,wli,A,5,
"Paz, Cy",4713,cy,A,5,
"""
ANA, WEI = "ruizana_4711_815023_hw.ipynb", "李伟_4712_815024_hw.ipynb"
ESSAY = '=1+1, <b>"so"</b>; é\n- second line'
BY_HAND = Path("g-by-hand.csv")


def answering(text):
    return notebook('my_count = {"n": 3}', f'my_why = r"""\n{text}\n"""')


@pytest.fixture
def grade(tmp_path, monkeypatch):
    monkeypatch.chdir(put(tmp_path, {"hw.py": HOMEWORK.encode(), "roster.csv": ROSTER.encode()}))
    put(tmp_path, below("class", {ANA: answering(ESSAY), WEI: answering("Because.")}))

    def run(*flags, roster=True, status=0):
        flags += ("--roster", "roster.csv") * roster
        assert main(["grade", "class", "--exercises", "hw.py", "--out", "g.csv", *flags]) == status
        return [row["score"] for row in table("g.csv")] if Path("g.csv").exists() else None

    return run


@pytest.fixture
def quick(grade, monkeypatch):
    """As `grade`, with no notebook run."""

    async def stand_in(submission, assignment):
        if not submission.code:
            return await stand_in_runner(submission, assignment)
        count, why = submission.code.values()
        verdicts = {
            "count": Verdict(True, "passed", source=count, points=2),
            "why": Verdict(False, "to be marked", points=None, text=why.split('"""')[1].strip()),
        }
        return Grade(submission, assignment.chapters, verdicts)

    monkeypatch.setattr(runner, "grade", stand_in)
    return grade


def type_in(*typed, added=(), encoding="utf-8-sig", delimiter=","):
    rows = table(BY_HAND)
    for row, cells in zip(rows, typed, strict=False):
        row |= cells
    with BY_HAND.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows([*rows, *added])


def uploaded():
    return {row["ID"]: row["Lab 2 (71)"] for row in table("g-upload.csv") if row["ID"]}


def test_a_written_answer_from_the_notebook_to_the_upload(grade, capsys):
    assert grade() == ["2", "2", ""]
    assert "Written answers to mark: 2" in capsys.readouterr().err
    assert uploaded() == {} and not zipfile.ZipFile("g-feedback.zip").namelist()
    assert table(BY_HAND)[0]["answer"] == "'" + ESSAY.replace("- s", "'- s")
    type_in({"points": "1.5", "comment": "Say <i>why</i>."})
    assert grade() == ["3.5", "2", ""]
    assert uploaded() == {"4711": "7"}
    page = zipfile.ZipFile("g-feedback.zip").read("ruizana_4711_815023_feedback.html").decode()
    assert "marked by hand, 1.5 of 3" in page and "passed, 2 of 2" in page
    assert "Say &lt;i&gt;why" in page and "=1+1, &lt;b&gt;" in page and "Because" not in page


@pytest.mark.parametrize("roster", [True, False])
@pytest.mark.parametrize(
    ("encoding", "delimiter", "points"), [("cp1252", ";", "2,5"), ("utf-16", "\t", " 2.50")]
)
def test_marks_outlast_a_spreadsheets_way_of_saving(quick, roster, encoding, delimiter, points):
    quick(roster=roster)
    typed = {"points": points, "comment": "- très bien", "my notes": "ask"}, {"points": "1"}
    type_in(*typed, encoding=encoding, delimiter=delimiter)
    for _ in range(2):
        assert quick(roster=roster)[:2] == ["4.5", "3"]
    assert "ask" in BY_HAND.read_text("utf-8")
    assert "</b> - très bien" in Path(table("g.csv")[0]["feedback"]).read_text("utf-8")


def test_a_rerun_leaves_the_file_alone_if_it_has_nothing_to_add(quick):
    quick()
    before = BY_HAND.stat().st_ino
    quick()
    assert BY_HAND.stat().st_ino == before


def test_a_mark_outlasts_absence_a_new_file_name_and_a_roster(quick, capsys):
    quick(roster=False)
    type_in({"points": "3"})
    work = Path("class", ANA).rename("away")
    quick(roster=False)
    assert f"not used: {ANA}, why (not in this run)" in capsys.readouterr().err
    work.rename("class/ruizana_LATE_4711_815099_hw-1.ipynb")
    assert quick(roster=False) == ["5", "2"]
    assert quick() == ["5", "2", ""]


def test_a_changed_answer_is_marked_again_and_the_old_mark_is_kept(quick):
    quick()
    type_in({"points": "3"})
    put(Path("class"), {ANA: answering("Something else.")})
    assert quick()[0] == "2" and uploaded() == {}
    old, new, _ = table(BY_HAND)
    assert (old["points"], old["status"]) == ("3", "not used: the answer has changed")
    assert (new["points"], new["answer"]) == ("", "Something else.")
    type_in({}, {"points": "1"})
    assert quick()[0] == "3"
    put(Path("class"), {ANA: answering(ESSAY)})
    assert quick()[0] == "5"


def test_an_added_row_overrides_any_mark_until_the_answer_changes(quick, capsys):
    quick()
    added = [("aruiz", "count", "0.5"), ("Paz, Cy", "why", "3"), ("4712", "why", "1")]
    columns = "student", "exercise", "points"
    type_in({"points": "0"}, added=[dict(zip(columns, row, strict=True)) for row in added])
    for _ in range(2):
        assert quick() == ["0.5", "3", "3"]
    assert uploaded() == {"4711": "1", "4712": "6", "4713": "6"}
    put(Path("class"), {ANA: answering(ESSAY).replace(b"3}", b"1 + 2}")})
    assert quick()[0] == "2"
    assert "Ruiz, Ana (4711), count (the answer has changed)" in capsys.readouterr().err


def test_what_is_typed_during_a_run_is_kept(quick, monkeypatch):
    quick()

    async def typing(submission, assignment, run=runner.grade):
        type_in({"points": "3"})
        return await run(submission, assignment)

    monkeypatch.setattr(runner, "grade", typing)
    put(Path("class"), {"pazcy_4713_815025_hw.ipynb": answering("Late.")})
    quick()
    assert [row["points"] for row in table(BY_HAND)] == ["", "3", ""]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("4711,count,good", "from 0 to 2, not 'good'"),
        ("4711,count,2.5", "from 0 to 2"),
        ("4711,count,-1", "from 0 to 2"),
        ("4711,count,nan", "from 0 to 2"),
        ("4711,cuont,1", "no exercise 'cuont'"),
        ("Ana,count,1", "'Ana' matches nobody"),
        ("aruiz,why,1", "an earlier row also marks why"),
    ],
)
def test_a_bad_entry_stops_the_run(quick, capsys, row, said):
    BY_HAND.write_text(text := f"Student,Exercise,Points\n4711,why,2\n{row}\n")
    assert quick(status=2) is None
    message = capsys.readouterr().err
    assert "g-by-hand.csv, row 3: " in message and said in message
    assert BY_HAND.read_text() == text


def test_a_waiting_answer_does_not_count_against_a_threshold(quick):
    assert quick("--fail-under", "100", roster=False) == ["2", "2"]


OTHER = HOMEWORK.replace("Lab 2", "Lab 3").replace('"why"', '"how"')
SAME_NAME = HOMEWORK.replace('"count"', '"vector_add"')


@pytest.mark.parametrize(
    ("handed_out", "flags", "said"),
    [
        (HOMEWORK, [], "Add --exercises FILE"),
        (SAME_NAME, [], "Add --exercises FILE"),
        (SAME_NAME, ["--chapter", "4"], "Add --exercises FILE"),
        (OTHER, ["--exercises", "hw.py"], 'have how, which "Lab 2" lacks'),
        (None, ["--exercises", "hw.py"], "Leave out --exercises"),
        (None, ["--exercises", "same.py"], "Leave out --exercises"),
        (None, ["--chapter", "3"], "most notebooks are chapter 4"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("kind", [[], ["--exam"]], ids=["homework", "exam"])
def test_the_wrong_exercises_mark_nobody(
    tmp_path, monkeypatch, capsys, handed_out, flags, said, kind
):
    files = {"hw.py": HOMEWORK.encode(), "same.py": SAME_NAME.encode(), "grades.csv": b"earlier"}
    monkeypatch.chdir(put(tmp_path, files | {"class/bo.pdf": PDF}))
    work = CHAPTERS[4].notebook
    if handed_out:
        Path("given.py").write_text(handed_out)
        assert main(["handout", "given.py", *kind]) == 0
        work = Path("given.ipynb")
    put(tmp_path, {"class/ana.ipynb": work.read_bytes()})
    assert main(["grade", "class", *flags]) == 2
    assert said in capsys.readouterr().err
    assert [path.read_bytes() for path in Path().glob("grades*")] == [b"earlier"]


def test_one_students_wrong_notebook_does_not_stop_the_class(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "grade", stand_in_runner)
    handout = notebook("from firstkernel.homework import load_checks")
    monkeypatch.chdir(put(tmp_path, {"ana.ipynb": scoring(5), "bo.ipynb": handout}))
    assert main(["grade", "."]) == 0
    assert [row["score"] for row in table("grades.csv")] == ["5", "0"]
