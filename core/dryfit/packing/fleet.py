"""The nodes that exist, as numpy columns with a slot for each, kept up to date as pods come and go."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from dryfit.catalog.columns import Ints, Mask
from dryfit.model.pods import HostPort
from dryfit.model.quantities import CPU, MEMORY, NODES, PODS, Resources, add_resources
from dryfit.model.requirements import Requirements
from dryfit.model.selectors import Taint, Toleration, first_untolerated
from dryfit.model.shapes import Shape
from dryfit.packing.groups import Group, Topology
from dryfit.packing.node_sets import NodeSets
from dryfit.packing.rules import NO_LIMIT, VOLUME_SLOTS, Attempt, Rulebook

_FIRST_SLOTS = 32
Key = TypeVar("Key")


@dataclass(eq=False, slots=True)
class Node:
    name: str
    pool: str
    labels: Mapping[str, str]  # the hostname too
    taints: tuple[Taint, ...]
    capacity: Resources
    allocatable: Resources
    daemons: tuple[Shape, ...] = ()
    is_initialized: bool = True
    is_open: bool = True  # false once it is marked for deletion
    volume_slots: int = NO_LIMIT
    slot: int = -1
    pods: dict[Shape, int] = field(default_factory=dict)  # bound and not terminating
    host_ports: list[HostPort] = field(default_factory=list)
    shared_claims: dict[str, int] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class NodeTest:
    """Which slots pass some node requirements and tolerations. A node is judged when the answer is next read."""

    alternatives: tuple[Requirements, ...]
    tolerations: tuple[Toleration, ...] | None  # None: any taints
    passing: Mask
    nodes_seen: int = 0
    pools: set[str] = field(default_factory=set)  # of every node that has passed


class _NodeDomains(dict[Node, str | None]):
    """The domain in which each node's pods are counted, if they are."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology

    def __missing__(self, node: Node) -> str | None:
        is_counted = self._topology.node_filter.passes_node(node.labels, node.taints)
        return self.setdefault(node, node.labels.get(self._topology.key) if is_counted else None)


class _Domains(dict[Topology, _NodeDomains]):
    def __missing__(self, topology: Topology) -> _NodeDomains:
        return self.setdefault(topology, _NodeDomains(topology))


class _AttemptTests(dict[Attempt, NodeTest]):
    """Whether a node's labels and taints suit a pod and its volumes."""

    def __init__(self, fleet: "Fleet") -> None:
        self._fleet = fleet

    def __missing__(self, attempt: Attempt) -> NodeTest:
        with_volumes = tuple(attempt.requirements.plus(volume) for volume in attempt.volume_alternatives)
        return self.setdefault(attempt, self._fleet.test(with_volumes or (attempt.requirements,), attempt.tolerations))


