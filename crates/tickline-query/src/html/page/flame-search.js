// Searching the flame graph: how many frames match, and a way through them, since most are too narrow to see.

class FlameSearch {
  /** The widest first. @type {number[]} */
  matches = [];
  /** The place among them of the one that was gone to. */
  current = -1;
  query = "";
  status = element("p", { class: "hint", id: "flame-matches", role: "status" });
  buttons = [button("Previous match", () => this.go(-1)), button("Next match", () => this.go(1))];
  box = searchBox("Highlight frames", (query) => {
    this.query = query;
    this.find();
  });

  /** @param {FlameGraph} graph */
  constructor(graph) {
    this.graph = graph;
    onKeys(this.box, { Enter: (shift) => this.go(shift ? -1 : 1) });
    this.describe();
  }

  find() {
    const { graph, query } = this;
    const isWanted = graph.names.all.map((_, name) => query !== "" && graph.names.matches(name, query));
    this.matches = graph.frames
      .flatMap(([, name], frame) =>
        name !== null && isWanted[name] && graph.total(frame) > 0 ? [frame] : [],
      )
      .sort((a, b) => graph.total(b) - graph.total(a));
    this.current = -1;
    graph.highlight(this.matches);
    this.describe();
  }

  /** @param {number} step */
  go(step) {
    const all = this.matches.length;
    if (all > 0) {
      this.current = (Math.max(this.current + step, -1) + all) % all;
      this.graph.zoom(this.matches[this.current]);
      this.describe();
    }
  }

  /** The time in the matches. One inside another counts once. */
  time() {
    const { frames, matched, errors } = this.graph;
    /** @type {boolean[]} */
    const isCovered = [];
    let [time_s, isSampled] = [0, false];
    frames.forEach(([parent], frame) => {
      const isInside = parent !== null && isCovered[parent];
      isCovered.push(isInside || matched.has(frame));
      if (!isInside && matched.has(frame)) {
        time_s += this.graph.total(frame);
        isSampled ||= errors.has(frame);
      }
    });
    return `${(isSampled ? estimate : duration)(time_s)} (${percent(time_s / this.graph.total(0))} of all)`;
  }

  describe() {
    const all = this.matches.length;
    this.buttons.forEach((each) => (each.hidden = all === 0));
    if (all === 0) {
      return fill(this.status, this.query && "No frame in this graph matches.");
    }
    const where =
      this.current < 0
        ? "Underlined frames have one below them. Enter goes to the widest."
        : `This is match ${count(this.current + 1)}.`;
    const found = all === 1 ? "1 frame matches" : `${count(all)} frames match`;
    fill(this.status, `${found}, with ${this.time()}. ${where}`);
  }
}
