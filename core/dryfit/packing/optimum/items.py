"""Pods as the solver sees them: interchangeable items, with what their topology rules come to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from dryfit.model.refusals import Cause
from dryfit.model.requirements import Requirements
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Node
from dryfit.packing.groups import Group, NodeFilter
from dryfit.packing.node_search import ports_collide
from dryfit.packing.rules import NO_LIMIT, Constraint, Rulebook, placements_of, required_alternatives
from dryfit.packing.supply import Supply

Placed = Sequence[tuple[Node, Mapping[Shape, int]]]


@dataclass(frozen=True, slots=True)
class Item:
    """The pods of one shape, or its share of one domain. `count` may move between `least` and `most`."""

    shape: Shape
    alternatives: tuple[Requirements, ...]
    count: int
    least: int
    most: int
    per_node: int


class RequiredRules:
    """The required constraints of the pods that Karpenter placed. Preferences are left out."""

    def __init__(self, placed: Placed) -> None:
        self.counts: Counter[Shape] = Counter()
        for _, pods in placed:
            self.counts.update(pods)
        book = Rulebook(respect_preferences=False)
        self._own = {shape: book[shape].attempts(soft_taints=False)[0].constraints for shape in self.counts}
        self._keys: dict[Shape, dict[str, None]] = {shape: {} for shape in self.counts}
        self._rules_on: Counter[Shape] = Counter()  # those that are not by host
        self.conflicts: set[tuple[Shape, Shape]] = set()
        self.entangled: set[Shape] = set()  # by rules that only Karpenter's own nodes are known to meet
        for shape, constraints in self._own.items():
            for constraint in constraints:
                self._read(shape, constraint.group)
        with_ports = [shape for shape in self.counts if shape.host_ports]
        self.conflicts |= {(a, b) for a, b in combinations(with_ports, 2) if ports_collide(a.host_ports, b.host_ports)}

    def per_node(self, shape: Shape) -> int:
        own = (c for c in self._own[shape] if c.group.by_host and shape in c.group.counted)
        caps = [c.max_skew or 1 for c in own if c.group.spec.kind is not Cause.AFFINITY]
        return 1 if shape.host_ports else min(caps, default=NO_LIMIT)

    def relaxed_items(self) -> list[Item]:
        """An item for each shape, free to go in any domain."""
        return [Item(s, placements_of(s), n, n, n, self.per_node(s)) for s, n in self.counts.items()]

    def items(self, placed: Placed, supply: Supply) -> list[Item]:
        """The pods as items. A shape under a topology rule keeps Karpenter's count in each domain, which meets it."""
        shares: dict[Shape, Counter[tuple[str | None, ...]]] = {}
        for node, pods in placed:
            for shape, count in pods.items():
                shares.setdefault(shape, Counter())[tuple(map(node.labels.get, self._keys[shape]))] += count
        items = []
        for shape, by_domain in shares.items():
            window = self._window(shape, by_domain, supply)
            for domain, count in by_domain.items():
                pin = Requirements.of(labels={k: v for k, v in zip(self._keys[shape], domain, strict=True) if v})
                alternatives = tuple(alternative.plus(pin) for alternative in placements_of(shape))
                items.append(Item(shape, alternatives, count, *(window or (count, count)), self.per_node(shape)))
        return items

    def _window(self, shape: Shape, shares: Counter[tuple[str | None, ...]], supply: Supply) -> tuple[int, int] | None:
        """The range of counts for which a spread over this shape alone holds. Adds the domains with no pod yet."""
        by_domain: list[Constraint] = [each for each in self._own[shape] if not each.group.by_host]
        if self._rules_on[shape] != 1 or len(by_domain) != 1 or shares.total() != self.counts[shape]:
            return None
        group, skew = by_domain[0].group, by_domain[0].max_skew
        if group.spec.kind is not Cause.SPREAD or group.counted != [shape] or by_domain[0].min_domains:
            return None
        wanted = required_alternatives(shape.template)
        for domain in supply.empty_domains(group.key, group.spec.node_filter.tolerations):
            if any(each.get(group.key).has(domain) for each in wanted):
                shares[domain,] += 0
        least = min(shares.values())
        return (least, least + skew) if max(shares.values()) <= least + skew else None

    def _read(self, owner: Shape, group: Group) -> None:
        involved = {owner, *group.counted}
        if not group.by_host:
            for shape in involved:
                self._keys[shape][group.key] = None
                self._rules_on[shape] += 1
            if len(involved) > 1 and group.spec.node_filter != NodeFilter():
                self.entangled |= involved
        elif group.spec.kind is Cause.ANTI_AFFINITY:
            self.conflicts |= {(owner, other) for other in group.counted if other is not owner}
        elif group.spec.kind is Cause.AFFINITY or len(involved) > 1:
            self.entangled |= involved
