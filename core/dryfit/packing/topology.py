"""Spread and pod affinity during one pass: the counts, and the domains that they leave a pod."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from dryfit.model.labels import HOSTNAME
from dryfit.model.refusals import Cause
from dryfit.model.requirements import ANY_VALUE, Requirement, Requirements
from dryfit.model.selectors import Taint
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Fleet, Node, adjust
from dryfit.packing.groups import Group
from dryfit.packing.rules import NO_LIMIT, Attempt, Constraint, PodRules
from dryfit.packing.supply import Supply


@dataclass(slots=True)
class OnNodeClaim:
    host: str
    requirements: Requirements
    taints: tuple[Taint, ...]


def staying_counts(group: Group, supply: Supply, fleet: Fleet, leaving: Collection[Node]) -> dict[str, int]:
    """The group's pods by domain, without those that move off the leaving nodes, which a DaemonSet's do not.

    Unless it is by host, empty domains are there.
    """
    topology, counts = group.topology, fleet.counts(group).copy()
    for shape in group.counted if counts else ():
        hosts = fleet.hosts[shape]
        for node in leaving if len(leaving) < len(hosts) else hosts:
            if shape in node.pods and node in leaving and (domain := fleet.domains[topology][node]) is not None:
                adjust(counts, domain, -hosts[node])
    if group.by_host:
        return counts
    # The domains are those that NodePools offer, and those of the nodes that stay.
    domains = supply.empty_domains(topology.key, topology.node_filter.tolerations).copy()
    by_value = fleet.nodes_by_value(topology.key)
    if not by_value.keys() <= domains.keys():
        counted = fleet.domains[topology]
        for value, nodes in by_value.items():
            if value not in domains and any(
                n.is_open and n.is_initialized and n not in leaving and counted[n] is not None for n in nodes
            ):
                domains[value] = 0
    domains.update(counts)
    return domains


class Tallies(dict[Group, dict[str, int]]):
    """Pods by domain, with those that the pass has placed. A group is counted when first looked up."""

    def __init__(self, supply: Supply, fleet: Fleet, leaving: Collection[Node]) -> None:
        self._supply = supply
        self._fleet = fleet
        self._leaving = leaving
        self._placed: dict[Shape, list[tuple[Node | OnNodeClaim, int]]] = {}

    def __missing__(self, group: Group) -> dict[str, int]:
        counts = self[group] = staying_counts(group, self._supply, self._fleet, self._leaving)
        for shape in group.counted:
            for place, count in self._placed.get(shape, ()):
                self._add(group, place, count)
        return counts

    def record(self, rules: PodRules, place: Node | OnNodeClaim, count: int) -> None:
        self._placed.setdefault(rules.shape, []).append((place, count))
        for group in rules.membership.counted_in:
            if group in self:
                self._add(group, place, count)

    def _add(self, group: Group, place: Node | OnNodeClaim, count: int) -> None:
        counts = self[group]
        if isinstance(place, Node):
            if (domain := self._fleet.domains[group.topology][place]) is not None:
                counts[domain] = counts.get(domain, 0) + count
        elif group.topology.passes_node_claim(place.requirements, place.taints):
            domains: Collection[str] = (place.host,)
            if not group.by_host:
                requirement = place.requirements.get(group.key)
                # Anti-affinity blocks every domain that the NodeClaim might land in. The others wait until it has one.
                if requirement.complement or (len(requirement.values) > 1 and group.spec.kind != Cause.ANTI_AFFINITY):
                    return
                domains = requirement.values
            for domain in domains:
                counts[domain] = counts.get(domain, 0) + count


class Rule:
    """One constraint on one shape, reading the pass's counts as they change."""

    __slots__ = ("constraint", "counts", "key", "kind", "own", "reach")

    def __init__(self, constraint: Constraint, counts: Mapping[str, int], own: bool, reach: Requirement) -> None:
        self.constraint = constraint
        self.key = constraint.group.key
        self.kind = constraint.group.spec.kind
        self.counts = counts
        self.own = own  # the pod counts toward its own constraint
        self.reach = reach  # the domains that the pod's required affinity allows

    def room_on_host(self, host: str) -> int:
        count = self.counts.get(host, 0)
        if self.kind is Cause.SPREAD:
            room = self.constraint.max_skew - count
            return max(room, 0) if self.own else NO_LIMIT * (room >= 0)
        if self.kind is Cause.ANTI_AFFINITY:
            return 0 if count else 1 if self.own else NO_LIMIT
        return NO_LIMIT * (count > 0 or self._is_first_of_its_kind())

    def allowed(self) -> Mapping[str, int]:
        """The domains that can take the next pod, with their counts."""
        counts, reach = self.counts, self.reach
        reachable = counts if reach is ANY_VALUE else {d: count for d, count in counts.items() if reach.has(d)}
        if self.kind is Cause.ANTI_AFFINITY:
            return {domain: 0 for domain, count in reachable.items() if not count}
        if self.kind is Cause.AFFINITY:
            return reachable if self._is_first_of_its_kind() else {domain: n for domain, n in reachable.items() if n}
        least = min(reachable.values()) if len(reachable) >= (self.constraint.min_domains or 1) else 0
        most = least + self.constraint.max_skew - self.own
        return {domain: count for domain, count in counts.items() if count <= most}

    def choices(self, allowed: Mapping[str, int], node_claim: Requirement, tie_offset: int) -> list[frozenset[str]]:
        """What the NodeClaim's label may be narrowed to: one set, or several where Karpenter picks at random."""
        domains = list(allowed if node_claim is ANY_VALUE else filter(node_claim.has, allowed))
        if not domains:
            return []
        if self.kind is Cause.SPREAD:
            least = min(map(allowed.__getitem__, domains))
            return in_turn([domain for domain in domains if allowed[domain] == least], tie_offset)
        if self.kind is Cause.ANTI_AFFINITY or allowed[domains[0]]:
            return [frozenset(domains)]
        return in_turn(domains, tie_offset)

    def _is_first_of_its_kind(self) -> bool:
        """Whether the pod is the first to match its own affinity, and so may go anywhere."""
        return self.own and not any(count and self.reach.has(domain) for domain, count in self.counts.items())


