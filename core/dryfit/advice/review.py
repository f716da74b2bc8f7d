"""What is wrong with a run."""

from collections.abc import Collection

from dryfit.advice.checks import checks_by_code
from dryfit.advice.finding import SEVERITIES, Check, Finding
from dryfit.advice.run_memory import once_for
from dryfit.simulation import Run


def findings(run: Run, codes: Collection[str] | None = None) -> list[Finding]:
    """All of them or those with the given codes, by pods affected, then dollars."""
    checks = {id(check): check for code, check in checks_by_code().items() if codes is None or code in codes}
    found = (each for check in checks.values() for each in _found_by(check, run) if codes is None or each.code in codes)
    return sorted(found, key=lambda f: (-f.pods, -f.usd_per_month, SEVERITIES.index(f.severity), f.code, f.object))


def _found_by(check: Check, run: Run) -> tuple[Finding, ...]:
    return once_for(run, check.find, lambda: tuple(check.find(run)))
