// The report's names, each with one colour in every section.

const HOST_COLORS = ["#6ea8e6", "#f2a65a", "#7cc47f", "#e88383", "#b497e0", "#e6cb5a", "#67c7c4", "#e79ac6"];
const DEVICE_COLORS = ["#3fae94", "#e07b4f", "#8791ee", "#b3bd45", "#d174b4", "#4bb4e0"];
/** Each state's name and colour. @type {Record<State, [label: string, color: string]>} */
const STATES = {
  running: ["running", "#7cc47f"],
  runnable: ["waiting for a core", "#e6cb5a"],
  sleep: ["sleep", "#9db7d9"],
  io: ["I/O", "#4bb4e0"],
  lock: ["lock", "#e88383"],
  gil: ["GIL", "#b497e0"],
  other_wait: ["other wait", "#b9b0a3"],
};

class Names {
  /** @param {TraceReport} report */
  constructor({ names, ops }) {
    this.all = names;
    const ranked = ops
      .filter((op) => op.share_pct && !names[op.name].is_unranged)
      .sort((a, b) => Number(b.share_pct) - Number(a.share_pct));
    /** @type {(onDevice: boolean, colors: string[]) => [number, string][]} */
    const leaders = (onDevice, colors) =>
      ranked
        .filter((op) => (names[op.name].role === "device") === onDevice)
        .slice(0, colors.length)
        .map((op, place) => [op.name, colors[place]]);
    /** The names with the most self time get the strong colours. */
    this.leaders = new Map([...leaders(false, HOST_COLORS), ...leaders(true, DEVICE_COLORS)]);
    this.colors = names.map(({ name, sampled, state }, id) => {
      const hue = [...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 359, 7);
      if (sampled) {
        const ofCode =
          sampled === "user" ? `hsl(${15 + (hue % 36)} 90% ${68 + (hue % 13)}%)` : `hsl(${hue} 14% 80%)`;
        return state ? STATES[state][1] : ofCode;
      }
      return this.leaders.get(id) ?? `hsl(${hue} 16% 70%)`;
    });
  }

  /** @param {number} id */
  text(id) {
    const { name, short_name, sampled } = this.all[id];
    return sampled ? `~${name}` : (short_name ?? name);
  }

  /** @param {number} id */
  label(id) {
    return element(
      "span",
      { class: "label" },
      swatch(this.all[id].sampled ? striped(this.colors[id]) : this.colors[id]),
      named(this.text(id), this.all[id].name),
    );
  }

  /** Of the names with strong colours, each under a label that no other has. */
  legend() {
    const ids = [...this.leaders.keys()];
    /** @type {((id: number, at: number) => string)[]} */
    const fuller = [
      (id) => this.all[id].name,
      (id) => `${this.all[id].name} (${this.all[id].category})`,
      (id, at) => `${this.all[id].name} (${at + 1})`,
    ];
    const texts = fuller.reduce(
      (texts, textOf) =>
        texts.map((text, at) => (texts.indexOf(text) < texts.lastIndexOf(text) ? textOf(ids[at], at) : text)),
      ids.map((id) => this.text(id)),
    );
    const labels = distinctLabels(texts);
    return legend(ids.map((id, at) => [this.colors[id], named(labels[at], this.all[id].name)]));
  }

  /** @type {(id: number, lowerCaseQuery: string) => boolean} */
  matches(id, query) {
    const { name, short_name, category } = this.all[id];
    return [name, short_name, category].some((text) => text?.toLowerCase().includes(query));
  }
}
