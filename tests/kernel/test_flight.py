"""The flight recorder. A machine that is held up can make any call a slow one."""
import json
import re

import pytest

from support import ktr_reader
from support.state import AWAIT, unchanged
from support.tools import WORKLOADS, events, info, ktr, listing, tables

STALLS = WORKLOADS / "record/stalls"
MS = 1_000_000
LSEEK = "syscalls:sys_enter_lseek"


def saved(guest):
    return sorted(path.name for path in guest.folder.glob("trace*"))


def call_numbers(trace):
    return [event["fields"]["offset"] for event in events(trace, "-e", LSEEK)]


def is_a_run(numbers):
    return numbers == list(range(numbers[0], numbers[-1] + 1))


@pytest.mark.kernels("6.1")
def test_exactly_the_slow_calls_among_thousands(guest):
    planted = {100: 1100, 1500: 1300, 2900: 1200}
    with unchanged(guest):
        done = guest.sh(f"""
            cp {STALLS} server
            ktr record --offcpu --when 'call:handle_request > 1s' ./server 3000 \\
                {" ".join(f"{number}:{ms}" for number, ms in planted.items())} && rm server""")
    count = len(saved(guest))
    assert saved(guest) == [f"trace-{number + 1}.ktr" for number in range(count)]
    assert len(re.findall(r"(?m)^incident \d at [\d.]+: handle_request took [\d.]+ s in "
                          r"server-\d+; saved to trace-\d.ktr$", done.out)) == count
    assert re.search(r"All spans of call:handle_request\nCOUNT.*\n3,000 ", done.out)
    assert sum(int(count.replace(",", "")) for count in
               re.findall(r"(?m)^ *[\d.]+ \w?s +[\d.]+ \w?s +([\d,]+)", done.out)) == 3000
    assert f"{count} incidents, {count} kept" in done.err
    for name in saved(guest):
        about = info(guest / name)
        incident = about["incident"]
        assert (about["complete"], about["lost"]) == (True, 0)
        assert incident["span"] == "call:handle_request" and incident["duration_ns"] > 1000 * MS
        assert 0 <= incident["start_ns"] - about["start_ns"] <= 1000 * MS
        at = {event["ts_ns"]: event for event in events(guest / name, "-e", "handle_request*")}
        call, end = at[incident["start_ns"]], at[incident["start_ns"] + incident["duration_ns"]]
        assert (call["pid"], call["comm"]) == (incident["pid"], "server")
        assert end["event"].endswith("_ret")
        if not (ms := planted.pop(call["fields"]["number"], None)):
            continue
        assert incident["duration_ns"] >= ms * MS
        sleep = tables(guest / name, "--offcpu")["stacks"][0]
        assert sleep["max_ns"] >= ms * MS // 2  # its timer starts before it leaves the CPU
        assert {"main", "handle_request", "wait_for_backend", "do_nanosleep"} <= set(sleep["stack"])
        why = json.loads(ktr("why", guest / name, "--format", "json").out)["tables"]
        assert [row["span_ns"] for row in why["span"]] == [incident["duration_ns"]]
        assert max(row["duration_ns"] for row in why["causes"] if row["cause"] == "blocked") \
            >= sleep["max_ns"]
    assert not planted


@pytest.mark.kernels("6.12")
def test_the_worst_are_kept_and_an_earlier_run_is_left_alone(guest):
    done = guest.sh(f"""
        echo precious >trace-1.ktr
        ktr record -e {LSEEK} --when 'sys_enter_clock_nanoslep..x > 1s' true 2>misspelt
        ktr record --when 'sys_enter_clock_nanosleep..sys_exit_clock_nanosleep > 0' --keep 2 \\
            -e {LSEEK} {STALLS} 10 1:300 3:2000 5:1200 7:10 8:10 9:10""")
    assert "sys_enter_clock_nanosleep" in (guest / "misspelt").read_text()
    assert (guest / "trace-1.ktr").read_text() == "precious\n"
    lengths = sorted(info(guest / name)["incident"]["duration_ns"] for name in saved(guest)[1:])
    assert len(lengths) == 2 and lengths[1] >= 2000 * MS and lengths[0] >= 1200 * MS
    assert "not among the worst 2" in done.out and "6 incidents, 2 kept" in done.err


