"""The offerings that Karpenter believes it can launch, and their prices."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np

from dryfit.catalog import Catalog, Market
from dryfit.catalog.columns import Floats, Mask
from dryfit.model import labels
from dryfit.model.requirements import Requirement, Requirements
from dryfit.model.settings import Outage
from dryfit.packing.masks import TypeSet, to_set


class Selection:
    """The offerings in the zones and capacity types that a requirement set allows."""

    def __init__(self, usd_per_hour: Floats) -> None:
        self.usd_per_hour = usd_per_hour  # [type, zone, capacity type]; inf where not allowed or not available
        self.cheapest_by_capacity_type: Floats = usd_per_hour.min(axis=1, initial=np.inf)
        self.cheapest: Floats = self.cheapest_by_capacity_type.min(axis=1)
        self.types: TypeSet = to_set(np.isfinite(self.cheapest))


class Offers:
    def __init__(self, market: Market, unavailable: Mask | None = None) -> None:
        self.market = market
        prices = market.usd_per_hour
        self._usd_per_hour = prices if unavailable is None else np.where(unavailable, np.inf, prices)
        self._selections: dict[tuple[Requirement, ...], Selection] = {}

    def within(self, requirements: Requirements) -> Selection:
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
    return np.array([not globs or any(fnmatchcase(name, glob) for glob in globs) for name in names], dtype=np.bool_)
