"""
The function tracers and the others. Nearly every test narrows the functions with -l, since an
emulated kernel takes ten seconds to patch them all.
"""
import re
from collections import Counter

import pytest

from support.state import AWAIT, TRACEFS, unchanged
from support.tools import WORKLOADS, events, info, ktr

WAITER = WORKLOADS / "record/waiter"
GETPPID = "__do_sys_getppid"  # it calls __task_pid_nr_ns
BOTH = f"-l {GETPPID},__task_pid_nr_ns"


def hits(trace):
    """How often each function is in the function tracer's listing."""
    return Counter(re.findall(r": (\S+) <-", ktr("report", trace).out))


def graph(trace):
    return [(e["event"].split("_")[1], e["fields"]["depth"], e["fields"]["func"])
            for e in events(trace, "-e", "funcgraph_*")]


def test_function_counts_and_stacks(guest):
    with unchanged(guest):
        guest.sh("""
            known noise 20 &
            ktr record -p function -l '*do_sys_getp*id' -n '*getpid' --func-stack known syscalls 20
            status=$?; kill $!; exit $status""")
    trace = guest / "trace.ktr"
    assert hits(trace) == {GETPPID: 40}
    assert info(trace)["event_counts"] == {"ftrace:function": 40, "ftrace:kernel_stack": 40}
    assert ktr("report", trace).out.count("=> do_syscall_64") == 40


@pytest.mark.kernels("6.1")
@pytest.mark.short_suite
def test_functions_of_a_process_and_of_the_machine(guest):
    guest.sh(AWAIT + f"""
        {WAITER} 10 & target=$!
        await '[[ -e ready ]]'
        ktr record -o process.ktr -P $target -l {GETPPID} & first=$!
        ktr record -o machine.ktr -p function -l {GETPPID} -l vfs_read & second=$!
        await '[[ -e process.ktr && -e machine.ktr ]]'
        known syscalls 3
        : >go; wait $first
        kill -INT $second; wait $second""")
    assert hits(guest / "process.ktr") == {GETPPID: 40}
    assert hits(guest / "machine.ktr")[GETPPID] == 46
    readers = {e["pid"] for e in events(guest / "machine.ktr") if e["comm"] == "ktr"}
    assert len(readers) <= 4, "only the other ktr's four threads may show"


@pytest.mark.kernels("6.12")
def test_a_module_filter(guest):
    guest.sh("ktr record -p function -l 'loop:*' -n :mod:ext4 sh -c ': </dev/loop0'")
    names = hits(guest / "trace.ktr")
    assert names and all(name.startswith(("lo_", "loop_")) for name in names)


def test_a_graph_with_events(guest):
    with unchanged(guest):
        guest.sh(f"ktr record -g {GETPPID} {BOTH} -O nofuncgraph-irqs -e sys_enter_getppid "
                 "known syscalls 15")
    trace = guest / "trace.ktr"
    shapes = Counter((kind, depth) for kind, depth, _ in graph(trace))
    assert shapes == {(kind, depth): 30 for kind in ("entry", "exit") for depth in (0, 1)}
    assert ktr("report", trace).out.count(f"{GETPPID}() {{") == 30
    thread = events(trace)[0]["pid"]
    assert [e["event"].split("_", 1)[1] for e in events(trace, "--pid", thread)][:6] == \
        ["enter_getppid", "entry", "entry", "exit", "exit", "enter_getppid"]


def test_depth_and_threshold_and_the_settings_that_they_replace(guest):
    guest.sh(f"cd {TRACEFS}; echo vfs_write >set_graph_function; echo 7 >max_graph_depth")
    try:
        with unchanged(guest):
            guest.sh(f"""
                ktr record -o deep.ktr -p function_graph {BOTH} --max-graph-depth 1 known syscalls 5
                ktr record -o slow.ktr -p function_graph -l do_nanosleep --threshold 55ms \\
                    sh -c 'sleep 0.06; sleep 0.06'""")
    finally:
        guest.sh(f"cd {TRACEFS}; : >set_graph_function; echo 0 >max_graph_depth")
    assert {depth for _, depth, _ in graph(guest / "deep.ktr")} == {0}
    assert ktr("report", guest / "deep.ktr").out.count(f"{GETPPID}() {{") == 10
    slow = events(guest / "slow.ktr")
    assert [e["event"] for e in slow] == ["ftrace:funcgraph_exit"] * 2
    assert all(e["fields"]["rettime"] - e["fields"]["calltime"] >= 55_000_000 for e in slow)


