"""--locks, --syscalls, --io and --irq, on waits that are known."""
import re

import pytest

from support.story import HARDIRQ, PREEMPTED, SLEEPING, keyed

SPIN, READ, WRITE, RT, MUTEX = 1, 2, 4, 8, 32
WAIT, WAKE = 128, 129
SDA, DM = 8 << 20, 253 << 20


def contend(story, pid, address, start, end, flags, cpu=0):
    if start is not None:
        story.add(start, pid, "contention_begin", cpu, lock_addr=address, flags=flags)
    if end is not None:
        story.add(end, pid, "contention_end", cpu, lock_addr=address)


def locks(story):
    return keyed(story.tables("--locks")["locks"], "name kind", "count total_ns")


def test_mutex_begins_again_and_waits_nest(story):
    contend(story, 1, 0x100, 0, None, MUTEX | SPIN)
    contend(story, 1, 0x108, 50, 70, SPIN)
    contend(story, 1, 0x100, 100, None, MUTEX)
    contend(story, 1, 0x100, 800, 1000, MUTEX | SPIN)
    contend(story, 2, 0x200, 10, 310, READ, cpu=1)
    contend(story, 2, 0x200, 400, 450, WRITE, cpu=1)
    assert locks(story) == {("0x100", "mutex"): (1, 1000), ("0x108", "spinlock"): (1, 20),
                            ("0x200", "rwsem:R"): (1, 300), ("0x200", "rwsem:W"): (1, 50)}
    assert story.spans("lock:0x200") == {"0x200": (2, 350, 0)}


def test_rtmutex_shares_an_address_with_its_spinlock(story):
    contend(story, 1, 0x100, 0, 1000, RT)
    contend(story, 1, 0x100, 200, 230, SPIN)
    assert locks(story) == {("0x100", "rtmutex"): (1, 1000), ("0x100", "spinlock"): (1, 30)}


def test_waits_with_a_missing_end_are_only_counted(story):
    contend(story, 1, 0x100, None, 0, WRITE)
    contend(story, 1, 0x100, 100, None, WRITE)
    contend(story, 1, 0x100, 5000, 5040, WRITE)
    contend(story, 1, 0x100, 6000, None, WRITE)
    assert locks(story) == {("0x100", "rwsem:W"): (1, 40)}
    assert "Left out: 3 waits" in story.tables("--locks")["notes"]


def test_one_wait_spans_several_holders(story):
    contend(story, 2, 0x100, 0, 310, MUTEX, cpu=1)
    contend(story, 3, 0x100, 100, 1010, MUTEX, cpu=2)
    story.wake(300, 1, 2)
    story.wake(1000, 2, 3, cpu=1)
    found = story.tables("--locks")
    assert keyed(found["holders"], "pid", "waited_ns") == {1: 300 + 200, 2: 700}
    assert keyed(found["locks"], "name", "holder holder_inferred") == {"0x100": ("task2-2", True)}


def futex(story, style, pid, start, end, operation, address=0x4000):
    if "named" in style:
        story.add(start, pid, "sys_enter_futex", uaddr=address, op=operation)
        story.add(end, pid, "sys_exit_futex")
    if "raw" in style:
        story.add(start, pid, "sys_enter", id=202, args=[address, operation])
        story.add(end, pid, "sys_exit", id=202)


@pytest.mark.parametrize("style", ["named", "raw", "named and raw"])
@pytest.mark.parametrize("priority, inversions", [(9, 1), (120, 0)])
def test_futex_wait_its_holder_and_priority_inversion(story, style, priority, inversions):
    story.priorities = {1: priority}
    futex(story, style, 1, 0, 1000, WAIT)
    story.switch(10, 1, SLEEPING, 2)
    story.switch(100, 2, PREEMPTED, 4)
    story.switch(150, 4, SLEEPING, 3)
    story.switch(800, 3, SLEEPING, 2)
    futex(story, style, 2, 900, 950, WAKE)
    story.wake(920, 2, 1)
    story.switch(990, 2, PREEMPTED, 1)
    found = story.tables("--locks")
    assert keyed(found["locks"], "name space", "count total_ns holder inversions") == \
        {("0x4000", "user"): (1, 1000, "task2-2", inversions)}
    assert [row["detail"] for row in found["inversions"]] == inversions * \
        ["priority 9 waited for task2-2 at 120, which waited 700 ns behind task3-3"]
    assert "Left out" not in found["notes"]


