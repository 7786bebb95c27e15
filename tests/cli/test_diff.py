"""ktr diff, on recordings of tests/workloads/profile/steps.c and on traces written by hand."""
import csv
import io
import json
import random
import shutil

import pytest

from support.profiles import RECORDED, flame_frames, profile
from support.story import SLEEPING, Story, keyed
from support.tools import info, ktr, tables

BASE, AGAIN, SLOW, SWAPPED = (RECORDED / f"{name}.ktr"
                              for name in ("base", "again", "slow", "swapped"))
STANDING = {"up", "down", "new", "gone"}
US = 1000


def diff(old, new, *words, **options):
    return json.loads(ktr("diff", old, new, "--format", "json", *words, **options).out)["tables"]


def standing(rows, key="name"):
    return {row[key]: row["verdict"] for row in rows if row["verdict"] in STANDING}


@pytest.fixture
def calls(tmp_path):
    """Makes a trace from {function: durations}."""
    def make(name, durations):
        story, now = Story(path=tmp_path / f"{name}.dat"), 0
        for function, lengths in durations.items():
            for length in lengths:
                story.call(function, now, now + length)
                now += length + 1
        return story.saved()

    return make


@pytest.mark.parametrize("view, table", [(["--functions"], "functions"), ([], "profile"),
                                         (["--callers", "main", "--table", "callees"], "callees"),
                                         (["--hist", "call"], "spans")])
def test_a_slowdown_of_30_percent_is_flagged_and_nothing_else(view, table):
    rows = diff(BASE, SLOW, *view)[table]
    assert standing(row for row in rows if row["name"].startswith("step_")) \
        == {"step_compute": "up"}
    assert rows[0]["name"] == "step_compute"
    assert rows[0]["change_percent"] == pytest.approx(30, abs=5)
    assert "step_compute" in ktr("diff", BASE, SLOW, *view, "--fail-over", "10%", status=4).err
    ktr("diff", BASE, SLOW, *view, "--fail-over", "40%")
    assert diff(SLOW, BASE, *view, "--fail-over", "10%")[table][0]["verdict"] == "down"


@pytest.mark.parametrize("old, new", [(BASE, AGAIN), (AGAIN, BASE)])
def test_two_runs_of_one_program_are_quiet(old, new):
    found = diff(old, new, "--summary", "--tree", "--fail-over", "10%")
    assert {"profile", "functions", "tasks", "stacks", "syscalls", "tree"} <= set(found)
    assert not [row for rows in found.values() for row in rows if row["verdict"] in STANDING]


def test_scatter_on_a_busy_machine_is_not_taken_for_change():
    rows = diff(RECORDED / "rough.ktr", RECORDED / "rough-again.ktr", "--functions",
                "--fail-over", "10%")["functions"]
    assert {row["verdict"] for row in rows} == {"noise"}


def test_new_and_gone():
    for view in "--functions", "--profile", "--tree":
        assert standing(row for row in diff(BASE, SWAPPED, view)[view[2:]]
                        if row["object"] == "steps") \
            == {"step_check": "gone", "step_verify": "new"}
    # step_verify is about a tenth of the whole.
    said = ktr("diff", BASE, SWAPPED, "--functions", "--fail-over", "5", status=4).err
    assert "step_verify" in said
    ktr("diff", BASE, SWAPPED, "--functions", "--fail-over", "20")


def test_figures_are_those_of_the_reports():
    whole = json.loads(ktr("diff", BASE, SLOW, "--functions", "--format", "json").out)
    assert (whole["old"], whole["new"]) == (info(BASE), info(SLOW))
    old, new = ({row["name"]: row for row in tables(trace, "--functions")["functions"]}
                for trace in (BASE, SLOW))
    for row in whole["tables"]["functions"]:
        for column in "count", "total_ns", "p50_ns", "p99_ns", "max_ns", "self_ns":
            before, after = old[row["name"]][column], new[row["name"]][column]
            assert [row[f"{side}_{column}"] for side in ("old", "new", "change")] \
                == [before, after, after - before]
    sheet = csv.DictReader(io.StringIO(
        ktr("diff", BASE, SLOW, "--functions", "--format", "csv").out))
    assert [(row["name"], int(row["change_total_ns"])) for row in sheet] \
        == [(row["name"], row["change_total_ns"]) for row in whole["tables"]["functions"]]


def test_a_tree_is_matched_path_by_path():
    rows = diff(BASE, SLOW, "--tree", "--by", "pid")["tree"]
    assert {row["stack"][0] for row in rows} == {"steps"}
    found = next(row for row in rows if row["name"] == "step_compute")
    assert found["stack"][-2:] == ["main", "step_compute"] and found["verdict"] == "up"


