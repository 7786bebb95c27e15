"""The text of `perf script`, against `perf report` and the perf.data; and folded stacks."""
import gzip
import json
import re

import pytest

from support.perfdata import Recordings, sums
from support.tools import events, info, ktr, tables

SWITCH = ("{comm:>16} {pid:5} [001]   700.{us:06}: sched:sched_switch: prev_comm={name} "
          "prev_pid={prev} prev_prio=120 prev_state=S ==> next_comm={to} next_pid={next} "
          "next_prio=120\n")


@pytest.fixture(scope="module", params=["6.1", "7"])
def perf(request, tmp_path_factory):
    return Recordings.unpack(request.param, tmp_path_factory.mktemp("perf"))


def folded(text, *words, **options):
    return ktr("export", "-", "--format", "folded", "-o", "-", *words,
               stdin=text if isinstance(text, bytes) else text.encode(), **options).out


@pytest.mark.parametrize("name, event, weight", [
    *((name, "(cpu|task)-clock", "cpu") for name in ("flat", "fp", "two", "group", "waits")),
    ("two", "page-faults", "perf:page_faults.period")])
def test_self_times_are_perf_reports(perf, name, event, weight):
    def is_compared(dso):
        return dso in ("known", "[kernel]", "[kernel.kallsyms]")

    result = perf.ktr("report", f"{name}.script", "--profile", "--weight", weight,
                      "--format", "json")
    rows, reported = json.loads(result.out)["tables"]["profile"], perf.reported(name, event)
    assert "not understood" not in result.err
    assert sum(row["samples"] for row in rows) == sum(row[0] for row in reported)
    assert sums((row["name"], row.get("self_ns", row.get("self"))) for row in rows
                if is_compared(row["object"])) == \
        sums((row[4], row[1]) for row in reported if is_compared(row[3]))


def test_the_scheduler_is_that_of_the_perf_data(perf):
    text, data = (tables(perf / f"sched.{kind}", "--sched") for kind in ("script", "data"))
    for column in "run_ns", "switches", "total_ns":
        assert {row["pid"]: row[column] for row in text["tasks"]} == \
            {row["pid"]: row[column] for row in data["tasks"]}


def test_sleeps_have_the_stacks_of_the_perf_data(perf):
    def napping(name):
        rows = perf.tables(name, "--profile", "--weight", "offcpu")["profile"]
        return [row["total_ns"] for row in rows if row["name"] == "do_nanosleep"]

    assert napping("waits.script") == napping("waits.data") != []


def test_losses(perf):
    theirs = sum(map(int, re.findall(r"LOST lost (\d+)", (perf / "lost.script").read_text())))
    assert info(perf / "lost.script")["lost"] == theirs


@pytest.mark.parametrize("comm, pid", [("pool-1", 411), (":-1", -1), ("a 1 b", 411), ("dd", 2)])
def test_a_switch_is_of_the_task_that_leaves(comm, pid):
    valve = dict(comm=comm, pid=pid, name="valve", prev=411, to="pump", next=410)
    pump = dict(comm="pump", pid=410, name="pump", prev=410, to="valve", next=411)
    text = "".join(SWITCH.format(us=us, **task)
                   for us, task in ((50, valve), (100, pump), (300, valve)))
    rows = tables("-", "--sched", stdin=text.encode())["tasks"]
    assert {row["comm"]: row["run_ns"] for row in rows} == {"valve": 200000, "pump": 50000}


@pytest.mark.parametrize("head", [
    "Web Content 12 5.000001: 7 cycles:ppp:", "Web Content 11/12 [003] 5.000001: 7 cycles:",
    "     Web Content    12 [-01] U   5.000001001:     7 cpu_core/cycles/P: "])
def test_frames_in_their_forms(head):
    text = f"""# ========\n# arch : x86_64\n{head}
\tffffffffc0000010 ext4_read+0x10 (/lib/modules/6.1/ext4.ko)
\tffffffff81000010 vfs_read ([kernel.kallsyms])
\t            1234 inner+0x4 (inlined)
  inner.h:3 (inlined)
\t            1234 std::function<void (int)>::operator()(int) const+0x4 (/opt/my app (deleted))
  main.cc:12
\t            5678 [unknown] (/lib/libc.so.6)
\t            9abc main
"""
    assert folded(text) == ("Web Content;main;libc.so.6+0x5678;std::function<void (int)>::"
                            "operator()(int) const;inner;vfs_read;ext4_read 7\n")
    rows = tables("-", "--profile", stdin=text.encode())["profile"]
    objects = {row["name"]: row["object"] for row in rows}
    assert (objects["ext4_read"], objects["inner"]) == ("[ext4]", "my app (deleted)")
    assert info("-", stdin=text.encode())["arch"] == "x86_64"


def test_an_exec_renames():
    text = "".join(f"{comm} 5 1.00000{n}: {n} cpu-clock: 10 f (/x)\n"
                   for n, comm in enumerate(["sh", "make", "make"], 1))
    samples = events("-", "-e", "ktr:sample", stdin=text.encode())
    assert [sample["comm"] for sample in samples] == ["sh", "make", "make"]


def test_an_unknown_tracepoint_keeps_its_system():
    event, = events("-", stdin=b"  app 5 [000] 1.000001: probe_app:work: (4005d0) size=12\n")
    assert (event["event"], event["fields"]["size"]) == ("probe_app:work", 12)


FOLDED = "main;parse;read 30\nmain;parse 10\nmain;operator new(unsigned long) 60\nmain;parse 5\n"


@pytest.mark.parametrize("text", [
    FOLDED.encode(), FOLDED.replace("\n", "\r\n").encode(), gzip.compress(FOLDED.encode()),
    FOLDED.encode("utf-16"), f"# a title\n\n{FOLDED}main;idle 0".encode(),
    FOLDED.replace(" 10", "\t10.0").encode()])
def test_folded_stacks_are_a_profile(text):
    rows = tables("-", "--profile", stdin=text)["profile"]
    assert {row["name"]: (row["self"], row["samples"], row["total"]) for row in rows} == {
        "main": (0, 0, 105), "parse": (15, 15, 45), "read": (30, 30, 30),
        "operator new(unsigned long)": (60, 60, 60)}


def test_folded_names_and_marks():
    assert folded("a\\x3bb;jitted_[j];vfs_read_[k] 3\n") == "all;a\\x3bb;jitted;vfs_read 3\n"
    assert folded("main 3\n") == "all;main 3\n"
    assert folded(";".join(map(str, range(900))) + " 1\n").startswith("all;[cut];700;701;")


def test_a_bad_line_among_folded_stacks_is_a_fault():
    result = ktr("report", "-", "--profile", stdin=f"{FOLDED}main;parse 1,000\n".encode(), status=3)
    assert "line 5: main;parse 1,000" in result.err
    assert "ktr diff" in ktr("info", "-", stdin=b"a;b 1 2\na;c 3 4\n", status=1).err


def test_diff_of_folded_stacks_weighs_their_counts(tmp_path):
    def status(old, new):
        for name, count in ("old", old), ("new", new):
            (tmp_path / name).write_text(f"main;work {count}\nmain;rest {old}\n")
        return ktr("diff", tmp_path / "old", tmp_path / "new", "--profile", "--fail-over", "10%",
                   status=None).status

    assert (status(4, 6), status(4000, 6000)) == (0, 4)