@pytest.mark.parametrize("pids", [(5, 6), (5, 5)], ids=["two pids", "one used again"])
def test_each_process_has_its_own_futexes(story, pids):
    for pid, length in zip(pids, (10, 20)):
        story.spawn(99 * length, 1, pid)
        futex(story, "named", pid, 100 * length, 101 * length, WAIT)
    assert [row["total_ns"] for row in story.tables("--locks")["locks"]] == [20, 10]


@pytest.mark.parametrize("style", ["named", "raw"])
def test_a_32_bit_kernel_has_two_futex_calls(story, style):
    story.arch, story.long = "armv7l", 4
    for start, name, number in (100, "futex_time32", 240), (200, "futex", 422):
        if style == "named":
            story.add(start, 1, f"sys_enter_{name}", uaddr=0x4000, op=WAIT)
            story.add(start + 30, 1, f"sys_exit_{name}")
        else:
            story.add(start, 1, "sys_enter", id=number, args=[0x4000, WAIT])
            story.add(start + 30, 1, "sys_exit", id=number)
    assert locks(story) == {("0x4000", "futex"): (2, 60)}


def syscall(story, number, start, end, result=0, pid=1):
    story.add(start, pid, "sys_enter", id=number)
    story.add(end, pid, "sys_exit", id=number, ret=result)


@pytest.mark.parametrize("arch, long, number, name", [
    ("x86_64", 8, 0, "read"), ("aarch64", 8, 63, "read"), ("armv7l", 4, 3, "read"),
    ("i686", 4, 3, "read"), ("riscv64", 8, 63, "read"), ("vax", 4, 3, "syscall_3")])
def test_syscalls_by_name_with_errors(story, arch, long, number, name):
    story.arch, story.long = arch, long
    for place, result in enumerate([5, -11, -11, -512, -5000]):
        syscall(story, number, 100 * place, 101 * place + 1, result)
    found = story.tables("--syscalls")
    assert keyed(found["syscalls"], "name", "count total_ns errors") == {name: (5, 15, 3)}
    assert keyed(found["errors"], "error", "count") == {"EAGAIN": 2, "ERESTARTSYS": 1}
    assert story.spans(f"syscall:{name}") == {name: (5, 15, 0)}


def test_syscalls_that_return_twice_oddly_or_never(story):
    syscall(story, 56, 0, 100, 2)
    story.spawn(50, 1, 2)
    story.add(200, 2, "sys_exit", id=56, ret=0)
    story.add(300, 2, "sys_enter", id=15)
    story.add(320, 2, "sys_exit", id=-1)
    story.add(400, 2, "sys_enter", id=231)
    assert story.spans("syscall") == \
        {"clone": (1, 100, 0), "rt_sigreturn": (1, 20, 0), "exit_group": (0, 0, 1)}


@pytest.mark.parametrize("raw", ["none", "first", "second"])
def test_syscall_recorded_both_ways_counts_once(story, raw):
    for start in (0, 100):
        if raw == "first":
            syscall(story, 0, start, start + 7)
        story.add(start, 1, "sys_enter_read")
        story.add(start + 7, 1, "sys_exit_read")
        if raw == "second":
            syscall(story, 0, start, start + 7)
    assert story.spans("syscall") == {"read": (2, 14, 0)}


def block(story, steps, sector=64, sectors=8, rwbs="R", dev=SDA, pid=1, **values):
    """`steps` is like "rq_issue@10 rq_complete@30". Only what submits runs as `pid`."""
    for name, ts in (step.split("@") for step in steps.split()):
        story.add(int(ts), pid if name in ("bio_queue", "rq_insert") else 99, f"block_{name}",
                  dev=dev, sector=sector, nr_sector=sectors, rwbs=rwbs, **values)


def devices(story, columns="count total_ns queue_ns bytes"):
    return keyed(story.tables("--io")["devices"], "name direction", columns)


