"""The pods that do not run, by workload, each with its reasons."""

from dataclasses import dataclass

from dryfit.advice.reasons import Explanation, Shortfall, counts_workloads, explain
from dryfit.advice.wording import counted
from dryfit.model.refusals import Cause, Refusal
from dryfit.model.state import State


@dataclass(frozen=True, slots=True)
class Blocked:
    """The pods of one workload that do not run and share a status, and why."""

    workload: str
    status: str  # "refused": never created; "pending": created, with no node
    pods: int
    desired: int
    reasons: tuple[tuple[Refusal, Explanation], ...]

    @property
    def headline(self) -> str:
        return f"{self.workload}: {self.pods:,} of {counted(self.desired, 'pod')} {self.status}"


def blocked_workloads(state: State) -> list[Blocked]:
    """Those with the most pods first."""
    shortfalls = _shortfalls(state)
    found = []
    for key, workload in state.workloads.items():
        for status, pods in (("refused", workload.not_created), ("pending", workload.pending)):
            if pods:
                refusals = (r for r in workload.refusals if (r.stage == "admission") == (status == "refused"))
                reasons = tuple((r, explain(r, shortfalls.get(_account(r)))) for r in refusals)
                found.append(Blocked(key, status, pods, workload.desired, reasons))
    return sorted(found, key=lambda blocked: (-blocked.pods, blocked.workload))


def _account(r: Refusal) -> tuple[str, str, str]:
    return r.workload.partition("/")[0], r.name, r.key


def _shortfalls(state: State) -> dict[tuple[str, str, str], Shortfall]:
    shortfalls: dict[tuple[str, str, str], Shortfall] = {}
    for workload in state.workloads.values():
        for r in workload.refusals:
            if r.cause is Cause.QUOTA_EXCEEDED:
                pods, amount = shortfalls.get(_account(r), Shortfall())
                units = 1 if counts_workloads(r.key) else workload.not_created
                shortfalls[_account(r)] = Shortfall(pods + workload.not_created, amount + units * (r.needed or 0))
    return shortfalls
