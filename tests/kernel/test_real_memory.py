"""--memory on a program whose allocations are known, through each way of having an allocator.

The buffers hold all its stacks, however long the recorder is held up.
"""
import pytest

from support.story import keyed
from support.tools import ROOT, ktr, run, tables

PAGE = 4096
SUMS = "count bytes live_count live_bytes"
KNOWN = {
    ("leak_some", "malloc"): (20, 2000, 5, 500),
    ("free_all", "malloc"): (10, 3000, 0, 0),
    ("by_calloc", "malloc"): (2, 2210, 1, 210),
    ("by_realloc", "malloc"): (6, 1111110, 1, 10**6),
    ("aligned", "malloc"): (4, 2668, 2, 168),
    ("large", "malloc"): (1, 64 << 20, 1, 64 << 20),
    ("by_new", "new"): (4, 374, 2, 68),
    ("by_mmap", "mmap"): (1, 10 * PAGE, 1, 7 * PAGE),
    ("in_thread", "malloc"): (1, 777, 0, 0),
    ("in_child", "malloc"): (1, 555, 1, 555),
}
SITES = {name for name, _ in KNOWN}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "leaks"
    run("g++", "-O1", "-g", "-w", "-std=c++17", "-pthread", "-o", path,
        ROOT / "tests/workloads/memory/leaks.cc")
    return path.read_bytes()


@pytest.fixture
def leaks(guest, program):
    (guest / "leaks").write_bytes(program)
    (guest / "leaks").chmod(0o755)
    return guest


def check(trace):
    found = tables(trace, "--memory")
    sums = {}
    for row in found["allocations"]:
        if row["name"] in SITES:
            so_far = sums.get((row["name"], row["kind"]), (0,) * 4)
            sums[row["name"], row["kind"]] = tuple(
                total + row[column] for total, column in zip(so_far, SUMS.split()))
    assert sums == KNOWN
    [touched] = [row for row in found["faults"] if row["name"] == "touch" and row["writes"]]
    assert (touched["mapping"], touched["count"], touched["stack"][-2]) == ("[anon]", 400, "main")
    return found


@pytest.mark.kernels("6.12")
def test_a_command_behind_a_shell(leaks):
    leaks.sh("ktr record --memory -b 32M sh -c './leaks; :'")
    trace = leaks / "trace.ktr"
    found = check(trace)
    assert max(row["peak_bytes"] for row in found["resident_peaks"]) > 400 * PAGE
    assert {"[heap]", "[stack]", str(leaks / "leaks")} <= {r["mapping"] for r in found["faults"]}
    by_function = keyed(tables(trace, "--profile", "--weight", "leaks")["profile"],
                        "name object", "self")
    assert by_function["leak_some", "leaks"] == 500 and ("free_all", "leaks") not in by_function
    assert ";main;leak_some 500\n" in ktr("export", trace, "--weight", "leaks", "--format",
                                          "folded", "-o", "-").out


@pytest.mark.kernels("6.1")
def test_a_process_that_is_running_already_with_jemalloc(leaks):
    leaks.sh("""mkfifo /run/go /run/said
                LD_PRELOAD=libjemalloc.so.2 ./leaks wait </run/go >/run/said & program=$!
                exec 4>/run/go 5</run/said; rm /run/go /run/said; read <&5
                ktr record --memory -b 32M -P $program sh -c 'echo >&4; cat <&5'""")
    check(leaks / "trace.ktr")


@pytest.mark.kernels("6.12")
def test_a_program_without_symbols_gives_the_rest_and_says_so(guest):
    said = guest.sh("ktr record --memory /bin/busybox").err
    assert "goes without its uprobes" in said
    assert "malloc and new are missing" in ktr("report", guest / "trace.ktr", "--memory").out
    found = tables(guest / "trace.ktr", "--memory")
    assert found["faults"] and found["resident"]
