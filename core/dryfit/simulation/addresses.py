"""The VPC CNI: it takes addresses from each zone's subnet and hands them to pods."""

from dataclasses import dataclass, field
from math import inf

from dryfit.catalog.addresses import HOST_NETWORK_PODS, Network
from dryfit.catalog.real_kubelet import real_kubelet
from dryfit.model.labels import OS, ZONE
from dryfit.model.quantities import PODS
from dryfit.model.shapes import Shape
from dryfit.simulation.clock import Alarm, Signal, Turn
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import Inherited, Instance
from dryfit.simulation.journal import AddressWait
from dryfit.simulation.limits import Subnet
from dryfit.simulation.pods import Pod


@dataclass(slots=True)
class _Lease:
    """What one node holds."""

    network: Network
    subnet: Subnet | None  # None: the zone has enough
    most_pods: float
    slots: int = 0
    addresses: int = 0
    pods: set[Pod] = field(default_factory=set)
    waiting: dict[Pod, None] = field(default_factory=dict)  # oldest first


class Addresses:
    """Hands out pod addresses. It follows only the nodes that can run short."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._free_ips = cluster.settings.account.free_ips
        self._leases: dict[Instance, _Lease] = {}
        self._short: dict[Instance, None] = {}  # with pods waiting, or less in reserve than they want
        self._retry = Alarm(cluster.clock, Turn.KUBELET, self._serve_short)
        self.granted: Signal[[Pod]] = Signal()  # to a pod that had to wait
        cluster.node_launched.listen(self._on_launched)
        cluster.node_ready.listen(self._on_ready)
        cluster.pod_left.listen(self._on_left)
        cluster.node_terminated.listen(self._on_terminated)

    def request(self, pod: Pod, instance: Instance) -> bool:
        """Whether the pod can start. If not, it waits for `granted`."""
        cluster, lease = self._cluster, self._leases.get(instance)
        if lease is None or cluster.pods.shape_of(pod).template.host_network or self._assign(pod, instance, lease):
            return True
        if isinstance(instance, Inherited) and cluster.clock.now_s == 0:  # it came with the node, address and all
            lease.pods.add(pod)
            return True
        lease.waiting[pod] = self._short[instance] = None
        is_node_full = _pods_served(instance, lease) >= lease.most_pods
        cluster.journal.address_waits[pod] = AddressWait(cluster.clock.now_s, None if is_node_full else lease.subnet)
        return False

    def _on_launched(self, instance: Instance) -> None:
        cluster, zone = self._cluster, instance.labels.get(ZONE, "")
        nodes, node_class = cluster.settings.nodes, instance.node_class
        kubelet = real_kubelet(node_class)
        loses_eni = nodes.custom_networking and instance.labels.get(OS) != "windows" and not node_class.is_auto_mode
        may_overfill = loses_eni or (nodes.eni_growth and kubelet.states_max_pods)
        # How a running node's CNI is set up is not known, so its own pod limit is trusted.
        may_overfill = may_overfill and not isinstance(instance, Inherited)
        if not may_overfill and zone not in self._free_ips:
            return
        network = Network.of(
            cluster.catalog, instance.launch.offering.type_index, instance.node_class, cluster.settings
        )
        overfills = (
            may_overfill and max(instance.capacity[PODS], kubelet.max_pods or 0) > network.most_pods + HOST_NETWORK_PODS
        )
        subnet = Subnet(zone, self._free_ips[zone]) if zone in self._free_ips else None
        if overfills or subnet:
            lease = self._leases[instance] = _Lease(network, subnet, network.most_pods if overfills else inf)
            self._hold(lease, network.addresses(0))

    def _on_ready(self, instance: Instance) -> None:
        if lease := self._leases.get(instance):
            self._resize(instance, lease, _pods_served(instance, lease))

    def _on_left(self, pod: Pod, instance: Instance, _: Shape) -> None:
        if lease := self._leases.get(instance):
            lease.waiting.pop(pod, None)
            lease.pods.discard(pod)
            self._resize(instance, lease, _pods_served(instance, lease))
            if self._short:
                self._retry.soon()

    def _on_terminated(self, instance: Instance) -> None:
        if lease := self._leases.pop(instance, None):
            self._hold(lease, 0)
            self._short.pop(instance, None)
            if self._short:
                self._retry.soon()

    def _serve_short(self) -> None:
        short, self._short = self._short, {}
        for instance in short:
            lease = self._leases[instance]
            self._resize(instance, lease, _pods_served(instance, lease))
            for pod in [pod for pod in lease.waiting if pod in instance.residents]:
                if not self._assign(pod, instance, lease):
                    self._short[instance] = None
                    break
                del lease.waiting[pod]
                self.granted.emit(pod)

    def _assign(self, pod: Pod, instance: Instance, lease: _Lease) -> bool:
        pods, network = _pods_served(instance, lease) + 1, lease.network
        if pods > lease.most_pods:
            return False
        self._resize(instance, lease, pods)
        if min(pods, network.most_pods) > lease.slots * network.addresses_per_slot:
            return False
        lease.pods.add(pod)
        return True

    def _resize(self, instance: Instance, lease: _Lease, pods: int) -> None:
        """Gives back what is spare, or takes as much of what it wants as the subnet has."""
        network, wanted = lease.network, lease.network.slots_wanted(pods)
        room = lease.subnet.size - self._cluster.journal.in_use(lease.subnet) if lease.subnet else inf
        lease.slots = min(lease.slots, wanted)
        while lease.slots < wanted and network.addresses(lease.slots + 1) <= lease.addresses + room:
            lease.slots += 1
        self._hold(lease, network.addresses(lease.slots))
        if lease.slots < wanted:
            self._short[instance] = None

    def _hold(self, lease: _Lease, addresses: int) -> None:
        if lease.subnet and addresses != lease.addresses:
            self._cluster.journal.use(lease.subnet, addresses - lease.addresses, self._cluster.clock.now_s)
        lease.addresses = addresses


def _pods_served(instance: Instance, lease: _Lease) -> int:
    """How many pods on the node have an address. DaemonSets' pods get theirs first."""
    return len(lease.pods) + sum(not daemon.template.host_network for daemon in instance.daemons)
