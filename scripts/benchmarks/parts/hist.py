"""In a guest that counts instructions: ktr hist beside recording, and beside bpftrace."""
import re
from pathlib import Path

from benchmarks.measure import KNOWN, KTR, ROOT, output_of, show

# What `ktr hist runqueue` measures, though with no minimum, maximum or sum.
WAITS = """
tracepoint:sched:sched_waking, tracepoint:sched:sched_wakeup_new { @since[args->pid] = nsecs; }
tracepoint:sched:sched_switch {
    if (args->prev_pid != 0 && (args->prev_state & 255) == 0) { @since[args->prev_pid] = nsecs; }
    $since = @since[args->next_pid];
    if ($since != 0) { @waits = hist(nsecs - $since); delete(@since[args->next_pid]); }
}
"""

SCRIPT = """
set -e
cd /tmp && mount -t debugfs debugfs /sys/kernel/debug
work='{known} pingpong {rounds}'
$work
{ktr} hist runqueue -a $work
{ktr} record --sched -a $work
bpftrace "$OUT/waits.bt" -c "$work"
"""


def run(folder: Path, runs: int, scale: float) -> None:
    """One run is enough, as other load does not show. With one CPU, a round has two waits."""
    rounds = max(int(2_000 * scale), 100)
    (folder / "waits.bt").write_text(WAITS)
    (folder / "hist").write_text(SCRIPT.format(known=KNOWN, ktr=KTR, rounds=rounds))
    text = output_of(ROOT / "tests/support/in-guest", "-k", "6.1", "-i", "-c", 1, "-a",
                     "norandmaps", "-o", folder, folder / "hist")
    plain, *traced = (float(ms) * 1e3 / rounds / 2
                      for ms in re.findall(r"known pingpong \d+: ([\d.]+) ms", text))
    ours, *theirs = (us - plain for us in traced)
    show("A switch of a ping-pong, untraced", f"{plain:.1f} us", "", "")
    for peer, added in zip(("ktr record", "bpftrace"), theirs, strict=True):
        show("  added by ktr hist runqueue", f"{ours:.1f} us", f"{peer} {added:.1f} us",
             f"{ours / added:.2f}x")
