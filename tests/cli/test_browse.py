"""`ktr browse` in tmux, on traces whose every figure is known."""
import os
import re
import signal
from pathlib import Path

import pytest

from support.perfdata import Recordings
from support.profiles import RECORDED, fake_vmlinux
from support.story import PREEMPTED, SLEEPING
from support.tmux import Terminal
from support.tools import BUILD, FIXTURES, KTR, ROOT, ktr, run

US, MS = 1000, 1000_000
PLUGIN = r"""
#include <ktr/plugin.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void start(struct ktr_run *run, void *state) {}

static void finish(struct ktr_run *run, void *state)
{
    static const struct ktr_column columns[] = {
        {"fruit", "FRUIT", KTR_TEXT}, {"count", "COUNT", KTR_COUNT, KTR_SORTS}, {0}};
    struct ktr_table *table = ktr_table_new(run, "basket", "Basket", columns, NULL);

    if (!strcmp(ktr_argument(run), "die"))
        raise(SIGKILL);
    if (!strcmp(ktr_argument(run), "stall")) {
        FILE *file = fopen("part", "w");

        fprintf(file, "%d %d", getpid(), getppid());
        fclose(file);
        rename("part", "pids");
        for (;;)
            pause();
    }
    for (int i = 0; i < 1000; i++) {
        ktr_put_text(table, ktr_format(run, "%s%03d", ktr_argument(run), i));
        ktr_put_number(table, i);
    }
}

KTR_PLUGIN(.name = "basket", .summary = "counts fruit", .argument = "FRUIT", .start = start,
           .finish = finish);
"""


class Browser(Terminal):
    def __init__(self, folder, words, width=132, height=24, before=""):
        self.folder = folder
        (folder / "fixtures").symlink_to(FIXTURES)
        super().__init__(folder, f"{before}{KTR} browse {words}", width, height)

    def shows(self, *texts):
        """Waits for a whole screen that has them all, with nothing left to read."""
        return self.until(lambda lines: all(text in "\n".join(lines) for text in texts)
                          and lines[-1].startswith("q quit"))

    def type(self, text):
        self.press("-l", "--", text)
        self.press("Enter")

    def printed(self, command):
        """What a shell gets for a command of the top line."""
        out = run("bash", "-c", command, cwd=self.folder,
                  env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}).out
        return [line.rstrip() for line in out.splitlines()]

    def agrees(self, lines):
        """Whether the command prints the screen's table. Widths and marks may differ."""
        def words(line):
            return re.sub(r"^[-+] |\*(?= |$)", "", line).split()

        head = next(i for i, line in enumerate(lines) if i and re.search(r"[A-Z]{3}\*? ", line))
        shown = [words(line) for line in lines[head:lines.index("", head)]]
        printed = [words(line) for line in self.printed(lines[0])]
        return len(shown) > 1 and printed[printed.index(shown[0]):][:len(shown)] == shown


def column(lines, pattern):
    return [found[1] for line in lines[1:-1] if (found := re.search(pattern, line))]


def code(lines):
    return [line[0] + line.split(" |", 1)[1] for line in lines if " | " in line]


@pytest.fixture
def waits(story):
    """web waits 3 ms behind hog, db 5 ms, and hog 1 ms and then 2 ms."""
    story.names = {1: "web", 2: "hog", 3: "db"}
    story.switch(0, 0, PREEMPTED, 2)
    story.wake(20 * MS, 2, 1)
    story.switch(23 * MS, 2, PREEMPTED, 1)
    story.switch(24 * MS, 1, SLEEPING, 2)
    story.wake(50 * MS, 2, 3)
    story.switch(55 * MS, 2, PREEMPTED, 3)
    story.switch(57 * MS, 3, SLEEPING, 2)
    story.switch(90 * MS, 2, SLEEPING, 0)
    return story.saved()


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    path = tmp_path_factory.mktemp("plugin") / "basket.so"
    run("cc", "-shared", "-fPIC", f"-I{ROOT}/include", "-xc", "-", "-o", path,
        stdin=PLUGIN.encode())
    return path


