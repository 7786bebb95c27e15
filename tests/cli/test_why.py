"""`ktr why`, on traces whose every cause is known."""
import random
from collections import Counter

import pytest

from support.story import DEAD, DISK, HARDIRQ, PREEMPTED, RUNNABLE, SLEEPING, SOFTIRQ, START, keyed
from support.tools import FIXTURES, ktr
from support.why import outline, why

MUTEX, WAIT = 32, 128


def mark(story, start, end, pid=1, cpu=0, name="request"):
    story.mark(start, pid, f"B|{pid}|{name}", cpu)
    story.mark(end, pid, "E", cpu)


def interrupt(story, start, end, pid, name="eth0", cpu=0):
    story.add(start, pid, "irq_handler_entry", cpu, irq=9, name=name)
    story.add(end, pid, "irq_handler_exit", cpu, irq=9)


def explain(story, *words, **options):
    return why(story.saved(), *(words or ["mark"]), **options)


def tell_every_cause(story):
    story.priorities = {3: 49}
    mark(story, 0, 10000)
    story.add(500, 1, "softirq_entry", vec=3)
    interrupt(story, 600, 1000, 1)
    story.add(1200, 1, "softirq_exit", vec=3)
    story.switch(1500, 1, SLEEPING, 2)
    story.wake(5500, 2, 1)
    story.switch(6000, 2, PREEMPTED, 3)
    interrupt(story, 6100, 6400, 3)
    story.switch(9000, 3, SLEEPING, 1)


def test_every_cause(story):
    tell_every_cause(story)
    found = explain(story)
    assert outline(found) == [
        (0, 1, "blocked", "(state S), woken by task2-2", 4000),
        (1, 2, "running", "", 4000),
        (0, 1, "runqueue", "CPU 0", 3500),
        (1, 1, "runqueue", "behind task3-3 (real-time 50)", 2700),
        (1, 1, "runqueue", "behind task2-2 (nice 0)", 500),
        (1, 1, "runqueue", "behind interrupt eth0", 300),
        (0, 1, "running", "", 1800),
        (0, 1, "irq", "eth0", 400),
        (0, 1, "softirq", "NET_RX", 300)]
    assert keyed(found["span"], "name pid", "start_ns span_ns") == {("request", 1): (START, 10000)}


def test_text_is_a_sentence_over_a_tree(story):
    story.names = {1: "server", 2: "hog"}
    story.priorities = {2: 0}
    mark(story, 0, 10**6)
    story.switch(50000, 1, PREEMPTED, 2)
    story.switch(950000, 2, SLEEPING, 1)
    assert " ".join(ktr("why", "mark", story.saved()).out.split()).startswith(
        "At 1.000000, the mark request in server-1 took 1.00 ms, 90% of it waiting for CPU 0 "
        "behind hog-2 (real-time 99). TIME SHARE CAUSE 900 us 90.0% waiting for CPU 0 "
        "behind hog-2 (real-time 99) 100 us 10.0% running")


def tell_chain(story, length):
    """Each task sleeps until the next wakes it, and the last one works."""
    mark(story, 0, 10000 + length, cpu=1)
    for pid in range(1, length):
        story.switch(0, pid, SLEEPING, 0, cpu=pid)
        story.wake(10000 + length - pid - 1, pid + 1, pid, cpu=pid + 1)
        story.switch(10000 + length - pid - 1, 0, RUNNABLE, pid, cpu=pid)
    # Of events at one time, those of a lower CPU come first.
    for event in story.pings:
        event.cpu = length - event.cpu


def test_wakers_are_followed_to_a_bounded_depth(story):
    tell_chain(story, 10)
    assert max(row["depth"] for row in explain(story)["causes"]) == 6
    found = explain(story, "mark", "--depth", 20)
    assert (9, 10, "running", "", 10000) in outline(found)
    assert found["span"][0]["summary"].endswith("and task9-9 for task10-10, which was running.")


@pytest.mark.parametrize("flags, has_handler, blamed", [
    (HARDIRQ, True, "interrupt eth0"), (0, True, "interrupt eth0"),
    (HARDIRQ, False, "an interrupt"), (SOFTIRQ, False, "a softirq")])
