//! Sends ranges and marks to the vendors' profilers that are attached to the process, and ranges to its hook.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr;
use std::rc::Rc;

use once_cell::race::OnceBox;
use tickline_device::markers::{self, Domain, Message, Tool};
use tickline_format::color;
use tickline_format::record::{self, Record, Value};

use super::hook::{Hook, Side};
use crate::os::warnings;
use crate::recorder::control;
use crate::recorder::names::Site;

pub type Domains = BTreeMap<String, &'static Domain>;

pub fn tools() -> &'static [Box<dyn Tool>] {
    // Threads race to fill this instead of waiting, because one of them may hold the loader's lock.
    static TOOLS: OnceBox<Vec<Box<dyn Tool>>> = OnceBox::new();
    TOOLS.get_or_init(|| {
        let usable = |tool: Result<_, markers::Unusable>| {
            tool.map_err(|error| warnings::warn(&error.to_string())).ok()
        };
        Box::new(markers::attach().filter_map(usable).collect())
    })
}

pub fn is_heard() -> bool {
    !tools().is_empty() || Hook::current().is_some()
}

#[derive(Clone)]
struct Label {
    text: Rc<CStr>,
    domain: &'static Domain,
    color: u32,
    /// The one that there was when the range began.
    hook: Option<&'static Hook>,
}

impl Label {
    fn of(site: Site) -> Self {
        let site = super::describe(site);
        let new_domain =
            |name: &String| &*Box::leak(Box::new(Domain::new(c_text(name.clone().into_bytes()))));
        let domain = *control::lock().observers.domains.entry(site.domain).or_insert_with_key(new_domain);
        let color = site.color.unwrap_or_else(|| color::of_name(&site.name));
        Self { text: c_text(site.name).into(), domain, color, hook: None }
    }

    fn tell(&self, side: Side) {
        self.hook.inspect(|hook| hook.tell(side, &self.text, self.domain.name()));
    }

    fn message(&self) -> Message<'_> {
        Message { text: &self.text, domain: self.domain, color: self.color }
    }
}

fn c_text(mut bytes: Vec<u8>) -> CString {
    bytes.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = b' ');
    CString::new(bytes).unwrap_or_default()
}

/// The formatted name in a record of arguments.
fn formatted(args: &[u64]) -> Option<Vec<u8>> {
    let Record::Args { mut args, .. } = record::all(args).next()? else { return None };
    match args.next()? {
        (key, Value::Text(text)) if key == b"label" => Some(text),
        _ => None,
    }
}

/// What a thread has sent.
pub struct Stack {
    labels: BTreeMap<u32, Label>,
    open: Vec<(u64, Label)>,
}

impl Stack {
    pub const fn new() -> Self {
        Self { labels: BTreeMap::new(), open: Vec::new() }
    }

    /// `None` if nobody listens. A timeline has room for the formatted name; the colour is the template's.
    fn label(&mut self, site: Site, args: &[u64]) -> Option<Label> {
        is_heard().then_some(())?;
        let label = self.labels.entry(site.0).or_insert_with(|| Label::of(site));
        let text = formatted(args).map_or_else(|| label.text.clone(), |text| c_text(text).into());
        Some(Label { text, hook: Hook::current(), ..*label })
    }

    pub fn mark(&mut self, site: Site, args: &[u64]) {
        if let Some(label) = self.label(site, args) {
            tools().iter().for_each(|tool| tool.mark(label.message()));
        }
    }

    pub fn push(&mut self, token: u64, site: Site, args: &[u64]) {
        if let Some(label) = self.label(site, args) {
            tools().iter().for_each(|tool| tool.push(label.message()));
            label.tell(Side::Begin);
            self.open.push((token, label));
        }
    }

    /// A tool can end only its innermost range, so ranges that outlive this one are ended and begun again.
    pub fn pop(&mut self, token: u64) {
        let Ok(index) = self.open.binary_search_by_key(&token, |&(open, _)| open) else { return };
        let (_, ended) = self.open.remove(index);
        for tool in tools() {
            let labels = self.open[index..].iter().map(|(_, label)| label);
            let inner = labels.filter(|label| !tool.has_domains() || ptr::eq(label.domain, ended.domain));
            inner.clone().chain([&ended]).for_each(|label| tool.pop(label.domain));
            inner.for_each(|label| tool.push(label.message()));
        }
        if ended.hook.is_some() {
            let inner = self.open[index..].iter().map(|(_, label)| label);
            inner.clone().rev().chain([&ended]).for_each(|label| label.tell(Side::End));
            inner.for_each(|label| label.tell(Side::Begin));
        }
    }

    pub fn start(&mut self, site: Site, args: &[u64]) -> Option<Span> {
        let label = self.label(site, args)?;
        Some(Span {
            domain: label.domain,
            ids: tools().iter().map(|tool| tool.start(label.message())).collect(),
        })
    }
}

/// A start/end range, with each tool's id for it.
pub struct Span {
    domain: &'static Domain,
    ids: Vec<u64>,
}

impl Span {
    pub fn end(self) {
        tools().iter().zip(self.ids).for_each(|(tool, id)| tool.end(self.domain, id));
    }
}
