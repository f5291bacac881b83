// Where the ranks of a stuck job, and the threads of a running or killed program, were last seen.

/** @param {StackFrame} frame */
function frameEntry({ function: name, file, line, user }) {
  const place = element("bdi", {}, [file, line].filter((part) => part !== null).join(":"));
  return element("li", { class: user ? "users" : "" }, inCode(name), " ", place);
}

/** @type {(group: StackGroup, index: number) => HTMLElement} */
function stackEntry({ count: threads, first }, index) {
  const { name, tid, process, state, unchanged_s, ranges, frames } = first;
  const place = frames.find((frame) => frame.user) ?? frames[0];
  const facts = [
    threads > 1 && ` and ${count(threads - 1)} more`,
    state && `: ${STATES[state][0]}`,
    unchanged_s !== null && `, here for ${estimate(unchanged_s)}`,
    place && ", in ",
  ];
  const who = element("bdi", {}, `${process}, ${name === tid ? tid : `${name} ${tid}`}`);
  const inRange = ranges.map((range) =>
    element(
      "li",
      { class: "users" },
      "in range ",
      element("bdi", {}, range.name),
      ` for ${duration(range.so_far_s)}`,
    ),
  );
  return element(
    "details",
    index === 0 ? { open: "" } : {},
    element("summary", {}, who, ...facts, place && element("bdi", {}, place.function)),
    element("ul", { class: "notes" }, ...inRange, ...frames.map(frameEntry)),
  );
}

/** @param {StackGroup[]} groups */
function stacksSection(groups) {
  const hint =
    "The program still ran or was killed. This is where its threads were last seen, innermost first.";
  return groups.length > 0 ? section("stacks", "Last stacks", hint, ...groups.map(stackEntry)) : null;
}

/** @type {(place: StuckPlace, index: number) => HTMLElement} */
function stuckPlace({ text, missing, frames }, index) {
  const part = element("b", { class: missing ? "bad" : "" }, missing ? "Missing: " : "Waiting: ");
  if (frames.length === 0) {
    return element("p", {}, part, sentence(text));
  }
  return element(
    "details",
    index < 2 ? { open: "" } : {},
    element("summary", {}, part, sentence(text)),
    element("ul", { class: "notes" }, ...frames.map(frameEntry)),
  );
}

/** @param {StuckCall} stuck */
function stuckSection({ name, group, index, waiting_ranks, missing_ranks, waited_s, given_up, places }) {
  const call = element(
    "span",
    {},
    `Call ${index} of `,
    inCode(name),
    group && element("bdi", {}, ` in group ${group}`),
  );
  /** A bare number would read as a count. @param {string} list */
  const ranks = (list) => `${/^\d+$/.test(list) ? "rank" : "ranks"} ${list}`;
  const hasStacks = places.some(({ frames }) => frames.length > 0);
  return section(
    "stuck",
    "Stuck job",
    hasStacks && "The stacks are those of the ranks' main threads when last seen, innermost first.",
    tiles([
      [given_up ? "Failed" : "Stuck in", call],
      ["Missing", missing_ranks ? element("span", { class: "bad" }, ranks(missing_ranks)) : "none known"],
      [given_up ? "Gave up" : "Waiting", ranks(waiting_ranks)],
      ["Waited", duration(waited_s)],
    ]),
    ...places.map(stuckPlace),
  );
}
