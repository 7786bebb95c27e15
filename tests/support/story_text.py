"""A story as the text of the kernel's `trace` file, with nanoseconds. It may have no calls."""
from collections import defaultdict

from support.story import HARDIRQ, PREEMPTED, RUNNABLE, STATES

WAKEUP = "comm={comm} pid={pid} prio=120 target_cpu={target_cpu:03}"
LINES = {
    "sched_switch": "prev_comm={prev_comm} prev_pid={prev_pid} prev_prio={prev_prio} "
                    "prev_state={state} ==> next_comm={next_comm} next_pid={next_pid} "
                    "next_prio={next_prio}",
    "sched_waking": WAKEUP, "sched_wakeup_new": WAKEUP,
    "sched_migrate_task": "comm={comm} pid={pid} prio=120 orig_cpu={orig_cpu} dest_cpu={dest_cpu}",
    "task_newtask": "pid={pid} comm={comm} clone_flags={clone_flags:x} oom_score_adj=0",
    "task_rename": "pid={pid} oldcomm={oldcomm} newcomm={newcomm} oom_score_adj=0",
    "irq_handler_entry": "irq={irq} name={name}", "irq_handler_exit": "irq={irq} ret=handled",
    "sys_enter": "NR {id} (0, 0, 0, 0, 0, 0)", "sys_exit": "NR {id} = {ret}",
    "contention_begin": "{lock_addr:016x} (flags=MUTEX)",
    "contention_end": "{lock_addr:016x} (ret=0)",
    "print": "{buf}",
}
LETTERS = {**STATES, RUNNABLE: "R", PREEMPTED: "R+"}


def write_text(story, path):
    lines = ["# tracer: nop\n"]
    for event in sorted(story.pings, key=lambda event: event.ts):
        name, values = event.name.split(":")[1], defaultdict(int, event.values)
        if event.lost:
            lines.append(f"CPU:{event.cpu} [LOST {event.lost} EVENTS]\n")
        values["state"] = LETTERS[values["prev_state"]]
        lines.append(f"{'<...>' if event.pid else '<idle>':>16}-{event.pid:<7} [{event.cpu:03}] "
                     f"{'d.h1.' if values['common_flags'] & HARDIRQ else '.....'} "
                     f"{event.ts // 10**9:5}.{event.ts % 10**9:09}: "
                     f"{'tracing_mark_write' if name == 'print' else name}: "
                     f"{LINES[name].format_map(values).rstrip()}\n")
    path.write_text("".join(lines))
    return path
