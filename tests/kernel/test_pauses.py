"""Time in which the kernel was told to record nothing is no quiet time."""
import json

import pytest

from support.state import AWAIT, TRACEFS, unchanged
from support.tools import events, info, ktr, listing, tables

pytestmark = pytest.mark.kernels("6.12")

MS = 1_000_000
# getpgid turns tracing off, and kill turns it on. Each pause hides a getsid, and cuts a call.
WORK = """
import os, sys, time
for pause in range(int(sys.argv[1])):
    os.getsid(0)
    os.getpgid(1)
    os.getsid(0)
    until = time.monotonic() + float(sys.argv[2])
    while time.monotonic() < until:
        pass
    os.kill(1, 0)
os.getsid(0)
"""
PYTHON = "/usr/bin/python3 -SI work.py"
OFF = "-e sys_enter_getsid -e sys_enter_getpgid -R 'traceoff{} if pid == 1'"
ON = "-e sys_enter_kill -R traceon"


@pytest.fixture(autouse=True)
def work(guest):
    (guest / "work.py").write_text(WORK)
    with unchanged(guest):
        yield


def pauses(trace):
    return [(line["start_ns"], line["ts_ns"]) for line in listing(trace) if "paused" in line]


def totals(trace):
    return {pause["cause"]: pause for pause in info(trace).get("pauses", [])}


@pytest.mark.kernels("6.1", "newest")
def test_every_pause_by_triggers_is_found_however_short(guest):
    guest.sh(f"""ktr record {OFF.format('')} {ON} {PYTHON} 200 0
                 ktr record -o counted.ktr {OFF.format(':3')} {ON} {PYTHON} 9 0""")
    trace = guest / "trace.ktr"
    assert totals(trace)["tracing_off"]["count"] == len(pauses(trace)) == 200
    story = [line.get("paused") or line["event"] for line in listing(trace)
             if line.get("event") != "syscalls:sys_enter_kill"]
    assert story[:-1] == ["syscalls:sys_enter_getsid", "syscalls:sys_enter_getpgid",
                          "tracing_off"] * 200
    assert info(trace)["lost"] == 0 and len(pauses(guest / "counted.ktr")) == 3


def test_stacks_samples_and_every_report_keep_to_a_pause(guest):
    done = guest.sh(f"ktr record --profile=200 --sched --syscalls {OFF.format('')} "
                    f"{ON} {PYTHON} 1 0.7")
    trace = guest / "trace.ktr"
    [(start, end)] = pauses(trace)
    assert end - start >= 700 * MS and "tracing was off for" in done.err
    assert events(trace, "-e", "ktr:sample")
    assert not [event for event in events(trace, "-e", "ktr:sample,ktr:stack,sched")
                if start < event["ts_ns"] < end]
    calls = {row["name"]: row for row in tables(trace, "--syscalls")["syscalls"]}
    assert [calls.get(name, {}).get("count", 0) for name in ("getsid", "getpgid")] == [2, 0]
    for view in ("--sched", "--profile", "--syscalls"):
        report = ktr("report", trace, view)
        assert "tracing was off" in " ".join(report.out.split()) and "tracing was off" in report.err
    before = ktr("report", trace, "--syscalls", "--to", f"{(start - MS) / 1e9:.9f}")
    assert "tracing was off" not in " ".join(before.out.split())
    ktr("report", trace, "--strict", status=3)
    for copy in (guest / "copy.dat", guest / "copy.ktr"):
        ktr("export", trace, "-o", copy)
        assert pauses(copy) == [(start, end)] and info(copy)["lost"] == 0


@pytest.mark.parametrize("script", ["ktr record {} -a {}", "ktr start {} -a; {}; ktr stop"])
def test_a_pause_that_nothing_ends(guest, script):
    done = guest.sh(script.format(f"-e sched_switch {OFF.format('')}", f"{PYTHON} 2 0.3"))
    trace = guest / "trace.ktr"
    [(start, end)] = pauses(trace)
    [cause] = events(trace, "-e", "sys_enter_getpgid")
    assert cause["ts_ns"] < start
    assert end == info(trace)["end_ns"] >= start + 600 * MS and "tracing was off" in done.err


@pytest.mark.short_suite
def test_a_write_to_tracing_on(guest):
    (guest / "writer.sh").write_text(f"""
        for switch in {TRACEFS}/instances/ktr_*/tracing_on; do :; done
        echo 0 >$switch; sleep 1; echo 1 >$switch
        sleep 0.5
        echo 0 >$switch; echo 1 >$switch
        sleep 0.5""")
    guest.sh("ktr record -e sys_enter_write,sys_exit_write bash writer.sh")
    trace = guest / "trace.ktr"
    writes, found = [event["ts_ns"] for event in events(trace)], pauses(trace)
    assert len(writes) == 4, "the entry of each write of 0, and the exit of each write of 1"
    for off, on in zip(writes[::2], writes[1::2]):
        assert any(start < on and off < end for start, end in found)
    assert 1000 * MS <= max(end - start for start, end in found)
    assert totals(trace)["tracing_off"]["duration_ns"] < info(trace)["duration_ns"] - 400 * MS


def test_a_started_recording_that_was_turned_off_by_hand(guest):
    guest.sh(f"""ktr start -e sched_switch; sleep 0.1
                 echo 0 >{TRACEFS}/instances/ktr_*/tracing_on; sleep 0.3; ktr stop""")
    trace = guest / "trace.ktr"
    assert pauses(trace) == [(events(trace)[-1]["ts_ns"] + 1, info(trace)["end_ns"])]


def test_a_live_table_tells_of_the_periods_that_a_pause_touches(guest):
    done = guest.sh(AWAIT + f"""
        ktr top --sched -a --interval 300ms --format json >periods & top=$!
        await '[[ -s periods ]]'
        echo 0 >{TRACEFS}/instances/ktr_*/tracing_on
        await 'grep -q "tracing was off" periods'
        kill -INT $top; wait $top; cat periods""")
    periods = done.out.splitlines()
    assert "tracing was off" not in periods[0] and "tracing was off" in periods[-1]
    assert {json.loads(period)["lost"] for period in periods} == {0}
