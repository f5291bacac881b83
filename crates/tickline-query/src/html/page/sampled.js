// What the samples say: where the wall time went, the user's lines, functions, and the threads' states.

/** @type {<Row>(title: string, key: (row: Row) => number | null) => Column<Row>} */
function estimateColumn(title, key) {
  return figureColumn(title, (row) => key(row) || null, estimate);
}

/** @type {<Row>(key: (row: Row) => number | null) => Column<Row>} */
function errorColumn(key) {
  return { ...figureColumn("±", key), hint: "The error, at 95% confidence" };
}

/** @type {<Row>(key: (row: Row) => State | null) => Column<Row>} */
function stateColumn(key) {
  /** @param {State} state */
  const label = (state) =>
    element("span", { class: "label" }, swatch(striped(STATES[state][1])), STATES[state][0]);
  return {
    title: "State",
    key,
    cell: (row) => label(key(row) ?? "running"),
    kind: "text minor",
    hint: "The commonest",
  };
}

/** @param {State[]} states */
function stateLegend(states) {
  const used = Object.entries(STATES).filter(([state]) => states.some((each) => each === state));
  return legend(used.map(([, [label, color]]) => [striped(color), label]));
}

/** @type {(times: [State, number][]) => Part[]} */
function stateParts(times) {
  return times.map(([state, time]) => [striped(STATES[state][1]), STATES[state][0], time]);
}

/** @type {(samples: Samples, wall_s: number | null) => HTMLElement | null} */
function wallSection({ rate_hz, members, wall_parts, wall_states }, wall_s) {
  if (wall_parts.length === 0) {
    return null;
  }
  const whole_s = wall_s || sum(wall_parts, (part) => part.wall_s);
  /** @type {Column<WallPart>[]} */
  const columns = [
    codeColumn(
      "Place",
      (part) => part.name,
      (part) => part.location,
    ),
    { ...textColumn("Mostly in", (part) => part.calls ?? ""), kind: "text minor" },
    stateColumn((part) => part.state),
    estimateColumn("Time", (part) => part.wall_s),
    errorColumn((part) => part.error_s),
    shareColumn((part) => part.wall_s / whole_s),
  ];
  const whose = members > 1 ? `The mean of ${count(members)} main threads` : "The main thread";
  return section(
    "wall",
    "Wall time",
    `Where it went. ${whose}, sampled at ${rate_hz} Hz. Every sampled figure on this page has a ~.`,
    new Table("Where the wall time went", columns, { limit: 16 }).show(wall_parts),
    partsBar(stateParts(wall_states.map(({ state, wall_s }) => [state, wall_s])), whole_s, estimate),
    legend(
      wall_states.map(({ state, wall_s, error_s }) => [
        striped(STATES[state][1]),
        `${STATES[state][0]} ${estimate(wall_s)} ± ${duration(error_s)}`,
      ]),
    ),
  );
}

/** @param {Samples} samples */
function linesSection({ lines, functions }) {
  if (lines.length === 0 && functions.length === 0) {
    return null;
  }
  const hasThreads = lines.some((line) => line.main_s < line.wall_s);
  /** @type {(title: string, key: (line: ShownLine) => number | null) => Column<ShownLine>} */
  const ifThreads = (title, key) => estimateColumn(title, (line) => (hasThreads ? key(line) : null));
  return section(
    "code",
    "Code",
    "Sampled, and summed over threads. A line's time includes what it calls outside your code.",
    titledTable("Your lines", lines, [
      codeColumn(
        "Line",
        (line) => line.place,
        (line) => line.file,
      ),
      { ...textColumn("Mostly in", (line) => line.calls ?? ""), kind: "text minor" },
      stateColumn((line) => line.state),
      figureColumn("Threads", (line) => (hasThreads ? line.thread_count : null), count),
      estimateColumn("Wall", (line) => line.wall_s),
      errorColumn((line) => line.error_s),
      ifThreads("On main", (line) => line.main_s),
      estimateColumn("Running", (line) => line.running_s),
      {
        ...ifThreads("Wait", (line) => line.other_wait_s),
        hint: "The longest that one other thread waited there",
      },
    ]),
    titledTable("Functions on a core", functions, [
      codeColumn(
        "Function",
        (row) => row.name,
        (row) => row.file,
      ),
      { ...textColumn("File", (row) => row.file?.split("/").pop() ?? ""), kind: "text minor" },
      { ...estimateColumn("Running", (row) => row.running_s), hint: "On a core, as the innermost function" },
      errorColumn((row) => row.running_error_s),
      { ...estimateColumn("Total", (row) => row.total_s), hint: "Anywhere on a stack, waits included" },
    ]),
  );
}

/** @param {Thread[]} threads */
function threadsSection(threads) {
  if (threads.length === 0) {
    return null;
  }
  const states = /** @type {State[]} */ (Object.keys(STATES));
  /** @type {(thread: Thread) => Part[]} */
  const parts = (thread) => stateParts(states.map((state) => [state, thread[`${state}_s`] ?? 0]));
  const longest = Math.max(...threads.map((thread) => thread.wall_s));
  const isOneProcess = threads.every(({ process }) => process === threads[0].process);
  /** @type {Column<Thread>[]} */
  const columns = [
    {
      ...textColumn("Thread", ({ name, tid }) => (name === tid ? tid : `${name} ${tid}`)),
      kind: "text minor",
    },
    { ...textColumn("Process", ({ process }) => (isOneProcess ? "" : process)), kind: "text minor" },
    {
      title: "States",
      key: (row) => row.wall_s,
      cell: (row) => partsBar(parts(row), longest, estimate),
      kind: "wide",
    },
    figureColumn("Life", (row) => row.wall_s),
    estimateColumn("Running", (row) => row.running_s),
    errorColumn((row) => row.states_error_s),
  ];
  return section(
    "threads",
    "Threads",
    "Each thread's life by its sampled states. The threads that tell the wall time come first, then those that ran longest.",
    new Table("Threads", columns, { details: (row) => partsLegend(parts(row), row.wall_s, estimate) }).show(
      threads,
    ),
    stateLegend(states.filter((state) => threads.some((thread) => thread[`${state}_s`]))),
  );
}