def test_the_summary_leads_to_a_view_that_sorts_and_filters(waits, tmp_path):
    tasks = r"^ +\d +(web|hog|db) "
    with Browser(tmp_path, waits.name) as browser:
        lines = browser.shows("(ktr report --sched)")
        assert lines[0] == "ktr report story.dat --summary"
        assert lines[2:20] == browser.printed(lines[0])[:18]

        browser.press("Tab", "BTab", "Enter")
        lines = browser.shows("[tasks]", "RUN*")
        assert column(lines, tasks) == ["hog", "db", "web"] and browser.agrees(lines)
        browser.press("Left")
        lines = browser.shows("COMM*")
        assert lines[0] == "ktr report story.dat --sched --table tasks --sort comm"
        assert column(lines, tasks) == ["db", "hog", "web"] and browser.agrees(lines)
        browser.press("r")
        assert column(browser.shows("COMM^", "# here reversed"), tasks) == ["web", "hog", "db"]
        browser.type("/WEB-1")
        assert column(browser.shows("/WEB-1"), tasks) == ["web"]
        browser.press("/", "C-u")
        browser.type("!web")
        assert column(browser.shows("/!web"), tasks) == ["hog", "db"]

        browser.press("BTab", "Right")
        lines = browser.shows("[worst_delays]", "AT*")
        assert column(lines, r"^ *(\d)\.00 ms") == ["3", "1", "5", "2"] and browser.agrees(lines)
        browser.press("q")
        assert browser.until("exited 0")[0] == lines[0]
        assert browser.state("alternate_on") == "0"


def test_a_slow_span_leads_to_why_and_to_the_events_around_it(waits, tmp_path):
    with Browser(tmp_path, f"{waits.name} --sched --table worst_delays") as browser:
        browser.shows("[worst_delays]")
        browser.press("Down", "Enter")
        lines = browser.shows("of web-1 took 3.00 ms", "behind hog-2")
        assert re.fullmatch(r"ktr why runqueue story.dat --pid 1 --at \d+\.\d{9}", lines[0])
        assert browser.agrees(lines)

        browser.press("e")
        lines = browser.shows("Events")
        assert column(lines, r": (sched_\w+):") == ["sched_waking", "sched_switch", "sched_switch"]
        assert lines[2:5] == browser.printed(lines[0])

        browser.press("BSpace", "BSpace", "Tab", "Down", "w")
        lines = browser.shows("of db-3 took 5.00 ms")
        assert lines[0] == "ktr why runqueue story.dat --pid 3"
        browser.press("e")
        browser.shows("Events", "1.055000: sched_switch")


def test_sums_of_only_some_spans_do_not_lead_to_why(story, tmp_path):
    """`why call:f` would explain the longest on any CPU."""
    story.call("f", 0, MS)
    story.call("f", 0, 2 * MS, pid=2, cpu=1)
    with Browser(tmp_path, f"{story.saved().name} --functions --by cpu") as browser:
        browser.shows("[functions]")
        browser.press("End", "w")
        browser.shows("The cursor is on no span")


def test_the_graph_folds_and_its_calls_lead_on(story, tmp_path):
    story.call("outer", 0, 900 * US)
    story.call("middle", 100 * US, 500 * US, 1)
    story.call("inner", 200 * US, 300 * US, 2)
    story.call("last", 600 * US, 700 * US, 1)
    story.call("other", 50 * US, 950 * US, pid=2, cpu=1)
    whole = ["- outer() {", "-   middle() {", "      inner();", "    }", "    last();", "  }",
             "  other();"]
    with Browser(tmp_path, f"{story.saved().name} --graph") as browser:
        lines = browser.shows("other();")
        assert code(lines) == whole
        assert [line[2:] for line in lines[2:10]] == browser.printed(lines[0])

        browser.press("Down", "Enter")
        lines = browser.shows("400.000 us |   middle() { … }")
        assert code(lines) == [whole[0], "+   middle() { … }", *whole[4:]]
        browser.press("C")
        assert code(browser.shows("900.000 us | outer()")) == ["+ outer() { … }", whole[-1]]
        browser.type("/inner")
        assert code(browser.shows("/inner")) == [*whole[:4], "  }"]

        browser.press("Down", "Down", "c")
        assert browser.agrees(browser.shows("Callers of inner", "100.0%      1  middle"))
        browser.press("t")
        assert code(browser.shows("--root middle", "inner();")) == [
            "- middle() {", "    inner();", "  }"]
        browser.press("w")
        browser.shows("middle in task1-1 took 400 us")


def test_a_tree_folds_and_sorts(tmp_path):
    (tmp_path / "a.folded").write_text("main;read;parse 5\nmain;read 1\nmain;write 3\n")
    names = r"^([-+ ]).*?(?:main|read|parse|write)$"
    with Browser(tmp_path, "a.folded --tree") as browser:
        lines = browser.shows("│ └ parse")
        assert column(lines, names) == ["-", "-", " ", " "] and browser.agrees(lines)
        browser.press("Down", "-")
        lines = browser.until(lambda lines: column(lines, names) == ["-", "+", " "])
        browser.press("Right", "Right", "Right")
        lines = browser.shows("SELF*")
        assert column(lines, r"(main|read|parse|write)$") == ["parse", "write", "read", "main"]
        assert browser.agrees(lines)


