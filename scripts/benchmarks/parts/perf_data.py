"""Natively: reading a perf.data with DWARF stacks, beside `perf report --stdio`."""
from functools import partial
from pathlib import Path

from benchmarks.measure import (KTR, ROOT, count_in, medians, output_of, show, show_memory,
                                wall_seconds)

SCRIPT = "import json\nfor _ in range({}): json.loads(json.dumps([{{'a': [1.5] * 9}}] * 999))"
COMPILE = 'for i in $(seq "$0"); do gcc -O2 -w -c "$1" -o /dev/null; done'


def run(folder: Path, runs: int, scale: float) -> None:
    python = "/usr/bin/python3", "-c", SCRIPT.format(int(500 * scale) + 1)
    build = "sh", "-c", COMPILE, int(10 * scale) + 1, ROOT / "tests/workloads/known.c"
    for name, flags, command in ("python", [], python), ("gcc", [], build), ("gcc -z", ["-z"], build):
        data = folder / f"{name}.data"
        output_of("perf", "record", "-N", "-e", "cpu-clock", "-F", 10000, "-m", "8M", *flags,
                  "--call-graph", "dwarf", "-o", data, *command)
        ours, theirs = medians(runs, partial(wall_seconds, KTR, "report", data, "--tree"),
                               partial(wall_seconds, "perf", "report", "--stdio", "-i", data))
        show(f"{name}, {count_in(data, 'events'):,} events, {data.stat().st_size >> 20} MiB",
             f"{ours:.3f} s", f"perf report {theirs:.3f} s", f"{theirs / ours:.1f}x")
        show_memory("  its peak memory", "report", data, "--tree")
