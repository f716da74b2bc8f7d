"""Spreads and pod affinity count DaemonSet pods, once their node has joined."""

import pytest

import dryfit
from dryfit.findings.registry import findings
from dryfit.simulation.engine import Simulation
from tests.builders import HOST, TYPE, ZONE, manifest, one_of, pod_rule, pool, scenario, settings, spread, workload
from tests.properties.run_checker import as_bytes

POOL = pool(one_of(TYPE, "m5.large"))
ONE_NODE = pool(one_of(TYPE, "m5.large"), limits={"cpu": 2})
AGENT = workload("agent", kind="DaemonSet", cpu="100m")
BASE = workload("base", cpu="100m")
HIGH = manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=10)


def run_of(*documents, events=()):
    given = scenario(settings(duration="30m", events=list(events)), *documents)
    run = dryfit.simulate(given)
    assert as_bytes(run) == as_bytes(Simulation(given, run.catalog, skip_idle=False).run())
    return run


def running(run):
    return run.final.workloads["default/web"].running


def test_a_pod_runs_beside_the_daemon_set_that_it_needs():
    run = run_of(POOL, AGENT, BASE, workload("web", cpu="100m", affinity=pod_rule("podAffinity", "agent", HOST)))
    assert (running(run), len(run.instances)) == (1, 1)
    assert not [each.code for each in findings(run) if each.severity != "info"]


def test_karpenter_launches_no_node_for_a_pod_that_needs_a_daemon_sets_pod_on_it():
    run = run_of(POOL, AGENT, BASE, workload("web", 2, affinity=pod_rule("podAffinity", "agent", HOST)))
    assert (running(run), len(run.instances)) == (1, 1)


def test_karpenter_launches_a_node_in_a_zone_where_the_daemon_set_runs():
    run = run_of(POOL, AGENT, BASE, workload("web", 3, affinity=pod_rule("podAffinity", "agent", ZONE)))
    assert (running(run), len({node.zone for node in run.final.nodes})) == (3, 1)


@pytest.mark.parametrize("owner", ["web", "agent"])
def test_anti_affinity_with_a_daemon_set_keeps_a_pod_off_every_node_that_is_launched_for_it(owner):
    web, agent = (
        workload(
            name, kind=kind, cpu="100m", affinity=pod_rule("podAntiAffinity", other, HOST) if name == owner else {}
        )
        for name, kind, other in (("web", "Deployment", "agent"), ("agent", "DaemonSet", "web"))
    )
    run = run_of(POOL, agent, web)
    assert running(run) == 0
    assert "launch-loop" in [each.code for each in findings(run)]


def test_a_spread_counts_the_daemon_set_pods_that_it_selects():
    agent = workload("web", kind="DaemonSet", cpu="100m") | {"metadata": {"name": "agent"}}
    constraints = [spread("web", max_skew=3)[0] | {"minDomains": 2}]
    assert running(run_of(ONE_NODE, agent, workload("web", 3, cpu="100m", topologySpreadConstraints=constraints))) == 2


@pytest.mark.parametrize("clash", ["anti-affinity", "host port"])
def test_a_preempted_daemon_set_pod_stays_off_the_node_until_the_pod_that_it_clashes_with_has_gone(clash):
    ports = [{"containerPort": 80, "hostPort": 80}] if clash == "host port" else []
    affinity = {} if ports else pod_rule("podAntiAffinity", "agent", HOST)
    agent = workload("agent", kind="DaemonSet", cpu="100m", ports=ports)
    one, none = (
        workload("web", n, cpu="100m", ports=ports, affinity=affinity, priorityClassName="high") for n in (1, 0)
    )
    run = run_of(ONE_NODE, HIGH, agent, BASE, events=[{"at": "5m", "apply": one}, {"at": "10m", "apply": none}])
    assert [run.at(at_s).nodes[0].daemon_requested["pods"] for at_s in (200, 400, 700)] == [1, 0, 1]
    assert run.at(400).workloads["default/web"].running == 1
    assert list(run.events[run.events["kind"] == "preemption"]["object"]) == ["default/agent"]
