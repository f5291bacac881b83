// Drives reports in headless Chromium. `main.rs` runs this in a scratch folder, with TICKLINE, CHROMIUM,
// PYTHON and PROGRAM set.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { hash } = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");
const { after, before, test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const TIMEOUT_MS = 120_000;
let browser;

before(async () => {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking"];
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args, timeout: TIMEOUT_MS });
});
after(() => browser.close());

const range = (name, ts, dur, more) => ({ ph: "X", cat: "cpu_op", name, pid: 1, tid: 1, ts, dur, ...more });

/** Ten steps of 100 ms. Step 7 has the slowest `forward`, and each rank loads for longer. */
function training(rank = 0, named = (name) => name) {
  const step = (number) => {
    const [ts, args] = [number * 1e5, { correlation: number + 1, device: 0, stream: 7 }];
    return [
      range(`ProfilerStep#${number}`, ts, 1e5, { cat: "user_annotation" }),
      range(named("forward"), ts, number === 7 ? 7e4 : 6e4),
      range(named("matmul"), ts + 1e3, 4e4),
      range("cudaLaunchKernel", ts + 2e3, 10, { cat: "cuda_runtime", args }),
      range(named("gemm"), ts + 3e3, 2e4, { cat: "kernel", pid: 0, tid: 7, args }),
      range(named("load"), ts + 7e4, 1e3 * (1 + rank)),
      range("gloo:all_reduce", ts + 8e4, 1e4 - 1e3 * rank),
      { ph: "C", name: named("residual"), pid: 1, tid: 1, ts, args: { value: 10 ** -number } },
      { ph: "i", name: named("tick"), pid: 1, tid: 1, ts },
    ];
  };
  const thread = { ph: "M", name: "thread_name", pid: 1, tid: 1, args: { name: named("main") } };
  const steps = Array.from({ length: 10 }, (_, number) => step(number));
  return { distributedInfo: { rank }, traceEvents: [thread, ...steps.flat()] };
}

/** Runs `script` where `tickline` is the command under test. */
function shell(script, cwd = ".") {
  const env = { ...process.env, PATH: `${path.dirname(process.env.TICKLINE)}:${process.env.PATH}` };
  return execFileSync("bash", ["-c", script], { cwd, env, encoding: "utf8", stdio: "pipe" });
}

/** A test of the report of `traces`, by file name. Any message, dialog or request fails it. */
function onPage(claim, traces, check, command = "tickline report traces/*") {
  test(claim, async () => {
    fs.rmSync("traces", { recursive: true, force: true });
    fs.mkdirSync("traces");
    for (const [name, trace] of Object.entries(traces)) {
      fs.writeFileSync(Buffer.from(`traces/${name}`, "latin1"), JSON.stringify(trace));
    }
    shell(`${command} -o report.html`);
    const page = await browser.newPage({ viewport: { width: 1200, height: 900 } });
    page.setDefaultTimeout(TIMEOUT_MS);
    const [url, problems] = [pathToFileURL("report.html").href, []];
    page.on("console", (message) => problems.push(message.text()));
    page.on("pageerror", (error) => problems.push(error.stack));
    page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => request.url() === url || problems.push(request.url()));
    await page.goto(url);
    await drawn(page);
    await check(page);
    await drawn(page);
    await page.close();
    assert.deepEqual(problems, []);
  });
}

const drawn = (page) =>
  page.evaluate(async () => {
    for (let frame = 0; frame < 3; frame++) {
      await new Promise(requestAnimationFrame);
    }
  });
const sections = (page) => page.locator("section").evaluateAll((all) => all.map(({ id }) => id));
const operators = (page) => page.locator("#operators .opens .label").allTextContents();
const pixels = async (canvas) => hash("sha1", await canvas.evaluate((element) => element.toDataURL()));
const command = (page) => page.locator("#export-command").textContent();

async function press(page, ...keys) {
  for (const key of keys) {
    await page.keyboard.press(key);
  }
}

