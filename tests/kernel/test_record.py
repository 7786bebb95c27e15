"""What `ktr record` records, and of whom."""
import re
from collections import Counter

import pytest

from support.guest import Guest
from support.state import AWAIT, TRACEFS, unchanged
from support.tools import WORKLOADS, events, info, ktr, listing, run

WAITER = WORKLOADS / "record/waiter"
GETPPID = "syscalls:sys_enter_getppid"


def counts(trace):
    return info(trace)["event_counts"]


@pytest.mark.short_suite
def test_every_event_of_the_command_and_no_other(guest):
    with unchanged(guest):
        done = guest.sh(f"""
            known noise 20 &
            ktr record -e {GETPPID} known syscalls 3000
            status=$?; kill $!; exit $status""")
    trace = guest / "trace.ktr"
    about = info(trace)
    assert (about["event_counts"], about["lost"]) == ({GETPPID: 6000}, 0)
    assert (about["complete"], about["clock"], about["cpus"]) == (True, "mono", 2)
    assert sorted(Counter((e["pid"], e["comm"]) for e in events(trace)).values()) == [3000, 3000]
    assert {e["comm"] for e in events(trace)} == {"known"}
    assert "6,000 events" in done.err and "Next: ktr report" in done.err
    assert trace.stat().st_size < 100_000


@pytest.mark.short_suite
def test_tracing_starts_at_the_exec(guest):
    guest.sh("ktr record -e sched_process_exec,sched_switch -e sys_exit_write,sys_exit_read "
             "-e sys_enter_execve /bin/true")
    seen = events(guest / "trace.ktr")
    first = next(e for e in seen if e["event"] != "sched:sched_switch")
    assert (first["event"], first["comm"]) == ("sched:sched_process_exec", "true")
    assert not {"syscalls:sys_exit_write", "syscalls:sys_enter_execve"} & {e["event"] for e in seen}


@pytest.mark.kernels("6.12")
def test_globs_exclusions_and_filters(guest):
    done = guest.sh("""ktr record -e 'sys_enter_w*,sys_exit_write' -f 'fd == 1 && count == 7' \\
        -e task -v -e 'task/task_*' -e sys_exit_write dd if=/dev/zero bs=7 count=11 >/dev/null""")
    assert counts(guest / "trace.ktr") == {"syscalls:sys_enter_write": 11}
    assert "does not fit" in done.err and "recorded whole" in done.err


def test_triggers_and_stacks_keep_to_the_command(guest):
    guest.sh(f"""
        known noise 20 &
        ktr record -o trigger.ktr -e {GETPPID} -R stacktrace sh -c 'sleep 0.5; known syscalls 4'
        kill $!
        ktr record -o each.ktr -T -e {GETPPID} known syscalls 4""")
    for name, calls in ("trigger.ktr", 9), ("each.ktr", 8):  # sh calls getppid once itself
        found = counts(guest / name)
        assert found[GETPPID] == found["ftrace:kernel_stack"] == calls
        assert ktr("report", guest / name).out.count("=> do_syscall_64") == calls
    assert len(counts(guest / "trigger.ktr")) == 2
    assert ktr("report", guest / "each.ktr").out.count("=> syscall_storm (known)") == 8


@pytest.mark.short_suite
def test_a_process_with_its_threads_and_children(guest):
    guest.sh(AWAIT + f"""
        {WAITER} 25 & target=$!
        await '[[ -e ready ]]'
        ktr record -P $target -e {GETPPID} & recorder=$!
        await '[[ -e trace.ktr ]]'
        known syscalls 10
        : >go
        wait $recorder""")
    seen = events(guest / "trace.ktr")
    assert list(Counter(e["pid"] for e in seen).values()) == [25] * 4
    assert {e["comm"] for e in seen} == {"waiter"}


