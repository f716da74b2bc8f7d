"""Topology groups: sets of pods that are counted by domain, for a spread or an affinity."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dryfit.model.labels import HOSTNAME, stable_key
from dryfit.model.pods import PodAffinityTerm
from dryfit.model.refusals import Cause
from dryfit.model.requirements import Requirements
from dryfit.model.selectors import LabelSelector, Taint, Toleration, first_untolerated
from dryfit.model.shapes import Shape


class NodeFilter(NamedTuple):
    """The nodes whose pods a spread counts."""

    alternatives: tuple[Requirements, ...] = ()  # none: any labels
    tolerations: tuple[Toleration, ...] | None = None  # None: any taints

    def passes_node(self, labels: Mapping[str, str], taints: tuple[Taint, ...]) -> bool:
        return self._tolerates(taints) and (not self.alternatives or any(a.accepts(labels) for a in self.alternatives))

    def passes_node_claim(self, requirements: Requirements, taints: tuple[Taint, ...]) -> bool:
        conflicts = (requirements.conflict_with(wanted, frozenset()) for wanted in self.alternatives)
        return self._tolerates(taints) and (not self.alternatives or None in conflicts)

    def _tolerates(self, taints: tuple[Taint, ...]) -> bool:
        return self.tolerations is None or not first_untolerated(taints, self.tolerations)


class GroupSpec(NamedTuple):
    kind: Cause  # SPREAD, AFFINITY or ANTI_AFFINITY
    key: str
    namespaces: tuple[str, ...]
    selector: LabelSelector | None
    node_filter: NodeFilter = NodeFilter()
    # Counts the pods that carry this anti-affinity term, and keeps the pods that it selects away from them.
    is_inverse: bool = False


def affinity_spec(kind: Cause, term: PodAffinityTerm) -> GroupSpec:
    return GroupSpec(kind, stable_key(term.topology_key), term.namespaces, term.selector)


@dataclass(eq=False, slots=True)
class Topology:
    """A topology key, over the nodes that pass a filter. Thousands of groups share a few."""

    key: str
    node_filter: NodeFilter
    _node_claims: dict[Requirements, tuple[tuple[Taint, ...], bool]] = field(default_factory=dict)

    def passes_node_claim(self, requirements: Requirements, taints: tuple[Taint, ...]) -> bool:
        known = self._node_claims.get(requirements)
        if known is None or known[0] is not taints:
            known = self._node_claims[requirements] = taints, self.node_filter.passes_node_claim(requirements, taints)
        return known[1]


@dataclass(eq=False, slots=True)
class Group:
    spec: GroupSpec
    key: str
    by_host: bool
    topology: Topology
    counted: list[Shape] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Membership:
    """A shape's groups. The lists grow as other shapes bring groups that select it."""

    counted_in: list[Group] = field(default_factory=list)
    repelled_by: list[Group] = field(default_factory=list)


_LabelKey = tuple[str, str, str]  # namespace, key, value; with an empty key, the whole namespace


class GroupIndex:
    """Matches shapes and groups through their labels, so that thousands of each do not meet pair by pair."""

    def __init__(self) -> None:
        self.links: list[tuple[Group, Shape]] = []  # each group with each shape that it counts or repels
        self._groups: dict[GroupSpec, Group] = {}
        self._topologies: dict[tuple[str, NodeFilter], Topology] = {}
        self._memberships: dict[Shape, Membership] = {}
        self._groups_by_label: defaultdict[_LabelKey, list[Group]] = defaultdict(list)
        self._shapes_by_label: defaultdict[_LabelKey, list[Shape]] = defaultdict(list)

    def add_shape(self, shape: Shape) -> Membership:
        if shape in self._memberships:
            return self._memberships[shape]
        membership = self._memberships[shape] = Membership()
        for key, value in [("", ""), *shape.labels.items()]:
            self._shapes_by_label[shape.namespace, key, value].append(shape)
            for group in self._groups_by_label.get((shape.namespace, key, value), ()):
                self._link(group, shape)
        for term in shape.template.pod_anti_affinity:
            if term.weight is None:
                inverse = self.group(affinity_spec(Cause.ANTI_AFFINITY, term)._replace(is_inverse=True))
                if inverse not in membership.counted_in:
                    self._count_in(inverse, shape)
        return membership

    def group(self, spec: GroupSpec) -> Group:
        group = self._groups.get(spec)
        if group is None:
            topology = self._topologies.setdefault((spec.key, spec.node_filter), Topology(spec.key, spec.node_filter))
            group = self._groups[spec] = Group(spec, spec.key, spec.key == HOSTNAME, topology)
            for label in _labels_to_look_under(spec):
                self._groups_by_label[label].append(group)
                for shape in self._shapes_by_label.get(label, ()):
                    self._link(group, shape)
        return group

    def _count_in(self, group: Group, shape: Shape) -> None:
        group.counted.append(shape)
        self.links.append((group, shape))
        self._memberships[shape].counted_in.append(group)

    def _link(self, group: Group, shape: Shape) -> None:
        if group.spec.selector and group.spec.selector.matches(shape.labels):
            if group.spec.is_inverse:
                self._memberships[shape].repelled_by.append(group)
                self.links.append((group, shape))
            else:
                self._count_in(group, shape)


def _labels_to_look_under(spec: GroupSpec) -> list[_LabelKey]:
    expressions = spec.selector.expressions if spec.selector else ()
    listed = next((expression for expression in expressions if expression.operator == "In"), None)
    pairs = [(listed.key, value) for value in dict.fromkeys(listed.values)] if listed else [("", "")]
    return [(namespace, key, value) for namespace in spec.namespaces for key, value in pairs]
