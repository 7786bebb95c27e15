"""Natively, as root: the cost of a stack at every context switch."""
import json
import re
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import KNOWN, KTR, medians, output_of, show, workload_seconds
from benchmarks.parts.record import APART


def unwinding_rate(trace: Path, workload: tuple[object, ...]) -> float:
    """Stacks for each second of the one thread that reads, unwinds and packs them."""
    out = output_of(KTR, "record", "-o", trace, "--recorder-cpus", 1, "--offcpu",
                    "sh", "-c", APART, "sh", *workload)
    counts = json.loads(output_of(KTR, "info", trace, "--format", "json").splitlines()[0])
    ns = sum(map(int, re.findall(r"ktr-stacks (\d+)", out)))
    return float(counts["event_counts"]["ktr:stack"]) / ns * 1e9


def run(folder: Path, runs: int, scale: float) -> None:
    pingpong = ("taskset", "-c", "0", KNOWN, "pingpong", int(100_000 * scale))

    def recorded(*flags: str) -> Callable[[], float]:
        return lambda: workload_seconds(KTR, "record", "-o", folder / "s.ktr", *flags, *pingpong)

    bare, pointers, dwarf = medians(runs, recorded("--sched"),
                                    recorded("--sched", "--offcpu", "--unwind", "fp"),
                                    recorded("--sched", "--offcpu"))
    for name, seconds in (("frame pointers", pointers), ("DWARF", dwarf)):
        show(f"pingpong, a stack a switch, {name}", f"{seconds:.2f} s", f"no stacks {bare:.2f} s",
             f"{seconds / bare:.2f}x")
    rate, = medians(runs, lambda: unwinding_rate(folder / "s.ktr", pingpong))
    show("  one unwinder, stacks a second of its time", f"{rate:,.0f}", "", "")