def test_io_by_device_direction_and_task(story):
    block(story, "bio_queue@0 rq_insert@10 rq_issue@100 rq_complete@1000")
    block(story, "bio_queue@200 rq_issue@250 rq_complete@550", 800, 16, "RA", pid=2)
    block(story, "rq_insert@300 rq_issue@320 rq_complete@400", rwbs="FWFS", dev=SDA + 16, error=-5)
    found = story.tables("--io")
    assert keyed(found["devices"], "name direction",
                 "count total_ns queue_ns bytes iops bytes_per_s mean_depth errors") == {
        ("8:0", "read"): (2, 1200, 150, 12288, 2e6, pytest.approx(12288e6), 1.5, 0),
        ("8:16", "write"): (1, 80, 20, 4096, 1e6, pytest.approx(4096e6), 1, 1)}
    assert keyed(found["queues"], "name", "max_ns max_depth p50_bytes max_bytes") == \
        {"8:0": (100, 2, 4096, 8192), "8:16": (20, 1, 4096, 4096)}
    assert keyed(found["io_tasks"], "name pid", "total_ns") == \
        {("8:0", 1): 900, ("8:0", 2): 300, ("8:16", 1): 80}
    assert story.spans("io") == {"8:0": (2, 1200, 0), "8:16": (1, 80, 0)}


def test_partial_completions(story):
    block(story, "rq_issue@0", 64, 24)
    block(story, "rq_complete@100", 64, 8)
    block(story, "rq_complete@700", 72, 16)
    assert devices(story) == {("8:0", "read"): (1, 700, None, 24 * 512)}


def test_requeued_request_is_one_request(story):
    block(story, "rq_insert@0 rq_issue@10", 64, 24)
    block(story, "rq_complete@50", 64, 8)
    block(story, "rq_requeue@60 rq_insert@70 rq_issue@500 rq_complete@800", 72, 16)
    assert devices(story, "count total_ns queue_ns bytes mean_depth") == \
        {("8:0", "read"): (1, 300, 500, 24 * 512, 1)}


def test_merged_requests_and_bios_lend_no_age_to_later_ones(story):
    block(story, "bio_queue@0 rq_insert@0", 64)
    block(story, "rq_insert@0", 72)
    block(story, "bio_queue@0", 80)
    block(story, "rq_issue@10 rq_complete@20", 64, 24)
    block(story, "rq_insert@9000 rq_issue@9003 rq_complete@9010", 72)
    block(story, "rq_issue@9500 rq_complete@9510", 80)
    assert devices(story, "count queue_ns") == {("8:0", "read"): (3, 13)}


def test_empty_write_does_not_end_the_next_flush(story):
    block(story, "rq_issue@0 rq_issue@110", 0, 0, "FF")
    block(story, "rq_complete@100 rq_complete@510", -1, 0, "FF")
    block(story, "rq_complete@120", 0, 0, "WS")
    assert devices(story, "count total_ns") == {("8:0", "flush"): (2, 500)}


def test_flush_belongs_to_who_asked_and_not_to_the_worker(story):
    block(story, "bio_queue@0", 0, 0, "FWS", pid=7)
    block(story, "rq_issue@10 rq_complete@50", 0, 0, "FF")
    assert keyed(story.tables("--io")["io_tasks"], "direction pid", "total_ns") == \
        {("flush", 7): 40}


def test_lost_completions_do_not_deepen_the_queue(story):
    block(story, "rq_issue@0", 64)
    block(story, "rq_issue@1", 128)
    story.lose_before(1000)
    block(story, "rq_issue@1000 rq_complete@1040", 64)
    assert devices(story, "count total_ns mean_depth") == {("8:0", "read"): (1, 40, 1)}


def test_a_time_in_the_queue_with_a_loss_in_it_is_left_out(story):
    block(story, "rq_insert@0 rq_issue@1000 rq_complete@1040", 64)
    story.lose_before(1000)
    block(story, "rq_insert@2000 rq_issue@2300 rq_complete@2340", 128)
    found = story.tables("--io")
    assert keyed(found["devices"], "name", "count total_ns") == {"8:0": (2, 80)}
    assert keyed(found["queues"], "name", "count min_ns") == {"8:0": (1, 300)}
    assert "Left out: 1 queueing time " in found["notes"]


def test_requests_at_one_sector_complete_oldest_first(story):
    block(story, "rq_issue@0 rq_issue@1 rq_issue@3 rq_complete@100 rq_issue@110")
    block(story, "rq_complete@200 rq_complete@400 rq_complete@800")
    assert [row["duration_ns"] for row in story.tables("--io")["worst_io"]] == [690, 397, 199, 100]


