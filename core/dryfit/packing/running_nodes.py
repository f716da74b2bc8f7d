"""The nodes of a dump in the catalog's terms: their prices, and what Karpenter has learned from them."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from dryfit.catalog import Catalog, Market, catalog_warnings, market_of
from dryfit.model import fargate, labels
from dryfit.model.node_groups import capacity_type_of
from dryfit.model.problems import Problem
from dryfit.model.quantities import CPU, MEMORY, MIB
from dryfit.model.running import FARGATE, RunningNode
from dryfit.model.scenario import Scenario
from dryfit.model.selectors import Taint
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Node
from dryfit.packing.launch import Launch, LaunchRequest
from dryfit.packing.new_nodes import daemons_on
from dryfit.packing.offers import ON_DEMAND_INDEX, SPOT_INDEX, Offering
from dryfit.packing.reservations import NEARLY_FREE
from dryfit.packing.rules import NO_LIMIT
from dryfit.packing.supply import Supply
from dryfit.packing.supply_builder import overlay_warnings


def daemons_for(node: Node | RunningNode, daemons: Iterable[Shape]) -> tuple[Shape, ...]:
    """The DaemonSets on a running node. Fargate runs none, and a node that is being drained keeps those it has."""
    if node.labels[labels.INSTANCE_TYPE] == FARGATE:
        return ()
    taints: tuple[Taint, ...] = tuple(taint for taint in node.taints if taint.key != labels.DISRUPTED)
    return daemons_on(node.labels, taints, daemons)


def node_of(found: RunningNode, daemons: Iterable[Shape]) -> Node:
    return Node(
        found.name,
        found.pool,
        found.labels,
        found.taints,
        found.capacity,
        found.allocatable,
        daemons_for(found, daemons),
        is_initialized=not found.is_booting,
        volume_slots=NO_LIMIT if found.volume_slots is None else found.volume_slots,
    )


def learned_memory(scenario: Scenario, catalog: Catalog) -> dict[tuple[str, int], int]:
    """The least memory that Karpenter's own nodes report, by AMI family and type index."""
    families = {pool.name: scenario.node_class_of(pool).ami_family for pool in scenario.pools}
    learned: dict[tuple[str, int], int] = {}
    for node in scenario.running.nodes if scenario.settings.karpenter.learns_capacity else ():
        index, memory = catalog.index.get(node.labels[labels.INSTANCE_TYPE]), node.capacity.get(MEMORY)
        if index is not None and memory and node.pool in families and not node.is_booting:
            key = families[node.pool], index
            learned[key] = min(memory, learned.get(key, memory))
    return learned


class Pricer:
    """Gives each node the launch that would have led to it. No request is known, so that lists no types."""

    def __init__(self, scenario: Scenario, catalog: Catalog) -> None:
        self._catalog, self._scenario = catalog, scenario
        self._market = market_of(catalog, scenario.settings)
        self._region: Market = catalog.markets[self._market.region]
        self._cheapest = self._region.usd_per_hour.min(axis=1)

    def launch_of(self, node: RunningNode, supply: Supply | None = None) -> Launch:
        market, zone, bought_as = self._market, node.labels[labels.ZONE], capacity_type_of(node.labels)
        index, billed = self._type_index(node), SPOT_INDEX if bought_as == labels.SPOT else ON_DEMAND_INDEX
        kind = market.capacity_types.index(bought_as) if bought_as in market.capacity_types else billed
        offering = Offering(index, market.zones.index(zone) if zone in market.zones else 0, kind)
        usd = believed = self._usd_per_hour(node, index, billed)
        if supply and node.pool in supply.by_name and zone in market.zones:
            offered = supply.by_name[node.pool].offers.believed_usd_per_hour.item(offering)
            believed = offered if np.isfinite(offered) else usd
        if bought_as == labels.RESERVED and not self._scenario.settings.reservation_of(node.labels):
            believed = usd * NEARLY_FREE
        request = LaunchRequest(0, np.zeros(0, dtype=np.int64), kind, np.zeros((0, len(market.zones))), {})
        return Launch(request, offering, usd, usd, min_values_relaxed=False, believed_usd_per_hour=believed)

    def warnings(self) -> tuple[Problem, ...]:
        """The warnings that need the catalog. The memory of a node's unknown type is not blamed on the Scenario."""
        settings = self._scenario.settings
        guesses = Counter(
            (name, "Fargate's us-east-1 rates" if name == FARGATE else self._catalog.names[self._type_index(node)])
            for node in self._scenario.running.nodes
            if not self.is_priced(name := node.labels[labels.INSTANCE_TYPE])
        )
        unknown = {name for name, _ in guesses}
        measured = tuple(each for each in settings.nodes.measured_memory if each.instance_type not in unknown)
        stated = settings.model_copy(update={"nodes": settings.nodes.model_copy(update={"measured_memory": measured})})
        causes = (
            f"the catalog has no price for {name} (nodes: {count}), so it is estimated from {basis}"
            for (name, basis), count in guesses.items()
        )
        others = catalog_warnings(self._scenario.changed(settings=stated), self._catalog)
        others += overlay_warnings(self._scenario, self._catalog)
        return *others, *(Problem(object="Node", cause=cause) for cause in causes)

    def is_priced(self, name: str) -> bool:
        return name in self._catalog.index and bool(np.isfinite(self._cheapest[self._catalog.index[name]]).any())

    def _type_index(self, node: RunningNode) -> int:
        """Its own type, or the nearest in vCPUs and memory."""
        catalog, name = self._catalog, node.labels[labels.INSTANCE_TYPE]
        if self.is_priced(name):
            return catalog.index[name]
        cpu = np.log(catalog.vcpus * 1000 / node.capacity.get(CPU, 1))
        memory = np.log(catalog.memory_mib * MIB / node.capacity.get(MEMORY, 1))
        prices = self._cheapest[:, ON_DEMAND_INDEX]
        return int(np.lexsort((prices, (abs(cpu) + abs(memory)).round(1), np.isinf(prices)))[0])

    def _usd_per_hour(self, node: RunningNode, index: int, billed: int) -> float:
        if node.labels[labels.INSTANCE_TYPE] == FARGATE:
            return fargate.usd_per_hour(node.fargate_size or node.capacity)
        region, zone = self._region, node.labels[labels.ZONE]
        here = region.usd_per_hour[index, region.zones.index(zone), billed] if zone in region.zones else np.inf
        prices = (here, self._cheapest[index, billed], self._cheapest[index].min())
        return next((float(price) for price in prices if np.isfinite(price)), 0.0)
