"""How exact a profile is. A guest cannot show that: it misses samples whenever its host is busy."""
import os
import re
import shutil

import pytest

from support.perfdata import parse_report, sums
from support.profiles import profile, samples
from support.tools import WORKLOADS, events, info, ktr, run, tables

KNOWN = WORKLOADS / "known"


def test_burn_divides_as_it_is_built_to_and_as_perf_says(trace, tmp_path):
    ktr("record", "-o", trace, "--profile", KNOWN, "burn", 15)
    run("perf", "record", "-N", "-B", "-e", "cpu-clock", "-F", 999, "-o", tmp_path / "perf.data",
        KNOWN, "burn", 15)
    printed = run("perf", "report", "-i", tmp_path / "perf.data", "--stdio", "--sort", "sym").out
    rows = profile(trace)
    for name, share in ("burn_major", 75), ("burn_minor", 25):
        assert rows[name]["total_percent"] == pytest.approx(share, abs=3)
        perfs = float(re.search(rf"([\d.]+)% +\[\.\] {name}", printed)[1])
        assert rows[name]["self_percent"] == pytest.approx(perfs, abs=3)


def test_wall_time_adds_up_to_the_elapsed_time(trace):
    """Some kernels now and then omit a switch, so only the times away that have both are sure."""
    ktr("record", "-o", trace, KNOWN, "sleeps", 15)
    pid, away, left = events(trace, "-e", "sched_process_exec")[0]["pid"], 0, None
    for switch in events(trace, "-e", "sched_switch"):
        if switch["fields"]["prev_pid"] == pid:
            left = switch["ts_ns"]
        elif switch["fields"]["next_pid"] == pid and left:
            away, left = away + switch["ts_ns"] - left, None
    running = sum(sample["cpu_ns"] for sample in samples(trace))
    rows = profile(trace, "--weight", "wall")
    total = sum(row["self_ns"] for row in rows.values())
    assert 0 < away <= total <= info(trace)["duration_ns"] + running
    for naps in tables(trace, "--offcpu")["stacks"]:
        if naps["state"] == "S":
            assert rows[naps["function"]]["total_ns"] >= naps["total_ns"]
    assert {"nap_short", "nap_long"} <= rows.keys()


def test_samples_before_an_exec_keep_the_old_name(trace, tmp_path):
    """A profile has no scheduler events to tell of the new one."""
    first, second = (shutil.copy("/bin/sh", tmp_path / name) for name in ("first", "second"))
    spin = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
    ktr("record", "-o", trace, "--profile", "--", first, "-c", f"{spin}; exec {second} -c '{spin}'")
    names = [sample["comm"] for sample in events(trace, "-e", "ktr:sample")]
    assert set(names) == {"first", "second"} and names == sorted(names)


def test_a_perf_data_of_this_machine_is_as_perf_reports_it(verdicts, tmp_path):
    """Without perf's cache, so that the binaries and the kernel are found where they are."""
    data, home = tmp_path / "perf.data", {**os.environ, "HOME": str(tmp_path)}
    run("perf", "record", "-N", "-e", "cpu-clock", "-F", 499, "--call-graph", "dwarf", "-o", data,
        KNOWN, "burn", 3, env=home)
    reported = parse_report(run("perf", "report", "-i", data, "--stdio", "--no-children", "-g",
                                "none", "--no-inline", "-s", "comm,dso,sym", "-t", "|", "-F",
                                "sample,period,comm,dso,sym", env=home).out, "cpu-clock")
    rows = tables(data, "--profile", env=home)["profile"]
    assert sum(row["self_ns"] for row in rows) == sum(row[1] for row in reported)
    assert sums((row["name"], row["self_ns"]) for row in rows if row["object"] == "known") == \
        sums((row[4], row[1]) for row in reported if row[3] == "known")
    totals = {row["name"]: row["total_ns"] for row in rows}
    assert totals["main"] >= totals["burn_major"] + totals["burn_minor"]
