"""Writes the emulator's table of names into its page: python -m tools.feature_table"""

import re

from firstkernel.emulator import FEATURES
from tools.course import ROOT

PAGE = ROOT / "docs" / "emulator.md"
_TABLE = re.compile(r"(?m)^\| in a kernel \|.*\n(?:\|.*\n)*")
_VERDICTS = {"runs": "runs", "refused": "no GPU compiles it", "beyond": "beyond the emulator"}


def updated_page() -> str:
    rows = ["| in a kernel | of | names |", "|---|---|---|"]
    for row in FEATURES:
        names = ", ".join(f"`{member}`" for member in row.members.split())
        rows.append(f"| {_VERDICTS[row.status]} | {row.library or 'Python'} | {names} |")
    return _TABLE.sub(lambda _: "\n".join(rows) + "\n", PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8", newline="\n")
