"""stream, uprobe and kprobe: a recording that is shown while it is made."""
import json
import re

import pytest

from support.state import AWAIT
from support.tools import ktr, tables

pytestmark = pytest.mark.kernels("6.12")


def test_stream_lists_every_event_and_leaves_no_file(guest):
    out = guest.sh("ktr stream -e sys_enter_getppid --format json known syscalls 300").out
    lines = [json.loads(line) for line in out.splitlines()]
    assert [line["event"] for line in lines] == ["syscalls:sys_enter_getppid"] * 600
    assert {line["comm"] for line in lines} == {"known"}
    assert not list(guest.folder.iterdir())


def test_stream_shows_an_event_at_once_and_ends_with_its_reader(guest):
    result = guest.sh("""
        ktr stream -e sched_process_exec sh -c 'exec sleep 170' | head -n 1
        echo "status ${PIPESTATUS[0]}"; ls /sys/kernel/tracing/instances""", timeout=120)
    assert re.fullmatch(r".* sched_process_exec: .*\nstatus 0\n", result.out)


def test_uprobe_watches_whoever_runs_the_binary_until_interrupted(guest):
    guest.sh(AWAIT + """
        cp "$(which known)" /tmp/watched
        set -m; ktr uprobe /tmp/watched:add /tmp/watched:greet >out & tracer=$!
        await '[[ -e trace.ktr ]]'
        /tmp/watched calls 3
        await '[[ $(grep -c greet out) == 3 ]]'
        kill -INT $tracer; wait $tracer""")
    out = (guest / "out").read_text()
    assert re.findall(r"us \| add\(a=(\d), b=7\) = (\d)", out) == [
        ("0", "7"), ("1", "8"), ("2", "9")]
    assert out.count('greet(name="world") = 5') == 3
    assert re.search(r"^add +3 ", out, re.M) and "█" in out
    assert ktr("report", guest / "trace.ktr", "--graph").out.count("add(a=") == 3
    assert guest.sh("cat /sys/kernel/tracing/uprobe_events").out == ""


def test_kprobe_shows_arguments_and_results(guest):
    out = guest.sh("""ktr kprobe 'do_sys_openat2(dfd:s32, path:ustring)' -- \\
                      cat /proc/version /no/such/file""", status=1).out
    assert re.search(r'do_sys_openat2\(dfd=-100, path="/proc/version"\) = 3', out)
    assert re.search(r'do_sys_openat2\(dfd=-100, path="/no/such/file"\) = -2', out)
    row, = tables(guest / "trace.ktr", "--functions")["functions"]
    assert row["count"] == out.count("do_sys_openat2(")


def test_quiet_gives_only_the_tables(guest):
    out = guest.sh('ktr uprobe -q "$(which known):nap_long" --format json -- known naps 2').out
    row, = json.loads(out)["tables"]["functions"]
    assert (row["name"], row["count"]) == ("nap_long", 2) and row["min_ns"] >= 60_000_000
