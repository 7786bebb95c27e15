"""Kprobes and uprobes on programs whose calls are known."""
import re
from collections import Counter

import pytest

from support.probe_workloads import build_all, hits, line_of, uprobes
from support.state import AWAIT
from support.tools import ktr, tables
from support.why import why

TRACING = "/sys/kernel/tracing"
DEFINED = f"cat {TRACING}/kprobe_events {TRACING}/uprobe_events"
# Waits until the recorder, the last job, has its probe armed and is tracing.
AWAIT_ARMED = AWAIT + "await '[[ -e trace.ktr ]]'"


@pytest.fixture(scope="module")
def built():
    return build_all()


@pytest.fixture(autouse=True)
def leaves_no_probe(guest):
    yield
    assert guest.sh(DEFINED).out == ""


def functions(guest):
    return [row for row in tables(guest / "trace.ktr", "--functions")["functions"] if row["count"]]


def counts(guest):
    total = Counter()
    for row in functions(guest):
        total[row["name"]] += row["count"]
    return total


def test_known_calls(guest, built):
    guest.sh(f"ktr record {uprobes(built / 'pie', 'add', 'greet', 'is_*')} {built}/pie calls 25")
    found = hits(guest)
    assert found["add"] == [{"a": i, "b": 7} for i in range(25)]
    assert found["add_ret"] == [{"ret": i + 7} for i in range(25)]
    assert found["greet"] == [{"name": "world"}] * 25
    assert found["greet_ret"] == [{"ret": 5}] * 25
    assert counts(guest) == {"add": 25, "greet": 25, "is_even": 150, "is_odd": 125}


@pytest.mark.kernels("6.1")
def test_every_way_to_link(guest, built, random_addresses):
    calls = {"no-pie": 2, "static": 3, "lld": 4, "stripped": 5, "debuglink": 6, "a b#c": 7}
    paths = {name: built / name for name in calls} | {"a b#c": guest / "a b#c"}
    probes = " ".join(uprobes(path, "add(a:s64, b:s32)") for path in paths.values())
    script = "; ".join(f'"{paths[name]}" calls {count}' for name, count in calls.items())
    guest.sh(f"cp {built}/pie 'a b#c' && ktr record {probes} sh -c '{script}'")
    assert {row["object"].split("/")[-1]: row["count"] for row in functions(guest)} == calls
    assert {hit["b"] for each in hits(guest).values() for hit in each if "b" in hit} == {7}


