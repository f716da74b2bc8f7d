"""What each shape asks of a node, worked out once."""

from dataclasses import dataclass
from zlib import crc32

from dryfit.model.labels import stable_key
from dryfit.model.pods import PodAffinityTerm, Spread
from dryfit.model.quantities import CPU, MEMORY, PODS
from dryfit.model.refusals import Cause
from dryfit.model.requirements import Requirements
from dryfit.model.selectors import Toleration
from dryfit.model.shapes import Shape
from dryfit.packing.groups import Group, GroupIndex, GroupSpec, NodeFilter
from dryfit.packing.relaxation import Wishes, relaxations

# A node's EBS attachments, counted like a resource. Claims know no such limit.
VOLUME_SLOTS = "volume slots"


@dataclass(frozen=True, slots=True)
class Constraint:
    group: Group
    max_skew: int = 0
    min_domains: int = 0


@dataclass(frozen=True, slots=True, eq=False)
class Attempt:
    """A pod at one stage of relaxation."""

    requirements: Requirements
    required: Requirements  # without the node preference: the domains that a spread is measured over
    volume_alternatives: tuple[Requirements, ...]
    tolerations: tuple[Toleration, ...]
    constraints: tuple[Constraint, ...]
    dropped: str


class PodRules:
    def __init__(self, shape: Shape, groups: GroupIndex, *, respect_preferences: bool) -> None:
        self.shape = shape
        self.cpu = shape.requests.get(CPU, 0)
        self.memory = shape.requests.get(MEMORY, 0)
        self.other_requests = tuple((r, n) for r, n in shape.requests.items() if n and r not in (CPU, MEMORY, PODS))
        self.shared_claims = tuple({volume.shared_claim: None for volume in shape.volumes if volume.shared_claim})
        own_volumes = sum(not volume.shared_claim for volume in shape.volumes)
        self.needs = ((CPU, self.cpu), (MEMORY, self.memory), (PODS, 1), *self.other_requests)
        self.needs += ((VOLUME_SLOTS, own_volumes),) if own_volumes else ()
        self.order = (-self.cpu, -self.memory, shape.workload)
        # Karpenter breaks ties between domains at random. Starting each workload elsewhere is as even, and repeats.
        self.tie_offset = crc32(shape.workload.encode())
        self._groups = groups
        self.membership = groups.add_shape(shape)
        for term in shape.template.pod_anti_affinity:
            if term.weight is None:
                inverse = groups.group(self._affinity_spec(Cause.ANTI_AFFINITY, term)._replace(is_inverse=True))
                if inverse not in self.membership.counted_in:
                    groups.count_in(inverse, shape)
        self._attempts = tuple(map(self._attempt, relaxations(shape.template, respect_preferences=respect_preferences)))
        wanted = [each for a in self._attempts for each in (a.requirements, *a.volume_alternatives)]
        self.keys_used = {key for each in wanted for key in each.by_key}  # the labels on which it can narrow a claim
        self.keys_used.update(constraint.group.key for attempt in self._attempts for constraint in attempt.constraints)
        self.own_groups = tuple({c.group: None for attempt in self._attempts for c in attempt.constraints})

    def attempts(self, *, soft_taints: bool) -> tuple[Attempt, ...]:
        """A pod comes to tolerate PreferNoSchedule only if some pool has such a taint."""
        return self._attempts if soft_taints else self._attempts[:-1]

    def spread_constraint(self, spread: Spread, alternatives: tuple[Requirements, ...]) -> Constraint:
        node_filter = NodeFilter(
            alternatives if spread.honors_node_affinity and all(a.by_key for a in alternatives) else (),
            self.shape.template.tolerations if spread.honors_taints else None,
        )
        key = stable_key(spread.topology_key)
        spec = GroupSpec(Cause.SPREAD, key, (self.shape.namespace,), spread.selector, node_filter)
        return Constraint(self._groups.group(spec), spread.max_skew, spread.min_domains or 0)

    def affinity_constraint(self, kind: Cause, term: PodAffinityTerm) -> Constraint:
        return Constraint(self._groups.group(self._affinity_spec(kind, term)))

    def _affinity_spec(self, kind: Cause, term: PodAffinityTerm) -> GroupSpec:
        return GroupSpec(kind, stable_key(term.topology_key), term.namespaces, term.selector)

    def _attempt(self, wishes: Wishes) -> Attempt:
        selector = self.shape.template.node_selector
        alternatives = tuple(Requirements.of(term, selector) for term in wishes.required_terms or ((),))
        requirements = required = alternatives[0]
        if wishes.node_preferences:
            requirements = required.plus(Requirements.of(wishes.node_preferences[0].expressions))
        constraints = (
            *(self.spread_constraint(spread, alternatives) for spread in wishes.spreads),
            *(self.affinity_constraint(Cause.AFFINITY, term) for term in wishes.affinity),
            *(self.affinity_constraint(Cause.ANTI_AFFINITY, term) for term in wishes.anti_affinity),
        )
        volumes = tuple(Requirements.of(term) for term in self.shape.volume_terms)
        return Attempt(requirements, required, volumes, wishes.tolerations, constraints, wishes.dropped)


class Rulebook(dict[Shape, PodRules]):
    """The rules of every shape seen so far; looking one up adds it."""

    def __init__(self, *, respect_preferences: bool) -> None:
        super().__init__()
        self._groups = GroupIndex()
        self._respect_preferences = respect_preferences
        self.keys_used: set[str] = set()  # of all shapes

    def __missing__(self, shape: Shape) -> PodRules:
        rules = self[shape] = PodRules(shape, self._groups, respect_preferences=self._respect_preferences)
        self.keys_used |= rules.keys_used
        return rules
