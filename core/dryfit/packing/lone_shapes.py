"""A quicker search for the commonest pods: those whose spreads and anti-affinity count only their own replicas.

It makes the choices of `NodeSearch` and `NodeClaimSearch`, without their counts by host, heaps and routes.
"""

from collections.abc import Collection, Iterable, Mapping

from dryfit.model.requirements import ANY_VALUE, Requirements
from dryfit.packing.fleet import Node
from dryfit.packing.node_claim_search import Fit
from dryfit.packing.node_claims import NodeClaim
from dryfit.packing.node_search import NodeBoard
from dryfit.packing.node_sets import NodeSet
from dryfit.packing.planned_node_claims import PlannedNodeClaims
from dryfit.packing.rules import NO_LIMIT, Constraint, LoneRules
from dryfit.packing.supply import Supply
from dryfit.packing.topology import in_turn, staying_counts

_NO_COUNTS: Mapping[str, int] = {}


class LoneSearch:
    __slots__ = ("_board", "_leaving", "_planned", "_supply")

    def __init__(self, supply: Supply, board: NodeBoard, planned: PlannedNodeClaims, leaving: Collection[Node]) -> None:
        self._supply, self._board, self._planned, self._leaving = supply, board, planned, leaving

    def place(self, lone: LoneRules, count: int, spared: NodeSet) -> int:
        """Places the first pods of a shape, until one must relax or choose between NodeClaims. Returns those left."""
        rules, board = lone.rules, self._board
        hopeful = board.candidates(rules, lone.attempt)
        if spared:
            hopeful &= ~spared
        if lone.spread:
            return self._place_spread(lone, lone.spread, count, hopeful)
        sets, most_per_node = board.sets, lone.most_per_node
        while hopeful:
            position, wanted = (hopeful & sets.joined or hopeful).bit_length(), count
            if most_per_node != NO_LIMIT:
                wanted = min(count, most_per_node - sets.nodes[position].pods.get(rules.shape, 0))
            if wanted > 0 and not (count := count - board.take(rules, position, wanted)):
                return 0
            hopeful ^= sets.bits[position]
        while count and (fit := self._add_to_node_claim(lone, count, _NO_COUNTS)):
            count -= fit.pods
        return count

    def _place_spread(self, lone: LoneRules, spread: Constraint, count: int, hopeful: NodeSet) -> int:
        rules, board, group = lone.rules, self._board, spread.group
        sets, key = board.sets, group.key
        counts = staying_counts(group, self._supply, board.fleet, self._leaving)
        by_value = sets.by_value(key)
        planned: dict[int, int] = {}
        while count and counts:
            untried = 0
            if hopeful:
                too_many = min(counts.values()) + spread.max_skew
                for domain, pods in counts.items():
                    if pods < too_many:
                        untried |= by_value.get(domain, 0)
                untried &= hopeful
            while untried:
                position = (untried & sets.joined or untried).bit_length()
                node, earlier = sets.nodes[position], planned.get(position, 0)
                if node.pods.get(rules.shape, 0) + earlier < lone.most_per_node and board.take(rules, position, 1):
                    planned[position] = earlier + 1
                    if (counted_in := board.fleet.domains[group.topology][node]) is not None:
                        counts[counted_in] += 1
                    break
                untried ^= sets.bits[position]
                hopeful ^= sets.bits[position]
            else:
                if not (fit := self._add_to_node_claim(lone, 1, counts)):
                    break
                if group.topology.passes_node_claim(fit.requirements, fit.node_claim.supply.pool.taints):
                    [domain] = fit.requirements.by_key[key].values
                    counts[domain] += 1
            count -= 1
        return count

    def _add_to_node_claim(self, lone: LoneRules, count: int, counts: Mapping[str, int]) -> Fit | None:
        planned, fit = self._planned, None
        if len(planned.node_claims) > 1 or self._supply.has_reservations:
            return None
        for node_claim in planned.node_claims:
            if node_claim.padded_min_values:
                return None
            if node_claim.supply in self._supply.pools_for(lone.attempt):
                fit = _fit(lone, node_claim, count, counts)
        if fit := fit or planned.first_new_fit(lone.rules, lone.attempt, lambda new: narrowings(lone, new, counts)):
            planned.add(lone.rules, fit)
        return fit


def _fit(lone: LoneRules, node_claim: NodeClaim, count: int, counts: Mapping[str, int]) -> Fit | None:
    """As many of the pods as a NodeClaim whose taints they tolerate takes in one step."""
    rules = lone.rules
    count = min(count, lone.most_per_node - node_claim.pods.get(rules.shape, 0))
    ways = narrowings(lone, node_claim, counts) if count else ()
    while ways and count:
        large_enough = node_claim.types_holding(rules, count)
        for requirements in ways:
            types = large_enough
            if requirements is not node_claim.requirements:
                types &= node_claim.supply.types_for(requirements)
            if node_claim.is_viable(types):
                return Fit(node_claim, count, requirements, types)
        count //= 2
    return None


def narrowings(lone: LoneRules, node_claim: NodeClaim, counts: Mapping[str, int]) -> Iterable[Requirements]:
    """The ways in which the NodeClaim could meet the pod's requirements and its spread."""
    if not (joined := node_claim.requirements.joined(lone.attempt.requirements)):
        return ()
    if not (spread := lone.spread):
        return (joined,)
    key, least = spread.group.key, min(counts.values())
    if (requirement := joined.by_key.get(key, ANY_VALUE)) is not ANY_VALUE:
        too_many = least + spread.max_skew
        if (only := requirement.only_value) is not None:
            return (joined,) if counts.get(only, too_many) < too_many else ()
        counts = {domain: pods for domain, pods in counts.items() if pods < too_many and requirement.has(domain)}
        if not counts:
            return ()
        least = min(counts.values())
    choices = in_turn([domain for domain, pods in counts.items() if pods == least], lone.rules.tie_offset)
    return [narrowed for domains in choices if (narrowed := joined.narrowed(key, domains))]
