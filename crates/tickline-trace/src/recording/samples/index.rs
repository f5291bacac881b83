//! Indexes a sampler's stream: its definitions are read, and its samples are only located.

use std::collections::BTreeMap;

use foldhash::HashMap;
use tickline_format::samples::{self as stored, Definitions, MAX_FRAMES, SampledProcess, SampledThread};

use crate::model::samples::{Function, FunctionId, Language, Origin, StackFrame, StackId, Stacks};
use crate::model::{Interner, intern};

/// Inlined functions add to a stack. Only damage makes one deeper than this, and then it is cut.
const DEEPEST: usize = 4 * MAX_FRAMES;

/// By their numbers in one segment.
#[derive(Clone, Default)]
struct Numbers {
    functions: HashMap<u32, FunctionId>,
    stacks: HashMap<u32, StackId>,
}

#[derive(Clone, Default)]
pub struct SampleIndex {
    pub processes: BTreeMap<u32, SampledProcess>,
    /// By the numbers of their processes, and their own.
    pub threads: BTreeMap<(u32, u32), SampledThread>,
    /// By thread, the segment and offset of each block.
    pub blocks: HashMap<u32, Vec<(u32, u64)>>,
    /// The time up to which all samples are stored.
    pub until_us: u64,
    segments: BTreeMap<u32, Numbers>,
    functions: Interner<Function>,
    /// Each with its depth.
    frames: Interner<StackFrame, usize>,
    /// For a stack whose definition is lost.
    unknown: Option<StackId>,
}

fn function_of(function: stored::Function) -> Function {
    let language = match function.language() {
        stored::Language::Native => Language::Native,
        stored::Language::Python => Language::Python,
    };
    let origin = match function.origin() {
        stored::Origin::Library => Origin::Library,
        stored::Origin::User => Origin::User,
        stored::Origin::Import => Origin::Import,
        stored::Origin::Gap => Origin::Gap,
        stored::Origin::Exit => Origin::Exit,
    };
    Function { name: function.name, file: function.file, language, origin }
}

impl SampleIndex {
    pub fn define(&mut self, segment: u32, definitions: Definitions) {
        let mut numbers = self.segments.remove(&segment).unwrap_or_default();
        for (number, function) in (definitions.earlier_functions..u32::MAX).zip(definitions.functions) {
            numbers
                .functions
                .insert(number, FunctionId(intern(&mut self.functions, function_of(function), || ())));
        }
        let new = (definitions.earlier_stacks..u32::MAX).map(|earlier| earlier + 1);
        for (number, &[back, function, line]) in new.zip(definitions.stacks.as_chunks().0) {
            let callers = match number.wrapping_sub(back) {
                0 => StackId::default(),
                callers => numbers.stacks.get(&callers).copied().unwrap_or_else(|| self.unknown_stack()),
            };
            let function =
                numbers.functions.get(&function).copied().unwrap_or_else(|| self.unknown_function());
            numbers.stacks.insert(number, self.push(StackFrame { callers, function, line }));
        }
        self.segments.insert(segment, numbers);
        self.processes.extend(definitions.processes.into_iter().map(|process| (process.number, process)));
        self.threads
            .extend(definitions.threads.into_iter().map(|thread| ((thread.process, thread.number), thread)));
        self.until_us = self.until_us.max(definitions.until_us);
    }

    fn push(&mut self, frame: StackFrame) -> StackId {
        let depth = frame.callers.0.checked_sub(1).map_or(0, |callers| self.frames[callers as usize]);
        if depth >= DEEPEST {
            frame.callers
        } else {
            StackId(intern(&mut self.frames, frame, || depth + 1) + 1)
        }
    }

    fn unknown_function(&mut self) -> FunctionId {
        let (name, file) = ("(unknown)".into(), String::new());
        let unknown = Function { name, file, language: Language::Native, origin: Origin::Gap };
        FunctionId(intern(&mut self.functions, unknown, || ()))
    }

    fn unknown_stack(&mut self) -> StackId {
        let function = self.unknown_function();
        self.push(StackFrame { callers: StackId::default(), function, line: 0 })
    }

    /// Lets go of the blocks before `place`, and of the threads that had ended by `time_us`.
    pub fn forget_before(&mut self, place: (u32, u64), time_us: u64) {
        // A thread that stands still has no new blocks.
        for blocks in self.blocks.values_mut() {
            blocks.drain(..blocks.partition_point(|&block| block < place).saturating_sub(1));
        }
        for (_, thread) in
            self.threads.extract_if(.., |_, thread| thread.ended_us.is_some_and(|ended| ended < time_us))
        {
            self.blocks.remove(&thread.number);
        }
        let with_threads = foldhash::HashSet::from_iter(self.threads.keys().map(|&(process, _)| process));
        self.processes.retain(|number, process| with_threads.contains(number) || process.began_us >= time_us);
    }

    /// Ends the indexing.
    pub fn take_stacks(&mut self) -> Stacks {
        self.unknown = Some(self.unknown_stack());
        self.segments.values_mut().for_each(|numbers| numbers.functions = HashMap::default());
        let (functions, frames) = (std::mem::take(&mut self.functions), std::mem::take(&mut self.frames));
        Stacks { functions: functions.into_keys().collect(), frames: frames.into_keys().collect() }
    }

    pub fn stack(&self, segment: u32, number: u32) -> StackId {
        let known = self.segments.get(&segment).and_then(|numbers| numbers.stacks.get(&number)).copied();
        known.or(self.unknown.filter(|_| number > 0)).unwrap_or_default()
    }

    pub fn threads_of(&self, process: u32) -> impl Iterator<Item = &SampledThread> {
        self.threads.range((process, 0)..=(process, u32::MAX)).map(|(_, thread)| thread)
    }
}
