//! CUDA through CUPTI. The driver starts it from its first `cuInit`, or a recording does if that is past.

mod buffers;
mod clock;
mod injection;
mod translate;

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use tickline::internal::device::Writer;
use tickline_device::cupti::{Callbacks, Cupti, Driver, Error, Subscription};

use super::periodic::{Owner, Periodic};
use super::{PATIENCE, contained, lock, lock_within, warn};
use translate::{FunctionNames, Translator};

const FLUSH_PERIOD: Duration = Duration::from_millis(500);
const CALLBACKS: Callbacks =
    Callbacks { now: clock::now, lend: buffers::lend, take_back: buffers::take_back, resetting };

struct Session {
    writer: Writer,
    subscription: Subscription,
    flusher: Periodic,
}

static OWNER: Owner = Owner::none();
static LIBRARIES: OnceLock<(&Driver, &Cupti)> = OnceLock::new();
static FUNCTIONS: OnceLock<FunctionNames> = OnceLock::new();
static IS_STARTING: AtomicBool = AtomicBool::new(false);
// Neither of these is held across a call of CUPTI's, which has locks of its own and calls back.
static SESSION: Mutex<Option<Session>> = Mutex::new(None);
static TRANSLATOR: Mutex<Option<Translator>> = Mutex::new(None);
static TORCH_PROFILER_WANTS_CUDA: AtomicBool = AtomicBool::new(false);
static FLUSHER_TID: AtomicU32 = AtomicU32::new(0);

/// Starts tracing now if the program has initialised CUDA, and otherwise when it does.
pub fn start_or_await(writer: Writer) {
    let Ok(driver) = Driver::get() else { return };
    if driver.device_count().is_some() {
        start(writer);
    } else if let Err(reason) = injection::arrange() {
        writer.note(&format!("CUDA's work was not recorded: {reason}"));
    }
}

fn start(writer: Writer) {
    if IS_STARTING.swap(true, Ordering::Acquire) {
        return;
    }
    if lock(&SESSION).is_none() {
        let failed = |error: &_| warn(writer, &format!("CUDA's work was not recorded: {error}"));
        let (started, mut session) = (Session::start(writer).inspect_err(failed).ok(), lock(&SESSION));
        *session = started;
        warn_of_torch_profiler(session.as_ref());
    }
    IS_STARTING.store(false, Ordering::Release);
}

impl Session {
    fn start(writer: Writer) -> Result<Self, Error> {
        let driver = Driver::get()?;
        let cupti = Cupti::get(driver)?;
        let subscription = cupti.subscribe(CALLBACKS.resetting)?;
        LIBRARIES.get_or_init(|| (driver, cupti));
        OWNER.claim(at_exit);
        let functions = FUNCTIONS.get_or_init(|| FunctionNames::of(cupti));
        *lock(&TRANSLATOR) = Some(Translator::new(writer, functions));
        let has_clock = clock::set_once(cupti, || cupti.set_clock(&subscription, &CALLBACKS));
        if let Err(error) = has_clock.and_then(|()| cupti.start(&subscription, &CALLBACKS)) {
            let _ = release(cupti, subscription);
            return Err(error);
        }
        functions.silence_queries(cupti);
        Ok(Self {
            writer,
            subscription,
            flusher: Periodic::start(writer, c"tickline-cupti", FLUSH_PERIOD, flush_in_background),
        })
    }
}

fn release(cupti: &Cupti, subscription: Subscription) -> Result<(), Error> {
    let stopped = cupti.stop();
    cupti.unsubscribe(subscription);
    let translator = lock_within(&TRANSLATOR, PATIENCE).and_then(|mut translator| translator.take());
    translator.inspect(|translator| translator.count_drops(cupti.take_dropped()));
    stopped
}

/// The driver must not be called from CUPTI's callbacks, nor from its own initialisation, so it is asked here.
fn name_devices(driver: &Driver) {
    let translator = || lock_within(&TRANSLATOR, PATIENCE);
    let lacks_names =
        translator().is_some_and(|translator| translator.as_ref().is_some_and(Translator::lacks_names));
    if let Some(names) = lacks_names.then(|| driver.device_names()).flatten()
        && let Some(translator) = translator().as_deref_mut().and_then(Option::as_mut)
    {
        translator.name_devices(names);
    }
}

pub fn flush() {
    let is_tracing = || lock_within(&TRANSLATOR, PATIENCE).is_some_and(|translator| translator.is_some());
    if let Some((driver, cupti)) = LIBRARIES.get().filter(|_| OWNER.is_this_process() && is_tracing()) {
        name_devices(driver);
        // Whatever stays behind comes with the last flush, whose failure is reported.
        let _ = cupti.flush();
    }
}

fn flush_in_background() {
    FLUSHER_TID.store(tickline::internal::thread_id(), Ordering::Relaxed);
    flush();
}

/// What CUPTI spends on that thread costs the program nothing.
fn is_flusher(tid: u32) -> bool {
    FLUSHER_TID.load(Ordering::Relaxed) == tid
}

pub fn stop() {
    injection::withdraw();
    let asked = Instant::now();
    while OWNER.is_this_process() && IS_STARTING.load(Ordering::Acquire) && asked.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    let session = OWNER.is_this_process().then(|| lock_within(&SESSION, PATIENCE)?.take()).flatten();
    let Some((Session { writer, subscription, flusher }, (driver, cupti))) = session.zip(LIBRARIES.get())
    else {
        return;
    };
    flusher.stop();
    name_devices(driver);
    // This call makes a record, which comes to us unless a tool that did not subscribe has taken the buffers.
    let (before, has_record) = (buffers::returned(), driver.device_count().is_some());
    match release(cupti, subscription) {
        Ok(()) if has_record && buffers::returned() == before => writer
            .lose(1, "processes in which another tool took CUPTI over, so that CUDA's later work is missing"),
        Ok(()) => {}
        Err(error) => writer.lose(1, &format!("processes whose last CUDA work may be missing, as {error}")),
    }
}

extern "C" fn at_exit() {
    contained(stop);
}

extern "C" fn resetting(_: *mut c_void, _: u32, _: u32, _: *const c_void) {
    contained(|| _ = LIBRARIES.get().map(|(_, cupti)| cupti.flush()));
}

/// The script has made a torch.profiler that traces CUDA.
fn torch_profiler_wants_cuda() {
    if !TORCH_PROFILER_WANTS_CUDA.swap(true, Ordering::Relaxed) && OWNER.is_this_process() {
        warn_of_torch_profiler(lock(&SESSION).as_ref());
    }
}

fn warn_of_torch_profiler(session: Option<&Session>) {
    if let Some(session) = session.filter(|_| TORCH_PROFILER_WANTS_CUDA.load(Ordering::Relaxed)) {
        let text = "the script also uses torch.profiler, which gets no CUDA events while Tickline holds CUPTI; \
                    --no-gpu or TICKLINE_GPU=off leaves them to it";
        warn(session.writer, text);
    }
}
