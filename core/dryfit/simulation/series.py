"""A value that changes in steps."""

from bisect import bisect_right
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Series(Generic[Value]):
    def __init__(self) -> None:
        self.times_s: list[float] = []
        self.values: list[Value] = []

    def set(self, now_s: float, value: Value) -> None:
        if self.times_s and self.times_s[-1] == now_s:
            del self.times_s[-1], self.values[-1]
        if not self.values or self.values[-1] != value:
            self.times_s.append(now_s)
            self.values.append(value)

    def at(self, time_s: float, default: Value) -> Value:
        position = bisect_right(self.times_s, time_s)
        return self.values[position - 1] if position else default