def test_interrupt_gets_the_blame_and_not_the_task_under_it(story, flags, has_handler, blamed):
    story.switch(0, 1, SLEEPING, 2)
    if has_handler:
        interrupt(story, 990, 1000, 2)
    story.wake(995, 2, 1, common_flags=flags)
    story.switch(1001, 2, PREEMPTED, 1)
    assert outline(explain(story, "offcpu"))[:2] == \
        [(0, 1, "blocked", f"(state S), woken by {blamed}", 995), (0, 1, "runqueue", "CPU 0", 6)
         if has_handler else (0, 1, "runqueue", "CPU 0 behind task2-2 (nice 0)", 6)]


@pytest.mark.parametrize("middle, is_inversion", [(50, True), (5, False)])
@pytest.mark.parametrize("lock", ["futex", "mutex"])
def test_lock_and_priority_inversion(story, lock, middle, is_inversion):
    story.priorities = {1: 10, 2: 90, 3: middle}
    if lock == "futex":
        story.add(0, 1, "sys_enter_futex", uaddr=0x100, op=WAIT)
        story.add(1000, 1, "sys_exit_futex")
    else:
        story.add(0, 1, "contention_begin", lock_addr=0x100, flags=MUTEX)
        story.add(1000, 1, "contention_end", lock_addr=0x100)
    story.switch(0, 1, SLEEPING, 2)
    story.switch(100, 2, PREEMPTED, 3)
    story.switch(900, 3, SLEEPING, 2)
    story.wake(999, 2, 1)
    story.switch(999, 2, PREEMPTED, 1)
    found = explain(story, "lock")
    assert outline(found)[:3] == [
        (0, 1, "blocked", f"on {lock} 0x100, woken by task2-2", 999),
        (1, 2, "runqueue", f"CPU 0 behind task3-3 (real-time {99 - middle})", 800),
        (1, 2, "running", "", 199)]
    assert ("priority inversion" in found["span"][0]["summary"]) == is_inversion


@pytest.mark.parametrize("span", ["syscall:read", "io"])
@pytest.mark.parametrize("submitter", [1, 2])
def test_disk_request(story, span, submitter):
    request = dict(dev=8 << 20, sector=64, nr_sector=8, rwbs="R")
    story.add(0, 1, "sys_enter", id=0)
    story.add(10, submitter, "block_rq_issue", submitter - 1, **request)
    story.switch(10, 1, DISK, 0)
    interrupt(story, 900, 1000, 0, "nvme0q1")
    story.add(910, 0, "block_rq_complete", **request)
    story.wake(910, 0, 1, common_flags=HARDIRQ)
    story.switch(1010, 0, RUNNABLE, 1)
    story.add(1020, 1, "sys_exit", id=0)
    first = outline(explain(story, span))[0]
    assert first == ((0, 2, "running", "", 900) if (span, submitter) == ("io", 2) else (
        0, 1, "blocked", "on a disk read (8:0) in the system call read, 4.00 KiB at sector 64, "
        "woken by interrupt nvme0q1", 900))


def test_wait_follows_a_migration(story):
    story.switch(0, 0, RUNNABLE, 3, cpu=1)
    story.switch(0, 1, PREEMPTED, 2)
    story.add(700, 3, "sched_migrate_task", 1, pid=1, dest_cpu=1)
    story.switch(800, 3, SLEEPING, 0, cpu=1)
    story.switch(1000, 0, RUNNABLE, 1, cpu=1)
    assert [row[3:] for row in outline(explain(story, "runqueue"))] == [
        ("CPU 0 behind task2-2 (nice 0)", 700), ("CPU 1", 300), ("with the CPU idle", 200),
        ("behind task3-3 (nice 0)", 100)]


def test_wakeup_that_overtakes_its_switch(story):
    story.switch(0, 0, RUNNABLE, 1)
    story.wake(990, 2, 1, cpu=1)
    story.switch(1000, 1, SLEEPING, 3)
    story.switch(1200, 3, SLEEPING, 1)
    assert outline(explain(story, "wakeup")) == \
        [(0, 1, "runqueue", "CPU 0 behind task3-3 (nice 0)", 200)]


def test_waker_that_was_born_meanwhile_leads_to_its_parent(story):
    story.switch(0, 1, SLEEPING, 2)
    story.spawn(600, 2, 3)
    story.switch(600, 2, SLEEPING, 3)
    story.wake(1000, 3, 1)
    story.switch(1000, 3, DEAD, 1)
    assert outline(explain(story, "offcpu"))[1:] == [
        (1, 3, "blocked", "until it was started, woken by task2-2", 600),
        (2, 2, "running", "", 600), (1, 3, "running", "", 400)]


