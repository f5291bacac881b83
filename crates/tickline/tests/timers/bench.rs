//! The benchmark loop, on a device whose time passes only as the body says.

use std::cell::{Cell, RefCell};
use std::sync::mpsc;
use std::time::Duration;

use tickline::bench::{Measurement, StoppedBy};
use tickline::clock::ScriptedClock;
use tickline::timer::{Backend, Error};
use tickline::{Bench, Stopwatch};

use crate::assert_close;

struct World {
    clock: ScriptedClock,
    since_start: Stopwatch,
    began_s: Cell<f64>,
    held_for: Cell<Option<Duration>>,
    hold_expired: Cell<bool>,
    throttled: Cell<bool>,
    calls: Cell<u64>,
    trail: RefCell<String>,
}

/// What an empty interval measures.
const OVERHEAD_US: f64 = 0.02;

impl World {
    fn new() -> Self {
        let clock = ScriptedClock::new(1e9);
        let mut since_start = Stopwatch::with_clock(clock.clone());
        since_start.start().unwrap();
        let (began_s, held_for, hold_expired, throttled, calls, trail) = Default::default();
        Self { clock, since_start, began_s, held_for, hold_expired, throttled, calls, trail }
    }

    fn bench(&self) -> Bench<&Self> {
        Bench::with_backend(self).clock(self.clock.clone()).breakdown(false)
    }

    fn now_s(&self) -> f64 {
        self.since_start.elapsed_s()
    }

    fn pass_us(&self, microseconds: f64) {
        self.clock.advance(Duration::from_secs_f64(microseconds / 1e6));
    }

    /// A body whose call number `n` takes `microseconds(n)`.
    fn body(&self, microseconds: impl Fn(u64) -> f64) -> impl FnMut() {
        move || self.pass_us(microseconds(self.calls.replace(self.calls.get() + 1)))
    }

    fn wait_for_device(&self) {
        if let Some(limit) = self.held_for.take() {
            self.clock.advance(limit);
            self.hold_expired.set(true);
        }
    }

    fn did(&self, step: char) {
        self.trail.borrow_mut().push(step);
    }
}

impl Backend for &World {
    fn tic(&mut self) -> Result<(), Error> {
        self.did('(');
        self.began_s.set(self.now_s());
        Ok(())
    }

    fn toc(&mut self) -> Result<f64, Error> {
        self.did(')');
        self.held_for.take();
        self.pass_us(OVERHEAD_US);
        Ok(self.now_s() - self.began_s.get())
    }

    fn resolution_s(&self) -> f64 {
        OVERHEAD_US / 1e6
    }

    fn hold(&mut self, limit: Duration) -> Result<bool, Error> {
        self.did('h');
        self.held_for.set(Some(limit));
        self.hold_expired.set(false);
        Ok(true)
    }

    fn hold_expired(&self) -> bool {
        self.hold_expired.get()
    }

    fn flush_cache(&mut self) -> Result<bool, Error> {
        self.did('f');
        self.pass_us(5000.0);
        Ok(true)
    }

    fn is_throttled(&mut self) -> Option<bool> {
        Some(self.throttled.get())
    }
}

#[track_caller]
fn assert_us(actual_s: f64, expected_us: f64) {
    assert_close(actual_s, (expected_us + OVERHEAD_US) / 1e6);
}

fn has_note(result: &Measurement, text: &str) -> bool {
    result.notes.iter().any(|note| note.contains(text))
}

/// Spread evenly over 1 to 2 ms, in a scrambled order.
fn noisy_us(call: u64) -> f64 {
    1000.0 + (call * 617 % 1000) as f64
}

#[test]
fn fixed_counts_are_exact_and_the_statistics_leave_out_the_warm_up() -> Result<(), Error> {
    let world = World::new();
    let times = [9e6, 9e6, 400.0, 100.0, 300.0, 200.0, 600.0, 500.0];
    let bench = world.bench().name("gemm").warmup(2).repetitions(6).bytes(350_020).flops(700_040.0);
    let result = bench.time_limit(Duration::ZERO).run(world.body(|call| times[call as usize]))?;
    assert_eq!((world.calls.get(), result.warmup, result.repetitions, result.batch), (8, 2, 6, 1));
    let figures = [result.min_s, result.p25_s, result.median_s, result.mean_s, result.p75_s, result.max_s];
    figures.into_iter().zip([100.0, 225.0, 350.0, 350.0, 475.0, 600.0]).for_each(|(s, us)| assert_us(s, us));
    assert_eq!([result.median_low_s, result.median_high_s], [Some(result.min_s), Some(result.max_s)]);
    assert_close(result.stddev_s.unwrap(), 35_000.0_f64.sqrt() / 1e6);
    let table = "\
benchmark    gemm
median       350.0 us (95% interval 100.0 us to 600.0 us)
spread       min 100.0 us, quartiles 225.0 us and 475.0 us, max 600.0 us
mean         350.0 us, standard deviation 187.1 us
throughput   1.000 GB/s, 2.000 GFLOP/s
repetitions  6 after 2 of warm-up
samples      6, ended by the fixed count
back end     custom";
    assert_eq!(result.to_string(), table);
    let json: serde_json::Value = serde_json::from_str(&result.to_json()).unwrap();
    assert_eq!((&json["schema"], &json["stopped_by"]), (&1.into(), &"repetitions".into()));
    assert_us(json["samples"][0]["time_s"].as_f64().unwrap(), 400.0);
    Ok(())
}

