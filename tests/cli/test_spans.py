"""--hist, the kinds of span that have no view of their own, and what shapes every table."""
import csv
import io
import json
import math
import os
import pty
import random
import re
import subprocess
import termios

import pytest

from support.story import SLEEPING, START, keyed
from support.tools import KTR, ktr


def tell_mark(story, name, start, end, pid=1, cpu=0):
    story.mark(start, pid, f"B|{pid}|{name}", cpu)
    story.mark(end, pid, "E", cpu)


def test_marks_nest_by_thread(story):
    story.mark(0, 1, "E|1")
    tell_mark(story, "frame", 100, 1100)
    tell_mark(story, "draw|fast", 200, 500)
    tell_mark(story, "frame", 300, 700, pid=2, cpu=1)
    for ts, text in enumerate(["Error", "Boot", "C|1|count|3", ""], 250):
        story.mark(ts, 1, text)
    story.mark(2000, 1, "B|1|frame")
    assert story.spans("mark") == \
        {"frame": (2, 1400, 1), "draw|fast": (1, 300, 0), "[unknown]": (0, 0, 1)}
    assert story.spans("mark:dr*") == {"draw|fast": (1, 300, 0)}


def test_further_fields_are_no_part_of_a_marks_name(story):
    for place, fields in enumerate(["|M0538", "|I38|key=value", "||cat", "|layer=3|cat", ""]):
        story.mark(100 * place, 1, f"B|1|H:Compose{fields}")
        story.mark(100 * place + 10, 1, f"E|1{fields}")
    assert story.spans("mark") == {"H:Compose": (5, 50, 0)}


def test_marks_nest_to_any_depth(story):
    for depth in range(3000):
        tell_mark(story, "step", depth, 10000 - depth)
    assert story.spans("mark") == {"step": (3000, sum(range(10000, 4000, -2)), 0)}


def tell_questions(story):
    story.add(0, 1, "ask", id=7, what="read")
    story.add(100, 2, "ask", 1, id=8, what="write")
    story.add(1000, 1, "answer", id=8, ticket=7, what="write")
    story.add(3000, 2, "answer", 1, id=7, ticket=9, what="read")


@pytest.mark.parametrize("span, words, durations, unpaired", [
    ("ask..answer", [], [2900, 1000], 0),
    ("test:ask..test:answer@id", [], [3000, 900], 0),
    ("ask..answer@what", [], [3000, 900], 0),
    ("ask..answer@id=ticket", [], [1000], 2),
    ("ask..answer@id", ["-F", "ask: id == 8"], [900], 0),
    ("ask..answer@id", ["--cpu", "1"], [900], 0),
    ("ask..answer@id", ["--pid", "1"], [3000], 0),
    ("ask..answer@id", ["--comm", "task2"], [900], 0),
    ("ask..answer@id", ["--min", "901ns"], [3000], 0),
    ("ask..answer@id", ["--from", "+1ns"], [900], 0),
    ("ask..answer@id", ["--to", "+99ns"], [3000], 0),
])
def test_any_two_events(story, span, words, durations, unpaired):
    tell_questions(story)
    found = story.tables("--hist", span, *words)
    assert [row["duration_ns"] for row in found["worst"]] == durations
    assert keyed(found["spans"], "name", "total_ns unpaired") == \
        {"ask..answer": (sum(durations), unpaired)}


def test_repeated_start_and_an_event_to_itself(story):
    for ts in (0, 100, 400):
        story.add(ts, 1, "ask")
    story.add(450, 1, "answer")
    assert story.spans("ask..answer") == {"ask..answer": (1, 50, 2)}
    assert story.spans("ask..ask") == {"ask..ask": (2, 400, 1)}


@pytest.mark.parametrize("by, expected", [
    ("pid", {10: 1, 11: 2, 12: 4}),
    ("tgid", {10: 3, 12: 4}),
    ("comm", {"server": 5, "worker": 2}),
    ("cpu", {0: 1, 1: 6}),
    ("what", {"read": 3, "write": 4}),
    ("ticket", {"5": 5, "6": 2}),
])
def test_by(story, by, expected):
    story.names = {10: "server", 11: "worker", 12: "server"}
    story.spawn(0, 1, 10)
    story.spawn(1, 10, 11, is_thread=True)
    story.spawn(2, 1, 12)
    for pid, cpu, what, ticket in ((10, 0, "read", 5), (11, 1, "read", 6), (12, 1, "write", 5)):
        story.add(100 * pid, pid, "ask", cpu, what=what)
        story.add(100 * pid + 2**(pid - 10), pid, "answer", cpu, ticket=ticket)
    assert keyed(story.tables("--hist", "ask..answer", "--by", by)["spans"], by,
                 "total_ns") == expected


