//! Finds the threads and processes that the program starts.
//!
//! Ids are given out in order, so most rounds read one number to learn that nothing is new.

use foldhash::HashSet;

use crate::os::proc::{self, NewestId, Stat, Status};

/// With more new ids than this, a listing is cheaper than trying each.
const MOST_TRIED: u32 = 256;
/// Where the newest id is not told, everything is listed this often.
const LISTING_PERIOD_US: u64 = 50_000;

pub struct Newcomer {
    pub tid: u32,
    pub status: Status,
}

pub struct Family {
    members: HashSet<u32>,
    /// The processes of the last listing that are none of the program's.
    strangers: HashSet<u32>,
    newest: NewestId,
    tried_up_to: Option<u32>,
    /// Ids that were given out, but were not to be seen yet.
    unseen: Vec<u32>,
    searched_us: Option<u64>,
    heritage: Option<String>,
    /// The processes that an orphan may be handed to.
    adopters: Vec<u32>,
}

impl Family {
    pub fn new(root: u32, heritage: Option<String>) -> Self {
        let parent = |&pid: &u32| Some(Stat::of(pid)?.parent).filter(|&parent| parent != 0);
        Self {
            members: HashSet::from_iter([root]),
            strangers: HashSet::default(),
            newest: NewestId::new(),
            tried_up_to: None,
            unseen: Vec::new(),
            searched_us: None,
            heritage,
            adopters: std::iter::successors(Some(std::process::id()), parent).skip(1).chain([1]).collect(),
        }
    }

    pub fn forget(&mut self, pid: u32) {
        self.members.remove(&pid);
    }

    /// The threads for which `is_known(pid, tid)` is false, and the time of the last search that missed them.
    pub fn search(
        &mut self,
        now_us: u64,
        is_known: impl Fn(u32, u32) -> bool,
    ) -> (Vec<Newcomer>, Option<u64>) {
        let newest = self.newest.read();
        let is_early = self.searched_us.is_some_and(|searched| now_us < searched + LISTING_PERIOD_US);
        let mut found = match (std::mem::replace(&mut self.tried_up_to, newest), newest) {
            (Some(tried), Some(newest)) if newest.wrapping_sub(tried) <= MOST_TRIED => {
                self.try_ids(tried + 1..=newest)
            }
            (_, None) if is_early => return (Vec::new(), None),
            _ => self.list(&is_known),
        };
        found.retain(|new| !is_known(new.status.pid, new.tid));
        (found, self.searched_us.replace(now_us))
    }

    fn try_ids(&mut self, fresh: impl Iterator<Item = u32>) -> Vec<Newcomer> {
        let again = std::mem::take(&mut self.unseen).into_iter().map(|tid| (tid, false));
        let mut found = Vec::new();
        for (tid, is_fresh) in again.chain(fresh.map(|tid| (tid, true))) {
            self.strangers.remove(&tid);
            match Status::of(tid) {
                Some(status) if self.admit(status) => found.push(Newcomer { tid, status }),
                Some(_) => {}
                None => self.unseen.extend(is_fresh.then_some(tid)),
            }
        }
        found
    }

    fn list(&mut self, is_known: impl Fn(u32, u32) -> bool) -> Vec<Newcomer> {
        let all: HashSet<u32> = proc::all_processes().into_iter().collect();
        self.strangers.retain(|pid| all.contains(pid));
        let unknown = all.iter().filter(|pid| !self.members.contains(pid) && !self.strangers.contains(pid));
        let status = |&pid: &u32| Some(Status { pid, parent: Stat::of(pid)?.parent, own_tid: pid });
        let mut others: Vec<Status> = unknown.filter_map(status).collect();
        // Ids wrap around, so a child may come before its parent.
        while others.extract_if(.., |status| self.admit(*status)).count() > 0 {}
        self.strangers.extend(others.iter().map(|status| status.pid));
        let threads =
            self.members.iter().flat_map(|&pid| proc::threads_of(pid).into_iter().map(move |tid| (pid, tid)));
        let new = threads.filter(|&(pid, tid)| !is_known(pid, tid));
        new.filter_map(|(_, tid)| Some(Newcomer { tid, status: Status::of(tid)? })).collect()
    }

    /// Those that were in our job before the program are ours, or the rest of a pipeline, whose parent is the shell.
    fn is_new_in_job(&self, pid: u32) -> bool {
        // This process leads its group when a shell with job control has started it.
        let is_our_orphan =
            |stat: Stat| stat.group == std::process::id() && self.adopters.first() != Some(&stat.parent);
        self.searched_us.is_some() && Stat::of(pid).is_some_and(is_our_orphan)
    }

    /// Whether the process is one of the program's.
    fn admit(&mut self, Status { pid, parent, .. }: Status) -> bool {
        let is_heir = |heritage| {
            self.adopters.contains(&parent)
                && (proc::environment_of(pid).contains(heritage) || self.is_new_in_job(pid))
        };
        let belongs = self.members.contains(&pid)
            || pid != std::process::id()
                && (self.members.contains(&parent) || self.heritage.as_ref().is_some_and(is_heir));
        self.members.extend(belongs.then_some(pid));
        belongs
    }
}
