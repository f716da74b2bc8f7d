"""The workloads' controllers, and the script that scales and changes them."""

from dryfit.simulation.workloads.script import Workloads

__all__ = ["Workloads"]
