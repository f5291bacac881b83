//! A binary's call frame information: for an instruction, how to find the caller's registers.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, Encoding, EvaluationResult,
    Expression, Location, ParsedEhFrameHdr, Register, RegisterRule, UnwindContext, UnwindExpression,
    UnwindSection, Value,
};

use super::StackCopy;
use crate::native::file::{Bytes, Elf};

/// By DWARF's numbers for x86-64.
pub type Registers = [Option<u64>; 17];
pub const FRAME_POINTER: usize = 6;
pub const STACK_POINTER: usize = 7;
pub const INSTRUCTION: usize = 16;
/// Those that a function leaves as it found them.
pub const PRESERVED: [usize; 6] = [3, FRAME_POINTER, 12, 13, 14, 15];

const MOST_KNOWN_RULES: usize = 1 << 16;
const MOST_INDEXED_FUNCTIONS: usize = 1 << 21;
const MOST_OPERATIONS: u32 = 64;

pub struct Rule {
    /// The function's addresses, as the binary names them.
    pub function: Range<u64>,
    /// The frame is a signal's, so its caller made no call.
    pub is_signal: bool,
    /// How to find the caller's stack pointer, which the others refer to.
    base: CfaRule<usize>,
    saved: Vec<(usize, RegisterRule<usize>)>,
    section: Bytes,
    encoding: Encoding,
    /// What `frame_pointer` has learnt from the function's code.
    pub(super) fixed_size: OnceLock<Option<u64>>,
}

impl Rule {
    pub fn is_outermost(&self) -> bool {
        !self.saved.iter().any(|(number, rule)| *number == INSTRUCTION && *rule != RegisterRule::Undefined)
    }

    /// Whether only the usual frame pointer leads on, and is not known.
    pub fn lacks_frame_pointer(&self, registers: &Registers) -> bool {
        let usual = CfaRule::RegisterAndOffset { register: Register(FRAME_POINTER as u16), offset: 16 };
        registers[FRAME_POINTER].is_none() && self.base == usual
    }

    fn offsets(&self) -> impl Iterator<Item = (usize, i64)> {
        self.saved.iter().filter_map(|(number, rule)| match *rule {
            RegisterRule::Offset(offset @ -4096..0) => Some((*number, offset)),
            _ => None,
        })
    }

    /// How much of the frame's top holds the return address and the caller's registers.
    pub fn saved_bytes(&self) -> u64 {
        self.offsets().map(|(_, offset)| offset.unsigned_abs()).max().unwrap_or(0)
    }

    /// Whether the frame holds this register for its caller.
    pub fn saves(&self, register: usize) -> bool {
        self.offsets().any(|(number, _)| number == register)
    }

    /// The caller's registers.
    pub fn apply(&self, registers: &Registers, stack: &mut StackCopy) -> Option<Registers> {
        let value = |register: Register| *registers.get(usize::from(register.0))?;
        let base = match self.base {
            CfaRule::RegisterAndOffset { register, offset } => value(register)?.checked_add_signed(offset)?,
            CfaRule::Expression(expression) => self.evaluate(expression, None, registers, stack)?,
        };
        let mut caller = Registers::default();
        PRESERVED.into_iter().for_each(|number| caller[number] = registers[number]);
        caller[STACK_POINTER] = Some(base);
        for (number, rule) in &self.saved {
            // After an epilogue's pop, the rule may still name the place that the register came from.
            let load = |address: u64, stack: &mut StackCopy| match registers[STACK_POINTER] {
                Some(top) if address < top && top - address <= 128 && *number != INSTRUCTION => {
                    stack.copied_word(address).or(registers[*number])
                }
                _ => stack.word(address),
            };
            caller[*number] = match *rule {
                RegisterRule::SameValue => registers[*number],
                RegisterRule::Offset(offset) => load(base.wrapping_add_signed(offset), stack),
                RegisterRule::ValOffset(offset) => base.checked_add_signed(offset),
                RegisterRule::Register(register) => value(register),
                RegisterRule::Expression(expression) => self
                    .evaluate(expression, Some(base), registers, stack)
                    .and_then(|address| load(address, stack)),
                RegisterRule::ValExpression(expression) => {
                    self.evaluate(expression, Some(base), registers, stack)
                }
                _ => None,
            };
        }
        Some(caller)
    }

    fn evaluate(
        &self,
        UnwindExpression { offset, length }: UnwindExpression<usize>,
        first: Option<u64>,
        registers: &Registers,
        stack: &mut StackCopy,
    ) -> Option<u64> {
        let mut evaluation = Expression(self.section.part(offset, length)?).evaluation(self.encoding);
        evaluation.set_max_iterations(MOST_OPERATIONS);
        first.into_iter().for_each(|first| evaluation.set_initial_value(first));
        let mut need = evaluation.evaluate().ok()?;
        loop {
            let next = match need {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresRegister { register, .. } => evaluation
                    .resume_with_register(Value::Generic((*registers.get(usize::from(register.0))?)?)),
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(stack.word(address)?))
                }
                _ => return None,
            };
            need = next.ok()?;
        }
        match evaluation.as_result().first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}

