"""Whatever goes wrong, the file can be read and the kernel is left as it was found."""
import pytest

from support.guest import Guest
from support.state import AWAIT, TRACEFS, tracefs_state, unchanged
from support.tools import info, ktr

GETPPID = "syscalls:sys_enter_getppid"
PROBED = f"-e {GETPPID} --uprobe $(command -v known):add"
RECORDING = AWAIT + f"""
    ktr record {PROBED} & recorder=$!
    await '[[ -e trace.ktr ]]'
    guard=$(pgrep -P $recorder -x ktr-guard)
    known syscalls 50
"""


@pytest.fixture
def busy(guest):
    """A guest in which someone else is tracing, whose set-up and events must survive the test."""
    guest.sh(f"""
        cd {TRACEFS}
        echo 'p:theirs/open do_sys_openat2' >>kprobe_events
        mkdir instances/theirs
        echo 'prev_pid == 1' >events/sched/sched_switch/filter
        echo 'prev_pid == 2' >instances/theirs/events/sched/sched_switch/filter
        echo sched_switch >set_event
        echo sched_switch >instances/theirs/set_event
        echo their words >trace_marker""")
    try:
        with unchanged(guest):
            yield guest
        guest.sh(f"grep -q 'their words' {TRACEFS}/trace")
    finally:
        guest.sh(f"""
            cd {TRACEFS}
            rmdir instances/theirs; : >set_event; echo 0 >events/sched/sched_switch/filter; : >trace
            echo '-:theirs/open' >>kprobe_events""")


def calls(trace, **options):
    return info(trace, **options)["event_counts"][GETPPID]


@pytest.mark.parametrize("signal", ["INT", "TERM", "HUP"])
@pytest.mark.kernels("6.12")
def test_a_signal_gives_a_whole_file(busy, signal):
    busy.sh(RECORDING + f"kill -{signal} $recorder; wait $recorder")
    assert info(busy / "trace.ktr")["complete"] and calls(busy / "trace.ktr") == 100


def test_the_guard_cleans_up_after_kill_9(busy):
    busy.sh(RECORDING + f"""
        await 'ktr info 2>&1 | grep -Eq " 100 .* {GETPPID}"'
        kill -KILL $recorder
        await "! grep -qs '^State:.[^Z]' /proc/$guard/status" """)
    assert not info(busy / "trace.ktr", status=3)["complete"]
    assert ktr("report", busy / "trace.ktr", status=3).out.count("sys_getppid()") == 100


@pytest.mark.parametrize("cleaner", ["reset", f"record {PROBED} true"])
@pytest.mark.kernels("6.1")
def test_the_next_ktr_cleans_up_when_the_guard_dies_too(busy, cleaner):
    busy.sh(RECORDING + """
        kill -KILL $guard $recorder; wait
        await "! grep -qs '^State:.[^Z]' /proc/$guard/status" """)
    left = "\n".join(tracefs_state(busy))
    assert "instances/ktr_" in left and "dynamic_events:p:ktr_" in left
    assert "removed what" in busy.sh(f"ktr {cleaner}").err


@pytest.mark.kernels("6.1")
def test_a_full_disk(busy):
    done = busy.sh(f"""
        mkdir /tmp/small && mount -t tmpfs -o size=100k small /tmp/small
        ktr record -o /tmp/small/trace.ktr -e {GETPPID} known syscalls 100000000
        status=$?
        cp /tmp/small/trace.ktr .; umount /tmp/small; rmdir /tmp/small
        pgrep -x known || exit $status""", status=1)
    assert "No space left on device" in done.err and "can be read" in done.err
    assert calls(busy / "trace.ktr", status=3) > 1000


@pytest.mark.kernels("6.1")
def test_a_reader_that_goes_away(busy):
    busy.sh("ktr record -o - -e sched_switch -a | head -c 10 >/dev/null")


