"""What a uprobe resolves to, held against binutils and the calling conventions."""
import json
import os
import random
import re
import shutil

import pytest

from support.probe_workloads import build_all, line_of
from support.tools import BUILD, ktr, run

RESOLVE = BUILD / "tests/unit/symbols/resolve-uprobe"


@pytest.fixture(scope="module")
def built():
    return build_all()


def sites(*words, **options):
    return [json.loads(line) for line in run(RESOLVE, *words, **options).out.splitlines()]


def site(*words):
    only, = sites(*words)
    return only


def refusal(*words):
    return run(RESOLVE, *words, status=1).err


def fetched(fields):
    return " ".join(field for field in fields.split() if not field.startswith("__ktr_"))


def address_of(binary, name):
    return int(re.search(rf"^(\w+) \w {name}$", run("nm", binary).out, re.M)[1], 16)


@pytest.mark.parametrize("binary", ["pie", "no-pie", "static", "lld", "stripped"])
def test_offset_is_objdumps(built, binary):
    text = run("objdump", "-F", "--disassemble=add", built / binary).out
    address, offset = (int(number, 16) for number in re.search(
        r"^(\w+) <add\S*> \(File Offset: (\w+)\):", text, re.M).groups())
    for place in ("add", hex(address), hex(offset)):
        found = site(f"{built / binary}:{place}")
        assert (found["function"], found["address"], found["offset"]) == ("add", address, offset)


@pytest.mark.parametrize("library", ["libc", "libstdc++"])
def test_every_exit_is_an_instruction_that_objdump_sees(library):
    found = sites("--force", f"{library}:*")
    text = run("objdump", "-d", "--no-show-raw-insn", found[0]["object"]).out
    code = {int(at, 16): words for at, words in re.findall(r"^ *(\w+):\t(.*)", text, re.M)}
    assert len(found) > 2000
    for one in found:
        assert one["offset"] in code
        assert all("ret" in code[at] for at in one["returns"]), one
        assert all("jmp" in code[at] for at in one["tail_calls"]), one
    assert sum(not one["remark"] for one in found) > len(found) / 2


def test_nothing_that_can_unwind_or_switch_stacks_gets_a_uretprobe(built):
    names = ["qsort", "qsort_r", "bsearch", "*setjmp*", "*longjmp*", "vfork", "*context", "clone",
             "dlopen", "dlsym", "pthread_once", "pthread_exit", "read", "usleep", "exit"]
    probes = [*(f"libc:{name}" for name in names), "libstdc++:operator new*",
              "libstdc++:__cxa_throw", f"{built}/libdemo.so.1:forward", f"{built}/pie:_start",
              f"{built}/coroutines:pass_turn", f"{built}/handwritten:falls_through",
              f"{built}/deep:*"]
    for probe in probes:
        assert not any(one["uretprobe"] for one in sites("--force", probe)), probe


def test_a_tail_call_gets_a_uretprobe_only_where_that_is_safe(built):
    assert site(f"{built}/shapes:naps_by_tail_call")["uretprobe"]
    forward = site(f"{built}/libdemo.so.1:forward")
    assert len(forward["tail_calls"]) == 1 and "timed up to that jump" in forward["remark"]


def test_handwritten_code(built):
    def of(name):
        return site(f"{built}/handwritten:{name}")

    assert [at - of("holds_a_table")["offset"] for at in of("holds_a_table")["returns"]] == [7]
    assert [at - of("hides_a_return")["offset"] for at in of("hides_a_return")["returns"]] == [5]
    assert (len(of("dispatches")["returns"]), of("dispatches")["tail_calls"]) == (2, [])
    assert "each pass" in of("loops_to_start")["remark"]
    assert "only entries" in of("falls_through")["remark"]
    assert of("starts_with_vector")["offset"] == of("starts_with_vector")["address"] + 4
    assert "first instruction" in refusal(f"{built}/handwritten:starts_with_lock")


