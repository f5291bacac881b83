import json
import math
import pickle
import threading
import time

import pytest
import tickline


def solve():
    with tickline.range("solve"):
        time.sleep(0.001)
        for _ in range(2):
            with tickline.range("multiply"):
                time.sleep(0.001)


def quickly(function, **settings):
    return tickline.bench(function, warmup=1, repetitions=3, **settings)


def test_the_defaults_give_a_median_and_each_range_per_repetition():
    result = tickline.bench(solve, time_limit_s=1)
    outer, inner = result.ranges["solve"], result.ranges["multiply"]
    assert (outer.count, inner.count) == (1, 2)
    assert result.median_s > 0.00299 and outer.self_s > 0.00099 and inner.self_s > 0.00199
    assert outer.inclusive_s == pytest.approx(outer.self_s + inner.inclusive_s)
    assert list(result.paths) == [("solve",), ("solve", "multiply")]
    assert not tickline.is_recording()


def test_a_result_prints_as_a_table_and_is_json_with_the_same_names():
    result = quickly(solve, name="solver", bytes=10**6, flops=2e9)
    assert str(result).startswith("benchmark    solver\nmedian") and str(result).endswith("2  multiply")
    assert result.table(nested=True).endswith("2    multiply")
    fields = json.loads(result.to_json())
    assert fields.pop("schema") == 1 and fields.pop("ranges")[0] == vars(result.ranges["solve"])
    assert len(fields.pop("paths")) == 2 and fields.pop("samples") == [vars(each) for each in result.samples]
    assert fields == {key: getattr(result, key) for key in fields}
    assert result.flops_per_s == pytest.approx(2e9 / result.median_s)
    assert pickle.loads(pickle.dumps(result)) == result


def test_every_setting_reaches_the_loop():
    class Millisecond:
        def tic(self):
            pass

        def toc(self):
            return 0.001

    def run(**settings):
        result = tickline.bench(int, backend=Millisecond(), warmup=0, **{"time_limit_s": math.inf} | settings)
        return result.repetitions, result.stopped_by

    assert run(min_time_s=0) == (10, "noise_target")
    assert run(min_time_s=0.0305) == (31, "noise_target")
    assert run(min_time_s=0, min_repetitions=2, noise_pct=math.inf) == (2, "noise_target")
    assert run(max_repetitions=8, batch=4) == (8, "max_repetitions")
    assert run(time_limit_s=0) == (1, "time_limit")
    assert quickly(solve, breakdown=False).ranges == {}
    assert len(quickly(int, backend=Millisecond(), hold=True, flush_cache=True).notes) == 2


def test_set_up_gives_the_argument_unless_it_is_none_and_its_ranges_are_left_out():
    seen = []
    quickly(seen.append, setup=iter(range(9)).__next__)
    assert seen == [0, 1, 2, 3]
    assert quickly(lambda: None, setup=solve).ranges == {}


def test_ranges_of_other_threads_and_domains_have_rows_of_their_own():
    def body():
        with tickline.range("solve", domain="io"), tickline.async_range("request"):
            pass
        worker = threading.Thread(target=solve)
        worker.start()
        worker.join()

    rows = quickly(body).ranges
    assert sorted((row.category, row.name) for row in rows.values()) == [
        ("", "multiply"),
        ("", "request"),
        ("", "solve"),
        ("io", "solve"),
    ]
    assert rows["request"].self_s is None


def test_a_synchronized_range_holds_the_wait_for_its_work():
    queued = []

    def launch():
        with tickline.range("launch"):
            queued.append(0.002)

    def wait():
        while queued:
            time.sleep(queued.pop())

    assert quickly(launch, synchronize=wait, synchronize_ranges=True).ranges["launch"].self_s > 0.00199


def test_threads_that_share_a_range_do_not_deadlock_while_one_waits_for_the_device(scratch):
    scratch.python("""
        import threading, time, tickline
        shared = tickline.range("shared")
        def enter():
            with shared:
                pass
        def wait():
            other = threading.Thread(target=enter)
            other.start()
            other.join()
        result = tickline.bench(enter, synchronize=wait, synchronize_ranges=True, warmup=0, repetitions=2)
        assert result.ranges["shared"].count == 3, result
    """)


@pytest.mark.parametrize("place", ["function", "setup", "synchronize"])
def test_an_exception_comes_out_as_it_went_in_and_leaves_nothing_behind(place):
    error = KeyError("mine")

    def fail():
        with tickline.range("failing"):
            raise error

    with pytest.raises(KeyError) as raised:
        quickly(fail) if place == "function" else quickly(int, **{place: fail})
    assert raised.value is error
    assert set(quickly(solve).ranges) == {"solve", "multiply"}


def test_ctrl_c_ends_a_benchmark_of_a_function_in_c(scratch):
    scratch.python("""
        import signal, tickline
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            tickline.bench(int, warmup=10**18)
        except KeyboardInterrupt:
            pass
    """)


