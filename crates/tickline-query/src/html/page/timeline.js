// The overview timeline: its axis, its lanes, zooming and selecting.

/** From the first of some spans to the last. @type {(spans: Span[]) => Span} */
function covering(spans) {
  return [Math.min(...spans.map(([from]) => from)), Math.max(...spans.map(([, to]) => to))];
}

/** Those of the slowest calls, which may be on no lane. @type {(report: TraceReport) => Span[]} */
function callSpans({ ops }) {
  return ops.flatMap(
    (op) => op.slowest?.map(([start_s, duration_s]) => [start_s, start_s + Math.max(duration_s, 1e-9)]) ?? [],
  );
}

class TimelineView {
  axis = element("div", { class: "axis" });
  selection = element("div", { class: "selection", hidden: "" });
  /** The window on the axis, which is all that shows of it around one call. */
  onAxis = element("div", { class: "selection", hidden: "" });
  /** @type {CallMark | null} */
  mark = null;
  isWindowOfCall = false;
  back = button("Back to its row", () => history.back(), { hidden: "" });
  follow = withHistory((target) => this.show(target));
  zoomIn = button("Zoom to window", () => this.zoomToWindow());
  reset = button("Reset", () => this.clear());

  /** @param {Page} page @param {Names} names */
  constructor(page, names) {
    const { timeline, sampled_timeline } = page.report;
    /** @type {[Timeline | null | undefined, LaneKind][]} */
    const kinds = [
      [timeline, "ranges"],
      [sampled_timeline?.places, "lines"],
      [sampled_timeline?.states, "states"],
    ];
    const all = kinds.flatMap(([each]) => (each ? [each] : []));
    this.isSampled = sampled_timeline !== null;
    this.hasSeveralTraces = page.report.traces > 1;
    this.finest_s = all.length > 0 ? Math.min(...all.map(({ cell_s }) => cell_s)) : 1e-9;
    const ofLanes = all.map(({ span_s }) => span_s);
    this.extent = covering([...ofLanes, ...callSpans(page.report)]);
    this.whole = all.length > 0 ? covering(ofLanes) : this.extent;
    /** @type {Span} */
    this.view = this.whole;
    this.form = new WindowForm(page, this.extent, () => {
      this.isWindowOfCall = false;
      this.drawSelection();
    });

    this.lanes = kinds.flatMap(
      ([each, kind]) => each?.lanes.map((lane) => new LaneView(lane, each, names, kind)) ?? [],
    );
    const paths = new Map(page.report.critical?.lanes.map((lane) => [threadKey(lane), lane.stretches]));
    this.hasPath = paths.size > 0;
    for (const view of this.lanes.filter(({ kind }) => kind === "ranges")) {
      view.path = paths.get(threadKey(view.lane)) ?? [];
    }
    this.list = new LaneList(this.lanes);
    this.list.root.append(element("div", { class: "overlay" }, this.selection));
    const attributes = { class: "timeline", tabindex: 0, role: "application", "aria-label": "Timeline" };
    this.root = element("div", attributes, element("div", { class: "ruler" }, this.axis), this.list.root);
    keepDrawn(this.axis, () => this.draw());
    followDrags(this);
    // The button goes one entry back, which is the row only until the history moves.
    addEventListener("popstate", () => (this.back.hidden = true));
    onKeys(this.root, {
      ArrowLeft: (shift) => this.nudge(-1, shift),
      ArrowRight: (shift) => this.nudge(1, shift),
      Enter: () => this.zoomToWindow(),
      Escape: () => this.clear(),
    });
  }

  length() {
    return this.view[1] - this.view[0];
  }

  /** @param {Span} span */
  select(span) {
    this.form.select(span, this.length() / 1000);
  }

  /** Moves the window, or only its end. The first press selects a tenth of the view.
   * @type {(direction: number, onlyEnd: boolean) => void} */
  nudge(direction, onlyEnd) {
    const span = this.form.span();
    // A round step keeps a moved window as long as it was.
    const size = 10 ** Math.round(Math.log10(this.length() / 50));
    if (!span) {
      return this.select([this.view[0], this.view[0] + this.length() / 10]);
    }
    const step = direction < 0 ? -Math.min(size, onlyEnd ? (span[1] - span[0]) / 2 : span[0]) : size;
    this.select([span[0] + (onlyEnd ? 0 : step), span[1] + step]);
  }

