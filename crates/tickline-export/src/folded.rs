//! Folded stacks for flame graphs: a line `outer;inner 1200` for each stack, with its self time in ns.
//!
//! Sampled calls lie under the ranges, and share out their self time.

use tickline_analysis::calls::{self, Division, SampledCalls};
use tickline_analysis::common::call_stacks::{CallStacks, SIDE_BY_SIDE};
use tickline_analysis::summary::Summary;
use tickline_import::Inputs;
use tickline_trace::model::health::Health;
use tickline_trace::model::samples::Sample;
use tickline_trace::model::sink::{Around, AsyncRange, Begin, Open, Sink};
use tickline_trace::model::{Catalog, Interner, NameId, Needs, Ns, Role, ThreadId, Total, Window, intern};

use super::size_filter::{Item, SizeFilter};
use super::{ExportError, Out, role_name, summary_of};

/// The frame that stands for the stacks that did not fit, so that every parent keeps its width.
const LEFT_OUT: &str = "(left out)";
const ROOT: u32 = 0;
/// What the name of a sampled frame begins with.
const SAMPLED: char = '~';
const NEEDS: Needs = Needs { samples: true, ..Needs::NONE };
/// Each line spells out its whole stack, so without a limit the file would grow with the square of the depth.
const MOST_CALLERS: u32 = 512;

pub struct Stacks {
    frames: Interner<String>,
    /// The self time by parent and frame. A parent comes before its children, and the root is its own.
    nodes: Interner<(u32, u32), Ns>,
    health: Health,
}

#[derive(Clone, Copy, PartialEq)]
struct Path {
    node: u32,
    role: Role,
    /// The node that the ranges inside it go under.
    caller: u32,
    depth: u32,
}

/// One trace's way into the stacks.
struct Paths<'a> {
    stacks: &'a mut Stacks,
    catalog: &'a Catalog,
    /// By name.
    frames: Vec<u32>,
}

struct Collector<'a> {
    paths: Paths<'a>,
    open: CallStacks<Path>,
    calls: calls::Collector<'a>,
    async_ranges: u64,
    too_deep: u64,
}

impl Stacks {
    pub fn gather(inputs: &Inputs, window: Window) -> Result<Self, tickline_trace::model::Error> {
        let mut stacks =
            Self { frames: Interner::default(), nodes: Interner::default(), health: Health::default() };
        let no_frame = stacks.frame(String::new());
        stacks.node(ROOT, no_frame);
        let mut sampled = SampledCalls::default();
        stacks.health = inputs.visit(NEEDS, |trace| {
            let has_samples = trace.sampling().is_some();
            let text = |name: &str| match frame_text(name) {
                text if has_samples && text.starts_with(SAMPLED) => format!("_{text}"),
                text => text,
            };
            let frames = trace.catalog.names.iter().map(|name| stacks.frame(text(&name.name))).collect();
            let paths = Paths { stacks: &mut stacks, catalog: &trace.catalog, frames };
            let open = CallStacks::new(trace.catalog.threads.len());
            let calls = calls::Collector::new(trace);
            let mut collector = Collector { paths, open, calls, async_ranges: 0, too_deep: 0 };
            let mut health = trace.replay(window, &mut collector)?;
            health.note_counted(
                "async_ranges_left_out",
                collector.async_ranges,
                "start/end ranges are in no stack and were left out",
            );
            health.note_counted("ranges_side_by_side", collector.open.side_by_side, SIDE_BY_SIDE);
            let too_deep = format!("ranges of whose callers only the outermost {MOST_CALLERS} are listed");
            health.note_counted("stacks_cut", collector.too_deep, &too_deep);
            sampled.merge(collector.calls.finish(), |node| node);
            Ok::<_, tickline_trace::model::Error>(health)
        })?;
        if !sampled.is_empty() {
            stacks.add_samples(&sampled, &summary_of(inputs, window)?);
        }
        Ok(stacks)
    }

    fn add_samples(&mut self, sampled: &SampledCalls, summary: &Summary) {
        for node in sampled.ranges() {
            self.divide(node, sampled.under_range(node, self.nodes[node as usize].into()));
        }
        for (root, exact, division) in sampled.unranged(summary) {
            let frame = self.frame(root.name().into());
            let node = self.node(ROOT, frame);
            self.add(node, exact.unwrap_or(division.whole.ns));
            self.divide(node, division);
        }
    }

    /// Moves self time of `node` to the calls under it.
    fn divide(&mut self, node: u32, division: Division<'_>) {
        self.add(node, -division.whole.ns);
        let mut nodes = Vec::new();
        for branch in division.branches {
            let frame = self.frame(frame_text(&format!("{SAMPLED}{}", branch.call.text)));
            let child = self.node(branch.parent.map_or(node, |parent| nodes[parent]), frame);
            self.add(child, branch.own);
            nodes.push(child);
        }
    }

    fn add(&mut self, node: u32, time: Total) {
        let sum = &mut self.nodes[node as usize];
        *sum = Ns::try_from(Total::from(*sum) + time).unwrap_or(Ns::MAX);
    }

    fn frame(&mut self, text: String) -> u32 {
        intern(&mut self.frames, text, || ())
    }

    fn node(&mut self, parent: u32, frame: u32) -> u32 {
        intern(&mut self.nodes, (parent, frame), || 0)
    }

    /// The node that the stacks of `role` start from.
    fn section(&mut self, role: Role) -> u32 {
        if role.section() == Role::Host {
            return ROOT;
        }
        let frame = self.frame(format!("[{}]", role_name(role)));
        self.node(ROOT, frame)
    }