def test_time_by_traced_call(story):
    story.switch(0, 0, RUNNABLE, 1)
    story.call("top", 0, 1002)
    story.call("parse", 100, 700, 1)
    story.call("wait_here", 700, 1000, 1)
    story.call("schedule", 700, 999, 2)
    story.switch(700, 1, DISK, 0)
    story.wake(950, 0, 1)
    story.switch(950, 0, RUNNABLE, 1)
    assert [row[3:] for row in outline(explain(story, "call:top"))] == [
        ("", 752), ("in parse", 600), ("in top", 102), ("in schedule", 49), ("in wait_here", 1),
        ("(state D) in wait_here, woken by an interrupt", 250)]


def test_without_switches_the_time_is_unknown_and_the_flag_is_named(story):
    mark(story, 0, 1000)
    interrupt(story, 100, 200, 1)
    assert outline(explain(story)) == [
        (0, 1, "unknown", "no context switches (record with --why)", 900),
        (0, 1, "irq", "eth0", 100)]


def test_another_tools_pid_filter_hides_rivals_and_wakers(story):
    mark(story, 0, 1000)
    story.switch(100, 1, SLEEPING, 2)
    story.wake(600, 3, 1)
    story.switch(900, 4, SLEEPING, 1)
    assert [row[:4] for row in outline(explain(story))] == [
        (0, 1, "blocked", "(state S), woken by task3-3"),
        (0, 1, "runqueue", "CPU 0 behind unrecorded tasks (record with --why)"),
        (0, 1, "running", "")]


def test_lost_events_make_their_time_unknown(story):
    story.switch(0, 0, RUNNABLE, 1)
    story.switch(1000, 1, SLEEPING, 0)
    story.lose_before(4000)
    story.add(4000, 1, "ask")
    story.switch(6500, 1, DEAD, 0)
    story.add(9000, 2, "ask")
    assert outline(explain(story, "thread", "--pid", 1)) == [
        (0, 1, "running", "", 3500),
        (0, 1, "unknown", "events were lost (record with a larger -b)", 3000)]


def test_interval_that_ends_within_a_sleep_still_has_its_waker(story):
    tell_every_cause(story)
    found = explain(story, "thread", "--pid", 1, "--from", "+1300ns", "--to", "+2000ns")
    assert [(row[1], row[2], row[4]) for row in outline(found)] == \
        [(1, "blocked", 500), (2, "running", 500), (1, "running", 200)]


@pytest.mark.parametrize("words, spans", [
    ("", [900]), ("--top 2", [900, 500]), ("--top 9", [900, 500, 300]), ("--at +1100ns", [300]),
    ("--at 1.000002", [500]), ("--pid 2", [500]), ("--from +1ns --top 2", [500, 300])])
def test_which_spans(story, words, spans):
    mark(story, 0, 900)
    mark(story, 1000, 1300)
    mark(story, 2000, 2500, pid=2)
    assert [row["span_ns"] for row in explain(story, "mark", *words.split())["span"]] == spans
    assert ktr("why", "mark", "-", *words.split(), stdin=story.path.read_bytes()).out \
        .count(" took ") == len(spans)


def test_slowest_against_typical(story):
    story.switch(0, 0, RUNNABLE, 1)
    for place in range(300):
        start, is_slow = 10000 * place + 1, place % 100 == 50
        story.call("top", start, start + (9000 if is_slow else 1000))
        story.call("parse", start + 100, start + (2100 if is_slow else 600), 1)
        if is_slow:
            story.switch(start + 2200, 1, PREEMPTED, 2)
            story.switch(start + 8700, 2, SLEEPING, 1)
    assert [(row["depth"], row["cause"], row["detail"], row["slow_ns"], row["typical_ns"])
            for row in explain(story, "call:top")["contrast"]] == [
        (0, "runqueue", "behind task2-2 (nice 0)", 6500, 0),
        (0, "running", "", 2500, 1000), (1, "running", "in parse", 2000, 500)]
    assert "The slowest 3 of 300" in ktr("why", "call:top", story.path).out


