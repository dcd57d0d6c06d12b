"""Writes the emulator's feature table into docs/emulator.md: python -m tools.feature_table"""

import textwrap
from itertools import groupby

from firstkernel.emulator import FEATURES
from tools.course import ROOT

PAGE = ROOT / "docs" / "emulator.md"
_MARKER = "<!-- Written by python -m tools.feature_table -->\n"
_VERDICTS = {
    "runs": "Runs",
    "refused": "No GPU compiles it",
    "beyond": "Unsupported in the emulator",
}


def updated_page() -> str:
    """The page, with everything after the marker replaced by lists of the features."""
    lines = []
    for status, rows in groupby(FEATURES, key=lambda row: row.status):
        lines.append(f"\n**{_VERDICTS[status]}:**\n")
        for library, group in groupby(rows, key=lambda row: row.library or "Python"):
            names = ", ".join(f"`{name}`" for row in group for name in row.members.split())
            lines.append(
                textwrap.fill(
                    f"- {library}: {names}", 120, subsequent_indent="  ", break_on_hyphens=False
                )
            )
    text = PAGE.read_text(encoding="utf-8")
    return text[: text.index(_MARKER)] + _MARKER + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8", newline="\n")
