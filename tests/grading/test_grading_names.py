"""A right answer keeps its marks, whatever a platform or a browser did to its files' names."""

import unicodedata

import pytest
from handed_in import PDF, WORK, find, notebook, put, row_texts

IMPORTING = notebook("from kernels import my_vector_add")
BRIGHTSPACE = "4711-88 - Ana Ruiz - Mar 1, 2026 930 AM"
PREFIXES = [
    "ruizana_4711_81502#_",
    "ruizana_LATE_4711_81502#_",
    "ruizana_7_3#_",
    "ruiz_ana_7_3#_",
    "_4711_81502#_",
    "team_1_4711_81502#_",
    "team1_LATE_12_34#_",
    "शर्माराम_4711_81502#_",
    "ọ̀ṣúnadé_7_3#_",
    unicodedata.normalize("NFD", "müllerzoë_4711_81502#_"),
    "anon_aB3xZ_7702#_",
    "LATE_anon_12345_7#_",
    "Ana Ruiz_501_assignsubmission_file_",
    "Ana Ruiz_501_assignsubmission_file/",
    "Ana Ruiz_501_assignsubmission_file_/",
    "Default group_assignsubmission_file_",
    "Week_2_a_ruiz_attempt_2026-03-01-09-30-00_",
    f"{BRIGHTSPACE} - ",
    f"{BRIGHTSPACE}/",
    "4711-88 - Ana Ruiz- Mar 1, 2026 1130 PM - ",
    "4711-88 - Team 2 - Ana Ruiz-Paz - 1 maart 2026 0930 - ",
]


def imported(folder, files):
    return [each.files for each in find(put(folder, files)).submissions if each.code]


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("name", ["hw-1.ipynb", "04_vector_add.ipynb"])
def test_a_module_is_found_behind_any_prefix_and_is_nobody_elses(tmp_path, prefix, name):
    files = {prefix.replace("#", "3") + name: IMPORTING}
    files[prefix.replace("#", "4") + "kernels-1.py"] = b"hers"
    files |= {"libo_4712_900001_kernels.py": b"his", "龍_4713_900002_hw.ipynb": IMPORTING}
    assert imported(tmp_path, files) == [{"kernels.py": b"hers"}, {}]


@pytest.mark.parametrize(
    "name",
    [
        *(f"kernels{end}.py" for end in ["-1", "-12-1", " (1)", "(2)", " (1)-3", " 2", "-Copy1"]),
        *(f"kernels{end}" for end in [" - Copy (2).py", " copy.py", ".py.txt", ".py (1)", ".PY"]),
        "kernels-0b5e7c1a-1111-4222-8333-a4b5c6d7e8f9.py",
    ],
)
def test_a_copy_of_a_module_is_imported_under_its_first_name(tmp_path, name):
    files = {"ana/hw.ipynb": IMPORTING, f"ana/{name}": b"hers", "ana/kernels2.py": b"other"}
    assert imported(tmp_path, files) == [{"kernels.py": b"hers"}]
    assert find(tmp_path / "ana/hw.ipynb").submissions[0].files == {"kernels.py": b"hers"}


@pytest.mark.parametrize(
    ("used", "other"),
    [
        ("kernels.py", "kernels (1).py"),
        ("kernels (10).py", "kernels (9).py"),
        ("a_4711_815029_kernels-1.py", "a_4711_815021_kernels.py"),
    ],
)
def test_of_two_copies_the_one_that_was_meant_is_used(tmp_path, used, other):
    name = "a_4711_815025_" * used.startswith("a_") + "hw.ipynb"
    files = {f"ana/{name}": IMPORTING, f"ana/{used}": b"used", f"ana/{other}": b"other"}
    assert imported(tmp_path, files) == [{"kernels.py": b"used"}]


@pytest.mark.parametrize("separator", [" - ", "/"])
def test_each_attempt_has_its_own_module_or_the_one_sent_after_it(tmp_path, separator):
    first, second, third = (BRIGHTSPACE.replace("1,", f"{day},") + separator for day in "123")
    files = {f"{first}hw.ipynb": IMPORTING, f"{first}kernels.py": b"1"}
    files |= {f"{second}hw.ipynb": IMPORTING, f"{second}kernels.py": b"2"}
    files |= {f"{third}kernels.py": b"3"}
    assert imported(tmp_path, files) == [{"kernels.py": b"1"}, {"kernels.py": b"3"}]


def test_a_students_own_numbers_are_not_taken_for_canvass(tmp_path):
    files = {"ana/lab_1_2_final.ipynb": IMPORTING, "ana/kernels.py": b"hers"}
    assert imported(tmp_path / "a", files) == [{"kernels.py": b"hers"}]
    files = {"lab_1_2_ana.ipynb": WORK, "lab_1_2_bo.ipynb": WORK, "lab_1_2_cy.pdf": PDF}
    assert list(row_texts(put(tmp_path / "b", files))) == list(files)
