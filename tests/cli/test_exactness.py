"""Known answers at sizes past any table or log of the model, and around losses."""
import json
from collections import Counter

import pytest

from support.story import DEAD, DISK, PREEMPTED, RUNNABLE, SLEEPING, keyed
from support.tools import FIXTURES, ktr, tables
from support.why import why

US, MS = 10**3, 10**6
MUTEX = 32
TOO_LOW = "MAX and the percentiles may be too low"


def tell_turns(story, ts, first, pids, ns, last):
    """After `first`, each of the pids has the CPU for `ns`. Returns when `last` gets it."""
    for prev, following in zip([first, *pids], [*pids, last]):
        story.switch(ts, prev, SLEEPING if prev == first else PREEMPTED, following)
        ts += ns
    return ts - ns


@pytest.mark.parametrize("rivals, switches", [(3200, 3200), (2, 40000)])
def test_hog_is_named_whatever_follows_it_at_scale(story, rivals, switches):
    story.names = {2: "hog"}
    story.switch(0, 1, PREEMPTED, 2)
    tell_turns(story, 700 * MS, 2, [10 + turn % rivals for turn in range(switches)], US, 1)
    trace = story.saved()
    worst = tables(trace, "--sched")["worst_delays"][0]
    assert (worst["pid"], worst["duration_ns"]) == (1, 700 * MS + switches * US)
    each = "1.00 us" if rivals > 2 else "20.0 ms"
    assert worst["held_by"] == f"hog-2 (700 ms), task10-10 ({each}), task11-11 ({each})"
    for words in ["runqueue"], ["offcpu", "--pid", 1], ["thread", "--pid", 1]:
        assert (2, 700 * MS) in [(row["other_pid"], row["duration_ns"])
                                 for row in why(trace, *words)["causes"]], words


def test_why_names_the_hog_in_each_of_many_crowded_cases_at_scale(story):
    victims, story.names = range(100, 130), {2: "hog"}
    for pid in victims:
        story.switch(pid, pid, PREEMPTED, pid + 1)
    # The hog comes late, and in turns as short as any other's.
    turns = [*range(1000, 6000), *[2, 3] * 4000]
    end = tell_turns(story, US, victims[-1] + 1, turns, US, victims[0])
    for pid in victims:
        story.switch(end + pid, pid, SLEEPING, pid + 1)
    found = why(story.saved(), "runqueue", "--top", len(victims))
    assert [row["duration_ns"] for row in found["causes"] if row["other_pid"] == 2] == \
        [4 * MS] * len(victims)


def test_holder_that_is_preempted_again_and_again_at_scale(story):
    story.names, story.priorities = {3: "hog"}, {1: 10, 2: 90, 3: 50, 4: 50}
    story.add(0, 1, "contention_begin", lock_addr=0x100, flags=MUTEX)
    story.switch(10, 1, DISK, 2)
    for turn in range(5000):
        rival, ns = (3, 50 * US) if turn < 400 else (4, US)
        story.switch(100 * US * turn + US, 2, PREEMPTED, rival)
        story.switch(100 * US * turn + US + ns, rival, SLEEPING, 2)
    story.wake(500 * MS, 2, 1)
    story.switch(500 * MS + 10, 2, PREEMPTED, 1)
    story.add(500 * MS + 20, 1, "contention_end", lock_addr=0x100)
    found = story.tables("--locks")
    assert keyed(found["holders"], "pid", "waited_ns preempted_ns") == \
        {2: (500 * MS, 400 * 50 * US + 4600 * US)}
    assert "hog-3" in found["inversions"][0]["detail"]


