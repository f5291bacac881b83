//! What each kind of annotation means in a summary.

use std::task::{Context, Poll, Waker};

use serde_json::json;
use tickline::{AsyncRange, Domain, Range, async_range, range};
use tickline_analysis::summary::{By, Group, Options};
use tickline_trace::model::Window;

use crate::support::*;

fn nested() -> tempfile::TempDir {
    scripted(|script| {
        let _outer = range!("outer");
        script.pass_ms(1);
        for length in [2, 4] {
            let _inner = Range::new("inner");
            script.pass_ms(length);
        }
        script.pass_ms(3);
    })
}

#[test]
fn self_time_is_duration_less_children() {
    let summary = summarize(nested());
    assert_eq!([row(&summary, "outer"), row(&summary, "inner")], [(1, 10.0, 10.0, 4.0), (2, 6.0, 6.0, 6.0)]);
    let inner = figures(&summary, "inner");
    assert_eq!(
        [inner.min_s, inner.p50_s, inner.mean_s, inner.p90_s, inner.max_s],
        [0.002, 0.002, 0.003, 0.004, 0.004]
    );
    assert_eq!((summary.ranges, summary.host_s, summary.health.complete), (3, 0.010, true));
    assert!(summary.ops[1].location.as_ref().unwrap().contains("tests/recorded/"));
}

#[test]
fn a_window_cuts_the_ranges_that_reach_out_of_it() {
    let window = Window { from: Some(3_000_000), to: Some(8_000_000), steps: None };
    let summary = summarize_with(nested(), Options { window, ..Options::default() });
    assert_eq!([row(&summary, "outer"), row(&summary, "inner")], [(1, 5.0, 5.0, 1.0), (1, 4.0, 4.0, 4.0)]);
    assert_eq!(summary.health.unmatched_ends, 0);
}

#[test]
fn the_tree_keeps_a_name_apart_under_each_parent() {
    let folder = scripted(|script| {
        for (parent, length) in [("short", 1), ("long", 5)] {
            let (_parent, _child) = (Range::new(parent), range!("child"));
            script.pass_ms(length);
            drop(_child);
        }
    });
    let tree = summarize_with(folder, Options { tree: true, ..Options::default() }).tree.unwrap();
    let rows: Vec<_> = tree.iter().map(|row| (row.name.as_str(), row.depth, row.figures.total_s)).collect();
    assert_eq!(rows, [("long", 0, 0.005), ("child", 1, 0.005), ("short", 0, 0.001), ("child", 1, 0.001)]);
}

#[test]
fn recursion_counts_once_in_inclusive_time_even_under_a_range_that_never_ends() {
    fn recurse(script: &Script, depth: u32) {
        let _level = range!("recurse");
        script.pass_ms(1);
        if depth > 1 {
            recurse(script, depth - 1);
        }
    }
    let summary = summarize(scripted(|script| {
        std::mem::forget(range!("recurse"));
        recurse(script, 3);
    }));
    assert_eq!(row(&summary, "recurse"), (3, 6.0, 3.0, 3.0));
    assert_eq!((summary.health.open_ranges, summary.open[0].so_far_s), (1, 0.003));
}

#[test]
fn a_guard_ends_its_own_range_when_another_of_the_name_began_later() {
    let (events, _) = events(scripted(|script| {
        let mut current = range!("turn");
        for length in [1, 2] {
            script.pass_ms(length);
            drop(std::mem::replace(&mut current, range!("turn")));
        }
        script.pass_ms(3);
    }));
    let spans: Vec<_> = events.iter().map(|event| (event.start / 1_000_000, event.end / 1_000_000)).collect();
    assert_eq!(spans, [(0, 1), (1, 3), (3, 6)]);
}

#[test]
fn next_leaves_no_gap_on_the_real_clock() {
    let (events, _) = events(record_with(Default::default(), |_| {
        let mut phase = range!("first");
        (0..2000).for_each(|_| phase.next("later"));
    }));
    assert_eq!(events.len(), 2001);
    assert!(events.windows(2).all(|pair| pair[0].end == pair[1].start));
}

