"""What Karpenter believes it can launch: the pools, in the order in which it tries them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, reduce
from operator import or_

import numpy as np

from dryfit.catalog import Catalog
from dryfit.catalog.columns import Mask
from dryfit.model import labels
from dryfit.model.pools import NodePool
from dryfit.model.quantities import CPU, MEMORY, PODS, add_resources
from dryfit.model.requirements import Requirements
from dryfit.model.selectors import MinValuesPolicy, Toleration, first_untolerated
from dryfit.model.settings import KarpenterSettings
from dryfit.model.shapes import Shape
from dryfit.packing.masks import TypeSet, to_indices, to_set
from dryfit.packing.offers import Offers
from dryfit.packing.rules import Attempt, barring_taint, required_alternatives
from dryfit.packing.type_index import TypeIndex

# Stands for a NodeClaim's hostname, which no selector can name in advance.
_UNBORN_HOSTNAME = "(a new node)"


class PoolSupply:
    """One NodePool with its types, prices and DaemonSet overhead."""

    def __init__(
        self,
        pool: NodePool,
        index: TypeIndex,
        offers: Offers,
        daemons: Iterable[Shape],
        karpenter: KarpenterSettings,
    ) -> None:
        self.reservations_left = {at: sum(each.count for each in found) for at, found in offers.reservations.items()}
        self.pool = pool
        self.name = pool.name
        self.has_limits = bool(pool.limits)
        self.index = index
        self.sizes = index.sizes
        self._outside_groups = _outside_groups(pool, index)
        self.offers = offers if self._outside_groups is None else offers.without(self._outside_groups)
        self.min_values_policies = _min_values_policies(pool, karpenter)
        self.labels = {**pool.labels, labels.NODEPOOL: pool.name, labels.NODE_CLASS: pool.node_class}
        if karpenter.traits.expects_lifecycle_labels:
            self.labels |= {labels.REGISTERED: "true", labels.INITIALIZED: "true"}
        self.requirements = Requirements.of(pool.requirements, {**self.labels, labels.HOSTNAME: _UNBORN_HOSTNAME})
        self.daemons = tuple(filter(self._may_run, daemons))
        shared = self.daemons
        if karpenter.traits.daemons_by_type:
            shared, self.index = (), self._less_daemons(index)
        self.overhead = add_resources({CPU: 0, MEMORY: 0, PODS: len(shared)}, *(daemon.requests for daemon in shared))
        self.basic_overhead = self.overhead[CPU], self.overhead[MEMORY], self.overhead[PODS]
        self.other_overhead = {name: n for name, n in self.overhead.items() if name not in (CPU, MEMORY, PODS)}
        self.host_ports = tuple(port for daemon in self.daemons for port in daemon.host_ports)
        self.cpu, self.memory, self.pods = (self.index.allocatable(resource) for resource in (CPU, MEMORY, PODS))
        self.selection = self.offers.within(self.requirements)
        self.allows_spot = self.requirements.get(labels.CAPACITY_TYPE).has(labels.SPOT)
        self._types: dict[Requirements, TypeSet] = {}
        self.types = self.types_for(self.requirements) & self.index.fitting(self.overhead)

    def types_for(self, requirements: Requirements) -> TypeSet:
        """The types that match and have an available offering."""
        try:
            return self._types[requirements]
        except KeyError:
            types = self.index.usable & self.index.matching(requirements) & self.offers.within(requirements).types
            return self._types.setdefault(requirements, types)

    def listed_types_for(self, requirements: Requirements) -> TypeSet:
        """The types that match and are sold, whether or not any is available now."""
        return self.index.usable & self.index.matching(requirements) & self._listed.within(requirements).types

    def types_in_groups(self) -> TypeSet:
        outside = self._outside_groups
        return self.index.all if outside is None else to_set(~np.asarray(outside.all(axis=(1, 2))))

    @cached_property
    def _listed(self) -> Offers:
        return Offers(self.offers.market, self._outside_groups)

    def domains(self, key: str) -> set[str]:
        """The values of a label that Karpenter spreads over: whether they have capacity plays no part."""
        requirement = Requirements.of(self.pool.requirements, self.pool.labels).get(key)
        of_types = {v for v, types in self.index.sets_of(key).items() if types and v is not None and requirement.has(v)}
        if self._outside_groups is not None and of_types:
            pinned = {value: self.requirements.narrowed(key, frozenset([value])) for value in of_types}
            return {value for value, narrowed in pinned.items() if narrowed and self.listed_types_for(narrowed)}
        return of_types if requirement.complement else of_types | requirement.values

    def _less_daemons(self, index: TypeIndex) -> TypeIndex:
        """Each type with the room that its own DaemonSets leave."""
        left = {resource: amounts.copy() for resource, amounts in index.sizes.allocatable.items()}
        for daemon in self.daemons:
            hosts = to_indices(reduce(or_, map(index.matching, required_alternatives(daemon.template))))
            for resource, amount in (*daemon.requests.items(), (PODS, 1)):
                left.setdefault(resource, np.zeros_like(left[PODS]))[hosts] -= amount
        return index.resized(replace(index.sizes, allocatable=left))

    def _may_run(self, daemon: Shape) -> bool:
        if barring_taint(self.pool.taints, daemon.template):
            return False
        # Karpenter sums the overhead before the NodeClaim has a hostname.
        unnamed = Requirements.of(self.pool.requirements, self.labels)
        return any(unnamed.joined(wanted) for wanted in required_alternatives(daemon.template))


def _outside_groups(pool: NodePool, index: TypeIndex) -> Mask | None:
    """The offerings that none of the pool's requirement groups allows; None if it has no groups."""
    if not pool.requirement_groups:
        return None
    on_sale = Offers(index.market)
    outside = np.ones(index.market.usd_per_hour.shape, dtype=np.bool_)
    for group in pool.requirement_groups:
        requirements = Requirements.of(group.requirements)
        types = to_indices(index.matching(requirements))
        outside[types] &= np.isinf(on_sale.within(requirements).usd_per_hour[types])
    return outside


