"""Records on an arm64 board with the static build, and reads on this machine."""
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest

from support.board import Board
from support.tools import BUILD, ROOT, events, info, ktr, run, tables

CROSS = BUILD / "ship/arm64"
LINKED_AT = 0xffff800008000000


@pytest.fixture(scope="module")
def recorder():
    return Path(run(ROOT / "scripts/cross-build", "--recorder", CROSS, "--werror", "-Dman=enabled",
                    "--", "all", timeout=1500).out.strip())


@pytest.fixture(scope="module")
def board(recorder, tmp_path_factory):
    board = Board(tmp_path_factory.mktemp("board"))
    sysroot = Path((CROSS / "cross.ini").read_text().split("sys_root = '")[1].split("'")[0])
    for name, level in (("known", "-O1"), ("other", "-O0")):
        run("clang", "--target=aarch64-linux-gnu", f"--sysroot={sysroot}", "-fuse-ld=lld", level,
            "-g", "-Dnoipa=noinline,optnone", "-Wl,--build-id", ROOT / "tests/workloads/known.c",
            "-o", board.folder / name)
    board.add(recorder, "bin/ktr")
    board.add(board.folder / "known", "opt/known")
    run("llvm-strip", board.folder / "known", "-o", board.root / "opt/stripped")
    address = ktr("list", board.folder / "known", "add").out.split()[1]
    (board.root / "address").write_text(address)
    for library in ("ld-linux-aarch64.so.1", "libc.so.6"):
        board.add(sysroot / "lib/aarch64-linux-gnu" / library, f"lib/{library}")
    board.out = board.boot((ROOT / "tests/ship/board.sh").read_text())
    return board


def step(board, name, status=0):
    """What the step printed, once it is seen to have ended as it should."""
    text = "".join((board.out / f"{name}.{end}").read_text() for end in ("out", "err"))
    assert int((board.out / f"{name}.status").read_text()) == status, text
    return text


def trace(board, name):
    step(board, name)
    return board.out / f"{name}.ktr"


def calls(path, *words):
    return {row["name"]: row["count"] for row in tables(path, "--functions", *words)["functions"]}


def kallsyms(board):
    lines = (line.split() for line in (board.out / "kallsyms").read_text().splitlines())
    return [(int(words[0], 16), words[1], words[2]) for words in lines if len(words) == 3]


def test_the_recorder_is_small_and_static(recorder):
    assert recorder.stat().st_size < 2_500_000
    headers = run("llvm-readelf", "-hl", recorder).out
    assert "AArch64" in headers and "INTERP" not in headers


def test_a_cross_build_installs_the_same_manual(recorder, tmp_path):
    run("meson", "install", "-C", CROSS, "--no-rebuild", "--destdir", tmp_path)
    pages = {page.name: page.read_text() for page in tmp_path.glob("**/man1/ktr-*.1")}
    assert "ktr-record.1" in pages
    assert pages == {name: (BUILD / "src/cli/manual/man1" / name).read_text() for name in pages}
    assert list(tmp_path.glob("**/bash-completion/completions/ktr"))


def test_scheduler_events(board):
    path = trace(board, "sched")
    assert info(path)["arch"] == "aarch64" and info(path)["lost"] == 0
    switches = {row["comm"]: row["switches"] for row in tables(path, "--sched")["tasks"]}
    left = Counter(event["fields"]["prev_comm"] for event in events(path, "-e", "sched_switch"))
    assert left["ping side:0"] + left["pong side:1"] >= 50
    assert switches["ping side:0"] >= left["ping side:0"] > 0


def test_function_graph(board):
    counts = calls(trace(board, "graph"))
    assert counts["__arm64_sys_getppid"] == counts["__task_pid_nr_ns"] == 10


def test_each_kernel_function_has_its_own_name(board):
    """Pitfall: on arm64, other tracers showed many functions under one data symbol's name."""
    code = {}
    for address, kind, name in kallsyms(board):
        if kind in "TtWw":
            code.setdefault(name, []).append(address)
    path = trace(board, "graph")
    addresses = [event["fields"]["func"] for event in events(path, "-e", "funcgraph_entry")]
    names = re.findall(r"\| +(\S+)\(\)", ktr("report", path, "-e", "funcgraph_entry").out)
    assert len(addresses) == len(names) >= 20
    for address, name in zip(addresses, names):
        assert any(0 <= address - start <= 8 for start in code[name]), name


def test_uprobes_have_arguments_and_results(board):
    text = step(board, "calls")
    assert calls(board.out / "calls.ktr") == {"add": 3, "greet": 3, "is_even": 18, "is_odd": 15}
    for shown in (text, ktr("report", board.out / "calls.ktr", "--graph").out):
        assert all(f"add(a={i}, b=7) = {i + 7}" in shown for i in range(3)), shown
        assert shown.count('greet(name="world") = 5') == 3


def test_kprobes_have_arguments(board):
    opened = [event["fields"] for event in events(trace(board, "kprobe"))]
    assert any(each.get("path") == "/proc/version" and each["dfd"] == -100 for each in opened)


def test_system_calls_have_the_boards_names(board):
    rows = tables(trace(board, "syscalls"), "--syscalls")["syscalls"]
    assert {row["name"]: row["count"] for row in rows}["getppid"] == 40


