"""What a PriorityClass and a RuntimeClass write into a pod."""

from collections.abc import Iterable, Mapping

from dryfit.model.pods import PodTemplate
from dryfit.model.policies import SYSTEM_PRIORITIES, PriorityClass, RuntimeClass
from dryfit.model.refusals import Cause, Refusal


def with_priority(
    workload: str, pod: PodTemplate, classes: Mapping[str, PriorityClass]
) -> tuple[PodTemplate, Refusal | None]:
    if not pod.priority_class:
        defaults = (candidate for candidate in classes.values() if candidate.is_global_default)
        found = min(defaults, key=lambda candidate: (candidate.value, candidate.name), default=None)
    elif pod.priority_class in SYSTEM_PRIORITIES:
        found = PriorityClass(name=pod.priority_class, value=SYSTEM_PRIORITIES[pod.priority_class])
    elif not (found := classes.get(pod.priority_class)):
        return pod, _missing(workload, "PriorityClass", pod.priority_class, classes.keys() - SYSTEM_PRIORITIES)
    if not found:
        return pod, None
    update = {"priority_class": found.name, "priority": found.value, "preemption_policy": found.preemption_policy}
    return pod.model_copy(update=update), None


def with_runtime(
    workload: str, pod: PodTemplate, classes: Mapping[str, RuntimeClass]
) -> tuple[PodTemplate, Refusal | None]:
    if not pod.runtime_class:
        return pod, None
    found = classes.get(pod.runtime_class)
    if not found:
        return pod, _missing(workload, "RuntimeClass", pod.runtime_class, classes)
    update = {
        "overhead": found.overhead or pod.overhead,
        "node_selector": {**found.node_selector, **pod.node_selector},
        "tolerations": tuple(dict.fromkeys(pod.tolerations + found.tolerations)),
    }
    conflicts = (
        Refusal(Cause.RUNTIME_SELECTOR, workload, "RuntimeClass", found.name, key, pod.node_selector[key], value)
        for key, value in found.node_selector.items()
        if pod.node_selector.get(key, value) != value
    )
    return pod.model_copy(update=update), next(conflicts, None)


def _missing(workload: str, kind: str, name: str, defined: Iterable[str]) -> Refusal | None:
    """Classes are rarely pasted, so one counts as missing only beside others of its kind."""
    offered = ", ".join(sorted(defined))
    return Refusal(Cause.MISSING_CLASS, workload, kind, name, kind, name, offered) if offered else None
