"""The processes that read traced binaries: what they may do, and what their end costs."""
import re
import struct
import time

import pytest

from support.names import build
from support.profiles import profile
from support.state import AWAIT, TRACEFS
from support.tools import ktr, run

pytestmark = pytest.mark.kernels("6.12")

OFF = "--weight", "offcpu"
BEFORE = r";host;middle;leaf.*;do_nanosleep;"
AFTERWARDS = r";main \(within_libc\);.*;compare;nap;.*;do_nanosleep;"


def stacks(trace, status):
    return ktr("export", trace, *OFF, "-o", "-", "--format", "folded", status=status).out


def await_in_trace(trace, stack):
    deadline = time.monotonic() + 180
    while not re.search(stack, stacks(trace, None)):
        assert time.monotonic() < deadline, f"{stack} does not reach the file"
        time.sleep(0.3)


def test_they_are_confined_are_replaced_and_die_with_the_recorder(guest):
    """The command runs each line that it is sent."""
    trace = guest / "trace.ktr"
    build(guest.folder, "nested", "-O2")
    build(guest.folder, "within_libc", "-D_GNU_SOURCE")
    recorder = guest.sh("""mkfifo /run/orders; exec 4<>/run/orders
        setsid ktr record --offcpu sh <&4 >said 2>&1 & echo $!
        echo ./nested >&4""").out.strip()
    parsers = f"$(pgrep -P {recorder} '^ktr-(unwind|symbols)')"
    await_in_trace(trace, BEFORE)
    guest.sh(AWAIT + f"""
        await 'chrt -p $(pgrep -P {recorder} ktr-symbols) | grep -q SCHED_IDLE'
        for pid in {parsers}; do
            cat /proc/$pid/status /proc/$pid/limits >$(</proc/$pid/comm)
            kill -KILL $pid
        done
        echo ./within_libc >/run/orders""")
    for name in "ktr-unwind", "ktr-symbols":
        for line in (r"Uid:(\t65534){4}", r"CapEff:\t0+", r"CapPrm:\t0+", "NoNewPrivs:\t1",
                     "Seccomp:\t2", r"Max address space +\d+ +\d+ .*"):
            assert re.search(f"^{line}$", (guest / name).read_text(), re.M), (name, line)
    await_in_trace(trace, AFTERWARDS)
    guest.sh(AWAIT + f"""
        children=$(pgrep -d, -P {recorder}); [[ $(wc -w <<<{parsers}) == 2 ]] || exit
        kill -KILL {recorder}; echo exit >/run/orders; rm /run/orders
        await "! ps -o stat= -p $children | grep -qv Z"
        await '! ls {TRACEFS}/instances | grep -q .'""")
    assert "parser" not in (guest / "said").read_text()
    cut = stacks(trace, 3)
    assert re.search(BEFORE, cut) and re.search(AFTERWARDS, cut)


def inflate(program, section, copy):
    """Makes the section 48 GiB long, as it can be in a sparse file. The program still runs."""
    data = bytearray(program.read_bytes())
    index = re.search(rf"\[ *(\d+)\] {re.escape(section)} ", run("readelf", "-SW", program).out)[1]
    headers, = struct.unpack_from("<Q", data, 0x28)
    struct.pack_into("<Q", data, headers + 64 * int(index) + 32, 24 << 31)
    copy.write_bytes(data)
    copy.chmod(0o755)


def test_a_binary_that_defeats_them_costs_only_its_own_names(guest):
    program = build(guest.folder, "nested", "-O2")
    inflate(program, ".debug_info", guest / "huge_dwarf")
    inflate(program, ".symtab", guest / "huge_symtab")
    said = guest.sh("""cp huge_* /run; trap 'rm /run/huge_*' EXIT; truncate -s 65G /run/huge_*
        ktr record --offcpu sh -c '/run/huge_dwarf; /run/huge_symtab; ./nested'""").err
    assert "huge_dwarf is shown without inlined functions and sources: the parser" in said
    assert "huge_symtab is shown by addresses: the parser" in said

    def names(comm):
        return {row["name"] for row in profile(guest / "trace.ktr", *OFF, "--comm", comm).values()
                if row["object"] == comm}

    assert {"host", "middle"} <= names("nested")
    assert names("huge_dwarf") & {"host", "middle"} == {"host"}
    assert len(names("huge_symtab")) >= 5
    assert all(name.startswith("huge_symtab+0x") for name in names("huge_symtab"))
