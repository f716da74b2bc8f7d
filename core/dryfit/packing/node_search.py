"""Placing pods on the nodes that exist: first fit, without changing the fleet."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from dryfit.model.labels import HOSTNAME
from dryfit.model.pods import HostPort
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Fleet, Node
from dryfit.packing.node_sets import Free, NodeSet
from dryfit.packing.rules import VOLUME_SLOTS, Attempt, PodRules
from dryfit.packing.topology import Allowed, Placement

# Until a pass has used this many nodes, the fleet's sets of nodes with room are near enough.
_FEW_NODES = 100


def ports_collide(wanted: Iterable[HostPort], held: Collection[HostPort]) -> bool:
    return any(port.collides_with(other) for port in wanted for other in held)


@dataclass(slots=True)
class _Taken:
    """What a pass has planned for one node beside CPU, memory and pods."""

    amounts: dict[str, int] = field(default_factory=dict)
    host_ports: list[HostPort] = field(default_factory=list)
    shared_claims: set[str] = field(default_factory=set)


class NodeBoard:
    """The room left on each node, given what this pass has planned for it."""

    __slots__ = ("_left", "_room", "_staying", "_taken", "fleet", "on_booting_nodes", "planned", "sets")

    def __init__(self, fleet: Fleet, leaving: Collection[Node]) -> None:
        self.fleet = fleet
        self.sets = sets = fleet.sets()
        self.planned: list[tuple[Node, Shape, int]] = []
        self.on_booting_nodes: dict[Shape, int] = {}
        self._staying = ~sets.of(leaving)
        self._room = sets.room
        self._left: dict[int, Free] = {}  # by position, where it is less than `_room` says
        self._taken: dict[Node, _Taken] = {}

    def candidates(self, rules: PodRules, attempt: Attempt) -> NodeSet:
        """Every node that could take the pod, and perhaps some that have too little room."""
        if len(self._left) > _FEW_NODES:
            if self._room is self.sets.room:
                self._room = self._room.copy()
            self._room.update(self._left.items())
            self._left.clear()
        found = self.sets.roomy(rules, self.fleet.attempt_tests[attempt], self._room)
        return found and found & self._staying

    def take(self, rules: PodRules, position: int, wanted: int) -> int:
        """Plans as many of the pods as the node has room for, and returns how many that is."""
        cpu, memory, pods = self._left.get(position) or self._room.free[position]
        each_cpu, each_memory = rules.cpu, rules.memory
        if cpu < each_cpu or memory < each_memory or pods < 1:
            return 0
        if wanted > 1:
            if pods < wanted:
                wanted = pods
            if cpu < each_cpu * wanted:
                wanted = cpu // each_cpu
            if memory < each_memory * wanted:
                wanted = memory // each_memory
        node = self.sets.nodes[position]
        if rules.needs_more and not (wanted := self._take_the_rest(rules, node, wanted)):
            return 0
        self._left[position] = cpu - each_cpu * wanted, memory - each_memory * wanted, pods - wanted
        self.planned.append((node, rules.shape, wanted))
        if not node.is_initialized:
            self.on_booting_nodes[rules.shape] = self.on_booting_nodes.get(rules.shape, 0) + wanted
        return wanted

    def _take_the_rest(self, rules: PodRules, node: Node, wanted: int) -> int:
        """The same for the other resources, volumes and host ports."""
        taken, free = self._taken.setdefault(node, _Taken()), self.fleet.free_cells
        new_claims = {c for c in rules.shared_claims if c not in node.shared_claims} - taken.shared_claims
        amounts = {**taken.amounts, VOLUME_SLOTS: taken.amounts.get(VOLUME_SLOTS, 0) + len(new_claims)}
        if new_claims and amounts[VOLUME_SLOTS] > free[VOLUME_SLOTS][node.slot]:
            return 0
        for resource, amount in rules.rare_needs:
            wanted = min(wanted, (free[resource][node.slot] - amounts.get(resource, 0)) // amount)
        if ports := rules.shape.host_ports:
            wanted = 0 if ports_collide(ports, node.host_ports + taken.host_ports) else min(wanted, 1)
        if wanted <= 0:
            return 0
        for resource, amount in rules.rare_needs:
            amounts[resource] = amounts.get(resource, 0) + amount * wanted
        taken.amounts = amounts
        taken.host_ports += ports
        taken.shared_claims |= new_claims
        return wanted


class NodeSearch:
    """One attempt's walk over the nodes. A node that can never take the pod again is forgotten."""

    __slots__ = ("_board", "_placement", "_rules", "hopeful")

    def __init__(
        self, board: NodeBoard, rules: PodRules, attempt: Attempt, placement: Placement, spared: NodeSet
    ) -> None:
        self._board = board
        self._rules = rules
        self._placement = placement
        self.hopeful = board.candidates(rules, attempt) & ~spared

    def place(self, wanted: int, allowed: Allowed) -> int:
        """Plans pods on the first node that takes any, and returns how many. Nodes that have joined come first."""
        placement, sets, untried = self._placement, self._board.sets, self.hopeful
        for rule, domains in zip(placement.by_domain, allowed, strict=True):
            by_value = sets.by_value(rule.key)
            untried &= sum(by_value.get(domain, 0) for domain in domains)
        while untried:
            position = (untried & sets.joined or untried).bit_length()
            untried ^= sets.bits[position]
            room = placement.room_on_host(sets.nodes[position].labels[HOSTNAME], wanted)
            if room and (count := self._board.take(self._rules, position, room)):
                return count
            if room or not placement.has_host_affinity:
                self.hopeful ^= sets.bits[position]
        return 0
