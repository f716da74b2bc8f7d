"""The kubelet's hard eviction thresholds."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from dryfit.catalog.columns import Ints, bounded
from dryfit.model.node_classes import NodeClass
from dryfit.model.problems import InputError, Problem
from dryfit.model.quantities import MEMORY, parse_amount


@dataclass(frozen=True)
class Threshold:
    fixed_bytes: int = 0
    percent: float = 0.0

    def of(self, capacity_bytes: Ints) -> Ints:
        # The order of operations is Karpenter's, so that it rounds to the same byte.
        share: Ints = np.ceil(capacity_bytes / 100 * self.percent).astype(np.int64)
        return share + self.fixed_bytes


def eviction_threshold(node_class: NodeClass, signal: str, *, default: str) -> Threshold:
    written = node_class.kubelet.eviction_hard.get(signal, default).strip()
    with suppress(ValueError):
        if written.endswith("%"):
            if 0 <= (percent := float(written.strip("%"))) <= 100:
                return Threshold(percent=percent % 100)  # 100% turns it off
        elif (amount := parse_amount(MEMORY, written)) >= 0:
            return Threshold(fixed_bytes=bounded(amount))
    problem = Problem(
        severity="error",
        file=node_class.source.file,
        line=node_class.source.line,
        object=f"EC2NodeClass {node_class.name}",
        field=f"spec.kubelet.evictionHard.{signal}",
        cause=f"{written!r} is not a threshold that the kubelet takes",
        fix="write a size such as 500Mi, or a percentage from 0% to 100%",
    )
    raise InputError([problem])
