//! Works on a file's parts on all cores, and takes the results in the file's order.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use rayon::Scope;
use tickline_trace::model::{Error, cancel, locked};

/// So many results may be in memory at once.
const TASKS_PER_CORE: usize = 4;
const MOST_TASKS: usize = 32;

struct Line<Tasks, Work, Take, Part> {
    /// Each with its place.
    tasks: Mutex<Tasks>,
    work: Work,
    take: Mutex<Take>,
    queue: Mutex<Queue<Part>>,
}

struct Queue<Part> {
    done: BTreeMap<usize, Part>,
    /// The place whose turn it is. It moves on only once that part is taken, so one core takes at a time.
    next: usize,
    outcome: Result<(), Error>,
}

impl<Part> Queue<Part> {
    fn due(&mut self) -> Option<Part> {
        self.done.remove(&self.next)
    }
}

impl<Task, Tasks, Work, Take, Part: Send> Line<Tasks, Work, Take, Part>
where
    Tasks: Iterator<Item = (usize, Task)> + Send,
    Work: Fn(Task) -> Part + Sync,
    Take: FnMut(Part) -> Result<(), Error> + Send,
{
    /// Does one task and takes the parts that are due. Each of those makes room for another task, so no core waits.
    fn step<'a>(&'a self, scope: &Scope<'a>) {
        let Some((place, task)) = locked(&self.tasks).next() else { return };
        let part = (self.work)(task);
        let mut queue = locked(&self.queue);
        queue.done.insert(place, part);
        while let Some(part) = queue.due() {
            drop(queue);
            let outcome = cancel::check().and_then(|()| locked(&self.take)(part));
            queue = locked(&self.queue);
            if outcome.is_err() {
                return queue.outcome = outcome;
            }
            queue.next += 1;
            scope.spawn(|scope| self.step(scope));
        }
    }
}

/// Stops at the first part that cannot be taken.
pub fn in_turns<Task, Part: Send>(
    tasks: impl Iterator<Item = Task> + Send,
    work: impl Fn(Task) -> Part + Sync,
    take: impl FnMut(Part) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let queue = Mutex::new(Queue { done: BTreeMap::new(), next: 0, outcome: Ok(()) });
    let line = Line { tasks: Mutex::new(tasks.fuse().enumerate()), work, take: Mutex::new(take), queue };
    let count = (TASKS_PER_CORE * rayon::current_num_threads()).min(MOST_TASKS);
    rayon::scope(|scope| (0..count).for_each(|_| scope.spawn(|scope| line.step(scope))));
    line.queue.into_inner().unwrap_or_else(PoisonError::into_inner).outcome
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn parts_are_taken_in_order_with_few_drawn_ahead_until_one_fails() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(5).build().unwrap();
        let (drawn, mut taken) = (AtomicUsize::new(0), 0);
        let tasks = (0..5000).inspect(|_| _ = drawn.fetch_add(1, Ordering::SeqCst));
        let work = |task: usize| {
            (0..task % 3).for_each(|_| std::thread::yield_now());
            task
        };
        let take = |part| {
            assert!(part == taken && drawn.load(Ordering::SeqCst) <= taken + 5 * TASKS_PER_CORE);
            taken += 1;
            if part == 3000 { Err(Error::Cancelled) } else { Ok(()) }
        };
        assert!(matches!(pool.install(|| in_turns(tasks, work, take)), Err(Error::Cancelled)));
        assert_eq!(taken, 3001);
    }
}
