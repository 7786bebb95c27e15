"""--sched and --offcpu, on timelines that are known."""
import pytest

from support.story import DEAD, DISK, HARDIRQ, IDLE, PREEMPTED, RUNNABLE, SLEEPING, START, keyed
from support.why import outline, why

TASK = "run_ns switches preemptions migrations count total_ns"


def tasks(story, *words, key="pid", columns=TASK):
    return keyed(story.tables("--sched", *words)["tasks"], key, columns)


def sleeps(story, *words):
    return keyed(story.tables("--offcpu", *words)["stacks"], "comm state", "count total_ns clipped")


def tell_two_tasks(story, preempted=PREEMPTED, wakeups=("sched_waking",)):
    def wake(ts, waker, woken):
        for delay, event in enumerate(wakeups):
            story.wake(ts + delay, waker, woken, event=event)

    story.switch(0, 0, RUNNABLE, 1)
    wake(100, 1, 2)
    story.switch(300, 1, preempted, 2)
    story.switch(700, 2, DISK, 1)
    wake(1500, 1, 2)
    story.switch(1550, 0, RUNNABLE, 2, cpu=1)
    story.switch(1800, 1, SLEEPING, 0)
    story.switch(2000, 2, DEAD, 0, cpu=1)


OLD_STATES = {1 << bit: letter for bit, letter in enumerate("SDTtZXxKWP")}


@pytest.mark.parametrize("layout, preempted", [
    ({}, PREEMPTED), ({}, RUNNABLE), (dict(long=4), PREEMPTED),
    (dict(long=4, order="big"), PREEMPTED), (dict(states=OLD_STATES), 1024)], ids=str)
def test_every_column_in_every_layout(story, layout, preempted):
    vars(story).update(layout)
    tell_two_tasks(story, preempted)
    found = story.tables("--sched")
    assert keyed(found["tasks"], "pid", TASK) == \
        {1: (1400, 2, 1, 0, 1, 400), 2: (850, 2, 0, 1, 2, 250)}
    assert keyed(found["wakeups"], "pid", "count min_ns max_ns") == {2: (2, 50, 200)}
    assert keyed(found["cpus"], "cpu", "busy_ns busy_percent switches switches_per_s") == \
        {0: (1800, 90, 4, 2e6), 1: (450, 22.5, 2, 1e6)}
    assert keyed(found["wakers"], "waker_pid pid", "count") == {(1, 2): 2}
    assert keyed(found["worst_delays"], "start_ns", "pid held_by") == {
        START + 300: (1, "task2-2 (400 ns)"), START + 100: (2, "task1-1 (200 ns)"),
        START + 1500: (2, "<idle>-0 (50 ns)")}


@pytest.mark.parametrize("wakeups", [["sched_waking"], ["sched_wakeup"],
                                     ["sched_waking", "sched_wakeup"]], ids=str)
def test_scheduler_spans(story, wakeups):
    tell_two_tasks(story, wakeups=wakeups)
    assert story.spans("wakeup") == {"wakeup": (2, 250, 0)}
    assert story.spans("runqueue") == {"runqueue": (3, 650, 0)}
    assert story.spans("offcpu")["offcpu"][:2] == (2, 400 + 850)


@pytest.mark.parametrize("is_recorded, held_by", [
    (True, "task2-2 (700 ns), task3-3 (300 ns)"), (False, "task2-2 (1.00 us)")])
def test_wait_is_blamed_on_the_cpu_where_it_was_spent(story, is_recorded, held_by):
    story.switch(0, 1, PREEMPTED, 2)
    if is_recorded:
        story.add(700, 3, "sched_migrate_task", 1, pid=1, orig_cpu=0, dest_cpu=1)
    story.switch(1000, 3, SLEEPING, 1, cpu=1)
    assert story.tables("--sched")["worst_delays"][0]["held_by"] == held_by


def test_grouping_and_windows(story):
    story.names = {1: "same", 2: "same"}
    tell_two_tasks(story)
    assert tasks(story, "--by", "comm", key="comm") == {"same": (2250, 4, 1, 1, 3, 650)}
    assert tasks(story, "--by", "cpu", key="cpu") == \
        {0: (1800, 3, 1, 0, 2, 600), 1: (450, 1, 0, 1, 1, 50)}
    assert tasks(story, "--pid", "2") == {2: (850, 2, 0, 1, 2, 250)}
    assert tasks(story, "--from", "+200ns", "--to", "+1000ns") == \
        {1: (400, 1, 1, 0, 1, 400), 2: (400, 1, 0, 0, 0, 0)}


