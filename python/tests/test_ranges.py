import asyncio
import contextlib
import inspect
import pickle
import threading
import time

import cloudpickle
import pytest
import tickline


@pytest.fixture
def recorded(scratch):
    """Records the test up to the call, and gives the summary."""
    recording = tickline.record("run")

    def finish(*flags):
        recording.finish()
        return scratch.summary(*flags)

    yield finish
    recording.finish()


def counts(summary):
    assert (summary["health"]["open_ranges"], summary["health"]["unmatched_ends"]) == (0, 0)
    return {(row["name"], row["async"]): row["count"] for row in summary["ops"]}


def tree(summary):
    return {(row["depth"], row["name"]) for row in summary["tree"]}


def test_an_exception_ends_its_range_and_goes_on(recorded):
    with pytest.raises(KeyError), tickline.range("outer"), tickline.range("inner", domain="io"):
        raise KeyError
    summary = recorded("--tree")
    assert counts(summary) == {("outer", False): 1, ("inner", False): 1}
    assert tree(summary) == {(0, "outer"), (1, "inner")}
    assert summary["rows"]["inner"]["category"] == "io"


def test_a_name_in_two_domains_is_two_rows_however_often_it_is_used(recorded):
    for _ in range(3):
        with tickline.range("x"), tickline.range("x", domain="a"), tickline.range("x", label="a"):
            pass
    assert {row["category"]: row["count"] for row in recorded()["ops"]} == {"": 6, "a": 3}


def test_one_range_serves_recursion_threads_and_an_exit_stack(recorded):
    shared, barrier = tickline.range("shared"), threading.Barrier(4)

    def descend(depth):
        with shared, tickline.range("by name"):
            barrier.wait() if depth == 0 else descend(depth - 1)

    threads = [threading.Thread(target=descend, args=(9,)) for _ in range(4)]
    with contextlib.ExitStack() as stack:
        stack.enter_context(pickle.loads(pickle.dumps(tickline.range("stack"))))
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert counts(recorded()) == {("shared", False): 40, ("by name", False): 40, ("stack", False): 1}


def test_a_decorator_keeps_the_function_and_takes_its_name(recorded):
    class Solver:
        @tickline.range
        def bare(self, x: int) -> int:
            """Doubles."""
            return 2 * x

        @tickline.range(domain="solver")
        @staticmethod
        def unnamed():
            return 3

    assert (Solver().bare(x=2), Solver().unnamed(), Solver.bare.__doc__) == (4, 3, "Doubles.")
    assert str(inspect.signature(Solver().bare)) == "(x: int) -> int"
    assert set(recorded()["rows"]) == {Solver.bare.__qualname__, Solver.unnamed.__qualname__}


def test_a_function_with_ranges_can_be_sent_to_a_worker_by_value(recorded):
    timed = tickline.range

    @tickline.range(domain="job", rows=3)
    def task():
        with timed("inside"):
            return 7

    assert pickle.loads(cloudpickle.dumps(task))() == 7
    assert counts(recorded()) == {(task.__qualname__, False): 1, ("inside", False): 1}


def test_a_generator_is_timed_only_while_it_runs_and_keeps_its_protocol(recorded):
    closed = []

    @tickline.range("produce")
    def produce():
        try:
            with contextlib.suppress(KeyError), tickline.range("inside"):
                sent = yield 1
                yield sent
            yield "caught"
            return "done"
        finally:
            closed.append(True)

    generator = produce()
    assert inspect.isgeneratorfunction(produce)
    assert (next(generator), generator.send(5), generator.throw(KeyError())) == (1, 5, "caught")
    with tickline.range("consume"):
        time.sleep(0.01)
    with pytest.raises(StopIteration, match="done"):
        next(generator)
    abandoned = produce()
    next(abandoned), abandoned.close()
    summary = recorded("--tree")
    assert closed == [True, True]
    assert counts(summary) == {("produce", False): 5, ("inside", False): 2, ("consume", False): 1}
    assert (0, "consume") in tree(summary)


def test_ranges_in_tasks_are_start_end_ranges_that_each_task_ends_itself(recorded):
    shared = tickline.range("shared")

    @tickline.range("fetch")
    async def fetch(entered, leave):
        with shared:
            entered.set()
            await leave.wait()
            with tickline.range("parse"):
                pass

    async def main():
        events = [asyncio.Event() for _ in range(4)]
        first = asyncio.create_task(fetch(*events[:2]))
        await events[0].wait()
        await asyncio.sleep(0.05)
        second = asyncio.create_task(fetch(*events[2:]))
        await events[2].wait()
        events[1].set(), await first
        await asyncio.sleep(0.05)
        events[3].set(), await second

    assert inspect.iscoroutinefunction(fetch)
    asyncio.run(main())
    summary = recorded()
    assert counts(summary) == {("fetch", True): 2, ("shared", True): 2, ("parse", True): 2}
    assert summary["rows"]["shared"]["min_s"] >= 0.049


