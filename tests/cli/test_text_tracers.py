"""
The text of the other tracers, and of Linux 7. Each fixture NAME*.txt is the kernel's own text of
the buffer in NAME.dat, so the binary file is the known answer.
"""
import csv
import lzma
import re
from collections import defaultdict

import pytest

from support.tools import FIXTURES, events, ktr, run, tables

HEAD = "            pump-410     [003] .....    13.000100: "


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("text")
    for packed in [*(FIXTURES / "tracer-text").glob("*.xz"), *(FIXTURES / "text").glob("graph*")]:
        name = packed.stem if packed.parent.name == "tracer-text" else "old-" + packed.stem
        (path / name).write_bytes(lzma.decompress(packed.read_bytes()))
    return path


def trace_cmd(binary, *options):
    return run("trace-cmd", "report", *options, "-i", binary).out.encode()


def fields(trace, *words, **options):
    return [(line["event"].split(":")[1], line["pid"], line["fields"])
            for line in sorted(events(trace, *words, **options), key=lambda line: line["cpu"])]


def assert_has_fields(actual, expected, unstated=()):
    assert len(actual) == len(expected) > 0
    for ours, true in zip(actual, expected):
        assert ours[:2] == true[:2]
        assert all(ours[2].get(name) == value for name, value in true[2].items()
                   if name not in unstated), (ours, true)


def bodies(shown):
    return [line.split(": ", 1)[1] for line in shown.splitlines() if not line.startswith("#")]


@pytest.mark.parametrize("name", ["timerlat", "osnoise", "hwlat"])
def test_a_latency_tracers_samples(folder, name):
    binary = folder / f"{name}.dat"
    expected = fields(binary, "-e", name)
    assert_has_fields(fields(folder / f"{name}.txt", "-e", name), expected)
    assert_has_fields(fields("-", "-e", name, stdin=trace_cmd(binary, "-R")), expected)
    assert_has_fields(fields("-", "-e", name, stdin=trace_cmd(binary)), expected, ["runtime"])
    stated = [body for body in bodies((folder / f"{name}.txt").read_text())
              if body[0] in "#0123456789"]
    for trace in binary, folder / f"{name}.txt":
        assert sorted(bodies(ktr("report", trace, "-e", name).out)) == sorted(stated)


def test_the_noise_between_samples(folder):
    assert_has_fields(fields(folder / "timerlat.txt", "-e", "osnoise:*"),
                      fields(folder / "timerlat.dat", "-e", "osnoise:*"))


def test_hwlat_with_nmis_and_of_old_kernels():
    start = HEAD + "#3     inner/outer(us):   12/11    ts:1499801089.066141940"
    trace = f"{start}\n{start} count:2 nmi-total:9 nmi-count:1\n".encode()
    assert [(line["duration"], line["count"], line["nmi_total_ts"], line["nmi_count"])
            for _, _, line in fields("-", stdin=trace)] == [(12, 0, 0, 0), (12, 2, 9, 1)]


@pytest.mark.parametrize("name", ["wakeup", "wakeup-verbose", "wakeup-graph"])
def test_the_wakeup_tracer_gives_its_wakeup(folder, name):
    text = folder / f"{name}.txt"
    stated, pid = re.search(r"(?s)latency: (\d+) us.*task: .*?-(\d+) \(uid",
                            text.read_text()).groups()
    assert ktr("info", text).err == ""
    wakeup, switch = events(text, "-e", "sched")
    assert wakeup["fields"]["pid"] == switch["fields"]["next_pid"] == int(pid)
    [row] = next(iter(tables(text, "--hist", "wakeup").values()))
    assert row["count"] == 1 and row["max_ns"] == switch["ts_ns"] - wakeup["ts_ns"]
    assert 0 < row["max_ns"] <= (int(stated) + 1) * 1000


def test_a_wakeup_that_the_scheduler_reports_too_counts_once():
    trace = ("pump-410 0dN.4.  3us+:      410: 94:R   + [001]     411: 49:R a valve\n"
             "pump-410 0dN.4.  4us+: sched_wakeup: comm=a valve pid=411 prio=49 target_cpu=001\n")
    first, second = events("-", stdin=trace.encode())
    assert (first["event"], second["event"]) == ("text:wakeup", "sched:sched_wakeup")
    assert first["fields"] == second["fields"]


def test_irqsoff():
    trace = ("# tracer: irqsoff\n#  => started at: lock_rq\n#  => ended at:   unlock_rq\n"
             "    pump-410       2d...1    0us+: spin_lock_irq <-lock_rq\n"
             "    pump-410       2dN..1   16us : tracer_hardirqs_on <-unlock_rq\n"
             "    pump-410       2dN..1   25us : <stack trace>\n => unlock_rq\n => schedule\n")
    assert [(line["event"], line["ts_ns"]) for line in events("-", stdin=trace.encode())] == [
        ("ftrace:function", 0), ("ftrace:function", 16000), ("ftrace:kernel_stack", 25000)]


