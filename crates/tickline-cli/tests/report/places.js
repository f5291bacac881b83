// The report must lead to the place: a call on its lane, a window that stays, and figures that need no mouse.

const assert = require("node:assert/strict");
const {
  IS_FIREFOX,
  assertFitsPhone,
  command,
  drawn,
  exported,
  isInView,
  onPage,
  pixels,
  press,
} = require("./browser.js");
const { ONE, kernel, range } = require("./traces.js");

/** Opens the row of `name`, follows its slowest call, and gives the link. */
async function follow(page, name) {
  await page.getByLabel("Search operators").fill(name);
  const opener = page.locator("#operators .opens button").first();
  if ((await opener.getAttribute("aria-expanded")) === "false") {
    await opener.click();
  }
  const link = page.locator(".calls .link").first();
  await link.click();
  await drawn(page);
  return link;
}

/** The heading of the lane that has the call, and the call's label. Both are in view, and the call is drawn. */
async function followed(page) {
  assert.ok(await isInView(page.locator(".call b")));
  const [box, lane] = [
    await page.locator(".call-box").boundingBox(),
    await page.locator(".axis").boundingBox(),
  ];
  assert.ok(box.width >= 5 && box.x >= lane.x - 1 && box.x + box.width <= lane.x + lane.width + 1);
  assert.ok(await page.locator(".overlay .selection").isHidden());
  return page
    .locator(".call")
    .evaluate((call) => [call.parentElement.previousSibling.textContent, call.textContent]);
}

/** Each rank has two processes with the same eight threads. One call on rank 4 is the slowest. */
function crowded(rank) {
  const call = (_, at) => {
    const [pid, tid] = [1 + (at % 2), 1 + (at >> 1)];
    return range("backward", 0, rank === 4 && pid === 2 && tid === 3 ? 900 : 100, { pid, tid });
  };
  return [`rank-${rank}.json`, { distributedInfo: { rank }, traceEvents: Array.from({ length: 16 }, call) }];
}

onPage(
  "a call's lane comes into view among many",
  Object.fromEntries([0, 1, 2, 3, 4, 5].map(crowded)),
  async (page) => {
    for (const resize of [() => {}, assertFitsPhone]) {
      await resize(page);
      await follow(page, "backward");
      const [heading, label] = await followed(page);
      assert.equal(heading, "thread 3");
      assert.match(label, /^backward900us · rank 4/);
      assert.match(
        await page.locator(".name:has(+ .lane .call)").getAttribute("title"),
        /process 2, busy for 900us/,
      );
    }
  },
);

const startEnd = (name, tid, from, to) =>
  Object.entries({ b: from, e: to }).map(([ph, ts]) => ({ ph, ts, name, cat: "task", id: tid, pid: 1, tid }));
const ODD_CALLS = [
  range("PyTorch Profiler (0)", 0, 3e6, { cat: "Trace", pid: "Spans", tid: "PyTorch Profiler" }),
  range("long", 1e5, 1e6),
  range("brief", 5e5, 0.5),
  range("instant", 11e5, 0),
  ...startEnd("request", 9, 2e6, 25e5),
];

onPage("any call is drawn and named, even one that no lane has", { "run.json": ODD_CALLS }, async (page) => {
  for (const [name, heading, time] of [
    ["brief", "thread 1", "500ns"],
    ["instant", "thread 1", "0"],
    ["request", "thread 9", "500ms"],
    ["PyTorch Profiler (0)", "thread PyTorch Profiler", "3.00s"],
  ]) {
    await follow(page, name);
    assert.deepEqual(await followed(page), [heading, name + time]);
  }
  await press(page, "Escape");
  assert.deepEqual(await page.locator(".lanes > .name").allTextContents(), ["thread 1"]);
});

onPage(
  "start/end ranges alone get a timeline",
  { "run.json": startEnd("request", 9, 0, 50) },
  async (page) => {
    await follow(page, "request");
    assert.deepEqual(await followed(page), ["thread 9", "request50.0us"]);
  },
);

onPage("a click keeps the window, and Back returns to the row", ONE, async (page) => {
  const link = await follow(page, "forward");
  const window = await command(page);
  await page.locator(".lanes canvas").first().click();
  assert.equal(await command(page), window);
  assert.ok(!(await isInView(link)));
  for (const goBack of [
    () => page.evaluate(() => history.back()),
    () => page.getByText("Back to its row").click(),
  ]) {
    await goBack();
    await page.locator(".calls .link:focus").waitFor();
    assert.ok(await isInView(link));
    assert.equal(await command(page), window);
    await link.click();
  }
});

onPage(
  "a swipe on a lane scrolls or pans, and only one on the axis selects",
  ONE,
  async (page) => {
    await assertFitsPhone(page);
    await follow(page, "load");
    const [window, axis] = [await command(page), await page.locator(".axis").textContent()];
    const device = await page.context().newCDPSession(page);
    const swipe = async (target, across, down) => {
      const { x, y } = await target.boundingBox();
      for (const [part, type] of ["touchStart", "touchMove", "touchMove", "touchEnd"].entries()) {
        const point = { x: x + 200 + (across * part) / 2, y: y + 10 + (down * part) / 2 };
        await device.send("Input.dispatchTouchEvent", { type, touchPoints: part < 3 ? [point] : [] });
        await drawn(page);
      }
    };
    const lane = page.locator(".lanes canvas").first();
    await swipe(lane, -120, 0);
    assert.notEqual(await page.locator(".axis").textContent(), axis);
    assert.equal(await command(page), window);
    await swipe(page.locator(".axis"), -120, 0);
    const selected = await command(page);
    assert.notEqual(selected, window);
    await swipe(lane, 8, 60);
    assert.equal(await command(page), selected);
  },
  // Its driver has no swipes.
  { skip: IS_FIREFOX },
);

