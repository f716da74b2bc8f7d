"""Admission of a whole scenario at once."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass

from dryfit.admission.charges import Exact
from dryfit.admission.gate import Gate, Prepared
from dryfit.admission.ledger import Account, QuotaUsage
from dryfit.model.refusals import Refusal
from dryfit.model.scenario import Scenario
from dryfit.model.shapes import Shape
from dryfit.model.workloads import Workload


@dataclass(frozen=True, slots=True)
class Admitted:
    key: str
    workload: Workload
    shape: Shape
    desired: int
    created: int
    refusal: Refusal | None  # why the rest were not created


@dataclass(frozen=True, slots=True)
class Admission:
    workloads: list[Admitted]
    daemons: list[Shape]  # not charged to quotas: their number depends on the nodes
    usage: list[QuotaUsage]


@dataclass(slots=True)
class _Applicant:
    prepared: Prepared
    waiting: int


def admit_all(scenario: Scenario) -> Admission:
    """Workloads that compete for a short quota take turns, a pod each, in the order of their names."""
    gate = Gate(scenario)
    applicants = {
        key: _Applicant(gate.prepare(key, workload), workload.replicas)
        for key, workload in scenario.workloads_by_key.items()
    }
    daemons = [gate.prepare(f"{daemon.namespace}/{daemon.name}", daemon).shape for daemon in scenario.daemon_sets]
    by_namespace = defaultdict(list)
    for applicant in applicants.values():
        by_namespace[applicant.prepared.shape.namespace].append(applicant)
    for rivals in by_namespace.values():
        _take_turns(gate, rivals)
    workloads = []
    for key, workload in scenario.workloads_by_key.items():
        prepared, waiting = applicants[key].prepared, applicants[key].waiting
        refusal = gate.headroom(prepared).refusal if waiting else None
        workloads.append(
            Admitted(key, workload, prepared.shape, workload.replicas, workload.replicas - waiting, refusal)
        )
    return Admission(workloads, daemons, gate.usage())


def _take_turns(gate: Gate, rivals: list[_Applicant]) -> None:
    """Grants every round that all can complete in one step, then plays the round in which someone drops out."""
    while rivals:
        rounds = _full_rounds(gate, rivals) or 1
        still_in = []
        for rival in rivals:
            admitted, refusal = gate.admit(rival.prepared, min(rounds, rival.waiting))
            rival.waiting -= admitted
            if rival.waiting and not refusal:
                still_in.append(rival)
        rivals = still_in


def _full_rounds(gate: Gate, rivals: list[_Applicant]) -> int:
    demands: defaultdict[Account, list[tuple[Exact, int]]] = defaultdict(list)
    for rival in rivals:
        for account, amount in gate.bill(rival.prepared).amounts.items():
            demands[account].append((amount, rival.waiting))

    def overdraws(rounds: int) -> bool:
        return any(
            sum(amount * min(rounds, waiting) for amount, waiting in demand) > account.left
            for account, demand in demands.items()
        )

    most = max(rival.waiting for rival in rivals)
    return bisect_left(range(1, most + 1), True, key=overdraws) if overdraws(most) else most
