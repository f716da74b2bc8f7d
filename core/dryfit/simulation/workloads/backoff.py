"""When a controller that was refused tries again."""

from math import ceil, inf

_MOST_DOUBLINGS = 32


class Backoff:
    """A work queue's rate limiter: each failure doubles the wait, but never puts off a try that is already due."""

    def __init__(self, first_s: float, longest_s: float) -> None:
        self._first_s, self._longest_s = first_s, longest_s
        self.failures = 0
        self.due_s = inf

    def fail(self, now_s: float) -> None:
        self.catch_up(now_s)
        self.due_s = min(self.due_s if self.due_s > now_s else inf, now_s + self._wait_s())
        self.failures += 1

    def reset(self) -> None:
        self.failures, self.due_s = 0, inf

    def catch_up(self, now_s: float) -> None:
        """Counts the tries before now, which were not played because they could only fail."""
        while self.due_s < now_s:
            wait_s = self._wait_s()
            tries = ceil((now_s - self.due_s) / wait_s) if wait_s == self._longest_s else 1
            self.due_s += tries * wait_s
            self.failures += tries

    def _wait_s(self) -> float:
        return min(self._first_s * (1 << min(self.failures, _MOST_DOUBLINGS)), self._longest_s)
