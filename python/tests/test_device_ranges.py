import json
import textwrap

import pytest

both_apis = pytest.mark.parametrize("api", ["cuda", "hip"])


def on_fake(api, source, rate=1.0):
    start = f"""
        import os, subprocess, time, tickline
        from fake_gpu import FakeGpu

        gpu = FakeGpu("{api}", {rate})
        def timed(name):
            return tickline.device_range(name, gpu.torch_stream)
    """
    return textwrap.dedent(start) + textwrap.dedent(source)


def spans(scratch, name):
    """The start and end of each range called `name`, in microseconds."""
    scratch.run("tickline", "export", "run", "--format", "chrome", "-o", "run.json")
    events = json.loads((scratch.folder / "run.json").read_text())["traceEvents"]
    return sorted((event["ts"], event["ts"] + event["dur"]) for event in events if event["name"] == name)


def notes(scratch):
    return "\n".join(scratch.summary()["health"]["notes"])


def test_ranges_on_a_real_queue_contain_their_kernels_and_nest(devices):
    said = devices.python("""
        import tickline
        from real_kernel import RealKernel, own_s

        work, events = RealKernel(), []
        with tickline.record("run"), tickline.range("host"):
            with tickline.device_range("outer", work.queue):
                for _ in range(5):
                    with tickline.range("launch"), tickline.device_range("inner", work.queue):
                        events.append(work.launch())
            work.queue.finish()
        print([own_s(event) * 1e6 for event in events])
    """)
    [host], [outer], inner = spans(devices, "host"), spans(devices, "outer"), spans(devices, "inner")
    for (start, end), launch, own_us in zip(
        inner, spans(devices, "launch"), json.loads(said.stdout), strict=True
    ):
        assert launch[0] <= start and end - start >= own_us
    assert host[0] <= outer[0] <= inner[-1][0] and outer[1] - outer[0] > sum(
        end - start for start, end in inner
    )
    assert devices.summary()["health"]["complete"]


@both_apis
def test_the_host_never_waits_and_nothing_is_left_after_the_recording(devices, api):
    program = """
        with timed("unrecorded"):
            pass
        assert gpu.calls("EventRecord") == 0
        for folder in "first", "run":
            with tickline.record(folder):
                for turn in range(20):
                    with tickline.range("launch"), timed("kernel"):
                        gpu.launch(0.01)
            assert [gpu.calls("EventSynchronize"), gpu.calls("StreamSynchronize")] == [0, 0]
            assert [gpu.count("resources"), gpu.count("misuses")] == [0, 0]
            names = subprocess.run(f"cat /proc/{os.getpid()}/task/*/comm", shell=True, capture_output=True)
            assert b"python" in names.stdout and b"tickline-device" not in names.stdout
    """
    devices.python(on_fake(api, program, rate=1 + 50e-6))
    for (start, end), launch in zip(spans(devices, "kernel"), spans(devices, "launch"), strict=True):
        assert launch[0] <= start and end - start > 10_000
    assert devices.summary()["health"]["complete"]


def test_events_are_used_again_and_an_unused_stream_lets_the_thread_end(devices):
    program = """
        with tickline.record("run"):
            with timed("all"):
                for turn in range(1, 51):
                    with timed("one"):
                        pass
                    while gpu.calls("EventElapsedTime_v2") < 2 * turn:
                        time.sleep(0.001)
            assert gpu.calls("EventCreate") < 10
            while gpu.count("resources") or len(os.listdir("/proc/self/task")) > 3:
                time.sleep(0.01)
            with timed("one"):
                pass
    """
    devices.python(on_fake("cuda", program))
    assert len(spans(devices, "one")) == 51


def test_ranges_in_flight_at_exit_are_kept_and_a_forked_child_leaves_them_alone(devices):
    program = """
        with timed("parent"):
            gpu.launch(0.3)
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
            else:
                with timed("child"):
                    pass
    """
    devices.record(on_fake("cuda", program))
    assert [len(spans(devices, name)) for name in ["parent", "child"]] == [1, 0]
    assert "forked from one that had used the device" in notes(devices)


@both_apis
def test_a_range_that_cannot_be_timed_raises_nothing_and_shows_in_health(devices, api):
    program = """
        def failing(function, code, skip=0):
            gpu.fail(function, code, skip)
            with timed("lost"):
                pass

        with tickline.record("run"):
            failing("Init" if gpu.prefix == "cu" else "GetDeviceCount", 100)
            failing("EventRecord", 719)
            failing("EventRecord", 719, skip=1)
            gpu.capture(True)
            with timed("lost"):
                pass
            gpu.capture(False)
            with timed("kept"):
                pass
            left_open = timed("open")
            left_open.__enter__()
        left_open.__exit__()
        for function in "EventQuery", "EventElapsedTime":
            with tickline.record("run", if_exists="append"):
                failing(function, 719)
        assert [gpu.count("resources"), gpu.count("misuses")] == [0, 0]
    """
    devices.python(on_fake(api, program))
    health = devices.summary()["health"]
    assert [len(spans(devices, name)) for name in ["kept", "lost"]] == [1, 0]
    assert (health["dropped"], health["complete"]) == (6, False)
    for cause in [
        "no such device",
        "Record failed",
        "Query failed",
        "Time failed",
        "into a graph",
        "still open",
    ]:
        assert cause in notes(devices).replace("_v2", "")


def test_the_end_of_a_recording_does_not_wait_for_ever_for_a_stalled_device(devices):
    program = """
        with tickline.record("run"), timed("stalled"):
            gpu.launch(3600)
    """
    devices.python(on_fake("cuda", program))
    assert "still at them when the recording ended" in notes(devices)
