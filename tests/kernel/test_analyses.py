"""The analyses of real recordings, against known answers and counts over trace-cmd's listing."""
import re
from collections import Counter, defaultdict

import pytest

from support import tracecmd
from support.tools import events, info, ktr, tables

MS = 10**6
# The real-time kernel stands for 6.12 too.
old_and_rt = pytest.mark.kernels("6.1", "6.12-rt")


def record(guest, words, before="", after=":"):
    guest.sh(f"{before}\nktr record {words}; status=$?\n{after}\nexit $status")
    return guest / "trace.ktr"


def listed(trace):
    """trace-cmd's events of the export, each with its raw fields as texts."""
    assert info(trace)["lost"] == 0
    ktr("export", trace, "-o", trace.with_suffix(".dat"))
    return [(event, dict(re.findall(r"(\w+)=(\S*)", event.text)))
            for event in tracecmd.events(trace.with_suffix(".dat"))]


def only(rows, **wanted):
    [row] = [row for row in rows if wanted.items() <= row.items()]
    return row


def sleeps_of(trace, pid):
    """From each switch that puts it to sleep until it is woken: the state, the length, and whether
    that was within a probe."""
    asleep, in_probe = None, False
    for event, fields in listed(trace):
        if event.name == "sched_switch" and event.pid == pid:
            asleep = event.ts, int(fields["prev_state"]) & 0xff
        elif event.name == "sched_waking" and int(fields["pid"]) == pid and asleep:
            if asleep[1]:
                yield asleep[1], event.ts - asleep[0], in_probe
            asleep = None
        elif event.name == "sched_switch" and int(fields["next_pid"]) == pid:
            asleep = None
        elif event.name.startswith("nap_"):
            in_probe = not event.name.endswith("_ret")


def summed(durations):
    return dict(count=len(durations), total_ns=sum(durations), min_ns=min(durations),
                max_ns=max(durations))


def test_graph_nests_and_agrees_with_trace_cmd(guest):
    trace = record(guest, "-g vfs_read -l vfs_read -l rw_verify_area -l '*file_read_iter' "
                          "-l '*file_permission' cat /etc/hostname")
    assert re.search(r"\| vfs_read\(\) \{\n.*\|   rw_verify_area\(\)",
                     ktr("report", trace, "--graph").out)
    exits = [(event.pid, fields["func"], int(fields["rettime"], 16) - int(fields["calltime"], 16))
             for event, fields in listed(trace) if event.name == "funcgraph_exit"]
    found = tables(trace, "--graph", "--functions")
    calls = [call for call in found["calls"] if call["duration_ns"] is not None]
    assert Counter((call["pid"], call["duration_ns"]) for call in calls) == \
        Counter((pid, duration) for pid, _, duration in exits)
    outermost = [call for call in calls if call["depth"] == 0]
    assert {call["name"] for call in outermost} == {"vfs_read"}
    total = sum(call["duration_ns"] for call in outermost)
    assert only(found["functions"], name="vfs_read")["total_ns"] == total
    assert sum(row["self_ns"] for row in found["functions"]) == total


@pytest.mark.kernels("6.12")
def test_kernel_calls_nest_under_user_probes(guest):
    trace = record(guest, "--uprobe $(which known):'nap_*' -p function_graph -l do_nanosleep "
                          "--irq known naps 1")
    assert [(call["name"], call["depth"]) for call in tables(trace, "--graph")["calls"]
            if call["duration_ns"] is not None] == \
        [("nap_short", 0), ("do_nanosleep", 1)] * 2 + [("nap_long", 0), ("do_nanosleep", 1)]
    assert "<idle>" not in ktr("report", trace, "--graph").out


@pytest.mark.kernels("6.12")
def test_what_a_pid_filter_hides_is_null_or_noted(guest):
    trace = record(guest, "-e irq --sched known naps 1")
    assert {row["busy_ns"] for row in tables(trace, "--sched")["cpus"]} == {None}
    # Interrupts are recorded for the whole machine all the same.
    for view, lacks_some in ("--sched", True), ("--irq", False), ("--hist=irq", False):
        assert ("Record with -a" in " ".join(ktr("report", trace, view).out.split())) == lacks_some
    assert "record with --why" in ktr("why", "wakeup", trace).out


