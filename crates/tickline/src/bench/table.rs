//! A result as text.

use std::fmt::{self, Display, Formatter};

use super::{Measurement, StoppedBy};
use crate::units::{throughput, time};

/// Escapes what could steer a terminal.
fn printable(text: &str) -> String {
    let is_plain = |character: &char| "\\\"'".contains(*character) || character.escape_debug().len() == 1;
    text.chars()
        .map(|each| Some(each).filter(is_plain).map_or(each.escape_debug().to_string(), String::from))
        .collect()
}

impl Measurement {
    fn headline(&self) -> Vec<(&'static str, String)> {
        let mut median = time(self.median_s);
        if let (Some(low_s), Some(high_s)) = (self.median_low_s, self.median_high_s) {
            median += &format!(" (95% interval {} to {})", time(low_s), time(high_s));
        }
        let spread = [self.min_s, self.p25_s, self.p75_s, self.max_s].map(time);
        let mean = [self.mean_s].into_iter().chain(self.stddev_s).map(time).collect::<Vec<_>>();
        let stop = match self.stopped_by {
            StoppedBy::Repetitions => "the fixed count",
            StoppedBy::NoiseTarget => "the noise target",
            StoppedBy::MaxRepetitions => "the most repetitions allowed",
            StoppedBy::MaxSamples => "the most samples kept",
            StoppedBy::TimeLimit => "the time limit",
        };
        let (repetitions, samples, warmup) = (self.repetitions, self.samples.len(), self.warmup);
        let held = if self.hold { ", stream held" } else { "" };
        let flushed = if self.flush_cache { ", cache flushed" } else { "" };
        vec![
            ("benchmark", self.name.clone()),
            ("median", median),
            (
                "spread",
                format!("min {}, quartiles {} and {}, max {}", spread[0], spread[1], spread[2], spread[3]),
            ),
            ("mean", mean.join(", standard deviation ")),
            ("throughput", throughput(self.bytes_per_s, self.flops_per_s)),
            ("repetitions", format!("{repetitions} after {warmup} of warm-up")),
            ("samples", format!("{samples}, ended by {stop}")),
            ("back end", format!("{}{held}{flushed}", self.backend)),
        ]
    }

    /// The name comes last, so that neither its length nor its script moves the figures.
    fn breakdown(&self, nested: bool) -> Vec<[String; 4]> {
        let row = |inclusive_s, self_s: Option<f64>, count: f64, name: String| {
            let decimals = if count.fract() == 0.0 { 0 } else { 3 };
            [
                time(inclusive_s),
                self_s.map_or("-".into(), time),
                format!("{count:.decimals$}"),
                printable(&name),
            ]
        };
        let by_path = self.paths.iter().map(|each| {
            let name =
                "  ".repeat(each.path.len().saturating_sub(1)) + each.path.last().map_or("", String::as_str);
            row(each.inclusive_s, Some(each.self_s), each.count, name)
        });
        let by_name = self.ranges.iter().map(|each| {
            let separator = if each.category.is_empty() { "" } else { ":" };
            row(
                each.inclusive_s,
                each.self_s,
                each.count,
                format!("{}{separator}{}", each.category, each.name),
            )
        });
        if nested { by_path.collect() } else { by_name.collect() }
    }
}

impl Display for Measurement {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let notes = self.notes.iter().map(|note| ("note", note.clone()));
        let facts = self.headline().into_iter().chain(notes).filter(|(_, text)| !text.is_empty());
        let mut lines: Vec<_> =
            facts.map(|(label, text)| format!("{label:<12} {}", printable(&text))).collect();
        let rows = self.breakdown(formatter.alternate());
        if !rows.is_empty() {
            lines.push(String::new());
            let header = ["inclusive", "self", "count", "range, per repetition"].map(String::from);
            let line = |[inclusive, own, count, name]: [String; 4]| {
                format!("{inclusive:>9} {own:>9} {count:>9}  {name}")
            };
            lines.extend([header].into_iter().chain(rows).map(line));
        }
        formatter.write_str(&lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_steer_the_terminal() {
        assert_eq!(printable("a\u{1b}[2J\n\u{202e} \"計算\" \\"), "a\\u{1b}[2J\\n\\u{202e} \"計算\" \\");
    }
}
