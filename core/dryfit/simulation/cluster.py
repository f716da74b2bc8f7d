"""The cluster's state, which every actor reads and changes only through these methods."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from math import inf
from typing import Protocol

from dryfit.catalog import Catalog, market_of
from dryfit.model.quantities import Resources
from dryfit.model.scenario import Scenario
from dryfit.model.settings import ClusterObject
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Fleet, Node
from dryfit.packing.rules import Rulebook
from dryfit.packing.running_nodes import daemons_for
from dryfit.simulation.clock import Clock, Signal, Turn
from dryfit.simulation.instances import Inherited, Instance, TerminationReason
from dryfit.simulation.journal import Entry, Happening, Journal
from dryfit.simulation.pods import NO_NODE, Ending, Pod, PodTable

# Karpenter notes a pod event on a node at most this often.
_POD_EVENT_DEDUPE_S = 10


class Owner(Protocol):
    """The controller of a pod. Like a listener, it should only take note and set an alarm."""

    def shape_in_zone(self, pod: Pod, zone: str) -> Shape:
        """The shape that the pod has once it is bound there, and its volumes with it."""

    def pod_bound(self, pod: Pod) -> None: ...
    def pod_started(self, pod: Pod) -> None: ...
    def pod_ending(self, pod: Pod) -> None: ...
    def pod_gone(self, pod: Pod) -> None: ...


class Cluster:
    def __init__(self, scenario: Scenario, catalog: Catalog) -> None:
        self.scenario = scenario  # with the objects applied so far
        self.settings = scenario.settings
        self._pod_shutdown_s = self.settings.nodes.pod_shutdown_s
        self.catalog = catalog
        self.market = market_of(catalog, self.settings)
        self.clock = Clock()
        self.journal = Journal()
        self.pods = PodTable()
        self.instances: list[Instance] = []  # all that were launched
        self.live: dict[Instance, None] = {}  # those not terminated, oldest first
        self.closed: dict[Instance, None] = {}  # those of them that are marked for deletion
        self.not_ready: set[Instance] = set()  # those of them that a dump shows as NotReady
        self.fleet = Fleet(Rulebook(respect_preferences=self.settings.karpenter.respects_preferences))
        self.daemons: tuple[Shape, ...] = ()
        self.pending: dict[Shape, dict[Pod, None]] = {}  # oldest first; no shape is without pods
        self.preempting: dict[Pod, Instance] = {}  # pending pods that wait for their victims to go
        self.ready: defaultdict[Shape, int] = defaultdict(int)
        self.existing: defaultdict[Shape, int] = defaultdict(int)  # from their creation until they are gone
        self.owners: dict[Pod, Owner] = {}
        self.version = 0  # counts every change
        # Those whose desired, existing or ready pods have changed in number, since a reader last emptied the set.
        self.recounted_workloads: set[str] = set()
        self.changed_nodes: set[Instance] = set()  # since the disruption loop last emptied it
        self.consolidation_version = 0  # counts the changes that make Karpenter look at consolidation again
        self.consolidation_changed_s = 0.0
        self.pods_created: Signal[[Shape]] = Signal()
        self.pods_unschedulable: Signal[[]] = Signal()  # kube-scheduler emits it when a pod first fails
        self.pod_bound: Signal[[Pod, Instance, Shape]] = Signal()
        self.pod_ending: Signal[[Pod, Instance | None, Shape]] = Signal()
        self.pod_left: Signal[[Pod, Instance, Shape]] = Signal()  # its room is free again
        self.daemon_pods_changed: Signal[[Instance]] = Signal()  # on a node that has joined
        self.node_launched: Signal[[Instance]] = Signal()
        self.node_ready: Signal[[Instance]] = Signal()
        self.node_relabelled: Signal[[Instance]] = Signal()
        self.node_closed: Signal[[Instance]] = Signal()
        self.node_reopened: Signal[[Instance]] = Signal()
        self.node_terminated: Signal[[Instance]] = Signal()
        self.applied: Signal[[ClusterObject]] = Signal()
        self.daemon_sets_changed: Signal[[]] = Signal()
        self._awaiting_change: dict[Callable[[], object], None] = {}
        self._leaving: dict[float, list[Pod]] = {}

    def note(self, kind: Happening, name: str, detail: str = "") -> None:
        self.journal.entries.append(Entry(self.clock.now_s, kind, name, detail))

    def desired(self, workload: str) -> int:
        return self.journal.desired[workload].at(self.clock.now_s, 0)

    def set_desired(self, workload: str, replicas: int) -> None:
        self.journal.desired[workload].set(self.clock.now_s, replicas)
        self.recounted_workloads.add(workload)
        self.touch()

    def apply(self, item: ClusterObject) -> None:
        self.scenario = self.scenario.with_object(item)
        self.changed_nodes.update(self.live)
        self.applied.emit(item)
        self.touch(affects_consolidation=True)

    def touch(self, *, affects_consolidation: bool = False) -> None:
        self.version += 1
        if affects_consolidation:
            self.consolidation_version += 1
            self.consolidation_changed_s = self.clock.now_s
        if self._awaiting_change:
            calls, self._awaiting_change = self._awaiting_change, {}
            for call in calls:
                call()

    def at_next_change(self, call: Callable[[], object]) -> None:
        """Calls back once, whatever the change is. Like a listener, the call should only take note and set an alarm."""
        self._awaiting_change[call] = None

    def node_of(self, pod: Pod) -> Instance | None:
        number = self.pods.node[pod]
        return None if number == NO_NODE else self.instances[number]

    def kind_of(self, pod: Pod) -> str:
        return self.journal.workloads[self.pods.shape_of(pod).workload].kind

    def create_pods(self, shape: Shape, count: int, owner: Owner) -> range:
        pods = self.pods.add(shape, count, self.clock.now_s)
        if count:
            queued = self.pending.setdefault(shape, {})
            for pod in pods:
                queued[pod], self.owners[pod] = None, owner
            self._count(self.existing, shape, count)
            self.pods_created.emit(shape)
            self.touch()
        return pods

    def reshape(self, pod: Pod, shape: Shape) -> None:
        """Gives a pending pod another shape, as when its volumes get a zone."""
        self._count(self.existing, self._unqueue(pod), -1)
        self._count(self.existing, shape, 1)
        self.pods.shape[pod] = self.pods.number_of(shape)
        self.pending.setdefault(shape, {})[pod] = None

    def bind(self, pod: Pod, instance: Instance) -> None:
        shape = self._unqueue(pod)
        self.pods.node[pod], self.pods.bound_s[pod] = instance.number, self.clock.now_s
        instance.residents[pod] = None
        self.fleet.bind(instance, shape, 1)
        self._note_pod_event(instance)
        self.owners[pod].pod_bound(pod)
        for listener in self.pod_bound.listeners:
            listener(pod, instance, shape)
        self.touch(affects_consolidation=True)

    def start(self, pod: Pod) -> None:
        pods = self.pods
        if pods.started_s[pod] < inf:  # it was running before the run began
            return
        pods.started_s[pod] = self.clock.now_s
        self._count(self.ready, pods.shapes[pods.shape[pod]], 1)
        self.owners[pod].pod_started(pod)
        self.touch()

    def end(self, pod: Pod, ending: Ending) -> None:
        """Ends a pod. A bound one keeps its room while it shuts down; any other goes at once."""
        pods, now_s = self.pods, self.clock.now_s
        shape, instance = pods.shapes[pods.shape[pod]], self.node_of(pod)
        has_started = pods.started_s[pod] < inf
        self._count(self.ready, shape, -(has_started and pods.ending_s[pod] == inf))
        pods.ending[pod], pods.ending_s[pod] = ending, now_s
        if instance is None:
            self._unqueue(pod)
        else:
            del instance.residents[pod]
            instance.terminating[pod] = None
            self.fleet.retire(instance, shape, 1)
            self._note_pod_event(instance)
            if ending is Ending.COMPLETED:
                self.journal.completed_s[shape].setdefault(instance, now_s)
        self.owners[pod].pod_ending(pod)
        for listener in self.pod_ending.listeners:
            listener(pod, instance, shape)
        if instance is None or ending is Ending.COMPLETED:
            self._remove_pods([pod])
            return
        is_stuck = not has_started and pods.stuck_s[pod] < inf  # so no container runs, and no hook
        stop_s = self._pod_shutdown_s + (0.0 if is_stuck else pods.pre_stop_s[pods.shape[pod]])
        gone_s = now_s + min(stop_s, shape.template.termination_grace_period_s)
        if gone_s not in self._leaving:
            self._leaving[gone_s] = []
            self.clock.at(gone_s, Turn.KUBELET, lambda: self._remove_pods(self._leaving.pop(gone_s)))
        self._leaving[gone_s].append(pod)
        self.touch()

    def add_instance(self, instance: Instance) -> None:
        self.instances.append(instance)
        self.live[instance] = None
        if isinstance(instance, Inherited) and not instance.found.is_ready:
            self.not_ready.add(instance)
        self.fleet.add(instance)
        self.changed_nodes.add(instance)
        if not instance.daemon_history:
            instance.daemon_history.append((self.clock.now_s, instance.daemons))
        self.node_launched.emit(instance)
        self.touch(affects_consolidation=True)

    def register(self, instance: Instance, capacity: Resources, allocatable: Resources, volume_slots: int) -> None:
        if instance.is_initialized:  # it had joined before the run began
            return
        instance.ready_s = self.clock.now_s
        self.fleet.register(instance, capacity, allocatable, volume_slots)
        self._run_daemons(instance, instance.daemons, ())
        self.node_ready.emit(instance)
        self.touch(affects_consolidation=True)

    def relabel(self, instance: Instance, labels: Mapping[str, str]) -> None:
        self.fleet.relabel(instance, labels)
        self._run_daemons(instance, self._daemons_of(instance), instance.daemons)
        self.node_relabelled.emit(instance)
        self.touch(affects_consolidation=True)

    def limit_volumes(self, instance: Instance, volume_slots: int) -> None:
        if instance in self.live:
            self.fleet.limit_volumes(instance, volume_slots)
            self.touch(affects_consolidation=True)

    def nominate(self, nodes: Collection[Node]) -> None:
        """Notes that Karpenter expects pods on these nodes, and so leaves them alone for a while."""
        for node in nodes:
            assert isinstance(node, Instance)
            node.nominations_s.append(self.clock.now_s)
            self.changed_nodes.add(node)
        if nodes:
            self.touch()

    def close(self, instance: Instance, termination_reason: TerminationReason) -> None:
        """Marks a node for deletion, unless it is already."""
        if instance.is_open:
            instance.closed_s, instance.termination_reason = self.clock.now_s, termination_reason
            self.closed[instance] = None
            self.fleet.close(instance)
            self.changed_nodes.add(instance)
            self.node_closed.emit(instance)
            self.touch(affects_consolidation=True)

    def reopen(self, instance: Instance) -> None:
        instance.closed_s, instance.termination_reason = inf, None
        del self.closed[instance]
        self.fleet.reopen(instance)
        self.changed_nodes.add(instance)
        self.node_reopened.emit(instance)
        self.touch(affects_consolidation=True)

    def terminate(
        self, instance: Instance, termination_reason: TerminationReason, ending: Ending = Ending.NODE_LOST
    ) -> None:
        """Removes the instance, and any pods still on it."""
        self.close(instance, termination_reason)
        for pod in list(instance.residents):
            self.end(pod, ending)
        self._remove_pods(list(instance.terminating))
        instance.terminated_s = self.clock.now_s
        self.fleet.remove(instance)
        self.changed_nodes.add(instance)
        del self.live[instance], self.closed[instance]
        self.not_ready.discard(instance)
        self.node_terminated.emit(instance)
        self.touch(affects_consolidation=True)

    def set_daemons(self, daemons: Iterable[Shape]) -> None:
        self.daemons = tuple(daemons)
        self.journal.daemons.set(self.clock.now_s, self.daemons)
        for instance in self.live:
            self._run_daemons(instance, self._daemons_of(instance), instance.daemons)
        self.daemon_sets_changed.emit()
        self.touch(affects_consolidation=True)

    def set_daemon_pod(self, instance: Instance, key: str, *, exists: bool) -> None:
        """Creates or removes the pod that a DaemonSet has for a node. A new one is pending until it is bound."""
        if exists == (key in instance.absent_daemons):
            instance.absent_daemons ^= {key}
            wanted = self._daemons_of(instance)
            self._change_daemon_pods(instance, tuple(daemon for daemon in wanted if daemon in instance.daemons))

    def bind_daemon_pod(self, instance: Instance, daemon: Shape) -> None:
        self._change_daemon_pods(instance, (*instance.daemons, daemon))

    def preempt_daemon_pod(self, instance: Instance, daemon: Shape) -> None:
        """Frees its room at once. Its DaemonSet creates another, which is pending."""
        self._change_daemon_pods(instance, tuple(other for other in instance.daemons if other is not daemon))

    def updates_on_delete(self, daemon: Shape) -> bool:
        """Whether the DaemonSet's running pods stay as they are when its template changes."""
        return self.journal.daemon_sets[daemon.workload].rollout.strategy == "OnDelete"

    def _daemons_of(self, instance: Instance) -> tuple[Shape, ...]:
        """The DaemonSets that have a pod for the node, bound or not."""
        old = {d.workload: d for d in instance.daemons if instance.is_initialized and self.updates_on_delete(d)}
        wanted = daemons_for(instance, self.daemons)
        return tuple(old.get(d.workload, d) for d in wanted if d.workload not in instance.absent_daemons)

    def _change_daemon_pods(self, instance: Instance, bound: tuple[Shape, ...]) -> None:
        self.fleet.set_daemons(instance, bound)
        self._note_daemons(instance, self._daemons_of(instance))
        self.daemon_pods_changed.emit(instance)
        self.touch(affects_consolidation=True)

    def _run_daemons(self, instance: Instance, daemons: tuple[Shape, ...], running: tuple[Shape, ...]) -> None:
        """Binds as many DaemonSet pods as the node has room for, highest priority first. Those running stay."""
        self.fleet.set_daemons(instance, daemons)
        if instance.is_initialized and self.fleet.is_overfull(instance):
            self.fleet.set_daemons(instance, tuple(daemon for daemon in daemons if daemon in running))
            for daemon in sorted((d for d in daemons if d not in running), key=lambda daemon: -daemon.priority):
                self.fleet.set_daemons(instance, (*instance.daemons, daemon))
                if self.fleet.is_overfull(instance):
                    self.fleet.set_daemons(instance, instance.daemons[:-1])
        self._note_daemons(instance, daemons)

    def _note_daemons(self, instance: Instance, wanted: tuple[Shape, ...]) -> None:
        instance.unfit_daemons = tuple(daemon for daemon in wanted if daemon not in instance.daemons)
        instance.revision += 1
        self.changed_nodes.add(instance)
        if instance.daemons != instance.daemon_history[-1][1]:
            instance.daemon_history.append((self.clock.now_s, instance.daemons))

    def _count(self, counts: defaultdict[Shape, int], shape: Shape, change: int) -> None:
        counts[shape] += change
        self.recounted_workloads.add(shape.workload)

    def _unqueue(self, pod: Pod) -> Shape:
        shape = self.pods.shapes[self.pods.shape[pod]]
        queued = self.pending[shape]
        del queued[pod]
        if not queued:
            del self.pending[shape]
        if self.preempting:
            self.preempting.pop(pod, None)
        return shape

    def _remove_pods(self, going: list[Pod]) -> None:
        pods, now_s = self.pods, self.clock.now_s
        for pod in going:
            if owner := self.owners.pop(pod, None):
                pods.gone_s[pod], shape = now_s, pods.shapes[pods.shape[pod]]
                self._count(self.existing, shape, -1)
                if instance := self.node_of(pod):
                    del instance.terminating[pod]
                    self.fleet.release(instance, shape, 1)
                    for listener in self.pod_left.listeners:
                        listener(pod, instance, shape)
                owner.pod_gone(pod)
        self.touch(affects_consolidation=True)

    def _note_pod_event(self, instance: Instance) -> None:
        instance.revision += 1
        self.changed_nodes.add(instance)
        events_s, now_s = instance.pod_events_s, self.clock.now_s
        if not events_s or now_s - events_s[-1] >= _POD_EVENT_DEDUPE_S:
            events_s.append(now_s)
