// What `torch.compile` compiled and why, where it could not, and the compiled code that ran.

/** @type {(compilations: Compilation[], follow?: Follow) => Child} */
function compilationTable(compilations, follow) {
  const phases = [...new Set(compilations.flatMap((its) => its.phases.map(({ name }) => name)))];
  /** @type {(its: Compilation) => Part[]} */
  const parts = (its) =>
    its.phases.map(({ name, duration_s }) => [
      HOST_COLORS[phases.indexOf(name) % HOST_COLORS.length],
      name,
      duration_s,
    ]);
  const hasRanks = compilations.some(({ rank }) => rank !== compilations[0].rank);
  /** @type {Column<Compilation>[]} */
  const columns = [
    { ...textColumn("Function", (its) => its.function), kind: "text minor" },
    placeColumn((its) => its.location),
    {
      ...figureColumn("Time", (its) => its.duration_s),
      cell: ({ duration_s, finished }) => duration(duration_s) + (finished ? "" : " so far"),
    },
    { ...textColumn("Guard that had failed", (its) => its.guard ?? ""), kind: "text wraps" },
    { ...textColumn("Mostly in", (its) => its.phases[0]?.name ?? ""), kind: "text minor" },
    figureColumn("Rank", (its) => (hasRanks ? its.rank : null), String),
    figureColumn("Step", (its) => its.step, String),
    startColumn((its) => ({ ...its, name: `Compiling ${its.function}` }), follow),
  ];
  /** @param {Compilation} its */
  const details = (its) =>
    element(
      "div",
      {},
      its.location && element("p", {}, inCode(its.location)),
      partsBar(parts(its), its.duration_s),
      partsLegend(parts(its), its.duration_s),
    );
  const table = new Table("Compilations", columns, { details });
  table.opened.add(compilations.reduce((a, b) => (b.duration_s > a.duration_s ? b : a)));
  return table.show(compilations);
}

/** @type {(compiler: Compiler, follow?: Follow) => HTMLElement} */
function compilationsSection({ compilations, graph_breaks, compiled }, follow) {
  const total_s = sum(compilations, (its) => its.duration_s);
  return section(
    "compilations",
    "Compilations",
    compilations.length > 0
      ? `${counted(compilations.length, "compilation")} took ${duration(total_s)} in all. Open a row for its phases.`
      : "Nothing was compiled during the trace.",
    compilations.length > 0 && compilationTable(compilations, follow),
    titledTable("Graph breaks", graph_breaks, [
      placeColumn((row) => row.location),
      { ...textColumn("Reason", (row) => row.reason ?? ""), kind: "text wraps" },
    ]),
    titledTable(
      "Compiled regions and kernels",
      compiled,
      [
        textColumn("Name", (row) => row.name),
        { ...textColumn("Kind", (row) => row.kind), kind: "text minor" },
        figureColumn("Calls", (row) => row.count, count),
        { ...figureColumn("Total", (row) => row.total_s), hint: "Without any compiling inside it" },
        figureColumn("Mean", (row) => row.total_s / row.count),
      ],
      "Total",
      8,
    ),
  );
}
