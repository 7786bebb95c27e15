"""Natively, on the guest's recordings: speed and memory, beside trace-cmd."""
import sys
from pathlib import Path

from benchmarks.measure import (KTR, converted, count_in, events_of, medians, number_in, output_of,
                                peak_megabytes, show, show_memory, wall_seconds)
from benchmarks.recordings import compare_sizes, record_in_guest

RARE = "-F", "sched_process_exit"


def compare_reading(what: str, runs: int, ours: tuple[object, ...],
                    theirs: tuple[object, ...]) -> None:
    fast, slow = medians(runs, lambda: wall_seconds(KTR, "report", *ours),
                         lambda: wall_seconds("trace-cmd", "report", *theirs))
    show(what, f"{fast:.3f} s", f"trace-cmd {slow:.2f} s", f"{slow / fast:.1f}x as fast")


def lines_listed(*words: object) -> int:
    """Only an event's line has a CPU in brackets and then a time."""
    return int(output_of("bash", "-c", r'"$@" | grep -cE "\[[0-9]+\] +[0-9]+\.[0-9]+:"', "bash",
                         *words).split()[-1])


def exported(trace: Path) -> Path:
    """The same events, for trace-cmd."""
    copy = trace.with_suffix(".exported.dat")
    if not copy.exists():
        output_of(KTR, "export", trace, "-o", copy)
        if lines_listed("trace-cmd", "report", "-R", copy) != count_in(trace, "events"):
            sys.exit(f"bench: trace-cmd finds other events in the export of {trace.name}")
    return copy


def up_to_date(trace: Path) -> Path:
    """The recording, or a copy of it if a ktr with an earlier format made it."""
    copy = converted(trace)
    with open(trace, "rb") as old, open(copy, "rb") as new:
        return trace if old.read(16) == new.read(16) else copy


def show_instructions(trace: Path, view: str) -> None:
    out = output_of("valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null",
                    KTR, "report", trace, view)
    each = number_in(out, r"Collected : (\d+)") / count_in(trace, "events")
    show("  instructions an event, all threads", f"{each:.0f}", "", "")


def compare_finding(what: str, runs: int, ours: Path, theirs: Path) -> None:
    if len({lines_listed(KTR, "report", ours, *RARE),
            lines_listed("trace-cmd", "report", *RARE, theirs)}) != 1:
        sys.exit("bench: the two filters differ")
    compare_reading(f"{what}, {events_of(ours)}", runs, (ours, *RARE), (*RARE, theirs))


def run(folder: Path, runs: int, scale: float) -> None:
    names = "sched.ktr", "mixown.ktr", "graph.ktr", "forks.ktr"
    record_in_guest(folder, runs, scale, [*names, "mix.dat"])
    sched, mix, graph, forks = (up_to_date(folder / name) for name in names)
    theirs = folder / "mix.dat"
    pairs = {"ping-pong": (sched, exported(sched)), "mix": (mix, exported(mix)),
             "trace-cmd's mix": (theirs, theirs)}
    for name, (trace, peer) in pairs.items():
        compare_reading(f"Listing, {name}, {events_of(trace)}", runs, (trace,), (peer,))
    pairs["the same, converted"] = converted(theirs), theirs
    for name, (trace, peer) in pairs.items():
        compare_reading(f"--sched, {name}", runs, (trace, "--sched"), ("--profile", peer))
        show_instructions(trace, "--sched")
    compare_reading(f"--functions, {events_of(graph)}", runs, (graph, "--functions"),
                    ("--profile", exported(graph)))
    tenth = folder / "tenth.ktr"
    output_of(KTR, "export", graph, "--to", f"+{count_in(graph, 'duration_ns') // 10}ns",
              "-o", tenth)
    show_instructions(tenth, "--functions")
    compare_finding("A rare event", runs, sched, exported(sched))
    compare_finding("  while processes start", runs, forks, exported(forks))
    percent = count_in(sched, "duration_ns") // 100
    window = "--from", f"+{50 * percent}ns", "--to", f"+{51 * percent}ns"
    compare_reading("A window of 1%, beside the same filter", runs, (sched, *window),
                    (*RARE, exported(sched)))
    compare_sizes("mix", mix, theirs)
    compare_sizes("trace-cmd's mix, converted", pairs["the same, converted"][0], theirs)
    for trace in tenth, graph:
        show_memory(f"Memory, --functions, {events_of(trace)}", "report", trace, "--functions")
    show(f"Memory, listing, {events_of(sched)}", f"{peak_megabytes(KTR, 'report', sched):.0f} MB",
         f"trace-cmd {peak_megabytes('trace-cmd', 'report', exported(sched)):.0f} MB", "")
