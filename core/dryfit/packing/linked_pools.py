"""Which NodePools a pass must plan together, and which have no bearing on each other.

Two pools are linked if a pod runs or could run in both, or if a spread or affinity counts pods of both. A pass places
the pods of one set of linked pools in the same way whatever happens in the others.
"""

from collections.abc import Hashable
from functools import cache
from itertools import islice

from dryfit.model.requirements import Requirements
from dryfit.model.selectors import Toleration, first_untolerated
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Fleet, NodeTest
from dryfit.packing.rules import PodRules
from dryfit.packing.supply import Supply

Pools = frozenset[str]
_Tolerations = tuple[Toleration, ...]


class LinkedPools:
    """Links are only ever added, so it errs towards planning more pools together."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        # A union-find over pool names, shapes, topology groups, and what pods ask of nodes.
        self._parents: dict[Hashable, Hashable] = {}
        self._pools: dict[Hashable, Pools] = {}  # by root
        self._tests: set[NodeTest] = set()
        self._wishes: set[tuple[Requirements, _Tolerations]] = set()
        self._domain_keys: set[tuple[str, _Tolerations | None]] = set()
        self._shapes_seen = self._links_seen = self._hostings_seen = self._arrivals_seen = 0
        self._supply: Supply | None = None
        self.of = cache(self._pools_of)

    def refresh(self, supply: Supply) -> None:
        """Takes in the shapes, nodes and NodePools that have come since the last call."""
        fleet, rulebook = self._fleet, self._fleet.rulebook
        seen = self._shapes_seen, self._links_seen, self._hostings_seen, self._arrivals_seen, self._supply
        if seen == (len(rulebook), len(rulebook.links), len(fleet.hostings), fleet.arrivals, supply):
            return
        known = len(self._tests), len(self._wishes)
        for rules in islice(reversed(rulebook.values()), len(rulebook) - self._shapes_seen):
            self._add(rules)
        for group, shape in rulebook.links[self._links_seen :]:
            self._link(shape, group)
            if not group.by_host:
                self._domain_keys.add((group.key, group.spec.node_filter.tolerations))
        for daemon, membership in rulebook.daemons.items():
            for pool in fleet.pool_capacity if membership.counted_in else ():
                self._link(daemon, pool)
        for shape, pool in islice(reversed(fleet.hostings), len(fleet.hostings) - self._hostings_seen):
            self._link(shape, pool)
        self._shapes_seen, self._links_seen = len(rulebook), len(rulebook.links)
        self._hostings_seen = len(fleet.hostings)
        if fleet.arrivals != self._arrivals_seen or len(self._tests) != known[0]:
            self._arrivals_seen = fleet.arrivals
            for test in self._tests:
                fleet.passing(test)
                for pool in test.pools:
                    self._link(test, pool)
        if supply is not self._supply or len(self._wishes) != known[1]:
            self._supply = supply
            self._link_launchable(supply)
        self._link_foreign_domains(supply)

    def _pools_of(self, member: str | Shape) -> Pools:
        """The pools that are linked to a pool, or to a shape that the fleet's rulebook held at the last `refresh`."""
        return self._pools[self._root(member)]

    def _add(self, rules: PodRules) -> None:
        for attempt in rules.attempts(soft_taints=True):
            test, wish = self._fleet.attempt_tests[attempt], (attempt.requirements, attempt.tolerations)
            self._tests.add(test)
            self._wishes.add(wish)
            self._link(rules.shape, test)
            self._link(rules.shape, wish)
        for group in rules.own_groups:
            self._link(rules.shape, group)
            if not group.by_host:
                self._domain_keys.add((group.key, group.spec.node_filter.tolerations))

    def _link_launchable(self, supply: Supply) -> None:
        for pool in supply.pools:
            for wish in self._wishes:
                if pool.requirements.joined(wish[0]) and not first_untolerated(pool.pool.taints, wish[1]):
                    self._link(wish, pool.name)
        # Pools can share a reservation.
        reserving = [pool.name for pool in supply.pools if pool.reservations_left]
        for name in reserving:
            self._link(name, reserving[0])

    def _link_foreign_domains(self, supply: Supply) -> None:
        """Any node can bring a spread a domain that no NodePool offers, such as another zone. That links everything."""
        for key, tolerations in self._domain_keys:
            offered = supply.empty_domains(key, tolerations)
            for value, nodes in self._fleet.nodes_by_value(key).items():
                for node in nodes if value not in offered else ():
                    for root in list(self._pools):
                        self._link(root, node.pool)

    def _link(self, one: Hashable, other: Hashable) -> None:
        joining, root = self._root(one), self._root(other)
        if joining != root:
            self._parents[joining] = root
            self._pools[root] |= self._pools.pop(joining)
            self.of.cache_clear()

    def _root(self, member: Hashable) -> Hashable:
        parents = self._parents
        if member not in parents:
            parents[member], self._pools[member] = member, frozenset([member] if isinstance(member, str) else ())
        while (parent := parents[member]) != member:
            parents[member] = parents[parent]
            member = parent
        return member
