"""The account's limits, each with its name and EC2's error for it."""

from typing import NamedTuple

from dryfit.model.labels import SPOT
from dryfit.model.settings import Settings


class VcpuLimit(NamedTuple):
    families: str
    capacity_type: str
    size: int

    @property
    def name(self) -> str:
        return f"vCPU quota {self.families} {self.capacity_type}"

    @property
    def error(self) -> str:
        return "MaxSpotInstanceCountExceeded" if self.capacity_type == SPOT else "VcpuLimitExceeded"


class Subnet(NamedTuple):
    zone: str
    size: int  # its addresses that are free before any node

    @property
    def name(self) -> str:
        return f"Subnet {self.zone}"

    @property
    def error(self) -> str:
        return "InsufficientFreeAddressesInSubnet"


Limit = VcpuLimit | Subnet


def limits_of(settings: Settings) -> list[Limit]:
    quotas = (VcpuLimit(each.families, each.capacity_type, each.vcpus) for each in settings.account.vcpu_quotas)
    return [*quotas, *(Subnet(zone, size) for zone, size in settings.account.free_ips.items())]