def test_a_plain_function_in_a_task_nests_as_a_notebook_cell_must(recorded):
    def cell():
        with tickline.range("outer"), tickline.range("inner"):
            pass

    async def kernel():
        cell()
        with contextlib.ExitStack() as stack:
            stack.enter_context(tickline.range("on a stack"))
            await asyncio.sleep(0)

    asyncio.run(kernel())
    assert counts(recorded()) == {("outer", False): 1, ("inner", False): 1, ("on a stack", True): 1}


def test_an_async_generator_is_timed_up_to_each_yield(recorded):
    @tickline.range("stream")
    async def stream():
        for number in range(3):
            await asyncio.sleep(0)
            yield number

    async def main():
        return [number async for number in stream()]

    assert inspect.isasyncgenfunction(stream) and asyncio.run(main()) == [0, 1, 2]
    assert counts(recorded()) == {("stream", True): 4}


def test_a_range_that_a_generator_takes_to_another_thread_is_reported(recorded):
    def wander():
        with tickline.range("wander"):
            yield

    generator = wander()
    next(generator)
    thread = threading.Thread(target=list, args=(generator,))
    thread.start(), thread.join()
    health = recorded()["health"]
    assert (health["open_ranges"], health["unmatched_ends"]) == (1, 1)


def test_marks_counters_steps_and_arguments_are_recorded(recorded, scratch):
    tickline.set_thread_name("trainer")
    for number in (3, 4):
        tickline.step(number)
        tickline.counter("loss", 1 / number)
    tickline.mark("saved", path='a "b"')
    tickline.push("pushed"), tickline.pop()
    request = tickline.async_range("request")
    thread = threading.Thread(target=request.end)
    thread.start(), thread.join(), request.end()
    with tickline.range("load", rows=-2, big=2**63, ratio=0.5, cached=True, source="é"):
        pass
    summary = recorded()
    assert counts(summary) == {("pushed", False): 1, ("request", True): 1, ("load", False): 1}
    assert [row["step"] for row in summary["steps"]] == [3, 4]
    assert [row["name"] for row in summary["marks"]] == ["saved"]
    counters = {row["name"]: row for row in summary["counters"]}
    assert counters["loss"]["last"] == 0.25 and counters["resident_bytes"]["max"] > 1e6
    scratch.run("tickline", "export", "run", "--format", "chrome", "-o", "run.json")
    exported = (scratch.folder / "run.json").read_text()
    assert f'"rows":-2,"big":{2**63},"ratio":0.5,"cached":true,"source":"é"' in exported
    assert "trainer" in exported


def test_a_range_is_kept_exactly_when_its_begin_was(recorded):
    with tickline.range("kept"):
        tickline.pause()
        assert not tickline.is_recording()
        with tickline.range("dropped"):
            tickline.resume()
    assert counts(recorded()) == {("kept", False): 1}


def test_names_that_are_used_while_nothing_records_take_no_room(scratch):
    for number in range(150_000):
        with tickline.range(f"request {number}"):
            pass
    with tickline.record("run"), tickline.range("later"):
        pass
    assert scratch.counts() == {"later": 1}


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: tickline.range(3), TypeError, "name must be a str, not int"),
        (lambda: tickline.range("x", domain=b"io"), TypeError, "domain must be a str, not bytes"),
        (lambda: tickline.range("x", rows=[1]), TypeError, "rows must be a number or text, not list"),
        (lambda: tickline.range("a\0b"), ValueError, "null character"),
        (lambda: tickline.range("x")(int), TypeError, "decorates a function"),
        (lambda: tickline.mark(None), TypeError, "name must be a str"),
        (lambda: tickline.counter("x", "1"), TypeError, "str"),
        (lambda: tickline.step(-1), OverflowError, "negative"),
    ],
)
def test_wrong_arguments_are_refused_even_while_nothing_records(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_the_clock_gives_seconds_and_wall_time():
    before, start = time.time_ns(), tickline.now()
    time.sleep(0.01)
    end = tickline.now()
    assert start < end and 0.0099 < end - start <= start.elapsed_s * 1.001
    assert start - end < 0 == start.seconds_since(end)
    assert before - 1e6 < start.unix_ns < time.time_ns()
