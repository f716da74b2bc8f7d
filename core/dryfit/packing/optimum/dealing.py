"""Dealing pods onto the whole nodes of the fluid solution."""

from collections.abc import Iterator

import numpy as np

from dryfit.catalog.columns import Ints
from dryfit.packing.optimum.fluid import Fluid
from dryfit.packing.optimum.patterns import Problem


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
