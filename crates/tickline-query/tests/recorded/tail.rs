//! Following a recording while it is written.

use tickline_analysis::summary::Options;
use tickline_import::Inputs;
use tickline_trace::model::Window;
use tickline_trace::recording::Tail;

use crate::support::{row, scripted, summarize_with};

#[test]
fn a_look_has_the_figures_of_a_whole_reading_and_keeps_only_what_is_recent() {
    scripted(|script| {
        let folder = script.recording.folder().to_owned();
        let mut tail = Tail::new(&folder, |_, _| Some((true, 0)));
        for step in 0..60 {
            tickline::step(step);
            {
                let _work = tickline::range!("work");
                script.pass_ms(300 + step);
            }
            script.pass_and_sync(700 - step);
            if step % 7 != 6 {
                continue;
            }
            let look = tail.look(5_000_000_000).unwrap();
            let (from, inputs) = (Some(look.from), Inputs::of_recording(look.processes, look.health));
            let options = Options { window: Window { from, ..Window::default() }, ..Options::default() };
            let recent = tickline_query::run(&inputs, &options).unwrap();
            assert_eq!(row(&recent, "work"), row(&summarize_with(&folder, options), "work"));
            assert!(look.is_running && (5..=6).contains(&row(&recent, "work").0));
            assert!(tickline_query::run(&inputs, &Options::default()).unwrap().ranges <= 8);
        }
    });
}
