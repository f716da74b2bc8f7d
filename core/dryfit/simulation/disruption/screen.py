"""Ruling out single-node moves in bulk, by a bound that never rules out a real one.

Give each shape of a node all the free room of the others. What still has no place must go on the replacement, and if
no type that holds even that much is cheaper, packing the pods is a waste of time.
"""

from collections.abc import Callable, Sequence

import numpy as np

from dryfit.catalog.columns import Floats
from dryfit.model.quantities import CPU, MEMORY, PODS
from dryfit.model.refusals import Cause
from dryfit.model.selectors import first_untolerated
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Fleet, NodeTest
from dryfit.packing.masks import TypeSet
from dryfit.packing.relaxation import required_alternatives
from dryfit.packing.supply import PoolSupply, Supply
from dryfit.simulation.disruption.candidates import Candidate
from dryfit.simulation.disruption.moves import Mover

_RESOURCES = (CPU, MEMORY, PODS)
_TINY = 1e-9  # stands for a request of zero as a divisor


class Screen:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._rows: dict[Shape, int] = {}
        self._shapes: list[Shape] = []
        self._tests: dict[NodeTest, int] = {}
        self._test_of_row: list[int] = []
        self._needs: list[tuple[int, int, int]] = []
        self._loners: list[int] = []  # rows of shapes that will not share a node with their own kind
        self._supply: Supply | None = None
        self._types: dict[tuple[int, PoolSupply], TypeSet] = {}

    def for_state(self, mover: Mover, candidates: Sequence[Candidate]) -> Callable[[Candidate], bool]:
        """Tells whether a candidate is hopeless, as long as the cluster does not change."""
        if self._supply is not mover.supply:
            self._supply, self._types = mover.supply, {}
        overflow = self._overflow(candidates)
        totals = (overflow @ np.array(self._needs, dtype=np.float64)).astype(np.int64).tolist()
        positions = {candidate: position for position, candidate in enumerate(candidates)}

        def is_hopeless(candidate: Candidate) -> bool:
            cpu, memory, pods = totals[positions[candidate]]
            if not pods:
                return False
            rows = overflow[positions[candidate]].nonzero()[0].tolist()
            for pool in mover.supply.pools:
                types = mover.hopeful_types(pool, [candidate])
                for row in rows:
                    if not (types := types and types & self._types_for(row, pool)):
                        break
                overhead = pool.overhead
                if types and types & pool.cpu.at_least(cpu + overhead[CPU]) & pool.memory.at_least(
                    memory + overhead[MEMORY]
                ) & pool.pods.at_least(pods + overhead[PODS]):
                    return False
            return True

        return is_hopeless

    def _overflow(self, candidates: Sequence[Candidate]) -> Floats:
        """[candidate, shape]: its pods that fit on no other node."""
        fleet = self._fleet
        cells = [
            (position, self._rows[shape] if shape in self._rows else self._add(shape), count)
            for position, candidate in enumerate(candidates)
            for shape, count in candidate.instance.pods.items()
        ]
        positions, rows, counts = np.array(cells).T
        needs = np.maximum(np.array(self._needs, dtype=np.float64), _TINY)
        cpu, memory, pods = (fleet.free[resource] for resource in _RESOURCES)
        usable = np.zeros(len(fleet.nodes), dtype=np.bool_)
        usable[fleet.order] = True
        passing = np.array([fleet.passing(test) for test in self._tests]) & usable
        room = np.minimum(np.minimum(cpu / needs[:, :1], memory / needs[:, 1:2]), pods)
        room = np.floor(np.maximum(room, 0, out=room), out=room) * passing[self._test_of_row]
        for row in self._loners:
            room[row] = room[row] > 0
            room[row, [node.slot for node in fleet.hosts[self._shapes[row]]]] = 0
        slots = np.array([candidate.instance.slot for candidate in candidates])
        elsewhere = room.sum(axis=1)[rows] - room[rows, slots[positions]]
        overflow = np.zeros((len(candidates), len(self._shapes)))
        overflow[positions, rows] = np.maximum(counts - elsewhere, 0)
        return overflow

    def _add(self, shape: Shape) -> int:
        row = self._rows[shape] = len(self._shapes)
        rules = self._fleet.rulebook[shape]
        loosest = rules.attempts(soft_taints=True)[-1]
        test = self._fleet.test(tuple(required_alternatives(shape.template)), loosest.tolerations)
        self._shapes.append(shape)
        self._test_of_row.append(self._tests.setdefault(test, len(self._tests)))
        self._needs.append((rules.cpu, rules.memory, 1))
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
