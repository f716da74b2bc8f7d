"""ReplicaSets that no Deployment owns."""

from collections.abc import Sequence

from dryfit.model.running import RunningPod
from dryfit.model.workloads import Workload
from dryfit.simulation.pods import Ending
from dryfit.simulation.workloads.controller import Controller, PodSet
from dryfit.simulation.workloads.manager import Manager, Order, Revision


class ReplicaSet(Controller):
    def __init__(self, manager: Manager, key: str, workload: Workload) -> None:
        super().__init__(manager, key, workload)
        self._pods = PodSet(self, Revision(manager, key, workload))

    def adopt(self, pods: Sequence[RunningPod]) -> None:
        self._pods.adopt(pods)
        self.wake()

    def update(self, workload: Workload) -> None:
        """A new template reaches only the pods that are created later."""
        if workload.template != self.workload.template:
            self._pods.revision = Revision(self.manager, self.key, workload)
            self.wake()
        self.workload = workload

    def sync(self) -> list[Order]:
        self._pods.replicas = self.replicas
        return self._pods.reconcile(Ending.SCALED_DOWN)
