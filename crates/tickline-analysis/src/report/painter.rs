//! Fills a [`Grid`] as a trace replays. Time that stays in one cell of one thread costs an addition.

use std::ops::Range;

use tickline_trace::Trace;
use tickline_trace::model::{NameId, Ns, ThreadId};

use super::grid::{Grid, Outline};

/// 36 years. A damaged file can hold any time, and a cell's end must not overflow.
const LATEST: Ns = 1 << 60;

pub struct Painter {
    grid: Grid,
    origin: Ns,
    /// The thread and the end, on the trace's axis, of the cell that is being painted.
    thread: ThreadId,
    cell_end: Ns,
    /// What has been painted in it, on the grid's axis.
    painted_from: Ns,
    painted_to: Ns,
    /// By name, the time in that cell, and the names that have some.
    held: Vec<Ns>,
    holders: Vec<u32>,
}

impl Painter {
    /// For so many `names`, in cells that are at least half of `finest` wide.
    pub fn new(trace: &Trace, names: usize, finest: Ns) -> Self {
        Self {
            grid: Grid::new(&trace.label, &trace.catalog.threads, finest),
            origin: trace.origin,
            thread: ThreadId(0),
            cell_end: Ns::MIN,
            painted_from: 0,
            painted_to: 0,
            held: vec![0; names],
            holders: Vec::new(),
        }
    }

    pub fn make_room_for(&mut self, names: usize) {
        self.held.resize(names, 0);
    }

    /// `name` was the thread's innermost range for `time`. Each thread's times come in order.
    #[inline(always)]
    pub fn paint(&mut self, thread: ThreadId, name: NameId, time: Range<Ns>) {
        if thread == self.thread && time.end <= self.cell_end {
            self.hold(name, time.end - time.start);
            self.painted_to = time.end - self.origin;
        } else {
            self.paint_elsewhere(thread, name, time);
        }
    }

    #[inline(always)]
    fn hold(&mut self, name: NameId, time: Ns) {
        let held = &mut self.held[name.0 as usize];
        if *held == 0 && time > 0 {
            self.holders.push(name.0);
        }
        *held += time;
    }

    #[inline(never)]
    fn paint_elsewhere(&mut self, thread: ThreadId, name: NameId, time: Range<Ns>) {
        let Some(mut time) = self.enter(time) else { return };
        let mut cell = self.grid.cell_at(time.start);
        while cell.end < time.end {
            self.grid.fill(thread.0 as usize, time.start, vec![(name.0, cell.end - time.start)]);
            (time.start, cell) = (cell.end, self.grid.cell_at(cell.end));
        }
        (self.thread, self.cell_end) = (thread, self.origin.saturating_add(cell.end));
        (self.painted_from, self.painted_to) = (time.start, time.end);
        self.hold(name, time.end - time.start);
    }

    /// Leaves the current cell, makes room for `time` and gives it on the grid's axis, unless it is empty.
    fn enter(&mut self, time: Range<Ns>) -> Option<Range<Ns>> {
        let on_grid = |time: Ns| time.saturating_sub(self.origin).clamp(0, LATEST);
        let time = Some(on_grid(time.start)..on_grid(time.end)).filter(|time| !time.is_empty())?;
        self.leave_cell();
        self.grid.cover(&time);
        Some(time)
    }

    fn leave_cell(&mut self) {
        self.cell_end = Ns::MIN;
        if !self.holders.is_empty() {
            let take = |name| (name, std::mem::take(&mut self.held[name as usize]));
            self.grid.fill(
                self.thread.0 as usize,
                self.painted_from,
                self.holders.drain(..).map(take).collect(),
            );
            self.grid.cover(&(self.painted_from..self.painted_to));
        }
    }

    /// Whether a range this long is worth an outline.
    #[inline(always)]
    pub fn is_visible(&self, duration: Ns) -> bool {
        duration >= self.grid.shortest_outline()
    }

    #[inline(never)]
    pub fn outline(&mut self, thread: ThreadId, name: NameId, level: usize, time: Range<Ns>) {
        if let Some(time) = self.enter(time) {
            self.grid.outline(thread.0 as usize, Outline { name: name.0, level, time });
        }
    }

    pub fn finish(mut self) -> Grid {
        self.leave_cell();
        self.grid
    }
}
