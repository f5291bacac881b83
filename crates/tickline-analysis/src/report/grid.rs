//! The overview timeline: for each thread or stream, what ran in each cell of time.
//!
//! Cells are a power of two wide, counted from the trace's start, so any two grids can be made to agree by
//! joining neighbours. That is also how a grid stays small as it grows.

use std::cmp::Reverse;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::wording::duration;
use tickline_trace::model::{Ns, Thread, seconds};

use super::contents::SizeBudget;

const MOST_CELLS_ACROSS: Ns = 4096;
/// How many cells and outlines a grid may hold while it grows, and how many go to the page.
const MOST_KEPT: usize = 1 << 17;
const MOST_SHOWN: usize = 48_000;
const MOST_LANES: usize = 256;
/// How many names a cell keeps, and how many go to the page. The rest of its time has no name.
const NAMES_KEPT: usize = 8;
const NAMES_SHOWN: usize = 4;
/// The width, in cells, of the narrowest outline.
const OUTLINE_CELLS: Ns = 4;

#[derive(Clone)]
struct Cell {
    index: Ns,
    busy: Ns,
    /// Names with their self time, longest first.
    names: Vec<(u32, Ns)>,
}

impl Cell {
    fn absorb(&mut self, other: &mut Self) {
        self.busy += other.busy;
        for (name, time) in other.names.drain(..) {
            match self.names.iter_mut().find(|known| known.0 == name) {
                Some(known) => known.1 += time,
                None => self.names.push((name, time)),
            }
        }
        keep_longest(&mut self.names);
    }
}

fn keep_longest(names: &mut Vec<(u32, Ns)>) {
    if names.len() > NAMES_KEPT {
        names.select_nth_unstable_by_key(NAMES_KEPT, |&(_, time)| Reverse(time));
        names.truncate(NAMES_KEPT);
    }
    names.sort_by_key(|&(_, time)| Reverse(time));
    names.shrink_to_fit();
}

/// A range with others inside it.
#[derive(Clone)]
pub struct Outline {
    pub name: u32,
    pub level: usize,
    pub time: Range<Ns>,
}

