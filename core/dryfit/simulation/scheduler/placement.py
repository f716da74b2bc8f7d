"""One shape's filters and scores, set up once for a run of its pods."""

from collections.abc import Iterable

import numpy as np

from dryfit.model.shapes import Shape
from dryfit.simulation.instances import Instance
from dryfit.simulation.scheduler.demands import DemandBook
from dryfit.simulation.scheduler.filters import Room, Topology
from dryfit.simulation.scheduler.scores import Ranking, Scoring
from dryfit.simulation.scheduler.snapshot import Snapshot


class Placement:
    """Chooses nodes for consecutive pods of one shape. No other pod may be bound while it is in use."""

    def __init__(
        self,
        shape: Shape,
        book: DemandBook,
        snapshot: Snapshot,
        scoring: Scoring,
        reserved: Iterable[tuple[Instance, Shape]],
    ) -> None:
        self._book = book
        self._snapshot = snapshot
        self._scoring = scoring
        self.demands = book[shape]
        self.room = Room(self.demands, snapshot)
        self.topology = Topology(self.demands, snapshot) if self.demands.has_topology else None
        for instance, other in reserved:
            self.reserve(instance, other)
        self._slots = self.room.slots()
        self._ranking: Ranking | None = None

    def reserve(self, instance: Instance, shape: Shape) -> None:
        """Holds the place of a pod that waits for its victims. It does not yet satisfy other pods' affinity."""
        self.room.suppose(instance, shape, 1)
        if self.topology:
            self.topology.suppose(instance.slot, shape, 1, for_spreads=True, for_affinity=False)

    def suppose(self, instance: Instance, shape: Shape, count: int, *, is_terminating: bool = False) -> None:
        """Judges as if the node had so many more pods, or fewer."""
        self.room.suppose(instance, shape, count)
        if self.topology:
            self.topology.suppose(instance.slot, shape, count, for_spreads=not is_terminating, for_affinity=True)

    def choose(self) -> Instance | None:
        slots = self.topology.passing(self._slots) if self.topology and len(self._slots) else self._slots
        if len(slots) <= 1:
            return self._snapshot.instance(slots.item(0)) if len(slots) else None
        if self._ranking is None:
            soft_affinity = self._book.soft_affinity(self.demands)
            self._ranking = Ranking(self.demands, soft_affinity, self._snapshot, self._scoring, self._slots)
        return self._snapshot.instance(self._ranking.best(slots))

    def accepts(self, instance: Instance) -> bool:
        """Whether a node whose labels and taints suit the pod passes the other filters."""
        if not self.room.fits(instance):
            return False
        return not self.topology or bool(len(self.topology.passing(np.array([instance.slot]))))

    def record(self, instance: Instance) -> None:
        if not self.room.fits(instance):
            self._slots = self._slots[self._slots != np.array(instance.slot)]
        if self.topology:
            self.topology.record(instance.slot)
        if self._ranking:
            self._ranking.record(instance.slot)

    @property
    def lacks_room(self) -> bool:
        """Whether `choose`, having failed, would have failed even without topology."""
        return not len(self._slots)
