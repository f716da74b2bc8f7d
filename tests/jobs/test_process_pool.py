import time
from types import SimpleNamespace

import pytest

import dryfit
from dryfit.jobs import JobError, ProcessPool, SharedJobs
from dryfit.manifests.examples import examples
from dryfit.model.problems import InputError, Problem
from tests.jobs.sample_jobs import deaf, die, first_workload, identify, throw, unpicklable, until_cancelled

CATALOG = SimpleNamespace(names=["m5.large"])


@pytest.fixture(scope="module")
def pool():
    pool = ProcessPool(CATALOG, workers=2, cancel_grace_s=2)
    yield pool
    pool.close()


def begun(job):
    while job.progress != 0.25:
        assert not job.wait(0.01)
    return job


def test_a_worker_keeps_its_catalog_and_does_not_send_it_back(pool):
    answers = [pool.submit(identify).result() for _ in range(5)]
    assert len({answer[:2] for answer in answers}) <= 2
    assert all(answer[2] is CATALOG for answer in answers)


def test_a_result_refers_to_the_callers_scenario_and_does_not_copy_it(pool):
    scenario = dryfit.loads(examples()[0].text)
    returned, workload = pool.submit(first_workload, scenario).result()
    assert returned is scenario
    assert workload is scenario.workloads[0]


def test_jobs_beyond_the_bound_wait_and_cancelled_ones_keep_their_partial_result(pool):
    first, second = (begun(pool.submit(until_cancelled)) for _ in range(2))
    dropped, third = pool.submit(die), pool.submit(identify)
    assert (third.wait(0.05), third.progress) == (False, None)
    for job in (dropped, first):
        job.cancel()
    assert third.result()[2] is CATALOG
    assert not second.wait(0)
    second.cancel()
    assert first.result() == second.result() == "so far"
    with pytest.raises(JobError, match="before it began"):
        dropped.result()


def test_a_dead_worker_fails_its_own_job_alone(pool):
    neighbour = begun(pool.submit(until_cancelled))
    with pytest.raises(JobError, match=r"died \(exit code 3\)"):
        pool.submit(die).result()
    assert pool.submit(identify).result()[2] is CATALOG
    neighbour.cancel()
    assert neighbour.result() == "so far"


def test_a_job_that_ignores_cancel_is_stopped(pool):
    job = begun(pool.submit(deaf))
    job.cancel()
    with pytest.raises(JobError, match="cancelled"):
        job.result()


def test_errors_cross_whole(pool):
    problem = Problem(severity="error", cause="no such region")
    with pytest.raises(InputError) as raised:
        pool.submit(throw, InputError([problem])).result()
    assert raised.value.problems == (problem,)
    with pytest.raises(Exception, match="local object"):
        pool.submit(unpicklable).result()


def test_a_shared_job_runs_once_and_stops_when_the_last_caller_leaves(pool):
    shared = SharedJobs(pool, keep=1)
    mine, yours = (shared.claim("long", until_cancelled) for _ in range(2))
    assert begun(mine.job) is yours.job
    shared.release(mine)
    assert not yours.job.is_cancelled
    shared.release(yours)
    assert yours.job.result() == "so far"
    again = shared.claim("long", identify)
    assert again.job.result()[2] is CATALOG

    shared.claim("other", identify).job.wait()
    assert shared.claim("long", die).job is again.job


def test_workers_that_cannot_start_and_a_closed_pool_say_so():
    pool = ProcessPool(CATALOG, workers=1, preload=["no_such_module"])
    with pytest.raises(JobError, match="could not start"):
        pool.submit(identify).result()
    pool.close()
    with pytest.raises(JobError, match="closed"):
        pool.submit(time.time)
