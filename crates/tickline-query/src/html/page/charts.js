// Line charts, and the sections of counters and marks.

const LINE_COLORS = ["#3b82d6", "#e08a2e", "#4aa35a", "#d65454", "#9068d0", "#b59a1e", "#2fa5a2", "#d068a8"];

/**
 * @typedef {object} Scale
 * @property {string} label
 * @property {(value: number) => string} value
 * @property {(values: number[]) => string[]} ticks
 * @property {uPlot.Scale.Range} [range]
 * @property {number} [logRatio] How many times the least the most must be to start on a logarithmic scale.
 */

/** @type {(label: string) => Scale} */
const timeScale = (label) => ({ label, value: duration, ticks: timeLabels });
/** @type {(label: string, value?: (value: number) => string) => Scale} */
const plainScale = (label, value = quantity) => ({ label, value, ticks: (values) => values.map(value) });

/** @type {uPlot.Scale.Range} */
const fromZero = (_, __, max) => [0, 1.1 * max || 1];

/** @type {(scale: Scale) => uPlot.Axis} */
function chartAxis(scale) {
  return {
    stroke: () => themed("muted"),
    font: "11px system-ui, sans-serif",
    grid: { stroke: () => themed("line"), width: 1 },
    ticks: { show: false },
    // A logarithmic axis would label only some of its ticks.
    filter: (_, ticks) => ticks,
    values: (_, ticks) => scale.ticks(ticks),
  };
}

/** @type {uPlot.Axis} */
const LOG_AXIS = {
  splits: (_, __, min, max) => powersOfTen(min, max),
  // An axis is only drawn if some step fits it, and uPlot's own end below where a residual can diverge to.
  incrs: (_, __, ___, max) => [Math.max(max, 5)],
};

/** @type {(lines: [string, Line][], x: Scale, y: Scale, isLog: boolean) => uPlot.Options} */
function chartOptions(lines, x, y, isLog) {
  /** @type {(scale: Scale) => uPlot.Series.Value} */
  const readOut = (scale) => (_, value) => (value === null || value === undefined ? "–" : scale.value(value));
  /** @type {uPlot.Series[]} */
  const series = [{ label: x.label, value: readOut(x) }];
  /** @type {uPlot.Band[]} */
  const bands = [];
  lines.forEach(([label, line], index) => {
    const stroke = LINE_COLORS[index];
    const points = { show: line.x.length <= 60, fill: stroke, size: 5 };
    series.push({
      label: lines.length > 1 ? label : y.label,
      stroke,
      width: 1.5,
      spanGaps: true,
      points,
      value: readOut(y),
    });
    if (line.band) {
      const edge = { class: "band-edge", stroke: "transparent", spanGaps: true, points: { show: false } };
      bands.push({ series: [series.length + 1, series.length], fill: `${stroke}40` });
      series.push({ ...edge }, { ...edge });
    }
  });
  const isWhole = lines.every(([, line]) => line.x.every(Number.isInteger));
  const wholeSteps = Array.from({ length: 60 }, (_, at) => [1, 2, 5][at % 3] * 10 ** Math.floor(at / 3));
  return {
    width: 0,
    height: 220,
    series,
    bands,
    scales: { x: { time: false }, y: isLog ? { distr: 3 } : { ...(y.range && { range: y.range }) } },
    axes: [
      { ...chartAxis(x), size: 28, space: 80, ...(isWhole && { incrs: wholeSteps }) },
      { ...chartAxis(y), size: 68, ...(isLog && LOG_AXIS) },
    ],
  };
}

/** About six of them. @type {(min: number, max: number) => number[]} */
function powersOfTen(min, max) {
  const [first, last] = [Math.ceil(Math.log10(min)), Math.floor(Math.log10(max))];
  const step = Math.ceil((last - first + 1) / 7);
  return Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, at) => 10 ** (first + at * step));
}

/**
 * Its scale is logarithmic at first where that suits the values, as it does a residual.
 * @type {(title: Child, about: string, lines: [string, Line][], x: Scale, y: Scale) => HTMLElement}
 */
function chart(title, about, lines, x, y) {
  const drawn = lines.filter(([, line]) => line.x.length > 0);
  const values = drawn.flatMap(([, line]) => line.band?.flat() ?? line.mean);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const canBeLog = least > 0 && most > 10 * least;
  const isLog = element("input", { type: "checkbox" });
  isLog.checked = canBeLog && most > (y.logRatio ?? 1000) * least;
  const area = element("div", { class: "chart" });
  /** @type {uPlot | undefined} */
  let plot;
  const draw = () => {
    plot?.destroy();
    const data = uPlot.join(drawn.map(([, line]) => [line.x, line.mean, ...(line.band ?? [])]));
    plot = new uPlot({ ...chartOptions(drawn, x, y, isLog.checked), width: area.clientWidth }, data, area);
  };
  // The caption says all that there is to a single value.
  if (drawn.length > 1 || drawn[0]?.[1].x.length > 1) {
    keepDrawn(area, draw);
  }
  isLog.addEventListener("change", draw);
  const caption = [
    title,
    element("span", { class: "hint" }, about),
    canBeLog && element("label", {}, isLog, "Log scale"),
  ];
  return element("figure", {}, element("figcaption", {}, ...caption), area);
}

/** @param {Chart[]} counters */
function countersSection(counters) {
  const charts = counters.map(({ name, min, max, last, lines }) => {
    const show = name.endsWith("_bytes") ? bytes : quantity;
    const figures = Object.entries({ last, min, max });
    const about = figures
      .map(([label, value]) => `${label} ${value === null ? "not finite" : show(value)}`)
      .join(" · ");
    return chart(element("h3", {}, named(name)), about, lines, timeScale("Time"), plainScale("Value", show));
  });
  return section("counters", "Counters", null, element("div", { class: "side-by-side" }, ...charts));
}

/** @param {TraceReport["marks"]} marks */
function marksSection(marks) {
  /** @type {Column<TraceReport["marks"][0]>[]} */
  const columns = [
    textColumn("Name", (mark) => mark.name),
    { ...textColumn("Category", (mark) => mark.category), kind: "text minor" },
    figureColumn("Count", (mark) => mark.count, count),
  ];
  return section(
    "marks",
    "Marks",
    null,
    new Table("Marks", columns, { sortBy: "Count", limit: 5 }).show(marks),
  );
}
