"""Draining nodes, and expiring them."""

from functools import partial
from math import inf

from dryfit.model.policies import SYSTEM_PRIORITIES
from dryfit.simulation.clock import Alarm, Turn
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import DaemonPod, Instance, TerminationReason
from dryfit.simulation.pods import Ending
from dryfit.simulation.protection import Protection, Resident

MIN_DRAIN_S = 5
_EVICTION_RETRY_S = 1


class Terminator:
    def __init__(self, cluster: Cluster, protection: Protection) -> None:
        self._cluster = cluster
        self._protection = protection
        self._draining: dict[Instance, None] = {}
        self._daemons_stop_s: dict[Instance, float] = {}  # for each draining node, how long its DaemonSet pods take
        self._emptied_s: dict[Instance, float] = {}  # when they were all that was left on it
        self._is_held_up = False
        self._alarm = Alarm(cluster.clock, Turn.TERMINATION, self._drain_all)
        cluster.node_launched.listen(self._on_launched)

    def drain(self, instance: Instance, termination_reason: TerminationReason) -> None:
        if instance.draining_s < inf or instance.terminated_s < inf:
            return
        self._cluster.close(instance, termination_reason)
        instance.draining_s, instance.termination_reason = self._cluster.clock.now_s, termination_reason
        self._draining[instance] = None
        if instance.is_initialized and termination_reason != TerminationReason.NODE_GROUP_DRAINED:
            self._daemons_stop_s[instance] = self._time_to_stop_daemons_s(instance)
        self._alarm.soon()

    def _on_launched(self, instance: Instance) -> None:
        if (life_s := instance.pool_spec.expire_after_s) is not None:
            expire = partial(self.drain, instance, TerminationReason.EXPIRED)
            self._cluster.clock.at(instance.launched_s + max(life_s, 1), Turn.TERMINATION, expire)

    def _on_change(self) -> None:
        if self._is_held_up:
            self._alarm.by(self._cluster.clock.now_s + _EVICTION_RETRY_S)

    def _drain_all(self) -> None:
        self._is_held_up = False
        wake_s = min(
            [self._drain(instance) for instance in self._draining if instance.terminated_s == inf], default=inf
        )
        self._draining = {instance: None for instance in self._draining if instance.terminated_s == inf}
        self._is_held_up = any(each.residents or each.terminating or self._daemon_pods(each) for each in self._draining)
        if self._is_held_up:
            self._cluster.at_next_change(self._on_change)
        self._alarm.by(wake_s)

    def _drain(self, instance: Instance) -> float:
        """Evicts what it may, and gives the next time at which it could do more with nothing else changed."""
        cluster, now_s = self._cluster, self._cluster.clock.now_s
        grace_s = instance.pool_spec.termination_grace_period_s
        deadline_s = inf if grace_s is None else instance.draining_s + grace_s
        pods: list[Resident] = [*instance.residents, *self._daemon_pods(instance)]
        waiting = [pod for pod in pods if not self._protection.tolerates_disruption(self._protection.shape_of(pod))]
        first_group = min(map(self._group, (*waiting, *instance.terminating)), default=None)
        wake_s = min(
            (self._evict(pod, instance, deadline_s, self._group(pod) == first_group) for pod in waiting), default=inf
        )
        if (waiting or instance.terminating) and now_s < deadline_s:
            return min(wake_s, deadline_s)
        if stop_s := self._daemons_stop_s.get(instance):
            gone_s = min(deadline_s, self._emptied_s.setdefault(instance, now_s) + stop_s)
            if now_s < gone_s:
                return gone_s
        if instance.is_initialized and now_s < instance.draining_s + MIN_DRAIN_S:
            return instance.draining_s + MIN_DRAIN_S
        cluster.terminate(instance, instance.termination_reason or TerminationReason.EXPIRED, Ending.FORCED)
        return inf

    def _evict(self, pod: Resident, instance: Instance, deadline_s: float, has_turn: bool) -> float:
        protection, now_s = self._protection, self._cluster.clock.now_s
        # Only Karpenter heeds do-not-disrupt, and it does not drain a node group.
        is_karpenters = instance.termination_reason != TerminationReason.NODE_GROUP_DRAINED
        lapse_s = protection.undisturbed_until_s(pod) if is_karpenters else now_s
        if has_turn and lapse_s <= now_s and not protection.blocking_budget(pod, at_eviction=True):
            return self._end(pod, instance, Ending.EVICTED)
        # It is deleted early enough to have its whole grace period before the node's ends.
        force_s = deadline_s - protection.shape_of(pod).template.termination_grace_period_s
        if force_s <= now_s:
            return self._end(pod, instance, Ending.FORCED)
        return min(force_s, lapse_s) if lapse_s > now_s else force_s

    def _end(self, pod: Resident, instance: Instance, ending: Ending) -> float:
        """Gives the time at which the drain is to look again. A DaemonSet's pod goes at once."""
        if isinstance(pod, DaemonPod):
            self._cluster.set_daemon_pod(instance, pod.shape.workload, exists=False)
            return self._cluster.clock.now_s
        self._cluster.end(pod, ending)
        return inf

    def _daemon_pods(self, instance: Instance) -> list[DaemonPod]:
        """Those that can hold up the drain. The others end with the instance, as all do in a node group."""
        is_karpenters = instance.termination_reason != TerminationReason.NODE_GROUP_DRAINED
        return self._protection.guarded_daemon_pods(instance) if is_karpenters else []

    def _time_to_stop_daemons_s(self, instance: Instance) -> float:
        """The preStop sleeps of the DaemonSet pods that Karpenter evicts. Those with a system priority go second."""
        longest_s = {False: 0.0, True: 0.0}
        for daemon in instance.daemons:
            template = daemon.template
            if template.pre_stop_s and not self._protection.tolerates_disruption(daemon):
                is_critical = template.priority_class in SYSTEM_PRIORITIES
                stop_s = template.pre_stop_s + self._cluster.settings.nodes.pod_shutdown_s
                longest_s[is_critical] = max(longest_s[is_critical], min(stop_s, template.termination_grace_period_s))
        return sum(longest_s.values())

    def _group(self, pod: Resident) -> tuple[bool, bool]:
        """The order of eviction: pods with a system priority go last, and DaemonSets' after others of their like."""
        return self._protection.shape_of(pod).template.priority_class in SYSTEM_PRIORITIES, isinstance(pod, DaemonPod)
