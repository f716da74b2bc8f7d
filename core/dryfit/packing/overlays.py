"""NodeOverlays applied to one pool's prices and sizes. The heaviest that speaks of a price or resource decides it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dryfit.catalog.columns import Floats, Mask
from dryfit.model import labels
from dryfit.model.overlays import NodeOverlay
from dryfit.model.pools import NodePool
from dryfit.model.requirements import Requirements
from dryfit.packing.masks import to_indices
from dryfit.packing.offers import Offers
from dryfit.packing.type_index import TypeIndex


def overlaid(
    overlays: Sequence[NodeOverlay], pool: NodePool, index: TypeIndex, usd_per_hour: Floats
) -> tuple[TypeIndex, Floats]:
    prices, added = usd_per_hour.copy(), dict[str, np.ndarray]()
    # By what is changed, the weight of the overlay that changed it last; -1 where none has.
    price_weight = np.full(prices.shape, -1)
    resource_weight: dict[str, np.ndarray] = {}
    for overlay in sorted(overlays, key=lambda each: (each.weight, each.name), reverse=True):
        offerings = _offerings_of(overlay, pool, index)
        types = np.asarray(offerings.any(axis=(1, 2)))
        weights = [resource_weight.setdefault(name, np.full(len(types), -1))[types] for name in overlay.capacity]
        weights += [price_weight[offerings]] if overlay.changes_price else []
        # Karpenter sets aside an overlay that contradicts another of the same weight.
        if any((earlier == overlay.weight).any() for earlier in weights):
            continue
        if overlay.changes_price:
            first = offerings & (price_weight < 0)
            prices[first], price_weight[offerings] = _priced(overlay, prices[first]), overlay.weight
        for name, amount in overlay.capacity.items():
            column = added.setdefault(name, index.sizes.capacity.get(name, np.zeros(len(types), dtype=np.int64)).copy())
            column[types & (resource_weight[name] < 0)], resource_weight[name][types] = amount, overlay.weight
    if not added:
        return index, prices
    sizes = index.sizes
    sizes = replace(sizes, capacity={**sizes.capacity, **added}, allocatable={**sizes.allocatable, **added})
    return index.resized(sizes), prices


def _offerings_of(overlay: NodeOverlay, pool: NodePool, index: TypeIndex) -> Mask:
    requirements = Requirements.of(overlay.requirements)
    own = {**{labels.stable_key(key): value for key, value in pool.labels.items()}, labels.NODEPOOL: pool.name}
    chosen = np.zeros(index.market.usd_per_hour.shape, dtype=np.bool_)
    if all(r.accepts(own.get(key)) for key, r in requirements.by_key.items() if key in own or not index.sets_of(key)):
        types = to_indices(index.matching(requirements))
        chosen[types] = np.isfinite(Offers(index.market).within(requirements).usd_per_hour[types])
    return chosen


def _priced(overlay: NodeOverlay, usd_per_hour: Floats) -> Floats:
    if overlay.usd_per_hour is not None:
        return np.where(np.isfinite(usd_per_hour), overlay.usd_per_hour, np.inf)
    factor = max(1 + (overlay.added_percent or 0) / 100, np.finfo(float).tiny)  # 0 would make NaN of inf
    return np.maximum(usd_per_hour * factor + (overlay.added_usd_per_hour or 0), 0)
