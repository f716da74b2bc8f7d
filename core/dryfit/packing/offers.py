"""The offerings that Karpenter believes it can launch, and their prices."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dryfit.catalog import Catalog, Market
from dryfit.catalog.columns import Floats, Mask
from dryfit.model import labels
from dryfit.model.requirements import Requirement, Requirements
from dryfit.model.settings import Outage, matches_any
from dryfit.packing.masks import TypeSet, to_set

ON_DEMAND_INDEX = Market.capacity_types.index(labels.ON_DEMAND)
SPOT_INDEX = Market.capacity_types.index(labels.SPOT)


class Offering(NamedTuple):
    type_index: int
    zone_index: int
    capacity_type_index: int


class Selection:
    """The offerings in the zones and capacity types that a requirement set allows."""

    def __init__(self, usd_per_hour: Floats) -> None:
        self.usd_per_hour = usd_per_hour  # [type, zone, capacity type]; inf where not allowed or not available
        self.cheapest_by_capacity_type: Floats = usd_per_hour.min(axis=1, initial=np.inf)
        self.cheapest: Floats = self.cheapest_by_capacity_type.min(axis=1)
        self.types: TypeSet = to_set(np.isfinite(self.cheapest))
        self._below: dict[tuple[float, bool], TypeSet] = {}

    @cached_property
    def worst_launch(self) -> Floats:
        """What consolidation takes a type to cost: its dearest spot offering, or failing that on-demand one."""
        dearest = np.where(np.isfinite(self.usd_per_hour), self.usd_per_hour, -1).max(axis=1, initial=-1)
        worst = np.where(dearest[:, SPOT_INDEX] >= 0, dearest[:, SPOT_INDEX], dearest[:, ON_DEMAND_INDEX])
        return np.where(worst >= 0, worst, np.inf)

    def cheaper_than(self, usd_per_hour: float, *, on_demand_only: bool) -> TypeSet:
        if (usd_per_hour, on_demand_only) not in self._below:
            prices = self.cheapest_by_capacity_type[:, ON_DEMAND_INDEX] if on_demand_only else self.cheapest
            self._below[usd_per_hour, on_demand_only] = to_set(prices < usd_per_hour)
        return self._below[usd_per_hour, on_demand_only]


class Offers:
    def __init__(self, market: Market, unavailable: Mask | None = None) -> None:
        self.market = market
        prices = market.usd_per_hour
        self._usd_per_hour = prices if unavailable is None else np.where(unavailable, np.inf, prices)
        self._by_requirements: dict[Requirements, Selection] = {}
        self._selections: dict[tuple[Requirement, ...], Selection] = {}

    def without(self, offerings: Mask) -> "Offers":
        return Offers(self.market, offerings | np.isinf(self._usd_per_hour))

    def within(self, requirements: Requirements) -> Selection:
        if requirements not in self._by_requirements:
            self._by_requirements[requirements] = self._select(requirements)
        return self._by_requirements[requirements]

    def _select(self, requirements: Requirements) -> Selection:
        key = tuple(requirements.get(key) for key in (labels.ZONE, labels.ZONE_ID, labels.CAPACITY_TYPE))
        if key not in self._selections:
            zone, zone_id, capacity_type = key
            market = self.market
            zones = [zone.has(z) and zone_id.has(i) for z, i in zip(market.zones, market.zone_ids, strict=True)]
            allowed = np.outer(zones, [capacity_type.has(kind) for kind in market.capacity_types])
            self._selections[key] = Selection(np.where(allowed, self._usd_per_hour, np.inf))
        return self._selections[key]


def offerings_hit(outages: Iterable[Outage], catalog: Catalog, market: Market) -> Mask:
    """[type, zone, capacity type]"""
    hit = np.zeros(market.usd_per_hour.shape, dtype=np.bool_)
    for outage in outages:
        types = _globbed(catalog.names, outage.instance_types)
        zones = _globbed(market.zones, outage.zones)
        hit[np.ix_(types, zones, _globbed(market.capacity_types, outage.capacity_types))] = True
    return hit


def _globbed(names: Sequence[str], globs: Sequence[str]) -> Mask:
    return np.array([matches_any(name, globs) for name in names], dtype=np.bool_)
