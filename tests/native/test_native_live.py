"""`ktr top` in a real terminal and off one, and `ktr stat`, on processes that the test starts."""
import csv
import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.native import wait_until
from support.tmux import Terminal
from support.tools import KTR, WORKLOADS, ktr, run

GETPPID = "syscalls:sys_enter_getppid"
KNOWN = WORKLOADS / "known"
pytestmark = pytest.mark.usefixtures("verdicts")


def stat(*words, **options):
    out = ktr("stat", "--format", "csv", *words, **options).out
    return {row["name"]: row for row in csv.DictReader(out.splitlines())}


def test_stat_agrees_with_perf_stat():
    names, command = [GETPPID, "page-faults"], [KNOWN, "mmaplock", 200]
    ours = stat("-e", ",".join(names), *command)
    theirs = run("perf", "stat", "-x,", "-e", "page-faults", *command).err
    assert int(ours["page-faults"]["count"]) == pytest.approx(
        int(re.search(r"(?m)^(\d+),", theirs)[1]), abs=20)
    assert ours[GETPPID]["count"] == "0"


def test_stat_counts_threads_and_children_and_passes_the_status_on():
    rows = stat("-e", f"{GETPPID},task-clock,cs", "sh", "-c",
                f"{KNOWN} syscalls 1000; {KNOWN} naps 1; {KNOWN} burn 2; exit 7", status=7)
    assert rows[GETPPID]["count"] in ("2000", "2001")  # the shell may ask once
    assert int(rows["context-switches"]["count"]) >= 3
    assert int(rows["task-clock"]["count"]) >= 190_000_000


def test_stat_says_that_an_event_from_elsewhere_may_be_too_low():
    rows = stat("-e", f"signal:signal_generate,{GETPPID}", KNOWN, "syscalls", 5)
    assert [rows[name]["state"] for name in ("signal:signal_generate", GETPPID)] == [
        "partial", "counted"]