def test_device_without_requests_is_timed_by_its_bios(story):
    block(story, "bio_queue@0 bio_complete@500", 0, dev=DM)
    block(story, "bio_queue@10 rq_issue@20 rq_complete@480 bio_complete@490", 2048)
    assert devices(story, "total_ns source") == \
        {("253:0", "read"): (500, "bios"), ("8:0", "read"): (460, "requests")}
    assert "253:0 has no requests" in story.tables("--io")["notes"]


def test_a_completion_ends_only_its_own_operation(story):
    block(story, "rq_issue@0", rwbs="WS")
    block(story, "rq_complete@9000")
    assert story.spans("io") == {"8:0": (0, 0, 2)}


def test_commands_for_the_drive_complete_at_no_sector(story):
    for start, sectors in (0, 1), (1000, 0), (2000, 4):
        block(story, f"rq_issue@{start}", 0, 0, "N")
        block(story, f"rq_complete@{start + 4}", -1, sectors, "N")
    assert story.spans("io") == {"8:0": (3, 12, 0)}


def test_each_of_thousands_of_queued_bios_keeps_its_task(story):
    block(story, "rq_issue@0 rq_complete@1")
    for place in range(5000):
        block(story, "bio_queue@10", place << 15, pid=place % 2 + 1)
        block(story, "rq_issue@30 rq_complete@31", place << 15)
    assert keyed(story.tables("--io")["io_tasks"], "pid", "count queue_ns") == \
        {99: (1, 0), 1: (2500, 50000), 2: (2500, 50000)}


def test_each_request_of_a_large_bio_belongs_to_its_task(story):
    block(story, "bio_queue@0", 1000, 300, pid=7)
    for ts, sector in (10, 1100), (20, 1200), (30, 1000):
        block(story, f"rq_issue@{ts} rq_complete@{ts + 1}", sector, 100)
    assert keyed(story.tables("--io")["io_tasks"], "pid", "count queue_ns") == {7: (3, 60)}


@pytest.mark.parametrize("has_remaps, passer", [(True, 1), (True, 50), (False, 1)])
@pytest.mark.parametrize("reports_pieces", [False, True], ids=["dm", "md"])
def test_a_split_bio_is_one_and_its_task_asked_once(story, reports_pieces, has_remaps, passer):
    block(story, "bio_queue@0", 128, 64, dev=DM)
    for piece, disk in enumerate([SDA, SDA + 16]):
        ts, sector = 10 + piece, 128 + 32 * piece
        for old_dev, old_sector, new in ((DM, sector, 8), (disk + 1, 8, 2056)) * has_remaps:
            block(story, f"bio_remap@{ts}", new, 32, dev=disk, old_dev=old_dev,
                  old_sector=old_sector)
        block(story, f"bio_queue@{ts} rq_issue@{ts + 10} rq_complete@{ts + 100}", 2056, 32,
              dev=disk, pid=passer)
        if reports_pieces or piece:
            block(story, f"bio_complete@{ts + 101}", sector, 32, dev=DM)
    block(story, "bio_queue@500 rq_issue@510 rq_complete@550", 2056)
    assert story.spans("io") == {"253:0": (1, 112, 0), "8:0": (2, 130, 0), "8:16": (1, 90, 0)}
    assert keyed(story.tables("--io")["io_tasks"], "name pid", "count bytes") == \
        {("253:0", 1): (1, 64 * 512), ("8:0", 1): (1, 8 * 512)}


def test_io_that_a_worker_passes_down_unseen_is_noted(story):
    block(story, "bio_queue@0 bio_complete@90", dev=DM)
    block(story, "bio_queue@10 rq_issue@20 rq_complete@80", pid=50)
    assert "counts for that worker too" in story.tables("--io")["notes"]


def test_two_tasks_that_read_the_same_sectors_each_keep_theirs(story):
    for pid in 1, 2:
        block(story, f"bio_queue@{pid} bio_complete@90", dev=DM, pid=pid)
        story.add(10 * pid, pid, "block_bio_remap", dev=SDA, sector=64, nr_sector=8, rwbs="R",
                  old_dev=DM, old_sector=64)
        block(story, f"bio_queue@{10 * pid} rq_issue@{30 + pid} rq_complete@80", pid=pid)
    found = story.tables("--io", "--by", "pid")
    assert keyed(found["devices"], "name pid", "total_ns") == \
        {("253:0", 1): 89, ("253:0", 2): 88, ("8:0", 1): 49, ("8:0", 2): 48}
    assert "worker" not in found["notes"]


