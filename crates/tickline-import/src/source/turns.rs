//! Works on a file's parts on all cores, and takes the results in the file's order.

use rayon::prelude::*;
use tickline_trace::model::{Error, cancel};

/// Two turns' results are in memory at once.
const TASKS_PER_CORE: usize = 3;
const MOST_TASKS: usize = 24;

/// While one turn's tasks are worked on, the results of the last are taken and the next are drawn.
pub fn in_turns<Task: Send, Part: Send>(
    mut tasks: impl Iterator<Item = Task> + Send,
    work: impl Fn(Task) -> Part + Sync,
    mut take: impl FnMut(Part) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let count = (TASKS_PER_CORE * rayon::current_num_threads()).min(MOST_TASKS);
    let (mut turn, mut parts) = (Vec::from_iter(tasks.by_ref().take(count)), Vec::new());
    while !(turn.is_empty() && parts.is_empty()) {
        cancel::check()?;
        let (next, made) = rayon::join(
            || parts.into_iter().try_for_each(&mut take).map(|()| tasks.by_ref().take(count).collect()),
            || turn.into_par_iter().with_max_len(1).map(&work).collect(),
        );
        (turn, parts) = (next?, made);
    }
    Ok(())
}
