"""Which of the feasible nodes gets a pod. Each plugin gives a whole number up to 100, times its weight."""

import math
from functools import cache
from random import Random

import numpy as np

from dryfit.catalog.columns import Floats, Ints
from dryfit.model.quantities import CPU, MEMORY
from dryfit.model.settings import Settings
from dryfit.simulation.scheduler.demands import Demands, Term
from dryfit.simulation.scheduler.snapshot import Snapshot, affinity_tally, nodes_with_keys, spread_tally

_BEST = 100
_DRAWS_AT_ONCE = 2**15

# numpy takes an array without dimensions in a third of the time that it takes a Python number.
_PERCENT, _FULL, _HALF, _NONE = np.array(_BEST), np.array(float(_BEST)), np.array(0.5), np.array(0.0)
_TAINT_WEIGHT = np.array(3.0)
_NODE_AFFINITY_WEIGHT = np.array(2.0)
_SPREAD_WEIGHT = np.array(2.0)
_POD_AFFINITY_WEIGHT = np.array(2.0)


@cache
def _pod_weight(domains: int) -> Floats:
    """In a spread, a pod weighs more, the more domains there are to choose from."""
    return np.array(math.log(domains + 2))


class Scoring:
    """What all rankings share: the strategy, and the seeded fractions that break ties between whole scores."""

    def __init__(self, settings: Settings) -> None:
        self.packs = settings.scheduler.scoring == "MostAllocated"
        self._random = np.random.default_rng(Random(f"scheduler ties {settings.seed}").getrandbits(64))
        self._fractions: Floats = np.zeros(0)
        self._used = 0

    def tie_breakers(self, count: int) -> Floats:
        if self._used + count > len(self._fractions):
            self._fractions, self._used = self._random.random(max(count, _DRAWS_AT_ONCE)), 0
        self._used += count
        return self._fractions[self._used - count : self._used]