@pytest.mark.short_suite
def test_the_whole_machine_without_ktr_itself(guest):
    guest.sh(AWAIT + f"""
        ktr record -a -e {GETPPID},sys_enter_read,sched_switch & recorder=$!
        await '[[ -e trace.ktr ]]'
        known syscalls 10
        sleep 1
        kill -INT $recorder; wait $recorder""")
    trace = guest / "trace.ktr"
    assert sum(e["comm"] == "known" for e in events(trace, "-e", GETPPID)) == 20
    assert "ktr" not in {e["comm"] for e in events(trace, "-e", "sys_enter_read")}
    assert "ktr" in {e["comm"] for e in events(trace, "-e", "sched_switch")}
    assert "<...>" not in {e["comm"] for e in events(trace)}


@pytest.mark.kernels("6.12")
def test_chosen_cpus_and_clock(guest):
    work = "sh -c 'taskset -c 0 known syscalls 3; taskset -c 1 known syscalls 50'"
    guest.sh(f"""ktr record -o list.ktr --cpus 1 -C counter -e {GETPPID} -F -c taskset -c 0 {work}
                 ktr record -o mask.ktr -M 1 -e {GETPPID} taskset -c 1 {work}""")
    assert [e["cpu"] for e in events(guest / "list.ktr")] == [1] * 100
    assert [e["cpu"] for e in events(guest / "mask.ktr")] == [0] * 6
    assert info(guest / "list.ktr")["clock"] == "counter"


@pytest.mark.short_suite
def test_losses_add_up(guest):
    done = guest.sh(AWAIT + f"""
        ktr record -b 9 -e {GETPPID} {WAITER} 5000 & recorder=$!
        await '[[ -e ready ]]'
        read -r size <{TRACEFS}/instances/ktr_*/buffer_size_kb; echo $size
        child=$(pgrep -P $recorder -x waiter)
        kill -STOP $recorder
        : >go
        await "grep -q zombie /proc/$child/status"
        kill -CONT $recorder; wait $recorder""")
    trace = guest / "trace.ktr"
    about = info(trace)
    assert about["lost"] > 10000 and about["events"] + about["lost"] == 20000
    assert sum(line.get("lost", 0) for line in listing(trace)) == about["lost"]
    assert f"lost {about['lost']:,} events" in done.err and "-b" in done.err
    assert f"{int(done.out)}.0 KiB per CPU" in ktr("info", trace).out.replace(".00 ", ".0 ")
    ktr("report", trace, "--strict", status=3)


def test_losses_add_up_while_reading(guest):
    guest.sh(f"ktr record -b 8 -e {GETPPID} chrt -f 1 known syscalls 100000")
    about = info(guest / "trace.ktr")
    assert about["lost"] and about["events"] + about["lost"] == 200000


@pytest.mark.kernels("6.1")
def test_the_output_file(guest):
    done = guest.sh(f"""
        echo old >/tmp/$$.ktr
        ktr record -o /tmp/$$.ktr -e no_such_event true; cat /tmp/$$.ktr
        SUDO_UID=1234 SUDO_GID=99 ktr record -o /tmp/$$.ktr -e {GETPPID} --user nobody \\
            sh -c 'id -un; grep -E "^Sig(Blk|Ign)" /proc/self/status; exit 7'
        echo $?; cat /tmp/$$.ktr.old; stat -c '%a %u %g' /tmp/$$.ktr; rm /tmp/$$.ktr*""")
    assert done.out.split() == ["old", "nobody", "SigBlk:", "0" * 16, "SigIgn:", "0" * 16,
                                "7", "old", "600", "1234", "99"]


@pytest.mark.kernels("6.1")
def test_to_a_pipe_and_to_trace_dat(guest):
    done = guest.sh(f"""ktr record -o - -e {GETPPID} known syscalls 20 | cat >piped.ktr
                        ktr record -o trace.dat -e {GETPPID} known syscalls 30 >/dev/null""")
    assert "known syscalls 20" in done.err and not done.out
    assert counts(guest / "piped.ktr") == {GETPPID: 40}
    assert run("trace-cmd", "report", guest / "trace.dat").out.count("sys_enter_getppid:") == 60
    assert sorted(path.name for path in guest.folder.iterdir()) == ["piped.ktr", "trace.dat"]