@pytest.mark.kernels("6.12")
def test_waiting_for_samples_or_stacks_that_are_not_taken_is_refused(guest):
    probe = "--uprobe $(command -v known):add"
    for flags in ("--when ktr:sample --offcpu", f"--when ktr:sample --offcpu {probe}",
                  f"--when ktr:stack --profile {probe}"):
        assert f"matches '{flags.split()[1]}'" in guest.sh(f"ktr record {flags} true", 1).err


@pytest.mark.kernels("6.12")
def test_an_event_with_a_filter_and_in_another_format(guest):
    done = guest.sh(f"""ktr record -e {LSEEK} -f 'offset == 7 || offset == 900' \\
        --when sys_enter_lseek -o trace.dat sh -c '{STALLS} 1000; exit 5'""", status=5)
    assert saved(guest) == ["trace-1.dat", "trace-2.dat"] and done.out.count("\n") == 2
    for name, number in zip(saved(guest), (7, 900)):
        incident = info(guest / name)["incident"]
        assert (incident["span"], incident["duration_ns"]) == (LSEEK, 0)
        assert [e["fields"]["offset"] for e in events(guest / name)
                if e["ts_ns"] == incident["start_ns"]] == [number]


@pytest.mark.kernels("6.12")
def test_a_function_that_the_program_lacks_is_the_kernels(guest):
    guest.sh(f"""ktr record -e {LSEEK} --when 'call:hrtimer_nanosleep > 50ms' {STALLS} 9 4:50
        ! ktr record --uprobe {STALLS}:main --when 'call:mian > 1s' {STALLS} 0 2>misspelt""")
    assert saved(guest) == ["trace-1.ktr"]
    assert tables(guest / "trace-1.ktr", "--functions")["functions"][0]["max_ns"] >= 50 * MS
    assert "no probe times a function called 'mian'" in (guest / "misspelt").read_text()


@pytest.mark.kernels("6.12")
def test_the_last_moments_on_a_signal_and_at_the_end(guest):
    with unchanged(guest):
        guest.sh(f"""{AWAIT}
            ktr record -e {LSEEK} --last 500ms {STALLS} 0 2>log &
            await 'grep -q "kill -USR2 $! " log'
            await 'grep -qs nanosleep /proc/$(pgrep -P $! -x stalls)/wchan'
            sleep 0.6; ls trace* 2>/dev/null && exit 1
            kill -USR2 $!; await '[[ -e trace-1.ktr ]]'
            sleep 0.6; kill $!; wait $!""")
    assert saved(guest) == ["trace-1.ktr", "trace.ktr"]
    first, second = (call_numbers(guest / name) for name in saved(guest))
    assert is_a_run(first) and is_a_run(second) and 0 < first[0] and first[-1] < second[0]
    for name in saved(guest):
        about = info(guest / name)
        assert (about["duration_ns"], about["complete"], about["lost"]) == (500 * MS, True, 0)
        assert {event["comm"] for event in events(guest / name)} == {"stalls"}
        assert len(ktr_reader.read((guest / name).read_bytes()).records) == about["events"]


@pytest.mark.kernels("6.12")
def test_a_running_process_that_is_kept_from_its_cpu(guest):
    guest.sh(f"""{AWAIT}
        taskset -c 1 {STALLS} 0 & victim=$!
        await '[[ $(</proc/$victim/comm) == stalls ]]'
        taskset -c 0 ktr record --sched --when 'runqueue > 300ms' --keep 1 -P $victim >log 2>&1 &
        await 'grep -q waiting log'
        taskset -c 1 chrt -f 50 known burn 8
        await 'grep -q "saved to" log'
        kill $victim; wait $!""")
    [name] = saved(guest)
    assert re.search(r"stalls-\d+ .*waiting for CPU 1", ktr("why", guest / name).out, re.S)


