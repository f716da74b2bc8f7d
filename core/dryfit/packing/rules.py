"""A pod's scheduling rules, and the order in which Karpenter relaxes its preferences."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from zlib import crc32

from dryfit.model.labels import stable_key
from dryfit.model.pods import NodePreference, PodAffinityTerm, PodTemplate, Spread
from dryfit.model.quantities import CPU, MEMORY, PODS
from dryfit.model.refusals import Cause
from dryfit.model.requirements import ANY_VALUE, Requirements
from dryfit.model.selectors import Expression, Taint, Toleration, first_untolerated
from dryfit.model.shapes import Shape
from dryfit.packing.groups import Group, GroupIndex, GroupSpec, Membership, NodeFilter, affinity_spec

TOLERATES_PREFERENCE = Toleration(operator="Exists", effect="PreferNoSchedule")


def required_alternatives(template: PodTemplate) -> list[Requirements]:
    """The pod's required node terms. A node suits the pod if it passes any of them."""
    return [Requirements.of(term, template.node_selector) for term in template.required_node_terms or ((),)]


def placements_of(shape: Shape) -> tuple[Requirements, ...]:
    """The required node terms of the pod together with its volumes."""
    volumes = [Requirements.of(term) for term in shape.volume_terms or ((),)]
    return tuple(wanted.plus(volume) for wanted in required_alternatives(shape.template) for volume in volumes)


def barring_taint(taints: Iterable[Taint], template: PodTemplate) -> Taint | None:
    """A taint that keeps the pod off for good, which PreferNoSchedule does not."""
    return first_untolerated(taints, (*template.tolerations, TOLERATES_PREFERENCE))


@dataclass(frozen=True, slots=True)
class Preferences:
    """What a pod still asks for. Preferences are in order of weight, highest first."""

    required_terms: tuple[tuple[Expression, ...], ...]
    node_preferences: tuple[NodePreference, ...]
    affinity: tuple[PodAffinityTerm, ...]
    anti_affinity: tuple[PodAffinityTerm, ...]
    spreads: tuple[Spread, ...]
    tolerations: tuple[Toleration, ...]
    dropped: str = ""  # the field that was given up last


def relaxations(template: PodTemplate, *, respect_preferences: bool) -> Iterator[Preferences]:
    """A pod's rules in full, then with one preference fewer each time. The last also tolerates PreferNoSchedule."""
    preferences = Preferences(
        template.required_node_terms,
        tuple(sorted(template.preferred_node_terms, key=lambda term: -term.weight)) if respect_preferences else (),
        _by_weight(template.pod_affinity, respect_preferences),
        _by_weight(template.pod_anti_affinity, respect_preferences),
        tuple(spread for spread in template.spreads if spread.required or respect_preferences),
        template.tolerations,
    )
    yield preferences
    while fewer := _one_fewer(preferences):
        yield (preferences := fewer)
    yield replace(preferences, tolerations=(*preferences.tolerations, TOLERATES_PREFERENCE), dropped="PreferNoSchedule")


def _by_weight(terms: tuple[PodAffinityTerm, ...], with_preferred: bool) -> tuple[PodAffinityTerm, ...]:
    kept = (term for term in terms if term.weight is None or with_preferred)
    return tuple(sorted(kept, key=lambda term: (term.weight is None, -(term.weight or 0))))


def _one_fewer(preferences: Preferences) -> Preferences | None:
    if len(preferences.required_terms) > 1:
        return replace(preferences, required_terms=preferences.required_terms[1:], dropped="nodeSelectorTerms")
    if preferences.affinity and preferences.affinity[0].weight is not None:
        return replace(preferences, affinity=preferences.affinity[1:], dropped="podAffinity")
    if preferences.anti_affinity and preferences.anti_affinity[0].weight is not None:
        return replace(preferences, anti_affinity=preferences.anti_affinity[1:], dropped="podAntiAffinity")
    if preferences.node_preferences:
        return replace(preferences, node_preferences=preferences.node_preferences[1:], dropped="nodeAffinity")
    spreads = list(preferences.spreads)
    for position, spread in enumerate(spreads):
        if not spread.required:
            # Karpenter fills the gap with the last constraint, which decides the next one to go.
            spreads[position] = spreads[-1]
            return replace(preferences, spreads=tuple(spreads[:-1]), dropped="topologySpreadConstraints")
    return None


# A node's EBS attachments, counted like a resource. NodeClaims know no such limit.
VOLUME_SLOTS = "volume slots"
NO_LIMIT = 2**40
_FLOOR_BITS = 4


def _floor(amount: int) -> int:
    """Rounds down by less than an eighth, so that nodes are listed by a few amounts and not by every request."""
    dropped_bits = max(amount.bit_length() - _FLOOR_BITS, 0)
    return amount >> dropped_bits << dropped_bits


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


@dataclass(frozen=True, slots=True)
class LoneRules:
    """What a first attempt comes to, for as long as its groups count no other shape."""

    rules: "PodRules"
    attempt: Attempt
    most_per_node: int
    spread: Constraint | None  # over a key other than the hostname

    @staticmethod
    def of(rules: "PodRules") -> "LoneRules | None":
        """None if its rules are not that simple, or have to do with other pods."""
        shape, attempt = rules.shape, rules.attempts(soft_taints=True)[0]
        groups = (*(each.group for each in attempt.constraints), *rules.membership.repelled_by)
        if shape.host_ports or shape.template.claims_devices or any(group.counted != [shape] for group in groups):
            return None
        most_per_node, spreads = NO_LIMIT, []
        for each in attempt.constraints:
            group, kind = each.group, each.group.spec.kind
            if group.by_host and kind is not Cause.AFFINITY:
                most_per_node = min(most_per_node, each.max_skew if kind is Cause.SPREAD else 1)
            elif kind is Cause.SPREAD and each.min_domains <= 1 and attempt.required.get(group.key) is ANY_VALUE:
                spreads.append(each)
            else:
                return None
        if len(spreads) > 1 or most_per_node < 1 or attempt.volume_alternatives:
            return None
        return LoneRules(rules, attempt, most_per_node, spreads[0] if spreads else None)


