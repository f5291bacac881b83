//! What the stopwatch costs, and how well the device timer reads an OpenCL kernel.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use serde_json::{Value, json};
use tickline::Stopwatch;
use tickline::device::Stream;
use tickline::timer::{Backend, DeviceEvents};

/// Nanoseconds for two `Instant::now()`, and for a start and a stop, in rounds that alternate.
pub fn stopwatch(count: u64) -> Value {
    fn ns(count: u64, mut body: impl FnMut()) -> f64 {
        let start = Instant::now();
        (0..count).for_each(|_| body());
        start.elapsed().as_nanos() as f64 / count as f64
    }
    // The optimiser must not know whether the stopwatch is enabled.
    let start_and_stop = |mut watch: Stopwatch| {
        ns(count, || {
            let watch = black_box(&mut watch);
            black_box(watch.start().and_then(|()| watch.stop()).expect("the calls are in order"));
        })
    };
    let round = |_| {
        let instants = ns(count, || _ = black_box((Instant::now(), Instant::now())));
        let [enabled, disabled] = [true, false].map(|on| start_and_stop(Stopwatch::enabled(on)));
        json!({ "instants": instants, "enabled": enabled, "disabled": disabled })
    };
    (0..15).map(round).collect()
}

/// For `count` launches of a 20 ms kernel, with the queue held and not: our seconds, and its own event's.
pub fn device(count: u64) -> Result<Value, Box<dyn Error>> {
    let source = "kernel void stir(global uint *x, uint n) { while (n--) *x = (*x ^ n) * 2654435761u; }";
    let device =
        Device::new(*get_all_devices(CL_DEVICE_TYPE_ALL)?.first().ok_or("there is no OpenCL device")?);
    let context = Context::from_device(&device)?;
    let kernel = Kernel::create(&Program::create_and_build_from_source(&context, source, "")?, "stir")?;
    let queue = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE)?;
    // SAFETY: the buffer has no host memory, and the queue exists.
    let (state, stream) = unsafe {
        (
            Buffer::<u32>::create(&context, CL_MEM_READ_WRITE, 1, std::ptr::null_mut())?,
            Stream::opencl(queue.get())?,
        )
    };
    let mut events = DeviceEvents::new(&stream)?;
    let mut time = |rounds: u32, held: bool| -> Result<[f64; 2], Box<dyn Error>> {
        if held {
            events.hold(Duration::from_secs(10))?;
        }
        events.tic()?;
        let mut launch = ExecuteKernel::new(&kernel);
        // SAFETY: the kernel touches one number.
        let own = unsafe {
            launch.set_arg(&state).set_arg(&rounds).set_global_work_size(1).enqueue_nd_range(&queue)?
        };
        Ok([events.toc()?, (own.profiling_command_end()? - own.profiling_command_start()?) as f64 / 1e9])
    };
    let mut rounds = 1_000_000;
    for _ in 0..3 {
        rounds = (f64::from(rounds) * 0.02 / time(rounds, false)?[1]) as u32;
    }
    let mut samples = |held| (0..count).map(|_| time(rounds, held)).collect::<Result<Vec<_>, _>>();
    Ok(json!({ "device": device.name()?, "plain": samples(false)?, "held": samples(true)? }))
}
