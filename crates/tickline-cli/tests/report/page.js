// The page as a whole, its tables, its flame graph and its timeline.

const assert = require("node:assert/strict");
const {
  IS_FIREFOX,
  assertFitsPhone,
  command,
  drawn,
  exported,
  onPage,
  pixels,
  press,
  sections,
} = require("./browser.js");
const { JOB, ONE, range, training } = require("./traces.js");

const operators = (page) => page.locator("#operators .opens .label").allTextContents();

onPage("a job has every section, findings first, and each fits a phone", JOB, async (page) => {
  assert.equal(
    (await sections(page)).join(),
    "findings,health,steps,operators,flame,critical,timeline,counters,gpu,ranks,marks",
  );
  assert.match(await page.locator("#findings").textContent(), /Rank 8 is the straggler/);
  const load = page.locator("#heat-map tr", { hasText: "load" }).locator(".heat");
  assert.deepEqual(await load.allTextContents(), ["10.0ms", "20.0ms", "90.0ms"]);
  assert.ok(await page.getByLabel("Log scale").isChecked());
  await page.locator("#steps .u-over").hover({ position: { x: 2, y: 50 } });
  await page.locator("#steps .u-legend", { hasText: "100ms" }).waitFor();
  await assertFitsPhone(page);
});

const sample = (ts, value) => ({ ph: "C", name: "heap_bytes", pid: 1, tid: 1, ts, args: { value } });

onPage(
  "a counter of bytes is shown as sizes",
  { "heap.json": [sample(0, 0), sample(1, 25e8), sample(2, 1500)] },
  async (page) => {
    assert.equal(await page.locator("#counters .hint").textContent(), "last 1.5kB · min 0B · max 2.5GB");
  },
);

onPage(
  "a diverging counter keeps its axis",
  { "far.json": [sample(0, 1), sample(1, 1e60)].map((event) => ({ ...event, name: "residual" })) },
  async (page) => {
    await page.getByLabel("Log scale").uncheck();
    await page.evaluate(() => {
      globalThis.labels = [];
      globalThis.CanvasRenderingContext2D.prototype.fillText = (text) => globalThis.labels.push(text);
    });
    await page.getByLabel("Log scale").check();
    await drawn(page);
    assert.ok((await page.evaluate(() => globalThis.labels)).includes("1e+54"));
  },
);

onPage("sections with no data are left out", { "one.json": [range("only", 0, 5)] }, async (page) => {
  assert.deepEqual(await sections(page), ["findings", "health", "operators", "flame", "timeline"]);
  assert.match(await page.locator("#findings .hint").textContent(), /too few steps to name a cause/);
});

onPage(
  "an empty window says so",
  ONE,
  async (page) => {
    assert.deepEqual(await sections(page), ["findings", "health"]);
    assert.match(await page.locator("#findings").textContent(), /Nothing lies between --from and --to/);
  },
  { command: "tickline report traces --from 5s" },
);

onPage(
  "a trace that is cut short is incomplete",
  ONE,
  async (page) => {
    assert.match(await page.locator("#health .bad").textContent(), /^Incomplete/);
    assert.match(await command(page), /^tickline export TRACE /);
  },
  { command: "head -c 3000 traces/run.json | tickline report -" },
);

onPage("operators sort, and are found in any group", ONE, async (page) => {
  assert.deepEqual((await operators(page)).slice(0, 2), ["matmul", "forward"]);
  const heading = (name) => page.locator("#operators th", { hasText: name });
  await heading("Total").getByRole("button").click();
  assert.deepEqual((await operators(page)).slice(0, 2), ["forward", "matmul"]);
  await press(page, "Enter");
  assert.deepEqual((await operators(page)).slice(0, 2), ["cudaLaunchKernel", "load"]);
  assert.equal(await heading("Total").getAttribute("aria-sort"), "ascending");
  for (const [query, found] of [
    ["MAT", ["matmul"]],
    ["gem", ["gemm"]],
    ["(.*", []],
  ]) {
    await page.getByLabel("Search operators").fill(query);
    assert.deepEqual(await operators(page), found);
  }
  assert.match(await page.locator("#operators [role=status]").textContent(), /No name/);
});

onPage("a row opens by keyboard, and its slowest call leads to its window", ONE, async (page) => {
  await page.getByRole("button", { name: "forward" }).focus();
  await press(page, "Enter");
  const bars = await page
    .locator(".histogram span")
    .evaluateAll((all) => all.map(({ title }) => parseInt(title)));
  assert.deepEqual(bars.filter(Boolean), [9, 1]);
  await press(page, "Tab", "Enter");
  assert.deepEqual(await exported(page), [693_000, 777_000]);
});

onPage("the flame graph zooms by mouse and by keyboard", ONE, async (page) => {
  const [canvas, status] = [page.locator("#flame canvas"), page.locator("#flame .status")];
  const whole = await pixels(canvas);
  await canvas.click({ position: { x: 700, y: 50 } });
  assert.notEqual(await pixels(canvas), whole);
  await page.getByRole("button", { name: "Reset zoom" }).click();
  assert.equal(await pixels(canvas), whole);
  await page.locator(".flame").focus();
  await press(page, "ArrowDown", "ArrowDown", "ArrowRight");
  assert.match(await status.textContent(), /^gloo:all_reduce100ms \(10.0% of all\)/);
  await press(page, "ArrowLeft", "ArrowDown", "Enter");
  // Zoomed, it reaches across.
  await canvas.hover({ position: { x: 1000, y: 70 } });
  assert.match(await page.getByRole("tooltip").textContent(), /^matmul400ms/);
  await press(page, "Escape");
  assert.equal(await pixels(canvas), whole);
  await page.getByRole("button", { name: "Device time launched" }).click();
  assert.match(await status.textContent(), /200ms/);
});

