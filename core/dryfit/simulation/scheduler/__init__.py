"""kube-scheduler with Kubernetes 1.34's default profile. It acts on what is real, and knows no plan of Karpenter's."""

from dryfit.simulation.scheduler.loop import Scheduler

__all__ = ["Scheduler"]
