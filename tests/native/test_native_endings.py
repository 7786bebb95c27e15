"""Recordings beside other recordings, under stray signals, and with readers that are stuck."""
import contextlib
import os
import re
import signal
import subprocess
import termios
import time

import pytest

from support.native import await_the_end_of_tracing, is_tracing, wait_until
from support.tools import KTR, WORKLOADS, events, info, ktr, run, tables

STALLS = WORKLOADS / "record/stalls"
LSEEK = "syscalls:sys_enter_lseek"
ENDLESS = ["-e", LSEEK, "--", STALLS, "0"]
FLOOD = ["-e", LSEEK, "--", STALLS, str(10**10)]


@contextlib.contextmanager
def running(folder, *words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen([KTR, *map(str, words)], cwd=folder, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(20)
                process.kill()


@contextlib.contextmanager
def full_pipe():
    ours, theirs = os.pipe2(os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(theirs, bytes(4096))
    os.set_blocking(theirs, True)
    yield theirs
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("output", ["trace.ktr", "-"])
def test_later_recordings_leave_a_running_one_alone(trace, output):
    with open(trace if output == "-" else os.devnull, "w") as file, \
            running(trace.parent, "record", "-o", output, *ENDLESS, stdout=file) as long:
        wait_until(lambda: trace.exists() and trace.stat().st_size)
        for number in 1, 2:
            said = ktr("record", "-e", LSEEK, STALLS, number, cwd=trace.parent).err
            assert f"Next: ktr report trace-{number}.ktr" in said
            assert info(trace.with_name(f"trace-{number}.ktr"))["events"] == number
    assert long.returncode == 0 and info(trace)["command"].endswith("stalls ...")
    assert len(os.listdir(trace.parent)) == 3


@pytest.mark.parametrize("deed", ["rm trace.ktr", "mv trace.ktr x"])
def test_a_file_that_loses_its_name_is_saved_all_the_same(trace, deed):
    said = ktr("record", "-e", LSEEK, "sh", "-c",
               f"until {deed}; do sleep 0.1; done; exec {STALLS} 7", cwd=trace.parent).err
    assert "made anew" in said and len(events(trace, "--comm", "stalls")) == 7


def test_stray_signals_are_ignored_but_not_by_the_command(trace):
    done = ktr("record", "-e", LSEEK, "-o", trace, "sh", "-c", """
        for name in USR1 USR2 IO PROF VTALRM RTMIN RTMAX; do kill -s $name $PPID; done
        sleep 1; exec grep SigBlk /proc/self/status""")
    assert int(done.out.split()[1], 16) == 0 and info(trace)["duration_ns"] > 10**9


@pytest.mark.parametrize("name", ["QUIT", "ALRM", "XCPU", "PWR"])
def test_other_signals_end_it_in_good_order(trace, name):
    ktr("record", "-e", LSEEK, "-o", trace, "sh", "-c", f"kill -s {name} $PPID; exec sleep 100",
        preexec_fn=lambda: signal.signal(signal.SIGQUIT, signal.SIG_DFL))
    assert info(trace)["complete"]


def test_the_file_holds_arguments_only_if_asked(trace):
    for words, ending in ([], "..."), (["--arguments"], "--password=x"):
        ktr("record", *words, "-e", LSEEK, "-o", trace, "true", "--password=x")
        assert f" true {ending}\n" in ktr("info", trace, "--arguments").out


def test_tracing_ends_on_time_and_a_late_reader_gets_a_whole_trace(trace):
    with running(trace.parent, "record", "-o", "-", "-d", "2s", *FLOOD) as recorder:
        await_the_end_of_tracing(recorder)
        trace.write_bytes(recorder.stdout.read())
        assert recorder.wait() == 0
    assert info(trace)["complete"]


def test_what_a_reader_has_no_time_for_is_counted(trace):
    calls = 1_000_000
    with running(trace.parent, "record", "-o", "-", "-b", "512", "-e", LSEEK, STALLS, calls) as it:
        await_the_end_of_tracing(it)
        trace.write_bytes(it.stdout.read())
        assert b"output fell behind" in it.stderr.read()
    about = info(trace)
    assert about["lost"] and about["events"] + about["lost"] == calls


@pytest.mark.parametrize("words, status", [
    (["record", "-o", "-", *ENDLESS], 1),
    (["record", "-o", "-", "--last", "1s", *ENDLESS], 1),
    (["record", "--when", LSEEK, "--keep", "1", *ENDLESS], -signal.SIGTERM),
    (["stream", *ENDLESS], -signal.SIGTERM),
    (["top", "--syscalls", "--", STALLS, "0"], -signal.SIGTERM),
    (["uprobe", f"{STALLS}:handle_request", "--", STALLS, "0"], -signal.SIGTERM),
], ids=["record", "last", "when", "stream", "top", "uprobe"])
def test_a_stuck_reader_does_not_outlast_sigterm(verdicts, tmp_path, words, status):
    if words[0] == "uprobe" and not verdicts["uprobes"]:
        pytest.skip("this machine's kernel has no uprobes")
    command = ["sh", "-c", f"sleep 1; {STALLS} 100; sleep 1; kill $PPID; exec sleep 100"]
    with full_pipe() as pipe, running(tmp_path, *words[:-2], *command, stdout=pipe,
                                      env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        assert process.wait(60) == status and not is_tracing(process)
        assert b"gave up on the output's reader" in process.stderr.read()
    saved = list(tmp_path.iterdir())
    assert len(saved) == (words[0] == "uprobe" or "--last" in words or "--when" in words)
    assert all(info(path)["complete"] for path in saved)


def test_a_pipe_that_nobody_opens_does_not_either(trace):
    os.mkfifo(trace.with_name("pipe"))
    with running(trace.parent, "record", "--last", "1s", "-o", "pipe", "-e", LSEEK, "sh", "-c",
                 "kill $PPID; exec sleep 100", env={**os.environ, "TMPDIR": "."}) as recorder:
        assert recorder.wait(60) == 1 and b"nobody reads the pipe" in recorder.stderr.read()
    assert info(trace.with_name("trace-1.ktr"))["complete"]


def test_a_stopped_terminal_holds_no_recording_up(trace):
    ours, theirs = os.openpty()
    termios.tcflow(theirs, termios.TCOOFF)
    with running(trace.parent, "record", "-d", "2s", *ENDLESS, stderr=theirs,
                 env={**os.environ, "TERM": "xterm"},
                 preexec_fn=lambda: os.login_tty(os.dup(theirs))) as recorder:
        wait_until(lambda: trace.exists() and not is_tracing(recorder))
        assert info(trace)["complete"] and recorder.poll() is None
        termios.tcflow(theirs, termios.TCOON)
        assert recorder.wait(60) == 0 and b"saved" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)


def test_calls_that_the_output_has_no_time_for_are_in_the_file_and_the_summary(verdicts, trace):
    if not verdicts["uprobes"]:
        pytest.skip("this machine's kernel has no uprobes")
    # Random arguments fill the room for the output, however well the times can be packed.
    source = ("#include <stdlib.h>\nvoid handle_request(long a, long b, long c) {}\n"
              "int main(void) { for (int i = 0; i < 200000; i++)"
              " handle_request(random(), random(), random()); }")
    program = trace.parent / "noisy"
    run("gcc", "-g", "-xc", "-", "-o", program, stdin=source.encode())
    with running(trace.parent, "uprobe", f"{program}:handle_request", "-b", "256", "--",
                 program) as process:
        await_the_end_of_tracing(process)
        out, said = process.communicate()
    [row] = tables(trace, "--functions")["functions"]
    assert b"fell behind" in said and out.count(b"handle_request(") < row["count"]
    assert re.search(rf"\b{row['count']:,}\b", out[-5000:].decode(errors="replace"))


def test_ctrl_c_on_a_slow_terminal_skips_to_the_summary(verdicts, trace):
    if not verdicts["uprobes"]:
        pytest.skip("this machine's kernel has no uprobes")
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 200))
    with running(trace.parent, "uprobe", f"{STALLS}:handle_request", "--", "sh", "-c",
                 f"{STALLS} 20000; kill -INT $PPID; exec sleep 100", stdout=theirs) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that the other end has closed
            while more := os.read(ours, 4096):
                shown += more
                time.sleep(0.05)
        assert process.wait() == 0
    os.close(ours)
    assert shown.count(b"handle_request(") < 20000 and b"20,000" in shown
    assert info(trace)["events"] == 40000
