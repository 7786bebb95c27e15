"""The listing and SELECT, against trace-cmd and against plain filtering of the whole listing."""
import csv
import io
import os
import shutil
import subprocess
from collections import Counter

import pytest

from support import tracecmd
from support.tools import FIXTURES, KTR, events, info, ktr, listing

SCHED = FIXTURES / "ktr/sched.ktr"
LOST = FIXTURES / "ktr/lost.ktr"


@pytest.fixture(scope="module")
def everything():
    return events(SCHED)


def seconds(ns):
    return f"{ns // 10**9}.{ns % 10**9:09}"


def test_trace_cmd_reads_the_same_events(everything, tmp_path):
    ktr("export", SCHED, "-o", tmp_path / "trace.dat")
    tracecmd.assert_agrees(tmp_path / "trace.dat", everything)


def test_time_order_and_counts(everything):
    times = [event["ts_ns"] for event in everything]
    facts = info(SCHED)
    assert times == sorted(times)
    assert facts["event_counts"] == Counter(event["event"] for event in everything)
    assert (facts["events"], facts["lost"], facts["complete"]) == (len(everything), 0, True)
    assert (facts["arch"], facts["clock"], facts["cpus"]) == ("x86_64", "mono", 2)
    assert facts["duration_ns"] >= times[-1] - times[0]


def test_names_follow_renames(everything):
    switches = [event for event in everything
                if event["event"] == "sched:sched_switch" and event["pid"]]
    assert all(event["comm"] == event["fields"]["prev_comm"] for event in switches)
    assert {"ping side:0", "pong side:1"} <= {event["comm"] for event in switches}
    assert "<...>" not in {event["comm"] for event in everything}


@pytest.mark.parametrize("words, keep", [
    (["-e", "sched_switch"], lambda e: e["event"] == "sched:sched_switch"),
    (["-e", "task,sched:*wak*"], lambda e: e["event"].startswith("task:") or "wak" in e["event"]),
    (["--cpu", "1"], lambda e: e["cpu"] == 1),
    (["--comm", "p?ng*"], lambda e: e["comm"][:4] in ("ping", "pong")),
    (["--comm", "ping side:0", "-e", "sched_waking"],
     lambda e: e["comm"] == "ping side:0" and e["event"] == "sched:sched_waking"),
    (["-F", "sched_switch: prev_state == 1"],
     lambda e: e["event"] == "sched:sched_switch" and e["fields"]["prev_state"] == 1),
])
def test_select(everything, words, keep):
    wanted = [event for event in everything if keep(event)]
    assert wanted and events(SCHED, *words) == wanted


def test_select_by_thread_and_by_process(everything):
    ping, pong = (next(event["pid"] for event in everything if event["comm"].startswith(name))
                  for name in ("ping", "pong"))
    leader = next(event["pid"] for event in everything
                  if event["event"] == "task:task_newtask" and event["fields"]["pid"] == ping)
    assert events(SCHED, "--pid", ping) == [e for e in everything if e["pid"] == ping]
    assert {e["pid"] for e in events(SCHED, "--tgid", leader)} == {leader, ping, pong}


def test_windows(everything):
    first, last = everything[100]["ts_ns"], everything[300]["ts_ns"]
    wanted = [event for event in everything if first <= event["ts_ns"] <= last]
    start = info(SCHED)["start_ns"]
    assert events(SCHED, "--from", seconds(first), "--to", seconds(last)) == wanted
    assert events(SCHED, "--from", f"+{first - start}ns", "--to", f"+{last - start}ns") == wanted


def test_the_export_of_a_window_has_its_stacks_and_no_earlier_ones(tmp_path):
    def stacks(trace, *select):
        return events(trace, "-e", "ktr:stack,ktr:sample", *select)

    whole = FIXTURES / "ktr/stacks.ktr"
    start = seconds(stacks(whole)[100]["ts_ns"])
    ktr("export", whole, "--from", start, "-o", tmp_path / "part.ktr")
    assert stacks(tmp_path / "part.ktr") == stacks(whole)[100:] == stacks(whole, "--from", start)


def test_a_rounded_time_from_the_listing_finds_its_event():
    for line in ktr("report", SCHED, "--top", 8).out.splitlines():
        time = line.split("]")[1].split(":")[0].strip()
        assert line in ktr("report", SCHED, "--from", time, "--to", time).out


def test_csv_has_the_same_rows(everything):
    rows = list(csv.DictReader(io.StringIO(ktr("report", SCHED, "--format", "csv").out)))
    assert [(int(r["ts_ns"]), int(r["cpu"]), int(r["pid"]), r["comm"], r["event"]) for r in rows] \
        == [(e["ts_ns"], e["cpu"], e["pid"], e["comm"], e["event"]) for e in everything]


