// Builds elements. Text only ever becomes a text node, so no name can turn into markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    made.setAttribute(key, String(value));
  }
  fill(made, ...children);
  return made;
}

/** @type {(parent: Element, ...children: Child[]) => void} */
function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** The user's text, on one line, and kept from reordering what stands around it. @param {string} text */
function named(text, whole = text) {
  return element("bdi", { class: "name", title: whole }, text || "(no name)");
}

/** @param {string} text */
function inCode(text) {
  return element("code", {}, element("bdi", {}, text));
}

/** A sentence whose names are in backticks. @param {string} text */
function sentence(text) {
  const parts = text.split(/`(.+?)`(?=[ .,;:]|$)/).map((part, index) => (index % 2 ? inCode(part) : part));
  return element("span", {}, ...parts);
}

/** The figures that have a value, each under its label. @param {[label: string, value: Child][]} figures */
function tiles(figures) {
  const shown = figures.map(
    ([label, value]) => value && element("div", {}, element("dt", {}, label), element("dd", {}, value)),
  );
  return element("dl", {}, ...shown);
}

/** @type {(label: Child, act: () => void, attributes?: Record<string, string>) => HTMLButtonElement} */
function button(label, act, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, label);
  made.addEventListener("click", act);
  return made;
}

/** @type {(label: string, act: (query: string) => void) => HTMLInputElement} */
function searchBox(label, act) {
  const box = element("input", { type: "search", placeholder: label, "aria-label": label });
  box.addEventListener("input", () => act(box.value.trim().toLowerCase()));
  return box;
}

/**
 * Buttons of which one is pressed.
 * @param {string[]} labels
 * @param {(index: number) => void} act
 */
function choice(labels, act) {
  /** @param {number} chosen */
  const press = (chosen) =>
    buttons.forEach((each, index) => each.setAttribute("aria-pressed", String(index === chosen)));
  const buttons = labels.map((label, index) =>
    button(label, () => {
      press(index);
      act(index);
    }),
  );
  press(0);
  return { buttons, press, group: labels.length > 1 && element("div", { class: "choice" }, ...buttons) };
}

/** @type {(id: string, title: string, hint: Child, ...children: Child[]) => HTMLElement} */
function section(id, title, hint, ...children) {
  const heading = element("h2", { id: `${id}-title` }, title);
  const attributes = { id, class: "card", "aria-labelledby": heading.id };
  return element("section", attributes, heading, hint && element("p", { class: "hint" }, hint), ...children);
}

/** @param {string} color */
function swatch(color) {
  return element("span", { class: "swatch", style: `background: ${color}` });
}

/** The background of what is sampled. @param {string} color */
function striped(color) {
  return `repeating-linear-gradient(135deg, #fff5 0 1px, transparent 1px 4px), ${color}`;
}

/** @param {[color: string, label: Child][]} entries */
function legend(entries) {
  const items = entries.map(([color, label]) => element("li", {}, swatch(color), label));
  return element("ul", { class: "legend" }, ...items);
}

/** Runs what `keys` has for a key, in place of what the browser would do.
 * @type {(target: HTMLElement, keys: Record<string, (shift: boolean) => void>) => void} */
function onKeys(target, keys) {
  target.addEventListener("keydown", (event) => {
    if (event.key in keys && !(event.ctrlKey || event.metaKey || event.altKey)) {
      event.preventDefault();
      keys[event.key](event.shiftKey);
    }
  });
}

/** Shows what `describe` gives for the point under the pointer, in `target`'s own pixels.
 * @type {(target: HTMLElement, describe: (x: number, y: number) => Child[] | null) => void} */
function onHover(target, describe) {
  const tip = element("div", { class: "tip", role: "tooltip" });
  target.addEventListener("pointerleave", () => tip.remove());
  target.addEventListener("pointermove", (event) => {
    const lines = event.buttons ? null : describe(event.offsetX, event.offsetY);
    if (!lines) {
      return tip.remove();
    }
    fill(tip, ...lines.map((line) => line && element("div", {}, line)));
    document.body.append(tip);
    const left = Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20);
    const fitsBelow = event.clientY + 16 + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(left, 0)}px`;
    tip.style.top = `${event.clientY + (fitsBelow ? 16 : -8 - tip.offsetHeight)}px`;
  });
}