def test_an_offset_inside_an_instruction_needs_force(built):
    start = address_of(built / "handwritten", "hides_a_return")
    for place in ("hides_a_return+1", hex(start + 1)):
        assert "--force" in refusal(f"{built}/handwritten:{place}")
        assert site("--force", f"{built}/handwritten:{place}")["offset"] == start + 1
    assert site(f"{built}/handwritten:{start + 5:#x}")["function"] == "hides_a_return+0x5"
    assert "no code" in refusal("--force", f"{built}/handwritten:0xffffff")


def test_a_stripped_function_is_found_by_its_unwind_entry(built, tmp_path):
    run("strip", "-o", tmp_path / "bare", built / "shapes")
    named = site(f"{built}/shapes:with_cold_part")
    assert len(named["returns"]) >= 1
    assert site(f"{tmp_path}/bare:{named['address']:#x}")["returns"] == named["returns"]
    assert "stripped" in refusal(f"{tmp_path}/bare:with_cold_part")


@pytest.mark.parametrize("machine, function, fields", [
    ("arm64", "after_floats", "a=%x0:s32 b=%x1:s64"),
    ("arm64", "returns_big", "a=%x0:s32"),
    ("riscv64", "after_floats", "a=%a0:s32 b=%a1:s64"),
    ("arm", "on_stack", "a=%r0:s32 b=%r1:s32 c=%r2:s32 d=%r3:s32 e=+0(%sp):s32 f=+4(%sp):s32 "
                        "g=+8(%sp):s32 h=+12(%sp):x32"),
    ("arm", "narrow(_, n:u16)", "n=%r1:u16"),
])
def test_other_machines(built, machine, function, fields):
    assert fetched(site(f"{built / machine}:{function}")["entry"]) == fields


def test_arm64_returns_are_decoded_and_thumb_is_refused(built):
    code = (built / "arm64").read_bytes()
    found = site(f"{built}/arm64:narrow")
    assert [code[at:at + 4].hex() for at in found["returns"]] == ["c0035fd6"]
    assert "cannot decode" in site(f"{built}/riscv64:narrow")["remark"]
    assert "Thumb" in refusal(f"{built}/thumb:narrow")


@pytest.mark.parametrize("pattern, names", [
    ("shop::Cart::add", ["shop::Cart::add"] * 2),
    ("Cart::add", ["shop::Cart::add"] * 2),
    ("_ZN4shop4Cart3addEi", ["shop::Cart::add"]),
    ("shop::c*", ["shop::checkout"]),
    ("apply", ["(anonymous namespace)::apply<int (int)>"]),
    ("(anonymous namespace)::apply<int (int)>", ["(anonymous namespace)::apply<int (int)>"]),
])
def test_cxx_names(built, pattern, names):
    assert [one["function"] for one in sites(f"{built}/throws:{pattern}")] == names


def test_same_named_statics_are_apart(built):
    found = {one["file"].split("/")[-1]: one["line"] for one in sites(f"{built}/shapes:twin")}
    assert found == {name: line_of(name, " int twin(") for name in ("shapes.c", "twin.c")}


def test_versions_and_short_names(built):
    def names(probe):
        return sorted(one["function"] for one in sites(probe, built / "throws"))

    assert names("libdemo:scale") == names("demo:scale") == ["scale", "scale@V1"]
    assert names("libdemo.so.1:scale@V1") == ["scale@V1"]
    assert names("libdemo:scale@@V2") == ["scale"]
    assert "no program or library" in refusal("libdemo:scale")


def test_debug_files(built, tmp_path):
    assert fetched(site(f"{built}/debuglink:add")["entry"]) == "a=%di:s64 b=%si:s64"
    assert fetched(site("libc:malloc")["entry"]) == "bytes=%di:u64"  # by build id
    shutil.copy(built / "debuglink", tmp_path)
    shutil.copy(built / "lld", tmp_path / "debuglink.debug")
    assert "stripped" in refusal(f"{tmp_path}/debuglink:add")
    os.truncate(tmp_path / "debuglink.debug", 1 << 40)
    assert "stripped" in refusal(f"{tmp_path}/debuglink:add")
    (tmp_path / "debuglink.debug").unlink()


