"""The Scenario document: where, for how long, and what happens."""

from typing import Literal

from dryfit.model.base import Frozen, Source
from dryfit.model.node_classes import NodeClass
from dryfit.model.policies import LimitRange, Namespace, PriorityClass, Quota, RuntimeClass
from dryfit.model.pools import NodePool
from dryfit.model.storage import StorageClass, VolumeClaim
from dryfit.model.workloads import Autoscaler, DisruptionBudget, Workload

ClusterObject = (
    NodePool
    | NodeClass
    | Workload
    | Quota
    | LimitRange
    | PriorityClass
    | RuntimeClass
    | Namespace
    | StorageClass
    | VolumeClaim
    | Autoscaler
    | DisruptionBudget
)


class KarpenterSettings(Frozen):
    version: str = "1.13"
    vm_memory_overhead_percent: float = 0.075  # a fraction, despite Karpenter's name for it
    reserved_enis: int = 0
    min_values_policy: Literal["Strict", "BestEffort"] = "Strict"
    preference_policy: Literal["Respect", "Ignore"] = "Respect"
    spot_to_spot_consolidation: bool = False
    discovered_capacity: bool | None = None  # None: as the version does


class MeasuredMemory(Frozen):
    instance_type: str
    capacity_bytes: int
    ami_family: str | None = None


class NodeSettings(Frozen):
    """What is real, whatever Karpenter believes."""

    startup_s: float = 45.0
    memory: Literal["Predicted", "Estimated"] = "Predicted"
    measured_memory: tuple[MeasuredMemory, ...] = ()
    attached_enis: int = 1
    eni_growth: bool = True


class Demand(Frozen):
    workload: str  # a key of `Scenario.workloads_by_key`
    every_s: float
    replicas: tuple[int, ...]


class Scale(Frozen):
    at_s: float
    workload: str
    replicas: int


class Outage(Frozen):
    """Offerings that cannot be launched. Each field holds globs; none means all."""

    at_s: float
    until_s: float | None = None
    instance_types: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    capacity_types: tuple[str, ...] = ()

    def is_active(self, at_s: float) -> bool:
        return self.at_s <= at_s and (self.until_s is None or at_s < self.until_s)


class Apply(Frozen):
    at_s: float
    object: ClusterObject


Event = Scale | Outage | Apply


class Settings(Frozen):
    name: str = ""
    source: Source = Source()
    region: str = "us-east-1"
    zones: tuple[str, ...] = ()  # none: the region's first three
    duration_s: float = 24 * 3600.0
    seed: int = 0
    demand_noise: float = 0.0
    karpenter: KarpenterSettings = KarpenterSettings()
    nodes: NodeSettings = NodeSettings()
    demand: tuple[Demand, ...] = ()
    events: tuple[Event, ...] = ()
