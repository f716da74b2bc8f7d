"""What all workload controllers share: creating and deleting pods, and backing off when refused."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from math import ceil, inf

from dryfit.admission import Prepared
from dryfit.model.labels import ZONE
from dryfit.model.pods import PodTemplate
from dryfit.model.refusals import Refusal
from dryfit.model.running import RunningPod
from dryfit.model.shapes import Shape
from dryfit.model.workloads import Workload
from dryfit.simulation.clock import Alarm, Turn
from dryfit.simulation.pods import NO_NODE, Ending, Pod
from dryfit.simulation.workloads.manager import Manager, Order, Revision
from dryfit.simulation.workloads.volumes import Member

_MOST_DOUBLINGS = 32


class Backoff:
    """A work queue's rate limiter: each failure doubles the wait, but never puts off a try that is already due."""

    def __init__(self, first_s: float, longest_s: float) -> None:
        self._first_s, self._longest_s = first_s, longest_s
        self.failures = 0
        self.due_s = inf

    def fail(self, now_s: float) -> None:
        self.catch_up(now_s)
        self.due_s = min(self.due_s if self.due_s > now_s else inf, now_s + self._wait_s())
        self.failures += 1

    def reset(self) -> None:
        self.failures, self.due_s = 0, inf

    def catch_up(self, now_s: float) -> None:
        """Counts the tries before now, which were not played because they could only fail."""
        while self.due_s < now_s:
            wait_s = self._wait_s()
            tries = ceil((now_s - self.due_s) / wait_s) if wait_s == self._longest_s else 1
            self.due_s += tries * wait_s
            self.failures += tries

    def _wait_s(self) -> float:
        return min(self._first_s * (1 << min(self.failures, _MOST_DOUBLINGS)), self._longest_s)


# A pod's start is a flurry of status updates, each one more failed try: it leaves at least this many failures.
_FAILURES_AFTER_A_START = 17


class Controller(ABC):
    retry_first_s, retry_longest_s = 0.005, 1000.0

    def __init__(self, manager: Manager, key: str, workload: Workload) -> None:
        self.manager, self.cluster, self.key, self.workload = manager, manager.cluster, key, workload
        self.replicas = 0
        self.ready = 0  # pods, of every revision
        self.is_watching = False  # whether any change to a pod calls for a sync, and not just the loss of one
        self.is_refused = False
        self.found_running: set[Pod] = set()  # before the run began, so they are available from its start
        self.timer = Alarm(self.cluster.clock, Turn.WORKLOADS, self.wake)
        self._retry = Alarm(self.cluster.clock, Turn.WORKLOADS, self.wake)
        self._backoff = Backoff(self.retry_first_s, self.retry_longest_s)

    @abstractmethod
    def sync(self) -> Sequence[Order]:
        """Ends the pods that must go, and asks for those that are missing."""

    @abstractmethod
    def update(self, workload: Workload) -> None:
        """Takes on all of an applied object but its replicas."""

    @abstractmethod
    def adopt(self, pods: Sequence[RunningPod]) -> None:
        """Takes on the pods that exist when the run begins."""

    def outdated_set(self, template: PodTemplate) -> "PodSet":
        return PodSet(self, Revision(self.manager, self.key, self.workload.model_copy(update={"template": template})))

    def scale(self, replicas: int) -> None:
        if replicas != self.replicas:
            self.replicas = replicas
            self.cluster.set_desired(self.key, replicas)
            self.wake()

    def wake(self) -> None:
        self.manager.wake(self)

    def conclude(self, refusal: Refusal | None) -> None:
        if refusal or self.is_refused:
            now_s = self.cluster.clock.now_s
            self.is_refused = refusal is not None
            self._retry.set(inf)
            if refusal:
                self._backoff.fail(now_s)
            else:
                self._backoff.reset()

    def expect_room(self) -> None:
        if self.is_refused:
            self._backoff.catch_up(self.cluster.clock.now_s)
            self._retry.by(self._backoff.due_s)

    def pod_changed(self, *, started: bool = False) -> None:
        if self.is_refused:
            self._backoff.catch_up(self.cluster.clock.now_s)
            self._backoff.failures = max(self._backoff.failures + 1, _FAILURES_AFTER_A_START if started else 0)
        self.wake()

    def pod_lost(self, pod: Pod) -> None:
        """Reacts to a pod that something else has ended."""
        self.wake()

    def pod_gone(self, pod: Pod) -> None:
        if self.is_watching or self.is_refused:
            self.pod_changed()

    def member_of(self, pod: Pod) -> Member | None:
        return None

    def is_available(self, pod: Pod) -> bool:
        """Whether the pod has been ready for minReadySeconds. If not yet, the controller wakes when it has."""
        available_s = self.cluster.pods.started_s[pod] + self.workload.rollout.min_ready_s
        if available_s > self.cluster.clock.now_s and pod not in self.found_running:
            self.timer.by(available_s)
            return False
        return self.cluster.pods.ending_s[pod] == inf


