"""NodePools with `replicas`: Karpenter keeps that many nodes, whatever the pods."""

from math import inf
from typing import NamedTuple

from dryfit.model.pools import NodePool
from dryfit.model.quantities import NODES
from dryfit.model.settings import ClusterObject
from dryfit.packing.rules import NO_LIMIT
from dryfit.simulation.beliefs import Beliefs
from dryfit.simulation.clock import Alarm, Turn
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.disruption.candidates import Candidates
from dryfit.simulation.instances import Instance, LaunchReason, TerminationReason
from dryfit.simulation.launcher import Launcher, Order
from dryfit.simulation.protection import Protection
from dryfit.simulation.termination import Terminator

_RETRY_S = 60


class _NodeCount(NamedTuple):
    running: list[Instance]
    awaiting_replacement: int
    room: int  # under limits.nodes, which also counts the nodes that are being deleted


def _count(cluster: Cluster, pool: NodePool) -> _NodeCount:
    members = [instance for instance in cluster.live if instance.pool == pool.name]
    return _NodeCount(
        [instance for instance in members if instance.is_open],
        sum(not instance.is_open and instance.draining_s == inf for instance in members),
        max(0, pool.limits.get(NODES, NO_LIMIT) - len(members)),
    )


def drifts_allowed(cluster: Cluster, pool: NodePool) -> int:
    """How many replacements may be launched now. None is while the pool has more nodes than `replicas`."""
    running, awaiting_replacement, room = _count(cluster, pool)
    return 0 if len(running) + awaiting_replacement > (pool.replicas or 0) else room


class StaticPools:
    def __init__(
        self, cluster: Cluster, beliefs: Beliefs, protection: Protection, launcher: Launcher, terminator: Terminator
    ) -> None:
        self._protection = protection
        self._candidates = Candidates(cluster, protection)
        self._cluster = cluster
        self._beliefs = beliefs
        self._launcher = launcher
        self._terminator = terminator
        # Before the provisioner's first pass, which then counts on these nodes.
        self._alarm = Alarm(cluster.clock, Turn.TERMINATION, self._reconcile)
        cluster.applied.listen(self._on_applied)
        cluster.node_closed.listen(self._on_node_change)
        cluster.node_reopened.listen(self._on_node_change)
        cluster.node_terminated.listen(self._on_node_change)
        self._alarm.soon()

    def _on_applied(self, item: ClusterObject) -> None:
        if isinstance(item, NodePool):
            self._alarm.soon()

    def _on_node_change(self, instance: Instance) -> None:
        if instance.pool_spec.replicas is not None:
            self._alarm.soon()

    def _reconcile(self) -> None:
        cluster = self._cluster
        for pool in cluster.scenario.pools:
            if pool.replicas is None:
                continue
            running, awaiting_replacement, room = _count(cluster, pool)
            if (excess := len(running) - pool.replicas) > 0:
                for instance in sorted(running, key=self._scale_down_rank)[:excess]:
                    self._terminator.drain(instance, TerminationReason.SCALED_DOWN)
            if len(running) + awaiting_replacement >= pool.replicas:
                continue
            for _ in range(min(room, pool.replicas - len(running))):
                order = Order.static(self._beliefs.supply.by_name[pool.name])
                if not isinstance(self._launcher.launch_all([order], LaunchReason.STATIC)[0], Instance):
                    self._alarm.by(cluster.clock.now_s + _RETRY_S)
                    break

    def _scale_down_rank(self, instance: Instance) -> tuple[bool, bool, bool, float, int]:
        """Booting and empty nodes go first, then the cheapest to disrupt, and last those with a do-not-disrupt pod."""
        candidate, now_s = self._candidates.of(instance), self._cluster.clock.now_s
        guarded = self._protection.guarded_pods(instance)
        is_held = any(self._protection.undisturbed_until_s(pod) > now_s for pod in guarded)
        cost = candidate.disruption_cost(now_s) if instance.pods else 0.0
        return instance.is_initialized, is_held, bool(instance.pods), cost, -instance.number
