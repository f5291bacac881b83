//! Credits device time to the host ranges that are open as its launch begins, whatever the source.

use std::ops::Range;

use super::Stack;
use crate::model::{Catalog, Kind, Name, NameId, Ns, Role};

/// Kineto's name and category for the flow from a launch to its work.
const LAUNCH_FLOW: &str = "ac2g";
pub const NO_LAUNCH: &str = "device records with no launch in the trace belong to no host range";

/// What a range gets of the launches inside it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    Nothing,
    Inclusive,
    /// The innermost such range has launched the work itself.
    Own,
}

impl Claim {
    fn of(name: &Name) -> Self {
        match name.role {
            // The profiler's own records, such as a wait for a buffer, launch nothing.
            _ if name.facts.kind == Kind::Overhead => Self::Nothing,
            Role::Host => Self::Own,
            Role::Runtime | Role::Wrapper => Self::Inclusive,
            Role::Device | Role::DeviceRange => Self::Nothing,
        }
    }
}

/// The claim of each name.
pub struct Claims(Vec<Claim>);

impl Claims {
    pub fn new(catalog: &Catalog) -> Self {
        Self(catalog.names.iter().map(Claim::of).collect())
    }

    /// Credits the work of the call with `key`, which has just begun on `stack`, and gives its operator.
    pub fn credit<Frame>(&self, stack: &mut Stack<Frame>, key: u64, device_ns: Ns) -> Option<NameId> {
        let claim = |name: NameId| self.0[name.0 as usize];
        stack.launch(device_ns, |name| claim(name) != Claim::Nothing, |name| claim(name) == Claim::Own);
        // Where a flow tells the launch, the call is the operator itself.
        if let Some(operator) = stack.innermost_operator() {
            operator.self_device_ns += device_ns;
            return Some(operator.name);
        }
        if let Some(call) = stack.innermost(key) {
            call.self_device_ns += device_ns;
        }
        None
    }
}

/// The part of some work that lies in `window`.
pub fn cut(work: Range<Ns>, window: &Range<Ns>) -> Option<Range<Ns>> {
    let is_inside = work.start < window.end && (work.end > window.start || work.start >= window.start);
    (is_inside && !window.is_empty()).then(|| work.start.max(window.start)..work.end.min(window.end))
}

/// The name of the flows from launches to their work, which is added if it is new.
pub fn launch_flow_name(catalog: &mut Catalog) -> NameId {
    let known =
        catalog.names.iter().position(|name| name.name == LAUNCH_FLOW && name.category == LAUNCH_FLOW);
    NameId(known.unwrap_or_else(|| {
        catalog.names.push(Name {
            name: LAUNCH_FLOW.into(),
            category: LAUNCH_FLOW.into(),
            ..Name::default()
        });
        catalog.names.len() - 1
    }) as u32)
}
