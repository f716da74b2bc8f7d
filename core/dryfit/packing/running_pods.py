"""Where the admitted pods stand before the first pass."""

from collections.abc import Iterator
from dataclasses import replace

from dryfit.admission import Gate
from dryfit.admission.batch import Admission
from dryfit.model.scenario import Scenario
from dryfit.model.shapes import Shape


def starting_pods(scenario: Scenario, admission: Admission) -> Iterator[tuple[Shape, str, int]]:
    """Shape, node and count; no node for pods that need one. Outdated pods give way to those that replace them."""
    gate = Gate(scenario) if scenario.running.nodes else None
    for item in admission.workloads:
        bound = [pod for pod in scenario.running.pods.get(item.key, ()) if pod.node and not pod.outdated]
        if gate and item.workload.kind == "StatefulSet":
            nodes, shapes = {pod.ordinal: pod.node for pod in bound}, {item.shape.volume_terms: item.shape}
            for ordinal in sorted(range(item.desired), key=lambda ordinal: ordinal not in nodes)[: item.created]:
                if (terms := gate.volume_terms(item.workload, ordinal)) not in shapes:
                    shapes[terms] = replace(item.shape, volume_terms=terms)
                yield shapes[terms], nodes.get(ordinal, ""), 1
            continue
        yield from ((item.shape, pod.node, 1) for pod in bound[: item.created])
        if item.created > len(bound):
            yield item.shape, "", item.created - len(bound)
