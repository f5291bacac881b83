//! C++ symbols as people read them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

pub fn demangle(name: &str) -> Cow<'_, str> {
    // ROCm names a kernel after its descriptor.
    let name = name.strip_suffix(".kd").unwrap_or(name);
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).map_or(name.into(), Cow::Owned)
}

/// What stands between the return type and the parameters, if `name` is a function's signature.
fn function_of(name: &str) -> Option<&str> {
    let mut depth = 0;
    let mut outside_brackets = name.char_indices().rev().filter(|&(_, character)| {
        depth += i64::from(matches!(character, ')' | '>')) - i64::from(matches!(character, '(' | '<'));
        depth == 0
    });
    let (end, _) = outside_brackets.next().filter(|&(_, character)| character == '(')?;
    let start = outside_brackets.find(|&(_, character)| character == ' ').map_or(0, |(space, _)| space + 1);
    // A copy's ` (Pinned to Device)` follows a space, and is no list of parameters.
    Some(&name[start..end]).filter(|function| !function.is_empty())
}

/// Applies each of some patterns in turn, with its replacement.
struct Rewriting(Vec<(Regex, &'static str)>);

impl Rewriting {
    fn new(rules: &[(&str, &'static str)]) -> Self {
        Self(rules.iter().map(|&(pattern, with)| (Regex::new(pattern).expect("it is valid"), with)).collect())
    }

    fn apply(&self, text: String) -> String {
        self.0.iter().fold(text, |text, (pattern, with)| pattern.replace_all(&text, *with).into())
    }
}

/// NVIDIA's demangler puts a cast before each constant, and has its own words for lambdas and unnamed namespaces.
fn in_gnus_words(name: String) -> String {
    static WORDS: LazyLock<Rewriting> = LazyLock::new(|| {
        Rewriting::new(&[
            (r"\(bool\)1", "true"),
            (r"\(bool\)0", "false"),
            (r"\((?:unsigned )?(?:int|long)\)(-?[0-9])", "$1"),
            (r"\[lambda(\([^\[]*\)) \(instance ([0-9]+)\)\]", "{lambda$1#$2}"),
            (r"([<, ])void ([A-Za-z0-9_:]+[<(])", "$1$2"),
        ])
    });
    let signs = ["(int)", "long)", " int)", "(bool)", "(instance ", "<unnamed>"];
    if signs.iter().any(|sign| name.contains(sign)) {
        WORDS.apply(name.replace("<unnamed>::", ""))
    } else {
        name
    }
}

/// `name` demangled, without its return type, its parameters and its template arguments' namespaces.
pub fn short_name(name: &str) -> String {
    static NAMESPACES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([<, (])(?:[A-Za-z0-9_]+::)+").expect("it is valid"));
    let name = in_gnus_words(demangle(name).replace("(anonymous namespace)::", ""));
    let name = function_of(&name).unwrap_or(name.trim_start_matches("void "));
    let (function, arguments) = name.split_at(name.find('<').unwrap_or(name.len()));
    function.to_owned() + &NAMESPACES.replace_all(arguments, "$1").replace(" >", ">")
}

/// What the spellings of one kernel by different demanglers have in common.
pub fn common_spelling(name: &str) -> String {
    static DETAILS: LazyLock<Rewriting> = LazyLock::new(|| {
        Rewriting::new(&[
            // Parameters, which may hold two more levels of parentheses.
            (r"\([^()]*(\([^()]*(\([^()]*\)[^()]*)*\)[^()]*)*\)|(?-u:\b)const(?-u:\b)", ""),
            (r"(?-u:\b)([0-9]+)[ul]+(?-u:\b)", "$1"),
            (r"[^A-Za-z0-9_,]", ""),
        ])
    });
    DETAILS.apply(short_name(name.trim_end_matches(" [clone .kd]")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_has_one_common_spelling_whoever_has_demangled_it() {
        let gnu = "void at::map<4, true, at::(anonymous namespace)::add<std::array<char*, 3ul> >(at::Iterator&, \
                   at::Add const&)::{lambda(int)#2}>(int, at::Add)";
        let nvidia = "void at::map<(int)4, (bool)1, void at::<unnamed>::add<std::array<char *, (unsigned long)3>>\
                      (at::Iterator &, const T1 &)::[lambda(int) (instance 2)]>(int, T3)";
        assert_eq!(common_spelling(gnu), common_spelling(nvidia));
        for other in [gnu.replace("#2", "#1"), gnu.replace("true", "false"), gnu.replace("<4", "<2")] {
            assert_ne!(common_spelling(&other), common_spelling(nvidia));
        }
    }

    #[test]
    fn short_names_keep_what_tells_kernels_apart() {
        let cases = [
            ("_ZN2at6native4fillIfEEvPT_i.kd", "at::native::fill<float>"),
            (
                "void at::(anonymous namespace)::map<4, at::Add<c10::Half> >(int, f(int))",
                "at::map<4, Add<Half>>",
            ),
            ("Memcpy HtoD (Pageable -> Device)", "Memcpy HtoD (Pageable -> Device)"),
            ("std::enable_if<(8) == 0, void>::type vllm::norm<8>(float*)", "vllm::norm<8>"),
            (
                "void <unnamed>::map<(int)4, (bool)0, void at::add(int)::[lambda(int) (instance 2)]>(T3)",
                "map<4, false, add(int)::{lambda(int)#2}>",
            ),
            ("Memcpy (Pinned)", "Memcpy (Pinned)"),
            ("_Znot a symbol", "_Znot a symbol"),
            ("(odd))", "(odd))"),
        ];
        for (name, short) in cases {
            assert_eq!(short_name(name), short);
        }
    }
}
