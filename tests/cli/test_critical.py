"""--weight critical, on simulated programs whose critical path is known."""
import json
from collections import Counter

import pytest

from support import ktr_reader
from support.machine import Machine
from support.profiles import RECORDED, export, folded, profile
from support.programs import FIRST_PID, MS, Computer, fork_and_join, requests
from support.story import DEAD, DISK, HARDIRQ, SLEEPING, SOFTIRQ, keyed
from support.tools import ktr, tables

WAITING = "[waiting for a CPU]"
PROPERTY = 2


def path(story, weight="critical", *words):
    """Nanoseconds by the innermost frame, and the notes."""
    found = story.tables("--profile", "--weight", weight, *words)
    return Counter(keyed(found["profile"], "label", "self_ns")), found["notes"]


def by_task(story, weight="critical"):
    sums = Counter()
    for stack, ns in folded(story.saved(), "--weight", weight).items():
        sums[stack[0]] += ns
    return sums


def with_command(story):
    """As a recording of the whole machine, whose command is task 1."""
    trace = story.path.with_suffix(".ktr")
    ktr("export", story.saved(), "-o", trace)
    trace.write_bytes(ktr_reader.with_meta(trace.read_bytes(), (PROPERTY, "command_pid", "1")))
    return trace


def about(ms):
    return pytest.approx(ms * MS, abs=2 * MS, rel=0.03)


def test_work_in_the_shadow_gets_nothing_and_the_rest_adds_up(story):
    computer = Computer(story, fork_and_join)
    found, _ = path(story)
    assert found.total() == computer.elapsed_ns
    assert [found[name] for name in ("setup", "a", "b", "finish")] == \
        [about(50), about(600), 0, about(50)]
    assert set(by_task(story)) == {"main", "long"}


def test_a_sleep_on_a_timer_is_on_the_path_where_it_slept(story):
    story.switch(0, 0, 0, 1)
    story.spawn(100, 1, 2)
    story.switch(200, 1, SLEEPING, 2)
    story.stack(201, 1, "sched_switch", ["do_wait"])
    story.switch(300, 2, SLEEPING, 0)
    story.stack(301, 2, "sched_switch", ["do_nanosleep"])
    story.wake(5300, 0, 2, common_flags=HARDIRQ)
    story.switch(5320, 0, 0, 2)
    story.wake(5400, 2, 1)
    story.switch(5410, 2, DEAD, 1)
    story.switch(5500, 1, DEAD, 0)
    assert +path(story)[0] == {"do_nanosleep": 5000, WAITING: 100 + 20 + 10,
                               "[not sampled]": 100 + 100 + 80 + 90}


def test_a_window_has_a_path_of_its_own(story):
    Computer(story, fork_and_join)
    found, _ = path(story, "critical", "--from", "+100ms", "--to", "+300ms")
    assert found.total() == 200 * MS


def test_a_span_that_reaches_beyond_the_window_is_left_out(story):
    Computer(story, requests)
    found, notes = path(story, "critical:mark", "--to", "+19ms")
    assert found.total() == about(10) and not found["[unknown]"]
    assert "1 span only partly" in notes


@pytest.mark.parametrize("clients", [1, 3])
def test_spans_add_up_and_lead_into_the_server(story, clients):
    Computer(story, lambda on: requests(on, clients), cpus=4)
    found, _ = path(story, "critical:mark:request")
    assert found.total() == story.spans("mark")["request"][1]
    assert found["serve"] >= 0.95 * clients * 200 * MS
    assert clients > 1 or (found["encode"], found["think"]) == (about(50), 0)


def test_messages_over_loopback_are_followed(story):
    Computer(story, requests, wake_flags=SOFTIRQ)
    assert by_task(story, "critical:mark")["server"] == about(200)
    assert "Taken for messages over loopback" in path(story)[1]


def test_packets_from_outside_are_not_blamed_on_whom_they_interrupt(story):
    story.switch(0, 0, 0, 1)
    story.switch(0, 0, 0, 2, cpu=1)
    for start in range(1000, 21000, 1000):
        story.switch(start, 1, SLEEPING, 0)
        story.wake(start + 900, 2, 1, cpu=1, common_flags=SOFTIRQ)
        story.switch(start + 910, 0, 0, 1)
    story.switch(21000, 2, DEAD, 0, cpu=1)
    story.switch(22000, 1, DEAD, 0)
    assert by_task(story) == {"task1": 22000}


def test_a_kernel_thread_is_followed_only_back_to_the_work_that_it_was_given(story):
    story.names[9] = "kworker/0:1"
    story.switch(0, 0, 0, 1)
    story.switch(0, 0, 0, 9, cpu=1)
    story.switch(1000, 1, SLEEPING, 0)
    story.wake(2000, 9, 1, cpu=1)
    story.switch(2000, 0, 0, 1)
    story.switch(2100, 9, SLEEPING, 0, cpu=1)
    story.wake(3000, 1, 9)
    story.switch(3001, 0, 0, 9, cpu=1)
    story.switch(3010, 1, SLEEPING, 0)
    story.wake(3500, 9, 1, cpu=1)
    story.switch(3501, 0, 0, 1)
    story.switch(3600, 9, SLEEPING, 0, cpu=1)
    story.switch(4000, 1, DEAD, 0)
    assert by_task(story) == {"task1": 3500, "kworker/0:1": 500}


