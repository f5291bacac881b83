use std::sync::Mutex;
use std::time::Duration;

use opencl3::command_queue::{
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CommandQueue,
};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::event::Event;
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use tickline::device::{self, Stream};
use tickline::timer::{Backend, DeviceEvents, Error, LaunchMode, LaunchTimer, Synchronized};
use tickline::{Bench, Stopwatch};

const SOURCE: &str = "kernel void churn(global uint *out) {
    uint x = 1;
    for (uint i = 0; i < 2000000; i++) x = (x ^ i) * 2654435761u;
    *out = x;
}";

struct Workload {
    queue: CommandQueue,
    kernel: Kernel,
    output: Buffer<u32>,
    stream: Stream,
}

impl Workload {
    fn new(properties: u64) -> Option<Self> {
        // PoCL shows no device to a thread that asks while another is initialising it.
        static ASKING: Mutex<()> = Mutex::new(());
        let first =
            ASKING.lock().ok().and_then(|_turn| get_all_devices(CL_DEVICE_TYPE_ALL).ok()?.first().copied());
        let device = Device::new(first.or_else(|| crate::skip("there is no OpenCL device"))?);
        let context = Context::from_device(&device).unwrap();
        let program = Program::create_and_build_from_source(&context, SOURCE, "").unwrap();
        let queue = CommandQueue::create_default(&context, properties).unwrap();
        // SAFETY: the buffer has no host memory, and the queue exists.
        unsafe {
            let output = Buffer::create(&context, CL_MEM_READ_WRITE, 1, std::ptr::null_mut()).unwrap();
            let stream = Stream::opencl(queue.get()).unwrap();
            Some(Self { queue, kernel: Kernel::create(&program, "churn").unwrap(), output, stream })
        }
    }

    fn launch(&self) -> Event {
        let mut launch = ExecuteKernel::new(&self.kernel);
        // SAFETY: the kernel writes one number.
        unsafe { launch.set_arg(&self.output).set_global_work_size(1).enqueue_nd_range(&self.queue) }.unwrap()
    }

    /// What `backend` measures lies between the kernel's own time and the host's time around it.
    fn check(&self, backend: &mut impl Backend) {
        let around = Stopwatch::started();
        backend.tic().unwrap();
        let kernel = self.launch();
        let (time_s, around_s) = (backend.toc().unwrap(), around.elapsed_s());
        assert!(own_s(&kernel) * 0.999 < time_s && time_s < around_s * 1.001, "{time_s} in {around_s}");
    }
}

fn own_s(kernel: &Event) -> f64 {
    (kernel.profiling_command_end().unwrap() - kernel.profiling_command_start().unwrap()) as f64 / 1e9
}

#[test]
fn an_interval_contains_its_kernel_on_queues_in_and_out_of_order() {
    for order in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
        let Some(work) = Workload::new(CL_QUEUE_PROFILING_ENABLE | order) else { return };
        work.check(&mut DeviceEvents::new(&work.stream).unwrap());
        work.check(&mut Synchronized::new(|| Ok(work.stream.synchronize()?)));
    }
}

#[test]
fn a_held_queue_starts_nothing_until_toc_or_the_limit() -> Result<(), Error> {
    let Some(work) = Workload::new(CL_QUEUE_PROFILING_ENABLE) else { return Ok(()) };
    let mut events = DeviceEvents::new(&work.stream)?;
    assert!(events.flush_cache()? && events.hold(Duration::from_secs(600))?);
    events.tic()?;
    let (kernel, pause) = (work.launch(), Duration::from_millis(50));
    std::thread::sleep(pause);
    assert!(events.toc()? >= own_s(&kernel) && !events.hold_expired());
    let held_ns = kernel.profiling_command_start().unwrap() - kernel.profiling_command_queued().unwrap();
    assert!(held_ns as f64 > 0.999 * pause.as_nanos() as f64);

    events.hold(Duration::from_millis(1)).and(events.tic())?;
    work.launch().wait().unwrap();
    assert!(events.toc()? > 0.0 && events.hold_expired());
    Ok(())
}

