"""Tasks that come and go by the thousand: the answers stay whole, and memory follows the rows."""
import json
import os
import re
import subprocess

import pytest

from support.story import keyed
from support.tools import KTR, ktr, tables

TASKS = 40_000


def short_lives(count):
    """`make` starts one task after another. Each waits 2 us, and runs 1 to 1,000 us."""
    us = 10**8

    def line(task, cpu, after, text):
        nonlocal us
        us += after
        return f"{task} [{cpu:03}] d..2. {us // 10**6}.{us % 10**6:06}: {text}\n"

    def switch(prev, state, after):
        return ("sched_switch: prev_comm={} prev_pid={} prev_prio=120 ".format(*prev)
                + f"prev_state={state} ==> "
                + "next_comm={} next_pid={} next_prio=120".format(*after))

    for pid in range(1000, 1000 + count):
        comm = f"cc{pid % 4}"
        yield line("make-9", 0, 1, f"sched_wakeup_new: comm={comm} pid={pid} prio=120 target_cpu=1")
        yield line("<idle>-0", 1, 2, switch(("swapper/1", 0), "R", (comm, pid)))
        yield line(f"{comm}-{pid}", 1, 1 + pid % 1000, switch((comm, pid), "Z", ("swapper/1", 0)))


def trace_of(folder, count):
    text = folder / f"{count}.txt"
    text.write_text("".join(short_lives(count)))
    ktr("export", text, "-o", text.with_suffix(".ktr"))
    return text.with_suffix(".ktr")


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return trace_of(tmp_path_factory.mktemp("many"), TASKS)


def test_rows_by_name_have_every_task_at_scale(trace):
    rows = keyed(tables(trace, "--sched", "--by", "comm")["tasks"], "comm", "count total_ns run_ns")
    assert rows == {f"cc{kind}": (TASKS // 4, 2000 * TASKS // 4,
                                  sum(range(kind + 1, 1001, 4)) * TASKS)
                    for kind in range(4)}


def test_report_keeps_the_largest_and_counts_the_rest_at_scale(trace, tmp_path):
    ktr("export", trace, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    data = json.loads(re.search('type="application/json">(.*?)</script>', page)[1])
    shown = next(table for section in data["sections"] for table in section["tables"]
                 if table["name"] == "tasks")
    longest = [row["pid"] for row in tables(trace, "--sched")["tasks"]]
    assert shown["rowCount"] == TASKS and len(shown["rows"]) > 100
    assert [int(row[0]) for row in shown["rows"]] == longest[:len(shown["rows"])]
    timeline = data["timeline"]
    threads = [track["pid"] for track in timeline["tracks"] if track["kind"] == "state"]
    assert threads == longest[:len(threads)] and len(threads) > 5000
    assert len(threads) + timeline["omitted"] >= TASKS


@pytest.mark.parametrize("words, bytes_a_task", [("--by comm", 400), ("--format json", 900)])
def test_memory_does_not_grow_by_more_than_the_rows(trace, tmp_path, words, bytes_a_task):
    cpu = str(min(os.sched_getaffinity(0)))

    def peak(path):
        done = subprocess.run(["/usr/bin/time", "-f%M", "taskset", "-c", cpu, KTR, "report", path,
                               "--sched", *words.split()], stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, check=True)
        return 1024 * int(done.stderr.split()[-1])

    assert peak(trace_of(tmp_path, 3 * TASKS)) - peak(trace) < 2 * TASKS * bytes_a_task