  /** @param {number} start @param {number} wanted The length, as far as there is anything to see. */
  setView(start, wanted) {
    const [first, last] = this.mark ? covering([this.whole, this.mark.span]) : this.whole;
    const length = Math.min(wanted, last - first);
    const from = Math.max(Math.min(start, last - length), first);
    this.view = [from, from + length];
    this.draw();
  }

  /** Shows `span`, or at least enough around it to hold some cells. @param {Span} span */
  zoom([from, to]) {
    const length = Math.max(1.2 * (to - from), 32 * this.finest_s);
    this.setView((from + to - length) / 2, length);
  }

  zoomToWindow() {
    this.zoom(this.form.span() ?? this.view);
  }

  clear() {
    this.mark = null;
    this.list.put(null);
    this.form.select(null);
    this.view = this.whole;
    this.draw();
  }

  /** @param {Target} target */
  show(target) {
    const { start_s, duration_s } = target;
    const margin = Math.max(duration_s / 10, 1e-9);
    this.mark = new CallMark(target, this.hasSeveralTraces);
    this.list.put(this.mark);
    this.form.select([start_s - margin, start_s + duration_s + margin], margin);
    // Until the window changes, a band would lie over other threads' calls.
    this.isWindowOfCall = target.lane !== undefined;
    this.zoom([start_s - 2 * duration_s, start_s + 3 * duration_s]);
    this.back.hidden = false;
    this.root.closest("section")?.scrollIntoView();
    const [lane, frame] = [this.mark.root, this.root].map((each) => each.getBoundingClientRect());
    this.root.scrollTop += lane.top - frame.top - frame.height / 3;
    this.mark.root.parentElement?.scrollIntoView({ block: "nearest" });
    this.root.focus({ preventScroll: true });
  }

  /** @param {number} time */
  place(time) {
    return (100 * (time - this.view[0])) / this.length();
  }

  drawSelection() {
    const span = this.form.span();
    this.onAxis.hidden = !span;
    this.selection.hidden = !span || this.isWindowOfCall;
    this.zoomIn.ariaDisabled = String(!span);
    if (span) {
      const [left, right] = span.map((time) => Math.min(Math.max(this.place(time), -1), 101));
      for (const { style } of [this.selection, this.onAxis]) {
        Object.assign(style, { left: `${left}%`, width: `${right - left}%` });
      }
    }
  }

  draw() {
    const width = Math.max(this.axis.clientWidth, 1);
    const least = (72 * this.length()) / width;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const first = Math.ceil(this.view[0] / step);
    const ticks = Array.from(
      { length: Math.floor((this.view[1] - least / 2) / step) - first + 1 },
      (_, at) => (first + at) * step,
    );
    const labels = timeLabels(ticks);
    fill(
      this.axis,
      this.onAxis,
      ...ticks.map((tick, at) => element("span", { style: `left: ${this.place(tick)}%` }, labels[at])),
    );
    const theme = ["fill", "ink", "track", "unnamed"].map(themed);
    this.lanes.forEach((lane) => lane.draw(this.view, width, theme));
    this.mark?.draw((time) => this.place(time));
    this.drawSelection();
  }
}

/** @type {(view: TimelineView, names: Names) => HTMLElement} */
function timelineSection(view, names) {
  const hint =
    "A strip is as high as its lane was busy, in the colours of the innermost ranges. Drag to select a window; a finger does that on the axis. " +
    "Arrow keys move it, with Shift its end; Enter zooms and Escape resets." +
    (view.isSampled
      ? " Striped lanes are sampled: the line of your code that a thread was in, and its state."
      : "") +
    (view.hasPath ? " A red band under a lane is the critical path." : "") +
    (view.hasSeveralTraces ? " Time counts from the start of each file or recording." : "");
  return section(
    "timeline",
    "Timeline",
    hint,
    element("div", { class: "controls" }, ...view.form.labels, view.zoomIn, view.reset, view.back),
    view.form.message,
    view.root,
    names.legend(),
    view.isSampled && stateLegend(names.all.flatMap(({ state }) => (state ? [state] : []))),
    view.form.root,
  );
}
