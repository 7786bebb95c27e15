"""Running, timing and showing, for all parts."""
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KTR_BUILD", ROOT / "build")).resolve()
KTR = BUILD / "ktr"
KNOWN = BUILD / "tests/workloads/known"

# Runs the workload with the events on in an instance that nobody reads, and removes the instance.
UNREAD = """
tracefs=$(mktemp -d) && mount -t tracefs tracefs "$tracefs" || exit
instance=$tracefs/instances/ktr-bench-$$
trap 'rmdir "$instance"; umount "$tracefs"; rmdir "$tracefs"' EXIT
mkdir "$instance" && cd "$instance" || exit
echo mono >trace_clock
echo 1 >options/event-fork
sh -c 'echo $$ >set_event_pid && echo 1 >"events/$0/enable" && exec "$@"' "$@"
cd /
"""

# Gives perf a tracefs, in a mount namespace of its own.
WITH_TRACEFS = ("unshare", "-m", "sh", "-c",
                'mount -t tracefs tracefs /sys/kernel/tracing 2>/dev/null; exec "$@"', "sh")


def output_of(*words: object) -> str:
    done = subprocess.run([str(word) for word in words], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, errors="replace")
    if done.returncode:
        sys.exit(f"bench: {' '.join(map(str, words))} failed:\n{done.stdout[-2000:]}")
    return done.stdout


def number_in(text: str, pattern: str) -> float:
    found = re.search(pattern, text)
    if not found:
        sys.exit(f"bench: no match for {pattern} in:\n{text[-2000:]}")
    return float(found[1])


def count_in(trace: Path, key: str) -> int:
    out = subprocess.run([KTR, "info", trace, "--format", "json"], capture_output=True, check=True)
    return int(json.loads(out.stdout)[key])


def events_of(trace: Path) -> str:
    return f"{count_in(trace, 'events') / 1e6:.1f} M events"


def workload_seconds(*words: object) -> float:
    return number_in(output_of(*words), r"known \w+ \d+: ([\d.]+) ms") / 1000


def wall_seconds(*words: object) -> float:
    start = time.monotonic()
    subprocess.run([str(word) for word in words], stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL, check=True)
    return time.monotonic() - start


def peak_megabytes(*words: object) -> float:
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, words)], text=True, check=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return int(done.stderr.split()[-1]) / 1024


def medians(runs: int, *contenders: Callable[[], float]) -> list[float]:
    rounds = [[measure() for measure in contenders] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds)]


def show(what: str, ours: str, theirs: str, ratio: str) -> None:
    print(f"{what:<44}{ours:>12}{theirs:>28}{ratio:>16}", flush=True)


def show_memory(what: str, *words: object) -> None:
    show(what, f"{peak_megabytes(KTR, *words):.0f} MB", "", "")


def compare(what: str, large: float, base: str, small: float) -> None:
    show(what, f"{large:.3f} s", f"{base} {small:.3f} s", f"{large / small:.1f}x")


def unread_by_anyone(events: str) -> tuple[str, ...]:
    return "unshare", "-m", "bash", "-c", UNREAD, "bash", events


def converted(trace: Path) -> Path:
    copy = trace.with_suffix(".converted.ktr")
    copy.unlink(missing_ok=True)
    output_of(KTR, "export", trace, "-o", copy)
    return copy
