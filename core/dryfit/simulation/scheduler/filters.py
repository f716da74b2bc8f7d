"""Which nodes can take a pod."""

from collections.abc import Mapping

import numpy as np

from dryfit.catalog.columns import Ints, Mask
from dryfit.model.shapes import Shape
from dryfit.packing.fleet import adjust
from dryfit.packing.node_search import ports_collide
from dryfit.packing.rules import VOLUME_SLOTS
from dryfit.simulation.instances import Instance
from dryfit.simulation.scheduler.demands import Demands, SpreadTerm
from dryfit.simulation.scheduler.snapshot import Snapshot, Tally, affinity_tally, nodes_with_keys, spread_tally

NO_SLOTS: Ints = np.zeros(0, dtype=np.int64)
_ZERO = np.array(0.0)
_NOTHING: Mapping[Shape, int] = {}


class Room:
    """The filters that look at one node alone: labels, taints, resources, host ports and volume counts."""

    __slots__ = ("_demands", "_fleet", "_snapshot", "_supposed")

    def __init__(self, demands: Demands, snapshot: Snapshot) -> None:
        self._demands = demands
        self._snapshot = snapshot
        self._fleet = snapshot.fleet
        self._supposed: dict[Instance, dict[Shape, int]] = {}

    def suppose(self, instance: Instance, shape: Shape, count: int) -> None:
        """Judges as if the node had so many more pods, or fewer."""
        adjust(self._supposed.setdefault(instance, {}), shape, count)

    def suiting(self) -> Mask:
        """The nodes that could take the pod if other pods went."""
        return self._snapshot.suiting(self._demands.nodes)

    def slots(self) -> Ints:
        demands, free, fitting = self._demands, self._fleet.free, self.suiting()
        for resource, amount in demands.needs_as_arrays:
            if resource not in free:
                return NO_SLOTS
            fitting = fitting & (free[resource] >= amount)
        slots = fitting.nonzero()[0]
        if self._supposed or demands.shape.host_ports or demands.rules.shared_claims:
            return slots[[self.fits(self._snapshot.instance(slot)) for slot in slots.tolist()]]
        return slots

    def fits(self, instance: Instance) -> bool:
        """Whether a node whose labels and taints suit the pod has room for it."""
        demands, free, slot = self._demands, self._fleet.free_cells, instance.slot
        supposed = self._supposed.get(instance, _NOTHING)
        for resource, amount in demands.needs:
            if resource not in free:
                return False
            if free[resource][slot] < (amount + self._taken(supposed, resource) if supposed else amount):
                return False
        if demands.shape.host_ports and self._ports_collide(instance, supposed):
            return False
        return not demands.shape.volumes or self._has_volume_slots(instance, supposed)

    def _taken(self, pods: Mapping[Shape, int], resource: str) -> int:
        rulebook = self._fleet.rulebook
        return sum(n * count for shape, count in pods.items() for name, n in rulebook[shape].needs if name == resource)

    def _ports_collide(self, instance: Instance, supposed: Mapping[Shape, int]) -> bool:
        held = instance.host_ports.copy()
        for shape, count in supposed.items():
            held += shape.host_ports * count
            for port in shape.host_ports * -count:
                held.remove(port)
        return ports_collide(self._demands.shape.host_ports, held)

    def _has_volume_slots(self, instance: Instance, supposed: Mapping[Shape, int]) -> bool:
        """Whether the pod's volumes fit. A PersistentVolumeClaim that several pods share takes one slot."""
        pods = {**supposed}
        adjust(pods, self._demands.shape, 1)
        volume_claims = instance.shared_claims.copy()
        for shape, count in pods.items():
            for volume_claim in self._fleet.rulebook[shape].shared_claims:
                adjust(volume_claims, volume_claim, count)
        wanted = self._taken(pods, VOLUME_SLOTS) + len(volume_claims) - len(instance.shared_claims)
        return wanted <= self._fleet.free[VOLUME_SLOTS].item(instance.slot)


class _Skew:
    """A DoNotSchedule spread. Its domains are those of the nodes that exist, not those that a pool could reach."""

    __slots__ = ("_domains", "_slack", "tally")

    def __init__(self, spread: SpreadTerm, snapshot: Snapshot, keyed: Mask) -> None:
        self.tally = spread_tally(spread, snapshot, keyed)
        domains = np.bincount(self.tally.domains.codes[self.tally.nodes]).nonzero()[0]
        self._domains = domains if len(domains) >= max(1, spread.min_domains) else None
        self._slack = spread.max_skew - spread.term.counts_self

    def passing(self, slots: Ints) -> Mask:
        least = 0.0
        if self._domains is not None:
            counts = self.tally.counts[self._domains]
            least = counts.item(counts.argmin())
        return self.tally.at(slots) <= np.array(least + self._slack)


class Topology:
    """The filters that look at other pods: spreads, and required affinity and anti-affinity."""

    __slots__ = ("_affinity", "_anti_affinity", "_keyed", "_skews", "_tallies")

    def __init__(self, demands: Demands, snapshot: Snapshot) -> None:
        keyed = nodes_with_keys(demands.spreads, snapshot)
        self._skews = [_Skew(spread, snapshot, keyed) for spread in demands.spreads]
        self._anti_affinity = [affinity_tally(term, snapshot) for term in demands.anti_affinity()]
        self._affinity: list[Tally] = []
        if terms := demands.affinity:
            # Only a pod that matches every term satisfies the affinity.
            shapes = [shape for shape in terms[0].shapes if all(shape in term.shapes for term in terms[1:])]
            for term in terms:
                joint = term._replace(shapes=shapes, counts_self=demands.shape in shapes)
                self._affinity.append(affinity_tally(joint, snapshot))
                keyed = keyed & snapshot.domains(term.key).labelled
        self._keyed = keyed
        self._tallies = [*(skew.tally for skew in self._skews), *self._anti_affinity, *self._affinity]

    def passing(self, slots: Ints) -> Ints:
        passes = self._keyed[slots]
        for skew in self._skews:
            passes &= skew.passing(slots)
        for tally in self._anti_affinity:
            passes &= tally.at(slots) == _ZERO
        if self._affinity and not self._is_first_of_its_kind():
            for tally in self._affinity:
                passes &= tally.at(slots) > _ZERO
        return slots[passes]

    def record(self, slot: int) -> None:
        """Counts a pod of this shape that was just bound."""
        for tally in self._tallies:
            if tally.term.counts_self:
                tally.add(slot, 1)

    def suppose(self, slot: int, shape: Shape, count: int, *, for_spreads: bool, for_affinity: bool) -> None:
        spreads = [skew.tally for skew in self._skews] if for_spreads else []
        for tally in (*spreads, *self._anti_affinity, *(self._affinity if for_affinity else ())):
            if shape in tally.term.shapes:
                tally.add(slot, count)

    def forget_in_spreads(self, slot: int, shape: Shape) -> None:
        """Stops counting, for spreads, a pod that began to terminate."""
        for skew in self._skews:
            if shape in skew.tally.term.shapes:
                skew.tally.add(slot, -1)

    def _is_first_of_its_kind(self) -> bool:
        return all(tally.term.counts_self and not tally.counts.any() for tally in self._affinity)