#[test]
fn unwinding_ends_a_range() {
    let summary = summarize(scripted(|script| {
        let fail = || {
            let _doomed = range!("doomed");
            script.pass_ms(2);
            std::panic::resume_unwind(Box::new(()));
        };
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(fail)).is_err());
        script.pass_ms(5);
    }));
    assert_eq!(row(&summary, "doomed"), (1, 2.0, 2.0, 2.0));
}

#[test]
fn the_template_is_the_name_and_everything_else_is_a_typed_argument() {
    let (events, health) = events(scripted(|_| {
        let (i, path) = (7, String::from("a.bin"));
        let step = range!("step {i}"; rows = 3_usize, shift = -1, rate = 0.5, warm = true, path = &path);
        tickline::mark!("saved {}", path; bad = f64::NAN);
        step.arg("late", "yes");
        async_range!("request"; id = 9).end();
    }));
    let found: Vec<_> = events.iter().map(|event| (event.name.as_str(), event.args.clone())).collect();
    let step = json!({"label": "step 7", "rows": 3, "shift": -1, "rate": 0.5, "warm": true, "path": "a.bin", "late": "yes"});
    let saved = json!({"label": "saved a.bin", "bad": "NaN"});
    assert_eq!(found, [("saved {}", saved), ("request", json!({"id": 9})), ("step {i}", step)]);
    assert_eq!(health.notes.iter().count(), 0);
}

#[test]
fn nothing_is_formatted_or_evaluated_while_nobody_listens() {
    let _turn = turn();
    assert!(!tickline::is_recording());
    let mut evaluated = 0;
    let mut evaluate = || {
        evaluated += 1;
        evaluated
    };
    range!("step {}", evaluate(); value = evaluate()).end();
    assert_eq!(evaluated, 0);
}

#[test]
fn overlong_names_and_arguments_are_cut_at_a_character_and_counted() {
    let long = "€".repeat(3000);
    let (events, health) = events(scripted(|_| {
        Range::new(&long).end();
        range!("{long}"; first = &long, small = 1).end();
    }));
    assert_eq!(events[0].name, "€".repeat(1365));
    assert_eq!(events[1].args, json!({"label": "€".repeat(1365), "small": 1}));
    assert!(has_note(&health, "cut to their limits or left out: 3"), "{health:?}");
}

#[test]
fn each_domain_has_its_own_stack_and_is_the_category() {
    const IO: Domain = Domain::new("io");
    let summary = summarize(scripted(|script| {
        IO.push("read");
        script.pass_ms(1);
        tickline::push("parse");
        script.pass_ms(2);
        IO.pop();
        script.pass_ms(4);
        tickline::pop();
    }));
    assert_eq!([row(&summary, "read"), row(&summary, "parse")], [(1, 3.0, 3.0, 1.0), (1, 6.0, 6.0, 6.0)]);
    assert_eq!(summary.ops.iter().map(|row| &row.category).collect::<Vec<_>>(), ["", "io"]);
}

#[test]
fn a_surplus_pop_is_counted_and_the_next_ranges_are_right() {
    let summary = summarize(scripted(|script| {
        let _guard = range!("guard");
        tickline::pop();
        for _ in 0..100 {
            tickline::push("after");
            script.pass_ms(1);
            tickline::pop();
        }
    }));
    assert_eq!(
        [row(&summary, "after"), row(&summary, "guard")],
        [(100, 100.0, 100.0, 100.0), (1, 100.0, 100.0, 0.0)]
    );
    assert_eq!((summary.health.unmatched_ends, summary.health.complete), (1, true));
}

