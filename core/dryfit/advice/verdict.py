"""A plan in one sentence."""

from dryfit.advice.totals import Totals
from dryfit.advice.wording import counted, dollar_range


def verdict(totals: Totals) -> str:
    if not totals.pods_desired:
        return "There is no pod to run: add a workload, such as a Deployment."
    missing = totals.pods_desired - totals.pods_running
    if missing:
        pods = f"{missing:,} of {counted(totals.pods_desired, 'pod')} will not run"
    else:
        pods = f"All {totals.pods_desired:,} pods run" if totals.pods_desired > 1 else "The one pod runs"
    if not totals.nodes:
        return f"{pods}, and no node is launched."
    cost = dollar_range(totals.usd_per_month, totals.max_usd_per_month)
    return f"{pods}. Karpenter launches {counted(totals.nodes, 'node')}, for an estimated {cost} a month."
