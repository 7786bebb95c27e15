"""USDT probes, the strings of Go and Rust, and calls that -f and --min choose."""
import re

import pytest

from support.probe_workloads import build_all, hits, uprobes
from support.tools import events, ktr, tables

pytestmark = pytest.mark.kernels("6.12")


@pytest.fixture(scope="module")
def built():
    return build_all()


def calls(guest):
    """The name, arguments and result of each whole call, in order of its start."""
    return [(row["name"], row["arguments"], row["result"])
            for row in tables(guest / "trace.ktr", "--graph")["calls"]
            if row["duration_ns"] is not None]


def numbered(*values):
    return {f"arg{number}": value for number, value in enumerate(values, 1)}


@pytest.mark.parametrize("program", ["usdt-gcc", "usdt-clang"])
def test_usdt(guest, built, program, random_addresses):
    probes = uprobes(built / program, "%shop:memory(stock, name:string, arg3, arg4)",
                     "%order__start(number, kind:string)", "%shop:*")
    assert guest.sh(f"ktr record {probes} {built / program} 3").out == "guarded 3\n"
    found, trace = hits(guest), guest / "trace.ktr"
    assert found["widths"] == [
        numbered(-1 - i, 200 + i, -300 - i, 60000 + i, -70000 - i, 4000000000 + i,
                 -5000000000 - i, 2**64 - 1 - i) for i in range(3)]
    assert found["constants"] == [numbered(-5, 4000000000, 0)] * 3
    assert found["memory"] == [
        dict(stock=-2 - i, name="chair", arg3=-70000, arg4=-8) for i in range(3)]
    assert found["guarded"] == [{}] * 3
    for span, count in (("order__start..order__done", 6),
                        ('shop:order__start(kind == "selling")..order__done@number=arg1', 3)):
        row, = tables(trace, "--hist", span)["spans"]
        assert (row["count"], row["unpaired"]) == (count, 0)
    row, = tables(trace, "--hist", "mixed.arg1")["values"]
    assert (row["count"], row["min"], row["max"]) == (6, -3, 5000000002)


@pytest.mark.kernels("5.10", "6.1")
def test_a_semaphore_is_raised_only_while_it_is_traced(guest, built):
    program = built / "usdt-gcc"
    probes = f"{uprobes(program, '%guarded', '%widths')} -f 'arg1 < -1 && arg2 != 203'"
    out = guest.sh(f"ktr record {probes} {program} 5 && {program} 5").out
    assert out == "guarded 5\nguarded 0\n"
    assert [hit["arg1"] for hit in hits(guest)["widths"]] == [-2, -3, -5]


def test_a_semaphore_that_the_kernel_will_miss(guest, built):
    program = built / "usdt-lld"
    result = guest.sh(f"ktr record {uprobes(program, '%guarded')} {program}")
    assert result.out == "guarded 0\n" and "separate-loadable-segments" in result.err


def test_strings_of_go_and_rust(guest, built):
    programs = [built / f"strings-{name}" for name in ("go", "rust", "rust-optimized")]
    probes = [uprobes(programs[0], "main.greet", "main.measure(text:string)"),
              *(uprobes(program, "greet") for program in programs[1:])]
    guest.sh(f"ktr record {' '.join(probes)} sh -c '{'; '.join(map(str, programs))}'")
    found = hits(guest)
    assert found["main_greet"] == [dict(before=1, name="worlds", after=2, path="/literal"),
                                   dict(before=3, name="", after=4, path="or")]
    assert found["main_greet_ret"] == [{"ret": "wor"}, {"ret": ""}]
    assert [hit["text"] for hit in found["main_measure"]] == ["x" * 511, "y" * 508 + "...", "edge"]
    for event in ("strings_greet", "strings_greet_2"):
        assert [hit["name"] for hit in found[event]] == ["worlds", ""]
    assert found["strings_greet"][0] == dict(before=1, name="worlds", after=-1)
    ktr("export", guest / "trace.ktr", "-o", guest / "trace.dat", "--file-version", "6")
    assert b"SECRET" not in (guest / "trace.dat").read_bytes()


