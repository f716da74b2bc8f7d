"""The offerings that Karpenter believes it can launch, and their prices."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dryfit.catalog import Catalog, Market
from dryfit.catalog.columns import CAPACITY_TYPES, Floats, Mask
from dryfit.model import labels
from dryfit.model.account import CapacityReservation
from dryfit.model.requirements import Requirement, Requirements
from dryfit.model.settings import Outage, matches_any
from dryfit.packing.masks import TypeSet, to_set

ON_DEMAND_INDEX = CAPACITY_TYPES.index(labels.ON_DEMAND)
SPOT_INDEX = CAPACITY_TYPES.index(labels.SPOT)
RESERVED_INDEX = len(CAPACITY_TYPES)  # only in the market of a scenario that has reservations


class Offering(NamedTuple):
    type_index: int
    zone_index: int
    capacity_type_index: int


Reservations = Mapping[Offering, Sequence[CapacityReservation]]


class Selection:
    """The offerings in the zones and capacity types that a requirement set allows."""

    def __init__(self, usd_per_hour: Floats) -> None:
        self.usd_per_hour = usd_per_hour  # [type, zone, capacity type]; inf where not allowed or not available
        self.cheapest_by_capacity_type: Floats = _lowest(usd_per_hour)
        self.cheapest: Floats = _lowest(self.cheapest_by_capacity_type)
        self.types: TypeSet = to_set(np.isfinite(self.cheapest))
        self._below: dict[tuple[float, bool], TypeSet] = {}

    @cached_property
    def worst_launch(self) -> Floats:
        """What consolidation takes a type to cost: its most expensive offering of the capacity type launched first."""
        highest = -_lowest(np.where(np.isfinite(self.usd_per_hour), -self.usd_per_hour, 1))
        worst = np.full(len(highest), np.inf)
        for prices in highest.T:  # on-demand, spot, reserved: each wins over those before it
            worst = np.where(prices >= 0, prices, worst)
        return worst

    def cheaper_than(self, usd_per_hour: float, *, no_spot: bool) -> TypeSet:
        if (usd_per_hour, no_spot) not in self._below:
            prices = self._cheapest_but_spot if no_spot else self.cheapest
            self._below[usd_per_hour, no_spot] = to_set(prices < usd_per_hour)
        return self._below[usd_per_hour, no_spot]

    @cached_property
    def _cheapest_but_spot(self) -> Floats:
        return _lowest(np.delete(self.cheapest_by_capacity_type, SPOT_INDEX, axis=1))


def _lowest(prices: Floats) -> Floats:
    """The minimum over the second axis. numpy is several times quicker at that once the long axis is the last."""
    return np.asarray(np.ascontiguousarray(prices.T).min(axis=-2, initial=np.inf).T)


class Offers:
    def __init__(
        self,
        market: Market,
        unavailable: Mask | None = None,
        believed: Floats | None = None,
        reservations: Reservations | None = None,
    ) -> None:
        self.reservations = reservations or {}
        self.market = market
        prices = self.believed_usd_per_hour = market.usd_per_hour if believed is None else believed
        self._usd_per_hour = prices if unavailable is None else np.where(unavailable, np.inf, prices)
        self._by_requirements: dict[Requirements, Selection] = {}
        self._selections: dict[tuple[Requirement, ...], Selection] = {}

    def without(self, offerings: Mask) -> "Offers":
        return Offers(
            self.market, offerings | np.isinf(self._usd_per_hour), self.believed_usd_per_hour, self.reservations
        )

    def reservation_for(self, offering: Offering, requirements: Requirements) -> CapacityReservation | None:
        """The reservation that a launch of this offering would use."""
        for each in self.reservations.get(offering, ()):
            if all(requirements.get(key).has(value) for key, value in each.node_labels.items()):
                return each
        return None

    def within(self, requirements: Requirements) -> Selection:
        if requirements not in self._by_requirements:
            self._by_requirements[requirements] = self._select(requirements)
        return self._by_requirements[requirements]

    def _select(self, requirements: Requirements) -> Selection:
        key = tuple(requirements.get(key) for key in (labels.ZONE, labels.ZONE_ID, labels.CAPACITY_TYPE))
        if any(not r.allows_absence for k, r in requirements.by_key.items() if k in labels.CAPACITY_RESERVATION_KEYS):
            key = (*key[:2], key[2].intersection(Requirement(frozenset([labels.RESERVED]))))
        if self.reservations:
            key += tuple(map(requirements.get, labels.CAPACITY_RESERVATION_KEYS))
        if key not in self._selections:
            zone, zone_id, capacity_type = key[:3]
            market = self.market
            zones = [zone.has(z) and zone_id.has(i) for z, i in zip(market.zones, market.zone_ids, strict=True)]
            allowed = np.outer(zones, [capacity_type.has(kind) for kind in market.capacity_types])
            prices = np.where(allowed, self._usd_per_hour, np.inf)
            for offering in self.reservations:
                if not self.reservation_for(offering, requirements):
                    prices[offering] = np.inf
            self._selections[key] = Selection(prices)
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


def offerings_in(mask: Mask) -> list[Offering]:
    return [Offering(*indices) for indices in np.argwhere(mask).tolist()]
