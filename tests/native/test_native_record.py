"""On this machine's own kernel: only tracepoints, and only of processes that the test starts."""
import os
import pty
import signal
import subprocess
import time

from support.native import await_the_end_of_tracing, wait_until
from support.tools import KTR, WORKLOADS, events, info, ktr, run

GETPPID = "syscalls:sys_enter_getppid"
WAITER = WORKLOADS / "record/waiter"
KNOWN = WORKLOADS / "known"


def test_exact_count(trace):
    ktr("record", "-o", trace, "-e", GETPPID, KNOWN, "syscalls", 100000)
    about = info(trace)
    assert (about["event_counts"], about["lost"], about["complete"]) == ({GETPPID: 200000}, 0, True)


def test_with_a_tiny_buffer_each_event_is_saved_or_counted(trace):
    ktr("record", "-o", trace, "-b", 8, "-e", GETPPID, KNOWN, "syscalls", 300000)
    about = info(trace)
    assert about["events"] + about["lost"] == 600000


def test_a_short_recording_is_small_and_names_its_command(trace):
    ktr("record", "-o", trace, "-e", "sched:sched_process_exit", "false", status=1)
    assert [e["comm"] for e in events(trace)] == ["false"]
    assert trace.stat().st_size < 100_000


def test_a_recording_ends_with_its_command_although_ktr_is_held_up(trace, tmp_path):
    script = f"{KNOWN} syscalls 200000; sleep 0.7; : >{tmp_path}/done"
    with subprocess.Popen([KTR, "record", "-o", "-", "-e", "raw_syscalls", "sh", "-c", script],
                          stdout=subprocess.PIPE) as recorder:
        wait_until((tmp_path / "done").exists)
        await_the_end_of_tracing(recorder)
        first_read = time.monotonic_ns()
        trace.write_bytes(recorder.stdout.read())
    assert events(trace, "--comm", "sh")[-1]["ts_ns"] <= info(trace)["end_ns"] <= first_read


def test_a_command_that_is_killed_gives_its_signal(trace):
    ktr("record", "-o", trace, "-e", GETPPID, "sh", "-c", "kill -USR1 $$",
        status=128 + signal.SIGUSR1)


def test_function_tracing_works_or_says_why_not(verdicts):
    done = ktr("record", "--dry-run", "-p", "function", "true", status=None)
    assert (done.status == 0) == verdicts["function"]
    assert done.status == 0 or "lockdown" in done.err or "CONFIG_" in done.err


def test_a_terminal_gets_a_status_line_and_ctrl_c_ends_all(trace):
    outer, inner = pty.openpty()
    words = ["setsid", "-wc", KTR, "record", "-o", trace, "-e", GETPPID, "sleep", "1000"]
    with subprocess.Popen(words, stdin=inner, stdout=inner, stderr=inner) as recorder:
        shown = b""
        while b"events" not in shown:
            shown += os.read(outer, 1000)
        os.write(outer, b"\x03")
        assert recorder.wait(60) == 0
    os.close(outer)
    os.close(inner)
    assert b"recording: " in shown and b"0 lost" in shown
    assert info(trace)["complete"]


def test_a_running_process(trace):
    with subprocess.Popen([WAITER, "1000"], cwd=trace.parent) as target:
        try:
            wait_until((trace.parent / "ready").exists)
            recorder = subprocess.Popen([KTR, "record", "-o", trace, "-e", GETPPID,
                                         "-P", str(target.pid)], stderr=subprocess.PIPE, text=True)
            while recorder.poll() is None and not trace.exists():
                time.sleep(0.01)
        finally:
            (trace.parent / "go").touch()
    if "pid namespace" in recorder.communicate(timeout=60)[1]:
        assert recorder.returncode == 1 and not trace.exists()
    else:
        assert info(trace)["event_counts"] == {GETPPID: 4000}


def test_a_child_that_ktr_has_from_before_its_exec_is_not_its_own(trace):
    script = f"""cd {trace.parent}; mkfifo begun go
                 (: >begun; : <go; exec {KNOWN} syscalls 10) >/dev/null 2>&1 &
                 echo $!; : <begun
                 exec {KTR} record -o {trace} -e {GETPPID} -P $! -- \\
                     sh -c ": >go; while grep -qv ') Z' /proc/$!/stat; do sleep 0.05; done" """
    done = run("sh", "-c", script, status=None)
    if done.status:
        assert "pid namespace" in done.err
        os.kill(int(done.out), signal.SIGKILL)
        return
    assert info(trace)["event_counts"] == {GETPPID: 20}
    assert int(done.out) not in info(trace)["overhead"]["own_pids"]


def test_a_file_size_limit_is_an_error_and_not_a_crash(trace):
    done = run("prlimit", "--fsize=60000", KTR, "record", "-o", trace, "-e", GETPPID,
               KNOWN, "syscalls", 1000000, status=1)
    assert "File too large" in done.err
    assert not info(trace, status=3)["complete"]
