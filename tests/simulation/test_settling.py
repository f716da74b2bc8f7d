from collections import Counter

import dryfit
from tests.builders import AWS, HOST, TYPE, ZONE, one_of, pod_rule, pool, scenario, settings, settle, spread, workload

C6A = one_of(TYPE, "c6a.large", "c6a.xlarge", "c6a.2xlarge", "c6a.4xlarge")


def test_zonal_anti_affinity_places_a_pod_a_pass(catalog):
    given = scenario(pool(C6A), workload("web", 4, affinity=pod_rule("podAntiAffinity", "web", ZONE)))
    assert dryfit.provision(given, catalog).workloads["default/web"].running == 1
    state = settle(given, catalog)
    assert sorted(node.zone for node in state.nodes) == ["us-east-1a", "us-east-1b", "us-east-1c"]
    assert state.workloads["default/web"].pending == 1


def test_later_passes_go_on_to_the_pool_limit(catalog):
    given = scenario(
        pool(C6A, limits={"cpu": 20}), workload("web", 15, affinity=pod_rule("podAntiAffinity", "web", HOST))
    )
    assert len(dryfit.provision(given, catalog).nodes) == 2
    assert [node.instance_type for node in settle(given, catalog).nodes] == ["c6a.large"] * 10


def test_a_pod_follows_its_partner_once_that_has_a_zone(catalog):
    given = scenario(pool(C6A), workload("db", cpu="2"), workload("web", affinity=pod_rule("podAffinity", "db", ZONE)))
    assert dryfit.provision(given, catalog).workloads["default/web"].pending == 1
    [node] = settle(given, catalog).nodes
    assert node.pods == {"default/db": 1, "default/web": 1}


def test_a_spread_stays_even_across_many_claims(catalog):
    given = scenario(
        pool(C6A), workload("filler", 100, cpu="7"), workload("web", 301, topologySpreadConstraints=spread("web"))
    )
    by_zone = Counter()
    for node in settle(given, catalog).nodes:
        by_zone[node.zone] += node.pods.get("default/web", 0)
    assert sorted(by_zone.values()) == [100, 100, 101]


def test_spot_shows_the_most_expensive_offering_sent(catalog):
    families = one_of(AWS + "instance-family", "c6a", "m6a")
    [spot] = settle(scenario(pool(families, capacity=["spot"]), workload("web")), catalog).nodes
    [on_demand] = settle(scenario(pool(families), workload("web")), catalog).nodes
    assert spot.max_usd_per_hour > spot.usd_per_hour
    assert on_demand.max_usd_per_hour == on_demand.usd_per_hour == 0.0765


def test_progress_does_not_start_again_when_a_short_run_is_played_for_longer(catalog):
    shares = []
    dryfit.plan(scenario(settings(duration="10m"), pool(C6A), workload("web")), catalog, progress=shares.append)
    assert (shares, shares[-1]) == (sorted(shares), 1)


def test_the_verdict_does_not_put_more_nodes_at_the_start_than_at_the_peak(catalog):
    web = workload("web", 15, affinity=pod_rule("podAntiAffinity", "web", HOST))
    events = [{"at": "5s", "apply": workload("web", 1, affinity=pod_rule("podAntiAffinity", "web", HOST))}]
    given = scenario(settings(duration="1h", events=events), pool(C6A, limits={"cpu": 20}), web)
    details = " ".join(dryfit.plan(given, catalog).verdict(dryfit.simulate(given, catalog)).details)
    assert "If the starting demand lasted, 10 pods run on 10 nodes" in details
