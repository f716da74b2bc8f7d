"""The instance types of one node class, indexed by label and by size."""

from collections.abc import Iterable, Mapping
from copy import copy

import numpy as np

from dryfit.catalog import Market, Sizes
from dryfit.model import labels
from dryfit.model.account import CapacityReservation
from dryfit.model.labels import TENANCIES
from dryfit.model.quantities import Resources
from dryfit.model.requirements import Requirement, Requirements
from dryfit.packing.masks import TypesByAmount, TypeSet, sets_by_value, to_set


class TypeIndex:
    def __init__(
        self, sizes: Sizes, market: Market, reserved_types: Iterable[tuple[CapacityReservation, int]] = ()
    ) -> None:
        """Indexes the types. `reserved_types` has each capacity reservation with its type."""
        self.market = market
        self.all = (1 << len(sizes.launchable)) - 1
        self._sets_by_key: dict[str, Mapping[str | None, TypeSet]] = self._market_sets()
        for reservation, type_index in reserved_types:
            for key, value in reservation.node_labels.items():
                sets = dict(self._sets_by_key.get(key, {None: self.all}))
                self._sets_by_key[key] = sets | {value: sets.get(value, 0) | 1 << type_index}
        self._passing: dict[tuple[str, Requirement], TypeSet] = {}
        self._distinct: dict[tuple[str, TypeSet], int] = {}
        self._set_sizes(sizes)

    def resized(self, sizes: Sizes) -> "TypeIndex":
        """The same types with other amounts, sharing what is known of their labels."""
        index = copy(self)
        index._set_sizes(sizes)
        return index

    def allocatable(self, resource: str) -> TypesByAmount:
        if resource not in self._allocatable:
            self._allocatable[resource] = TypesByAmount(self.sizes.allocatable.get(resource, self._nothing))
        return self._allocatable[resource]

    def capacity(self, resource: str) -> TypesByAmount:
        if resource not in self._capacity:
            self._capacity[resource] = TypesByAmount(self.sizes.capacity.get(resource, self._nothing))
        return self._capacity[resource]

    def fitting(self, requests: Resources) -> TypeSet:
        types = self.all
        for resource, amount in requests.items():
            types &= self.allocatable(resource).at_least(amount)
        return types

    def sets_of(self, key: str) -> Mapping[str | None, TypeSet]:
        """The types by value of a label, None for those that lack it. Empty if the type does not decide the label."""
        if key not in self._sets_by_key:
            column = self.sizes.labels.get(key)
            by_code = sets_by_value(column.codes) if column else {}
            values = (*column.values, None) if column else ()
            self._sets_by_key[key] = {values[code]: types for code, types in by_code.items()}
        return self._sets_by_key[key]

    def passing(self, key: str, requirement: Requirement) -> TypeSet:
        if (key, requirement) not in self._passing:
            by_value = self.sets_of(key)
            passing = 0 if by_value else self.all
            for value, types in by_value.items():
                if requirement.accepts(value):
                    passing |= types
            self._passing[key, requirement] = passing
        return self._passing[key, requirement]

    def matching(self, requirements: Requirements) -> TypeSet:
        types = self.all
        for key, requirement in requirements.by_key.items():
            types &= self.passing(key, requirement)
        return types

    def distinct_values(self, key: str, types: TypeSet) -> int:
        """How many values of a label these types have, which is what minValues counts."""
        if key == labels.INSTANCE_TYPE:
            return types.bit_count()
        if (key, types) not in self._distinct:
            found = sum(1 for value, having in self.sets_of(key).items() if having & types and value is not None)
            self._distinct[key, types] = found
        return self._distinct[key, types]

    def missed_min_values(self, requirements: Requirements, types: TypeSet) -> dict[str, int]:
        """The keys whose minValues is not met, with the values that are left."""
        return {
            key: found
            for key, min_values in requirements.min_values_by_key
            if (found := self.distinct_values(key, types)) < min_values
        }

    def _set_sizes(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self._nothing = np.zeros(len(sizes.launchable), dtype=np.int64)
        self._allocatable: dict[str, TypesByAmount] = {}
        self._capacity: dict[str, TypesByAmount] = {}
        # Karpenter fits nothing, not even an empty request, on a type with any negative allocatable.
        self.usable = to_set(sizes.launchable & (np.array(list(sizes.allocatable.values())) >= 0).all(axis=0))

    def _market_sets(self) -> dict[str, Mapping[str | None, TypeSet]]:
        market = self.market
        offered = np.isfinite(market.usd_per_hour)
        by_zone = [to_set(types) for types in np.asarray(offered.any(axis=2)).T]
        by_capacity_type = [to_set(types) for types in np.asarray(offered.any(axis=1)).T]
        return {
            labels.REGION: {market.region: self.all},
            labels.INSTANCE_TENANCY: dict.fromkeys(TENANCIES, self.all),
            labels.ZONE: dict(zip(market.zones, by_zone, strict=True)),
            labels.ZONE_ID: dict(zip(market.zone_ids, by_zone, strict=True)),
            labels.CAPACITY_TYPE: dict(zip(market.capacity_types, by_capacity_type, strict=True)),
        }