def test_losses_are_listed_counted_and_strict():
    lines, calls = listing(LOST), 6000 + 1  # the shell asks once too
    assert sum(line.get("lost", 0) for line in lines) == calls - len(events(LOST))
    result = ktr("report", LOST)
    assert "[LOST " in result.out and "lost while recording" in result.err
    ktr("report", LOST, "--strict", status=3)
    ktr("report", SCHED, "--strict")


def test_losses_survive_both_formats(tmp_path):
    ktr("export", LOST, "-o", tmp_path / "a.dat")
    ktr("export", tmp_path / "a.dat", "-o", tmp_path / "b.ktr")
    assert listing(tmp_path / "b.ktr") == listing(LOST)


def test_a_copy_claims_no_cpu_that_its_source_lacked(tmp_path):
    ktr("export", SCHED, "--cpu", 0, "-o", tmp_path / "one.ktr")
    ktr("export", tmp_path / "one.ktr", "--cpu", "0-1", "-o", tmp_path / "again.ktr")
    for trace, is_part in (SCHED, False), (tmp_path / "one.ktr", True), \
            (tmp_path / "again.ktr", True):
        result = ktr("report", trace, "--sched")
        assert ("Only some CPUs" in result.out + result.err) == is_part


def test_standard_input(everything):
    assert events("-", stdin=SCHED.read_bytes()) == everything


def test_default_files(tmp_path):
    assert "ktr record" in ktr("report", cwd=tmp_path, status=1).err
    shutil.copy(SCHED, tmp_path / "trace.ktr")
    ktr("export", cwd=tmp_path)
    ktr("export", cwd=tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["trace.dat", "trace.dat.old", "trace.ktr"]
    assert (tmp_path / "trace.dat").stat().st_mode & 0o777 == 0o600
    (tmp_path / "trace.ktr").unlink()
    assert ktr("report", cwd=tmp_path).out == ktr("report", SCHED).out


@pytest.mark.parametrize("name", ["trace.ktr", "trace.ktr.old"])
def test_an_export_never_replaces_its_input(tmp_path, name):
    for copy in ("trace.ktr", "trace.ktr.old"):
        shutil.copy(SCHED, tmp_path / copy)
    ktr("export", name, "-o", "./trace.ktr", "--cpu", 0, cwd=tmp_path, status=2)
    assert (tmp_path / name).read_bytes() == SCHED.read_bytes()


def test_a_failed_export_leaves_the_old_output(tmp_path):
    (tmp_path / "out.dat").write_text("precious")
    ktr("export", SCHED, "-e", "nothing", "-o", tmp_path / "out.dat", status=1)
    assert os.listdir(tmp_path) == ["out.dat"] and (tmp_path / "out.dat").read_text() == "precious"


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not():
    reader, writer = os.pipe()
    os.close(reader)
    closed = subprocess.run([KTR, "report", SCHED], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (0, b"")
    with open("/dev/full", "w") as full:
        failed = subprocess.run([KTR, "report", SCHED], stdout=full, stderr=subprocess.PIPE)
    assert failed.returncode == 1 and b"No space left" in failed.stderr


@pytest.mark.parametrize("words, status, says", [
    (["reprot"], 2, "Did you mean report?"),
    (["report", SCHED, "--form", "json"], 2, "--format"),
    (["report", SCHED, "--format", "xml"], 2, "text, json or csv"),
    (["report", SCHED, "--top"], 2, "needs a value"),
    (["report", SCHED, "--from", "noon"], 2, "is not a time"),
    (["report", SCHED, "--from", "+2s", "--to", "+1s"], 2, "later than"),
    (["report", SCHED, "--from", "99999"], 0, "outside the trace"),
    (["report", SCHED, "--by", "cpu"], 2, "shape a view"),
    (["report", SCHED, "-e", "sched_swich"], 1, "sched:sched_switch"),
    (["report", SCHED, LOST], 2, "one trace at a time"),
    (["report", FIXTURES], 1, "folder"),
    (["report", KTR], 1, "program"),
    (["export", SCHED, "--file-version", "5"], 2, "6 or 7"),
    (["stream"], 2, "ktr stream -e"),
    (["uprobe"], 2, "./program:function"),
    (["uprobe", "./a:f", "./a"], 2, "after '--'"),
])
def test_wrong_turns_are_explained(words, status, says):
    result = ktr(*words, status=status)
    assert says in result.err and not result.out


def test_every_command_has_help_with_examples():
    overview = ktr("--help").out
    names = [line.split()[0] for line in overview.split("Examples:")[0].splitlines()
             if line.startswith("  ")]
    assert {"record", "stream", "uprobe", "kprobe", "start", "stop", "extract", "list", "doctor",
            "reset", "report", "info", "export"} <= set(names)
    for name in names:
        text = ktr(name, "--help").out
        assert f"ktr {name}" in text.split("Examples:")[1]
        assert max(map(len, text.splitlines())) <= 80, name


def test_a_graph_of_no_calls_is_refused_before_anything_is_printed():
    result = ktr("report", SCHED, "--graph", status=1)
    assert not result.out and "no calls" in result.err
