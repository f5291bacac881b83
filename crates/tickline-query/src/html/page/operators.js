// The operator table. A row opens to its histogram and its slowest calls.

/** @param {Operator} op */
function histogram({ histogram: { edges_ns, counts }, min_s, max_s }) {
  const edges = edges_ns.map((edge) => Math.min(Math.max(edge / 1e9, min_s), max_s));
  const most = Math.max(...counts);
  const bars = counts.map((calls, index) => {
    const title = `${count(calls)} from ${duration(edges[index])} to ${duration(edges[index + 1])}`;
    const height = calls && Math.max((100 * calls) / most, 2);
    return element("span", { title, style: `--share: ${height}%` });
  });
  const parts = Math.min(4, counts.length);
  const ticks = Array.from({ length: parts + 1 }, (_, part) => Math.round((part * counts.length) / parts));
  const labels = ticks.map((tick) =>
    element("span", { style: `--share: ${(100 * tick) / counts.length}%` }, duration(edges[tick])),
  );
  const label = `Histogram of durations from ${duration(min_s)} to ${duration(max_s)}`;
  return element(
    "div",
    {},
    element("h3", {}, `Calls by duration (log scale; the tallest bar is ${count(most)})`),
    element("div", { class: "histogram", role: "img", "aria-label": label }, ...bars),
    element("div", { class: "histogram-axis" }, ...labels),
  );
}

/** @type {(op: Operator, names: Names, hasSeveralTraces: boolean, follow?: Follow) => HTMLElement} */
function slowestCalls(op, names, hasSeveralTraces, follow) {
  const [name, color] = [names.text(op.name), names.colors[op.name]];
  const calls = op.slowest.map(([start_s, duration_s, trace, title, process]) =>
    element(
      "li",
      {},
      element("b", {}, duration(duration_s)),
      timeLink({ name, color, start_s, duration_s, lane: { trace, title, process } }, follow),
      named(hasSeveralTraces ? `${trace}, ${title}` : title),
    ),
  );
  return element("div", {}, element("h3", {}, "Slowest calls"), element("ol", { class: "calls" }, ...calls));
}

/** @type {(names: Names) => Column<OperatorRow>[]} */
function operatorColumns(names) {
  return [
    { title: "Name", key: (op) => names.text(op.name), cell: (op) => names.label(op.name), kind: "text" },
    { ...textColumn("Category", (op) => names.all[op.name].category), kind: "text minor" },
    figureColumn("Calls", (op) => op.count ?? null, count),
    { ...figureColumn("Total", (op) => op.inclusive_s), hint: "Time under the same name counts once" },
    { ...figureColumn("Self", (op) => op.self_s), hint: "Time as the thread's innermost range" },
    shareColumn((op) => (op.share_pct === null ? null : op.share_pct / 100)),
    { ...figureColumn("Device", (op) => op.device_s || null), hint: "Device work launched inside it" },
    figureColumn("p50", (op) => op.p50_s ?? null),
    figureColumn("p99", (op) => op.p99_s ?? null),
    figureColumn("Max", (op) => op.max_s ?? null),
  ];
}

/** @type {(report: TraceReport, names: Names, follow?: Follow) => HTMLElement | null} */
function operatorsSection({ ops, traces }, names, follow) {
  if (ops.length === 0) {
    return null;
  }
  /** @param {OperatorRow} row */
  const details = (row) => {
    if (names.all[row.name].is_unranged) {
      const whose = "It counts for the thread that leads each rank, and not for pools or workers.";
      return element("p", { class: "hint" }, `This time is in no range that has ended. ${whose}`);
    }
    const op = /** @type {Operator} */ (row);
    const figures = Object.entries({ min: op.min_s, mean: op.mean_s, p90: op.p90_s });
    const facts = [...figures.map(([label, time]) => `${label} ${duration(time)}`), op.location];
    return element(
      "div",
      { class: "operator" },
      element(
        "p",
        {},
        inCode(names.all[op.name].name),
        element("span", { class: "hint" }, ` ${facts.filter(Boolean).join(" · ")}`),
      ),
      histogram(op),
      slowestCalls(op, names, traces > 1, follow),
    );
  };
  const table = new Table("Operators", operatorColumns(names), { sortBy: "Self", limit: 15, details });

  const kinds = {
    host: "Host",
    runtime: "Host",
    device: "Device",
    device_range: "Other",
    wrapper: "Other",
  };
  const groups = ["Host", "Device", "Start/end", "Other"]
    .map((title) => ({
      title,
      rows: ops.filter((op) => (op.async ? "Start/end" : kinds[names.all[op.name].role]) === title),
    }))
    .filter(({ rows }) => rows.length > 0);
  let [chosen, found] = [0, groups.map(({ rows }) => rows)];
  const status = element("p", { class: "hint", role: "status" });
  /** @param {number} group */
  const show = (group) => {
    chosen = group;
    tabs.press(group);
    tabs.buttons.forEach((tab, index) => fill(tab, `${groups[index].title} (${count(found[index].length)})`));
    table.show(found[group], groups[group].rows);
    fill(status, found[group].length === 0 && "No name or category matches.");
  };
  const tabs = choice(
    groups.map(({ title }) => title),
    show,
  );
  const search = searchBox("Search operators", (query) => {
    found = groups.map(({ rows }) => rows.filter((op) => names.matches(op.name, query)));
    const withMatches = found.findIndex((rows) => rows.length > 0);
    show(found[chosen].length > 0 || withMatches < 0 ? chosen : withMatches);
  });
  show(0);
  const hint = "Open a row for its histogram and its slowest calls.";
  const controls = element("div", { class: "controls" }, search, tabs.group);
  return section("operators", "Operators", hint, controls, table.root, status);
}