@pytest.mark.kernels("6.1")
def test_tiny_buffer_reports_losses_and_no_absurd_duration(guest):
    trace = record(guest, "-b 8 -p function_graph -l 'vfs_*' -l '*getppid' -l '*pid_nr*' "
                          "sh -c 'known syscalls 300; kill -STOP $PPID; known syscalls 2000; "
                          "kill -CONT $PPID; known syscalls 300'")
    whole = info(trace)
    report = ktr("report", trace, "--graph")
    assert whole["lost"] > 0 and "lost" in report.err and "EVENTS" in report.out.upper()
    found = tables(trace, "--graph", "--functions")
    assert max(call["duration_ns"] or 0 for call in found["calls"]) <= whole["duration_ns"]
    assert any(row["count"] for row in found["functions"])
    assert sum(row["count"] for row in found["functions"] if "getppid" in row["name"]) < 2000
    assert all(row["total_ns"] <= 3 * whole["duration_ns"] for row in found["functions"])


@pytest.mark.kernels("6.12")
def test_threshold_times_calls_without_entries(guest):
    trace = record(guest, "-p function_graph -l '*nanosleep' --threshold 40ms known naps 2")
    found = tables(trace, "--functions")["functions"]
    inner, outer = only(found, name="do_nanosleep"), only(found, name="hrtimer_nanosleep")
    # A short nap that is held up passes the threshold too, perhaps in the outer function alone.
    assert outer["count"] >= inner["count"] >= 2 and inner["max_ns"] >= 60 * MS
    assert min(row["min_ns"] for row in found) >= 40 * MS
    assert outer["self_ns"] == outer["total_ns"] - inner["total_ns"]


@pytest.mark.kernels("6.12")
def test_function_tracer_counts_hits_and_callers(guest):
    trace = record(guest, "-p function -l do_nanosleep known naps 2")
    row = only(tables(trace, "--functions")["functions"], name="do_nanosleep")
    assert (row["count"], row["caller"], row["total_ns"]) == (6, "hrtimer_nanosleep", None)


@pytest.mark.kernels("6.12")
def test_probes_count_recursion_once(guest):
    trace = record(guest, "--uprobe $(which known):'is_*' known calls 20")
    found = tables(trace, "--graph", "--functions")
    for name, depth, count in (("is_even", 0, 120), ("is_odd", 1, 100)):
        row = only(found["functions"], name=name)
        assert (row["count"], row["unpaired"]) == (count, 0)
        assert row["total_ns"] == sum(call["duration_ns"] for call in found["calls"]
                                      if call["depth"] == depth)
    by_argument = tables(trace, "--hist", "call:is_even", "--by", "n")["spans"]
    assert {row["n"]: row["count"] for row in by_argument} == {str(n): 20 for n in range(0, 11, 2)}
    assert all(row["total_ns"] == row["sum_ns"] for row in by_argument)


@pytest.mark.kernels("6.12")
def test_functions_split_their_time(guest):
    trace = record(guest, "--sched --irq --uprobe $(which known):'nap_*' "
                          "--uprobe $(which known):burn_major "
                          "taskset 1 sh -c 'known naps 2; while :; do :; done & "
                          "known burn 2; kill $!'")
    found = tables(trace, "--functions")["functions"]
    for row in found:
        assert row["total_ns"] == sum(row[f"{part}_ns"]
                                      for part in ("running", "irq", "runqueue", "sleeping"))
    for name, count, least in (("nap_short", 4, 20 * MS), ("nap_long", 2, 60 * MS)):
        row = only(found, name=name)
        assert row["count"] == count and row["min_ns"] >= least
    napper = events(trace, "-e", "nap_long")[0]["pid"]
    assert sum(row["sleeping_ns"] for row in found if row["name"].startswith("nap_")) == \
        sum(length for _, length, in_probe in sleeps_of(trace, napper) if in_probe) > 0
    burn = only(found, name="burn_major")
    assert burn["running_ns"] + burn["irq_ns"] >= 140 * MS
    assert burn["runqueue_ns"] > 0 and burn["irq_ns"] > 0