@pytest.mark.parametrize("count", [1, 100, 3000])
def test_percentiles_buckets_and_worst_cases(story, count):
    generator = random.Random(count)
    durations = [int(generator.lognormvariate(10, 2)) + 1 for _ in range(count)]
    starts, now = {}, 0
    for duration in durations:
        tell_mark(story, "work", now, now + duration)
        starts[START + now] = duration
        now += duration + 1
    found = story.tables("--hist", "mark")
    [row] = found["spans"]
    durations.sort()
    assert (row["count"], row["total_ns"], row["min_ns"], row["max_ns"]) == \
        (count, sum(durations), durations[0], durations[-1])
    for name, per_mille in (("p50", 500), ("p90", 900), ("p99", 990), ("p999", 999)):
        assert row[f"{name}_ns"] == \
            pytest.approx(durations[math.ceil(count * per_mille / 1000) - 1], rel=0.01)
    assert sum(bucket["count"] for bucket in found["buckets"]) == count
    for bucket in found["buckets"]:
        assert bucket["count"] == sum(bucket["from_ns"] <= ns < bucket["to_ns"] for ns in durations)
    assert [starts[case["start_ns"]] for case in found["worst"]] == durations[::-1][:10]


def tell_three_names(story):
    for place, (name, duration) in enumerate([("b", 900), ("c", 400), ("c", 400), ("a", 1),
                                              ("a", 1), ("a", 1)]):
        tell_mark(story, name, 1000 * place, 1000 * place + duration)


@pytest.mark.parametrize("words, names", [
    ("", "bca"), ("--sort count", "acb"), ("--sort name", "abc"), ("--sort max", "bca"),
    ("--top 2", "bc"), ("--sort count --top 1", "a")])
def test_sort_and_top(story, words, names):
    tell_three_names(story)
    assert "".join(story.spans("mark", *words.split())) == names


@pytest.mark.parametrize("table", [None, "buckets", "worst"])
def test_csv_has_what_json_has(story, table):
    tell_three_names(story)
    out = story.report("--hist", "mark", "--format", "csv", *["--table", table] * bool(table)).out
    assert list(csv.DictReader(io.StringIO(out))) == \
        [{key: str(value) for key, value in row.items()}
         for row in story.tables("--hist", "mark")[table or "spans"]]


@pytest.mark.parametrize("words, status, message", [
    ("--hist wakup", 2, "wakeup"),
    ("--hist ask..anser", 1, "answer"),
    ("--hist ask..answer@ticket", 2, "id, what"),
    ("--hist ask..answer@id=what", 2, "one is text and one a number"),
    ("--hist ask..answer --by colour", 2, "no event in the trace has a field 'colour'"),
    ("--hist ask..answer --sort colour", 2, "total_ns"),
    ("--hist ask..answer --table colour", 2, "spans, buckets, worst"),
    *[(f"--{view}", 1, f"ktr record --{view}")
      for view in ("sched", "offcpu", "locks", "syscalls", "io", "irq")],
    *[(view, 1, "-p function_graph") for view in ("--graph", "--functions", "--hist call")],
    *[(f"--hist {span}", 1, f"ktr record {flags}") for span, flags in dict(
        wakeup="--sched", runqueue="--sched", offcpu="--offcpu", syscall="--syscalls",
        lock="--locks", io="--io", irq="--irq", mark="-e ftrace:print").items()],
])
def test_errors_name_the_next_step(story, words, status, message):
    tell_questions(story)
    result = story.report(*words.split(), status=status)
    assert message in result.err and not result.out


