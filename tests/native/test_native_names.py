"""Code that has no ordinary symbol gets its name, and all its time."""
import os
from collections import Counter

import pytest

from support.names import build
from support.profiles import profile, samples
from support.tools import events, ktr, run, tables


def milliseconds(rows, name):
    return rows[name]["self_ns"] / 1e6


@pytest.mark.parametrize("words", [["1"], ["0"], ["1", "w"]], ids=["later", "at once", "rewritten"])
def test_a_jit_that_uses_an_address_again(trace, tmp_path, words):
    os.remove(ktr("record", "-o", trace, "--profile", build(tmp_path, "jit"), *words).out.strip())
    ktr("export", trace, "-o", tmp_path / "trace.dat")
    for rows in profile(trace), profile(tmp_path / "trace.dat"):
        old, new = milliseconds(rows, "old_code"), milliseconds(rows, "new_code")
        assert old / (old + new) == pytest.approx(0.1, abs=0.03)


def test_assembly_without_a_size_or_a_type(trace, tmp_path):
    ktr("record", "-o", trace, "--profile", build(tmp_path, "unsized"))
    rows, listed = profile(trace), run("nm", "-n", tmp_path / "unsized").out.split()
    taken = Counter(frame["address"] for sample in samples(trace) for frame in sample["frames"][-1:]
                    if frame["object"] == "unsized")
    for name in "asm_func", "asm_notype":
        start = int(listed[listed.index(name) - 2], 16)
        assert rows[name]["samples"] == sum(taken[start + byte] for byte in range(6)) > 0
    assert "jn" in ktr("report", trace, "--annotate", "asm_notype").out


def test_such_a_function_that_loops_to_its_start_is_not_timed(trace, tmp_path):
    source = ('asm(".globl count_down\\n.type count_down,@function\\n"'
              '"count_down: dec %rdi\\n jnz count_down\\n ret\\n"); void count_down(long);'
              "int main(void) { for (int i = 0; i < 3; i++) count_down(20); }")
    run("gcc", "-xc", "-", "-o", tmp_path / "z", stdin=source.encode())
    said = ktr("record", "-o", trace, "--uprobe", f"{tmp_path}/z:count_down", tmp_path / "z").err
    assert "loops back to its first instruction" in said
    assert len(events(trace)) == 60
    assert not any(row["total_ns"] for row in tables(trace, "--functions")["functions"])


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["stripped library", "static"])
def test_musls_memcpy(trace, tmp_path, flags):
    ktr("record", "-o", trace, "--profile",
        build(tmp_path, "calls_library", *flags, compiler="musl-gcc"))
    assert profile(trace)["memcpy"]["total_percent"] > 85


def test_a_stub_of_the_plt(trace, tmp_path):
    run("gcc", "-shared", "-xc", "-", "-o", tmp_path / "libtiny.so", stdin=b"void tiny(void) {}")
    ktr("record", "-o", trace, "--profile",
        build(tmp_path, "slow_stub", tmp_path / "libtiny.so"))
    rows = profile(trace)
    assert rows["tiny@plt"]["total_percent"] > 10
    assert not any(row["name"].startswith("slow_stub+") and row["total_percent"] > 1
                   for row in rows.values())
