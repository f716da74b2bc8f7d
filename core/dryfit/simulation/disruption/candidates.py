"""Which nodes Karpenter may disrupt: what blocks a node, and what the budgets allow."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from math import inf
from typing import NamedTuple

from dryfit.model.durations import Schedule
from dryfit.model.labels import DO_NOT_DISRUPT, SPOT
from dryfit.model.node_groups import capacity_type_of
from dryfit.model.pools import Budget, DisruptionReason, NodePool
from dryfit.model.running import UNMANAGED
from dryfit.model.shapes import Shape
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import Inherited, Instance
from dryfit.simulation.pod_budgets import TrackedBudget
from dryfit.simulation.protection import BudgetBlock, Protection


class Block(StrEnum):
    """Why a node stays. Each comment says what the fields of a `Blocker` hold."""

    BOOTING = "booting"
    UNMANAGED = "unmanaged"
    GOING = "going"  # object: why
    NOMINATED = "nominated"  # until_s
    NODE_ANNOTATION = "node-annotation"
    DO_NOT_DISRUPT = "do-not-disrupt"  # object: the workload; until_s
    PDB = "pdb"  # object: namespace/name; budget_block
    STATIC = "static-pool"
    NEVER = "consolidate-never"
    TOO_RECENT = "too-recent"  # until_s
    NOT_EMPTY = "not-empty"  # the policy is WhenEmpty; found: its pods
    BUDGET = "budget"  # found: nodes that the budgets allow; needed: nodes going or NotReady; object, until_s: when
    PODS_DO_NOT_FIT = "pods-do-not-fit"  # object: a workload
    AWAITS_BOOTING_NODE = "awaits-booting-node"  # object: that node
    DESTINATION_TOO_RECENT = "destination-too-recent"  # object: the node that its pods would move to; until_s
    SEVERAL_REPLACEMENTS = "several-replacements"  # found: how many
    NOTHING_CHEAPER = "nothing-cheaper"  # object: the cheapest replacement; found: its price; needed: the node's
    SPOT_TO_SPOT_OFF = "spot-to-spot-off"
    TOO_FEW_SPOT_TYPES = "too-few-spot-types"  # found; needed
    MIN_VALUES = "min-values"  # object: the key; found: values among cheaper types; needed
    NOT_WORTH_IT = "not-worth-it"  # Balanced; found: the score; needed
    NONE = "none"  # it can go, and will when the loop gets to it; object: the replacement, if any


class Blocker(NamedTuple):
    block: Block
    object: str = ""
    found: float | None = None
    needed: float | None = None
    until_s: float = inf
    budget_block: BudgetBlock | None = None


class Budgets:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._windows: dict[Budget, tuple[bool, float]] = {}  # whether it is active, and until when at least
        self._limits: dict[DisruptionReason, tuple[dict[str, int], float]] = {}  # by pool, and until when at least
        self._joined = Counter(instance.pool for instance in cluster.live if instance.is_initialized)
        self._scheduled: list[Budget] | None = None
        cluster.node_launched.listen(partial(self._count, 1))
        cluster.node_ready.listen(partial(self._count, 1))
        cluster.node_terminated.listen(partial(self._count, -1))
        cluster.applied.listen(self._on_applied)

    def _count(self, change: int, instance: Instance) -> None:
        if instance.is_initialized:
            self._joined[instance.pool] += change
            self._limits.clear()

    def _on_applied(self, _: object) -> None:
        self._limits, self._scheduled = {}, None

    def allowed(self, reason: DisruptionReason) -> dict[str, int]:
        """How many more nodes of each NodePool may be disrupted, given those being removed or not ready."""
        cluster = self._cluster
        if reason not in self._limits or self._limits[reason][1] <= cluster.clock.now_s:
            limits = {pool.name: self.limit(pool, reason, self._joined[pool.name]) for pool in cluster.scenario.pools}
            self._limits[reason] = limits, self.next_change_s()
        allowed = self._limits[reason][0].copy()
        for instance in cluster.closed:
            if instance.is_initialized and allowed.get(instance.pool):
                allowed[instance.pool] -= 1
        for instance in cluster.not_ready:
            if instance.is_open and allowed.get(instance.pool):
                allowed[instance.pool] -= 1
        return allowed

    def limit(self, pool: NodePool, reason: DisruptionReason, nodes: int) -> int:
        binding = [b for b in pool.disruption.budgets if (not b.reasons or reason in b.reasons) and self._window(b)[0]]
        return min([budget.nodes.of(nodes, round_up=True) for budget in binding]) if binding else nodes

    def blocked_until_s(self, pool: NodePool, reason: DisruptionReason) -> float:
        """The first time from now on at which no budget of 0 is active; infinite if they follow without a gap."""
        time_s, windows = self._cluster.clock.now_s, []
        for budget in pool.disruption.budgets:
            if not budget.nodes.value and (not budget.reasons or reason in budget.reasons):
                if budget.schedule is None or budget.duration_s is None:
                    return inf
                windows.append((Schedule(budget.schedule, self._cluster.settings.start), budget.duration_s))
        for _ in range(_MOST_WINDOWS_FOLLOWED):
            opened = ((schedule.next_after(time_s - length_s), length_s) for schedule, length_s in windows)
            if not (ends_s := [opens_s + length_s for opens_s, length_s in opened if opens_s <= time_s]):
                return time_s
            time_s = max(ends_s)
        return inf

    def next_change_s(self) -> float:
        if self._scheduled is None:
            budgets = (budget for pool in self._cluster.scenario.pools for budget in pool.disruption.budgets)
            self._scheduled = [budget for budget in budgets if budget.schedule]
        return min(self._window(budget)[1] for budget in self._scheduled) if self._scheduled else inf

    def _window(self, budget: Budget) -> tuple[bool, float]:
        if budget.schedule is None or budget.duration_s is None:
            return True, inf
        now_s = self._cluster.clock.now_s
        if budget not in self._windows or self._windows[budget][1] <= now_s:
            schedule = Schedule(budget.schedule, self._cluster.settings.start)
            opens_s = schedule.next_after(now_s - budget.duration_s)
            self._windows[budget] = (True, opens_s + budget.duration_s) if opens_s <= now_s else (False, opens_s)
        return self._windows[budget]


NOMINATION_S = 20
_MOST_WINDOWS_FOLLOWED = 2000


@dataclass(slots=True, eq=False)
class Candidate:
    instance: Instance
    pool: NodePool
    revision: int
    budgets: set[TrackedBudget] | None  # its pods hold it exactly while one is exhausted; None if it is not so simple
    eviction_cost: float  # of all its pods, DaemonSets' too
    cost_decay_per_s: float  # a node is cheaper to disrupt as its life runs out
    rescheduling_cost: float  # 1 for the node, and its own pods
    consolidatable_s: float
    may_be_underutilized: bool  # its NodePool lets consolidation take a node that holds pods
    usd_per_hour: float  # as Karpenter believes
    is_spot: bool
    largest_first: list[Shape]  # its shapes, once the screen has needed them
    was_tried: bool = False  # alone, in a pass

    def disruption_cost(self, now_s: float) -> float:
        return self.eviction_cost - self.cost_decay_per_s * (now_s - self.instance.launched_s)


class _ShapeSummary(NamedTuple):
    eviction_cost: float
    budgets: list[TrackedBudget] | None


class Candidates:
    def __init__(self, cluster: Cluster, protection: Protection) -> None:
        self._cluster = cluster
        self._protection = protection
        self._known: dict[Instance, Candidate] = {}
        self._of_shapes: dict[Shape, _ShapeSummary] = {}
        self._pools = {pool.name: pool for pool in cluster.scenario.pools}
        cluster.applied.listen(self._on_applied)
        cluster.node_terminated.listen(lambda instance: self._known.pop(instance, None))

    def _on_applied(self, _: object) -> None:
        self._known, self._of_shapes = {}, {}
        self._pools = {pool.name: pool for pool in self._cluster.scenario.pools}

    def pool_of(self, instance: Instance) -> NodePool:
        return self._pools.get(instance.pool) or instance.pool_spec

    def consolidatable_s(self, instance: Instance) -> float:
        delay_s = self.pool_of(instance).disruption.consolidate_after_s
        last_event_s = instance.pod_events_s[-1] if instance.pod_events_s else instance.ready_s
        return inf if delay_s is None else last_event_s + delay_s

    def of(self, instance: Instance) -> Candidate:
        known = self._known.get(instance)
        if known is None or known.revision != instance.revision:
            known = self._known[instance] = self._summarise(instance)
        return known

    def spared_destinations(self) -> dict[Instance, float]:
        """The nodes that consolidation may not move pods to, each with the time when its consolidateAfter ends."""
        cluster = self._cluster
        if not cluster.settings.karpenter.traits.spares_recent_destinations:
            return {}
        return {
            each: until_s
            for each in cluster.live
            if each.is_initialized and each.pool != UNMANAGED and self.pool_of(each).replicas is None
            if cluster.clock.now_s < (until_s := self.consolidatable_s(each)) < inf
        }

    def node_blocker(self, instance: Instance) -> Blocker | None:
        if not instance.is_open:
            return Blocker(Block.GOING, instance.termination_reason or "")
        if instance.pool == UNMANAGED:
            return Blocker(Block.UNMANAGED)
        if not instance.is_initialized:
            return Blocker(Block.BOOTING)
        if instance.nominations_s and instance.nominations_s[-1] + NOMINATION_S > self._cluster.clock.now_s:
            return Blocker(Block.NOMINATED, until_s=instance.nominations_s[-1] + NOMINATION_S)
        if instance.pool_spec.annotations.get(DO_NOT_DISRUPT) == "true":
            return Blocker(Block.NODE_ANNOTATION)
        return None

    def pod_blocker(self, candidate: Candidate) -> Blocker | None:
        protection = self._protection
        guarded = protection.guarded_pods(candidate.instance)
        for pod in guarded:
            if (until_s := protection.undisturbed_until_s(pod)) > self._cluster.clock.now_s:
                return Blocker(Block.DO_NOT_DISRUPT, protection.shape_of(pod).workload, until_s=until_s)
        for pod in guarded:
            is_evictable = not protection.tolerates_disruption(protection.shape_of(pod))
            if is_evictable and (block := protection.blocking_budget(pod)):
                return Blocker(Block.PDB, block.budgets[0], budget_block=block)
        return None

    def _summarise(self, instance: Instance) -> Candidate:
        known = self._of_shapes
        budgets: set[TrackedBudget] = set()
        eviction_cost = rescheduling_cost = daemons_cost = 0.0
        is_simple = True
        for shape, count in instance.pods.items():
            cost, deciding = known.get(shape) or self._summarise_shape(shape)
            eviction_cost += cost * count
            if cost > 0:
                rescheduling_cost += cost * count
            if deciding is None:
                is_simple = False
            elif deciding:
                budgets.update(deciding)
        for daemon in instance.daemons:
            cost, deciding = known.get(daemon) or self._summarise_shape(daemon)
            daemons_cost += cost
            if deciding != []:
                is_simple = False
        eviction_cost += daemons_cost
        if isinstance(instance, Inherited):
            eviction_cost *= instance.life_left
        life_s, pool = instance.pool_spec.expire_after_s, self.pool_of(instance)
        consolidatable_s = self.consolidatable_s(instance)
        return Candidate(
            instance,
            pool,
            instance.revision,
            budgets if is_simple else None,
            eviction_cost,
            eviction_cost / life_s if life_s else 0.0,
            1 + rescheduling_cost,
            consolidatable_s,
            consolidatable_s < inf and pool.replicas is None and pool.disruption.policy != "WhenEmpty",
            instance.launch.believed_usd_per_hour,
            capacity_type_of(instance.labels) == SPOT,
            [],
        )

    def _summarise_shape(self, shape: Shape) -> _ShapeSummary:
        stated = shape.template.disruption_cost
        if stated is None or not self._cluster.settings.karpenter.traits.reads_disruption_cost:
            stated = shape.template.deletion_cost
        cost = min(max(1 + stated / 2**27 + shape.priority / 2**25, -10), 10)
        return self._of_shapes.setdefault(shape, _ShapeSummary(cost, self._protection.deciding_budgets(shape)))
