"""The manual's examples work, and its links lead somewhere. The page on testing gives the rules."""

import contextlib
import os
import re
import shutil

import pytest
from manual import inputs
from manual.commands import check_arguments
from manual.pages import PAGES, ROOT, Example, Page
from manual.runner import Runner

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    inputs.make(folder)
    return folder


@pytest.fixture
def runner(devices, originals):
    with contextlib.closing(Runner(devices, originals)) as runner:
        yield runner


@each_page
def test_the_examples_work(page, runner):
    for example in page.examples():
        runner.check(example)


@pytest.mark.skipif("TICKLINE_CORPUS" not in os.environ, reason="the real traces are not in the repository")
@pytest.mark.parametrize("guide", ["straggler", "other-profilers", "gain"])
def test_a_guide_shows_what_the_real_traces_give(scratch, guide):
    corpus = os.environ["TICKLINE_CORPUS"]
    shutil.copytree(f"{corpus}/traces/kineto_dlrm_8rank", "dlrm", ignore=shutil.ignore_patterns("*.json"))
    shutil.copy(f"{corpus}/formats/nsys_h100_2gpu.sqlite.gz", "h100.sqlite")
    shutil.copy(f"{corpus}/flops/h100_vit.json.gz", "vit.json.gz")
    shutil.copy(f"{corpus}/traces/kineto_diff_test.json.gz", "recommender.json.gz")
    for example in Page(ROOT / f"docs/guides/{guide}.md").examples():
        printed = iter(scratch.run("sh", "-c", example.script(), COLUMNS="80").stdout.splitlines())
        for shown in example.text.splitlines()[1:]:
            assert shown == "…" or shown in printed, example.place


@each_page
def test_the_commands_in_the_prose_parse(page):
    for span in set(page.code_spans()):
        has_placeholder = re.search(r"\b[A-Z]+\b|\.\.\.|\||\[", span)
        if span.startswith("tickline ") and not has_placeholder:
            check_arguments(span, page.name)


@each_page
def test_the_links_lead_somewhere(page):
    anchors = {other.path: other.anchors() for other in PAGES}
    for link in page.links():
        if not link.startswith("https://"):
            file, _, anchor = link.partition("#")
            target = (page.path.parent / file).resolve() if file else page.path
            assert target.exists() and (not anchor or anchor in anchors[target]), link


def test_the_index_links_to_every_page():
    index = Page(ROOT / "docs/README.md")
    listed = {f"docs/{link}" for link in index.links()}
    assert {page.name for page in PAGES} - listed == {"README.md", index.name}


@pytest.mark.parametrize(
    ("language", "text", "markers"),
    [
        ("sh", "false\ntrue\n", {}),
        ("sh", "true\n", {"status": "1"}),
        ("console", "$ tickline summary missing.json | cat\n", {}),
        ("sh", "srun tickline record --no-such-option -- ./solver\n", {"not-run": "needs Slurm"}),
        ("sh", "tickline export a --format none -o b\n", {"not-run": "needs a trace"}),
        ("python", "tickline.Stopwatch().stop()\n", {}),
        ("python", "tickline.summarize('a', no_such=1)\n", {"not-run": "needs a cluster"}),
        ("python", "tickline.no_such()\n", {"from": "examples/deadlock.py"}),
        ("rust", "tickline::no_such();\n", {"not-run": "needs a GPU"}),
        ("c", "return 1;\n", {}),
        ("shell", "true\n", {}),
    ],
)
def test_a_broken_example_is_caught(runner, language, text, markers):
    with pytest.raises((AssertionError, TypeError), match="here|no_such"):
        runner.check(Example("here", language, text, markers))
