"""The cluster at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from dryfit.model.problems import Problem
from dryfit.model.quantities import CPU, MEMORY, Resources
from dryfit.model.refusals import Refusal

HOURS_PER_MONTH = 730

NodePhase = Literal["booting", "ready", "draining"]


@dataclass(frozen=True, slots=True)
class NodeState:
    name: str
    nodepool: str
    instance_type: str
    zone: str
    capacity_type: str
    usd_per_hour: float  # the instance alone
    pods: Mapping[str, int]  # by workload, DaemonSets left out
    allocatable: Resources
    requested: Resources  # by `pods`
    daemon_requested: Resources
    options: int = 0  # instance types that its claim kept
    launch_options: int = 0  # those sent to EC2
    min_values_relaxed: bool = False
    max_usd_per_hour: float = 0.0  # the dearest offering that EC2 might have picked instead
    phase: NodePhase = "ready"
    expected_allocatable: Resources | None = None  # Karpenter's estimate; None in a plan, where `allocatable` is that
    volume_slots: int | None = None  # EBS volumes that the node says it can attach; None until it has said

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "nodepool": self.nodepool,
            "instance_type": self.instance_type,
            "zone": self.zone,
            "capacity_type": self.capacity_type,
            "usd_per_hour": self.usd_per_hour,
            "pods": dict(self.pods),
            "options": self.options,
            "launch_options": self.launch_options,
            "min_values_relaxed": self.min_values_relaxed,
            "phase": self.phase,
        }


@dataclass(frozen=True, slots=True)
class WorkloadState:
    kind: str
    requests: Resources  # of one pod, after defaults
    desired: int
    running: int = 0
    pending: int = 0
    not_created: int = 0
    stuck: int = 0
    refusals: tuple[Refusal, ...] = ()  # admission's, then one for each pool, heaviest first

    @property
    def not_running(self) -> int:
        return self.pending + self.not_created + self.stuck

    def to_dict(self) -> dict[str, Any]:
        return {
            "desired": self.desired,
            "running": self.running,
            "pending": self.pending,
            "not_created": self.not_created,
            "stuck": self.stuck,
            "requests": {"cpu_milli": self.requests.get(CPU, 0), "memory_bytes": self.requests.get(MEMORY, 0)},
        }


@dataclass(frozen=True, slots=True)
class State:
    nodes: tuple[NodeState, ...] = ()
    workloads: Mapping[str, WorkloadState] = field(default_factory=dict)
    launched: int = 0
    warnings: tuple[Problem, ...] = ()  # those that need the catalog

    def to_dict(self) -> dict[str, Any]:
        return {
            "launched": self.launched,
            "warnings": [str(warning) for warning in self.warnings],
            "nodes": [node.to_dict() for node in self.nodes],
            "workloads": {key: workload.to_dict() for key, workload in self.workloads.items()},
        }
