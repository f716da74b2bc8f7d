"""Sorting nodes by the methods that may take them, and ranking those in use."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter

import numpy as np

from dryfit.catalog.columns import Floats, Ints
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.disruption.candidates import Block, Candidate, Candidates
from dryfit.simulation.instances import Instance
from dryfit.simulation.pod_budgets import TrackedBudget
from dryfit.simulation.protection import Protection

_NO_DECAY = np.array(0.0)


@dataclass(slots=True)
class Survey:
    """The nodes that each kind of method may take, oldest first."""

    empty: list[Candidate] = field(default_factory=list)
    drifted: list[Candidate] = field(default_factory=list)
    drifted_static: list[Candidate] = field(default_factory=list)
    in_use: list[Candidate] = field(default_factory=list)
    next_change_s: float = inf  # when time alone would change the lists


class Ranked:
    """Candidates in the order in which Karpenter tries them."""

    def __init__(self, candidates: list[Candidate], ranks_by_pool: Mapping[str, list[int]]) -> None:
        self.candidates = candidates
        self.ranks_by_pool = ranks_by_pool  # indexes into `candidates`; the pools by their first

    def within_budgets(self, allowed: Mapping[str, int]) -> list[Candidate]:
        ranks = [rank for pool, own in self.ranks_by_pool.items() for rank in own[: allowed[pool]]]
        return list(map(self.candidates.__getitem__, sorted(ranks)))


class Surveyor:
    """Judges every node anew each time."""

    def __init__(self, cluster: Cluster, protection: Protection, candidates: Candidates) -> None:
        self._cluster = cluster
        self._protection = protection
        self._candidates = candidates
        self._ranks_by_savings = cluster.settings.karpenter.traits.ranks_by_savings
        self._in_use: list[Candidate] = []

    def survey_all(self) -> Survey:
        """Leaves `in_use` to `has_in_use` and `ranked`."""
        survey = self.survey(self._cluster.live)
        self._in_use, survey.in_use = survey.in_use, []
        return survey

    def has_in_use(self) -> bool:
        return bool(self._in_use)

    def ranked(self) -> Ranked:
        """Those in use that hold pods."""
        ordered = self.ordered([candidate for candidate in self._in_use if candidate.instance.pods])
        ranks_by_pool: dict[str, list[int]] = {}
        for rank, candidate in enumerate(ordered):
            ranks_by_pool.setdefault(candidate.pool.name, []).append(rank)
        return Ranked(ordered, ranks_by_pool)

    def ordered(self, candidates: list[Candidate]) -> list[Candidate]:
        if self._ranks_by_savings:
            return sorted(candidates, key=_savings_rank)
        now_s = self._cluster.clock.now_s
        return sorted(candidates, key=lambda candidate: candidate.disruption_cost(now_s))

    def next_reordering_s(self) -> float:
        """When ageing first changes the last ranking, and with it the prefixes that are tried."""
        return self._cluster.clock.now_s

    def survey(self, instances: Iterable[Instance]) -> Survey:
        survey, now_s, candidates = Survey(), self._cluster.clock.now_s, self._candidates
        for instance in instances:
            if now_s < (from_s := candidates.consolidatable_s(instance)) < inf and instance.drifted_s == inf:
                survey.next_change_s = min(survey.next_change_s, from_s)
                continue
            candidate = candidates.of(instance)
            blocker = candidates.node_blocker(instance)
            is_forced = not blocker and instance.pool_spec.termination_grace_period_s is not None
            if not blocker and self._may_be_held_by_pods(candidate):
                blocker = candidates.pod_blocker(candidate)
            if instance.drifted_s < inf and (is_forced or not blocker):
                (survey.drifted if candidate.pool.replicas is None else survey.drifted_static).append(candidate)
            from_s = blocker.until_s if blocker else candidate.consolidatable_s
            if from_s > now_s:
                survey.next_change_s = min(survey.next_change_s, from_s)
            elif candidate.pool.replicas is None:
                if not instance.pods:
                    survey.empty.append(candidate)
                if candidate.pool.disruption.policy != "WhenEmpty":
                    survey.in_use.append(candidate)
        return survey

    def _may_be_held_by_pods(self, candidate: Candidate) -> bool:
        return True


class IncrementalSurveyor(Surveyor):
    """Judges a node again only when it has changed or its time has come, and keeps the answers in columns by slot."""

    def __init__(self, cluster: Cluster, protection: Protection, candidates: Candidates) -> None:
        super().__init__(cluster, protection, candidates)
        self._unusual: set[Instance] = set()  # judged in full every time
        self._with_budgets: dict[int, Candidate] = {}  # by slot: usual ones whose pods a PodDisruptionBudget selects
        self._exhausted: Set[TrackedBudget] = frozenset()
        self._held: set[int] = set()  # the slots of those whose pods an exhausted one selects
        self._listed: Ints = np.zeros(0, dtype=np.int64)  # the slots of the last survey's nodes in use, oldest first
        self._last_ranking: tuple[Floats, Floats, Ints] = np.zeros(0), np.zeros(0), self._listed
        self._by_age = self._listed  # the slots
        slots = len(cluster.fleet.nodes)
        self._due_s = np.full(slots, inf)  # when a node stops being too recent, nominated, or held by do-not-disrupt
        self._first_due_s = inf
        self._is_usual = np.zeros(slots, dtype=np.bool_)  # in use, unless a PodDisruptionBudget is exhausted
        self._by_slot = np.full(slots, None)
        self._pools = np.full(slots, "", dtype=object)
        self._costs, self._decays_per_s, self._launched_s = np.zeros(slots), np.zeros(slots), np.zeros(slots)
        cluster.node_launched.listen(self._on_launched)

    def survey_all(self) -> Survey:
        cluster = self._cluster
        changed, nodes = cluster.changed_nodes, cluster.fleet.nodes
        if self._first_due_s <= cluster.clock.now_s:
            due = map(nodes.__getitem__, (self._due_s <= cluster.clock.now_s).nonzero()[0].tolist())
            changed.update(each for each in due if isinstance(each, Instance))
        self._follow_budgets()
        if changed:
            self._review(changed)
            changed.clear()
            self._first_due_s = self._due_s.item(self._due_s.argmin())
        survey = self.survey(sorted(self._unusual, key=attrgetter("number"))) if self._unusual else Survey()
        survey.next_change_s = min(survey.next_change_s, self._first_due_s)
        self._in_use, survey.in_use = survey.in_use, []
        listed = self._is_usual.copy()
        if self._held:
            listed[list(self._held)] = False
        for candidate in self._in_use:
            if candidate.instance.pods:
                self._write(candidate)
                listed[candidate.instance.slot] = True
        self._listed = self._by_age[listed[self._by_age]]
        return survey

    def has_in_use(self) -> bool:
        return bool(self._in_use) or len(self._listed) > 0

    def ranked(self) -> Ranked:
        listed = self._listed
        decays_per_s = self._decays_per_s[listed]
        costs = self._costs[listed] - decays_per_s * (self._cluster.clock.now_s - self._launched_s[listed])
        order = costs.argsort(kind="stable")
        self._last_ranking, slots = (costs, decays_per_s, order), listed[order]
        ranks_by_pool: defaultdict[str, list[int]] = defaultdict(list)
        for rank, pool in enumerate(self._pools[slots].tolist()):
            ranks_by_pool[pool].append(rank)
        return Ranked(self._by_slot[slots].tolist(), ranks_by_pool)

    def next_reordering_s(self) -> float:
        costs, decays_per_s, order = self._last_ranking
        costs, decays_per_s = costs[order], decays_per_s[order]
        closing = decays_per_s[1:] - decays_per_s[:-1]
        is_closing = (closing > _NO_DECAY).nonzero()[0]
        waits_s = (costs[1:] - costs[:-1])[is_closing] / closing[is_closing]
        return self._cluster.clock.now_s + (waits_s.item(waits_s.argmin()) if len(waits_s) else inf)

    def _may_be_held_by_pods(self, candidate: Candidate) -> bool:
        return candidate.budgets is None or not candidate.budgets.isdisjoint(self._protection.budgets.exhausted())

    def _follow_budgets(self) -> None:
        """Judges again the nodes under each PodDisruptionBudget that has become exhausted, or no longer is."""
        before, exhausted = self._exhausted, self._protection.budgets.exhausted()
        if exhausted is before:
            return
        self._exhausted, hosts = exhausted, self._cluster.fleet.hosts
        slots = {node.slot for budget in exhausted ^ before for shape in budget.shapes for node in hosts[shape]}
        for slot in slots & self._with_budgets.keys():
            if exhausted.isdisjoint(self._with_budgets[slot].budgets or ()):
                self._held.discard(slot)
            else:
                self._held.add(slot)

    def _review(self, instances: Iterable[Instance]) -> None:
        candidates, now_s, nodes = self._candidates, self._cluster.clock.now_s, self._cluster.fleet.nodes
        due_s, is_usual = self._due_s, self._is_usual
        for instance in instances:
            slot = instance.slot
            self._unusual.discard(instance)
            if nodes[slot] is not instance and nodes[slot] is not None:
                continue  # it has gone, and the slot's new node is reviewed
            due_s[slot], is_usual[slot] = inf, False
            self._with_budgets.pop(slot, None)
            self._held.discard(slot)
            if nodes[slot] is None:
                continue
            if instance.drifted_s < inf:
                self._unusual.add(instance)
            elif now_s < (from_s := candidates.consolidatable_s(instance)) < inf:
                due_s[slot] = from_s
            elif blocker := candidates.node_blocker(instance):
                due_s[slot] = blocker.until_s
            elif (candidate := candidates.of(instance)).budgets is None or not instance.pods:
                if (blocker := candidates.pod_blocker(candidate)) and blocker.block is Block.DO_NOT_DISRUPT:
                    due_s[slot] = blocker.until_s
                else:
                    self._unusual.add(instance)
            elif candidate.may_be_underutilized:
                is_usual[slot] = True
                self._write(candidate)
                if candidate.budgets:
                    self._with_budgets[slot] = candidate
                    if not self._exhausted.isdisjoint(candidate.budgets):
                        self._held.add(slot)

    def _write(self, candidate: Candidate) -> None:
        slot = candidate.instance.slot
        self._by_slot[slot] = candidate
        if self._ranks_by_savings:
            self._costs[slot] = _savings_rank(candidate)
        else:
            self._costs[slot], self._decays_per_s[slot] = candidate.eviction_cost, candidate.cost_decay_per_s

    def _on_launched(self, instance: Instance) -> None:
        if instance.slot >= len(self._due_s):
            self._grow()
        self._launched_s[instance.slot] = instance.launched_s
        self._pools[instance.slot] = instance.pool
        self._by_age = np.append(self._by_age[self._by_age != instance.slot], instance.slot)

    def _grow(self) -> None:
        more = (0, len(self._cluster.fleet.nodes) - len(self._due_s))
        self._due_s = np.pad(self._due_s, more, constant_values=inf)
        self._is_usual, self._by_slot, self._pools = (
            np.pad(c, more) for c in (self._is_usual, self._by_slot, self._pools)
        )
        self._costs, self._decays_per_s, self._launched_s = (
            np.pad(column, more) for column in (self._costs, self._decays_per_s, self._launched_s)
        )


def _savings_rank(candidate: Candidate) -> float:
    return -candidate.usd_per_hour / candidate.rescheduling_cost
