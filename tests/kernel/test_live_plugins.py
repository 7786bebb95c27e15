"""An installed plugin, and its spans in live commands."""
import json
import re
import shutil

import pytest

from support.tools import BUILD, ROOT, WORKLOADS, info, ktr, run

STALLS = WORKLOADS / "record/stalls"
FOLDER = re.search('KTR_PLUGIN_DIR "(.*)"', (BUILD / "config.h").read_text())[1]
SOURCE = b"""
    #include <ktr/plugin.h>
    static void on_enter(void *run, const struct ktr_event *event)
    {
        ktr_span_begin(*(struct ktr_run **)run, event, 0, "nap", NULL, ktr_event_cpu(event));
    }
    static void on_exit(void *run, const struct ktr_event *event)
    {
        ktr_span_end(*(struct ktr_run **)run, event, 0);
    }
    static void produce(struct ktr_run *run, void *state)
    {
        *(struct ktr_run **)state = run;
        ktr_on_event(run, "sys_enter_clock_nanosleep", on_enter);
        ktr_on_event(run, "sys_exit_clock_nanosleep", on_exit);
    }
    static void start(struct ktr_run *run, void *state) {}
    static void finish(struct ktr_run *run, void *state) { ktr_note(run, "dozes ran"); }
    static const struct ktr_need needs[] = {{"syscalls:sys_e*_clock_nanosleep"}, {0}};
    KTR_PLUGIN(.name = "dozes", .summary = "", .needs = needs, .state_size = sizeof(void *),
               .start = start, .finish = finish, .span = "doze", .produce = produce,
               .tab = "Dozing");"""


@pytest.mark.kernels("6.12")
def test_when_and_top_take_the_spans_of_a_plugin(guest, tmp_path):
    plugin = tmp_path / "dozes.so"
    run("cc", "-shared", "-fPIC", "-I", ROOT / "include", "-xc", "-", "-o", plugin, stdin=SOURCE)
    shutil.copy(plugin, guest.folder)
    done = guest.sh(f"""
        above={FOLDER}; until [ -d $above ]; do above=$(dirname $above); done
        mkdir /run/dozes && mount -t tmpfs -o mode=755 none /run/dozes
        mkdir /run/dozes/upper /run/dozes/work
        mount -t overlay -o lowerdir=$above,upperdir=/run/dozes/upper,workdir=/run/dozes/work \\
            none $above
        trap 'umount $above /run/dozes; rmdir /run/dozes' EXIT
        install -D -m 644 dozes.so {FOLDER}/dozes.so
        ktr record --when 'doze > 500ms' {STALLS} 9 4:600 >&2
        ktr top --hist doze --interval 200ms --format json {STALLS} 9 4:600
        ktr report trace-1.ktr --dozes >report
        ktr export trace-1.ktr -o report.html""")
    assert (guest / "report").read_text() == "dozes ran\n"
    assert '"title":"Dozing"' in (guest / "report.html").read_text()
    assert [path.name for path in guest.folder.glob("trace*")] == ["trace-1.ktr"]
    incident = info(guest / "trace-1.ktr")["incident"]
    assert incident["span"] == "doze" and incident["duration_ns"] >= 600_000_000
    assert "span nap in" in ktr("why", guest / "trace-1.ktr", "--plugin", plugin).out
    assert "(doze)" in ktr("why", guest / "trace-1.ktr").out
    row, = [row for line in done.out.splitlines() for row in json.loads(line)["tables"]["spans"]]
    assert (row["name"], row["count"]) == ("nap", 1) and row["total_ns"] >= 600_000_000
