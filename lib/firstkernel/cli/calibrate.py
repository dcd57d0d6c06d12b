"""Measure this machine's GPU for `estimate`, and save its constants in a file."""

import argparse
from pathlib import Path

from firstkernel.cli import measuring


def add_arguments(parser: argparse.ArgumentParser) -> None:
    measuring.add_file_arguments(parser, "my_gpu.json")


def run(args: argparse.Namespace) -> int:
    from firstkernel.profiling.estimating.cards import SHIPPED

    no_gpu_advice = f"Without a GPU, estimate for an {' or '.join(SHIPPED)}."
    return measuring.run_on_gpu("calibrate", args, _save, no_gpu_advice)


def _save(path: Path) -> str:
    from firstkernel import cuda_check
    from firstkernel.measurements import MeasurementError, machine
    from firstkernel.profiling.estimating import calibration, cards

    with cuda_check():
        card = calibration.calibrate(calibration.query_device())
    try:
        cards.write(path, card, machine.describe())
    except OSError as error:
        raise MeasurementError(
            f"can't write {path}: {error.strerror}.\nFix: choose another folder."
        ) from None
    return f"Saved the {card.name}. Use it with estimate(kernel, card={str(path)!r})."
