"""`ktr why` beyond the scheduler, on traces whose every nanosecond is known."""
import socket
import struct

import pytest

from support.profiles import folded
from support.story import DISK, HARDIRQ, PREEMPTED, RUNNABLE, SLEEPING, SOFTIRQ
from support.tools import ktr
from support.why import outline, why

NET_RX, HRTIMER, NEED_RESCHED, MS = 3, 8, 0x04, 10**6
BUFFER = 0xabc0


def explain(story, span="offcpu", *words):
    return outline(why(story.saved(), span, *words))


def send(story, ts, pid, cpu, buffer=BUFFER):
    story.add(ts, pid, "net_dev_queue", cpu, skbaddr=buffer, len=114, name="lo")
    story.add(ts, pid, "netif_rx", cpu, skbaddr=buffer, len=100, name="lo")


def deliver(story, ts, host, woken, cpu=0, buffer=BUFFER, length=100, peer=None):
    """A softirq of 20 ns on top of `host`, which wakes in its middle."""
    inside = dict(common_flags=SOFTIRQ)
    story.add(ts - 10, host, "softirq_entry", cpu, vec=NET_RX, **inside)
    story.add(ts - 5, host, "netif_receive_skb", cpu, skbaddr=buffer, len=length, name="eth0",
              **inside)
    if peer:
        header = struct.pack(">B11x4s4sHH", 0x45, socket.inet_aton(peer[0]),
                             socket.inet_aton("10.0.0.1"), peer[1], 40000)
        story.add(ts - 2, host, "ipv4_packet", cpu, header=int.from_bytes(header, "little"),
                  **inside)
    story.wake(ts, host, woken, cpu, **inside)
    story.add(ts + 10, host, "softirq_exit", cpu, vec=NET_RX, **inside)


def test_a_packet_leads_to_its_sender_and_not_to_the_task_under_the_softirq(story):
    story.switch(0, 0, RUNNABLE, 2, cpu=1)
    story.switch(0, 1, SLEEPING, 3)
    send(story, 700, 2, cpu=1)
    deliver(story, 1000, 3, 1)
    story.switch(1010, 3, PREEMPTED, 1)
    assert explain(story)[:3] == [(0, 1, "blocked", "(state S), woken by task2-2", 1000),
                                  (1, 2, "running", "", 700),
                                  (1, 1, "blocked", "with the packet on its way", 300)]
    assert "└ with the packet on its way" in ktr("why", "offcpu", story.path).out


def test_a_packet_that_waited_for_ksoftirqd(story):
    story.names = {3: "ksoftirqd/0", 4: "hog"}
    story.switch(0, 0, RUNNABLE, 2, cpu=1)
    story.switch(0, 3, SLEEPING, 1)
    story.switch(0, 1, SLEEPING, 4)
    send(story, 200, 2, cpu=1)
    story.wake(300, 2, 3, cpu=1)
    story.switch(990, 4, PREEMPTED, 3)
    deliver(story, 1000, 3, 1)
    story.switch(1010, 3, SLEEPING, 1)
    assert explain(story, "offcpu", "--pid", 1)[1:4] == [
        (1, 3, "runqueue", "CPU 0 behind hog-4 (nice 0)", 690), (1, 2, "running", "", 200),
        (1, 1, "blocked", "with the packet on its way", 100)]


def test_a_softirq_that_is_preempted_with_its_task(story):
    story.switch(0, 1, SLEEPING, 2)
    send(story, 100, 2, cpu=0)
    deliver(story, 1000, 2, 1)
    next(event for event in story.pings if event.name == "irq:softirq_entry").ts -= 880
    story.switch(200, 2, PREEMPTED, 3)
    story.switch(990, 3, SLEEPING, 2)
    story.switch(1010, 2, PREEMPTED, 1)
    assert explain(story)[1] == (1, 2, "runqueue", "CPU 0 behind task3-3 (nice 0)", 790)


def test_a_lock_that_the_softirq_lets_go_of_is_not_the_senders(story):
    story.switch(0, 0, RUNNABLE, 2, cpu=1)
    story.add(0, 1, "contention_begin", lock_addr=0x100, flags=8)
    story.switch(0, 1, DISK, 3)
    send(story, 700, 2, cpu=1)
    deliver(story, 1000, 3, 1)
    story.switch(1010, 3, PREEMPTED, 1)
    assert explain(story)[0][3] == "on rtmutex 0x100, woken by task3-3"


