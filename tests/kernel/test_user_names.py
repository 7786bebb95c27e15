"""Names and frames of user code: inlined, generated, stripped, or without unwind tables."""
import functools
import http.server
import os
import re
import shutil
import threading
from collections import defaultdict

import pytest

from support.names import SOURCES, build
from support.profiles import (callgrind_annotate, export, flame_frames, folded, profile,
                              recorded_stacks)
from support.tools import ktr, on_terminal, run, tables

pytestmark = pytest.mark.kernels("6.12")

OFF = "--weight", "offcpu"
NESTED = {"main host middle leaf", "main other_host leaf", "main leaf"}
TEXT = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"
LONG = f"bank::ledger<std::map<{TEXT}, std::vector<{TEXT} > >, int>::reconcile<int>"
made = {}


def record(guest):
    folder = guest.folder
    build(folder, "nested", "-O2")
    build(folder, "runtime", "-w")
    build(folder, "within_libc", "-D_GNU_SOURCE", "-static", compiler="musl-gcc")
    shutil.copy(folder / "runtime", folder / "dumper")
    run("strip", folder / "nested", "-o", folder / "stripped")
    run("strip", folder / "within_libc", "-o", folder / "bare_musl")
    run("objcopy", "-g", f"--redefine-sym=host={LONG}", folder / "nested", folder / "long")
    guest.sh("""
        ktr record --offcpu sh -c './nested; ./stripped; ./long; ./within_libc; ./bare_musl
            ./runtime </dev/null >late; ./dumper dump' """)


@pytest.fixture
def folder(guest, tmp_path_factory):
    """The programs, and one recording of them all."""
    if guest.kernel not in made:
        record(guest)
        made[guest.kernel] = shutil.copytree(guest.folder, tmp_path_factory.mktemp("names") / "all")
    return made[guest.kernel]


def is_sleep(stack):
    return any(frame["name"] == "do_nanosleep" for frame in stack["frames"])


def sleeps(trace, program):
    """The frames of one program, outermost first, in each of its sleeps."""
    found = []
    for stack in recorded_stacks(trace, "ktr:stack"):
        frames = [frame for frame in stack["frames"] if frame["object"] == program]
        if frames and is_sleep(stack):
            assert not stack["is_cut"], frames
            found.append(frames)
    return found


def test_inlined_frames_are_addr2lines(folder):
    found = sleeps(folder / "trace.ktr", "nested")
    assert {" ".join(frame["name"] for frame in frames[1:]) for frames in found} == NESTED
    at_address = defaultdict(dict)
    for frames in found:
        for frame in frames:
            at_address[frame["address"]][frame["name"]] = frame
    source = (SOURCES / "nested.c").read_text().splitlines()
    for address, frames in at_address.items():
        theirs = run("addr2line", "-fie", folder / "nested", hex(address)).out.splitlines()[::2]
        assert list(frames) == theirs[::-1]
        for name, frame in frames.items():
            assert name == "_start" or f" {name}(void)" in source[frame["line"] - 1]


def test_inlined_functions_in_views_and_exports(folder, tmp_path):
    trace, only = folder / "trace.ktr", (*OFF, "--comm", "nested")
    rows = profile(trace, *only)
    assert [label for label in sorted(rows) if rows[label]["inlined"]
            and rows[label]["object"] == "nested"] == ["leaf (inlined)", "middle"]
    assert rows["leaf"]["address"] and not rows["leaf (inlined)"]["address"]
    callers = tables(trace, "--callers", "leaf (inlined)", *only)["callers"]
    assert {row["name"] for row in callers} == {"middle", "other_host"}
    assert sum(row["total_ns"] for row in callers) == rows["leaf (inlined)"]["total_ns"]
    tree = ktr("report", trace, "--tree", "--top", "999", "--root", "host", *only).out
    assert re.findall(r" (host|middle|leaf)\n", tree) == ["host", "middle", "leaf"]
    assert ("host", "middle") in {
        frame["path"][-2:] for frame in flame_frames(export(trace, "svg", "--root", "host", *only))}
    ktr("export", trace, *only, "-o", tmp_path / "trace.callgrind")
    assert callgrind_annotate(tmp_path / "trace.callgrind", "offcpu_ns", "--inclusive=yes")[0][
        "middle"] == rows["middle"]["total_ns"]
    for copy in "copy.ktr", "copy.dat":
        ktr("export", trace, "-o", tmp_path / copy)
        assert folded(tmp_path / copy, *only) == folded(trace, *only)


