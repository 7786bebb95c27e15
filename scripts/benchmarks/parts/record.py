"""Natively, as root: the cost of recording 10 M events, and of starting, beside perf."""
import re
import statistics
import sys
from pathlib import Path

from benchmarks.measure import (KNOWN, KTR, WITH_TRACEFS, count_in, medians, number_in, output_of,
                                show, unread_by_anyone, wall_seconds, workload_seconds)


# Runs the workload on CPU 0, and then tells the CPU time of each thread of the recorder.
APART = """
taskset -c 0 "$@" && for task in /proc/$PPID/task/*; do echo $(cat $task/comm $task/schedstat); done
"""


def with_a_cpu_to_spare(trace: Path, storm: tuple[object, ...], runs: int) -> None:
    rates = []

    def with_ktr() -> float:
        out = output_of(KTR, "record", "-o", trace, "--recorder-cpus", 1, "-e", "raw_syscalls",
                        "sh", "-c", APART, "sh", *storm)
        reading_ns = sum(map(int, re.findall(r"ktr-(?:reader|idle) (\d+)", out)))
        rates.append(count_in(trace, "events") / reading_ns * 1000)
        return number_in(out, r"known \w+ \d+: ([\d.]+) ms") / 1000

    unread, ours = medians(runs, lambda: workload_seconds(*unread_by_anyone("raw_syscalls"),
                                                          "taskset", "-c", 0, *storm), with_ktr)
    show("The workload on one CPU, and ktr on another", f"{ours:.2f} s",
         f"nobody reading {unread:.2f} s", f"{ours / unread:.2f}x")
    show("  one reader, events a second of its time", f"{statistics.median(rates):.0f} M", "", "")


def run(folder: Path, runs: int, scale: float) -> None:
    calls = int(2_500_000 * scale)
    storm = (KNOWN, "syscalls", calls)
    trace, perf_data, peak = folder / "storm.ktr", folder / "perf.data", folder / "peak"
    losses: list[int] = []
    peaks: list[int] = []

    def with_ktr() -> float:
        seconds = workload_seconds("/usr/bin/time", "-f", "%M", "-o", peak,
                                   KTR, "record", "-o", trace, "-e", "raw_syscalls", *storm)
        losses.append(count_in(trace, "lost"))
        peaks.append(int(peak.read_text()))
        if count_in(trace, "events") + losses[-1] < 4 * calls:
            sys.exit("bench: ktr did not account for every event")
        return seconds

    def with_perf() -> float:
        return workload_seconds(*WITH_TRACEFS, "perf", "record", "-z", "-o", perf_data,
                                "-e", "raw_syscalls:*", *storm)

    unread, ours, perf = medians(
        runs, lambda: workload_seconds(*unread_by_anyone("raw_syscalls"), *storm),
        with_ktr, with_perf)
    size, perf_size = trace.stat().st_size, perf_data.stat().st_size
    show(f"Workload's time, {4 * calls / 1e6:.1f} M events", f"{ours:.2f} s",
         f"nobody reading {unread:.2f} s", f"{ours / unread:.2f}x")
    show("  the same under perf record -z", "", f"{perf:.2f} s", f"{perf / unread:.2f}x")
    show("File size", f"{size / 1e6:.1f} MB", f"perf {perf_size / 1e6:.1f} MB",
         f"{size / perf_size:.2f}x")
    show("Events lost, at worst", str(max(losses)), "", "")
    show("Recorder's memory, at most", f"{max(peaks) / 1024:.0f} MB", "", "")
    with_a_cpu_to_spare(trace, storm, runs)
    nothing = ("-e", "sched:sched_switch", "true")
    ours, perf, kernel = medians(
        runs, lambda: wall_seconds(KTR, "record", "-o", trace, *nothing),
        lambda: wall_seconds(*WITH_TRACEFS, "perf", "record", "-o", perf_data, *nothing),
        lambda: wall_seconds(*unread_by_anyone("sched/sched_switch"), "true"))
    show("Start and stop", f"{ours:.2f} s", f"perf {perf:.2f} s", f"{ours / perf:.2f}x")
    show("  the same instance, by hand and unread", "", f"{kernel:.2f} s", f"{kernel / perf:.2f}x")
    show("  its file", f"{trace.stat().st_size / 1000:.0f} KB", "", "")
