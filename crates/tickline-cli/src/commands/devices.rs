//! For `doctor`: tries each device back end, and says what it works on or why it does not.

#![allow(unsafe_code)]

use std::ffi::{OsString, c_void};

use anyhow::Context;
use tickline_device::cupti::{Cupti, Driver};
use tickline_device::stream::{Api, Stream};

/// Each back end with its verdict. `this` runs this command.
pub fn verdicts(this: &[OsString]) -> [(&'static str, String); 4] {
    let verdict = |tried: anyhow::Result<String>| match tried {
        Ok(device) => format!("works on {device}"),
        Err(error) => format!("no: {error:#}"),
    };
    [
        ("CUDA kernels", verdict(cupti())),
        ("CUDA timers", verdict(events(Api::Cuda))),
        ("HIP timers", verdict(events(Api::Hip))),
        ("OpenCL", verdict(opencl(this))),
    ]
}

fn cupti() -> anyhow::Result<String> {
    extern "C" fn ignore(_: *mut c_void, _: u32, _: u32, _: *const c_void) {}
    anyhow::ensure!(cfg!(target_os = "linux"), "recording them needs Linux");
    let driver = Driver::get()?;
    driver.init()?;
    let cupti = Cupti::get(driver)?;
    cupti.unsubscribe(cupti.subscribe(ignore)?);
    let (names, (major, minor)) = (driver.device_names().unwrap_or_default(), driver.version());
    let first = names.first().context("the driver shows no device")?;
    Ok(format!("{} x {first}, with CUDA {major}.{minor} and CUPTI {}", names.len(), cupti.version()?))
}

fn events(api: Api) -> anyhow::Result<String> {
    // SAFETY: 0 is the default stream, which any device has.
    let stream = unsafe { Stream::open(api, 0, Some(0)) }?;
    stream.record()?.wait()?;
    Ok(stream.device_name()?)
}

/// Only a recording shows whether the loader takes layers, since one that does not says nothing.
#[cfg(target_os = "linux")]
fn opencl(this: &[OsString]) -> anyhow::Result<String> {
    use std::process::Command;

    use anyhow::{bail, ensure};
    use tickline_analysis::devices;

    use super::linux::heat;
    use super::reading;

    let (name, scratch) = (heat::device()?.name()?, tempfile::tempdir()?);
    let mut record = Command::new(&this[0]);
    record.args(&this[1..]).args(["record", "--quiet", "-o"]).arg(scratch.path()).arg("--");
    let output =
        record.args(this).args(["demo", "--probe"]).env_remove(tickline_core::variables::GPU).output()?;
    if !output.status.success() {
        bail!("a kernel did not run on {name}: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    let recorded =
        tickline_query::run(&reading::open(&[scratch.path().into()])?, &devices::Options::default())?;
    ensure!(
        !recorded.kernels.is_empty(),
        "timers work on {name}, but its kernels are not recorded; the loader, libOpenCL.so.1, must be one that \
         reads OPENCL_LAYERS, such as ocl-icd 2.3"
    );
    Ok(name)
}

#[cfg(not(target_os = "linux"))]
fn opencl(_this: &[OsString]) -> anyhow::Result<String> {
    anyhow::bail!("recording its kernels needs Linux; timers work on any queue that has profiling on")
}
