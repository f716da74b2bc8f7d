"""The scheduling cycle: bind what fits, preempt for what may, and park the rest."""

from collections.abc import Collection
from math import inf
from random import Random

from dryfit.model.labels import ZONE
from dryfit.model.shapes import Shape
from dryfit.simulation.clock import Alarm, Turn
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import Instance
from dryfit.simulation.pods import Pod
from dryfit.simulation.protection import Protection
from dryfit.simulation.scheduler.daemon_pods import DaemonPods
from dryfit.simulation.scheduler.demands import DemandBook
from dryfit.simulation.scheduler.placement import Placement
from dryfit.simulation.scheduler.preemption import Preemption
from dryfit.simulation.scheduler.queue import Queue
from dryfit.simulation.scheduler.scores import Scoring
from dryfit.simulation.scheduler.snapshot import Snapshot


class Scheduler:
    def __init__(self, cluster: Cluster, protection: Protection) -> None:
        self._cluster = cluster
        self._protection = protection
        self._cycle = Alarm(cluster.clock, Turn.SCHEDULER, self._run_cycle)
        self._snapshot = Snapshot(cluster)
        self._book = DemandBook(cluster)
        self._scoring = Scoring(cluster.settings)
        self._queue = Queue(cluster, self._book, self._cycle.soon)
        self._search_starts = Random(f"preemption {cluster.settings.seed}")
        self._daemons = cluster.daemons
        self._daemon_pods = DaemonPods(cluster, protection)
        self._lowest_priority = inf  # of any DaemonSet, and any pod bound so far
        self._first_untried: Pod = 0
        self._reservations: dict[Pod, Instance] = {}  # as the last cycle left them
        cluster.daemon_sets_changed.listen(self._on_daemon_sets_changed)
        cluster.node_closed.listen(self._on_closed)
        cluster.pod_left.listen(self._on_left)
        for signal in (cluster.node_ready, cluster.node_reopened, cluster.daemon_pods_changed):
            signal.listen(self._retry_daemon_pods)

    def _on_left(self, _: Pod, instance: Instance, __: Shape) -> None:
        if self._daemon_pods.notice(instance):
            self._cycle.soon()

    def _retry_daemon_pods(self, instance: Instance) -> None:
        if self._daemon_pods.notice(instance):
            self._cycle.soon()

    def _on_daemon_sets_changed(self) -> None:
        cluster = self._cluster
        if cluster.daemons is not self._daemons:
            self._daemons = cluster.daemons
            self._lowest_priority = min([self._lowest_priority, *(daemon.priority for daemon in cluster.daemons)])
            for instance in cluster.live:
                self._daemon_pods.notice(instance)
            self._snapshot.rebuild()
            self._queue.retry_all()

    def _watch_reservations(self) -> None:
        if len(self._cluster.preempting) < len(self._reservations):
            self._reservations = {}
            self._queue.retry_all()
        elif self._reservations:
            self._cluster.at_next_change(self._watch_reservations)

    def _on_closed(self, instance: Instance) -> None:
        preempting = self._cluster.preempting
        for pod in [pod for pod, nominated in preempting.items() if nominated is instance]:
            del preempting[pod]

    def _run_cycle(self) -> None:
        cluster = self._cluster
        self._reservations = {}
        before = cluster.preempting.copy()
        self._daemon_pods.schedule()
        for shape, pods in self._queue.runs():
            self._schedule(shape, pods)
        self._reservations = cluster.preempting.copy()
        self._watch_reservations()
        if any(self._reservations.get(pod, cluster.node_of(pod)) is not node for pod, node in before.items()):
            self._queue.retry_all()
        first_untried, self._first_untried = self._first_untried, len(cluster.pods)
        if any(max(pods) >= first_untried for pods in cluster.pending.values() if first_untried < self._first_untried):
            cluster.pods_unschedulable.emit()

    def _schedule(self, shape: Shape, pods: list[Pod]) -> None:
        cluster = self._cluster
        if cluster.preempting:
            self._bind_nominated(shape)
        placement = self._placement(shape)
        for pod in pods:
            # Binding one pod can give a PersistentVolumeClaim its zone, and so reshape the others that share it.
            if pod not in cluster.pending.get(shape, ()):
                continue
            if (instance := placement.choose()) is None:
                self._give_up(shape, placement)
                return
            self._bind(pod, instance, shape)
            if pod != pods[-1]:
                placement.record(instance)

    def _bind_nominated(self, shape: Shape) -> None:
        """Binds the pods that have preempted to their nominated nodes, where they now fit."""
        cluster = self._cluster
        nominated = {pod: node for pod, node in cluster.preempting.items() if cluster.pods.shape_of(pod) is shape}
        if nominated:
            placement = self._placement(shape, nominated)
            for pod, instance in nominated.items():
                if pod not in cluster.pending.get(shape, ()):
                    continue
                if placement.accepts(instance):
                    self._bind(pod, instance, shape)
                    placement.record(instance)
                elif not self._awaits_victims(shape, instance):
                    del cluster.preempting[pod]
                    cluster.touch()

    def _awaits_victims(self, shape: Shape, instance: Instance) -> bool:
        return any(self._cluster.pods.shape_of(pod).priority < shape.priority for pod in instance.terminating)

    def _placement(self, shape: Shape, ignoring: Collection[Pod] = ()) -> Placement:
        """Sets up a shape's filters. Room held for a nominated pod is closed to all but those of higher priority."""
        cluster = self._cluster
        if not cluster.preempting and not self._daemon_pods.nominated:
            return Placement(shape, self._book, self._snapshot, self._scoring, ())
        reserved = [
            (instance, other)
            for pod, instance in cluster.preempting.items()
            if pod not in ignoring and (other := cluster.pods.shape_of(pod)).priority >= shape.priority
        ]
        reserved += self._daemon_pods.reserved(shape.priority)
        return Placement(shape, self._book, self._snapshot, self._scoring, reserved)

    def _bind(self, pod: Pod, instance: Instance, shape: Shape) -> None:
        cluster = self._cluster
        if shape.volumes:
            zoned = cluster.owners[pod].shape_in_zone(pod, instance.labels[ZONE])
            if zoned is not cluster.pods.shape_of(pod):
                cluster.reshape(pod, zoned)
            self._book.add(zoned)
        if shape.priority < self._lowest_priority:
            self._lowest_priority = shape.priority
        cluster.bind(pod, instance)

    def _give_up(self, shape: Shape, placement: Placement) -> None:
        cluster = self._cluster
        may_preempt = shape.priority > self._lowest_priority and shape.template.preemption_policy != "Never"
        self._queue.park(placement.demands, may_preempt=may_preempt, lacks_room=placement.lacks_room)
        if may_preempt:
            preemption = Preemption(cluster, self._protection, self._snapshot, placement, self._search_starts)
            for pod in [pod for pod in cluster.pending[shape] if pod not in cluster.preempting]:
                if not preemption.make_room(pod):
                    break
