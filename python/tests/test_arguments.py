"""A range with arguments may be one that was used before. That must never show."""

import fractions
import json
import pickle
import threading

import pytest
import tickline


@pytest.fixture
def recorded(scratch):
    """Gives the category and the arguments of each range so far, in the order in which they began."""
    recording = tickline.record("run")

    def finish():
        recording.finish()
        trace = json.loads(scratch.run("tickline", "export", "run", "--format", "chrome", "-o", "-").stdout)
        ranges = sorted(
            (event for event in trace["traceEvents"] if event["ph"] == "X"), key=lambda e: e["ts"]
        )
        return [(event.get("cat", ""), event.get("args", {})) for event in ranges]

    yield finish
    recording.finish()


def typed(values):
    return [(type(value), value) for value in values]


def test_each_use_has_its_own_values_whatever_their_types(recorded):
    values = [1, -1, 2**63, 0.5, True, "a longer text", "é", "", 7, False] * 2
    for value in [*values, fractions.Fraction(1, 4), "\ud800"]:
        with tickline.range("x", value=value):
            pass
    *found, surrogate = (args["value"] for _, args in recorded())
    assert typed(found) == typed([*values, 0.25]) and set(surrogate) == {"\ufffd"}


def test_one_name_may_have_other_keywords_and_domains(recorded):
    calls = [{"a": 1}, {"b": 2}, {"a": 3, "b": 4}, {"a": 5, "domain": "io"}, {"domain": "net", "a": 6}]
    calls = [call for call in [*calls, {"a": 7, "domain": None}, {"a": 8}] * 2 for _ in range(3)]
    for call in calls:
        with tickline.range("x", **call):
            pass
    assert recorded() == [(call.pop("domain", None) or "", call) for call in map(dict, calls)]


def test_a_range_that_is_kept_in_any_way_keeps_its_values(recorded):
    def make(number):
        return tickline.range("x", number=number)

    make(-1), make(-2)
    addresses = {id(make(-3)), id(make(-4))}
    assert len(addresses) == 1
    kept, decorated, sent = make(0), make(1)(lambda: None), pickle.dumps(make(2))
    methods = [getattr(one, name) for one in [make(3)] for name in ["__enter__", "__exit__"]]
    for number in range(10):
        make(100 + number)
    with kept:
        decorated()
    with pickle.loads(sent):
        methods[0](), methods[1]()
    assert [args["number"] for _, args in recorded()] == [0, 1, 2, 3]


def test_recursion_threads_and_a_value_that_makes_ranges_do_not_mix_values_up(recorded):
    class Number:
        def __float__(self):
            with tickline.range("x", first=-1, second=-1):
                return 0.5

    def descend(number):
        with tickline.range("x", first=number, second=number):
            if number % 10:
                descend(number - 1)

    threads = [threading.Thread(target=descend, args=(number,)) for number in range(9, 40, 10)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    with tickline.range("x", first=0.5, second=Number()):
        pass
    assert sorted(tuple(args.values()) for _, args in recorded()) == sorted(
        (number, number) for number in [-1, 0.5, *range(40)]
    )


@pytest.mark.parametrize(("value", "error"), [([1], TypeError), ("a\0b", ValueError)])
def test_a_wrong_value_is_refused_after_a_right_one(recorded, value, error):
    for _ in range(3):
        tickline.range("x", value=1)
    with pytest.raises(error):
        tickline.range("x", value=value)
    with tickline.range("x", value=2):
        pass
    assert recorded() == [("", {"value": 2})]


def test_the_first_reuse_lets_no_other_thread_take_the_same_range(scratch):
    scratch.python("""
        import functools, operator, sys, threading, time, tickline

        def make(who):
            return tickline.range("x", domain="io", who=who)

        def other():
            go.wait()
            made.append(make("other"))

        make(0), make(0)
        made, go = [], threading.Event()
        sys.setswitchinterval(1e-6)
        thread = threading.Thread(target=other)
        thread.start()
        time.sleep(0.05)
        # No bytecode runs between these calls, and the sum leaves the other thread waiting for the GIL.
        ours = functools.partial(tickline.range, "x", domain="io", who="main")
        calls = [go.set, functools.partial(sum, range(10**7)), ours]
        *_, ours = map(operator.methodcaller("__call__"), calls)
        thread.join()
        assert [one.__reduce__()[1][2]["who"] for one in [ours, *made]] == ["main", "other"]
    """)
