"""How near `critical`'s predictions come to the truth, and what it and the FLOP counts cost."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from grow_trace import Grower
from harness import ROOT, TICKLINE, Argument, print_table, run, verdict
from traces import interleaved

WORKLOAD = ROOT / "bench/critical_workload.py"
TORCHRUN = [os.environ["TICKLINE_TEST_TORCH_PYTHON"], "-m", "torch.distributed.run", "--standalone"]
PROGRAMS: dict[str, tuple[list[Argument], list[str]]] = {
    "An OpenCL pipeline with two queues": (
        [sys.executable, WORKLOAD, "pipeline"],
        ["produce", "consume", "aside"],
    ),
    "A job of two ranks": ([*TORCHRUN, "--nproc-per-node", 2, WORKLOAD, "job"], ["heavy", "light"]),
}
HTA_PATH = """
import sys
sys.path.insert(0, sys.argv[2])
from hta.trace_analysis import TraceAnalysis
graph, is_found = TraceAnalysis(trace_dir=sys.argv[1]).critical_path_analysis(0, "ProfilerStep", (0, 1))
assert is_found
"""
ROUNDS = 3


def predictions(folder: Path) -> list[list[str]]:
    def figure(key: str, recording: Path, *options: str) -> float:
        return float(run(TICKLINE, "critical", recording, "--json", *options).json()[key])

    rows = []
    for title, (command, parts) in PROGRAMS.items():
        recordings: dict[str, list[Path]] = {part: [] for part in ["nothing", *parts]}
        # The first run compiles the kernels.
        run(*command)
        for turn in range(ROUNDS):
            for part, made in recordings.items():
                made.append(folder / f"{parts[0]}-{part}-{turn}")
                run(TICKLINE, "record", "--quiet", "-o", made[-1], "--", *command, part)
        spans = {
            part: statistics.median(figure("span_s", one) for one in made)
            for part, made in recordings.items()
        }
        for part in parts:
            halved = ["--scale", f"^{part}$=0.5"]
            predicted = statistics.median(
                figure("predicted_s", one, *halved) for one in recordings["nothing"]
            )
            error = predicted / spans[part] - 1
            times = [f"{seconds * 1e3:.0f}" for seconds in (spans["nothing"], predicted, spans[part])]
            rows.append([f"{title}: `{part}`", *times, f"{error:+.1%}", verdict(abs(error) <= 0.1)])
    return rows


def speeds(folder: Path) -> list[list[str]]:
    trace = Path(os.environ["KINETO_TRACE"])
    alone, large, tenfold, shapes, hidden = (
        folder / name for name in ["hta", "large", "tenfold", "shapes", "hidden"]
    )
    alone.mkdir()
    (alone / trace.name).write_bytes(trace.read_bytes())
    Grower(trace).write(large, 100e6)
    Grower(trace).write(tenfold, 10 * large.stat().st_size)
    Grower(Path(os.environ["TICKLINE_CORPUS"], "flops/mi300_qwen.json.gz")).write(shapes, 320e6)
    # The same text, but with no shapes that are known as such.
    hidden.write_bytes(shapes.read_bytes().replace(b'"Input Dims"', b'"Other Dims"'))
    commands: dict[str, list[Argument]] = {
        **{path.name: [TICKLINE, "critical", path, "--json"] for path in (alone, large, tenfold)},
        **{path.name: [TICKLINE, "summary", path, "--json"] for path in (shapes, hidden)},
    }
    seconds = {name: one.seconds for name, one in interleaved(commands, 5).items()}
    hta_s = run(sys.executable, "-c", HTA_PATH, alone, ROOT / "target/bench-pandas").seconds
    faster, growth, slower = (
        hta_s / seconds["hta"],
        seconds["tenfold"] / seconds["large"],
        seconds["shapes"] / seconds["hidden"],
    )
    return [
        [
            f"`critical` ({seconds['hta']:.2f} s) against HolisticTraceAnalysis's",
            f"{faster:.0f}x as fast",
            "at least 50x",
            verdict(faster >= 50),
        ],
        [
            f"Ten times 100 MB ({seconds['tenfold']:.1f} s)",
            f"{growth:.1f}x",
            "at most 11x",
            verdict(growth <= 11),
        ],
        [
            "`summary` of 320 MB with FLOP counts, against without",
            f"{slower:.2f}x",
            "at most 1.2x",
            verdict(slower <= 1.2),
        ],
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        header = ["The part that is halved", "Before, ms", "Predicted, ms", "After, ms", "Error (10%)", ""]
        print_table(header, predictions(Path(folder)))
        print_table(["What", "Measured", "Bar", ""], speeds(Path(folder)))


if __name__ == "__main__":
    main()
