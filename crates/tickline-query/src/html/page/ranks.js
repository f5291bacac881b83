// The ranks of a job: who waits for whom, and a heat map of operators by rank.

/** Up to this many columns, a cell has room for its figure. */
const LABELLED_COLUMNS = 12;
const HEAT_ROWS = 20;

/** @param {Job} job */
function heatMap({ columns, heat }) {
  const isLabelled = columns.length <= LABELLED_COLUMNS;
  const furthest = Math.max(...heat.flatMap((row) => row.cells.map(([time]) => Math.abs(time - row.mean_s))));
  /** @type {Column<Job["heat"][0]>[]} */
  const ranks = columns.map(([first, last], at) => ({
    title: isLabelled ? `Rank ${first}` : String(first),
    hint: first === last ? `Rank ${first}` : `Ranks ${first} to ${last}`,
    kind: isLabelled ? "heat" : "heat narrow",
    key: (row) => row.cells[at][0] - row.mean_s,
    cell: ({ cells, mean_s }) => {
      const [time, rank] = cells[at];
      const side = time < mean_s ? "below" : "above";
      const title = `Rank ${rank}: ${duration(time)}, ${duration(Math.abs(time - mean_s))} ${side} the mean`;
      const strength = (100 * Math.abs(time - mean_s)) / furthest || 0;
      const style = `background: color-mix(in oklab, var(--${side}) ${strength}%, var(--track))`;
      return element(
        "span",
        { title, style, role: "img", "aria-label": title },
        isLabelled && duration(time),
      );
    },
  }));
  const table = new Table(
    "Operators by rank",
    [
      textColumn("Name", (row) => row.name),
      { ...textColumn("On", (row) => (row.role === "device" ? "device" : "host")), kind: "text minor" },
      figureColumn("Mean", (row) => row.mean_s),
      ...ranks,
    ],
    { limit: HEAT_ROWS },
  );
  return element(
    "div",
    { id: "heat-map", class: "part" },
    element("h3", {}, "Self time of each operator by rank, the most uneven first"),
    table.show(heat),
    legend([
      ["var(--below)", `${duration(furthest)} below the mean`],
      ["var(--track)", "At the mean"],
      ["var(--above)", `${duration(furthest)} above the mean`],
    ]),
  );
}

/** @param {Job} job @param {boolean} isStuck */
function ranksSection(job, isStuck) {
  const mostCaused = Math.max(...job.ranks.map((rank) => rank.caused_wait_s));
  /** @param {number} figure */
  const ifMatched = (figure) => (job.collectives.length > 0 ? figure : null);
  /** @type {Column<Job["ranks"][0]>[]} */
  const columns = [
    {
      title: "Rank",
      key: (row) => String(row.rank),
      cell: ({ rank }) =>
        element(
          "span",
          {},
          `${rank} `,
          rank === job.straggler_rank && element("b", { class: "bad" }, isStuck ? "missing" : "straggler"),
        ),
      kind: "text minor",
    },
    figureColumn("Step", (row) => row.mean_step_s),
    figureColumn("Compute", (row) => row.compute_s),
    figureColumn("Comm", (row) => row.communication_s),
    figureColumn("Idle", (row) => row.idle_s),
    figureColumn("Waited", (row) => ifMatched(row.wait_s)),
    figureColumn("Came last", (row) => ifMatched(row.last_count), count),
    figureColumn(
      "Others waited",
      (row) => ifMatched(row.caused_wait_s),
      (time) => metered(duration(time), time / mostCaused || 0),
    ),
  ];
  const sortBy = job.ranks.length > 16 ? "Others waited" : undefined;
  return section(
    "ranks",
    "Ranks",
    "A rank waits in a collective until the last one arrives." +
      (isStuck ? " These figures are from before the job got stuck, and do not tell why it did." : ""),
    new Table("Ranks", columns, { sortBy, limit: 16 }).show(job.ranks),
    job.heat.length > 0 && heatMap(job),
    titledTable(
      "Collectives",
      job.collectives,
      [
        textColumn("Name", (row) => (row.group ? `${row.name} in group ${row.group}` : row.name)),
        figureColumn("Calls", (row) => row.count, count),
        figureColumn("Transfer", (row) => row.transfer_s),
        figureColumn("Waited", (row) => row.wait_s),
        figureColumn(
          "Straggler",
          (row) => row.straggler_rank,
          (rank) => `rank ${rank}`,
        ),
      ],
      "Waited",
      5,
    ),
  );
}
