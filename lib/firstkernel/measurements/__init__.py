"""Timings for the chapters: live on a GPU, and from a recording of a real card without one.

live.py has `measure`, figures.py and withheld.py what it returns, and files.py the user's own files
of figures. machine.py describes the machine for those files.
"""

from firstkernel.measurements.figures import Measurement
from firstkernel.measurements.files import MeasurementError, Recording, load
from firstkernel.measurements.live import measure, save

__all__ = ["Measurement", "MeasurementError", "Recording", "load", "measure", "save"]
