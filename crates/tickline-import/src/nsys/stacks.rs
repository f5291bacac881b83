//! The call chains of samples and of blocked calls.

use foldhash::HashMap;
use tickline_trace::model::samples::{Function, FunctionId, Language, Origin, StackFrame, StackId, Stacks};
use tickline_trace::model::{Error, Interner, intern};

use crate::source::Texts;
use crate::sqlite::Database;

/// What stands for a chain's lost outer frames begins like this, as `[Broken backtraces]` and `[Max depth]` do.
const LOST_FRAMES: [&str; 2] = ["[Broken", "[Max"];
/// The functions that nothing calls.
const ROOTS: [&str; 5] = ["_start", "clone", "__clone", "clone3", "__clone3"];
/// How the names of binaries and functions begin that are not the user's own.
const OTHERS_BINARIES: [&str; 7] = ["[", "ld-", "python", "libpython", "libcu", "libnv", "libTools"];
const OTHERS_FUNCTIONS: [&str; 4] = ["_", "std::", "cuda", "nvtx"];
const OTHERS_FOLDERS: [&str; 8] = [
    "/usr/lib",
    "/usr/bin/",
    "/usr/local/lib",
    "/usr/local/cuda",
    "/lib",
    "/bin/",
    "/opt/nvidia/",
    "/opt/conda/",
];

/// A frame's symbol, if it was resolved, and its module.
type Stored = [Option<i64>; 2];

#[derive(Clone, Copy, Default)]
pub struct Chain {
    pub stack: StackId,
    /// It has more than its innermost frame.
    pub has_callers: bool,
}

/// Events mostly ask for chains in the order of their ids, where a hash map would miss the cache for each.
pub struct Chains {
    by_id: Vec<(i64, Chain)>,
    next: usize,
}

impl Chains {
    #[inline]
    pub fn find(&mut self, id: Option<i64>) -> Option<Chain> {
        let id = id?;
        let place = match self.by_id.get(self.next) {
            Some(next) if next.0 == id => self.next,
            // Zero stands for none, and is below all ids.
            _ if id < self.by_id.first()?.0 => return None,
            _ => self.by_id.binary_search_by_key(&id, |&(id, _)| id).ok()?,
        };
        self.next = place + 1;
        Some(self.by_id[place].1)
    }
}

pub struct Builder<'a> {
    strings: &'a Texts,
    by_ids: HashMap<Stored, FunctionId>,
    functions: Interner<Function>,
    frames: Interner<StackFrame>,
}

impl<'a> Builder<'a> {
    pub fn new(strings: &'a Texts) -> Self {
        let (by_ids, functions, frames) = Default::default();
        Self { strings, by_ids, functions, frames }
    }

    fn add_function(&mut self, name: &str, file: &str, origin: Origin) -> FunctionId {
        let function = Function { name: name.into(), file: file.into(), language: Language::Native, origin };
        FunctionId(intern(&mut self.functions, function, || ()))
    }

    fn function(&mut self, stored @ [symbol, module]: Stored) -> FunctionId {
        if let Some(&known) = self.by_ids.get(&stored) {
            return known;
        }
        let (symbol, file) = (self.strings.text(symbol), self.strings.text(module).unwrap_or_default());
        let binary = file.rsplit('/').next().unwrap_or_default();
        // A function without a name stands under that of its binary, as in our recordings.
        let name = symbol.as_deref().map_or(binary, |symbol| symbol.split('@').next().unwrap_or(symbol));
        let starts = |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        let is_others = starts(binary, &OTHERS_BINARIES)
            || starts(name, &OTHERS_FUNCTIONS)
            || starts(&file, &OTHERS_FOLDERS)
            || file.contains("-packages/");
        let function = match starts(name, &LOST_FRAMES) || name.is_empty() {
            true => self.add_function("(unknown callers)", "", Origin::Gap),
            false => self.add_function(name, &file, if is_others { Origin::Library } else { Origin::User }),
        };
        *self.by_ids.entry(stored).or_insert(function)
    }

    fn push(&mut self, callers: StackId, function: FunctionId) -> StackId {
        StackId(intern(&mut self.frames, StackFrame { callers, function, line: 0 }, || ()) + 1)
    }

    /// A stack of just a word for what is not known.
    pub fn gap(&mut self, word: &str) -> StackId {
        let function = self.add_function(word, "", Origin::Gap);
        self.push(StackId::default(), function)
    }

    pub fn innermost(&self, stack: StackId) -> Option<StackFrame> {
        Some(*self.frames.get_index(stack.0.checked_sub(1)? as usize)?.0)
    }

    /// Takes the frames of `chain`, each of which has its depth.
    fn stack(&mut self, chain: &mut Vec<(Option<i64>, Stored)>) -> StackId {
        // They are stored from the innermost.
        chain.reverse();
        chain.sort_by_key(|&(depth, _)| std::cmp::Reverse(depth));
        let (mut stack, mut caller) = (StackId::default(), None);
        for (place, (_, stored)) in chain.drain(..).enumerate() {
            let function = self.function(stored);
            // A chain counts as broken even if it has reached the root.
            if place == 1 && ROOTS.contains(&self.functions.keys()[function.0 as usize].name.as_str()) {
                stack = StackId::default();
            }
            // Several frames of a binary without names say no more than one.
            if caller.replace(function) != Some(function) || stored[0].is_some() {
                stack = self.push(stack, function);
            }
        }
        stack
    }

    pub fn read(&mut self, database: &mut Database<'_>, table: &str) -> Result<Chains, Error> {
        let (mut by_id, mut chain, mut current) = (Vec::new(), Vec::new(), None);
        let mut add = |id: Option<i64>, frame| {
            if id != current {
                let whole = Chain { has_callers: chain.len() > 1, stack: self.stack(&mut chain) };
                by_id.extend(std::mem::replace(&mut current, id).map(|id| (id, whole)));
            }
            chain.push(frame);
        };
        let columns = ["id", "stackDepth", "symbol", "module", "unresolved"];
        database.each_of_numbers(table, columns, |[id, depth, symbol, module, unresolved]| {
            add(id, (depth, [symbol.filter(|_| unresolved != Some(1)), module]));
        })?;
        add(None, Default::default());
        by_id.sort_unstable_by_key(|&(id, _)| id);
        Ok(Chains { by_id, next: 0 })
    }

    pub fn finish(self) -> Stacks {
        Stacks { functions: self.functions.into_keys().collect(), frames: self.frames.into_keys().collect() }
    }
}