def test_stop_cuts_strings_too(guest, built):
    program = built / "strings-rust"
    guest.sh(f"ktr start {uprobes(program, 'greet')} && {program} && ktr stop")
    assert [hit["name"] for hit in hits(guest)["strings_greet"]] == ["worlds", ""]


@pytest.mark.kernels("6.1", "6.12")
def test_a_filter_keeps_or_drops_whole_calls(guest, built):
    program = built / "requests"
    guest.sh(f"""ktr record {uprobes(program, 'serve')} -f 'path ~ "/api/*" && ret < 0' \\
        {uprobes(program, 'descend')} -f 'depth == 4 || ret == 10' \\
        {uprobes(program, 'escape')} -f 'ret >= 2 && COMM == requests' \\
        --kprobe 'do_sys_openat2(_, path:ustring)' -f 'ret == -20' {program}""")
    assert calls(guest) == [
        *(("serve", f'id={id}, path="/api/users"', str(-id)) for id in range(20, 101, 20)),
        ("descend", "depth=4", "40"), ("descend", "depth=1", "10"),
        ("escape", "id=2", "2"), ("escape", "id=4", "4"),
        *[("do_sys_openat2", 'path="/dev/null/none"', "-20")] * 3]
    assert len(hits(guest)["serve_ret"]) == 5
    result = ktr("report", guest / "trace.ktr", "--hist", "serve.ret")
    assert re.search(r"serve.ret +5 .* -100 +-60 .* -20", result.out)
    assert "only what passed -f" in result.out + result.err


def test_a_call_that_outlasts_the_wait_for_its_verdict(guest, built):
    program = built / "requests"
    out = guest.sh(f"""ktr uprobe {program}:nap -f 'ret < 0' {uprobes(program, 'descend')} \\
        -- {program} slow""").out
    assert re.findall(r"nap\(ms=(\d+)", out) == ["300"]
    inner = ("descend", "depth=0", "0")
    assert calls(guest) == [inner, inner, ("nap", "ms=300, result=-1", "-1"), inner, inner]
    row, = tables(guest / "trace.ktr", "--hist", "call:nap")["spans"]
    assert (row["count"], row["unpaired"]) == (1, 0)


def test_min_keeps_only_long_calls(guest, built):
    program = built / "requests"
    guest.sh(f"ktr record {uprobes(program, 'nap')} --min 200ms {program} slow")
    kept = tables(guest / "trace.ktr", "--graph")["calls"]
    assert {"ms=2500, result=0", "ms=300, result=-1"} <= {row["arguments"] for row in kept}
    assert all(row["duration_ns"] >= 200e6 for row in kept)
    guest.sh(f"ktr record {uprobes(program, 'serve', 'descend')} --min 1h {program}")
    assert not {"serve_ret", "descend_ret"} & set(hits(guest))
    assert calls(guest) == []


def test_stacks_go_with_their_calls(guest, built):
    program = built / "requests"
    guest.sh(f"ktr record -T {uprobes(program, 'descend')} -f 'depth < 2' {program}")
    assert [hit["depth"] for hit in hits(guest)["descend"]] == [1, 0]
    assert len(events(guest / "trace.ktr", "-e", "ktr:stack")) == 4


def test_mistakes_in_filters(guest, built):
    probe = uprobes(built / "requests", "serve")
    for words, message in ((f"record {probe} -f 'size > 1' true", "It has id, path, ret"),
                           (f"record {probe} -f 'path > 1' true", "is a string"),
                           (f"start {probe} -f 'id > 1'", "Use 'ktr record'")):
        assert message in guest.sh(f"ktr {words}", status=2).err
    assert guest.sh("cat /sys/kernel/tracing/uprobe_events").out == ""
