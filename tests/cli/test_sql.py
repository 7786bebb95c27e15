"""`ktr sql`, against stories whose answers are known, and against the listing and the views."""
import csv
import io
import json
import math
import os
import random
import shutil
import signal
import sqlite3
import subprocess
from collections import Counter

import pytest

from support import ktr_reader
from support.datfile import DATE, PING, DatFile, Ping, string
from support.perfdata import Recordings
from support.sql import answers, bag, sql, values
from support.story import DISK, PREEMPTED, SLEEPING, START
from support.tools import BUILD, FIXTURES, KTR, events, info, ktr, run, tables
from support.why import why

SCHED, STACKS, LOST, INCIDENT = (FIXTURES / f"ktr/{name}.ktr"
                                 for name in ("sched", "stacks", "lost", "incident"))


@pytest.fixture
def turns(story):
    """Task 1 runs, is preempted by 2, runs, and sleeps until 2 wakes it."""
    story.switch(0, 0, 0, 1)
    story.mark(10, 1, "B|1|work")
    story.switch(100, 1, PREEMPTED, 2)
    story.switch(300, 2, PREEMPTED, 1)
    story.switch(400, 1, DISK, 2)
    story.stack(401, 1, "sched_switch", ["io_schedule", "read_page"])
    story.add(500, 2, "sample", kernel=[story.address(name) + 8 for name in ("spin", "main")],
              period=7, cpu_ns=7)
    story.wake(900, 2, 1)
    story.switch(950, 2, SLEEPING, 1)
    story.mark(1010, 1, "E")
    story.mark(1020, 1, "B|1|endless")
    return story.saved()


def test_the_tables_of_a_story(turns):
    spans, unpaired, intervals, samples, frames, tasks, causes = map(values, answers([
        f"SELECT kind, name, start_ns - {START}, duration_ns, pid, comm FROM spans "
        "WHERE kind IN ('mark', 'wakeup') ORDER BY 1",
        "SELECT name FROM unpaired_spans WHERE kind = 'mark'",
        f"SELECT state, start_ns - {START}, duration_ns, sleep_state, waker_pid, stack "
        "FROM intervals WHERE pid = 1 AND NOT cut ORDER BY 2",
        "SELECT pid, cpu_ns, function, stack FROM samples",
        "SELECT f.depth, f.function FROM intervals JOIN stacks f USING (file, stack_id) "
        "WHERE state = 'blocked' ORDER BY 1",
        f"SELECT pid, comm, last_ns - {START}, host, kernel FROM tasks ORDER BY 1",
        "SELECT span_ns, cause, duration_ns FROM causes WHERE kind = 'mark' AND main AND depth = 0",
    ], turns))
    assert spans == [("mark", "work", 10, 1000, 1, "task1"),
                     ("wakeup", "wakeup", 900, 50, 1, "task1")]
    assert unpaired == [("endless",)]
    assert intervals == [("running", 0, 100, None, None, None),
                         ("runnable", 100, 200, None, None, None),
                         ("running", 300, 100, None, None, None),
                         ("blocked", 400, 500, "D", 2, "read_page;io_schedule"),
                         ("runnable", 900, 50, None, None, "read_page;io_schedule")]
    assert samples == [(2, 7, "spin", "main;spin")]
    assert frames == [(0, "io_schedule"), (1, "read_page")]
    assert tasks == [(1, "task1", 1020, "host", "6.1.0"), (2, "task2", 950, "host", "6.1.0")]
    assert causes == [(1000, "blocked", 500)]


def test_a_span_without_an_end_is_left_out_and_counted(turns):
    result = ktr("sql", "SELECT * FROM spans WHERE kind = 'mark'", turns)
    assert "Left out: 1 mark span " in result.err


