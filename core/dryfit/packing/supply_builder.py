"""From a scenario and Karpenter's beliefs to a supply."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from dryfit.catalog import Catalog, estimate_sizes, market_of
from dryfit.catalog.columns import Mask
from dryfit.model.node_classes import NodeClass
from dryfit.model.quantities import MEMORY
from dryfit.model.scenario import Scenario
from dryfit.model.settings import Settings
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Node
from dryfit.packing.offers import Offers, offerings_hit
from dryfit.packing.overlays import overlaid
from dryfit.packing.reservations import believed_prices, reserved_counts, reserved_in_use, selected_by
from dryfit.packing.supply import PoolSupply, Supply
from dryfit.packing.type_index import TypeIndex

LearnedMemory = Mapping[tuple[str, int], int]  # capacity in bytes, by AMI family and type index


class SupplyBuilder:
    """Keeps what is costly to work out from one supply to the next."""

    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self._catalog = catalog
        self._karpenter = settings.karpenter
        self.market = market_of(catalog, settings)
        self._reservations = settings.reservations
        self._indexes: dict[str, TypeIndex] = {}
        self._latest: dict[str, tuple[dict[int, int], TypeIndex]] = {}

    def build(
        self,
        scenario: Scenario,
        daemons: Sequence[Shape],
        unavailable: Mask,
        learned: LearnedMemory,
        nodes: Iterable[Node] = (),
    ) -> Supply:
        """`nodes` are those that may be using reservations."""
        market, pools = self.market, []
        shared = Offers(market, unavailable)
        in_use = reserved_in_use(nodes, self._catalog, market) if self._reservations else Counter()
        for pool in scenario.pools:
            node_class = scenario.node_class_of(pool)
            left = reserved_counts(selected_by(node_class, self._reservations), self._catalog, market) - in_use
            index, prices = self._index(node_class, learned), believed_prices(market, left)
            if scenario.overlays:
                index, prices = overlaid(scenario.overlays, pool, index, prices)
            offers = shared if prices is market.usd_per_hour else Offers(market, unavailable, prices)
            pools.append(PoolSupply(pool, index, offers, daemons, self._karpenter, left))
        return Supply(self._catalog, self._karpenter, pools)

    def _index(self, node_class: NodeClass, learned: LearnedMemory) -> TypeIndex:
        identity = node_class.model_dump_json()
        if identity not in self._indexes:
            types = self._catalog.index
            selected = selected_by(node_class, self._reservations)
            reserved = {each.id: types[each.instance_type] for each in selected if each.instance_type in types}
            index = TypeIndex(estimate_sizes(self._catalog, node_class, self._karpenter), self.market, reserved)
            self._indexes[identity], self._latest[identity] = index, ({}, index)
        known = {index: amount for (family, index), amount in learned.items() if family == node_class.ami_family}
        if known != self._latest[identity][0]:
            estimated = self._indexes[identity]
            memory_bytes = estimated.sizes.capacity[MEMORY].copy()
            memory_bytes[list(known)] = list(known.values())
            self._latest[identity] = known, estimated.resized(estimated.sizes.with_discovered_memory(memory_bytes))
        return self._latest[identity][1]


def supply_at_start(
    scenario: Scenario, catalog: Catalog, daemons: Sequence[Shape], nodes: Iterable[Node] = ()
) -> Supply:
    """Karpenter's first estimates, with the outages at 0s known."""
    builder = SupplyBuilder(catalog, scenario.settings)
    unavailable = offerings_hit(scenario.settings.outages_at(0), catalog, builder.market)
    return builder.build(scenario, daemons, unavailable, {}, nodes)
