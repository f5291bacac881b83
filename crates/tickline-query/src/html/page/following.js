// Following a link to the timeline: the mark that it leaves on a lane, and the way back.

/**
 * @typedef {object} Target What a link leads to.
 * @property {string} name
 * @property {number} start_s
 * @property {number} duration_s
 * @property {Pick<Lane, "trace" | "process" | "title">} [lane] Without one, it concerns all lanes.
 * @property {string} [color]
 */
/** @typedef {(target: Target, link: HTMLElement) => void} Follow */

/** When `target` began, as a link to it if there is a timeline.
 * @type {(target: Target, follow: Follow | undefined) => HTMLElement} */
function timeLink(target, follow) {
  const when = `at ${duration(target.start_s)}`;
  if (!follow) {
    return element("span", {}, when);
  }
  const link = button(when, () => follow(target, link), { class: "link", title: "Show it on the timeline" });
  // A row around it would open.
  link.addEventListener("click", (event) => event.stopPropagation());
  return link;
}

/** @type {<Row>(target: (row: Row) => Target, follow: Follow | undefined) => Column<Row>} */
function startColumn(target, follow) {
  return {
    ...figureColumn("Start", (row) => target(row).start_s),
    cell: (row) => timeLink(target(row), follow),
  };
}

/** A lane has only sums, so the call that was followed is drawn over it. */
class CallMark {
  box = element("div", { class: "call-box" });
  indent = element("span");

  /** @param {Target} target @param {boolean} namesTrace */
  constructor(target, namesTrace) {
    this.target = target;
    /** @type {Span} */
    this.span = [target.start_s, target.start_s + target.duration_s];
    const facts = [duration(target.duration_s), namesTrace && target.lane?.trace].filter(Boolean);
    const label = element("b", {}, named(target.name), named(facts.join(" · ")));
    this.box.style.setProperty("--call", target.color ?? "var(--tint)");
    this.root = element("div", { class: "call" }, this.box, this.indent, label);
  }

  /** @param {(time: number) => number} place Gives a time's place in the view, in percent. */
  draw(place) {
    const [left, right] = this.span.map(place);
    const [from, to] = [left, right].map((edge) => Math.min(Math.max(edge, 0), 100));
    this.box.hidden = right < 0 || left > 100;
    Object.assign(this.box.style, { left: `min(${from}%, 100% - 5px)`, width: `${to - from}%` });
    this.indent.style.flexBasis = `${from}%`;
  }
}

/** Puts each jump into the browser's history, so that Back returns to its link.
 * @type {(show: (target: Target) => void) => Follow} */
function withHistory(show) {
  /** By the key in an entry's state, how to arrive there. A reload leaves entries with none.
   * @type {Map<number, () => void>} */
  const arrivals = new Map();
  /** @param {() => void} arrive */
  const stateFor = (arrive) => {
    const key = performance.timeOrigin + arrivals.size;
    arrivals.set(key, arrive);
    return { key };
  };
  // The browser restores its own idea of the place first.
  addEventListener("popstate", ({ state }) => requestAnimationFrame(() => arrivals.get(state?.key)?.()));
  return (target, link) => {
    const toLink = () => {
      link.scrollIntoView({ block: "nearest" });
      link.focus({ preventScroll: true });
    };
    history.replaceState(stateFor(toLink), "");
    history.pushState(
      stateFor(() => show(target)),
      "",
    );
    show(target);
  };
}