@old_and_rt
def test_offcpu_finds_the_naps(guest):
    trace = record(guest, "--offcpu known sleeps 10")
    stacks = tables(trace, "--offcpu")["stacks"]
    naps = [only([row for row in stacks if name in row["stack"]], state="S")
            for name in ("nap_short", "nap_long")]
    assert [row["count"] for row in naps] == [20, 10]
    assert naps[0]["total_ns"] >= 320 * MS and naps[1]["total_ns"] >= 520 * MS
    assert naps[1]["stack"].index("main") < naps[1]["stack"].index("nap_long")

    pid = only(tables(trace, "--sched")["tasks"], comm="known")["pid"]
    assert sum(row["total_ns"] for row in stacks if row["state"] == "S") == \
        sum(length for state, length, _ in sleeps_of(trace, pid) if state == 1)


@pytest.mark.kernels("6.12")
def test_sleep_that_outlasts_the_recording(guest):
    guest.sh("""mkfifo /run/go
                (read -r </run/go; exec sleep 1000) &
                sleeper=$!
                ktr record --offcpu -a sh -c "echo >/run/go
                    until grep -qs nanosleep /proc/$sleeper/wchan; do sleep 0.1; done; sleep 0.3"
                status=$?
                echo $sleeper >pid; kill $sleeper; rm /run/go; exit $status""")
    trace = guest / "trace.ktr"
    stacks = tables(trace, "--offcpu", "--pid", int((guest / "pid").read_text()))["stacks"]
    [row] = [row for row in stacks if "do_nanosleep" in row["stack"]]
    assert (row["count"], row["clipped"]) == (1, 1)
    assert 300 * MS <= row["total_ns"] == row["clipped_ns"] <= info(trace)["duration_ns"]


@old_and_rt
def test_locks_names_a_mutex_its_caller_and_its_holder(guest):
    trace = record(guest, "--locks known mutex 10")
    mutex = only(tables(trace, "--locks")["locks"], name="ledger_lock")
    assert (mutex["kind"], mutex["caller"]) == ("mutex", "update_ledger")
    assert mutex["holder"].startswith("known-") and mutex["holder_inferred"]
    found = tables(trace, "--locks", "--stacks")
    assert {row["caller"] for row in found["locks"] if row["kind"] == "join"} == {"in_threads"}
    assert any(row["name"] == "ledger_lock" and "fight_for_mutex" in row["stack"]
               for row in found["lock_stacks"])

    waits, began = [], {}
    for event, fields in listed(trace):
        if event.name == "sys_enter_futex" and int(fields["uaddr"], 16) == \
                int(mutex["address"], 16) and int(fields["op"], 16) & 0x7f == 0:
            began[event.pid] = event.ts
        elif event.name == "sys_exit_futex" and event.pid in began:
            waits.append(event.ts - began.pop(event.pid))
    assert summed(waits).items() <= mutex.items()


@old_and_rt
def test_locks_agree_with_a_count_of_contention_events(guest):
    trace = record(guest, "-b 16M --locks known mmaplock 150")
    waits, began = defaultdict(list), defaultdict(list)
    for event, fields in listed(trace):
        if not event.name.startswith("contention_"):
            continue
        address = int(fields["lock_addr"], 16)
        nest = began[event.pid, address]
        if event.name == "contention_end":
            waits[address].append(event.ts - nest.pop())
        elif not (nest and int(fields["flags"], 0) & 32):  # a mutex begins more than once
            nest.append(event.ts)
    rows = [row for row in tables(trace, "--locks")["locks"] if row["space"] == "kernel"]
    counts, totals = Counter(), Counter()
    for row in rows:
        counts[int(row["address"], 16)] += row["count"]
        totals[int(row["address"], 16)] += row["total_ns"]
    assert counts == {address: len(times) for address, times in waits.items()}
    assert totals == {address: sum(times) for address, times in waits.items()}
    assert any(re.search("mmap|munmap|populate", row["caller"] or "") and row["holder"]
               for row in rows)


@old_and_rt
def test_priority_inversion_is_pointed_out(guest):
    found = tables(record(guest, "--locks inversion"), "--locks")
    row = only(found["inversions"], name="shared_lock")
    assert row["comm"] == "high" and row["duration_ns"] >= 45 * MS
    assert re.fullmatch(r"priority 69 waited for low-\d+ at 89, which waited .* behind medium-\d+",
                        row["detail"])