onPage("a typed window gives its options, or says what is wrong", ONE, async (page) => {
  const type = async (...values) => {
    for (const [index, value] of values.entries()) {
      await page.locator("#timeline input").nth(index).focus();
      await press(page, "Control+a", "Delete", ...value);
    }
    return [
      (await command(page)).match(/ --(from|to) \S+/g)?.join(""),
      await page.locator("#window-message").textContent(),
    ];
  };
  assert.deepEqual(await type("0.25", ""), [" --from 0.25s", ""]);
  assert.deepEqual(await exported(page), [250_000, 1_000_000]);
  assert.deepEqual(await type("", "0.5"), [" --to 0.5s", ""]);
  assert.deepEqual(await type("0.5", "7"), [" --from 0.5s --to 7s", "The timeline ends at 1s."]);
  for (const [from, to, problem] of [
    ["0.5", "0.2", "The window must end after it begins."],
    ["3", "4", "The timeline ends at 1s, before this window."],
    ["-1", "", "From must be a number, and not negative."],
  ]) {
    assert.deepEqual(await type(from, to), [undefined, problem]);
    assert.ok(await page.locator(".export").isHidden());
  }
});

const NARROW = [
  range("first", 0, 1e6),
  range("aten::slice", 10, 2),
  range("second", 1e6, 1e6),
  range("aten::slice", 11e5, 5),
  range("aten::slice_copy", 11e5 + 1, 1),
];

onPage(
  "a search of the flame graph counts its matches and goes to each",
  { "run.json": NARROW },
  async (page) => {
    const [canvas, search] = [page.locator("#flame canvas"), page.getByLabel("Highlight frames")];
    const [found, status] = [page.locator("#flame-matches"), page.locator("#flame .status")];
    const whole = await pixels(canvas);
    await search.fill("nothing");
    assert.deepEqual(
      [await found.textContent(), await pixels(canvas)],
      ["No frame in this graph matches.", whole],
    );
    await search.fill("aten::slice");
    assert.match(await found.textContent(), /^3 frames match, with 7.00us/);
    await press(page, "Enter");
    assert.match(await status.textContent(), /^aten::slice5.00us/);
    await page.getByRole("button", { name: "Next match" }).click();
    assert.match(await status.textContent(), /^aten::slice2.00us/);
    assert.match(await found.textContent(), /This is match 2/);
  },
);

const idling = (launched) => [
  ...kernel("a", 0, 10, 100),
  ...kernel("b", 20, 160, 100),
  ...kernel("c", launched, launched, 100),
];

onPage(
  "each cause of idleness has its time in words",
  { "0.json": idling(560), "1.json": idling(360) },
  async (page) => {
    const idle = (within) => within.locator("li", { hasText: "Idle" }).allTextContents();
    assert.deepEqual(await idle(page.locator("#gpu > .legend")), [
      "Idle, waiting for the host 400us (36.4%)",
      "Idle, with work queued 100us (9.1%)",
    ]);
    await page.locator("#gpu .opens button").first().focus();
    await press(page, "Enter");
    assert.deepEqual(await idle(page.locator("#gpu .details")), [
      "Idle, waiting for the host 300us (46.2%)",
      "Idle, with work queued 50.0us (7.7%)",
    ]);
  },
);

const PREFIX = "autograd::engine::evaluate_function: torch::autograd::generated::";
const ALIKE = [
  ...["AddBackward0", "AddBackward1", "MmBackward0"].map((name, at) =>
    range(PREFIX + name, 100 * at, 90, { tid: 5979130 }),
  ),
  ...["cpu_op", "user_annotation"].map((cat, at) => range("twin", 100 * at, 50, { cat, tid: 5979131 })),
  ...["float", "double"].flatMap((type, at) =>
    kernel(`void fill<${type}>(int)`, 500 + at, 600 + 50 * at, 40),
  ),
];

onPage(
  "names and threads that are alike differ on a phone, and Copy says that it did",
  { "run.json": ALIKE },
  async (page) => {
    await assertFitsPhone(page);
    await follow(page, "twin");
    const labels = await page.locator("#timeline .legend .name").allTextContents();
    assert.equal(new Set(labels).size, 8, labels.join("\n"));
    assert.ok(labels.includes("autograd::engine::evaluate_function:…MmBackward0"), labels.join("\n"));
    const clipped = await page
      .locator(".legend .name, .lanes > .name, .calls .name")
      .evaluateAll((all) =>
        all.filter((name) => name.scrollWidth > name.clientWidth).map((name) => name.title),
      );
    assert.deepEqual(clipped, []);
    assert.ok(await page.locator(".lanes > .name", { hasText: "thread 5979131" }).isVisible());
    await page.getByRole("button", { name: "Copy", exact: true }).click();
    await page.locator("#copied", { hasText: "Copied." }).waitFor();
    await page.evaluate(() => {
      navigator.clipboard.writeText = () => Promise.reject(new Error("denied"));
    });
    await page.getByRole("button", { name: "Copy", exact: true }).click();
    await page.locator("#copied", { hasText: "selected for you to copy" }).waitFor();
  },
);
