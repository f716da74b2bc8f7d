"""Every pod that ever existed, as a row of numbers that points at a shape. The table is also their history."""

from array import array
from enum import IntEnum
from math import inf

import numpy as np

from dryfit.catalog.columns import Floats, Mask
from dryfit.model.shapes import Shape

Pod = int  # a row
NO_NODE = -1


class Ending(IntEnum):
    NONE = 0
    SCALED_DOWN = 1
    ROLLED = 2  # replaced by a new revision
    COMPLETED = 3
    EVICTED = 4  # by a drain, as its PodDisruptionBudget allowed
    FORCED = 5  # deleted by a drain that ran out of time, or that could not evict it
    PREEMPTED = 6
    NODE_LOST = 7


class PodTable:
    """Append-only columns, which `numpy.asarray` reads without a copy. A time not reached is infinite.

    A pod is pending from `created_s`, has a node from `bound_s`, is stuck from `stuck_s` until `started_s`, is ready
    from `started_s`, and terminates from `ending_s` to `gone_s`.
    """

    def __init__(self) -> None:
        self.shapes: list[Shape] = []
        self.ready_after_s: list[float] = []  # for each of `shapes`
        self.pre_stop_s: list[float] = []
        self._shape_numbers: dict[Shape, int] = {}
        self.shape = array("i")  # an index into `shapes`
        self.node = array("i")  # an instance's number
        self.ending = array("b")
        self.created_s = array("d")
        self.bound_s = array("d")
        self.first_age_s: dict[Pod, float] = {}  # how long each pod of a dump had run by 0s
        self.stuck_s = array("d")
        self.started_s = array("d")
        self.ending_s = array("d")
        self.gone_s = array("d")

    def __len__(self) -> int:
        return len(self.shape)

    def add(self, shape: Shape, count: int, now_s: float) -> range:
        first, number = len(self.shape), self.number_of(shape)
        for _ in range(count):
            self.shape.append(number)
            self.node.append(NO_NODE)
            self.ending.append(0)
            self.created_s.append(now_s)
            self.bound_s.append(inf)
            self.stuck_s.append(inf)
            self.started_s.append(inf)
            self.ending_s.append(inf)
            self.gone_s.append(inf)
        return range(first, first + count)

    def number_of(self, shape: Shape) -> int:
        if shape not in self._shape_numbers:
            self._shape_numbers[shape] = len(self.shapes)
            self.shapes.append(shape)
            self.ready_after_s.append(shape.template.ready_after_s)
            self.pre_stop_s.append(shape.template.pre_stop_s)
        return self._shape_numbers[shape]

    def shape_of(self, pod: Pod) -> Shape:
        return self.shapes[self.shape[pod]]

    def of_workload(self, key: str) -> Mask:
        by_shape = np.array([shape.workload == key for shape in self.shapes], dtype=np.bool_)
        return by_shape[np.asarray(self.shape, dtype=np.int32)]

    def pending_until_s(self) -> Floats:
        until_s: Floats = np.minimum(self.bound_s, self.ending_s)
        return until_s

    def is_ready(self, pod: Pod) -> bool:
        return self.started_s[pod] < inf and self.ending_s[pod] == inf
