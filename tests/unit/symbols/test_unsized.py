"""The names and sizes that are inferred for code without either."""
import re

import pytest

from support.tools import BUILD, run

CALLS = b"void one(void), two(void), three(void); void f(void) { one(); two(); three(); }"
X86 = ["gcc", "-fPIC", "-shared", "-nostdlib"]
ARM64 = ["clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld", *X86[1:]]
CODE = b"""
    .text
    .globl first, second, sized, last
    .type first, @function
first:  test %edi, %edi
    jz 1f
    ret
1:  ret
    .type hidden, @function
hidden: nop
    ret
    .size hidden, .-hidden
second: ret
    .type sized, @function
sized: nop
inner: ret
    .size sized, .-sized
last: nop
    ret
    .data
datum: .long 0
"""


def unsized(binary):
    lines = run(BUILD / "tests/unit/symbols/print-unsized", binary).out.splitlines()
    return {name: (int(start), int(size)) for start, size, name in map(str.split, lines)}


@pytest.mark.parametrize("command", [
    X86, [*X86, "-Wl,-z,now"], [*X86, "-fcf-protection", "-Wl,-z,ibtplt"], [*X86, "-m32"],
    [*X86, "-fuse-ld=lld"], [*X86, "-fuse-ld=gold"], ARM64,
    [*ARM64, "-mbranch-protection=standard", "-Wl,-z,pac-plt"]], ids=" ".join)
def test_stubs_start_where_their_callers_go(tmp_path, command):
    run(*command, "-xc", "-", "-o", tmp_path / "lib.so", stdin=CALLS)
    code = run("llvm-objdump", "--disassemble-symbols=f", tmp_path / "lib.so").out
    calls = re.findall(r"\t(?:call[lq]|bl)\s+0x(\w+)", code)[-3:]
    stubs = unsized(tmp_path / "lib.so")
    assert [stubs[f"{name}@plt"][0] for name in ("one", "two", "three")] \
        == [int(target, 16) for target in calls]


def test_the_stubs_of_a_static_program_have_the_names_of_its_ifuncs(tmp_path):
    run("gcc", "-static", "-xc", "-", "-o", tmp_path / "app",
        stdin=b"#include <string.h>\nint main(int n, char **w) { return strlen(*w); }")
    code = run("objdump", "--disassemble=main", tmp_path / "app").out
    assert unsized(tmp_path / "app")["strlen@plt"][0] == int(re.search(r"call +(\w+)", code)[1], 16)


@pytest.mark.parametrize("flags", [[], ["-s"]], ids=["whole", "stripped"])
def test_a_name_ends_with_its_own_code(tmp_path, flags):
    run(*X86, *flags, "-xassembler", "-", "-o", tmp_path / "lib.so", stdin=CODE)
    assert {name: size for name, (_, size) in unsized(tmp_path / "lib.so").items()} \
        == {"first": 6, "second": 1, "last": 2}
