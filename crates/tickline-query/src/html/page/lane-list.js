// The timeline's lanes under their headings, trace by trace.

/** @param {Pick<Lane, "trace" | "process" | "title">} lane */
function threadKey({ trace, process, title }) {
  return JSON.stringify([trace, process, title]);
}

/** One trace's threads, the busiest first if they are many, and then its streams. Each is its lanes.
 * @param {LaneView[]} views */
function inOrder(views) {
  const rows = [...Map.groupBy(views, ({ lane }) => threadKey(lane)).values()];
  rows.sort(([a], [b]) => naturally(a.lane.title, b.lane.title));
  const [threads, streams] = [false, true].map((kind) =>
    rows.filter(([{ lane }]) => lane.is_device === kind),
  );
  return [
    ...threads.sort(([a], [b]) => (threads.length > 8 ? b.lane.busy_s - a.lane.busy_s : 0)),
    ...streams,
  ];
}

class LaneList {
  root = element("div", { class: "lanes" });
  /** By thread, what holds its first lane. @type {Map<string, HTMLElement>} */
  holders = new Map();
  /** By trace, its last row. @type {Map<string, Element | null>} */
  ends = new Map();
  /** What stands here only for the call that was followed. @type {HTMLElement[]} */
  guests = [];

  /** @param {LaneView[]} lanes */
  constructor(lanes) {
    // Processes that have only samples come last.
    const traces = [...Map.groupBy(lanes, ({ lane }) => lane.trace)].sort(
      ([a, [ofA]], [b, [ofB]]) =>
        Number(ofA.kind !== "ranges") - Number(ofB.kind !== "ranges") || naturally(a, b),
    );
    for (const [trace, views] of traces) {
      if (traces.length > 1) {
        this.root.append(element("h3", {}, named(trace)));
      }
      const threads = inOrder(views);
      const titles = distinctLabels(threads.map(([{ lane }]) => lane.title));
      threads.forEach((thread, at) => this.addThread(thread, titles[at]));
      this.ends.set(trace, this.root.lastElementChild);
    }
  }

  /** @param {LaneView[]} views @param {string} title */
  addThread(views, title) {
    views.forEach(({ lane, kind, canvas }, index) => {
      const what = kind === "ranges" ? `busy for ${duration(lane.busy_s)}` : `sampled ${kind}`;
      const isMinor = index > 0 && kind !== "ranges";
      const heading = named(
        isMinor ? `~ ${kind}` : title,
        `${lane.title} of process ${lane.process}, ${what}`,
      );
      heading.classList.toggle("sampled", isMinor);
      const holder = element("div", { class: "lane" }, canvas);
      this.root.append(heading, holder);
      if (index === 0) {
        this.holders.set(threadKey(lane), holder);
      }
    });
  }

  /** Puts `mark` on its thread's lane, in place of any other. A thread with no lane gets one meanwhile, and
   * what concerns all lanes gets one above them.
   * @param {CallMark | null} mark */
  put(mark) {
    this.guests.forEach((guest) => guest.remove());
    this.guests = mark ? [mark.root] : [];
    if (!mark) {
      return;
    }
    const { lane } = mark.target;
    const holder = lane && this.holders.get(threadKey(lane));
    if (holder) {
      return holder.prepend(mark.root);
    }
    this.guests = [named(lane?.title ?? "all threads"), element("div", { class: "lane" }, mark.root)];
    const end = lane && this.ends.get(lane.trace);
    if (end) {
      end.after(...this.guests);
    } else {
      this.root.prepend(...this.guests);
    }
  }
}
