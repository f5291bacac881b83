use std::time::Duration;

use tickline::device::{self, Api, Stream};
use tickline::timer::{Backend, DeviceEvents, Error, LaunchMode, LaunchTimer};

use crate::assert_close;
use crate::fake::{self, Fake};

const LONG: Duration = Duration::from_secs(600);
const LAUNCH_FAILED: i32 = 719;

fn events(fake: &Fake) -> DeviceEvents {
    DeviceEvents::new(&fake.open().unwrap()).unwrap()
}

/// The host takes 30 us to launch a kernel of 200 us.
fn time_a_launch(fake: &Fake, events: &mut DeviceEvents) -> Result<f64, Error> {
    events.tic()?;
    fake.sleep(30);
    fake.launch(200);
    events.toc()
}

#[test]
fn events_time_their_own_stream_without_earlier_work_and_are_used_again() {
    fake::on_each(|fake| {
        let mut events = events(fake);
        for _ in 0..3 {
            fake.launch(5000);
            assert_close(time_a_launch(fake, &mut events).unwrap(), 200e-6);
        }
        assert_eq!((fake.count("resources"), events.name()), (2, &*fake.api.to_string().to_lowercase()));
        assert_eq!(fake.count("cuEventElapsedTime"), 0, "the second version comes first");
    });
}

#[test]
fn a_hold_keeps_the_launch_delay_and_the_cache_flush_out_of_the_interval() {
    fake::on_each(|fake| {
        let mut events = events(fake);
        assert_close(time_a_launch(fake, &mut events).unwrap(), 230e-6);
        for _ in 0..2 {
            assert!(events.flush_cache().unwrap());
            events.synchronize().unwrap();
            assert!(events.hold(LONG).unwrap());
            assert_close(time_a_launch(fake, &mut events).unwrap(), 200e-6);
            assert!(!events.hold_expired());
        }
        assert_eq!([fake.count("filled_bytes"), fake.count("resources")], [512 << 20, 3]);
    });
}

#[test]
fn work_that_waits_for_a_held_stream_finishes_and_the_hold_says_so() {
    fake::on_each(|fake| {
        let mut events = events(fake);
        for through_the_timer in [false, true] {
            events.hold(if through_the_timer { LONG } else { Duration::from_millis(1) }).unwrap();
            events.tic().unwrap();
            fake.launch(200);
            if through_the_timer {
                events.synchronize().unwrap();
            } else {
                fake.synchronize();
            }
            assert_close(events.toc().unwrap(), 200e-6);
            assert!(events.hold_expired());
        }
        events.hold(LONG).unwrap();
        assert!(!events.hold_expired());
        drop(events);
        fake.synchronize();
    });
}

#[test]
fn cancelling_a_timer_lets_its_held_stream_go() {
    fake::on_each(|fake| {
        let mut timer = tickline::timer::Timer::with_backend(events(fake));
        assert!(timer.flush_cache().unwrap() && timer.hold(LONG).unwrap());
        timer.tic().unwrap();
        timer.cancel();
        fake.synchronize();
        assert!(!timer.hold_expired() && timer.count() == 0);
    });
}

#[test]
fn a_default_stream_is_that_of_the_current_device_or_of_the_one_that_is_named() {
    fake::on_each(|fake| {
        let time_on_device = |stream: Stream, device| {
            let mut events = DeviceEvents::new(&stream).unwrap();
            events.tic().unwrap();
            fake.set_device(device);
            fake.launch_on(0, 70);
            events.toc().unwrap()
        };
        assert_close(time_on_device(fake.open_handle(0, None).unwrap(), 0), 70e-6);
        assert_close(time_on_device(fake.open_handle(0, Some(1)).unwrap(), 1), 70e-6);
        assert_close(time_on_device(fake.open_handle(2, None).unwrap(), 1), 70e-6);
        assert_close(time_on_device(fake.open_handle(1, Some(0)).unwrap(), 1), 0.0);
        let absent = fake.open_handle(0, Some(2)).and_then(|stream| stream.synchronize());
        assert!(matches!(absent, Err(device::Error::NoDevice { .. })));
    });
}

#[test]
fn a_stream_under_capture_is_refused_and_no_capture_is_disturbed() {
    fake::on_each(|fake| {
        let (stream, mut events) = (fake.open().unwrap(), events(fake));
        events.tic().unwrap();
        fake.capture(true);
        let refusals = [
            events.toc().err(),
            events.tic().err(),
            events.hold(LONG).err(),
            events.flush_cache().err(),
            events.synchronize().err(),
            DeviceEvents::new(&stream).err(),
            LaunchTimer::new(&stream, LaunchMode::WaitEach, 1).err(),
        ];
        for refusal in refusals {
            assert!(matches!(refusal, Some(Error::Device(device::Error::Capturing { .. }))), "{refusal:?}");
        }
        let mut other = DeviceEvents::new(&fake.open_handle(0, None).unwrap()).unwrap();
        other.flush_cache().and(other.tic()).and(other.toc()).unwrap();
    });
}

