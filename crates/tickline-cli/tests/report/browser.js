// Opens reports in a headless browser. `mod.rs` runs `main.js` in a scratch folder, with TICKLINE, BROWSER, PYTHON
// and PROGRAM set.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { hash } = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");
const { after, before, test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium, firefox } = require("playwright-core");

const TIMEOUT_MS = 120_000;
const IS_FIREFOX = path.basename(process.env.BROWSER).startsWith("firefox");
const DESKTOP = { width: 1200, height: 900 };
const PHONE = { width: 375, height: 700 };
let browser, page;
const REPORT = pathToFileURL("report.html").href;
const problems = [];

before(async () => {
  const options = { executablePath: process.env.BROWSER, timeout: TIMEOUT_MS };
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking"];
  // This channel is an unpatched Firefox, driven by WebDriver BiDi.
  browser = await (IS_FIREFOX
    ? firefox.launch({ ...options, channel: "moz-firefox" })
    : chromium.launch({ ...options, args }));
  // The tests share a tab, since opening one takes longer than most of them.
  page = await browser.newPage();
  page.setDefaultTimeout(TIMEOUT_MS);
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url() === REPORT || problems.push(request.url()));
});
after(() => browser.close());

/** Runs `script` where `tickline` is the command under test. */
function shell(script, cwd = ".") {
  const env = { ...process.env, PATH: `${path.dirname(process.env.TICKLINE)}:${process.env.PATH}` };
  return execFileSync("bash", ["-c", script], { cwd, env, encoding: "utf8", stdio: "pipe" });
}

/** A test of the report of `traces`, by file name. Any message, dialog or request fails it. */
function onPage(claim, traces, check, { command = "tickline report traces/*", skip = false } = {}) {
  test(claim, { skip }, async () => {
    fs.rmSync("traces", { recursive: true, force: true });
    fs.mkdirSync("traces");
    for (const [name, trace] of Object.entries(traces)) {
      fs.writeFileSync(Buffer.from(`traces/${name}`, "latin1"), JSON.stringify(trace));
    }
    shell(`${command} -o report.html`);
    problems.length = 0;
    await page.setViewportSize(DESKTOP);
    // Loading the same address again would restore its scroll and its fields.
    await page.goto("about:blank");
    await page.goto(REPORT);
    await drawn(page);
    await check(page);
    await drawn(page);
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

async function assertFitsPhone(page) {
  await page.setViewportSize(PHONE);
  await drawn(page);
  const widths = await page.locator("html").evaluate((root) => [root.scrollWidth, root.clientWidth]);
  assert.equal(widths[0], widths[1]);
}

/** Whether nothing covers or clips the middle of it. */
const isInView = (locator) =>
  locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });

/** The cells of each row of the table called `label`. */
const rows = (page, label) =>
  page
    .locator(`table[aria-label^="${label}"] tbody tr:not(.details)`)
    .evaluateAll((all) => all.map(({ cells }) => [...cells].map(({ textContent }) => textContent)));

module.exports = {
  IS_FIREFOX,
  assertFitsPhone,
  command,
  drawn,
  exported,
  isInView,
  onPage,
  pixels,
  press,
  rows,
  sections,
};
