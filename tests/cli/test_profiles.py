"""The views and exports of stacks, on recordings of tests/workloads/profile/profiled.c."""
import csv
import io
import os
import re
from collections import Counter

import pytest

from support.browser import Browser
from support.profiles import (RECORDED, callgrind_annotate, export, fake_vmlinux, flame_frames,
                              folded, profile, samples)
from support.story import PREEMPTED, SLEEPING
from support.tools import FIXTURES, ktr, tables

SHAPES, ODD, WAITS, GRAPH = (RECORDED / f"{name}.ktr"
                             for name in ("shapes", "odd", "waits", "graph"))
WEIGHTS = [(SHAPES, "cpu"), (SHAPES, "offcpu"), (SHAPES, "wall"), (SHAPES, "calls"),
           (WAITS, "locks"), (GRAPH, "calls")]
each_weight = pytest.mark.parametrize("trace, weight", WEIGHTS,
                                      ids=[f"{trace.stem}-{weight}" for trace, weight in WEIGHTS])
TWINS = ["work (profiled.c:11)", "work (twin.c:4)"]
ODD_NAME = r'(1)<script>alert("x")</script>]]>&amp;;\n' + "\t" + r"\x1b[31m\xff"


def test_self_and_total_are_those_of_the_raw_samples():
    own, within = Counter(), Counter()
    for sample in samples(SHAPES):
        places = [(frame["name"], frame["line"]) if frame["object"] == "profiled" else None
                  for frame in sample["frames"]]
        own[places[-1]] += sample["cpu_ns"]
        within.update(dict.fromkeys(places, sample["cpu_ns"]))
    found = {(row["name"], row["line"] or 0): (row["self_ns"], row["total_ns"])
             for row in profile(SHAPES).values() if row["object"] == "profiled"}
    assert found == {place: (own[place], total) for place, total in within.items() if place}
    assert {"descend", "ping", "pong", "work"} <= {name for name, _ in found}


@each_weight
def test_every_view_and_export_adds_up_to_the_same(trace, weight):
    rows = profile(trace, "--weight", weight)
    whole = sum(row["self_ns"] for row in rows.values())
    assert whole and all(row["self_ns"] <= row["total_ns"] <= whole for row in rows.values())
    for words in [], ["--invert"]:
        tree = tables(trace, "--tree", "--weight", weight, *words)["tree"]
        assert sum(row["total_ns"] for row in tree if not row["depth"]) == whole
        assert sum(folded(trace, "--weight", weight, *words).values()) == whole
    assert {row["label"]: row["total_ns"] for row in tree if not row["depth"]} \
        == {label: row["self_ns"] for label, row in rows.items() if row["self_ns"]}
    for by in "object", "pid", "comm", "cpu":
        groups = tables(trace, "--profile", "--weight", weight, "--by", by)["profile"]
        assert sum(row["self_ns"] for row in groups) == whole


def test_wall_time_is_cpu_time_and_time_off_it():
    def totals(weight):
        return Counter({(row["name"], row["object"], row["line"]): row["total_ns"]
                        for row in profile(SHAPES, "--weight", weight).values()})

    wall = totals("wall")
    del wall["[not sampled]", None, None]
    assert totals("cpu") + totals("offcpu") == wall


def test_wall_time_is_rounded_the_same_in_every_run():
    first, *others = (folded(RECORDED / "base.ktr", "--weight", "wall") for _ in range(5))
    assert first and all(other == first for other in others)


def test_an_event_weighs_its_count_or_a_field():
    switches = ktr("report", WAITS, "-e", "sched_switch", "-R").out
    priorities = [int(found) for found in re.findall(r"prev_prio=(\d+)", switches)]
    assert sum(folded(WAITS, "--weight", "sched_switch").values()) == len(priorities)
    rows = profile(WAITS, "--weight", "sched_switch.prev_prio").values()
    assert sum(row["self"] for row in rows) == sum(priorities)