#[test]
fn the_vendors_codes_become_errors_that_name_the_cause() {
    fake::on_each(|fake| {
        let api = fake.api;
        let message = |code| {
            fake.fail(0, code);
            fake.open().unwrap_err().to_string()
        };
        let name = if api == Api::Cuda { "CUDA_ERROR_NO_DEVICE" } else { "hipErrorNoDevice" };
        assert!(message(100).starts_with(&format!("{api} finds no such device ({name})")));
        assert!(message(34).contains("no such device"));
        assert!(message(906).contains("captured into a graph"));
        assert!(matches!(fake.open_handle(4096, None), Err(device::Error::InvalidStream { .. })));
    });
}

#[test]
fn whichever_call_fails_is_named_and_leaves_the_thread_as_it_was() {
    // Putting the thread's state back comes after the work, and HIP's best event flag has a fallback.
    let harmless = ["ThreadExchangeStreamCaptureMode", "hipSetDevice", "hipEventCreateWithFlags"];
    for api in [Api::Cuda, Api::Hip] {
        let mut reported = std::collections::BTreeSet::new();
        for skip in 0.. {
            let mut failed = String::new();
            fake::on(api, |fake| {
                let device_before = fake.count("current_device");
                fake.fail(skip, LAUNCH_FAILED);
                let mut kept = None;
                let result = fake.open().map_err(Error::from).and_then(|stream| {
                    let events = &mut kept.insert((DeviceEvents::new(&stream), stream)).0;
                    let events =
                        events.as_mut().map_err(|error| std::mem::replace(error, Error::NoSamples))?;
                    events
                        .flush_cache()
                        .and_then(|_| events.synchronize())
                        .and_then(|_| events.hold(LONG))?;
                    time_a_launch(fake, events)
                });
                fake.fail(-1, 0);
                failed = fake.failed();
                match result {
                    Ok(time_s) => {
                        assert!(
                            failed.is_empty() || harmless.iter().any(|name| failed.ends_with(name)),
                            "{failed}"
                        );
                        assert_close(time_s, 200e-6);
                    }
                    Err(Error::Device(device::Error::Call {
                        function, code: LAUNCH_FAILED, cause, ..
                    })) => {
                        assert!(
                            function == failed && cause.to_lowercase().contains("launch"),
                            "{function}: {cause}"
                        );
                        assert_eq!([fake.count("current_device"), fake.count("relaxed")], [device_before, 0]);
                        reported.insert(function);
                    }
                    Err(other) => panic!("{failed}: {other}"),
                }
                assert!(api == Api::Cuda || fake.last_hip_error() == 0, "{failed}");
                drop(kept);
                fake.synchronize();
            });
            if failed.is_empty() {
                assert!(skip == 0 || reported.len() >= 13, "{reported:?}");
                break;
            }
        }
    }
}

#[test]
fn only_a_clock_that_heat_or_power_has_cut_by_a_quarter_counts_as_throttled() {
    fake::on(Api::Cuda, |fake| {
        let mut events = events(fake);
        let mut verdict = |reason, mhz| {
            fake.slow_down(reason, mhz);
            events.is_throttled()
        };
        assert_eq!([verdict(0, 300), verdict(1, 1600)], [Some(false); 2]);
        assert_eq!([1, 2, 3, 4, 5].map(|reason| verdict(reason, 1400)), [Some(true); 5]);
        let unknown_to_nvml = fake.open_handle(0, Some(0)).unwrap();
        assert_eq!(DeviceEvents::new(&unknown_to_nvml).unwrap().is_throttled(), None);
    });
}

#[test]
fn the_program_still_learns_of_its_failed_hip_launch_after_a_timer_has_ended() {
    const INVALID_CONFIGURATION: i32 = 9;
    fake::on(Api::Hip, |fake| {
        let mut timed = events(fake);
        timed.tic().unwrap();
        fake.launch(200);
        fake.refuse_hip_launch();
        assert_close(timed.toc().unwrap(), 200e-6);
        drop((timed, events(fake)));
        // Only this thread knows its current device and its own default stream.
        assert!(fake.open_handle(0, None).err().unwrap().to_string().contains("hipGetLastError"));
        assert!(DeviceEvents::new(&fake.open_handle(2, Some(0)).unwrap()).is_err());
        assert_eq!(fake.last_hip_error(), INVALID_CONFIGURATION);
    });
}
