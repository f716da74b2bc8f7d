"""Ruling out consolidation commands by a bound that never rules out a real one.

Give each shape on a node all the free room of the other nodes. What still has no place must go on the replacement,
which is in one zone. If no type that holds even that much is cheaper, packing the pods is a waste of time. The finding
stands until there may be more room for one of the shapes that it rests on, or their spread has changed.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from math import inf

from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Fleet
from dryfit.packing.masks import TypeSet
from dryfit.packing.overflow import FirmRules, Overflow, Overflows
from dryfit.packing.supply import PoolSupply
from dryfit.simulation.disruption.candidates import Candidate
from dryfit.simulation.disruption.commands import CommandPlanner, all_spot
from dryfit.simulation.instances import Instance

# Once so many shapes have found room, the smaller ones are likely to as well, and a pass is the quicker way to tell.
_MOST_FITTING = 12
_MOST_FINDINGS_PER_SLOT = 16  # those about nodes that have changed since are of no use, and pile up

# One that is still possible: its pool, its zone if that is settled, its types, and the least CPU, memory and pods.
_Replacement = tuple[PoolSupply, str | None, TypeSet, int, int, int]
_Going = Candidate | tuple[Candidate, ...]


class Screen:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.ruled_out: set[_Going] = set()
        self._resting_on: defaultdict[FirmRules, list[_Going]] = defaultdict(list)
        self._overflows: Overflows | None = None
        self._planner: CommandPlanner | None = None
        self._cheaper: dict[tuple[float, bool], list[_Replacement]] = {}  # by a node's price, and whether it is spot
        self._decisive: dict[int, list[Shape]] = {}  # the shapes that last ruled out so many nodes together

    def refresh(self, planner: CommandPlanner) -> None:
        """Takes up the planner's state of the whole cluster, and withdraws the findings that may no longer hold."""
        if planner is self._planner:
            return
        self._planner, resting_on = planner, self._resting_on
        if self._overflows is None or not self._overflows.is_current(planner.supply):
            self._overflows, self._cheaper = Overflows(planner.supply, self._fleet), {}
            self._forget()
        elif len(self.ruled_out) > _MOST_FINDINGS_PER_SLOT * len(self._fleet.nodes):
            self._forget()
        for firm in self._overflows.catch_up(planner.to_schedule.closed, planner.others, resting_on):
            self.ruled_out.difference_update(resting_on.pop(firm))

    def rules_out(self, candidate: Candidate) -> bool:
        overflows, instance, price = self._overflows, candidate.instance, (candidate.usd_per_hour, candidate.is_spot)
        assert overflows
        if (replacements := self._cheaper.get(price)) is None:
            replacements = self._cheaper_replacements(*price)
        if not replacements:
            for shape in filter(overflows.without_room.__contains__, instance.pods):
                return self._rule_out(candidate, [overflows.without_room[shape]])
        if not (shapes := candidate.largest_first):
            shapes += sorted(instance.pods, key=self._fleet.rulebook.order.__getitem__)
        overflowing, fitting = [], 0
        for shape in shapes:
            if overflow := overflows.of(instance, shape):
                overflowing.append(overflow[0])
                if not (replacements := replacements and _holding(replacements, overflow)):
                    shapes.insert(0, shapes.pop(shapes.index(shape)))  # it may be enough alone next time
                    return self._rule_out(candidate, overflowing)
            elif (fitting := fitting + 1) == _MOST_FITTING:
                break
        return False

    def rules_out_together(self, candidates: Sequence[Candidate]) -> bool:
        """Whether no one node, whatever its price, could take what is left of these nodes' pods."""
        if (going := tuple(candidates)) in self.ruled_out:
            return True
        overflows, nodes = self._overflows, [candidate.instance for candidate in candidates]
        assert overflows
        price = inf, all_spot(candidates)
        replacements = self._cheaper[price] if price in self._cheaper else self._cheaper_replacements(*price)
        decisive = self._decisive.get(len(nodes), [])
        overflowing, fitting = [], 0
        for overflow in overflows.of_several(nodes, chain(decisive, self._largest_first(nodes, decisive))):
            if overflow:
                overflowing.append(overflow[0])
                if not (replacements := _holding(replacements, overflow)):
                    # The last comes first next time, so that those that made no difference drop out.
                    self._decisive[len(nodes)] = [firm.rules.shape for firm in reversed(overflowing)]
                    return self._rule_out(going, overflowing)
            elif (fitting := fitting + 1) == _MOST_FITTING:
                break
        return False

    def _largest_first(self, nodes: list[Instance], but: list[Shape]) -> Iterator[Shape]:
        shapes = set().union(*[node.pods for node in nodes]).difference(but)
        yield from sorted(shapes, key=self._fleet.rulebook.order.__getitem__)

    def _rule_out(self, going: _Going, overflowing: list[FirmRules]) -> bool:
        self.ruled_out.add(going)
        for firm in overflowing:
            self._resting_on[firm].append(going)
        return True

    def _forget(self) -> None:
        self._resting_on.clear()
        self.ruled_out.clear()

    def _cheaper_replacements(self, ceiling_usd_per_hour: float, is_spot: bool) -> list[_Replacement]:
        assert self._planner
        cheaper = self._cheaper[ceiling_usd_per_hour, is_spot] = [
            (pool, None, types, *pool.basic_overhead)
            for pool in self._planner.supply.pools
            if (types := self._planner.cheaper_types(pool, ceiling_usd_per_hour, is_spot))
        ]
        return cheaper


def _holding(replacements: list[_Replacement], overflow: Overflow) -> list[_Replacement]:
    """Those that could also take these pods."""
    firm, pods_by_zone = overflow
    kept: list[_Replacement] = []
    rules = firm.rules
    for pool, zone, types, held_cpu, held_memory, held_pods in replacements:
        if pool in firm.launchable and (types := types & firm.launchable[pool]):
            for in_zone, count in pods_by_zone:
                if (zone is None or in_zone is None or in_zone == zone) and count <= firm.most_per_node:
                    cpu, memory = held_cpu + rules.cpu * count, held_memory + rules.memory * count
                    left = types & pool.cpu.sets[bisect_left(pool.cpu.amounts, cpu)]
                    left &= pool.memory.sets[bisect_left(pool.memory.amounts, memory)]
                    left = left and left & pool.pods.at_least(held_pods + count)
                    for resource, amount in rules.other_requests:
                        left &= pool.index.allocatable(resource).at_least(amount * count)
                    if left:
                        kept.append((pool, zone or in_zone, left, cpu, memory, held_pods + count))
    return kept
