// Made-up traces. Their times are microseconds.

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

const ONE = { "run.json": training() };
const JOB = { "0.json": training(0), "1.json": training(1), "2.json": training(8) };

/** Marked steps, each a list of names with their milliseconds. */
function loop(steps) {
  let now = 0;
  return steps.flatMap((parts, number) => {
    const start = now;
    const inside = parts.map(([name, ms, more]) => {
      now += 1e3 * ms;
      return range(name, now - 1e3 * ms, 1e3 * ms, {
        cat: name.includes("::") ? "cpu_op" : "user_annotation",
        ...more,
      });
    });
    return [range(`ProfilerStep#${number}`, start, now - start, { cat: "user_annotation" }), ...inside];
  });
}

/** A kernel, and its launch at `launched`. */
function kernel(name, launched, ts, dur) {
  const args = { correlation: launched + 1, device: 0, stream: 7 };
  return [
    range("cudaLaunchKernel", launched, 1, { cat: "cuda_runtime", args }),
    range(name, ts, dur, { cat: "kernel", pid: 0, tid: 7, args }),
  ];
}

module.exports = { JOB, ONE, kernel, loop, range, training };
