"""A clock for time limits, which stops while the process is suspended or the machine sleeps."""

from time import monotonic

#: A longer gap between two readings is treated as a suspension, and counts as this much.
LONGEST_STEP_SECONDS = 0.5


class AwakeClock:
    """Counts the time in which this process was running. Read it several times a second."""

    def __init__(self) -> None:
        self._seconds, self._read_at = 0.0, monotonic()

    def seconds(self) -> float:
        before, self._read_at = self._read_at, monotonic()
        self._seconds += min(self._read_at - before, LONGEST_STEP_SECONDS)
        return self._seconds
