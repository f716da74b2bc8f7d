"""Node requirements, with every operator normalised to a set, its complement, and integer bounds."""

import re
from collections.abc import Iterable, Mapping
from typing import ClassVar, NamedTuple
from weakref import WeakValueDictionary

from dryfit.model.labels import WELL_KNOWN, stable_key
from dryfit.model.selectors import Expression

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_VALUES_SHOWN = 8


class Requirement(NamedTuple):
    """The values that one label may take: `values`, or with `complement` all others within the bounds."""

    values: frozenset[str] = frozenset()
    complement: bool = False
    at_least: int | None = None
    at_most: int | None = None
    min_values: int = 0

    @staticmethod
    def of(expression: Expression) -> "Requirement":
        operator, min_values = expression.operator, expression.min_values or 0
        if operator in ("In", "NotIn"):
            return Requirement(frozenset(expression.values), operator == "NotIn", min_values=min_values)
        if operator in ("Exists", "DoesNotExist"):
            return Requirement(complement=operator == "Exists", min_values=min_values)
        # Karpenter reads a bound that is no integer as 0.
        bound = int(expression.values[0]) if expression.values and _INTEGER.fullmatch(expression.values[0]) else 0
        if operator in ("Gt", "Gte"):
            return Requirement(complement=True, at_least=bound + (operator == "Gt"), min_values=min_values)
        return Requirement(complement=True, at_most=bound - (operator == "Lt"), min_values=min_values)

    @property
    def is_empty(self) -> bool:
        return not self.complement and not self.values

    @property
    def allows_absence(self) -> bool:
        """Whether a node without the label passes, as it does for NotIn and DoesNotExist."""
        return self.complement == bool(self.values)

    @property
    def only_value(self) -> str | None:
        return next(iter(self.values)) if len(self.values) == 1 and not self.complement else None

    def has(self, value: str) -> bool:
        return (value in self.values) != self.complement and self._within_bounds(value)

    def accepts(self, value: str | None) -> bool:
        """Whether a node with this value of the label, or without the label, passes."""
        return self.allows_absence if value is None else self.has(value)

    def intersection(self, other: "Requirement") -> "Requirement":
        min_values = max(self.min_values, other.min_values)
        if not (self.complement and other.complement):
            listed, rest = (other, self) if self.complement else (self, other)
            return Requirement(frozenset(filter(rest.has, listed.values)), min_values=min_values)
        at_least = max((bound for bound in (self.at_least, other.at_least) if bound is not None), default=None)
        at_most = min((bound for bound in (self.at_most, other.at_most) if bound is not None), default=None)
        if at_least is not None and at_most is not None and at_least > at_most:
            return Requirement(min_values=min_values)
        bounds = Requirement(frozenset(), True, at_least, at_most, min_values)
        return bounds._replace(values=frozenset(filter(bounds.has, self.values | other.values)))

    def meets(self, other: "Requirement") -> bool:
        return not self.intersection(other).is_empty or (self.allows_absence and other.allows_absence)

    def _within_bounds(self, value: str) -> bool:
        if self.at_least is None and self.at_most is None:
            return True
        if not _INTEGER.fullmatch(value):
            return False
        return (self.at_least is None or int(value) >= self.at_least) and (
            self.at_most is None or int(value) <= self.at_most
        )

    def __str__(self) -> str:
        shown = sorted(self.values)[:_VALUES_SHOWN]
        if len(self.values) > _VALUES_SHOWN:
            shown.append(f"and {len(self.values) - _VALUES_SHOWN} more")
        parts = [f"{'NotIn' if self.complement else 'In'} [{', '.join(shown)}]"] if shown else []
        if self.at_least is not None:
            parts.append(f"Gt {self.at_least - 1}")
        if self.at_most is not None:
            parts.append(f"Lt {self.at_most + 1}")
        return " and ".join(parts) or ("Exists" if self.complement else "DoesNotExist")


ANY_VALUE = Requirement(complement=True)


class Requirements:
    """Requirements by label key. Interned, so that equal sets are one object and what follows from one is cached."""

    __slots__ = ("__weakref__", "_joined", "_narrowed", "by_key", "min_values_by_key")
    _interned: ClassVar[WeakValueDictionary[frozenset[tuple[str, Requirement]], "Requirements"]] = WeakValueDictionary()

    by_key: Mapping[str, Requirement]
    min_values_by_key: tuple[tuple[str, int], ...]  # each minValues, with its key
    _joined: dict["Requirements", "Requirements | None"]
    _narrowed: dict[tuple[str, frozenset[str]], "Requirements | None"]

    def __new__(cls, by_key: Mapping[str, Requirement]) -> "Requirements":
        identity = frozenset(by_key.items())
        self = cls._interned.get(identity)
        if self is None:
            self = super().__new__(cls)
            self.by_key = dict(sorted(by_key.items()))
            self.min_values_by_key = tuple((key, r.min_values) for key, r in self.by_key.items() if r.min_values)
            self._joined = {}
            self._narrowed = {}
            cls._interned[identity] = self
        return self

    def __reduce__(self) -> tuple[type["Requirements"], tuple[Mapping[str, Requirement]]]:
        return Requirements, (self.by_key,)

    @staticmethod
    def of(expressions: Iterable[Expression] = (), labels: Mapping[str, str] | None = None) -> "Requirements":
        if not expressions and not labels:
            return _NONE
        pairs = [(expression.key, Requirement.of(expression)) for expression in expressions]
        pairs += [(key, Requirement(frozenset([value]))) for key, value in (labels or {}).items()]
        return Requirements(_merged({}, ((stable_key(key), requirement) for key, requirement in pairs)))

    def get(self, key: str) -> Requirement:
        return self.by_key.get(key, ANY_VALUE)

    def conflict_with(self, wanted: "Requirements", open_keys: frozenset[str] = WELL_KNOWN) -> str | None:
        """The first key on which a node with these requirements cannot give what is wanted.

        A key that is not defined here is a label the node will lack, unless it is among `open_keys`.
        """
        for key, requirement in wanted.by_key.items():
            own = self.by_key.get(key)
            if not (own.meets(requirement) if own is not None else key in open_keys or requirement.allows_absence):
                return key
        return None

    def joined(self, wanted: "Requirements") -> "Requirements | None":
        """Both together, or None where they conflict."""
        try:
            return self._joined[wanted]
        except KeyError:
            both = self.plus(wanted) if self.conflict_with(wanted) is None else None
            return self._joined.setdefault(wanted, both)

    def narrowed(self, key: str, values: frozenset[str]) -> "Requirements | None":
        try:
            return self._narrowed[key, values]
        except KeyError:
            return self._narrowed.setdefault((key, values), self.joined(Requirements({key: Requirement(values)})))

    def plus(self, other: "Requirements") -> "Requirements":
        return Requirements(_merged(dict(self.by_key), other.by_key.items()))

    def with_min_values(self, min_values_by_key: Mapping[str, int]) -> "Requirements":
        changed = {
            key: self.by_key[key]._replace(min_values=min_values) for key, min_values in min_values_by_key.items()
        }
        return Requirements({**self.by_key, **changed})

    def accepts(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.accepts(labels.get(key)) for key, requirement in self.by_key.items())

    def __repr__(self) -> str:
        return "; ".join(f"{key} {requirement}" for key, requirement in self.by_key.items())


def _merged(by_key: dict[str, Requirement], pairs: Iterable[tuple[str, Requirement]]) -> dict[str, Requirement]:
    for key, requirement in pairs:
        by_key[key] = by_key[key].intersection(requirement) if key in by_key else requirement
    return by_key


_NONE = Requirements({})
