"""What readers make of costs, ktr's own tasks, cgroups and joins, in traces with known answers."""
import json

import pytest

from support import ktr_reader
from support.story import PREEMPTED, SLEEPING, START, keyed
from support.tools import info, ktr, tables

PROPERTY, COST, OWN, CGROUP, JOIN = 2, 15, 16, 17, 18


def with_meta(story, *entries):
    """An event's name in a cost stands for its id."""
    path = story.saved().with_suffix(".ktr")
    path.unlink(missing_ok=True)
    ktr("export", story.saved(), "-o", path)
    data = path.read_bytes()
    ids = {name: number for number, (name, _) in ktr_reader.read(data).formats.items()}
    path.write_bytes(ktr_reader.with_meta(
        data, *((COST, ids[entry[1]], *entry[2:]) if entry[0] == COST else entry
                for entry in entries)))
    return path


GRAPH_COSTS = (COST, "ftrace:funcgraph_entry", 100, 0), (COST, "ftrace:funcgraph_exit", 100, 80)


def test_a_call_holds_its_own_share_and_all_that_is_traced_within_it(story):
    story.call("outer", 0, 10000)
    story.call("tiny", 1000, 1100, depth=1)
    story.call("tiny", 2000, 2050, depth=1)
    story.wake(3000, 1, 2)
    trace = with_meta(story, *GRAPH_COSTS, (COST, "sched:sched_waking", 30, 0),
                      (PROPERTY, "recorder_cpu_ns", "2000"),
                      (PROPERTY, "recorder_period_ns", "100000"))
    found = tables(trace, "--graph", "--functions")
    assert [call["overhead_ns"] for call in found["calls"]] == [80 + 2 * 200 + 30, 80, 50]
    assert keyed(found["functions"], "name", "overhead_ns mostly_overhead") == \
        {"outer": (510, False), "tiny": (130, True)}
    graph = ktr("report", trace, "--graph").out
    assert "DURATION TRACER" in graph and "80%~ |   tiny();" in graph and " 5%  | }" in graph
    assert "A ~ marks" in ktr("report", trace, "--functions").out
    assert "Overhead  recorder CPU 2.00 us in 100 us, tracing about 630 ns (6.3%)\n" in \
        ktr("report", trace, "--summary").out


def test_recursion_counts_overhead_once(story):
    story.call("walk", 0, 10000)
    story.call("walk", 1000, 5000, depth=1)
    row, = tables(with_meta(story, *GRAPH_COSTS), "--functions")["functions"]
    assert (row["total_ns"], row["overhead_ns"]) == (10000, 280)


def test_one_long_call_does_not_hide_that_the_typical_one_is_overhead(story):
    for start, end in (0, 100), (200, 300), (400, 90000):
        story.call("tiny", start, end)
    row, = tables(with_meta(story, *GRAPH_COSTS), "--functions")["functions"]
    assert row["mostly_overhead"] and row["overhead_percent"] < 1


def test_what_has_no_estimate_shows_none(story):
    story.call("f", 0, 1000)
    story.wake(500, 1, 2)
    row, = story.tables("--functions")["functions"]
    assert row["overhead_ns"] is None and row["mostly_overhead"] is None
    assert "TRACER" not in story.report("--graph", "--functions").out
    assert "tracing over 200 ns" in ktr("info", with_meta(story, *GRAPH_COSTS)).out


@pytest.fixture
def behind_ktr(story):
    story.names = {1: "server", 2: "ktr"}
    story.mark(0, 1, "B|1|request")
    story.wake(100, 1, 2)
    story.switch(5000, 1, PREEMPTED, 2)
    story.wake(6000, 2, 3)
    story.switch(7000, 2, SLEEPING, 1)
    story.mark(7500, 1, "E")
    return with_meta(story, (OWN, 2))


def test_ktr_stays_out_of_profiles_unless_asked_for(behind_ktr):
    def wakers(*words):
        return keyed(tables(behind_ktr, "--profile", "--weight", "sched_waking", "--by", "comm",
                            *words)["profile"], "name", "self")

    assert wakers() == {"server": 1}
    assert wakers("--self") == {"server": 1, "ktr": 1} and wakers("--comm", "ktr") == {"ktr": 1}
    assert "ktr's own threads" in ktr("report", behind_ktr, "--profile", "--weight",
                                      "sched_waking").out


def test_why_passes_over_ktr_and_names_it_as_a_cause(behind_ktr):
    text = " ".join(ktr("why", "runqueue", behind_ktr).out.split())
    assert "server-1" in text and "behind ktr's own ktr-2" in text and "4.90 us" not in text


def tell_requests(story, count=1):
    story.names = {1: "web", 2: "web", 3: "db"}
    for pid in story.names:
        story.wake(0, pid, pid)
    for turn in range(count):
        for place, (pid, cpu, took) in enumerate(((1, 0, 10), (2, 0, 20), (2, 1, 40), (3, 1, 80))):
            start = 1000 * turn + 100 * place
            story.mark(start, pid, f"B|{pid}|request", cpu)
            story.mark(start + took, pid, "E", cpu)


@pytest.mark.parametrize("count", [1, pytest.param(2000, id="at_scale")])
def test_several_keys(story, count):
    tell_requests(story, count)
    rows = story.tables("--hist", "mark", "--by", "comm,cpu")["spans"]
    assert keyed(rows, "comm cpu", "total_ns") == \
        {("web", 0): 30 * count, ("web", 1): 40 * count, ("db", 1): 80 * count}


def test_a_span_is_of_the_cgroup_that_its_process_was_in(story):
    tell_requests(story)
    trace = with_meta(story, (PROPERTY, "cgroups", "watched"), (CGROUP, 1, 0, "/a"),
                      (CGROUP, 2, 0, "/a"), (CGROUP, 2, START + 150, "/b"))
    assert keyed(tables(trace, "--hist", "mark", "--by", "cgroup")["spans"], "cgroup",
                 "total_ns") == {"/a": 30, "/b": 40, None: 80}


@pytest.mark.parametrize("keys, status, complaint", [
    ("comm,comm", 2, "twice"), ("comm,", 2, "not a key"), ("cpu,nothing", 2, "no event"),
    ("cgroup", 1, "does not tell")])
def test_bad_keys(story, keys, status, complaint):
    tell_requests(story)
    assert complaint in story.report("--hist", "mark", "--by", keys, status=status).err


def test_what_joins_leave_out_is_said(story):
    tell_requests(story)
    trace = with_meta(story, (JOIN, 2, START + 10, 40, 10), (JOIN, 9, START + 20))
    assert info(trace)["joins"] == [dict(pid=2, at_ns=START + 10, missed_ns=50),
                                    dict(pid=9, at_ns=START + 20, missed_ns=None)]
    notes = json.loads(ktr("report", trace, "--hist", "mark", "--format", "json").out)["notes"]
    assert notes == ["Not all is in the trace: 1 process joined, and up to 50 ns of it is missing; "
                     "1 process joined and ended too soon to be recorded."]