def test_the_dwarf_that_files_share_must_have_the_right_build_id(built, tmp_path):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", built / "lld").out)[1]
    (tmp_path / "link").write_bytes(b"shared\0" + bytes.fromhex(build_id))
    run("objcopy", f"--add-section=.gnu_debugaltlink={tmp_path}/link", built / "pie",
        tmp_path / "pie")
    for shared, arguments in ("lld", "a=%di:s64 b=%si:s64"), ("no-pie", ""):
        shutil.copy(built / shared, tmp_path / "shared")
        assert fetched(site(f"{tmp_path}/pie:add")["entry"]) == arguments


def test_usdt_probes_are_readelfs(built):
    program = built / "usdt-gcc"
    notes = re.findall(r"Provider: (\w+)\s+Name: (\w+)\s+Location: (\w+)",
                       run("readelf", "-n", program).out)
    assert sorted((each["function"], each["address"]) for each in sites(f"{program}:%*")) == \
        sorted((f"{provider}:{name}", int(address, 16)) for provider, name, address in notes)
    assert {line.split()[0] for line in ktr("list", program, "%").out.splitlines()} == \
        {f"%{provider}:{name}" for provider, name, _ in notes}
    assert "%shop:widths" in ktr("list", program).out
    assert "Did you mean %shop:widths" in refusal(f"{program}:%shop:widts")
    assert "has 3 arguments" in refusal(f"{program}:%constants(arg4)")
    assert "has no USDT probes" in refusal(f"{built / 'pie'}:%shop:widths")


@pytest.mark.parametrize("binary, first, third, last", [
    ("operands", "si", "r12", "r9"), ("operands-arm64", "x1", "x19", "x3")])
def test_usdt_operands(built, binary, first, third, last):
    assert fetched(site(f"{built / binary}:%plain")["entry"]) == \
        rf"arg1=%{first}:s32 arg2=+16(%sp):u64 arg3=+0(%{third}):u8 arg4=\-7:s32 arg5=\0:u64"
    assert fetched(site(f"{built / binary}:%plain size=+8($arg2):u32")["entry"]) == \
        "size=+8(+16(%sp)):u32"
    odd = site(f"{built / binary}:%odd")
    assert fetched(odd["entry"]) == f"arg3=%{last}:s16" and "arg2 is left out" in odd["remark"]
    assert "USDT(arg1:?, arg2:?, arg3:s16)" in ktr("list", built / binary, "%odd").out


def test_errors_say_why(built, tmp_path):
    (tmp_path / "script").write_text("#!/bin/sh\n")
    for probe, reason in [
            ("pie:gret", "Did you mean greet"),
            ("pie:usleep", "libc:usleep"),
            ("shapes:only_inlined", "inlined everywhere"),
            ("shapes:shapes.c:1", "next line with code"),
            ("shapes:apes.c:20", "not built from"),
            ("stripped:known.c:50", "-g"),
            ("pie:add+4000", "past the end"),
            ("absent:f", "No such file")]:
        assert reason in refusal(f"{built}/{probe}"), probe
    assert "not an ELF" in refusal(f"{tmp_path}/script:f")
    assert "IFUNC" in refusal("libc:gettimeofday")
    assert "--force" in refusal("libc:*")


def test_a_damaged_binary_does_no_harm(built, tmp_path):
    generator = random.Random(1)
    env = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # libelf leaks a damaged string table
    whole = (built / "shapes").read_bytes()
    for turn in range(150):
        damaged = bytearray(whole if turn % 10 else whole[:generator.randrange(len(whole))])
        for _ in range(40):
            damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        place = ["*", "shapes.c:20", "only_inlined"][turn % 3]
        assert run(RESOLVE, f"{tmp_path}/damaged:{place}", status=None, env=env).status in (0, 1)
