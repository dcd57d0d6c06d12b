"""Turns the emulator's counters into a report with advice, and estimates a card's time.

`report` joins `advice` (what to change), `words` (the counts as phrases) and `page` (text and HTML
layout). `estimating` is the performance model behind `estimate`, which also ranks the advice.
"""

from firstkernel.profiling.report import Profiler, Report, profiling

__all__ = ["Profiler", "Report", "profiling"]
