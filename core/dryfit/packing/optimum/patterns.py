"""Patterns: the ways of filling one node. A pattern is a row of counts, one for each item."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dryfit.catalog.columns import Floats, Ints, Mask
from dryfit.packing.optimum.fluid import Fluid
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


def dealt(problem: Problem, fluid: Fluid, counts: Ints) -> Iterator[tuple[int, Ints]]:
    """Whole nodes after the fluid solution, each pod going, largest first, to the node that it leaves least full."""
    menu, left = problem.menu, counts.copy()
    whole = np.floor(fluid.nodes + 1e-6).astype(np.int64)
    kinds = np.repeat(np.arange(len(whole)), whole)
    if not len(kinds):
        return
    patterns, room = np.zeros((len(kinds), len(counts)), dtype=np.int64), np.maximum(menu.room[kinds], 1)
    load = np.zeros_like(room)
    shares = fluid.pods * (whole / np.maximum(fluid.nodes, 1e-9))[:, None]
    # How full the fluid solution makes each kind, by resource: slack in one of them is not worth balancing.
    target = np.maximum(np.einsum("ki,ir->kr", fluid.pods, menu.needs) / np.maximum(fluid.nodes, 1e-9)[:, None], 1)
    weight = (target / np.maximum(menu.room, 1))[kinds] ** 4
    sizes = (menu.needs / menu.room.max(axis=0).clip(1)).max(axis=1)
    order = np.lexsort((-sizes, menu.fitting.max(axis=0) > 1))

    def place(item: int, nodes: Ints, wanted: int) -> None:
        need = menu.needs[item]
        nodes = nodes[~patterns[np.ix_(nodes, problem.conflicts[item].nonzero()[0])].any(axis=1)]
        caps = menu.fitting[kinds[nodes], item]
        for _ in range(min(wanted, left[item])):
            fits = (load[nodes] + need <= menu.room[kinds[nodes]]).all(axis=1) & (patterns[nodes, item] < caps)
            if not fits.any():
                return
            growth = (weight[nodes] * (2 * load[nodes] + need) / room[nodes] * need / room[nodes]).sum(axis=1)
            node = nodes[np.where(fits, growth, np.inf).argmin()]
            load[node] += need
            patterns[node, item] += 1
            left[item] -= 1

    for item in order.tolist():
        for kind in shares[:, item].nonzero()[0]:
            place(item, (kinds == kind).nonzero()[0], round(shares[kind, item]))
    for item in np.argsort(-fluid.values, kind="stable").tolist():
        place(item, (menu.fitting[kinds, item] > 0).nonzero()[0], left[item])
    yield from ((kind, pattern) for kind, pattern in zip(kinds.tolist(), patterns, strict=True) if pattern.any())
