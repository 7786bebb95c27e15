"""`ktr why` through sockets, quotas, memory, stacked disks, workers and real-time threads. These
guests count instructions, so their times do not depend on what else this machine does."""
import re

import pytest

from support.guest import HIDE_DEBUG_FILES, QUICK
from support.profiles import folded
from support.tools import BUILD, ROOT, WORKLOADS, run, tables
from support.why import follow, last_mark, why

MS = 10**6
FAULTS = {"6.1": "quota limit", "6.12": "sockets quota storage", "newest": "quota",
          "6.12-rt": "sockets real_time timer"}
on = pytest.mark.kernels


@pytest.fixture(scope="module")
def folders():
    return {}


@pytest.fixture
def out(kernel, folders, tmp_path_factory):
    if kernel not in folders:
        folder = tmp_path_factory.mktemp("dead-ends")
        script = f"""export PATH={BUILD}:{WORKLOADS}:$PATH; {HIDE_DEBUG_FILES}; cd $OUT
                     {ROOT}/tests/kernel/dead_ends.sh {FAULTS[kernel]}"""
        run(ROOT / "tests/support/in-guest", "-k", kernel, "-i", "-c", 1, "-t", 900, "-a", QUICK,
            "-o", folder, "-", stdin=script.encode(), timeout=1200)
        folders[kernel] = folder
    return folders[kernel]


def pid(out, fault):
    return int((out / f"{fault}.pid").read_text())


def planted(out, fault, name="request"):
    return last_mark(out / "trace.ktr", pid(out, fault), name)


@on("6.12", "6.12-rt")
@pytest.mark.parametrize("way", ["loopback", "ipv6", "veth", "bridge", "netem"])
def test_two_hops_lead_to_the_backend(out, way):
    row = follow(planted(out, way), r"victim blocked on a socket in ask, woken by proxy",
                 r"proxy blocked on epoll in relay, woken by backend-\d+ in answer",
                 "backend running")
    assert row["duration_ns"] >= 150 * MS


@on("6.12", "6.12-rt")
def test_a_queue_on_the_way_is_not_the_senders_time(out):
    row = follow(planted(out, "netem"), "victim blocked on a socket", ".*packet on its way")
    assert 99 * MS <= row["duration_ns"] <= 110 * MS


@on("6.12", "6.12-rt")
def test_another_host_is_named_with_the_retransmits(out):
    row = follow(planted(out, "remote"),
                 "victim blocked on a socket in ask, woken by a packet from 10.9.3.2:4000 on far")
    assert (row["peer"], row["retransmits"]) == ("10.9.3.2:4000", int((out / "remote").read_text()))


@on("6.12")
def test_the_critical_path_and_the_flame_graph_follow_the_sender(out):
    trace, victim = out / "trace.ktr", pid(out, "loopback")
    path = tables(trace, "--profile", "--weight", "critical:mark:request", "--pid", victim)
    assert path["profile"][0]["name"] == "burn"
    stacks = folded(trace, "--weight", "offwake")
    assert sum(stacks.values()) == sum(folded(trace, "--weight", "offcpu").values())
    both = r";relay;.*epoll_wait.*;\[woken by backend\];try_to_wake_up.*;answer;backend"
    assert any(re.search(both, ";".join(stack)) for stack in stacks)


@on("6.1", "6.12", "newest")
def test_a_quota_agrees_with_the_cgroups_own_count(out):
    counted = dict(map(str.split, (out / "cpu.stat").read_text().splitlines()))
    found = why(out / "trace.ktr", "thread", "--pid", pid(out, "quota"))
    row = follow(found, "victim throttled by the CPU quota of cgroup /shop$")
    assert row["duration_ns"] >= 100 * MS
    assert row["duration_ns"] == pytest.approx(int(counted["throttled_usec"]) * 1000, rel=0.2)


@on("6.1")
def test_real_time_throttling(out):
    found = planted(out, "limit")
    row = follow(found, "victim throttled by the kernel's limit on real-time tasks")
    assert row["count"] >= 3 and row["duration_ns"] >= 120 * MS


@on("6.12")
@pytest.mark.parametrize("fault, name, steps, least_ms", [
    ("mirror", "request", [r"victim blocked on a disk write \(md0, mostly sda\) in store"], 80),
    ("fault", "request",
     [r"victim fault in a page fault on a file, blocked on a disk read \(dm-0, mostly sda\)"], 20),
    ("journal", "request",
     ["victim blocked on the journal in store", r"jbd2/sdb-8 blocked on a disk write \(sdb\)"], 80),
    ("swap", "request", ["victim reclaim in reclaim at its cgroup's memory limit"], 1),
    ("swap", "again",
     [r"victim fault in a page fault from swap, blocked on a disk read \(sdc\)"], 20),
    ("compact", "request", ["victim reclaim in compaction"], 0),
    ("dirty", "request", [r"victim blocked on dirty-page throttling \(dm-0\) in store"], 1)])
def test_memory_and_storage(out, fault, name, steps, least_ms):
    assert follow(planted(out, fault, name), *steps)["duration_ns"] > least_ms * MS


@on("6.12-rt")
def test_queued_work_is_explained_by_its_worker(out):
    found = why(out / "trace.ktr", "workqueue_queue_work..workqueue_execute_start@work",
                "--pid", pid(out, "worker"))
    row = follow(found, r"kworker/0:\S+ runqueue CPU 0", r".*behind hog-\d+ \(real-time 20\)")
    assert row["duration_ns"] >= 150 * MS
    follow(planted(out, "worker"), "victim blocked on a work item", "kworker.* runqueue")


@on("6.12-rt")
def test_a_boost_is_named(out):
    row = follow(planted(out, "boost"), "victim blocked on mutex table_lock in look_up",
                 "low running .*boosted from nice 0 to real-time 30")
    assert row["duration_ns"] >= 150 * MS


@on("6.12-rt")
def test_a_stretch_without_preemption_is_named_with_its_end(out):
    found = why(out / "trace.ktr", "wakeup", "--pid", pid(out, "unpreempted"), "--top", 99)
    held = r"behind low-\d+ \(nice 0\) without preemption, to a point in try_to_wake_up"
    assert any(re.search(held, row["detail"]) for row in found["causes"])


@on("6.12-rt")
def test_no_task_is_blamed_for_the_interrupt_that_landed_on_it(out):
    found = tables(out / "trace.ktr", "--sched", "--comm", "*", "--top", 9999)
    wakers = {row["waker"] for row in found["wakers"] if row["comm"].startswith("ktimers/")}
    assert "[local_timer]" in wakers and not wakers & {"hog", "low", "backend"}


@on("6.12-rt")
def test_timer_finds_the_maximum_of_cyclictest(out):
    thread, most = re.search(r"\( *(\d+)\).*Max: *(\d+)", (out / "latencies").read_text()).groups()
    found = why(out / "trace.ktr", "timer", "--comm", "cyclictest")
    assert found["span"][0]["pid"] == int(thread)
    # cyclictest reads the clock once it is back in user space.
    assert 0 <= int(most) - found["span"][0]["span_ns"] < MS
    assert {row["cause"] for row in found["causes"] if not row["depth"]} <= {"timer", "runqueue"}
