"""Changes to the pod template of a workload of any kind."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dryfit.formats.editing import Operation, Patch
from dryfit.formats.reading import mapping_at
from dryfit.model.scenario import Scenario
from dryfit.model.workloads import Workload

_TEMPLATE = ("spec", "template", "spec")
_POD_SPECS = {"Pod": ("spec",), "CronJob": ("spec", "jobTemplate", *_TEMPLATE)}


def pod_patch(workload: Workload, *operations: Operation) -> Patch:
    """The operations' paths start at the pod's `spec`."""
    prefix = _POD_SPECS.get(workload.kind, _TEMPLATE)
    moved = tuple(replace(operation, path=(*prefix, *operation.path)) for operation in operations)
    return Patch(workload.kind, workload.namespace, workload.name, moved)


def pod_spec_of(scenario: Scenario, workload: Workload) -> Mapping[str, Any]:
    """As written; empty for a workload that only an event applies."""
    identity = workload.kind, workload.namespace, workload.name
    bodies = {(each.kind, each.namespace or "default", each.name): each.body for each in scenario.manifests}
    found = bodies.get(identity, {})
    for field in _POD_SPECS.get(workload.kind, _TEMPLATE):
        found = mapping_at(found, field)
    return found
