"""
Text traces. Each fixture NAME*.txt is the kernel's own text of the buffer in NAME.dat, so the
binary file is the known answer; trace-cmd's text is made from the same file here.
"""
import gzip
import json
import lzma
import re
import zlib

import pytest
import zstandard

from support.tools import FIXTURES, KTR, events, info, ktr, listing, run, tables

HEAD = "            bash-12      [001] d..2. 100.000001: "
SWITCH = ("sched_switch: prev_comm=bash prev_pid=12 prev_prio=120 prev_state=S ==> "
          "next_comm=cat next_pid=13 next_prio=120")
# What text does not give as the binary file has it: addresses, and numbers that it leaves out.
UNSTATED = {"ip", "parent_ip", "func", "caller", "lock_addr", "calltime", "rettime", "tgid",
            "__syscall_nr", "ioprio", "cmd"}
TYPED = ("sched:sched_switch", "sched:sched_wak", "sched:sched_process", "sched:sched_migrate",
         "task:", "irq:", "irq_vectors:", "block:block_rq", "block:block_bio_queue", "lock:",
         "raw_syscalls:", "syscalls:", "ftrace:")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("text")
    for packed in (FIXTURES / "text").glob("*.xz"):
        (path / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    return path


def read(text, *words, **options):
    return listing("-", *words, stdin=text.encode(), **options)


def report(trace, *words, **options):
    return ktr("report", trace, *words, **options).out


def text_of(folder, name, options):
    """The kernel's text if `options` is None, else trace-cmd's with them."""
    if options is None:
        return folder / f"{name}.txt"
    path = folder / f"{name}{options}.report"
    path.write_text(run("trace-cmd", "report", *options.split(), "-i", folder / f"{name}.dat").out)
    return path


def binary_of(folder, name):
    return folder / f"{name.split('-')[0]}.dat"


def by_cpu(lines):
    return sorted(lines, key=lambda line: line["cpu"])


def assert_same_events(actual, expected, slack_ns, preempted_bit=0x100):
    assert len(actual) == len(expected) > 0
    for ours, true in zip(by_cpu(actual), by_cpu(expected)):
        assert all(ours[key] == true[key] for key in ("event", "cpu", "pid")), (ours, true)
        assert slack_ns is None or abs(ours["ts_ns"] - true["ts_ns"]) <= slack_ns
        if not true["event"].startswith(TYPED):
            continue
        if "prev_state" in true["fields"]:
            true["fields"]["prev_state"] &= 0xff | preempted_bit
        for name in true["fields"].keys() - UNSTATED:
            assert ours["fields"][name] == true["fields"][name], (name, ours, true)


@pytest.mark.parametrize("name, options", [
    ("events", None), ("events-tgid", None), ("events-noflags", None), ("events-latency", None),
    ("events", ""), ("events", "-l"), ("events", "-N"), ("events", "-R"), ("events", "-t"),
    ("events", "--ts-diff"), ("stacks", None), ("stacks-offsets", None), ("function", None),
    ("function", ""), ("function", "-R"), ("counter", None), ("counter", "")])
def test_text_gives_the_events_of_the_binary_file(folder, name, options):
    text = text_of(folder, name, options)
    slack = None if "latency" in name else 0 if options == "-t" or name == "counter" else 500
    assert ktr("info", text).err == ""
    # trace-cmd's short form of sched_switch prints R+ as R.
    assert_same_events(events(text), events(binary_of(folder, name)), slack,
                       0x100 if options in (None, "-N", "-R") else 0)


VIEWS = ["--sched", "--irq", "--syscalls", "--io", "--locks", "--offcpu", "--hist mark",
         "--hist wakeup"]


@pytest.mark.parametrize("view", VIEWS)
def test_text_with_nanoseconds_gives_the_very_same_analysis(folder, view):
    assert tables(text_of(folder, "events", "-t -N -l"), *view.split()) == \
        tables(folder / "events.dat", *view.split())


def assert_same_sums(actual, expected, columns):
    """Of the main table, to a microsecond for each span."""
    def rows(all_tables):
        return {tuple(str(row.get(key)) for key in ("name", "pid", "state", "stack", "caller")): row
                for row in next(iter(all_tables.values()))}

    actual, expected = rows(actual), rows(expected)
    assert actual.keys() == expected.keys()
    for key, true in expected.items():
        assert actual[key]["count"] == true["count"]
        for column in columns & true.keys():
            assert abs((actual[key][column] or 0) - (true[column] or 0)) <= 1000 * true["count"]
    assert sum(row["count"] for row in expected.values()) > 0


@pytest.mark.parametrize("name, view", [
    *((name, view) for name in ("events", "events-noflags") for view in VIEWS if view != "--locks"),
    ("stacks", "--offcpu"), ("stacks-offsets", "--offcpu"), ("function", "--functions"),
    *((f"graph{columns}", "--functions") for columns in ("", "-nocpu", "-abstime", "-latency"))])
def test_the_kernels_text_gives_the_same_analysis(folder, name, view):
    assert_same_sums(tables(folder / f"{name}.txt", *view.split()),
                     tables(binary_of(folder, name), *view.split()),
                     {"total_ns", "min_ns", "max_ns", "self_ns"})


def test_made_up_times_make_no_figures(folder):
    assert not tables(folder / "graph.txt", "--functions").get("splits")
    assert "sched_switch: prev_comm=bash" in report(folder / "graph.txt")
    ktr("report", folder / "graph.txt", "--sched", status=1)


def without_tasks(text):
    """Names come from a table in the kernel, which may know a task by a later one."""
    return [re.sub(r"^.*?-(?=\d+ +\[\d{3}\])", "", line) for line in text.splitlines()
            if not line.startswith("#")]


@pytest.mark.parametrize("name", ["events", "stacks", "function", "counter"])
def test_the_listing_of_the_kernels_text_is_that_text(folder, name):
    def bodies(text):
        return [re.sub(r"^.*?\[\d{3}\].*? ([\d.]+:)", r"\1", line) for line in text.splitlines()
                if line and not line.startswith("#") and "contention" not in line
                and line != "lines"]

    listed = report(folder / f"{name}.txt").replace("two\\nlines", "two")
    assert bodies(listed) == bodies((folder / f"{name}.txt").read_text())


def calls(trace):
    return [(line["cpu"], line["pid"], line["fields"]["depth"],
             line["fields"]["rettime"] - line["fields"]["calltime"])
            for line in by_cpu(events(trace, "-e", "funcgraph_exit"))]


def returns(trace):
    return sorted(re.findall(r"\} /\* (\w+) \*/", report(trace)))


@pytest.mark.parametrize("name, options", [
    ("graph", None), ("graph-abstime", None), ("graph-abstime-proc", None), ("graph-latency", None),
    ("graph", ""), ("graph", "-l"), ("graph", "-N"), ("graph", "-R")])
def test_graph_text_gives_each_call_its_task_name_and_duration(folder, name, options):
    text, binary = text_of(folder, name, options), folder / "graph.dat"
    assert info(text)["events"] == info(binary)["events"]
    assert returns(text) == returns(binary)
    for ours, true in zip(calls(text), calls(binary)):
        assert ours[:3] == true[:3]
        assert 0 <= true[3] - ours[3] <= true[3] / 1e6  # the kernel prints 7 digits


@pytest.mark.parametrize("name, remark", [("graph-nocpu", "funcgraph-cpu"), ("graph", "abstime"),
                                          ("graph-noduration", "funcgraph-duration")])
def test_a_missing_graph_column_is_named(folder, name, remark):
    assert remark in ktr("report", folder / f"{name}.txt").err
    assert returns(folder / f"{name}.txt") == returns(folder / "graph.dat")


def test_newer_graph_columns_and_modules():
    text = (" 2)               |  outer [ext4](a=1, b=0x2) { /* <-caller+0x1c/0x30 */\n"
            " 2)   ==========> |\n"
            " 2) $ 1234567 us  |    inner(); /* ret=0x0 */\n"
            " 2)   <========== |\n"
            " 2) $ 1234569 us  |  } /* outer [ext4] ret=-22 */\n"
            " 2)   0.500 us    |  } /* earlier = 0x1 */\n")
    lines = [re.sub(r"^.*?: +", "", line) for line in report("-", stdin=text.encode()).splitlines()]
    assert lines == ["|  outer [ext4](a=1, b=0x2) { /* <-caller */", "|    inner() {",
                     "1234567.000 us |    } /* inner ret=0x0 */",
                     "1234569.000 us |  } /* outer [ext4] ret=-22 */",
                     "0.500 us |  } /* earlier ret=0x1 */"]


@pytest.mark.parametrize("options", ["", "-N"])
def test_trace_cmds_stacks_keep_their_names(folder, options):
    def stacks(trace):
        frames = 8 if options else None  # the print format has no more
        return [re.findall(r"=> (\w\S*)", block)[:frames]
                for block in report(trace, "-e", "kernel_stack").split("<stack trace>")]

    assert stacks(text_of(folder, "stacks", options)) == stacks(folder / "stacks.dat")


@pytest.mark.parametrize("comm", ["a b-1 [2]", "-", "sshd: root", "x-1 [002] 3.0:", "#1", "(a) |",
                                  "b pid=1 prio=2", "é✓", "com.example.a.very.long:name"])
def test_a_name_stays_whole(comm):
    kernel = f"sched_waking: comm={comm} pid=7 prio=120 target_cpu=001"
    short = f"sched_wakeup:         {comm}:7 [120] CPU:001"
    for columns in "[001] d..2.", "(     12) [001] d..2.", "(-------) [001]", "[001]":
        lines = read("".join(f"{comm:>16}-12      {columns} 5.000000: {body}\n"
                             for body in (kernel, short)))
        assert [(line["comm"], line["pid"], line["cpu"], line["ts_ns"], line["fields"]["comm"],
                 line["fields"]["pid"]) for line in lines] == [
                 (comm, 12, 1, 5 * 10**9, comm, 7)] * 2


def test_an_instance_is_not_part_of_the_name(tmp_path):
    binary = tmp_path / "instance.dat"
    binary.write_bytes(lzma.decompress((FIXTURES / "dat/v7-instance.dat.xz").read_bytes()))

    def places(lines):
        return sorted((line.get("buffer", ""), line["cpu"], line["pid"], line["ts_ns"])
                      for line in lines)

    for options in [], ["-l"]:
        lines = read(run("trace-cmd", "report", "-t", *options, "-i", binary).out)
        assert places(lines) == places(events(binary))
        assert len({place[0] for place in places(lines)}) == 2
        assert not any(": " in line["comm"] for line in lines)


def test_other_events_keep_their_text_and_get_fields():
    text = "thermal_zone=exynos therm id=0 temp=-5 at=0x1f ptr=00000000deadbeef run=9 [ns] [x=1]"
    trace = f"{HEAD}thermal_temperature:  [FAILED TO PARSE] {text}\n"
    [line] = read(trace)
    assert line["event"] == "thermal:thermal_temperature"
    assert line["fields"] == {"text": text, "thermal_zone": "exynos therm", "id": 0, "temp": -5,
                              "at": 31, "ptr": 0xdeadbeef, "run": 9, "x": 1}
    assert report("-", "-F", "temp < 0", stdin=trace.encode()).endswith(f": {text}\n")


@pytest.mark.parametrize("given, expected", [
    ("R R+ S D T t X Z P I", "R R+ S D T t X Z P I"), ("D|K x D|N", "D X I"),
    ("W x Z X", "I P X Z"), ("0 256 64 128", "R R+ P I"), ("4096 64 130 1026 1", "R+ X D I S")])
def test_task_states_of_every_age(given, expected):
    trace = "".join(HEAD + SWITCH.replace("=S", f"={state}") + "\n" for state in given.split())
    assert re.findall(r"prev_state=(\S+)", report("-", stdin=trace.encode())) == expected.split()


def test_trace_cmds_futex_operations():
    [line] = read(HEAD + "sys_enter_futex: op=FUTEX_WAIT_BITSET|FUTEX_PRIVATE_FLAG "
                  "uaddr=0x7f10 val=0x00000002 utime=0x00000000\n")
    assert (line["fields"]["op"], line["fields"]["uaddr"]) == (9 | 128, 0x7f10)


def test_ticks_are_not_shown_as_seconds(folder):
    first = re.search(r" (\d+): sched", (folder / "counter.txt").read_text())[1]
    assert f" {first}: sched" in report(folder / "counter.txt").splitlines()[0]


def test_events_of_one_microsecond_keep_the_order_of_their_lines():
    cpus = [3, 1, 2, 0, 3, 0] * 400
    trace = "".join(f"a-1 [00{cpu}] 1.{number // 7:06}: step: n={number}\n"
                    for number, cpu in enumerate(cpus))
    assert [line["fields"]["n"] for line in read(trace)] == list(range(len(cpus)))


def test_one_cpu_after_another_is_merged():
    trace = "".join(f"a-1 [00{cpu}] 1.{2 * number + cpu:06}: step: n={2 * number + cpu}\n"
                    for cpu in (1, 0) for number in range(1500))
    assert [line["fields"]["n"] for line in read(trace)] == list(range(3000))


def test_losses(folder):
    lost = sum(map(int, re.findall(r"LOST (\d+)", (folder / "lost.txt").read_text())))
    assert info(folder / "lost.txt")["lost"] == info(folder / "overwritten.txt")["lost"] == lost > 0
    ktr("report", folder / "lost.txt", "--strict", status=3)
    for mark, count in ("LOST 5 EVENTS", 5), ("7 EVENTS DROPPED", 7), ("EVENTS DROPPED", None):
        lines = read(f"{HEAD}{SWITCH}\nCPU:1 [{mark}]\n{HEAD}{SWITCH}\n")
        assert ["event" in line for line in lines] == [True, False, True]
        assert (lines[1]["cpu"], lines[1]["lost"] or None) == (1, count)


SAVED_WAYS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "adb": lambda data: data.replace(b"\n", b"\r\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "blank lines": lambda data: data.replace(b"\n", b"\n\n"),
    "trailing spaces": lambda data: data.replace(b"\n", b" \t \n"),
    "no final newline": lambda data: data.rstrip(),
    "no header": lambda data: re.sub(rb"(?m)^#.*\n", b"", data),
    "prompts": lambda data: b"Slow boot\nroot@host:~# cat trace\n" + data + b"root@host:~# ",
    "indented": lambda data: re.sub(rb"(?m)^(?=.)(?!lines)", b"    ", data),
    "web page": lambda data: data.replace(b"  ", "\xa0 ".encode()),
    "grep": lambda data: data.replace(b"sched_", b"\x1b[01;31m\x1b[Ksched_\x1b[m\x1b[K"),
    "coloured": lambda data: b"".join(b"\x1b[32m%s\x1b[0m\n" % line for line in data.splitlines()),
    "gzip": gzip.compress,
    "two gzips": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
    "zstd": zstandard.compress,
    "atrace -z": lambda data: b"capturing trace... done\nTRACE:\n" + zlib.compress(data),
}


@pytest.mark.parametrize("way", SAVED_WAYS)
@pytest.mark.parametrize("name", ["events-tgid", "graph-abstime", "stacks"])
def test_however_it_was_saved(folder, tmp_path, name, way):
    original, saved = folder / f"{name}.txt", tmp_path / "saved"
    saved.write_bytes(SAVED_WAYS[way](original.read_bytes()))
    assert report(saved) == report("-", stdin=saved.read_bytes()) == report(original)


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_binary_traces_may_be_compressed_too(folder, tmp_path, compress):
    ktr("export", folder / "stacks.dat", "-o", tmp_path / "stacks.ktr")
    for trace in folder / "stacks.dat", tmp_path / "stacks.ktr":
        assert report("-", stdin=compress(trace.read_bytes())) == report(trace)


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_cut_archive_gives_its_beginning(folder, compress):
    packed = compress((folder / "events.txt").read_bytes())
    result = ktr("report", "-", stdin=packed[:len(packed) * 3 // 4], status=3)
    assert "data is cut or damaged" in result.err
    kept = without_tasks(result.out)[:-1]
    assert len(kept) > 1000 and kept == without_tasks(report(folder / "events.txt"))[:len(kept)]


def test_a_last_line_cut_anywhere_is_never_another_event():
    line = HEAD + SWITCH
    for size in range(13, len(line) - len("120"), 3):
        result = ktr("info", "-", "--format", "json", stdin=f"{line}\n{line[:size]}".encode(),
                     status=3)
        assert json.loads(result.out)["event_counts"] == {"sched:sched_switch": 1}
        assert "cut short" in result.err


def test_lines_not_understood_are_counted_and_the_first_is_shown():
    trace = f"{HEAD}{SWITCH}\r\n\r\nsnip \x1b[2J\r\n{HEAD}{SWITCH}\r\n...\r\n"
    result = ktr("report", "-", stdin=trace.encode())
    assert "2 lines were not understood; the first is line 3: snip \\x1b[2J" in result.err
    assert len(result.out.splitlines()) == 2


def test_a_garbled_event_is_a_hole():
    trace = f"{HEAD}{SWITCH}\n{HEAD}{SWITCH[:50]}\n{HEAD}{SWITCH}\n"
    assert ["event" in line for line in read(trace, status=3)] == [True, False, True]
    assert "line 2: bash-12" in ktr("info", "-", stdin=trace.encode(), status=3).err
    trace = " 0)           |  f() {\n 0)  1.0 us   |    g(\n 0)  2.0 us   |  }\n"
    assert ["event" in line for line in read(trace, status=3)] == [True, False, True]


def test_a_message_keeps_its_lines_but_not_the_prompt_after_them():
    mark = HEAD + "tracing_mark_write: "
    lines = read(f"{mark}one\n two\n{mark}E|12\n$ exit\n")
    assert [line["fields"]["buf"] for line in lines] == ["one\n two\n", "E|12\n"]


def test_an_empty_trace_is_a_trace():
    assert info("-", stdin=b"# tracer: nop\n#\n")["events"] == 0


@pytest.mark.parametrize("content, message", [
    (b"", "empty"), (gzip.compress(b""), "empty"), (b"PERFILE2" + bytes(96), "perf.data"),
    (None, "ELF file"), (lzma.compress(b"x"), "xzcat"), (bytes(range(256)), "neither"),
    (b"int main() {\n  f();\n}\n", "Line 1 is: int main() {")], ids=range(7))
def test_what_is_no_trace_is_named(tmp_path, content, message):
    (tmp_path / "file").write_bytes(KTR.read_bytes()[:9999] if content is None else content)
    assert message in ktr("report", tmp_path / "file", status=1).err
    assert "folder" in ktr("report", tmp_path, status=1).err


@pytest.mark.parametrize("version", ["6", "7"])
@pytest.mark.parametrize("name", ["events", "stacks", "function", "graph-abstime"])
def test_trace_cmd_reads_the_export(folder, tmp_path, name, version):
    text, exported = folder / f"{name}.txt", tmp_path / "trace.dat"
    ktr("export", text, "-o", exported, "--file-version", version)
    result = run("trace-cmd", "report", "-i", exported)
    assert result.err == "" and "FAILED" not in result.out
    assert_same_events(read(result.out), events(text), 0, 0)


@pytest.mark.parametrize("line", ["[PAUSE: tracing was off]",
                                  "CPU:1 [EVENTS MISSING FROM THE FILE]"])
def test_nothing_is_paired_across_a_hole_in_ktrs_own_listing(tmp_path, line):
    def at(second, text):
        return f"            bash-12      [001] d.h1. {second}.000000: irq_handler_{text}\n"

    entry, leave = "entry: irq=5 name=disk", "exit: irq=5 ret=handled"
    (tmp_path / "listing").write_text(
        at(1, entry) + at(2, leave) + at(3, entry) + line + "\n" + at(9, leave))
    done = ktr("report", tmp_path / "listing", "--irq", "--format", "json", status=3)
    [row] = json.loads(done.out)["tables"]["irqs"]
    assert (row["count"], row["max_ns"]) == (1, 10**9) and line in done.err