def test_lines_and_instructions_of_an_inlined_function(folder):
    trace, only = folder / "trace.ktr", (*OFF, "--comm", "nested", "--sysroot", folder)
    found = tables(trace, "--lines", "middle", *only)
    assert any(row["total_ns"] and "the inlined call" in row["text"] for row in found["source"])
    assert any(row["inlined"] == "leaf" and "NAP()" in row["text"] for row in found["lines"])
    rows = tables(trace, "--annotate", "leaf (inlined)", *only)["instructions"]
    assert {row["function"] for row in rows if row["total_ns"] and "usleep" in row["instruction"]} \
        == {"leaf in host", "leaf in other_host"}
    assert sum(row["total_ns"] for row in rows) == profile(trace, *only)["leaf (inlined)"][
        "total_ns"]


def starts_of(program):
    return {name: int(start, 16) for start, _, name in map(
        str.split, run("nm", "--defined-only", program).out.splitlines())}


def test_unnamed_addresses_are_grouped_by_function(folder):
    trace, starts = folder / "trace.ktr", starts_of(folder / "nested")
    found = sleeps(trace, "stripped")
    assert len({frames[1]["address"] for frames in found}) == 3
    assert {tuple(frame["name"] for frame in frames) for frames in found} == {
        tuple(f"stripped+{starts[name]:#x}" for name in ("_start", "main", last))
        for last in ("host", "other_host", "leaf")}
    # A static program's table has no index.
    main = f"bare_musl+{starts_of(folder / 'within_libc')['main']:#x}"
    assert len({frame["address"] for frames in sleeps(trace, "bare_musl") for frame in frames
                if frame["name"] == main}) == 2


def test_static_musl_stacks_are_whole(folder):
    trace = folder / "trace.ktr"
    named = sleeps(trace, "within_libc")
    wanted = "_start main qsort_r vfprintf compare write_slowly in_thread nap usleep".split()
    assert {" ".join(frame["name"] for frame in frames if frame["name"] in wanted)
            for frames in named} == {"_start main qsort_r compare nap usleep",
                                     "_start main vfprintf write_slowly nap usleep",
                                     "in_thread nap usleep"}
    assert {tuple(frame["address"] for frame in frames) for frames in sleeps(trace, "bare_musl")} \
        == {tuple(frame["address"] for frame in frames) for frames in named}


def test_long_names_lose_their_template_arguments_in_text_only(folder):
    trace, only = folder / "trace.ktr", (*OFF, "--comm", "long", "--top", "999")
    assert LONG in profile(trace, *only)
    short = "bank::ledger<std::map<std::basic_string<…>, std::vector<…> >, int>::reconcile<int>"
    for view in "--profile", "--tree":
        assert short in ktr("report", trace, view, *only).out
    assert any(" bank::ledger<std::map<…>, int>::reconcile<int> " in line
               for line in on_terminal("report", trace, "--callers", "main", *only))
    assert [row["name"] for row in tables(trace, "--callers", short, *only)["function"]] == [LONG]


def generated(trace, comm, *words):
    """The names between run() and nap()."""
    return {stack[i + 1] for stack in folded(trace, *OFF, "--comm", comm, *words)
            for i, name in enumerate(stack) if name == "run" and stack[i + 2:i + 3] == ("nap",)}


def test_jitdump_names_code_as_of_each_time(folder):
    stacks = sorted(recorded_stacks(folder / "trace.ktr", "ktr:stack"), key=lambda s: s["ts_ns"])
    found = [(frame["name"], frame["address"] % 4096) for stack in stacks if is_sleep(stack)
             for frame in stack["frames"] if frame["name"] in ("first", "second")]
    assert list(dict.fromkeys(found)) == [("first", 5), ("second", 5), ("second", 69)]


