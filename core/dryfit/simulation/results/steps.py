"""Stretches of time, summed into values that change in steps."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from dryfit.catalog.columns import Floats, Ints, Mask

Column = TypeVar("Column", Floats, Ints)


@dataclass(frozen=True, eq=False)
class Spans:
    """Each holds its start and not its end. One that does not start before it ends is empty."""

    from_s: Floats
    until_s: Floats

    def cut(self, until_s: Floats | float) -> "Spans":
        return Spans(self.from_s, np.minimum(self.until_s, until_s))

    def holding(self, time_s: float) -> Mask:
        return (self.from_s <= time_s) & (time_s < self.until_s)

    def lengths_s(self, end_s: float) -> Floats:
        return np.maximum(np.minimum(self.until_s, end_s) - self.from_s, 0)


class Instants:
    """The times from 0 to `end_s` at which some span starts or ends."""

    def __init__(self, spans: Iterable[Spans], end_s: float) -> None:
        edges = [_without_repeats(times_s) for each in spans for times_s in (each.from_s, each.until_s)]
        times_s = np.unique(np.concatenate([[0.0, end_s], *edges]))
        self.times_s: Floats = times_s[times_s <= end_s]
        self._positions: dict[Spans, tuple[Ints, Ints]] = {}

    def __len__(self) -> int:
        return len(self.times_s)

    def positions(self, spans: Spans) -> tuple[Ints, Ints]:
        """Of each start and each end; `len(self)` for a time that the run did not reach."""
        if spans not in self._positions:
            first = self.times_s.searchsorted(spans.from_s)
            self._positions[spans] = first, np.maximum(first, self.times_s.searchsorted(spans.until_s))
        return self._positions[spans]

    def level(self, spans: Spans, weights: Floats | None = None) -> Floats:
        """At each instant, the number or total weight of the spans that hold it."""
        rises, falls = (np.bincount(edge, weights, len(self) + 1) for edge in self.positions(spans))
        return np.cumsum(rises - falls, dtype=float)[:-1]

    def count(self, spans: Spans) -> Ints:
        return self.level(spans).astype(np.int64)


class GroupedSteps:
    """A step for each group and instant at which one of the group's spans starts or ends, by group and then time."""

    def __init__(self, instants: Instants, members: Iterable[tuple[Spans, Ints]]) -> None:
        self._instants = instants
        self._stride = len(instants) + 1
        self._order: dict[Spans, Ints] = {}
        keys = {}
        for spans, groups in members:
            first, last = instants.positions(spans)
            # Searching is several times faster for keys that are nearly in order.
            held = np.flatnonzero(first < last)
            order = self._order[spans] = held[np.argsort(groups[held], kind="stable")]
            keys[spans] = [groups[order] * self._stride + edge[order] for edge in (first, last)]
        edges = np.concatenate([_without_repeats(edge) for pair in keys.values() for edge in pair])
        edges.sort()
        steps = _without_repeats(edges)
        self._edges = {spans: [steps.searchsorted(edge) for edge in pair] for spans, pair in keys.items()}
        self._group, self._position = np.divmod(steps, self._stride)

    def level(self, spans: Spans, weights: Floats | None = None) -> Ints:
        """Every span ends within its group's steps, so each group starts from zero."""
        weights = None if weights is None else weights[self._order[spans]]
        rises, falls = (np.bincount(edge, weights, len(self._group)) for edge in self._edges[spans])
        return np.cumsum(rises - falls).astype(np.int64)

    def total(self, levels: Ints) -> Ints:
        """The sum over the groups at each instant."""
        changes = np.bincount(self._position, np.diff(levels, prepend=0), self._stride)
        return np.cumsum(changes)[:-1].astype(np.int64)

    def peaks(self, levels: Ints, groups: int) -> Ints:
        peaks = np.zeros(groups, dtype=np.int64)
        np.maximum.at(peaks, self._group, levels)
        return peaks

    def finals(self, levels: Ints, groups: int) -> Ints:
        reached = np.flatnonzero(self._position < len(self._instants))
        last = reached[np.diff(self._group[reached], append=groups) != 0]
        finals = np.zeros(groups, dtype=np.int64)
        finals[self._group[last]] = levels[last]
        return finals


def _without_repeats(values: Column) -> Column:
    """Drops each value that equals the one before it: pods come and go in batches."""
    is_new = np.ones(len(values), dtype=bool)
    is_new[1:] = values[1:] != values[:-1]
    return values[is_new]
