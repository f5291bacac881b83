//! Every kind of annotation. Run it under `tickline record`, or give it a folder to record to.

use std::time::Duration;

use tickline::{AsyncRange, Domain, Range, Recording};

const FILES: Domain = Domain::new("example files");

fn work(milliseconds: u64) {
    std::thread::sleep(Duration::from_millis(milliseconds));
}

fn main() -> Result<(), tickline::Error> {
    let recording = std::env::args_os().nth(1).map(Recording::start).transpose()?;
    tickline::set_thread_name("example main");
    for i in 0..3 {
        tickline::step(i);
        let _step = tickline::range!("example step {i}"; rows = 1024);

        let mut phase = tickline::range!(domain: FILES, "example read");
        work(2);
        phase.next("example parse");
        work(1);
        phase.arg("valid", true);
        phase.end();

        let upload = AsyncRange::new("example upload");
        let uploader = std::thread::spawn(move || {
            let _compress = Range::new("example compress");
            work(3);
            upload.end();
        });
        tickline::push("example wait");
        uploader.join().expect("it does not panic");
        tickline::pop();
        tickline::counter("example residual", 0.1_f64.powi(i as i32));
    }
    tickline::mark!("example done");
    tickline::pause();
    tickline::mark("example unseen");
    tickline::resume();
    recording.map_or(Ok(()), Recording::finish)
}
