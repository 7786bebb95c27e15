"""`ktr stat` and `ktr top`, where they need the whole machine or a kernel of their own."""
import json

import pytest

from support.state import unchanged
from support.tools import tables

GETPPID = "syscalls:sys_enter_getppid"


def counters(path):
    return {row["name"]: row for row in json.loads(path.read_text())["tables"]["counters"]}


@pytest.mark.kernels("6.1")
def test_stat_counts_a_command_or_the_machine(guest):
    with unchanged(guest):
        guest.sh(f"""
            ktr stat --format json -e {GETPPID},cycles known syscalls 500 >command
            ktr stat --format json -e {GETPPID},cpu-clock -a \\
                sh -c 'known syscalls 500; sleep 0.3' >machine""")
    command, machine = counters(guest / "command"), counters(guest / "machine")
    assert command[GETPPID]["count"] == 1000 <= machine[GETPPID]["count"]
    assert (command["cycles"]["count"], command["cycles"]["state"]) == (None, "unsupported")
    clock, elapsed = machine["cpu-clock"], json.loads((guest / "machine").read_text())["elapsed_ns"]
    assert clock["count"] >= 2 * 300e6 and clock["ratio"] == pytest.approx(clock["count"] / elapsed)


@pytest.mark.kernels("6.12")
def test_top_of_the_machine_has_each_period_with_or_without_events(guest):
    with unchanged(guest):
        done = guest.sh("""ktr top -a --syscalls --sched --interval 200ms --format json \\
            sh -c 'known syscalls 500; sleep 1'""")
    periods = [json.loads(line) for line in done.out.splitlines()]
    assert len(periods) >= 5
    assert all(a["start_ns"] + 200_000_000 == b["start_ns"] for a, b in zip(periods, periods[1:]))
    assert sum(row["count"] for period in periods for row in period["tables"]["syscalls"]
               if row["name"] == "getppid") >= 1000
    for period in periods:
        assert all(row["run_ns"] <= period["duration_ns"] for row in period["tables"]["tasks"])


@pytest.mark.kernels("6.12")
def test_stat_says_why_a_user_cannot_name_tracepoints(guest):
    said = guest.sh("""cp $(which ktr) /run/ktr-copy
        ! setpriv --reuid 65534 --regid 65534 --clear-groups /run/ktr-copy stat -e sched true
        rm /run/ktr-copy""").err
    assert "It may name tracepoints" in said and "root" in said


@pytest.mark.kernels("6.12")
def test_stacks_find_their_events_beside_another_perf_session(guest):
    guest.sh("ktr stat -a -e sched_switch ktr record --offcpu known sleeps 3")
    sleeps = {name: sum(row["count"] for row in tables(guest / "trace.ktr", "--offcpu")["stacks"]
                        if name in row["stack"] and row["state"] == "S")
              for name in ("nap_short", "nap_long")}
    assert sleeps == {"nap_short": 6, "nap_long": 3}
    switches = tables(guest / "trace.ktr", "--profile", "--weight", "sched_switch",
                      "-F", "sched_switch: prev_state == 1 && prev_comm == known")["profile"]
    assert {row["name"]: row["total"] for row in switches}.items() >= sleeps.items()
