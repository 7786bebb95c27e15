"""What is hard to take out of the kernel again."""
import pytest

from support.state import AWAIT, TRACEFS, tracefs_state, unchanged
from support.tools import events, info

GETPPID = "syscalls:sys_enter_getppid"
# Each histogram uses a variable of the one before, and the last is on the event of the first.
CHAIN = """-e sys_enter_getppid -R 'hist:keys=common_pid:t0=common_timestamp' \\
    -e sys_exit_getppid -R 'hist:keys=common_pid:took=common_timestamp-$t0:onmatch(\
syscalls.sys_enter_getppid).trace(call,$took)' \\
    -e sys_enter_getppid -R 'hist:keys=common_pid,__syscall_nr:again=$took' -e synthetic:call"""
IN_A_CGROUP = AWAIT + f"""
    mkdir -p /run/cgroup && mount -t cgroup2 none /run/cgroup && mkdir /run/cgroup/job
    job() {{
        echo $BASHPID >/run/cgroup/job/cgroup.procs
        exec $CONTAINER ktr record -e {GETPPID} --uprobe $(command -v known):add
    }}
    job &
    await '[[ -e trace.ktr ]]'
    ktr reset >alive 2>&1; ls {TRACEFS}/instances >>alive
    echo 1 >/run/cgroup/job/cgroup.kill
    await 'rmdir /run/cgroup/job 2>/dev/null'
    umount /run/cgroup
"""


@pytest.mark.kernels("6.12")
def test_chained_histograms(guest):
    guest.sh(f"echo 'call u64 took' >>{TRACEFS}/synthetic_events")
    try:
        with unchanged(guest):
            done = guest.sh(f"ktr record {CHAIN} known syscalls 3 && ktr record -o clock.ktr "
                            f"{CHAIN} sh -c 'grep -o \"[[].*]\" {TRACEFS}/instances/*/trace_clock'")
            guest.sh(AWAIT + f"""
                ktr record -o killed.ktr {CHAIN} & recorder=$!
                await '[[ -e killed.ktr ]]'
                guard=$(pgrep -P $recorder -x ktr-guard)
                kill -KILL $guard $recorder; wait
                await "! grep -qs '^State:.[^Z]' /proc/$guard/status"
                ktr reset""")
    finally:
        guest.sh(f"echo '!call' >>{TRACEFS}/synthetic_events")
    assert "warning" not in done.err
    assert info(guest / "trace.ktr")["event_counts"]["synthetic:call"] == 6
    assert len(events(guest / "trace.ktr", "-e", GETPPID)) == 6
    assert "\n[mono]\n" in done.out


@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("container", ["", "unshare -m ./with-own-run"])
def test_the_next_recording_cleans_up_after_a_cgroup_was_killed(guest, container):
    (guest / "with-own-run").write_text('#!/bin/sh\nmount -t tmpfs run /run && exec "$@"\n')
    (guest / "with-own-run").chmod(0o755)
    with unchanged(guest):
        guest.sh(f"CONTAINER='{container}'" + IN_A_CGROUP)
        left = "\n".join(tracefs_state(guest))
        assert "instances/ktr_" in left and "dynamic_events:p:ktr_" in left
        assert "removed what" in guest.sh(f"ktr record -o next.ktr -e {GETPPID} true").err
    assert "nothing was left" in (guest / "alive").read_text()
    assert "ktr_" in (guest / "alive").read_text()


@pytest.mark.kernels("6.12")
def test_what_was_started_elsewhere_is_no_leftover(guest):
    with unchanged(guest):
        guest.sh(f"""
            ktr start -e {GETPPID} -f 'COMM == "known"'
            unshare -m sh -c 'mount -t tmpfs run /run && ktr reset --all'
            known syscalls 2; ktr stop""")
    assert info(guest / "trace.ktr")["event_counts"] == {GETPPID: 4}
