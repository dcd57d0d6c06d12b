"""Removes from a cell's outputs what is specific to one machine or one run.

Recording and checking both pass outputs through here, so they agree on what is left.
"""

import copy
import re
import sysconfig

from nbformat import NotebookNode

from tools.course import ROOT

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

_ANSI = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
#: IPython heads a library's frame `File ...`, or before release 8 with its bare path.
_LIBRARY_FRAME = re.compile(r"\s*(?:File |\S+\.py in |\[\.\.\. skipping)")
_PATH_START = r"""(?<![\w<./\\:])(?:[A-Za-z]:|~|\.\.)?[/\\][^\s"'<>:]*?"""
_MACHINE_PATHS = [
    (re.compile(_PATH_START + r"ipykernel_\d+[/\\]\d+\.py"), "<cell>"),
    (re.compile(_PATH_START + r"(?:site|dist)-packages[/\\]"), ""),
    (re.compile(re.escape(sysconfig.get_path("stdlib")) + r"[/\\]"), ""),
    (re.compile(re.escape(str(ROOT)) + r"[/\\](?:lib[/\\]|notebooks[/\\])?"), ""),
]


def clean_text(text: str) -> str:
    text = _ANSI.sub("", text)
    for pattern, replacement in _MACHINE_PATHS:
        text = pattern.sub(replacement, text)
    return text


def clean_outputs(outputs: list[NotebookNode]) -> list[NotebookNode]:
    cleaned = _join_streams(copy.deepcopy(outputs))
    for output in cleaned:
        if output.output_type == "stream":
            output.text = clean_text(output.text)
        elif output.output_type == "error":
            output.evalue = clean_text(output.evalue)
            output.traceback = _without_library_frames(output.traceback)
        else:
            # Without its saved state a widget would show an error in place of its picture.
            output["data"] = {
                mime: clean_text(value) if mime.startswith("text/") else value
                for mime, value in output["data"].items()
                if mime != WIDGET_VIEW
            }
    return cleaned


def _join_streams(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Merge consecutive outputs of one stream, since timing decides where they are split."""
    joined: list[NotebookNode] = []
    for output in outputs:
        if output.output_type == "stream" and joined and joined[-1].get("name") == output.name:
            joined[-1].text += output.text
        else:
            joined.append(output)
    return joined


def _without_library_frames(traceback: list[str]) -> list[str]:
    entries = (clean_text(entry) for entry in traceback)
    return [entry for entry in entries if not _LIBRARY_FRAME.match(entry)]
