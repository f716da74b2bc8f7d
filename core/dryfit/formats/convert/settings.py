"""The Scenario document. A new plain field needs its line here and one in `schemas.scenario`."""

from dryfit.formats.convert.common import Identity, renamed
from dryfit.formats.documents import Fields
from dryfit.model.quantities import MEMORY, parse_amount
from dryfit.model.settings import Demand, KarpenterSettings, MeasuredMemory, NodeSettings, Outage, Scale, Settings


def settings(body: Fields, identity: Identity) -> Settings:
    """All but demand and events, which name other objects. The schema has turned durations into seconds."""
    spec = body.get("spec", {})
    return Settings(
        name=identity["name"],
        source=identity["source"],
        **renamed(spec, region="region", zones="zones", duration_s="duration", seed="seed", demand_noise="demandNoise"),
        karpenter=_karpenter(spec.get("karpenter", {})),
        nodes=_nodes(spec.get("nodes", {})),
    )


def demand(fields: Fields, workload: str) -> Demand:
    return Demand(workload=workload, every_s=fields["every"], replicas=fields["replicas"])


def scale(event: Fields, workload: str) -> Scale:
    return Scale(at_s=event["at"], workload=workload, replicas=event["scale"]["replicas"])


def outage(event: Fields) -> Outage:
    return Outage(
        **renamed(event, at_s="at", until_s="until"),
        **renamed(event["unavailable"], instance_types="instanceTypes", zones="zones", capacity_types="capacityTypes"),
    )


def _karpenter(fields: Fields) -> KarpenterSettings:
    return KarpenterSettings(
        **renamed(
            fields,
            version="version",
            vm_memory_overhead_percent="vmMemoryOverheadPercent",
            reserved_enis="reservedENIs",
            min_values_policy="minValuesPolicy",
            preference_policy="preferencePolicy",
            spot_to_spot_consolidation="spotToSpotConsolidation",
            discovered_capacity="discoveredCapacity",
        )
    )


def _nodes(fields: Fields) -> NodeSettings:
    return NodeSettings(
        **renamed(
            fields, startup_s="startupTime", memory="memory", attached_enis="attachedENIs", eni_growth="eniGrowth"
        ),
        measured_memory=tuple(
            MeasuredMemory(
                capacity_bytes=parse_amount(MEMORY, item["capacity"]),
                **renamed(item, instance_type="instanceType", ami_family="amiFamily"),
            )
            for item in fields.get("measuredMemory", ())
        ),
    )
