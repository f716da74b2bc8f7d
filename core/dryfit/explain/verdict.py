"""The one verdict, at the top of the dashboard and of every command."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any, Literal

from dryfit.analysis.backtest.comparing import history_of
from dryfit.analysis.downtime import downtimes
from dryfit.analysis.idle_events import idle_events
from dryfit.analysis.quotas.refused import daemon_pod_counts, lasting_refusals
from dryfit.catalog.node_groups import starting_nodes
from dryfit.catalog.unmatched import unmatched_events
from dryfit.findings.registry import findings
from dryfit.model.node_groups import node_group_of
from dryfit.model.running import UNMANAGED
from dryfit.model.scenario import Scenario
from dryfit.model.settings import Demand, Drain, Scale
from dryfit.model.wall_clock import clock_time
from dryfit.model.wording import capitalised, counted, dollar_range, dollars, elapsed, listed, roughly
from dryfit.simulation import Run
from dryfit.simulation.journal import Happening
from dryfit.simulation.plan import Settled
from dryfit.simulation.results.summary import PodCounts
from dryfit.whatif.backtesting import NO_NODES, can_backtest, known_backtest, remembered_backtest

Tone = Literal["error", "warning", "neutral", "good"]
_TONES: tuple[Tone, ...] = ("error", "warning", "neutral", "good")  # the gravest first
_MAX_IDLE_EVENTS = 3
_NO_DAEMON_SET = "The input has no DaemonSet. To count the pods that EKS runs on every node,"
_ADDONS = "addons: [vpc-cni, kube-proxy]"
CHANGED_MANIFESTS = (
    "The back-test is left out, because you have changed the manifests and the history shows the cluster without "
    "your changes."
)
_ADDONS_ELSEWHERE = "They belong to EKS's add-ons, and probably run on a node group that the input does not show."


@dataclass(frozen=True)
class Verdict:
    """`good` only if the input was understood, and no pod was down beyond a normal start at any time of the run."""

    tone: Tone
    headline: str  # what is not counted, or else the gravest fact
    details: tuple[str, ...]  # the other facts, then the nodes and their cost

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"details": list(self.details)}


def verdict_of(plan: Settled, whole_run: Run | None = None, *, with_backtest: bool = True) -> Verdict:
    """Without the scenario's whole run, the verdict covers the start, unless the plan's run is the whole."""
    run = plan.run if plan.is_whole_run else whole_run
    is_off, backtest = _backtest(plan, run) if with_backtest else (False, [])
    far_off: list[tuple[Tone, str]] = [("warning", backtest.pop(0))] if is_off else []
    others = sorted([*far_off, *_input_facts(plan), *_run_facts(plan, run)], key=lambda fact: _TONES.index(fact[0]))
    facts = [*_not_counted(plan), *others]
    headline, *rest = (sentence for _, sentence in facts)
    offer = [_addons_offer(plan)] if plan.state.nodes and not plan.scenario.daemon_sets else []
    details = (*rest, *backtest, *_figures(plan, run), *offer)
    return Verdict(min((tone for tone, _ in facts), key=_TONES.index), headline, details)


def _addons_offer(plan: Settled) -> str:
    if plan.scenario.settings.source.line:
        return f"{_NO_DAEMON_SET} put this in the Scenario's spec: {_ADDONS}"
    document = f"{{apiVersion: dryfit/v1, kind: Scenario, metadata: {{name: eks}}, spec: {{{_ADDONS}}}}}"
    return f"{_NO_DAEMON_SET} add a --- line to your YAML, and below it: {document}"


def verdict_of_changed(plan: Settled, whole_run: Run | None = None) -> Verdict:
    """For manifests that were changed on purpose: a difference from the history is then no error of the prediction."""
    found = verdict_of(plan, whole_run, with_backtest=False)
    return replace(found, details=(*found.details, CHANGED_MANIFESTS)) if can_backtest(plan.scenario) else found


def _backtest(plan: Settled, run: Run | None) -> tuple[bool, list[str]]:
    """Whether the prediction is far off the scenario's history, and the sentences that say how far."""
    if history_of(plan.scenario) is None:
        return False, []
    if not can_backtest(plan.scenario):
        return False, [NO_NODES]
    if (found := known_backtest(run) if run else remembered_backtest(plan.run)) is None:
        return False, []
    return not found.is_close, [found.headline]


def _not_counted(plan: Settled) -> Iterator[tuple[Tone, str]]:
    if left_out := Counter(each.not_counted for each in plan.scenario.not_counted):
        kinds = listed([counted(count, kind, _plural(kind)) for kind, count in left_out.most_common()], 3)
        yield "warning", f"{counted(plan.totals.pods_desired, 'pod')} counted; {kinds} not counted."


def _plural(kind: str) -> str:
    return f"{kind} objects" if kind.endswith(("s", "y", "x", "h")) else f"{kind}s"