#[test]
fn one_sample_has_a_median_but_no_spread() -> Result<(), Error> {
    let world = World::new();
    let result = world.bench().warmup(0).repetitions(1).run(world.body(|_| 50.0))?;
    assert_us(result.median_s, 50.0);
    assert_eq!(
        (world.calls.get(), result.stddev_s, result.median_low_s, result.noise_pct),
        (1, None, None, None)
    );
    Ok(())
}

#[test]
fn each_rule_stops_an_automatic_run_and_is_named() -> Result<(), Error> {
    type Adjust = fn(Bench<&World>) -> Bench<&World>;
    let stop = |adjust: Adjust, microseconds: fn(u64) -> f64| {
        let world = World::new();
        let result = adjust(world.bench().warmup(0)).run(world.body(microseconds)).unwrap();
        (result.stopped_by, result.repetitions)
    };
    assert_eq!(stop(|bench| bench, |_| 1000.0), (StoppedBy::NoiseTarget, 200));
    assert_eq!(stop(|bench| bench, |_| 100_000.0), (StoppedBy::NoiseTarget, 10));
    assert_eq!(stop(|bench| bench.min_repetitions(500), |_| 1000.0), (StoppedBy::NoiseTarget, 500));
    assert_eq!(stop(|bench| bench.max_repetitions(7), |_| 1000.0), (StoppedBy::MaxRepetitions, 7));
    assert_eq!(stop(|bench| bench, |_| 3e6), (StoppedBy::TimeLimit, 4));
    assert_eq!(stop(|bench| bench.batch(1), |_| 1.0), (StoppedBy::MaxSamples, 100_000));
    let no_target: Adjust =
        |bench| bench.noise_pct(f64::INFINITY).min_repetitions(2).min_time(Duration::ZERO);
    assert_eq!(stop(no_target, noisy_us), (StoppedBy::NoiseTarget, 2));

    let world = World::new();
    let result = world.bench().run(world.body(noisy_us))?;
    assert!(
        result.repetitions > 3000 && result.noise_pct <= Some(1.0) && result.notes.is_empty(),
        "{result}"
    );
    assert!(result.median_low_s < Some(1.5e-3) && Some(1.5e-3) < result.median_high_s);
    Ok(())
}

#[test]
fn a_short_body_is_batched_until_the_clock_no_longer_matters_and_the_result_says_so() -> Result<(), Error> {
    type Adjust = fn(Bench<&World>) -> Bench<&World>;
    let ways: [Adjust; 3] =
        [|bench| bench, |bench| bench.warmup(0), |bench| bench.warmup(2).repetitions(100_003)];
    for adjust in ways {
        let world = World::new();
        let result = adjust(world.bench()).run(world.body(|_| 0.2))?;
        assert!((result.median_s / 0.2e-6 - 1.0).abs() < 0.001 && result.batch >= 125, "{result}");
        assert!(has_note(&result, "too short for the clock") && result.notes.len() == 1, "{result}");
        assert_eq!(world.calls.get(), result.warmup + result.repetitions);
        assert!(result.stopped_by != StoppedBy::Repetitions || world.calls.get() == 100_005);
    }
    Ok(())
}

#[test]
fn a_cold_first_call_does_not_decide_the_batch() -> Result<(), Error> {
    let world = World::new();
    let result = world.bench().warmup(0).run(world.body(|call| if call == 0 { 5000.0 } else { 0.5 }))?;
    assert!((result.max_s / 0.5e-6 - 1.0).abs() < 0.002, "{result}");
    assert_eq!(world.calls.get(), result.warmup + result.repetitions);
    Ok(())
}

#[test]
fn the_cost_of_waiting_for_a_device_is_batched_away_or_noted() -> Result<(), Error> {
    struct Waiting<'a>(&'a World);
    impl Backend for Waiting<'_> {
        fn tic(&mut self) -> Result<(), Error> {
            self.synchronize().and_then(|_| self.0.tic())
        }

        fn toc(&mut self) -> Result<f64, Error> {
            self.synchronize().and_then(|_| self.0.toc())
        }

        fn synchronize(&mut self) -> Result<bool, Error> {
            self.0.pass_us(10.0);
            Ok(true)
        }
    }
    let world = World::new();
    let mut bench = Bench::with_backend(Waiting(&world)).clock(world.clock.clone()).breakdown(false);
    let result = bench.run(world.body(|_| 30.0))?;
    assert!((result.median_s / 30e-6 - 1.0).abs() < 0.005, "{result}");
    assert!(has_note(&bench.batch(1).run(world.body(|_| 30.0))?, "adds 5% or more"));
    Ok(())
}

