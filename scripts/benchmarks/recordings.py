"""The traces that ktr and trace-cmd record in a guest."""
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measure import KNOWN, KTR, ROOT, count_in, output_of, show

# Each runs a recorder in an empty folder, and keeps its time and file, or the folder's peak size.
RECORDERS = """
set -e
timed() {
    local file=$1 start
    shift
    mkdir /tmp/run && cd /tmp/run
    start=$(date +%s%N)
    "$@"
    echo $(($(date +%s%N) - start)) >>"$OUT/$file.times"
    mv "$file" "$OUT" && cd / && rm -r /tmp/run
}
watched() {
    local file=$1 peak=0 size
    shift
    mkdir /tmp/run && cd /tmp/run
    { "$@"; : >../end; } &
    while [[ -e ../end ]] && ended=yes || ended=''
        size=$(du -sb . 2>/dev/null | cut -f1); peak=$((size > peak ? size : peak))
        [[ ! $ended ]]; do sleep 0.1; done
    echo $((peak - $(stat -c %s .))) "$(stat -c %s "$file")" >"$OUT/$file.peak"
    cd / && rm -r /tmp/run /tmp/end
}
"""

# What is recorded in the guest: the flags, and the workload, whose numbers --scale multiplies.
WORK = {
    "syscalls": ("-b 32768 -e raw_syscalls", "{known} syscalls {}", [300_000]),
    "sched": ("-b 200000 -e sched", "{known} pingpong {}", [300_000]),
    "graph": ("-b 500000 -p function_graph", "{known} pingpong {}", [22_000]),
    "mix": ("-b 200000 -e sched", "sh -c 'hackbench -g 4 -l {}; {known} pingpong {}'",
            [1500, 250_000]),
    "forks": ("-b 200000 -e sched", "sh -c '{known} pingpong {} & "
              "for i in $(seq {}); do /bin/true; done; wait'", [400_000, 1600]),
}
ON_THE_WHOLE_MACHINE = "mix", "forks"

# Each work's recordings, by ktr and by trace-cmd.
FILES = {name: (f"{name}.ktr", f"{name}.dat") for name in WORK} | {"mix": ("mixown.ktr", "mix.dat")}


def record_in_guest(folder: Path, runs: int, scale: float, wanted: Sequence[str]) -> None:
    lines = []
    for name, (flags, command, counts) in WORK.items():
        work = flags + " " + command.format(*(int(count * scale) for count in counts), known=KNOWN)
        ours, theirs = FILES[name]
        is_whole = name in ON_THE_WHOLE_MACHINE
        commands = {ours: f"{KTR} record {'-a' * is_whole} -o {ours} {work}",
                    theirs: f"trace-cmd record {'-c -F' * (not is_whole)} -o {theirs} {work}"}
        ways = ["timed"] * runs + ["watched"] if name == "syscalls" else ["timed"]
        lines += [f"{way} {file} {command}\n" for way in ways for file, command in commands.items()
                  if file in wanted and not (folder / file).exists()]
    if lines:
        (folder / "record").write_text(RECORDERS + "".join(lines))
        output_of(ROOT / "tests/support/in-guest", "-m", 6144, "-t", 3000, "-o", folder,
                  folder / "record")


def compare_sizes(what: str, *files: Path) -> None:
    if any(count_in(file, "lost") for file in files):
        sys.exit(f"bench: a recording of {what} lost events")
    size, peer_size = (file.stat().st_size / count_in(file, "events") for file in files)
    show(f"Bytes an event, {what}", f"{size:.2f}", f"trace-cmd v7 {peer_size:.2f}",
         f"{size / peer_size:.2f}x")
