"""How exact a profile is. A guest cannot show that: it misses samples whenever its host is busy."""
import re
import shutil

import pytest

from support.profiles import profile
from support.tools import WORKLOADS, events, ktr, run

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
    # Some kernels now and then omit a switch, which ktr then says.
    for _ in range(8):
        said = ktr("record", "-o", trace, KNOWN, "naps", 15).out
        report = ktr("report", trace, "--offcpu")
        if "Left out" not in report.out + report.err:
            break
    elapsed = float(re.search(r"([\d.]+) ms", said)[1]) * 1e6
    rows = profile(trace, "--weight", "wall")
    assert sum(row["self_ns"] for row in rows.values()) == pytest.approx(elapsed, rel=0.05)
    assert rows["nap_short"]["total_ns"] > 0.98 * 600e6
    assert rows["nap_long"]["total_ns"] > 0.98 * 900e6


def test_samples_before_an_exec_keep_the_old_name(trace, tmp_path):
    """A profile has no scheduler events to tell of the new one."""
    first, second = (shutil.copy("/bin/sh", tmp_path / name) for name in ("first", "second"))
    spin = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
    ktr("record", "-o", trace, "--profile", "--", first, "-c", f"{spin}; exec {second} -c '{spin}'")
    names = [sample["comm"] for sample in events(trace, "-e", "ktr:sample")]
    assert set(names) == {"first", "second"} and names == sorted(names)
