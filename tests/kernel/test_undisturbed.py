"""Only the chosen tasks pay for a recording and show in it, and they show from the start."""
import json
from collections import Counter

import pytest

from support.guest import Guest
from support.names import build
from support.state import AWAIT
from support.tools import BUILD, WORKLOADS, events, info, ktr, run, tables

pytestmark = pytest.mark.kernels("6.12")

DISTURBED = WORKLOADS / "stacks/disturbed"
STACKED = WORKLOADS / "stacks/stacked"


def stacks(trace):
    lines = run(BUILD / "tests/unit/stacks/print-stacks", trace).out.splitlines()
    return list(map(json.loads, lines))


def own_calls(frames):
    return [frame["name"] for frame in frames if frame["object"] in ("disturbed", "stacked")]


@pytest.mark.kernels("6.1", "6.12", "newest")
def test_a_uprobe_is_put_only_into_the_chosen_processes_and_stays_there(guest):
    """The caller is below the command, and its children exit on its CPU."""
    done = guest.sh(AWAIT + f"""mkfifo /run/lines
        {DISTURBED} code </run/lines >seen &
        exec 4>/run/lines
        await '[[ -s seen ]]'
        look='echo >/run/lines; until [ $(wc -l <seen) = $0 ]; do sleep 0.05; done'
        ktr record --uprobe {DISTURBED}:probed -T \\
                sh -c "$look; taskset -c 0 sh -c '{DISTURBED} call; :'; :" 2 &&
            ktr record --uprobe {DISTURBED}:probed -a -o all.ktr sh -c "$look" 3
        status=$?; exec 4>&-; wait; rm /run/lines; cat seen; exit $status""")
    assert done.out.split() == ["intact", "patched" if guest.kernel == "6.1" else "intact",
                                "patched"]
    row, = tables(guest / "trace.ktr", "--functions")["functions"]
    assert (row["name"], row["count"]) == ("probed", 20)
    at_entry = next(stack for stack in stacks(guest / "trace.ktr") if stack["event"] == "ktr:stack")
    assert own_calls(at_entry["frames"]) == ["_start", "main", "probed"]


def test_an_event_has_both_halves_of_its_stack_as_deep_as_is_copied(guest):
    guest.sh(f"ktr record -e sys_enter_clock_nanosleep -T --stack-size 48K {STACKED} deep")
    ktr("export", guest / "trace.ktr", "--weight", "sys_enter_clock_nanosleep",
        "-o", guest / "stacks.folded")
    line, = (guest / "stacks.folded").read_text().splitlines()
    assert ";main;" + "descend;" * 30 + "inner;" in line and "do_syscall_64" in line


def test_nothing_of_other_tasks_reaches_the_file(guest):
    """The stranger is born meanwhile, so the kernel's filter passes it."""
    build(guest.folder, "errands", "-pthread")
    guest.sh("""cp errands /run/stranger
        (./errands await started; /run/stranger nap spin make done) &
        ktr record ./errands make started await done nap; rm /run/stranger""")
    trace = guest / "trace.ktr"
    assert {event["comm"] for event in events(trace, "-e", "ktr:*")} == {"errands"}
    frames = [frame for stack in stacks(trace) for frame in stack["frames"]]
    assert "nap" in {frame["name"] for frame in frames}
    assert "stranger" not in {frame["object"] for frame in frames}


def test_a_child_whose_id_the_filter_did_not_expect_gets_its_stacks(guest):
    """ktr is stopped meanwhile, or it might learn of the jump from another task's birth."""
    build(guest.folder, "errands", "-pthread")
    (guest / "jump").write_text("""
        next=/proc/sys/kernel/ns_last_pid; old=$(<$next) most=$(</proc/sys/kernel/pid_max)
        echo $PPID >recorder; kill -STOP $PPID
        while grep -qv '^[0-9]* (.*) T' /proc/$PPID/task/*/stat; do sleep 0.05; done
        echo $(((old + most * 3 / 4) % most)) >$next
        ./errands make /run/born await go nap; echo $old >$next""")
    guest.sh("""mkfifo /run/born
        (read </run/born; rm /run/born; kill -CONT $(<recorder)
         until ktr report -e ktr:gap 2>&1 | grep -q joined; do sleep 0.1; done; touch go) &
        ktr record --offcpu bash jump""")
    trace = guest / "trace.ktr"
    found = tables(trace, "--offcpu")["stacks"]
    assert any((row["function"], row["state"]) == ("nap", "S") for row in found)
    assert {event["fields"]["cause"] for event in events(trace, "-e", "ktr:gap")} == {"joined"}


@pytest.mark.kernels("6.1", "6.12")
def test_a_hung_process_shows_where_and_for_how_long(guest):
    guest.sh(AWAIT + f"""mkfifo /run/lines
        {DISTURBED} hang </run/lines & pid=$!
        exec 4>/run/lines
        await '[[ $(cat /proc/$pid/task/*/syscall | grep -cE "^(0|34) ") == 2 ]]'
        ktr record -P $pid -d 200ms
        status=$?; exec 4>&-; wait; rm /run/lines; exit $status""")
    trace = guest / "trace.ktr"
    rows = {row["function"]: row for row in tables(trace, "--offcpu")["stacks"]}
    assert set(rows) == {"await_line", "hang_in_thread"}
    calls = ";".join(rows["await_line"]["stack"])
    assert calls.startswith("_start;") and ";main;" in calls and "pipe_read" in calls
    assert calls.count("descend;") == 100 and "descend;long_wait;await_line;" in calls
    for row in rows.values():
        assert (row["state"], row["total_ns"]) == ("S", info(trace)["duration_ns"])


def test_two_unwinders_and_an_isolated_cpu(kernel):
    """That CPU has the profile's timer only once the command has come to it."""
    with Guest(kernel, cpus=10, kernel_args="isolcpus=9") as guest:
        (guest / "work").write_text("""
            has_timer() { sed -n '/^cpu: 9/,$p' /proc/timer_list | grep -q perf_swevent_hrtimer; }
            taskset -c 0 known pingpong 200 & taskset -c 8 known pingpong 200; wait
            has_timer && exit 1
            taskset -p -c 9 $$
            until has_timer; do :; done""")
        done = guest.sh("ktr record --offcpu --dry-run;"
                        " ktr record --offcpu --profile=49 --stack-size 4K -b 16M bash work")
        trace = guest / "trace.ktr"
        assert "unwind   CPUs 0-9, by 2 threads on 0-8\n" in done.out
        switches = Counter(event["pid"] for event in events(trace, "-e", "sched_switch")
                           if event["fields"]["prev_comm"].startswith(("ping", "pong")))
        taken = [stack for stack in stacks(trace)
                 if stack["event"] == "ktr:stack" and stack["pid"] in switches]
        assert len(switches) == 4 and not info(trace)["lost"]
        for pid, count in switches.items():
            # Its first switches come before it has its name, and its last after its memory is gone.
            calls = [[frame["name"] for frame in stack["frames"]]
                     for stack in taken if stack["pid"] == pid]
            assert len(calls) >= count and sum("ping_pong" in names for names in calls) >= 199
