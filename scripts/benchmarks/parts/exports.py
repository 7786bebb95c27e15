"""Natively, on a guest's recording: the Perfetto trace and the HTML report beside Chrome's."""
import json
from pathlib import Path

from benchmarks.measure import KTR, medians, output_of, peak_megabytes, show, wall_seconds
from benchmarks.recordings import record_in_guest


def export(trace: Path, suffix: str, to: object = "/dev/null") -> tuple[object, ...]:
    return KTR, "export", trace, "--format", suffix, "-o", to


def size_of(trace: Path, suffix: str) -> int:
    return int(output_of("bash", "-c", 'set -o pipefail; "$@" 2>/dev/null | wc -c', "bash",
                         *export(trace, suffix, "-")))


def run(folder: Path, runs: int, scale: float) -> None:
    record_in_guest(folder, runs, scale, ["sched.ktr"])
    trace = folder / "sched.ktr"
    report = json.loads(output_of(KTR, "report", trace, "--sched", "--format", "json"))
    switches = report["trace"]["event_counts"]["sched:sched_switch"]
    small, large = (size_of(trace, suffix) / switches for suffix in ("pftrace", "json"))
    show(f".pftrace, bytes for each of {switches:,} switches", f"{small:.1f}", f".json {large:.0f}",
         f"{large / small:.0f}x as small")
    fast, slow = medians(runs, lambda: wall_seconds(*export(trace, "pftrace")),
                         lambda: wall_seconds(*export(trace, "json")))
    show("  time to write", f"{fast:.3f} s", f".json {slow:.2f} s", f"{slow / fast:.1f}x as fast")
    show("  memory", f"{peak_megabytes(*export(trace, 'pftrace')):.0f} MB",
         f".json {peak_megabytes(*export(trace, 'json')):.0f} MB", "")
    [page] = medians(runs, lambda: wall_seconds(*export(trace, "html")))
    show(".html, time to write", f"{page:.2f} s", f".json {slow:.2f} s",
         f"{page / slow:.1f}x as long")
    show("  size", f"{size_of(trace, 'html') / 2**20:.1f} MiB", "", "")