class Ranking:
    """The scores for a run of pods of one shape, on nodes among `slots`."""

    def __init__(
        self, demands: Demands, soft_affinity: list[Term], snapshot: Snapshot, scoring: Scoring, slots: Ints
    ) -> None:
        self._demands = demands
        self._snapshot = snapshot
        self._scoring = scoring
        self._assumed = snapshot.assumed_requests(demands.shape) or ((0, 0) if snapshot.has_assumed else None)
        self._by_resources = np.empty(len(snapshot.joined))
        self._by_resources[slots] = self._resource_scores(slots)
        spreads = demands.soft_spreads
        is_keyed = not demands.spreads_by_default and not snapshot.has_keys(spreads)
        self._keyed = nodes_with_keys(spreads, snapshot) if is_keyed else None
        self._spreads = [spread_tally(spread, snapshot, self._keyed) for spread in spreads]
        self._affinity = [affinity_tally(term, snapshot) for term in soft_affinity] if soft_affinity else []

    def best(self, slots: Ints) -> int:
        scores = self._by_resources[slots] + self._scoring.tie_breakers(len(slots))
        if self._keyed is not None:
            keyed = self._keyed[slots]
            if keyed.any():
                scores[keyed] += self._spread_scores(slots[keyed])
        elif self._spreads:
            scores += self._spread_scores(slots)
        if self._affinity:
            scores += self._pod_affinity_scores(slots)
        if self._demands.preferred_nodes:
            scores += self._node_affinity_scores(slots)
        if self._snapshot.soft_taints:
            scores += self._taint_scores(slots)
        return slots.item(scores.argmax())

    def record(self, slot: int) -> None:
        """Counts a pod of this shape that was just bound."""
        self._by_resources[slot] = self._resource_score(slot)
        for tally in self._spreads + self._affinity:
            if tally.term.counts_self:
                tally.add(slot, 1)

    def _resource_scores(self, slots: Ints) -> Floats:
        """NodeResourcesFit and BalancedAllocation."""
        snapshot, demands = self._snapshot, self._demands
        cpu, memory = snapshot.allocatable_cpu[slots], snapshot.allocatable_memory[slots]
        cpu_left = snapshot.fleet.free[CPU][slots] - demands.cpu
        memory_left = snapshot.fleet.free[MEMORY][slots] - demands.memory
        cpu_percent = (cpu_left * _PERCENT).astype(np.float64) / cpu
        memory_percent = (memory_left * _PERCENT).astype(np.float64) / memory
        balance = np.floor(_FULL - abs(cpu_percent - memory_percent) * _HALF)
        if self._assumed:
            more_cpu, more_memory = (
                snapshot.assumed[0, slots] + self._assumed[0],
                snapshot.assumed[1, slots] + self._assumed[1],
            )
            cpu_percent = np.maximum(cpu_left - more_cpu, _NONE) * _FULL / cpu
            memory_percent = np.maximum(memory_left - more_memory, _NONE) * _FULL / memory
        if self._scoring.packs:
            cpu_percent, memory_percent = _FULL - cpu_percent, _FULL - memory_percent
        fit: Floats = np.floor((np.floor(cpu_percent) + np.floor(memory_percent)) * _HALF)
        return fit + balance if demands.rules.cpu or demands.rules.memory else fit

    def _resource_score(self, slot: int) -> int:
        """The same for one node, where numpy would take ten times as long."""
        snapshot, rules = self._snapshot, self._demands.rules
        cpu, memory = snapshot.allocatable_cpu.item(slot), snapshot.allocatable_memory.item(slot)
        cpu_left = snapshot.fleet.free_cells[CPU][slot] - rules.cpu
        memory_left = snapshot.fleet.free_cells[MEMORY][slot] - rules.memory
        cpu_percent, memory_percent = cpu_left * _BEST / cpu, memory_left * _BEST / memory
        balance = math.floor(_BEST - abs(cpu_percent - memory_percent) * 0.5) if rules.cpu or rules.memory else 0
        if self._assumed:
            cpu_percent = max(cpu_left - snapshot.assumed.item(0, slot) - self._assumed[0], 0) * _BEST / cpu
            memory_percent = max(memory_left - snapshot.assumed.item(1, slot) - self._assumed[1], 0) * _BEST / memory
        if self._scoring.packs:
            cpu_percent, memory_percent = _BEST - cpu_percent, _BEST - memory_percent
        return (math.floor(cpu_percent) + math.floor(memory_percent)) // 2 + balance

    def _spread_scores(self, slots: Ints) -> Floats:
        crowding: Floats = self._demands.soft_spread_offset
        for tally in self._spreads:
            if tally.domains.by_host:
                crowding = crowding + tally.counts[slots] * _pod_weight(len(slots))
            else:
                codes = tally.domains.codes[slots]
                crowding = crowding + tally.counts[codes] * _pod_weight(len(np.bincount(codes).nonzero()[0]))
        rounded = np.rint(crowding)
        least, most = _range_of(rounded)
        if not most:
            return np.full(len(slots), _SPREAD_WEIGHT * _FULL)
        return _scaled(np.array(most + least) - rounded, most, _SPREAD_WEIGHT)

    def _pod_affinity_scores(self, slots: Ints) -> Floats:
        pull = np.zeros(len(slots))
        for tally in self._affinity:
            pull += tally.at(slots) * tally.term.weight
        least, most = _range_of(pull)
        return _scaled(pull - least, most - least, _POD_AFFINITY_WEIGHT)

    def _node_affinity_scores(self, slots: Ints) -> Floats:
        liking = np.zeros(len(slots))
        for weight, test in self._demands.preferred_nodes:
            liking += self._snapshot.fleet.passing(test)[slots] * weight
        return _scaled(liking, liking.max(), _NODE_AFFINITY_WEIGHT)

    def _taint_scores(self, slots: Ints) -> Floats:
        tolerations, untolerated = self._demands.shape.template.tolerations, np.zeros(len(slots))
        for taint, tainted in self._snapshot.soft_taints.items():
            if not any(toleration.tolerates(taint) for toleration in tolerations):
                untolerated += tainted[slots]
        return _scaled(untolerated, untolerated.max(), -_TAINT_WEIGHT)


def _range_of(values: Floats) -> tuple[float, float]:
    # Several times faster than min() and max() on short arrays.
    return values.item(values.argmin()), values.item(values.argmax())


def _scaled(values: Floats, most: float, weight: Floats) -> Floats:
    scaled: Floats = np.floor(values * _FULL / np.array(most or 1.0)) * weight
    return scaled
