"""Natively, as root: what `ktr whatif` predicts, beside the program really made faster."""
import json
import statistics
import subprocess
from pathlib import Path

from benchmarks.measure import KTR, ROOT, output_of, show, wall_seconds

SOURCE = ROOT / "tests/workloads/profile/dependent.c"
FACTOR = 4
SHAPES = {
    "join": "fork and join", "shadow": "the shorter side of a fork",
    "share": "the main thread takes a share", "phases": "phases between barriers",
    "lock": "a contended lock", "pool": "a pool of 8 threads", "queue": "a bounded queue",
    "pipeline": "a pipeline of three processes", "clients": "a server with two clients",
    "tcp": "client and server over TCP", "naps": "work between sleeps", "make": "make -j2",
}
JOBS = "hot-200 cold-60 cold-90 hot-120 cold-40 cold-110 hot-160 cold-70 cold-50 hot-80"
MAKEFILE = f"""\
all: {JOBS}
\t$(PROGRAM) cold 1 80
{JOBS}:
\t$(PROGRAM) $(word 1,$(subst -, ,$@)) $(FACTOR) $(word 2,$(subst -, ,$@))
"""


def predicted(trace: Path) -> list[float]:
    """Nothing if ktr refuses, as when the kernel has left out a context switch."""
    done = subprocess.run([KTR, "whatif", trace, "--faster", f"hot={FACTOR}x", "--format", "json"],
                          capture_output=True)
    if b"too much for a prediction" in done.stderr:
        return []
    done.check_returncode()
    row, = json.loads(done.stdout)["tables"]["prediction"]
    return [row[name + "_ns"] / 1e9 for name in ("before", "after", "low", "high")]


def run(folder: Path, runs: int, scale: float) -> None:
    program, makefile = folder / "dependent", folder / "dependent.mk"
    output_of("gcc", "-O1", "-g", "-pthread", SOURCE, "-o", program)
    makefile.write_text(MAKEFILE)

    def command(shape: str, factor: int) -> tuple[object, ...]:
        if shape == "make":
            return "make", "-sj2", "-f", makefile, f"PROGRAM={program}", f"FACTOR={factor}"
        return program, shape, factor

    def measure(shape: str) -> list[float]:
        trace = folder / f"whatif-{shape}.ktr"
        output_of(KTR, "record", "-o", trace, *command(shape, 1))
        prediction = predicted(trace)
        return prediction and [*prediction, wall_seconds(*command(shape, FACTOR))]

    hits = refusals = 0
    for shape, what in SHAPES.items():
        rounds = list(filter(None, (measure(shape) for _ in range(runs))))
        refusals += runs - len(rounds)
        if not rounds:
            show(what, "refused", "", "")
            continue
        before, after, low, high, real = (float(statistics.median(one)) for one in zip(*rounds))
        hits += abs(after / real - 1) <= 0.1
        show(f"{what}, {before:.3f} s", f"{after:.3f} s",
             f"({low:.3f}-{high:.3f}) real {real:.3f} s", f"{after / real - 1:+.1%}")
    show("within 10%", f"{hits} of {len(SHAPES)}", "", "")
    show("recordings refused", f"{refusals} of {runs * len(SHAPES)}", "", "")
