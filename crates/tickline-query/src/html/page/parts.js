// A whole and its parts: as a bar, and in words for whoever cannot point at that.

/** @typedef {[color: string, label: string, time_s: number]} Part */
/** @typedef {(seconds: number) => string} ShowTime */

/** @type {(parts: Part[], whole_s: number, show?: ShowTime) => HTMLElement} */
function partsBar(parts, whole_s, show = duration) {
  const shown = parts.filter(([, , time]) => time > 0);
  const texts = shown.map(([, label, time]) => `${label}: ${show(time)}`);
  const pieces = shown.map(([color, , time], at) =>
    element("span", { title: texts[at], style: `background: ${color}; width: ${(100 * time) / whole_s}%` }),
  );
  return element("div", { class: "stack", role: "img", "aria-label": texts.join("; ") }, ...pieces);
}

/** @type {(parts: Part[], whole_s: number, show?: ShowTime) => HTMLElement} */
function partsLegend(parts, whole_s, show = duration) {
  return legend(
    parts
      .filter(([, , time]) => time > 0)
      .map(([color, label, time]) => [
        color,
        element(
          "span",
          {},
          element("bdi", {}, label),
          element("b", {}, ` ${show(time)}`),
          ` (${percent(time / whole_s)})`,
        ),
      ]),
  );
}

/** @type {(title: Child, parts: Part[], whole_s: number) => HTMLElement} */
function partsFigure(title, parts, whole_s) {
  const heading = element("h3", {}, title);
  return element("div", { class: "part" }, heading, partsBar(parts, whole_s), partsLegend(parts, whole_s));
}