def test_an_answer_by_the_kernel_is_not_from_another_host(story):
    send(story, 0, 1, cpu=0)
    story.switch(0, 1, SLEEPING, 0)
    deliver(story, 1000, 0, 1, peer=("10.0.0.2", 80))
    story.switch(1010, 0, RUNNABLE, 1)
    assert explain(story)[0][3] == \
        "(state S), with the packet on its way, woken by a packet that this machine's kernel sent"


@pytest.mark.parametrize("stale", ["sent to a card", "dropped", "lost"])
def test_a_buffer_that_is_used_again_names_no_sender(story, stale):
    story.switch(0, 0, RUNNABLE, 2, cpu=1)
    send(story, 50, 2, cpu=1, buffer=1)
    story.add(100, 2, "net_dev_queue", 1, skbaddr=BUFFER, len=114, name="eth0")
    if stale != "sent to a card":
        story.add(100, 2, "netif_rx", 1, skbaddr=BUFFER, len=100 + (stale == "dropped"), name="lo")
    story.add(150, 2, "ask", 1)
    if stale == "lost":
        story.lose_before(150, cpu=1)
    story.switch(200, 1, SLEEPING, 3)
    deliver(story, 1000, 3, 1)
    story.switch(1010, 3, PREEMPTED, 1)
    assert explain(story)[0] == (0, 1, "blocked", "(state S), woken by a packet on eth0", 800)


@pytest.mark.parametrize("port, peer", [(5432, "10.0.0.2:5432"), (50000, "10.0.0.2")])
def test_another_host_and_the_retransmits_during_the_wait(story, port, peer):
    def address(last):
        return int.from_bytes(bytes(10) + b"\xff\xff" + bytes([10, 0, 0, last]), "little")

    send(story, 0, 1, cpu=0, buffer=1)
    for ts, other in (5, 2), (300, 2), (400, 9), (600, 2):
        story.add(ts, 0, "tcp_retransmit_skb", 1, saddr_v6=address(1), sport=40000,
                  daddr_v6=address(other), dport=port)
    story.switch(10, 1, SLEEPING, 0)
    deliver(story, 1000, 0, 1, peer=("10.0.0.2", port))
    story.switch(1010, 0, RUNNABLE, 1)
    row = why(story.saved(), "offcpu")["causes"][0]
    assert (row["detail"], row["peer"], row["retransmits"]) == \
        (f"(state S), woken by a packet from {peer} on eth0, after 2 retransmits", peer, 2)


@pytest.mark.parametrize("rounds", [200, 20000], ids=["small", "at_scale"])
def test_many_round_trips_add_up(story, rounds):
    story.switch(0, 0, RUNNABLE, 2, cpu=1)
    story.mark(0, 1, "B|1|all")
    for at in range(0, 1000 * rounds, 1000):
        story.switch(at + 100, 1, SLEEPING, 0)
        send(story, at + 700, 2, cpu=1, buffer=BUFFER + at % 7)
        deliver(story, at + 900, 0, 1, buffer=BUFFER + at % 7)
        story.switch(at + 1000, 0, RUNNABLE, 1)
    story.mark(1000 * rounds, 1, "E")
    assert [(row[1], row[4]) for row in explain(story, "mark")[:3]] == \
        [(1, 800 * rounds), (2, 600 * rounds), (1, 200 * rounds)]


@pytest.mark.parametrize("priority, words", [(49, "by the kernel's limit on real-time tasks"),
                                             (-1, "until its next deadline period")])
def test_a_task_that_gives_way_to_a_lower_class_is_throttled(story, priority, words):
    story.priorities = {1: priority}
    story.switch(0, 0, RUNNABLE, 1)
    story.switch(100, 1, PREEMPTED, 2)
    story.switch(600, 2, SLEEPING, 0)
    story.switch(1000, 0, RUNNABLE, 1)
    assert explain(story, "runqueue") == [(0, 1, "throttled", words, 900)]


def test_that_limit_ends_when_its_task_runs_as_an_ordinary_one(story):
    story.priorities = {1: 49, 3: 10}
    story.switch(0, 3, SLEEPING, 1)
    story.switch(100, 1, PREEMPTED, 2)
    story.priorities[1] = 120
    story.switch(200, 2, PREEMPTED, 1)
    story.wake(300, 1, 3)
    story.switch(1000, 1, PREEMPTED, 3)
    assert [row[2] for row in explain(story, "wakeup")] == ["runqueue"]