#[derive(Clone)]
struct Track {
    heading: Heading,
    busy: Ns,
    /// In order, and only those in which something ran.
    cells: Vec<Cell>,
    outlines: Vec<Outline>,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Heading {
    trace: String,
    process: String,
    title: String,
    is_device: bool,
}

/// Its times count from the trace's start, and none is negative.
#[derive(Clone, Default)]
pub struct Grid {
    /// The logarithm of a cell's width.
    shift: u32,
    span: Option<Range<Ns>>,
    lanes: Vec<Track>,
    /// How many cells and outlines the lanes hold.
    size: usize,
    lanes_left_out: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Timeline {
    /// Where the first cell starts.
    start_s: f64,
    cell_s: f64,
    /// From the first range to the last.
    span_s: [f64; 2],
    lanes: Vec<ShownLane>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Lane")]
struct ShownLane {
    #[serde(flatten)]
    heading: Heading,
    busy_s: f64,
    /// Each is its index, how many percent of it were busy, and then names with their percent of that.
    cells: Vec<Vec<Ns>>,
    /// Each is a name, a level, a start and an end.
    outlines: Vec<(u32, usize, f64, f64)>,
}

/// What tells a thread from one with the same title in its trace.
pub fn process_of(thread: &Thread) -> String {
    format!("{} {}", thread.process_name, thread.pid).trim().into()
}

impl Timeline {
    pub fn lane_count(&self) -> usize {
        self.lanes.len()
    }
}

impl Grid {
    /// A lane for each of a trace's threads.
    pub fn new(trace: &str, threads: &[Thread], finest: Ns) -> Self {
        let lane = |thread: &Thread| {
            let (title, is_device) = (thread.title(), thread.stream.is_some());
            let heading = Heading { trace: trace.into(), process: process_of(thread), title, is_device };
            Track { heading, busy: 0, cells: Vec::new(), outlines: Vec::new() }
        };
        Self {
            lanes: threads.iter().map(lane).collect(),
            shift: finest.clamp(1, 1 << 40).ilog2(),
            ..Self::default()
        }
    }

    /// The cell that `time` lies in.
    pub fn cell_at(&self, time: Ns) -> Range<Ns> {
        let start = time >> self.shift << self.shift;
        start..start + (1 << self.shift)
    }

    #[inline(always)]
    pub fn shortest_outline(&self) -> Ns {
        OUTLINE_CELLS << self.shift
    }

    /// Makes room for `time`, which may widen the cells.
    pub fn cover(&mut self, time: &Range<Ns>) {
        let span = self.span.get_or_insert(time.clone());
        *span = span.start.min(time.start)..span.end.max(time.end);
        self.fit(MOST_KEPT);
    }

    /// Adds self times that all lie in the cell at `time`, which is no earlier than the lane's last.
    pub fn fill(&mut self, lane: usize, time: Ns, mut names: Vec<(u32, Ns)>) {
        let (lane, busy) = (&mut self.lanes[lane], names.iter().map(|&(_, time)| time).sum());
        keep_longest(&mut names);
        let mut cell = Cell { index: time >> self.shift, busy, names };
        lane.busy += busy;
        match lane.cells.last_mut() {
            Some(last) if last.index == cell.index => last.absorb(&mut cell),
            _ => {
                lane.cells.push(cell);
                self.size += 1;
            }
        }
    }

    pub fn outline(&mut self, lane: usize, outline: Outline) {
        self.lanes[lane].outlines.push(outline);
        self.size += 1;
    }

    fn fit(&mut self, most: usize) {
        let length = self.span.as_ref().map_or(0, |span| span.end - span.start);
        // However wide its cells, a lane may lie across two.
        while length >> self.shift >= MOST_CELLS_ACROSS
            || (self.size > most + 2 * self.lanes.len() && length >> self.shift > 0)
        {
            self.widen(self.shift + 1);
        }
    }

    fn widen(&mut self, shift: u32) {
        let by = shift - std::mem::replace(&mut self.shift, shift);
        let shortest = self.shortest_outline();
        for lane in &mut self.lanes {
            lane.cells.iter_mut().for_each(|cell| cell.index >>= by);
            lane.cells.dedup_by(|next, kept| (next.index == kept.index).then(|| kept.absorb(next)).is_some());
            lane.cells.shrink_to_fit();
            lane.outlines.retain(|outline| outline.time.end - outline.time.start >= shortest);
        }
        self.measure();
    }

    fn measure(&mut self) {
        self.size = self.lanes.iter().map(|lane| lane.cells.len() + lane.outlines.len()).sum();
    }

    /// Says for each lane what counts as busy, where that is not all that was painted.
    pub fn weigh(&mut self, weights: impl Iterator<Item = Ns>) {
        self.lanes.iter_mut().zip(weights).for_each(|(lane, weight)| lane.busy = weight);
    }

    /// Lets go of the lanes in which nothing ran, and of the least busy ones past the limit.
    pub fn trim(&mut self) {
        self.lanes.retain(|lane| !lane.cells.is_empty() || !lane.outlines.is_empty());
        self.keep_busiest(MOST_LANES);
    }

    fn keep_busiest(&mut self, most: usize) {
        let mut lanes: Vec<_> = std::mem::take(&mut self.lanes).into_iter().enumerate().collect();
        lanes.sort_by_key(|(_, lane)| Reverse(lane.busy));
        self.lanes_left_out += lanes.len().saturating_sub(most);
        lanes.truncate(most);
        lanes.sort_by_key(|&(order, _)| order);
        self.lanes = lanes.into_iter().map(|(_, lane)| lane).collect();
        self.measure();
    }

    pub fn merge(&mut self, mut other: Self, renumbered: &[u32]) {
        let shift = self.shift.max(other.shift);
        for grid in [&mut *self, &mut other].into_iter().filter(|grid| grid.shift < shift) {
            grid.widen(shift);
        }
        for lane in &mut other.lanes {
            let in_cells = lane.cells.iter_mut().flat_map(|cell| &mut cell.names).map(|(name, _)| name);
            let names = in_cells.chain(lane.outlines.iter_mut().map(|outline| &mut outline.name));
            names.for_each(|name| *name = renumbered[*name as usize]);
        }
        self.lanes.extend(other.lanes);
        self.lanes_left_out += other.lanes_left_out;
        self.keep_busiest(MOST_LANES);
        other.span.iter().for_each(|span| self.cover(span));
    }

    pub fn timeline(&self, budget: &mut SizeBudget) -> Option<Timeline> {
        let most = [MOST_LANES, MOST_SHOWN].map(|most| budget.limits.of(most));
        let (timeline, left_out) = self.shown(most, |name| budget.name(name))?;
        budget.coarsened.push(format!(
            "The timeline sums ranges into cells of {}, each with its {NAMES_SHOWN} busiest names.",
            duration(timeline.cell_s)
        ));
        let shown = timeline.lane_count();
        budget.note_cut(shown, shown + left_out, "threads and streams", "busiest");
        Some(timeline)
    }

    /// With so many lanes and cells at most, and the number of lanes left out. `place_of` finds a name in the report.
    pub fn shown(
        &self,
        [lanes, cells]: [usize; 2],
        mut place_of: impl FnMut(u32) -> u32,
    ) -> Option<(Timeline, usize)> {
        let (span, mut grid) = (self.span.as_ref()?, self.clone());
        grid.keep_busiest(lanes);
        grid.fit(cells);
        let (first, width) = (span.start >> grid.shift, 1 << grid.shift);
        let percent = |part: Ns, whole: Ns| (100.0 * part as f64 / whole as f64).round() as Ns;
        let mut show = |lane: Track| {
            let cell = |cell: &Cell| {
                let mut numbers = vec![cell.index - first, percent(cell.busy, width).max(1)];
                for &(name, time) in cell.names.iter().take(NAMES_SHOWN) {
                    if let share @ 1.. = percent(time, cell.busy) {
                        numbers.extend([place_of(name).into(), share]);
                    }
                }
                numbers
            };
            let cells = lane.cells.iter().map(cell).collect();
            let outline = |Outline { name, level, time }| {
                (place_of(name), level, seconds(time.start), seconds(time.end))
            };
            let outlines = lane.outlines.into_iter().map(outline).collect();
            ShownLane { heading: lane.heading, busy_s: seconds(lane.busy), cells, outlines }
        };
        let timeline = Timeline {
            start_s: seconds(first * width),
            cell_s: seconds(width),
            span_s: [span.start, span.end].map(seconds),
            lanes: grid.lanes.into_iter().map(&mut show).collect(),
        };
        Some((timeline, grid.lanes_left_out))
    }
}