def _input_facts(plan: Settled) -> Iterator[tuple[Tone, str]]:
    unmatched = unmatched_events(plan.scenario, plan.run.catalog)
    problems = [each for each in plan.warnings if each not in unmatched]
    if rejected := list(dict.fromkeys(each.object or each.file for each in plan.scenario.rejections)):
        yield "error", f"The API server would reject {listed(rejected, 3)}, so these figures may be wrong."
    if unmatched:
        yield "warning", f"An event is not tested as written: {unmatched[0].cause}."
    if others := [each for each in problems if not (each.is_rejected or each.not_counted)]:
        first = ": ".join(filter(None, (others[0].object or others[0].file, others[0].field, others[0].cause)))
        yield "warning", f"The input has {counted(len(others), 'warning')}, so these figures may be wrong."
        yield "warning", f"{'The first' if others[1:] else 'It'} reads “{first}”."
    if idle := _idle_workloads(plan.scenario):
        has, it = ("has", "it") if len(idle) == 1 else ("have", "them")
        yield (
            "neutral",
            f"{listed(idle, 3)} {has} no pods until there is load. To count those, give {it} replicas under demand in "
            "the Scenario.",
        )


def _idle_workloads(scenario: Scenario) -> list[str]:
    """The keys of those that an operator scales from zero, and to which the Scenario gives no load."""
    settings = scenario.settings
    loaded = {each.workload for each in (*settings.demand, *settings.events) if isinstance(each, Demand | Scale)}
    idle = (key for key, each in scenario.workloads_by_key.items() if each.min_replicas == each.replicas == 0)
    return [key for key in idle if key not in loaded]


def _run_facts(plan: Settled, run: Run | None) -> Iterator[tuple[Tone, str]]:
    """At least one."""
    start, are_elsewhere = plan.totals, _only_addons_lack_nodes(plan, run)
    grave: Tone = "warning" if plan.scenario.lacks_node_pools or are_elsewhere else "error"
    is_overcome = run is not None and not run.totals.pods_not_running and not plan.outlasts(run)
    if start.pods_not_running:
        yield "warning" if is_overcome else grave, f"{_missing(start)}{'' if plan.is_whole_run else ' at the start'}."
        if are_elsewhere:
            yield "warning", _ADDONS_ELSEWHERE
    if plan.settled_s is None:
        yield "warning", "The cluster never settles: Karpenter keeps launching or removing nodes."
    if run and not unmatched_events(plan.scenario, run.catalog):
        yield from (("neutral", sentence) for sentence in islice(idle_events(run), _MAX_IDLE_EVENTS))
    if run is None:
        yield from _start_facts(plan)
    elif missing := run.totals.pods_not_running:
        if not (plan.is_whole_run and missing == start.pods_not_running):
            yield grave, f"{_missing(run.totals)} at the end of the run."
    elif is_overcome or not start.pods_not_running:
        yield from _facts_of_running_cluster(plan, run)


def _start_facts(plan: Settled) -> Iterator[tuple[Tone, str]]:
    for key, count in daemon_pod_counts(plan.run, plan.at_s).items():
        if count.missing:
            yield "error", f"The API server refuses {counted(count.missing, 'pod')} of DaemonSet {key} at the start."
    if not plan.totals.pods_not_running:
        yield "neutral", f"{_running(plan.totals.pods_desired)} at the start."


def _facts_of_running_cluster(plan: Settled, run: Run) -> Iterator[tuple[Tone, str]]:
    """Of a run that ends with every pod running."""
    for each in findings(run, ["cronjob-will-not-run"]):
        yield "error" if each.severity == "error" else "warning", f"{each.object} will lack pods when it is next due."
    troubles = [*_downtime(run), *_unfollowed_demand(run)]
    yield from (("warning", sentence) for sentence in troubles)
    if errors := sum(each.severity == "error" and each.code != "invalid-manifest" for each in findings(run)):
        yield "error", f"The simulation finds {counted(errors, 'error')}."
    elif not len(run.pods):
        advice = "" if _idle_workloads(plan.scenario) else ": add a workload, such as a Deployment"
        yield "neutral", f"There is no pod to run{advice}."
    elif (starting := run.totals.pods_starting) and plan.outlasts(run):
        yield "neutral", f"The run ends after {elapsed(run.end_s)}, with {counted(starting, 'pod')} still starting."
    elif not troubles:
        whole = (
            f"{_running(plan.totals.pods_desired)}." if plan.is_whole_run else "All pods run throughout the simulation."
        )
        yield "good", whole


def _only_addons_lack_nodes(plan: Settled, run: Run | None) -> bool:
    scenario = plan.scenario
    if not (keys := [key for key, each in scenario.workloads_by_key.items() if scenario.may_run_elsewhere(each)]):
        return False
    moments = [(plan.totals.pods_not_running, plan.state), *([(run.totals.pods_not_running, run.final)] if run else [])]
    return all(
        not_running == sum(each.unschedulable for key, each in state.workloads.items() if key in keys)
        for not_running, state in moments
    )


