"""Disruption commands: simulating one, then tainting its nodes, launching replacements and draining."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter

import numpy as np

from dryfit.catalog.columns import Floats, Ints
from dryfit.model import labels
from dryfit.model.requirements import Requirements
from dryfit.packing.launch import MAX_OPTIONS, by_price
from dryfit.packing.masks import TypeSet, from_indices, to_indices
from dryfit.packing.node_claims import NodeClaim
from dryfit.packing.packer import Pass
from dryfit.packing.supply import PoolSupply, Supply
from dryfit.simulation.clock import Alarm, Turn
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.disruption.candidates import Block, Blocker, Candidate
from dryfit.simulation.instances import Instance, LaunchReason, TerminationReason
from dryfit.simulation.journal import Happening
from dryfit.simulation.launcher import Launcher, Order
from dryfit.simulation.protection import PodsToSchedule
from dryfit.simulation.termination import Terminator

MIN_SPOT_TO_SPOT_TYPES = 15
_SPOT_ONLY = frozenset([labels.SPOT])
HOPELESS = Blocker(Block.NOTHING_CHEAPER)
_USD_PER_HOUR: Callable[[Candidate], float] = attrgetter("usd_per_hour")
_IS_SPOT = attrgetter("is_spot")


@dataclass(frozen=True, slots=True)
class Command:
    candidates: Sequence[Candidate]
    plan: Pass
    planner: "CommandPlanner"
    orders: list[Order] = field(default_factory=list)
    replacement_type: str = ""  # the cheapest, for a consolidation
    replacement_usd_per_hour: float = 0.0


def usd_per_hour(candidates: Sequence[Candidate]) -> float:
    return sum(map(_USD_PER_HOUR, candidates))


def all_spot(candidates: Sequence[Candidate]) -> bool:
    return all(map(_IS_SPOT, candidates))


class CommandPlanner:
    """Simulates disruption commands against one state of the cluster. Consolidation moves no pod to `spared`."""

    def __init__(
        self, cluster: Cluster, supply: Supply, to_schedule: PodsToSchedule, spared: Collection[Instance] = ()
    ) -> None:
        self.spared = spared
        self.cluster = cluster
        self.supply = supply
        self.to_schedule = to_schedule
        self.others = to_schedule.all()
        self.futile: dict[tuple[Candidate, ...], Blocker] = {}  # consolidations found not to work
        self._irreplaceable: dict[tuple[Candidate, ...], Blocker] = {}

    def replace(self, candidates: Sequence[Candidate]) -> Command | Blocker:
        """Plans to replace the nodes whatever it costs, as for drift."""
        if blocker := self._irreplaceable.get(tuple(candidates)):
            return blocker
        if (pool := candidates[0].pool).replicas is not None:
            unplanned = Pass(self.supply, self.cluster.fleet, {})
            return Command(candidates, unplanned, self, [Order.static(self.supply.by_name[pool.name])])
        plan = self._plan(candidates).run()
        if blocker := self._stranded(plan):
            return self._irreplaceable.setdefault(tuple(candidates), blocker)
        return Command(candidates, plan, self, [Order.of(node_claim) for node_claim in plan.node_claims])

    def validate(self, candidates: Sequence[Candidate]) -> Command | Blocker:
        """Plans a consolidation again, whatever it costs."""
        plan = self._plan(candidates, self.spared).run()
        return self._stranded(plan) or Command(candidates, plan, self, list(map(Order.of, plan.node_claims)))

    def consolidate(self, candidates: Sequence[Candidate], *, explain: bool = False) -> Command | Blocker:
        """Plans a consolidation.

        Without `explain` it stops once failure is certain, with a blocker that says little.
        """
        known = None if explain else self.futile.get(tuple(candidates))
        outcome = known or self._consolidate(candidates, explain)
        if isinstance(outcome, Blocker):
            self.futile[tuple(candidates)] = outcome
        return outcome

    def _consolidate(self, candidates: Sequence[Candidate], explain: bool) -> Command | Blocker:
        plan = self._plan(candidates, self.spared)
        hopeful: TypeSet | None = None
        node_claims, on_booting_nodes = plan.node_claims, plan.on_booting_nodes
        for shape in plan.steps():
            if node_claims and not explain:
                if len(node_claims) > 1:
                    return HOPELESS
                if hopeful is None:
                    hopeful = self.cheaper_types(node_claims[0].supply, usd_per_hour(candidates), all_spot(candidates))
                if not node_claims[0].is_viable(node_claims[0].types & hopeful):
                    return HOPELESS
            if shape in on_booting_nodes and not explain and on_booting_nodes[shape] > self.others.get(shape, 0):
                return HOPELESS
        if blocker := self._stranded(plan):
            return blocker
        if len(plan.node_claims) > 1:
            return Blocker(Block.SEVERAL_REPLACEMENTS, found=len(plan.node_claims))
        return (
            self._cheaper_replacement(candidates, plan, plan.node_claims[0])
            if plan.node_claims
            else Command(candidates, plan, self)
        )

    def cheaper_types(self, pool: PoolSupply, ceiling_usd_per_hour: float, is_spot: bool) -> TypeSet:
        """The types that could end up cheaper than nodes of that price, however the NodeClaim is narrowed."""
        no_spot = is_spot and not self.supply.karpenter.spot_to_spot_consolidation
        may_lose_spot = pool.reservations_left or labels.CAPACITY_TYPE in self.cluster.fleet.rulebook.keys_used
        if no_spot and pool.allows_spot and not may_lose_spot:
            return 0
        return pool.selection.cheaper_than(ceiling_usd_per_hour, no_spot=no_spot)

    def _plan(self, candidates: Sequence[Candidate], spared: Collection[Instance] = ()) -> Pass:
        emptied, closed = [candidate.instance for candidate in candidates], self.to_schedule.closed
        fleet = self.cluster.fleet
        return Pass(self.supply, fleet, self.others, closed, emptied=emptied, spared=spared, awaits_reservations=False)

    def _stranded(self, plan: Pass) -> Blocker | None:
        """Finds a pod with nowhere to go.

        Pods already pending may stay so, and displaced ones may use booting nodes.
        """
        excused = dict(self.to_schedule.pending)
        for shape, count in plan.waiting.items():
            excused[shape] = excused.get(shape, 0) - count
            if excused[shape] < 0:
                return Blocker(Block.PODS_DO_NOT_FIT, shape.workload)
        for node, shape, count in plan.on_nodes:
            if not node.is_initialized:
                excused[shape] = excused.get(shape, 0) - count
                if excused[shape] + self.to_schedule.displaced.get(shape, 0) < 0:
                    return Blocker(Block.AWAITS_BOOTING_NODE, node.name)
        return None

    def _cheaper_replacement(
        self, candidates: Sequence[Candidate], plan: Pass, node_claim: NodeClaim
    ) -> Command | Blocker:
        pool, requirements = node_claim.supply, node_claim.requirements
        options = to_indices(node_claim.types)
        options = by_price(options, pool.offers.within(requirements).cheapest[options])[:MAX_OPTIONS]
        capacity_types = requirements.get(labels.CAPACITY_TYPE)
        spot_to_spot = capacity_types.has(labels.SPOT) and all_spot(candidates)
        if spot_to_spot and not self.supply.karpenter.spot_to_spot_consolidation:
            return Blocker(Block.SPOT_TO_SPOT_OFF)
        # Were on-demand left in, a failed spot launch could end more expensive than the nodes it replaces.
        launched_as = requirements.narrowed(labels.CAPACITY_TYPE, _SPOT_ONLY) or requirements
        worst = pool.offers.within(launched_as if spot_to_spot else requirements).worst_launch
        kept = self._below(options, worst, usd_per_hour(candidates), pool, requirements)
        if len(candidates) > 1 and not isinstance(kept, Blocker):
            # Replacing several nodes by one of their own types is a deletion in disguise.
            launches = (candidate.instance.launch for candidate in candidates)
            same = [launch.believed_usd_per_hour for launch in launches if launch.offering.type_index in kept]
            worst = pool.offers.within(launched_as).worst_launch
            kept = self._below(kept, worst, min(same, default=np.inf), pool, requirements)
        if isinstance(kept, Blocker):
            return kept
        if spot_to_spot and len(candidates) == 1:
            if len(kept) < MIN_SPOT_TO_SPOT_TYPES:
                return Blocker(Block.TOO_FEW_SPOT_TYPES, found=len(kept), needed=MIN_SPOT_TO_SPOT_TYPES)
            prefixes = (kept[:count] for count in range(MIN_SPOT_TO_SPOT_TYPES, len(kept) + 1))
            kept = next(p for p in prefixes if not pool.index.missed_min_values(requirements, from_indices(p)))
        order = Order(pool.name, launched_as, from_indices(kept), node_claim.min_values_relaxed, node_claim.pods)
        prices = pool.offers.within(launched_as).cheapest[kept]
        name = self.supply.catalog.names[kept[prices.argmin()]]
        return Command(candidates, plan, self, [order], name, float(prices.min()))

    def _below(
        self, types: Ints, prices: Floats, ceiling: float, pool: PoolSupply, requirements: Requirements
    ) -> Ints | Blocker:
        kept = types[prices[types] < ceiling]
        if not len(kept):
            best = types[prices[types].argmin()]
            return Blocker(Block.NOTHING_CHEAPER, self.supply.catalog.names[best], float(prices[best]), ceiling)
        for key, found in pool.index.missed_min_values(requirements, from_indices(kept)).items():
            return Blocker(Block.MIN_VALUES, key, found, requirements.get(key).min_values)
        return kept


# Karpenter gives up on replacements that take longer than this.
TIMEOUT_S = 600


@dataclass(frozen=True, slots=True, eq=False)
class _Command:
    going: list[Instance]
    termination_reason: TerminationReason
    replacements: list[Instance]
    has_failed: bool
    deadline_s: float


class CommandQueue:
    def __init__(self, cluster: Cluster, launcher: Launcher, terminator: Terminator) -> None:
        self._cluster = cluster
        self._launcher = launcher
        self._terminator = terminator
        self._waiting: list[_Command] = []
        self._alarm = Alarm(cluster.clock, Turn.TERMINATION, self._advance)
        cluster.node_ready.listen(self._on_node_change)
        cluster.node_terminated.listen(self._on_node_change)

    def start(self, going: list[Instance], termination_reason: TerminationReason, orders: list[Order]) -> None:
        cluster = self._cluster
        for instance in going:
            cluster.close(instance, termination_reason)
        outcomes = self._launcher.launch_all(
            orders,
            LaunchReason.DRIFT if termination_reason is TerminationReason.DRIFTED else LaunchReason.CONSOLIDATION,
        )
        replacements = [outcome for outcome in outcomes if isinstance(outcome, Instance)]
        verb = f"replaced by {_names(replacements) or 'nothing that could be launched'}" if orders else "removed"
        cluster.note(Happening.DISRUPTION, _names(going), f"{termination_reason}: {verb}")
        has_failed = len(replacements) < len(orders)
        self._waiting.append(
            _Command(going, termination_reason, replacements, has_failed, cluster.clock.now_s + TIMEOUT_S)
        )
        # Finding that a launch failed takes a moment, and the loop must not try it again within the instant.
        self._alarm.by(cluster.clock.now_s + has_failed)

    def _on_node_change(self, _: Instance) -> None:
        if self._waiting:
            self._alarm.soon()

    def _advance(self) -> None:
        self._waiting = [command for command in self._waiting if not self._finish(command)]
        self._alarm.by(min((command.deadline_s for command in self._waiting), default=inf))

    def _finish(self, command: _Command) -> bool:
        is_lost = command.has_failed or any(instance.terminated_s < inf for instance in command.replacements)
        if not is_lost and all(instance.is_initialized for instance in command.replacements):
            for instance in command.going:
                self._terminator.drain(instance, command.termination_reason)
            return True
        if not is_lost and self._cluster.clock.now_s < command.deadline_s:
            return False
        self._cluster.note(
            Happening.DISRUPTION_ABANDONED, _names(command.going), "its replacement did not become ready"
        )
        for instance in command.going:
            if instance.draining_s == instance.terminated_s == inf:
                self._cluster.reopen(instance)
        return True


def _names(instances: list[Instance]) -> str:
    return ", ".join(instance.name for instance in instances)
