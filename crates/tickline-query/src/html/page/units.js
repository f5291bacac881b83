// Numbers as people read them, and as the terminal's tables have them.

/** @type {[name: string, seconds: number][]} */
const TIME_UNITS = [
  ["ns", 1e-9],
  ["us", 1e-6],
  ["ms", 1e-3],
  ["s", 1],
  ["min", 60],
  ["h", 3600],
];

/** Three significant digits and a unit. @param {number} seconds */
function duration(seconds) {
  const [unit, size] = TIME_UNITS.find(([, size]) => Math.abs(seconds) / size < 999.5) ?? TIME_UNITS[5];
  const value = seconds / size;
  const isWhole = unit === "min" || (unit === "ns" && Math.abs(value - Math.round(value)) < 1e-6);
  const decimals = isWhole || Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2;
  return seconds === 0 ? "0" : `${value.toFixed(decimals)}${unit}`;
}

/** A sampled time. @param {number} seconds */
function estimate(seconds) {
  return `~${duration(seconds)}`;
}

/** The unit, no larger than a second, for times of up to `seconds`. @param {number} seconds */
function unitFor(seconds) {
  return TIME_UNITS.slice(0, 4).findLast(([, size]) => Math.abs(seconds) >= size) ?? TIME_UNITS[0];
}

/** Labels for an axis, in one unit and with all the digits that tell them apart. @param {number[]} ticks */
function timeLabels(ticks) {
  const [unit, size] = unitFor(Math.max(...ticks));
  return ticks.map((tick) => (tick === 0 ? "0" : `${Number((tick / size).toPrecision(12))}${unit}`));
}

/** @param {number} number */
function count(number) {
  return number.toLocaleString("en-US");
}

/** @param {number} number @param {string} noun */
function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} text */
function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {number} share */
function percent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

/** A value of unknown scale. @param {number} value */
function quantity(value) {
  const isPlain = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7);
  return isPlain ? String(Number(value.toPrecision(7))) : Number(value.toPrecision(4)).toExponential();
}

/** @param {number} value */
function bytes(value) {
  const power = Math.min(Math.max(Math.floor(Math.log10(Math.abs(value)) / 3), 0), 4);
  return Number((value / 1000 ** power).toPrecision(4)) + ["B", "kB", "MB", "GB", "TB"][power];
}

/** @type {<Row>(rows: Row[], figure: (row: Row) => number) => number} */
function sum(rows, figure) {
  return rows.reduce((total, row) => total + figure(row), 0);
}

/** Orders `rank 2` before `rank 10`. */
const naturally = new Intl.Collator("en", { numeric: true }).compare;
