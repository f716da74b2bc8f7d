"""Keeps each failed consolidation for as long as nothing that it read has changed.

A consolidation that fails among its own linked NodePools also fails in the whole cluster, since the pods of other pools
can only add NodeClaims or lack room. So each set of linked pools has a planner, which outlives changes elsewhere.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse

from dryfit.packing.linked_pools import LinkedPools, Pools
from dryfit.packing.supply import Supply
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.disruption.candidates import Blocker, Candidate
from dryfit.simulation.disruption.commands import HOPELESS, Command, CommandPlanner
from dryfit.simulation.disruption.screen import Screen
from dryfit.simulation.instances import Instance
from dryfit.simulation.protection import PodsToSchedule

_MOST_PLANNERS = 64


class Planners:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._linked = LinkedPools(cluster.fleet)
        self._screen = Screen(cluster.fleet)
        self._kept: dict[Pools, tuple[object, CommandPlanner]] = {}
        self._whole: CommandPlanner | None = None
        self._inputs: object = None
        self._current: dict[Pools, CommandPlanner] = {}  # those checked against `_whole`

    def whole(self, supply: Supply, to_schedule: PodsToSchedule, spared: Collection[Instance]) -> CommandPlanner:
        """The planner for the whole cluster as it is. Call it before the other methods."""
        inputs = (self._cluster.fleet.version, supply, to_schedule.in_order(), set(spared))
        if self._whole is None or inputs != self._inputs:
            self._whole, self._inputs = CommandPlanner(self._cluster, supply, to_schedule, spared), inputs
            for shape in self._whole.others:
                self._cluster.fleet.rulebook[shape]  # adds it
            self._linked.refresh(supply)
            self._current = {}
        return self._whole

    def consolidate(self, candidates: Sequence[Candidate]) -> Command | Blocker:
        """What the whole cluster's planner would say. It is asked only if the nodes' own pools leave any doubt."""
        whole = self._whole
        assert whole is not None
        self._screen.refresh(whole)
        if len(candidates) == 1:
            own = self._planner(self._linked.of(candidates[0].instance.pool))
        elif self._screen.rules_out_together(candidates):
            return HOPELESS
        else:
            own = self._planner(frozenset().union(*{self._linked.of(each.instance.pool) for each in candidates}))
        outcome = own.consolidate(candidates)
        if isinstance(outcome, Blocker):
            return outcome
        return replace(outcome, planner=whole) if own.others == whole.others else whole.consolidate(candidates)

    def worth_trying(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        """Those that are not certain to fail alone."""
        assert self._whole is not None
        screen = self._screen
        screen.refresh(self._whole)
        for candidate in filterfalse(screen.ruled_out.__contains__, candidates):
            if candidate.was_tried and (candidate,) in self._planner(self._linked.of(candidate.instance.pool)).futile:
                continue
            if not screen.rules_out(candidate):
                candidate.was_tried = True
                yield candidate

    def _planner(self, pools: Pools) -> CommandPlanner:
        if pools not in self._current:
            whole, versions = self._whole, self._cluster.fleet.pool_versions
            assert whole is not None
            pending, displaced = (
                {shape: count for shape, count in pods.items() if not pools.isdisjoint(self._linked.of(shape))}
                for pods in (whole.to_schedule.pending, whole.to_schedule.displaced)
            )
            own = PodsToSchedule(pending, displaced, [node for node in whole.to_schedule.closed if node.pool in pools])
            spared = {node for node in whole.spared if node.pool in pools}
            inputs = (sum(versions.get(name, 0) for name in pools), whole.supply, own.in_order(), spared)
            if pools not in self._kept or self._kept[pools][0] != inputs:
                if len(self._kept) >= _MOST_PLANNERS:
                    self._kept.clear()
                self._kept[pools] = inputs, CommandPlanner(self._cluster, whole.supply, own, spared)
            self._current[pools] = self._kept[pools][1]
        return self._current[pools]
