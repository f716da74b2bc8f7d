"""Patterns: the ways of filling one node. A pattern is a row of counts, one for each item."""

from dataclasses import dataclass, replace

import numpy as np

from dryfit.catalog.columns import Floats, Ints, Mask
from dryfit.packing.optimum.menu import Menu


@dataclass(frozen=True)
class Problem:
    menu: Menu
    conflicts: Mask  # [item, item]: never on one node

    def restricted(self, items: Ints, most: Ints) -> "Problem":
        fitting = np.minimum(self.menu.fitting[:, items], most)
        menu = replace(self.menu, needs=self.menu.needs[items], fitting=fitting)
        return Problem(menu, self.conflicts[np.ix_(items, items)])

    def cheapest_kinds(self, patterns: Ints) -> Ints:
        """Kinds are in order of price, so it is the first that holds each."""
        menu = self.menu
        loads = np.einsum("pi,ir->pr", patterns, menu.needs)
        holds = (loads[:, None, :] <= menu.room).all(axis=2)
        for row, pattern in zip(holds, patterns, strict=True):
            used = pattern.nonzero()[0]
            row &= (menu.fitting[:, used] >= pattern[used]).all(axis=1)
        return np.asarray(holds.argmax(axis=1))


def valuable_patterns(problem: Problem, kinds: Ints, values: Floats, random: np.random.Generator) -> Ints:
    """For all the kinds at once, a greedy knapsack: next comes the pod worth most for the room that it takes."""
    menu = problem.menu
    room, left = menu.room[kinds].astype(np.float64), menu.fitting[kinds].copy()
    patterns = np.zeros_like(left)
    # Each search weighs the resources and the pods a little differently.
    power = random.choice([1.5, 2.0, 3.0, 6.0])
    worth = (values + 1e-9) * random.normal(1, 0.02, left.shape)
    rows = np.arange(len(kinds))
    while len(rows):
        shares = menu.needs / np.maximum(room[rows, None, :], 1e-9)
        size = (np.minimum(shares, 2) ** power).sum(axis=2) ** (1 / power)
        score = np.where((left[rows] > 0) & (shares <= 1).all(axis=2), worth[rows] / size, -1)
        best = score.argmax(axis=1)
        goes_on = score[np.arange(len(rows)), best] >= 0
        rows, best = rows[goes_on], best[goes_on]
        patterns[rows, best] += 1
        left[rows, best] -= 1
        left[rows] *= ~problem.conflicts[best]
        room[rows] -= menu.needs[best]
    return patterns


def every_pattern(problem: Problem, at_most: int) -> tuple[Ints, Ints] | None:
    """All kinds with all their patterns that have no room for one more pod; None if that takes too many steps."""
    menu = problem.menu
    kinds, found = [], []
    for kind, (room, fitting) in enumerate(zip(menu.room, menu.fitting, strict=True)):
        patterns = np.zeros((1, len(fitting)), dtype=np.int64)
        for item in fitting.nonzero()[0]:
            patterns = np.repeat(patterns, fitting[item] + 1, axis=0)
            patterns[:, item] = np.resize(np.arange(fitting[item] + 1), len(patterns))
            clashes = (patterns[:, item] > 0) & patterns[:, problem.conflicts[item]].any(axis=1)
            patterns = patterns[(np.einsum("pi,ir->pr", patterns, menu.needs) <= room).all(axis=1) & ~clashes]
            if (at_most := at_most - len(patterns)) < 0:
                return None
        left = room - np.einsum("pi,ir->pr", patterns, menu.needs)
        barred = np.einsum("pi,ij->pj", patterns > 0, problem.conflicts)
        could_grow = (patterns < fitting) & (menu.needs <= left[:, None, :]).all(axis=2) & ~barred
        found.append(patterns[~could_grow.any(axis=1)])
        kinds += [kind] * len(found[-1])
    return np.array(kinds), np.concatenate(found)