@pytest.mark.parametrize("body, event", [
    ("  7,0    Q  WS 0 + 8 [dd]", "blktrace"), ("# 1 buf: 61 62 63 64", "raw_data"),
    ("[ MISS ] vfs_read:read_write.c:12", "branch")])
def test_other_unlabelled_events_keep_their_text(body, event):
    assert fields("-", stdin=f"{HEAD}{body}\n".encode()) == [(event, 410, {"text": body.strip()})]


@pytest.mark.parametrize("writer", [
    "refill+0x30/0x90 <c0401230>", "refill <c0401230>",
    "refill+0x30/0x90 [tank]", "refill+0x30/0x90 [tank] <c0401230>"])
def test_the_writer_of_a_message_in_every_form(writer):
    assert bodies(ktr("report", "-", stdin=f"{HEAD}{writer}: level=3\n".encode()).out) == [
        "refill: level=3"]


def test_repeated_hits_count(folder):
    def hits(trace, **options):
        return [(row["name"], row["count"])
                for row in tables(trace, "--functions", **options)["functions"]]

    expected = hits(folder / "repeats.dat")
    assert "(repeats: " in (folder / "repeats.txt").read_text()
    for text in ((folder / "repeats.txt").read_bytes(), trace_cmd(folder / "repeats.dat"),
                 (folder / "repeats-offsets.txt").read_bytes(),
                 trace_cmd(folder / "repeats.dat", "-R")):
        assert hits("-", stdin=text) == expected


def test_what_the_option_fields_hides_is_said(folder):
    result = ktr("report", folder / "repeats-fields.txt", status=3)
    assert f"printed {len(events(folder / 'repeats.dat'))} events as UNKNOWN TYPE" in result.err


@pytest.mark.parametrize("name", ["syscalls", "syscalls-verbose"])
def test_system_calls_of_linux_7(folder, name):
    expected = fields(folder / "syscalls.dat", "-e", "syscalls")
    for _, _, true in expected:
        if "filename" in true and "mode" in true and not true.get("flags", 0o100) & 0o100:
            del true["mode"]  # the kernel does not print it
    assert_has_fields(fields(folder / f"{name}.txt", "-e", "syscalls"), expected, ["__syscall_nr"])
    assert any(true.get("__filename_val", "").endswith('/x", y') for _, _, true in expected)


@pytest.mark.parametrize("view", ["--syscalls", "--sched", "--io", "--irq"])
@pytest.mark.parametrize("name", ["syscalls", "syscalls-fields", "syscalls-verbose"])
def test_fields_and_verbose_give_the_same_counts(folder, name, view):
    def counts(trace):
        rows = next(iter(tables(trace, view).values()))
        return sorted((str(row.get("name") or row.get("pid")), row["count"], row.get("errors"))
                      for row in rows)

    assert counts(folder / f"{name}.txt") == counts(folder / "syscalls.dat") != []


def test_fields_of_any_event():
    body = ("tick: at=0xffff8a9e7d632fb8 (-129061663592520) fn=dl_timer+0x0/0x8e0 (-1365152464) "
            "n=0xffffffff (-1) armed=(0) kind='a'(97) s=(0xffff8f0bc27fa00c:Start it) odd=0x1 (5)")
    [(_, _, line)] = fields("-", stdin=f"{HEAD}{body}\n".encode())
    del line["text"]
    assert line == {"at": 0xffff8a9e7d632fb8, "fn": "dl_timer+0x0/0x8e0", "n": -1, "armed": 0,
                    "kind": 97, "s": "Start it", "odd": "0x1 (5)"}


def test_fields_of_the_tracers_own_events():
    place = "f+0x0/0x30 (-2130706432)"
    trace = "".join(HEAD + body + "\n" for body in [
        f"function: ip={place} parent_ip=g+0x8/0x90 args=<INVALID-SIZE>",
        f"func_repeats: ip={place} parent_ip=g+0x8/0x90 count=0x10 (16) top_delta_ts=0x0 (0)",
        f"funcgraph_entry: func={place} depth=0x0 (0)",
        f"funcgraph_exit: func={place} depth=0x0 (0) overrun=0x0 (0) calltime=0x10 (16) "
        "rettime=0x74 (116)",
        "print: ip=tracing_mark_write+0x8c/0x1c0 (-2130706432) buf=hello"])
    _, repeats, _, end, mark = (line for _, _, line in fields("-", stdin=trace.encode()))
    assert (repeats["count"], end["rettime"] - end["calltime"], mark["buf"]) == (16, 100, "hello\n")


