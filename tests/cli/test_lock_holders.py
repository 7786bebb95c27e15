"""Who held a lock, and which waits are for one lock: against a slow model, and known answers."""
import random
from collections import Counter, defaultdict

import pytest

from support.story import SLEEPING, keyed
from support.tools import FIXTURES, tables

WAIT, WAKE, WAIT_BITSET, PRIVATE = 0, 1, 9, 128


def enter(story, ts, pid, operation, address=0x4000):
    story.add(ts, pid, "sys_enter_futex", uaddr=address, op=operation)


def release(story, ts, pid, woken, operation=WAKE | PRIVATE, address=0x4000):
    enter(story, ts, pid, operation, address)
    story.wake(ts + 1, pid, woken)
    story.add(ts + 2, pid, "sys_exit_futex")


def contend_at_random(story, chance, tasks, shared):
    """Returns each wait as (pid, start, end), and each release as (ts, pid)."""
    story.priorities = {pid: chance.choice([10, 50, 120]) for pid in tasks}
    for pid in tasks:
        if shared:
            story.spawn(0, 1, pid)
        story.switch(1, pid, SLEEPING, pid)
    flag = 0 if shared else PRIVATE
    waiting, waits, releases, ts = {}, [], [], 10
    pick = chance.choice([min, max, lambda pids, key: chance.choice(list(pids))])
    for step in range(3000):
        ts += chance.randrange(5, 500)
        pid = chance.choice([pid for pid in tasks if pid not in waiting])
        crowd = len(tasks) - 1 if step < 2000 else 0
        if len(waiting) < crowd and (not waiting or chance.random() < 0.6):
            enter(story, ts, pid, WAIT | flag, 0x4000 + 64 * pid * shared)
            waiting[pid] = ts
        elif waiting:
            woken = pick(waiting, key=waiting.get)
            release(story, ts, pid, woken, WAKE | flag, 0x4000 + 64 * pid * shared)
            story.add(ts + 3, woken, "sys_exit_futex")
            releases.append((ts, pid))
            waits.append((woken, waiting.pop(woken), ts + 3))
    return waits, releases


def holds_of(wait, releases):
    _, since, end = wait
    for ts, holder in releases:
        if since < ts < end:
            yield holder, ts - since
            since = ts


@pytest.mark.parametrize("seed", range(6))
def test_holders_and_inversions_agree_with_a_slow_count(story, seed):
    tasks = range(2, 2 + [5, 40, 200][seed % 3])
    waits, releases = contend_at_random(story, random.Random(seed), tasks, shared=False)
    waited, by_waiter, inversions = Counter(), defaultdict(Counter), {}
    for wait in waits:
        holds = list(holds_of(wait, releases))
        for holder, ns in holds:
            waited[holder] += ns
            by_waiter[wait[0]][holder] += ns
        lesser = [hold for hold in holds if story.priorities[hold[0]] > story.priorities[wait[0]]]
        if lesser:
            longest = max(ns for _, ns in lesser)
            inversions[wait[1]] = {holder for holder, ns in lesser if ns == longest}
    found = story.tables("--locks")
    assert keyed(found["holders"], "pid", "waited_ns") == waited
    assert keyed(found["locks"], "count", "inversions") == {len(waits): len(inversions)}
    for row in found["inversions"]:
        assert any(f" for task{pid}-" in row["detail"]
                   for pid in inversions[row["start_ns"] - 10**9])
    for row in story.tables("--locks", "--by", "pid")["locks"]:
        sums = by_waiter[row["pid"]]
        assert sums[int(row["holder"].split("-")[1])] == max(sums.values())


@pytest.mark.parametrize("seed", range(3))
def test_a_lock_that_each_process_has_elsewhere_is_one_row(story, seed):
    waits, _ = contend_at_random(story, random.Random(seed), range(2, 30), shared=True)
    total = sum(end - start for _, start, end in waits)
    found = story.tables("--locks")
    assert [(row["count"], row["total_ns"]) for row in found["locks"]] == [(len(waits), total)]
    assert sum(row["waited_ns"] for row in found["holders"]) == total - 3 * len(waits)
    assert list(story.spans("lock").values()) == [(len(waits), total, 0)]


def test_holders_of_a_shared_lock_count_from_before_it_was_known_to_be_one(story):
    for pid in 2, 3, 4, 5:
        story.spawn(0, 1, pid)
        enter(story, 10, pid, WAIT, 0x1000 * pid if pid < 5 else 0x2000)
    for ts, pid in (110, 1), (310, 2), (710, 3):
        release(story, ts, pid, pid + 1, WAKE, 0x1000 * pid)
        story.add(ts + 5, pid + 1, "sys_exit_futex")
    story.add(2010, 5, "sys_exit_futex")
    found = story.tables("--locks")
    assert keyed(found["holders"], "pid", "waited_ns") == {1: 3 * 100, 2: 2 * 200, 3: 400}
    assert [row["count"] for row in found["locks"]] == [1, 3]


def test_without_wakeups_a_shared_lock_goes_by_its_address(story):
    for pid in 2, 3:
        story.add(0, 1, "task_newtask", pid=pid)
        enter(story, 10, pid, WAIT)
        story.add(50, pid, "sys_exit_futex")
    assert story.spans("lock") == {"0x4000": (2, 80, 0)}


