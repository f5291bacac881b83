// Puts the page together. The other scripts come before this one and share its scope.

/** Gives the time that no range has its rows in the table.
 * @param {Omit<TraceReport, "ops"> & { ops: OperatorRow[] }} report */
function addUnranged({ unranged, names, ops }) {
  for (const [text, self_s, share_pct] of unranged) {
    const name = names.push({ name: text, category: "", role: "host", is_unranged: true }) - 1;
    ops.push({ name, async: false, inclusive_s: self_s, self_s, share_pct });
  }
}

/** @param {Page} page */
function showReport(page) {
  const { report } = page;
  addUnranged(report);
  const names = new Names(report);
  const { samples } = report;
  const hasTimes = report.timeline || report.sampled_timeline || callSpans(report).length > 0;
  const timeline = hasTimes ? new TimelineView(page, names) : null;
  const stuck = report.stuck && stuckSection(report.stuck);
  const wall = samples && wallSection(samples, report.wall_s);
  const health = healthSection(page);
  const sections = [
    wall,
    stepsSection(report, timeline?.follow),
    report.compiler && compilationsSection(report.compiler, timeline?.follow),
    report.memory.length > 0 ? memorySection(report.memory) : null,
    stacksSection(report.stacks),
    operatorsSection(report, names, timeline?.follow),
    report.work && workSection(report.work),
    samples && linesSection(samples),
    flameSection(report, names),
    report.critical && criticalSection(report.critical),
    timeline && timelineSection(timeline, names),
    samples && threadsSection(samples.threads),
    report.counters.length > 0 ? countersSection(report.counters) : null,
    report.gpu && gpuSection(report.gpu, report.device_s),
    report.ranks && ranksSection(report.ranks, stuck !== null),
    report.marks.length > 0 ? marksSection(report.marks) : null,
  ].filter((each) => each !== null);
  const first = stuck ? [stuck] : [];
  const findings = findingsSection(report, [health, ...first, ...sections]);
  const links = [...first, findings, ...sections].map((each) =>
    element("a", { href: `#${each.id}` }, each.firstElementChild?.textContent),
  );
  document.title = `${page.title} · Tickline report`;
  document.body.append(
    pageHeader(page),
    element("nav", { "aria-label": "Sections" }, ...links),
    element("main", {}, stuck, element("div", { class: "lead" }, findings, health), ...sections),
    element("footer", { class: "hint" }, `Written by Tickline ${page.version}. Percentiles are within 1%.`),
  );
}

showReport(JSON.parse(String(document.getElementById("data")?.textContent)));
