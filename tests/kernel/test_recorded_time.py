"""A recording's span leaves out getting ready and winding up. Shares and rates depend on that."""
import json
import re

import pytest

from support import ktr_reader
from support.state import AWAIT
from support.tools import events, info, ktr

FEWEST_PROCESSES = 20  # in a guest, with the kernel's threads
pytestmark = pytest.mark.kernels("6.12")


def run_watched(guest, command):
    """Its output, and when it read each process's mappings, which is most of getting ready."""
    done = guest.sh(f"ktr record --kprobe pid_maps_open -o outer.ktr {command}")
    return done.out, [event["ts_ns"] for event in events(guest / "outer.ktr")]


def test_getting_ready_and_winding_up_are_left_out(guest):
    _, looks = run_watched(guest, "ktr record --offcpu --profile -a -d 200ms")
    trace = ktr_reader.read((guest / "trace.ktr").read_bytes())
    start, end = int(trace.properties["start_ns"]), int(trace.properties["end_ns"])
    assert sum(ts < start for ts in looks) >= FEWEST_PROCESSES
    assert start <= trace.records[0].ts
    # The other CPU may have been about to write an event as tracing went off.
    assert sum(record.ts > end for record in trace.records) <= 1
    assert info(guest / "trace.ktr")["duration_ns"] == max(end, trace.records[-1].ts) - start


def test_the_first_period_begins_after_getting_ready(guest):
    out, looks = run_watched(guest, "ktr top --offcpu -a -d 200ms --format json")
    start = json.loads(out.splitlines()[0])["start_ns"]
    assert sum(ts < start for ts in looks) >= FEWEST_PROCESSES


def test_the_kernels_symbols_are_read_beforehand_and_outlast_kill_9(guest):
    guest.sh(AWAIT + """
        ktr record --kprobe kallsyms_open -o outer.ktr sh -c '
            ktr record -e hrtimer_start sleep 1000 & echo $! >recorder; wait' & outer=$!
        await '[[ -e trace.ktr && -s recorder ]]'
        await 'ktr report 2>&1 | grep -q "sleep-.*function=hrtimer_wakeup"'
        read -r recorder <recorder
        guard=$(pgrep -P $recorder -x ktr-guard)
        kill -KILL $recorder $(pgrep -P $recorder -x sleep)
        await "! grep -qs '^State:.[^Z]' /proc/$guard/status"
        wait $outer""")
    listing = ktr("report", guest / "trace.ktr", status=3).out
    assert re.search(r"sleep-.*function=hrtimer_wakeup", listing)
    first = events(guest / "trace.ktr", status=3)[0]["ts_ns"]
    reads = [event["ts_ns"] for event in events(guest / "outer.ktr")]
    assert reads and max(reads) < first