class Fleet:
    def __init__(self, rulebook: Rulebook) -> None:
        self.rulebook = rulebook
        self.nodes: list[Node | None] = [None] * _FIRST_SLOTS  # by slot
        self.free: dict[str, Ints] = {name: self._zeros() for name in (CPU, MEMORY, PODS, VOLUME_SLOTS)}
        # The same memory. One number is read or written through a memoryview in a third of numpy's time.
        self.free_cells = {name: column.data for name, column in self.free.items()}
        self.hosts: defaultdict[Shape, dict[Node, int]] = defaultdict(dict)  # of DaemonSets too, once a node has joined
        self.pool_capacity: defaultdict[str, dict[str, int]] = defaultdict(dict)  # of open nodes
        self.version = 0  # grows with every change that a pass could see
        self.pool_versions: dict[str, int] = {}  # the version at the last change to a node of each pool
        # Since their one reader last emptied them: the nodes that may have gained room, and the shapes whose topology
        # counts may have changed.
        self.roomier: set[Node] = set()
        self.recounted: set[Shape] = set()
        self.hostings: dict[tuple[Shape, str], None] = {}  # each shape with each pool in which it has run
        self.domains = _Domains()
        self._vacant = list(reversed(range(_FIRST_SLOTS)))
        self._arrivals: list[Node] = []
        self._live: dict[Node, None] = {}
        self.node_sets = NodeSets(self)
        self._changed_nodes: dict[Node, None] = {}  # since `node_sets` was refreshed, new ones in their order
        self._shapes_in_sets = -1
        self._tests: dict[tuple[tuple[Requirements, ...], tuple[Toleration, ...] | None], NodeTest] = {}
        self.attempt_tests = _AttemptTests(self)
        self._counts: dict[Group, dict[str, int]] = {}
        self._by_label: dict[str, dict[str, dict[Node, None]]] = {}

    def __iter__(self) -> Iterator[Node]:
        """The nodes, oldest first."""
        return iter(self._live)

    def __len__(self) -> int:
        return len(self._live)

    @property
    def arrivals(self) -> int:
        """Grows when a node is added or gets other labels."""
        return len(self._arrivals)

    def add(self, node: Node) -> None:
        if not self._vacant:
            self._grow()
        node.slot = self._vacant.pop()
        self.nodes[node.slot] = node
        self._arrivals.append(node)
        self._live[node] = None
        for cells in self.free_cells.values():
            cells[node.slot] = 0
        self._shift(node, {**node.allocatable, VOLUME_SLOTS: node.volume_slots}.items(), 1)
        for key, by_value in self._by_label.items():
            if key in node.labels:
                by_value.setdefault(node.labels[key], {})[node] = None
        self._charge_pool(node, 1)
        self._charge_daemons(node, 1)

    def close(self, node: Node) -> None:
        """Marks a node for deletion: it takes no more pods and stops counting against its pool's limits."""
        self._charge_pool(node, -1)
        node.is_open = False
        self.recounted.update(node.pods)

    def reopen(self, node: Node) -> None:
        node.is_open = True
        self.recounted.update(node.pods)
        self.roomier.add(node)
        self._charge_pool(node, 1)

    def remove(self, node: Node) -> None:
        """Removes a node, which must hold no pods."""
        self.close(node)
        self._count_daemons(node, -1)
        for key, by_value in self._by_label.items():
            if key in node.labels:
                del by_value[node.labels[key]][node]
        self.nodes[node.slot] = None
        self._vacant.append(node.slot)
        del self._live[node]

    def register(self, node: Node, capacity: Resources, allocatable: Resources, volume_slots: int) -> None:
        """A booting node joins, and reports what it really has."""
        self._charge_pool(node, -1)
        self._shift(node, {**node.allocatable, VOLUME_SLOTS: node.volume_slots}.items(), -1)
        node.capacity, node.allocatable, node.volume_slots = capacity, allocatable, volume_slots
        self._shift(node, {**allocatable, VOLUME_SLOTS: volume_slots}.items(), 1)
        self._charge_pool(node, 1)
        node.is_initialized = True
        self._count_daemons(node, 1)

    def relabel(self, node: Node, labels: Mapping[str, str]) -> None:
        node.labels = labels
        self._arrivals.append(node)  # so that every test judges it again
        self._by_label.clear()
        self._counts.clear()
        self.domains.clear()
        self.node_sets, self._shapes_in_sets = NodeSets(self), -1
        self.roomier.add(node)
        self.recounted.update(node.pods)
        self._changed(node)

    def limit_volumes(self, node: Node, volume_slots: int) -> None:
        """Sets the node's volume limit when its CSINode appears. More pods may be bound by then than it allows."""
        self._shift(node, ((VOLUME_SLOTS, volume_slots - node.volume_slots),), 1)
        node.volume_slots = volume_slots

    def set_daemons(self, node: Node, daemons: tuple[Shape, ...]) -> None:
        self._charge_daemons(node, -1)
        node.daemons = daemons
        self._charge_daemons(node, 1)

    def is_overfull(self, node: Node) -> bool:
        return any(cells[node.slot] < 0 for name, cells in self.free_cells.items() if name != VOLUME_SLOTS)

    def bind(self, node: Node, shape: Shape, count: int) -> None:
        self.hostings[shape, node.pool] = None
        self._occupy(node, shape, count)
        self._count(node, shape, count)

    def retire(self, node: Node, shape: Shape, count: int) -> None:
        """Pods begin to terminate: topology stops counting them, but they keep their room until `release`."""
        self._count(node, shape, -count)

    def release(self, node: Node, shape: Shape, count: int) -> None:
        self._occupy(node, shape, -count)
        self._changed(node)
        self.roomier.add(node)

    def sets(self) -> NodeSets:
        """The nodes as sets, for the shapes that the rulebook holds. Age stands in for EC2's random names."""
        if self._changed_nodes or self._shapes_in_sets != len(self.rulebook):
            self._shapes_in_sets = len(self.rulebook)
            self.node_sets.refresh(self._changed_nodes)
            self._changed_nodes.clear()
        return self.node_sets

    def test(self, alternatives: tuple[Requirements, ...], tolerations: tuple[Toleration, ...] | None) -> NodeTest:
        if (alternatives, tolerations) not in self._tests:
            self._tests[alternatives, tolerations] = NodeTest(alternatives, tolerations, np.zeros(0, dtype=np.bool_))
        return self._tests[alternatives, tolerations]

    def passing(self, test: NodeTest) -> Mask:
        """Which slots pass the test. What it says of a vacant slot means nothing."""
        if len(test.passing) < len(self.nodes):
            test.passing = np.append(test.passing, np.zeros(len(self.nodes) - len(test.passing), dtype=np.bool_))
        if test.nodes_seen < len(self._arrivals):
            for node in self._arrivals[test.nodes_seen :]:
                if self.nodes[node.slot] is node:
                    tolerated = test.tolerations is None or not first_untolerated(node.taints, test.tolerations)
                    passes = tolerated and any(each.accepts(node.labels) for each in test.alternatives)
                    test.passing[node.slot] = passes
                    if passes:
                        test.pools.add(node.pool)
            test.nodes_seen = len(self._arrivals)
        return test.passing

    def counts(self, group: Group) -> dict[str, int]:
        """The group's bound pods by domain; domains with none are left out."""
        if group not in self._counts:
            counts = self._counts[group] = {}
            domains = self.domains[group.topology]
            for shape in group.counted:
                for node, count in self.hosts[shape].items():
                    if (domain := domains[node]) is not None:
                        adjust(counts, domain, count)
        return self._counts[group]

    def nodes_by_value(self, key: str) -> Mapping[str, Iterable[Node]]:
        if key not in self._by_label:
            by_value = self._by_label[key] = {}
            for node in self._live:
                if key in node.labels:
                    by_value.setdefault(node.labels[key], {})[node] = None
        return self._by_label[key]

    def _occupy(self, node: Node, shape: Shape, count: int) -> None:
        rules, cells, slot = self.rulebook[shape], self.free_cells, node.slot
        cells[CPU][slot] -= rules.cpu * count
        cells[MEMORY][slot] -= rules.memory * count
        cells[PODS][slot] -= count
        if rules.needs_more:
            self._shift(node, rules.rare_needs, -count)
            _hold_ports(node, shape, count)
            for volume_claim in rules.shared_claims:
                attached = len(node.shared_claims)
                adjust(node.shared_claims, volume_claim, count)
                cells[VOLUME_SLOTS][slot] -= len(node.shared_claims) - attached

    def _count(self, node: Node, shape: Shape, count: int) -> None:
        self._changed(node)
        if total := node.pods.get(shape, 0) + count:
            node.pods[shape] = self.hosts[shape][node] = total
        elif count:
            del node.pods[shape], self.hosts[shape][node]
        for group in self.rulebook[shape].membership.counted_in:
            self.recounted.add(shape)
            if group in self._counts and (domain := self.domains[group.topology][node]) is not None:
                adjust(self._counts[group], domain, count)

    def _charge_daemons(self, node: Node, sign: int) -> None:
        self._shift(node, daemon_requests(node).items(), -sign)
        for daemon in node.daemons:
            _hold_ports(node, daemon, sign)
        self._count_daemons(node, sign)

    def _count_daemons(self, node: Node, sign: int) -> None:
        for daemon in node.daemons if node.is_initialized else ():
            for group in self.rulebook.add_daemon(daemon).counted_in:
                if group in self._counts and (domain := self.domains[group.topology][node]) is not None:
                    adjust(self._counts[group], domain, sign)
            adjust(self.hosts[daemon], node, sign)

    def _charge_pool(self, node: Node, sign: int) -> None:
        self._changed(node)
        if node.is_open:
            total = self.pool_capacity[node.pool]
            for resource, amount in (*node.capacity.items(), (NODES, 1)):
                total[resource] = total.get(resource, 0) + sign * amount

    def _shift(self, node: Node, amounts: Iterable[tuple[str, int]], factor: int) -> None:
        self._changed(node)
        if factor > 0:
            self.roomier.add(node)
        for resource, amount in amounts:
            if amount:
                if resource not in self.free:
                    self.free[resource] = self._zeros()
                    self.free_cells[resource] = self.free[resource].data
                self.free_cells[resource][node.slot] += amount * factor

    def _changed(self, node: Node) -> None:
        self.version = self.pool_versions[node.pool] = self.version + 1
        self._changed_nodes[node] = None

    def _zeros(self) -> Ints:
        return np.zeros(len(self.nodes), dtype=np.int64)

    def _grow(self) -> None:
        slots = len(self.nodes)
        self.nodes += [None] * slots
        self._vacant = list(reversed(range(slots, 2 * slots)))
        self.free = {resource: np.pad(column, (0, slots)) for resource, column in self.free.items()}
        self.free_cells = {resource: column.data for resource, column in self.free.items()}


def daemon_requests(node: Node) -> dict[str, int]:
    return add_resources({PODS: len(node.daemons)}, *(daemon.requests for daemon in node.daemons))


def adjust(counts: dict[Key, int], key: Key, change: int) -> None:
    """Changes a count, and removes its key when it reaches zero."""
    if total := counts.get(key, 0) + change:
        counts[key] = total
    else:
        counts.pop(key, None)


def _hold_ports(node: Node, shape: Shape, count: int) -> None:
    if shape.host_ports:
        node.host_ports += shape.host_ports * count
        for port in shape.host_ports * -count:
            node.host_ports.remove(port)