def test_text_has_the_largest_change_first(calls):
    old = calls("old", {"steady": [900 * US] * 50, "slower": [100 * US] * 50,
                        "faster": [400 * US] * 50})
    new = calls("new", {"steady": [909 * US] * 50, "slower": [150 * US] * 50,
                        "faster": [200 * US] * 50})
    lines = [line.split() for line in ktr("diff", old, new).out.splitlines()]
    assert [(*line[:4], line[-1]) for line in lines[2:5]] == [
        ("down", "-10.0", "ms", "-50.0%", "faster"), ("up", "+2.50", "ms", "+50.0%", "slower"),
        ("noise", "+450", "us", "+1.0%", "steady")]
    assert " ".join(lines[5]) == "2 of 3 rows changed beyond noise."


def test_each_verdict(calls):
    old = calls("old", {"same": [1000 * US] * 100, "oftener": [100 * US] * 100, "once": [9000 * US],
                        "tiny": [US] * 100, "outlier": [100 * US] * 100, "gone": [100 * US] * 100})
    new = calls("new", {"new": [100 * US] * 100, "same": [1030 * US] * 100, "once": [20000 * US],
                        "oftener": [100 * US] * 200, "tiny": [2 * US] * 100,
                        "outlier": [100 * US] * 99 + [9000 * US]})
    rows = diff(old, new)["functions"]
    assert keyed(rows, "name", "verdict") == dict(
        same="noise", oftener="up", once="unsure", new="new", tiny="minor", outlier="noise",
        gone="gone")
    assert [row["verdict"] in STANDING for row in rows] == [True] * 3 + [False] * 4
    assert standing(diff(old, new, "--noise", "2%")["functions"])["same"] == "up"
    said = ktr("diff", old, new, "--root", "once", "--fail-over", "10%").err
    assert "once: total_ns +122.2%, which these traces cannot tell from noise" in said


def test_a_figure_that_a_trace_lacks_is_not_taken_for_zero():
    """Only the program was recorded, so nothing says how busy a CPU was."""
    row, = diff(BASE, SLOW, "--sched", "--table", "cpus")["cpus"]
    assert (row["verdict"], row["change_busy_ns"], row["change_percent"]) == ("unsure", None, None)


def test_the_tail_can_be_judged_alone(calls):
    old = calls("old", {"serve": [100 * US] * 2900 + [120 * US] * 100})
    new = calls("new", {"serve": [100 * US] * 2900 + [200 * US] * 100})
    row, = diff(old, new, "--fail-over", "10%")["functions"]
    assert (row["verdict"], row["p50_verdict"], row["p99_verdict"]) == ("noise", "noise", "up")
    row, = diff(old, new, "--sort", "p99", "--fail-over", "10%", status=4)["functions"]
    assert row["measure"] == "p99_ns" and row["change_percent"] == pytest.approx(66.7, abs=2)


def test_chance_alone_flags_nothing_and_a_shift_is_found(calls):
    """Thirty functions with long tails, drawn twice from the same distributions."""
    chance = random.Random(1)

    def draw(name, factor):
        return calls(name, {
            f"f{number}": [int(chance.lognormvariate(11, 0.3 + number % 3 / 3)
                               * (1 if number else factor)) for _ in range(100)]
            for number in range(30)})

    old = draw("old", 1)
    rows = diff(old, draw("same", 1))["functions"]
    assert {row["verdict"] for row in rows} == {"noise"}
    assert sum(abs(row["change_percent"]) > 5 for row in rows) > 10
    assert standing(diff(old, draw("slow", 1.5))["functions"]) == {"f0": "up"}


