//! The benchmark loop on the fake CUDA and HIP libraries.

use tickline::Bench;
use tickline::bench::StoppedBy;
use tickline::device::{self, Api};
use tickline::timer::{DeviceEvents, Error};

use crate::assert_close;
use crate::fake::{self, CLOCK, Fake};

fn bench(fake: &Fake) -> Bench<DeviceEvents> {
    Bench::with_backend(DeviceEvents::new(&fake.open().unwrap()).unwrap())
        .clock(CLOCK.clone())
        .breakdown(false)
}

/// The host takes 300 us to launch a kernel of 2 ms.
fn launch_slowly(fake: &Fake) {
    fake.sleep(300);
    fake.launch(2000);
}

#[test]
fn an_automatic_run_reads_the_device_with_one_pair_of_events() {
    fake::on_each(|fake| {
        let mut bench = bench(fake).bytes(2_300_000);
        let result = bench.run(|| launch_slowly(fake)).unwrap();
        assert_close(result.median_s, 2300e-6);
        assert_eq!(
            (result.stopped_by, result.batch, fake.count("resources")),
            (StoppedBy::NoiseTarget, 1, 2)
        );
        assert!(result.to_string().contains("1.000 GB/s"), "{result}");
    });
}

#[test]
fn a_hold_keeps_the_launch_delay_and_the_flush_out_of_every_sample() {
    fake::on_each(|fake| {
        let mut bench = bench(fake).hold(true).flush_cache(true).warmup(1).repetitions(5);
        let result = bench.run(|| launch_slowly(fake)).unwrap();
        assert!(result.hold && result.flush_cache, "{result}");
        result.samples.iter().for_each(|sample| assert_close(sample.time_s, 2000e-6));
        assert_eq!(fake.count("filled_bytes") as u64, (result.warmup + 5) * (256 << 20));
    });
}

#[test]
fn a_body_that_synchronizes_a_held_stream_finishes_without_the_hold() {
    fake::on_each(|fake| {
        let body = || {
            launch_slowly(fake);
            fake.synchronize();
        };
        let result = bench(fake).hold(true).warmup(1).repetitions(3).run(body).unwrap();
        assert!(!result.hold && result.to_string().contains("was not held"), "{result}");
        assert_close(result.min_s, 2300e-6);
    });
}

#[test]
fn a_short_kernel_is_batched() {
    fake::on_each(|fake| {
        let result = bench(fake).warmup(0).max_repetitions(2000).run(|| fake.launch(5)).unwrap();
        assert!(result.batch >= 40, "{result}");
        assert_close(result.median_s, 5e-6);
    });
}

#[test]
fn synchronized_ranges_find_their_work_done_when_they_end() {
    fake::on_each(|fake| {
        let mut bench = bench(fake).breakdown(true).synchronize_ranges(true).warmup(0).repetitions(2);
        let (mut waits_at_edges, waits) =
            (Vec::new(), || fake.count("cuStreamSynchronize") + fake.count("hipStreamSynchronize"));
        let body = || {
            let before = waits();
            {
                let _kernel = tickline::range!("kernel");
                fake.launch(2000);
            }
            waits_at_edges.push(waits() - before);
        };
        assert_eq!(bench.run(body).unwrap().range("kernel").unwrap().count, 1.0);
        assert_eq!(waits_at_edges, [0, 0, 2, 2], "the timed repetitions do not wait");
    });
}

#[test]
fn a_throttled_gpu_gives_flagged_samples() {
    fake::on(Api::Cuda, |fake| {
        fake.slow_down(1, 1000);
        let result = bench(fake).warmup(0).repetitions(3).run(|| fake.launch(2000)).unwrap();
        fake.slow_down(0, 2000);
        assert_eq!(result.samples.iter().filter(|sample| sample.throttled).count(), 3);
    });
}

#[test]
fn a_capture_that_the_body_begins_is_an_error_that_leaves_the_stream_free() {
    fake::on_each(|fake| {
        let mut bench = bench(fake).hold(true).warmup(0);
        let outcome = bench.run(|| fake.capture(true));
        assert!(matches!(outcome, Err(Error::Device(device::Error::Capturing { .. }))), "{outcome:?}");
        fake.capture(false);
        fake.synchronize();
    });
}
