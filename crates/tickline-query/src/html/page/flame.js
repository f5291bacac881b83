// The flame graph: callers above their callees, each as wide as its time.

const FLAME_ROW = 20;
/** How many rows are drawn above and below the frame that is zoomed to. */
const FLAME_CALLERS = 3;
const FLAME_DEPTH = 200;
/** Where a frame has its total for each measure. Its self time follows. */
const [HOST_TIME, DEVICE_TIME] = /** @type {const} */ ([3, 5]);

class FlameGraph {
  /** @type {typeof HOST_TIME | typeof DEVICE_TIME} */
  measure = HOST_TIME;
  zoomed = 0;
  /** The frame that the keyboard is on. */
  cursor = 0;
  /** The frames that a search found, and those that have one below them. @type {Set<number>} */
  matched = new Set();
  /** @type {Set<number>} */
  aboveMatches = new Set();
  /** What is drawn, each row from left to right. @type {(Box & {frame: number})[]} */
  boxes = [];
  canvas = element("canvas");
  view = element("div", { class: "flame", tabindex: 0, role: "application", "aria-label": "Flame graph" });
  status = element("p", { class: "status", role: "status" });
  reset = button("Reset zoom", () => this.zoom(0));

  /** @param {TraceReport} report @param {Names} names */
  constructor({ flame, sampled_flame }, names) {
    /** @type {Frame[]} */
    const frames = flame.length > 0 ? [...flame] : [[null, null, 0, 0, 0, 0, 0]];
    /** By frame, the error of a sampled total. @type {Map<number, number>} */
    this.errors = new Map();
    for (const [parent, name, total_s, self_s, error_s] of sampled_flame) {
      if (error_s !== null) {
        this.errors.set(frames.length, error_s);
      }
      frames.push([parent, name, 0, total_s, self_s, 0, 0]);
      if (parent === 0) {
        frames[0][HOST_TIME] += total_s;
        if (error_s !== null) {
          this.errors.set(0, error_s);
        }
      }
    }
    this.frames = frames;
    this.names = names;
    /** @type {number[][]} */
    this.children = frames.map(() => []);
    frames.forEach(([parent], frame) => parent !== null && this.children[parent].push(frame));
    this.view.append(this.canvas);
    keepDrawn(this.view, () => this.draw());
    onHover(this.canvas, (x, y) => {
      const frame = this.frameAt(x, y);
      return frame === undefined ? null : this.describe(frame);
    });
    this.canvas.addEventListener("click", (event) => this.zoom(this.frameAt(event.offsetX, event.offsetY)));
    onKeys(this.view, {
      ArrowUp: () => this.move(frames[this.cursor][0] ?? undefined),
      ArrowDown: () => this.move(this.callees(this.cursor)[0]),
      ArrowLeft: () => this.move(this.neighbour(-1)),
      ArrowRight: () => this.move(this.neighbour(1)),
      Enter: () => this.zoom(this.cursor),
      Escape: () => this.zoom(0),
    });
  }

  /** @param {number} frame */
  total(frame) {
    return this.frames[frame][this.measure];
  }

  /** The exact ones first, and then the widest. @param {number} frame */
  callees(frame) {
    return this.children[frame]
      .filter((child) => this.total(child) > 0)
      .sort(
        (a, b) => Number(this.errors.has(a)) - Number(this.errors.has(b)) || this.total(b) - this.total(a),
      );
  }

  /** @param {number} step */
  neighbour(step) {
    const at = this.boxes.findIndex((box) => box.frame === this.cursor);
    const next = this.boxes[at + step];
    return next?.y === this.boxes[at].y ? next.frame : undefined;
  }

  /** @type {(x: number, y: number) => number | undefined} */
  frameAt(x, y) {
    return this.boxes.find(
      (box) => x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + box.height,
    )?.frame;
  }

  /** @param {number} frame @returns {Child[]} */
  describe(frame) {
    const [, name, calls] = this.frames[frame];
    const [total, own] = [this.total(frame), Number(this.frames[frame][this.measure + 1])];
    const error = this.measure === HOST_TIME ? this.errors.get(frame) : undefined;
    const time = error === undefined ? duration(total) : `${estimate(total)} ± ${duration(error)}`;
    const times = `${time} (${percent(total / this.total(0))} of all)`;
    if (name === null) {
      return [element("b", {}, "All threads"), times];
    }
    const { is_unranged, sampled } = this.names.all[name];
    if (sampled) {
      return [this.names.label(name), `${times}, self ${own > 0 ? estimate(own) : 0}, sampled`];
    }
    const more = is_unranged ? "" : `, self ${duration(own)}, calls ${count(calls)}`;
    return [this.names.label(name), times + more];
  }

