// A table that sorts by any column and shows its first rows.

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => string | number | null} key What it sorts by. A column with no values is left out.
 * @property {(row: Row) => Child} cell
 * @property {string} [kind] The class of its cells.
 * @property {string} [hint]
 */

/** @type {<Row>(title: string, key: (row: Row) => string) => Column<Row>} */
function textColumn(title, key) {
  return { title, key: (row) => key(row) || null, cell: (row) => named(key(row)), kind: "text" };
}

/** @type {<Row>(title: string, key: (row: Row) => number | null, show?: (value: number) => Child) => Column<Row>} */
function figureColumn(title, key, show = duration) {
  return { title, key, cell: (row) => show(Number(key(row))), kind: "figure" };
}

/** A name, with its file for whoever points at it.
 * @type {<Row>(title: string, name: (row: Row) => string, file: (row: Row) => string | null) => Column<Row>} */
function codeColumn(title, name, file) {
  return {
    ...textColumn(title, name),
    cell: (row) => named(name(row), [name(row), file(row) ?? ""].join("\n")),
  };
}

/** A `file:line` without its folders. @type {<Row>(location: (row: Row) => string | null) => Column<Row>} */
function placeColumn(location) {
  return { ...codeColumn("Place", (row) => location(row)?.split("/").pop() ?? "", location), kind: "place" };
}

/** A figure on a bar that is `share` of the cell. @type {(text: string, share: number) => HTMLElement} */
function metered(text, share) {
  return element("span", { class: "meter", style: `--share: ${Math.min(100 * share, 100)}%` }, text);
}

/** @type {<Row>(key: (row: Row) => number | null) => Column<Row>} */
function shareColumn(key) {
  return figureColumn("Share", key, (share) => metered(percent(share), share));
}

/** @template Row */
class Table {
  /** @type {Row[]} */
  rows = [];
  /** @type {Column<Row>[]} */
  shownColumns = [];
  /** @type {Set<Row>} */
  opened = new Set();
  head = element("tr");
  body = element("tbody");
  more = button("", () => {
    this.limit += 100;
    this.render();
  });

  /**
   * @param {string} label
   * @param {Column<Row>[]} columns
   * @param {object} options
   * @param {string} [options.sortBy] A column's title. Without one, the rows keep their order.
   * @param {number} [options.limit]
   * @param {(row: Row) => Node} [options.details] What a row shows when its first cell is pressed.
   */
  constructor(label, columns, { sortBy, limit = 10, details } = {}) {
    this.columns = columns;
    this.sortBy = columns.find((column) => column.title === sortBy);
    this.ascending = false;
    this.limit = limit;
    this.details = details;
    this.more.className = "more";
    const table = element("table", { "aria-label": label }, element("thead", {}, this.head), this.body);
    this.root = element("div", {}, element("div", { class: "scrolls" }, table), this.more);
  }

  /** @param {Row[]} rows @param {Row[]} all What decides the columns, so that a search does not change them. */
  show(rows, all = rows) {
    this.rows = rows;
    this.shownColumns = this.columns.filter(
      (column, index) => index === 0 || all.some((row) => column.key(row) !== null),
    );
    fill(this.head, ...this.shownColumns.map((column) => this.heading(column)));
    this.render();
    return this.root;
  }

  /** @param {Column<Row>} column */
  heading(column) {
    const sort = () => {
      this.ascending = this.sortBy === column ? !this.ascending : column.kind === "text";
      this.sortBy = column;
      this.render();
    };
    const control = button(column.title, sort, column.hint ? { title: column.hint } : {});
    return element("th", { scope: "col", class: column.kind ?? "" }, control);
  }

  sorted() {
    const key = this.sortBy?.key ?? (() => null);
    const sign = this.ascending ? 1 : -1;
    return this.rows.toSorted((first, second) => {
      const [a, b] = [key(first), key(second)];
      if (a === null || b === null) {
        return Number(a === null) - Number(b === null);
      }
      return sign * (typeof a === "string" ? naturally(a, String(b)) : a - Number(b));
    });
  }

  render() {
    this.shownColumns.forEach((column, index) => {
      const order = this.ascending ? "ascending" : "descending";
      this.head.children[index].ariaSort = column === this.sortBy ? order : null;
    });
    const shown = this.sorted().slice(0, this.limit);
    fill(this.body, ...shown.flatMap((row) => this.lines(row)));
    this.more.hidden = shown.length === this.rows.length;
    this.more.textContent = `Show more (${count(shown.length)} of ${count(this.rows.length)})`;
  }

  /** @param {Row} row */
  lines(row) {
    const cells = this.shownColumns.map((column, index) =>
      element(
        "td",
        { class: column.kind ?? "" },
        (index === 0 || column.key(row) !== null) && column.cell(row),
      ),
    );
    const line = element("tr", {}, ...cells);
    const details = this.details;
    if (!details) {
      return [line];
    }
    const below = () =>
      element("tr", { class: "details" }, element("td", { colspan: cells.length }, details(row)));
    const isOpen = this.opened.has(row);
    const opener = element(
      "button",
      { type: "button", "aria-expanded": String(isOpen) },
      cells[0].firstChild,
    );
    cells[0].append(opener);
    line.className = "opens";
    line.addEventListener("click", () => {
      if (this.opened.delete(row)) {
        line.nextElementSibling?.remove();
      } else {
        this.opened.add(row);
        line.after(below());
      }
      opener.ariaExpanded = String(this.opened.has(row));
    });
    return isOpen ? [line, below()] : [line];
  }
}

/** A table under a heading, or nothing if it has no rows.
 * @type {<Row>(title: string, rows: Row[], columns: Column<Row>[], sortBy?: string, limit?: number) => Child} */
function titledTable(title, rows, columns, sortBy, limit) {
  const table = () => new Table(title, columns, { sortBy, limit }).show(rows);
  return rows.length > 0 && element("div", { class: "part" }, element("h3", {}, title), table());
}
