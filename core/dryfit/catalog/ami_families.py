"""What an AMI family changes about a node's size and labels."""

from dataclasses import dataclass

from dryfit.model.node_classes import AmiFamily, NodeClass
from dryfit.model.quantities import GIB


@dataclass(frozen=True)
class AmiTraits:
    data_device: str | None = "/dev/xvda"  # holds ephemeral storage; None where Karpenter cannot know
    default_disk_bytes: int = 20 * GIB
    default_max_pods: int | None = None  # None: as many as the ENIs have addresses for
    honors_pods_per_core: bool = True
    reserves_memory_by_enis: bool = True  # otherwise by the pod count
    windows_build: str | None = None
    unsupported_family: str | None = None


def _windows(build: str) -> AmiTraits:
    return AmiTraits(
        data_device="/dev/sda1",
        default_disk_bytes=50 * GIB,
        default_max_pods=110,
        reserves_memory_by_enis=False,
        windows_build=build,
    )


AMI_TRAITS: dict[AmiFamily, AmiTraits] = {
    "AL2": AmiTraits(),
    "AL2023": AmiTraits(unsupported_family="a1"),
    "Bottlerocket": AmiTraits(data_device="/dev/xvdb", honors_pods_per_core=False, reserves_memory_by_enis=False),
    "Windows2019": _windows("10.0.17763"),
    "Windows2022": _windows("10.0.20348"),
    "Windows2025": _windows("10.0.26100"),
    "Custom": AmiTraits(data_device=None),
}


def data_volume_bytes(node_class: NodeClass) -> int:
    """The size of the EBS volume that holds a node's ephemeral storage."""
    traits, devices = AMI_TRAITS[node_class.ami_family], node_class.block_devices
    marked_root = [device for device in devices if device.is_root]
    usual = devices[-1:] if traits.data_device is None else [d for d in devices if d.device_name == traits.data_device]
    sizes = (device.size_bytes for device in (*marked_root[:1], *usual[:1]))
    return next((size for size in sizes if size is not None), traits.default_disk_bytes)
