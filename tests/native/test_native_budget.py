"""The default recording of a program that switches often. No guest is fast enough for that."""
import subprocess
import time

from support.tools import KTR, WORKLOADS, ktr, tables

DISTURBED = WORKLOADS / "stacks/disturbed"
OF_WORKLOAD = {"ping", "pong", "descend", "relay", "long_wait", "await_line"}


def own_calls(row):
    return [name for name in row["stack"] if name in OF_WORKLOAD]


def await_stack(trace, *words):
    """The file is whole at every moment, so it shows how far the recorder is."""
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        listed = ktr("report", trace, "-e", "ktr:stack,ktr:asleep", status=None).out
        if any(all(word in stack for word in words) for stack in listed.split("stacks: ")):
            return
        time.sleep(0.1)
    raise AssertionError(f"no stack with {words}")


def record(trace, *flags, first):
    """The long sleep begins once a stack has `first`, and lasts until one shows it whole."""
    with subprocess.Popen([KTR, "record", "-o", trace, "-b", "64M", *flags, DISTURBED, "switches"],
                          stdin=subprocess.PIPE, bufsize=0) as recorder:
        for words in [first], ["estimated=0", "long_wait", "main"]:
            await_stack(trace, *words)
            recorder.stdin.write(b"\n")
    assert recorder.returncode == 0
    found = tables(trace, "--offcpu")
    long, = (row for row in found["stacks"] if "long_wait" in row["stack"])
    assert own_calls(long) == [*["descend"] * 5, "long_wait", "await_line"]
    assert not long["estimated_ns"] and any("pipe_read" in name for name in long["stack"])
    return found


def test_short_sleeps_are_estimated_and_totals_and_long_sleeps_are_exact(trace):
    found = record(trace, first="estimated=1")
    assert sum(row["total_ns"] for row in found["stacks"]) \
        == sum(row["blocked_ns"] for row in found["offcpu_tasks"])

    # A glimpse shows the first kilobyte, so the threads' own functions come from the examples.
    estimated = [row for row in found["stacks"] + found["preemptions"] if row["estimated_ns"]]
    for side in "ping", "pong":
        assert [side, *["descend"] * 3, "relay"] in map(own_calls, estimated)
    assert "estimates" in ktr("report", trace, "--tree", "--weight", "offcpu").out


def test_offcpu_by_name_estimates_nothing(trace):
    found = record(trace, "--offcpu", first="pong")
    assert not any(row["estimated_ns"] for row in found["stacks"] + found["preemptions"])