@pytest.mark.parametrize("weight", ["cpu", "calls"])
@pytest.mark.parametrize("function", ["descend", "ping", "pong"])
def test_recursion_is_folded(function, weight):
    found = tables(SHAPES, "--callers", function, "--weight", weight)
    total = profile(SHAPES, "--weight", weight)[function]["total_ns"]
    assert [row["total_ns"] for row in found["function"]] == [total]
    for side in found["callers"], found["callees"]:
        assert function not in [row["name"] for row in side]
        assert sum(row["total_ns"] for row in side) == total
    outermost = "recursion" if weight == "cpu" else "[outermost]"
    assert [row["name"] for row in found["callers"]] \
        == ["ping" if function == "pong" else outermost]


def test_a_recursive_total_is_that_of_the_outermost_call():
    calls = {row["name"]: row for row in tables(SHAPES, "--functions")["functions"]}
    rows = profile(SHAPES, "--weight", "calls")
    assert {name: (row["calls"], row["total_ns"]) for name, row in rows.items()} == {
        name: (count, calls[name]["max_ns"])
        for name, count in [("descend", 5), ("ping", 3), ("pong", 3)]}


def test_two_functions_of_one_name_stay_two():
    found = tables(SHAPES, "--callers", "work", "--tree")
    assert [(row["function"], row["name"]) for row in found["callers"]] \
        == list(zip(TWINS, ["twins", "second_twin"]))
    assert [row["label"] for row in found["tree"] if row["name"] == "work"] == TWINS
    assert [row["name"] for row in tables(SHAPES, "--callers", TWINS[1])["callers"]] \
        == ["second_twin"]
    assert {name for stack in folded(SHAPES) for name in stack} >= set(TWINS)
    assert {frame["name"] for frame in flame_frames(export(SHAPES, "svg"))} >= set(TWINS)


def test_root_and_depth_cut_the_stacks():
    stacks = folded(SHAPES, "--root", "recursion", "--depth", "2")
    assert {stack[:2] for stack in stacks} == {("profiled", "recursion")}
    assert max(map(len, stacks)) == 3
    assert sum(stacks.values()) == profile(SHAPES)["recursion"]["total_ns"]
    assert "holds 'other'. Such stacks come from: ktr record --offcpu" \
        in ktr("report", SHAPES, "--tree", "--weight", "offcpu", "--root", "other").out


@each_weight
def test_callgrind_annotate_agrees(trace, weight, tmp_path):
    ktr("export", trace, "-o", tmp_path / "all.callgrind")
    rows = profile(trace, "--weight", weight)
    whole = sum(row["self_ns"] for row in rows.values())
    for column, flags in ("self_ns", []), ("total_ns", ["--inclusive=yes"]):
        costs, _ = callgrind_annotate(tmp_path / "all.callgrind", f"{weight}_ns", *flags)
        assert costs.pop("PROGRAM TOTALS") == whole
        assert {name: cost for name, cost in costs.items() if cost and "[all of " not in name} \
            == {label: row[column] for label, row in rows.items() if row[column]}


@pytest.mark.parametrize("words, rows", [([], 2), (["--pid", 9], 0)])
def test_switches_without_stacks_say_how_to_get_them(story, words, rows):
    story.switch(0, 1, SLEEPING, 2)
    story.switch(100, 2, PREEMPTED, 3)
    story.switch(200, 3, SLEEPING, 2)
    found = story.tables("--tree", "--weight", "offcpu", *words)
    assert len(found["tree"]) == rows and "ktr record --offcpu" in found["notes"]


def test_a_trace_with_stacks_and_no_samples_weighs_what_it_has():
    trace = FIXTURES / "ktr/incident.ktr"
    assert profile(trace) == profile(trace, "--weight", "calls") != {}
    for weight in "cpu", "wall":
        refusal = ktr("report", trace, "--tree", "--weight", weight, status=1)
        assert "ktr record --profile" in refusal.err


