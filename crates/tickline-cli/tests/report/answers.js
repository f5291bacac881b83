// The findings, and the sections that say why a job is slow or stuck.

const assert = require("node:assert/strict");
const { assertFitsPhone, command, isInView, onPage, rows, sections } = require("./browser.js");
const { kernel, loop, range, training } = require("./traces.js");

const DATA = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__";
const MARKUP = "<img src=x>";

const step = (data_ms, ...more) => [
  [DATA, data_ms],
  ["aten::linear", 6],
  ["autograd::engine::evaluate_function: MmBackward0", 10],
  ["Optimizer.step#SGD.step", 3],
  ...more,
];
const steps = (length, make) => loop(Array.from({ length }, (_, number) => make(number)));
const texts = (page, selector) => page.locator(selector).allTextContents();
const text = (page, selector) => page.locator(selector).textContent();

const SAVES = steps(30, (number) => (number % 10 === 9 ? step(31, [`save${MARKUP}`, 600]) : step(31)));

onPage("causes lead by gain, and a slow step leads to its window", { "run.json": SAVES }, async (page) => {
  assert.deepEqual(await texts(page, ".causes .gain"), ["up to 1.80s", "up to 930ms"]);
  assert.match((await texts(page, "#findings li"))[0], /^StepsSteps 9, 19 and 29 took .* save<img src=x>/);
  assert.doesNotMatch(await text(page, "#findings"), /The median of|One of the/);
  await page.locator(".causes a").first().click();
  assert.ok(await isInView(page.locator("#steps h2")));
  assert.match(await text(page, "#steps"), /30 whole steps, marked by an optimizer.*Median50.0ms/);
  assert.deepEqual((await texts(page, "#steps .legend li")).slice(0, 2), [
    "data 31.0ms (28.2%)",
    "forward 6.00ms (5.5%)",
  ]);
  assert.deepEqual((await rows(page, "Slow steps"))[0], ["9", `save${MARKUP}`, "650ms", "600ms", "at 450ms"]);
  await page.getByRole("button", { name: "at 450ms" }).click();
  assert.match(await text(page, ".call"), /^Step 9650ms/);
  assert.match(await command(page), /--from 0.38s --to 1.17s/);
  assert.equal(await page.locator("img").count(), 0);
  await assertFitsPhone(page);
});

/** Rank 1 comes last to each collective, by a hundredth of a step. */
const healthy = (rank) => ({
  distributedInfo: { rank },
  traceEvents: steps(12, () => step(1, ["aten::mm", 80 + rank], ["gloo:all_reduce", 2 - rank])),
});

onPage("a healthy job raises no alarm", { "0.json": healthy(0), "1.json": healthy(1) }, async (page) => {
  assert.equal(await page.locator(".causes, #findings .bad").count(), 0);
  const said = await text(page, "#findings");
  assert.match(said, /No cause of lost time stands out.*takes 102ms, and is bound by the host/);
  assert.doesNotMatch(said, /straggler/);
  assert.equal((await rows(page, "By rank")).length, 2);
});

const decoding = Array.from({ length: 30 }, (_, token) => {
  const [ts, dur] = [500 * token * (token + 39), 1e3 * (20 + token)];
  return [
    range("decode", ts, dur, { cat: "user_annotation" }),
    ...kernel("gemm", ts, ts + 10, 5e3),
    range("aten::item", ts + 20, 5e3),
    range("cudaStreamSynchronize", ts + 20, 5e3, { cat: "cuda_runtime" }),
    range("aten::cat", ts + 6e3, dur - 6e3),
  ];
});

onPage(
  "steps that nothing marks have their drift and their waits",
  { "run.json": decoding.flat() },
  async (page) => {
    assert.match(
      await text(page, "#steps"),
      /one for each range called decode.*Steps drift from .*aten::cat/,
    );
    assert.deepEqual((await rows(page, "Where the host waited"))[0].slice(0, 3), [
      "aten::item",
      "29",
      "145ms",
    ]);
  },
);

const compiler = (name, ts, dur, args) => range(name, ts, dur, { cat: "compile", args });
const COMPILED = [
  compiler("compile loss", 0, 4e6, { id: "0/0", location: "/src/model.py:7" }),
  compiler("graph break", 10, 5, { location: "/src/model.py:9", reason: `print${MARKUP}` }),
  compiler("Inductor", 1e6, 3e6),
  compiler("compile loss", 5e6, 1e6, {
    id: "0/1",
    location: "/src/model.py:7",
    guard: `x.size(0) == 2${MARKUP}`,
  }),
  range("Torch-Compiled Region: 0/1", 6e6, 3e3),
  range("cpp_fused_sum_0", 6e6 + 10, 2e3, { cat: "inductor" }),
];