def test_sleep_is_apart_from_waiting_for_a_cpu(story):
    tell_two_tasks(story)
    found = story.tables("--offcpu")
    assert keyed(found["stacks"], "comm state", "total_ns clipped waker") == {
        ("task2", "D"): (800, 0, "task1-1"), ("task2", "?"): (100, 1, "task1-1"),
        ("task1", "S"): (200, 1, None)}
    assert keyed(found["offcpu_tasks"], "pid", "blocked_ns runqueue_ns") == \
        {1: (200, 400), 2: (900, 250)}
    assert keyed(found["preemptions"], "comm", "total_ns") == {"task1": 400}
    assert sleeps(story, "--from", "+1000ns", "--to", "+1200ns") == {("task2", "D"): (1, 200, 1)}
    assert sleeps(story, "--min", "201ns") == {("task2", "D"): (1, 800, 0)}


def test_idle_threads_are_not_in_disk_wait_and_idle_tasks_do_not_sleep(story):
    for cpu, (pid, state) in enumerate([(1, IDLE), (2, DISK)]):
        story.switch(1000 * cpu, pid, state, 0, cpu)
        story.wake(5000, 0, pid, cpu, common_flags=HARDIRQ)
        story.switch(5100, 0, RUNNABLE, pid, cpu)
    found = story.tables("--offcpu")["stacks"]
    assert [(row["state"], row["total_ns"], row["waker"]) for row in found] == \
        [("D", 4000, "[interrupt]"), ("I", 5000, "[interrupt]")]


def test_waker_may_be_a_named_interrupt(story):
    story.switch(0, 1, DISK, 2)
    story.add(90, 2, "irq_handler_entry", irq=3, name="nvme0q1")
    story.wake(100, 2, 1, common_flags=HARDIRQ)
    story.add(110, 2, "irq_handler_exit", irq=3)
    story.switch(200, 2, PREEMPTED, 1)
    assert keyed(story.tables("--sched")["wakers"], "waker waker_pid", "pid") == \
        {("[nvme0q1]", None): 1}


def test_wakeup_that_overtakes_its_switch(story):
    story.switch(0, 0, RUNNABLE, 1)
    story.wake(990, 2, 1, cpu=1)
    story.switch(1000, 1, SLEEPING, 0)
    story.switch(1200, 0, RUNNABLE, 1)
    assert story.spans("wakeup") == {"wakeup": (1, 200, 0)}
    assert sleeps(story) == {("task1", "S"): (1, 0, 0)}


def test_wakeup_of_a_task_that_never_slept(story):
    story.switch(0, 0, RUNNABLE, 1)
    story.wake(100, 2, 1, cpu=1)
    story.switch(1000, 1, SLEEPING, 0)
    story.wake(5000, 2, 1, cpu=1)
    story.switch(5030, 0, RUNNABLE, 1)
    assert story.spans("wakeup") == {"wakeup": (1, 30, 0)}
    assert sleeps(story) == {("task1", "S"): (1, 4000, 0)}


def test_second_wakeup_shows_that_switches_are_missing(story):
    story.switch(0, 1, SLEEPING, 0)
    story.wake(100, 2, 1, cpu=1)
    story.wake(5000, 2, 1, cpu=1)
    story.switch(5030, 0, RUNNABLE, 1)
    assert story.spans("wakeup") == {"wakeup": (1, 30, 1)}
    assert sleeps(story) == {}
    assert [row[2::2] for row in outline(why(story.path, "thread", "--pid", 1))] == \
        [("unknown", 4900), ("blocked", 100), ("running", 100), ("runqueue", 30)]


def test_reused_pid_is_another_task(story):
    for start, name in ((0, "first"), (1000, "second")):
        story.names[5] = name
        story.spawn(start, 1, 5)
        story.switch(start + 10, 1, PREEMPTED, 5)
        story.switch(start + 10 + len(name), 5, DEAD, 1)
    assert tasks(story, "--pid", "5", key="comm", columns="pid run_ns count total_ns") == \
        {"first": (5, 5, 1, 10), "second": (5, 6, 1, 10)}
    assert sleeps(story) == {}


def test_every_view_uses_the_last_name(story):
    for ts, name in ((0, "first"), (1000, "second"), (2000, "third")):
        story.add(ts, 1, "task_rename", pid=1, newcomm=name)
        story.names[1] = name
        story.switch(ts + 100, 1, SLEEPING, 0)
        story.wake(ts + 400, 0, 1)
        story.switch(ts + 500, 0, RUNNABLE, 1)
    found = story.tables("--sched", "--offcpu", "--hist", "wakeup", "--by", "comm")
    del found["notes"]
    assert {row["comm"] for rows in found.values() for row in rows if "comm" in row} == {"third"}
    assert keyed(found["stacks"], "comm", "count total_ns") == {"third": (3, 900)}


