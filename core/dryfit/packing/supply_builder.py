"""Builds what each NodePool can launch from a scenario, its NodeOverlays and what Karpenter believes."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from dryfit.catalog import Catalog, estimate_sizes, market_of
from dryfit.catalog.columns import Mask
from dryfit.model.node_classes import NodeClass
from dryfit.model.problems import Problem
from dryfit.model.quantities import MEMORY
from dryfit.model.scenario import Scenario
from dryfit.model.settings import Settings
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Node
from dryfit.packing.offers import Offers, offerings_hit
from dryfit.packing.overlays import OverlaidPool, apply_overlays
from dryfit.packing.reservations import believed_prices, by_offering, instances_left, selected_by
from dryfit.packing.supply import PoolSupply, Supply
from dryfit.packing.type_index import TypeIndex

LearnedMemory = Mapping[tuple[str, int], int]  # capacity in bytes, by AMI family and type index


class SupplyBuilder:
    """Builds supplies, keeping what is costly to work out from one to the next."""

    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self._catalog = catalog
        self._karpenter = settings.karpenter
        self.market = market_of(catalog, settings)
        self._reservations = settings.reservations
        self.overlay_conflicts: list[Problem] = []  # in the last supply built
        self._offers: tuple[Mask, Offers] | None = None  # the last, with what was unavailable
        self._indexes: dict[str, TypeIndex] = {}
        self._latest: dict[str, tuple[dict[int, int], TypeIndex]] = {}

    def build(
        self,
        scenario: Scenario,
        daemons: Sequence[Shape],
        unavailable: Mask,
        learned: LearnedMemory,
        nodes: Iterable[Node] = (),
        now_s: float = 0.0,
    ) -> Supply:
        """Builds a supply. `nodes` are those that may be using reservations."""
        market, pools = self.market, []
        daemons = [daemon for daemon in daemons if not daemon.template.claims_devices]  # Karpenter ignores those
        if self._offers is None or not np.array_equal(unavailable, self._offers[0]):
            self._offers = unavailable, Offers(market, unavailable)
        shared = self._offers[1]
        usable = [each for each in self._reservations if each.is_usable_at(now_s)]
        left = instances_left(self._reservations, nodes)
        classes = list(map(scenario.node_class_of, scenario.pools))
        reserved = [by_offering(selected_by(each, usable), left, self._catalog, market) for each in classes]
        bases = [
            (self._index(c, learned), believed_prices(market, own)) for c, own in zip(classes, reserved, strict=True)
        ]
        if scenario.overlays:
            overlaid = [OverlaidPool(pool, *base) for pool, base in zip(scenario.pools, bases, strict=True)]
            self.overlay_conflicts = apply_overlays(scenario.overlays, overlaid)
            bases = [(each.index, each.usd_per_hour) for each in overlaid]
        for pool, (index, prices), own in zip(scenario.pools, bases, reserved, strict=True):
            offers = shared if prices is market.usd_per_hour else Offers(market, unavailable, prices, own)
            pools.append(PoolSupply(pool, index, offers, daemons, self._karpenter))
        return Supply(self._catalog, self._karpenter, pools)

    def _index(self, node_class: NodeClass, learned: LearnedMemory) -> TypeIndex:
        identity = node_class.model_dump_json()
        if identity not in self._indexes:
            types = self._catalog.index
            selected = selected_by(node_class, self._reservations)
            reserved = [(each, types[each.instance_type]) for each in selected if each.instance_type in types]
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


def overlay_warnings(scenario: Scenario, catalog: Catalog) -> list[Problem]:
    if len(scenario.overlays) < 2:
        return []
    builder = SupplyBuilder(catalog, scenario.settings)
    builder.build(scenario, (), offerings_hit((), catalog, builder.market), {})
    return builder.overlay_conflicts