def tell_random_schedule(story, generator, steps):
    """Five tasks on two CPUs. Returns task 1's time by cause, and the time of the last event."""
    running, states, truth, now = [1, 2], {1: "running", 2: "running"}, Counter(), 0
    for cpu in (0, 1):
        story.switch(0, 0, RUNNABLE, running[cpu], cpu)
    states.update({pid: "blocked" for pid in (3, 4, 5)})
    for _ in range(steps):
        cpu, gap = generator.randrange(2), generator.randrange(2, 500)
        truth[states[1]] += gap
        now += gap
        asleep, ready = ([pid for pid in states if states[pid] == state]
                         for state in ("blocked", "runqueue"))
        choice, current = generator.random(), running[cpu]
        if choice < 0.1:
            interrupt(story, now - gap // 2, now, current, cpu=cpu)
            truth.update(irq=gap // 2 * (current == 1), running=-(gap // 2) * (current == 1))
        elif asleep and (choice < 0.5 or not (ready or current)):
            states[woken := generator.choice(asleep)] = "runqueue"
            story.wake(now, current, woken, cpu)
        elif ready or current:
            sleeps = current and (not ready or generator.random() < 0.6)
            running[cpu] = generator.choice(ready or [0])
            story.switch(now, current, SLEEPING if sleeps else RUNNABLE, running[cpu], cpu)
            states.update({current: "blocked" if sleeps else "runqueue", running[cpu]: "running"})
            states.pop(0, None)
    story.add(now, running[0], "ask")
    return +truth, now


@pytest.mark.parametrize("seed", range(5))
def test_long_random_schedule_adds_up_by_cause(story, seed):
    truth, end = tell_random_schedule(story, random.Random(seed), 3000)
    found, told = explain(story, "thread", "--pid", 1), Counter()
    for row in found["causes"]:
        told[row["cause"]] += row["duration_ns"] * (row["depth"] == 0)
    assert +told == truth and found["span"][0]["span_ns"] == end
    assert not any("too many" in row["detail"] for row in found["causes"])
    for cpu in (0, 1):
        story.lose_before(end // (2 + cpu), cpu)
    del story.pings[1000:1020]
    assert len(explain(story, "offcpu", "--top", 50)["span"]) == 50


def test_waker_that_did_more_than_its_history_holds(story):
    story.switch(0, 1, SLEEPING, 2)
    for start in range(0, 10**6, 100):
        interrupt(story, start + 10, start + 40, 2)
    story.wake(10**6, 2, 1)
    story.switch(10**6, 2, SLEEPING, 1)
    assert outline(explain(story, "offcpu"))[1:] == \
        [(1, 2, "running", "", 700000), (1, 2, "irq", "eth0", 300000)]


def test_events_that_no_cause_needs_do_not_mix_up_the_tasks(story, tmp_path):
    for pid in range(20, 30):
        story.add(-10, pid, "ask", 1)
    tell_every_cause(story)
    ktr("export", story.saved(), "-o", tmp_path / "story.ktr")
    assert outline(why(tmp_path / "story.ktr", "wakeup"))[0] == (0, 1, "runqueue", "CPU 0", 3500)


def test_hostile_names_stay_mere_text(story):
    story.names = dict.fromkeys((1, 2, 3), "\x1b[2J%s\n")
    tell_every_cause(story)
    out = ktr("why", "mark", story.saved()).out
    assert "\x1b" not in out and "behind \\x1b[2J%s\\n-3" in out


@pytest.mark.parametrize("words, status, message", [
    ("", 2, "holds no incident"), ("wakup", 2, "wakeup"), ("thread", 2, "needs one --pid"),
    ("thread --pid 77", 1, "no events of thread 77"),
    ("thread --pid 1 --from +1s", 1, "none of thread 1"),
    ("mark:other", 1, "no span of mark:other"), ("mark --at +1s", 1, "at that time"),
    ("syscall", 1, "ktr record --syscalls"), ("mark --table all", 2, "causes, span, contrast")])
def test_errors_name_the_next_step(story, words, status, message):
    tell_every_cause(story)
    assert message in ktr("why", *words.split(), "-i", story.saved(), status=status).err


def test_a_traced_function_is_named_once_although_its_samples_name_it_again():
    found = why(FIXTURES / "profile/library.ktr", "call")
    assert found["causes"][0]["text"] == "running in churn, in main (8 samples)"


def test_a_contended_lock_comes_before_a_longer_join():
    trace = FIXTURES / "manual/stock.ktr"
    assert why(trace, "lock")["span"][0]["name"] == "stock_lock"
    assert "thread's end" in why(trace, "lock:*")["span"][0]["summary"]