def test_one_that_wakes_under_that_limit_is_throttled_too(story):
    story.priorities = {1: 49, 3: 10}
    story.switch(0, 3, SLEEPING, 1)
    story.switch(100, 1, PREEMPTED, 2)
    story.wake(300, 2, 3)
    story.switch(1000, 2, PREEMPTED, 3)
    assert explain(story, "wakeup") == \
        [(0, 3, "throttled", "by the kernel's limit on real-time tasks", 700)]


@pytest.mark.parametrize("frames, words", [
    (["__schedule", "preempt_schedule", "_raw_spin_unlock", "scan_table", "do_syscall_64"],
     " without preemption, to a point in scan_table"), (None, " without preemption")])
def test_a_stretch_without_preemption(story, frames, words):
    story.priorities = {1: 10}
    story.switch(0, 1, SLEEPING, 2)
    story.wake(100, 2, 1)
    story.add(500, 2, "ask", common_flags=NEED_RESCHED)
    story.switch(1000, 2, PREEMPTED, 1)
    if frames:
        story.stack(1001, 2, "sched_switch", frames)
    story.add(1100, 1, "ask")
    assert explain(story, "wakeup") == \
        [(0, 1, "runqueue", f"CPU 0 behind task2-2 (nice 0){words}", 900)]


def test_a_boost_lasts_until_it_is_taken_back(story):
    story.priorities = {1: 69}
    story.switch(0, 1, SLEEPING, 2)
    story.add(100, 3, "sched_pi_setprio", 1, pid=2, oldprio=120, newprio=69)
    story.add(800, 2, "sched_pi_setprio", pid=2, oldprio=69, newprio=120)
    story.wake(1000, 2, 1)
    story.switch(1000, 2, PREEMPTED, 1)
    assert explain(story, "offcpu", "--pid", 1)[1:] == [
        (1, 2, "running", "boosted from nice 0 to real-time 30", 700), (1, 2, "running", "", 300)]


def tick(story, ts, pid, length=10):
    story.add(ts, pid, "local_timer_entry", common_flags=HARDIRQ)
    story.add(ts + length, pid, "local_timer_exit", common_flags=HARDIRQ)


def test_steal_time_comes_out_of_the_run_that_it_fell_in(story):
    story.switch(0, 0, RUNNABLE, 1)
    story.mark(0, 1, "B|1|request")
    for ts, stolen in (MS, 7 * MS), (5 * MS, 7 * MS), (40 * MS, 37 * MS):
        tick(story, ts, 1)
        story.add(ts + 5, 1, "steal_time", sum=stolen, common_flags=HARDIRQ)
    story.mark(41 * MS, 1, "E")
    assert [row[2:] for row in explain(story, "mark")] == \
        [("steal", "", 30 * MS), ("running", "", 11 * MS - 30), ("irq", "local_timer", 30)]


def test_reclaim_has_its_runs_and_sleeps_but_not_its_waits_for_a_cpu(story):
    story.mark(0, 1, "B|1|request")
    story.add(100, 1, "mm_vmscan_direct_reclaim_begin")
    story.switch(400, 1, DISK, 0)
    story.wake(900, 0, 1)
    story.switch(1100, 0, RUNNABLE, 1)
    story.add(1150, 1, "mm_vmscan_direct_reclaim_end")
    story.mark(1200, 1, "E")
    assert [row[2:] for row in explain(story, "mark")] == [
        ("reclaim", "in direct reclaim, blocked (state D), woken by an interrupt", 500),
        ("reclaim", "in direct reclaim", 350), ("runqueue", "CPU 0, with the CPU idle", 200),
        ("running", "", 150)]


def arm(story, due):
    story.add(0, 1, "hrtimer_start", hrtimer=1, softexpires=10**9 + due, expires=10**9 + due)


def fire(story, ts, host, flags):
    story.add(ts, host, "hrtimer_expire_entry", hrtimer=1, now=10**9 + ts,
              function="hrtimer_wakeup", common_flags=flags)
    story.wake(ts, host, 1, common_flags=flags)
    story.add(ts, host, "hrtimer_expire_exit", hrtimer=1, common_flags=flags)


@pytest.mark.parametrize("host, words", [(2, "behind task2-2 (nice 0) with interrupts off"),
                                         (0, "with the CPU idle, in state 3")])