# Each tells one span, or one of its ends, of a thread that is alone on its CPU.
ENDS = {
    "ask..answer": (("ask", {}), ("answer", {})),
    "mark": (("print", dict(buf="B|1|work")), ("print", dict(buf="E"))),
    "syscall": (("sys_enter", {}), ("sys_exit", {})),
    "lock": (("contention_begin", dict(lock_addr=8, flags=32)),
             ("contention_end", dict(lock_addr=8))),
    "irq": (("irq_handler_entry", dict(name="disk")), ("irq_handler_exit", {})),
    "io": tuple((f"block_rq_{name}", dict(nr_sector=8, rwbs="R"))
                for name in ("issue", "complete")),
    "call": (("funcgraph_entry", {}), ("funcgraph_exit", {})),
    "offcpu": (("sched_switch", dict(prev_pid=1, prev_state=SLEEPING)),
               ("sched_switch", dict(next_pid=1))),
}


def tell_many(story, span, count, generator):
    """Returns each span's duration, by its start."""
    truth, now = {}, 0
    (begin, begin_values), (end, end_values) = ENDS[span]
    for _ in range(count):
        duration = generator.randrange(1, 1000)
        times = dict(calltime=now, rettime=now + duration) if span == "call" else {}
        story.add(now, 1, begin, **begin_values)
        story.add(now + duration, 0 if span == "offcpu" else 1, end, **end_values, **times)
        truth[START + now] = duration
        now += duration + generator.randrange(1, 1000)
    return truth


def found_spans(trace, span, **options):
    out = ktr("report", trace, "--hist", span, "--top", 9999, "--format", "json", **options).out
    return keyed(json.loads(out)["tables"]["worst"], "start_ns", "duration_ns")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("span", ENDS)
def test_random_losses_leave_exactly_the_untouched_spans(story, span, seed):
    generator = random.Random(seed)
    truth = tell_many(story, span, 300, generator)
    for place in range(580, 0, -generator.randrange(15, 30)):
        gone = slice(place, place + generator.randrange(1, 6))
        for event in story.pings[gone]:
            truth = {start: ns for start, ns in truth.items()
                     if event.ts not in (start, start + ns)}
        del story.pings[gone]
        story.pings[place].lost = 1
    assert found_spans(story.saved(), span) == truth
    assert "lost" in story.report("--hist", span, "--strict", status=3).err


@pytest.mark.parametrize("span", ENDS)
def test_damage_never_makes_a_wrong_span(story, span):
    truth = tell_many(story, span, 400, random.Random(1))
    data = bytearray(story.saved().read_bytes())
    for page in story.pages(0)[1:-1:2]:
        commit = data.index(page) + 8
        data[commit:commit + 3] = b"\xff\xff\xff"
    story.path.write_bytes(data)
    found = found_spans(story.path, span, status=3)
    assert 100 < len(found) < 300 and found.items() <= truth.items()


def test_loss_on_another_cpu_could_hide_an_end(story):
    story.add(0, 2, "ask", 1)
    tell_mark(story, "during", 100, 200)
    tell_mark(story, "across", 300, 900)
    story.lose_before(500, cpu=1)
    story.add(500, 2, "ask", 1)
    tell_mark(story, "after", 1000, 1100)
    assert story.spans("mark") == {"during": (0, 0, 1), "across": (0, 0, 1), "after": (1, 100, 0)}


def test_kernel_text_gives_spans_too(tmp_path):
    (tmp_path / "trace").write_text("""# tracer: nop
       a b-1 [2]-7   [000] d..2.  5.000100: sched_waking: comm=cat pid=8 prio=120 target_cpu=000
       a b-1 [2]-7   [000] d..2.  5.000350: sched_switch: prev_comm=a b-1 [2] prev_pid=7 \
prev_prio=120 prev_state=R+ ==> next_comm=cat next_pid=8 next_prio=120
             cat-8   [000] d..2.  5.000750: sched_switch: prev_comm=cat prev_pid=8 \
prev_prio=120 prev_state=D ==> next_comm=a b-1 [2] next_pid=7 next_prio=120
""")
    out = ktr("report", tmp_path / "trace", "--sched", "--format", "json").out
    assert keyed(json.loads(out)["tables"]["tasks"], "comm", "run_ns total_ns preemptions") == \
        {"a b-1 [2]": (250000, 400000, 1), "cat": (400000, 250000, 0)}


HOSTILE = '=\x1b[2J",\n\\<\udcff;'
VIEWS = ["--graph", "--functions", "--sched", "--offcpu", "--locks", "--syscalls", "--io", "--irq",
         "--hist mark", "--hist irq --by name", "--summary"]


