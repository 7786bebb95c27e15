"""Profiles of fresh recordings: what needs the very binaries, and what the kernel holds back."""
import functools
import os
import re
import shutil
from collections import Counter

import pytest

from support.profiles import (callgrind_annotate, export, flame_frames, folded, go_pprof,
                              pprof_rows, profile, samples)
from support.tools import ROOT, WORKLOADS, info, ktr, run, tables

pytestmark = pytest.mark.kernels("6.12")
SOURCES = ROOT / "tests/workloads/profile"
TEMPLATED = "(anonymous namespace)::Holder<int (char, long)>::spin"


@pytest.fixture
def folder(guest):
    """One recording, with its programs beside it."""
    kept = guest.share / "profiles"
    if not kept.exists():
        kept.mkdir()
        shutil.copy(WORKLOADS / "profile/profiled", kept)
        run("g++", "-O1", "-Wl,--build-id=none", SOURCES / "templated.cc", "-o", kept / "templated")
        guest.sh(f"cd {kept}; ktr record --profile=499 --offcpu "
                 "sh -c './profiled lines twins; ./templated; known sleeps 5'")
    return kept


def by_comment(rows, column):
    return {found[1]: row[column] for row in rows
            if (found := re.search(r"/\* the (.*) \*/", row["text"]))}


def frames_of(trace, function):
    """For each sample in the function: its frame there, and whether it fell in that code."""
    return [(frame, frame["address"] == sample["frames"][-1]["address"], sample["cpu_ns"])
            for sample in samples(trace) for frame in sample["frames"] if frame["name"] == function]


def test_lines_are_those_that_addr2line_gives(folder):
    frames = frames_of(folder / "trace.ktr", "lines")
    chains = run("addr2line", "-afise", folder / "profiled",
                 *(hex(frame["address"]) for frame, _, _ in frames)).out
    inner, outer, own = Counter(), Counter(), Counter()
    for chain, (_, is_self, weight) in zip(re.split(r"^0x.*\n", chains, flags=re.M)[1:], frames):
        places = re.findall(r"(.*)\n(\S+):(\d+).*\n", chain)
        name, file, line = places[0]
        inner[f"{file}:{line}", name if len(places) > 1 else None] += weight
        outer[int(places[-1][2])] += weight
        own[int(places[-1][2])] += weight * is_self

    found = tables(folder / "trace.ktr", "--lines", "lines")
    assert {(row["place"], row["inlined"]): row["total_ns"] for row in found["lines"]} == inner
    assert {row["line"]: row["total_ns"] for row in found["source"] if row["total_ns"]} == outer
    assert any(row["inlined"] == "burn" and row["text"].startswith("for (volatile")
               for row in found["lines"])
    assert {row["line"]: row["self_ns"] for row in found["source"] if row["self_ns"]} == +own
    assert by_comment(found["source"], "total_ns")["call"] \
        > (by_comment(found["source"], "self_ns")["call"] or 0)


def test_two_sleeps_at_one_stack_have_their_own_lines(folder, tmp_path):
    slept = by_comment(tables(folder / "trace.ktr", "--lines", "lines", "--weight", "offcpu")
                       ["source"], "total_ns")
    sleeps = tables(folder / "trace.ktr", "--offcpu", "--comm", "profiled", "--top", 999)
    first, second = sorted((row for row in sleeps["worst_sleeps"] if row["name"] == "S"),
                           key=lambda row: row["start_ns"])
    assert slept["long sleep"] >= first["duration_ns"]
    assert slept["short sleep"] >= second["duration_ns"]

    ktr("export", folder / "trace.ktr", "-o", tmp_path / "trace.callgrind")
    printed = callgrind_annotate(tmp_path / "trace.callgrind", "offcpu_ns")[1]
    below = re.search(r"the long sleep.*\n((?: *[\d,]+ +=> .*\n)+)", printed)[1]
    assert sum(int(cost.replace(",", "")) for cost in re.findall(r"([\d,]+) +=>", below)) \
        == slept["long sleep"]


def test_pprof_has_the_lines_and_inlined_frames_of_addr2line(folder, tmp_path):
    trace, exported = folder / "trace.ktr", tmp_path / "a.pprof"
    ktr("export", trace, "-o", exported)

    @functools.cache
    def places_at(address):
        chain = run("addr2line", "-fie", folder / "profiled", hex(address)).out
        return {f"{name} {os.path.normpath(file)}:{line}"
                for name, file, line in re.findall(r"(.*)\n(\S+):(\d+).*\n", chain)}

    expected = Counter()
    for sample in samples(trace):
        addresses = [frame["address"] for frame in sample["frames"]
                     if frame["name"] in ("lines", "bottom", "burn")]
        if any(frame["name"] == "lines" for frame in sample["frames"]):
            for place in set().union(*map(places_at, addresses)):
                expected[place] += sample["cpu_ns"]
    top = go_pprof(exported, "-top", "-lines", "-unit=ns", "-focus=^lines$")
    assert {place: cum for place, (_, cum) in pprof_rows(top).items()
            if place.split()[0] in ("lines", "bottom", "burn")} == expected
    assert re.search(r" burn .*\(inline\)", top)
    assert TEMPLATED in pprof_rows(go_pprof(exported, "-top", "-unit=ns"))
    assert re.search(r"\dns +\w+: CALL bottom", go_pprof(exported, "-disasm=lines", "-unit=ns"))


