// What filled each device's memory.

/** @type {(title: string, holders: Holder[], whole_bytes?: number) => Child} */
function holderTable(title, holders, whole_bytes) {
  return titledTable(
    title,
    holders,
    [
      textColumn("Made by", (row) => row.name),
      placeColumn((row) => row.location),
      figureColumn("Size", (row) => row.bytes, bytes),
      shareColumn((row) => (whole_bytes ? row.bytes / whole_bytes : null)),
      figureColumn("Tensors", (row) => row.count, count),
    ],
    "Size",
    8,
  );
}

/** @param {Failure} failure */
function failedAllocation({ name, location, time_s, requested_bytes, allocated_bytes }) {
  return element(
    "p",
    { class: "bad" },
    `It ran out at ${duration(time_s)}, when `,
    inCode(name),
    ...(location ? [" at ", inCode(location)] : []),
    ` asked for ${bytes(requested_bytes)}, with ${bytes(allocated_bytes)} in use.`,
  );
}

/** @param {DeviceMemory} device */
function deviceMemory(device) {
  const { peak_bytes, peak_s, peak_step, reserved_bytes, curve, growth, failure } = device;
  const line = { x: curve.map(({ time_s }) => time_s), mean: curve.map((point) => point.bytes), band: null };
  const y = { ...plainScale("In use", bytes), logRatio: Infinity, range: fromZero };
  const step = peak_step === null ? "" : `, in step ${peak_step}`;
  return [
    tiles([
      ["Peak", bytes(peak_bytes)],
      ["Reserved", reserved_bytes !== null && bytes(reserved_bytes)],
      [device.killed ? "When it was killed" : "At the end", bytes(device.end_bytes)],
      ["Growth a step", growth && bytes(growth.bytes_per_step)],
      ["Allocations", count(device.allocation_count)],
    ]),
    failure && failedAllocation(failure),
    curve.length > 1 &&
      chart(
        element("h3", {}, "Over time"),
        "The highest use in each stretch",
        [["", line]],
        timeScale("Time"),
        y,
      ),
    holderTable(`Alive at the peak (at ${duration(peak_s)}${step})`, device.at_peak, peak_bytes),
    failure &&
      failure.allocated_bytes !== peak_bytes &&
      holderTable("Alive when it ran out", failure.holders, failure.allocated_bytes),
    growth && holderTable(`Gained in the last ${counted(growth.step_count, "step")}`, growth.holders),
  ];
}

/** @param {DeviceMemory[]} devices */
function memorySection(devices) {
  const isOneProcess = devices.every(({ process }) => process === devices[0].process);
  const titles = devices.map(({ device, process }) => (isOneProcess ? device : `${device} of ${process}`));
  const labels = distinctLabels(titles).map((label, at) => `${label} (${bytes(devices[at].peak_bytes)})`);
  const shown = element("div", { class: "panel" });
  /** @param {number} index */
  const show = (index) => fill(shown, ...deviceMemory(devices[index]));
  show(0);
  const where = devices.length > 1 ? "each device" : inCode(titles[0]);
  const hint = element(
    "span",
    {},
    "The tensors on ",
    where,
    ", by the operator and the line that made them.",
  );
  return section("memory", "Memory", hint, choice(labels, show).group, shown);
}
