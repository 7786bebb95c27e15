"""On generated traces: very many short-lived tasks, waiters for a lock, and stacks to diff."""
import importlib
from collections.abc import Iterator
from pathlib import Path

from benchmarks.generated import from_text, scheduler_text, switch_text
from benchmarks.measure import (KTR, compare, converted, medians, peak_megabytes, show, show_memory,
                                wall_seconds)


def short_lives(tasks: int) -> Iterator[str]:
    """A shell starts one task after another, and each runs once and exits."""
    for turn in range(tasks):
        pid = 1000 + turn
        shell, job = "comm=sh pid=9 prio=120", f"comm=job pid={pid} prio=120"
        events = (
            ("sh-9", f"task_newtask: pid={pid} comm=job clone_flags=1200000 oom_score_adj=0"),
            ("sh-9", f"sched_wakeup_new: {job} target_cpu=000"),
            ("sh-9", switch_text(shell, "S", job)),
            (f"job-{pid}", f"sched_process_exit: {job}"),
            (f"job-{pid}", f"sched_waking: {shell} target_cpu=000"),
            (f"job-{pid}", switch_text(job, "Z", shell)))
        for step, (task, event) in enumerate(events):
            us = 60 * turn + 10 * step
            yield f"{task} [000] d..2. {100 + us // 10**6}.{us % 10**6:06}: {event}\n"


def queue_for_a_lock(folder: Path, waiters: int) -> Path:
    """All wait for one mutex, and then each hands it to the next."""
    wait, wake, sleeping = 128, 129, 1
    story = importlib.import_module("support.story").Story(path=folder / "generated.dat")
    for number in range(waiters):
        pid, arrival, handover = 10 + number, 1000 * number, 1000 * (waiters + number)
        story.add(arrival, pid, "sys_enter_futex", uaddr=0x4000, op=wait)
        story.switch(arrival + 100, pid, sleeping, pid + 1 if number + 1 < waiters else 9)
        story.add(handover, pid - 1, "sys_enter_futex", uaddr=0x4000, op=wake)
        story.wake(handover + 100, pid - 1, pid)
        story.add(handover + 200, pid - 1, "sys_exit_futex")
        story.switch(handover + 300, pid - 1, sleeping, pid)
        story.add(handover + 400, pid, "sys_exit_futex")
    return converted(story.saved())


def run(folder: Path, runs: int, scale: float) -> None:
    tasks, waiters, stacks = (int(count * scale) for count in (200_000, 20_000, 100_000))
    trace = from_text(folder, short_lives(tasks))
    show_memory(f"Memory, {tasks:,} tasks, --sched", "report", trace, "--sched")
    show_memory("  --by comm", "report", trace, "--sched", "--by", "comm")
    show_memory("  the HTML report", "export", trace, "--format", "html", "-o", "-")

    def lock_seconds(count: int) -> list[float]:
        queue = queue_for_a_lock(folder, count)
        return medians(runs, lambda: wall_seconds(KTR, "report", queue, "--locks"),
                       lambda: wall_seconds(KTR, "why", "lock", queue))

    for what, large, small in zip(("--locks", "why lock"), lock_seconds(waiters),
                                  lock_seconds(waiters // 10)):
        compare(f"{what}, {waiters:,} waiters", large, "a tenth", small)
    trace = from_text(folder, scheduler_text(3 * stacks, 2, 10, stacks))
    diff, tree = (KTR, "diff", trace, trace, "--tree"), (KTR, "report", trace, "--tree")
    both, one = medians(runs, lambda: wall_seconds(*diff), lambda: wall_seconds(*tree))
    compare(f"diff --tree, {stacks:,} stacks", both, "--tree", one)
    both, one = peak_megabytes(*diff), peak_megabytes(*tree)
    show("  its memory", f"{both:.0f} MB", f"--tree {one:.0f} MB", f"{both / one:.1f}x")