def test_callgrind_has_true_call_counts(tmp_path):
    ktr("export", SHAPES, "-o", tmp_path / "calls.callgrind", "--weight", "calls")
    printed = callgrind_annotate(tmp_path / "calls.callgrind", "entries", "--tree=calling")[1]
    calls = re.findall(r"> +\S*:(\w+) \((\d+)x\)", printed)
    assert sorted(calls) == [("descend", "1"), ("descend", "4"), ("ping", "1"), ("ping", "2"),
                             ("pong", "3")]
    assert callgrind_annotate(tmp_path / "calls.callgrind", "entries")[0] \
        == {"PROGRAM TOTALS": 11, "[all of profiled]": 0, "descend": 5, "ping": 3, "pong": 3}


@pytest.mark.parametrize("words", [[], ["--invert"]])
def test_frames_are_as_wide_as_their_stacks_weigh(words):
    stacks, weights = folded(SHAPES, "--weight", "wall", *words), Counter()
    for stack, weight in stacks.items():
        weights.update({("all", *stack[:depth]): weight for depth in range(len(stack) + 1)})
    frames = {frame["path"]: frame
              for frame in flame_frames(export(SHAPES, "svg", "--weight", "wall", *words))}
    assert {path: frame["width"] for path, frame in frames.items()} == pytest.approx(
        {path: 100 * weight / weights["all",] for path, weight in weights.items()}, abs=1e-5)
    ends = {}
    for path, frame in list(frames.items())[1:]:
        parent = frames[path[:-1]]
        assert frame["x"] == pytest.approx(ends.get(path[:-1], parent["x"]), abs=1e-5)
        assert (frame["y"] > parent["y"]) == bool(words)
        ends[path[:-1]] = frame["x"] + frame["width"]


def test_a_huge_flame_graph_leaves_its_thinnest_frames_out_and_says_so(tmp_path):
    lines = ["# tracer: function_graph"]
    for outer in range(150):
        lines.append(f" 0)               |  outer{outer}() {{")
        lines += [f" 0)   {1 + inner}.000 us    |    inner{inner}();" for inner in range(150)]
        lines.append(" 0) * 12000.00 us |  }")
    (tmp_path / "trace.txt").write_text("\n".join(lines) + "\n")
    svg = export(tmp_path / "trace.txt", "svg")
    frames = flame_frames(svg)
    assert 10000 < len(frames) <= 20000 and "are not drawn" in svg
    assert sum(frame["name"] == "inner149" for frame in frames) == 150
    assert sum(frame["width"] for frame in frames if "outer" in frame["name"]) \
        == pytest.approx(100, abs=0.01)


def test_kernel_user_and_sleeping_frames_have_their_own_colours():
    def colours(weight, origin):
        frames = flame_frames(export(WAITS, "svg", "--weight", weight))
        return {frame["colour"] for frame in frames if frame["lines"][1].startswith(origin)}

    kinds = [colours(weight, origin) for weight in ("cpu", "offcpu")
             for origin in ("known", "[kernel]")]
    assert all(kinds) and len(set().union(*kinds)) == sum(map(len, kinds))
    assert all(red > blue for red, _, blue in kinds[0] | kinds[1])
    assert all(red < blue for red, _, blue in kinds[2] | kinds[3])


@pytest.fixture(scope="module")
def browser():
    with Browser() as opened:
        yield opened


def width_of(browser, name):
    return browser.run(f"""[...document.querySelectorAll("#frames > svg:not(.hidden)")]
        .filter(frame => frame.textContent === "{name}")
        .map(frame => parseFloat(frame.getAttribute("width")))[0] || 0""")


def test_zoom_search_and_tooltips(browser, tmp_path):
    ktr("export", SHAPES, "-o", tmp_path / "flame.svg")
    rows = profile(SHAPES)
    browser.open(tmp_path / "flame.svg")
    browser.hover(*browser.middle("#frames > svg", "recursion"))
    assert re.match(r"recursion\nprofiled, profiled.c:\d+\ntotal .*%", browser.texts("#tooltip")[0])

    browser.click("#search")
    browser.type("^(ping|pong)$")
    shown = float(re.search(r"[\d.]+", browser.texts("#matched")[0])[0])
    assert shown == pytest.approx(rows["ping"]["total_percent"], abs=0.06)

    before = width_of(browser, "descend"), width_of(browser, "recursion")
    browser.click("#frames > svg", "recursion")
    assert [width_of(browser, name) for name in ("main", "recursion", "twins")] == [100, 100, 0]
    assert width_of(browser, "descend") == pytest.approx(100 * before[0] / before[1])
    browser.click("#reset")
    assert width_of(browser, "recursion") == before[1] and width_of(browser, "twins")
    assert not browser.errors and len(browser.requests) == 1


