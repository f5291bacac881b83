//! Steers the fake libraries in `tickline-device/tests/fakes`, in whose world time passes only when told to.

use std::ffi::{CStr, CString, c_char};
use std::process::Command;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use libloading::Library;
use tickline::clock::ScriptedClock;
use tickline::device::{Api, Error, Stream};

/// The host's clock in that world.
pub static CLOCK: LazyLock<ScriptedClock> = LazyLock::new(|| ScriptedClock::new(1e9));

pub struct Fake {
    pub api: Api,
    /// A stream on the second device, which is not the current one.
    pub handle: usize,
    library: &'static Library,
    nvml: &'static Library,
}

macro_rules! call {
    ($library:expr, $name:literal($($argument:expr),*) $(-> $result:ty)?) => {
        // SAFETY: the fakes define it with the types of these arguments.
        unsafe { $library.get::<unsafe extern "C" fn($(call!(@any $argument)),*) $(-> $result)?>($name).unwrap()($($argument),*) }
    };
    (@any $argument:expr) => { _ };
}

fn libraries() -> Option<&'static [Library; 3]> {
    static LOADED: OnceLock<[Library; 3]> = OnceLock::new();
    std::env::var_os("CUDA_HEADERS").or_else(|| crate::skip("CUDA_HEADERS is not set"))?;
    Some(LOADED.get_or_init(|| {
        let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/fake-gpus");
        let build = concat!(env!("CARGO_MANIFEST_DIR"), "/../tickline-device/tests/fakes/build");
        assert!(Command::new(build).arg(folder).status().unwrap().success());
        // SAFETY: they are our own. Once loaded, they are what the vendors' names lead to.
        let load = |name| unsafe { Library::new(format!("{folder}/{name}")) }.unwrap();
        ["libcuda.so.1", "libamdhip64.so", "libnvidia-ml.so.1"].map(load)
    }))
}

/// Runs `test` on CUDA and on HIP, and checks that it leaks nothing and breaks none of the vendor's rules.
pub fn on_each(test: impl Fn(&Fake)) {
    [Api::Cuda, Api::Hip].into_iter().for_each(|api| on(api, &test));
}

pub fn on(api: Api, test: impl FnOnce(&Fake)) {
    static TURN: Mutex<()> = Mutex::new(());
    extern "C" fn slept(ns: i64) {
        CLOCK.advance(Duration::from_nanos(ns as u64));
    }
    let Some([cuda, hip, nvml]) = libraries() else { return };
    let (library, _turn) =
        (if api == Api::Cuda { cuda } else { hip }, TURN.lock().unwrap_or_else(PoisonError::into_inner));
    call!(library, "fake_reset"(slept as extern "C" fn(i64), 1.0_f64));
    let fake = Fake { api, handle: call!(library, "fake_stream"(1_i32) -> usize), library, nvml };
    test(&fake);
    assert_eq!([fake.count("resources"), fake.count("misuses")], [0, 0], "{api}");
}

impl Fake {
    pub fn open(&self) -> Result<Stream, Error> {
        self.open_handle(self.handle, None)
    }

    pub fn open_handle(&self, handle: usize, device: Option<u32>) -> Result<Stream, Error> {
        // SAFETY: the fakes look each handle up before they use it.
        unsafe { Stream::open(self.api, handle, device) }
    }

    pub fn launch(&self, us: i64) {
        self.launch_on(self.handle, us);
    }

    pub fn launch_on(&self, handle: usize, us: i64) {
        call!(self.library, "fake_launch"(handle, us * 1000));
    }

    pub fn sleep(&self, us: i64) {
        call!(self.library, "fake_sleep"(us * 1000));
    }

    /// As the program would, behind the timer's back.
    pub fn synchronize(&self) {
        call!(self.library, "fake_synchronize"(self.handle));
    }

    pub fn capture(&self, capturing: bool) {
        call!(self.library, "fake_capture"(self.handle, capturing));
    }

    pub fn set_device(&self, device: i32) {
        call!(self.library, "fake_set_device"(device));
    }

    pub fn slow_down(&self, reason: i32, mhz: u32) {
        call!(self.nvml, "fake_slow_down"(reason, mhz));
    }

    /// Has one call fail, after `skip` others.
    pub fn fail(&self, skip: i32, code: i32) {
        call!(self.library, "fake_fail"(c"".as_ptr(), skip, code));
    }

    /// The function that was made to fail, if any was.
    pub fn failed(&self) -> String {
        let name = call!(self.library, "fake_failed"() -> *const c_char);
        // SAFETY: the string lives until the next failure.
        unsafe { CStr::from_ptr(name) }.to_str().unwrap().into()
    }

    pub fn refuse_hip_launch(&self) {
        call!(self.library, "fake_refuse_launch"());
    }

    pub fn last_hip_error(&self) -> i32 {
        call!(self.library, "hipGetLastError"() -> i32)
    }

    pub fn count(&self, name: &str) -> i64 {
        let name = CString::new(name).unwrap();
        call!(self.library, "fake_count"(name.as_ptr()) -> i64)
    }

    pub fn waits(&self) -> i64 {
        self.count("cuEventSynchronize") + self.count("hipEventSynchronize")
    }
}