def test_self_time_with_any_number_of_exit_only_children_at_scale(story):
    children = 66000
    story.mark(0, 1, "start")
    for child in range(children):
        story.call(f"child{child % 3}", 10 * US * child + US, 10 * US * (child + 1), 1,
                   has_entry=False)
    story.call("parent", 1, 10 * US * children + 1, has_entry=False)
    trace = story.saved()
    expected = {"parent": children * US, **{f"child{n}": children * 3 * US for n in range(3)}}
    assert keyed(tables(trace, "--functions")["functions"], "name", "self_ns") == expected
    rows = tables(trace, "--profile", "--weight", "calls")["profile"]
    assert keyed(rows, "name", "self_ns") == expected
    assert keyed(rows, "name", "total_ns")["parent"] == 10 * US * children


@pytest.mark.parametrize("name, has_too_many_samples", [("rough", False), ("slow", True)])
@pytest.mark.parametrize("window", [[], ["--from", "+500ms", "--to", "+1500ms"]])
def test_wall_time_adds_up_to_the_timeline(name, has_too_many_samples, window):
    trace = FIXTURES / f"profile/{name}.ktr"

    def sums(by, *parts):
        found = Counter()
        for words, table, columns in parts:
            for row in tables(trace, *words, "--by", by, *window)[table]:
                found[row[by]] += sum(row[column] for column in columns)
        return +found

    sampled = sums("cpu", (["--profile", "--weight", "cpu"], "profile", ["self_ns"]))
    assert bool(sampled - sums("cpu", (["--sched"], "tasks", ["run_ns"]))) == has_too_many_samples
    for by in "pid", "cpu":
        wall = sums(by, (["--profile", "--weight", "wall"], "profile", ["self_ns"]))
        assert wall and wall == sums(by, (["--sched"], "tasks", ["run_ns"]),
                                     (["--offcpu"], "offcpu_tasks", ["blocked_ns", "runqueue_ns"]))


def tell_loss_on(story, cpu, start=4 * MS, end=5 * MS):
    story.mark(start, 50 + cpu, "before", cpu)
    story.mark(end, 50 + cpu, "after", cpu)
    story.lose_before(end, cpu)
    story.mark(20 * MS, 50 + cpu, "last", cpu)


def tell_span(story, kind, start, end, end_cpu=0):
    if kind == "syscall":
        story.add(start, 1, "sys_enter", id=0)
        story.add(end, 1, "sys_exit", end_cpu, id=0, ret=1)
    elif kind == "mark":
        story.mark(start, 1, "B|1|read")
        story.mark(end, 1, "E", end_cpu)
    else:
        story.call("read", start, end, has_exit=False)
        story.call("read", start, end, cpu=end_cpu, has_entry=False)


@pytest.mark.parametrize("kind", ["syscall", "mark", "call"])
@pytest.mark.parametrize("away, is_kept", [
    (None, True), ((2 * MS, 3 * MS), True), ((6 * MS, 7 * MS), True), ((3 * MS, 6 * MS), False)])
def test_span_outlasts_a_loss_elsewhere_unless_its_task_may_have_been_there(
        story, kind, away, is_kept):
    story.switch(0, 0, RUNNABLE, 1)
    tell_span(story, kind, 10, 10 + 10 * US)
    tell_span(story, kind, MS, 10 * MS)
    if away:
        story.switch(away[0], 1, PREEMPTED, 2)
        story.switch(away[1], 2, SLEEPING, 1)
    tell_loss_on(story, 1)
    found = story.tables("--hist", kind)
    assert keyed(found["spans"], "name", "max_ns unpaired") == \
        {"read": (9 * MS, 0) if is_kept else (10 * US, 1)}
    assert (TOO_LOW in found["notes"]) != is_kept


@pytest.mark.parametrize("kind, end_cpu, is_kept", [
    ("syscall", 0, False), ("mark", 0, False), ("call", 0, True), ("call", 2, False)])
def test_without_switches_only_a_graph_shows_that_a_task_stayed(story, kind, end_cpu, is_kept):
    tell_span(story, kind, MS, 10 * MS, end_cpu)
    story.mark(0, 1, "start")
    tell_loss_on(story, 1)
    assert story.spans(kind)["read"][0] == is_kept


