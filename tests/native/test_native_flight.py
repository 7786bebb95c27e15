"""Flight recordings that need no guest, or would take too long in one."""
import os
import resource
import shlex
import subprocess

import pytest

from support.tools import KTR, WORKLOADS, events, info, ktr, tables


def test_names_and_symbols_outlast_the_window(verdicts, tmp_path):
    """ftrace's tasks and perf's are named by different parts, so each has a recording."""
    flags = {"events": ["-e", "sys_enter_lseek"], "samples": ["--profile-event", "cs"]}
    recorders = [subprocess.Popen([KTR, "record", *words, "--last", "1s", "-d", "16s", "-o",
                                   tmp_path / name, WORKLOADS / "record/stalls", "0"])
                 for name, words in flags.items()]
    assert [recorder.wait(120) for recorder in recorders] == [0, 0]
    for name in flags:
        assert info(tmp_path / name)["duration_ns"] == 1_000_000_000
        assert {event["comm"] for event in events(tmp_path / name)} == {"stalls"}
    assert "main" in {row["name"] for row in tables(tmp_path / "samples", "--profile")["profile"]}


def test_the_last_moments_are_saved_when_the_recording_fails(verdicts, tmp_path):
    with subprocess.Popen([KTR, "record", "-e", "sys_enter_lseek", "--last", "5s", "-d", "60s",
                           WORKLOADS / "record/stalls", "0"], cwd=tmp_path, text=True,
                          stderr=subprocess.PIPE) as recorder:
        assert "keeping the last" in recorder.stderr.readline()
        used = {int(name) for name in os.listdir(f"/proc/{recorder.pid}/fd")}
        first_free = min(set(range(len(used) + 1)) - used)
        resource.prlimit(recorder.pid, resource.RLIMIT_NOFILE, (first_free, first_free))
        assert "Too many open files" in recorder.stderr.read()
    assert recorder.returncode == 1
    assert {event["comm"] for event in events(tmp_path / "trace.ktr")} == {"stalls"}


def test_uprobe_waits_for_a_slow_call_too(verdicts, tmp_path):
    if not verdicts["uprobes"]:
        pytest.skip("this machine's kernel has no uprobes")
    known = WORKLOADS / "known"
    done = ktr("uprobe", f"{known}:nap_long", "--when", "call > 50ms", "-o", "it's.ktr", "--",
               known, "naps", 1, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["it's-1.ktr"]
    assert info(tmp_path / "it's-1.ktr")["incident"]["duration_ns"] >= 60_000_000
    assert shlex.split(done.err.split("Next:")[1]) == ["ktr", "why", "it's-1.ktr"]