@pytest.mark.parametrize("name", ["sched", "syscalls", "uprobes", "io"])
def test_each_event_has_the_fields_of_the_listing(name):
    trace = FIXTURES / f"ktr/{name}.ktr"
    listed = events(trace)
    kinds = sorted({event["event"] for event in listed})
    found = answers(["SELECT common_cpu AS _c, common_pid AS _p, common_comm AS _n, * "
                     f'FROM "{kind.split(":")[1]}"' for kind in kinds], trace)
    for kind, rows in zip(kinds, found):
        wanted = [event for event in listed if event["event"] == kind]
        assert len(rows) == len(wanted)
        for row, event in zip(rows, wanted):
            assert (row["file"], row["ts_ns"], row["_c"], row["_p"], row["_n"]) == \
                (str(trace), event["ts_ns"], event["cpu"], event["pid"], event["comm"])
            for field, value in event["fields"].items():
                got = row.get(f"field_{field}", row.get(field))
                assert (json.loads(got) if isinstance(value, list) else got) == value


@pytest.mark.parametrize("name, span", [
    ("sched", "wakeup"), ("stacks", "offcpu"), ("stacks", "lock"), ("syscalls", "syscall"),
    ("kprobes", "call"), ("io", "io"), ("descriptors", "file"),
    ("sched", "sched_waking..sched_wakeup@pid")])
def test_spans_add_up_to_the_histogram(name, span):
    trace, kind = FIXTURES / f"ktr/{name}.ktr", "pair" if ".." in span else span
    rows = tables(trace, "--hist", span)["spans"]
    totals = (f"SELECT count(*), sum(duration_ns), max(duration_ns), count(stack_id) >= 0 "
              f"FROM spans WHERE kind = '{kind}'")
    assert list(map(values, answers([
        totals, totals.replace("count(stack_id)", "1"),
        f"SELECT count(*) FROM unpaired_spans WHERE kind = '{kind}'"], trace, "--span", span))) == [
        *[[(sum(row["count"] for row in rows), sum(row["total_ns"] for row in rows),
            max(row["max_ns"] or 0 for row in rows), 1)]] * 2,
        [(sum(row["unpaired"] for row in rows),)]]


@pytest.mark.parametrize("name, view", [
    ("sched", "--sched"), ("stacks", "--offcpu"), ("stacks", "--locks"), ("stacks", "--tree"),
    ("stacks", "--profile"), ("graph", "--functions"), ("descriptors", "--files"),
    ("sched", "--hist=wakeup")])
def test_a_view_has_its_tables(name, view):
    trace, prefix = FIXTURES / f"ktr/{name}.ktr", view[2:].split("=")[0]
    wanted = tables(trace, view)
    names = [f"{prefix}_{table}" if table in ("tasks", "stacks", "spans") else table
             for table in wanted]
    found = answers([f"SELECT * FROM {table}" for table in names], trace, *[view] * ("=" in view))
    for rows, wanted_rows in zip(found, wanted.values(), strict=True):
        assert len(rows) == len(wanted_rows)
        for row, wanted_row in zip(rows, wanted_rows):
            for column, value in wanted_row.items():
                got = row["source_file" if column == "file" else column]
                assert got == (";".join(value) if isinstance(value, list) else
                               pytest.approx(value) if isinstance(value, float) else value)


def test_samples_of_a_perf_data_add_up_to_its_profile(tmp_path):
    perf = Recordings.unpack("7", tmp_path)
    wanted = Counter()
    for row in perf.tables("fp.data", "--profile")["profile"]:
        wanted[row["name"]] += row["samples"]
    query = ("SELECT f.function, count(*) FROM samples JOIN stacks f USING (file, stack_id) "
             "WHERE depth = 0 GROUP BY 1")
    rows = sql(query, perf / "fp.data", env=perf.env)
    assert dict(values(rows)) == +wanted


def test_a_plugin_adds_its_tables():
    plugin = BUILD / "examples/naps.so"
    (name, wanted), *_ = tables(SCHED, "--plugin", plugin).items()
    rows = sql(f"SELECT * FROM {name}", SCHED, "--plugin", plugin)
    assert rows == [{"file": str(SCHED), **row} for row in wanted]


