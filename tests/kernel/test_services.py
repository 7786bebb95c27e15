"""
Choosing a service, and ktr's measure of itself. They share a guest of their own: its cgroups cannot
be taken back, and its clock counts instructions, so that times can be compared.
"""
from collections import Counter

import pytest

from support.guest import HIDE_DEBUG_FILES, QUICK
from support.state import AWAIT, SNAPSHOT
from support.story import keyed
from support.tools import BUILD, ROOT, WORKLOADS, events, info, ktr, run, tables

pytestmark = pytest.mark.kernels("6.12")
GETPPID = "sys_enter_getppid"


@pytest.fixture(scope="module")
def folders():
    return {}


@pytest.fixture
def out(kernel, folders, tmp_path_factory):
    if kernel not in folders:
        folders[kernel] = tmp_path_factory.mktemp("services")
        scripts = ROOT / "tests/kernel"
        script = f"""
            export PATH={BUILD}:{WORKLOADS}/record:$PATH
            {HIDE_DEBUG_FILES}
            cd $OUT
            {AWAIT}
            ({SNAPSHOT}) >before
            source {scripts}/services.sh
            source {scripts}/overhead.sh
            ({SNAPSHOT}) >after"""
        run(ROOT / "tests/support/in-guest", "-k", kernel, "-i", "-t", 1500, "-a", QUICK, "-o",
            folders[kernel], "-", stdin=script.encode(), timeout=2000)
    return folders[kernel]


def pid_of(out, calls):
    return int((out / f"pid.{calls}").read_text())


def callers(trace):
    return Counter(event["pid"] for event in events(trace, "-e", GETPPID))


def joiners(out, *numbers):
    return {pid_of(out, calls): calls for calls in numbers}


def joined(trace):
    return {join["pid"] for join in info(trace)["joins"] if join["missed_ns"] is not None}


def by_cgroup(trace):
    rows = tables(trace, "--profile", "--weight", GETPPID, "--by", "cgroup,comm")["profile"]
    return keyed(rows, "name", "self")


def test_a_process_comes_with_its_descendants_but_for_ktr(out):
    assert callers(out / "family.ktr") == joiners(out, 1, 2, 3)
    assert len(events(out / "family.ktr")) == 1 + 2 + 3


def test_a_cgroup_has_those_below_it_and_those_who_move_or_are_born_there(out):
    assert callers(out / "cgroup.ktr") == joiners(out, 11, 12, 14, 15, 16)
    assert joined(out / "cgroup.ktr") == set(joiners(out, 14, 15, 16))
    assert "3 processes joined" in ktr("info", out / "cgroup.ktr").out


def test_the_scheduler_is_grouped_by_cgroup(out):
    rows = tables(out / "cgroup.ktr", "--sched", "--by", "cgroup,tgid")["tasks"]
    found = {(row["tgid"], row["cgroup"]) for row in rows}
    assert found >= {(pid_of(out, calls), cgroup) for calls, cgroup in (
        (11, "/web"), (12, "/web/inner"), (14, "/web"), (15, "/web/new"), (16, "/web/inner"))}


def test_a_cgroup_is_named_by_its_path_or_its_folder(out):
    plan = (out / "dry-run").read_text()
    assert f"tasks    {pid_of(out, 12)}, with" in plan
    assert "cgroup   /web/inner\ncomm     nobody*\n" in plan
    assert "there is no cgroup /nowhere" in (out / "nowhere").read_text()


def test_a_name_brings_the_process_of_any_thread_that_takes_it(out):
    assert callers(out / "comm.ktr") == joiners(out, 22, 23, 24)
    assert joined(out / "comm.ktr") == set(joiners(out, 22, 23, 24))


def test_those_who_join_have_stacks_and_functions(out):
    assert Counter(event["pid"] for event in events(out / "comm.ktr", "-e", "ftrace:function")) \
        == joiners(out, 22, 23, 24)
    assert Counter(event["pid"] for event in events(out / "comm.ktr", "-e", "ktr:stack")) == \
        joiners(out, 22, 23, 24)


def test_the_whole_machine_has_each_task_in_its_cgroup_of_the_time(out):
    found = by_cgroup(out / "machine.ktr")
    assert (found["/web, joiner"], found["/web/inner, joiner"]) == (31 + 33, 32)
    assert by_cgroup(out / "polled.ktr") == {"/webby, joiner": 41}


def test_the_file_knows_the_recorder(out):
    overhead = info(out / "machine.ktr")["overhead"]
    names = {event["fields"]["prev_pid"]: event["fields"]["prev_comm"]
             for event in events(out / "machine.ktr", "-e", "sched_switch")}
    assert {names[pid].split("-")[0] for pid in overhead["own_pids"] if pid in names} == {"ktr"}
    assert 0 < overhead["recorder_cpu_ns"] and 0 < overhead["recorder_period_ns"]
    assert "Overhead  recorder CPU " in ktr("report", out / "machine.ktr", "--summary").out


def test_what_ktr_does_is_no_incident_unless_asked_for(out):
    assert [path.name for path in out.glob("when*.ktr")] == ["when--self-1.ktr"]


@pytest.mark.parametrize("name, calls, each", [("events", 2000, 2), ("uprobes", 50, 24),
                                               ("kprobes", 2000, 2), ("graph", 2000, 2)])
def test_the_estimate_is_what_the_workload_lost(out, name, calls, each):
    traced, untraced = (float((out / f"{name}.{way}").read_text())
                        for way in ("traced", "untraced"))
    whole = info(out / f"{name}.ktr")
    assert whole["events"] == calls * each and not whole["overhead"]["tracing_is_partial"]
    assert 1 / 2 < whole["overhead"]["tracing_ns"] / calls / (traced - untraced) < 2


def test_a_function_that_does_nothing_is_marked(out):
    rows = tables(out / "uprobes.ktr", "--functions")["functions"]
    assert keyed(rows, "name", "mostly_overhead") == {"light": True, "heavy": False, "both": False}
    for name in "kprobes", "graph":
        assert keyed(tables(out / f"{name}.ktr", "--functions")["functions"], "name",
                     "count mostly_overhead") == {"__x64_sys_getpgid": (2000, True)}


def test_nothing_is_left_in_the_kernel(out):
    assert (out / "after").read_text() == (out / "before").read_text()
