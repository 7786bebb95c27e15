"""The flags of trace-cmd report, and the examples of its man pages that need no kernel."""
import gzip
import re
from pathlib import Path

import pytest

from support.datfile import DatFile, Ping
from support.story import START
from support.tools import FIXTURES, events, ktr, run
from support.trace_cmd_examples import ON_A_FILE, ON_THE_KERNEL, ONLY_ADVISED, arguments

HARD, SOFT, NMI = 0x08, 0x10, 0x40


def test_the_list_has_every_example_of_the_installed_pages():
    found = set()
    for page in Path("/usr/share/man/man1").glob("trace-cmd-*.1.gz"):
        text = re.sub(r"\\(f[BIRP]|&)", "", gzip.decompress(page.read_bytes()).decode())
        text = text.replace("\\-", "-").replace("\\*(Aq", "'")
        found |= set(re.findall(r"^ *[#$] *trace-cmd (.*)", text, re.M))
        for block in re.findall(r"^\.nf$(.*?)^\.fi$", text, re.M | re.S):
            found |= set(re.findall(r"^ *trace-cmd (.*)", block, re.M))
    if not found:
        pytest.skip("this system installs no man pages")
    lines = {" ".join(re.sub(r" 2?> [\w/.]+$", "", line).split()) for line in found}
    assert sorted(lines - {*ON_A_FILE, *ON_THE_KERNEL, *ONLY_ADVISED}) == []


@pytest.mark.parametrize("line", ONLY_ADVISED)
def test_examples_that_get_only_advice(line, tmp_path):
    assert ONLY_ADVISED[line] in ktr(*arguments(line), status=2, cwd=tmp_path).err


@pytest.mark.parametrize("line, advice", [
    ("split 100.5 101.5 -o part.dat", "ktr export --from 100.5 --to 101.5 -o part.dat"),
    ("split -m 20", "ktr export --to +20ms -o out.dat"),
    ("profile -H a,x,pid/b,y,g -F true", "ktr report --hist a..b@x=y"),
    ("profile --module veth -P 1 true", "ktr record -l :mod:veth -P 1 true"),
    ("restart", "ktr resume"),
    ("sqlhist -e -n lat SELECT", "ktr hist SELECT"),
    ("split --bogus", "see 'ktr export --help'."),
    ("split -s", "see 'ktr export --help'."),
])
def test_other_lines(line, advice, tmp_path):
    error = ktr(*line.split(), status=2, cwd=tmp_path).err
    assert any(said.endswith(advice) for said in error.splitlines()), error


@pytest.fixture
def mixed(story):
    for id, flags in enumerate([0, HARD, SOFT, HARD | SOFT, NMI, 0]):
        story.add(1000 * id, 1, "ask", id=id, common_flags=flags)
    story.switch(9000, 1, 0, 2)
    return story.saved()


@pytest.mark.parametrize("words, kept", [
    ("-I", "0 2 5 switch"),
    ("-S", "0 1 4 5 switch"),
    ("-I -S", "0 5 switch"),
    ("-v -F ask", "switch"),
    ("-v -F as.*", "switch"),
    ("-v -e sched", "0 1 2 3 4 5"),
    ("-v -F id>3 -F id==0", "1 2 3 switch"),
    ("-F id>1 -v -F id==4", "2 3 5"),
    ("-e ask -S -v -F id==0", "1 4 5"),
])
def test_leaving_out(mixed, words, kept, tmp_path):
    ktr("export", mixed, *words.split(), "-o", tmp_path / "copy.ktr")
    for listed in events(mixed, *words.split()), events(tmp_path / "copy.ktr"):
        assert [str(event["fields"].get("id", "switch")) for event in listed] == kept.split()


@pytest.mark.parametrize("words, says", [
    ("-F ask -v", "none does"),
    ("--ts-diff --graph", "for the listing"),
    ("--ts-diff --format json", "as text"),
    ("--align-ts --sched", "--graph"),
    ("-i a -i b", "one trace at a time"),
])
def test_flags_that_would_do_nothing(mixed, words, says):
    assert says in ktr("report", mixed, *words.split(), status=2).err


def times_and_steps(text):
    return re.findall(r"(\d+\.\d+): +(?:\(\+(\d+)\))?", text)


def test_times_and_steps_are_those_of_trace_cmd(tmp_path):
    """It is long enough for several threads, and its rows repeat."""
    pings = [Ping(START + 7 * n * n, n % 3, 1, 0, "") for n in range(9000)]
    trace = DatFile(pings).write(tmp_path / "trace.dat")
    words = "report", "-t", "--ts-diff", "--align-ts", "-i", trace
    ours = times_and_steps(ktr(*words).out)
    assert ours[:3] == [("0.000000000", ""), ("0.000000007", "7"), ("0.000000028", "21")]
    # It takes a time of 0 for none, and so lacks the first step.
    assert ours[2:] == times_and_steps(run("trace-cmd", *words).out)[2:]


def test_the_origin_is_the_first_event_of_the_whole_trace(mixed):
    shown = ktr("report", "-", "--align-ts", "--ts-diff", "-F", "id == 2 || id == 5",
                stdin=Path(mixed).read_bytes()).out
    assert times_and_steps(shown) == [("0.000002", ""), ("0.000005", "3")]


@pytest.fixture
def interrupted(story):
    calls = [("work", 0, 100, 0, 0, 0), ("irq_enter", 10, 15, 1, 0, HARD),
             ("handler", 20, 30, 1, HARD, HARD), ("irq_exit", 40, 70, 1, HARD, 0),
             ("do_softirq", 45, 65, 2, 0, 0), ("net_rx", 50, 60, 3, SOFT, SOFT),
             ("leaf", 80, 90, 1, 0, 0)]
    for name, start, end, depth, *flags in calls:
        story.call(name, 1000 * start, 1000 * end, depth)
        for event, flag in zip(story.pings[-2:], flags):
            event.values["common_flags"] = flag
    return story


def drawn(story, *words):
    return [line.partition(" | ")[2] for line in story.report("--graph", *words).out.splitlines()
            if " | " in line]


def test_interrupts_stand_out_in_the_graph(interrupted):
    assert drawn(interrupted) == [
        "work() {", "h   irq_enter(); /* hardirq */", "h   handler();", "h   irq_exit() {",
        "h     do_softirq() {", "s       net_rx(); /* softirq */", "h     }", "h   }", "  leaf();",
        "}"]
    assert [call["context"] for call in interrupted.tables("--graph")["calls"]] == [
        None, *["hardirq"] * 4, "softirq", None]


def test_a_uprobe_with_every_flag_set_is_in_no_interrupt():
    trace = FIXTURES / "ktr/uprobes.ktr"
    assert "DNZff" in ktr("report", trace, "-l").out
    whole = ktr("report", trace, "--graph").out
    assert "add(" in whole and "nmi" not in whole
    assert ktr("report", trace, "--graph", "-I", "-S").out == whole


def test_the_graph_without_interrupts(interrupted):
    assert drawn(interrupted, "-I", "-S") == ["work() {", "  leaf();", "}"]
    assert drawn(interrupted, "-I") == ["work() {", "s       net_rx(); /* softirq */", "  leaf();",
                                        "}"]
    assert interrupted.report("--graph", "--align-ts").out.splitlines()[2].split()[0] == "0.000010"
