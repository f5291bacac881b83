// One thread or stream of the timeline: its outer ranges, and under them a strip of what ran.

const OUTLINE_ROW = 16;
const LABEL_WIDTH = 50;
const PATH_BAND = 4;
/** The name of the time that a cell gives to none. */
const UNNAMED = -1;

/** @typedef {[from_s: number, to_s: number]} Span */
/** The last two are sampled. @typedef {"ranges" | "lines" | "states"} LaneKind */

class LaneView {
  canvas = element("canvas");
  /** @type {Span} */
  view = [0, 1];
  /** The levels of outer ranges that are drawn. @type {number[]} */
  levels = [];
  top = 0;
  /** When the critical path is on it. @type {number[][]} */
  path = [];

  /** @param {Lane} lane @param {Timeline} timeline @param {Names} names @param {LaneKind} kind */
  constructor(lane, timeline, names, kind) {
    this.kind = kind;
    this.lane = lane;
    this.timeline = timeline;
    this.names = names;
    this.strip = { ranges: timeline.lanes.length > 12 ? 20 : 30, lines: 20, states: 12 }[kind];
    onHover(this.canvas, (x, y) => this.describe(x, y));
  }

  /** How many cells make a column, so that none is narrower than two pixels. @param {number} width */
  cellsPerColumn(width) {
    return Math.ceil((2 * (this.view[1] - this.view[0])) / this.timeline.cell_s / width);
  }

  /** By column, each name's share of it. @param {number} together */
  columns(together) {
    /** @type {Map<number, Map<number, number>>} */
    const columns = new Map();
    for (const [index, busy, ...parts] of this.lane.cells) {
      const shares = columns.get(Math.floor(index / together)) ?? new Map();
      columns.set(Math.floor(index / together), shares);
      /** @type {(name: number, pct: number) => unknown} */
      const add = (name, pct) => shares.set(name, (shares.get(name) ?? 0) + (busy * pct) / 1e4 / together);
      let rest = 100;
      for (let at = 0; at < parts.length; at += 2) {
        add(parts[at], parts[at + 1]);
        rest -= parts[at + 1];
      }
      // A percent or two is rounding.
      if (rest > 2) {
        add(UNNAMED, rest);
      }
    }
    return columns;
  }

  /** @param {Span} view @param {number} width @param {string[]} theme */
  draw(view, width, [plain, ink, track, unnamed]) {
    this.view = view;
    const { start_s, cell_s } = this.timeline;
    /** @param {number} time */
    const xOf = (time) => Math.min(Math.max(((time - view[0]) / (view[1] - view[0])) * width, 0), width);
    // A level with no room for any name would only be noise.
    const labelled = this.lane.outlines.filter(([, , start, end]) => xOf(end) - xOf(start) >= LABEL_WIDTH);
    this.levels = [...new Set(labelled.map(([, level]) => level))].sort();
    this.top = this.levels.length * OUTLINE_ROW;
    const context = cleared(
      this.canvas,
      width,
      this.top + this.strip + (this.path.length > 0 ? PATH_BAND + 1 : 0),
    );
    drawPath(context, this.path, xOf, this.top + this.strip + 1);
    for (const [name, level, start, end] of this.lane.outlines.filter((each) =>
      this.levels.includes(each[1]),
    )) {
      const [x, y] = [xOf(start), this.levels.indexOf(level) * OUTLINE_ROW];
      drawBox(context, { x, y, width: xOf(end) - x, height: OUTLINE_ROW }, this.names.text(name), plain, ink);
    }
    context.fillStyle = track;
    context.fillRect(0, this.top, width, this.strip);
    const pattern = this.kind !== "ranges" && stripes(context);
    const together = this.cellsPerColumn(width);
    for (const [column, shares] of this.columns(together)) {
      const [left, right] = [column, column + 1].map((edge) =>
        Math.round(xOf(start_s + edge * together * cell_s)),
      );
      const busy = sum([...shares.values()], (share) => share);
      // However little ran, it stays visible.
      const scale = Math.min(Math.max(busy * this.strip, 2), this.strip) / busy;
      let y = this.top + this.strip;
      // One order in all columns makes bands.
      for (const [name, share] of [...shares].sort(([a], [b]) => (a >>> 0) - (b >>> 0))) {
        y -= share * scale;
        context.fillStyle = this.names.colors[name] ?? unnamed;
        context.fillRect(left, y, right - left, share * scale);
      }
      if (pattern) {
        context.fillStyle = pattern;
        context.fillRect(left, y, right - left, this.top + this.strip - y);
      }
    }
  }

  /** @type {(x: number, y: number) => Child[] | null} */
  describe(x, y) {
    const width = this.canvas.clientWidth;
    const time = this.view[0] + (x / width) * (this.view[1] - this.view[0]);
    if (y < this.top) {
      const row = this.levels[Math.floor(y / OUTLINE_ROW)];
      const found = this.lane.outlines.find(
        ([, level, start, end]) => level === row && start <= time && time < end,
      );
      return found
        ? [named(this.names.text(found[0])), `${duration(found[3] - found[2])} at ${duration(found[2])}`]
        : null;
    }
    const together = this.cellsPerColumn(width);
    const column_s = together * this.timeline.cell_s;
    const shares = [
      ...(this.columns(together).get(Math.floor((time - this.timeline.start_s) / column_s)) ?? []),
    ];
    const lines = shares
      .sort((a, b) => b[1] - a[1])
      .slice(0, 6)
      .map(([name, share]) =>
        element(
          "span",
          { class: "label" },
          name === UNNAMED ? "other names" : this.names.label(name),
          element(
            "b",
            {},
            share < 0.015 ? "≤1%" : `${this.kind === "ranges" ? "" : "~"}${Math.round(100 * share)}%`,
          ),
        ),
      );
    const nothing = this.kind === "ranges" ? "Nothing ran" : "No sample";
    return [`${duration(column_s)} at ${duration(time)}`, ...lines, shares.length === 0 && nothing];
  }
}
