"""The .pprof export, as `go tool pprof` shows it."""
import functools
import re
from collections import Counter

import pytest

from support.profiles import RECORDED, folded, go_pprof, pprof_rows, profile
from support.tools import FIXTURES, ktr

SHAPES = RECORDED / "shapes.ktr"


@pytest.fixture
def export(tmp_path):
    def export(trace, *words):
        """Returns the function that runs pprof on it."""
        export.said = ktr("export", trace, "-o", tmp_path / "a.pprof", *words).err
        return functools.partial(go_pprof, tmp_path / "a.pprof")
    return export


def top(pprof, *flags):
    return pprof_rows(pprof("-top", *flags))


def tags(pprof, *flags):
    """For each key, the weight of each value."""
    blocks = (block.strip().split("\n") for block in pprof("-tags", *flags).strip().split("\n\n"))
    return {head.split(":")[0]: {line.split("): ", 1)[1]: float(re.match(r" *([\d.]+)", line)[1])
                                 for line in lines} for head, *lines in blocks}


@pytest.mark.parametrize("trace, weight, unit", [
    ("profile/shapes", "cpu", "ns"), ("profile/shapes", "calls", "ns"),
    ("profile/waits", "offcpu", "ns"), ("profile/waits", "wall", "ns"),
    ("profile/waits", "locks", "ns"), ("profile/base", "critical", "ns"),
    ("profile/waits", "sched_switch", "count")])
def test_self_and_total_are_ktrs(export, trace, weight, unit):
    trace = FIXTURES / f"{trace}.ktr"
    suffix = "_ns" * (unit == "ns")
    assert top(export(trace, "--weight", weight), f"-unit={unit}") == {
        label: (row["self" + suffix], row["total" + suffix])
        for label, row in profile(trace, "--weight", weight, "--top", 10**6).items()}


def test_bytes_and_counts(story, export):
    for ts, size in enumerate([100, 4000]):
        story.add(1000 * ts, 1, "memory_alloc", size=size, count=1, sp=64)
        story.add(1000 * ts + 2, 1, "memory_return", result=0x10000 * (ts + 1), sp=72)
    pprof = export(story.saved(), "--weight", "allocations")
    assert "4100B" in pprof("-top", "-unit=B")
    assert sum(flat for flat, _ in top(pprof, "-sample_index=blocks").values()) == 2


def test_labels_are_threads(export):
    trace = RECORDED / "waits.ktr"
    found = tags(export(trace, "--weight", "wall", "--by", "comm,cpu"), "-unit=ns")
    for label, key in dict(comm="comm", thread="pid", process="tgid", by="comm,cpu").items():
        weights = Counter()
        for stack, weight in folded(trace, "--weight", "wall", "--by", key).items():
            weights[stack[0]] += weight
        assert found[label] == weights
    assert set(found["cpu"]) == {"0"} and set(found["state"]) == {"on-cpu", "off-cpu"}


def test_build_ids_are_kept_and_missing_binaries_are_told_of(export):
    raw = export(SHAPES)("-raw", "-symbolize=none")
    mappings = re.findall(r"^\d+: \S+ (\S+) (\w*) \[FN\]", raw.split("\nMappings\n")[1], re.M)
    assert mappings[0][0] == "/tmp/demo/profiled" and len(mappings[0][1]) == 40
    assert len(dict(mappings)["[kernel]"]) == 40
    assert "no line numbers" in export.said and "--sysroot" in export.said


def test_names_stay_text(export):
    names = top(export(RECORDED / "odd.ktr"), "-unit=ns")
    assert r'(1)<script>alert("x")</script>]]>&amp;;\n' + "\t" + r"\x1b[31m\xff" in "".join(names)


def test_depth_and_refusals(export, tmp_path):
    assert set(top(export(SHAPES, "--root", "main", "--depth", 1), "-unit=ns")) == {"main"}
    out = "-o", tmp_path / "b.pprof"
    assert "--invert" in ktr("export", SHAPES, "--invert", *out, status=2).err
    assert "--profile" in ktr("export", FIXTURES / "ktr/syscalls.ktr", *out, status=1).err
    assert not out[1].exists()
