"""Traces that are made up, of any size."""
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.measure import KTR, output_of


def switch_text(prev: str, state: str, next: str) -> str:
    return (f"sched_switch: prev_{prev.replace(' ', ' prev_')} prev_state={state} ==> "
            f"next_{next.replace(' ', ' next_')}")


def scheduler_text(switches: int, cpus: int, tasks: int, stacks: int) -> Iterator[str]:
    """Tasks take turns to wake, run, and sleep at one of so many stacks."""
    chance = random.Random(1)
    for turn in range(switches):
        cpu, pid, stack = turn % cpus, 1000 + turn % tasks, turn % max(stacks, 1)

        def head(task: str, step: int) -> str:
            us = 10 * turn + step
            return f"{task} [{cpu:03}] d..2. {100 + us // 10**6}.{us % 10**6:06}: "

        idle, task = f"comm=swapper/{cpu} pid=0 prio=120", f"comm=worker pid={pid} prio=120"
        yield head("<idle>-0", 0) + f"sched_waking: {task} target_cpu={cpu:03}\n"
        yield head("<idle>-0", chance.randrange(1, 5)) + switch_text(idle, "R", task) + "\n"
        yield head(f"worker-{pid}", 8) + switch_text(task, "S", idle) + "\n"
        if stacks:
            yield head(f"worker-{pid}", 9) + "<stack trace>\n"
            yield from (f" => level{place}_{digit}\n" for place, digit in enumerate(f"{stack:05}"))


def from_text(folder: Path, lines: Iterable[str]) -> Path:
    text, trace = folder / "generated.txt", folder / "generated.ktr"
    with open(text, "w") as out:
        out.writelines(lines)
    output_of(KTR, "export", text, "-o", trace)
    text.unlink()
    return trace
