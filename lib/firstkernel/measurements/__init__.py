"""Timings for the chapters: live on a GPU, and from a recording of a real card without one."""

from firstkernel.measurements.figures import Measurement
from firstkernel.measurements.files import MeasurementError, Recording, load
from firstkernel.measurements.live import measure, save

__all__ = ["Measurement", "MeasurementError", "Recording", "load", "measure", "save"]