@pytest.mark.kernels("6.1")
def test_a_time_limit_ends_the_command(guest):
    guest.sh("ktr record -d 300ms -e sched_switch sleep 1000 && ! pgrep -fx 'sleep 1000'")
    assert info(guest / "trace.ktr")["duration_ns"] >= 300_000_000


@pytest.mark.kernels("6.12")
def test_analyses_bring_their_events(guest):
    with unchanged(guest):
        done = guest.sh("ktr record --irq -e sys_enter_getppid known syscalls 3 && "
                        "ktr record -o default.ktr known naps 1")
    assert "Next: ktr report --irq" in done.err and "default.ktr --summary" in done.err
    assert counts(guest / "trace.ktr")[GETPPID] == 6
    assert re.search(r"Buffer +machine,.*whole machine", ktr("info", guest / "trace.ktr").out)
    assert {"sched:sched_switch", "ktr:stack"} <= set(counts(guest / "default.ktr"))


@pytest.mark.kernels("6.1")
def test_ftrace_takes_the_stacks_where_perf_cannot(guest):
    done = guest.sh("ktr record --offcpu -C local known naps 1")
    assert "ftrace's stacks" in done.err
    assert {"ftrace:kernel_stack", "ftrace:user_stack"} <= set(counts(guest / "trace.ktr"))
    assert "=> do_nanosleep" in ktr("report", guest / "trace.ktr").out


@pytest.mark.short_suite
def test_markers(guest):
    with unchanged(guest):
        guest.sh(f"""ktr record -e print -e {GETPPID} sh -c '
            echo "B|1|work" >{TRACEFS}/trace_marker; known syscalls 1
            echo E >{TRACEFS}/trace_marker'
        """)
    seen = [e["fields"].get("buf", "call").strip() for e in events(guest / "trace.ktr")]
    assert seen[-4:] == ["B|1|work", "call", "call", "E"]


@pytest.mark.short_suite
def test_inside_a_pid_namespace(guest):
    done = guest.sh(f"""
        unshare -pf --mount-proc ktr record -e {GETPPID} known syscalls 40
        unshare -pf --mount-proc ktr record -e {GETPPID} -P 1""", status=1)
    assert Counter(e["comm"] for e in events(guest / "trace.ktr")) == {"known": 80}
    assert "pid namespace" in done.err


@pytest.mark.kernels("6.1")
def test_without_tracefs_mounted(guest):
    done = guest.sh(f"""unshare -m sh -c '
        umount {TRACEFS}
        ktr record -e {GETPPID} -f "common_pid > 0" known syscalls 5 >/dev/null
        ktr record -e {GETPPID} -f "nonsense == 1" true
        grep -c "tracefs\\|debugfs" /proc/mounts'""", status=1)
    assert counts(guest / "trace.ktr") == {GETPPID: 10}
    assert done.out == "0\n" and "Field not found" in done.err


@pytest.mark.kernels("6.1")
def test_hidden_kernel_addresses(guest):
    done = guest.sh(f"""
        read -r before </proc/sys/kernel/kptr_restrict
        echo 2 >/proc/sys/kernel/kptr_restrict
        ktr record -T -e {GETPPID} known syscalls 1
        echo $before >/proc/sys/kernel/kptr_restrict""")
    assert "kptr_restrict" in done.err
    listed = ktr("report", guest / "trace.ktr", "-e", "kernel_stack").out
    frames = [line for line in listed.splitlines() if "=>" in line]
    assert frames and all("ffffffff" in line or "TRAMPOLINE" in line for line in frames)


