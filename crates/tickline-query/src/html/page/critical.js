// The critical path: its table, and its marks on the timeline.

/** @param {CriticalPath} path */
function criticalSection({ span_s, ops, assumptions }) {
  const assumed = assumptions.map((each) => element("li", {}, `${each.text} (${count(each.count)})`));
  /** @type {Column<CriticalOp>[]} */
  const columns = [
    textColumn("Name", (row) => row.name),
    { ...textColumn("Category", (row) => row.category), kind: "text minor" },
    figureColumn("On the path", (row) => row.critical_s),
    shareColumn((row) => row.critical_s / span_s),
  ];
  return section(
    "critical",
    "Critical path",
    `The chain of work that sets the ${duration(span_s)} from the first event to the last. The timeline marks it.`,
    new Table("Critical path", columns, { sortBy: "On the path", limit: 8 }).show(ops),
    assumed.length > 0 && element("h3", {}, "Assumed where the trace does not say (and how often)"),
    assumed.length > 0 && element("ul", { class: "notes" }, ...assumed),
  );
}

/** A band under a lane, as strong in each pixel as the path is on the lane there.
 * @type {(context: CanvasRenderingContext2D, stretches: number[][], xOf: (time: number) => number, y: number) => void} */
function drawPath(context, stretches, xOf, y) {
  context.fillStyle = themed("bad");
  for (const [start, end, on_path] of stretches) {
    context.globalAlpha = on_path / (end - start);
    context.fillRect(xOf(start), y, xOf(end) - xOf(start), PATH_BAND);
  }
  context.globalAlpha = 1;
}
