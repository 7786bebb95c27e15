"""Exports of real recordings, as trace-cmd and KernelShark see them."""
import pytest

from support import kernelshark, tracecmd
from support.tools import events, info, ktr, listing, run

GETPPID = "syscalls:sys_enter_getppid"


def exports(trace):
    for version in (6, 7):
        out = trace.with_name(f"v{version}.dat")
        ktr("export", trace, "-o", out, "--file-version", version)
        yield out


def without_names(lines):
    """A trace.dat holds one name for a task: its last."""
    return [{**line, "comm": None} for line in lines]


def test_other_tools_agree_on_every_event_of_an_export(guest):
    guest.sh(f"ktr record -a -e sched -e irq -e timer -e {GETPPID} known syscalls 500")
    trace = guest / "trace.ktr"
    lines = events(trace)
    assert sum(line["event"] == GETPPID for line in lines) == 1000
    for out in exports(trace):
        tracecmd.assert_agrees(out, lines)
        assert without_names(listing(out)) == without_names(listing(trace))
        assert [event[:2] for event in kernelshark.events(out)] == \
            sorted((line["ts_ns"], line["cpu"]) for line in lines)
        assert {event.comm for event in tracecmd.events(out)
                if event.name == "sys_enter_getppid"} == \
            {line["comm"] for line in lines if line["event"] == GETPPID}


@pytest.mark.kernels("6.12")
def test_an_export_keeps_the_kernel_symbols_of_stacks(guest):
    guest.sh("ktr record -e sched_switch -T sleep 0.1")
    for out in exports(guest / "trace.ktr"):
        stacks = [event.text for event in tracecmd.events(out, raw=False)
                  if event.name == "kernel_stack"]
        assert any("do_nanosleep" in stack for stack in stacks)


@pytest.mark.kernels("6.1")
def test_two_recordings_to_one_dat_name_are_both_kept(guest):
    later = guest.sh("""mkfifo /run/until; ktr record --sched -o a.dat cat /run/until 2>first.err &
        until [ -e a.dat.ktr ]; do sleep 0.1; done
        ktr record --sched -o a.dat true; echo >/run/until; wait; rm /run/until""")
    assert "to a-1.dat (" in later.err and "to a.dat (" in (guest / "first.err").read_text()
    assert sorted(path.name for path in guest.folder.glob("a*")) == ["a-1.dat", "a.dat"]


@pytest.mark.kernels("6.12")
def test_recording_to_a_dat_name_gives_a_trace_dat(guest):
    guest.sh(f"ktr record -o calls.dat -C boot -e {GETPPID} known syscalls 200")
    assert len(tracecmd.events(guest / "calls.dat")) == 400
    tracecmd.assert_agrees(guest / "calls.dat", events(guest / "calls.dat"))


def test_trace_cmd_draws_the_calls_of_an_export(guest):
    guest.sh("ktr record -p function_graph -l __task_pid_nr_ns known syscalls 200")
    trace = guest / "trace.ktr"
    calls = info(trace)["event_counts"]["ftrace:funcgraph_exit"]
    assert calls >= 400
    for out in exports(trace):
        tracecmd.assert_agrees(out, events(trace))
        assert run("trace-cmd", "report", "-i", out).out.count("|  __task_pid_nr_ns()") == calls


def sampled_frames(trace):
    lines = ktr("report", trace, "-e", "ktr:sample").out.splitlines()
    return [line.partition(" sample: ")[2] or line for line in lines]


@pytest.mark.kernels("6.12")
def test_an_export_keeps_user_stacks_and_their_symbols(guest):
    guest.sh("ktr record --profile known syscalls 100000")
    trace = guest / "trace.ktr"
    assert any("syscall_storm (known)" in frames for frames in sampled_frames(trace))
    for out in exports(trace):
        tracecmd.assert_agrees(out, events(trace))
        assert sampled_frames(out) == sampled_frames(trace)