@pytest.mark.parametrize("trace, words", [(INCIDENT, []), (STACKS, ["lock", "--top", "3"])])
def test_causes_are_those_of_why(trace, words):
    found = why(trace, *words)
    causes, cases = answers(["SELECT * FROM causes", "SELECT * FROM cases"], trace,
                            *["--span"] * bool(words), *words)
    columns = "depth cause detail duration_ns pid text".split()
    assert [[row["case_id"], *map(row.get, columns)] for row in causes] == \
        [[row["case"], *map(row.get, columns)] for row in found["causes"]]
    assert [row["summary"] for row in cases] == [row["summary"] for row in found["span"]]
    main = []
    for case in found["span"]:
        level = [row for row in found["causes"] if row["case"] == case["case"] and not row["depth"]]
        while level:
            main.append(max(level, key=lambda row: row["duration_ns"]))
            level = main[-1]["children"]
    assert [row["text"] for row in causes if row["main"]] == [row["text"] for row in main]


def test_losses_and_traces():
    lost = info(LOST)["lost"]
    assert values(sql("SELECT sum(lost), min(cause) FROM losses", LOST)) == [(lost, "loss")]
    result = ktr("sql", "SELECT file, lost FROM traces", SCHED, LOST, "--format", "csv", "--strict",
                 status=3)
    assert result.out == f"file,lost\n{SCHED},0\n{LOST},{lost}\n"
    assert "1 of the 2 traces missed events" in result.err


def test_every_stack_id_has_its_frames():
    folded, frames = answers([" UNION ".join(f"SELECT stack_id, stack FROM {table}"
                                             for table in ("samples", "spans", "intervals")),
                              "SELECT * FROM stacks ORDER BY depth DESC"], STACKS)
    joined = {None: []}
    for frame in frames:
        joined.setdefault(frame["stack_id"], []).append(frame["function"])
    assert len(joined) > 10 and dict(values(folded)) == \
        {key: ";".join(names) or None for key, names in joined.items()}


