"""How Karpenter's versions differ."""

from functools import cache
from typing import NamedTuple


class Traits(NamedTuple):
    learns_capacity: bool  # it replaces its memory estimate with what nodes report
    daemons_by_type: bool  # a type is charged only the DaemonSets that would run on it
    ranks_by_savings: bool  # consolidation starts with the highest price for its pods, not the fewest pods
    has_balanced_policy: bool


_SINCE = {
    "learns_capacity": (1, 1),
    "daemons_by_type": (1, 14),
    "ranks_by_savings": (1, 14),
    "has_balanced_policy": (1, 14),
}


@cache
def traits_of(version: str) -> Traits:
    number = tuple(int(part) for part in version.split("."))
    return Traits(**{name: number >= since for name, since in _SINCE.items()})