def test_a_garbled_system_call_is_no_function():
    trace = f"{HEAD}sys_close(fd: 3)\n{HEAD}sys_read(fd: 3, buf: ?)\n".encode()
    assert [name for name, _, _ in fields("-", stdin=trace, status=3)] == ["sys_enter_close"]


def graph_rows(text):
    return list(csv.DictReader(ktr("report", "-", "--graph", "--format", "csv",
                                   stdin=text.encode()).out.splitlines()))


@pytest.mark.parametrize("name", ["graph", "graph-all"])
def test_a_calls_arguments_are_kept(folder, name):
    text = (folder / f"{name}.txt").read_text()
    assert "understood" not in ktr("info", "-", stdin=text.encode()).err
    assert sorted((row["name"], row["arguments"]) for row in graph_rows(text)) == sorted(
        re.findall(r"(\w+)\((.*)\)(?:;| \{)", text))


def test_a_hits_arguments_are_kept(folder):
    stated = re.findall(r"\w\((.+)\) <-", (folder / "hits.txt").read_text())
    hits = events(folder / "hits.txt", "-e", "function")
    assert [line["fields"]["arg_text"] for line in hits] == stated != []
    assert bodies(ktr("report", folder / "hits.txt").out) == bodies(
        (folder / "hits.txt").read_text())


@pytest.mark.parametrize("caller, leaf, end", [
    ("", " /* = -22 */", "open_widget = 0x10"), ("", " /* ret=-22 */", "open_widget ret=0x10"),
    (" /* <-f+0x1c/0x30 */", " /* <-open_widget+0x8/0x40 ret=0xffffffea */",
     "open_widget ret=0x10")])
def test_results_in_every_form(caller, leaf, end):
    text = (f" 1)               |  open_widget(how=2 [SLOW], k=(STRUCT)[0x1:0x2]) {{{caller}\n"
            f" 1)   0.500 us    |    check_mode();{leaf}\n"
            " 1)   0.500 us    |    unstated();\n"
            f" 1)   2.000 us    |  }} /* {end} */\n")
    assert [(row["name"], row["arguments"], row["result"]) for row in graph_rows(text)] == [
        ("open_widget", "how=2 [SLOW], k=(STRUCT)[0x1:0x2]", "16"), ("check_mode", "", "-22"),
        ("unstated", "", "")]


def sums(trace, **options):
    return {row["name"]: (row["count"], row["total_ns"], row["self_ns"], row.get("unpaired"))
            for row in tables(trace, "--functions", **options)["functions"]}


SQUEEZES = {
    "tr -s": lambda data: re.sub(rb" +", b" ", data),
    "a web page": lambda data: re.sub(rb"(?m)^ ", b"", re.sub(rb" +", b" ", data)),
    "tabs": lambda data: re.sub(rb"\|( {4})+", lambda found: b"|" + b"\t" * (len(found[0]) // 4),
                                data),
}


@pytest.mark.parametrize("way", SQUEEZES)
@pytest.mark.parametrize("name", ["graph", "graph-all", "old-graph", "old-graph-abstime",
                                  "old-graph-latency", "old-graph-noduration", "wakeup-graph"])
def test_a_graph_needs_no_indentation(folder, name, way):
    text = folder / f"{name}.txt"
    assert sums("-", stdin=SQUEEZES[way](text.read_bytes())) == sums(text)


def test_a_squeezed_graph_that_begins_within_calls():
    text = ("0) 1.000 us | a();\n0) 3.000 us | } /* b */\n"
            "0) | c() {\n0) 1.000 us | a();\n0) 2.000 us | }\n")
    assert [line["fields"]["depth"] for line in events("-", stdin=text.encode())] == [
        1, 1, 0, 0, 1, 1, 0]


@pytest.mark.parametrize("name", ["threshold", "threshold-abstime"])
def test_with_a_threshold_every_exit_is_a_call(folder, name):
    exits = events(folder / "threshold.dat", "-e", "funcgraph_exit")
    self_ns, inner = 0, defaultdict(int)
    for line in exits:
        call = line["fields"]
        time = call["rettime"] - call["calltime"]
        self_ns += time - inner.pop((line["pid"], call["depth"] + 1), 0)
        inner[line["pid"], call["depth"]] += time
    rows = tables(folder / f"{name}.txt", "--functions")["functions"]
    assert sum(row["count"] for row in rows) == len(exits)
    assert sum(row["self_ns"] for row in rows) == pytest.approx(self_ns, rel=1e-5)


def test_the_first_call_past_a_threshold_may_be_the_longest():
    text = "".join(f" 0) ! {time}.000 us |  }} /* fetch */\n" for time in (9000, 2000, 3000))
    assert sums("-", stdin=text.encode())["fetch"][:3] == (3, 14_000_000, 14_000_000)
