// What a step is made of, what bounds it, and why some were slow.

const PHASE_COLORS = {
  data: "#f2a65a",
  forward: "#6ea8e6",
  backward: "#7cc47f",
  optimizer: "#e6cb5a",
  communication: "#8791ee",
  compile: "#e88383",
  other: "#b9b0a3",
};
/** @type {[color: string, label: string, key: keyof Bounds][]} */
const BOUNDS = [
  [PHASE_COLORS.data, "input", "input_s"],
  ["#b497e0", "the host", "host_s"],
  ["#3fae94", "the device", "device_s"],
  [PHASE_COLORS.communication, "communication", "communication_s"],
  [PHASE_COLORS.compile, "compilation", "compile_s"],
  [PHASE_COLORS.other, "other waits", "other_s"],
];

/** @type {(phases: Phases) => Part[]} */
function phaseParts(phases) {
  const all = /** @type {(keyof typeof PHASE_COLORS)[]} */ (Object.keys(PHASE_COLORS));
  return all.map((phase) => [PHASE_COLORS[phase], phase, phases[`${phase}_s`]]);
}

/** @param {UsualStep} usual */
function howStepsWereFound({ found_by, found_at, warmup_count, steady_count, ranks }) {
  const how = {
    marks: ["marked by an optimizer, a profiler or the program"],
    range: ["one for each range called ", inCode(found_at ?? "")],
    pattern: ["found by operators that repeat, from one ", inCode(found_at ?? ""), " to the next"],
  };
  return element(
    "span",
    {},
    `${counted(warmup_count + steady_count, "whole step")}, `,
    ...how[found_by],
    ranks.length > 1 ? ". Times are means over the ranks, but a single step has its slowest rank's." : ".",
  );
}

/** @param {Steps} steps */
function stepChart({ count: steps, p50_s, p90_s, slowest, has_epochs, line }) {
  if (steps === 1) {
    return element("p", { class: "hint" }, `The only step, number ${slowest.step}, took ${duration(p50_s)}.`);
  }
  const epoch = slowest.epoch > 0 ? ` of epoch ${slowest.epoch}` : "";
  const about =
    `${count(steps)} marked, with any warm-up · p90 ${duration(p90_s)} · ` +
    `slowest ${duration(slowest.duration_s)} (step ${slowest.step}${epoch})`;
  /** From zero, so that a small difference looks small, unless a warm-up flattens the rest. @type {Scale} */
  const y = { ...timeScale("Duration"), logRatio: 30, range: fromZero };
  const x = plainScale(has_epochs ? "Step, counted over all epochs" : "Step");
  return chart(element("h3", {}, "Each step"), about, [["", line]], x, y);
}

/** @param {UsualStep} usual */
function steadyStep(usual) {
  const { warmup_count, warmup_s, mean_s, bounds } = usual;
  /** @type {Part[]} */
  const held = BOUNDS.map(([color, label, key]) => [color, label, bounds[key]]);
  held.sort((a, b) => b[2] - a[2]);
  return [
    tiles([
      ["Warm-up", warmup_count > 0 ? `${counted(warmup_count, "step")}, ${duration(warmup_s)}` : "none"],
      ["Steady", counted(usual.steady_count, "step")],
      ["Median", duration(usual.median_s)],
      ["Mean", `${duration(mean_s)} ± ${duration(usual.stddev_s)}`],
      ["Range", `${duration(usual.min_s)} to ${duration(usual.max_s)}`],
    ]),
    element(
      "div",
      { class: "side-by-side" },
      partsFigure("A mean steady step, on the thread that runs the loop", phaseParts(usual.phases), mean_s),
      partsFigure(`It is bound by ${usual.bound_by}`, held, mean_s),
    ),
  ];
}

/** @type {(usual: UsualStep, follow?: Follow) => Child[]} */
function slowSteps({ slow, drift }, follow) {
  /** @param {SlowStep} row */
  const id = ({ step, epoch }) => (epoch > 0 ? `${step} of epoch ${epoch}` : String(step));
  /** @type {Column<SlowStep>[]} */
  const columns = [
    { ...textColumn("Step", id), kind: "text minor" },
    { title: "Cause", key: (row) => row.cause, cell: (row) => sentence(row.cause), kind: "text wraps" },
    figureColumn("Time", (row) => row.duration_s),
    { ...figureColumn("Extra", (row) => row.extra_s), hint: "Beyond the median" },
    startColumn((row) => ({ ...row, name: `Step ${id(row)}` }), follow),
  ];
  const paces =
    drift && `${duration(drift.early_s)} in the first third to ${duration(drift.late_s)} in the last`;
  return [
    drift && element("p", {}, `Steps drift from ${paces}: `, sentence(drift.cause), "."),
    titledTable("Slow steps", slow, columns, "Time", 5),
  ];
}

/** @param {UsualStep} usual */
function stepTables({ lines, ranks, mean_s }) {
  const longest = Math.max(...ranks.map((rank) => rank.mean_s));
  return [
    titledTable(
      "Your lines in a mean steady step",
      lines,
      [
        codeColumn(
          "Line",
          (line) => line.name,
          (line) => line.location,
        ),
        { ...textColumn("Mostly in", (line) => line.calls ?? ""), kind: "text minor" },
        { ...textColumn("Phase", (line) => line.phase), kind: "text minor" },
        stateColumn((line) => line.state),
        estimateColumn("Time", (line) => line.wall_s),
        errorColumn((line) => line.error_s),
        shareColumn((line) => line.wall_s / mean_s),
      ],
      "Time",
      5,
    ),
    titledTable(
      "By rank",
      ranks.length > 1 ? ranks.toSorted((a, b) => naturally(a.process, b.process)) : [],
      [
        { ...textColumn("Process", (row) => row.process), kind: "text minor" },
        {
          title: "Phases",
          key: (row) => row.mean_s,
          cell: (row) => partsBar(phaseParts(row.phases), longest),
          kind: "wide",
        },
        figureColumn("Median", (row) => row.median_s),
        ...Object.keys(PHASE_COLORS).map((phase, at) =>
          figureColumn(
            capitalized(phase),
            (/** @type {RankSteps} */ row) => phaseParts(row.phases)[at][2] || null,
          ),
        ),
      ],
      undefined,
      8,
    ),
  ];
}

/** @param {DeviceWait[]} waits */
function deviceWaits(waits) {
  return titledTable(
    "Where the host waited for a device",
    waits,
    [
      textColumn("Call", (row) => row.name),
      placeColumn((row) => row.location),
      figureColumn("Count", (row) => row.count, count),
      figureColumn("Waited", (row) => row.wait_s),
      figureColumn("Device then idle", (row) => row.idle_s),
    ],
    "Waited",
    5,
  );
}

/** @type {(report: TraceReport, follow?: Follow) => HTMLElement | null} */
function stepsSection({ steps, usual_step: usual, device_waits }, follow) {
  if (!steps && !usual && device_waits.length === 0) {
    return null;
  }
  return section(
    "steps",
    "Steps",
    usual ? howStepsWereFound(usual) : !steps && "No whole step was found.",
    ...(usual ? steadyStep(usual) : []),
    steps && !(usual && steps.count === 1) && stepChart(steps),
    ...(usual ? [...slowSteps(usual, follow), ...stepTables(usual)] : []),
    deviceWaits(device_waits),
  );
}
