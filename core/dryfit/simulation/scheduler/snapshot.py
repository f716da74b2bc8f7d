"""kube-scheduler's view of the nodes, and of the pods in each topology domain."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dryfit.catalog.columns import Floats, Ints, Mask
from dryfit.model.labels import HOSTNAME
from dryfit.model.quantities import CPU, MEMORY, MIB
from dryfit.model.selectors import Taint
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import NodeTest
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import Instance
from dryfit.simulation.pods import Pod
from dryfit.simulation.scheduler.demands import SpreadTerm, Term

SOFT_EFFECT = "PreferNoSchedule"
_ASSUMED_REQUESTS = ((CPU, 100), (MEMORY, 200 * MIB))


class Domains:
    """The values of one label, numbered. Nodes without the label share a number."""

    __slots__ = ("_key", "_numbers", "by_host", "codes", "is_on_every_node", "labelled")

    def __init__(self, key: str, slots: int) -> None:
        self._key = key
        self._numbers: dict[str | None, int] = {}
        self.by_host = key == HOSTNAME
        self.codes: Ints = np.arange(slots) if self.by_host else np.zeros(slots, dtype=np.int64)
        self.is_on_every_node = True  # that there has been
        self.labelled: Mask = np.zeros(slots, dtype=np.bool_)

    def add(self, instance: Instance) -> None:
        value = instance.labels.get(self._key)
        self.labelled[instance.slot] = value is not None
        self.is_on_every_node &= value is not None
        if not self.by_host:
            self.codes[instance.slot] = self._numbers.setdefault(value, len(self._numbers))


class Snapshot:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.fleet = cluster.fleet
        self._assumed: dict[Shape, tuple[int, int] | None] = {}
        self._terminating: defaultdict[Shape, dict[Pod, int]] = defaultdict(dict)  # with their slots
        self.rebuild()
        cluster.node_launched.listen(self._on_launched)
        cluster.node_ready.listen(self._add)
        cluster.node_relabelled.listen(self._on_relabelled)
        cluster.daemon_pods_changed.listen(self._add)
        cluster.node_closed.listen(self._on_opened_or_closed)
        cluster.node_reopened.listen(self._on_opened_or_closed)
        cluster.node_terminated.listen(self._on_terminated)
        cluster.pod_bound.listen(self._on_bound)
        cluster.pod_ending.listen(self._on_ending)
        cluster.pod_left.listen(self._on_left)

    def rebuild(self) -> None:
        slots = len(self.fleet.nodes)
        self.joined: Mask = np.zeros(slots, dtype=np.bool_)
        self.schedulable: Mask = np.zeros(slots, dtype=np.bool_)
        self.allocatable_cpu: Floats = np.ones(slots)
        self.allocatable_memory: Floats = np.ones(slots)
        self._suiting: dict[NodeTest, Mask] = {}
        self.assumed: Floats = np.zeros((2, slots))  # what scoring charges for the requests that pods leave out
        self.has_assumed = False
        self.soft_taints: dict[Taint, Mask] = {}
        self._domains: dict[str, Domains] = {}
        self._residents: dict[Shape, Floats] = {}
        for instance in self._cluster.live:
            if instance.is_initialized:
                self._add(instance)

    def instance(self, slot: int) -> Instance:
        instance = self.fleet.nodes[slot]
        assert isinstance(instance, Instance)
        return instance

    def domains(self, key: str) -> Domains:
        if key not in self._domains:
            domains = self._domains[key] = Domains(key, len(self.joined))
            for instance in self._cluster.live:
                domains.add(instance)
        return self._domains[key]

    def suiting(self, test: NodeTest) -> Mask:
        """The schedulable nodes that pass a test."""
        if (suiting := self._suiting.get(test)) is None:
            suiting = self._suiting[test] = self.fleet.passing(test) & self.schedulable
            suiting.flags.writeable = False
        return suiting

    def has_keys(self, spreads: Sequence[SpreadTerm]) -> bool:
        """Whether every node has the labels of all these spreads."""
        return all(self.domains(spread.term.key).is_on_every_node for spread in spreads)

    def pods(self, shapes: Sequence[Shape], *, with_terminating: bool) -> Floats:
        """How many pods of these shapes each slot holds, in a new array."""
        total = None
        for shape in shapes:
            if self.fleet.hosts.get(shape):
                column = self._residents_of(shape)
                total = column.copy() if total is None else total + column
        if total is None:
            total = np.zeros(len(self.joined))
        for shape in shapes if with_terminating else ():
            for slot in self._terminating[shape].values():
                total[slot] += 1
        return total

    def assumed_requests(self, shape: Shape) -> tuple[int, int] | None:
        """The CPU and memory that scoring adds for containers that ask for none."""
        if shape not in self._assumed:
            template = shape.template
            running = (*template.containers, *(c for c in template.init_containers if c.is_sidecar))
            cpu, memory = (
                amount * sum(name not in c.requests and name not in c.limits for c in running)
                if name not in template.pod_requests
                else 0
                for name, amount in _ASSUMED_REQUESTS
            )
            self._assumed[shape] = (cpu, memory) if cpu or memory else None
        return self._assumed[shape]

    def _residents_of(self, shape: Shape) -> Floats:
        column = self._residents.get(shape)
        if column is None:
            column = self._residents[shape] = np.zeros(len(self.joined))
            for node, count in self.fleet.hosts[shape].items():
                column[node.slot] = count
        return column

    def _on_launched(self, _: Instance) -> None:
        if len(self.joined) < len(self.fleet.nodes):
            self.rebuild()

    def _add(self, instance: Instance) -> None:
        slot = instance.slot
        self.joined[slot], self.schedulable[slot] = True, instance.is_open
        self.allocatable_cpu[slot] = max(1, instance.allocatable.get(CPU, 0))
        self.allocatable_memory[slot] = max(1, instance.allocatable.get(MEMORY, 0))
        self._suiting.clear()
        self._forget_daemon_pods()
        self.assumed[:, slot] = 0
        pods = map(self._cluster.pods.shape_of, (*instance.residents, *instance.terminating))
        for shape in (*instance.daemons, *pods):
            self._charge_assumed(shape, slot, 1)
        for domains in self._domains.values():
            domains.add(instance)
        for taint in instance.taints:
            if taint.effect == SOFT_EFFECT and taint not in self.soft_taints:
                self.soft_taints[taint] = np.zeros_like(self.joined)
        for taint, tainted in self.soft_taints.items():
            tainted[slot] = taint in instance.taints

    def _on_opened_or_closed(self, instance: Instance) -> None:
        self.schedulable[instance.slot] = instance.is_open and instance.is_initialized
        self._suiting.clear()

    def _on_relabelled(self, _: Instance) -> None:
        self._domains.clear()
        self._suiting.clear()
        self._forget_daemon_pods()

    def _on_terminated(self, instance: Instance) -> None:
        self.joined[instance.slot] = False
        self._forget_daemon_pods()

    def _forget_daemon_pods(self) -> None:
        for daemon in self.fleet.rulebook.daemons:
            self._residents.pop(daemon, None)

    def _on_bound(self, _: Pod, instance: Instance, shape: Shape) -> None:
        if (column := self._residents.get(shape)) is not None:
            column[instance.slot] = instance.pods[shape]
        if self._assumed.get(shape, True):
            self._charge_assumed(shape, instance.slot, 1)

    def _on_ending(self, pod: Pod, instance: Instance | None, shape: Shape) -> None:
        if instance is None:
            return
        slot = self._terminating[shape][pod] = instance.slot
        if (column := self._residents.get(shape)) is not None:
            column[slot] = instance.pods.get(shape, 0)
            if not self.fleet.hosts[shape]:
                del self._residents[shape]

    def _on_left(self, pod: Pod, instance: Instance, shape: Shape) -> None:
        del self._terminating[shape][pod]
        if self._assumed.get(shape, True):
            self._charge_assumed(shape, instance.slot, -1)

    def _charge_assumed(self, shape: Shape, slot: int, sign: int) -> None:
        if amounts := self.assumed_requests(shape):
            self.has_assumed = True
            self.assumed[0, slot] += sign * amounts[0]
            self.assumed[1, slot] += sign * amounts[1]


class Tally:
    __slots__ = ("counts", "domains", "nodes", "term")

    def __init__(self, term: Term, snapshot: Snapshot, pods: Floats, nodes: Mask | None) -> None:
        """`pods` is by slot, and is used up. Only those on `nodes` count."""
        self.term = term
        self.nodes = nodes
        self.domains = snapshot.domains(term.key)
        if nodes is not None:
            pods *= nodes
        self.counts: Floats = pods if self.domains.by_host else np.bincount(self.domains.codes, pods)  # type: ignore[assignment]

    def at(self, slots: Ints) -> Floats:
        """The count in each node's domain."""
        return self.counts[slots if self.domains.by_host else self.domains.codes[slots]]

    def add(self, slot: int, count: int) -> None:
        if self.nodes is None or self.nodes[slot]:
            self.counts[self.domains.codes.item(slot)] += count


def affinity_tally(term: Term, snapshot: Snapshot) -> Tally:
    """Counts the pods for an affinity term, which sees a pod until it has gone."""
    return Tally(term, snapshot, snapshot.pods(term.shapes, with_terminating=True), snapshot.domains(term.key).labelled)


def spread_tally(spread: SpreadTerm, snapshot: Snapshot, nodes: Mask | None) -> Tally:
    """Counts the pods for a spread, which forgets a pod as soon as it begins to terminate."""
    if spread.nodes is not None:
        passing = snapshot.fleet.passing(spread.nodes)
        nodes = passing if nodes is None else nodes & passing
        if spread.skips_draining:
            nodes = nodes & snapshot.schedulable
    return Tally(spread.term, snapshot, snapshot.pods(spread.term.shapes, with_terminating=False), nodes)


def nodes_with_keys(spreads: Sequence[SpreadTerm], snapshot: Snapshot) -> Mask:
    """The nodes that count for a pod's spreads: those with the labels of them all."""
    nodes = snapshot.joined
    for spread in spreads:
        if not (domains := snapshot.domains(spread.term.key)).is_on_every_node:
            nodes = nodes & domains.labelled
    return nodes
