"""Why a workload's pods do not run, and the smallest change that would let them."""

from dataclasses import replace

from dryfit.admission.gate import Gate, Prepared
from dryfit.advice import tables
from dryfit.advice.blocked import blocked_workloads
from dryfit.advice.funnel import funnel_of
from dryfit.advice.nearest_miss import nearest_misses
from dryfit.advice.reasons import explain
from dryfit.advice.stranded import workload_of
from dryfit.advice.why.answer import Answer, Evidence
from dryfit.advice.wording import counted, elapsed, listed
from dryfit.model.refusals import Refusal
from dryfit.model.scenario import Scenario
from dryfit.model.shapes import Shape
from dryfit.model.workloads import Workload
from dryfit.packing.supply import PoolSupply, Supply
from dryfit.simulation import Run
from dryfit.simulation.restore import moment_of

_MOST_CHANGES = 3


def prepared_in(scenario: Scenario, run: Run, key: str) -> tuple[Gate, Workload, Prepared]:
    """The workload's next pod under `scenario`, which is the run's at some moment."""
    latest = workload_of(run, key)
    identity = latest.namespace, latest.kind, latest.name
    workload = next(w for w in scenario.workloads if (w.namespace, w.kind, w.name) == identity)
    gate = Gate(scenario)
    return gate, workload, gate.prepare(key, workload)


def why_not_running(run: Run, time_s: float, key: str) -> Answer:
    state, when = run.at(time_s), f"At {elapsed(time_s)}"
    own, blocked = state.workloads[key], [each for each in blocked_workloads(state) if each.workload == key]
    if not blocked:
        hosts = [node for node in state.nodes if key in node.pods]
        running = f"it has {counted(own.running, 'pod')} on {counted(len(hosts), 'node')}, and none waits"
        return Answer(f"Is {key} running?", f"{when} {running if own.running else 'it wants no pod'}.")
    # Pods that something refuses matter more than those that wait their turn.
    first = min(blocked, key=lambda each: not each.reasons and each.status != "stuck")
    counts = listed([f"{each.pods:,} {each.status}" for each in blocked])
    opening = f"{when} it runs {own.running:,} of {counted(own.desired, 'pod')}, with {counts}."
    cause, remedy = first.explanations[0]
    rows = ((each.status, each.pods, *said) for each in blocked for said in each.explanations)
    table = tables.frame({"status": str, "pods": int, "reason": str, "what_to_change": str}, rows)
    reasons = Evidence("why-reasons", "Reasons", table, ("reason", "what_to_change"))
    answer = Answer(f"Why is {key} not running?", f"{opening} {cause}", remedy, (reasons,), is_trouble=True)
    if not own.pending:
        return answer

    cluster, beliefs, _ = moment_of(run, time_s)
    shape = next(shape for shape in cluster.pending if shape.workload == key)
    refusals = {refusal.name: refusal for refusal in own.refusals if refusal.stage != "admission"}
    if not refusals:
        booting = [i for i in run.instances if i.launched_s <= time_s < min(i.ready_s, i.terminated_s)]
        coming = [i.name for i in booting if any(planned.workload == key for planned in i.planned_pods)]
        starting = f" Starting for them: {listed(coming)}." if coming else ""
        return replace(answer, sentence=answer.sentence + starting)
    supply = beliefs.supply
    funnels = (_funnel(supply, pool, shape, refusals.get(pool.name), n) for n, pool in enumerate(supply.pools, 1))
    answer = replace(answer, evidence=(*funnels, reasons))
    misses = nearest_misses(supply, prepared_in(cluster.scenario, run, key)[1], shape)
    if not misses or first.status != "pending":
        return answer
    nearest = misses[0]
    if nearest.pool in refusals:
        cause, remedy = explain(refusals[nearest.pool])
    # A pool that needs no such change refuses for its limits, its minValues or other pods: the refusal's remedy holds.
    if nearest.changes:
        remedy = f"The smallest change: {nearest.words}. Then {nearest.instance_type} in NodePool {nearest.pool} fits."
    changes = tuple(miss for miss in misses if miss.changes)[:_MOST_CHANGES]
    return replace(answer, sentence=f"{opening} {cause}", remedy=remedy, changes=changes)


def _funnel(supply: Supply, pool: PoolSupply, shape: Shape, refusal: Refusal | None, position: int) -> Evidence:
    """Down to the first step that leaves none. Where every step leaves some, the packer's refusal is the last."""
    steps = funnel_of(pool, supply.catalog, shape).step_table()
    emptying = steps.index[(steps["types_left"] == 0) & (steps["group"] == "")]
    if len(emptying):
        steps = steps.iloc[: emptying[0] + 1]
    elif refusal:
        rule = f"{refusal.cause.replace('-', ' ').capitalize()} {refusal.key}".strip()
        steps.loc[len(steps)] = ["cluster", "", rule, steps["types_left"].iloc[-1], 0]
    return Evidence(f"why-funnel-{position}", f"NodePool {pool.name}", steps, chart="funnel")
