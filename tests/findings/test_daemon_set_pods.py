"""DaemonSet pods under quotas and in the way of disruption, and what is said of a PodDisruptionBudget that blocks."""

import json
from math import inf

import pytest

import dryfit
from dryfit.analysis.disruption.staying import explain_blocker
from dryfit.analysis.quotas.usage import room_table
from dryfit.explain.verdict import verdict_of
from dryfit.findings.fixing import fixes
from dryfit.findings.registry import findings
from dryfit.manifests.edit.editing import patch_scenario
from dryfit.simulation.blockers import blockers_at
from dryfit.simulation.engine import Simulation
from dryfit.simulation.journal import Happening
from dryfit.simulation.plan import settle
from dryfit.store.stored_text import to_stored
from tests.builders import HOST, TYPE, manifest, one_of, pdb, pod_rule, pool, scenario, settings, spread, workload

POOL = pool(one_of(TYPE, "m5.large"))
AGENT = workload("agent", kind="DaemonSet", cpu="100m")


def run_of(*documents, events=(), duration="15m"):
    return dryfit.simulate(scenario(settings(duration=duration, events=list(events)), *documents))


def quota(**hard):
    return manifest("v1", "ResourceQuota", "team", spec={"hard": hard})


def scale(at, replicas):
    return {"at": at, "scale": {"workload": "web", "replicas": replicas}}


def used(run, at_s):
    [entry] = run.journal.quota_usage["default"].at(at_s, [])
    return entry.used


def cured(finding):
    [fix] = fixes(finding)
    rerun = dryfit.simulate(patch_scenario(finding.run.scenario, fix.patches))
    assert findings(rerun, [finding.code]) == []
    return fix, rerun


def test_a_quota_counts_a_pod_for_each_node_until_the_node_goes():
    run = run_of(POOL, quota(pods=10), AGENT, workload("web", 3), events=[scale("5m", 1)])
    assert [used(run, at_s) for at_s in (20, 200, 900)] == [3, 6, 2]


def test_a_full_quota_refuses_daemon_set_pods_and_the_fix_admits_them():
    run = run_of(POOL, quota(pods=4), AGENT, workload("web", 3))
    assert sorted(node.daemon_requested["pods"] for node in run.final.nodes) == [0, 0, 1]
    [finding] = findings(run)
    assert (finding.code, finding.severity, finding.pods) == ("quota-blocked", "error", 2)
    assert "2 of the 3 pods of default/agent" in finding.message
    assert room_table(run, 600).iloc[0].tolist() == ["default/agent", 3, 2, 0, "default/team", "pods"]
    fix, rerun = cured(finding)
    assert fix.title == "Raise pods to 7"  # 3 of each, and one of surge
    assert [node.daemon_requested["pods"] for node in rerun.final.nodes] == [1, 1, 1]


def test_the_verdict_on_the_start_names_refused_daemon_set_pods():
    plan = settle(scenario(settings(events=[scale("1h", 2)]), POOL, quota(pods=1), AGENT, workload("web")))
    assert verdict_of(plan).headline == "The API server refuses 1 pod of DaemonSet default/agent at the start."


def test_refused_pods_are_created_once_the_quota_is_raised():
    run = run_of(POOL, quota(pods=4), AGENT, workload("web", 3), events=[{"at": "3m", "apply": quota(pods=6)}])
    assert [node.daemon_requested["pods"] for node in run.final.nodes] == [1, 1, 1]
    assert [(each.code, each.severity) for each in findings(run)] == [("quota-blocked", "warning")]


def test_a_quota_that_comes_later_counts_the_pods_that_exist():
    run = run_of(POOL, AGENT, workload("web", 2), events=[{"at": "5m", "apply": quota(pods=1)}])
    assert used(run, 600) == 4
    assert findings(run) == []


def test_a_daemon_set_may_share_its_name_with_a_deployment():
    run = run_of(POOL, quota(pods=2), AGENT | {"metadata": {"name": "web"}}, workload("web", 2))
    [finding] = findings(run)
    assert "2 of the 2 pods of default/DaemonSet/web" in finding.message
    assert run.final.workloads["default/web"].running == 2


def test_a_limit_range_refuses_daemon_set_pods():
    limits = manifest("v1", "LimitRange", "team", spec={"limits": [{"type": "Container", "min": {"cpu": "200m"}}]})
    [finding] = findings(run_of(POOL, limits, AGENT, workload("web")))
    assert (finding.code, finding.object, finding.pods) == ("admission-refused", "DaemonSet default/agent", 1)
    cured(finding)


