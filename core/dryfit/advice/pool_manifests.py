"""A NodePool as it was written, and the objects that name it: what exports and merges are patched from."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dryfit.advice.floors import pool_body
from dryfit.advice.patches import TEMPLATE_SPEC
from dryfit.formats.documents import Fields, Path
from dryfit.formats.editing import Operation, Patch, Remove, Set, patch_text
from dryfit.formats.kubectl_out import whole_object
from dryfit.formats.loading import loads
from dryfit.formats.namesakes import READ_AS, identity_of, precedence
from dryfit.formats.reading import mapping_at
from dryfit.formats.schemas.proposed_fields import FLOOR_POLICY_FIELD, GROUPS_FIELD
from dryfit.model.labels import NODEPOOL
from dryfit.model.pools import NodePool
from dryfit.model.problems import InputError, Problem
from dryfit.model.scenario import Manifest, Scenario
from dryfit.model.selectors import Expression

GROUPS: Path = (*TEMPLATE_SPEC, GROUPS_FIELD)
SHARED_LABEL = "nodepool-set"  # on the nodes of all the pools that one pool became


def pool_yaml(scenario: Scenario, name: str) -> str:
    copies = (each for each in scenario.manifests if identity_of(each) == ("", name, "NodePool"))
    return whole_object(max(copies, key=precedence).body)


def text_with_pool(text: str, name: str, edited: str, file: str) -> str:
    """`text` with the NodePools of `edited` in place of the one called `name`. Raises InputError."""
    manifests = loads(edited, file).manifests
    if {READ_AS.get(each.kind, each.kind) for each in manifests} != {"NodePool"}:
        cause = "only NodePools can be edited here, and at least one must stay"
        raise InputError([Problem(severity="error", file=file, cause=cause, fix="make this change on the Plan page")])
    renamed = [] if name in {each.name for each in manifests} else [Patch.delete("NodePool", "", name)]
    return patch_text(text, [*renamed, *(Patch.create(each.body) for each in manifests)])


def written_node(scenario: Scenario, pool: NodePool) -> Mapping[str, Any]:
    return mapping_at(mapping_at(mapping_at(pool_body(scenario, pool.name) or {}, "spec"), "template"), "spec")


def proposed_fields(scenario: Scenario, pool: NodePool) -> list[str]:
    """Those that are written, even where they have no effect."""
    node = written_node(scenario, pool)
    has_policy = any(FLOOR_POLICY_FIELD in entry for entry in _entries(node.get("requirements")))
    return [GROUPS_FIELD] * (GROUPS_FIELD in node) + [FLOOR_POLICY_FIELD] * has_policy


def own_requirements(scenario: Scenario, pool: NodePool) -> list[Fields]:
    return _rewritten(written_node(scenario, pool), pool.requirements)


def group_requirements(scenario: Scenario, pool: NodePool) -> list[list[Fields]]:
    written = _entries(written_node(scenario, pool).get(GROUPS_FIELD))
    return [_rewritten(raw, group.requirements) for raw, group in zip(written, pool.requirement_groups, strict=True)]


def _rewritten(holder: Mapping[str, Any], read: Sequence[Expression]) -> list[Fields]:
    """As dryfit read them, which mends slips such as an unquoted number, but with the keys as they were spelt."""
    entries = []
    for written, each in zip(_entries(holder.get("requirements")), read, strict=True):
        optional = {
            "values": list(each.values),
            "minValues": each.min_values,
            FLOOR_POLICY_FIELD: each.when_unsatisfiable,
        }
        entries.append({"key": written["key"], "operator": each.operator} | {k: v for k, v in optional.items() if v})
    return entries


def _entries(value: object) -> list[Fields]:
    return [entry for entry in (value if isinstance(value, list) else [value]) if isinstance(entry, dict)]


def retargeted(scenario: Scenario, name: str, new_names: Sequence[str]) -> list[Patch]:
    """Changes to whatever selects the pool by name, so that it selects all of `new_names`."""
    modelled = {(w.kind, w.namespace, w.name) for w in (*scenario.workloads, *scenario.daemon_sets)}

    def counts(each: Manifest) -> bool:
        return (
            each.kind in ("RuntimeClass", "Scenario") or (each.kind, each.namespace or "default", each.name) in modelled
        )

    patches = {
        (each.kind, each.namespace, each.name): Patch(each.kind, each.namespace, each.name, operations)
        for each in filter(counts, scenario.manifests)
        if (operations := tuple(_retargeting(each.body, (), name, new_names)))
    }
    return list(patches.values())


def _retargeting(value: object, path: Path, name: str, new_names: Sequence[str]) -> Iterator[Operation]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _retargeting(item, (*path, index), name, new_names)
    elif isinstance(value, Mapping):
        values = value.get("values")
        values = values if isinstance(values, list) else [values]
        if path[-1:] == ("nodeSelector",) and value.get(NODEPOOL) == name:
            # A nodeSelector cannot say "or".
            yield from (Remove((*path, NODEPOOL)), Set((*path, SHARED_LABEL), name))
        elif value.get("key") == NODEPOOL and name in values:
            yield Set((*path, "values"), [*(other for other in values if other != name), *new_names])
        else:
            for key, item in value.items():
                yield from _retargeting(item, (*path, key), name, new_names)
