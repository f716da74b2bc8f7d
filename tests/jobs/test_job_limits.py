import os
import sys
from contextlib import closing

import pytest

from dryfit.jobs import Job, JobError, Limits, ProcessPool
from dryfit.jobs.fair_queue import FairQueue, QueuedJob
from tests.jobs.sample_jobs import hoard, identify, niceness, until_cancelled
from tests.jobs.test_process_pool import CATALOG, begun


def put(queue, owner):
    queued = QueuedJob(Job(), b"", owner)
    queue.put(queued)
    return queued


def test_the_owner_with_the_fewest_running_jobs_goes_first():
    queue = FairQueue(3, Limits())
    first, second, _, late = (put(queue, owner) for owner in "aaab")
    assert [queue.take(worker) for worker in range(3)] == [first, late, second]


def test_an_urgent_job_goes_ahead_of_earlier_ones():
    queue = FairQueue(2, Limits())
    early, urgent = put(queue, "a"), QueuedJob(Job(), b"", "b", is_urgent=True)
    queue.put(urgent)
    assert [queue.take(worker) for worker in range(2)] == [urgent, early]


def test_a_worker_is_kept_for_urgent_jobs():
    queue = FairQueue(2, Limits(quick_s=-1), kept_for_urgent=1)
    first, second = put(queue, "a"), put(queue, "b")
    assert queue.take(0) is first
    assert queue.must_be_preempted(first)
    queue.put(urgent := QueuedJob(Job(), b"", "a", is_urgent=True))
    assert queue.take(1) is urgent
    for ended in (first, urgent):
        ended.job.future.set_result(None)
        queue.leave(ended)
    assert queue.take(0) is second


def test_only_another_owners_newer_job_lowers_a_long_ones_priority():
    queue = FairQueue(3, Limits())
    long, own = put(queue, "a"), put(queue, "a")
    assert [queue.take(worker) for worker in range(2)] == [long, own]
    long.cpu_s = 3
    assert not queue.slows_newer_job(long)
    other = put(queue, "b")
    queue.take(2)
    assert [queue.slows_newer_job(each) for each in (long, own, other)] == [True, False, False]


@pytest.mark.skipif(sys.platform != "linux" or os.nice(0) > 5, reason="needs a priority that can be lowered by 14")
def test_a_lowered_priority_ends_with_its_job(monkeypatch):
    monkeypatch.setattr(FairQueue, "slows_newer_job", lambda _, queued: queued.owner == "long" and queued.cpu_s > 0)
    with closing(ProcessPool(CATALOG, workers=1)) as pool:
        assert pool.submit(niceness, os.nice(0) + 1, owner="long").result() == os.nice(0) + 14
        assert pool.submit(niceness, os.nice(0), owner="next").result() == os.nice(0)


@pytest.mark.skipif(sys.platform != "linux" or os.nice(0) > 12, reason="needs a priority that can be lowered by 7")
def test_a_job_that_is_not_urgent_has_a_lower_priority_only_beside_another_owners():
    with closing(ProcessPool(CATALOG, workers=2, urgent=[identify])) as pool:
        begun(pool.submit(until_cancelled, owner="a"))
        assert pool.submit(niceness, os.nice(0), owner="a").result() == os.nice(0)
        assert pool.submit(niceness, os.nice(0) + 1, owner="b").result() == os.nice(0) + 7


def test_a_large_input_is_not_urgent(monkeypatch):
    waiting = []
    monkeypatch.setattr(FairQueue, "put", lambda _, queued: waiting.append(queued))
    with closing(ProcessPool(CATALOG, workers=1, urgent=[identify])) as pool:
        for text in ("kind: Pod", "kind: Pod" * 100_000):
            pool.submit(identify, text)
    assert [queued.is_urgent for queued in waiting] == [True, False]


def test_a_full_queue_refuses_the_newcomer_alone_and_cancelling_makes_room():
    queue = FairQueue(1, Limits(queued_jobs=3, queued_jobs_per_owner=2))
    first, second, greedy, other, late = (put(queue, owner).job for owner in "aaabc")
    with pytest.raises(JobError, match="You have 2 jobs waiting"):
        greedy.result()
    with pytest.raises(JobError, match="queue is full"):
        late.result()
    first.cancel()
    assert not any(job.wait(0) for job in (second, other, put(queue, "c").job))


def test_when_long_jobs_hold_every_worker_the_youngest_is_preempted_and_runs_again():
    with closing(ProcessPool(CATALOG, workers=2, limits=Limits(quick_s=0))) as pool:
        older, younger = (begun(pool.submit(until_cancelled, owner=owner)) for owner in "ab")
        assert pool.submit(identify, owner="c").result()[2] is CATALOG
        for job in (older, younger):
            begun(job).cancel()
            assert job.result() == "so far"


def test_a_job_past_the_time_limit_is_stopped():
    with closing(ProcessPool(CATALOG, workers=1, limits=Limits(job_time_s=0.1))) as pool:
        job = pool.submit(until_cancelled)
        with pytest.raises(JobError, match=r"more than 0\.1 s.*DRYFIT_JOB_SECONDS"):
            job.result()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory")
def test_a_job_past_the_memory_limit_is_stopped_and_the_next_one_runs():
    with closing(ProcessPool(CATALOG, workers=1, limits=Limits(job_memory_mib=400))) as pool:
        oversized, small = pool.submit(hoard, 400), pool.submit(identify)
        with pytest.raises(JobError, match="more than 400 MiB"):
            oversized.result()
        assert small.result()[2] is CATALOG


def test_limits_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("DRYFIT_JOB_SECONDS", "30")
    assert Limits.from_environment().job_time_s == 30
    monkeypatch.setenv("DRYFIT_JOB_MEMORY_MIB", "2Gi")
    with pytest.raises(JobError, match="DRYFIT_JOB_MEMORY_MIB must be a number above 0, not '2Gi'"):
        Limits.from_environment()
