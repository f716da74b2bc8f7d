"""What Karpenter believes it can launch: the pools, in the order in which it tries them."""

from collections.abc import Iterable, Mapping, Sequence

from dryfit.catalog import Catalog, estimate_sizes
from dryfit.model import labels
from dryfit.model.pools import NodePool
from dryfit.model.quantities import CPU, MEMORY, PODS, add_resources
from dryfit.model.requirements import Requirements
from dryfit.model.scenario import Scenario
from dryfit.model.selectors import Toleration, first_untolerated
from dryfit.model.settings import KarpenterSettings, Outage
from dryfit.model.shapes import Shape
from dryfit.packing.masks import TypeSet
from dryfit.packing.offers import Offers, offerings_hit
from dryfit.packing.relaxation import TOLERATES_PREFERENCE, required_alternatives
from dryfit.packing.type_index import TypeIndex

# Stands for a claim's hostname, which no selector can name in advance.
_UNBORN_HOSTNAME = "(a new node)"


class PoolSupply:
    """One NodePool with its types, prices and DaemonSet overhead."""

    def __init__(self, pool: NodePool, index: TypeIndex, offers: Offers, daemons: Iterable[Shape]) -> None:
        self.pool = pool
        self.name = pool.name
        self.index = index
        self.offers = offers
        self.labels = {**pool.labels, labels.NODEPOOL: pool.name, labels.NODE_CLASS: pool.node_class}
        self.requirements = Requirements.of(pool.requirements, {**self.labels, labels.HOSTNAME: _UNBORN_HOSTNAME})
        self.daemons = tuple(filter(self._may_run, daemons))
        self.overhead = add_resources({CPU: 0, MEMORY: 0, PODS: len(self.daemons)}, *(d.requests for d in self.daemons))
        self.host_ports = tuple(port for daemon in self.daemons for port in daemon.host_ports)
        self.cpu, self.memory, self.pods = (index.allocatable(resource) for resource in (CPU, MEMORY, PODS))
        self._types: dict[Requirements, TypeSet] = {}
        self.types = self.types_for(self.requirements) & index.fitting(self.overhead)

    def types_for(self, requirements: Requirements) -> TypeSet:
        """The types that match and have an available offering."""
        try:
            return self._types[requirements]
        except KeyError:
            types = self.index.usable & self.index.matching(requirements) & self.offers.within(requirements).types
            return self._types.setdefault(requirements, types)

    def domains(self, key: str) -> set[str]:
        """The values of a label that Karpenter spreads over: whether they have capacity plays no part."""
        requirement = Requirements.of(self.pool.requirements, self.pool.labels).get(key)
        of_types = {v for v, types in self.index.sets_of(key).items() if types and v is not None and requirement.has(v)}
        return of_types if requirement.complement else of_types | requirement.values

    def _may_run(self, daemon: Shape) -> bool:
        if first_untolerated(self.pool.taints, (*daemon.template.tolerations, TOLERATES_PREFERENCE)):
            return False
        # Karpenter sums the overhead before the claim has a hostname.
        unnamed = Requirements.of(self.pool.requirements, self.labels)
        return any(unnamed.joined(wanted) for wanted in required_alternatives(daemon.template))


class Supply:
    """Never changed: build another when a pool, a DaemonSet or a belief changes."""

    def __init__(self, catalog: Catalog, karpenter: KarpenterSettings, pools: Iterable[PoolSupply]) -> None:
        self.catalog = catalog
        self.karpenter = karpenter
        self.by_name = {pool.name: pool for pool in pools}
        dynamic = (pool for pool in self.by_name.values() if pool.pool.replicas is None)
        self.pools = sorted(dynamic, key=lambda pool: (pool.pool.weight, pool.name), reverse=True)
        self.has_soft_taints = any(t.effect == "PreferNoSchedule" for pool in self.pools for t in pool.pool.taints)
        self._domains: dict[tuple[str, tuple[Toleration, ...] | None], Mapping[str, int]] = {}

    def empty_domains(self, key: str, tolerations: tuple[Toleration, ...] | None) -> Mapping[str, int]:
        """Each domain with a count of 0. Given tolerations, only those of pools whose taints they tolerate."""
        if (key, tolerations) not in self._domains:
            pools = [p for p in self.pools if tolerations is None or not first_untolerated(p.pool.taints, tolerations)]
            self._domains[key, tolerations] = dict.fromkeys(sorted(set().union(*(p.domains(key) for p in pools))), 0)
        return self._domains[key, tolerations]


def supply_at_start(scenario: Scenario, catalog: Catalog, daemons: Sequence[Shape]) -> Supply:
    """Karpenter's first estimates, with the outages at 0s known."""
    settings = scenario.settings
    market = catalog.market(settings.region, settings.zones)
    outages = [event for event in settings.events if isinstance(event, Outage) and event.is_active(0)]
    offers = Offers(market, offerings_hit(outages, catalog, market))
    indexes: dict[str, TypeIndex] = {}
    pools = []
    for pool in scenario.pools:
        node_class = scenario.node_class_of(pool)
        identity = node_class.model_dump_json()
        if identity not in indexes:
            indexes[identity] = TypeIndex(estimate_sizes(catalog, node_class, settings.karpenter), market)
        pools.append(PoolSupply(pool, indexes[identity], offers, daemons))
    return Supply(catalog, settings.karpenter, pools)