@pytest.mark.parametrize("kind", ["ktr", "dat"])
def test_conditions_give_the_rows_of_a_full_scan(kind, tmp_path):
    trace = tmp_path / f"copy.{kind}"
    ktr("export", STACKS, "-o", trace)
    times = [event["ts_ns"] for event in events(trace)]
    early, late = times[len(times) // 3], times[-len(times) // 3]
    # A plus before a column keeps SQLite from handing the condition over.
    conditions = [f"+ts_ns {op} {early}" for op in ("<", "<=", "=", ">=", ">")] + [
        f"+ts_ns BETWEEN {early} AND {late} AND +cpu = 1", f"+ts_ns > {early}.5", "+ts_ns < -1",
        f"+ts_ns < {early} OR +ts_ns > {late} OR +cpu = 0", "+ts_ns < 1e30", "+ts_ns = NULL",
        "+cpu IN (0, 7)", "+cpu > 0", "+cpu < 0", "+cpu = 1.0", "+cpu = 4294967296",
        "+event = 'sched:sched_switch'", "+event IN ('ktr:sample', 'task:task_rename', 'none')",
        "+event = 'SCHED:SCHED_SWITCH' COLLATE NOCASE", "+event > 'sched'",
        "+name = 'sched_waking'", f"+file = '{trace}'", "+file = 'other'"]
    queries = [f"SELECT * FROM events WHERE {condition}" for condition in conditions] + [
        f"SELECT * FROM samples WHERE +ts_ns > {late} AND +cpu = 0",
        f"SELECT * FROM sched_switch WHERE +ts_ns > {late} AND +cpu = 1",
        "SELECT * FROM spans WHERE +kind IN ('lock', 'syscall')"]
    whole, narrowed = (answers([query.replace("+", plus) for query in queries], trace)
                       for plus in ("+", ""))
    for query, all_rows, rows in zip(queries, whole, narrowed, strict=True):
        assert bag(rows) == bag(all_rows), query
    assert sum(map(bool, whole)) > len(queries) - 8


def test_conditions_leave_other_blocks_unread(tmp_path):
    pings = [Ping(START + 1000 * cpu + i, cpu, 1, i, "word") for cpu in (0, 1) for i in range(50)]
    trace = tmp_path / "two.ktr"
    ktr("export", DatFile(pings).write(tmp_path / "two.dat"), "-o", trace)
    data = bytearray(trace.read_bytes())
    block = next(block for block in ktr_reader.blocks_of(bytes(data)) if block.type == 2
                 and ktr_reader.Summary.read(ktr_reader.Cursor(block.body)).cpu == 0)
    data[block.end - 1] ^= 0xff
    trace.write_bytes(data)
    for condition in "cpu = 1", "cpu IN (1, 2)", "cpu > 0", f"ts_ns >= {START} + 1000":
        assert values(sql(f"SELECT count(*) FROM ping WHERE {condition}", trace)) == [(50,)]
    assert "is damaged" in ktr("sql", "SELECT count(*) FROM ping", trace, status=3).err


def test_joins_equal_those_of_plain_tables():
    names = ["spans", "tasks", "sched_waking", "sched_switch"]
    plain = sqlite3.connect(":memory:")
    contents = answers([f"SELECT * FROM {name}" for name in names], SCHED, STACKS)
    for name, rows in zip(names, contents):
        columns = [f"{column} {'TEXT' if isinstance(value, str) else 'INT'}"
                   for column, value in rows[0].items()]
        plain.execute(f"CREATE TABLE {name}({','.join(columns)})")
        places = ",".join("?" * len(columns))
        plain.executemany(f"INSERT INTO {name} VALUES({places})", values(rows))
    queries = [
        "SELECT t.comm, sum(duration_ns) FROM spans JOIN tasks t USING (file, pid) "
        "WHERE kind = 'wakeup' GROUP BY 1",
        "SELECT s.start_ns, count(w.ts_ns) FROM spans s LEFT JOIN sched_waking w "
        "ON w.file = s.file AND w.ts_ns BETWEEN s.start_ns AND s.start_ns + s.duration_ns "
        "WHERE kind = 'lock' GROUP BY 1",
        "SELECT pid, (SELECT max(ts_ns) FROM sched_switch WHERE next_pid = t.pid) FROM tasks t",
        "SELECT t.pid, count(*) FROM tasks t JOIN sched_switch s ON s.prev_pid = t.pid OR "
        "s.next_pid = t.pid OR s.cpu = t.pid % 7 GROUP BY 1",
        "SELECT t.pid, w.ts_ns FROM tasks t FULL JOIN sched_waking w ON w.pid = t.pid AND cpu = 1",
        "SELECT a.pid, b.pid FROM tasks a JOIN tasks b ON a.pid = b.parent_pid || ''",
        "SELECT count(*) FROM sched_waking WHERE (pid, cpu) IN (SELECT pid, 1 FROM tasks)",
    ]
    for query, rows in zip(queries, answers(queries, SCHED, STACKS), strict=True):
        assert rows and bag(rows) == Counter(plain.execute(query)), query


def test_equal_events_at_one_time_stay_apart(tmp_path):
    trace = DatFile([Ping(START, 0, 1, 5, "same")] * 3).write(tmp_path / "same.dat")
    assert values(sql("SELECT count(*), count(DISTINCT rowid) FROM ping", trace)) == [(3, 3)]


@pytest.mark.parametrize("options, date", [
    ([], None), ([(DATE, string(hex(1_700_000_000_000_007)))], "2023-11-14 22:13:21.000007")])
def test_the_date_of_a_trace_dat(options, date, tmp_path):
    trace = DatFile([Ping(START, 0, 1, 5, "")], options=options).write(tmp_path / "dated.dat")
    assert values(sql("SELECT wall_time FROM ping", trace)) == [(date,)]


def test_a_join_reads_its_inner_table_only_twice_at_scale(tmp_path):
    """Once for each outer row, this would not end before the timeout."""
    pings = [Ping(START + i, 0, 1, i ^ 1, "") for i in range(60_000)]
    trace = DatFile(pings).write(tmp_path / "many.dat")
    assert list(map(values, answers([
        f"SELECT count(*) FROM ping a JOIN ping b ON b.value = a.ts_ns - {START}",
        "SELECT sum((SELECT count(*) FROM ping WHERE ts_ns BETWEEN a.ts_ns AND a.ts_ns + 1)) "
        "FROM ping a"], trace))) == [[(60_000,)], [(119_999,)]]


def test_percentiles_are_exact(tmp_path):
    chance = random.Random(1)
    numbers = [chance.randrange(-2**62, 2**62) >> chance.randrange(60) for _ in range(1000)]
    trace = DatFile([Ping(START + i, 0, 1, number, "") for i, number in enumerate(numbers)]
                    ).write(tmp_path / "numbers.dat")
    ranks = {0: 1, 0.1: 1, 50: 500, 99: 990, 99.9: 999, 99.91: 1000, 100: 1000}
    whole, real, none = map(values, answers([
        "SELECT median(value)" + "".join(f", percentile(value, {p})" for p in ranks) + " FROM ping",
        "SELECT percentile(iif(ts_ns % 2, value / 2.0, value / 2), 25) FROM ping",
        "SELECT percentile(NULL, 50) FROM ping"], trace))
    numbers.sort()
    assert whole == [tuple(numbers[rank - 1] for rank in (500, *ranks.values()))]
    assert math.isclose(real[0][0], numbers[249] / 2, abs_tol=1) and none == [(None,)]
    for call in "percentile(value, 101)", "percentile(word, 50)", "percentile(value, ts_ns % 9)":
        assert "percentile" in ktr("sql", f"SELECT {call} FROM ping", trace, status=1).err


@pytest.mark.parametrize("query", [
    "ATTACH 'made.db' AS other", "VACUUM INTO 'made.db'", "SELECT load_extension('./made.so')",
    "PRAGMA temp_store_directory = '.'", "PRAGMA writable_schema = 1",
    "SELECT fts3_tokenizer('simple')", "CREATE VIRTUAL TABLE t USING fts5(a)", "DELETE FROM spans",
    "SELECT writefile('made', 1)", ".output made", ".load ./made", ".shell touch made"])
def test_a_query_writes_no_file_and_loads_no_code(query, tmp_path):
    assert ktr("sql", query, SCHED, cwd=tmp_path, status=None).status in (1, 2)
    assert not list(tmp_path.iterdir())


def test_names_from_a_trace_stay_text(tmp_path):
    evil = 'x");DROP/**/TABLE/**/spans;--'
    formats = [PING.format(id=1 + i, long=8, word=16, print='""').replace("ping", name)
               .replace("value", field).replace("word", "file")
               for i, (name, field) in enumerate([(evil, "ts_ns"), ("spans", "FILE"),
                                                  ("sqlite_master", "pid"), ("../up", "a")])]
    trace = DatFile([Ping(START, 0, 1, 5, evil)], formats=formats).write(tmp_path / "a'b.dat")
    assert values(sql("SELECT file, word FROM ping", trace)) == [(str(trace), evil)]
    for table, columns in {"x___DROP____TABLE____spans___": "field_ts_ns, field_file",
                           "event_spans": "field_FILE", "event_sqlite_master": "common_pid, pid",
                           "event____up": "a"}.items():
        assert sql(f"SELECT {columns} FROM {table}", trace) == []


@pytest.mark.parametrize("form", ["text", "json", "csv"])
def test_hostile_names_are_escaped(form):
    out = subprocess.run([KTR, "sql", "SELECT comm FROM tasks UNION SELECT function FROM stacks",
                          FIXTURES / "hostile/names.ktr", "--format", form],
                         capture_output=True, check=True).stdout.decode()
    assert "</script>" in out.replace("\\u003c", "<").replace("\\u003e", ">") and "\x1b" not in out
    if form == "csv":
        assert not [row for row in csv.reader(io.StringIO(out)) if row[0].startswith("=")]


def test_results_as_text_json_and_csv():
    query = ("SELECT 1500 AS wait_ns, 2000000000 AS start_ns, 0.1 AS a, NULL AS a, 'x,y' AS t, "
             "9007199254740993 AS big")
    assert ktr("sql", query, SCHED).out.split() == \
        "1 row wait_ns start_ns a a_2 t big 1.50 us 2.000000 0.1 - x,y 9007199254740993".split()
    assert ktr("sql", query, SCHED, "--format", "csv").out == \
        'wait_ns,start_ns,a,a_2,t,big\n1500,2000000000,0.1,,"x,y",9007199254740993\n'
    whole = json.loads(ktr("sql", query, SCHED, "--format", "json").out)
    assert values(whole["tables"]["rows"]) == [(1500, 2 * 10**9, 0.1, None, "x,y", 2**53 + 1)]
    assert whole["trace"] == info(SCHED)


def test_text_has_every_row_and_column():
    out = ktr("sql", "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20001) "
              "SELECT i FROM n", SCHED).out
    numbers = [int(line) for line in out.splitlines() if line.strip().isdigit()]
    assert numbers == list(range(1, 20002))
    out = ktr("sql", "SELECT " + ", ".join(f"{i} AS c{i}" for i in range(100)), SCHED).out
    assert [int(word) for line in out.splitlines() if "row" not in line
            for word in line.split() if word.isdigit()] == list(range(100))


def test_selection_flags_apply():
    words = "--comm", "p?ng*", "--from", "+300ms", "--cpu", "0"
    times = [(event["ts_ns"],) for event in events(SCHED, *words)]
    queries = "SELECT ts_ns FROM events", f"SELECT ts_ns FROM events WHERE ts_ns > {times[9][0]}"
    assert list(map(values, answers(queries, SCHED, *words))) == [times, times[10:]]


def test_a_pipe_can_be_read_twice_at_once():
    query = "SELECT count(*) FROM sched_switch a JOIN sched_switch b USING (ts_ns, cpu)"
    assert sql(query, "-", stdin=SCHED.read_bytes()) == [{"count(*)": 529}]


def test_more_files_than_descriptors(tmp_path):
    for number in range(40):
        shutil.copy(INCIDENT, tmp_path / f"{number}.ktr")
    out = run("prlimit", "--nofile=20", KTR, "sql", "SELECT count(DISTINCT file) FROM cases",
              *tmp_path.iterdir(), "--format", "csv").out
    assert out.split()[-1] == "40"


@pytest.mark.parametrize("words, status, message", [
    (["SELECT * FROM sched_swich", SCHED], 2, "Did you mean sched_switch"),
    (['SELECT * FROM "sched:sched_switch"', SCHED], 2, "Did you mean sched_switch"),
    (["SELECT duration FROM spans", SCHED], 2, "Did you mean duration_ns"),
    (['SELECT sum("duraton_ns") FROM spans', SCHED], 2, "Did you mean duration_ns"),
    (['SELECT 1 FROM spans WHERE kind = "io"', SCHED], 2, "For a text, write 'io'"),
    (["SELEC 1", SCHED], 2, "syntax error"),
    ([SCHED, "SELECT 1"], 2, "the query comes before the files"),
    (["SELECT 1", SCHED, SCHED], 2, "is named twice"),
    (["SELECT 1", "absent.ktr"], 1, "cannot open absent.ktr"),
    (["-"], 2, "both the trace and the queries"),
    (["SELECT 1", SCHED, "--span", "wakup"], 2, "Did you mean wakeup"),
    (["SELECT * FROM buckets", SCHED, "--hist", "io"], 1, "the trace has no io events")])
def test_errors(words, status, message):
    result = ktr("sql", *words, status=status)
    assert message in result.err and not result.out


@pytest.mark.parametrize("rows, note", [
    ("sched_switch WHERE prev_state = 'S'", "prev_state holds numbers"),
    ("events WHERE event = 'sched_switch'", "holds SYSTEM:NAME"),
    ("spans WHERE kind = 'wakeups'", "Did you mean 'wakeup'?"),
    ("spans WHERE kind = 'call:main'", "Did you mean 'call'?"),
    ("spans WHERE kind IN ('io', 'lock')", "lacks the events that make io spans"),
    ("sched_switch WHERE prev_state = '77'", "")])
def test_a_condition_that_no_row_can_meet_gets_a_note(rows, note):
    result = ktr("sql", f"SELECT count(*) FROM {rows}", SCHED, "--format", "csv")
    assert result.out.split()[-1] == "0" and (note in result.err if note else not result.err)


def test_rows_that_top_leaves_out_get_a_note():
    assert "only the first 2 rows of wakers" in ktr("sql", "SELECT * FROM wakers", SCHED,
                                                    "--top", 2).err


def test_a_slip_in_a_table_s_name_runs_no_further_view():
    """With this weight, --profile fails if it runs."""
    words = SCHED, "--weight", "cpu"
    assert "--profile" in ktr("sql", "SELECT * FROM nothing_like_it", *words, status=1).err
    for slip, meant in ("sched_swich", "sched_switch"), ("span", "spans"), ("wakres", "wakers"):
        assert f"mean {meant}" in ktr("sql", f"SELECT * FROM {slip}", *words, status=2).err


def test_no_table_of_a_view_is_taken_for_a_slip():
    for row in sql(".tables", STACKS):
        if row["holds"].startswith("--"):
            assert sql(f".schema {row['table']}", STACKS)


def test_a_note_on_the_contrast_comes_only_with_that_table(turns):
    assert ["to compare" in ktr("sql", f"SELECT * FROM {table}", turns, "--span", "runqueue").err
            for table in ("causes", "contrast")] == [False, True]


def test_a_query_may_start_with_a_comment():
    assert sql("-- The answer.\nSELECT 42 AS a", SCHED) == [{"a": 42}]


def test_queries_from_standard_input():
    script = (b"-- a comment\nCREATE TABLE t AS\nSELECT ';' AS a;\n.schema losses\n"
              b"SELECT a FROM t;\nSELECT absent;\nSELECT 'unreached'")
    lines = ktr("sql", SCHED, "--format", "csv", stdin=script, status=2).out.splitlines()
    assert lines[:2] == ["column,type,hidden", "file,text,no"] and lines[-2:] == ["a", ";"]
    listed = {row["table"] for row in sql(".tables", SCHED)}
    assert {"spans", "causes", "sched_switch", "wakeups", "sched_tasks"} < listed


def test_the_prompt_outlives_a_mistake_and_an_interrupt():
    ours, theirs = os.openpty()
    process = subprocess.Popen([KTR, "sql", SCHED, "--format", "csv"], stdin=theirs,
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                               preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    try:
        os.write(ours, b"SELECT absent;\nSELECT 1 AS begun; WITH n(i) AS (SELECT 1 UNION ALL "
                       b"SELECT i FROM n) SELECT count(*) FROM n;\nSELECT\n42 AS answer;\n.quit\n")
        assert process.stdout.readline() == b"begun\n"
        process.send_signal(signal.SIGINT)
        process.wait(120)
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
    assert process.returncode == 0 and process.stdout.read() == b"1\nanswer\n42\n"
    err = process.stderr.read().decode()
    assert all(text in err for text in ("ktr> ", "...> ", "no such column", "interrupted"))