def test_stacks_unwind_from_the_kernel_to_main(board):
    naps = Counter()
    for row in tables(trace(board, "naps"), "--offcpu")["stacks"]:
        for name in {"nap_short", "nap_long"} & set(row["stack"]):
            if "do_nanosleep" in row["stack"]:
                assert row["stack"][row["stack"].index(name) - 1] == "main"
                assert row["stack"].count("__schedule") == 1
                naps[name] += row["count"]
    assert naps == {"nap_short": 4, "nap_long": 2}


@pytest.mark.parametrize("name", ["sched", "graph", "calls"])
def test_trace_cmd_reads_the_export(board, name, tmp_path):
    ktr("export", trace(board, name), "-o", tmp_path / "board.dat")
    shown = run("trace-cmd", "report", "-N", "-R", "-i", tmp_path / "board.dat").out
    for event, count in info(trace(board, name))["event_counts"].items():
        assert shown.count(f" {event.split(':')[1]}: ") == count


def test_a_recording_goes_through_a_pipe(board):
    assert "known calls 4" in step(board, "piped")
    rows = tables("-", "--functions", stdin=(board.out / "piped.ktr").read_bytes())["functions"]
    assert [(row["name"], row["count"]) for row in rows] == [("add", 4)]


def test_a_dropped_connection_leaves_a_readable_file(board):
    step(board, "dropped")
    kept = info(board.out / "dropped.ktr", status=3)
    assert not kept["complete"] and kept["events"] > 0
    assert "pingpong" not in (board.out / "processes").read_text()


def test_the_board_is_left_as_found(board):
    assert (board.out / "state.after").read_text() == (board.out / "state.before").read_text()


def test_the_recorder_says_where_to_read(board):
    assert "record only" in step(board, "report", status=2)


def profile(path, *words):
    return {row["name"]: row["total_ns"] for row in tables(path, "--profile", *words)["profile"]}


@pytest.mark.parametrize("place", ["opt/stripped", "stripped"])
def test_sysroot_names_a_stripped_program(board, tmp_path, place):
    path = trace(board, "stripped")
    assert "burn_major" not in profile(path)
    (tmp_path / "opt").mkdir()
    shutil.copy(board.folder / "known", tmp_path / place)
    named = profile(path, "--sysroot", tmp_path)
    assert named["main"] > named["burn_major"] > named["burn_minor"] > 0
    ktr("export", "-", "--sysroot", tmp_path, "-o", tmp_path / "named.ktr", stdin=path.read_bytes())
    assert profile(tmp_path / "named.ktr") == named


def test_sysroot_names_a_function_probed_by_address(board, tmp_path):
    path = trace(board, "address")
    assert calls(path) == {(board.root / "address").read_text(): 2}
    shutil.copy(board.folder / "known", tmp_path / "stripped")
    assert calls(path, "--sysroot", tmp_path) == {"add": 2}


def test_sysroot_refuses_another_build(board, tmp_path):
    shutil.copy(board.folder / "other", tmp_path / "stripped")
    result = ktr("report", trace(board, "stripped"), "--profile", "--sysroot", tmp_path)
    assert "not the build that was recorded" in result.err and "burn_major" not in result.out


def write_vmlinux(path, image, symbols, notes):
    """The kernel's own bytes and symbols, where it was linked. Debian's vmlinux is too large."""
    slide = next(address for address, _, name in symbols if name == "_stext") - LINKED_AT - 0x10000
    code = sorted((address - slide, name) for address, kind, name in symbols if kind in "TtWw")
    names, table = bytearray(b"\0.rodata\0.notes\0.symtab\0.strtab\0"), bytearray(24)
    for (start, name), (end, _) in zip(code, code[1:]):
        table += struct.pack("<IBBHQQ", len(names), 0x12, 0, 1, start, end - start)
        names += name.encode() + b"\0"
    body, headers = bytearray(64), bytearray(64)
    for name, kind, address, data, link, entry in (
            (1, 1, LINKED_AT, image, 0, 0), (9, 7, 0, notes, 0, 0), (16, 2, 0, table, 4, 24),
            (24, 3, 0, names, 0, 0)):
        headers += struct.pack("<IIQQQQIIQQ", name, kind, 2, address, len(body), len(data), link,
                               int(kind == 2), 4, entry)
        body += data + bytes(-len(data) % 8)
    body[:64] = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 2, 183, 1, LINKED_AT, 0,
                            len(body), 0, 64, 56, 0, 64, 5, 4)
    path.write_bytes(body + headers)
    return slide


def test_vmlinux_names_a_kernel_that_hid_its_symbols(board, tmp_path):
    assert "kptr_restrict" in step(board, "hidden")
    path, vmlinux = board.out / "hidden.ktr", tmp_path / "vmlinux"
    image, notes = board.kernel.read_bytes(), (board.out / "notes").read_bytes()
    assert all(name.startswith("0xffff") for name in calls(path))
    assert write_vmlinux(vmlinux, image, kallsyms(board), notes) != 0, "the kernel did not move"
    counts = calls(path, "--vmlinux", vmlinux)
    assert counts["__arm64_sys_getppid"] == counts["__task_pid_nr_ns"] == 10

    other_id = bytearray(notes)
    other_id[notes.index(b"GNU\0") + 4] ^= 1
    for wrong in ((bytes(8) + image, notes), (image, other_id)):
        write_vmlinux(vmlinux, wrong[0], kallsyms(board), wrong[1])
        assert "not the kernel" in ktr("report", path, "--vmlinux", vmlinux, status=1).err