def _downtime(run: Run) -> Iterator[str]:
    """How pods were down in a run that ends with all of them running."""
    if late := [down.length_s for down in downtimes(run) if down.symptom == "late"]:
        yield f"{counted(len(late), 'pod')} waited longer than a node takes to start, for up to {roughly(max(late))}."
    if keys := sorted({down.shape.workload for down in downtimes(run) if down.symptom == "no ready pod"}):
        yield f"{listed(keys, 3)} had no ready pod for a while."
    if forced := sum(each.pods for each in findings(run, ["grace-period-overrides"])):
        yield f"terminationGracePeriod deleted {counted(forced, 'protected pod')}."
    if failed := sorted({entry.object for entry in run.journal.entries if entry.kind is Happening.JOB_FAILED}):
        yield f"{listed(failed, 3)} failed: more pods were disrupted than the Job's backoffLimit or policy allows."
    if refused := [each for each in lasting_refusals(run) if each.missing]:
        worst = max(refused, key=lambda each: each.missing)
        yield (
            f"The API server refused {counted(worst.missing, 'pod')} of {worst.refusal.workload} "
            f"between {clock_time(run.scenario, worst.from_s)} and {clock_time(run.scenario, worst.until_s)}."
        )
    if run.totals.pods_lost:
        yield f"{counted(run.totals.pods_lost, 'pod')} went down with a node that was lost."


def _unfollowed_demand(run: Run) -> Iterator[str]:
    demanded = (demand.workload for demand in run.scenario.settings.demand)
    if keys := [key for key in demanded if key in run.journal.autoscaler_faults]:
        whose = "autoscalers" if keys[1:] else "autoscaler"
        yield f"The {whose} of {listed(keys, 3)} cannot follow the demand."


def _missing(counts: PodCounts) -> str:
    verb = "does" if counts.pods_not_running == 1 else "do"
    # A rollout's surge pods are beyond those desired.
    pods = max(counts.pods_desired, counts.pods_running + counts.pods_not_running)
    if pods == 1:
        return "The only pod does not run"
    return f"{counts.pods_not_running:,} of {counted(pods, 'pod')} {verb} not run"


def _running(pods: int) -> str:
    return {0: "No workload has any replicas", 1: "The only pod runs", 2: "Both pods run"}.get(
        pods, f"All {pods:,} pods run"
    )


def _node_changes(plan: Settled) -> Iterator[str]:
    """What becomes of the nodes that the cluster starts with. Draining a node group is not Karpenter's doing."""
    scenario, launched = plan.scenario, plan.state.launched
    now, drained = scenario.starting_node_count, scenario.settings.drained(0)
    yield f"The cluster has {counted(now, 'node')} now."
    drains: dict[float, list[str]] = {}
    events = [e for e in scenario.settings.events if isinstance(e, Drain) and e.at_s <= scenario.settings.duration_s]
    for name in sorted({name for event in events for name in event.node_groups}):
        drains.setdefault(min(event.at_s for event in events if name in event.node_groups), []).append(name)
    for at_s, names in sorted(drains.items()):
        groups = f"groups {listed(names, 3)} are" if names[1:] else f"group {names[0]} is"
        yield f"The node {groups} drained at {clock_time(scenario, at_s) if at_s else 'the start'}."
    staying = {node.name for node in plan.state.nodes}
    started = starting_nodes(scenario, plan.run.catalog) if drained else ()
    gone = sum(node_group_of(node.labels) in drained and node.name not in staying for node in started)
    changes = (("launch", launched), ("remove", now + launched - gone - plan.totals.nodes))
    would = listed([f"{verb} {count:,}" for verb, count in changes if count])
    if any(at_s > 0 for at_s in drains):
        yield f"Karpenter would {would or 'launch none'} at first."
    else:
        has_own = any(node.pool != UNMANAGED for node in scenario.running.nodes)
        yield f"Karpenter would {would or ('keep them all' if has_own and not drains else 'launch none')}."


def _figures(plan: Settled, run: Run | None) -> Iterator[str]:
    start, now = plan.totals, plan.scenario.starting_node_count
    if now:
        yield " ".join(_node_changes(plan))
    cost = dollar_range(start.usd_per_month, start.max_usd_per_month)
    pods = counted(start.pods_running, "pod runs", "pods run")
    figures = f"{pods} on {counted(start.nodes, 'node')}, for an estimated {cost} a month."
    if plan.is_whole_run and dollars(start.usd_per_month) == dollars(plan.run.totals.usd_per_month):
        yield capitalised(f"then {figures}" if now else figures)
        return
    if plan.is_whole_run:
        yield f"Once the cluster has settled, {figures}"
    else:
        is_reached = not run or start.nodes <= run.totals.peak_nodes
        yield f"{'At the start' if is_reached else 'If the starting demand lasted'}, {figures}"
    if run:
        yield (
            f"Over the run ({elapsed(run.end_s)}), the cluster peaks at {counted(run.totals.peak_nodes, 'node')} and "
            f"costs an estimated {dollars(run.totals.usd_per_month)} a month."
        )
