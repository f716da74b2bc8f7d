"""What is wrong with a run, and the changes that a second run shows to cure it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Self

from dryfit.advice.checks import checks_by_code
from dryfit.advice.finding import SEVERITIES, Finding, Proposal
from dryfit.formats.editing import Patch, patch_scenario, patch_yaml
from dryfit.model.problems import InputError
from dryfit.model.state import HOURS_PER_MONTH
from dryfit.simulation import Run, simulate


@dataclass(frozen=True)
class Outcome:
    """Pods are counted at the end of the run."""

    pods_running: int
    pods_not_running: int
    usd_per_month: float  # the whole bill; an estimate
    launches: int
    peak_nodes: int

    @classmethod
    def of(cls, run: Run) -> Self:
        workloads, totals = run.at(run.end_s).workloads.values(), run.totals
        return cls(
            pods_running=sum(workload.running for workload in workloads),
            pods_not_running=sum(w.pending + w.not_created + w.stuck for w in workloads),
            usd_per_month=totals.cost_usd * HOURS_PER_MONTH * 3600 / run.end_s,
            launches=totals.launches,
            peak_nodes=totals.peak_nodes,
        )


@dataclass(frozen=True)
class Fix:
    title: str
    note: str
    patches: tuple[Patch, ...]
    yaml: str  # to apply to the cluster
    before: Outcome
    after: Outcome


def findings(run: Run, codes: Collection[str] | None = None) -> list[Finding]:
    """All of them or those with the given codes, by pods affected, then dollars."""
    checks = {id(check): check for code, check in checks_by_code().items() if codes is None or code in codes}
    found = (each for check in checks.values() for each in check.find(run) if codes is None or each.code in codes)
    return sorted(found, key=lambda f: (-f.pods, -f.usd_per_month, SEVERITIES.index(f.severity), f.code, f.object))


def fixes(finding: Finding, *, cancelled: Callable[[], bool] | None = None) -> list[Fix]:
    """Simulates each proposal, and keeps those that end the finding without stopping pods or causing an error."""
    run = finding.run
    proposals = list(checks_by_code()[finding.code].propose(finding))
    known = {(other.code, other.object) for other in findings(run) if other.severity == "error"} if proposals else set()
    tried = (_verify(finding, proposal, known, cancelled) for proposal in proposals if not (cancelled and cancelled()))
    return list(filter(None, tried))


def _verify(
    finding: Finding, proposal: Proposal, known_errors: set[tuple[str, str]], cancelled: Callable[[], bool] | None
) -> Fix | None:
    run = finding.run
    try:
        rerun = simulate(patch_scenario(run.scenario, proposal.patches), run.catalog, cancelled=cancelled)
    except InputError:
        return None
    if rerun.was_cancelled:
        return None
    for other in findings(rerun):
        identity = other.code, other.object
        if identity == (finding.code, finding.object) or (other.severity == "error" and identity not in known_errors):
            return None
    before, after = Outcome.of(run), Outcome.of(rerun)
    if after.pods_not_running > before.pods_not_running:
        return None
    return Fix(
        proposal.title, proposal.note, proposal.patches, patch_yaml(run.scenario, proposal.patches), before, after
    )