def test_thousands_of_waiters_each_hold_up_the_rest(story):
    crowd = 3000
    for pid in range(2, crowd + 2):
        enter(story, 0, pid, WAIT | PRIVATE)
        release(story, 10 * pid - 10, pid - 1, pid)
        story.add(10 * pid - 5, pid, "sys_exit_futex")
    assert keyed(story.tables("--locks")["holders"], "pid", "waited_ns") == \
        {pid: 10 * (crowd + 1 - pid) for pid in range(1, crowd + 1)}
    by_pid = story.tables("--locks", "--by", "pid")
    assert len(by_pid["holders"]) == crowd and "Some rows name no holder" in by_pid["notes"]


@pytest.mark.parametrize("number, arguments", [(449, [0x7ffc00001000, 2]),
                                               (455, [0x4000, 0, 0, PRIVATE, 1 << 40])])
def test_newer_calls_wait_too(story, number, arguments):
    story.add(0, 1, "sys_enter", id=number, args=arguments)
    story.add(300, 2, "sys_enter", id=454, args=[0x4000, 0, 1, PRIVATE, 1 << 40])
    story.wake(310, 2, 1)
    story.add(320, 2, "sys_exit", id=454)
    story.add(400, 1, "sys_exit", id=number)
    found = story.tables("--locks")
    assert keyed(found["locks"], "name", "count total_ns holder") == {"0x4000": (1, 400, "task2-2")}
    assert "Left out" not in found["notes"]


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_futexes_of_a_32_bit_program(story, arch):
    story.arch = arch
    enter(story, 0, 2, WAKE | PRIVATE)
    for start, number in (100, 240), (200, 422):
        story.add(start, 1, "sys_enter", id=number, args=[0x4000, WAIT | PRIVATE])
        story.add(start + 30, 1, "sys_exit", id=number)
    story.add(300, 3, "sys_enter", id=240, args=[0x7ffc00001000, 0])
    story.add(390, 3, "sys_exit", id=240)
    assert story.spans("lock") == {"0x4000": (2, 60, 0)}


@pytest.mark.parametrize("is_posted_back, inversions", [(False, 0), (True, 1)])
def test_a_semaphore_has_a_holder_only_if_it_is_used_as_a_lock(story, is_posted_back, inversions):
    story.priorities = {1: 9}
    for pid in 1, 2:
        story.switch(0, pid, SLEEPING, pid)
    if is_posted_back:
        enter(story, 1, 2, WAIT_BITSET | PRIVATE)
        release(story, 3, 1, 2)
        story.add(8, 2, "sys_exit_futex")
    enter(story, 10, 1, WAIT_BITSET | PRIVATE)
    release(story, 500, 2, 1)
    story.add(600, 1, "sys_exit_futex")
    assert keyed(story.tables("--locks")["locks"], "name", "inversions") == {"0x4000": inversions}


def read_owners(story, ts, owners):
    """The recorder finds each thread waiting for the lock that its owner has."""
    for pid, owner in owners.items():
        story.add(ts, pid, "blocked", tid=pid, owner=owner, address=64 * owner, since=ts,
                  kind="mutex")


@pytest.mark.parametrize("size", [3, pytest.param(3000, id="at_scale")])
def test_a_deadlock_is_its_cycle_alone_and_is_told_once(story, size):
    ring = {10 + i: 10 + (i + 1) % size for i in range(size)}
    enter(story, 1, 10, WAIT | PRIVATE, 64 * 11)
    for ts in 100, 200:
        read_owners(story, ts, {2: 10, 3: 2, 4: 5, **ring})
    rows = story.tables("--locks")["deadlocks"]
    assert [(row["cycle"], row["pid"], row["holder_pid"]) for row in rows] == \
        [(1, *pair) for pair in ring.items()]
    assert [row["start_ns"] for row in rows[:2]] == [10**9 + 1, None]


def test_a_summary_tells_of_a_deadlock_that_is_older_than_the_trace(story):
    release(story, 10, 6, 7)
    read_owners(story, 100, {2: 3, 3: 2})
    assert "Found 1 deadlock" in story.report("--summary").out


def test_no_deadlock_across_two_readings_or_once_a_lock_is_let_go(story):
    read_owners(story, 100, {2: 3})
    read_owners(story, 200, {3: 2})
    read_owners(story, 300, {4: 5, 5: 4})
    release(story, 400, 6, 4, address=64 * 5)
    assert story.tables("--locks")["deadlocks"] == []


def test_javas_locks_come_first_and_cost_what_java_measured():
    trace = FIXTURES / "java/contend.ktr"
    monitors, locks = map(int, trace.with_suffix(".txt").read_text().split())
    rows = tables(trace, "--locks")["locks"]
    assert [row["kind"] for row in rows[:2]] == ["java-lock", "monitor"]
    assert max(row["total_ns"] for row in rows if row["kind"] == "park") > rows[0]["total_ns"]
    waited = Counter()
    for row in tables(trace, "--locks", "--by", "comm")["locks"]:
        waited[row["kind"]] += row["total_ns"] * row["comm"].startswith("Thread-")
    # Java's figures have the time that it spins, too.
    assert 0.85 * monitors < waited["monitor"] < monitors
    assert 0.85 * locks < waited["java-lock"] < locks
