// What a reader sees first: what was traced, the findings, and the health of the data.

/** @param {Page} page */
function pageHeader({ title, report }) {
  const usual = report.usual_step;
  const steps = usual ? usual.warmup_count + usual.steady_count : (report.steps?.count ?? null);
  /** @type {[string, string | false | null | undefined][]} */
  const figures = [
    ["Wall time", report.wall_s !== null && report.wall_s > 0 && duration(report.wall_s)],
    ["Ranges", count(report.ranges)],
    ["In host ranges", report.host_s > 0 && duration(report.host_s)],
    ["Device time", report.device_s > 0 && duration(report.device_s)],
    ["Steps", steps !== null && count(steps)],
    report.ranks
      ? ["Ranks", count(report.ranks.count)]
      : ["Traces", report.traces > 1 && count(report.traces)],
  ];
  const [from, to] = [report.from_s, report.to_s].map((time) => time !== null && timeLabels([time])[0]);
  const window = from || to ? `, from ${from || "the start"} to ${to || "the end"}` : "";
  const heading = element(
    "div",
    {},
    element("p", { class: "hint" }, `Tickline report${window}`),
    element("h1", {}, named(title)),
  );
  return element("header", {}, heading, tiles(figures));
}

/** @type {(report: TraceReport, sections: HTMLElement[]) => HTMLElement} */
function findingsSection(report, sections) {
  /** @param {Finding} finding */
  const entry = ({ section, text, location, gain_s }) => {
    const topic = sections.find(({ id }) => id === section)?.firstElementChild?.textContent;
    return element(
      "li",
      {},
      topic ? element("a", { href: `#${section}` }, topic) : element("span"),
      element(
        "div",
        {},
        sentence(text),
        location && element("p", { class: "hint" }, element("bdi", {}, location)),
      ),
      gain_s !== null && element("b", { class: "gain" }, `up to ${duration(gain_s)}`),
    );
  };
  const [causes, remarks] = [true, false].map((isCause) =>
    report.findings.filter(({ kind }) => (kind !== null) === isCause).map(entry),
  );
  // Without steps to compare, finding no cause clears nothing.
  const noCause =
    Number(report.usual_step?.steady_count) > 1
      ? "No cause of lost time stands out."
      : "There are too few steps to name a cause with its gain.";
  const isNarrowed = report.from_s !== null || report.to_s !== null;
  const nothing = isNarrowed
    ? "Nothing lies between --from and --to, which count from the trace's start."
    : "The trace has no events.";
  return section(
    "findings",
    "Findings",
    causes.length === 0 && (sections.length > 1 ? noCause : nothing),
    causes.length > 0 && element("ul", { class: "findings causes" }, ...causes),
    remarks.length > 0 && element("h3", {}, causes.length > 0 ? "Also measured" : "What was measured"),
    remarks.length > 0 && element("ul", { class: "findings" }, ...remarks),
  );
}

/** @param {string[]} sentences */
function bullets(sentences) {
  const items = sentences.map((sentence) => element("li", {}, sentence));
  return items.length > 0 && element("ul", { class: "notes" }, ...items);
}

/** @param {Process} process */
function processEntry({ pid, host, rank, command, ended, exit_code, signal, path }) {
  const facts = [
    rank !== null && `rank ${rank}`,
    pid !== null && `pid ${pid}`,
    host && `on ${host}`,
    ended !== "unknown" && ended,
    exit_code !== null && `status ${exit_code}`,
    signal !== null && `signal ${signal}`,
  ];
  const what = inCode(command.join(" ") || path);
  return element("li", {}, what, " ", facts.filter(Boolean).join(", "));
}

/** @type {(title: string, items: HTMLElement[]) => Child} */
function folded(title, items) {
  const list = element("ul", { class: "notes" }, ...items);
  return items.length > 0 && element("details", {}, element("summary", {}, title), list);
}

/** @param {Page} page */
function healthSection({ complete, intact, health_figures, health_notes, report }) {
  const loss = intact ? "Intact: only the oldest events were shed" : "Incomplete: data was lost or damaged";
  const verdict = complete ? "Complete: nothing was lost" : loss;
  const open = report.open.map(({ name, process, thread, so_far_s }) => {
    const parts = [name, `${process}, ${thread}`].map((text) => element("bdi", {}, text));
    return element("li", {}, element("code", {}, parts[0]), ` for ${duration(so_far_s)} in `, parts[1]);
  });
  return section(
    "health",
    "Health",
    null,
    element("p", { class: `verdict ${intact ? "good" : "bad"}` }, verdict),
    bullets([...health_figures, ...health_notes]),
    report.coarsened.length > 0 && element("h3", {}, "Coarsened for this page"),
    bullets(report.coarsened),
    folded("Ranges still open", open),
    folded("Processes and files", report.processes.map(processEntry)),
  );
}