def test_a_second_graph_is_refused_and_kill_9_restores_the_first(guest):
    with unchanged(guest):
        done = guest.sh(AWAIT + f"""
            ktr record -g {GETPPID} {BOTH} --threshold 1us -b 100 --cpus 0 sleep 1000 & recorder=$!
            await '[[ -e trace.ktr ]]'
            ktr record -o second.ktr -p function_graph {BOTH} true; echo $?
            guard=$(pgrep -P $recorder -x ktr-guard) command=$(pgrep -P $recorder -x sleep)
            kill -KILL $recorder $command
            await "! grep -qs '^State:.[^Z]' /proc/$guard/status" """)
    assert done.out == "1\n" and re.search("in use|another graph", done.err)


@pytest.mark.kernels("6.12")
def test_two_recordings_do_not_share_out_the_markers(guest):
    with unchanged(guest):
        done = guest.sh(AWAIT + """
            ktr record -a -e print & await '[[ -s trace.ktr ]]'
            await 'grep -q 1 /sys/kernel/tracing/tracing_on'
            ktr record -o second.ktr -e print true; echo $?
            echo mine >/sys/kernel/tracing/trace_marker
            kill $!; wait $!""")
    assert done.out == "1\n" and "another ktr is recording" in done.err
    assert [e["fields"]["buf"].strip() for e in events(guest / "trace.ktr")] == ["mine"]


@pytest.mark.kernels("6.1")
def test_the_top_level_is_not_taken_from_its_user(guest):
    guest.sh(f"echo precious >{TRACEFS}/trace_marker")
    with unchanged(guest):
        assert "1 unread event" in guest.sh("ktr record -p function_graph true", status=1).err
    guest.sh("ktr extract")
    assert [e["fields"]["buf"].strip() for e in events(guest / "trace.ktr")] == ["precious"]


def test_a_started_graph(guest):
    with unchanged(guest):
        guest.sh(f"ktr start -g {GETPPID} {BOTH} && known syscalls 4 && ktr stop")
    assert ktr("report", guest / "trace.ktr").out.count(f"{GETPPID}() {{") == 8


@pytest.mark.kernels("6.12")
def test_refusals(guest):
    refusals = [
        ("-p function -l vfs_raed", 1, "Did you mean vfs_read"),
        ("-g 'no_such_*'", 1, "no function that can be traced"),
        ("-p function -l lopo:lo_open", 1, "Did you mean loop"),
        ("-p function -l vfs_read:tracoff", 1, "stacktrace, traceon, traceoff"),
        ("-l vfs_read:dump", 2, "FUNC:traceoff"),
        ("-g :mod:absent", 1, "-l :mod:absent"),
        ("-p function -l ''", 2, "need the name"),
        ("-p function --func-stack", 2, "no longer responds"),
        ("-p function --func-stack -l '*'", 2, "no longer responds"),
        ("-p function -O func_stack_trace", 2, "--func-stack"),
        ("-p function -g vfs_read", 2, "function_graph"),
        ("-p fuction", 1, "Did you mean function"),
        ("-p 1234", 2, "-P 1234"),
        ("-p irqsoff", 1, "CONFIG_IRQSOFF_TRACER"),
    ]
    with unchanged(guest):
        for words, status, cause in refusals:
            assert cause in guest.sh(f"ktr record {words} true", status=status).err


@pytest.mark.kernels("6.12")
def test_all_that_a_function_calls(guest):
    guest.sh("echo text >/tmp/text; ktr record -g vfs_read cat /tmp/text; rm /tmp/text")
    calls = graph(guest / "trace.ktr")
    assert len({func for _, depth, func in calls if depth == 0}) == 1
    assert len({func for _, _, func in calls}) > 10
    text = ktr("report", guest / "trace.ktr").out
    assert "vfs_read() {" in text and "rw_verify_area()" in text and "0xffff" not in text


@pytest.mark.kernels("6.12-rt")
def test_the_worst_case_of_a_latency_tracer(guest):
    with unchanged(guest):
        done = guest.sh("ktr record -p wakeup -O nofunction-trace known naps 2")
    assert re.search(r"# latency: [1-9]\d* us, #[1-9]", done.out) and "==>" in done.out


@pytest.mark.kernels("6.12-rt")
def test_a_tracer_with_threads_of_its_own(guest):
    with unchanged(guest):
        guest.sh("ktr record -p timerlat sleep 0.2")
    seen = events(guest / "trace.ktr", "-e", "timerlat")
    assert {e["comm"] for e in seen if e["fields"]["context"] == 1} == {"timerlat/0", "timerlat/1"}
