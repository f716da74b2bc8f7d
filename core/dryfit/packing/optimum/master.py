"""Choosing patterns: column generation on the linear programme, then whole nodes."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from dryfit.catalog.columns import Floats, Ints
from dryfit.packing.optimum.blocks import matrix_of
from dryfit.packing.optimum.patterns import Problem, valuable_patterns

_KINDS_PRICED = 48
_MOST_ROUNDS = 20


class Nodes(NamedTuple):
    kinds: Ints
    patterns: Ints

    def __add__(self, other: "Nodes") -> "Nodes":  # type: ignore[override]
        return Nodes(np.concatenate([self.kinds, other.kinds]), np.concatenate([self.patterns, other.patterns]))

    def take(self, which: Ints) -> "Nodes":
        return Nodes(self.kinds[which], self.patterns[which])


@dataclass(frozen=True)
class Demand:
    """Each item's count lies between `least` and `most`, and the items of a family add up to `count`'s sum."""

    count: Ints
    least: Ints
    most: Ints
    family: Ints


def generate_columns(
    problem: Problem, counts: Ints, limits_left: Floats, columns: Nodes, deadline_s: float, random: np.random.Generator
) -> Nodes:
    """Adds patterns that are worth more than they cost at the programme's prices."""
    menu = problem.menu
    promise, idle_rounds = np.full(len(menu.kinds), np.inf), 0
    for _ in range(_MOST_ROUNDS):
        scale = np.maximum(limits_left, 1)
        rows = matrix_of([[-columns.patterns.T], [(menu.limit_use[columns.kinds] / scale).T]])
        result = linprog(menu.usd_per_hour[columns.kinds], rows, np.concatenate([-counts, limits_left / scale]))
        if result.status != 0 or result.x is None:
            break
        duals = -result.ineqlin.marginals
        if idle_rounds >= 2 or time.monotonic() > deadline_s:
            break
        values = duals[: len(counts)]
        cost = menu.usd_per_hour + (menu.limit_use / scale * duals[len(counts) :]).sum(axis=1)
        promise[~menu.fitting.any(axis=1)] = -np.inf
        kinds = np.argsort(-promise, kind="stable")[: len(promise) if np.isposinf(promise).any() else _KINDS_PRICED]
        patterns = valuable_patterns(problem, kinds, values, random)
        promise[kinds] = (patterns * values).sum(axis=1) / np.maximum(cost[kinds], 1e-12)
        better = (promise[kinds] > 1.001).nonzero()[0]
        idle_rounds = 0 if len(better) else idle_rounds + 1
        columns += Nodes(kinds[better], patterns[better])
    return columns


def whole_nodes(
    problem: Problem, demand: Demand, limits_left: Floats, columns: Nodes, time_limit_s: float
) -> tuple[Nodes | None, float]:
    """The cheapest choice that was found, with surplus pods taken off, and a bound for these columns."""
    menu, items, count = problem.menu, len(demand.count), len(columns.kinds)
    scale = np.maximum(limits_left, 1)
    families = sparse.coo_array((np.ones(items), (demand.family, np.arange(items))))
    totals = np.bincount(demand.family, demand.count)
    matrix = matrix_of(
        [
            [columns.patterns.T, -sparse.eye_array(items)],
            [None, families],
            [(menu.limit_use[columns.kinds] / scale).T, None],
        ]
    )
    lower = np.concatenate([np.zeros(items), totals, np.full(len(scale), -np.inf)])
    upper = np.concatenate([np.full(items, np.inf), totals, limits_left / scale])
    result = milp(
        np.concatenate([menu.usd_per_hour[columns.kinds], np.zeros(items)]),
        constraints=LinearConstraint(matrix, lower, upper),
        integrality=np.ones(count + items, dtype=np.int64),
        bounds=Bounds(np.concatenate([np.zeros(count), demand.least]), np.concatenate([[np.inf] * count, demand.most])),
        options={"time_limit": max(time_limit_s, 0.01), "mip_rel_gap": 0},
    )
    if result.x is None:
        return None, 0.0
    chosen = np.rint(result.x).astype(np.int64)
    nodes = columns.take(np.repeat(np.arange(count), chosen[:count]))
    return trimmed(nodes, chosen[count:]), float(result.mip_dual_bound or 0)


def trimmed(nodes: Nodes, counts: Ints) -> Nodes:
    patterns = np.diff(np.minimum(nodes.patterns.cumsum(axis=0), counts), axis=0, prepend=0)
    return Nodes(nodes.kinds, patterns).take(patterns.any(axis=1).nonzero()[0])
