"""`summarize`, `gpu`, `ranks` and `export`, and what they return."""

import datetime
import json
import os
import pickle
import sys
import typing
from pathlib import Path

import pytest
import tickline
from jobs import STRAGGLER, trace_with_work, troubled_job, write_job
from tickline import results

CASES = [
    (tickline.summarize, {}, "summary"),
    (tickline.summarize, {"tree": True, "top": 3}, "summary --tree --top 3"),
    (tickline.summarize, {"by": "type", "sort": "p99_s", "top": 2}, "summary --by type --sort p99 --top 2"),
    (tickline.summarize, {"by": "thread", "filter": "^n"}, "summary --by thread --filter ^n"),
    (
        tickline.summarize,
        {"by": "step", "from_": 0.0015, "to": "7ms"},
        "summary --by step --from 1.5ms --to 7ms",
    ),
    (tickline.summarize, {"by": "shape"}, "summary --by shape"),
    (tickline.gpu, {}, "gpu"),
    (tickline.gpu, {"top": 1, "to": datetime.timedelta(milliseconds=9)}, "gpu --top 1 --to 9ms"),
    (tickline.ranks, {"top": 2}, "ranks --top 2"),
    (tickline.critical, {"scale": {"^n": 0.5}}, "critical --scale ^n=0.5"),
]


