"""Natively, as root: the cost of a stack at every context switch."""
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import KNOWN, KTR, medians, show, workload_seconds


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
