// The overview timeline: its axis, its lanes, zooming and selecting.

/** One trace's threads, the busiest first if they are many, and then its streams. Each is its lanes.
 * @param {LaneView[]} views */
function inOrder(views) {
  const rows = [...Map.groupBy(views, ({ lane }) => JSON.stringify([lane.process, lane.title])).values()];
  rows.sort(([a], [b]) => naturally(a.lane.title, b.lane.title));
  const [threads, streams] = [false, true].map((kind) =>
    rows.filter(([{ lane }]) => lane.is_device === kind),
  );
  return [
    ...threads.sort(([a], [b]) => (threads.length > 8 ? b.lane.busy_s - a.lane.busy_s : 0)),
    ...streams,
  ];
}

/** The heading and the canvas of each of a thread's lanes. @param {LaneView[]} views */
function laneRows(views) {
  return views.flatMap(({ lane, kind, canvas }, index) => {
    const about = `${lane.title} of process ${lane.process}, ${kind === "ranges" ? `busy for ${duration(lane.busy_s)}` : `sampled ${kind}`}`;
    const isMinor = index > 0 && kind !== "ranges";
    const heading = named(isMinor ? `~ ${kind}` : lane.title, about);
    heading.classList.toggle("sampled", isMinor);
    return [heading, canvas];
  });
}

class TimelineView {
  axis = element("div", { class: "axis" });
  selection = element("div", { class: "selection", hidden: "" });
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
    this.finest_s = Math.min(...all.map(({ cell_s }) => cell_s));
    /** @type {Span} */
    this.whole = [
      Math.min(...all.map(({ span_s }) => span_s[0])),
      Math.max(...all.map(({ span_s }) => span_s[1])),
    ];
    /** @type {Span} */
    this.view = this.whole;
    this.form = new WindowForm(page, this.whole[1], () => this.drawSelection());

    this.lanes = kinds.flatMap(
      ([each, kind]) => each?.lanes.map((lane) => new LaneView(lane, each, names, kind)) ?? [],
    );
    // Processes that have only samples come last.
    const traces = [...Map.groupBy(this.lanes, ({ lane }) => lane.trace)].sort(
      ([a, [ofA]], [b, [ofB]]) =>
        Number(ofA.kind !== "ranges") - Number(ofB.kind !== "ranges") || naturally(a, b),
    );
    const rows = traces.flatMap(([trace, views]) => [
      traces.length > 1 && element("h3", {}, named(trace)),
      ...inOrder(views).flatMap(laneRows),
    ]);
    const grid = element(
      "div",
      { class: "lanes" },
      ...rows,
      element("div", { class: "overlay" }, this.selection),
    );
    const attributes = { class: "timeline", tabindex: 0, role: "application", "aria-label": "Timeline" };
    this.root = element("div", attributes, element("div", { class: "ruler" }, this.axis), grid);
    keepDrawn(this.axis, () => this.draw());
    this.followDrags();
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

  followDrags() {
    /** @param {PointerEvent} event */
    const timeOf = (event) => {
      const { left, width } = this.axis.getBoundingClientRect();
      return this.view[0] + Math.min(Math.max((event.clientX - left) / width, 0), 1) * this.length();
    };
    /** @type {number | null} */
    let anchor = null;
    this.root.addEventListener("pointerdown", (event) => {
      if (
        event.button === 0 &&
        event.target instanceof HTMLElement &&
        event.target.closest("canvas, .axis")
      ) {
        anchor = timeOf(event);
        this.root.setPointerCapture(event.pointerId);
        this.form.select(null);
      }
    });
    this.root.addEventListener("pointermove", (event) => {
      const time = timeOf(event);
      if (anchor !== null && time !== anchor) {
        this.select([Math.min(anchor, time), Math.max(anchor, time)]);
      }
    });
    this.root.addEventListener("lostpointercapture", () => (anchor = null));
    this.root.addEventListener("selectstart", (event) => event.preventDefault());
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

  /** Shows `span`, or at least enough around it to hold some cells. @param {Span} span */
  zoom([from, to]) {
    const [first, last] = this.whole;
    const length = Math.min(Math.max(1.2 * (to - from), 32 * this.finest_s), last - first);
    const start = Math.max(Math.min((from + to - length) / 2, last - length), first);
    this.view = [start, start + length];
    this.draw();
  }

  zoomToWindow() {
    this.zoom(this.form.span() ?? this.view);
  }

  clear() {
    this.form.select(null);
    this.view = this.whole;
    this.draw();
  }

  /** @type {Locate} */
  locate(start_s, duration_s) {
    const margin = Math.max(duration_s / 10, 1e-9);
    this.form.select([start_s - margin, start_s + duration_s + margin], margin);
    this.zoom([start_s - 2 * duration_s, start_s + 3 * duration_s]);
    this.root.closest("section")?.scrollIntoView();
    this.root.focus({ preventScroll: true });
  }

  /** @param {number} time */
  place(time) {
    return (100 * (time - this.view[0])) / this.length();
  }

  drawSelection() {
    const span = this.form.span();
    this.selection.hidden = !span;
    this.zoomIn.ariaDisabled = String(!span);
    if (span) {
      const [left, right] = span.map((time) => Math.min(Math.max(this.place(time), -1), 101));
      Object.assign(this.selection.style, { left: `${left}%`, width: `${right - left}%` });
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
      ...ticks.map((tick, at) => element("span", { style: `left: ${this.place(tick)}%` }, labels[at])),
    );
    const theme = ["fill", "ink", "track", "unnamed"].map(themed);
    this.lanes.forEach((lane) => lane.draw(this.view, width, theme));
    this.drawSelection();
  }
}

/** @type {(view: TimelineView, names: Names, hasSeveralTraces: boolean) => HTMLElement} */
function timelineSection(view, names, hasSeveralTraces) {
  const hint =
    "A strip is as high as its lane was busy, in the colours of the innermost ranges. Drag to select a window. " +
    "Arrow keys move it, with Shift its end; Enter zooms and Escape resets." +
    (view.isSampled
      ? " Striped lanes are sampled: the line of your code that a thread was in, and its state."
      : "") +
    (hasSeveralTraces ? " Time counts from the start of each file or recording." : "");
  return section(
    "timeline",
    "Timeline",
    hint,
    element("div", { class: "controls" }, ...view.form.labels, view.zoomIn, view.reset),
    view.root,
    legend([...names.leaders].map(([name, color]) => [color, named(names.text(name))])),
    view.isSampled && stateLegend(names.all.flatMap(({ state }) => (state ? [state] : []))),
    view.form.root,
  );
}
