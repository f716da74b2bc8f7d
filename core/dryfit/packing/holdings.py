"""Which claim holds which capacity reservations during a pass."""

from math import inf

from dryfit.model import labels
from dryfit.model.requirements import Requirements
from dryfit.packing.claim_search import Fit
from dryfit.packing.claims import Claim
from dryfit.packing.offers import Offering


class Holdings:
    """A claim holds every reservation that it could launch into, since it does not know its type yet."""

    def __init__(self) -> None:
        self._held: dict[Claim, list[Offering]] = {}
        self._holders: dict[Offering, set[Claim]] = {}

    def must_wait(self, fit: Fit) -> bool:
        """Reservations suit it but other claims hold them. Those may not use them all, so it waits for a later pass."""
        suiting = _suiting(fit)
        return bool(suiting or self._held.get(fit.claim)) and not self._obtainable(fit.claim, suiting)

    def update(self, fit: Fit) -> None:
        claim = fit.claim
        obtainable = self._obtainable(claim, _suiting(fit))
        for offering in self._held.get(claim, ()):
            self._holders[offering].remove(claim)
        self._held[claim] = obtainable
        for offering in obtainable:
            self._holders.setdefault(offering, set()).add(claim)

    def finish(self) -> None:
        """Each holder is narrowed to the cheapest reservation that it holds."""
        for claim, held in self._held.items():
            if held:
                pool = claim.supply
                type_index, zone, _ = min(held, key=lambda each: (pool.selection.usd_per_hour[each], each))
                place = {labels.ZONE: pool.offers.market.zones[zone], labels.CAPACITY_TYPE: labels.RESERVED}
                requirements = claim.requirements.plus(Requirements.of(labels=place))
                claim.requirements = requirements.with_floors(dict.fromkeys(dict(requirements.floors), 0))
                claim.types = 1 << type_index

    def _obtainable(self, claim: Claim, offerings: list[Offering]) -> list[Offering]:
        left = claim.supply.reservations_left
        return [each for each in offerings if len(self._holders.get(each, set()) - {claim}) < left[each]]


def _suiting(fit: Fit) -> list[Offering]:
    pool = fit.claim.supply
    prices = pool.offers.within(fit.requirements).usd_per_hour
    return [each for each in pool.reservations_left if fit.types >> each.type_index & 1 and prices[each] < inf]
