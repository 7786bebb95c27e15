"""On generated traces: how the cost grows with events, CPUs, tasks and stacks."""
from pathlib import Path

from benchmarks.generated import from_text, scheduler_text
from benchmarks.measure import KTR, compare, medians, show_memory, wall_seconds


def run(folder: Path, runs: int, scale: float) -> None:
    def seconds(view: str, switches: int, cpus: int = 2, tasks: int = 1000,
                stacks: int = 0) -> float:
        trace = from_text(folder, scheduler_text(switches, cpus, tasks, stacks))
        return medians(runs, lambda: wall_seconds(KTR, "report", trace, view))[0]

    tenth = int(100_000 * scale)
    small, usual = seconds("--sched", tenth), seconds("--sched", 10 * tenth)
    compare("--sched, ten times the events", usual, "a tenth", small)
    compare("--sched, the same events on 256 CPUs", seconds("--sched", 10 * tenth, cpus=256),
            "on 2", usual)
    compare(f"--sched, {tenth:,} tasks, ten turns each",
            seconds("--sched", 10 * tenth, tasks=tenth),
            "a tenth", seconds("--sched", tenth, tasks=tenth // 10))
    compare(f"--offcpu, {tenth:,} stacks, three sleeps each",
            seconds("--offcpu", 3 * tenth, tasks=10, stacks=tenth),
            "a tenth", seconds("--offcpu", 3 * tenth // 10, tasks=10, stacks=tenth // 10))
    commands = {
        "--weight critical": ("report", "--profile", "--weight", "critical"),
        "whatif --faster": ("whatif", "--faster", "worker=2x"),
    }
    for name, command in commands.items():
        times = []
        for switches in tenth, 10 * tenth:
            trace = from_text(folder, scheduler_text(switches, 2, 1000, 0))
            times += medians(runs, lambda: wall_seconds(KTR, *command, trace))
        compare(f"{name}, ten times the events", times[1], "a tenth", times[0])
        show_memory(f"{name}, {30 * tenth:,} events", *command, trace)
