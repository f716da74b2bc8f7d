"""From a claim to the offerings that Karpenter sends to EC2, and to the node that comes of one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dryfit.catalog.columns import Floats, Ints
from dryfit.model import labels
from dryfit.model.requirements import Requirement, Requirements
from dryfit.model.selectors import Taint, first_untolerated
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Node
from dryfit.packing.masks import TypeSet, from_indices, to_indices
from dryfit.packing.relaxation import TOLERATES_PREFERENCE, required_alternatives
from dryfit.packing.supply import PoolSupply, Supply
from dryfit.packing.type_index import TENANCIES

MAX_OPTIONS = 600
MAX_TYPES_SENT = 60


class Offering(NamedTuple):
    type_index: int
    zone_index: int
    capacity_type_index: int


@dataclass(frozen=True, eq=False)
class LaunchRequest:
    options: int
    sent: Ints  # types, cheapest first
    capacity_type_index: int
    usd_per_hour: Floats  # [position in `sent`, zone]; inf where no offering is sent
    missed_floors: Mapping[str, int]  # if any, the launch fails

    def offerings(self) -> list[Offering]:
        """Cheapest first; ties by type name, then zone."""
        rows, zones = np.isfinite(self.usd_per_hour).nonzero()
        order = np.lexsort((zones, self.sent[rows], self.usd_per_hour[rows, zones]))
        pairs = zip(self.sent[rows[order]].tolist(), zones[order].tolist(), strict=True)
        return [Offering(type_index, zone, self.capacity_type_index) for type_index, zone in pairs]

    @cached_property
    def cheapest(self) -> Offering:
        rows, zones = (self.usd_per_hour == self.usd_per_hour.min()).nonzero()
        type_index, zone = min(zip(self.sent[rows].tolist(), zones.tolist(), strict=True))
        return Offering(type_index, zone, self.capacity_type_index)

    @cached_property
    def highest_usd_per_hour(self) -> float:
        return float(self.usd_per_hour[np.isfinite(self.usd_per_hour)].max())


def by_price(types: Ints, usd_per_hour: Floats) -> Ints:
    """Cheapest first, ties by name."""
    return types[np.lexsort((types, usd_per_hour))]


def launch_request(supply: Supply, pool: PoolSupply, requirements: Requirements, types: TypeSet) -> LaunchRequest:
    selection, catalog = pool.offers.within(requirements), supply.catalog
    on_demand, spot = (pool.offers.market.capacity_types.index(kind) for kind in (labels.ON_DEMAND, labels.SPOT))
    candidates = to_indices(types)
    kept = by_price(candidates, selection.cheapest[candidates])[:MAX_OPTIONS]
    options, spot_ceiling = len(kept), np.inf
    if not requirements.floors:
        ordinary = kept[~(catalog.is_metal[kept] | catalog.has_accelerator[kept])]
        kept = ordinary if len(ordinary) else kept
        prices = selection.cheapest_by_capacity_type[kept]
        spot_ceiling = prices[:, on_demand].min()
        if np.isfinite(spot_ceiling):
            prices[prices[:, spot] > spot_ceiling, spot] = np.inf
            kept = by_price(kept, prices.min(axis=1))
    sent = kept[:MAX_TYPES_SENT]
    spot_prices = selection.usd_per_hour[sent, :, spot]
    spot_prices[spot_prices > spot_ceiling] = np.inf
    is_strict = bool(requirements.floors) and supply.karpenter.min_values_policy == "Strict"
    missed = pool.index.missed_floors(requirements, from_indices(sent)) if is_strict else {}
    if np.isfinite(spot_prices).any():
        return LaunchRequest(options, sent, spot, spot_prices, missed)
    return LaunchRequest(options, sent, on_demand, selection.usd_per_hour[sent, :, on_demand], missed)


def node_labels(pool: PoolSupply, requirements: Requirements, offering: Offering) -> dict[str, str]:
    """All but the hostname."""
    market = pool.offers.market
    custom = {
        key: _some_value(requirement)
        for key, requirement in requirements.by_key.items()
        if key not in labels.WELL_KNOWN and key != labels.HOSTNAME and not requirement.is_empty
    }
    return {
        **custom,
        **pool.index.sizes.labels_of(offering.type_index),
        labels.REGION: market.region,
        labels.ZONE: market.zones[offering.zone_index],
        labels.ZONE_ID: market.zone_ids[offering.zone_index],
        labels.CAPACITY_TYPE: market.capacity_types[offering.capacity_type_index],
        labels.INSTANCE_TENANCY: next(filter(requirements.get(labels.INSTANCE_TENANCY).has, TENANCIES)),
        labels.NODEPOOL: pool.name,
    }


def _some_value(requirement: Requirement) -> str:
    if not requirement.complement:
        return min(requirement.values)
    # Karpenter draws a random integer within the bounds.
    first = requirement.at_least if requirement.at_least is not None else min(0, requirement.at_most or 0)
    return next(str(n) for n in range(first, first + len(requirement.values) + 1) if str(n) not in requirement.values)


def daemons_on(
    node_labels: Mapping[str, str], taints: tuple[Taint, ...], daemons: Iterable[Shape]
) -> tuple[Shape, ...]:
    """Those that the DaemonSet controller starts there: fewer, perhaps, than Karpenter allowed for."""
    return tuple(
        daemon
        for daemon in daemons
        if not first_untolerated(taints, (*daemon.template.tolerations, TOLERATES_PREFERENCE))
        and any(wanted.accepts(node_labels) for wanted in required_alternatives(daemon.template))
    )


class NodeFactory:
    """Makes nodes as Karpenter expects them, working out each combination of claim and offering once."""

    def __init__(self, daemons: Iterable[Shape]) -> None:
        self._daemons = tuple(daemons)
        self._models: dict[tuple[PoolSupply, Requirements, Offering], Node] = {}

    def make(self, name: str, pool: PoolSupply, requirements: Requirements, offering: Offering) -> Node:
        if (pool, requirements, offering) not in self._models:
            sizes, taints = pool.index.sizes, pool.pool.taints
            shared = node_labels(pool, requirements, offering)
            capacity, allocatable = (
                {resource: amount for resource, column in table.items() if (amount := column.item(offering.type_index))}
                for table in (sizes.capacity, sizes.allocatable)
            )
            daemons = daemons_on({**shared, labels.HOSTNAME: name}, taints, self._daemons)
            model = Node(name, pool.name, shared, taints, capacity, allocatable, daemons)
            self._models[pool, requirements, offering] = model
        model = self._models[pool, requirements, offering]
        named = {**model.labels, labels.HOSTNAME: name}
        return Node(name, pool.name, named, model.taints, model.capacity, model.allocatable, model.daemons)
