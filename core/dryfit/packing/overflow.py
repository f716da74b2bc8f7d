"""How many of a node's pods are certain to find no room on the other nodes, were it emptied.

Each shape is given all the room that there is, so a pass can only leave more pods over.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from dryfit.model.labels import ZONE
from dryfit.model.refusals import Cause
from dryfit.model.selectors import first_untolerated
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import Fleet, Node, NodeTest
from dryfit.packing.limits import RemainingLimits
from dryfit.packing.masks import TypeSet
from dryfit.packing.node_claims import NodeClaim
from dryfit.packing.node_sets import NodeSet
from dryfit.packing.rules import NO_LIMIT, Constraint, LoneRules, PodRules, required_alternatives
from dryfit.packing.supply import PoolSupply, Supply
from dryfit.packing.topology import staying_counts

# The fewest pods that a single new node must take, for each zone that it could be in. None stands for any zone.
PodsByZone = Sequence[tuple[str | None, int]]


@dataclass(frozen=True, slots=True, eq=False)
class FirmRules:
    """The rules that a shape's pods are certain to keep to, however far a pass relaxes them."""

    rules: PodRules
    test: NodeTest
    most_per_node: int
    zone_spread: Constraint | None
    launchable: Mapping[PoolSupply, TypeSet]  # what could be launched for such pods


Overflow = tuple[FirmRules, PodsByZone]


class _Outlook(dict[object, Overflow | None]):
    """One shape in one state of the fleet: its overflow by count, and for a spread by the emptied node's zone too."""

    __slots__ = ("domains", "firm", "roomy")

    firm: FirmRules
    roomy: NodeSet
    domains: Mapping[Node, str | None] | None  # where its spread counts each node's pods


