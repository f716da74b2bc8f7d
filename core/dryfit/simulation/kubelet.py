"""The kubelets: they start bound pods, once their volumes have attached, they have an address and probes pass."""

from dataclasses import dataclass, field
from math import inf

from dryfit.model.shapes import Shape
from dryfit.packing.fleet import adjust
from dryfit.simulation.addresses import Addresses
from dryfit.simulation.clock import Alarm, Turn
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.hardware import Hardware
from dryfit.simulation.instances import Instance
from dryfit.simulation.pods import Pod


@dataclass(slots=True)
class _Attachments:
    """The EBS volumes on one node."""

    pods: set[Pod] = field(default_factory=set)
    own_volumes: int = 0
    shared_claims: dict[str, int] = field(default_factory=dict)  # with the number of pods that mount each


class Kubelet:
    def __init__(self, cluster: Cluster, hardware: Hardware) -> None:
        self._cluster = cluster
        self._hardware = hardware
        self._startup_s = cluster.settings.nodes.pod_startup_s
        self._starting: dict[float, list[Pod]] = {}
        self._unattached: dict[Instance, dict[Pod, None]] = {}  # oldest first
        self._attachments: dict[Instance, _Attachments] = {}
        self._nodes_by_claim: dict[str, int] = {}  # how many have each shared PersistentVolumeClaim attached
        self._to_check: dict[Instance, None] = {}
        self._attaching = Alarm(cluster.clock, Turn.KUBELET, self._attach_waiting)
        self._addresses = Addresses(cluster)
        self._addresses.granted.listen(self._begin_starting)
        cluster.pod_bound.listen(self._on_bound)
        cluster.pod_left.listen(self._on_left)
        cluster.node_terminated.listen(self._on_terminated)

    def _on_bound(self, pod: Pod, instance: Instance, shape: Shape) -> None:
        if shape.volumes:
            self._unattached.setdefault(instance, {})[pod] = None
            self._check(instance)
        else:
            self._connect(pod, instance)

    def _on_left(self, pod: Pod, instance: Instance, _: Shape) -> None:
        if instance in self._attachments and pod in self._attachments[instance].pods:
            self._detach(pod, self._attachments[instance])
        # Even a pod without volumes can take an ENI with it.
        if instance in self._unattached:
            self._check(instance)

    def _on_terminated(self, instance: Instance) -> None:
        self._attachments.pop(instance, None)

    def _check(self, instance: Instance) -> None:
        self._to_check[instance] = None
        self._attaching.soon()

    def _begin_starting(self, pod: Pod) -> None:
        clock, pods = self._cluster.clock, self._cluster.pods
        due_s = clock.now_s + max(self._startup_s, pods.ready_after_s[pods.shape[pod]])
        if due_s not in self._starting:
            self._starting[due_s] = []
            clock.at(due_s, Turn.KUBELET, self._start_due)
        self._starting[due_s].append(pod)

    def _start_due(self) -> None:
        cluster = self._cluster
        for pod in self._starting.pop(cluster.clock.now_s):
            if cluster.pods.ending_s[pod] == inf:
                cluster.start(pod)

    def _attach_waiting(self) -> None:
        instances, self._to_check = self._to_check, {}
        for instance in instances:
            slots = self._hardware.true_volume_slots(instance, self._pods_with_ip(instance))
            for pod in self._unattached.pop(instance, ()):
                if pod not in instance.residents:
                    continue
                if self._attach(pod, self._attachments.setdefault(instance, _Attachments()), slots):
                    self._connect(pod, instance)
                    continue
                self._unattached.setdefault(instance, {})[pod] = None
                self._mark_stuck(pod)

    def _connect(self, pod: Pod, instance: Instance) -> None:
        if self._addresses.request(pod, instance):
            self._begin_starting(pod)
        else:
            self._mark_stuck(pod)

    def _mark_stuck(self, pod: Pod) -> None:
        cluster = self._cluster
        if cluster.pods.stuck_s[pod] == inf:
            cluster.pods.stuck_s[pod] = cluster.clock.now_s
            cluster.touch()

    def _pods_with_ip(self, instance: Instance) -> int:
        others = (*instance.daemons, *map(self._cluster.pods.shape_of, instance.terminating))
        residents = sum(count for shape, count in instance.pods.items() if not shape.template.host_network)
        return residents + sum(not shape.template.host_network for shape in others)

    def _attach(self, pod: Pod, attached: _Attachments, slots: int) -> bool:
        """Attaches all of the pod's volumes, or none, and says which it did."""
        own_volumes, claims = self._volumes_of(pod)
        new_claims = [claim for claim in claims if claim not in attached.shared_claims]
        wanted = own_volumes + len(new_claims)
        if wanted and attached.own_volumes + len(attached.shared_claims) + wanted > slots:
            return False
        if any(claim in self._nodes_by_claim and not self._attaches_to_many(claim) for claim in new_claims):
            return False
        attached.pods.add(pod)
        attached.own_volumes += own_volumes
        for claim in claims:
            adjust(attached.shared_claims, claim, 1)
        for claim in new_claims:
            adjust(self._nodes_by_claim, claim, 1)
        return True

    def _detach(self, pod: Pod, attached: _Attachments) -> None:
        own_volumes, claims = self._volumes_of(pod)
        attached.pods.remove(pod)
        attached.own_volumes -= own_volumes
        for claim in claims:
            adjust(attached.shared_claims, claim, -1)
            if claim not in attached.shared_claims:
                adjust(self._nodes_by_claim, claim, -1)
                for instance in self._unattached:
                    self._check(instance)

    def _volumes_of(self, pod: Pod) -> tuple[int, tuple[str, ...]]:
        """How many volumes the pod has of its own, and the PersistentVolumeClaims that it shares."""
        shape = self._cluster.pods.shape_of(pod)
        return sum(not v.shared_claim for v in shape.volumes), self._cluster.fleet.rulebook[shape].shared_claims

    def _attaches_to_many(self, shared_claim: str) -> bool:
        return any(
            f"{claim.namespace}/{claim.name}" == shared_claim and claim.spec.mounts_on_many_nodes
            for claim in self._cluster.scenario.volume_claims
        )
