"""A third party's analysis, built against an installed ktr."""
import os
from collections import Counter

import pytest

from support.tools import BUILD, FIXTURES, ROOT, events, ktr, run, tables

SCHED = FIXTURES / "ktr/sched.ktr"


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


def analysis(compile_plugin, start="", finish="", before=""):
    return compile_plugin("mine.so", f"""
        #include <ktr/plugin.h>
        #include <string.h>
        {before}
        static void start(struct ktr_run *run, void *state) {{ {start} }}
        static void finish(struct ktr_run *run, void *state) {{ {finish} }}
        KTR_PLUGIN(.name = "mine", .summary = "", .start = start, .finish = finish);""")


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
        static struct ktr_run *kept;
        static void on_ask(void *state, const struct ktr_event *event)
        {
            ktr_note(kept, "%s %llu %u %s %d %d %s '%s'", ktr_event_name(event),
                     (unsigned long long)ktr_event_time(event), ktr_event_cpu(event),
                     ktr_show_task(kept, ktr_event_task(event)),
                     ktr_task_tgid(ktr_event_task(event)),
                     (int)ktr_event_number(event, ktr_field_of(kept, "test:ask", "id")),
                     ktr_event_text(event, ktr_field_of(kept, "test:ask", "what")),
                     ktr_event_text(event, ktr_field_of(kept, "test:none", "what")));
        }""", start='ktr_on_event(kept = run, "test:as?", on_ask);')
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