@pytest.mark.kernels("6.12")
def test_a_size_keeps_the_newest_events(guest):
    guest.sh(f"ktr record -e {LSEEK} -b 32M --last 64K -o - {STALLS} 150000 >trace.ktr")
    numbers = call_numbers(guest / "trace.ktr")
    assert is_a_run(numbers) and numbers[0] > 0 and numbers[-1] == 149999
    assert (guest / "trace.ktr").stat().st_size < 100_000


@pytest.mark.kernels("6.12")
def test_a_window_names_locks_and_threads_from_long_before_it(guest):
    guest.sh(f"""{AWAIT}
        ktr record --locks --sched --last 1s sh -c 'known mutex 99999 & echo $! >pid; wait' &
        await '[[ -s pid ]] && tasks=(/proc/$(<pid)/task/*) && [[ ${{tasks[3]}} ]]'
        sleep 1.5; kill $!; wait $!; status=$?
        kill $(<pid); exit $status""")
    trace = guest / "trace.ktr"
    assert not [line for line in listing(trace) if line.get("comm") == "<...>"]
    assert "ktr:comm" not in info(trace)["event_counts"]
    found = tables(trace, "--locks", "--sched")
    assert ("ledger_lock", "update_ledger") in [(row["name"], row["caller"])
                                                for row in found["locks"]]
    assert len([row for row in found["tasks"] if row["comm"] == "known" and row["switches"]]) >= 1


@pytest.mark.kernels("6.12")
def test_a_full_disk_costs_one_file_and_not_the_watch(guest):
    done = guest.sh(f"""{AWAIT}
        mkdir small && mount -t tmpfs -o size=256k tmpfs small
        cat /dev/zero >small/ballast 2>/dev/null
        ktr record -e {LSEEK} --when sys_enter_getpgid -o missing/trace.ktr true && exit 9
        export TMPDIR=small
        ktr record -e {LSEEK} --when ftrace:print -o small/trace.ktr -a >log 2>&1 &
        await 'grep -q waiting log'
        mark() {{ echo "$1" | tee /sys/kernel/tracing/instances/*/trace_marker >/dev/null; }}
        mark first; await 'grep -q "not saved" log'
        rm small/ballast
        mark second; await 'grep -q "saved to" log'
        kill $!; wait $!; status=$?
        cp small/* .; umount small; exit $status""", status=1)
    assert "cannot write missing/trace.ktr" in done.err
    log = (guest / "log").read_text()
    assert "No space left" in log and "1 file could not be saved" in log
    [name] = saved(guest)
    assert "second" in ktr("report", guest / name, "-e", "ftrace:print").out


@pytest.mark.kernels("6.12")
def test_a_fields_value_in_one_program_of_the_machine(guest):
    done = guest.sh(f"""
        cp {STALLS} server
        ktr record -a --comm server --when '{LSEEK}.offset >= 7' --keep 1 -e {LSEEK} \\
            sh -c '{STALLS} 20; ./server 10' && rm server""")
    assert sorted(re.findall(r"sys_enter_lseek.offset was (\d+) in (\w+)", done.out)) == \
        [(str(number), "server") for number in (7, 8, 9)]
    [kept] = saved(guest)
    at = info(guest / kept)["incident"]["start_ns"]
    assert [event["fields"]["offset"] for event in events(guest / kept, "-e", LSEEK)
            if event["ts_ns"] == at] == [9]


@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("who", ["-a -P $sleeper", "--why --profile=1 -P $sleeper"])
def test_other_tasks_spans_are_no_incidents(guest, who):
    done = guest.sh(AWAIT + f"""
        mkfifo /tmp/go; (while read -r; do :; done) </tmp/go & sleeper=$!
        exec 5>/tmp/go
        ktr record {who} --when 'wakeup > 0' --keep 1 --sched 2>/tmp/said 5>&- & recorder=$!
        await 'grep -q USR2 /tmp/said && grep -q "^State:.S" /proc/$sleeper/status'
        exec 5>&-; wait $sleeper; kill $recorder; wait
        rm /tmp/go /tmp/said; echo "was $sleeper" """)
    assert set(re.findall(r" in bash-(\d+);", done.out)) == {done.out.split()[-1]}
    assert done.out.count("incident ") == done.out.count(" in bash-")
