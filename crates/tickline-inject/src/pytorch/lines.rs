//! Gives an operator a site of its own for each line of the user's code that calls it.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Mutex;

use foldhash::HashMap;
use tickline::Domain;
use tickline_core::{MAX_DYNAMIC_NAMES, Site};
use tickline_cpython::at;
use tickline_cpython::code::{Described, Head, Role};
use tickline_cpython::layout::Layout;
use tickline_cpython::owners::{Owner, Surroundings};

use super::frames::{Frame, Frames, Walker, bytes, field};
use crate::registry;

/// A thread starts afresh when it knows this many code objects or calls.
const MOST_KNOWN: usize = 1 << 14;
/// No more of a line table is compared.
const MOST_WITNESS_BYTES: usize = 128;

static SURROUNDINGS: Mutex<Option<Surroundings>> = Mutex::new(None);
/// By the site of the name alone, the line and the file.
static SITES: Mutex<BTreeMap<(u32, u32, String), Site>> = Mutex::new(BTreeMap::new());

/// Tells a code object from an earlier one at its address.
#[derive(PartialEq)]
struct Stamp {
    file: u64,
    line_table: u64,
    first_line: i32,
}

impl Stamp {
    #[inline(always)]
    fn of(layout: &Layout, Frame { code, .. }: Frame) -> Self {
        let fields = &layout.code;
        // SAFETY: a frame's code is alive.
        unsafe {
            let (file, line_table) = (field(code, fields.file), field(code, fields.line_table));
            Self { file, line_table, first_line: field(code, fields.first_line) }
        }
    }

    /// The length and the kind of the file's name, and the length of the table.
    ///
    /// # Safety
    /// Its code is alive.
    #[inline(always)]
    unsafe fn sizes(&self, layout: &Layout) -> [u64; 3] {
        let (head, kind_bit) = (layout.object.head, layout.object.kind_bit);
        // SAFETY: the code keeps both alive.
        unsafe {
            let kind = field::<u32>(self.file, head + 16) >> kind_bit & 31;
            [field(self.file, head), kind.into(), field(self.line_table, head)]
        }
    }
}

struct Code {
    stamp: Stamp,
    /// Unless it is lasting, its sizes. Its texts are then compared too, as they may get the same addresses.
    sizes: Option<[u64; 3]>,
    /// No other code that this thread has known has it.
    number: u64,
    described: Described,
}

impl Code {
    #[cold]
    fn load(layout: &Layout, frame: Frame, number: u64) -> Option<Box<Self>> {
        let read = |address, buffer: &mut [u8]| {
            // SAFETY: only a live code object and what it holds are read, within their lengths.
            buffer.copy_from_slice(unsafe { bytes(address, buffer.len()) });
            true
        };
        let mut described = registry::locked(&SURROUNDINGS, |surroundings| {
            let surroundings = surroundings.get_or_insert_with(|| {
                let words = Vec::from_iter(std::env::args_os().map(|word| word.to_string_lossy().into()));
                Surroundings::new("/".into(), "/proc/self/cwd".into(), &words)
            });
            let head = Head::read(layout, &read, frame.code)?;
            head.describe(layout, &read, surroundings, MOST_WITNESS_BYTES)
        })?;
        let stamp = Stamp::of(layout, frame);
        // Only what lies within the two objects is sure to be there while their sizes stay.
        if let [_name, file, _table] = &described.witnesses[..] {
            let is_inline = file.address.wrapping_sub(stamp.file) <= layout.object.ascii as u64 + 24;
            described.witnesses.drain(..if is_inline { 1 } else { 2 });
        }
        // SAFETY: a frame's code is alive.
        let sizes = (!described.witnesses.is_empty()).then(|| unsafe { stamp.sizes(layout) });
        Some(Box::new(Self { stamp, sizes, number, described }))
    }

    #[inline(always)]
    fn is_of(&self, layout: &Layout, frame: Frame) -> bool {
        // SAFETY: the frame's code has objects of the same sizes at the same addresses, so the texts are within them.
        self.stamp == Stamp::of(layout, frame)
            && self.sizes.is_none_or(|sizes| unsafe {
                let mut witnesses = self.described.witnesses.iter();
                sizes == self.stamp.sizes(layout)
                    && witnesses.all(|piece| bytes(piece.address, piece.bytes.len()) == piece.bytes)
            })
    }

    fn line(&self, layout: &Layout, frame: Frame) -> u32 {
        // SAFETY: the frame and its code are alive, and a frame's index is within its code's copies.
        let bytecode = unsafe {
            match layout.code.copies.zip(layout.frame.copy_index) {
                Some((copies, index)) => {
                    field(field(frame.code, copies), 8 + 8 * field::<u32>(frame.address, index) as usize)
                }
                None => at(frame.code, layout.code.bytecode),
            }
        };
        self.described.lines.at(match layout.minor {
            10 => frame.instruction as i64,
            _ => frame.instruction.wrapping_sub(bytecode) as i64 >> 1,
        })
    }
}

