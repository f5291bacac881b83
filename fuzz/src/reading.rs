//! Reads a trace in each of the ways that the commands do. An error is a fine result; a panic is not.

use std::fs::File;
use std::path::Path;

use tickline_analysis::summary::{self, By};
use tickline_analysis::{critical, devices, ranks};
use tickline_export as export;
use tickline_export::{Format, Output};
use tickline_format::layout::CLAIM_PREFIX;
use tickline_import::Inputs;
use tickline_trace::model::Window;

const SHED: u8 = 11;

/// Has a size limit count and delete all of the recording, which a writer does with parsers of its own.
fn shed(folder: &Path) {
    const LIMIT: u64 = 1_000_000;
    File::create(folder.join(format!("{CLAIM_PREFIX}ballast"))).unwrap().set_len(LIMIT).unwrap();
    drop(tickline_core::limit_folder(folder, LIMIT));
}

/// `way` picks the analysis, and whether the recording's writers seem to run.
pub fn read(path: &Path, way: u8) {
    let liveness: tickline_trace::recording::Liveness = match way >> 6 {
        0 => |_, _| Some((false, 0)),
        1 => |_, _| Some((true, 1 << 50)),
        _ => |_, _| None,
    };
    if way & 15 == SHED && path.is_dir() {
        shed(path);
    }
    let Ok(inputs) = Inputs::open(&[path.into()], liveness) else { return };
    // Instrumented, clearing a buffer of the usual size would take most of the time.
    let inputs = inputs.with_chunk_bytes(4096);
    let window = Window::default();
    let summarize = |by, tree| {
        let Ok(summary) = tickline_query::run(&inputs, &summary::Options { by, tree, ..Default::default() })
        else {
            return;
        };
        for row in summary.ops {
            let figures = row.figures;
            assert!(0.0 <= figures.min_s && figures.min_s <= figures.max_s, "{row:?}");
            assert!(figures.self_s.is_none_or(|self_s| self_s >= 0.0), "{row:?}");
        }
    };
    let export = |format| {
        let mut output = Output::create("/dev/null".as_ref()).unwrap();
        drop(export::export(&inputs, &export::Options { format, window, max_size: None }, &mut output));
    };
    match way & 15 {
        1 => summarize(By::Type, true),
        2 => summarize(By::Shape, false),
        3 => summarize(By::Step, false),
        4 => summarize(By::Thread, false),
        5 => drop(tickline_query::run(&inputs, &devices::Options::default())),
        6 => drop(tickline_query::run(&inputs, &ranks::Options::default())),
        7 => drop(
            tickline_query::report(&inputs, window, Default::default()).map(|analysis| analysis.report(0)),
        ),
        8 => export(Format::Chrome),
        9 => export(Format::Perfetto),
        10 => export(Format::Folded),
        12 => {
            let scale = vec!["a=0.5".parse().unwrap()];
            drop(tickline_query::run(&inputs, &critical::Options { scale, window }))
        }
        _ => summarize(By::Name, false),
    }
}

/// The ways that a seed is read in.
pub const WAYS: std::ops::RangeInclusive<u8> = 0..=SHED;
