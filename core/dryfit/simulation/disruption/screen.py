"""Ruling out single-node moves in bulk, by a bound that never rules out a real one.

Give each shape of a node all the free room of the others. What still has no place must go on the replacement, and if
no type that holds even that much is cheaper, packing the pods is a waste of time.
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from dryfit.catalog.columns import Floats, Ints
from dryfit.model.quantities import PODS
from dryfit.model.refusals import Cause
from dryfit.model.selectors import first_untolerated
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import NO_LIMIT, Fleet, Node, NodeTest
from dryfit.packing.masks import TypeSet
from dryfit.packing.relaxation import required_alternatives
from dryfit.packing.supply import PoolSupply, Supply
from dryfit.simulation.disruption.candidates import Candidate
from dryfit.simulation.disruption.moves import Mover, all_spot


class Screen:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._rows: dict[Shape, int] = {}
        self._shapes: list[Shape] = []
        self._tests: dict[NodeTest, int] = {}
        self._test_of_row: list[int] = []
        self._resources = [PODS]
        self._needs: Floats = np.zeros((0, 1))  # [shape, resource]
        self._fitting: Floats = np.zeros((0, 0))
        self._last_free: Floats = np.zeros((0, 0))
        self._nodes: list[Node | None] = []
        self._cells: dict[int, tuple[Candidate, Ints]] = {}  # by slot
        self._loners: list[int] = []  # rows of shapes that will not share a node with their own kind
        self._supply: Supply | None = None
        self._types: dict[tuple[int, PoolSupply], TypeSet] = {}

    def for_state(self, mover: Mover, candidates: Sequence[Candidate]) -> Callable[[Candidate], bool]:
        """Tells whether a candidate is hopeless. Any that is not among those given is taken to be."""
        if self._supply is not mover.supply:
            self._supply, self._types = mover.supply, {}
        pods = self._pods(candidates)
        slots = np.array([candidate.instance.slot for candidate in candidates])
        free = self._free()
        room = self._room(free, mover.others)
        overflow = np.maximum(pods - (room.sum(axis=1) - room[:, slots].T), 0)
        # Shapes also compete: together they cannot take more than the other nodes have left.
        shortfall = pods @ self._needs - (free.sum(axis=1) - free[:, slots].T)
        totals = np.maximum(overflow @ self._needs, shortfall).astype(np.int64).tolist()
        positions = {candidate: position for position, candidate in enumerate(candidates)}

        def is_hopeless(candidate: Candidate) -> bool:
            if candidate not in positions:
                return True
            needed = totals[positions[candidate]]
            if not any(needed):
                return False
            rows = overflow[positions[candidate]].nonzero()[0].tolist()
            price, is_spot = candidate.instance.launch.usd_per_hour, all_spot([candidate])
            for pool in mover.supply.pools:
                if rows and not self._types_for(rows[0], pool):
                    continue
                if not (types := mover.hopeful_types(pool, price, is_spot)):
                    continue
                for resource, amount in zip(self._resources, needed, strict=True):
                    types &= pool.index.allocatable(resource).at_least(amount + pool.overhead.get(resource, 0))
                for row in rows if types else ():
                    types &= self._types_for(row, pool)
                if types:
                    return False
            mover.give_up(candidate)
            return True

        return is_hopeless

    def _pods(self, candidates: Sequence[Candidate]) -> Floats:
        """[candidate, shape]"""
        cells = [self._cells_of(candidate) for candidate in candidates]
        rows, counts = np.concatenate(cells, axis=1)
        pods = np.zeros((len(candidates), len(self._shapes)))
        pods[np.repeat(np.arange(len(candidates)), [each.shape[1] for each in cells]), rows] = counts
        return pods

    def _free(self) -> Floats:
        """[resource, slot]; nothing in a slot that takes no pods."""
        fleet = self._fleet
        free = np.zeros((len(self._resources), len(fleet.nodes)))
        for row, resource in enumerate(self._resources):
            if resource in fleet.free:
                free[row, fleet.order] = np.maximum(fleet.free[resource][fleet.order], 0)
        return free

    def _room(self, free: Floats, others: Collection[Shape]) -> Floats:
        """[shape, slot]: how many pods would fit. Only the slots whose free resources changed are worked out anew."""
        fleet, nodes = self._fleet, list(self._fleet.nodes)
        if self._fitting.shape != (len(self._shapes), len(nodes)):
            self._fitting, stale = np.zeros((len(self._shapes), len(nodes))), np.arange(len(nodes))
        else:
            replaced = [old is not new for old, new in zip(self._nodes, nodes, strict=True)]
            stale = ((free != self._last_free).any(axis=0) | replaced).nonzero()[0]
        self._last_free, self._nodes = free, nodes
        suited = np.array([fleet.passing(test)[stale] for test in self._tests])
        fitting = (suited * float(NO_LIMIT))[self._test_of_row]
        for left, needs in zip(free[:, stale], self._needs.T, strict=True):
            asking = needs.nonzero()[0]
            fitting[asking] = np.minimum(fitting[asking], np.floor(left / needs[asking, None]))
        self._fitting[:, stale] = fitting
        room = self._fitting.copy()
        for row in self._loners:
            room[row] = room[row] > 0
            room[row, [node.slot for node in fleet.hosts[self._shapes[row]]]] = 0
        # A move that counts on a booting node is refused, unless other pods of that shape could be the ones there.
        if booting := [node.slot for node in fleet if not node.is_initialized]:
            room[np.ix_([row for shape, row in self._rows.items() if shape not in others], booting)] = 0
        return room

    def _cells_of(self, candidate: Candidate) -> Ints:
        """Its shapes' rows, over their counts."""
        slot, pods = candidate.instance.slot, candidate.instance.pods
        if slot not in self._cells or self._cells[slot][0] is not candidate:
            rows = [self._rows[shape] if shape in self._rows else self._add(shape) for shape in pods]
            self._cells[slot] = candidate, np.array([rows, list(pods.values())])
        return self._cells[slot][1]

    def _add(self, shape: Shape) -> int:
        row = self._rows[shape] = len(self._shapes)
        rules = self._fleet.rulebook[shape]
        loosest = rules.attempts(soft_taints=True)[-1]
        test = self._fleet.test(tuple(required_alternatives(shape.template)), loosest.tolerations)
        self._shapes.append(shape)
        self._test_of_row.append(self._tests.setdefault(test, len(self._tests)))
        needs = {**shape.requests, PODS: 1}
        self._resources += [resource for resource in needs if resource not in self._resources]
        self._needs = np.pad(self._needs, ((0, 1), (0, len(self._resources) - self._needs.shape[1])))
        self._needs[row] = [needs.get(resource, 0) for resource in self._resources]
        groups = (constraint.group for constraint in loosest.constraints)
        if any(g.by_host and g.spec.kind is Cause.ANTI_AFFINITY and g in rules.membership.counted_in for g in groups):
            self._loners.append(row)
        return row

    def _types_for(self, row: int, pool: PoolSupply) -> TypeSet:
        if (row, pool) not in self._types:
            shape, types = self._shapes[row], 0
            tolerations = self._fleet.rulebook[shape].attempts(soft_taints=True)[-1].tolerations
            if not first_untolerated(pool.pool.taints, tolerations):
                for wanted in required_alternatives(shape.template):
                    if joined := pool.requirements.joined(wanted):
                        types |= pool.types_for(joined)
            self._types[row, pool] = types
        return self._types[row, pool]
