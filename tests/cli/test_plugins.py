"""A third party's analysis, built against an installed ktr."""
import json
import os
import re
from collections import Counter

import pytest

from support.browser import Browser
from support.story import DEAD, EVENTS, FULL_NAMES, SLEEPING, Story, keyed
from support.tools import BUILD, FIXTURES, KTR, ROOT, events, ktr, run, tables

SCHED = FIXTURES / "ktr/sched.ktr"
RELEASED = FIXTURES / "plugins/0.1.0"
CPUFREQ = ("--plugin", BUILD / "examples/cpufreq.so")
MS = 1000_000


@pytest.fixture(scope="module")
def compile_plugin(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    assert len(list(stage.glob("**/bin/ktr"))) == 1
    flags = run("pkg-config", "--cflags", "ktr", env={
        **os.environ, "PKG_CONFIG_SYSROOT_DIR": str(stage),
        "PKG_CONFIG_PATH": str(next(stage.glob("**/ktr.pc")).parent)}).out.split()

    def compile_source(name, source):
        run("cc", "-std=c11", "-Wall", "-Werror", "-shared", "-fPIC", *flags, "-xc", "-",
            "-o", stage / name, stdin=source.encode())
        return stage / name
    return compile_source


def analysis(compile_plugin, start="", finish="", before="", declares=""):
    return compile_plugin("mine.so", f"""
        #include <ktr/plugin.h>
        #include <string.h>
        struct ktr_run *kept;
        {before}
        static void start(struct ktr_run *run, void *state) {{ kept = run; {start} }}
        static void finish(struct ktr_run *run, void *state) {{ {finish} }}
        KTR_PLUGIN(.name = "mine", .summary = "", .start = start, .finish = finish, {declares});""")


def test_the_example(compile_plugin):
    plugin = compile_plugin("naps.so", (ROOT / "examples/naps.c").read_text())
    rows = tables(SCHED, "--plugin", plugin, "--run", "naps")["naps"]
    forks = Counter(event["pid"] for event in events(SCHED, "-e", "sched_process_fork"))
    assert forks and {row["pid"]: row["forks"] for row in rows if row["forks"]} == forks
    assert sum(row["count"] for row in rows) >= 200
    assert "Forks and naps" in ktr("report", SCHED, "--plugin", plugin).out
    lacking = ktr("report", FIXTURES / "ktr/lost.ktr", "--plugin", plugin, status=1)
    assert "sched:sched_switch" in lacking.err and "--run naps" in lacking.err


@pytest.mark.parametrize("source, says", [
    ("#include <ktr/plugin.h>\nvoid ktr_new(void);\nvoid f(void) { ktr_new(); }\n"
     "const struct ktr_plugin ktr_plugin = {.abi = 99};", "built for plugin ABI 99"),
    ("int unrelated;", "not a ktr plugin"),
    ('#include <ktr/plugin.h>\nKTR_PLUGIN(.name = "bare");', "lacks"),
])
def test_a_stranger_is_refused(compile_plugin, source, says):
    plugin = compile_plugin("stranger.so", source)
    assert says in ktr("report", SCHED, "--plugin", plugin, status=1).err


def test_the_environment_does_not_choose_a_plugin(compile_plugin, tmp_path):
    folder = compile_plugin("naps.so", (ROOT / "examples/naps.c").read_text()).parent
    result = ktr("report", SCHED, "--plugin", "naps.so", cwd=tmp_path, status=1,
                 env={**os.environ, "LD_LIBRARY_PATH": str(folder)})
    assert "No such file" in result.err


def test_a_value_of_the_wrong_type_is_an_error(compile_plugin):
    plugin = analysis(compile_plugin, finish="""
        static const struct ktr_column columns[] = {{"name", "NAME", KTR_TEXT}, {0}};
        ktr_put_number(ktr_table_new(run, "t", "T", columns, NULL), 1);""")
    assert "wrong type in the column name" in ktr("report", SCHED, "--plugin", plugin, status=1).err


def test_an_event_is_read_whole(compile_plugin, story):
    plugin = analysis(compile_plugin, before=r"""
        static void on_ask(void *state, const struct ktr_event *event)
        {
            ktr_note(kept, "%s %llu %u %s %d %d %s '%s'", ktr_event_name(event),
                     (unsigned long long)ktr_event_time(event), ktr_event_cpu(event),
                     ktr_show_task(kept, ktr_event_task(event)),
                     ktr_task_tgid(ktr_event_task(event)),
                     (int)ktr_event_number(event, ktr_field_of(kept, "test:ask", "id")),
                     ktr_event_text(event, ktr_field_of(kept, "test:ask", "what")),
                     ktr_event_text(event, ktr_field_of(kept, "test:none", "what")));
        }""", start='ktr_on_event(run, "test:as?", on_ask);')
    story.spawn(0, 1, 5)
    story.add(7, 5, "ask", 1, id=-3, what="read")
    assert story.tables("--plugin", plugin)["notes"] == "test:ask 1000000007 1 task5-5 5 -3 read ''"


def test_a_table_copies_its_names_keeps_its_limit_and_has_no_infinity(compile_plugin):
    plugin = analysis(compile_plugin, finish="""
        static char name[] = "rate";
        struct ktr_column columns[] = {{name, NULL, KTR_REAL}, {"name", NULL, KTR_TEXT}, {0}};
        struct ktr_table *table = ktr_table_new(run, "t", "T", columns, NULL);
        strcpy(name, "gone");
        ktr_table_limit(table, 2);
        for (int i = 0; i < 3; i++) {
            ktr_put_real(table, 1.0 / i);
            ktr_put_text(table, "row");
            ktr_table_nest(table, i, 1);
        }""")
    assert [row["rate"] for row in tables(SCHED, "--plugin", plugin)["t"]] == [None, 1, 0.5]
    assert "and 1 more" in ktr("report", SCHED, "--plugin", plugin).out


def test_an_unknown_grouping_is_an_error(compile_plugin):
    plugin = analysis(compile_plugin, start='ktr_tally_new(run, "colour", false);')
    assert "groups by 'colour'" in ktr("report", SCHED, "--plugin", plugin, status=1).err


def test_exactly_the_functions_of_the_headers_are_exported(tmp_path):
    run("gcc", "-fsyntax-only", "-aux-info", tmp_path / "list", "-xc",
        ROOT / "include/ktr/plugin.h")
    declared = set(re.findall(r"include/ktr/.*\*/ extern [^(]*\b(\w+) \(",
                              (tmp_path / "list").read_text()))
    exported = set(re.findall(r"(?m) (ktr_\w+)$", run("nm", "-D", "--defined-only", KTR).out))
    released = {name for header in (RELEASED / "ktr").iterdir()
                for name in re.findall(r"\b(ktr_\w+)\(", header.read_text())}
    assert exported == declared and len(released) > 80 and released <= exported


def test_a_plugin_of_the_first_release(tmp_path):
    """What lies after its shorter struct must not be taken for the later members."""
    source = (RELEASED / "naps.c").read_text()
    followed = source.replace("KTR_PLUGIN(", """
        #undef KTR_PLUGIN
        #define KTR_PLUGIN(...) const struct { struct ktr_plugin is; long rest[32]; } \\
            ktr_plugin = {{KTR_ABI, sizeof(struct ktr_plugin), __VA_ARGS__}, {[0 ... 31] = 1}}
        KTR_PLUGIN(""")
    expected = tables(SCHED, "--plugin", BUILD / "examples/naps.so")
    for text in source, followed:
        run("cc", "-shared", "-fPIC", "-I", RELEASED, "-xc", "-", "-o", tmp_path / "naps.so",
            stdin=text.encode())
        loaded = ("--plugin", tmp_path / "naps.so")
        assert tables(SCHED, *loaded, "--naps") == expected and len(expected["naps"]) > 2
        assert "naps" not in tables(SCHED, *loaded, "--summary")
        ktr("export", SCHED, *loaded, "-o", tmp_path / "naps.html")
        assert "Forks and naps" in (tmp_path / "naps.html").read_text()


def test_a_field_of_another_event_goes_by_its_name(compile_plugin, story):
    plugin = analysis(compile_plugin, start='ktr_on_event(run, "test:*", on_any);', before=r"""
        static void on_any(void *state, const struct ktr_event *event)
        {
            ktr_note(kept, "%d %s",
                     (int)ktr_event_number(event, ktr_field_of(kept, "test:answer", "ticket")),
                     ktr_event_text(event, ktr_field_of(kept, "test:ask", "what")));
        }""")
    story.add(1, 5, "ask", id=7, what="a long enough question")
    story.add(2, 5, "answer", id=7, ticket=9, what="yes")
    assert story.tables("--plugin", plugin)["notes"] == "0 a long enough question\n9 yes"


def test_losses_open_and_close(compile_plugin, story):
    plugin = analysis(compile_plugin, before=r"""
        static void on_loss(void *state, const struct ktr_loss *loss)
        {
            ktr_note(kept, "%s %u at %d: %d", loss->is_over ? "closes" : "opens", loss->cpu,
                     (int)(loss->time_ns % 1000), (int)loss->count);
        }
        static void on_ask(void *state, const struct ktr_event *event)
        {
            uint64_t since = ktr_event_time(event) - 8;

            ktr_note(kept, "intact %d%d%d", ktr_intact_since(kept, 0, since),
                     ktr_intact_since(kept, 1, since), ktr_intact_since(kept, KTR_ALL_CPUS, since));
        }""", start='ktr_on_loss(run, on_loss); ktr_on_event(run, "test:ask", on_ask);')
    for ts in 5, 15, 25, 35:
        story.add(ts, 5, "ask")
    for ts in 10, 20:
        story.add(ts, 6, "answer", 1)
    story.lose_before(20, cpu=1)
    assert story.tables("--plugin", plugin)["notes"].split("\n") == [
        "intact 111", "opens 1 at 10: 0", "intact 100", "closes 1 at 20: 1", "intact 100",
        "intact 111"]


@pytest.mark.parametrize("beside", [[], ["--offcpu"]])
def test_a_pair_has_its_fields_and_its_stack(compile_plugin, story, beside):
    plugin = analysis(compile_plugin, declares=".needs = needs", before=r"""
        static const struct ktr_need needs[] = {{"sched:sched_switch", KTR_WITH_STACK}, {0}};
        static void on_pair(void *state, const struct ktr_span *span)
        {
            if (!span->pair)
                return;
            const struct ktr_field *next = ktr_field_of(kept, "sched_switch", "next_pid");

            ktr_note(kept, "pair %s %s %s",
                     ktr_task_comm(ktr_task_of(kept, ktr_event_number(span->pair->start, next))),
                     ktr_event_text(span->pair->end, ktr_field_of(kept, "test:answer", "what")),
                     span->stack ? ktr_stack_frame(span->stack, 0)->name : "none");
        }""", start="""ktr_on_span(run, "sched_switch..answer@prev_pid=id", on_pair);
                       ktr_on_span(run, "sched_switch..answer@next_pid=ticket", on_pair);""")
    story.switch(10, 1, SLEEPING, 2)
    story.stack(11, 1, "sched_switch", ["nap"])
    story.switch(20, 2, SLEEPING, 3)
    story.add(30, 3, "answer", id=2, ticket=3, what="first")
    story.add(40, 3, "answer", id=1, ticket=2, what="second")
    story.switch(50, 3, SLEEPING, 1)
    for words in (["--mine", *beside], [*beside, "--mine"]):
        found = story.tables("--plugin", plugin, *words)
        assert re.findall("(?m)^pair (.*)", found["notes"]) == \
            2 * ["task3 first none"] + 2 * ["task2 second nap"]
        assert not beside or ["nap"] in [row["stack"] for row in found["stacks"]]


@pytest.mark.parametrize("unit, shown", [("BYTE", r"[\d.]+ KiB"), ("COUNT", "3,000")])
def test_statistics_of_other_units(compile_plugin, tmp_path, unit, shown):
    start = 'ktr_on_event(run, "test:ask", on_ask);'
    plugin = analysis(compile_plugin, start=start, before=r"""
        static struct ktr_stats *sizes[2];
        static void on_ask(void *state, const struct ktr_event *event)
        {
            uint64_t size = ktr_event_number(event, ktr_field_of(kept, "test:ask", "id"));

            ktr_stats_add(kept, &sizes[ktr_task_pid(ktr_event_task(event)) % 2], size, 0);
        }""", finish=f"""
        static const struct ktr_column columns[] = {{{{"pid", "PID", KTR_INTEGER}},
            {{"name", "NAME", KTR_TEXT}}, {{"", "ASKS", KTR_{unit}_STATS, KTR_SORTS}}, {{0}}}};
        struct ktr_table *table = ktr_table_new(run, "sizes", "Sizes", columns, NULL);
        for (int i = 0; i < 2; i++) {{
            ktr_put_number(table, i);
            ktr_put_text(table, "all");
            ktr_put_stats(table, sizes[i]);
            sizes[i] = NULL;
        }}""")
    old, new = Story(path=tmp_path / "old.dat"), Story(path=tmp_path / "new.dat")
    for i in range(40):
        old.add(i, 1 + i % 2, "ask", id=3000 if i % 2 else 1000)
        new.add(i, 1 + i % 2, "ask", id=6000 if i % 2 else 2000)
    loaded = ("--plugin", plugin)
    assert old.tables(*loaded)["sizes"][0] == dict(
        pid=0, name="all", count=20, total=60000, min=3000, p50=3000, p90=3000, p99=3000, p999=3000,
        max=3000)
    assert re.search(f"(?m) {shown}$", old.report(*loaded).out)
    assert old.report(*loaded, "--format", "csv").out.startswith("pid,name,count,total,min,p50,")
    row, = json.loads(ktr("diff", old.path, new.saved(), *loaded, "--format", "json",
                          "--fail-over", "50%", status=4).out)["tables"]["sizes"]
    assert [row[name] for name in "old_total new_total old_min old_max new_p99".split()] == \
        [80000, 160000, 1000, 3000, 6000]


@pytest.mark.parametrize("declares, says", [
    ('.span = "wakeup", .produce = start', "'wakeup', which is taken"),
    ('.span = "a:b", .produce = start', "a plain word"),
    ('.span = "mine"', "needs `produce`"),
])
def test_a_span_needs_a_name_of_its_own(compile_plugin, declares, says):
    plugin = analysis(compile_plugin, declares=declares)
    assert says in ktr("report", SCHED, "--plugin", plugin, status=1).err


def test_rows_that_merge_as_tasks_die_still_add_up(story):
    count = 3000
    for pid in range(10, 10 + count):
        ts = 100 * pid
        story.names[pid] = "odd" if pid % 2 else "even"
        story.switch(ts, 0, 0, pid)
        story.add(ts + 10, pid, "sys_enter_read")
        story.add(ts + 12, pid, "contention_begin", lock_addr=0xc2000000, flags=1)
        story.add(ts + 15, pid, "contention_end", lock_addr=0xc2000000)
        story.add(ts + 20, pid, "irq_handler_entry", irq=1, name="disk")
        story.add(ts + 25, pid, "irq_handler_exit", irq=1)
        story.add(ts + 30, pid, "sys_exit_read", ret=-2)
        story.switch(ts + 40, pid, DEAD, 0)
    for view, ns in (["--syscalls"], 20), (["--locks"], 3), (["--irq"], 5), (["--hist", "irq"], 5):
        main = next(iter(story.tables(*view, "--by", "comm").values()))
        each = (count // 2, count // 2 * ns)
        assert keyed(main, "comm", "count total_ns") == {"odd": each, "even": each}


def test_a_loaded_plugin_has_a_flag(compile_plugin):
    plugin = analysis(compile_plugin, finish='ktr_note(run, "%s", ktr_argument(run));',
                      declares='.argument = "WORD"')
    assert ktr("report", SCHED, "--plugin", plugin, "--mine", "a=b").out == "a=b\n"
    assert "no option --mine" in ktr("report", SCHED, "--mine", "a", status=2).err


@pytest.fixture(autouse=True)
def frequency_event(monkeypatch):
    monkeypatch.setitem(EVENTS, "power:cpu_frequency", "u32 state, u32 cpu_id")
    monkeypatch.setitem(FULL_NAMES, "cpu_frequency", "power:cpu_frequency")


def tell_frequencies(story, slower=1):
    """Task 7 on CPU 0 sets both CPUs, and sleeps for 10 ms of the second stretch of CPU 0."""
    for ms, cpu, mhz in (0, 0, 800), (5, 1, 800), (10, 0, 2000), (40, 0, 800), (60, 1, 1200), \
            (70, 0, 1200), (80, 0, 2000):
        story.add(ms * MS * slower, 7, "cpu_frequency", state=mhz * 1000, cpu_id=cpu)
    story.switch(20 * MS * slower, 7, SLEEPING, 0)
    story.wake(30 * MS * slower, 0, 7)
    story.switch(30 * MS * slower + 1, 0, 0, 7)
    story.add(100 * MS * slower, 7, "ask")
    return story


def times(story, *words):
    rows = story.tables(*CPUFREQ, *words)["frequencies"]
    return {(row["cpu"], int(row["frequency"].split()[0])): row["time_ns"] / MS for row in rows}


def test_time_at_each_frequency(story):
    tell_frequencies(story)
    whole = {(0, 800): 40, (0, 2000): 50, (0, 1200): 10, (1, 800): 55, (1, 1200): 40}
    assert times(story, "--strict") == times(story, "--summary") == whole
    assert times(story, "--from", "+20ms", "--to", "+50ms") == \
        {(0, 2000): 20, (0, 800): 10, (1, 800): 30}
    assert times(story, "--cpu", "1") == {(1, 800): 55, (1, 1200): 40}


def test_no_time_is_counted_across_a_loss_and_a_warning_says_so(story, tmp_path):
    tell_frequencies(story).lose_before(60 * MS)
    assert times(story) == {(0, 800): 10, (0, 2000): 50, (0, 1200): 10, (1, 800): 35, (1, 1200): 40}
    assert story.spans("pstate", *CPUFREQ) == {
        "800 MHz": (1, 10 * MS, 2), "2000 MHz": (1, 30 * MS, 1), "1200 MHz": (1, 10 * MS, 1)}
    warning = "cpufreq: events were lost, so some time is at no known frequency"
    assert f"warning: {warning}" in story.report(*CPUFREQ, "--summary").err
    assert json.loads(story.report(*CPUFREQ, "--format", "json").out)["warnings"] == [warning]
    assert "cpufreq" not in story.report(*CPUFREQ, "--to", "+30ms").err


def test_a_warning_is_given_once_and_fails_strict(compile_plugin, tmp_path):
    plugin = analysis(compile_plugin, finish='ktr_warn(run, "odd"); ktr_warn(run, "odd");',
                      declares=".in_summary = KTR_SUMMARY_END")
    for words in (["report", SCHED], ["report", SCHED, "--summary"],
                  ["export", SCHED, "-o", tmp_path / "a.html"],
                  ["diff", SCHED, SCHED, "--sched", "--run", "mine"]):
        said = ktr(*words, "--plugin", plugin).err
        assert len(re.findall("warning: .*mine: odd", said)) == words.count(SCHED)
        ktr(*words, "--plugin", plugin, "--strict", status=3)


def test_its_spans_are_spans_like_any(story, tmp_path):
    tell_frequencies(story)
    assert story.spans("pstate", *CPUFREQ) == {
        "800 MHz": (3, 95 * MS, 0), "2000 MHz": (1, 30 * MS, 1), "1200 MHz": (1, 10 * MS, 1)}
    # It is selected by its start and by the CPU that it names, wherever its events are.
    assert story.spans("pstate:800*", *CPUFREQ, "--cpu", "1", "--to", "+6ms") == \
        {"800 MHz": (1, 55 * MS, 0)}
    assert keyed(story.tables(*CPUFREQ, "--hist", "pstate:800*", "--by", "cpu_id")["spans"],
                 "cpu_id", "total_ns") == {"0": 40 * MS, "1": 55 * MS}
    why = ktr("why", "pstate:2000*", story.path, *CPUFREQ).out
    assert "span 2000 MHz in task7-7" in why and re.search(r"10\.0+ ms.*(blocked|sleep)", why)
    slow = tell_frequencies(Story(path=tmp_path / "slow.dat"), 2).saved()
    rows = json.loads(ktr("diff", story.path, slow, *CPUFREQ, "--hist", "pstate", "--format",
                          "json").out)["tables"]["spans"]
    assert keyed(rows, "name", "old_total_ns new_total_ns")["800 MHz"] == (95 * MS, 190 * MS)
    assert "is not a span" in story.report("--hist", "pstate", status=2).err
    lacking = ktr("report", SCHED, *CPUFREQ, "--hist", "pstate", status=1)
    assert "ktr record --cpufreq" in lacking.err


def test_its_spans_and_counters_are_in_the_timeline(story, tmp_path):
    ktr("export", tell_frequencies(story).saved(), *CPUFREQ, "-o", tmp_path / "a.json")
    rows = json.loads((tmp_path / "a.json").read_text())["traceEvents"]
    steps = [row for row in rows if row["name"] == "CPU 0 step (MHz)"]
    assert [(row["ts"], row["args"]["value"]) for row in steps] == \
        [(10_000, 1200), (40_000, -1200), (70_000, 400), (80_000, 800)]
    assert [(row["ph"], row["ts"]) for row in rows if row["name"] == "2000 MHz"] == \
        [("b", 10_000), ("e", 40_000), ("i", 80_000)]


def test_it_has_a_tab_and_summary_rows_in_the_report(story, tmp_path):
    tell_frequencies(story).lose_before(60 * MS)
    ktr("export", story.saved(), *CPUFREQ, "-o", tmp_path / "a.html")
    with Browser() as browser:
        browser.open(tmp_path / "a.html")
        assert {"Scheduler", "CPU frequency"} <= set(browser.texts("nav a"))
        assert "CPU 0 · 2000 MHz" in browser.texts(".glance td")
        assert any(text.startswith("cpufreq: events") for text in browser.texts(".warnings p"))
        assert {"pstate", "CPU 0 step (MHz)"} <= set(browser.run("groupsOf().map(g => g.title)"))
        browser.open(tmp_path / "a.html", fragment="#cpufreq")
        assert "2000 MHz" in browser.texts("[data-table=frequencies] td")
        assert not browser.errors
