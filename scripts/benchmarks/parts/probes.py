"""Natively, as root: what choosing a probe's calls adds to recording them all."""
import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import KNOWN, KTR, medians, show, workload_seconds


def run(folder: Path, runs: int, scale: float) -> None:
    program = shutil.copy(KNOWN, folder / "probed")

    def recorded(*flags: str) -> Callable[[], float]:
        return lambda: workload_seconds(KTR, "record", "-o", folder / "p.ktr", "--uprobe",
                                        f"{program}:add", *flags, program, "calls",
                                        int(20_000 * scale))

    whole, filtered, slow = medians(runs, recorded(), recorded("-f", "ret < 0"),
                                    recorded("--min", "1ms"))
    for name, seconds in (("-f", filtered), ("--min", slow)):
        show(f"a uprobe with {name}", f"{seconds:.2f} s", f"every call kept {whole:.2f} s",
             f"{seconds / whole:.2f}x")