#[test]
fn a_held_benchmark_flushes_and_starts_no_kernel_while_the_host_dawdles() -> Result<(), Error> {
    let Some(work) = Workload::new(CL_QUEUE_PROFILING_ENABLE) else { return Ok(()) };
    let (mut kernels, pause) = (Vec::new(), Duration::from_millis(10));
    let bench = Bench::with_backend(DeviceEvents::new(&work.stream)?).warmup(1).repetitions(2);
    // The ranges of other tests could give the breakdown a pass of its own, after the timed ones.
    let result = bench.breakdown(false).hold(true).flush_cache(true).run(|| {
        kernels.push(work.launch());
        std::thread::sleep(pause);
    })?;
    assert_eq!((&*result.backend, result.flush_cache, result.repetitions), ("opencl", true, 2));
    let last = kernels.last().unwrap();
    assert!(result.samples[1].time_s >= own_s(last));
    // A machine that stalls for long enough makes the hold expire.
    let held_ns = last.profiling_command_start().unwrap() - last.profiling_command_queued().unwrap();
    assert!(if result.hold { held_ns as f64 > 0.999 * pause.as_nanos() as f64 } else { result.warmup > 2 });
    Ok(())
}

#[test]
fn a_benchmark_of_a_body_that_waits_for_its_held_queue_finishes_without_the_hold() -> Result<(), Error> {
    let Some(work) = Workload::new(CL_QUEUE_PROFILING_ENABLE) else { return Ok(()) };
    work.launch().wait().unwrap();
    let bench = Bench::with_backend(DeviceEvents::new(&work.stream)?).warmup(1).repetitions(3);
    let result = bench.hold(true).try_run(|| work.launch().wait())?;
    assert_eq!((result.hold, result.warmup, result.repetitions), (false, 3, 3));
    Ok(())
}

#[test]
fn a_synchronized_range_includes_the_kernel_that_it_launched() -> Result<(), Error> {
    let Some(work) = Workload::new(CL_QUEUE_PROFILING_ENABLE) else { return Ok(()) };
    let bench = Bench::with_backend(DeviceEvents::new(&work.stream)?).warmup(1).repetitions(1);
    let mut last = None;
    let result = bench.synchronize_ranges(true).run(|| {
        let _churn = tickline::range!("churn");
        last = Some(work.launch());
    })?;
    assert!(result.range("churn").unwrap().inclusive_s > 0.999 * own_s(&last.unwrap()));
    Ok(())
}

#[test]
fn each_launch_contains_its_own_kernel() -> Result<(), Error> {
    let Some(work) = Workload::new(CL_QUEUE_PROFILING_ENABLE) else { return Ok(()) };
    let mut timer = LaunchTimer::new(&work.stream, LaunchMode::WaitOnce, 2)?;
    let launch = |_| timer.tic().map(|()| work.launch()).and_then(|kernel| timer.toc().map(|()| kernel));
    let kernels = (0..4).map(launch).collect::<Result<Vec<_>, _>>()?;
    let launches = timer.finish()?.launches;
    assert_eq!(launches.len(), 4);
    assert!(launches.iter().zip(&kernels).all(|(launch, kernel)| launch.device_s >= own_s(kernel)));
    Ok(())
}

#[test]
fn a_queue_without_profiling_can_be_waited_for_but_not_timed() {
    let Some(work) = Workload::new(0) else { return };
    let refusals = [
        DeviceEvents::new(&work.stream).err(),
        LaunchTimer::new(&work.stream, LaunchMode::WaitEach, 1).err(),
    ];
    assert!(refusals.iter().all(|error| matches!(error, Some(Error::Device(device::Error::NoProfiling)))));
    assert_eq!(work.stream.synchronize(), Ok(()));
    // SAFETY: null is refused.
    let null = unsafe { Stream::opencl(std::ptr::null_mut()) };
    assert!(matches!(null, Err(device::Error::InvalidStream { .. })));
}

#[test]
fn a_stream_keeps_its_queue_and_gives_it_back() {
    let Some(Workload { queue, stream, .. }) = Workload::new(CL_QUEUE_PROFILING_ENABLE) else { return };
    assert_eq!(queue.reference_count().unwrap(), 2);
    drop(stream);
    assert_eq!(queue.reference_count().unwrap(), 1);
}
