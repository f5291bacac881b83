//! HIP's runtime for AMD GPUs.

use std::ffi::{c_char, c_int, c_uint};
use std::sync::OnceLock;

use super::gpu::{Calls, Device, Driver, GpuStream, LAST_DEFAULT_STREAM, call};
use super::library::{Function, Library, loaded_once};
use super::{Api, Error, Handle, Place};

/// It skips a write-back of the cache at each event. Old versions refuse it.
const EVENT_DISABLE_SYSTEM_FENCE: c_uint = 0x2000_0000;

pub struct Hip {
    calls: Calls,
    error_name: Function<unsafe extern "C" fn(c_int) -> *const c_char>,
    take_last_error: Function<unsafe extern "C" fn() -> c_int>,
    count_devices: Function<unsafe extern "C" fn(*mut c_int) -> c_int>,
    current_device: Function<unsafe extern "C" fn(*mut c_int) -> c_int>,
    set_device: Function<unsafe extern "C" fn(c_int) -> c_int>,
    stream_device: Function<unsafe extern "C" fn(Handle) -> c_int>,
}

impl Hip {
    fn load() -> Result<Self, Error> {
        let names = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
        let library = Library::load(Api::Hip, &names)?;
        // SAFETY: the types are those in `hip_runtime_api.h`.
        unsafe {
            Ok(Self {
                calls: Calls::find(&library, Api::Hip)?,
                error_name: library.get("hipGetErrorName")?,
                take_last_error: library.get("hipGetLastError")?,
                count_devices: library.get("hipGetDeviceCount")?,
                current_device: library.get("hipGetDevice")?,
                set_device: library.get("hipSetDevice")?,
                stream_device: library.get("hipGetStreamDeviceId")?,
            })
        }
    }

    fn current_device(&self) -> Result<c_int, Error> {
        let mut ordinal = 0;
        // SAFETY: the output is a live local.
        unsafe { call!(self, self.current_device, &mut ordinal) }.map(|()| ordinal)
    }
}

impl Driver for Hip {
    const API: Api = Api::Hip;

    fn calls(&self) -> &Calls {
        &self.calls
    }

    fn error_name(&self, code: c_int) -> *const c_char {
        // SAFETY: neither takes a pointer.
        unsafe {
            // HIP keeps the thread's last error, which the program would take for its own.
            (self.take_last_error.call)();
            (self.error_name.call)(code)
        }
    }
}

pub struct HipDevice {
    hip: &'static Hip,
    ordinal: c_int,
}

impl Device for HipDevice {
    type Driver = Hip;
    const EVENT_FLAGS: &[c_uint] = &[EVENT_DISABLE_SYSTEM_FENCE, 0];

    fn driver(&self) -> &Hip {
        self.hip
    }

    fn as_current<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let before = self.hip.current_device()?;
        if before == self.ordinal {
            return work();
        }
        // SAFETY: it takes no pointer.
        let switch = |ordinal| unsafe { call!(self.hip, self.hip.set_device, ordinal) };
        switch(self.ordinal)?;
        let result = work();
        let _ = switch(before);
        result
    }
}

/// # Safety
/// As [`Stream::open`](super::Stream::open).
pub unsafe fn open(stream: Handle, device: Option<u32>) -> Result<GpuStream<HipDevice>, Error> {
    static HIP: OnceLock<Hip> = OnceLock::new();
    let hip = loaded_once(&HIP, Hip::load)?;
    // SAFETY: the caller vouches for the stream.
    unsafe {
        call!(hip, hip.count_devices, &mut 0)?;
        let ordinal = match device {
            _ if stream > LAST_DEFAULT_STREAM => (hip.stream_device.call)(stream),
            Some(ordinal) => ordinal as c_int,
            None => hip.current_device()?,
        };
        let device = usize::try_from(ordinal).or(Err(Error::InvalidStream { api: Api::Hip }))?;
        Ok(GpuStream::new(HipDevice { hip, ordinal }, Place { api: Api::Hip, device, context: 0, stream }))
    }
}