#[test]
fn a_task_that_moves_between_threads_has_one_duration_and_leaves_steps_alone() {
    let folder = scripted(|script| {
        let mut task = Box::pin(async {
            let _task = AsyncRange::new("task");
            let mut polls = 0;
            std::future::poll_fn(move |_| {
                polls += 1;
                if polls < 3 { Poll::Pending } else { Poll::Ready(()) }
            })
            .await;
        });
        for step in 0..3 {
            tickline::step(step);
            let _frame = range!("frame");
            let poll = || task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
            assert_eq!(std::thread::scope(|scope| scope.spawn(poll).join().unwrap()), step == 2);
            script.pass_ms(10 + step);
        }
    });
    let summary = summarize(&folder);
    assert_eq!(
        [row(&summary, "task"), row(&summary, "frame")],
        [(1, 21.0, 21.0, -1.0), (3, 33.0, 33.0, 33.0)]
    );
    assert_eq!(summary.steps.iter().map(|step| step.duration_s).collect::<Vec<_>>(), [0.010, 0.011, 0.012]);
    assert_eq!(summary.ranges, 3);
    let by_step = summarize_with(&folder, Options { by: By::Step, ..Options::default() });
    assert_eq!(
        (&by_step.ops[0].group, by_step.ops[0].figures.total_s),
        (&Group::Step { step: Some(2) }, 0.012)
    );
}

#[test]
fn a_range_is_kept_exactly_when_its_begin_was() {
    let summary = summarize(scripted(|script| {
        let before = range!("before");
        tickline::pause();
        assert!(!tickline::is_recording());
        let (during, task) = (range!("during"), AsyncRange::new("during"));
        tickline::push("during");
        tickline::mark("during");
        script.pass_ms(1);
        before.end();
        tickline::resume();
        tickline::pop();
        drop((during, task));
        Range::new("after").end();
    }));
    assert_eq!(summary.ops.iter().map(|row| &row.name).collect::<Vec<_>>(), ["before", "after"]);
    assert_eq!((summary.marks.len(), summary.health.unmatched_ends, summary.health.dropped), (0, 0, 0));
}

#[test]
fn marks_counters_and_thread_names_are_reported() {
    let folder = scripted(|_| {
        let work = || {
            tickline::set_thread_name("a name longer than the kernel's limit");
            let _work = range!("work");
            [3.0, 9.0, 0.5, 2.0].into_iter().for_each(|value| tickline::counter("residual", value));
            tickline::mark("saved");
        };
        std::thread::spawn(work).join().unwrap();
    });
    let summary = summarize_with(folder, Options { by: By::Thread, ..Options::default() });
    assert!(
        matches!(&summary.ops[0].group, Group::Thread { thread, .. } if thread.starts_with("a name longer than the kernel's"))
    );
    let counter = &summary.counters[0];
    assert_eq!((counter.count, counter.min, counter.max, counter.last), (4, 0.5, 9.0, 2.0));
    assert_eq!((summary.marks[0].name.as_str(), summary.marks[0].count), ("saved", 1));
}

#[test]
fn the_colour_of_a_name_never_changes() {
    assert_eq!([&b"solve"[..], b"step {i}"].map(tickline_format::color::of_name), [0xffd7_d815, 0xffc3_d815]);
}

#[test]
fn a_scoped_range_that_another_thread_ends_is_timed_and_is_nobodys_parent() {
    use tickline_core::Site;
    let folder = scripted(|script| {
        let _outer = range!("outer");
        let token = tickline_core::listener().unwrap().range(
            Site::of(tickline::Domain::DEFAULT, b"moved"),
            None,
            &[],
        );
        let owner = tickline_core::this_thread();
        let meanwhile = range!("meanwhile");
        script.pass_and_sync(2);
        meanwhile.end();
        script.pass_ms(1);
        std::thread::spawn(move || tickline_core::end_from_elsewhere(owner, token)).join().unwrap();
        script.pass_ms(4);
    });
    let summary = summarize(folder);
    assert_eq!(
        ["moved", "meanwhile", "outer"].map(|name| row(&summary, name)),
        [(1, 3.0, 3.0, -1.0), (1, 2.0, 2.0, 2.0), (1, 7.0, 7.0, 5.0)]
    );
    assert_eq!((summary.health.open_ranges, summary.health.complete), (0, true));
}