def test_tasks_without_a_saved_name_are_named_by_their_switches(story):
    story.names = {7: "short", 8: "lived"}
    story.switch(0, 0, RUNNABLE, 7)
    story.switch(10, 0, RUNNABLE, 8, cpu=1)
    story.add(100, 7, "ask")
    assert tasks(story, "--by", "comm", key="comm", columns="run_ns") == {"short": 100, "lived": 90}


def test_thread_that_execs_takes_its_leaders_pid(story):
    story.spawn(0, 10, 11, is_thread=True)
    story.switch(100, 10, DEAD, 11)
    story.add(400, 10, "sched_process_exec", filename="/bin/new", pid=10, old_pid=11)
    story.names[10] = "new"
    story.switch(1000, 10, DEAD, 0)
    assert tasks(story, key="pid comm", columns="run_ns") == {(10, "task10"): 100, (10, "new"): 900}


def test_run_is_unknown_if_its_cpu_switched_meanwhile(story):
    story.switch(0, 0, RUNNABLE, 1)
    story.switch(5000, 2, SLEEPING, 3)
    story.switch(9000, 1, SLEEPING, 0)
    found = story.tables("--sched")
    assert set(keyed(found["tasks"], "pid", "run_ns").values()) == {0}
    assert found["cpus"][0]["busy_ns"] is None and "-a" in found["notes"]


def test_one_cpu_overflows_while_a_task_migrates(story):
    story.switch(0, 0, RUNNABLE, 1)
    story.switch(100, 1, PREEMPTED, 2)
    story.switch(3000, 2, SLEEPING, 1)  # it ran on CPU 1 meanwhile, and was preempted again
    story.switch(3200, 1, SLEEPING, 0)
    story.lose_before(4000, cpu=1)
    story.wake(4000, 0, 1, cpu=1)
    story.switch(4070, 0, RUNNABLE, 1, cpu=1)
    story.switch(4100, 1, SLEEPING, 0, cpu=1)
    found = story.tables("--sched")
    assert keyed(found["tasks"], "pid", "run_ns count total_ns unpaired") == \
        {1: (330, 1, 70, 1), 2: (2900, 0, 0, 0)}
    assert "Left out: 1 wait" in found["notes"]
    assert sleeps(story) == {("task1", "S"): (1, 0, 1)}


def test_wait_after_a_loss_is_not_blamed_on_who_ran_before_it(story):
    story.switch(0, 0, RUNNABLE, 2)
    story.lose_before(1000)
    story.wake(1000, 3, 1)
    story.switch(1400, 3, PREEMPTED, 1)
    assert keyed(story.tables("--sched")["worst_delays"], "pid", "held_by") == \
        {1: "task3-3 (400 ns)"}


@pytest.mark.parametrize("event", ["sched_waking", "sched_wakeup"])
@pytest.mark.parametrize("before", ["running", "preempted", "woken"])
def test_wakeup_after_a_loss_counts_whatever_the_task_did_before(story, before, event):
    story.switch(0, 2, PREEMPTED, 1)
    if before != "running":
        story.switch(100, 1, PREEMPTED if before == "preempted" else SLEEPING, 2)
    if before == "woken":
        story.wake(200, 2, 1, event=event)
    story.lose_before(1000)
    story.wake(1000, 2, 1, event=event)
    story.switch(1070, 2, SLEEPING, 1)
    assert story.spans("wakeup") == {"wakeup": (1, 70, before == "woken")}
    assert story.spans("offcpu", "--pid", 1, "--from", "+1ns") == {"offcpu": (0, 0, 1)}


@pytest.mark.parametrize("has_loss", [False, True])
def test_note_of_a_wait_without_its_end_blames_a_loss_only_if_there_was_one(story, has_loss):
    story.switch(0, 1, PREEMPTED, 2)
    story.switch(900, 1, SLEEPING, 0)
    if has_loss:
        story.lose_before(900)
    for view in ["--sched"], ["--tree", "--weight", "offcpu"]:
        notes = story.tables(*view)["notes"]
        assert "Left out: " in notes and ("lost events" in notes) == has_loss


def test_a_first_run_counts_although_the_task_was_woken_twice_in_it(story):
    story.switch(0, 0, 0, 2, cpu=1)
    story.wake(1000, 2, 1, cpu=1)
    story.wake(2000, 2, 1, cpu=1)
    story.switch(9000, 1, SLEEPING, 0)
    assert tasks(story, columns="run_ns switches")[1] == (9000, 1)
