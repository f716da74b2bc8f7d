"""The fleet as a linear programme, in which pods and nodes may be split."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from dryfit.catalog.columns import Floats, Ints
from dryfit.packing.optimum.blocks import matrix_of
from dryfit.packing.optimum.menu import Menu

# A cap of more pods a node than this hardly tightens the programme, and there would be a row for each.
_TIGHT_CAP = 3


class Fluid(NamedTuple):
    usd_per_hour: float
    nodes: Floats  # [kind]
    pods: Floats  # [kind, item]
    values: Floats  # [item]: what one more pod would cost


def solve_fluid(menu: Menu, counts: Ints, limits_left: Floats, time_limit_s: float) -> Fluid | None:
    """None if there is no solution, or no time to prove one."""
    kinds, items = menu.fitting.nonzero()
    pairs, (kind_count, resource_count) = np.arange(len(kinds)), menu.room.shape
    # A node's pods add up to a multiple of their common divisor, so the room above the last multiple is never used.
    step = np.gcd.reduce(np.where(menu.fitting[:, :, None] > 0, menu.needs, 0), axis=1)
    room = np.maximum(menu.room - menu.room % np.maximum(step, 1), 1)
    rows = (kinds[:, None] * resource_count + np.arange(resource_count)).ravel()
    shares = (menu.needs[items] / room[kinds]).ravel()
    load = sparse.coo_array((shares, (rows, np.repeat(pairs, resource_count))), shape=(room.size, len(pairs)))
    capped = pairs[menu.fitting[kinds, items] <= _TIGHT_CAP]
    caps = np.arange(len(capped))
    upper = matrix_of(
        [
            [load, -sparse.kron(sparse.eye_array(kind_count), np.ones((resource_count, 1)))],
            [
                sparse.coo_array((np.ones(len(capped)), (caps, capped)), shape=(len(capped), len(pairs))),
                sparse.coo_array(
                    (-menu.fitting[kinds, items][capped], (caps, kinds[capped])), shape=(len(capped), kind_count)
                ),
            ],
            [None, menu.limit_use.T / np.maximum(limits_left, 1)[:, None]],
        ]
    )
    demand = sparse.coo_array((np.ones(len(pairs)), (items, pairs)), shape=(len(counts), len(pairs) + kind_count))
    result = linprog(
        np.concatenate([np.zeros(len(pairs)), menu.usd_per_hour]),
        A_ub=upper,
        b_ub=np.concatenate([np.zeros(room.size + len(capped)), limits_left / np.maximum(limits_left, 1)]),
        A_eq=matrix_of([[demand]]),
        b_eq=counts,
        method="highs-ipm",
        options={"time_limit": max(time_limit_s, 0.01)},
    )
    if result.status != 0 or result.x is None or result.fun is None:
        return None
    pods = np.zeros(menu.fitting.shape)
    pods[kinds, items] = result.x[: len(pairs)]
    return Fluid(float(result.fun), result.x[len(pairs) :], pods, np.maximum(result.eqlin.marginals, 0))


def cheapest_share_bound(menu: Menu, counts: Ints) -> float:
    """A weaker bound that needs no solver: by any one resource, each pod pays its share of the best node for it."""
    price_of_unit = menu.usd_per_hour[:, None] / np.maximum(menu.room, 1)
    shares = np.where(menu.fitting[:, :, None] > 0, price_of_unit[:, None, :] * menu.needs, np.inf)
    cheapest = shares.min(axis=0, initial=np.inf)
    return float((np.where(np.isfinite(cheapest), cheapest, 0) * counts[:, None]).sum(axis=0).max())