def test_stat_of_a_running_process_ends_with_it():
    with subprocess.Popen(["sh", "-c", f"echo; read go; {KNOWN} syscalls 50"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        counter = subprocess.Popen([KTR, "stat", "-e", GETPPID, "-P", str(target.pid)],
                                   stdout=subprocess.PIPE, text=True)
        waits_in = Path(f"/proc/{counter.pid}/wchan")
        while counter.poll() is None and "poll" not in waits_in.read_text():
            time.sleep(0.01)
        target.communicate(b"\n")
    assert re.search(rf"{GETPPID} +100 ", counter.communicate(timeout=60)[0])


def test_stat_says_of_each_counter_whether_the_machine_has_it():
    lacks_cycles = "not supported" in run("perf", "stat", "-e", "cycles", "true").err
    shown = ktr("stat", "true").out
    assert bool(re.search(r"cycles .* not on this machine", shown)) == lacks_cycles
    assert re.search(r"task-clock .* CPUs", shown)


def test_top_counts_each_call_in_exactly_one_period():
    out = ktr("top", "--syscalls", "--interval", "100ms", "--format", "json", KNOWN, "naps", 6).out
    periods = [json.loads(line) for line in out.splitlines()]
    naps = [row for period in periods for row in period["tables"]["syscalls"]
            if row["name"] == "clock_nanosleep"]
    assert len(periods) >= 6 and sum(row["count"] for row in naps) == 18
    assert sum(row["total_ns"] for row in naps) >= 600_000_000


def test_top_divides_each_period_among_the_states_of_a_thread():
    out = ktr("top", "--sched", "--offcpu", "--interval", "100ms", "--format", "json",
              KNOWN, "naps", 6).out
    periods = [json.loads(line) for line in out.splitlines()]
    times = [sum(row["run_ns"] for row in period["tables"].get("tasks", []))
             + sum(row["blocked_ns"] + row["runqueue_ns"]
                   for row in period["tables"].get("offcpu_tasks", [])) for period in periods]
    # The thread starts and ends within a period, and some kernels leave a switch out.
    assert max(times) == 100_000_000


def test_top_records_what_a_span_needs(verdicts):
    if not verdicts["uprobes"]:
        pytest.skip("this machine's kernel has no uprobes")
    out = ktr("top", "--hist", f"call:{KNOWN}:nap_long", "--format", "json", KNOWN, "naps", 2).out
    assert sum(row["count"] for line in out.splitlines()
               for row in json.loads(line)["tables"]["spans"]) == 2


def test_top_off_a_terminal_prints_plain_tables():
    out = ktr("top", "--interval", "100ms", KNOWN, "burn", 3).out
    assert len(re.findall(r"(?m)^known, [\d.]+ s to [\d.]+ s: \d+ events?$", out)) >= 3
    assert "burn_major" in out and "\x1b" not in out


def test_top_pauses_sorts_opens_callers_and_follows_a_resize(tmp_path):
    with Terminal(tmp_path, f"{KTR} top {KNOWN} burn 600", 110, 20) as terminal:
        while True:
            terminal.until(lambda lines: "ktr top" in lines[0] and "burn_major" in lines[3])
            terminal.press("p")
            paused = terminal.until("PAUSED")
            if "burn_major" in paused[3]:
                break
            terminal.press("p")
        assert "SELF*" in paused[2]

        terminal.press("Enter")
        terminal.until(lambda lines: "Callers of burn_major" in lines[1]
                       and re.search(r"100.0% +main", lines[3]))
        terminal.press("Tab")
        terminal.until("Callees of burn_major")
        terminal.press("BSpace", "Right", "Right")
        terminal.until(lambda lines: "TOTAL*" in lines[2] and "FUNCTION" in lines[2]
                       and any(" main " in line for line in lines[3:8]))
        terminal.press("r")
        terminal.until(lambda lines: "TOTAL^" in lines[2] and " main " not in lines[3])

        terminal.press("/", "burn_maj", "Enter")
        terminal.until(lambda lines: "/burn_maj" in lines[1] and "burn_major" in lines[3]
                       and not lines[4])
        terminal.press("i")
        terminal.until(lambda lines: any(re.match("name +burn_major", line) for line in lines))
        terminal.press("BSpace", "BSpace")
        terminal.until(lambda lines: "/" not in lines[1] and "TOTAL^" in lines[2])

        terminal.resize(60, 9)
        terminal.until(lambda lines: lines[0] == paused[0] and "q quit" in "".join(lines[8:9]))
        terminal.resize(120, 40)
        terminal.until(lambda lines: len(lines) == 40 and "q quit" in lines[39])

        terminal.press("p")
        terminal.until(lambda lines: "ktr top" in lines[0] and lines[0][8:] != paused[0][8:])
        terminal.press("q")
        assert "CPU time by function" in "\n".join(terminal.until("exited 0"))
        assert terminal.state("alternate_on") == "0"


def test_top_holds_the_commands_output_until_ctrl_c(tmp_path):
    command = "sh -c 'echo held $((6 * 7)); : >said; exec sleep 600'"
    with Terminal(tmp_path, f"trap : INT; {KTR} top --syscalls {command}", 120, 50) as terminal:
        wait_until((tmp_path / "said").exists)
        assert "held 42" not in "\n".join(terminal.until(" s to "))
        terminal.press("C-c")
        assert "held 42" in terminal.until("exited 0")


def test_the_terminal_is_given_back_if_top_is_killed(tmp_path):
    command = "sh -c 'echo $PPID $$ >part; mv part pids; exec sleep 600'"
    with Terminal(tmp_path, f"{KTR} top {command}") as terminal:
        terminal.until(" s to ")
        assert terminal.state("alternate_on") == "1"
        wait_until((tmp_path / "pids").exists)
        for pid in (tmp_path / "pids").read_text().split():
            os.kill(int(pid), signal.SIGKILL)
        terminal.until(lambda lines: terminal.state("alternate_on") == "0")
        assert terminal.state("cursor_flag") == "1"


@pytest.mark.parametrize("words", [["stat"], ["record", "--when", "syscall > 1m"]])
def test_a_closed_pipe_does_not_hide_the_commands_status(words, tmp_path):
    ours, theirs = os.pipe()
    os.close(ours)
    done = subprocess.run([KTR, *words, "sh", "-c", "exit 7"], stdout=theirs, cwd=tmp_path,
                          timeout=60)
    os.close(theirs)
    assert done.returncode == 7


def test_stream_takes_an_analysis_for_what_to_show():
    out = ktr("stream", "--syscalls", "--format", "json", KNOWN, "syscalls", 5).out
    enters = [line for line in map(json.loads, out.splitlines())
              if line["event"] == "raw_syscalls:sys_enter"]
    assert Counter(line["fields"]["id"] for line in enters).most_common(1)[0][1] == 10


def test_hostile_names_stay_text(tmp_path):
    """The program's name is also its task's, its object's and the subject of the tables."""
    program, function = "a\nb\x1b]2;t\x07\udcff", "f_\r\x1b]2;t\x07\x1b[2J"
    shown = [r"a\nb\x1b]2;t\x07\xff", r"f_\x0d\x1b]2;t\x07\x1b[2J"]
    run("objcopy", "--redefine-sym", f"burn_major={function}", KNOWN, tmp_path / program)
    top = ["top", "--profile", "--sched", tmp_path / program, "burn", 2]

    text = ktr(*top).out + ktr("stat", tmp_path / program, "burn", 1).out
    assert all(name in text for name in shown) and not re.search("[\0-\t\v-\x1f\ufffd]", text)

    periods = map(json.loads, ktr(top[0], "--format", "json", *top[1:]).out.splitlines())
    assert (function, program[:-1] + "\ufffd") in {
        (row["name"], row["object"]) for period in periods for row in period["tables"]["profile"]}

    with Terminal(tmp_path, f"{KTR} top ./a?b* burn 600", 140) as terminal:
        terminal.until(lambda lines: shown[0] in lines[0] and shown[1] in "".join(lines))
        assert terminal.state("pane_title") != "t"
        terminal.press("q")
        terminal.until("exited 0")
