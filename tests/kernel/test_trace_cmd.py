"""What trace-cmd's users expect of a recorder."""
import json
import re
from collections import Counter

import pytest

from support.state import AWAIT, TRACEFS, unchanged
from support.tools import events, info, ktr, listing, tables
from support.trace_cmd_examples import ON_A_FILE, ON_THE_KERNEL, arguments, names

pytestmark = pytest.mark.kernels("6.12")

GETPPID = "__do_sys_getppid"  # `known syscalls N` calls it 2N times, in two threads
GETPGID = "__x64_sys_getpgid"
ADD_VETH = "sh -c 'modprobe veth && ip link add name one type veth peer name two'"


@pytest.fixture(autouse=True)
def restored(guest):
    with unchanged(guest):
        yield


def hits(trace):
    return Counter(re.findall(r": (\S+) <-", ktr("report", trace, "-e", "function").out))


def story(trace):
    return [line.get("paused") or line["event"].split(":")[1] for line in listing(trace)]


def test_a_module_that_is_not_loaded_yet(guest):
    """The kernel would trace every function once a module has come without the one named."""
    said = guest.sh(f"""
        rmmod veth 2>/dev/null
        ktr record -l :mod:veth --kprobe veth:veth_setup --kprobe veth:absent {ADD_VETH} &&
        grep -F [veth] /proc/kallsyms >symbols &&
        rmmod veth && ktr record -o none.ktr -l veth:absent modprobe veth && rmmod veth""").err
    assert "veth is not loaded" in said and "has no function absent" in said
    called = hits(guest / "trace.ktr")
    assert (called["veth_init"], called["veth_setup"]) == (1, 2)
    assert set(called) - set((guest / "symbols").read_text().split()) <= {"veth_init"}
    calls = tables(guest / "trace.ktr", "--graph")["calls"]
    assert [(call["name"], call["object"]) for call in calls] == [("veth_setup", "[veth]")] * 2
    assert info(guest / "none.ktr")["events"] == 0


def test_function_commands_are_for_the_chosen_tasks(guest):
    guest.sh(f"""
        mkfifo /tmp/go /tmp/done
        perl -e 'open GO, "</tmp/go"; getppid; getpgrp 1; open DONE, ">/tmp/done"' &
        ktr record -e sys_exit_getppid -l {GETPPID}:stacktrace:3,{GETPGID}:traceoff perl -e '
            open GO, ">/tmp/go"; open DONE, "</tmp/done"; getppid for 1..5; getpgrp 1; getppid' &&
        wait && rm /tmp/go /tmp/done""")
    call, stack, back = f"{GETPPID}_stacktrace", "kernel_stack", "sys_exit_getppid"
    assert story(guest / "trace.ktr") == [*[call, stack, back] * 3, *[call, back] * 2,
                                          f"{GETPGID}_traceoff", "tracing_off"]
    assert ktr("report", guest / "trace.ktr").out.count(f"=> {GETPPID}\n") == 3


def test_ktr_sets_off_no_command_and_kill_9_leaves_none(guest):
    guest.sh(AWAIT + f"""
        ktr record -a -l __x64_sys_readv:traceoff & recorder=$!
        await '[[ -e trace.ktr ]]'
        size=$(stat -c %s trace.ktr)
        await '(( $(stat -c %s trace.ktr) > size ))'
        on=$(cat {TRACEFS}/instances/ktr_${{recorder}}_????/tracing_on)
        kill -9 $recorder
        await '[[ -z $(ls /run/ktr) ]]'
        ((on))""")


@pytest.mark.kernels("6.1")
def test_traceoff_stops_a_started_graph_in_the_top_level(guest):
    refusal = guest.sh(f"""
        ktr start -p function_graph -l {GETPPID} -l {GETPGID}:traceoff:1 || exit
        perl -e 'getppid for 1..3; getpgrp 1; getppid'
        cat {TRACEFS}/tracing_on
        ktr resume; echo $?
        ktr save -o first.ktr && ktr resume && perl -e 'getpgrp 1; getppid for 1..2'
        ktr stop""")
    assert refusal.out.split() == ["0", "1"] and "'ktr save' first" in refusal.err
    for name, calls in ("first.ktr", 3), ("trace.ktr", 2):
        assert len(tables(guest / name, "--graph")["calls"]) == calls
    assert story(guest / "trace.ktr").index("tracing_off") == 0, "the count was spent"
    assert story(guest / "trace.ktr").count("tracing_off") == 1


