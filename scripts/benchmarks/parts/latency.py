"""In a guest that counts instructions: the recorder beside cyclictest, and trace-cmd."""
import re
from pathlib import Path

from benchmarks.measure import KTR, ROOT, output_of, show

# Runs under a recorder, whose threads are then all that is left in their cgroup.
WORK = """
echo $$ >/sys/fs/cgroup/cgroup.procs
used() {
    local thread ns stat all=0 idle=0
    while read -r thread; do
        read -r ns _ </proc/$thread/schedstat; read -ra stat </proc/$thread/stat
        ((all += ns, idle += stat[40] == 5 ? ns : 0))
    done </sys/fs/cgroup/recorder/cgroup.threads
    echo used $all $((all - idle)) >>"$OUT/$1"
}
used "$1"
cyclictest -q -N "${@:2}" >>"$OUT/$1"
used "$1"
"""

RECORDERS = """
set -e
mount -t cgroup2 cgroup /sys/fs/cgroup && mkdir /sys/fs/cgroup/recorder
cd /tmp && cyclictest -q -l 1
under() {
    local name=$1 options=$2
    shift 2
    (echo $BASHPID >/sys/fs/cgroup/recorder/cgroup.procs
     exec "$@" -e sched -e irq -e timer bash "$OUT/work" "$name" $options)
}
"""
RECORD = {"ktr": f"{KTR} record -a", "trace-cmd": "trace-cmd record"}
PRIORITIES = {"cyclictest": "", "cyclictest -p 80": "-p 80"}


def figures(file: Path) -> list[float]:
    """CPU time in all and above idle priority, then the mean and the worst latency, in ns."""
    text = file.read_text()
    before, after = ([int(ns) for ns in pair] for pair in re.findall(r"used (\d+) (\d+)", text))
    latencies = re.findall(r"(?:Avg|Max): *(\d+)", text)
    return [after[0] - before[0], after[1] - before[1], *map(float, latencies)]


def run(folder: Path, runs: int, scale: float) -> None:
    """One run is enough, as other load does not show. With one CPU, there is no hiding."""
    lines = []
    for case, options in enumerate(PRIORITIES.values()):
        for name, record in RECORD.items():
            (folder / f"{name}.{case}").unlink(missing_ok=True)
            lines.append(f"under {name}.{case} '-l {int(10_000 * scale)} {options}' {record}\n")
    (folder / "work").write_text(WORK)
    (folder / "recorders").write_text(RECORDERS + "".join(lines))
    output_of(ROOT / "tests/support/in-guest", "-i", "-c", 1, "-a", "norandmaps", "-o", folder,
              folder / "recorders")
    for case, title in enumerate(PRIORITIES):
        rows = (f"{title}: recorder's CPU time", "  above idle priority", "  mean latency",
                "  worst latency")
        results = (figures(folder / f"{name}.{case}") for name in RECORD)
        for row, ours, theirs in zip(rows, *results):
            show(row, f"{ours / 1e6:.3f} ms", f"trace-cmd {theirs / 1e6:.3f} ms",
                 f"{ours / theirs:.2f}x")
