"""Sets of instance types as Python integers, a bit for each type: one AND takes a twentieth of numpy's time."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate
from operator import or_

import numpy as np

from dryfit.catalog.columns import Ints, Mask

TypeSet = int
_COLUMNS_KEPT = 128


def to_set(mask: Mask) -> TypeSet:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def to_indices(types: TypeSet) -> Ints:
    packed = np.frombuffer(types.to_bytes((types.bit_length() + 7) // 8, "little"), dtype=np.uint8)
    return np.unpackbits(packed, bitorder="little").nonzero()[0]


def from_indices(indices: Ints) -> TypeSet:
    mask = np.zeros(indices.max(initial=0) + 1, dtype=np.bool_)
    mask[indices] = True
    return to_set(mask)


def sets_by_value(values: Ints) -> Mapping[int, TypeSet]:
    """The types that have each value, in ascending order of value."""
    return _sets_by_value(values.astype(np.int64).tobytes())


# Every simulation, and every what-if, asks about the same few columns.
@lru_cache(maxsize=_COLUMNS_KEPT)
def _sets_by_value(column: bytes) -> Mapping[int, TypeSet]:
    values = np.frombuffer(column, dtype=np.int64)
    distinct = sorted(set(values.tolist()))
    rows = np.packbits(np.array(distinct)[:, None] == values, axis=1, bitorder="little")
    return {value: int.from_bytes(row, "little") for value, row in zip(distinct, map(bytes, rows), strict=True)}


class TypesByAmount:
    """Which types have at least a given amount of one resource."""

    __slots__ = ("amounts", "sets")

    def __init__(self, amounts: Ints) -> None:
        by_amount = sets_by_value(amounts)
        self.amounts = list(by_amount)
        self.sets = list(accumulate(reversed(list(by_amount.values())), or_, initial=0))[::-1]

    def at_least(self, amount: int) -> TypeSet:
        return self.sets[bisect_left(self.amounts, amount)]

    def most(self, types: TypeSet) -> int:
        """The largest amount among `types`, which must not be empty."""
        return self.amounts[bisect_left(self.sets, True, key=lambda larger: not larger & types) - 1]
