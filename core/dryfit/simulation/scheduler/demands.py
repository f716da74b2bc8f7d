"""What each shape asks of kube-scheduler, worked out once.

Unlike Karpenter, it never treats a preference as required.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dryfit.catalog import Catalog
from dryfit.model.labels import DEVICE_COUNT_KEYS, HOSTNAME, INSTANCE_TYPE, ZONE
from dryfit.model.pods import PodAffinityTerm, Spread
from dryfit.model.refusals import Cause
from dryfit.model.requirements import Requirements
from dryfit.model.selectors import Expression
from dryfit.model.shapes import Shape
from dryfit.model.workloads import SCALABLE_KINDS
from dryfit.packing.fleet import Fleet, NodeTest
from dryfit.packing.groups import Group
from dryfit.packing.rules import TOLERATES_PREFERENCE, placements_of, required_alternatives
from dryfit.simulation.cluster import Cluster

_ANY_LABELS = (Requirements({}),)
_DEFAULT_SKEWS = ((HOSTNAME, 3), (ZONE, 5))
_REQUIRED_AFFINITY_WEIGHT = 1


class Term(NamedTuple):
    """Some pods, counted by the domains of a label."""

    key: str
    shapes: Sequence[Shape]  # grows as shapes appear
    counts_self: bool
    weight: int = 0  # of an affinity; negative for an anti-affinity


class SpreadTerm(NamedTuple):
    term: Term
    max_skew: int
    min_domains: int = 0
    nodes: NodeTest | None = None  # those that count, if not all
    skips_draining: bool = False  # it honours taints, and a node that is marked for deletion has one


def _types_with_devices(catalog: Catalog) -> Requirements:
    """ResourceSlices are not read, so any node with a GPU or an accelerator is taken to satisfy a ResourceClaim."""
    columns = [catalog.labels[key] for key in DEVICE_COUNT_KEYS if key in catalog.labels]
    names = (name for at, name in enumerate(catalog.names) if any(column.value_of(at) for column in columns))
    return Requirements.of((Expression(key=INSTANCE_TYPE, operator="In", values=tuple(names)),))


class Demands:
    def __init__(self, shape: Shape, fleet: Fleet, siblings: Sequence[Shape] | None, catalog: Catalog) -> None:
        template = shape.template
        self.shape = shape
        self.rules = fleet.rulebook[shape]
        self._fleet = fleet
        self._tolerations = (*template.tolerations, TOLERATES_PREFERENCE)
        self._labels = tuple(required_alternatives(template))
        placements = placements_of(shape)
        if template.claims_devices:
            placements = tuple(each.plus(_types_with_devices(catalog)) for each in placements)
        self.nodes = fleet.test(placements, self._tolerations)
        self.needs = tuple((resource, amount) for resource, amount in self.rules.needs if amount)
        # numpy takes an array without dimensions in a third of the time that it takes a Python number.
        self.needs_as_arrays = tuple((resource, np.array(amount)) for resource, amount in self.needs)
        self.cpu, self.memory = np.array(self.rules.cpu), np.array(self.rules.memory)
        self.preferred_nodes = [
            (preference.weight, fleet.test((Requirements.of(preference.expressions),), None))
            for preference in template.preferred_node_terms
            if preference.expressions
        ]
        self.spreads = [self._spread(spread) for spread in template.spreads if spread.required]
        self.soft_spreads = [self._spread(spread) for spread in template.spreads if not spread.required]
        self.spreads_by_default = siblings is not None and not template.spreads
        if siblings is not None and self.spreads_by_default:
            # A node's own count needs no test: it is scored only if it passes a stricter one.
            self.soft_spreads = [
                SpreadTerm(Term(key, siblings, True), skew, nodes=self._test(by_labels=key != HOSTNAME))
                for key, skew in _DEFAULT_SKEWS
            ]
        self.soft_spread_offset = np.array(float(sum(spread.max_skew - 1 for spread in self.soft_spreads)))
        drawn = [(self._group(Cause.AFFINITY, term), term.weight) for term in template.pod_affinity]
        repelled = [(self._group(Cause.ANTI_AFFINITY, term), term.weight) for term in template.pod_anti_affinity]
        self.affinity = [self.term(group) for group, weight in drawn if weight is None]
        self._anti_affinity = [self.term(group) for group, weight in repelled if weight is None]
        soft = [(group, w) for group, w in drawn if w] + [(group, -w) for group, w in repelled if w]
        self.soft_affinity = [self.term(group, weight) for group, weight in soft]
        # Once bound, the pod draws or repels the pods that its terms select.
        self.pulls = soft + [(group, _REQUIRED_AFFINITY_WEIGHT) for group, weight in drawn if weight is None]

    @property
    def has_topology(self) -> bool:
        return bool(self.spreads or self.affinity or self._anti_affinity or self.rules.membership.repelled_by)

    def anti_affinity(self) -> list[Term]:
        """Its own terms, and those of other pods that select it."""
        terms = self._anti_affinity.copy()
        for group in self.rules.membership.repelled_by:
            if (term := self.term(group)) not in terms:
                terms.append(term)
        return terms

    def term(self, group: Group, weight: int = 0) -> Term:
        return Term(group.key, group.counted, group in self.rules.membership.counted_in, weight)

    def _group(self, kind: Cause, term: PodAffinityTerm) -> Group:
        return self.rules.affinity_constraint(kind, term).group

    def _spread(self, spread: Spread) -> SpreadTerm:
        group = self.rules.spread_constraint(spread, self._labels).group
        nodes = self._test(by_labels=spread.honors_node_affinity, by_taints=spread.honors_taints)
        return SpreadTerm(self.term(group), spread.max_skew, spread.min_domains or 0, nodes, spread.honors_taints)

    def _test(self, *, by_labels: bool, by_taints: bool = False) -> NodeTest | None:
        labels = self._labels if by_labels else _ANY_LABELS
        if labels == _ANY_LABELS and not by_taints:
            return None
        return self._fleet.test(labels, self._tolerations if by_taints else None)


class DemandBook(dict[Shape, Demands]):
    """The demands of every shape seen so far; looking one up adds it."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self._cluster = cluster
        self._siblings: defaultdict[tuple[str, str], list[Shape]] = defaultdict(list)
        self._pullers: dict[Group, dict[int, list[Shape]]] = {}  # by weight

    def __missing__(self, shape: Shape) -> Demands:
        kind, siblings = self._cluster.journal.workloads[shape.workload].kind, None
        if kind in SCALABLE_KINDS:
            # The default spread selects the pods of one controller, and each revision of a Deployment has its own.
            siblings = self._siblings[shape.workload, shape.template.revision if kind == "Deployment" else ""]
            siblings.append(shape)
        demands = self[shape] = Demands(shape, self._cluster.fleet, siblings, self._cluster.catalog)
        for group, weight in demands.pulls:
            self._pullers.setdefault(group, {}).setdefault(weight, []).append(shape)
        return demands

    def add(self, shape: Shape) -> None:
        if shape not in self:
            self.__missing__(shape)

    def soft_affinity(self, demands: Demands) -> list[Term]:
        """The pod's preferred terms, and the terms of other pods that draw or repel it."""
        if not self._pullers:
            return demands.soft_affinity
        return demands.soft_affinity + [
            Term(group.key, shapes, demands.shape in shapes, weight)
            for group in demands.rules.membership.counted_in
            if group in self._pullers
            for weight, shapes in self._pullers[group].items()
        ]