def _min_values_policies(pool: NodePool, karpenter: KarpenterSettings) -> dict[str, MinValuesPolicy]:
    """The policy for each key that has minValues. Of several on one key, the highest decides."""
    default: MinValuesPolicy = "DoNotSchedule" if karpenter.min_values_policy == "Strict" else "ScheduleAnyways"
    ascending = sorted((each for each in pool.requirements if each.min_values), key=lambda each: each.min_values or 0)
    return {labels.stable_key(each.key): each.when_unsatisfiable or default for each in ascending}


class Supply:
    """What Karpenter can launch. It never changes: build another when a NodePool, DaemonSet or belief does."""

    def __init__(self, catalog: Catalog, karpenter: KarpenterSettings, pools: Iterable[PoolSupply]) -> None:
        self.catalog = catalog
        self.karpenter = karpenter
        self.by_name = {pool.name: pool for pool in pools}
        dynamic = (pool for pool in self.by_name.values() if pool.pool.replicas is None)
        self.pools = sorted(dynamic, key=lambda pool: (pool.pool.weight, pool.name), reverse=True)
        self.has_soft_taints = any(t.effect == "PreferNoSchedule" for pool in self.pools for t in pool.pool.taints)
        self.has_reservations = any(pool.reservations_left for pool in self.pools)
        self._domains: dict[tuple[str, tuple[Toleration, ...] | None], dict[str, int]] = {}
        self._pools_for: dict[Attempt, list[PoolSupply]] = {}
        self._pools_meeting: dict[Attempt, list[PoolSupply]] = {}

    def pools_for(self, attempt: Attempt) -> list[PoolSupply]:
        """Those whose taints the pod tolerates."""
        if (pools := self._pools_for.get(attempt)) is None:
            pools = [pool for pool in self.pools if not first_untolerated(pool.pool.taints, attempt.tolerations)]
            self._pools_for[attempt] = pools
        return pools

    def pools_meeting(self, attempt: Attempt) -> list[PoolSupply]:
        """Those of them whose requirements the pod's do not contradict."""
        if (pools := self._pools_meeting.get(attempt)) is None:
            pools = [pool for pool in self.pools_for(attempt) if pool.requirements.joined(attempt.requirements)]
            self._pools_meeting[attempt] = pools
        return pools

    def empty_domains(self, key: str, tolerations: tuple[Toleration, ...] | None) -> dict[str, int]:
        """Each domain with a count of 0. Given tolerations, only those of pools whose taints they tolerate."""
        if (domains := self._domains.get((key, tolerations))) is None:
            pools = [p for p in self.pools if tolerations is None or not first_untolerated(p.pool.taints, tolerations)]
            offered = set().union(*(pool.domains(key) for pool in pools))
            domains = self._domains[key, tolerations] = dict.fromkeys(sorted(offered), 0)
        return domains