@pytest.mark.parametrize(("policy", "preemptions"), [("PreemptLowerPriority", 1), ("Never", 0)])
def test_a_late_daemon_set_preempts_as_its_class_allows(policy, preemptions):
    high = manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=10, preemptionPolicy=policy)
    late = {"at": "5m", "apply": workload("agent", kind="DaemonSet", cpu="300m", priorityClassName="high")}
    run = run_of(POOL, high, workload("web", 3, cpu="600m"), events=[late])
    assert (run.totals.preemptions, run.final.workloads["default/web"].running) == (preemptions, 3)
    assert [each.code for each in findings(run, ["daemonset-does-not-fit"])] == ["daemonset-does-not-fit"][preemptions:]
    slow = Simulation(run.scenario, run.catalog, skip_idle=False).run()
    assert slow.events.equals(run.events)


def test_a_preempted_daemon_set_pod_is_reported_and_returns_when_there_is_room():
    high = manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=10)
    agent, web = workload("agent", kind="DaemonSet", cpu="500m"), workload("web", cpu="900m", priorityClassName="high")
    [finding] = findings(run_of(POOL, high, agent, web, events=[scale("5m", 2)]))
    assert (finding.code, "preempted it" in finding.message) == ("daemonset-does-not-fit", True)
    run = run_of(POOL, high, agent, web, events=[scale("5m", 2), scale("10m", 1)])
    assert [run.at(at_s).nodes[0].daemon_requested["pods"] for at_s in (200, 400, 700)] == [1, 0, 1]


@pytest.mark.parametrize("rule", ["anti-affinity", "spread"])
def test_a_daemon_set_pod_is_not_preempted_in_place_of_the_pod_that_is_in_the_way(rule, catalog):
    high = manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=10)
    agent = workload("db", kind="DaemonSet", cpu="100m") | {"metadata": {"name": "agent"}}
    apart = {
        "anti-affinity": {"affinity": pod_rule("podAntiAffinity", "db", HOST)},
        "spread": {"topologySpreadConstraints": [spread("db")[0] | {"minDomains": 2}]},
    }[rule]
    late = {"at": "5m", "apply": workload("web", cpu="100m", priorityClassName="high", **apart)}
    db = workload("db", 2 if rule == "spread" else 1, cpu="100m", priorityClassName="high")
    one_node = pool(one_of(TYPE, "m5.large"), limits={"cpu": 2})
    cluster = Simulation(scenario(settings(events=[late, scale("6m", 2)]), one_node, high, agent, db), catalog).cluster
    for _ in range(500):  # not `run`, which would never end if they took turns within one instant
        if cluster.clock.next_s < 600:
            cluster.clock.step()
    assert cluster.clock.next_s >= 600
    assert [shape.workload for shape in cluster.pending] == ["default/web"]
    assert Happening.PREEMPTION not in {entry.kind for entry in cluster.journal.entries}


def test_do_not_disrupt_on_a_daemon_set_is_named_and_can_be_removed():
    agent = workload("agent", kind="DaemonSet", cpu="100m", annotations={"karpenter.sh/do-not-disrupt": "true"})
    [finding] = findings(run_of(POOL, agent, workload("web", 2), events=[scale("3m", 1)]))
    assert (finding.code, finding.object) == ("consolidation-blocked", "DaemonSet default/agent")
    assert len(cured(finding)[1].final.nodes) == 1


def test_a_timed_do_not_disrupt_runs_from_when_the_node_joined():
    agent = workload("agent", kind="DaemonSet", cpu="100m", annotations={"karpenter.sh/do-not-disrupt": "10m"})
    run = run_of(POOL, agent, workload("web"), events=[scale("3m", 0)])
    [node] = run.instances
    assert blockers_at(run, 400)[node.name].until_s == node.ready_s + 600
    assert node.ready_s + 600 <= node.closed_s < inf


def test_a_budget_in_whole_pods_lets_a_daemon_set_lose_so_many():
    agent = workload("web", kind="DaemonSet", cpu="100m") | {"metadata": {"name": "agent"}}
    expiring = pool(one_of(TYPE, "m5.large"), template={"expireAfter": "5m"})
    pods = [manifest("v1", "Pod", name, spec=workload(name)["spec"]["template"]["spec"]) for name in "abc"]
    assert len(run_of(expiring, agent, *pods, pdb(minAvailable=2)).final.nodes) == 2


