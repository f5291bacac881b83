use tickline::timer::{Convolution, Direction, Error, Launch, LaunchMode, LaunchReport, LaunchTimer};

use crate::assert_close;
use crate::fake::{self, CLOCK, Fake};

fn timer(fake: &Fake, mode: LaunchMode, planned: usize) -> LaunchTimer {
    LaunchTimer::new(&fake.open().unwrap(), mode, planned).unwrap().clock(CLOCK.clone())
}

/// Each launch finds 500 us of other work ahead of it, and takes the host 20 us.
fn run(fake: &Fake, timer: &mut LaunchTimer, kernels_us: &[i64]) -> LaunchReport {
    for &kernel_us in kernels_us {
        fake.launch(500);
        timer.tic().unwrap();
        fake.sleep(20);
        fake.launch(kernel_us);
        timer.toc().unwrap();
    }
    timer.finish().unwrap()
}

#[track_caller]
fn assert_us(launch: Launch, expected_us: [i32; 4]) {
    let actual_s = [launch.enqueue_s, launch.queue_s, launch.device_s, launch.wait_s];
    actual_s
        .into_iter()
        .zip(expected_us)
        .for_each(|(actual_s, us)| assert_close(actual_s, f64::from(us) / 1e6));
}

#[test]
fn enqueue_queue_device_and_wait_time_come_apart_and_the_first_launch_stays_out_of_the_mean() {
    fake::on_each(|fake| {
        let mut timer = timer(fake, LaunchMode::WaitEach, 3);
        let report = run(fake, &mut timer, &[9000, 100, 200, 300]);
        assert_us(report.launches[0], [20, 500, 9000, 9480]);
        assert_us(report.mean().unwrap(), [20, 500, 200, 680]);
        assert_us(report.stddev().unwrap(), [0, 0, 100, 100]);
        let single = run(fake, &mut timer, &[40]);
        assert_us(single.mean().unwrap(), [20, 500, 40, 520]);
        assert!(matches!(single.stddev(), Err(Error::NoSamples)));
        assert_eq!(fake.waits(), 5);
    });
}

#[test]
fn waiting_once_lets_launches_queue_up() {
    fake::on_each(|fake| {
        let report = run(fake, &mut timer(fake, LaunchMode::WaitOnce, 3), &[1000, 100, 300]);
        assert_us(report.launches[2], [20, 2560, 300, 0]);
        assert_eq!(fake.waits(), 1);
        let table = "\
launch          enqueue_ms    queue_ms   device_ms     wait_ms
first               0.0200      0.5000      1.0000      0.0000
mean of 2           0.0200      2.2700      0.2000      0.0000
std dev             0.0000      0.4101      0.1414      0.0000
at the end                                              2.8400";
        assert_eq!(report.to_string(), table);
    });
}

#[test]
fn events_are_made_ahead_and_launches_beyond_the_plan_are_kept() {
    fake::on_each(|fake| {
        let mut timer = timer(fake, LaunchMode::WaitOnce, 4);
        let made_ahead = fake.count("resources");
        run(fake, &mut timer, &[10; 4]);
        assert_eq!(fake.count("resources"), made_ahead);
        let report = run(fake, &mut timer, &[10; 9]);
        assert_eq!(report.launches.len(), 9);
        assert_close(report.launches[8].device_s, 10e-6);
    });
}

#[test]
fn a_finish_that_a_capture_refuses_loses_no_launch() {
    fake::on_each(|fake| {
        let mut timer = timer(fake, LaunchMode::WaitOnce, 1);
        timer.tic().and_then(|()| timer.toc()).unwrap();
        fake.capture(true);
        assert!(matches!(timer.finish(), Err(Error::Device(_))));
        fake.capture(false);
        assert_eq!(run(fake, &mut timer, &[10]).launches.len(), 2);
    });
}