def test_a_function_leads_to_its_callers_and_source(tmp_path):
    (tmp_path / "hot.c").write_text("the_hot_line();\n")
    trace = RECORDED / "shapes.ktr"
    function = fake_vmlinux(trace, tmp_path / "vmlinux",
                            f'.file 1 "{tmp_path}/hot.c"\n.loc 1 1\nnop\n')
    with Browser(tmp_path, "fixtures/profile/shapes.ktr --vmlinux vmlinux --profile") as browser:
        browser.shows("CPU time by function")
        browser.type(f"/{function}")
        browser.press("Enter")
        assert browser.agrees(browser.shows(f"Callers of {function}"))
        browser.press("BSpace", "s")
        assert "--vmlinux vmlinux --lines" in browser.shows("the_hot_line();")[0]


def test_a_stack_is_shown_whole_and_its_frames_lead_on(tmp_path):
    with Browser(tmp_path, "fixtures/profile/waits.ktr --offcpu", 200) as browser:
        browser.shows("[stacks]")
        browser.press("Enter")
        browser.shows("The row in full", " schedule")
        browser.type("/!__ schedule")
        browser.press("Enter")
        assert "--weight offcpu" in browser.shows("Callers of schedule")[0]


def test_the_menu_has_plugins_and_the_command_can_be_edited(waits, plugin, tmp_path):
    with Browser(tmp_path, f"{waits.name} --plugin {plugin} --comm web", 200) as browser:
        lines = browser.shows("(ktr report --sched)")
        assert set(column(lines, r"^ +\d +(web|hog|db) ")) == {"web"}
        browser.press("v")
        browser.type("/counts fruit")
        browser.press("Enter")
        browser.type("fig")
        lines = browser.shows("Basket  (1-20 of 1,000)", "fig999")
        assert lines[0].endswith("basket.so --comm web --run basket=fig")
        browser.press("End")
        browser.shows("(981-1,000 of 1,000)", "fig000")

        for typed, says in [("info", "Only ktr report"), ("report 'a", "A quote is not"),
                            ("report --format json", "--format is for a shell"),
                            ("report --nothing", "no option --nothing"),
                            ("report other.dat", "reads story.dat, and not other.dat"),
                            ("report story.dat --io", "Record with: ktr record --io"),
                            ("ktr report story.dat --hist 'wake'\"up\" --by $'\\x63omm'",
                             "Spans of wakeup")]:
            browser.press(":", "C-u")
            browser.type(typed)
            browser.until(says)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    except OSError:
        return True


def test_an_analysis_that_never_ends_or_dies_leaves_the_browser_working(waits, plugin, tmp_path):
    def stalled():
        browser.until(lambda lines: pids.exists() and "Ctrl-C stop" in lines[-1])
        found = [int(pid) for pid in pids.read_text().split()]
        pids.unlink()
        return found

    pids = tmp_path / "pids"
    with Browser(tmp_path, f"{waits.name} --plugin {plugin} --basket stall", 200) as browser:
        child, _ = stalled()
        browser.resize(100, 12)
        browser.until(lambda lines: len(lines) == 12 and "Reading" in lines[-1])
        browser.press("C-c")
        browser.shows("Stopped before the end")
        assert has_ended(child)

        browser.press(":", "C-w")
        browser.type("die")
        browser.shows("The analysis died: Killed")

        browser.press("BSpace", ":", "Enter")
        child, parent = stalled()
        os.kill(parent, signal.SIGKILL)
        browser.until(lambda lines: has_ended(child) and browser.state("alternate_on") == "0")


def test_a_long_graph_is_read_only_as_far_as_is_needed_at_scale(story, tmp_path):
    count = 40_000
    story.call("main", 0, (count + 2) * US)
    for i in range(1, count + 1):
        story.call("needle" if i == count - 7 else "hay", i * US, i * US + 500, 1)
    with Browser(tmp_path, f"{story.saved().name} --graph") as browser:
        read = re.search(r"of ([\d,]+) so far", browser.shows("so far", "hay();")[1])[1]
        assert int(read.replace(",", "")) < count
        browser.type("/needle")
        assert code(browser.shows("Calls  /needle")) == [
            "- main() {", "    needle();", "  } /* main */"]
        browser.press("BSpace", "End")
        browser.shows(f"-{count + 2:,} of {count + 2:,})")
        browser.press("C")
        browser.shows(f"{count + 2}.000 us | main() {{ … }}")


