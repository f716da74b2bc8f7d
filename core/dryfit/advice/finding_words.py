"""A finding's stakes and a fix's effect, in the words that pages and reports share."""

from typing import NamedTuple

from dryfit.advice.finding import Finding
from dryfit.advice.fixing import Fix, Outcome, Trials
from dryfit.advice.wording import counted, dollars


class Measure(NamedTuple):
    label: str
    before: str
    after: str

    @property
    def change(self) -> str:
        return f"{self.before} (same)" if self.before == self.after else f"{self.before} → {self.after}"


def stakes(finding: Finding) -> str:
    """`6 pods, about $120 a month`; empty if neither is at stake."""
    pods = counted(finding.pods, "pod") if finding.pods else ""
    cost = f"about {dollars(finding.usd_per_month)} a month" if finding.usd_per_month else ""
    return ", ".join(filter(None, (pods, cost)))


def place(finding: Finding) -> str:
    """`pools.yaml:12`; empty if no manifest is at fault."""
    source = finding.source
    return f"{source.file}:{source.line}" if source.line else source.file


def why_no_fix(tried: Trials) -> str:
    return "No change that dryfit tried helps." if tried.rejected else "dryfit has no change to try for this."


def measures(fix: Fix) -> list[Measure]:
    before, after = _figures(fix.before), _figures(fix.after)
    return [Measure(label, before[label], after[label]) for label in before]


def effect(fix: Fix) -> str:
    return "; ".join(f"{measure.label}: {measure.change}" for measure in measures(fix))


def _figures(outcome: Outcome) -> dict[str, str]:
    return {
        "Pods running": f"{outcome.pods_running:,} of {outcome.pods_running + outcome.pods_not_running:,}",
        "Estimated monthly cost": dollars(outcome.usd_per_month),
        "Launches": f"{outcome.launches:,}",
    }
