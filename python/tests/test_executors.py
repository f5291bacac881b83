"""Reducing each trace on an executor's workers."""

import multiprocessing
import os
import signal
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from pathlib import Path

import pytest
import tickline
from distributed import Client, LocalCluster
from jobs import STRAGGLER, write_job

FUNCTIONS = [tickline.summarize, tickline.gpu, tickline.ranks]


class Watching(Executor):
    """Calls `hook` with each task's number once it has been passed on."""

    def __init__(self, executor, hook=lambda number: None):
        self.executor, self.hook, self.futures = executor, hook, []

    def submit(self, function, *arguments):
        self.futures.append(self.executor.submit(function, *arguments))
        self.hook(len(self.futures))
        return self.futures[-1]


class Lazy(Executor):
    """Runs a task when its result is asked for, and gives what `alter` makes of that."""

    def __init__(self, alter=lambda reply: reply):
        self.alter, self.waiting, self.most_waiting = alter, 0, 0

    def submit(self, function, *arguments):
        def result():
            self.waiting -= 1
            return self.alter(function(*arguments))

        self.waiting += 1
        self.most_waiting = max(self.most_waiting, self.waiting)
        future = Future()
        future.result = result
        return future


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Its workers start before a test changes the working folder, so they do not share it."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    options |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False}}
    folder = tmp_path_factory.mktemp("dask")
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, local_directory=folder, **options)
    with cluster, Client(cluster, timeout=300) as client:
        yield client


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_dask_cluster_gives_the_local_result_and_an_unreadable_file_costs_no_other(
    client, scratch, function
):
    job = write_job(Path("job"), 6)
    job[3].write_text("Killed")
    # Only the worker reads far enough to find this.
    job[4].write_text(job[4].read_text()[:-2] + " " * 100_000 + ', {"args": ' + "[" * 1000)
    executor = Watching(client.get_executor())
    result, local = function(job, executor=executor), function(job)
    assert (result, str(result), len(executor.futures)) == (local, str(local), 5)
    assert [process.rank for process in result.health.processes] == [0, 1, 2, 5]
    notes = " ".join(result.health.notes)
    assert not result.health.complete and "job/rank3.json" in notes and "job/rank4.json" in notes


def test_each_process_of_a_shared_recording_is_a_task(client, scratch):
    program = """
        import os, signal, tickline
        for step in range(3):
            tickline.step(step)
            with tickline.range("work"), tickline.range("gloo:all_reduce"):
                pass
        if os.environ["RANK"] == "2":
            with tickline.range("killed in here"):
                os.kill(os.getpid(), signal.SIGKILL)
    """
    for rank in range(3):
        scratch.record(program, "--append", RANK=str(rank), status=128 + signal.SIGKILL if rank == 2 else 0)
    executor = Watching(client.get_executor())
    summary = tickline.summarize("run", by="thread", executor=executor)
    assert summary == tickline.summarize("run", by="thread")
    assert (summary.ranges, len(executor.futures), summary.open[0].name) == (18, 3, "killed in here")
    assert [process.ended for process in summary.health.processes] == ["exited", "exited", "killed"]
    assert tickline.ranks("run", executor=executor) == tickline.ranks("run")


def test_a_worker_that_is_killed_midway_changes_nothing(client, scratch):
    job = write_job(Path("job"), 24, steps=200)
    address, pid = next(iter(client.run(os.getpid).items()))
    # Stopped first, it is sure to hold tasks when it dies.
    signals = {6: signal.SIGSTOP, 7: signal.SIGKILL}

    def kill(number):
        if number in signals:
            os.kill(pid, signals[number])

    class Pinning(Executor):
        def submit(self, function, *arguments):
            return client.get_executor(workers=[address], allow_other_workers=True).submit(
                function, *arguments
            )

    result = tickline.ranks(job, executor=Watching(Pinning(), kill), max_in_flight=8)
    assert result == tickline.ranks(job)
    assert (result.straggler_rank, len(result.ranks), result.health.complete) == (STRAGGLER, 24, True)
    assert pid not in client.run(os.getpid).values()


def test_forked_workers_work_after_a_local_call(scratch):
    job = write_job(Path("job"), 4)
    local = tickline.summarize(job, tree=True)
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as executor:
        assert tickline.summarize(job, tree=True, executor=executor) == local


def test_no_more_than_the_bound_is_in_flight(scratch):
    executor = Lazy()
    assert len(tickline.gpu(write_job(Path("job"), 10), executor=executor, max_in_flight=3).devices) == 10
    assert executor.most_waiting == 3


def test_an_executors_exception_is_raised_and_cancels_the_other_tasks(scratch):
    def interrupt(reply):
        raise KeyboardInterrupt

    executor = Watching(Lazy(interrupt))
    with pytest.raises(KeyboardInterrupt):
        tickline.summarize(write_job(Path("job"), 10), executor=executor, max_in_flight=3)
    assert [future.cancelled() for future in executor.futures] == [True] * 3


def test_a_worker_with_another_build_is_named(scratch):
    executor = Lazy(lambda reply: reply.replace(b"Tickline ", b"Tickline 9", 1))
    with pytest.raises(RuntimeError, match="a worker has Tickline 9.*install the same build"):
        tickline.summarize(write_job(Path("job"), 2), executor=executor)
