//! Shortens long names, C++ ones above all, by giving up their least telling parts first.

use std::sync::LazyLock;

use regex::Regex;
use unicode_width::UnicodeWidthStr;

use super::text::{elide, printable};

/// `name` with what is inside each outermost pair of `open` and `close` replaced by an ellipsis.
fn fold(name: &str, open: char, close: char) -> String {
    let (mut folded, mut depth, mut inside) = (String::new(), 0, String::new());
    for character in name.chars() {
        match depth {
            0 => folded.push(character),
            1 if character == close => {
                folded += if inside.len() > 3 { "…" } else { &inside };
                folded.push(close);
                inside.clear();
            }
            _ => inside.push(character),
        }
        depth =
            if character == open { depth + 1 } else { depth - usize::from(character == close && depth > 0) };
    }
    folded + &inside
}

/// `name`, printable and at most `width` columns wide.
pub fn fit(name: &str, width: usize) -> String {
    static OUTER_SCOPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[\w<>…]+::").expect("it is valid"));
    let mut name = printable(name);
    // Brackets that enclose the whole name, or follow a path, are no C++ and hold what matters.
    let is_code = name.contains("::") || name.starts_with("void ");
    let steps: [fn(&str) -> String; 4] = [
        |name| name.trim_start_matches("void ").replace("(anonymous namespace)::", ""),
        |name| fold(name, '(', ')'),
        |name| fold(name, '<', '>'),
        |name| name.replace("(…)", ""),
    ];
    for step in steps {
        if is_code && name.width() > width {
            name = step(&name);
        }
    }
    while let Some(scope) = OUTER_SCOPE.find(&name).filter(|_| name.width() > width) {
        name.drain(..scope.end());
    }
    elide(&name, width)
}

/// Each of `names` fitted to its width. Different names that would look alike show where they differ.
pub fn fit_all(names: &[(&str, usize)]) -> Vec<String> {
    let fitted: Vec<String> = names.iter().map(|&(name, width)| fit(name, width)).collect();
    let mut alike = std::collections::HashMap::<&str, Vec<&str>>::new();
    for (short, &(name, _)) in fitted.iter().zip(names).filter(|(short, (name, _))| short != name) {
        alike.entry(short).or_default().push(name);
    }
    alike.values_mut().for_each(|names| {
        names.sort_unstable();
        names.dedup();
    });
    let tell_apart = |(short, &(name, width)): (&String, &(&str, usize))| {
        let twins = alike.get(short.as_str()).map_or(&[][..], Vec::as_slice);
        let Ok(place) = twins.binary_search(&name) else { return short.clone() };
        let shared = |other: &&str| name.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        // In sorted order, the most alike names are the neighbours.
        let neighbours = [place.wrapping_sub(1), place + 1].into_iter().filter_map(|other| twins.get(other));
        let Some(differs_at) = neighbours.map(shared).max() else { return short.clone() };
        let before = &name[..name.floor_char_boundary(differs_at)];
        let word_start = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        let start = name.ceil_char_boundary(word_start.max(differs_at.saturating_sub(width / 4)));
        let detail: String = printable(&name[start..]).chars().take(width / 2 - 1).collect();
        let detail = elide(&detail, width / 2);
        format!("{}…{detail}", fit(name, width - 1 - detail.width()).trim_end_matches("<…>"))
    };
    fitted.iter().zip(names).map(tell_apart).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: &str =
        "void at::native::(anonymous namespace)::reduce_kernel<512, at::native::MeanOps<float>>(float*, int)";

    #[test]
    fn the_function_name_is_the_last_thing_to_go() {
        assert_eq!(fit(KERNEL, 200), KERNEL);
        assert_eq!(fit(KERNEL, 70), "at::native::reduce_kernel<512, at::native::MeanOps<float>>(…)");
        assert_eq!(fit(KERNEL, 30), "at::native::reduce_kernel<…>");
        assert_eq!(fit(KERNEL, 20), "reduce_kernel<…>");
    }

    #[test]
    fn names_that_differ_only_in_a_folded_part_stay_apart() {
        let other = KERNEL.replace("MeanOps", "NormOps");
        assert_eq!(
            fit_all(&[(KERNEL, 34), (&other, 34), ("short", 34)]),
            ["reduce_kernel…MeanOps<float>>(", "reduce_kernel…NormOps<float>>(", "short"]
        );
    }
}