def test_hostile_names_stay_text_and_the_command_still_works(tmp_path):
    with Browser(tmp_path, "fixtures/hostile/names.ktr --functions", 200) as browser:
        browser.shows(r"f_a\nfn=b\x0d\x1b]0;t\x07", r"f_\xff\xc0")
        browser.type("/fn=b")
        browser.press("Enter")
        lines = browser.shows(r"Callers of f_a\nfn=b")
        assert r"--callers $'f_a\nfn=b\x0d\x1b]0;t\x07'" in lines[0] and browser.agrees(lines)
        browser.press(":")
        browser.type("--table callees")
        browser.shows(r"Callees of f_a\nfn=b")
        browser.press("e")
        browser.shows("Events")
        browser.type(r"/a\nb")
        browser.shows(r"a\nb\x1b[31m-")
        assert browser.state("pane_title") != "t"


def test_characters_of_double_width_keep_the_columns_in_line(story, tmp_path):
    def ends(lines):
        """The column at which each row's first duration ends."""
        return [len(text) + len(re.findall("[一-鿿]", text))
                for text in column(lines, r"^(.*?\d\.00 ms)")]

    for i, name in enumerate(["plain", "日本語", "a" + "漢" * 40, "漢" * 40]):
        story.mark(10 * i * MS, 1, f"B|1|{name}")
        story.mark((11 * i + 1) * MS, 1, "E")
    with Browser(tmp_path, f"{story.saved().name} --hist mark", 81) as browser:
        found = ends(browser.shows("日本語", "漢…"))
        assert len(found) == 4 and len(set(found)) == 1
        browser.press("l")
        found = ends(browser.until(lambda lines: "plain" not in "".join(lines)))
        assert len(found) == 4 and len(set(found)) == 1


def test_any_size_of_terminal(waits, tmp_path):
    with Browser(tmp_path, f"{waits.name} --sched", 40, 10) as browser:
        assert "MAX" not in "\n".join(browser.shows("[tasks]"))
        browser.press("l", "l", "l")
        browser.shows("MAX")
        browser.press("i", "End")
        browser.shows("max_ns", "2.00 ms")
        for width, height in (5, 2), (1, 1):
            browser.resize(width, height)
            browser.until(lambda lines: lines[-1] == "q quit"[:width])
            browser.press("BSpace", "Tab", "v", "?", ":", "C-c", "BSpace", "BSpace")
        browser.resize(120, 30)
        assert len(browser.shows("[cpus]", "ktr report story.dat --sched --table cpus")) == 30


def test_a_pipe_is_read_again_for_each_view(tmp_path):
    with Browser(tmp_path, "-", before="cat fixtures/ktr/lost.ktr | ") as browser:
        browser.shows("ktr report - --summary", "warning: 4,895 events were lost")
        browser.press("e")
        browser.shows("CPU:0 [LOST 3060 EVENTS]", "of 1,108)")


def test_perf_data_is_the_default_file_too(tmp_path):
    Recordings.unpack("7", tmp_path)
    (tmp_path / "perf.data").symlink_to("flat.data")
    with Browser(tmp_path, "") as browser:
        browser.shows("ktr report perf.data --summary", "(ktr report --profile)")
        browser.press("Enter")
        browser.shows("ktr report perf.data --profile", "SELF*")


def test_a_cut_file_says_so_and_exits_with_3(tmp_path):
    (tmp_path / "cut.ktr").write_bytes((FIXTURES / "ktr/sched.ktr").read_bytes()[:-100])
    with Browser(tmp_path, "cut.ktr") as browser:
        browser.shows("warning: cut.ktr:")
        browser.press("C-c")
        browser.until("exited 3")


def test_what_it_cannot_start_with_is_an_error_in_the_shell(waits, tmp_path):
    assert "needs a terminal" in ktr("browse", waits, status=1).err
    with Browser(tmp_path, f"{waits.name} --sched --sort nothing") as browser:
        assert "has no column 'nothing'" in browser.until("exited 2")[0]


def test_sort_applies_to_the_table_that_is_named(waits):
    words = "report", waits, "--sched", "--table", "worst_delays", "--format", "csv", "--sort"
    rows = ktr(*words, "start").out.splitlines()[1:]
    assert [int(row.split(",")[0]) for row in rows] == [3 * MS, MS, 5 * MS, 2 * MS]
    assert "the table worst_delays has no column 'run'" in ktr(*words, "run", status=2).err
