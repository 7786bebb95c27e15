"""The state of tracefs in a guest, to show that ktr leaves it as it was found."""
from contextlib import contextmanager

TRACEFS = "/sys/kernel/tracing"

# The first use of tracing grows the top-level buffer from a stub, whoever uses it. Do that first.
SNAPSHOT = f"""
cd {TRACEFS}
read -r size <buffer_size_kb
[[ $size == *expanded* ]] && echo 0 >events/task/task_newtask/enable
shopt -s nullglob
for top in . instances/*; do
    for file in $top/{{current_tracer,tracing_on,trace_clock,tracing_cpumask,trace_options}} \\
            $top/{{buffer_size_kb,buffer_percent,set_event,set_event_*pid,set_ftrace_*}} \\
            $top/events/{{task/*,sched/sched_switch,sched/sched_waking}}/{{filter,trigger}}; do
        files+=("$file")
    done
done
grep -s '' "${{files[@]}}" set_graph_* max_graph_depth tracing_thresh dynamic_events \\
    saved_cmdlines_size options/{{func*,sleep-time}}
echo instances: instances/*
echo journals: /run/ktr/* /dev/shm/ktr-*/*
grep tracefs /proc/mounts
"""

# For a script: waits until the shell condition $1 holds. To start a program, even sleep, takes a
# guest as long as this pause.
AWAIT = """
await() {
    local give_up=$((SECONDS + 150))
    until eval "$1"; do
        ((SECONDS < give_up)) || { echo "gave up waiting for: $1" >&2; exit 99; }
        read -rt 0.1 <>/dev/silent || :
    done
}
"""


def tracefs_state(guest):
    return guest.sh(SNAPSHOT).out.splitlines()


@contextmanager
def unchanged(guest):
    """Fails unless tracefs is the same after the block as before it."""
    before = tracefs_state(guest)
    yield
    assert tracefs_state(guest) == before
