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
from dryfit.packing.fleet import NO_LIMIT, Fleet, NodeTest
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
        self._cells: dict[Candidate, Ints] = {}
        self._loners: list[int] = []  # rows of shapes that will not share a node with their own kind
        self._supply: Supply | None = None
        self._types: dict[tuple[int, PoolSupply], TypeSet] = {}

    def for_state(self, mover: Mover, candidates: Sequence[Candidate]) -> Callable[[Candidate], bool]:
        """Tells whether a candidate is hopeless, as long as the cluster does not change."""
        if self._supply is not mover.supply:
            self._supply, self._types = mover.supply, {}
        overflow = self._overflow(candidates, mover.others)
        totals = (overflow @ self._needs).astype(np.int64).tolist()
        positions = {candidate: position for position, candidate in enumerate(candidates)}

        def is_hopeless(candidate: Candidate) -> bool:
            needed = totals[positions[candidate]]
            if not any(needed):
                return False
            rows = overflow[positions[candidate]].nonzero()[0].tolist()
            price, is_spot = candidate.instance.launch.usd_per_hour, all_spot([candidate])
            for pool in mover.supply.pools:
                if not self._types_for(rows[0], pool) or not (types := mover.hopeful_types(pool, price, is_spot)):
                    continue
                for resource, amount in zip(self._resources, needed, strict=True):
                    types &= pool.index.allocatable(resource).at_least(amount + pool.overhead.get(resource, 0))
                for row in rows if types else ():
                    types &= self._types_for(row, pool)
                if types:
                    return False
            return True

        return is_hopeless

    def _overflow(self, candidates: Sequence[Candidate], others: Collection[Shape]) -> Floats:
        """[candidate, shape]: its pods that fit on no other node."""
        fleet = self._fleet
        self._cells = {c: self._cells[c] if c in self._cells else self._cells_of(c) for c in candidates}
        rows, counts = np.concatenate(list(self._cells.values()), axis=1)
        positions = np.repeat(np.arange(len(candidates)), [cells.shape[1] for cells in self._cells.values()])
        slots = fleet.order
        suited = np.array([fleet.passing(test)[slots] for test in self._tests])
        room = (suited * float(NO_LIMIT))[self._test_of_row]
        for resource, needs in zip(self._resources, self._needs.T, strict=True):
            free = np.maximum(fleet.free[resource][slots], 0.0) if resource in fleet.free else np.zeros(len(slots))
            asking = slice(None) if needs.all() else needs.nonzero()[0]
            room[asking] = np.minimum(room[asking], free / needs[asking, None])
        np.floor(room, out=room)
        column_of = np.zeros(len(fleet.nodes), dtype=np.int64)
        column_of[slots] = np.arange(len(slots))
        for row in self._loners:
            room[row] = room[row] > 0
            room[row, column_of[[node.slot for node in fleet.hosts[self._shapes[row]] if node.is_open]]] = 0
        # A move that counts on a booting node is refused, unless other pods of that shape could be the ones there.
        if booting := [column_of[node.slot] for node in fleet if node.is_open and not node.is_initialized]:
            room[np.ix_([row for shape, row in self._rows.items() if shape not in others], booting)] = 0
        own = column_of[[candidate.instance.slot for candidate in candidates]]
        elsewhere = room.sum(axis=1)[rows] - room[rows, own[positions]]
        overflow = np.zeros((len(candidates), len(self._shapes)))
        overflow[positions, rows] = np.maximum(counts - elsewhere, 0)
        return overflow

    def _cells_of(self, candidate: Candidate) -> Ints:
        """Its shapes' rows, over their counts."""
        pods = candidate.instance.pods
        return np.array([[self._rows[s] if s in self._rows else self._add(s) for s in pods], list(pods.values())])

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
