//! The programs that `bench/run` measures. Each records to the folder that it is given.

mod measure;
#[cfg(feature = "peers")]
mod peers;
mod repeat;
mod rounds;
mod timers;

use std::hint::black_box;
use std::io::Write;
use std::path::Path;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use measure::against_floor;
use serde_json::{Map, Value, json};
use tickline::{Range, Recording};

#[inline(never)]
fn ranges(count: u64) {
    for _ in 0..count {
        let _range = tickline::range!("range");
    }
}

#[inline(never)]
fn plain_objects(count: u64) {
    for _ in 0..count {
        let _range = Range::new(black_box("a name by content"));
    }
}

#[inline(never)]
fn nexts(count: u64) {
    let mut range = tickline::range!("first");
    for _ in 0..count / 2 {
        range.next("one");
        range.next("other");
    }
}

fn nested(count: u64) {
    for _ in 0..count / 3 {
        let _outer = tickline::range!("outer");
        let _middle = tickline::range!("middle");
        let _inner = tickline::range!("inner");
    }
}

/// Eight threads, 1,000 names under 100 callers, and a step and a counter value for every 100 ranges.
fn varied(count: u64) {
    let names: Vec<String> = (0..1000).map(|index| format!("operator {index}")).collect();
    let work = |thread: u64| {
        let mut random = fastrand::Rng::with_seed(thread);
        for step in 0..count / 800 {
            if thread == 0 {
                tickline::step(step);
            }
            tickline::counter("residual", random.f64());
            let _caller = Range::new(&names[random.usize(..100)]);
            (0..99).for_each(|_| Range::new(&names[random.usize(..1000)]).end());
        }
    };
    std::thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || work(thread)))));
}

fn recorded<R>(folder: &Path, name: &str, work: impl FnOnce() -> R) -> R {
    let recording = Recording::start(folder.join(name)).expect("the folder is new");
    let result = work();
    recording.finish().expect("the disk has room");
    result
}

fn costs(folder: &Path) -> Value {
    let mut results = Map::new();
    let mut add = |name: &str, result| results.insert(name.into(), result);
    add("off", against_floor(10, 10_000_000, ranges));
    add("range", recorded(folder, "range", || against_floor(10, 10_000_000, ranges)));
    add("plain", recorded(folder, "plain", || against_floor(10, 3_000_000, plain_objects)));
    add("next", recorded(folder, "next", || against_floor(10, 5_000_000, nexts)));
    let together = Barrier::new(2);
    let one_of_two = || {
        against_floor(10, 5_000_000, |count| {
            together.wait();
            ranges(count);
        })
    };
    let both = || {
        std::thread::scope(|scope| {
            [scope.spawn(one_of_two), scope.spawn(one_of_two)].map(|thread| thread.join())
        })
    };
    add(
        "two threads",
        recorded(folder, "two", both).map(|result| result.expect("it does not panic")).to_vec().into(),
    );
    results.into()
}

/// Ranges around 2 to 20 us of work, with 50 names in a repeating order.
fn jittered(count: u64) {
    let names: Vec<String> = (0..50).map(|index| format!("operator {index}")).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for name in names.iter().cycle().take(count as usize) {
        let _range = Range::new(name);
        let (start, work) = (Instant::now(), Duration::from_nanos(random.u64(2000..20_000)));
        while start.elapsed() < work {}
    }
}

/// Prints the count of finished ranges after each thousand, until it is killed.
fn until_killed() {
    for thousands in 1_u64.. {
        ranges(1000);
        writeln!(std::io::stdout(), "{}", thousands * 1000).expect("the benchmark reads it");
    }
}

fn peak_resident_bytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    1024 * kibibytes.and_then(|number| number.parse::<u64>().ok()).expect("the kernel reports it")
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (folder, count) =
        (Path::new(&arguments[1]), arguments.get(2).map_or(0, |count| count.parse().expect("a count")));
    match arguments[0].as_str() {
        "costs" => println!("{}", costs(folder)),
        #[cfg(feature = "peers")]
        "peers" => println!("{}", peers::in_process()),
        #[cfg(feature = "peers")]
        "tracy" => println!("{}", peers::tracy(count)),
        "memory" => {
            let before = peak_resident_bytes();
            recorded(folder, "", || ranges(count));
            println!("{}", json!(peak_resident_bytes() - before));
        }
        "gap" => {
            let time = || {
                let start = Instant::now();
                ranges(count);
                start.elapsed()
            };
            let (off, start) = (time(), Instant::now());
            let on = recorded(folder, "", || {
                ranges(count);
                start.elapsed()
            });
            println!("{}", json!(on.saturating_sub(off).as_secs_f64()));
        }
        "rounds" => println!("{}", rounds::of(count, &[ranges, nexts])),
        "spin" => println!("{}", repeat::spin()),
        "breakdown" => println!("{}", repeat::in_a_breakdown(count)),
        "unrecorded" => println!("{}", against_floor(10, count, ranges)),
        "stopwatch" => println!("{}", timers::stopwatch(count)),
        "device-timer" => println!("{}", timers::device(count).expect("an OpenCL device runs the kernel")),
        "nested" => recorded(folder, "", || nested(count)),
        "varied" => recorded(folder, "", || varied(count)),
        "jittered" => recorded(folder, "", || jittered(count)),
        "until-killed" => recorded(folder, "", until_killed),
        other => panic!("no benchmark is called {other}"),
    }
}