def test_among_all_tasks_the_path_is_the_commands(story):
    story.switch(0, 0, 0, 1)
    story.switch(0, 0, 0, 2, cpu=1)
    story.switch(1000, 1, SLEEPING, 0)
    story.wake(2000, 2, 1, cpu=1)
    story.switch(2001, 0, 0, 1)
    story.switch(3000, 1, DEAD, 0)
    story.switch(9000, 2, DEAD, 0, cpu=1)
    assert by_task(story) == {"task2": 9000} and "no end of a command" in path(story)[1]
    rows = tables(with_command(story), "--profile", "--weight", "critical")["profile"]
    assert keyed(rows, "label", "self_ns") == \
        {"[not sampled]": 1999, "[no stack]": 1000, WAITING: 1}


def test_a_bystander_that_lets_go_of_a_kernel_lock_is_not_followed(story):
    story.switch(0, 0, 0, 1)
    story.switch(0, 2, SLEEPING, 0, cpu=1)
    story.wake(100, 1, 2)
    story.switch(100, 0, 0, 2, cpu=1)
    story.switch(9000, 1, DISK, 0)
    story.wake(9100, 2, 1, cpu=1)
    story.switch(9100, 0, 0, 1)
    story.switch(10000, 1, DEAD, 0)
    stacks = folded(with_command(story), "--weight", "critical")
    assert ({stack[0] for stack in stacks}, stacks.total()) == ({"task1"}, 10000)


def test_a_loss_is_unknown_time(story):
    computer = Computer(story, requests, cpus=1)
    story.pings = [event for event in story.pings if not 100 * MS < event.ts - 10**9 < 150 * MS]
    story.lose_before(150 * MS, 0)
    found, notes = path(story)
    assert found.total() == computer.elapsed_ns and found["[unknown]"] >= 50 * MS
    assert "under [unknown]" in notes


@pytest.mark.parametrize("seed, span", enumerate(["mark", "syscall", "offcpu", "wakeup"]))
def test_overlapping_spans_of_a_random_machine_add_up(story, seed, span):
    machine = Machine(story, seed, 3000)
    if seed % 2:
        machine.lose_events([1], 3)
    total = sum(row["total_ns"] for row in story.tables("--hist", span)["spans"])
    assert total and path(story, f"critical:{span}")[0].total() == total


def test_steps_beyond_memory_at_scale(story):
    """More than the 4 MiB that are kept outside the scratch file."""
    story.switch(0, 0, 0, FIRST_PID)
    for turn in range(1, 30000):
        old, new = FIRST_PID + (turn + 1) % 2, FIRST_PID + turn % 2
        story.wake(100 * turn - 10, old, new)
        story.switch(100 * turn, old, SLEEPING, new)
    story.switch(3000000, new, DEAD, 0)
    assert +path(story)[0] == {WAITING: 10 * 29999, "[not sampled]": 3000000 - 10 * 29999}


def test_every_view_and_export_of_a_real_recording_agrees(tmp_path):
    trace, weight = RECORDED / "waits.ktr", ("--weight", "critical")
    total = sum(folded(trace, *weight).values())
    assert total == sum(row["self_ns"] for row in profile(trace, *weight).values())
    assert total == sum(row["self_ns"] for row in tables(trace, "--tree", *weight)["tree"])
    assert f"summary: {total}\n" in export(trace, "callgrind", *weight)
    assert "Critical path" in export(trace, "svg", *weight)
    assert "Critical path" in export(trace, "html", *weight)
    duration = json.loads(ktr("info", trace, "--format", "json").out)["duration_ns"]
    assert 0.9 * duration < total <= duration


def test_what_is_missing_is_named(story):
    story.mark(0, 1, "hello")
    assert "no sched:sched_switch events" in \
        story.report("--profile", "--weight", "critical", status=1).err
    Computer(story, fork_and_join)
    assert "is not a span" in story.report("--profile", "--weight", "critical:cal", status=2).err
    assert "--io" in story.report("--profile", "--weight", "critical:io", status=1).err


def test_a_window_in_which_the_command_only_waits_for_its_children():
    window = ("--from", "+200ms", "--to", "+300ms")
    rows = profile(RECORDED / "waits.ktr", "--weight", "critical", *window)
    assert sum(row["self_ns"] for row in rows.values()) == 100 * MS


def test_a_command_has_ended_even_if_the_trace_lacks_its_last_switch(story):
    story.switch(0, 0, 0, 1)
    story.wake(10, 1, 2)
    story.add(1000, 1, "sched_process_exit", pid=1)
    assert "no end of a command" not in \
        ktr("report", with_command(story), "--profile", "--weight", "critical").out