def tell_everything(story, name):
    story.names = {1: name, 2: name}
    story.switch(0, 2, SLEEPING, 1)
    story.call(name.replace("\n", ""), 1, 10**9)
    for place, span in enumerate(["syscall", "lock", "io"], 1):
        for end, (event, values) in enumerate(ENDS[span]):
            story.add(10**8 * place + 12345678 * end, 1, event, **values)
    tell_mark(story, name, 10, 2 * 10**7)
    story.add(20, 1, "irq_handler_entry", name=name)
    story.add(30, 1, "irq_handler_exit")
    story.wake(2 * 10**8 + 9, 2, 1, cpu=1)
    story.wake(2 * 10**9, 1, 2)
    story.switch(3 * 10**9, 1, SLEEPING, 2)


@pytest.mark.parametrize("view", VIEWS)
def test_hostile_names_stay_mere_text(story, view):
    tell_everything(story, HOSTILE)
    words = [KTR, "report", story.saved(), *view.split(), "--format"]
    text, as_json, as_csv = (subprocess.run([*words, format], capture_output=True, check=True)
                             .stdout.decode() for format in ("text", "json", "csv"))
    assert "\x1b" not in text and '\\x1b[2J",\\n' in text
    assert json.dumps(HOSTILE.replace("\udcff", "\ufffd")) in json.dumps(json.loads(as_json))
    rows = list(csv.reader(io.StringIO(as_csv)))
    assert len(rows) > 1 and {len(row) for row in rows} == {len(rows[0])}
    assert not any(cell.startswith("=") for row in rows for cell in row)


def test_summary_has_the_top_of_each_view_that_applies(story):
    tell_everything(story, "name")
    for pid in range(10, 30):
        story.switch(4 * 10**9 + pid, pid, SLEEPING, pid + 1)
    out = story.report("--summary").out
    assert re.findall(r"\(ktr report (.*)\)", out) == \
        ["--functions", "--sched", "--offcpu", "--locks", "--syscalls", "--io", "--irq",
         "--hist mark"]
    assert f"{len(story.pings)}, none lost" in out and len(out.splitlines()) <= 56
    assert story.tables("--summary")["tasks"] == story.tables("--sched")["tasks"]


def on_terminal(columns, *words):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (1000, columns))
    with subprocess.Popen([KTR, *words], stdout=theirs, env=dict(
            os.environ, NO_COLOR="1", PAGER="cat", TERM="xterm")) as process:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # how a terminal says that its other end has closed
            while True:
                shown += os.read(ours, 65536)
    os.close(ours)
    assert process.returncode == 0
    return shown.decode().splitlines()


@pytest.mark.parametrize("view", VIEWS[1:])
def test_tables_fit_80_columns(story, view):
    tell_everything(story, "a_very_long_name" * 8)
    lines = on_terminal(80, "report", story.saved(), *view.split())
    assert not any(re.search("[A-Z]…|…[A-Z]", line) for line in lines)
    assert len(lines) > 2 and [line for line in lines if len(line) > 80] == []


@pytest.mark.parametrize("columns", [60, 200])
def test_characters_of_no_or_double_width_keep_the_columns_in_line(story, columns):
    for i, name in enumerate(["plain", "e\u0301te\u0301", "日本語", "a" + "漢" * 40, "漢" * 40]):
        tell_mark(story, name, 10 * i * 10**6, (11 * i + 1) * 10**6)
    lines = on_terminal(columns, "report", story.saved(), "--hist", "mark")
    starts = re.findall(r"(?m)^(.*?\d\.00 ms)", "\n".join(lines[:7]))
    ends = [len(text) + len(re.findall("[一-鿿]", text)) - text.count("\u0301") for text in starts]
    assert len(ends) == 5 and len(set(ends)) == 1


def test_a_process_id_that_is_used_again_is_another_process(story):
    for round, name in enumerate(["first", "second", "third"], 1):
        story.names = {10: name, 10 + round: "worker"}
        story.spawn(1000 * round, 1, 10)
        story.spawn(1000 * round + 1, 10, 10 + round, is_thread=True)
        tell_mark(story, "work", 1000 * round + 100, 1001 * round + 100, pid=10 + round)
        tell_mark(story, "work", 1000 * round + 200, 1010 * round + 200, pid=10)
    assert keyed(story.tables("--hist", "mark", "--by", "tgid")["spans"], "comm",
                 "tgid total_ns") == {"first": (10, 11), "second": (10, 22), "third": (10, 33)}
