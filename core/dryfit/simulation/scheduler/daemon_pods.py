"""DaemonSet pods that are pending. Each can run on one node only, and may preempt there."""

from collections import Counter
from collections.abc import Iterator

from dryfit.model.quantities import PODS
from dryfit.model.shapes import Shape
from dryfit.packing.node_search import ports_collide
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import Instance
from dryfit.simulation.protection import Protection
from dryfit.simulation.scheduler.preemption import find_victims, preempt


class _NodeRoom:
    """Whether one DaemonSet's pod has the resources that it requests, and no pod there that it clashes with."""

    def __init__(self, cluster: Cluster, instance: Instance, daemon: Shape) -> None:
        self._free = cluster.fleet.free
        self._taken: Counter[str] = Counter()
        self._needs = {resource: amount for resource, amount in {**daemon.requests, PODS: 1}.items() if amount}
        self._daemon = daemon
        membership = cluster.fleet.rulebook.add_daemon(daemon)
        self._repelling = {shape for group in membership.repelled_by for shape in group.counted}
        pods = map(cluster.pods.shape_of, (*instance.residents, *instance.terminating))
        self._clashes = sum(map(self._clashes_with, (*instance.daemons, *pods)))

    def _clashes_with(self, shape: Shape) -> bool:
        return shape in self._repelling or ports_collide(self._daemon.host_ports, shape.host_ports)

    def suppose(self, instance: Instance, shape: Shape, count: int, *, is_terminating: bool = False) -> None:
        self._clashes += count * self._clashes_with(shape)
        for resource, amount in (*shape.requests.items(), (PODS, 1)):
            self._taken[resource] += amount * count

    def accepts(self, instance: Instance) -> bool:
        return not self._clashes and all(
            resource in self._free and amount + self._taken[resource] <= self._free[resource].item(instance.slot)
            for resource, amount in self._needs.items()
        )


class DaemonPods:
    def __init__(self, cluster: Cluster, protection: Protection) -> None:
        self._cluster = cluster
        self._protection = protection
        self._to_try: dict[Instance, None] = {}
        self.nominated: dict[Instance, list[Shape]] = {}  # those that wait for their victims to go

    def notice(self, instance: Instance) -> bool:
        """Notes that the node's room has changed, and says whether a pod there is to be tried again."""
        if instance.unfit_daemons or instance in self.nominated:
            self._to_try[instance] = None
        return instance in self._to_try

    def reserved(self, priority: int) -> Iterator[tuple[Instance, Shape]]:
        """The room that pods of this priority must leave for those that have preempted."""
        for instance, daemons in self.nominated.items():
            yield from ((instance, daemon) for daemon in daemons if daemon.priority >= priority)

    def schedule(self) -> None:
        while self._to_try:
            instance = next(iter(self._to_try))
            del self._to_try[instance]
            self.nominated.pop(instance, None)
            if instance.is_open:
                for daemon in sorted(instance.unfit_daemons, key=lambda daemon: -daemon.priority):
                    self._schedule(instance, daemon)

    def _schedule(self, instance: Instance, daemon: Shape) -> None:
        cluster, room = self._cluster, _NodeRoom(self._cluster, instance, daemon)
        waiting = [cluster.pods.shape_of(pod) for pod, node in cluster.preempting.items() if node is instance]
        for shape in (*waiting, *self.nominated.get(instance, ())):
            if shape.priority >= daemon.priority:
                room.suppose(instance, shape, 1)
        if room.accepts(instance):
            cluster.bind_daemon_pod(instance, daemon)
        elif daemon.template.preemption_policy != "Never":
            awaits_victims = any(cluster.pods.shape_of(pod).priority < daemon.priority for pod in instance.terminating)
            if candidate := find_victims(cluster, self._protection, instance, daemon, room):
                self.nominated.setdefault(instance, []).append(daemon)
                if not awaits_victims:
                    preempt(cluster, candidate, daemon)