class PodRules:
    def __init__(self, shape: Shape, groups: GroupIndex, *, respect_preferences: bool) -> None:
        self.shape = shape
        self.cpu = shape.requests.get(CPU, 0)
        self.memory = shape.requests.get(MEMORY, 0)
        self.other_requests = tuple((r, n) for r, n in shape.requests.items() if n and r not in (CPU, MEMORY, PODS))
        self.shared_claims = tuple({volume.shared_claim: None for volume in shape.volumes if volume.shared_claim})
        own_volumes = sum(not volume.shared_claim for volume in shape.volumes)
        self.rare_needs = self.other_requests + (((VOLUME_SLOTS, own_volumes),) if own_volumes else ())
        self.needs = ((CPU, self.cpu), (MEMORY, self.memory), (PODS, 1), *self.rare_needs)
        self.needs_more = bool(self.rare_needs or self.shared_claims or shape.host_ports)  # than CPU and memory
        self.cpu_floor, self.memory_floor = _floor(self.cpu), _floor(self.memory)
        # Karpenter breaks ties between domains at random. Starting each workload elsewhere is as even, and repeats.
        self.tie_offset = crc32(shape.workload.encode())
        self._groups = groups
        self.membership = groups.add_shape(shape)
        *firmer, last = relaxations(shape.template, respect_preferences=respect_preferences)
        attempts = list(map(self._attempt, firmer))
        # The last differs from the one before only in what it tolerates.
        self._attempts = (*attempts, replace(attempts[-1], tolerations=last.tolerations, dropped=last.dropped))
        wanted = [each for a in self._attempts for each in (a.requirements, *a.volume_alternatives)]
        self.keys_used = {key for each in wanted for key in each.by_key}  # the labels that can narrow a NodeClaim
        self.keys_used.update(constraint.group.key for attempt in self._attempts for constraint in attempt.constraints)
        self.own_groups = tuple({c.group: None for attempt in self._attempts for c in attempt.constraints})

    def attempts(self, *, soft_taints: bool) -> tuple[Attempt, ...]:
        """The stages of relaxation. A pod comes to tolerate PreferNoSchedule only if some NodePool has such a taint."""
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
        return Constraint(self._groups.group(affinity_spec(kind, term)))

    def _attempt(self, preferences: Preferences) -> Attempt:
        selector = self.shape.template.node_selector
        alternatives = tuple(Requirements.of(term, selector) for term in preferences.required_terms or ((),))
        requirements = required = alternatives[0]
        if preferences.node_preferences:
            requirements = required.plus(Requirements.of(preferences.node_preferences[0].expressions))
        constraints = (
            *(self.spread_constraint(spread, alternatives) for spread in preferences.spreads),
            *(self.affinity_constraint(Cause.AFFINITY, term) for term in preferences.affinity),
            *(self.affinity_constraint(Cause.ANTI_AFFINITY, term) for term in preferences.anti_affinity),
        )
        volumes = tuple(Requirements.of(term) for term in self.shape.volume_terms)
        return Attempt(requirements, required, volumes, preferences.tolerations, constraints, preferences.dropped)


class _Order(dict[Shape, str]):
    """Sort keys: most CPU first, then most memory, then by name. Strings compare several times faster than tuples."""

    def __init__(self, rulebook: "Rulebook") -> None:
        self._rulebook = rulebook

    def __missing__(self, shape: Shape) -> str:
        rules = self._rulebook[shape]
        return self.setdefault(shape, f"{2**96 - rules.cpu:025x}{2**96 - rules.memory:025x}{shape.workload}")


class _Lone(dict[Shape, LoneRules | None]):
    def __init__(self, rulebook: "Rulebook") -> None:
        self._rulebook = rulebook

    def __missing__(self, shape: Shape) -> LoneRules | None:
        return self.setdefault(shape, LoneRules.of(self._rulebook[shape]) if self._rulebook.uses_lone_search else None)


class Rulebook(dict[Shape, PodRules]):
    """The rules of every shape seen so far; looking one up adds it."""

    def __init__(self, *, respect_preferences: bool) -> None:
        super().__init__()
        self._groups = GroupIndex()
        self.order = _Order(self)
        self.uses_lone_search = True
        self.lone = _Lone(self)
        self.cpu_floors: set[int] = set()
        self.memory_floors: set[int] = set()
        self.links = self._groups.links
        self._respect_preferences = respect_preferences
        self.keys_used: set[str] = set()  # of all shapes
        self.daemons: dict[Shape, Membership] = {}

    def add_daemon(self, daemon: Shape) -> Membership:
        """Karpenter never plans a DaemonSet's pods, but spreads and affinities count those that run."""
        if daemon not in self.daemons:
            self.daemons[daemon] = self._groups.add_shape(daemon)
            if self.daemons[daemon].counted_in:
                self.lone.clear()
        return self.daemons[daemon]

    def __missing__(self, shape: Shape) -> PodRules:
        rules = self[shape] = PodRules(shape, self._groups, respect_preferences=self._respect_preferences)
        self.keys_used |= rules.keys_used
        self.cpu_floors.add(rules.cpu_floor)
        self.memory_floors.add(rules.memory_floor)
        if rules.membership.counted_in:
            self.lone.clear()
        return rules