class PodSet:
    """The pods of one revision, and their owner in the cluster."""

    def __init__(self, controller: Controller, revision: Revision) -> None:
        self.revision = revision
        self.replicas = 0  # what `reconcile` aims for
        self.active: dict[Pod, Prepared] = {}  # oldest first, with what each was charged
        self.terminating: dict[Pod, Prepared] = {}
        self.ready = 0
        self._controller, self._manager, self._cluster = controller, controller.manager, controller.cluster
        self._is_ending_pods = False

    def reconcile(self, ending: Ending, relatives: Iterable["PodSet"] = ()) -> list[Order]:
        missing = self.replicas - len(self.active)
        if missing < 0:
            self.end(self._in_order_of_deletion(relatives)[:-missing], ending)
        return [Order(self.revision.prepared(), missing, self.create)] if missing > 0 else []

    def create(self, prepared: Prepared, count: int, shape: Shape | None = None) -> range:
        shape = shape or (self._manager.volumes.shape_for(prepared.shape) if prepared.shape.volumes else prepared.shape)
        pods = self._cluster.create_pods(shape, count, self)
        for pod in pods:
            self.active[pod] = prepared
        return pods

    def adopt(self, found: Sequence[RunningPod]) -> None:
        prepared = self.revision.prepared()
        self._manager.gate.charge(prepared, len(found))
        for pod, each in zip(self.create(prepared, len(found)), found, strict=True):
            self.resume(pod, each)

    def resume(self, pod: Pod, found: RunningPod) -> None:
        """Puts a pod back on its node. One whose node has not joined waits for the scheduler."""
        cluster = self._cluster
        if (instance := self._manager.first_nodes.get(found.node)) and instance.is_initialized:
            cluster.pods.first_age_s[pod] = found.age_s
            cluster.reshape(pod, self.shape_in_zone(pod, instance.labels[ZONE]))
            cluster.bind(pod, instance)
            cluster.start(pod)
            self._controller.found_running.add(pod)

    def end(self, pods: Iterable[Pod], ending: Ending) -> None:
        self._is_ending_pods = True
        for pod in list(pods):
            self._cluster.end(pod, ending)
        self._is_ending_pods = False

    def shape_in_zone(self, pod: Pod, zone: str) -> Shape:
        shape = self._cluster.pods.shape_of(pod)
        return self._manager.volumes.mount(pod, zone, self._controller.member_of(pod)) if shape.volumes else shape

    def pod_bound(self, pod: Pod) -> None:
        if self._controller.is_refused:
            self._controller.pod_changed()

    def pod_started(self, pod: Pod) -> None:
        self.ready += 1
        self._controller.ready += 1
        if self._controller.is_watching or self._controller.is_refused:
            self._controller.pod_changed(started=True)

    def pod_ending(self, pod: Pod) -> None:
        self.terminating[pod] = self.active.pop(pod)
        was_ready = self._cluster.pods.started_s[pod] < inf
        self.ready -= was_ready
        self._controller.ready -= was_ready
        if not self._is_ending_pods:
            self._controller.pod_lost(pod)

    def pod_gone(self, pod: Pod) -> None:
        prepared = self.terminating.pop(pod)
        self._manager.release(prepared)
        if prepared.shape.volumes:
            self._manager.volumes.delete(pod)
        self._controller.pod_gone(pod)

    def _in_order_of_deletion(self, relatives: Iterable["PodSet"]) -> list[Pod]:
        """Pending, then not ready, then on the node with most of the workload's pods, then newest.

        Deletion cost comes from the template, so it never tells two of them apart.
        """
        node, started_s = self._cluster.pods.node, self._cluster.pods.started_s
        pods = list(reversed(self.active))
        nodes = [node[pod] for pod in pods]
        others = (node[pod] for relative in relatives if relative is not self for pod in relative.active)
        crowding = map(Counter(chain(nodes, others)).__getitem__, nodes)
        pods.sort(key=dict(zip(pods, crowding, strict=True)).__getitem__, reverse=True)
        if self.ready < len(pods):
            pods.sort(key=lambda pod: (node[pod] != NO_NODE, started_s[pod] < inf))
        return pods
