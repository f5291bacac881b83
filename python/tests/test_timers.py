import re
import time
import types

import pytest
import tickline
from real_kernel import RealKernel, own_s


def scripted(*times_s):
    return types.SimpleNamespace(tic=lambda: None, toc=iter(times_s).__next__)


def test_a_stopwatch_leaves_out_its_pause_and_refuses_misuse():
    around, watch = tickline.Stopwatch().start(), tickline.Stopwatch()
    with pytest.raises(tickline.TimerError, match="cannot stop: the stopwatch has not been started"):
        watch.stop()
    with watch:
        time.sleep(0.01)
        watch.pause()
        paused_at_s = watch.lap()
        time.sleep(0.02)
        assert watch.elapsed_s == pytest.approx(paused_at_s, rel=1e-3)
        watch.resume()
    assert not watch.is_running and 0.009 < watch.elapsed_s < around.stop() - 0.019
    assert tickline.Stopwatch(enabled=False).stop() == 0


def test_a_timer_gives_the_figures_of_its_samples_and_none_without():
    timer = tickline.Timer(backend=scripted(9, 14, 1), reduce=lambda own_s: (own_s * 2, 3))
    for repetitions in [1, 7, 1]:
        timer.tic()
        timer.toc(repetitions)
    assert [timer.count, timer.total_s, timer.mean_s] == [9, 48, 48 / 9]
    assert [timer.latest_s, timer.median_s, timer.min_s, timer.max_s] == [2, 4, 2, 18]
    assert repr(timer.samples[1]) == "Sample(time_s=4.0, repetitions=7, rank=3)"
    timer.clear()
    with pytest.raises(tickline.NoSamplesError):
        _ = timer.median_s
    with pytest.raises(tickline.TimerError, match="there was no tic"):
        timer.toc()
    with pytest.raises(ValueError, match="at least one repetition"):
        timer.toc(-1)


def test_the_programs_own_exceptions_come_through_and_leave_no_sample():
    waits = []
    timer = tickline.Timer(synchronize=lambda: waits.append(1 / (4 - len(waits))))
    with pytest.raises(KeyError), timer:
        raise KeyError
    with timer:
        pass
    with pytest.raises(ZeroDivisionError), timer:
        pass
    assert timer.count == 1


@pytest.mark.parametrize(
    "arguments",
    [
        {"stream": 0},
        {"synchronize": True},
        {"backend": 1},
        {"reduce": 1},
        {"synchronize": print, "backend": scripted()},
    ],
)
def test_arguments_that_choose_no_back_end_are_refused(arguments):
    with pytest.raises(TypeError, match="must be a|give one of"):
        tickline.Timer(**arguments)


@pytest.mark.parametrize("synchronize", [False, True])
def test_an_interval_on_a_pyopencl_queue_contains_its_kernel(synchronize):
    work = RealKernel()
    with tickline.Stopwatch() as around, tickline.Timer(work.queue, synchronize=synchronize) as timer:
        event = work.launch()
    assert own_s(event) * 0.999 < timer.latest_s < around.elapsed_s * 1.001


def test_a_hold_keeps_the_kernel_back_until_toc_or_until_the_block_fails():
    work = RealKernel()
    work.launch().wait()
    timer = tickline.Timer(work.queue)
    assert timer.flush_cache() and timer.hold(600)
    with timer:
        event = work.launch(1)
        time.sleep(0.05)
        assert event.command_execution_status > 0
    timer.hold(600)
    with pytest.raises(KeyError), timer:
        raise KeyError
    work.queue.finish()
    assert timer.count == 1 and not timer.hold_expired and not tickline.Timer().hold(1)
    with pytest.raises(ValueError, match="limit_s cannot be -1"):
        timer.hold(-1)


def test_a_launch_timer_on_a_pyopencl_queue_reports_each_launch():
    work, events = RealKernel(), []
    timer = tickline.LaunchTimer(work.queue, 3, planned=2, flops=1e6)
    for _ in range(3):
        with timer:
            events.append(work.launch())
        with pytest.raises(KeyError), timer:
            raise KeyError
    report = timer.finish()
    assert all(launch.device_s >= own_s(event) for launch, event in zip(report.launches, events, strict=True))
    assert report.mean.device_s == pytest.approx(sum(launch.device_s for launch in report.launches[1:]) / 2)
    assert "mean of 2" in str(report) and report.stddev.wait_s == 0 < report.final_wait_s
    assert len(re.findall(r"^launch#\d, host_time= \d+\.\d{6} ms", report.miopen_lines(), re.MULTILINE)) == 3
    assert (report.flops_per_s, report.bytes_per_s) == (1e6 / report.mean.device_s, None)
    shapes = (1, 2, 6, 6), (3, 2, 3, 3), [1, 3, 4, 4]
    lines = report.miopen_conv_lines(*shapes, direction="backward_data")
    assert "stats: bwdd-conv3x3u1, 1, 2, 4, 4, 3, 3, 3, 1728, 408, 288, " in lines
    with pytest.raises(ValueError, match="backward_weights"):
        report.miopen_conv_lines(*shapes, direction="backward")


def test_what_cannot_be_timed_is_named():
    work = RealKernel(profiling=False)
    with pytest.raises(tickline.DeviceError, match="CL_QUEUE_PROFILING_ENABLE"):
        tickline.Timer(work.queue)
    with pytest.raises(TypeError, match="pyopencl queue, not pyopencl._cl.Buffer"):
        tickline.Timer(work.output)
    with pytest.raises(ValueError, match='"4" is no launch mode'):
        tickline.LaunchTimer(work.queue, 4)
    assert tickline.LaunchTimer(None, "off").finish().miopen_lines() == ""


@pytest.mark.parametrize("api", ["cuda", "hip"])
def test_torch_and_cupy_streams_are_timed_with_the_api_that_they_were_built_for(devices, api):
    devices.python(f"""
        import types
        import pytest, tickline
        from fake_gpu import FakeGpu

        gpu = FakeGpu("{api}")
        for stream in gpu.torch_stream, gpu.cupy_stream:
            with tickline.Timer(stream) as timer:
                gpu.launch(0.01)
            assert timer.latest_s > 0.00999
        assert gpu.calls("EventRecord") == 4
        with pytest.raises(tickline.DeviceError, match="no such device"):
            tickline.Timer(types.SimpleNamespace(cuda_stream=0, device_index=5))
        gpu.capture(True)
        with pytest.raises(tickline.DeviceError, match="captured into a graph"):
            timer.tic()
    """)


def test_the_real_libraries_work_or_say_what_is_missing(scratch):
    said = scratch.python("""
        import sys, types, tickline

        for hip in None, "5.2":
            sys.modules["torch.version"] = types.SimpleNamespace(hip=hip)
            try:
                tickline.Timer(types.SimpleNamespace(cuda_stream=0, device_index=0))
                print("works")
            except tickline.DeviceError as error:
                print(error)
    """)
    cuda, hip = said.stdout.splitlines()
    assert re.match("works|cannot load CUDA: libcuda.so.1|CUDA finds no such device", cuda)
    assert re.match("works|HIP finds no such device", hip)
