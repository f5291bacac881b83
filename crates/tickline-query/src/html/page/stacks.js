// Where the threads of a running or killed program were last seen.

/** @param {StackFrame} frame */
function frameEntry({ function: name, file, line, user }) {
  const place = element("bdi", {}, [file, line].filter((part) => part !== null).join(":"));
  return element(
    "li",
    { class: user ? "users" : "" },
    element("code", {}, element("bdi", {}, name)),
    " ",
    place,
  );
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