class Overflows:
    """Holds for passes that open one NodeClaim at most, and put no pod of the emptied node on a booting node."""

    def __init__(self, supply: Supply, fleet: Fleet) -> None:
        self._supply, self._fleet, self._sets = supply, fleet, fleet.sets()
        self._premises = self._premises_now()
        self._firm: dict[Shape, FirmRules] = {}
        self._launchable: dict[NodeTest, dict[PoolSupply, TypeSet]] = {}
        self._closed: Collection[Node] = ()
        self._others: Mapping[Shape, int] = {}
        self._counts: dict[Shape, dict[str, int]] = {}  # of each spread, without the pods of closed nodes
        self._outlooks: dict[Shape, _Outlook] = {}
        self.without_room: dict[Shape, FirmRules] = {}  # of the shapes looked at, those that fit on no node

    def is_current(self, supply: Supply) -> bool:
        """Whether what it has found still holds, but for changes to the nodes' room and to the topology counts."""
        return supply is self._supply and self._premises_now() == self._premises

    def catch_up(
        self, closed: Collection[Node], others: Mapping[Shape, int], watched: Collection[FirmRules]
    ) -> set[FirmRules]:
        """Takes in the fleet's changes, and tells which of the watched shapes may now overflow by less.

        The passes also plan `others`, among which are the pods of the closed nodes.
        """
        fleet, sets = self._fleet, self._fleet.sets()
        for shape in self._counts.keys() & fleet.recounted:
            del self._counts[shape]
        fleet.recounted.update([shape for shape, _ in others.items() ^ self._others.items()])
        known = filter(None, map(self._firm.get, fleet.recounted))
        stale = {firm for firm in known if firm in watched and (firm.zone_spread or firm.most_per_node != NO_LIMIT)}
        roomier = sets.of([node for node in fleet.roomier if node.is_open])
        # Room on a booting node is of use only to the other pods of a spread.
        spread = [firm for firm in map(self._firm.get, others) if firm and firm.zone_spread and firm in watched]
        for nodes, firms in ((roomier & sets.joined, watched), (roomier & ~sets.joined, spread)):
            cpu, memory = sets.room.cpu.at_least, sets.room.memory.at_least
            stale.update(
                [
                    firm
                    for firm in (firms if nodes else ())
                    if (roomy := cpu[firm.rules.cpu_floor] & nodes)
                    and roomy & memory[firm.rules.memory_floor]
                    and sets.roomy(firm.rules, firm.test, sets.room) & nodes
                ]
            )
        fleet.recounted.clear()
        fleet.roomier.clear()
        self._closed, self._others, self._sets = set(closed), others, sets
        self._outlooks, self.without_room = {}, {}
        return stale

    def of(self, node: Node, shape: Shape) -> Overflow | None:
        """None if the node's pods of the shape may fit."""
        if (outlook := self._outlooks.get(shape)) is None:
            outlook = self._outlook(shape)
        count = node.pods[shape]
        if outlook.roomy and outlook.roomy & (bit := self._sets.bits[self._sets.positions[node]]):
            return self._overflow(outlook, outlook.roomy ^ bit, (node,), count)
        case = count if outlook.domains is None else (count, outlook.domains[node])
        if case not in outlook:
            outlook[case] = self._overflow(outlook, outlook.roomy, (node,), count)
        return outlook[case]

    def of_several(self, nodes: Collection[Node], shapes: Iterable[Shape]) -> Iterator[Overflow | None]:
        """The same for nodes that are emptied together."""
        elsewhere = ~self._sets.of(nodes)
        for shape in shapes:
            if hosts := [node for node in nodes if shape in node.pods]:
                if (outlook := self._outlooks.get(shape)) is None:
                    outlook = self._outlook(shape)
                count = sum([node.pods[shape] for node in hosts])
                yield self._overflow(outlook, outlook.roomy & elsewhere, hosts, count)

    def _outlook(self, shape: Shape) -> _Outlook:
        outlook = self._outlooks[shape] = _Outlook()
        firm = outlook.firm = self._firm.get(shape) or self._add(shape)
        outlook.roomy = self._sets.roomy(firm.rules, firm.test, self._sets.room)
        outlook.domains = None
        if spread := firm.zone_spread:
            if shape not in self._counts:
                self._counts[shape] = staying_counts(spread.group, self._supply, self._fleet, self._closed)
            outlook.domains = self._fleet.domains[spread.group.topology]
        elif not outlook.roomy & self._sets.joined:
            self.without_room[shape] = firm
        return outlook

    def _overflow(self, outlook: _Outlook, roomy: NodeSet, hosts: Iterable[Node], count: int) -> Overflow | None:
        firm, joined = outlook.firm, roomy & self._sets.joined
        if not (spread := firm.zone_spread) or outlook.domains is None:
            left = count - self._room(firm, joined, count) if joined else count
            return (firm, ((None, left),)) if left else None
        counts, others = self._counts[firm.rules.shape].copy(), self._others.get(firm.rules.shape, 0)
        for node in hosts:
            if (zone := outlook.domains[node]) is not None:
                counts[zone] -= node.pods[firm.rules.shape]
        by_zone, least, zones = self._sets.by_value(ZONE), min(counts.values()), []
        count += others
        for zone, pods_there in counts.items():
            room = 0
            if there := roomy & by_zone.get(zone, 0):
                room = self._room(firm, there & joined, count)
                if others and room < count:
                    room += self._room(firm, there & ~joined, min(others, count - room))
            zones.append((zone, pods_there - least, room))
        needed = _spread_overflow(tuple(zones), count, spread.max_skew)
        return None if needed is None else (firm, needed)

    def _room(self, firm: FirmRules, nodes: NodeSet, wanted: int) -> int:
        """How many of the pods the nodes have room for."""
        sets, rules, found = self._sets, firm.rules, 0
        while nodes:
            position = nodes.bit_length()
            cpu, memory, pods = sets.room.free[position]
            if cpu >= rules.cpu and memory >= rules.memory:
                if firm.most_per_node != NO_LIMIT:
                    allowed = firm.most_per_node - sets.nodes[position].pods.get(rules.shape, 0)
                    pods = 0 if allowed < 0 else allowed if allowed < pods else pods
                if pods > 1 and wanted - found > 1:
                    pods = _most_held(rules, cpu, memory, pods)
                    for resource, amount in rules.other_requests:
                        pods = min(pods, self._fleet.free_cells[resource][sets.nodes[position].slot] // amount)
                if (found := found + pods) >= wanted:
                    return wanted
            nodes ^= sets.bits[position]
        return found

    def _premises_now(self) -> object:
        supply, fleet = self._supply, self._fleet
        ample = [pool for pool in supply.pools if self._has_ample_limits(pool)]
        rulebook = fleet.rulebook
        return ample, len(rulebook.links), len(rulebook.keys_used), list(fleet.nodes_by_value(ZONE))

    def _has_ample_limits(self, pool: PoolSupply) -> bool:
        return not pool.has_limits or RemainingLimits(pool, self._fleet, ()).is_ample()

    def _add(self, shape: Shape) -> FirmRules:
        fleet = self._fleet
        rules, lone = fleet.rulebook[shape], fleet.rulebook.lone[shape]
        if lone and self._never_relaxes(lone):
            test, most_per_node, spread = fleet.attempt_tests[lone.attempt], lone.most_per_node, lone.spread
        else:
            loosest, spread = rules.attempts(soft_taints=True)[-1], None
            test = fleet.test(tuple(required_alternatives(shape.template)), loosest.tolerations)
            groups = (each.group for each in loosest.constraints if each.group in rules.membership.counted_in)
            keeps_apart = any(group.by_host and group.spec.kind is Cause.ANTI_AFFINITY for group in groups)
            most_per_node = 1 if keeps_apart else NO_LIMIT
        firm = self._firm[shape] = FirmRules(rules, test, most_per_node, spread, self._launchable_for(test))
        return firm

    def _never_relaxes(self, lone: LoneRules) -> bool:
        """Whether a pod that finds no room can open a NodeClaim with all its preferences, in whichever zone it must."""
        zones: Collection[str] = ()
        if lone.spread:
            group = lone.spread.group
            zones = self._supply.empty_domains(group.key, group.spec.node_filter.tolerations)
            if group.key != ZONE or not zones or not self._fleet.nodes_by_value(ZONE).keys() <= set(zones):
                return False
            if group.spec.node_filter.alternatives and lone.attempt.requirements is not lone.attempt.required:
                return False  # a node that suits the preference may be one whose pods the spread does not count
        for pool in self._supply.pools_meeting(lone.attempt):
            joined = pool.requirements.plus(lone.attempt.requirements)
            large_enough = NodeClaim(0, pool, pool.types).types_holding(lone.rules, 1)
            ways = [joined.narrowed(ZONE, frozenset([zone])) for zone in zones] or [joined]
            if self._has_ample_limits(pool) and all(
                way and (types := large_enough & pool.types_for(way)) and not pool.index.missed_min_values(way, types)
                for way in ways
            ):
                return True
        return False

    def _launchable_for(self, test: NodeTest) -> dict[PoolSupply, TypeSet]:
        if (launchable := self._launchable.get(test)) is None:
            launchable = self._launchable[test] = {}
            for pool in self._supply.pools:
                if not first_untolerated(pool.pool.taints, test.tolerations or ()):
                    for joined in filter(None, map(pool.requirements.joined, test.alternatives)):
                        launchable[pool] = launchable.get(pool, 0) | pool.types_for(joined)
        return launchable


def _most_held(rules: PodRules, cpu: int, memory: int, pods: int) -> int:
    if cpu < rules.cpu * pods:
        pods = cpu // rules.cpu
    return memory // rules.memory if memory < rules.memory * pods else pods


@lru_cache(maxsize=2**14)
def _spread_overflow(zones: tuple[tuple[str, int, int], ...], pods: int, max_skew: int) -> PodsByZone | None:
    """None if the pods may fit. Each zone is its name, its count of the pods and its room for more."""

    tops = sorted([count + room for _, count, room in zones])
    # No zone can get more than `max_skew` ahead of the one that fills up first.
    highest = tops[0] + max_skew
    left_over = pods - _placed(zones, highest)
    if left_over <= 0:
        return None
    needed = []
    for zone, count, room in zones:
        if count + room > tops[0] or tops[1:2] == tops[:1]:
            if count + room + left_over <= highest:
                needed.append((zone, left_over))
            continue
        # Each pod that the new node takes here may let the other zones take more.
        others, ceiling = [each for each in zones if each[0] != zone], min(tops[1:], default=NO_LIMIT) + max_skew
        for taken in range(1, min(left_over, ceiling - count - room) + 1):
            if room + taken + _placed(others, min(highest + taken, ceiling)) >= pods:
                needed.append((zone, taken))
                break
    return needed


def _placed(zones: Iterable[tuple[str, int, int]], highest: int) -> int:
    placed = 0
    for _, count, room in zones:
        if count < highest:
            placed += room if count + room < highest else highest - count
    return placed
