"""Capacity reservations: which a pool may use, and which claim holds which during a pass."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from dryfit.catalog import Catalog, Market
from dryfit.catalog.columns import Floats
from dryfit.model import labels
from dryfit.model.account import CapacityReservation
from dryfit.model.node_classes import NodeClass
from dryfit.packing.fleet import Node
from dryfit.packing.offers import RESERVED_INDEX, Offering

# Karpenter takes a reservation to be paid for already, while keeping the order of the types' prices.
_NEARLY_FREE = 1e-7


def reserved_counts(reservations: Iterable[CapacityReservation], catalog: Catalog, market: Market) -> Counter[Offering]:
    counts: Counter[Offering] = Counter()
    for each in reservations:
        if each.instance_type in catalog.index and each.zone in market.zones:
            counts[Offering(catalog.index[each.instance_type], market.zones.index(each.zone), RESERVED_INDEX)] += (
                each.count
            )
    return counts


def selected_by(node_class: NodeClass, reservations: Iterable[CapacityReservation]) -> list[CapacityReservation]:
    return [each for each in reservations if any(term.selects(each) for term in node_class.reservation_terms)]


def reserved_in_use(nodes: Iterable[Node], catalog: Catalog, market: Market) -> Counter[Offering]:
    return Counter(
        Offering(catalog.index[own[labels.INSTANCE_TYPE]], market.zones.index(own[labels.ZONE]), RESERVED_INDEX)
        for own in (node.labels for node in nodes)
        if own.get(labels.CAPACITY_TYPE) == labels.RESERVED
        and own.get(labels.INSTANCE_TYPE) in catalog.index
        and own.get(labels.ZONE) in market.zones
    )


def believed_prices(market: Market, left: Mapping[Offering, int]) -> Floats:
    """The market's, with only the reservations that a pool may use and that have room."""
    if len(market.capacity_types) <= RESERVED_INDEX:
        return market.usd_per_hour
    prices = market.usd_per_hour.copy()
    prices[:, :, RESERVED_INDEX] = np.inf
    for offering in left:
        prices[offering] = market.usd_per_hour[offering] * _NEARLY_FREE
    return prices