def test_a_flush_that_a_worker_passes_down_counts_once(story):
    block(story, "bio_queue@0 bio_complete@90", dev=DM)
    block(story, "bio_remap@5", old_dev=DM, old_sector=64)
    block(story, "bio_queue@10 rq_issue@20 rq_complete@80")
    block(story, "bio_queue@100 bio_complete@190", 0, 0, "FWS", dev=DM)
    block(story, "bio_queue@110", 0, 0, "FW", pid=50)
    block(story, "rq_issue@120 rq_complete@180", 0, 0, "FF")
    found = story.tables("--io")
    assert keyed(found["io_tasks"], "name direction", "pid") == \
        {("253:0", "read"): 1, ("253:0", "flush"): 1}
    assert "worker" not in found["notes"]


def test_a_request_that_multipath_passes_down_counts_once(story):
    block(story, "bio_queue@0 rq_issue@10 rq_complete@90", dev=DM)
    block(story, "rq_remap@20", old_dev=DM, old_sector=64)
    block(story, "rq_issue@30 rq_complete@80")
    assert keyed(story.tables("--io")["io_tasks"], "name pid", "total_ns") == {("253:0", 1): 80}


@pytest.mark.parametrize("source", ["switches", "accounting"])
def test_threaded_handlers_count_by_their_turns(story, source):
    story.names = {5: "irq/9-eth0", 6: "irq_work/0", 7: "irqbalance"}
    story.add(0, 0, "irq_handler_entry", irq=9, name="eth0")
    story.add(5, 0, "irq_handler_exit", irq=9, ret=2)
    assert "1 interrupt left the work to a thread" in story.tables("--irq")["notes"]
    for pid, start, end in (5, 10, 510), (6, 600, 640), (7, 700, 800), (5, 900, 1000):
        if source == "switches":
            story.switch(start, 0, 0, pid)
            story.switch(end, pid, SLEEPING, 0)
            continue
        for ts, runtime, flags in (start + 30, 30, HARDIRQ), (end, end - start - 30, 0):
            story.add(ts, pid, "sched_stat_runtime", comm=story.comm(pid), pid=pid, runtime=runtime,
                      common_flags=flags)
    found = story.tables("--irq")
    assert keyed(found["irqs"], "name kind", "count total_ns max_ns") == {
        ("eth0", "hard"): (1, 5, 5), ("irq/9-eth0", "thread"): (2, 600, 500),
        ("irq_work/0", "thread"): (1, 40, 40)}
    assert not found["notes"]


def test_the_summary_shows_interrupts_that_never_end(story):
    for ts in 0, 800:
        story.add(ts, 0, "irq_handler_entry", irq=4, name="uart")
    assert re.search(r"UNPAIRED\nuart +hard +0 +0 +2\n", story.report("--summary").out)


def test_interrupts_by_name_and_cpu(story):
    story.add(0, 0, "irq_handler_exit", irq=9)
    for cpu in (0, 1):
        story.add(100, 0, "softirq_entry", cpu, vec=3)
        story.add(200, 0, "irq_handler_entry", cpu, irq=9, name="eth0")
        story.add(230 + cpu, 0, "irq_handler_exit", cpu, irq=9)
        story.add(600 + cpu, 0, "softirq_exit", cpu, vec=3)
    story.add(700, 1, "local_timer_entry", vector=236)
    story.add(705, 1, "local_timer_exit", vector=236)
    story.lose_before(900, cpu=1)
    story.add(900, 0, "ask", 1)
    found = story.tables("--irq")
    assert keyed(found["irqs"], "name", "kind count total_ns unpaired") == {
        "NET_RX": ("soft", 2, 1001, 0), "eth0": ("hard", 2, 61, 0),
        "local_timer": ("hard", 1, 5, 0), "[unknown]": ("hard", 0, 0, 1)}
    assert keyed(found["irq_cpus"], "name cpu", "total_ns")["eth0", 1] == 31
    assert story.spans("irq:NET_*") == {"NET_RX": (2, 1001, 0)}
