"""--hist EVENT.FIELD, and filters at the ends of START..END."""
import math
import random

import pytest

from support.story import keyed


def percentile(values, percent):
    return sorted(values)[max(math.ceil(len(values) * percent / 100), 1) - 1]


def check_values(story, values):
    for ts, value in enumerate(values):
        story.add(ts, 1, "sys_exit", ret=value)
    found = story.tables("--hist", "sys_exit.ret")
    row, = found["values"]
    assert (row["name"], row["count"]) == ("sys_exit.ret", len(values))
    assert (row["min"], row["max"], row["total"]) == (min(values), max(values), sum(values))
    for percent in (50, 90, 99):
        assert row[f"p{percent}"] == pytest.approx(percentile(values, percent),
                                                   rel=0.01 if len(values) > 256 else 0)
    assert sum(bucket["count"] for bucket in found["buckets"]) == len(values)
    for bucket in found["buckets"]:
        assert bucket["count"] == sum(bucket["from"] <= value < bucket["to"] for value in values)


def spread(count, signs):
    generator = random.Random(count)
    return [generator.choice(signs) * int(generator.lognormvariate(5, 3)) for _ in range(count)]


@pytest.mark.parametrize("count, signs", [(1, [1]), (200, [1]), (200, [-1]), (600, [1, -1])])
def test_values(story, count, signs):
    check_values(story, spread(count, signs))


def test_values_at_scale(story):
    check_values(story, spread(60000, [1, 1, -1]))


def test_the_ends_of_the_range(story):
    for ts, value in enumerate([2**64 - 1, 2**64 - 1, 0]):
        story.add(ts, 1, "answer", id=value)
    for ts, value in enumerate([-2**63, 2**63 - 1], 10):
        story.add(ts, 1, "sys_exit", ret=value)
    row, = story.tables("--hist", "answer.id")["values"]
    assert (row["min"], row["max"], row["total"]) == (0, 2**64 - 1, None)
    assert row["mean"] == pytest.approx(2**65 / 3)
    found = story.tables("--hist", "sys_exit.ret")
    assert keyed(found["values"], "name", "min max total") == \
        {"sys_exit.ret": (-2**63, 2**63 - 1, -1)}
    assert [(each["from"], each["to"]) for each in found["buckets"]] == \
        [(-2**63, -2**63 + 1), (2**62, None)]


def tell_values(story):
    story.add(0, 1, "ask", id=1, what="read")
    story.add(10, 2, "ask", 1, id=2, what="write")
    story.add(20, 2, "ask", 1, id=4, what="read")
    story.add(30, 1, "answer", id=8)
    story.add(40, 1, "contention_end", ret=-16)
    story.add(50, 1, "sys_enter", args=[0, 0, 32, 0, 0, 0])
    story.mark(60, 1, "B|1|a.id")
    story.mark(70, 1, "E")


@pytest.mark.parametrize("words, key, totals", [
    ("test:ask.id", "name", {"ask.id": 7}),
    ("a*.id", "name", {"ask.id": 7, "answer.id": 8}),
    ("lock:contention_end.ret", "name", {"contention_end.ret": -16}),
    ("sys_enter.args[2]", "name", {"sys_enter.args[2]": 32}),
    ("ask.id --by pid", "pid", {1: 1, 2: 6}),
    ("ask.id --by what", "what", {"read": 5, "write": 2}),
    ("ask.id -F id>1 --to +15ns", "name", {"ask.id": 2}),
    ("ask.id --pid 9", "name", {}),
])
def test_which_values(story, words, key, totals):
    tell_values(story)
    assert keyed(story.tables("--hist", *words.split())["values"], key, "total") == totals


def test_a_span_may_have_a_dot_in_its_name(story):
    tell_values(story)
    assert story.spans("mark:a.id") == {"a.id": (1, 10, 0)}


def tell_calls(story):
    """Each lasts a power of two."""
    for place, (number, result) in enumerate([(0, 5), (1, -2), (0, -2), (1, 5), (0, 5)]):
        story.add(100 * place, 1, "sys_enter", id=number)
        story.add(100 * place + 2**place, 1, "sys_exit", id=number, ret=result)


@pytest.mark.parametrize("span, expected", [
    ("sys_enter(id == 0)..sys_exit", (3, 1 + 4 + 16, 0)),
    ("sys_enter..sys_exit(ret < 0)", (2, 2 + 4, 0)),
    ("sys_enter(id == 0)..sys_exit(ret < 0)", (1, 4, 0)),
    ("sys_enter((id == 1) && COMM ~ task*)..sys_exit(ret > 0)@id", (1, 8, 0)),
    ("sys_enter(id == 0)..sys_enter(id == 1)", (2, 200, 1)),
])
def test_a_filter_at_each_end(story, span, expected):
    tell_calls(story)
    assert list(story.spans(span).values()) == [expected]


def test_events_that_fail_the_end_are_passed_over(story):
    story.add(0, 1, "ask", what="a)..@b")
    story.add(10, 1, "answer", what="wait")
    story.add(30, 1, "answer", what="done")
    assert story.spans('ask(what == "a)..@b")..answer(what == "done")') == \
        {"ask..answer": (1, 30, 0)}


@pytest.mark.parametrize("subject, status, message", [
    ("asc.id", 1, "ask"),
    ("ask.what", 2, "It has: common_pid, id."),
    ("sys_enter.args", 2, "args[N]"),
    ("sys_enter.args[6]", 2, "has no number 'args[6]'"),
    ("ask(id == 1..answer", 2, "not a span between two events"),
    ("ask..", 2, "not a span between two events"),
    ("ask(ticket == 1)..answer", 2, "test:ask has id, what"),
    ("ask..answer(id ==)", 2, "filter"),
    ("ask(answer)..answer", 2, "no test of a field"),
])
def test_errors_name_the_next_step(story, subject, status, message):
    tell_values(story)
    result = story.report("--hist", subject, status=status)
    assert message in result.err and not result.out