onPage("compilations have their phases, guards, breaks and code", { "run.json": COMPILED }, async (page) => {
  assert.match((await texts(page, ".causes li"))[0], /^Compilations.*\/src\/model.py:7up to 4.00s$/);
  assert.deepEqual((await rows(page, "Compilations"))[1].slice(0, 4), [
    "loss",
    "model.py:7",
    "1.00s",
    `x.size(0) == 2${MARKUP}`,
  ]);
  assert.deepEqual(await texts(page, "#compilations .legend li"), [
    "Inductor 3.00s (75.0%)",
    "tracing 1.00s (25.0%)",
  ]);
  assert.deepEqual(await rows(page, "Graph breaks"), [["model.py:9", `print${MARKUP}`]]);
  assert.deepEqual((await rows(page, "Compiled regions"))[1], [
    "cpp_fused_sum_0",
    "kernel",
    "1",
    "2.00ms",
    "2.00ms",
  ]);
  assert.equal(await page.locator("img").count(), 0);
  await assertFitsPhone(page);
});

const allocation = (name, ts, args) => ({ ...range(name, ts, 0), ph: "i", cat: "cpu_instant_event", args });
const onDevice = (Bytes, total) => ({
  Addr: total,
  Bytes,
  "Device Type": 1,
  "Device Id": 0,
  "Total Allocated": total,
});
const LEAK = [
  ...steps(12, () => [["aten::clone", 1]]),
  ...Array.from({ length: 12 }, (_, at) =>
    allocation("[memory]", 1e3 * at + 5, onDevice(1e6, 1e6 * (at + 1))),
  ),
  range("aten::cat", 13e3, 100),
  allocation("[memory]", 13_001, { Addr: 1, Bytes: 500, "Device Type": 0, "Device Id": -1 }),
  allocation("[OutOfMemory]", 13_005, onDevice(5e6, 12e6)),
];

onPage("memory has each device's peak, curve, growth and failure", { "run.json": LEAK }, async (page) => {
  assert.match((await texts(page, ".causes li"))[0], /^Memorycuda:0 ran out of memory/);
  assert.match(await text(page, "#memory"), /Peak12MB.*Growth a step1MB.*aten::cat asked for 5MB, with 12MB/);
  assert.deepEqual(await rows(page, "Alive at the peak"), [["aten::clone", "12MB", "100.0%", "12"]]);
  assert.equal((await rows(page, "Gained in the last"))[0][0], "aten::clone");
  assert.equal(await page.locator("#memory canvas").count(), 1);
  await assertFitsPhone(page);
  await page.getByRole("button", { name: "cpu (500B)" }).click();
  assert.deepEqual(await rows(page, "Alive at the peak"), [["aten::cat", "500B", "100.0%", "1"]]);
});

/** Rank 8 is the straggler, until rank 1 stays away from the last collective. */
function hanging(rank) {
  const trace = training(rank);
  const waits = [{ ...range("gloo:all_reduce", 1e6), ph: "B" }, range("watchdog", 6e6, 1, { tid: 2 })];
  return { ...trace, traceEvents: [...trace.traceEvents, ...(rank === 1 ? [] : waits)] };
}

onPage(
  "a stuck job comes first, and no other rank is blamed",
  { "0.json": hanging(0), "1.json": hanging(1), "8.json": hanging(8) },
  async (page) => {
    assert.deepEqual((await sections(page)).slice(0, 2), ["stuck", "findings"]);
    assert.match(await text(page, "#stuck"), /Call 10 of gloo:all_reduceMissingrank 1Waitingranks 0, 8/);
    assert.equal(await page.locator("#findings li").count(), 1);
    assert.doesNotMatch(await text(page, "main"), /straggler/i);
    assert.deepEqual(
      (await rows(page, "Ranks")).map(([rank]) => rank.trim()),
      ["0", "1 missing", "8"],
    );
    await assertFitsPhone(page);
  },
);

const RANK = `
import ctypes, os, time
def dawdle():
    time.sleep(1.5)
library = ctypes.CDLL(os.environ["TICKLINE_LIBRARY"])
library.tickline_push(None, b"gloo:all_reduce")
library.tickline_pop(None)
if os.environ["RANK"] == "1":
    dawdle()
else:
    library.tickline_push(None, b"gloo:all_reduce")
    time.sleep(1.5)
os.kill(os.getpid(), 9)`;
const JOB = `for rank in 0 1; do RANK=$rank WORLD_SIZE=2 "$PYTHON" rank.py & done; wait`;

onPage(
  "a recorded job that is stuck shows its ranks' stacks",
  {},
  async (page) => {
    const [missing, waiting] = await texts(page, "#stuck details");
    assert.match(missing, /^Missing: rank 1 .*dawdle \S*rank.py:4<module> \S*rank.py:9/);
    assert.match(waiting, /^Waiting: rank 0 .*<module> \S*rank.py:12/);
  },
  {
    command: `echo '${RANK}' >rank.py; tickline record -q -o traces/run -- bash -c '${JOB}'; tickline report traces/run`,
  },
);
