"""`cyclictest -b --tracemark` turns the top level off, and must stop ktr's own instances too."""
import re

import pytest

from support.state import AWAIT, TRACEFS, unchanged
from support.tools import events, info, ktr

# It mounts debugfs. Afterwards, a program makes calls that must not be in the file.
BREAK = "unshare -m cyclictest -q -i 10000 -N -b 1 --tracemark; known syscalls 3"
GETPPID = "syscalls:sys_enter_getppid"


@pytest.fixture(autouse=True)
def as_found(guest):
    with unchanged(guest):
        yield
        guest.sh(f"cd {TRACEFS}; : >trace; echo 1 >tracing_on; "
                 "! grep ^hist events/ftrace/print/trigger")


def assert_ends_with_the_mark(trace, done, was_paused=False):
    thread, value = re.search(r"Break thread: (\d+)\n# Break value: (\d+)", done.out).groups()
    [mark] = events(trace, "-e", "ftrace:print")
    assert (mark["pid"], mark["fields"]["buf"].strip()) == \
        (int(thread), f"hit latency threshold ({value} > 1)")
    assert not [event for event in events(trace) if event["comm"] == "known"]
    assert "cyclictest hit its latency threshold" in done.err
    assert ("was off" in done.err) == was_paused
    assert info(trace)["end_ns"] > mark["ts_ns"]


@pytest.mark.kernels("6.1", "newest")
@pytest.mark.parametrize("marks", ["", "-e print"])
def test_stops_what_was_started(guest, marks):
    done = guest.sh(f"ktr start -e sched_switch -e {GETPPID} {marks} -b 1M; {BREAK}; ktr stop")
    assert_ends_with_the_mark(guest / "trace.ktr", done)


@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("flags, file", [("--last 1m --profile=50", "trace.ktr"),
                                         ("--when oom:mark_victim", "trace-1.ktr")])
def test_ends_a_flight_recording_although_an_earlier_one_left_tracing_off(guest, flags, file):
    done = guest.sh(AWAIT + f"""
        echo 0 >{TRACEFS}/tracing_on
        ktr record {flags} -e {GETPPID} -a -b 1M 2>/tmp/said & recorder=$!
        await 'grep -q USR2 /tmp/said'
        {BREAK}
        wait $recorder && cat /tmp/said >&2; rm /tmp/said""")
    assert_ends_with_the_mark(guest / file, done)


@pytest.mark.kernels("6.12")
def test_other_uses_of_the_top_level_go_on_and_stop_nothing(guest):
    guest.sh(f"""
        set -e
        ktr start -e {GETPPID} -b 1M
        ktr record -e print -o marks.ktr -b 1M sh -c 'echo other >{TRACEFS}/trace_marker'
        echo 0 >{TRACEFS}/tracing_on
        known syscalls 3; ktr stop""")
    assert len(events(guest / "marks.ktr")) == 1
    assert events(guest / "trace.ktr", "--comm", "known")


@pytest.mark.kernels("6.12")
def test_a_users_histogram_of_marks_is_saved_without_the_trigger(guest):
    guest.sh(f"""
        set -e
        ktr start -e print -b 1M
        cd {TRACEFS}
        grep -q 'trace(ktr_' events/ftrace/print/trigger
        echo hist:keys=ip >>events/ftrace/print/trigger
        for mark in 1 2 3; do echo $mark >trace_marker; done
        cd -; ktr extract -o extracted.ktr
        echo '!hist:keys=ip' >>{TRACEFS}/events/ftrace/print/trigger
        ktr stop""")
    text = ktr("report", guest / "extracted.ktr").out
    assert re.findall(r"trigger info: hist:keys=(\w+)|Hits: (\d+)", text) == [("ip", ""), ("", "3")]


@pytest.mark.kernels("6.12")
def test_the_trigger_goes_even_if_its_journal_is_lost(guest):
    done = guest.sh(AWAIT + f"""
        ktr record --last 1s -e {GETPPID} -a -b 1M 2>/tmp/said & recorder=$!
        await 'grep -q USR2 /tmp/said'
        grep -c ^hist {TRACEFS}/events/ftrace/print/trigger
        guard=$(pgrep -P $recorder -x ktr-guard)
        kill -KILL $guard $recorder; wait
        await "! grep -qs '^State:.[^Z]' /proc/$guard/status"
        rm /run/ktr/* /tmp/said; ktr reset""")
    assert done.out.startswith("1\n")


@pytest.mark.kernels("6.12")
def test_a_machine_without_cyclictest_gets_no_trigger(guest):
    done = guest.sh(f"""
        set -e
        ktr=$(command -v ktr)
        PATH=/none $ktr start -e {GETPPID} -b 64K
        cat {TRACEFS}/{{set_event,dynamic_events}}; ktr reset --all
        PATH=/none $ktr record --dry-run -a --comm cyclictest --when oom:mark_victim >named.txt""")
    assert done.out == ""
    assert "cyclictest -b" in (guest / "named.txt").read_text()


@pytest.mark.kernels("6.12")
def test_stops_what_was_started_again_after_a_resume(guest):
    done = guest.sh(f"""
        ktr start -e {GETPPID} -b 1M
        {{ {BREAK}; ktr save -o first.ktr; ktr resume; }} >/dev/null 2>&1
        grep -h ^traceoff {TRACEFS}/instances/ktr_*/events/synthetic/*/trigger
        {BREAK}; ktr stop""")
    assert done.out.startswith("traceoff:count=1000\n")
    assert_ends_with_the_mark(guest / "trace.ktr", done, was_paused=True)


@pytest.mark.kernels("6.12")
def test_the_top_level_stays_on_for_a_tracer_that_came_meanwhile(guest):
    done = guest.sh(f"""
        set -e
        top={TRACEFS}
        echo 0 >$top/tracing_on
        ktr start -e {GETPPID} -b 64K
        echo oom:mark_victim >$top/set_event
        ktr reset --all; cat $top/tracing_on
        echo 0 >$top/tracing_on
        ktr start -e {GETPPID} -b 64K; cat $top/tracing_on
        ktr reset --all; : >$top/set_event""")
    assert done.out == "1\n0\n"
    assert done.err.count("cyclictest -b cannot stop this recording") == 1


@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("second", ["--last 1s -a -e oom:mark_victim", "-e print"])
def test_the_last_ktr_to_need_the_top_level_turns_it_off(guest, second):
    done = guest.sh(f"""
        set -e
        echo 0 >{TRACEFS}/tracing_on
        ktr start -e {GETPPID} -b 64K
        ktr record {second} -b 64K sh -c 'ktr reset --all; cat {TRACEFS}/tracing_on'
        cat {TRACEFS}/tracing_on""")
    assert done.out == "1\n0\n"
