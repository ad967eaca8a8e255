"""From timestamps to time steps."""

from statistics import median

_SETTLING_GAPS = 9
_SHORTEST, _LONGEST = 0.1, 30.0


class Clock:
    """Measures time in nominal frames, whose length is the median of the first few gaps.

    >>> clock = Clock()
    >>> [clock.step(time) for time in (0.1, 0.2, 0.3, 0.6, None)]
    [1.0, 1.0, 1.0, 3.0, 1.0]
    """

    def __init__(self) -> None:
        self._last: float | None = None
        self._gaps: list[float] = []

    def step(self, time: float | None) -> float:
        """The time since the last call. It is 1 where a stamp is missing or does not advance."""
        last, self._last = self._last, time
        if time is None or last is None or time <= last:
            return 1.0
        if len(self._gaps) < _SETTLING_GAPS:
            self._gaps.append(time - last)
        # Stamps are often rounded to milliseconds, which must not pass for an uneven rate.
        step = (time - last) / median(self._gaps)
        return 1.0 if abs(step - 1) < 0.07 else round(min(max(step, _SHORTEST), _LONGEST), 3)
