"""Run the chapters' timing cells on this machine's GPU, and save the figures in a file."""

import argparse
from pathlib import Path

from firstkernel.cli import measuring
from firstkernel.course import CHAPTERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    measuring.add_file_arguments(parser, "my_card.json")


def run(args: argparse.Namespace) -> int:
    no_gpu_advice = "Without a GPU, the chapters show a recording."
    return measuring.run_on_gpu("measure", args, _save, no_gpu_advice)


def _save(path: Path) -> str:
    from firstkernel.measurements import files, notebooks

    recording = notebooks.record(chapter.notebook for chapter in CHAPTERS if chapter.timed)
    files.write(path, recording)
    return f"Saved {len(recording)} measurements of {recording.machine['card']} in {path}."