def owned_pod(kind):
    owner = {"apiVersion": "v1", "kind": kind, "name": "owner", "controller": True}
    metadata = {"name": "web", "labels": {"app": "web"}, "ownerReferences": [owner] if kind else []}
    return manifest("v1", "Pod", "web", spec=workload("web")["spec"]["template"]["spec"]) | {"metadata": metadata}


RAY = manifest(
    "ray.io/v1", "RayCluster", "ray", spec={"headGroupSpec": {"template": workload("web")["spec"]["template"]}}
)


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        ([workload("web"), pdb(minAvailable=1)], "it needs 1 ready pod and has 1"),
        ([owned_pod("Job"), pdb(maxUnavailable=1)], "controller (Job) has no scale subresource"),
        ([RAY, pdb(maxUnavailable=1)], "default/ray-head, and their controller (RayCluster) has no scale subresource"),
        ([owned_pod(""), pdb(maxUnavailable=1)], "it expects no pods"),
        ([workload("web"), pdb()], "it expects no pods"),
        (
            [workload("web"), pdb(minAvailable=0), pdb(minAvailable=0) | {"metadata": {"name": "all"}}],
            "default/all and default/web select the same pod",
        ),
    ],
)
def test_why_a_budget_blocks(documents, words):
    given = scenario(settings(duration="5m"), POOL, *documents)
    [blocker] = blockers_at(dryfit.simulate(given), 300).values()
    assert words in explain_blocker(blocker).sentence


def test_the_fix_for_a_budget_over_a_daemon_set_is_a_whole_number():
    agent = workload("web", kind="DaemonSet", cpu="100m") | {"metadata": {"name": "agent"}}
    app = workload("app", 2)
    emptied = {"at": "3m", "scale": {"workload": "app", "replicas": 1}}
    [finding] = findings(run_of(POOL, agent, app, pdb(maxUnavailable=1), events=[emptied]))
    fix, rerun = cured(finding)
    assert (fix.title, len(rerun.final.nodes)) == ("Set minAvailable to 1", 1)


@pytest.mark.parametrize(("spec", "is_blocked"), [({}, True), ({"ttlSecondsAfterFinished": 30}, False)])
def test_a_completed_job_blocks_a_budget_until_it_is_deleted(spec, is_blocked):
    template = workload("web", cpu="100m", restartPolicy="Never")["spec"]["template"]
    job = manifest("batch/v1", "Job", "migrate", spec={"template": template, **spec})
    timeline = settings(duration="5m", jobs=[{"workload": "migrate", "runTime": "1m"}])
    text = "\n---\n".join(map(json.dumps, (timeline, POOL, workload("web"), job, pdb(maxUnavailable=1))))
    for each in (text, to_stored(text)):
        [blocker] = blockers_at(dryfit.simulate(dryfit.loads(each)), 300).values()
        assert ("default/migrate" in explain_blocker(blocker).sentence) == is_blocked


@pytest.mark.parametrize(("strategy", "millicores"), [("RollingUpdate", [200, 200]), ("OnDelete", [100, 200])])
def test_which_nodes_get_a_new_template(strategy, millicores):
    def agent(cpu):
        return workload("agent", kind="DaemonSet", cpu=cpu, spec={"updateStrategy": {"type": strategy}})

    events = [{"at": "3m", "apply": agent("200m")}, scale("5m", 2)]
    run = run_of(POOL, quota(cpu=10), agent("100m"), workload("web"), events=events)
    assert [node.daemon_requested["cpu"] for node in run.final.nodes] == millicores
    assert used(run, run.end_s) == 2000 + sum(millicores)


def test_a_running_pod_that_is_not_ready_is_evicted_only_under_always_allow():
    web = workload("web")
    web["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] = {
        "tcpSocket": {"port": 80},
        "initialDelaySeconds": 3600,
    }
    expiring = pool(one_of(TYPE, "m5.large"), template={"expireAfter": "10m"})
    budgets = (pdb(minAvailable=1, unhealthyPodEvictionPolicy=policy) for policy in ("IfHealthyBudget", "AlwaysAllow"))
    assert [run_of(expiring, web, budget).pods.ending_s[0] < inf for budget in budgets] == [False, True]