/** Pastes the page's command into a shell in another folder, and gives what it exports, in microseconds. */
async function exported(page) {
  fs.mkdirSync("elsewhere", { recursive: true });
  shell(await command(page), "elsewhere");
  shell((await command(page)).replace(/perfetto -o window.pftrace$/, "chrome -o window.json"), "elsewhere");
  const events = JSON.parse(fs.readFileSync("elsewhere/window.json")).traceEvents.filter(
    ({ ph }) => ph === "X",
  );
  const [starts, ends] = [events.map(({ ts }) => ts), events.map(({ ts, dur }) => ts + dur)];
  return [Math.min(...starts), Math.max(...ends)].map((time) => Number(time.toFixed(3)));
}

const ONE = { "run.json": training() };
const JOB = { "0.json": training(0), "1.json": training(1), "2.json": training(5) };

onPage("a job has every section, findings first, and each fits a phone", JOB, async (page) => {
  assert.equal(
    (await sections(page)).join(),
    "findings,health,operators,flame,timeline,steps,counters,gpu,ranks,marks",
  );
  assert.match(await page.locator("#findings li").first().textContent(), /Rank 5 is the straggler/);
  const load = page.locator("#heat-map tr", { hasText: "load" }).locator(".heat");
  assert.deepEqual(await load.allTextContents(), ["10.0ms", "20.0ms", "60.0ms"]);
  assert.ok(await page.getByLabel("Log scale").isChecked());
  await page.locator("#steps .u-over").hover({ position: { x: 2, y: 50 } });
  await page.locator("#steps .u-legend", { hasText: "100ms" }).waitFor();
  await page.setViewportSize({ width: 375, height: 700 });
  await drawn(page);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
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
});

onPage(
  "an empty window says so",
  ONE,
  async (page) => {
    assert.deepEqual(await sections(page), ["findings", "health"]);
    assert.match(await page.locator("#findings").textContent(), /Nothing lies between --from and --to/);
  },
  "tickline report traces --from 5s",
);

onPage(
  "a trace that is cut short is incomplete",
  ONE,
  async (page) => {
    assert.match(await page.locator("#health .bad").textContent(), /^Incomplete/);
    assert.match(await command(page), /^tickline export TRACE /);
  },
  "head -c 3000 traces/run.json | tickline report -",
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
  "tickline report traces --from 200ms --to 900ms",
);

const MARKUP = "</script><!--<script>\"'&amp;<img src=x onerror=alert(1)> שלום ";
const hostile = (rank) => training(rank, (name) => `${name}${MARKUP}\u202e{data}`);

onPage("names stay text", { "<b>.json": hostile(0), "<i>.json": hostile(1) }, async (page) => {
  const shown = (name) => `${name}${MARKUP}\\u{202e}{data}`;
  assert.equal((await operators(page))[0], shown("matmul"));
  await page.locator("#operators .opens").first().click();
  const expected = { timeline: "main", counters: "residual", gpu: "gemm", ranks: "load", marks: "tick" };
  for (const [id, name] of Object.entries(expected)) {
    assert.ok((await page.locator(`#${id}`).textContent()).includes(shown(name)), id);
  }
  await page.locator(".lanes canvas").first().hover();
  assert.equal(await page.title(), "<b>.json and 1 more · Tickline report");
  assert.deepEqual([await page.locator("img").count(), await page.locator("script").count()], [0, 3]);
});

onPage("the page and its drawings follow the theme", ONE, async (page) => {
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
});

const recording = (argument) =>
  `tickline record -q -o traces/run -- "$PYTHON" "$PROGRAM" ${argument}; tickline report traces/run`;

onPage(
  "a program with no ranges begins with its wall time, and what is sampled says so",
  {},
  async (page) => {
    assert.equal((await sections(page)).join(), "wall,findings,health,code,flame,timeline,threads");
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
    await page.setViewportSize({ width: 375, height: 700 });
    await drawn(page);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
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
