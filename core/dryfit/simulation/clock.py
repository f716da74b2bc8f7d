"""Simulated time: one heap of calls, ordered by time, turn and arrival."""

from collections.abc import Callable
from enum import IntEnum
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import Generic, ParamSpec

Arguments = ParamSpec("Arguments")


class Turn(IntEnum):
    """Who acts first within one instant."""

    SCRIPT = 0
    CLOUD = 1
    KUBELET = 2
    WORKLOADS = 3
    SCHEDULER = 4
    TERMINATION = 5
    PROVISIONER = 6
    DISRUPTION = 7


class Clock:
    def __init__(self) -> None:
        self.now_s = 0.0
        self._latest_turn = Turn.SCRIPT  # that this instant has reached
        self._calls: list[tuple[float, Turn, int, Callable[[], object]]] = []
        self._arrivals = count()

    @property
    def next_s(self) -> float:
        return self._calls[0][0] if self._calls else inf

    def at(self, time_s: float, turn: Turn, call: Callable[[], object]) -> None:
        heappush(self._calls, (time_s if time_s > self.now_s else self.now_s, turn, next(self._arrivals), call))

    def step(self) -> None:
        time_s, turn, _, call = heappop(self._calls)
        if time_s != self.now_s or turn > self._latest_turn:
            self._latest_turn = turn
        self.now_s = time_s
        call()

    def next_on_grid(self, origin_s: float, period_s: float, turn: Turn) -> float:
        """When a loop that slept through its idle ticks would have ticked next."""
        tick_s = next_on_grid(origin_s, period_s, self.now_s)
        return tick_s + period_s if tick_s == self.now_s and self._latest_turn >= turn else tick_s


class Alarm:
    """A call that is due at one time at most, however often it is asked for."""

    __slots__ = ("_call", "_clock", "_turn", "due_s")

    def __init__(self, clock: Clock, turn: Turn, call: Callable[[], object]) -> None:
        self._clock = clock
        self._turn = turn
        self._call = call
        self.due_s = inf

    def soon(self) -> None:
        """Schedules the call for this instant, at its turn."""
        if self._clock.now_s < self.due_s:
            self.set(self._clock.now_s)

    def by(self, time_s: float) -> None:
        """Schedules the call for no later than that time."""
        if time_s < self.due_s:
            self.set(time_s)

    def set(self, time_s: float) -> None:
        """Schedules the call for exactly that time; never, if it is infinite."""
        self.due_s = max(time_s, self._clock.now_s)
        if time_s < inf:
            self._clock.at(time_s, self._turn, self._ring)

    def _ring(self) -> None:
        if self.due_s == self._clock.now_s:
            self.due_s = inf
            self._call()


class Signal(Generic[Arguments]):
    """Tells listeners of a change. They should only take note and set an alarm, not act in the middle of it.

    A signal that is sent for every pod calls its `listeners` itself, in a third of the time that `emit` takes.
    """

    __slots__ = ("listeners",)

    def __init__(self) -> None:
        self.listeners: list[Callable[Arguments, object]] = []

    def listen(self, listener: Callable[Arguments, object]) -> None:
        self.listeners.append(listener)

    def emit(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        for listener in self.listeners:
            listener(*args, **kwargs)


def next_on_grid(origin_s: float, period_s: float, earliest_s: float) -> float:
    """The first of origin + period, origin + 2 periods, ... that is no earlier than `earliest_s`."""
    if earliest_s == inf:
        return inf
    return origin_s + period_s * max(1, -((origin_s - earliest_s) // period_s))
