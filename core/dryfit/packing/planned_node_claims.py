"""The NodeClaims of a pass: opening them within the NodePools' limits and reservations, and adding pods to them."""

from collections.abc import Callable, Collection, Iterable

from dryfit.model.requirements import Requirements
from dryfit.packing.fleet import Fleet, Node
from dryfit.packing.limits import RemainingLimits
from dryfit.packing.node_claim_search import Fit, NodeClaimBoard, first_fit
from dryfit.packing.node_claims import NodeClaim
from dryfit.packing.reservations import HeldReservations
from dryfit.packing.rules import Attempt, PodRules
from dryfit.packing.supply import PoolSupply, Supply


class PlannedNodeClaims:
    __slots__ = ("_fleet", "_leaving", "_limits", "_reservations", "_supply", "board", "node_claims", "uncounted")

    def __init__(self, supply: Supply, fleet: Fleet, leaving: Collection[Node]) -> None:
        self._supply = supply
        self._fleet = fleet
        self._leaving = leaving
        self._limits: dict[PoolSupply, RemainingLimits] = {}
        self._reservations = HeldReservations() if supply.has_reservations else None
        self.board = NodeClaimBoard()
        self.node_claims = self.board.node_claims
        self.uncounted: list[tuple[PodRules, Fit]] = []  # added, and not yet in the pass's topology counts

    def remaining_limits(self, pool: PoolSupply) -> RemainingLimits:
        if pool not in self._limits:
            self._limits[pool] = RemainingLimits(pool, self._fleet, self._leaving)
        return self._limits[pool]

    def first_new_fit(
        self, rules: PodRules, attempt: Attempt, narrowings: Callable[[NodeClaim], Iterable[Requirements]]
    ) -> Fit | None:
        """The pod on a new NodeClaim, of the first pool that can take it. `add` opens the NodeClaim."""
        for pool in self._supply.pools_meeting(attempt):
            types = self.remaining_limits(pool).types() if pool.has_limits else pool.types
            node_claim = NodeClaim(len(self.node_claims), pool, types)
            if fit := first_fit(node_claim, rules, narrowings(node_claim)):
                return fit
        return None

    def lacks_reservation(self, fit: Fit) -> bool:
        """Whether other NodeClaims hold every capacity reservation that suits this one."""
        reservations = self._reservations
        return bool(reservations and fit.node_claim.supply.reservations_left and reservations.must_wait(fit))

    def add(self, rules: PodRules, fit: Fit) -> None:
        node_claim, count, requirements, types = fit
        if not node_claim.pods:
            if node_claim.supply.has_limits:
                self._limits[node_claim.supply].charge(types)
            self.node_claims.append(node_claim)
        if self._reservations and node_claim.supply.reservations_left:
            self._reservations.update(fit)
        node_claim.add(rules, count, requirements, types)
        self.board.changed.add(node_claim)
        self.uncounted.append((rules, fit))

    def finish(self) -> None:
        if self._reservations:
            self._reservations.finish()
