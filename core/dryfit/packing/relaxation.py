"""The order in which Karpenter gives up a pod's preferences."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dryfit.model.pods import NodePreference, PodAffinityTerm, PodTemplate, Spread
from dryfit.model.selectors import Expression, Toleration
from dryfit.packing.suiting import TOLERATES_PREFERENCE


@dataclass(frozen=True, slots=True)
class Wishes:
    """What a pod still asks for. Preferences are in order of weight, heaviest first."""

    required_terms: tuple[tuple[Expression, ...], ...]
    node_preferences: tuple[NodePreference, ...]
    affinity: tuple[PodAffinityTerm, ...]
    anti_affinity: tuple[PodAffinityTerm, ...]
    spreads: tuple[Spread, ...]
    tolerations: tuple[Toleration, ...]
    dropped: str = ""  # the field that was given up last


def relaxations(template: PodTemplate, *, respect_preferences: bool) -> Iterator[Wishes]:
    """Everything first, then one thing fewer each time. The last also tolerates PreferNoSchedule."""
    wishes = Wishes(
        template.required_node_terms,
        tuple(sorted(template.preferred_node_terms, key=lambda term: -term.weight)) if respect_preferences else (),
        _by_weight(template.pod_affinity, respect_preferences),
        _by_weight(template.pod_anti_affinity, respect_preferences),
        tuple(spread for spread in template.spreads if spread.required or respect_preferences),
        template.tolerations,
    )
    yield wishes
    while fewer := _one_fewer(wishes):
        yield (wishes := fewer)
    yield replace(wishes, tolerations=(*wishes.tolerations, TOLERATES_PREFERENCE), dropped="PreferNoSchedule")


def _by_weight(terms: tuple[PodAffinityTerm, ...], with_preferred: bool) -> tuple[PodAffinityTerm, ...]:
    kept = (term for term in terms if term.weight is None or with_preferred)
    return tuple(sorted(kept, key=lambda term: (term.weight is None, -(term.weight or 0))))


def _one_fewer(wishes: Wishes) -> Wishes | None:
    if len(wishes.required_terms) > 1:
        return replace(wishes, required_terms=wishes.required_terms[1:], dropped="nodeSelectorTerms")
    if wishes.affinity and wishes.affinity[0].weight is not None:
        return replace(wishes, affinity=wishes.affinity[1:], dropped="podAffinity")
    if wishes.anti_affinity and wishes.anti_affinity[0].weight is not None:
        return replace(wishes, anti_affinity=wishes.anti_affinity[1:], dropped="podAntiAffinity")
    if wishes.node_preferences:
        return replace(wishes, node_preferences=wishes.node_preferences[1:], dropped="nodeAffinity")
    spreads = list(wishes.spreads)
    for position, spread in enumerate(spreads):
        if not spread.required:
            # Karpenter fills the gap with the last constraint, which decides the next one to go.
            spreads[position] = spreads[-1]
            return replace(wishes, spreads=tuple(spreads[:-1]), dropped="topologySpreadConstraints")
    return None