def test_a_late_map_under_a_sysroot(folder, tmp_path):
    trace = folder / "trace.ktr"
    pid, line = (folder / "late").read_text().split(" ", 1)
    advice = f"write /tmp/perf-{pid}.map"
    view = "--profile", *OFF, "--comm", "runtime", "--root", "run"
    assert advice in " ".join(ktr("report", trace, *view).out.split())
    (tmp_path / f"perf-{pid}.map").write_text(line)
    assert generated(trace, "runtime", "--sysroot", tmp_path) == {"named_late"}
    assert "no names" not in ktr("report", trace, *view, "--sysroot", tmp_path).out


def test_a_runtime_without_a_map_is_told_how_and_a_late_map_is_found(guest, folder):
    """It outlives the recording, as a server does."""
    shutil.copy(folder / "runtime", guest / "node")
    said = guest.sh("""
        mkfifo /run/hold; exec 4<>/run/hold; rm /run/hold
        ktr record --offcpu sh -c '(./node <&4 &) | head -n 1 >late'; echo >&4
        read -r pid line <late; echo $line >/tmp/perf-$pid.map
        ktr export --weight offcpu -o own.folded
        chown nobody /tmp/perf-$pid.map; ktr export --weight offcpu -o foreign.folded
        rm /tmp/perf-$pid.map""").err
    assert ";run;named_late;nap;" in (guest / "own.folded").read_text()
    assert "named_late" not in (guest / "foreign.folded").read_text()
    for text in said.split("saved")[0], ktr("report", guest / "trace.ktr", "--tree", *OFF,
                                            "--root", "run").out:
        assert "Start Node.js with --perf-basic-prof." in " ".join(text.split())


@pytest.fixture
def server(tmp_path):
    """A debuginfod of the files under its `root`, with the environment that names it."""
    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *words):
            asked.append(self.path)

    asked, root = [], tmp_path / "served"
    root.mkdir()
    with http.server.HTTPServer(("127.0.0.1", 0),
                                functools.partial(Handler, directory=root)) as started:
        threading.Thread(target=started.serve_forever, args=[0.01]).start()
        started.root, started.asked = root, asked
        started.env = {**os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{started.server_port}",
                       "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"), "no_proxy": "*"}
        yield started
        started.shutdown()


def serve(server, program, debug_file_of):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).out)[1]
    (server.root / "buildid" / build_id).mkdir(parents=True)
    run("objcopy", "--only-keep-debug", debug_file_of,
        server.root / "buildid" / build_id / "debuginfo")


def own_functions(trace, *words, **options):
    rows = tables(trace, "--profile", *OFF, "--comm", "stripped", *words, **options)["profile"]
    return {(row["name"], row["inlined"]) for row in rows if row["object"] == "stripped"}


def test_debuginfod_or_a_sysroot_names_a_stripped_program(folder, server, tmp_path):
    trace = folder / "trace.ktr"
    wanted = {("main", False), ("host", False), ("leaf", False), ("leaf", True), ("middle", True)}
    serve(server, folder / "stripped", folder / "nested")
    ktr("info", trace, env=server.env)
    assert not wanted & own_functions(trace) and not server.asked
    assert wanted <= own_functions(trace, env=server.env)
    ktr("export", trace, "-o", tmp_path / "named.ktr", env=server.env)
    assert wanted <= own_functions(tmp_path / "named.ktr")
    shutil.copy(folder / "nested", server.root / "stripped")
    assert wanted <= own_functions(trace, "--sysroot", server.root)


def test_a_wrong_file_from_debuginfod_is_not_used(folder, server):
    trace = folder / "trace.ktr"
    serve(server, folder / "stripped", folder / "runtime")
    assert "is not its debug file" in ktr("report", trace, "--profile", *OFF, env=server.env).err
    assert own_functions(trace, env=server.env) == own_functions(trace)
