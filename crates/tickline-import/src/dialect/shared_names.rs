//! XLA and Ascend give one name to a kernel, its launch and its operation. Their times must not be added up.

use std::sync::Arc;

use tickline_trace::model::{Interner, Name, NameId, Role, intern};

/// The roles that the ranges of a name have.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    is_work: bool,
    on_host: Option<Role>,
    is_derived: bool,
}

impl Uses {
    #[inline]
    pub fn add(&mut self, role: Role) {
        match role {
            Role::Device => self.is_work = true,
            Role::DeviceRange => self.is_derived = true,
            // A call that once launches nothing is still a call.
            _ => self.on_host = self.on_host.max(Some(role)),
        }
    }

    /// The role that keeps the name as it is.
    fn first(self) -> Option<Role> {
        self.is_work.then_some(Role::Device).or(self.on_host).or(self.is_derived.then_some(Role::DeviceRange))
    }
}

/// Gives each name one role, and a category of its own to each further one. If there are any, this gives the new
/// name for each old one: on the host's rows, and on a device's derived rows.
pub fn set_apart(names: &mut Vec<Name>, uses: &[Uses]) -> Option<[Arc<[NameId]>; 2]> {
    names.iter_mut().zip(uses).for_each(|(name, uses)| name.role = uses.first().unwrap_or(name.role));
    let others = |uses: &Uses| {
        [uses.on_host, uses.is_derived.then_some(Role::DeviceRange)]
            .map(|role| role.filter(|_| role != uses.first()))
    };
    uses.iter().find(|uses| others(uses) != [None; 2])?;
    let mut known: Interner<_> =
        names.iter().map(|name| ((name.name.clone(), name.category.clone()), ())).collect();
    Some([(0, "host"), (1, "derived")].map(|(place, word)| {
        let renamed = |(old, uses): (usize, &Uses)| {
            let Some(role) = others(uses)[place] else { return NameId(old as u32) };
            let (name, mut category) = (names[old].name.clone(), word.to_owned());
            // The file may have that category too, with yet another role.
            while known.contains_key(&(name.clone(), category.clone())) {
                category += "'";
            }
            names.push(Name { name: name.clone(), category: category.clone(), role, ..Name::default() });
            NameId(intern(&mut known, (name, category), || ()))
        };
        uses.iter().enumerate().map(renamed).collect()
    }))
}
