"""Natively and in guests: what a recording does to the traced program, and to others."""
import os
import re
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import BUILD, KTR, ROOT, WITH_TRACEFS, medians, number_in, output_of, show

TARGETS = ["tests/workloads/stacks/disturbed"]
DISTURBED = BUILD / TARGETS[0]
# What a plain `ktr record` takes, as near as perf has it.
LIKE_KTR = ("perf", "record", "-q", "--call-graph", "dwarf", "-e", "cpu-clock/freq=999/",
            "-e", "sched:sched_switch", "-e", "sched:sched_waking/call-graph=no/")
LIBC = "/lib/x86_64-linux-gnu/libc.so.6"


@contextmanager
def running(*words: object) -> Iterator[int]:
    with subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(1)
            yield process.pid
        finally:
            process.send_signal(signal.SIGINT)


def redis(folder: Path, runs: int, scale: float) -> None:
    """The server and one client share CPU 0, so each request is two switches.

    Many short rounds, since the machine's speed drifts by more than is being measured."""
    socket = folder / "redis.sock"

    def rate() -> float:
        return number_in(output_of("taskset", "-c", "0", "redis-benchmark", "-s", socket, "-c", 1,
                                   "-t", "get", "-n", int(40_000 * scale), "--csv"),
                         r'"GET","([\d.]+)"')

    def under(*recorder: object) -> Callable[[], float]:
        def measure() -> float:
            with running(*recorder):
                return rate()
        return measure

    with running("taskset", "-c", "0", "redis-server", "--port", 0, "--unixsocket", socket,
                 "--save", "", "--dir", folder) as pid:
        ours = (KTR, "record", "-o", folder / "redis.ktr", "-P", pid)
        bare, plain, sched, exact, theirs = medians(
            3 * runs, rate, under(*ours), under(*ours, "--sched"),
            under(*ours, "--sched", "--offcpu", "--profile"),
            under(*WITH_TRACEFS, *LIKE_KTR, "-o", os.devnull, "-p", pid))
    for name, found in ("", plain), (" --sched", sched), (", every stack", exact):
        show(f"redis, throughput lost{name}", f"{1 - found / bare:.0%}",
             f"perf {1 - theirs / bare:.0%}", f"of {bare:,.0f}/s")


def thread_stalls(folder: Path, runs: int) -> None:
    def longest(*recorder: object) -> Callable[[], float]:
        def measure() -> float:
            with subprocess.Popen([str(word) for word in (*recorder, DISTURBED, "threads", 3000)],
                                  stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                                  text=True) as traced:
                while traced.poll() is None:
                    output_of(KTR, "record", "-o", folder / "other.ktr", "true")
                return number_in(traced.communicate()[0], r"threads: ([\d.]+)")
        return measure

    bare, ours, theirs = medians(runs, longest(), longest(KTR, "record", "-o", folder / "t.ktr"),
                                 longest(*WITH_TRACEFS, *LIKE_KTR, "-o", os.devnull))
    show("Longest pthread_create, beside a recorder", f"{ours:.1f} ms", f"perf {theirs:.1f} ms",
         f"untraced {bare:.1f}")


def in_guest(folder: Path, kernel: str, runs: int, *commands: str) -> list[float]:
    """The median time that each command's workload reports.

    The clock counts instructions. There is one CPU, since the emulator then starves one of two."""
    script = folder / "disturb.sh"
    script.write_text("cd /tmp; mount -t tmpfs hidden /usr/lib/debug\n"
                      + "\n".join(commands * runs))
    out = output_of(ROOT / "tests/support/in-guest", "-i", "-c", 1, "-k", kernel, "-t", 3000,
                    script)
    if "ktr: warning: lost" in out:
        print("  (ktr lost some stacks, and so did less)")
    times = [float(ms) for ms in re.findall(r"disturbed \w+: ([\d.]+) ms", out)]
    if len(times) != len(commands) * runs:
        raise SystemExit(f"bench: a workload did not finish:\n{out[-2000:]}")
    return [statistics.median(times[i::len(commands)]) for i in range(len(commands))]


def forks(folder: Path, runs: int) -> None:
    work = f"{DISTURBED} forks 500"
    bare, ours, theirs = in_guest(folder, "6.12-rt", runs, work, f"{KTR} record {work}",
                                  f"{' '.join(LIKE_KTR)} {work}")
    show("fork, exit and wait, on 6.12-rt", f"{ours:.0f} ms", f"perf {theirs / bare:.1f}x",
         f"{ours / bare:.2f}x")


def bystander(folder: Path, runs: int) -> None:
    work = f"{DISTURBED} mallocs 20000"

    def beside(recorder: str) -> str:
        return (f"{recorder} sh -c 'echo >on; read end <off' & read on <on; sleep 1; {work};"
                " echo >off; wait")

    bare, ours, theirs = in_guest(
        folder, "6.12", runs,
        f"mkfifo on off 2>/dev/null && perf probe -q -x {LIBC} peer=malloc; {work}",
        beside(f"{KTR} record --uprobe libc:malloc"),
        beside("trace-cmd record -q -F -e probe_libc:peer"))
    show("Another process's malloc, beside a uprobe", f"{ours:.1f} ms",
         f"trace-cmd {theirs / bare:.0f}x", f"{ours / bare:.2f}x")


def run(folder: Path, runs: int, scale: float) -> None:
    redis(folder, runs, scale)
    thread_stalls(folder, runs)
    forks(folder, min(runs, 3))
    bystander(folder, min(runs, 3))
