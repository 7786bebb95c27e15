"""
Text that went through a log, a mail or a join. tests/fixtures/tracer-text has one buffer as the
kernel prints it, and its dump as dmesg, the journal and syslog show that.
"""
import json
import lzma
import re

import pytest

from support.tools import FIXTURES, events, info, ktr, listing, tables

FOLDER = FIXTURES / "tracer-text"
LOGS = sorted(path.name[:-len(".txt.xz")] for path in FOLDER.glob("log-*"))
RULE = "-" * 33
RUNS = ("  <idle>-0         1d..2. 700000100us : sched_switch: prev_comm=swapper/1 prev_pid=0 "
        "prev_prio=120 prev_state=R ==> next_comm=pump next_pid=410 next_prio=120")
STOPS = ("    pump-410       1d..2. 709000600us : sched_switch: prev_comm=pump prev_pid=410 "
         "prev_prio=120 prev_state=S ==> next_comm=swapper/1 next_pid=0 next_prio=120")


def text(name):
    return lzma.decompress((FOLDER / f"{name}.txt.xz").read_bytes()).decode()


def joined(*lines):
    return "".join(line + "\n" for line in lines).encode()


def assert_is_the_buffer(log):
    """A dump counts from the buffer's start, and cuts names to 8 characters."""
    result = ktr("report", "-", stdin=log.encode())
    assert "line" not in result.err

    def bodies(shown):
        return [re.sub(r"^.*?-(\d+ +\[\d+\]).*?\d\.\d+:", r"\1", line)
                for line in shown.splitlines() if not line.startswith("CPU:")]

    whole = text("log").encode()
    assert bodies(result.out) == bodies(ktr("report", "-", stdin=whole).out)
    kept, written = map(int, re.search(r"written: (\d+)/(\d+)", text("log")).groups())
    facts = info("-", stdin=log.encode())
    assert (facts["events"], facts["lost"]) == (kept, written - kept) and written > kept
    comms = {line["comm"] for line in events("-", stdin=log.encode())}
    assert "sleep" in comms and not any(" " in comm or "]" in comm for comm in comms)


@pytest.mark.parametrize("name", LOGS)
def test_a_dump_is_the_buffer(name):
    assert_is_the_buffer(text(name))


def messages():
    """The dump's messages, each with its time."""
    return [(time, "\n".join(line[len(time) + 1:] for line in lines.splitlines()))
            for lines, time in re.findall(r"(?m)^((\[.*?\]).*\n(?: .*\n)*)", text("log-dmesg"))]


def on_each_line(form):
    return "".join(form.format(time=time, line=line) + "\r\n"
                   for time, message in messages() for line in message.split("\n"))


def on_one_line(form, escape):
    return "".join(form % escape(message) + "\n" for _, message in messages())


def pstore(order=reversed):
    lines = text("log-console").splitlines(keepends=True)
    parts = ["".join(lines[at:at + 20]) for at in range(0, len(lines), 20)]
    return list(order([f"Panic#1 Part{len(parts) - index}\n{part}"
                       for index, part in enumerate(parts)]))


OTHER_LOGS = {
    "caller ids": lambda: on_each_line("{time}[    C1] {line}"),
    "a terminal's times": lambda: on_each_line("[2026-03-01 10:00:00.123] {time} {line}"),
    "ts": lambda: on_each_line("Mär 01 10:00:00 {time} {line}"),
    "logread": lambda: on_each_line("Sun Mar  1 10:00:00 2026 kern.emerg kernel: {time} {line}"),
    "no date": lambda: on_each_line("kernel: {time} {line}"),
    "a mail": lambda: on_each_line("> > {time} {line}"),
    "rsyslog": lambda: on_one_line("2026-03-01T10:00:00.123456+01:00 board kernel: %s",
                                   lambda message: message.replace("\n", "#012")),
    "dmesg --json": lambda: on_one_line('      },{\n         "pri": 0,\n         "msg": %s',
                                        json.dumps),
    "journalctl -o json": lambda: on_one_line('{"PRIORITY":"0","MESSAGE":%s,"_HOSTNAME":"board"}',
                                              json.dumps),
    "pstore": lambda: "".join(pstore()),
    "pstore, by name": lambda: "".join(pstore(sorted)),
    "in a whole log": lambda: ("[    0.000000] Linux version 7.2\n" + text("log-dmesg")
                               + "[   99.000001] CPU: 1 PID: 9 Comm: x\n[   99.000002]  f();\n"),
}


@pytest.mark.parametrize("way", OTHER_LOGS)
def test_other_logs(way):
    assert_is_the_buffer(OTHER_LOGS[way]())


@pytest.mark.parametrize("prefix", ["[  812.440570] ", "03-01 10:00:00.123  0  0 F : ", "12:",
                                    "[  812.440570] (1)[410:pump] ", "board c1 410 "])
def test_no_prefix_gets_into_a_name(prefix):
    trace = joined(f"{prefix}CPU:1 [LOST 3 EVENTS]",
                   f"{prefix}    pump-410       1..... 700000600us : vfs_read <-ksys_read")
    assert [line.get("comm", line.get("lost")) for line in listing("-", stdin=trace)] == [3, "pump"]