def in_turn(domains: list[str], tie_offset: int) -> list[frozenset[str]]:
    first = tie_offset % len(domains)
    domains.sort()
    return [frozenset([domain]) for domain in domains[first:] + domains[:first]]


Allowed = list[Mapping[str, int]]  # for each rule that is not by host


class Placement:
    """All the topology rules of one attempt."""

    __slots__ = ("by_domain", "by_host", "has_host_affinity", "tie_offset")

    def __init__(self, rules: PodRules, attempt: Attempt, tallies: Tallies) -> None:
        self.by_host: list[Rule] = []
        self.by_domain: list[Rule] = []
        self.tie_offset = rules.tie_offset
        membership = rules.membership
        self.has_host_affinity = False  # only then can a host that refused the pod come to accept it
        if not attempt.constraints and not membership.repelled_by:
            return
        for constraint in (*attempt.constraints, *map(Constraint, membership.repelled_by)):
            group = constraint.group
            own = group in membership.counted_in
            rule = Rule(constraint, tallies[group], own, attempt.required.get(group.key))
            (self.by_host if group.key == HOSTNAME else self.by_domain).append(rule)
            self.has_host_affinity |= group.by_host and rule.kind is Cause.AFFINITY

    def room_on_host(self, host: str, wanted: int) -> int:
        for rule in self.by_host:
            if (room := rule.room_on_host(host)) < wanted:
                wanted = room
        return wanted

    def allowed(self) -> Allowed:
        return [rule.allowed() for rule in self.by_domain]

    def narrowings(self, requirements: Requirements, allowed: Allowed) -> Iterator[Requirements]:
        """The ways in which a NodeClaim can satisfy every rule."""
        choices = [
            rule.choices(domains, requirements.get(rule.key), self.tie_offset)
            for rule, domains in zip(self.by_domain, allowed, strict=True)
        ]
        for chosen in product(*choices):
            narrowed: Requirements | None = requirements
            for rule, domains in zip(self.by_domain, chosen, strict=True):
                narrowed = narrowed and narrowed.narrowed(rule.key, domains)
            if narrowed:
                yield narrowed
