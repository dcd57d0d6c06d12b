"""`firstkernel calibrate`: measures the constants that `estimate` needs of a card."""

import argparse

from firstkernel import cuda_check
from firstkernel.cli import CommandError, measure
from firstkernel.measurements import machine
from firstkernel.profiling.estimating import calibration, cards


def add_arguments(parser: argparse.ArgumentParser) -> None:
    measure.add_arguments(parser, "my_gpu.json")


def run(args: argparse.Namespace) -> None:
    no_gpu_advice = f"Without a GPU, estimate for an {' or '.join(cards.SHIPPED)}."
    with measure.measuring_into(args, no_gpu_advice) as path:
        with cuda_check():
            card = calibration.calibrate(calibration.query_device())
        try:
            cards.write(path, card, machine.describe())
        except OSError as error:
            why = f"can't write {path}: {error.strerror}.\nFix: choose another folder."
            raise CommandError(why) from None
    print(f"Saved the {card.name}. Use it with estimate(kernel, card={str(path)!r}).")
