"""Allocations and resident sizes, on traces whose answers are known."""
import random
from collections import Counter

import pytest

from support.story import keyed

PAGE, ANONYMOUS, WRITABLE = 4096, 0x22, 3
SUMS = "count bytes live_count live_bytes"


def allocate(story, ts, pid, size, address, old=0, sp=0x7000, lasts=1):
    story.add(ts, pid, "memory_alloc", size=size, count=1, old=old, sp=sp)
    story.add(ts + lasts, pid, "memory_return", result=address, sp=sp)


def free(story, ts, pid, address):
    story.add(ts, pid, "memory_free", address=address)


def add_thread(story, pid):
    story.add(0, 1, "task_newtask", pid=pid, comm=story.comm(pid), clone_flags=0x10100)


def by_pid(story, *words, columns=SUMS):
    return keyed(story.tables("--memory", "--by", "pid", *words)["allocations"], "pid", columns)


@pytest.mark.parametrize("calls", [200, pytest.param(20000, id="at_scale")])
def test_threads_that_free_and_resize_each_others_blocks(story, calls):
    chance, live, counts, sizes = random.Random(calls), {}, Counter(), Counter()
    for pid in 2, 3:
        add_thread(story, pid)
    for ts in range(10, 10 * calls, 10):
        pid, size = chance.randint(1, 3), chance.randrange(1, 5000)
        address, old = (16 * chance.randrange(1, calls // 4) for _ in range(2))
        if address in live:
            free(story, ts, pid, address)
            del live[address]
            continue
        allocate(story, ts, pid, size, address, old=old if live.pop(old, None) else 0)
        live[address] = pid, size
        counts[pid] += 1
        sizes[pid] += size
    left = {pid: [size for owner, size in live.values() if owner == pid] for pid in counts}
    assert by_pid(story) == {pid: (counts[pid], sizes[pid], len(left[pid]), sum(left[pid]))
                             for pid in counts}
    for weight, total in ("leaks", sum(map(sum, left.values()))), ("allocations", sizes.total()):
        assert [row["self"] for row in story.tables("--profile", "--weight", weight)["profile"]] \
            == [total]


@pytest.mark.parametrize("calls", [200, pytest.param(20000, id="at_scale")])
def test_mappings_that_are_cut_and_laid_over_each_other(story, calls):
    chance, owners = random.Random(calls), {}
    story.add(0, 1, "rss_stat")
    for ts in range(10, 10 * calls, 10):
        first, count = chance.randrange(1, 3 * calls), chance.randrange(1, 20)
        if chance.random() < 0.6:
            story.add(ts, 1, "sys_enter_mmap", len=count * PAGE, prot=WRITABLE, flags=ANONYMOUS)
            story.add(ts + 1, 1, "sys_exit_mmap", ret=first * PAGE)
            owners.update(dict.fromkeys(range(first, first + count), ts))
            continue
        story.add(ts, 1, "sys_enter_munmap", addr=first * PAGE, len=count * PAGE - 1)
        for page in range(first, first + count):
            owners.pop(page, None)
    assert by_pid(story, columns="live_count live_bytes") == \
        {1: (len(set(owners.values())), len(owners) * PAGE)}
    assert "malloc and new are missing" in story.tables("--memory")["notes"]


def test_an_allocators_own_calls_and_mappings_are_not_the_programs(story):
    allocate(story, 10, 1, 100, 0x1010, lasts=50)
    allocate(story, 20, 1, 100, 0x1010, sp=0x6f00, lasts=20)
    story.add(25, 1, "sys_enter_mmap", len=PAGE, prot=WRITABLE, flags=ANONYMOUS)
    story.add(26, 1, "sys_exit_mmap", ret=0x1000)
    assert by_pid(story) == {1: (1, 100, 1, 100)}


def test_an_address_that_realloc_gave_up_may_be_anothers_before_it_returns(story):
    add_thread(story, 2)
    allocate(story, 10, 1, 100, 0x1000)
    allocate(story, 20, 1, 200, 0x2000, old=0x1000, lasts=30)
    allocate(story, 30, 2, 50, 0x1000)
    allocate(story, 60, 1, 900, 0, old=0x2000)  # fails
    assert by_pid(story) == {1: (2, 300, 1, 200), 2: (1, 50, 1, 50)}


def test_a_child_frees_only_its_own_copy_and_an_exec_frees_all(story):
    allocate(story, 10, 1, 100, 0x1000)
    story.spawn(20, 1, 2)
    free(story, 30, 2, 0x1000)
    allocate(story, 40, 2, 70, 0x1000)
    story.add(50, 2, "sched_process_exec", pid=2, old_pid=2)
    allocate(story, 60, 2, 5, 0x2000)
    story.add(70, 2, "sched_process_exit", pid=2, comm="task2")
    assert by_pid(story) == {1: (1, 100, 1, 100), 2: (2, 75, 1, 5)}


def test_a_window_has_what_was_allocated_in_it_and_live_at_its_end(story):
    for step, size in enumerate([1, 20, 300, 4000], 1):
        allocate(story, step * 10**6, 1, size, 16 * step)
    free(story, 3100000, 1, 32)
    free(story, 5 * 10**6, 1, 48)
    assert by_pid(story, "--from", "1.0015", "--to", "1.0035") == {1: (2, 320, 1, 300)}


def test_a_block_whose_free_may_be_lost_is_no_leak(story):
    allocate(story, 10, 1, 100, 0x1000)
    story.lose_before(20)
    free(story, 20, 1, 0x9000)
    allocate(story, 30, 1, 7, 0x2000)
    free(story, 40, 1, 0x9000)
    assert by_pid(story, columns="bytes live_bytes unknown_bytes") == {1: (107, 7, 100)}
    leaks = story.tables("--profile", "--weight", "leaks")
    assert leaks["profile"][0]["self"] == 7 and "100 B may have been freed" in leaks["notes"]


def test_a_fault_that_borrows_a_stack_is_marked(story):
    story.add(0, 1, "rss_stat")
    for ts, page in (10, 1), (20, 2), (30, 3), (40, 9):
        story.add(ts, 1, "page_fault_user", address=page * PAGE, ip=0x500)
    story.stack(11, 1, "page_fault_user", [], tgid=1, user=[0x500], objects=[0])
    found = story.tables("--memory")
    assert keyed(found["faults"], "count", "inferred") == {3: 2, 1: 0}
    assert "An INFERRED fault" in found["notes"]


def test_the_peak_of_the_resident_size_outlasts_the_merging_of_steps(story):
    story.add(0, 1, "sched_process_exec", pid=1, old_pid=1)
    for step in range(1, 1001):
        story.add(step * 10**6, 1, "rss_stat", mm_id=5, curr=1, member=1,
                  size=PAGE * (9999 if step == 333 else step))
    found = story.tables("--memory")
    assert keyed(found["resident_peaks"], "pid", "last_bytes peak_bytes peak_at_ns") == \
        {1: (1000 * PAGE, 9999 * PAGE, 1333 * 10**6)}
    steps = found["resident"]
    assert 8 <= len(steps) <= 16 and max(row["peak_bytes"] for row in steps) == 9999 * PAGE
    assert all(row["resident_bytes"] == (row["time_ns"] // 10**6 - 1000) * PAGE for row in steps)
    assert "Page faults are missing" in found["notes"]


def test_a_trace_without_memory_says_how_to_record_it(story):
    story.mark(1, 1, "hello")
    for words in ["--memory"], ["--tree", "--weight", "leaks"]:
        assert "ktr record --memory" in story.report(*words, status=1).err