#[test]
fn synchronizing_ranges_with_nothing_to_wait_for_is_refused() {
    let refused = Bench::new().synchronize_ranges(true).run(|| ());
    assert!(
        matches!(refused, Err(Error::InvalidSetting { reason, .. }) if reason.contains("needs a stream"))
    );
}

#[test]
fn a_batch_stays_short_in_wall_time_when_the_back_end_sees_little_of_the_body() -> Result<(), Error> {
    let world = World::new();
    let mut unseen = world.body(|_| 40.0);
    let result = world.bench().time_limit(Duration::from_secs(1)).run(|| {
        unseen();
        world.began_s.set(world.now_s());
    })?;
    assert_eq!(result.batch, 512);
    Ok(())
}

#[test]
fn a_short_body_that_cannot_be_batched_gets_a_warning() -> Result<(), Error> {
    let (world, mut body) = (World::new(), None);
    let bench = world.bench().warmup(0).repetitions(50);
    let result = { bench }.run_with_setup(|| (), |()| body.get_or_insert_with(|| world.body(|_| 0.01))())?;
    assert!(result.batch == 1 && has_note(&result, "adds 5% or more"), "{result}");
    Ok(())
}

#[test]
fn set_up_flush_and_dropping_the_result_are_outside_the_interval() -> Result<(), Error> {
    struct SlowToDrop<'a>(&'a World);
    impl Drop for SlowToDrop<'_> {
        fn drop(&mut self) {
            self.0.pass_us(7000.0);
        }
    }
    let world = World::new();
    let setup = || {
        world.did('s');
        world.pass_us(9000.0);
        100.0
    };
    let body = |microseconds| {
        world.did('b');
        world.pass_us(microseconds);
        SlowToDrop(&world)
    };
    let result =
        world.bench().warmup(1).repetitions(2).flush_cache(true).hold(true).run_with_setup(setup, body)?;
    assert_eq!(*world.trail.borrow(), "sf(b)sfh(b)sfh(b)");
    assert_us(result.max_s, 100.0);
    assert!(result.to_string().ends_with("custom, stream held, cache flushed"));
    Ok(())
}

#[test]
fn what_a_back_end_cannot_do_is_reported() -> Result<(), Error> {
    struct Constant;
    impl Backend for Constant {
        fn tic(&mut self) -> Result<(), Error> {
            Ok(())
        }

        fn toc(&mut self) -> Result<f64, Error> {
            Ok(0.25)
        }
    }
    let result = Bench::with_backend(Constant).warmup(0).hold(true).flush_cache(true).run(|| ())?;
    assert_eq!((result.median_s, result.hold, result.flush_cache), (0.25, false, false));
    assert!(has_note(&result, "cannot flush") && has_note(&result, "no stream to hold"));
    let on_the_host = Bench::new().warmup(0).repetitions(1).hold(true).flush_cache(true).run(|| ())?;
    assert_eq!((on_the_host.hold, on_the_host.flush_cache), (false, true));
    Ok(())
}