def test_a_short_prefix_before_a_short_name():
    trace = joined("[2.000001] sh-1 [000] ..... 5.000000: f <-g", "[pool-1]-2 0..... 6000000us : f")
    assert [line["comm"] for line in events("-", stdin=trace)] == ["sh", "[pool-1]"]


@pytest.mark.parametrize("comm", ["[1.0] a", "<0>a", "a kernel: b", "12:00:00 a", "> a", "1:a"])
def test_a_name_that_looks_like_a_prefix_stays(comm):
    trace = joined(f"{comm:>16}-12      [001] ..... 5.000000: f <-g")
    assert [line["comm"] for line in events("-", stdin=trace)] == [comm]


def test_a_graph_in_a_log():
    def calls(name):
        return tables("-", "--functions", stdin=text(name).encode())["functions"]

    assert calls("graph-dmesg") == calls("graph") != []


def test_an_instances_dump_is_a_buffer_of_its_own():
    trace = joined("Dumping ftrace buffer:", RULE, RUNS, RULE,
                   "Dumping ftrace instance disks buffer:", RULE, STOPS, RULE)
    assert [line.get("buffer") for line in listing("-", stdin=trace)] == [None, "disks"]


def test_another_message_is_no_part_of_a_marker():
    trace = joined("[ 1.000001]     pump-410   1..... 5us : tracing_mark_write: one",
                   "[ 1.000001]  two", "[ 1.000002] eth0: link up", f"[ 1.000003] {STOPS}")
    assert events("-", stdin=trace)[0]["fields"]["buf"] == "one\n two\n"


def test_pstores_own_function_tracer():
    trace = joined("CPU:1 ts:7 ffffffff8101ea64  ffffffff8101bcda  apic_read <- halt+0x6a/0xc0")
    assert ktr("report", "-", stdin=trace).out.endswith(" 7: apic_read <-halt\n")


def run_of_pump(*lines, status=0):
    [task] = tables("-", "--sched", stdin=joined(*lines), status=status)["tasks"]
    return task["run_ns"]


@pytest.mark.parametrize("lines", [
    [RUNS, "** 4711 printk messages dropped **", STOPS],
    [f"[ 8.000001] {RUNS}", f"** 2 printk messages dropped ** [ 8.000002] {STOPS}"],
    [RUNS, "Mar 01 10:00:00 board systemd-journald[90]: Missed 7 kernel messages", STOPS],
    [RUNS, "systemd-journald[90]: /dev/kmsg buffer overrun, some messages lost.", STOPS],
    [f"0,31,8000001,-;{RUNS}", f"0,33,8000002,-;{STOPS}"],
    ["Oops#1 Part1", STOPS, "Oops#1 Part3", RUNS]], ids=range(6))
def test_what_a_log_lost_is_a_hole(lines):
    assert run_of_pump(RUNS, STOPS) == 9_000_500_000
    assert run_of_pump(*lines, status=3) == 0
    assert "the log lacks messages in 1 place" in ktr("info", "-", stdin=joined(*lines),
                                                      status=3).err


def test_a_loss_outside_the_dump_is_none_of_the_traces():
    notice = "** 4711 printk messages dropped **"
    assert run_of_pump(notice, "Dumping ftrace buffer:", RULE, RUNS, STOPS, RULE,
                       notice) == 9_000_500_000


def interrupt(cpu, second, halves=("entry", "exit")):
    lines = {"entry": "000100: irq_handler_entry: irq=25 name=eth0",
             "exit": "000190: irq_handler_exit: irq=25 ret=handled"}
    return [f"pump-410 [00{cpu}] d.h1. {second}.{lines[half]}" for half in halves]


@pytest.mark.parametrize("header", [[], ["# tracer: nop"]])
def test_time_that_goes_back_begins_another_trace(header):
    trace = joined(*header, *interrupt(0, 50), *interrupt(0, 51, ["entry"]),
                   *header, *interrupt(1, 6), *interrupt(0, 7, ["exit"]), *interrupt(0, 8),
                   *header, *interrupt(0, 2))
    [row] = next(iter(tables("-", "--irq", stdin=trace).values()))
    assert (row["count"], row["min_ns"], row["max_ns"]) == (4, 90_000, 90_000)
    assert [line["cpu"] for line in events("-", stdin=trace)] == [0, 0, 0, 1, 1, 0, 0, 0, 0, 0]
    said = ktr("info", "-", stdin=trace).err
    assert f"time goes back at line {6 + 2 * len(header)}, so what follows is moved 45.0 s" in said
    assert "in 2 places" in said


def test_nothing_is_paired_across_a_second_header():
    header = "# tracer: nop"
    assert run_of_pump(header, RUNS, header, STOPS) == 0
    assert run_of_pump(header, "a-1 [000] 1.0: f <-g", header, RUNS, STOPS) == 9_000_500_000