def test_without_switches_a_call_that_scheduled_is_not_kept(story):
    story.mark(0, 1, "start")
    tell_span(story, "call", MS, 10 * MS)
    story.call("schedule", 2 * MS, 9 * MS, 1)
    tell_loss_on(story, 1)
    assert [count for count, *_ in story.spans("call").values()] == [0, 0]


@pytest.mark.parametrize("last_cpu, is_kept", [(0, True), (1, False)])
def test_sleep_outlasts_a_loss_if_its_wakeup_names_the_cpu_that_it_left(story, last_cpu, is_kept):
    story.switch(0, 1, SLEEPING, 2)
    story.wake(9 * MS, 2, 1, target_cpu=last_cpu)
    story.switch(10 * MS, 2, PREEMPTED, 1)
    tell_loss_on(story, 1)
    found = story.tables("--offcpu", "--pid", 1)
    assert keyed(found["offcpu_tasks"], "pid", "blocked_ns runqueue_ns") == \
        {1: (9 * MS * is_kept, MS)}
    assert (TOO_LOW in found["notes"]) != is_kept


@pytest.mark.parametrize("has_rows", [True, False])
def test_summary_keeps_the_notes_of_its_views(story, has_rows):
    if has_rows:
        tell_span(story, "syscall", 10, 20)
    tell_span(story, "syscall", MS, 10 * MS)
    tell_loss_on(story, 0)
    note = next(note for note in story.tables("--syscalls")["notes"].split("\n") if TOO_LOW in note)
    assert note in story.tables("--summary")["notes"]
    assert note in " ".join(story.report("--summary").out.split())


@pytest.mark.parametrize("has_sleep_time", [True, False])
def test_splits_of_calls_whose_exits_leave_out_the_time_asleep(story, has_sleep_time):
    for start in range(0, 100 * MS, MS):
        story.call("f", start, None, has_exit=False)
        story.switch(start + 10 * US, 1, SLEEPING, 2)
        story.wake(start + 700 * US, 2, 1)
        story.switch(start + 800 * US, 2, PREEMPTED, 1)
        story.call("f", start + 790 * US * (not has_sleep_time), start + 830 * US, has_entry=False)
    assert keyed(story.tables("--functions")["functions"], "name",
                 "total_ns running_ns runqueue_ns sleeping_ns") == \
        {"f": (83 * MS, 4 * MS, 10 * MS, 69 * MS) if has_sleep_time else (4 * MS, 4 * MS, 0, 0)}


def test_pid_is_used_again_although_the_trace_lacks_its_death(story):
    for turn in range(400):
        start, story.names[5] = turn * MS, f"life{turn}"
        story.spawn(start, 1, 5)
        story.switch(start + 10 * US, 0, RUNNABLE, 5, cpu=1)
        story.mark(start + 20 * US, 5, "B|5|work", cpu=1)
        story.switch(start + 30 * US, 5, SLEEPING, 0, cpu=1)
    found = story.tables("--sched", "--offcpu", "--pid", 5)
    assert keyed(found["tasks"], "comm", "run_ns count total_ns") == \
        {f"life{turn}": (20 * US, 1, 10 * US) for turn in range(400)}
    # Only the last is known to have gone on sleeping.
    assert not any(row["blocked_ns"] for row in found["offcpu_tasks"])
    assert story.spans("mark") == {"work": (0, 0, 400)}


def test_switch_between_the_takeover_of_a_pid_and_the_exec(story):
    story.spawn(0, 1, 10, cpu=1)
    story.switch(10, 0, RUNNABLE, 10)
    story.spawn(20, 10, 11, is_thread=True)
    story.switch(100, 10, DEAD, 11)
    story.switch(200, 10, PREEMPTED, 2)
    story.switch(500, 2, SLEEPING, 10)
    story.add(600, 10, "sched_process_exec", filename="/bin/new", pid=10, old_pid=11)
    story.names[10] = "new"
    story.switch(1000, 10, DEAD, 0)
    found = story.tables("--sched")
    assert keyed(found["tasks"], "pid comm", "run_ns switches total_ns unpaired") == {
        (10, "task10"): (90, 1, 10, 0), (10, "new"): (600, 2, 380, 0), (2, "task2"): (300, 1, 0, 0)}


