"""As root: ktr's estimate of what an event costs, beside what a workload loses to it."""
import json
import subprocess
from pathlib import Path

from benchmarks.measure import BUILD, KTR, ROOT, medians, number_in, output_of, show

TARGETS = ("tests/workloads/record/timed",)
TIMED = BUILD / TARGETS[0]
CALL = "syscalls:sys_enter_getpgid,syscalls:sys_exit_getpgid"


def estimate(trace: Path) -> float:
    whole = json.loads(subprocess.check_output([KTR, "info", trace, "--format", "json"]))
    return float(whole["overhead"]["tracing_ns"] / whole["events"])


def compare(what: str, estimated: float, lost: float) -> None:
    show(f"Estimated cost of {what}", f"{estimated:.0f} ns", f"the workload lost {lost:.0f} ns",
         f"{estimated / lost:.2f}x")


def natively(what: str, trace: Path, runs: int, function: str, *flags: str) -> None:
    def timed(*recorder: object) -> float:
        return number_in(output_of(*recorder, TIMED, function, 5000), r"(?m)^([\d.]+)$")

    plain, traced, estimated = medians(runs, timed,
                                       lambda: timed(KTR, "record", "-o", trace, *flags),
                                       lambda: estimate(trace))
    compare(what, estimated, (traced - plain) / 2)


def run(folder: Path, runs: int, scale: float) -> None:
    folder /= "overhead"  # other parts keep a graph.ktr too
    folder.mkdir(exist_ok=True)
    natively("a system call event", folder / "o.ktr", runs, "kernel", "-e", CALL)
    natively("a uprobe", folder / "o.ktr", runs, "light", "--uprobe", f"{TIMED}:light")
    (folder / "measure").write_text(f"PATH={BUILD}:{TIMED.parent}:$PATH; cd $OUT\n"
                                    f"source {ROOT}/tests/kernel/overhead.sh\n")
    output_of(ROOT / "tests/support/in-guest", "-i", "-o", folder, folder / "measure")
    for name, what in ("kprobes", "a kprobe, in a guest"), ("graph", "a graph event, in a guest"):
        traced, plain = (float((folder / f"{name}.{way}").read_text())
                         for way in ("traced", "untraced"))
        compare(what, estimate(folder / f"{name}.ktr"), (traced - plain) / 2)