#[test]
fn a_device_that_settles_late_gives_its_settled_time_in_either_order_of_candidates() -> Result<(), Error> {
    let slowdowns: [fn(f64) -> f64; 2] =
        [|now_s| if now_s < 0.15 { 1.27 } else { 1.0 }, |now_s| 1.0 + 0.27 * (-now_s / 0.3).exp()];
    for slowdown in slowdowns {
        for candidates in [[8800.0, 9200.0], [9200.0, 8800.0]] {
            let world = World::new();
            for settled_us in candidates {
                let result = world.bench().run(world.body(|_| settled_us * slowdown(world.now_s())))?;
                assert!((result.median_s * 1e6 / settled_us - 1.0).abs() < 0.02, "{result}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_time_that_has_not_settled_gets_a_warning() -> Result<(), Error> {
    let world = World::new();
    let step_us = |_| if world.now_s() < 0.15 { 11_200.0 } else { 8800.0 };
    assert!(has_note(&world.bench().warmup(2).repetitions(30).run(world.body(step_us))?, "changed by -21%"));

    let world = World::new();
    let ever_faster_us = |_| 10_000.0 * (-world.now_s() / 4.0).exp();
    assert!(has_note(&world.bench().run(world.body(ever_faster_us))?, "before the time was seen to settle"));
    Ok(())
}

#[test]
fn a_body_that_waits_for_a_held_device_finishes_and_the_method_is_reported() -> Result<(), Error> {
    type Waits = fn(u64) -> bool;
    let cases: [(Waits, u64, bool); 4] = [
        (|call| call == 0, 1, true),
        (|call| call == 0, 0, true),
        (|_| true, 0, false),
        (|call| call % 3 == 2, 0, false),
    ];
    for (waits, warmup, stays_held) in cases {
        let world = World::new();
        let body = world.body(|call| {
            if waits(call) {
                world.wait_for_device();
            }
            100.0
        });
        let result = world.bench().hold(true).warmup(warmup).repetitions(10).run(body)?;
        assert_eq!((result.hold, has_note(&result, "was not held")), (stays_held, !stays_held));
        assert_eq!((result.samples.len(), world.calls.get()), (10, 10 + result.warmup));
        assert_us(result.max_s, 100.0);
        assert!(world.now_s() < if warmup == 1 { 0.1 } else { 1.0 });
    }
    Ok(())
}

#[test]
fn the_breakdown_leaves_out_a_repetition_that_waited_out_a_hold() -> Result<(), Error> {
    let world = World::new();
    let body = world.body(|call| {
        let _launch = tickline::range!("launch");
        if call == 4 {
            world.wait_for_device();
        }
        10_000.0
    });
    let result = world.bench().breakdown(true).hold(true).warmup(1).repetitions(10).run(body)?;
    assert_eq!((result.hold, result.warmup, result.breakdown_repetitions), (true, 2, 10));
    assert_eq!(result.range("launch").unwrap().count, 1.0);
    Ok(())
}

#[test]
fn a_device_that_is_always_throttled_gives_flagged_samples_on_time() -> Result<(), Error> {
    let world = World::new();
    world.throttled.set(true);
    let result = world.bench().noise_pct(0.0).time_limit(Duration::from_secs(2)).run(world.body(noisy_us))?;
    assert!(result.samples.iter().all(|sample| sample.throttled) && world.now_s() < 2.003);
    assert!(has_note(&result, "throttled") && has_note(&result, "the time limit came"));
    Ok(())
}

#[test]
fn the_first_error_of_the_body_ends_the_interval_and_the_run() {
    let world = World::new();
    let outcome = world.bench().hold(true).warmup(0).try_run(|| Err::<(), _>("out of memory"));
    assert_eq!((&*outcome.unwrap_err().to_string(), &**world.trail.borrow()), ("out of memory", "h()"));
}

#[test]
fn settings_that_cannot_be_followed_are_refused_before_the_body_runs() {
    let benches = [
        Bench::new().repetitions(0),
        Bench::new().max_repetitions(0),
        Bench::new().batch(0),
        Bench::new().batch(2).flush_cache(true),
        Bench::new().noise_pct(f64::NAN),
        Bench::new().flops(-1.0),
    ];
    for mut bench in benches {
        assert!(matches!(bench.run(|| panic!("it ran")), Err(Error::InvalidSetting { .. })));
    }
}

#[test]
fn ranks_that_differ_in_speed_ranges_and_holds_repeat_equally_often() {
    for hold in [false, true] {
        let ((to_first, from_second), (to_second, from_first)) = (mpsc::channel(), mpsc::channel());
        let run = |rank: u32, to_other: mpsc::Sender<f64>, from_other: mpsc::Receiver<f64>| {
            let slowest = move |own: f64| {
                to_other.send(own).map_err(Error::other)?;
                let other = from_other.recv().map_err(Error::other)?;
                Ok((own.max(other), if own == other { 0 } else { rank ^ u32::from(own < other) }))
            };
            let world = World::new();
            world.throttled.set(rank == 1);
            let mut body = world.body(|call| if rank == 0 { 1.0 } else { 9.0 + (call % 5) as f64 });
            let bench = world.bench().breakdown(true).hold(hold).time_limit(Duration::from_millis(900));
            let measured = bench.reduce_with(slowest).run(|| {
                body();
                if rank == 0 {
                    let _range = tickline::range!("only on the first rank");
                    world.wait_for_device();
                }
            });
            (measured.unwrap(), world.calls.get())
        };
        let [(first, calls), (second, its_calls)] = std::thread::scope(|scope| {
            [scope.spawn(|| run(0, to_second, from_second)), scope.spawn(|| run(1, to_first, from_first))]
                .map(|rank| rank.join().unwrap())
        });
        assert_eq!((calls, &first.samples, first.warmup), (its_calls, &second.samples, second.warmup));
        assert!((9e-6..13.1e-6).contains(&first.median_s) && !second.hold, "{first}");
        assert!(first.samples.iter().all(|sample| sample.rank == Some(1) && sample.throttled));
        assert!(first.notes.iter().any(|note| note.contains("which was rank 1 in")), "{first}");
    }
}
