"""Sets of nodes as Python integers, a bit for each node, so that finding those with room takes two ANDs.

A node's position is the `bit_length` of its bit. Older nodes have higher positions, and so are found first.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping
from copy import copy
from itertools import accumulate
from operator import or_
from typing import TYPE_CHECKING

import numpy as np

from dryfit.catalog.columns import Ints
from dryfit.model.quantities import CPU, MEMORY, PODS
from dryfit.packing.masks import to_set
from dryfit.packing.rules import PodRules

if TYPE_CHECKING:
    from dryfit.packing.fleet import Fleet, Node, NodeTest

NodeSet = int
Free = tuple[int, int, int]  # CPU, memory and pods

_NOTHING_FREE = (-1, -1, 0)
_SPARE_POSITIONS = 32


class _NodesByAmount:
    """Which nodes have at least each of some amounts of one resource free."""

    __slots__ = ("_amounts", "_between", "at_least")

    def __init__(self, amounts: list[int], between: list[NodeSet]) -> None:
        self._amounts = amounts  # ascending
        self._between = between  # the nodes below the first amount, then those from each amount up to the next
        self.at_least: dict[int, NodeSet] = {}

    @staticmethod
    def of(amounts: Collection[int], everything: NodeSet) -> "_NodesByAmount":
        return _NodesByAmount(sorted(amounts), [everything] + [0] * len(amounts))

    def copy(self) -> "_NodesByAmount":
        return _NodesByAmount(self._amounts, self._between.copy())

    def move(self, node: NodeSet, before: int, after: int) -> None:
        """`at_least` is out of date until `add_up`."""
        old, new = bisect_right(self._amounts, before), bisect_right(self._amounts, after)
        if old != new:
            self._between[old] ^= node
            self._between[new] ^= node

    def add_up(self) -> None:
        self.at_least = dict(zip(reversed(self._amounts), accumulate(reversed(self._between), or_), strict=False))


class FreeRoom:
    """What each node has free. One that is closed or can take no further pod has nothing."""

    __slots__ = ("_bits", "cpu", "free", "memory")

    def __init__(self, bits: list[NodeSet], cpu_floors: Collection[int], memory_floors: Collection[int]) -> None:
        self._bits = bits
        self.free: list[Free] = [_NOTHING_FREE] * len(bits)  # by position
        self.cpu, self.memory = (_NodesByAmount.of(floors, sum(bits)) for floors in (cpu_floors, memory_floors))

    def copy(self) -> "FreeRoom":
        """A copy to `update`."""
        other = copy(self)
        other.free, other.cpu, other.memory = self.free.copy(), self.cpu.copy(), self.memory.copy()
        return other

    def update(self, changes: Iterable[tuple[int, Free]]) -> None:
        free, bits, cpu, memory = self.free, self._bits, self.cpu, self.memory
        for position, after in changes:
            if after[2] <= 0:
                after = _NOTHING_FREE
            if (before := free[position]) != after:
                free[position] = after
                cpu.move(bits[position], before[0], after[0])
                memory.move(bits[position], before[1], after[1])
        cpu.add_up()
        memory.add_up()


class _Suiting(dict["NodeTest", NodeSet]):
    def __init__(self, fleet: "Fleet", slots: Ints) -> None:
        self._fleet, self._slots = fleet, slots

    def __missing__(self, test: "NodeTest") -> NodeSet:
        return self.setdefault(test, to_set(self._fleet.passing(test)[self._slots]))


class NodeSets:
    """The fleet's nodes by what they suit and by their room. A set may keep the bit of a node that has gone."""

    def __init__(self, fleet: "Fleet") -> None:
        self._fleet = fleet
        self._floors_seen = -1
        self._next_position = 0
        self.positions: dict[Node, int] = {}

    def refresh(self, changed: Collection["Node"]) -> None:
        fleet, rulebook = self._fleet, self._fleet.rulebook
        arrived = [node for node in changed if node not in self.positions]
        floors = len(rulebook.cpu_floors) + len(rulebook.memory_floors)
        if len(arrived) > self._next_position or floors != self._floors_seen:
            self._floors_seen = floors
            self._start_again()
            changed = arrived = list(fleet)
        elif not changed:
            return
        for node in arrived:
            self._add(node)
        positions, cells = self.positions, fleet.free_cells
        cpu, memory, pods = cells[CPU], cells[MEMORY], cells[PODS]
        self.room.update(
            (positions[node], (cpu[node.slot], memory[node.slot], pods[node.slot]) if node.is_open else _NOTHING_FREE)
            for node in changed
        )
        for node in changed:
            if node.is_initialized:
                self.joined |= self.bits[positions[node]]
        self._with_rare_room.clear()

    def of(self, nodes: Iterable["Node"]) -> NodeSet:
        found, bits, positions = 0, self.bits, self.positions
        for node in nodes:
            found |= bits[positions.get(node, 0)]
        return found

    def roomy(self, rules: PodRules, test: "NodeTest", room: FreeRoom) -> NodeSet:
        """The open nodes that pass the test and have room for the pod, with perhaps a few that just have not."""
        found = self._suiting[test] & room.cpu.at_least[rules.cpu_floor] & room.memory.at_least[rules.memory_floor]
        if rules.rare_needs:
            for need in rules.rare_needs:
                found &= self._having(need)
        return found

    def by_value(self, key: str) -> Mapping[str, NodeSet]:
        """The nodes that have each value of a label."""
        if (by_value := self._by_value.get(key)) is None:
            grouped = self._fleet.nodes_by_value(key)
            by_value = self._by_value[key] = {value: self.of(nodes) for value, nodes in grouped.items()}
        return by_value

    def _having(self, need: tuple[str, int]) -> NodeSet:
        if need not in self._with_rare_room:
            free = self._fleet.free.get(need[0])
            self._with_rare_room[need] = 0 if free is None else to_set(free[self._slots] >= need[1])
        return self._with_rare_room[need]

    def _add(self, node: "Node") -> None:
        position = self.positions[node] = self._next_position
        self._next_position -= 1
        self.nodes[position], self._slots[position - 1], bit = node, node.slot, self.bits[position]
        for test, nodes in self._suiting.items():
            self._suiting[test] = nodes | bit if self._fleet.passing(test)[node.slot] else nodes & ~bit
        for key, by_value in self._by_value.items():
            if (value := node.labels.get(key)) is not None:
                by_value[value] = by_value.get(value, 0) | bit

    def _start_again(self) -> None:
        fleet = self._fleet
        size = self._next_position = len(fleet) * 3 // 2 + _SPARE_POSITIONS
        self.bits = [0, *(1 << shift for shift in range(size))]  # by position
        self.nodes: dict[int, Node] = {}  # by position
        self.positions = {}
        self.joined: NodeSet = 0
        self.room = FreeRoom(self.bits, fleet.rulebook.cpu_floors, fleet.rulebook.memory_floors)
        self._slots = np.zeros(size, dtype=np.int64)  # of each bit's node
        self._suiting = _Suiting(fleet, self._slots)
        self._by_value: dict[str, dict[str, NodeSet]] = {}
        self._with_rare_room: dict[tuple[str, int], NodeSet] = {}
