// The work that operators did, and a roofline of their products, convolutions and attention.

const ROOFLINE = { height: 300, left: 56, bottom: 36, margin: 10 };

/** Three digits and a metric prefix. @param {number} value */
function amount(value) {
  const power = Math.min(Math.max(Math.floor(Math.log10(value) / 3), 0), 6);
  return Number((value / 1000 ** power).toPrecision(3)) + ["", "k", "M", "G", "T", "P", "E"][power];
}

/** From a power of ten below the values to one above. @type {(values: number[]) => Span} */
function decades(values) {
  const powers = values.map(Math.log10);
  return [10 ** Math.floor(Math.min(...powers) - 0.1), 10 ** Math.ceil(Math.max(...powers) + 0.1)];
}

class Roofline {
  canvas = element("canvas", { role: "img", "aria-label": "Roofline" });
  /** Where each point was last drawn. @type {[x: number, y: number][]} */
  places = [];

  /** @param {WorkDone} work */
  constructor({ points, peaks }) {
    this.points = points
      .filter(({ total_s }) => total_s > 0)
      .map((point) => ({
        ...point,
        x: point.flop / point.bytes,
        y: (point.flop * point.count) / point.total_s,
      }));
    this.types = [...new Set(this.points.map((point) => point.number_type))];
    // The points of several models would not belong under one roof.
    const devices = new Set(peaks.map(({ device }) => device));
    const roofs = peaks.filter(({ device }) => devices.size === 1 || device !== "the CPU");
    this.roofs = new Set(roofs.map(({ device }) => device)).size === 1 ? roofs : [];
    onHover(this.canvas, (x, y) => this.describe(x, y));
  }

  /** @param {NumberType | null} type */
  color(type) {
    return LINE_COLORS[this.types.indexOf(type) % LINE_COLORS.length];
  }

  /** @param {number} width */
  draw(width) {
    const { height, left, bottom, margin } = ROOFLINE;
    const memory = this.roofs.find((roof) => roof.number_type === null)?.per_s;
    const tops = this.roofs.filter(
      (roof) => roof.number_type !== null && this.types.includes(roof.number_type),
    );
    const ridges = memory ? tops.map((roof) => roof.per_s / memory) : [];
    const across = decades([...this.points.map(({ x }) => x), ...ridges]);
    const up = decades([...this.points.map(({ y }) => y), ...tops.map((roof) => roof.per_s)]);
    /** @type {(value: number, span: Span) => number} */
    const part = (value, [least, most]) => Math.log(value / least) / Math.log(most / least);
    /** @type {(x: number, y: number) => [number, number]} */
    const place = (x, y) => [
      left + part(x, across) * (width - left - 2 * margin),
      height - bottom - part(y, up) * (height - bottom - margin),
    ];
    const context = cleared(this.canvas, width, height);
    /** @type {(color: string, ...corners: [number, number][]) => void} */
    const line = (color, ...corners) => {
      context.strokeStyle = color;
      context.beginPath();
      corners.forEach((corner) => context.lineTo(...place(...corner)));
      context.stroke();
    };
    context.fillStyle = themed("muted");
    context.textAlign = "right";
    for (const y of powersOfTen(...up)) {
      line(themed("line"), [across[0], y], [across[1], y]);
      context.fillText(amount(y), left - 6, place(across[0], y)[1]);
    }
    context.textAlign = "center";
    for (const x of powersOfTen(...across)) {
      line(themed("line"), [x, up[0]], [x, up[1]]);
      context.fillText(amount(x), place(x, up[0])[0], height - bottom + 10);
    }
    context.fillText("FLOP for each byte", (width + left) / 2, height - 8);
    context.lineWidth = 2;
    for (const { number_type, per_s } of tops) {
      const first = memory ? Math.max(across[0], up[0] / memory) : across[0];
      /** @type {[number, number][]} */
      const slope = memory ? [[first, first * memory]] : [];
      line(this.color(number_type), ...slope, [memory ? per_s / memory : first, per_s], [across[1], per_s]);
    }
    this.places = this.points.map(({ x, y }) => place(x, y));
    context.globalAlpha = 0.7;
    this.points.forEach(({ number_type, total_s }, at) => {
      context.fillStyle = this.color(number_type);
      context.beginPath();
      context.arc(...this.places[at], 3 + 7 * Math.sqrt(total_s / this.points[0].total_s), 0, 2 * Math.PI);
      context.fill();
    });
  }

  /** @type {(x: number, y: number) => Child[] | null} */
  describe(x, y) {
    const distances = this.places.map((place) => Math.hypot(place[0] - x, place[1] - y));
    const nearest = Math.min(...distances);
    const point = nearest < 12 && this.points[distances.indexOf(nearest)];
    return point
      ? [
          named(point.name),
          `${counted(point.count, "call")} of ${amount(point.flop)}FLOP, ${duration(point.total_s)} in all`,
          `${amount(point.y)}FLOP/s`,
        ]
      : null;
  }

  figure() {
    const area = element("div", { class: "chart" }, this.canvas);
    keepDrawn(area, () => this.draw(area.clientWidth));
    const about = `FLOP/s of each shape, as large as its time.${this.roofs.length > 0 ? " The lines are the peaks." : ""}`;
    return element(
      "figure",
      {},
      element("figcaption", {}, element("h3", {}, "Roofline"), element("span", { class: "hint" }, about)),
      area,
      legend(this.types.map((type) => [this.color(type), type ?? "other types"])),
    );
  }
}

/** @param {WorkDone} work */
function workSection(work) {
  const roofline = new Roofline(work);
  const sources = [...new Set(work.peaks.map(({ device, source }) => `${device} by ${source}`))];
  /** @type {Column<WorkDone["ops"][0]>[]} */
  const columns = [
    textColumn("Operator", ([name]) => name),
    figureColumn("Time", ([, time_s]) => time_s),
    figureColumn("FLOP/s", ([, , rates]) => rates.flop_per_s, amount),
    figureColumn("Bytes/s", ([, , rates]) => rates.bytes_per_s, amount),
    figureColumn(
      "Of the peak",
      ([, , rates]) => rates.peak_pct,
      (pct) => percent(pct / 100),
    ),
    { ...textColumn("Bound by", ([, , rates]) => rates.bound_by ?? ""), kind: "text minor" },
  ];
  return section(
    "work",
    "Work done",
    sources.length > 0
      ? `Beside the peaks of ${sources.join(" and of ")}.`
      : "No peak is known. The command tickline doctor measures a CPU's, and --peak takes any.",
    tiles([
      ["FLOP", work.flop !== null && amount(work.flop)],
      ["Moved", work.bytes !== null && bytes(work.bytes)],
      ["Time with a formula", percent(work.counted_pct / 100)],
      ["A step's share of the peak", work.utilization_pct !== null && percent(work.utilization_pct / 100)],
    ]),
    roofline.points.length > 0 && roofline.figure(),
    new Table("Work done", columns, { sortBy: "Time", limit: 8 }).show(work.ops),
  );
}