def test_a_late_timer(story, host, words):
    arm(story, 1000)
    story.switch(10, 1, SLEEPING, host)
    story.add(20, host, "cpu_idle", state=3)
    tick(story, 26000, host, 2000)
    fire(story, 27000, host, HARDIRQ)
    story.switch(28000, host, PREEMPTED, 1)
    assert [row[2:] for row in explain(story, "timer")] == [
        ("timer", "CPU 0", 26000), ("timer", words, 25000),
        ("timer", "behind interrupt local_timer", 1000),
        ("runqueue", "CPU 0 behind interrupt local_timer", 1000)]


def test_a_real_time_tasks_timer_comes_before_a_later_ordinary_one(story):
    story.priorities = {1: 19}
    arm(story, 1000)
    story.add(0, 2, "hrtimer_start", 1, hrtimer=2, softexpires=10**9 + 50, expires=10**9 + 50)
    story.switch(10, 1, SLEEPING, 0)
    story.switch(10, 2, SLEEPING, 0, cpu=1)
    story.add(900, 0, "hrtimer_expire_entry", 1, hrtimer=2, now=10**9 + 900,
              function="hrtimer_wakeup", common_flags=HARDIRQ)
    story.wake(900, 0, 2, cpu=1, common_flags=HARDIRQ)
    story.switch(950, 0, RUNNABLE, 2, cpu=1)
    fire(story, 1100, 0, HARDIRQ)
    story.switch(1200, 0, RUNNABLE, 1)
    assert [[(span["pid"], span["span_ns"]) for span in why(story.saved(), kind)["span"]]
            for kind in ("timer", "timer:ordinary")] == [[(1, 200)], [(2, 900)]]


def test_a_timer_that_waits_for_its_softirqs_thread(story):
    story.names, story.priorities = {3: "ktimers/0"}, {2: 9, 3: 98}
    story.switch(0, 3, SLEEPING, 1)
    arm(story, 1000)
    story.switch(10, 1, SLEEPING, 2)
    tick(story, 1000, 2, 400)
    story.wake(1400, 2, 3)
    story.switch(9000, 2, SLEEPING, 3)
    story.add(9000, 3, "softirq_entry", vec=HRTIMER, common_flags=SOFTIRQ)
    fire(story, 9000, 3, SOFTIRQ)
    story.add(9000, 3, "softirq_exit", vec=HRTIMER, common_flags=SOFTIRQ)
    story.switch(9000, 3, SLEEPING, 1)
    assert explain(story, "timer") == [
        (0, 1, "blocked", "(state S), woken by interrupt HRTIMER", 7600),
        (1, 3, "runqueue", "CPU 0 behind task2-2 (real-time 90)", 7600),
        (0, 1, "timer", "CPU 0 behind interrupt local_timer", 400)]
    wakers = {(row["waker"], row["pid"]) for row in story.tables("--sched")["wakers"]}
    assert ("[local_timer]", 3) in wakers and ("task2", 3) not in wakers


def test_a_pair_is_explained_by_the_thread_that_ends_it(story):
    story.switch(0, 2, PREEMPTED, 3, cpu=1)
    story.add(100, 1, "ask", id=7)
    story.switch(1000, 3, SLEEPING, 2, cpu=1)
    story.add(1100, 2, "answer", 1, id=7)
    assert explain(story, "ask..answer@id") == \
        [(0, 2, "runqueue", "CPU 1 behind task3-3 (nice 0)", 900), (0, 2, "running", "", 100)]


def test_each_sleep_has_its_own_wakers_stack(story):
    for pid in 1, 3:
        story.switch(0, pid, SLEEPING, 0, cpu=pid)
    for ts, pid, place in (500, 1, "first"), (700, 3, "second"):
        story.wake(ts, 2, pid)
        story.stack(ts + 1, 2, "sched_waking", ["try_to_wake_up", place, "outer"])
        story.switch(1000, 0, RUNNABLE, pid, cpu=pid)
    row = why(story.saved(), "offcpu", "--pid", 1)["causes"][0]
    assert (row["detail"], row["waker_stack"]) == \
        ("(state S), woken by task2-2 in first", ["outer", "first", "try_to_wake_up"])
    assert {stack[-4:]: ns for stack, ns in folded(story.path, "--weight", "offwake").items()
            if "outer" in stack} == {("[woken by task2]", "try_to_wake_up", "first", "outer"): 500,
                                     ("[woken by task2]", "try_to_wake_up", "second", "outer"): 700}
