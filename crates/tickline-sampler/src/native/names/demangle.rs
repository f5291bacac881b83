//! A symbol as a user would look for it: with its namespaces, and without its types, hash or compiler's suffix.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, Symbol};

/// A longer name loses template arguments, the most deeply nested first.
const WANTED_BYTES: usize = 100;
const MOST_BYTES: usize = 300;
/// A short symbol can stand for a text of any length.
const MOST_DEMANGLED_BYTES: usize = 64 << 10;
const MOST_TRIED_ENDS: usize = 64;
/// What compilers add to the parts and copies of a function.
const SUFFIXES: [&str; 9] =
    [".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", "._omp_fn.", ".localalias", "@"];

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MOST_DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

pub fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z") || symbol.starts_with("_R")
}

pub fn readable(symbol: &str) -> String {
    let end = SUFFIXES.iter().filter_map(|suffix| symbol.find(suffix)).filter(|&at| at > 0).min();
    let symbol = symbol[..end.unwrap_or(symbol.len())].trim_start_matches("__GI_");
    let mut name = rust(symbol)
        .or_else(|| cpp(symbol))
        .or_else(|| cpp_name_alone(symbol))
        .unwrap_or_else(|| symbol.into());
    for depth in [2, 1, 0] {
        if name.len() > WANTED_BYTES {
            name = without_arguments_below(depth, &name);
        }
    }
    if name.len() > MOST_BYTES {
        name.replace_range(name.floor_char_boundary(MOST_BYTES).., "...");
    }
    name
}

fn rust(symbol: &str) -> Option<String> {
    // The older scheme is C++'s, but for its hash.
    let has_hash = symbol
        .len()
        .checked_sub(20)
        .and_then(|at| symbol.get(at..))
        .is_some_and(|end| end.starts_with("17h"));
    let parsed =
        rustc_demangle::try_demangle(symbol).ok().filter(|_| has_hash || symbol.starts_with("_R"))?;
    let mut text = Bounded(String::new());
    // What fits is still the start of the name.
    let _ = write!(text, "{parsed:#}");
    Some(text.0)
}

fn cpp(symbol: &str) -> Option<String> {
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok())??;
    let mut text = Bounded(String::new());
    let outcome = parsed.structured_demangle(&mut text, &DemangleOptions::new().no_params().no_return_type());
    let name = text.0.replace("(anonymous namespace)::", "").replace("[abi:cxx11]", "").replace("> >", ">>");
    (outcome.is_ok() || text.0.len() > MOST_DEMANGLED_BYTES).then(|| name.replace("> >", ">>"))
}

/// Some types that compilers write cannot be parsed, but the name comes before them.
fn cpp_name_alone(symbol: &str) -> Option<String> {
    symbol.match_indices('E').take(MOST_TRIED_ENDS).find_map(|(end, _)| cpp(&symbol[..=end]))
}

/// Keeps `kept` levels of template arguments.
fn without_arguments_below(kept: usize, name: &str) -> String {
    // For each open bracket, whether it holds arguments. Rust's `<Type as Trait>` does not.
    let (mut short, mut open, mut depth) = (String::new(), Vec::new(), 0);
    for (at, character) in name.char_indices() {
        let before = &name[..at];
        let is_operator =
            ["operator", "operator<", "operator>", "operator<="].iter().any(|end| before.ends_with(end));
        if character == '>' && !is_operator && !before.ends_with('-') {
            depth -= usize::from(open.pop() == Some(true));
        }
        short.extend((depth <= kept).then_some(character));
        if character == '<' && !is_operator {
            let holds_arguments = at > 0 && !before.ends_with('<') && !name[at..].starts_with("<impl ");
            open.push(holds_arguments);
            depth += usize::from(holds_arguments);
            short.push_str(if holds_arguments && depth == kept + 1 { "..." } else { "" });
        }
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_that_a_user_would_look_for() {
        let cases = [
            ("_ZN2ns6Solver4stepEid.constprop.0.cold", "ns::Solver::step"),
            ("_ZN12_GLOBAL__N_14fillIfEEvPT_i", "fill<float>"),
            ("_ZNK2ns4Grid4nameB5cxx11Ev", "ns::Grid::name"),
            ("_ZN3app4grid5relax17h0123456789abcdefE.llvm.1234", "app::grid::relax"),
            ("_RNvNtCs1234_3app4grid5relax", "app::grid::relax"),
            ("pthread_cond_wait@@GLIBC_2.3.2", "pthread_cond_wait"),
            (
                "_ZSt4swapIiENSt9enable_ifIXsrSt6__and_IJSt6__not_ISt15__is_tuple_likeIT_EESt21is_move_constructibleIS4_ESt18is_move_assignableIS4_EEE5valueEvE4typeERS4_SE_",
                "std::swap<int>",
            ),
            ("main.main", "main.main"),
            ("_Znot a symbol", "_Znot a symbol"),
        ];
        for (symbol, name) in cases {
            assert_eq!(readable(symbol), name);
        }
    }

    #[test]
    fn long_template_arguments_give_way_to_the_functions_own_name() {
        let long = "LongName".repeat(20);
        assert_eq!(readable(&format!("Map<Key<{long}>, int>::operator<<")), "Map<Key<...>, int>::operator<<");
        assert_eq!(readable(&format!("<Map<{long}> as Sum>::sum")), "<Map<...> as Sum>::sum");
        assert_eq!(readable(&format!("call<fn() -> {long}>::now")), "call<...>::now");
        assert!(readable(&"é".repeat(1000)).len() <= MOST_BYTES + 3);
    }
}