def test_hostile_names_stay_text_in_a_flame_graph(browser, tmp_path):
    ktr("export", ODD, "-o", tmp_path / "odd.svg")
    names = {frame["name"] for frame in flame_frames((tmp_path / "odd.svg").read_bytes())}
    assert names >= {ODD_NAME + "\ufffd", r"=a;b\n<i>\x1b[1m\xff"}
    browser.open(tmp_path / "odd.svg")
    browser.click("#search")
    browser.type("(1)<script>alert(")
    browser.hover(*browser.middle("#frames > .match"))
    assert browser.texts("#tooltip")[0].startswith(ODD_NAME)
    assert browser.run("document.querySelectorAll('script, i').length") == 1 and not browser.errors


def test_hostile_names_stay_text_elsewhere(tmp_path):
    paths = {stack[stack.index("odd"):][:3] for stack in folded(ODD) if "odd" in stack}
    escaped = ODD_NAME.replace(";", r"\x3b").replace("\t", r"\x09") + "\uffff"
    assert ("odd", '@SUM(A1),"b"', escaped) in paths

    ktr("export", ODD, "-o", tmp_path / "odd.callgrind")
    assert callgrind_annotate(tmp_path / "odd.callgrind", "cpu_ns")[0][ODD_NAME + "\uffff"]
    for view in ["--profile", "--top", "500"], ["--tree", "--by", "comm"], ["--callers", "@SUM*"]:
        assert "\x1b" not in ktr("report", ODD, *view).out
        rows = list(csv.reader(io.StringIO(ktr("report", ODD, *view, "--format", "csv").out)))
        assert len({len(row) for row in rows}) == 1
        assert not any(cell.startswith(("=", "@")) for row in rows for cell in row)


def test_kernel_code_comes_from_vmlinux(tmp_path):
    hottest = fake_vmlinux(SHAPES, tmp_path / "vmlinux")
    assert "--vmlinux FILE" in ktr("report", SHAPES, "--annotate", hottest, status=1).err
    rows = tables(SHAPES, "--annotate", hottest, "--vmlinux", tmp_path / "vmlinux")["instructions"]
    expected = Counter()
    for sample in samples(SHAPES):
        if sample["frames"][-1]["name"] == hottest:
            expected[hex(sample["frames"][-1]["address"])] += sample["cpu_ns"]
    assert {row["address"]: row["self_ns"] for row in rows if row["self_ns"]} == expected


@pytest.mark.parametrize("words, status, said", [
    (["report", SHAPES, "--callers", "desend"], 1, "descend"),
    (["report", SHAPES, "--profile", "--weight", "wal"], 2, "wall"),
    (["report", SHAPES, "--lines", "descend", "--weight", "calls"], 1, "ktr record --profile"),
    (["report", SHAPES, "--lines", "descend"], 1, "--sysroot"),
    (["report", ODD, "--tree", "--weight", "offcpu"], 1, "ktr record --offcpu"),
    (["export", GRAPH, "--weight", "cpu", "-o", "x.svg"], 1, "ktr record --profile"),
    (["export", SHAPES, "--comm", "other", "-o", "x.callgrind"], 1, "ktr record --profile"),
    (["export", SHAPES, "-o", "x.folded", "--root", "nothing"], 1, "no stacks"),
    (["export", SHAPES, "-o", "x.callgrind", "--invert"], 2, "--invert"),
])
def test_what_cannot_be_had_is_explained(words, status, said, tmp_path):
    assert said in ktr(*words, status=status, cwd=tmp_path).err
    assert not os.listdir(tmp_path)