const ODD_FILES = {
  'it\'s a "run" $(touch x) `y` !z*.json': training(),
  "-line\nbreak \xff'\\.json": training(),
};

onPage("a dragged window is exported exactly, whatever the files are called", ODD_FILES, async (page) => {
  await page.locator(".axis").scrollIntoViewIfNeeded();
  const { x, y, width } = await page.locator(".axis").boundingBox();
  await page.mouse.move(x + 0.6 * width, y + 5);
  await page.mouse.down();
  await page.mouse.move(x + 0.25 * width, y + 60, { steps: 3 });
  await page.mouse.up();
  const fields = await page.locator("#timeline input").evaluateAll((all) => all.map(({ value }) => value));
  const selected = fields.map((seconds) => Math.round(seconds * 1e6));
  assert.ok(Math.abs(selected[0] - 250_000) < 3000 && Math.abs(selected[1] - 600_000) < 3000, `${selected}`);
  assert.deepEqual(await exported(page), selected);
});

onPage(
  "a narrowed report counts from the trace's start, by keyboard and to the nanosecond",
  ONE,
  async (page) => {
    assert.deepEqual(await exported(page), [200_000, 900_000]);
    await page.locator(".timeline").focus();
    await press(page, "ArrowRight", "ArrowRight", "Shift+ArrowRight");
    assert.deepEqual(await exported(page), [210_000, 290_000]);
    const whole = await page.locator(".axis").textContent();
    await press(page, "Enter");
    assert.match(await page.locator(".axis").textContent(), /^210ms220ms/);
    await press(page, "Escape");
    assert.equal(await page.locator(".axis").textContent(), whole);
    await page.locator("#timeline input").first().fill("300.000001");
    await page.locator("#timeline input").last().fill("412.345678");
    assert.deepEqual(await exported(page), [300_000.001, 412_345.678]);
  },
  { command: "tickline report traces --from 200ms --to 900ms" },
);

const MARKUP = "</script><!--<script>\"'&amp;<img src=x onerror=alert(1)> שלום ";
const hostile = (rank) => training(rank, (name) => `${name}${MARKUP}\u202e{data}`);

onPage("names stay text", { "<b>.json": hostile(0), "<i>.json": hostile(1) }, async (page) => {
  const shown = (name) => `${name}${MARKUP}\\u{202e}{data}`;
  assert.equal((await operators(page))[0], shown("matmul"));
  await page.locator("#operators .opens").first().click();
  const expected = { counters: "residual", gpu: "gemm", ranks: "load", marks: "tick" };
  for (const [id, name] of Object.entries(expected)) {
    assert.ok((await page.locator(`#${id}`).textContent()).includes(shown(name)), id);
  }
  assert.ok((await page.locator(".lanes > .name").first().getAttribute("title")).startsWith(shown("main")));
  await page.locator(".calls .link").first().click();
  assert.equal(await page.locator(".call .name").first().textContent(), shown("matmul"));
  await page.locator(".lanes canvas").first().hover();
  assert.equal(await page.title(), "<b>.json and 1 more · Tickline report");
  assert.deepEqual([await page.locator("img").count(), await page.locator("script").count()], [0, 3]);
});

// Nothing can change the theme of a running Firefox.
onPage(
  "the page and its drawings follow the theme",
  ONE,
  async (page) => {
    const canvases = await page.locator("canvas").all();
    const looks = () =>
      Promise.all([
        page.evaluate(() => getComputedStyle(document.body).backgroundColor),
        ...canvases.map(pixels),
      ]);
    const light = await looks();
    await page.emulateMedia({ colorScheme: "dark" });
    await drawn(page);
    (await looks()).forEach((dark, index) => assert.notEqual(dark, light[index], `drawing ${index}`));
    await page.emulateMedia({ colorScheme: "light" });
  },
  { skip: IS_FIREFOX },
);

const recording = (argument) => ({
  command: `tickline record -q -o traces/run -- "$PYTHON" "$PROGRAM" ${argument}; tickline report traces/run`,
});

onPage(
  "a program with no ranges has its wall time after the findings, and what is sampled says so",
  {},
  async (page) => {
    assert.equal((await sections(page)).join(), "findings,health,wall,code,flame,timeline,threads");
    const rest = page.locator("#wall tr", { hasText: "rest;</script><img src=x>" });
    assert.match(await rest.textContent(), /sleep~\d/);
    await page.locator(".flame").focus();
    await press(page, "ArrowDown");
    const status = page.locator("#flame .status");
    assert.match(await status.textContent(), /^\(main thread\)\d[^±]*$/);
    await press(page, "ArrowDown");
    assert.match(await status.textContent(), /^~.*~\d.* ± .*sampled$/);
    await page.locator(".lanes canvas").last().hover();
    assert.match(await page.getByRole("tooltip").textContent(), /~|No sample/);
    assert.deepEqual([await page.locator("img").count(), await page.locator("script").count()], [0, 3]);
    await assertFitsPhone(page);
  },
  recording("plain"),
);

onPage(
  "a killed program shows where it stood, and its ranges above its samples",
  {},
  async (page) => {
    assert.match(await page.locator("#stacks details").first().textContent(), /in range stuck/);
    const headings = await page.locator(".lanes > .name").allTextContents();
    assert.deepEqual(headings.slice(1, 3), ["~ lines", "~ states"]);
  },
  recording("killed"),
);
