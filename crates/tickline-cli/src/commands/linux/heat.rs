//! The demo's work for an OpenCL device: heat that spreads along a ring. It uses no Tickline but its ranges.

#![allow(unsafe_code)]

use std::f32::consts::TAU;
use std::ptr;

use anyhow::{Context as _, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use tickline::range;

const SOURCE: &str = "kernel void diffuse(global const float *old, global float *next) {
    size_t cell = get_global_id(0), last = get_global_size(0) - 1;
    next[cell] = (old[(cell - 1) & last] + 2 * old[cell] + old[(cell + 1) & last]) / 4;
}";

const CELLS: usize = 1 << 16;
const WAVELENGTH: usize = 64;

/// A GPU if there is one, and otherwise any device.
pub fn device() -> anyhow::Result<Device> {
    let first = |kind| get_all_devices(kind).map(|devices| devices.first().copied().map(Device::new));
    let found = first(CL_DEVICE_TYPE_GPU)
        .ok()
        .flatten()
        .map_or_else(|| first(CL_DEVICE_TYPE_ALL), |gpu| Ok(Some(gpu)));
    found.map_err(|error| anyhow!("no loader or driver was found ({error})"))?.context("no device was found")
}

/// Lets a sine wave decay for `steps` steps, and gives the largest error against its known decay.
pub fn diffuse(device: &Device, steps: i32) -> anyhow::Result<f32> {
    let mut phase = range!("compile");
    let context = Context::from_device(device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, SOURCE, "").map_err(|log| anyhow!(log))?;
    let kernel = Kernel::create(&program, "diffuse")?;
    let angle = TAU / WAVELENGTH as f32;
    let wave: Vec<f32> = (0..CELLS).map(|cell| ((cell % WAVELENGTH) as f32 * angle).sin()).collect();
    let mut result = vec![0.0; CELLS];
    // SAFETY: every buffer has `CELLS` cells, the kernel's arguments are as it declares them, and the copies
    // wait, so the host's memory outlasts them.
    unsafe {
        let new = || Buffer::<f32>::create(&context, CL_MEM_READ_WRITE, CELLS, ptr::null_mut());
        let (mut old, mut next) = (new()?, new()?);
        phase.next("upload");
        queue.enqueue_write_buffer(&mut old, CL_BLOCKING, 0, &wave, &[])?;
        phase.next("time steps");
        for _ in 0..steps {
            ExecuteKernel::new(&kernel)
                .set_arg(&old)
                .set_arg(&next)
                .set_global_work_size(CELLS)
                .enqueue_nd_range(&queue)?;
            std::mem::swap(&mut old, &mut next);
        }
        queue.finish()?;
        phase.next("download");
        queue.enqueue_read_buffer(&old, CL_BLOCKING, 0, &mut result, &[])?;
    }
    let decay = (angle / 2.0).cos().powi(2 * steps);
    Ok(result.iter().zip(wave).map(|(got, first)| (got - first * decay).abs()).fold(0.0, f32::max))
}
