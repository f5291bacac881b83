"""Our CUDA times against a kernel of known duration, and against Triton's do_bench."""

import statistics
import time

import tickline
import torch
from claims import claim, claim_close, main
from spin import Spin

# What a pair of events and the start of a kernel may add.
EVENTS_US = 10


def events_read_a_known_kernel() -> None:
    spin = Spin()
    for name, stream in (
        ("the default stream", torch.cuda.default_stream()),
        ("a stream", torch.cuda.Stream()),
    ):
        for length_s in 100e-6, 1e-3, 20e-3:
            timer = tickline.Timer(stream)
            for _ in range(21):
                with torch.cuda.stream(stream):
                    # Earlier work must stay out of the interval, and hides the delay of the launch.
                    spin(1e-3)
                    with timer:
                        spin(length_s)
            claim_close(f"events on {name}", timer.median_s, length_s, pct=1, us=EVENTS_US)


def the_synchronized_host_timer_reads_a_known_kernel() -> None:
    spin, timer = Spin(), tickline.Timer(torch.cuda.current_stream(), synchronize=True)
    for _ in range(11):
        spin(5e-3)
        with timer:
            spin(20e-3)
    claim_close("the host's clock, synchronized", timer.median_s, 20e-3, pct=1)


def the_launch_timer_reads_each_launch() -> None:
    spin = Spin()
    for mode in 1, 2, 3:
        timer = tickline.LaunchTimer(torch.cuda.current_stream(), mode, planned=10)
        for _ in range(20):
            with timer:
                spin(10e-3)
        launches = timer.finish().launches
        claim_close(f"launch mode {mode}", statistics.median(one.device_s for one in launches), 10e-3, pct=1)
        if mode == 3:
            claim_close("the last launch's time in the queue", launches[-1].queue_s, 190e-3, pct=3)


def a_hold_keeps_the_hosts_delay_out_and_cannot_deadlock() -> None:
    spin, stream = Spin(), torch.cuda.current_stream()

    def slow_launch() -> None:
        time.sleep(1e-3)
        spin(100e-6)

    def waiting_launch() -> None:
        spin(1e-3)
        torch.cuda.synchronize()

    held = tickline.bench(slow_launch, stream=stream, hold=True, flush_cache=True, repetitions=50)
    claim("the stream is held and the cache flushed", held.hold and held.flush_cache, held.notes)
    claim_close("a kernel that is launched late", held.median_s, 100e-6, pct=1, us=EVENTS_US)
    waiting = tickline.bench(waiting_launch, stream=stream, hold=True, repetitions=10)
    claim("work that waits for the device runs without the hold", not waiting.hold, waiting.notes)


def a_cupy_stream_is_timed() -> None:
    try:
        import cupy
    except ImportError:
        return print("  CuPy is not installed, so its streams were not checked")
    spin, stream = Spin(), cupy.cuda.Stream()
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)), tickline.Timer(stream) as timer:
        spin(50e-3)
    claim_close("events on a CuPy stream", timer.latest_s, 50e-3, pct=1)


def a_capture_is_refused_and_survives() -> None:
    graph, counter, refusal = torch.cuda.CUDAGraph(), torch.zeros(1, device="cuda"), ""
    with torch.cuda.graph(graph):
        counter += 1
        try:
            tickline.Timer(torch.cuda.current_stream())
        except tickline.DeviceError as error:
            refusal = str(error)
    graph.replay()
    claim("a stream under capture is refused", "captured" in refusal and counter.item() == 1, refusal)


def a_matrix_product_takes_as_long_as_do_bench_says() -> None:
    from triton.testing import do_bench

    cache = torch.empty(256 << 20, dtype=torch.int8, device="cuda")
    for size in 1024, 4096:
        matrix = torch.randn(size, size, device="cuda")
        ours, theirs = tickline.Timer(torch.cuda.current_stream()), []
        # In turns, so that both see the same clock speeds.
        for _ in range(5):
            theirs.append(do_bench(lambda matrix=matrix: matrix @ matrix, return_mode="median") / 1e3)
            for _ in range(40):
                cache.zero_()
                with ours:
                    matrix @ matrix
        claim_close(f"a product of size {size}", ours.median_s, statistics.median(theirs), pct=3, us=2)


main(
    events_read_a_known_kernel,
    the_synchronized_host_timer_reads_a_known_kernel,
    the_launch_timer_reads_each_launch,
    a_hold_keeps_the_hosts_delay_out_and_cannot_deadlock,
    a_cupy_stream_is_timed,
    a_capture_is_refused_and_survives,
    a_matrix_product_takes_as_long_as_do_bench_says,
)