/// The user's innermost frame, and the number of its code.
type Caller = (Frame, u64);

/// An operator that has not ended. Those inside it have the same caller, unless Python has run in between.
struct Outer {
    context: usize,
    innermost: Frame,
    caller: Option<Caller>,
}

#[derive(Default)]
struct Known {
    codes: HashMap<u64, Box<Code>>,
    codes_loaded: u64,
    /// By the site of the name alone, the code's number and the instruction.
    sites: HashMap<(u32, u64, u64), Site>,
    outer: Option<Outer>,
}

impl Known {
    #[inline(always)]
    fn caller(&mut self, mut frames: Frames) -> Option<Caller> {
        let layout = frames.layout();
        while let Some(frame) = frames.next() {
            let Code { described, number, .. } = match self.codes.get(&frame.code) {
                Some(code) if code.is_of(layout, frame) => code,
                _ => self.load(layout, frame)?,
            };
            if described.owner == Owner::User || described.is_users_at_root && frames.clone().next().is_none()
            {
                return Some((frame, *number));
            } else if described.role == Role::ProcessStart {
                break;
            }
        }
        None
    }

    #[cold]
    fn load(&mut self, layout: &Layout, frame: Frame) -> Option<&Code> {
        self.make_room()?;
        self.codes_loaded += 1;
        let code = Code::load(layout, frame, self.codes_loaded)?;
        Some(self.codes.entry(frame.code).insert_entry(code).into_mut())
    }

    fn make_room(&mut self) -> Option<()> {
        let count = self.codes.len().max(self.sites.len());
        if self.codes.len() >= MOST_KNOWN {
            (self.codes, self.outer) = Default::default();
        }
        if self.sites.len() >= 4 * MOST_KNOWN {
            self.sites.clear();
        }
        tickline_core::without_forks(|| tickline_core::has_room_for(128 * count))?.then_some(())
    }

    #[cold]
    fn add_site(&mut self, layout: &Layout, (frame, number): Caller, operator: Named<'_>) -> Option<Site> {
        self.make_room()?;
        let code = self.codes.get(&frame.code).filter(|code| code.number == number)?;
        let site = site_at(operator, &code.described.file, code.line(layout, frame)).unwrap_or(operator.site);
        self.sites.insert((operator.site.to_bits(), number, frame.instruction), site);
        Some(site)
    }
}

fn site_at(operator: Named<'_>, file: &str, line: u32) -> Option<Site> {
    let key = (operator.site.to_bits(), line, file.to_owned());
    let (known, count) = registry::locked(&SITES, |sites| Some((sites.get(&key).copied(), sites.len())))?;
    if known.is_some() || operator.site.is_other() {
        return known;
    } else if count >= MAX_DYNAMIC_NAMES {
        let text =
            format!("operators have no line beyond the first {MAX_DYNAMIC_NAMES} pairs of name and line");
        tickline_core::note("lines_limited", &text);
        return None;
    }
    let site =
        Some(Site::at(operator.domain, (operator.name)(), file, line)).filter(|site| !site.is_other())?;
    registry::locked(&SITES, |sites| Some(*sites.entry(key).or_insert(site)))
}

/// An operator, with the site of its name alone.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub site: Site,
    pub domain: Domain,
    pub name: &'a dyn Fn() -> &'a [u8],
}

/// What one thread keeps.
#[derive(Default)]
pub struct Lines(Option<Box<(Walker, Known)>>);

impl Lines {
    /// The operator's site at the user's line, if there is one. `context` stands for it if it ends before
    /// Python goes on, and [`Self::end`] is then to be told.
    #[inline(never)]
    pub fn site(&mut self, operator: Named<'_>, context: Option<usize>) -> Option<Site> {
        let (walker, known) = &mut **match &mut self.0 {
            Some(kept) => kept,
            none => none.insert(Box::new((Walker::new()?, Known::default()))),
        };
        walker.walk(|frames| {
            let (layout, innermost) = (frames.layout(), frames.clone().next()?);
            let caller = match &known.outer {
                Some(outer) if outer.innermost == innermost => outer.caller,
                _ => {
                    let caller = known.caller(frames);
                    known.outer = context.map(|context| Outer { context, innermost, caller });
                    caller
                }
            }?;
            let site = known.sites.get(&(operator.site.to_bits(), caller.1, caller.0.instruction)).copied();
            site.or_else(|| known.add_site(layout, caller, operator))
        })
    }

    /// The operator with this context has ended, or with none, some operator may have.
    #[inline(always)]
    pub fn end(&mut self, context: Option<usize>) {
        if let Some((_, known)) = self.0.as_deref_mut() {
            known.outer.take_if(|outer| context.is_none_or(|context| context == outer.context));
        }
    }
}
