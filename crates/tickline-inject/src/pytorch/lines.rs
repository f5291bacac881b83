//! Gives an operator a site of its own for each line of the user's code that calls it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use foldhash::HashMap;
use tickline::Domain;
use tickline_core::{MAX_DYNAMIC_NAMES, Site};
use tickline_cpython::layout::Layout;

use super::codes::{Codes, Recent, has_room_for};
use super::frames::{Frame, Walker};
use crate::registry;

/// A thread starts afresh when it knows this many.
const MOST_CALLS: usize = 1 << 16;

/// By the site of the name alone, the line and the file.
static SITES: Mutex<BTreeMap<(u32, u32, String), Site>> = Mutex::new(BTreeMap::new());

fn site_at(operator: &Named<'_>, file: &str, line: u32) -> Option<Site> {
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
        Some(Site::at(*operator.domain, (operator.name)(), file, line)).filter(|site| !site.is_other())?;
    registry::locked(&SITES, |sites| Some(*sites.entry(key).or_insert(site)))
}

/// An operator, with the site of its name alone.
pub struct Named<'a> {
    pub site: Site,
    pub domain: &'a Domain,
    pub name: &'a dyn Fn() -> &'a [u8],
}

/// The site of the name alone, the number of the user's code and its instruction.
type Call = (u32, u32, u64);

/// An operator that has not ended, so that its frames stand still. Those inside it have the same caller,
/// unless Python has run in between.
struct Outer {
    context: usize,
    place: u64,
    caller: Option<(Frame, u32)>,
}

struct Known {
    codes: Codes,
    recent: Recent<(Call, Option<Site>)>,
    sites: HashMap<Call, Site>,
    outer: Option<Outer>,
}

impl Known {
    #[cold]
    fn recall(&mut self, layout: &Layout, frame: Frame, call: Call, operator: &Named<'_>) -> Option<Site> {
        if let Some(&site) = self.sites.get(&call) {
            return Some(site);
        } else if self.sites.len() >= MOST_CALLS {
            self.sites.clear();
        }
        has_room_for(self.sites.len()).then_some(())?;
        let (file, line) = self.codes.location(layout, frame)?;
        Some(*self.sites.entry(call).or_insert(site_at(operator, file, line).unwrap_or(operator.site)))
    }
}

/// What one thread keeps.
#[derive(Default)]
pub struct Lines(Option<Box<(Walker, Known)>>);

impl Lines {
    /// The operator's site at the user's line, if there is one. `context` stands for it if it ends before
    /// Python goes on, and [`Self::end`] is then to be told.
    #[inline(never)]
    pub fn site(&mut self, operator: &Named<'_>, context: Option<usize>) -> Option<Site> {
        let (walker, known) = &mut **match &mut self.0 {
            Some(kept) => kept,
            none => none.insert(Self::begin()?),
        };
        walker.walk(|frames| {
            let (layout, place) = (frames.layout(), frames.place());
            let (frame, number) = match &known.outer {
                Some(outer) if outer.place == place => outer.caller,
                _ => {
                    let caller = known.codes.users(frames);
                    known.outer = context.map(|context| Outer { context, place, caller });
                    caller
                }
            }?;
            let call = (operator.site.to_bits(), number, frame.instruction(layout));
            let key = call.2 ^ u64::from(call.0) << 20 ^ frame.code << 8;
            if known.recent.at(key).0 != call {
                *known.recent.at(key) = (call, Some(known.recall(layout, frame, call, operator)?));
            }
            known.recent.at(key).1
        })
    }

    #[cold]
    fn begin() -> Option<Box<(Walker, Known)>> {
        let known =
            Known { codes: Codes::new()?, recent: Recent::new()?, sites: HashMap::default(), outer: None };
        Some(Box::new((Walker::new()?, known)))
    }

    /// The operator with this context has ended, or with none, some operator may have.
    #[inline(always)]
    pub fn end(&mut self, context: Option<usize>) {
        if let Some((_, known)) = self.0.as_deref_mut() {
            known.outer.take_if(|outer| context.is_none_or(|context| context == outer.context));
        }
    }
}