    fn parent_and_frame(&self, node: usize) -> (usize, &str) {
        let (&(parent, frame), _) = self.nodes.get_index(node).expect("nodes are never removed");
        (parent as usize, self.frames.get_index(frame as usize).expect("frames are never removed").0)
    }

    pub fn write(&self, out: Out<'_>, size_filter: &mut SizeFilter) -> Result<Health, ExportError> {
        let mut totals: Vec<Ns> = self.nodes.values().copied().collect();
        let mut children = vec![Vec::new(); totals.len()];
        for node in (1..totals.len()).rev() {
            let (parent, _) = self.parent_and_frame(node);
            totals[parent] = totals[parent].saturating_add(totals[node]);
            children[parent].extend((totals[node] > 0).then_some(node));
        }
        // Each node to come has the length of its parent's path, or none if that parent was left out, and the
        // bytes that it saves: with its narrowest child, a parent needs no line for what is left out.
        let (mut to_visit, mut path) = (vec![(ROOT as usize, Some(0), 0)], String::new());
        while let Some((node, parent_length, saved)) = to_visit.pop() {
            let Some(parent_length) = parent_length else {
                children[node]
                    .iter()
                    .for_each(|&child| size_filter.count_dropped(Item::Stack, totals[child]));
                to_visit.extend(children[node].iter().map(|&child| (child, None, 0)));
                continue;
            };
            path.truncate(parent_length);
            path += self.parent_and_frame(node).1;
            let line =
                if self.nodes[node] > 0 { format!("{path} {}\n", self.nodes[node]) } else { String::new() };
            out.write_all(line.as_bytes())?;
            path.extend((node != ROOT as usize).then_some(';'));
            let narrowest = children[node].iter().copied().min_by_key(|&child| totals[child]);
            let for_rest = narrowest.map_or(0, |_| path.len() + LEFT_OUT.len());
            size_filter.weigh(totals[node], (line.len() + for_rest).saturating_sub(saved));
            children[node].sort_by_key(|&child| std::cmp::Reverse(self.parent_and_frame(child).1));
            let mut left_out: Ns = 0;
            for &child in &children[node] {
                // Thinning a chain of equal frames would cut every chain short.
                let is_chained = node != ROOT as usize && totals[child] == totals[node];
                if is_chained {
                    size_filter.count_kept(Item::Stack);
                }
                let admitted = is_chained || size_filter.admits(Item::Stack, totals[child]);
                left_out = left_out.saturating_add(if admitted { 0 } else { totals[child] });
                let saved = if Some(child) == narrowest { for_rest } else { 0 };
                to_visit.push((child, admitted.then_some(path.len()), saved));
            }
            if left_out > 0 {
                writeln!(out, "{path}{LEFT_OUT} {left_out}")?;
            }
        }
        Ok(self.health.clone())
    }
}

/// `name` without what readers take for the end of a frame or a line, a comment or a second count.
fn frame_text(name: &str) -> String {
    let plain = |character: char| match character {
        ';' => ':',
        _ if character.is_control() || character.is_whitespace() => ' ',
        _ => character,
    };
    let text = name.chars().map(plain).collect::<String>();
    let text = text.trim();
    let text = match text.rsplit_once(' ') {
        Some((start, end)) if end.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') => {
            format!("{start}_{end}")
        }
        _ => text.to_owned(),
    };
    match text.bytes().next() {
        None => "(unnamed)".into(),
        Some(b'#') => format!("_{text}"),
        Some(_) => text,
    }
}

impl Paths<'_> {
    fn child(&mut self, parent: Option<Path>, name: NameId) -> Path {
        let role = self.catalog[name].role;
        // Device work never nests, and a wrapper is no caller.
        let parent = parent.filter(|parent| role != Role::Device && parent.role.section() == role.section());
        let (caller, depth) =
            parent.map_or_else(|| (self.stacks.section(role), 0), |parent| (parent.caller, parent.depth + 1));
        let node = self.stacks.node(caller, self.frames[name.0 as usize]);
        Path { node, role, caller: if depth < MOST_CALLERS { node } else { caller }, depth }
    }
}

impl Sink for Collector<'_> {
    type Frame = ();

    fn needs(&self) -> Needs {
        NEEDS
    }

    fn begin(&mut self, begin: Begin<'_>, outer: &[Open<()>]) {
        self.open.begin(begin, outer, |parent, name| self.paths.child(parent, name));
    }

    fn end(&mut self, thread: ThreadId, range: Open<()>, end: Ns, around: Around<'_, ()>) {
        let child = |parent, name| self.paths.child(parent, name);
        for part in self.open.end(thread, &range, end, &around, child) {
            let own = if part.node.role == Role::Device { part.duration } else { part.self_ns };
            let sum = &mut self.paths.stacks.nodes[part.node.node as usize];
            *sum = sum.saturating_add(own);
            self.too_deep += u64::from(part.is_call && part.node.depth > MOST_CALLERS);
        }
    }

    fn forget(&mut self, thread: ThreadId, range: Open<()>, around: Around<'_, ()>) {
        let child = |parent, name| self.paths.child(parent, name);
        self.open.forget(thread, &range, &around, child);
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<()>, _: Ns, _: &[Open<()>]) {
        self.calls.unfinished(thread, range.serial);
    }

    fn sample(&mut self, sample: Sample, outer: &[Open<()>]) {
        let range = self.open.innermost(sample.thread, outer).map(|path| path.node);
        self.calls.sample(&sample, outer, range);
    }

    fn async_range(&mut self, _: AsyncRange) {
        self.async_ranges += 1;
    }
}
