"""What a NodePool's limits leave for the NodeClaims of a pass."""

from collections.abc import Iterable

from dryfit.model.quantities import NODES
from dryfit.packing.fleet import Fleet, Node
from dryfit.packing.masks import TypeSet
from dryfit.packing.supply import PoolSupply


class RemainingLimits:
    def __init__(self, supply: PoolSupply, fleet: Fleet, leaving: Iterable[Node]) -> None:
        self._supply = supply
        used = fleet.pool_capacity[supply.name]
        self.left = {resource: limit - used.get(resource, 0) for resource, limit in supply.pool.limits.items()}
        for node in leaving if self.left else ():
            if node.pool == supply.name and node.is_open:
                for resource in self.left:
                    self.left[resource] += 1 if resource == NODES else node.capacity.get(resource, 0)

    def types(self) -> TypeSet:
        types = self._supply.types
        for resource in self.left:
            types &= self.types_within(resource)
        return types

    def types_within(self, resource: str) -> TypeSet:
        index = self._supply.index
        if resource == NODES:
            return index.all if self.left[NODES] > 0 else 0
        return index.all & ~index.capacity(resource).at_least(self.left[resource] + 1)

    def is_ample(self) -> bool:
        """Whether the limits would rule out no type for two more NodeClaims."""
        capacity = self._supply.index.capacity
        return all(left >= (1 if name == NODES else 2 * capacity(name).amounts[-1]) for name, left in self.left.items())

    def charge(self, types: TypeSet) -> None:
        """A new NodeClaim pays for the largest node that it could become.

        No type has any `nodes`, so one pass can overshoot that limit, as Karpenter's does.
        """
        for resource in self.left:
            self.left[resource] -= self._supply.index.capacity(resource).most(types)