#[test]
fn each_mode_prints_miopens_lines() {
    let launches = "launch#0, host_time= 0.020000 ms, gpu_time= 2.000000 ms\n\
                    launch#1, host_time= 0.020000 ms, gpu_time= 0.250000 ms\n";
    let ending =
        |wall_ms| format!("GPU Kernel Time Elapsed: 0.250000 ms\nWall-clock Time Elapsed: {wall_ms} ms\n");
    let separate = format!("{launches}{}", ending("0.020000"));
    fake::on_each(|fake| {
        let lines =
            |mode: &str| run(fake, &mut timer(fake, mode.parse().unwrap(), 2), &[2000, 250]).miopen_lines();
        assert_eq!(["1", "2", "3", "0"].map(lines), [&ending("0.750000"), &separate, &separate, ""]);
    });
}

#[test]
fn stated_work_gives_rates_over_the_mean_time_on_the_device() {
    fake::on_each(|fake| {
        let mut timer = timer(fake, LaunchMode::WaitEach, 2);
        assert_eq!(run(fake, &mut timer, &[250]).flops_per_s(), None);
        assert!(matches!(timer.set_work(Some(f64::NAN), None), Err(Error::InvalidSetting { .. })));
        timer.set_work(Some(1e9), Some(1_000_000)).unwrap();
        let report = run(fake, &mut timer, &[2000, 250]);
        assert!(report.to_string().ends_with("throughput     4.000 GB/s, 4.000 TFLOP/s"), "{report}");
    });
}

#[test]
fn a_convolution_has_the_lines_of_miopens_driver_and_each_direction_writes_its_own_tensor() {
    let (input, weights, output) = ([32, 128, 200, 200], [128, 4, 3, 3], [32, 128, 198, 198]);
    let forward =
        Convolution { direction: Direction::Forward, input, weights, output, stride: 1, element_bytes: 2 };
    fake::on_each(|fake| {
        let report = run(fake, &mut timer(fake, LaunchMode::WallClock, 2), &[2000, 250]);
        assert_eq!(
            report.miopen_conv_lines(&forward, 0.003, 0.001),
            "Wall-clock Time Forward Conv. Elapsed: 0.750000 ms, Auxiliary API calls: 3.000000 ms (GWSS: 1.000000)\n\
             GPU Kernel Time Forward Conv. Elapsed: 0.250000 ms (average)\n\
             stats: name, n, c, ho, wo, y, x, k, flopCnt, bytesRead, bytesWritten, GFLOPs, GB/s, timeMs\n\
             stats: fwd-conv3x3u1, 32, 128, 198, 198, 3, 3, 128, 11561730048, 327689216, 321159168, 46247, 2595, 0.250000\n"
        );
        let lines = report.miopen_conv_lines(
            &Convolution { direction: Direction::BackwardWeights, ..forward },
            0.0,
            0.0,
        );
        assert!(
            lines.contains("bwdw-conv3x3u1") && lines.contains("11561730048, 648839168, 9216, "),
            "{lines}"
        );
    });
}

#[test]
fn misuse_and_unknown_modes_are_errors_except_when_it_is_off() {
    assert!(matches!("4".parse::<LaunchMode>(), Err(Error::UnknownMode { .. })));
    let mut off = LaunchTimer::off();
    assert!(off.toc().is_ok() && matches!(off.finish().unwrap().mean(), Err(Error::NoSamples)));
    fake::on_each(|fake| {
        let mut timer = timer(fake, LaunchMode::WaitOnce, 0);
        assert!(matches!(timer.toc(), Err(Error::WrongState { call: "toc", .. })));
        timer.tic().unwrap();
        assert!(matches!(timer.tic(), Err(Error::WrongState { call: "tic", .. })));
        assert!(matches!(timer.finish(), Err(Error::WrongState { call: "finish", .. })));
        timer.toc().unwrap();
        assert_eq!(timer.finish().unwrap().launches.len(), 1);
    });
}
