"""Finds the students of a roster whom a file belongs to. It never picks one of two that fit."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable

from firstkernel.grading.listing import File
from firstkernel.grading.records import Platform, Sender, Student

#: A shorter number in a file's name may well be a week or a year.
_MIN_ID_DIGITS = 5


def match(
    files: Iterable[File], students: Collection[Student], platform: Platform | None
) -> tuple[dict[Student, list[File]], dict[File, str]]:
    """Return each student's files, and for every other file why it is nobody's."""
    index = _StudentIndex(students)
    owned: dict[Student, list[File]] = {student: [] for student in students}
    unmatched = {}
    for file in files:
        for fits in index.of_sender(file, platform) or [index.of_path(file.path)]:
            if len(fits) == 1:
                owned[fits[0]].append(file)
            else:
                names = " and ".join(student.label for student in fits)
                unmatched[file] = f"it matches {names or 'nobody'} on the roster"
    for student, theirs in owned.items():
        senders = {file.sender for file in theirs if file.sender}
        accounts = {(s.platform, s.account) for s in senders if s.platform != Platform.GRADESCOPE}
        if len(accounts) > len({platform for platform, _ in accounts}):
            unmatched |= dict.fromkeys(theirs, f"two senders match {student.label} on the roster")
            theirs.clear()
    return owned, unmatched


def words(text: str) -> list[str]:
    """Split a name into words, without case, punctuation or Latin accents."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in plain).split()


class _StudentIndex:
    def __init__(self, students: Collection[Student]) -> None:
        self._by_id: dict[str, list[Student]] = defaultdict(list)
        self._by_name: dict[str, list[Student]] = defaultdict(list)
        self._by_group: dict[str, list[Student]] = defaultdict(list)
        self._by_main_id = {student.id: student for student in students}
        for student in students:
            ids = {student.id, *student.other_ids}
            for key in {_key(each) for each in ids | {each.partition("@")[0] for each in ids}}:
                self._by_id[key].append(student)
            name = words(student.name)  # The family name may come first or last.
            for key in {"".join(name[n:] + name[:n]) for n in range(len(name))}:
                self._by_name[key].append(student)
            self._by_group[_key(student.group)].append(student)
        for table in (self._by_id, self._by_group):
            table.pop("", None)

    def of_sender(self, file: File, platform: Platform | None) -> list[list[Student]]:
        """Return the students that fit, for each person who sent it."""
        sender = file.sender
        if sender is None:
            return []
        if sender.platform == platform and platform in (Platform.CANVAS, Platform.MOODLE):
            return self._of_account(file, sender)
        if sender.platform is Platform.BLACKBOARD:  # The username follows the assignment's title.
            parts = sender.account.split("_")
            ends = (self._by_id.get(_key("_".join(parts[n:]))) for n in range(1, len(parts)))
            return [next(filter(None, ends), [])]
        fits = [self._of_person(person, sender.platform) for person in sender.students]
        # A name such as lab_1_2_ana.ipynb only looks like one of Canvas's.
        return fits if any(fits) or sender.platform is not Platform.CANVAS else []

    def _of_account(self, file: File, sender: Sender) -> list[list[Student]]:
        """Go by the number that the download and the roster share, since one platform made both."""
        own, name = self._by_main_id.get(sender.account), _key(sender.students[0].name)
        # Moodle numbers its groups apart from its participants.
        if self._by_group and not (own and _key(own.name) in name):
            members = self._by_group.get(name, [])
            is_one_group = len({member.group for member in members}) == 1
            return [[member] for member in members] if is_one_group else [members]
        # In team_12_13_32_hw.ipynb, the student's id may be the first number or the second.
        other = self._by_main_id.get(str(sender.file_id))
        has_third = re.match(r"[1-9]\d*_", file.as_sent.rpartition("/")[2])
        if own and other and has_third and own not in self._by_name.get(name, []):
            return [[own, other]]
        return [[own] if own else []]

    def _of_person(self, person: Student, platform: Platform) -> list[Student]:
        ids = [*person.other_ids, person.id]  # An email address is the surest.
        by_id = next(filter(None, (self._by_id.get(_key(each)) for each in ids)), [])
        if platform is Platform.GRADESCOPE and by_id:
            return by_id
        # The other platforms' numbers are their own, and a roster's may equal one by chance.
        by_name = self._mentioned(words(person.name), is_whole=True)
        return [student for student in by_name if student in by_id] or by_name

    def of_path(self, path: str) -> list[Student]:
        """Go by the outermost folder or file that is named after anybody."""
        parts = (re.sub(r"(?i)\.(ipynb|zip|py|pdf)$", "", part) for part in path.split("/"))
        return next(filter(None, (self._mentioned(words(part)) for part in parts)), [])

    def _mentioned(self, text: list[str], is_whole: bool = False) -> list[Student]:
        """Return those whose name or id is in the text, unless another's covers more of it.

        With `is_whole`, a name must be the whole text, numbers apart: Ana Ruiz is not Ana Ruiz Paz.
        """
        covered: dict[Student, set[int]] = defaultdict(set)
        certain = set()
        letters = {n for n, word in enumerate(text) if not any(map(str.isdigit, word))}
        for start in range(len(text)):
            for stop in range(start + 1, len(text) + 1):
                key, span = "".join(text[start:stop]), set(range(start, stop))
                is_short = key.isdigit() and len(key) < _MIN_ID_DIGITS and len(span) < len(text)
                for student in self._by_name.get(key, []):
                    covered[student] |= span
                    certain |= {student} if letters <= span or not is_whole else set()
                for student in self._by_id.get(_key(key), []):
                    covered[student] |= span
                    # Such a sender's first word may be a username, or just a given name.
                    is_word = is_whole and span <= letters and not letters <= span
                    certain |= set() if is_short or is_word else {student}
        certain |= {each for each in covered if is_whole and letters and letters <= covered[each]}
        fits = {student: span for student, span in covered.items() if student in certain}
        return [each for each in fits if not any(fits[each] < span for span in fits.values())]


def _key(text: str) -> str:
    """Reduce an id to its letters and digits. A spreadsheet drops leading zeros."""
    return "".join(words(text)).lstrip("0")
