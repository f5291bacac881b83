use std::cell::Cell;
use std::time::Duration;

use tickline::Stopwatch;
use tickline::clock::ScriptedClock;
use tickline::timer::{Backend, Error, Synchronized, Timer};

fn scripted_watch() -> (Stopwatch, impl Fn(u64)) {
    let clock = ScriptedClock::new(3e9);
    (Stopwatch::with_clock(clock.clone()), move |seconds| clock.advance(Duration::from_secs(seconds)))
}

#[test]
fn a_stopwatch_leaves_pauses_out_of_its_time_and_its_laps() -> Result<(), Error> {
    let (mut watch, pass) = scripted_watch();
    pass(100);
    assert_eq!(watch.elapsed_s(), 0.0);
    watch.start()?;
    pass(1);
    assert_eq!((watch.elapsed_s(), watch.lap()?, watch.is_running()), (1.0, 1.0, true));
    pass(2);
    watch.pause()?;
    pass(100);
    assert_eq!((watch.elapsed_s(), watch.is_running()), (3.0, false));
    watch.resume()?;
    pass(4);
    assert_eq!((watch.lap()?, watch.stop()?), (6.0, 7.0));
    pass(100);
    assert_eq!(watch.elapsed(), Duration::from_secs(7));
    Ok(())
}

#[test]
fn a_stopwatch_stops_during_a_pause_and_starts_again_from_zero() -> Result<(), Error> {
    let (mut watch, pass) = scripted_watch();
    for seconds in [5, 2] {
        watch.start()?;
        pass(seconds);
        watch.pause()?;
        pass(100);
        assert_eq!([watch.lap()?, watch.stop()?], [seconds as f64; 2]);
    }
    Ok(())
}

#[test]
fn a_call_in_the_wrong_state_names_the_state_and_changes_nothing() -> Result<(), Error> {
    let (mut watch, pass) = scripted_watch();
    let refusal = |result: Result<(), Error>| result.unwrap_err().to_string();
    assert_eq!(refusal(watch.stop().map(drop)), "cannot stop: the stopwatch has not been started");
    assert!(watch.pause().is_err() && watch.resume().is_err() && watch.lap().is_err());
    watch.start()?;
    pass(1);
    assert_eq!(refusal(watch.start()), "cannot start: the stopwatch is running");
    assert!(watch.resume().is_err());
    watch.pause()?;
    assert_eq!(refusal(watch.pause()), "cannot pause: the stopwatch is paused");
    assert!(watch.start().is_err());
    assert_eq!(watch.stop()?, 1.0);
    Ok(())
}

#[test]
fn a_disabled_stopwatch_takes_any_call_and_reads_zero() -> Result<(), Error> {
    let mut watch = Stopwatch::enabled(false);
    watch.resume().and(watch.start()).and(watch.start()).and(watch.pause())?;
    assert_eq!([watch.lap()?, watch.stop()?, watch.elapsed_s()], [0.0; 3]);
    Ok(())
}

#[test]
fn the_real_clock_gives_times_that_contain_what_they_surround() -> Result<(), Error> {
    let (mut watch, mut timer) = (Stopwatch::started(), Timer::new());
    timer.tic()?;
    std::thread::sleep(Duration::from_millis(2));
    let (inner_s, outer_s) = (timer.toc()?, watch.stop()?);
    assert!(0.0019 < inner_s && inner_s < outer_s * 1.001, "{inner_s} {outer_s}");
    Ok(())
}

struct Script(std::vec::IntoIter<f64>);

impl Backend for Script {
    fn tic(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn toc(&mut self) -> Result<f64, Error> {
        self.0.next().ok_or_else(|| Error::other("the script is over"))
    }
}

fn scripted_timer(times_s: &[f64]) -> Timer<Script> {
    Timer::with_backend(Script(Vec::from(times_s).into_iter()))
}

fn sample(timer: &mut Timer<impl Backend>, repetitions: u64) -> Result<f64, Error> {
    timer.tic().and_then(|()| timer.toc_n(repetitions))
}

#[test]
fn a_batch_is_one_sample_and_counts_all_its_repetitions() -> Result<(), Error> {
    let mut timer = scripted_timer(&[9.0, 14.0, 1.0, 4.0]);
    assert_eq!([sample(&mut timer, 1)?, sample(&mut timer, 7)?, sample(&mut timer, 1)?], [9.0, 2.0, 1.0]);
    assert_eq!(timer.median_s()?, 2.0);
    sample(&mut timer, 1)?;
    assert_eq!((timer.samples().len(), timer.count(), timer.total_s()), (4, 10, 28.0));
    let figures = [timer.latest_s()?, timer.mean_s()?, timer.median_s()?, timer.min_s()?, timer.max_s()?];
    assert_eq!(figures, [4.0, 2.8, 3.0, 1.0, 9.0]);
    Ok(())
}

#[test]
fn statistics_of_no_samples_are_an_error_also_after_clearing() -> Result<(), Error> {
    let mut timer = scripted_timer(&[1.0]);
    sample(&mut timer, 1).and(timer.tic())?;
    timer.clear();
    for figure in [timer.latest_s(), timer.mean_s(), timer.median_s(), timer.min_s(), timer.max_s()] {
        assert!(matches!(figure, Err(Error::NoSamples)));
    }
    assert_eq!((timer.count(), timer.total_s().to_string()), (0, "0".into()));
    timer.tic()
}

#[test]
fn misuse_and_a_failing_back_end_leave_no_sample() -> Result<(), Error> {
    let mut timer = scripted_timer(&[f64::NAN, -1.0]);
    assert_eq!(timer.toc().unwrap_err().to_string(), "cannot toc: there was no tic");
    timer.tic()?;
    assert!(matches!(timer.tic(), Err(Error::WrongState { call: "tic", .. })));
    assert!(matches!(timer.toc_n(0), Err(Error::NoRepetitions)));
    assert!(matches!(timer.toc(), Err(Error::InvalidTime { .. })));
    assert!(matches!(sample(&mut timer, 1), Err(Error::InvalidTime { time_s: -1.0, .. })));
    assert_eq!(sample(&mut timer, 1).unwrap_err().to_string(), "the script is over");
    assert_eq!(timer.samples(), []);
    Ok(())
}

#[test]
fn a_reduction_keeps_the_slowest_rank_and_its_time() -> Result<(), Error> {
    let slowest = |own_s: f64| Ok(if own_s > 4.0 { (own_s, 0) } else { (4.0, 3) });
    let mut timer = scripted_timer(&[1.0, 6.0]).reduce_with(slowest);
    assert_eq!([sample(&mut timer, 2)?, sample(&mut timer, 1)?], [2.0, 6.0]);
    assert_eq!(timer.samples().iter().map(|sample| sample.rank).collect::<Vec<_>>(), [Some(3), Some(0)]);
    Ok(())
}

#[test]
fn the_synchronized_back_end_waits_at_both_ends() -> Result<(), Error> {
    let waits = Cell::new(0);
    let mut timer = Timer::with_backend(Synchronized::new(|| {
        waits.update(|count| count + 1);
        Ok(())
    }));
    timer.tic()?;
    assert_eq!(waits.get(), 1);
    timer.toc()?;
    assert_eq!(waits.get(), 2);
    Ok(())
}