def test_threads_are_matched_by_name_and_merged(tmp_path):
    def waits(name, pids, lengths):
        story = Story(path=tmp_path / name, names=dict.fromkeys(pids, "worker"))
        for index, length in enumerate(lengths):
            now, pid = index * 1000 * US, pids[index * len(pids) // len(lengths)]
            story.wake(now, 0, pid)
            story.switch(now + length, 0, 0, pid)
            story.switch(now + 900 * US, pid, SLEEPING, 0)
        return story.saved()

    old = waits("old.dat", [11, 12], [US * number for number in range(1, 101)])
    new = waits("new.dat", [21, 22, 23], [3 * US * number for number in range(1, 101)])
    assert keyed(diff(old, new, "--sched")["tasks"], "comm",
                 "verdict old_count old_p50_ns new_p50_ns new_max_ns")["worker"] \
        == ("up", 100, 50 * US, 150 * US, 300 * US)


def test_locks_are_matched_wherever_they_lie(tmp_path):
    def waits(name, address, length):
        story = Story(path=tmp_path / name)
        for now in range(0, 50_000 * US, 1000 * US):
            story.add(now, 7, "contention_begin", lock_addr=address, flags=32)
            story.add(now + length, 7, "contention_end", lock_addr=address)
        return story.saved()

    row, = diff(waits("old.dat", 0xd1234560, 100 * US), waits("new.dat", 0xd7654320, 200 * US),
                "--locks")["locks"]
    assert (row["verdict"], row["change_percent"]) == ("up", 100)


def test_namesakes_stay_two_though_their_addresses_move(calls):
    old = calls("old", {"show [a]": [100 * US] * 50, "show [b]": [300 * US] * 50})
    new = calls("new", {"other": [US], "show [b]": [300 * US] * 50, "show [a]": [200 * US] * 50})
    rows = [row for row in diff(old, new)["functions"] if row["name"] == "show"]
    assert keyed(rows, "object", "change_percent") == {"[a]": 100, "[b]": 0}
    shapes = RECORDED / "shapes.ktr"
    rows = [row for row in diff(shapes, shapes)["profile"] if row["name"] == "work"]
    assert keyed(rows, "label", "old_self_ns change_self_ns") == {
        label: (row["self_ns"], 0) for label, row in profile(shapes).items()
        if row["name"] == "work"}


def steps_drawn(old, new, path):
    ktr("diff", old, new, "-o", path)
    return {frame["name"]: frame for frame in flame_frames(path.read_bytes())
            if frame["path"][-2:-1] == ("main",) and frame["width"] > 1}


def test_the_flame_graph_colours_only_what_changed(tmp_path):
    frames = steps_drawn(BASE, SLOW, tmp_path / "slow.svg")
    red, green, blue = frames["step_compute"]["colour"]
    assert red > green + 50 and red > blue + 50
    assert frames["step_compute"]["lines"][2].endswith(": up")
    assert max(frames["step_parse"]["colour"]) - min(frames["step_parse"]["colour"]) < 10
    red, _, blue = steps_drawn(SLOW, BASE, tmp_path / "fast.svg")["step_compute"]["colour"]
    assert blue > red + 50

    frames = steps_drawn(BASE, SWAPPED, tmp_path / "swapped.svg")
    assert [frames[name]["lines"][2].split(": ")[1] for name in ("step_check", "step_verify")] \
        == ["gone", "new"]
    assert frames["step_check"]["width"] == pytest.approx(frames["step_verify"]["width"], rel=0.2)


def test_hostile_names_stay_text(tmp_path):
    done = ktr("diff", RECORDED / "shapes.ktr", RECORDED / "odd.ktr", "--tree", "--by", "comm",
               "--fail-over", "0", "-o", tmp_path / "odd.svg", status=4)
    assert r"\x1b" in done.out and "\x1b" not in done.out + done.err
    frames = flame_frames((tmp_path / "odd.svg").read_bytes())
    assert any("<script>" in frame["name"] for frame in frames)


def test_a_cut_trace_and_standard_input(tmp_path):
    cut = tmp_path / "cut.ktr"
    cut.write_bytes(AGAIN.read_bytes()[:-200])
    assert "cut.ktr" in ktr("diff", BASE, cut, "--functions", status=3).err
    ktr("diff", cut, "-", "--functions", "--fail-over", "10%", stdin=SLOW.read_bytes(), status=4)


@pytest.mark.parametrize("words, status, said", [
    ([BASE], 2, "two traces"),
    (["-", "-"], 2, "standard input"),
    ([BASE, "missing.ktr"], 1, "missing.ktr"),
    ([BASE, SLOW, "--fail-over", "ten"], 2, "percentage"),
    ([BASE, SLOW, "--fail-over", "-5%"], 2, "percentage"),
    ([BASE, SLOW, "--graph"], 2, "--functions"),
    ([BASE, SLOW, "-o", "diff.png"], 2, ".svg"),
    ([BASE, SLOW, "--functions", "--sort", "name"], 2, "p99_ns"),
    ([BASE, SLOW, "--functions", "--table", "worst_calls"], 2, "cannot be matched"),
    ([BASE, SLOW, "--functions", "--table", "nothing"], 2, "functions"),
    ([BASE, RECORDED / "odd.ktr", "--syscalls"], 1, "odd.ktr"),
    ([BASE, RECORDED / "graph.ktr", "--tree"], 1, "--weight"),
    ([RECORDED / "odd.ktr", RECORDED / "graph.ktr"], 1, "no analysis applies to both"),
])
def test_what_cannot_be_compared_is_explained(words, status, said, tmp_path):
    assert said in ktr("diff", *words, status=status, cwd=tmp_path).err


def test_a_trace_is_never_overwritten(tmp_path):
    trace = shutil.copy(BASE, tmp_path / "named.svg")
    assert "being read" in ktr("diff", BASE, trace, "-o", trace, status=2).err