@pytest.mark.kernels("6.1")
def test_each_failure_of_the_set_up_undoes_itself(busy):
    failures = {
        "-e sched_swich true": "Did you mean sched:sched_switch",
        "-e sched -C monno true": "Did you mean mono",
        "-e sched --cpus 77 true": "no CPU 77",
        "-e sched -P 4000000": "no process 4000000",
        "-e sched -b 100G true": "do not fit",
        "-e sched no-such-command": "no such command",
        "-e sched --user no-such-user true": "no user",
        "-p wakeup_dl -O nonsense true": "SCHED_TRACER|no such option",
        f"{PROBED} -e sched_switch -f 'nonsense == 1' touch ran": "Field not found",
        f"{PROBED} -R nonsense touch ran": "A trigger is like",
        f"{PROBED} -o /no/such/folder/trace.ktr touch ran": "cannot write",
        f"{PROBED} ./broken": "cannot run ./broken",
    }
    (busy / "broken").write_text("#!/no/such/interpreter\n")
    (busy / "broken").chmod(0o755)
    for words, causes in failures.items():
        err = busy.sh(f"ktr record {words}", status=1).err
        assert any(cause in err for cause in causes.split("|")), err
    assert [path.name for path in busy.folder.iterdir()] == ["broken"]


@pytest.mark.kernels("6.1")
def test_without_permission(guest):
    as_nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups /tmp/ktr-for-nobody"
    done = guest.sh(f"""
        install $(command -v ktr) /tmp/ktr-for-nobody
        {as_nobody} record -e sched true; echo $?
        {as_nobody} doctor; echo $?
        rm /tmp/ktr-for-nobody""")
    assert "sudo" in done.err and "sudo" in done.out
    assert done.out.startswith("1\n") and done.out.endswith("\n1\n")


@pytest.mark.kernels("6.12")
def test_a_profile_needs_no_tracefs(guest):
    guest.sh("""
        install $(command -v ktr known) /tmp
        read -r before </proc/sys/kernel/perf_event_paranoid
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        setpriv --reuid 65534 --regid 65534 --clear-groups \\
            /tmp/ktr record --profile=99 -o - /tmp/known burn 3 >trace.ktr
        status=$?
        echo $before >/proc/sys/kernel/perf_event_paranoid; rm /tmp/ktr /tmp/known
        exit $status""")
    assert info(guest / "trace.ktr")["event_counts"]["ktr:sample"] >= 5


@pytest.mark.kernels("6.1")
def test_two_at_once_and_a_reset_between(busy):
    done = busy.sh(RECORDING + f"""
        ktr record -o second.ktr {PROBED} known syscalls 7
        ktr reset --all
        known syscalls 1
        kill -INT $recorder; wait $recorder""")
    assert (calls(busy / "trace.ktr"), calls(busy / "second.ktr")) == (116, 14)
    assert "left 1 running ktr alone" in done.err


@pytest.mark.kernels("6.12")
def test_an_instance_that_someone_holds_open_waits_for_reset(guest):
    with unchanged(guest):
        done = guest.sh(RECORDING + f"""
            exec 5<{TRACEFS}/instances/ktr_*/trace_pipe
            kill -INT $recorder; wait $recorder
            exec 5<&-
            ktr reset""")
    assert "run 'ktr reset'" in done.err and "removed what 1" in done.err


@pytest.mark.kernels("6.1")
def test_a_tracer_that_cannot_be_stopped_keeps_its_filter(guest):
    with unchanged(guest):
        done = guest.sh(AWAIT + f"""
            ktr record -p function_graph -l do_nanosleep & recorder=$!
            await '[[ -e trace.ktr ]]'
            exec 5<{TRACEFS}/per_cpu/cpu0/trace_pipe
            kill -INT $recorder; wait $recorder
            cat {TRACEFS}/{{current_tracer,set_ftrace_filter,tracing_on}}
            exec 5<&-
            ktr reset >&2""")
    assert done.out.splitlines() == ["function_graph", "do_nanosleep", "0"]
    assert "run 'ktr reset'" in done.err


@pytest.mark.kernels("6.12")
def test_a_kernel_that_is_locked_down(kernel):
    with Guest(kernel, kernel_args="lockdown=confidentiality") as guest:
        done = guest.sh("ktr record -e sched true", status=1)
        assert "lockdown" in done.err
