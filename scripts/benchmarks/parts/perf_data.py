"""Natively: reading a perf.data with DWARF stacks, beside `perf report --stdio`."""
import subprocess
from functools import partial
from pathlib import Path

from benchmarks.measure import (KTR, ROOT, count_in, medians, output_of, show, show_memory,
                                wall_seconds)

SCRIPT = "import json\nfor _ in range({}): json.loads(json.dumps([{{'a': [1.5] * 9}}] * 999))"
COMPILE = 'for i in $(seq "$0"); do gcc -O2 -w -c "$1" -o /dev/null; done'
# perf 6.1 can ask addr2line about a compiler's inlined functions for minutes.
PATIENCE = 12


def perf_seconds(data: Path, *flags: str) -> float:
    try:
        return wall_seconds("timeout", PATIENCE, "perf", "report", "--stdio", *flags, "-i", data)
    except subprocess.CalledProcessError as failure:
        if failure.returncode != 124:
            raise
        return PATIENCE


def compare(name: str, data: Path, runs: int, *flags: str) -> None:
    ours, theirs = medians(runs, partial(wall_seconds, KTR, "report", data, "--tree"),
                           partial(perf_seconds, data, *flags))
    bound = "> " if theirs >= PATIENCE else ""
    show(f"{name}, {count_in(data, 'events'):,} events", f"{ours:.3f} s",
         f"perf report {bound}{theirs:.3f} s", f"{bound}{theirs / ours:.1f}x")


def run(folder: Path, runs: int, scale: float) -> None:
    python = "/usr/bin/python3", "-c", SCRIPT.format(int(1500 * scale) + 1)
    build = "sh", "-c", COMPILE, int(20 * scale) + 1, ROOT / "tests/workloads/known.c"
    data = folder / "dwarf.data"
    cases: dict[str, tuple[object, ...]] = {"Python": python, "Python -z": ("-z", *python),
                                            "gcc": build}
    for name, words in cases.items():
        data.unlink(missing_ok=True)
        output_of("perf", "record", "-N", "-e", "cpu-clock", "-F", 10000, "-m", "8M",
                  "--call-graph", "dwarf", "-o", data, *words)
        show_memory(f"{name}, {data.stat().st_size >> 20} MiB: memory", "report", data, "--tree")
        compare(name, data, runs)
    compare("gcc, perf with --no-inline", data, runs, "--no-inline")