def test_a_child_forked_inside_a_range_disturbs_neither_the_breakdown_nor_itself(scratch):
    scratch.python("""
        import os, tickline
        def inner():
            with tickline.range("in the child"):
                pass
        def body():
            with tickline.range("fork"):
                child = os.fork()
            if child == 0:
                os._exit(list(tickline.bench(inner, warmup=0, repetitions=1).ranges) != ["in the child"])
            assert os.waitpid(child, 0)[1] == 0
        result = tickline.bench(body, warmup=1, repetitions=2)
        assert {name: row.count for name, row in result.ranges.items()} == {"fork": 1}, result
    """)


def test_under_a_recording_both_get_our_ranges_nvtx_and_the_logs_counters(scratch):
    calls = scratch.record("""
        import nvtx, tickline
        calls = []
        def body():
            with tickline.range("ours"), nvtx.annotate("theirs"):
                calls.append(nvtx.end_range(nvtx.start_range("request")))
        result = tickline.bench(body, warmup=1, repetitions=3)
        assert list(result.paths) == [("ours",), ("ours", "theirs")] and result.ranges["request"].count == 1
        tickline.IterationLog().record(residual=0.25)
        print(len(calls))
    """).stdout
    assert scratch.counts() == dict.fromkeys(["ours", "theirs", "request"], int(calls))
    assert ("residual", 0.25) in [(row["name"], row["last"]) for row in scratch.summary()["counters"]]


def test_under_a_recording_pytorch_operators_are_in_the_breakdown(scratch, torch_python):
    source = """
        import tickline, torch
        a = torch.ones(4, 4)
        assert tickline.bench(lambda: a @ a, warmup=1, repetitions=3).ranges["aten::mm"].count == 1
    """
    scratch.record(source, python=torch_python)


async def lines():
    yield


@pytest.mark.parametrize(
    ("function", "settings", "error", "words"),
    [
        (3, {}, TypeError, "use a lambda"),
        (lambda: (yield), {}, TypeError, "does not run it"),
        (lines, {}, TypeError, "does not run it"),
        (int, {"name": 3}, TypeError, "name must be a str"),
        (int, {"noise_pct": None}, TypeError, "noise_pct must be a number"),
        (int, {"flops": "2e9"}, TypeError, "flops must be a number"),
        (int, {"synchronize_ranges": True}, ValueError, "needs a stream"),
        (int, {"repetitions": 0}, ValueError, "at least one repetition"),
        (int, {"warmup": -1}, ValueError, "warmup must be from 0"),
        (int, {"batch": 2.5}, TypeError, "batch must be an integer"),
        (int, {"time_limit_s": math.nan}, ValueError, "time_limit_s must be"),
        (int, {"batch": 2, "setup": int}, ValueError, "no batch"),
        (int, {"stream": 0}, TypeError, "the stream must be"),
    ],
)
def test_a_wrong_argument_is_named(function, settings, error, words):
    with pytest.raises(error, match=words):
        tickline.bench(function, **settings)


def test_a_pyopencl_queue_is_timed_held_and_flushed(scratch):
    scratch.python("""
        import pyopencl as cl, tickline
        context = cl.create_some_context(interactive=False)
        queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        source, target = (cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20) for _ in "ab")
        copies = []
        copy = lambda: copies.append(cl.enqueue_copy(queue, target, source))
        result = tickline.bench(copy, stream=queue, hold=True, flush_cache=True, warmup=1, repetitions=1)
        assert (result.backend, result.flush_cache) == ("opencl", True)
        assert result.median_s >= (copies[-1].profile.end - copies[-1].profile.start) / 1e9
        log = tickline.IterationLog(queue)
        copy()
        log.record()
        assert copies[-1].command_execution_status == cl.command_execution_status.COMPLETE
    """)


def test_a_log_leaves_out_the_time_that_its_functions_take():
    around, log, inside = tickline.now(), tickline.IterationLog(), []

    def slow():
        start = tickline.now()
        time.sleep(0.01)
        inside.append(start.elapsed_s)
        return 2

    log.record(first=slow, second=None)
    log.record(first=1.5, second=math.inf)
    assert 0 < log.times_s[0] < log.times_s[1] < around.elapsed_s - inside[0]
    assert log.values == {"first": [2, 1.5], "second": [None, math.inf]}
    assert json.loads(log.to_json())["values"] == {"first": [2, 1.5], "second": [None, "inf"]}


def test_a_log_goes_on_after_a_value_that_fails():
    log = tickline.IterationLog()
    with pytest.raises(ZeroDivisionError):
        log.record(residual=lambda: 1 / 0)
    with pytest.raises(TypeError, match="residual must be a number"):
        log.record(residual="small")
    log.record(residual=1)
    assert (len(log), log.values) == (1, {"residual": [1]})


def test_a_reduction_makes_each_sample_the_slowest_ranks():
    result = quickly(solve, reduce=lambda own: (own + 1, 3))
    assert result.min_s > 1 and {sample.rank for sample in result.samples} == {3}
    assert {sample.rank for sample in quickly(solve).samples} == {None}
    with pytest.raises(ZeroDivisionError):
        quickly(solve, reduce=lambda own: own / 0)


def test_ranks_meet_between_their_setup_and_the_body():
    trail = []

    def reduce(own):
        trail.append("reduce")
        return own, 0

    quickly(lambda: trail.append("body"), setup=lambda: trail.append("setup"), reduce=reduce)
    assert " ".join(trail).count("setup reduce body") == trail.count("body") >= 4
