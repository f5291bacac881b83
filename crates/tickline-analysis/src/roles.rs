//! The role of one range. It is that of its name, except that XLA gives one name to ranges of several roles.

use foldhash::HashSet;

use crate::Error;
use crate::model::{Catalog, NameId, Ns, Role, ThreadId, Window};
use crate::sink::{Around, Begin, DeviceWork, Open, Sink};
use crate::trace::{Body, Trace};

#[derive(Default)]
pub struct Roles {
    /// The rows that have device work.
    pub streams: HashSet<ThreadId>,
}

impl Roles {
    /// For a sink that cannot wait for the end of its own replay to learn which rows have work.
    pub fn ahead(trace: &Trace) -> Result<Self, Error> {
        let (mut roles, catalog) = (Self::default(), &trace.catalog);
        if matches!(trace.body, Body::Recorded(_)) {
            // A recording's names have one role each, so it need not be read twice.
            roles.streams.extend((0..).map(ThreadId).take(catalog.threads.len()));
        } else if catalog.names.iter().any(|name| name.role == Role::Device) {
            trace.replay(Window::default(), &mut roles)?;
        }
        Ok(roles)
    }

    /// The role of a scoped range. `row` may be left out for a host's thread.
    pub fn of(&self, catalog: &Catalog, name: NameId, row: Option<ThreadId>) -> Role {
        match catalog[name].role {
            Role::Device if !row.is_some_and(|row| self.streams.contains(&row)) => Role::DeviceRange,
            _ if row.is_some_and(|row| catalog.is_annotation(name, row)) => Role::DeviceRange,
            role => role,
        }
    }
}

impl Sink for Roles {
    type Frame = ();

    fn begin(&mut self, _: Begin<'_>, _: &[Open<()>]) {}

    fn end(&mut self, _: ThreadId, _: Open<()>, _: Ns, _: Around<'_, ()>) {}

    fn device_work(&mut self, work: DeviceWork) {
        self.streams.insert(work.thread);
    }
}
