//! Lines up the rows of summaries by name.

use tickline_trace::model::symbols::common_spelling;
use tickline_trace::model::{Interner, Role};

use super::{Change, Row};
use crate::summary::{self, Figures, Sort, Summary};

/// One name in each pair of summaries: its figures in the base and in the new one, where it has any.
pub struct Series<'a> {
    pub example: &'a summary::Row,
    pub pairs: Vec<[Option<&'a Figures>; 2]>,
}

fn key(row: &summary::Row) -> (&str, &str, bool) {
    (&row.name, &row.category, row.is_async)
}

/// Whether there is anything to compare. A span that the profiler put around the whole trace is not. Samples alone
/// are enough only if neither side has a row, since ranges on just one side suggest that the other has failed.
pub fn are_comparable(base: &Summary, new: &Summary, is_filtered: bool) -> bool {
    let has_only_samples = |side: &Summary| {
        side.ops.is_empty()
            && if is_filtered {
                !side.sampled.lines.is_empty()
            } else {
                side.sampled.sample_rate_hz.is_some()
            }
    };
    if has_only_samples(base) && has_only_samples(new) {
        return true;
    }
    line_up(&[[base, new]])
        .iter()
        .any(|series| series.example.role != Role::Wrapper && series.runs() == [1, 1])
}

pub fn line_up<'a>(pairs: &[[&'a Summary; 2]]) -> Vec<Series<'a>> {
    let mut names = Interner::<_, Series>::default();
    for (index, pair) in pairs.iter().enumerate() {
        for (side, summary) in pair.iter().enumerate() {
            for example in &summary.ops {
                let empty = || Series { example, pairs: vec![[None; 2]; pairs.len()] };
                names.entry(key(example)).or_insert_with(empty).pairs[index][side] = Some(&example.figures);
            }
        }
    }
    join_spellings(names.into_values().collect())
}

/// Tools differ in their categories and in how they demangle a kernel. So a row that only the base has is joined
/// with one that only the new side has, if no other such row could be meant.
fn join_spellings(mut all: Vec<Series<'_>>) -> Vec<Series<'_>> {
    let mut alike = Interner::<_, [Vec<usize>; 2]>::default();
    for (place, series) in all.iter().enumerate() {
        let Some(missing) = series.runs().iter().position(|&runs| runs == 0) else { continue };
        let summary::Row { name, role, is_async, .. } = series.example;
        // What a copy has in parentheses is no list of parameters.
        let is_signature = *role == Role::Device && (name.contains('<') || !name.contains(" ("));
        let name = if is_signature { common_spelling(name) } else { name.clone() };
        alike.entry((name, role.section(), is_async)).or_default()[1 - missing].push(place);
    }
    for [in_base, in_new] in alike.into_values() {
        if let (&[base], &[new]) = (&in_base[..], &in_new[..]) {
            let pairs = std::mem::take(&mut all[new].pairs);
            all[base].pairs.iter_mut().zip(pairs).for_each(|(pair, [_, figures])| pair[1] = figures);
        }
    }
    all.retain(|series| !series.pairs.is_empty());
    all
}

/// Each side's mean over the `chosen` pairs.
pub fn means(pairs: &[[f64; 2]], chosen: &[usize]) -> [f64; 2] {
    [0, 1].map(|side| chosen.iter().map(|&index| pairs[index][side]).sum::<f64>() / chosen.len() as f64)
}

impl Series<'_> {
    /// A figure in each pair, which is zero where the name is missing.
    pub fn values(&self, figure: impl Fn(&Figures) -> f64) -> Vec<[f64; 2]> {
        self.pairs.iter().map(|pair| pair.map(|side| side.map_or(0.0, &figure))).collect()
    }

    /// The time that is the range's own to answer for.
    pub fn own_times(&self) -> Vec<[f64; 2]> {
        self.values(|figures| Sort::Own.key(figures))
    }

    /// In how many runs of each side the name is.
    pub fn runs(&self) -> [usize; 2] {
        [0, 1].map(|side| self.pairs.iter().filter(|pair| pair[side].is_some()).count())
    }

    /// The row, whose other figures are means over the `chosen` pairs.
    pub fn row(&self, change: Change, chosen: &[usize]) -> Row {
        let mean = |figure: fn(&Figures) -> f64| means(&self.values(figure), chosen);
        let [base_count, new_count] = mean(|figures| figures.count as f64).map(|count| count.round() as u64);
        let [base_total_s, new_total_s] = mean(|figures| figures.total_s);
        let [base_device_s, new_device_s] = mean(|figures| figures.device_s);
        Row {
            name: self.example.name.clone(),
            category: self.example.category.clone(),
            is_async: self.example.is_async,
            role: self.example.role,
            change,
            base_count,
            new_count,
            base_total_s,
            new_total_s,
            base_device_s,
            new_device_s,
        }
    }
}

/// Orders by `rank`, and within a rank puts the largest effect first.
pub fn sort<R: Ord>(rows: &mut [Row], rank: impl Fn(&Change) -> R) {
    let effect = |row: &Row| row.change.difference_s().abs();
    rows.sort_by(|a, b| {
        (rank(&a.change).cmp(&rank(&b.change)))
            .then(effect(b).total_cmp(&effect(a)))
            .then_with(|| (&a.name, &a.category).cmp(&(&b.name, &b.category)))
    });
}
