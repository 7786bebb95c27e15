"""--workqueues, --timers, --power and --reclaim on a real kernel, against trace-cmd's events."""
import re
from collections import defaultdict

import pytest

from support.story import keyed
from support.tools import ktr, run, tables

VIEWS = "--workqueues", "--timers", "--power", "--reclaim"
REFRESHES, CPUS = 5, 2

# The emulator has neither idle states nor frequencies, so sysfs is given some for CPU 1.
SCRIPT = f"""
set -e
mkdir -p /run/views && cd /run/views
mkdir -p groups cpu/cpufreq cpu/cpuidle/state{{0,1}}
echo POLL >cpu/cpuidle/state0/name; echo C1 >cpu/cpuidle/state1/name
echo '2000000 800000 ' >cpu/cpufreq/scaling_available_frequencies
echo 800000 >cpu/cpufreq/scaling_cur_freq
mount --bind cpu /sys/devices/system/cpu/cpu1
mount -t cgroup2 none groups
had=$(<groups/cgroup.subtree_control)
echo +memory >groups/cgroup.subtree_control
mkdir groups/small
trap 'rmdir groups/small
      [[ $had == *memory* ]] || echo -memory >groups/cgroup.subtree_control' EXIT
echo 4M >groups/small/memory.max
ktr record {" ".join(VIEWS)} -b 16M -o $OLDPWD/trace.dat bash -c '
    echo $$ >shell
    for i in $(seq {REFRESHES}); do echo 1 >/proc/sys/vm/stat_refresh; done
    known sleeps 3
    echo 1 >/proc/sys/vm/compact_memory
    (echo $BASHPID >victim; echo 0 >groups/small/cgroup.procs; exec tail /dev/zero)
    true'
echo "pids $(<shell) $(<victim)"
"""
LINE = re.compile(r"-(\d+) +\[(\d+)\] +(\d+)\.(\d+): (\w+): +(.*)")


def count_by_hand(trace):
    """{kind of span: {name: [duration]}}"""
    spans = defaultdict(lambda: defaultdict(list))
    begun, functions = {}, {}
    raw, cooked = (run("trace-cmd", "report", "-t", flag, trace).out for flag in ("-R", "-N"))

    def end(kind, key, now):
        if (kind, key) in begun:
            name, start = begun.pop((kind, key))
            spans[kind][name].append(max(now - start, 0))

    for line, words in zip(raw.splitlines(), cooked.splitlines(), strict=True):
        if not (match := LINE.search(line)):
            continue
        pid, cpu, seconds, nanoseconds, event, rest = match.groups()
        now, fields = int(seconds + nanoseconds), dict(re.findall(r"(\w+)=(\S+)", rest))
        if "function" in fields:
            name = functions.setdefault(fields["function"],
                                        re.search(r"function[= ]([\w.]+)", words)[1])
        if event == "workqueue_queue_work":
            begun["work_delay", (fields["work"], name)] = name, now
        elif event == "workqueue_execute_start":
            end("work_delay", (fields["work"], name), now)
            begun["work", (pid, fields["work"])] = name, now
        elif event == "workqueue_execute_end":
            end("work", (pid, fields["work"]), now)
        elif event == "hrtimer_start":
            begun["timer_late", fields["hrtimer"]] = name, max(int(fields["expires"], 0), now)
        elif event.endswith("timer_expire_entry"):
            if "hrtimer" in fields and int(fields["now"], 0) <= now:
                end("timer_late", fields["hrtimer"], now)
            begun["timer_run", (cpu, fields.get("hrtimer") or fields["timer"])] = name, now
        elif event.endswith("timer_expire_exit"):
            end("timer_run", (cpu, fields.get("hrtimer") or fields["timer"]), now)
        elif event == "cpu_idle" and int(fields["state"], 0) < 10:
            begun["idle", cpu] = f"state{int(fields['state'], 0)}", now
        elif event == "cpu_idle":
            end("idle", cpu, now)
        elif event.endswith("_reclaim_begin"):
            begun["reclaim", pid] = (int(pid), event.split("_")[2]), now
        elif event.endswith("_reclaim_end"):
            end("reclaim", pid, now)
    return spans


def sums(spans):
    return {name: (len(times), sum(times), max(times)) for name, times in spans.items()}


def shown(rows, keys, prefix=""):
    columns = " ".join(prefix + column for column in ("count", "total_ns", "max_ns"))
    return keyed([row for row in rows if row[prefix + "count"]], keys, columns)


@pytest.mark.kernels("6.12")
def test_the_views_agree_with_the_workload_and_with_a_count_of_the_events(guest):
    (guest / "script").write_text(SCRIPT)
    shell, victim = map(int, re.search(r"pids (\d+) (\d+)",
                                       guest.sh("unshare -m bash script").out).groups())
    trace = guest / "trace.dat"
    found, spans = tables(trace, *VIEWS), count_by_hand(trace)

    assert keyed(found["work"], "name", "count delay_count")["refresh_vm_stats"] == \
        (REFRESHES * CPUS,) * 2
    assert (victim, "memcg") in keyed(found["stalls"], "pid kind", "count")
    assert (shell, "compaction") in keyed(found["stalls"], "pid kind", "count")
    assert {row["pid"] for row in found["oom_kills"]} == {victim}
    assert keyed(found["cpu_frequencies"], "cpu", "khz") == {1: 800_000}
    assert keyed(found["idle"], "state", "name")["state1"] == "C1"

    assert shown(found["work"], "name") == sums(spans["work"])
    assert shown(found["work"], "name", "delay_") == sums(spans["work_delay"])
    assert shown(found["timers"], "name") == sums(spans["timer_run"])
    late = shown([row for row in found["timers"] if row["kind"] == "hrtimer"], "name", "late_")
    assert late == sums(spans["timer_late"]) and late
    assert shown([row for row in found["stalls"] if row["kind"] != "compaction"], "pid kind") == \
        sums(spans["reclaim"])
    periods = spans["idle"]["state1"]
    assert keyed(found["idle"], "state", "count max_ns")["state1"] == (len(periods), max(periods))
    ends = sum(row["count"] for row in tables(trace, "--power")["idle_ends"])
    assert len(periods) - CPUS <= ends <= len(periods)

    text = guest / "trace.txt"
    text.write_text(run("trace-cmd", "report", "-t", trace).out)
    from_text = tables(text, *VIEWS)
    for table, keys, columns in [
            ("work", "name", "count total_ns delay_total_ns"), ("workqueues", "name", "total_ns"),
            ("timers", "name", "count total_ns"), ("idle", "state", "count"),
            ("stalls", "pid kind", "total_ns pages"), ("oom_kills", "at_ns", "resident_bytes")]:
        assert keyed(from_text[table], keys, columns) == keyed(found[table], keys, columns)
    assert {name: row[0] for name, row in late.items()}.items() <= \
        keyed(from_text["timers"], "name", "late_count").items()


@pytest.mark.kernels("6.12")
def test_a_work_item_is_an_incident(guest):
    guest.sh("ktr record -a --when 'work_delay:refresh_vm_stats > 1ns' --keep 1 -o slow.ktr "
             "bash -c 'echo 1 >/proc/sys/vm/stat_refresh'")
    [incident] = guest.folder.glob("slow-*.ktr")
    assert "refresh_vm_stats before it ran in kworker/" in ktr("why", incident).out