/// Finds a function's entry in a section.
enum Index {
    Linked(ParsedEhFrameHdr<Bytes>),
    /// By first address. A static binary has no index of its own.
    Made(Vec<(u64, usize)>),
}

struct Table<S> {
    bytes: Bytes,
    section: S,
    bases: BaseAddresses,
    index: Index,
}

impl<S: UnwindSection<Bytes> + From<Bytes>> Table<S> {
    fn new(bytes: Bytes, bases: BaseAddresses, linked: Option<ParsedEhFrameHdr<Bytes>>) -> Self {
        let section = S::from(bytes.clone());
        let made = || {
            let mut entries = section.entries(&bases);
            let functions = std::iter::from_fn(|| entries.next().ok()?).take(MOST_INDEXED_FUNCTIONS);
            let mut starts: Vec<_> = functions
                .filter_map(|entry| match entry {
                    CieOrFde::Fde(partial) => partial.parse(S::cie_from_offset).ok(),
                    CieOrFde::Cie(_) => None,
                })
                .map(|entry| (entry.initial_address(), entry.offset()))
                .collect();
            starts.sort_unstable();
            Index::Made(starts)
        };
        let index = linked.map_or_else(made, Index::Linked);
        Self { bytes, section, bases, index }
    }

    fn rule_at(&self, address: u64, context: &mut UnwindContext<usize>) -> Option<Rule> {
        let offset = match &self.index {
            Index::Linked(header) => {
                let table = header.table()?;
                table.pointer_to_offset(table.lookup(address, &self.bases).ok()?).ok()?.0
            }
            Index::Made(starts) => {
                starts[starts.partition_point(|start| start.0 <= address).checked_sub(1)?].1
            }
        };
        let entry = self.section.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset).ok()?;
        let row = entry.unwind_info_for_address(&self.section, &self.bases, context, address).ok()?;
        let saved = row.registers().map(|(register, rule)| (usize::from(register.0), rule.clone()));
        Some(Rule {
            function: entry.initial_address()..entry.end_address(),
            is_signal: entry.is_signal_trampoline(),
            base: row.cfa().clone(),
            saved: saved.filter(|(number, _)| *number <= INSTRUCTION).collect(),
            section: self.bytes.clone(),
            encoding: entry.cie().encoding(),
            fixed_size: OnceLock::new(),
        })
    }
}

/// One binary's rules, each read when it is first wanted.
#[derive(Default)]
pub struct Rules {
    known: HashMap<u64, Option<Arc<Rule>>>,
    for_exceptions: OnceLock<Option<Table<EhFrame<Bytes>>>>,
    for_debuggers: OnceLock<Option<Table<DebugFrame<Bytes>>>>,
}

impl Rules {
    pub fn at(&mut self, elf: &Elf, address: u64) -> Option<Arc<Rule>> {
        if self.known.len() == MOST_KNOWN_RULES {
            self.known.clear();
        }
        let read = || {
            let context = &mut UnwindContext::new();
            let for_debuggers =
                || Some(Table::new(elf.unpack(".debug_frame")?, BaseAddresses::default(), None));
            (self.for_exceptions.get_or_init(|| exception_table(elf)).as_ref())
                .and_then(|table| table.rule_at(address, context))
                .or_else(|| self.for_debuggers.get_or_init(for_debuggers).as_ref()?.rule_at(address, context))
                .map(Arc::new)
        };
        self.known.entry(address).or_insert_with(read).clone()
    }
}

fn exception_table(elf: &Elf) -> Option<Table<EhFrame<Bytes>>> {
    let index = elf.frame_index().unwrap_or_default();
    let bases = BaseAddresses::default().set_eh_frame_hdr(index.address);
    // gimli multiplies the count that the index claims, so a wide one must not get there.
    let has_narrow_count = elf.contents.read(index.offset, 3).is_some_and(|front| front.get(2) == Some(&3));
    let header = EhFrameHdr::from(elf.bytes(index)).parse(&bases, 8).ok();
    let header = header.filter(|header| has_narrow_count && header.table().is_some());
    let extent = match &header {
        Some(header) => elf.loaded_from(header.eh_frame_ptr().direct().ok()?)?,
        None => elf.section(".eh_frame")?,
    };
    Some(Table::new(elf.bytes(extent), bases.set_eh_frame(extent.address), header))
}
