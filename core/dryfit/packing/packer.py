"""One provisioning pass: largest pods first, onto existing nodes, then planned NodeClaims, then a new NodeClaim."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Fleet, Node
from dryfit.packing.limits import RemainingLimits
from dryfit.packing.lone_shapes import LoneSearch
from dryfit.packing.node_claim_search import Fit, NodeClaimSearch
from dryfit.packing.node_search import NodeBoard, NodeSearch
from dryfit.packing.node_sets import NodeSet
from dryfit.packing.planned_node_claims import PlannedNodeClaims
from dryfit.packing.rules import Attempt, PodRules
from dryfit.packing.supply import PoolSupply, Supply
from dryfit.packing.topology import Allowed, OnNodeClaim, Placement, Tallies


class _Search:
    """Where one attempt of one shape has got to."""

    __slots__ = ("attempt", "node_claims", "nodes", "placement")

    def __init__(self, attempt: Attempt, placement: Placement, nodes: NodeSearch) -> None:
        self.attempt = attempt
        self.placement = placement
        self.nodes = nodes
        self.node_claims: NodeClaimSearch | None = None  # built when the nodes first have no room


class Pass:
    """Plans `pods`, and the pods of the nodes in `emptied`, against a fleet, which it leaves unchanged.

    The nodes in `leaving` and `emptied` take no pods, and theirs count for no topology: list those of `leaving` among
    `pods`. The nodes in `spared` take no pod of an emptied node. Provisioning lets a pod wait for a capacity
    reservation that another NodeClaim holds; disruption does not.
    """

    def __init__(
        self,
        supply: Supply,
        fleet: Fleet,
        pods: Mapping[Shape, int],
        leaving: Collection[Node] = (),
        *,
        emptied: Sequence[Node] = (),
        spared: Collection[Node] = (),
        awaits_reservations: bool = True,
    ) -> None:
        self.supply = supply
        self.fleet = fleet
        self._pods = pods = dict(pods)
        self._emptied = emptied
        self._leaving = leaving = {*leaving, *emptied}
        self._awaits_reservations = awaits_reservations
        self._is_deferred = False  # the pod in hand waits for a reservation, and gives up no preference for that
        shapes = pods.copy()
        for node in emptied:
            shapes.update(node.pods)
        self._batch = sorted(filter(shapes.__getitem__, shapes), key=fleet.rulebook.order.__getitem__)
        self.waiting: dict[Shape, int] = {}  # the pods that were tried and have no place
        self.relaxed: dict[Shape, Attempt] = {}  # the furthest that a placed pod of the shape had to give way
        self._nodes = NodeBoard(fleet, leaving)
        self.on_nodes, self.on_booting_nodes = self._nodes.planned, self._nodes.on_booting_nodes
        self._spared = self._nodes.sets.of(spared) if spared else 0
        self._still_to_move: dict[Shape, int] = {}  # the waiting pods of emptied nodes, if any node is spared
        self._planned = PlannedNodeClaims(supply, fleet, leaving)
        self.node_claims = self._planned.node_claims
        self._tallies: Tallies | None = None
        self._on_nodes_counted = 0

    @property
    def tallies(self) -> Tallies:
        """The topology counts, brought up to date. Most passes never need them."""
        if (tallies := self._tallies) is None:
            tallies = self._tallies = Tallies(self.supply, self.fleet, self._leaving)
        if self._on_nodes_counted < len(self.on_nodes):
            for node, shape, count in self.on_nodes[self._on_nodes_counted :]:
                tallies.record(self.fleet.rulebook[shape], node, count)
            self._on_nodes_counted = len(self.on_nodes)
        for rules, (node_claim, count, requirements, _) in self._planned.uncounted:
            tallies.record(rules, OnNodeClaim(node_claim.host, requirements, node_claim.supply.pool.taints), count)
        self._planned.uncounted.clear()
        return tallies

    @property
    def nodes_used(self) -> set[Node]:
        return {node for node, _, _ in self.on_nodes}

    def remaining_limits(self, pool: PoolSupply) -> RemainingLimits:
        return self._planned.remaining_limits(pool)

    def run(self) -> "Pass":
        for _ in self.steps():
            pass
        return self

    def steps(self) -> Iterator[Shape]:
        """Yields each shape that it has worked on, so that a caller can give up on a plan that is already of no use."""
        rulebook, pods, emptied, spared = self.fleet.rulebook, self._pods, self._emptied, self._spared
        lone_rules = rulebook.lone
        place_lone = LoneSearch(self.supply, self._nodes, self._planned, self._leaving).place
        for shape in self._batch:
            moving = 0
            for node in emptied:
                moving += node.pods.get(shape, 0)
            count = moving + pods.get(shape, 0)
            if lone := lone_rules[shape]:
                wanted = moving if spared and moving else count
                placed = wanted - place_lone(lone, wanted, spared if moving else 0)
                count, moving = count - placed, moving and moving - placed
                yield shape
            if count:
                if spared:
                    self._still_to_move[shape] = moving
                if left := self._place(rulebook[shape], count):
                    self.waiting[shape] = left
                yield shape
        # Pods that failed are tried again for as long as others get placed, which can open a domain.
        before: dict[Shape, int] = {}
        while self.waiting and self.waiting != before and (self.on_nodes or self.node_claims):
            before = dict(self.waiting)
            for shape, count in before.items():
                if left := self._place(rulebook[shape], count):
                    self.waiting[shape] = left
                else:
                    del self.waiting[shape]
                yield shape
        self._planned.finish()

    def _place(self, rules: PodRules, count: int) -> int:
        """Places pods, those of emptied nodes first, and returns how many are left."""
        shape = rules.shape
        if shape.template.claims_devices:  # Karpenter ignores such pods
            return count
        if moving := self._still_to_move.get(shape):
            left = self._still_to_move[shape] = self._place_relaxing(rules, moving, self._spared)
            count -= moving - left
            if left:
                return count
        return self._place_relaxing(rules, count, 0)

    def _place_relaxing(self, rules: PodRules, count: int, spared: NodeSet) -> int:
        """Each pod starts unrelaxed, and once one fails, so would the rest."""
        attempts = rules.attempts(soft_taints=self.supply.has_soft_taints)
        searches: list[_Search] = []
        level, self._is_deferred = 0, False
        while count and level < len(attempts) and not self._is_deferred:
            tallies = self.tallies
            if level == len(searches):
                placement = Placement(rules, attempts[level], tallies)
                nodes = NodeSearch(self._nodes, rules, attempts[level], placement, spared)
                searches.append(_Search(attempts[level], placement, nodes))
            if placed := self._place_some(rules, searches, searches[level], 1 if level else count):
                if level:
                    self._note_relaxed(rules.shape, attempts, level)
                count, level = count - placed, 0
            else:
                level += 1
        return count

    def _note_relaxed(self, shape: Shape, attempts: tuple[Attempt, ...], level: int) -> None:
        if shape not in self.relaxed or attempts.index(self.relaxed[shape]) < level:
            self.relaxed[shape] = attempts[level]

    def _place_some(self, rules: PodRules, searches: list[_Search], search: _Search, wanted: int) -> int:
        placement, planned = search.placement, self._planned
        allowed: Allowed = []
        if placement.by_domain:
            wanted, allowed = 1, placement.allowed()
        if search.nodes.hopeful and (count := search.nodes.place(wanted, allowed)):
            return count
        if search.node_claims is None:
            pools = self.supply.pools_for(search.attempt)
            search.node_claims = NodeClaimSearch(planned.board, rules, search.attempt, placement, pools)
        fit = search.node_claims.find(wanted, allowed)
        while fit and self._must_wait(fit):
            # Fewer pods may keep the NodeClaim within its reservation.
            if fit.pods > 1:
                search.node_claims.push(fit.node_claim)
            fit = search.node_claims.find(1, allowed)
        if not fit:
            narrowings = partial(search.node_claims.first_narrowings, allowed=allowed)
            fit = planned.first_new_fit(rules, search.attempt, narrowings)
            self._is_deferred = bool(fit and self._must_wait(fit))
            if not fit or self._is_deferred:
                return 0
        planned.add(rules, fit)
        for each in searches:
            if each.node_claims:
                each.node_claims.push(fit.node_claim)
        return fit.pods

    def _must_wait(self, fit: Fit) -> bool:
        return self.supply.has_reservations and self._awaits_reservations and self._planned.lacks_reservation(fit)