@pytest.mark.kernels("6.12")
def test_offline_absent_and_hot_plugged_cpus(kernel):
    with Guest(kernel, cpus=4, kernel_args="maxcpus=1 possible_cpus=128") as guest:
        guest.sh(AWAIT + f"""
            cpu() {{ echo $2 >/sys/devices/system/cpu/cpu$1/online; }}
            cpu 3 1
            ktr record -a -e {GETPPID} & recorder=$!
            await '[[ -e trace.ktr ]]'
            taskset -c 3 known syscalls 30
            cpu 2 1
            taskset -c 2 known syscalls 20
            cpu 2 0
            # It would never rest if it polled the CPUs that are not there.
            for _ in 1 2 3; do await '! grep -q "^State:.[^S]" /proc/$recorder/task/*/status'; done
            kill -INT $recorder; wait $recorder""")
        assert Counter(e["cpu"] for e in events(guest / "trace.ktr")) == {3: 60, 2: 40}


@pytest.mark.kernels("6.1")
@pytest.mark.short_suite
def test_start_and_stop(guest):
    with unchanged(guest):
        done = guest.sh(f"""
            ktr start -e {GETPPID} || exit
            ktr start -e sched && exit 9
            known syscalls 10
            ktr reset && ktr stop -o /no/such/folder/trace.ktr
            known syscalls 5
            ktr stop""")
    assert counts(guest / "trace.ktr") == {GETPPID: 30}
    assert "started already" in done.err
    assert "nothing was started" in guest.sh("ktr stop", status=1).err
    assert counts(guest / "trace.ktr") == {GETPPID: 30}


@pytest.mark.kernels("6.1")
def test_a_started_buffer_keeps_the_latest(guest):
    with unchanged(guest):
        guest.sh(f"""ktr start -b 16 -e {GETPPID} known syscalls 4000 && ktr stop &&
                     ktr start -e sched_switch && ktr reset --all""")
    about = info(guest / "trace.ktr")
    assert about["lost"] and about["events"] + about["lost"] == 8000


def test_extract_with_larger_pages_and_a_snapshot(guest):
    guest.sh(f"""
        mkdir {TRACEFS}/instances/mine && cd {TRACEFS}/instances/mine
        [[ -e buffer_subbuf_size_kb ]] && echo 64 >buffer_subbuf_size_kb
        echo {GETPPID} >set_event
        known syscalls 7; echo 1 >snapshot; known syscalls 2000
        echo sys_enter_getuid >set_event""")
    try:
        with unchanged(guest):
            guest.sh("ktr extract -B mine && ktr extract -B mine -s -o snapshot.ktr")
        guest.sh(f"cd {TRACEFS}/instances/mine && : >set_event && : >trace")
        assert "is empty" in guest.sh("ktr extract -B mine", status=1).err
        assert "Did you mean mine" in guest.sh("ktr extract -B mien", status=1).err
    finally:
        guest.sh(f"rmdir {TRACEFS}/instances/mine")
    assert counts(guest / "trace.ktr")[GETPPID] == 4000
    assert counts(guest / "snapshot.ktr") == {GETPPID: 14}


@pytest.mark.kernels("6.12")
def test_lists_agree_with_the_kernel(guest):
    done = guest.sh(f"""
        for what in 'events sched' tracers clocks 'functions loop:lo_*'; do
            ktr list $what >${{what% *}} || exit
        done
        cd {TRACEFS}
        grep ^sched: available_events | xargs; cat available_tracers; tr -d '[]' <trace_clock
        sed -n 's/^\\(lo_.*\\) \\[loop\\]/loop:\\1/p' available_filter_functions | xargs""")
    for name, line in zip(("events", "tracers", "clocks", "functions"), done.out.splitlines()):
        assert line and sorted((guest / name).read_text().split()) == sorted(line.split())


def test_doctor_and_dry_run_change_nothing(guest):
    with unchanged(guest):
        doctor = guest.sh("ktr doctor").out
        plan = guest.sh("ktr record --dry-run -e sched_switch -f 'prev_pid == 1' -b 2M "
                        "-p function_graph --max-graph-depth 2 touch ran").out
    verdicts = [line[18:].split()[0] for line in doctor.splitlines()[2:]]
    assert len(verdicts) > 10 and set(verdicts) == {"yes"}, doctor
    assert "sched:sched_switch, if prev_pid == 1" in plan and "2.00 MiB" in plan
    assert not list(guest.folder.iterdir())
