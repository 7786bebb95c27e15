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
    plugin = compile_plugin("wrong.so", """
        #include <ktr/plugin.h>
        static const struct ktr_column columns[] = {{"name", "NAME", KTR_TEXT}, {0}};
        static void start(struct ktr_run *run, void *state) {}
        static void finish(struct ktr_run *run, void *state)
        { ktr_put_number(ktr_table_new(run, "t", "T", columns, NULL), 1); }
        KTR_PLUGIN(.name = "wrong", .summary = "", .start = start, .finish = finish);""")
    assert "wrong type in the column name" in ktr("report", SCHED, "--plugin", plugin, status=1).err