@pytest.fixture
def job(scratch, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    return write_job(Path("job"), 3)


def records_in(record):
    yield record
    for value in vars(record).values():
        for item in value if isinstance(value, list) else [value]:
            if hasattr(item, "to_dict"):
                yield from records_in(item)


@pytest.mark.parametrize(("function", "options", "command"), CASES)
def test_a_result_has_the_commands_json_and_text_also_when_unpickled(
    scratch, job, function, options, command
):
    result = function("job", **options)
    for copy in [result, pickle.loads(pickle.dumps(result))]:
        assert copy == result
        assert copy.to_dict() == scratch.json(*command.split(), "job")
        assert f"{copy}\n" == scratch.run("tickline", *command.split(), "job").stdout


def test_the_annotations_name_exactly_the_keys(scratch, job, shed_recording):
    seen = [record for function, options, _ in CASES for record in records_in(function(job, **options))]
    seen += records_in(tickline.export(job, "out.csv", format="csv"))
    seen += records_in(tickline.summarize(shed_recording).health)
    sampled, killed = (shed_recording.with_name(f"v2-{name}.tickline") for name in ["samples", "killed"])
    seen += [
        *records_in(tickline.summarize(sampled, tree=True)),
        *records_in(tickline.stacks([sampled, killed])),
    ]
    scratch.write("troubled.json", json.dumps(troubled_job()))
    scratch.record("import time, tickline\nfor _ in range(5): time.sleep(0.05); tickline.next_step()")
    for function in [tickline.steps, tickline.memory, tickline.ranks]:
        seen += [record for path in ["troubled.json", "run"] for record in records_in(function(path))]
    scratch.write("work.json", json.dumps(trace_with_work()))
    seen += records_in(tickline.summarize("work.json", peak={"float32": 1e12}))
    seen += [*records_in(tickline.gpu("work.json")), *records_in(tickline.critical("work.json"))]
    assert {type(record).__name__ for record in seen} == set(results.__all__) - {"Rows"}
    for record in seen:
        annotated = typing.get_type_hints(type(record))
        assert set(record.to_dict()) - {"async", "class"} <= set(annotated), type(record)
        assert all(hasattr(record, name) for name in annotated), type(record)


def test_samples_give_python_what_they_give_the_command(scratch, job, shed_recording):
    sampled = shed_recording.with_name("v2-samples.tickline")
    stacks, summary = tickline.stacks(sampled), tickline.summarize(sampled, by="line")
    assert stacks.to_dict() == scratch.json("stacks", sampled)
    assert f"{summary}\n" == scratch.run("tickline", "summary", "--by", "line", sampled).stdout
    assert [frame.line for frame in stacks.threads[0].frames] == [None, 8]
    assert summary.lines.to_arrow()["line"].to_pylist() == [4, 8, 1]


def test_fields_are_attributes(job):
    row = tickline.summarize(iter(job), filter="Mul").ops[0]
    assert (row.name, row.count, row.is_async, getattr(row, "async")) == ("net/Mul-op1", 60, False, False)
    assert row.total_s == pytest.approx(20 * 462e-6)
    assert tickline.gpu(os.fsencode(job[0])).kernels[0].class_ == "communication"
    assert tickline.ranks(Path("job")).straggler_rank == STRAGGLER


def test_rows_convert_to_pandas_and_arrow(job):
    summary = tickline.summarize(job)
    frame, table = summary.to_pandas(), summary.ops[:2].to_arrow()
    assert frame.set_index("name")["count"]["net/Mul-op1"] == 60
    assert table.to_pylist() == [row.to_dict() for row in summary.ops[:2]]
    assert sorted(tickline.summarize(job, filter="nothing").to_pandas()) == sorted(frame)
    assert tickline.gpu(job).devices.to_arrow()["idle"].to_pylist()[STRAGGLER]["host_s"] > 0
    assert tickline.ranks(job).to_arrow()["rank"].to_pylist() == [0, 1, 2]


def test_neither_pandas_nor_arrow_is_needed_until_then(job, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    summary = tickline.summarize(job)
    assert "<td>net/Mul-op1</td>" in summary._repr_html_()
    with pytest.raises(ImportError, match="pandas"):
        summary.to_pandas()


def test_names_stay_text_in_a_notebook(scratch):
    job = write_job(Path("job"), 2, operator="<script>&")
    for shown in [tickline.summarize(job), tickline.gpu(job), tickline.ranks(job), tickline.ranks(job).ops]:
        assert "&lt;script&gt;&amp;" in shown._repr_html_()
        assert "<script>" not in shown._repr_html_()


@pytest.mark.parametrize(
    ("paths", "options", "exception", "text"),
    [
        (3, {}, TypeError, "not int"),
        (["job", None], {}, TypeError, "not NoneType"),
        ([], {}, ValueError, "paths is empty"),
        (["job", "gone"], {}, FileNotFoundError, "No such file or directory: 'gone'"),
        ("job/rank0.json/x", {}, NotADirectoryError, "rank0.json/x"),
        ("a\0b", {}, ValueError, "NUL"),
        (__file__, {}, ValueError, "is not a trace"),
        ("job", {"by": "colour"}, ValueError, "by must be one of name, type, shape, thread, step"),
        ("job", {"by": "step", "tree": True}, ValueError, "only one of"),
        ("job", {"sort": 1}, TypeError, "sort must be a str"),
        ("job", {"filter": "("}, ValueError, "unclosed group"),
        ("job", {"top": -1}, ValueError, "top must be"),
        ("job", {"top": 1.5}, TypeError, "top must be an integer"),
        ("job", {"from_": "soon"}, ValueError, "from_ cannot be 'soon'"),
        ("job", {"from_": float("nan")}, ValueError, "from_ must be from 0"),
        ("job", {"from_": 2, "to": 1}, ValueError, "later than from_"),
        ("job", {"to": [1]}, TypeError, "to must be seconds"),
        ("job", {"executor": 4}, TypeError, "executor must be"),
        ("job", {"max_in_flight": 0}, ValueError, "max_in_flight must be"),
    ],
)
def test_a_wrong_argument_raises_an_ordinary_exception_with_the_cause(job, paths, options, exception, text):
    with pytest.raises(exception, match=text):
        tickline.summarize(paths, **options)


def test_an_export_is_the_commands_and_says_what_it_left_out(scratch, job):
    report = tickline.export("job", Path("ours.json"), format="chrome", max_size="10kB", to="15ms")
    scratch.run(
        "tickline", "export", "job", "--format=chrome", "--max-size=10kB", "--to=15ms", "-o", "its.json"
    )
    assert Path("ours.json").read_bytes() == Path("its.json").read_bytes()
    assert report.size_bytes == Path("ours.json").stat().st_size
    assert "left out" in report.left_out and "ours.json" in str(report) and report.health.complete
    with pytest.raises(ValueError, match="^job/rank0.json is one of the inputs"):
        tickline.export(job, job[0], format="csv")
    with pytest.raises(FileNotFoundError, match="cannot write gone/out.csv"):
        tickline.export(job, "gone/out.csv", format="csv")


def test_the_operator_profilers_recording_becomes_mindspores_files(scratch):
    program = """
        import tickline
        profiler = tickline.OperatorProfiler("run")
        for worker in [5, 6]:
            profiler.begin("Default/net/Conv2D-op12", worker).end()
            profiler.begin_async("Default/net/Conv2D-op13", worker).end()
        profiler.stop()
        tickline.export("run", "out", format="mindspore")
    """
    scratch.python(program, RANK_ID="3")
    assert Path("out/cpu_op_type_info_3.csv").read_text().splitlines()[1].startswith("Conv2D,4,2,")
    for line in Path("out/cpu_op_execute_timestamp_3.txt").read_text().splitlines():
        assert [run.split(",")[2] for run in line.split(";")[2].split()] == ["5", "6"]


@pytest.mark.parametrize("call", ["summarize('endless')", "export('endless', 'out/x.json', format='chrome')"])
def test_a_long_call_lets_other_threads_run_and_stops_at_ctrl_c(scratch, call):
    program = f"""
        import os, signal, threading, tickline

        def feed():
            with open("endless", "wb", buffering=0) as pipe:
                pipe.write(b"[")
                try:
                    for round in range(10_000):
                        pipe.write(b'{{"ph":"X","name":"a","ts":1,"dur":1}},' * 10_000)
                        if round == 10:
                            os.kill(os.getpid(), signal.SIGINT)
                except BrokenPipeError:
                    print("the reader has gone")

        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.mkfifo("endless")
        os.mkdir("out")
        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            tickline.{call}
        except KeyboardInterrupt:
            feeder.join()
            print("interrupted", os.listdir("out"))
    """
    assert scratch.python(program).stdout == "the reader has gone\ninterrupted []\n"
