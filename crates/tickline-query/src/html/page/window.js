// The selected window, as fields to type in and as the command that exports it.

/** In whole nanoseconds from the trace's start. Null leaves that side open.
 * @typedef {[from: number | null, to: number | null]} Edges */

class WindowForm {
  /** @type {Edges} */
  edges = [null, null];
  /** Why what was typed is no window. @type {string | null} */
  problem = null;
  fields = [0, 1].map(() => element("input", { type: "number", min: 0, step: "any" }));
  message = element("p", { id: "window-message", class: "hint", role: "status" });
  command = element("code", { id: "export-command" });
  hint = element("p", { class: "hint" });
  copied = element("p", { id: "copied", class: "hint", role: "status" });

  /** @param {Page} page @param {Span} extent Of all that the report has. @param {() => void} changed */
  constructor(page, extent, changed) {
    this.page = page;
    this.changed = changed;
    this.first = Math.round(extent[0] * 1e9);
    this.last = Math.round(extent[1] * 1e9);
    const [unit, size] = unitFor(extent[1]);
    this.unit = unit;
    this.unitNs = Math.round(size * 1e9);
    this.fields.forEach((field) => field.addEventListener("input", () => this.read()));
    this.labels = ["From", "to"].map((word, index) => element("label", {}, word, this.fields[index], unit));
    const copy = button("Copy", () => this.copy());
    this.root = element("div", { class: "export" }, this.hint, this.command, copy, this.copied);
    this.describe();
  }

  async copy() {
    getSelection()?.selectAllChildren(this.command);
    try {
      await navigator.clipboard.writeText(String(this.command.textContent));
      fill(this.copied, "Copied.");
    } catch {
      // A page from a ticket system may have no clipboard.
      fill(this.copied, "This page may not use the clipboard. The command is selected for you to copy.");
    }
  }

  /** @param {number} ns */
  digits(ns) {
    const [whole, fraction = ""] = (ns / this.unitNs).toFixed(Math.round(Math.log10(this.unitNs))).split(".");
    return `${whole}.${fraction}`.replace(/\.?0*$/, "");
  }

  read() {
    const [from, to] = this.fields.map((field) =>
      field.value === "" ? null : Math.round(field.valueAsNumber * this.unitNs),
    );
    const [begins, ends] = [this.first, this.last].map((ns) => this.digits(ns) + this.unit);
    /** @type {[isWrong: boolean, field: number, problem: string][]} */
    const checks = [
      [this.fields[0].validity.badInput || Number(from) < 0, 0, "From must be a number, and not negative."],
      [this.fields[1].validity.badInput, 1, "The end must be a number."],
      [to !== null && to <= Number(from), 1, "The window must end after it begins."],
      [from !== null && from >= this.last, 0, `The timeline ends at ${ends}, before this window.`],
      [to !== null && to <= this.first, 1, `The timeline begins at ${begins}, after this window.`],
    ];
    const [, wrong, problem = null] = checks.find(([isWrong]) => isWrong) ?? [];
    this.problem = problem;
    this.edges = problem ? [null, null] : [from, to];
    this.announce(wrong, problem ?? (Number(to) > this.last && `The timeline ends at ${ends}.`));
  }

  /** Selects `span`, widened to round figures of about `grain_s`. @type {(span: Span | null, grain_s?: number) => void} */
  select(span, grain_s = 0) {
    const grain = 10 ** Math.floor(Math.log10(Math.max(grain_s * 1e9, 1)));
    if (span) {
      const [start, end] = span.map((time) => Math.max(Math.round(time * 1e9), 0) / grain);
      this.edges = [Math.floor(start) * grain, Math.max(Math.ceil(end), Math.floor(start) + 1) * grain];
    } else {
      this.edges = [null, null];
    }
    this.edges.forEach((ns, index) => (this.fields[index].value = ns === null ? "" : this.digits(ns)));
    this.problem = null;
    this.announce();
  }

  /** @returns {Span | null} */
  span() {
    const [from, to] = this.edges;
    return from === null && to === null ? null : [(from ?? this.first) / 1e9, (to ?? this.last) / 1e9];
  }

  /** @param {number} [wrongField] @param {Child} [message] */
  announce(wrongField, message) {
    this.fields.forEach((field, index) => (field.ariaInvalid = String(index === wrongField)));
    fill(this.message, message);
    this.message.classList.toggle("bad", this.problem !== null);
    this.describe();
    this.changed();
  }

  describe() {
    const { inputs, report } = this.page;
    const options = [report.from_s, report.to_s].flatMap((limit_s, index) => {
      const ns = this.edges[index] ?? (limit_s && Math.round(limit_s * 1e9));
      return ns === null ? [] : [["--from", "--to"][index], this.digits(ns) + this.unit];
    });
    const words = ["tickline export", inputs ?? "TRACE", ...options, "--format perfetto -o window.pftrace"];
    this.root.hidden = this.problem !== null;
    fill(this.command, !this.problem && words.join(" "));
    fill(this.copied);
    const span = this.span();
    const what = span ? `these ${duration(span[1] - span[0])}` : "all of it";
    const pipe = inputs === null ? " The trace came from a pipe, so put its path in place of TRACE." : "";
    fill(this.hint, `To inspect ${what}, run this and open the file at ui.perfetto.dev.${pipe}`);
  }
}