def test_annotate_puts_each_sample_at_its_instruction(folder):
    expected = Counter()
    for frame, is_self, weight in frames_of(folder / "trace.ktr", "lines"):
        expected[hex(frame["address"])] += weight * is_self
    rows = tables(folder / "trace.ktr", "--annotate", "lines")["instructions"]
    assert {row["address"]: row["self_ns"] for row in rows if row["self_ns"]} == +expected
    call, = (row for row in rows if re.match(r"call.*<bottom>", row["instruction"]))
    assert call["total_ns"] >= profile(folder / "trace.ktr")["bottom"]["total_ns"] > 0
    assert rows[0]["offset"] == "+0x0" and rows[-1]["instruction"].startswith("ret")
    for objdump, said in ("no-such-objdump", "Install binutils"), ("false", "OBJDUMP="):
        assert said in ktr("report", folder / "trace.ktr", "--annotate", "lines", status=1,
                           env={**os.environ, "OBJDUMP": objdump}).err


def test_namesakes_have_their_own_lines(folder):
    rows = tables(folder / "trace.ktr", "--lines", "work")["source"]
    assert {(row["function"], row["text"].strip()) for row in rows if row["percent"] > 50} \
        == {("work (profiled.c:11)", "burn(200);"), ("work (twin.c:4)", "burn(100);")}


def test_another_build_is_refused_and_the_right_one_found_under_a_sysroot(folder, tmp_path):
    trace, program = folder / "trace.ktr", folder / "profiled"
    right = tables(trace, "--lines", "lines")
    moved = tmp_path / program.relative_to("/")
    moved.parent.mkdir(parents=True)
    shutil.move(program, moved)
    try:
        run("cc", "-g", SOURCES / "profiled.c", SOURCES / "twin.c", "-o", program)
        for view in "--lines", "--annotate":
            assert "not the build that was recorded" in ktr("report", trace, view, "lines",
                                                            status=1).err
        for sysroot in tmp_path, moved.parent:
            assert tables(trace, "--lines", "lines", "--sysroot", sysroot) == right
    finally:
        shutil.move(moved, program)


def test_a_name_with_parentheses_in_a_program_without_debug_information(folder, tmp_path):
    trace = folder / "trace.ktr"
    assert [row["name"] for row in tables(trace, "--callers", TEMPLATED)["callers"]] == ["main"]
    assert any(TEMPLATED in stack for stack in folded(trace))
    assert TEMPLATED in [frame["name"] for frame in flame_frames(export(trace, "svg"))]
    ktr("export", trace, "-o", tmp_path / "trace.callgrind")
    assert callgrind_annotate(tmp_path / "trace.callgrind", "cpu_ns")[0][TEMPLATED]
    assert "Build it with -g" in ktr("report", trace, "--lines", TEMPLATED, status=1).err
    assert "has no build id" in ktr("report", trace, "--annotate", TEMPLATED).out


def test_wall_time_holds_the_naps(folder):
    rows = profile(folder / "trace.ktr", "--weight", "wall", "--comm", "known")
    stacks = tables(folder / "trace.ktr", "--offcpu", "--comm", "known")["stacks"]
    for name, count in ("nap_short", 10), ("nap_long", 5):
        [naps] = [row for row in stacks if name in row["stack"] and row["state"] == "S"]
        assert naps["count"] == count and rows[name]["total_ns"] >= naps["total_ns"]
    assert rows["main (known)" if "main (known)" in rows else "main"]["total_ns"] \
        < info(folder / "trace.ktr")["duration_ns"]


def test_lost_and_throttled_samples_are_told_beside_the_figures(guest):
    limit = "/proc/sys/kernel/perf_event_max_sample_rate"
    # One CPU's ring, and a large environment: no more of a stack is copied than there is.
    guest.sh(f"""
        FILLER=$(printf %40000s) ktr record -o lost.ktr --profile -b 256K \\
            taskset 1 sh -c 'kill -STOP $PPID; known burn 3 >done' &
        until [[ -s done ]]; do sleep 0.1; done; kill -CONT $!; wait $! || exit
        old=$(<{limit}); trap "echo $old >{limit}" EXIT
        ktr record -o throttled.ktr --profile=2000 sh -c 'echo 100 >{limit}; known burn 3'""")
    for name, said in ("lost", "Lost while recording"), ("throttled", "throttled sampling"):
        trace = guest / f"{name}.ktr"
        for view in "--profile", "--tree":
            assert said in ktr("report", trace, view).out
        assert said in export(trace, "svg") and said in export(trace, "callgrind")
        assert said in ktr("export", trace, "-o", "-", "--format", "folded").err


def test_without_root_the_paranoid_setting_decides(guest):
    setting = "/proc/sys/kernel/perf_event_paranoid"
    said = guest.sh(f"""
        install $(command -v ktr known) /tmp
        old=$(<{setting}); trap "echo $old >{setting}; rm /tmp/ktr /tmp/known" EXIT
        try() {{
            echo $1 >{setting}
            setpriv --reuid 65534 --regid 65534 --clear-groups \\
                /tmp/ktr record --profile=499 -o - /tmp/known burn 3 >$1.ktr
        }}
        try 2 && ! try 3""").err
    rows = profile(guest / "2.ktr")
    assert rows["burn_major"]["total_ns"]
    assert "[kernel]" not in {row["object"] for row in rows.values()}
    assert "perf_event_paranoid" in said