@pytest.mark.kernels("6.12", "newest")
def test_show_pause_resume_and_save(guest):
    """A write to tracing_on would make the function tracer drop what came before the pause."""
    out = guest.sh(f"""
        set -e
        mark() {{ echo "$1" >{TRACEFS}/trace_marker || :; }}
        ktr start -l {GETPPID} -e print
        known syscalls 1; mark before
        ktr show >shown; ktr pause
        known syscalls 20; mark hidden
        ktr show >paused; ktr resume
        known syscalls 3; mark after
        ! ktr save -o /no/such/folder/trace.ktr
        ktr save
        known syscalls 4; mark last
        ktr stop""").err
    assert "and is recording" in out and "and tracing is off" in out
    for name in "shown", "paused":
        text = (guest / name).read_text()
        assert (text.count(f"{GETPPID} <-"), text.count(": before")) == (2, 1)
    assert story(guest / "trace-1.ktr") == [*["function"] * 2, "print", "tracing_off",
                                            *["function"] * 6, "print"]
    assert story(guest / "trace.ktr") == [*["function"] * 8, "print"]
    first, last = info(guest / "trace-1.ktr"), info(guest / "trace.ktr")
    assert first["end_ns"] <= last["start_ns"] and first["lost"] == last["lost"] == 0


def test_the_stack_tracer(guest):
    state = f"cat /proc/sys/kernel/stack_tracer_enabled {TRACEFS}/stack_{{max_size,trace_filter}}"
    said = guest.sh(AWAIT + f"""
        {state} >before
        ktr stack -l {GETPPID} --format json perl -e 'getppid; exit 7' >found; echo $?
        cat {TRACEFS}/stack_trace >kernel
        {state} >after
        ktr stack -l {GETPPID} & tracer=$!
        await '(( $(</proc/sys/kernel/stack_tracer_enabled) ))'
        ktr stack true; echo $?
        kill -9 $tracer
        await '[[ -z $(ls /run/ktr) ]]'
        {state} >killed
        echo {GETPPID} >{TRACEFS}/stack_trace_filter
        ktr stack --start && perl -e getppid && ktr stack --stop --reset >by-hand
        : >{TRACEFS}/stack_trace_filter
        {state} >stopped""")
    assert said.out.split() == ["7", "1"] and "on already" in said.err
    rows = json.loads((guest / "found").read_text())["tables"]["stack"]
    assert [(str(row["depth_bytes"]), str(row["size_bytes"]), row["function"]) for row in rows] \
        == re.findall(r"\d\) +(\d+) +(\d+) +(.*)", (guest / "kernel").read_text())
    assert rows[0]["function"].startswith(GETPPID) and GETPPID in (guest / "by-hand").read_text()
    for name in "after", "killed", "stopped":
        assert (guest / name).read_text() == (guest / "before").read_text()


def without_effect(line):
    """To trace every function and event takes a guest a minute."""
    if line.startswith("hist "):
        return line + " true"
    return re.sub(r"^(record|start) ", r"\1 --dry-run ", line + " ").replace(
        "-M c", "-M 2").replace("-M 5", "-M 1")


def test_the_examples_that_use_the_kernel(guest):
    """Those that ktr refuses run as typed. What it advises runs too, on a guest's two CPUs."""
    advised = {advice.removeprefix("ktr ") for advice in ON_THE_KERNEL.values() if advice}
    typed = [line if advice else without_effect(line) for line, advice in ON_THE_KERNEL.items()]
    # The other tests run these.
    followed = map(without_effect, advised - {"extract", "show", "save", "list functions GLOB"})
    lines = typed + sorted(followed)
    script = "\n".join(f"ktr {line} 2>&1 >/dev/null; echo status=$?" for line in lines)
    results = re.findall(r"(.*?)status=(\d+)\n", guest.sh(script, timeout=400).out, re.S)
    wanted = [*ON_THE_KERNEL.values(), *[None] * (len(lines) - len(typed))]
    for line, advice, (said, status) in zip(lines, wanted, results, strict=True):
        assert names(said, advice) if advice else status == "0", f"{line}\n{said}"


def test_the_examples_that_read_a_file(guest):
    guest.sh("ktr record -o trace.dat -l vfs_read -e kmalloc,sched --profile sleep 0.01")
    assert events(guest / "trace.dat", "-F", "sched_switch, sched_wak.*")
    for line, advice in ON_A_FILE.items():
        result = ktr(*arguments(line), status=None if advice else 0, cwd=guest.folder)
        if advice:
            assert result.status and names(result.err, advice), f"{line}\n{result.err}"
            ktr(*arguments(advice), cwd=guest.folder)
