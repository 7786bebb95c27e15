"""In a guest, where trace-cmd can record: the whole command's time, and file sizes."""
import statistics
from pathlib import Path

from benchmarks.measure import events_of, show
from benchmarks.recordings import FILES, compare_sizes, record_in_guest


def numbers_in(trace: Path, suffix: str) -> list[int]:
    return [int(word) for word in Path(f"{trace}.{suffix}").read_text().split()]


def run(folder: Path, runs: int, scale: float) -> None:
    names = "syscalls", "sched", "graph", "mix"
    record_in_guest(folder, runs, scale, [file for name in names for file in FILES[name]])
    storm = folder / "syscalls.ktr"
    storms = storm, storm.with_suffix(".dat")
    ours, theirs = (statistics.median(numbers_in(file, "times")) / 1e9 for file in storms)
    (peak, final_size), (peer_peak, _) = (numbers_in(file, "peak") for file in storms)
    show(f"Whole command, {events_of(storm)}", f"{ours:.1f} s", f"trace-cmd {theirs:.1f} s",
         f"{ours / theirs:.2f}x")
    show("  disk at the peak", f"{peak / 1e6:.1f} MB", f"trace-cmd {peer_peak / 1e6:.1f} MB",
         f"{peak / final_size:.2f}x its file")
    for name in names:
        compare_sizes(name, *(folder / file for file in FILES[name]))
