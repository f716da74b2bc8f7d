"""How many EBS volumes a node says that pods can attach, and how many they really can."""

import numpy as np

from dryfit.catalog.ami_families import AMI_TRAITS
from dryfit.catalog.columns import Catalog, Ints, bounded
from dryfit.model.node_classes import NodeClass

_XEN_ATTACHMENTS = 39
_WARM_ENIS = 1
_BOTTLEROCKET_OS_DEVICE = "/dev/xvda"


def reported_volume_limits(catalog: Catalog, node_class: NodeClass, attached_enis: int = 1) -> Ints:
    """Each type's CSINode count, which the EBS driver works out once, when the node registers."""
    return _slots_left(catalog, node_class, bounded(attached_enis)).clip(min=1)


def true_volume_limits(catalog: Catalog, node_class: NodeClass, pods_with_ip: int, attached_enis: int = 1) -> Ints:
    """What is left once the VPC CNI has attached ENIs for so many pods. An estimate, assuming one warm ENI."""
    if AMI_TRAITS[node_class.ami_family].windows_build:  # a Windows node keeps to one ENI
        return reported_volume_limits(catalog, node_class, attached_enis)
    in_use = -(-pods_with_ip // (catalog.ipv4s_per_eni - 1).clip(min=1))
    enis = np.minimum(catalog.enis, in_use + _WARM_ENIS).clip(min=bounded(attached_enis))
    return _slots_left(catalog, node_class, enis).clip(min=0)


def _slots_left(catalog: Catalog, node_class: NodeClass, enis: Ints | int) -> Ints:
    is_xen = catalog.hypervisor == "xen"
    attachments = np.where(is_xen, _XEN_ATTACHMENTS, catalog.max_ebs_attachments)
    taken_by_enis = np.where(catalog.ebs_limit_is_shared & ~is_xen, np.maximum(enis - 1, 0), 0)
    left: Ints = attachments - _volumes_at_boot(node_class) - taken_by_enis
    return left


def _volumes_at_boot(node_class: NodeClass) -> int:
    """The image's own volumes, and those that the node class maps besides."""
    data_device = AMI_TRAITS[node_class.ami_family].data_device
    if data_device is None:
        return max(1, len(node_class.block_devices))
    own = {data_device, _BOTTLEROCKET_OS_DEVICE} if node_class.ami_family == "Bottlerocket" else {data_device}
    return len(own | {device.device_name or data_device for device in node_class.block_devices})