@old_and_rt
def test_sched_agrees_with_a_count_of_switches(guest):
    trace = record(guest, "-b 16M --sched known pingpong 1000")
    rows = {row["pid"]: row for row in tables(trace, "--sched")["tasks"] if " side:" in row["comm"]}
    assert sorted(row["comm"] for row in rows.values()) == ["ping side:0", "pong side:1"]
    sums, waits, ready, left, came, cpus = defaultdict(Counter), defaultdict(list), {}, {}, {}, {}
    for event, fields in listed(trace):
        if event.name in ("sched_waking", "sched_wakeup_new"):
            ready.setdefault(int(fields["pid"]), event.ts)
        if event.name != "sched_switch":
            continue
        prev, next = int(fields["prev_pid"]), int(fields["next_pid"])
        if prev in rows:
            preempted = int(fields["prev_state"]) & 0xff == 0
            sums[prev].update(run_ns=event.ts - came[prev], switches=1, preemptions=preempted)
            left[prev] = event.ts
            ready.pop(prev, None)
            if preempted:
                ready[prev] = event.ts
        if next in rows:
            # A wakeup can come just before the switch that it undoes.
            waits[next].append(event.ts - (ready.pop(next, None) or left[next]))
            sums[next].update(migrations=cpus.get(next, event.cpu) != event.cpu)
            came[next], cpus[next] = event.ts, event.cpu
    for pid, row in rows.items():
        expected = {**sums[pid], **summed(waits[pid])}
        assert {key: row[key] for key in expected} == expected
    assert sum(row["switches"] for row in rows.values()) >= 100


@pytest.mark.kernels("6.1")
def test_io_counts_direct_reads_under_a_pid_filter(guest):
    trace = record(guest, """--io sh -c "dd if=$loop of=/dev/null iflag=direct bs=8k count=100
                                dd if=/dev/dm-0 of=/dev/null iflag=direct bs=4k count=50
                                dd if=/dev/zero of=$loop oflag=direct conv=fsync \
                                    bs=64k count=10" """,
                   before="""truncate -s 8M /run/disk; loop=$(losetup -f --show /run/disk)
                             dmsetup create --noudevsync ktr --table "0 8192 linear $loop 4096" """,
                   after="dmsetup remove --noudevsync ktr; losetup -d $loop; rm /run/disk")
    found = tables(trace, "--io")
    assert {(row["name"].rstrip("0123456789"), row["direction"], row["source"]):
            (row["count"], row["bytes"]) for row in found["devices"]} == {
        ("loop", "read", "requests"): (150, 100 * 8192 + 50 * 4096),
        ("loop", "write", "requests"): (10, 10 * 65536),
        ("loop", "flush", "requests"): (1, 0),
        ("dm-", "read", "bios"): (50, 50 * 4096)}
    assert {row["comm"] for row in found["io_tasks"]} == {"dd"}
    assert {row["max_depth"] for row in found["queues"]} == {1}
    assert "dm-0 has no requests" in ktr("report", trace, "--io").out


@pytest.mark.kernels("6.12")
def test_syscalls_have_names_and_errors(guest):
    trace = record(guest, "--syscalls sh -c 'known syscalls 500; rmdir /no/1 /no/2 /dev/null; :'")
    found = tables(trace, "--syscalls")
    storm = only(tables(trace, "--syscalls", "--comm", "known")["syscalls"], name="getppid")
    assert (storm["count"], storm["errors"]) == (1000, 0)
    assert {"count": 3, "errors": 3}.items() <= only(found["syscalls"], name="rmdir").items()
    assert {row["error"]: row["count"] for row in found["errors"] if row["name"] == "rmdir"} == \
        {"ENOENT": 2, "ENOTDIR": 1}


@old_and_rt
def test_irq_agrees_with_a_count_of_handlers(guest):
    trace = record(guest, "--irq sh -c 'known burn 2; echo >file'")
    times, began = defaultdict(list), {}
    for event, fields in listed(trace):
        stem, _, end = event.name.rpartition("_")
        if end == "entry":
            began[event.cpu, stem] = event.ts
        elif (event.cpu, stem) in began:
            times[stem].append(event.ts - began.pop((event.cpu, stem)))
    found = tables(trace, "--irq")
    assert summed(times["local_timer"]).items() <= only(found["irqs"], name="local_timer").items()
    assert sum(row["total_ns"] for row in found["irqs"] if row["kind"] == "soft") == \
        sum(times["softirq"])
    assert sum(row["count"] for row in found["irq_cpus"] if row["kind"] != "thread") == \
        sum(map(len, times.values()))
    assert any(row["name"].startswith("virtio") for row in found["irqs"])
