"""Natively, as root: what --memory costs a program that allocates."""
import shutil
from functools import partial
from pathlib import Path

from benchmarks.measure import KTR, ROOT, count_in, medians, output_of, show, workload_seconds

SOURCE = ROOT / "tests/workloads/memory/churn.c"


def run(folder: Path, runs: int, scale: float) -> None:
    # The static one has its own malloc, so that no uprobe goes into the system's.
    static, dynamic, trace = folder / "churn-static", folder / "churn", folder / "memory.ktr"
    output_of("gcc", "-O1", "-g", "-static", SOURCE, "-o", static)
    output_of("gcc", "-O1", "-g", SOURCE, "-o", dynamic)
    recorded = KTR, "record", "--memory", "-o", trace, static
    peers: dict[str, tuple[object, ...]] = {"untraced": (static,)}
    if shutil.which("heaptrack"):
        peers["heaptrack"] = "heaptrack", "-o", folder / "heaptrack", dynamic
    for what, calls, work in ("nothing else", 100_000, 0), ("work between", 10_000, 100_000):
        calls = max(int(calls * scale), 1000)
        ours, *others = medians(runs, *(partial(workload_seconds, *words, calls, work)
                                        for words in (recorded, *peers.values())))
        for peer, theirs in zip(peers, others):
            show(f"malloc and free, {what}", f"{ours / calls * 1e6:.2f} us",
                 f"{peer} {theirs / calls * 1e6:.2f} us", f"{ours / theirs:.2f}x")
        show("  events lost", str(count_in(trace, "lost")), "", "")
