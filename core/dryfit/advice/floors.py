"""A pool's minValues floors: what they are, and the patches that change them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dryfit.formats.documents import Path
from dryfit.formats.editing import Operation, Patch, Set
from dryfit.model.labels import stable_key
from dryfit.model.pools import NodePool
from dryfit.model.scenario import Scenario
from dryfit.model.selectors import Expression, FloorPolicy

POLICY_FIELD = "whenMinValuesUnsatisfiable"
POLICIES: tuple[FloorPolicy, ...] = ("DoNotSchedule", "UseUnavailable", "ScheduleAnyways")
MAX_FLOOR = 50  # the most that Karpenter's CRD accepts
REQUIREMENTS: Path = ("spec", "template", "spec", "requirements")
_GROUPS: Path = ("spec", "template", "spec", "requirementGroups")


def expressions_of(pool: NodePool) -> list[Expression]:
    return [*pool.requirements, *(each for group in pool.requirement_groups for each in group.requirements)]


def floors_of(pool: NodePool) -> dict[str, int]:
    """By label, the highest."""
    ordered = sorted(expressions_of(pool), key=lambda each: each.min_values or 0)
    return {stable_key(each.key): each.min_values for each in ordered if each.min_values}


def policy_of(scenario: Scenario, floor: Expression) -> FloorPolicy:
    is_strict = scenario.settings.karpenter.min_values_policy == "Strict"
    return floor.when_unsatisfiable or ("DoNotSchedule" if is_strict else "ScheduleAnyways")


def with_floors_changed(pool: NodePool, change: Callable[[Expression], Mapping[str, Any]]) -> NodePool:
    """The model alone. `change` gives the new fields of each requirement that has a floor."""

    def changed(requirements: tuple[Expression, ...]) -> tuple[Expression, ...]:
        return tuple(each.model_copy(update=change(each)) if each.min_values else each for each in requirements)

    groups = tuple(g.model_copy(update={"requirements": changed(g.requirements)}) for g in pool.requirement_groups)
    return pool.model_copy(update={"requirements": changed(pool.requirements), "requirement_groups": groups})


def pool_body(scenario: Scenario, name: str) -> Mapping[str, Any] | None:
    """None for a pool that only an event brings."""
    return next((m.body for m in reversed(scenario.manifests) if (m.kind, m.name) == ("NodePool", name)), None)


def written_requirements(body: Mapping[str, Any]) -> Iterator[tuple[Path, Mapping[str, Any]]]:
    """Each requirement of a NodePool's manifest, those of its groups included, with its path."""
    yield from _entries(body, REQUIREMENTS)
    for group_path, group in _entries(body, _GROUPS):
        for path, entry in _entries(group, ("requirements",)):
            yield (*group_path, *path), entry


def _entries(node: Any, path: Path) -> Iterator[tuple[Path, Mapping[str, Any]]]:
    for step in path:
        node = node.get(step) if isinstance(node, Mapping) else None
    # A lone entry is read as a list of one.
    for position, entry in enumerate(node if isinstance(node, list) else [node]):
        if isinstance(entry, Mapping):
            yield (*path, position), entry


def pool_patch(name: str, *operations: Operation) -> Patch:
    return Patch("NodePool", name=name, operations=operations)


def global_policy_patches(scenario: Scenario, policy: str) -> tuple[Patch, ...]:
    if scenario.settings.karpenter.min_values_policy == policy:
        return ()
    return (Patch("Scenario", operations=(Set(("spec", "karpenter", "minValuesPolicy"), policy),)),)