def test_diff_of_two_summaries(story, tmp_path):
    for name, ns in ("old.dat", 10 * US), ("new.dat", 30 * US):
        story.pings, story.path = [], tmp_path / name
        for start in range(0, 100 * MS, MS):
            tell_span(story, "syscall", start, start + ns)
        story.add(100 * MS, 1, "sys_enter", id=0)
        story.saved()
    words = "diff", tmp_path / "old.dat", tmp_path / "new.dat", "--format", "json"
    found = json.loads(ktr(*words, "--summary").out)
    assert keyed(found["tables"]["syscalls"], "name", "verdict old_total_ns new_total_ns") == \
        {"read": ("up", MS, 3 * MS)}
    assert "Both: Left out: 1 call whose start or end the trace does not show." in found["notes"]


def test_why_follows_a_migration_of_a_task_that_was_woken_early(story):
    story.switch(0, 0, RUNNABLE, 3, cpu=1)
    story.wake(10, 3, 1, cpu=1)
    story.switch(20, 1, SLEEPING, 2)
    story.add(720, 3, "sched_migrate_task", 1, pid=1, orig_cpu=0, dest_cpu=1)
    story.switch(1020, 3, SLEEPING, 1, cpu=1)
    assert story.tables("--sched")["worst_delays"][0]["held_by"] == \
        "task2-2 (700 ns), task3-3 (300 ns)"
    assert keyed(why(story.path, "runqueue")["causes"], "other_pid", "duration_ns") == \
        {2: 700, 3: 300}


def test_wakeup_counts_although_the_birth_that_reused_its_pid_was_lost(story):
    story.switch(0, 5, DEAD, 2)
    tell_loss_on(story, 1)
    story.wake(6 * MS, 2, 5)
    story.switch(7 * MS, 2, SLEEPING, 5)
    assert story.spans("wakeup") == {"wakeup": (1, MS, 0)}


def test_why_follows_as_many_wakers_as_it_is_asked_to(story):
    tasks = 300
    story.mark(0, 1, "B|1|request")
    for pid in range(1, tasks):
        story.switch(pid, pid, SLEEPING, pid + 1)
        story.wake(10 * MS - 2 * pid, pid + 1, pid)
        story.switch(10 * MS - 2 * pid + 1, pid + 1, SLEEPING, pid)
    story.mark(10 * MS, 1, "E")
    found = why(story.saved(), "mark", "--depth", tasks)
    assert [row["pid"] for row in found["causes"]
            if row["cause"] == "running" and row["duration_ns"] > 9 * MS] == [tasks]
    assert found["span"][0]["summary"].endswith(
        "task11-11 and 288 more for task300-300, which was running.")


@pytest.mark.parametrize("has_events", [False, True])
def test_graph_leaves_out_short_calls_within_a_huge_one_at_scale(story, has_events):
    turns = 17000
    story.call("huge", 0, (turns + 1) * 100)
    for start in range(100, (turns + 1) * 100, 100):
        story.call("long", start, start + 60, 1)
        # The rows that are held reach their limit within one of these.
        if 16300 < start // 100 < 16400:
            story.call("short", start + 70, start + 90, 1)
            if has_events:
                story.add(start + 80, 1, "ask")
            else:
                story.call("shorter", start + 75, start + 85, 2)
    calls = story.tables("--graph", "--min", "50ns")["calls"]
    assert Counter(row["name"] for row in calls) == {"huge": 1, "long": turns}


def test_first_call_of_another_tools_threshold_trace_counts(story):
    story.call("fetch", 0, 9000, has_entry=False)
    story.call("fetch", 10000, 12000, has_entry=False)
    assert story.spans("call") == {"fetch": (2, 11000, 0)}