  /** @param {number | undefined} frame */
  zoom(frame) {
    if (frame !== undefined) {
      this.zoomed = this.cursor = frame;
      this.view.scrollTop = 0;
      this.draw();
    }
  }

  /** With no matches, all frames keep their colours. @param {number[]} matches */
  highlight(matches) {
    [this.matched, this.aboveMatches] = [new Set(matches), new Set()];
    for (const match of matches) {
      for (
        let at = this.frames[match][0];
        at !== null && !this.aboveMatches.has(at);
        at = this.frames[at][0]
      ) {
        this.aboveMatches.add(at);
      }
    }
    this.draw();
  }

  /** @param {number | undefined} frame */
  move(frame) {
    const box = this.boxes.find((box) => box.frame === frame);
    if (!box) {
      return this.zoom(frame);
    }
    this.cursor = box.frame;
    this.view.scrollTop = Math.min(
      Math.max(this.view.scrollTop, box.y + box.height - this.view.clientHeight),
      box.y,
    );
    this.draw();
  }

  /** @param {number} width */
  layOut(width) {
    const path = [this.zoomed];
    for (let parent; path.length <= FLAME_CALLERS && (parent = this.frames[path[0]][0]) !== null;) {
      path.unshift(parent);
    }
    const boxes = path.map((frame, row) => ({ frame, x: 0, y: row * FLAME_ROW, width, height: FLAME_ROW }));
    const scale = width / this.total(this.zoomed);
    for (let at = path.length - 1; at < boxes.length && boxes[at].y < FLAME_DEPTH * FLAME_ROW; at++) {
      let x = boxes[at].x;
      for (const frame of this.callees(boxes[at].frame).filter((frame) => this.total(frame) * scale >= 0.5)) {
        boxes.push({
          frame,
          x,
          y: boxes[at].y + FLAME_ROW,
          width: this.total(frame) * scale,
          height: FLAME_ROW,
        });
        x += this.total(frame) * scale;
      }
    }
    return boxes;
  }

  draw() {
    this.boxes = this.layOut(this.view.clientWidth);
    const context = cleared(
      this.canvas,
      this.view.clientWidth,
      this.boxes[this.boxes.length - 1].y + FLAME_ROW,
    );
    const [plain, ink, inkOnColor, accent] = ["fill", "ink", "ink-on-color", "accent"].map(themed);
    if (!this.boxes.some((box) => box.frame === this.cursor)) {
      this.cursor = this.zoomed;
    }
    const ofSamples = stripes(context);
    for (const box of this.boxes) {
      const name = this.frames[box.frame][1];
      const pattern = name !== null && this.errors.has(box.frame) ? ofSamples : undefined;
      if (name !== null && (this.matched.size === 0 || this.matched.has(box.frame))) {
        drawBox(context, box, this.names.text(name), this.names.colors[name], inkOnColor, pattern);
      } else {
        drawBox(context, box, name === null ? "All threads" : this.names.text(name), plain, ink, pattern);
      }
      if (this.aboveMatches.has(box.frame)) {
        context.fillStyle = accent;
        context.fillRect(box.x, box.y + box.height - 3, Math.max(box.width - 1, 1), 2);
      }
      if (box.frame === this.cursor && box.frame > 0) {
        [context.strokeStyle, context.lineWidth] = [ink, 2];
        context.strokeRect(box.x + 1, box.y + 1, Math.max(box.width - 3, 1), box.height - 3);
      }
    }
    this.reset.ariaDisabled = String(this.zoomed === 0);
    fill(this.status, ...this.describe(this.cursor));
  }
}

/** @type {(report: TraceReport, names: Names) => HTMLElement | null} */
function flameSection(report, names) {
  if (report.flame.length === 0 && report.sampled_flame.length === 0) {
    return null;
  }
  const graph = new FlameGraph(report, names);
  const measures = [HOST_TIME, DEVICE_TIME].filter((measure) => graph.frames[0][measure] > 0);
  graph.measure = measures[0];
  const labels = measures.map((measure) => (measure === HOST_TIME ? "Host time" : "Device time launched"));
  const search = new FlameSearch(graph);
  const tabs = choice(labels, (index) => {
    graph.measure = measures[index];
    graph.zoom(0);
    search.find();
  });
  const sampled =
    "Striped frames with a ~ are sampled, and divide the exact time above them; your code is orange. ";
  const hint = `${graph.errors.size > 0 ? sampled : ""}Click a frame to zoom. Arrow keys move, Enter zooms and Escape resets.`;
  const controls = element(
    "div",
    { class: "controls" },
    search.box,
    ...search.buttons,
    tabs.group,
    graph.reset,
  );
  return section("flame", "Flame graph", hint, controls, search.status, graph.view, graph.status);
}