ARGUMENTS = {
    "narrow": ({"a": -3, "b": 60000, "c": 1, "d": 5}, -4),
    "after_floats": ({"a": 11, "b": -12}, -1),
    "on_stack": ({"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6, "g": -7, "h": "eight"}, 19),
    "after_structs": ({"a": 21, "b": 22}, 249),
    "after_spill": ({"a": 31, "b": 32, "c": 33, "d": 34, "e": 35, "f": 36, "g": 37}, 339),
    "returns_big": ({"a": 41}, None),
    "returns_pair": ({"a": 42}, None),
    "awkward_names": ({"ret_2": 61, "common_pid_2": 62}, "less"),
}


@pytest.mark.parametrize("compiler", ["gcc-O0", "gcc-O2", "clang-O0", "clang-O2"])
@pytest.mark.kernels("6.1")
def test_arguments_by_name(guest, built, compiler):
    program = built / f"arguments-{compiler}"
    guest.sh(f"ktr record {uprobes(program, *ARGUMENTS, 'after_long_double', 'shrunk')} {program}")
    found = hits(guest)
    for name, (arguments, result) in ARGUMENTS.items():
        assert found[name] == [arguments], name
        assert found[f"{name}_ret"] == [{} if result is None else {"ret": result}], name
    assert found["after_long_double"] in ([{"a": 51}], [{"a": 51, "b": 52}])
    shrunk, = (each for name, each in found.items() if re.fullmatch(r"shrunk.*(?<!_ret)", name))
    assert shrunk == [{"unused": 71, "kept": 72} if "O0" in compiler else {"kept": 72}]


@pytest.mark.kernels("6.12")
def test_every_way_to_leave(guest, built):
    names = ["empty", "naps_by_tail_call", "by_switch", "with_cold_part", "descend", "jumps_out"]
    lines = [f"shapes.c:{line_of('shapes.c', f'the {kind} line')}" for kind in ("plain", "inlined")]
    program = built / "shapes"
    guest.sh(f"ktr record {uprobes(program, *names, 'twin', *lines)} {program} 12")
    rows = functions(guest)
    assert sorted((row["name"], row["count"]) for row in rows if ":" not in row["name"]) == [
        ("by_switch", 6), ("descend", 100), ("empty", 12), ("jumps_out", 6),
        ("naps_by_tail_call", 1), ("twin", 12), ("twin", 24), ("with_cold_part", 12)]
    assert next(row for row in rows if row["name"] == "naps_by_tail_call")["min_ns"] >= 20e6
    found = hits(guest)
    for line, expected in zip(lines, (12, 24)):
        stem = re.sub(r"\W", "_", line)
        assert sum(len(each) for name, each in found.items() if name.startswith(stem)) == expected


@pytest.mark.kernels("6.1")
def test_ifunc_and_libc_by_short_name(guest, built, debug_files):
    result = guest.sh(f"ktr record {uprobes('libc', 'memcmp(_, _, n:u64)')} {built}/shapes 1000")
    assert "IFUNC" in result.err
    assert sum(each.count({"n": 13}) for each in hits(guest).values()) == 1000
    assert counts(guest)["memcmp"] >= 1000


@pytest.mark.kernels("6.12")
def test_exceptions_pass_through(guest, built, debug_files):
    probes = " ".join([uprobes(built / "throws", "shop::Cart::*", "checkout", "apply"),
                       uprobes("libdemo", "visit", "forward", "scale"),
                       uprobes("libc", "qsort", "qsort_r"), uprobes("libstdc++", "__cxa_throw")])
    result = guest.sh(f"ktr record {probes} {built}/throws 10")
    assert result.out == "caught 20\n"
    assert re.search(r"forward(, \w+)*: a call that ends by jumping", result.err)
    found, total = hits(guest), counts(guest)
    assert len(found["shop_checkout"]) == 40 and len(found["__cxa_throw"]) == 20
    assert [hit["id"] for hit in found["shop_Cart_owner"]] == [77] * 10
    assert found["scale_ret"] + found["scale_2_ret"] == [{"ret": 15}] * 10
    assert (total["shop::checkout"], total["shop::Cart::add"], total["visit"]) == (20, 30, 5)
    assert total["(anonymous namespace)::apply<int (int)>"] == 5


@pytest.mark.kernels("6.12")
def test_a_bystander_survives_every_function_being_probed(guest, built):
    """perf cannot keep this clock, so ftrace puts the probes into every process."""
    probes = " ".join([uprobes(built / "throws", "*"), uprobes(built / "coroutines", "*"),
                       uprobes(built / "libdemo.so.1", "*"),
                       uprobes("libc", "*context", "*setjmp", "vfork")])
    result = guest.sh(f"""
        sleep 600 & idle=$!
        ktr record {probes} -C local -P $idle & {AWAIT_ARMED}
        {built}/throws 4 && {built}/coroutines && {built}/shapes 4 && sh -c '/bin/echo forked; :'
        kill -INT $!; wait $!; kill $idle""")
    assert result.out == "caught 8\ndone\nforked\n"
    assert "slow every process" in result.err and not hits(guest)


@pytest.mark.kernels("6.12")
def test_a_program_under_seccomp_survives(guest, built):
    result = guest.sh(f"ktr record {uprobes(built / 'sandboxed', 'say')} {built}/sandboxed")
    assert result.out == "alive\n" and counts(guest) == {"say": 1}


@pytest.mark.kernels("6.12")
def test_go(guest, built):
    probes = uprobes(built / "deep", "main.descend", "main.(*Counter).Add")
    assert "total 1604" in guest.sh(f"ktr record --sched {probes} {built}/deep").err
    # A goroutine may leave its thread, so what the thread does is not put down to its calls.
    assert {row["running_ns"] for row in functions(guest)} == {None}
    assert [(row["cause"], row["percent"]) for row in why(guest / "trace.ktr", "call")["causes"]] \
        == [("unknown", 100)]
    found = hits(guest)
    assert Counter((hit["depth"], hit["step"]) for hit in found["main_descend"]) == \
        {(depth, 2): 4 for depth in range(200)}
    assert Counter(hit["ret"] for hit in found["main_descend_ret"]) == \
        {3 + 2 * depth: 4 for depth in range(200)}
    assert counts(guest) == {"main.descend": 800, "main.(*Counter).Add": 4}


@pytest.mark.parametrize("program", ["panics", "panics-optimized"])
@pytest.mark.kernels("6.1")
def test_rust(guest, built, program):
    result = guest.sh(f"ktr record {uprobes(built / program, 'store::fetch')} {built / program}")
    assert result.out == "caught 5\n"
    entries = hits(guest)["panics_store_fetch"]
    assert [(hit["key"], hit.get("limit", 100)) for hit in entries] == [(i, 100) for i in range(10)]
    assert counts(guest) == {"panics::store::fetch": 5}


@pytest.mark.parametrize("name", ["/mnt/inside", "inside"])
@pytest.mark.kernels("6.1")
def test_a_binary_that_only_a_container_has(guest, built, name):
    guest.sh(AWAIT + f"""
        unshare -m sh -c 'mount -t tmpfs none /mnt && cp {built}/pie /mnt/inside &&
                          exec /mnt/inside naps 100000' & job=$!
        await '[[ $(readlink /proc/$job/exe) == /mnt/inside ]]'
        [[ {name} == inside ]] && rm /proc/$job/root/mnt/inside
        ktr record {uprobes(name, 'nap_*')} -P $job & {AWAIT_ARMED}
        naps() {{ sed -n 's/^voluntary_ctxt_switches://p' /proc/$job/status; }}
        before=$(naps); await '(($(naps) > before + 9))'
        kill $!; wait $!; status=$?
        kill $job; exit $status""")
    shortest = {row["name"]: row["min_ns"] for row in functions(guest)}
    assert shortest["nap_short"] >= 20e6 and shortest["nap_long"] >= 60e6


@pytest.mark.kernels("6.12")
def test_list(guest, built):
    lines = guest.sh(f"ktr list {built}/shapes 'tw*'").out.splitlines()
    assert sorted(line.split("/")[-1] for line in lines) == \
        [f"{name}:{line_of(name, ' int twin(')}" for name in ("shapes.c", "twin.c")]


@pytest.mark.parametrize("probe, field", [
    ("do_sys_openat2(dfd:s32, path:ustring)", "path"),
    ("do_sys_openat2 dfd=%di:s32 name=+0(%si):ustring ret=$retval:s32", "name"),
    ("do_sys_opena?2", "filename"),
])
@pytest.mark.kernels("6.1")
def test_kprobe_arguments(guest, probe, field):
    guest.sh(f"ktr record --kprobe '{probe}' cat /no/such/file", status=1)
    found = hits(guest)
    at = [hit[field] for hit in found["do_sys_openat2"]].index("/no/such/file")
    assert found["do_sys_openat2"][at]["dfd"] == -100
    assert found["do_sys_openat2_ret"][at] == {"ret": -2}
    assert counts(guest) == {"do_sys_openat2": len(found["do_sys_openat2"])}


@pytest.mark.kernels("6.12")
def test_kprobe_in_a_module(guest):
    guest.sh("ktr record --kprobe 9p:v9fs_vfs_mkdir_dotl mkdir a b c")
    assert [(row["name"], row["object"], row["count"]) for row in functions(guest)] == \
        [("v9fs_vfs_mkdir_dotl", "[9p]", 3)]


@pytest.mark.kernels("6.1")
def test_an_ambiguous_kernel_name_lists_its_candidates(guest):
    known = guest.sh("grep ' load_elf_phdrs$' /proc/kallsyms").out.split()[::3]
    error = guest.sh("ktr record --kprobe load_elf_phdrs true", status=1).err
    assert "ambiguous" in error and len(known) == 2
    assert re.findall(r"0x(\w+)", error) == known
    guest.sh(f"ktr record --kprobe 0x{known[0]} --kprobe '[l]oad_elf_phdrs' sh -c /bin/true")
    found = hits(guest)
    assert len(found["load_elf_phdrs"]) == len(found["load_elf_phdrs_ret"]) >= 2
    assert not found["load_elf_phdrs_2"]


@pytest.mark.kernels("6.12")
def test_kprobe_errors(guest):
    for probe, reason in [("vfs_raed", "vfs_read"), ("nomodule:f", "no module named"),
                          ("vfs_read x=%nonesuch", "Invalid register"),
                          ("do_int3", "cannot be probed")]:
        assert reason in guest.sh(f"ktr record --kprobe '{probe}' true", status=1).err


@pytest.mark.kernels("6.12")
def test_many_sleepers_all_return(guest, built):
    result = guest.sh(f"ktr record --kprobe __sys_recvfrom {built}/sleepers 200")
    assert counts(guest) == {"__sys_recvfrom": 200}
    assert "missed" not in result.err


@pytest.mark.kernels("6.12")
def test_missed_returns_are_counted(guest, built):
    """There are more sleepers than the kernel's most return slots, 4096."""
    result = guest.sh(f"ktr record --kprobe __sys_recvfrom {built}/sleepers 4300")
    missed = int(re.search(r"missed (\d+) returns of __sys_recvfrom", result.err)[1])
    assert missed > 0 and counts(guest)["__sys_recvfrom"] + missed == 4300
    assert re.search(rf"\b{missed}\b", ktr("report", guest / "trace.ktr", "--functions").err)


@pytest.mark.parametrize("signal", ["TERM", "KILL"])
@pytest.mark.kernels("6.1")
def test_probes_end_with_ktr_and_others_stay(guest, built, signal):
    own = "p:kprobes/vfs_read vfs_read"
    result = guest.sh(f"""
        echo '{own}' >>{TRACING}/kprobe_events
        ktr record --kprobe vfs_read {uprobes(built / 'pie', 'add')} -P 1 & {AWAIT_ARMED}
        {DEFINED} | wc -l
        kill -{signal} $!; wait $!
        await '(($({DEFINED} | wc -l) == 1))'
        {DEFINED}
        ktr record {uprobes(built / 'pie', 'add')} {built}/pie calls 3 >/dev/null
        echo '-:kprobes/vfs_read' >>{TRACING}/kprobe_events""")
    assert result.out == f"5\n{own}\n"
    assert counts(guest) == {"add": 3}
