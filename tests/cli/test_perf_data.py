"""perf.data: real recordings against perf's answers, and made-up ones against what was put in."""
import gzip
import json
import os
import random
import re
import shutil
import struct
from collections import Counter

import pytest
import zstandard

from support.perfdata import BASE, BRANCHES, USUAL, PerfData, Recordings, record, sums
from support.tools import WORKLOADS, events, info, ktr, run, tables

KNOWN = WORKLOADS / "known"
PROFILES = ["flat", "fp", "dwarf", "zstd", "threads", "two", "group", "switches", "waits", "pipe",
            "deferred"]
WITHOUT_BUILD_IDS = ["zstd", "threads", "pipe"]  # as perf 6.1 writes them
CLOCK = "(cpu|task)-clock"
TEXT = 0xffffffff81000000


@pytest.fixture(scope="module", params=["6.1", "7"])
def perf(request, tmp_path_factory):
    return Recordings.unpack(request.param, tmp_path_factory.mktemp("perf"))


@pytest.fixture(scope="module")
def new_perf(tmp_path_factory):
    return Recordings.unpack("7", tmp_path_factory.mktemp("perf"))


def stacks(out):
    return {stack: int(weight) for stack, weight in
            (line.rsplit(" ", 1) for line in out.splitlines())}


def folded(path, *words, **options):
    return stacks(ktr("export", path, "--format", "folded", "-o", "-", *words, **options).out)


def assert_as_reported(rows, reported, weight):
    """Libraries are left out by name: this machine may have other builds, or debug files."""
    def kind(dso):
        return "[kernel]" if dso.startswith("[") and dso != "[vdso]" else dso

    rows = [row for row in rows if row["samples"]]
    for ours, column in (("samples", 0), (weight, 1)):
        assert sums((kind(row["object"]), row[ours]) for row in rows) == \
            sums((kind(row[3]), row[column]) for row in reported)
        assert sums((row["name"], row[ours]) for row in rows if row["object"] == "known") == \
            sums((row[4], row[column]) for row in reported if row[3] == "known")
    # Of several names for one address, perf and ktr may show different ones.
    assert sorted(row[weight] for row in rows
                  if row["object"] == "[kernel]" and not row["name"].startswith("0xffffffffc")) == \
        sorted(sums((row[4], row[1]) for row in reported if row[3] == "[kernel.kallsyms]").values())


@pytest.mark.parametrize("name", PROFILES)
def test_counts_and_self_times_are_perf_reports(perf, name):
    words = ["--sysroot", perf.folder] if name in WITHOUT_BUILD_IDS else []
    rows = perf.tables(f"{name}.data", "--profile", *words)["profile"]
    assert_as_reported(rows, perf.reported(name, CLOCK), "self_ns")


@pytest.mark.parametrize("name", ["fp", "threads"])
def test_tasks_have_the_names_of_their_time(perf, name):
    ours = events(perf / f"{name}.data", "-e", "ktr:sample")
    assert Counter(sample["comm"].replace("<idle>", "swapper") for sample in ours) == \
        sums((row[2], row[0]) for row in perf.reported(name, CLOCK))


@pytest.mark.parametrize("name", ["two", "group"])
def test_a_second_counter_is_a_weight(perf, name):
    words = f"{name}.data", "--profile", "--weight", "perf:page_faults.period"
    assert_as_reported(perf.tables(*words)["profile"], perf.reported(name, "page-faults"), "self")
    assert "--weight perf:page_faults.period" in perf.ktr("report", f"{name}.data", "--profile").err


@pytest.mark.parametrize("name", ["fp", "dwarf", "zstd", "threads", "pipe"])
def test_stacks_reach_the_callers(perf, name):
    ours = stacks(perf.ktr("export", f"{name}.data", "--format", "folded", "-o", "-",
                           "--sysroot", perf.folder).out)
    burning = [stack for stack in ours if stack.endswith(";burn_major")]
    assert burning and all(stack.endswith(";main;burn_major") for stack in burning)


def test_a_deferred_user_stack_joins_its_samples(new_perf):
    script = (new_perf / "deferred.script").read_text().split("\n\n")
    wanted = sum("[kernel" in sample and "libc.so" in sample for sample in script)
    ours = [sample["fields"] for sample in events(new_perf / "deferred.data", "-e", "ktr:sample")]
    assert sum(bool(sample["kernel"] and sample["user"]) for sample in ours) >= wanted > 0


@pytest.mark.parametrize("name", ["sched", "waits", "lost", "pipe"])
def test_tracepoints_are_those_of_perf_script(perf, name):
    ours = [event for event in events(perf / f"{name}.data")
            if not event["event"].startswith("ktr:")]
    theirs = [line for line in perf.scripted(name) if re.fullmatch(r"\w+:\w+", line[3])]
    assert [(event["cpu"], event["ts_ns"], event["event"])
            for event in ours] == [line[1:] for line in theirs]
    assert all(pid in (event["pid"], -1) for event, (pid, *_) in zip(ours, theirs))


def test_run_times_are_those_of_perf_sched(perf):
    """Of the threads that do not exit: perf gives a last run to ":-1", or forgets the thread."""
    rows = re.findall(r"(?m)^ *(.+?)\[(-?\d+)\S* +-?\d+ +\d+ +([\d.]+)",
                      (perf / "sched.timehist").read_text())
    ours = {row["pid"]: row for row in perf.tables("sched.data", "--sched")["tasks"]}
    theirs = {int(pid): float(ms) for comm, pid, ms in rows
              if comm.startswith(("rcu", "mig", "k"))}
    assert len(theirs) > 3
    assert {pid: ours[pid]["run_ns"] / 1e6 for pid in theirs} == pytest.approx(theirs, abs=0.002)
    assert all(row["switches"] >= 20 for row in ours.values() if "side" in row["comm"])


def test_sleeps_have_their_stacks(perf):
    ours = stacks(perf.ktr("export", "waits.data", "--weight", "offcpu", "--comm", "known",
                           "--format", "folded", "-o", "-").out)
    assert sum(ns for stack, ns in ours.items() if "do_nanosleep" in stack) >= 190 * 10**6


@pytest.mark.parametrize("name", ["switches", "all-switches"])
def test_switch_records_are_switches(perf, name):
    leaving = [event["fields"] for event in events(perf / f"{name}.data", "-e", "sched_switch")
               if event["fields"]["prev_comm"] == "known"]
    assert sum(fields["prev_state"] == 1 for fields in leaving) >= 6
    assert leaving[-1]["prev_state"] == 0x10
    rows = perf.tables(f"{name}.data", "--profile", "--weight", "offcpu", "--comm", "known")
    assert sum(row["self_ns"] for row in rows["profile"]) >= 190 * 10**6


def test_losses_are_counted_once(perf):
    theirs = sum(map(int, re.findall(r"LOST lost (\d+)", (perf / "lost.script").read_text())))
    assert info(perf / "lost.data")["lost"] == theirs > 0
    assert "-m for perf" in perf.ktr("report", "lost.data", "--strict", status=3).err


@pytest.mark.parametrize("words", [
    ["report", "--summary"], ["report", "--offcpu"], ["report", "--tree", "--weight", "wall"],
    ["report", "--lines", "burn_major"], ["report", "--hist", "wakeup"], ["why", "offcpu"],
    ["why", "runqueue"], ["report", "--profile", "--weight", "critical"],
    *(["export", "-o", "-", "--format", kind]
      for kind in ("json", "html", "svg", "callgrind", "pftrace", "pprof"))],
    ids=" ".join)
def test_every_command_takes_it(new_perf, words):
    assert new_perf.ktr(*words, "waits.data").out


def test_whatif_finds_the_command(new_perf):
    out = new_perf.ktr("whatif", "waits.data", "--faster", "burn_major=2x", "--format", "json").out
    row, = json.loads(out)["tables"]["prediction"]
    spent = sum(row[1] for row in new_perf.reported("waits", CLOCK) if row[4] == "burn_major")
    assert row["before_ns"] - row["after_ns"] == pytest.approx(spent / 2, rel=0.2)


def test_diff_of_two_recordings(new_perf):
    assert "burn_major" in new_perf.ktr("diff", "fp.data", "dwarf.data", "--profile").out


@pytest.mark.parametrize("kind", ["ktr", "dat"])
def test_a_copy_needs_no_binaries(new_perf, tmp_path, kind):
    new_perf.ktr("export", "waits.data", "-o", tmp_path / f"copy.{kind}")
    for view in ["--sched"], ["--profile", "--comm", "known", "--root", "burn_major"]:
        assert tables(tmp_path / f"copy.{kind}", *view) == new_perf.tables("waits.data", *view)


@pytest.mark.parametrize("name", ["zstd", "pipe"])
def test_from_a_pipe_and_compressed_again(perf, name):
    data = (perf / f"{name}.data").read_bytes()
    wanted = perf.tables(f"{name}.data", "--profile", "--sysroot", perf.folder)
    for stdin in data, gzip.compress(data):
        assert perf.tables("-", "--profile", "--sysroot", perf.folder, stdin=stdin) == wanted


def test_what_it_says_of_itself(perf, tmp_path):
    facts = info(perf / "fp.data")
    assert (facts["host"], facts["arch"], facts["cpus"]) == ("guest", "x86_64", 2)
    assert "burn" not in facts["command"] and facts["command"].startswith("perf")
    if b"known burn 1" in (perf / "fp.data").read_bytes():
        assert "burn 1" in perf.ktr("info", "fp.data", "--arguments").out
    shutil.copy(perf / "fp.data", tmp_path / "perf.data")
    assert "perf.data" in ktr("info", cwd=tmp_path).out


def test_cut_anywhere_it_gives_what_came_before(new_perf, tmp_path):
    for name in "fp", "pipe":
        data = (new_perf / f"{name}.data").read_bytes()
        whole = {event["ts_ns"] for event in events(new_perf / f"{name}.data", "-e", "ktr:sample")}
        for size in range(9, len(data), len(data) // 11):
            (tmp_path / "cut").write_bytes(data[:size | 1])
            result = ktr("report", tmp_path / "cut", "--format", "json", status=None)
            assert result.status in (1, 3)
            assert "cut" in result.err.replace(str(tmp_path / "cut"), "")
            assert {event["ts_ns"] for event in map(json.loads, result.out.splitlines())
                    if event.get("event") == "ktr:sample"} <= whole


def test_one_that_perf_did_not_finish_keeps_its_samples(new_perf, tmp_path):
    data = bytearray((new_perf / "fp.data").read_bytes())
    offset, size = struct.unpack_from("QQ", data, 40)
    data[48:56] = bytes(8)
    (tmp_path / "killed").write_bytes(data[:offset + size])
    assert "did not finish" in ktr("info", tmp_path / "killed", status=3).err
    assert info(tmp_path / "killed", status=3)["events"] == info(new_perf / "fp.data")["events"]


def test_an_export_leaves_the_parts_of_a_folder_alone(new_perf):
    def parts():
        return {path.name: path.read_bytes() for path in (new_perf / "threads.data").iterdir()}

    before = parts()
    for name in "data", "data.0", "data.77":
        assert "being read" in new_perf.ktr("export", "threads.data", "--format", "folded",
                                            "-o", f"threads.data/{name}", status=2).err
    assert parts() == before


def test_refusals_name_the_way_on(new_perf, tmp_path):
    assert "Name the folder" in new_perf.ktr("info", "threads.data/data", status=1).err
    assert "perf script" in ktr("info", "-", stdin=b"2ELIFREP" + bytes(96), status=1).err
    counts = PerfData()
    counts.event()
    counts.records.append(record(76, bytes(40)))
    assert "perf stat report" in ktr("info", counts.write(tmp_path / "stat"), status=1).err


# Made-up recordings.

@pytest.fixture(scope="module")
def program():
    """The build id of `known`, and where its functions are when it is mapped at BASE."""
    symbols = re.findall(r"(?m)^(\w+) T (\w+)", run("nm", KNOWN).out)
    return (re.search(r"Build ID: (\w+)", run("readelf", "-n", KNOWN).out)[1],
            {name: BASE + int(address, 16) + 4 for address, name in symbols})


@pytest.fixture
def made():
    data = PerfData()
    data.event()
    data.comm(7, "task")
    return data


@pytest.fixture
def copy(tmp_path):
    return shutil.copy(KNOWN, tmp_path / "program")


def is_named(path, *words):
    return "task;main" in folded(path, *words)


@pytest.mark.parametrize("where", ["mapping", "header"])
def test_another_build_gives_no_names(made, program, copy, tmp_path, where):
    def recording(build_id):
        made.records[1:], made.build_ids = [], []
        made.mmap(7, copy, build_id=build_id if where == "mapping" else None,
                  inode=os.stat(copy).st_ino)
        if where == "header":
            made.build_id(copy, build_id)
        made.sample(1, 7, program[1]["main"])
        return made.write(tmp_path / "perf.data")

    assert is_named(recording(program[0]))
    other = recording("ab" * 20)
    cached = tmp_path / ".build-id/ab" / ("ab" * 19)
    cached.mkdir(parents=True)
    shutil.copy(KNOWN, cached / "elf")
    assert not is_named(other) and not is_named(other, "--sysroot", tmp_path)
    assert "is not the build that was recorded" in ktr("report", other, "--profile").err


def test_without_a_build_id_only_the_untouched_file_gives_names(made, program, copy, tmp_path):
    made.mmap(7, copy, inode=os.stat(copy).st_ino)
    made.sample(1, 7, program[1]["main"])
    path = made.write(tmp_path / "perf.data")
    assert is_named(path)
    os.utime(copy, (0, os.stat(path).st_mtime + 5))
    assert not is_named(path) and is_named(path, "--sysroot", tmp_path)
    os.replace(shutil.copy(KNOWN, tmp_path / "new"), copy)
    os.utime(copy, (0, 0))
    assert not is_named(path)


def test_a_program_that_was_replaced_meanwhile_is_named_only_afterwards(made, program, copy,
                                                                        tmp_path):
    made.build_id(copy, program[0])
    made.mmap(7, copy, inode=os.stat(copy).st_ino + 1)
    made.sample(1, 7, program[1]["main"], period=1)
    made.mmap(7, copy, ts=2, inode=os.stat(copy).st_ino)
    made.sample(3, 7, program[1]["main"], period=20)
    assert folded(made.write(tmp_path / "perf.data"))["task;main"] == 20


def test_a_child_has_its_parents_mappings_until_it_execs(made, program, tmp_path):
    made.mmap(7, KNOWN, build_id=program[0])
    made.fork(7, 8, ts=1)
    made.sample(2, 8, program[1]["main"], period=1)
    made.comm(8, "other", ts=3, is_exec=True)
    made.sample(4, 8, program[1]["main"], period=20)
    made.sample(5, 7, program[1]["main"], period=300)
    assert folded(made.write(tmp_path / "perf.data")) == \
        {"task;main": 300, "other;main": 1, f"other;[cut];{program[1]['main']:#x}": 20}


def test_more_binaries_than_descriptors(made, program, tmp_path):
    for number in range(260):
        os.symlink(KNOWN, tmp_path / str(number))
        made.mmap(7, tmp_path / str(number), ts=2 * number + 1, build_id=program[0])
        made.sample(2 * number + 2, 7, program[1]["main"], period=1)
    rows = tables(made.write(tmp_path / "perf.data"), "--profile")["profile"]
    assert [row["name"] for row in rows] == ["main"] * 260


def test_calls_from_the_branch_record(program, tmp_path):
    data, at = PerfData(), program[1]
    data.event(parts=USUAL | BRANCHES, branch_kinds=1 << 11)
    data.comm(7, "task")
    data.mmap(7, KNOWN, build_id=program[0])
    data.sample(1, 7, at["greet"], more=struct.pack("7Q", 2, at["add"], at["greet"], 0, at["main"],
                                                    at["add"], 0))
    assert folded(data.write(tmp_path / "perf.data")) == {"task;main;add;greet": 1000}


def test_cycles_of_two_kinds_of_core_are_one_profile(program, tmp_path):
    data = PerfData()
    for pmu in 4, 8:
        data.sample(pmu, 7, BASE, event=data.event(kind=0, config=pmu << 32), period=pmu)
    out = ktr("report", data.write(tmp_path / "perf.data"), "--profile", "--format", "json").out
    assert sum(row["self"] for row in json.loads(out)["tables"]["profile"]) == 12


def test_jit_code_is_named_by_its_map(made, tmp_path):
    made.mmap(7, "//anon")
    made.sample(1, 7, BASE + 5)
    (tmp_path / "perf-7.map").write_text(f"{BASE:x} 10 compiled\n")
    assert folded(made.write(tmp_path / "perf.data"), "--sysroot", tmp_path) == \
        {"task;compiled": 1000}


@pytest.mark.parametrize("slide, module_slide, module", [
    (0, 0, "read"), (0, 0x2000, "0xffffffffc0002010"), (0x200000, 0, "0xffffffffc0000010")])
def test_kernel_symbols_of_another_boot(made, tmp_path, slide, module_slide, module):
    cached = tmp_path / ".build-id/cd" / ("cd" * 19)
    cached.mkdir(parents=True)
    (cached / "kallsyms").write_text(
        f"{TEXT:x} T _text\n{TEXT + 0x100:x} T work\n{TEXT + 0x200:x} T _etext\n"
        "ffffffffc0000000 t read\t[some_fs]\nffffffffc0002000 t write\t[some_fs]\n")
    made.build_id("[kernel.kallsyms]", "cd" * 20)
    made.kernel_mmap("[kernel.kallsyms]_text", TEXT + slide, 0x200)
    made.kernel_mmap("/lib/modules/some-fs.ko.xz", 0xffffffffc0000000 + module_slide, 0x4000)
    made.sample(1, 7, 0xffffffffc0000010 + module_slide, TEXT + slide + 0x110)
    path = made.write(tmp_path / "perf.data")
    assert folded(path, "--sysroot", tmp_path) == {f"task;work;{module}": 1000}
    assert "the kernel is shown by addresses" in ktr("report", path, "--profile").err


def test_a_vmlinux_is_moved_to_where_the_kernel_was(made, program, tmp_path):
    code = int(re.search(r"LOAD +\w+ (\w+) .* R E", run("readelf", "-lW", KNOWN).out)[1], 16)
    made.build_id("[kernel.kallsyms]", program[0])
    made.kernel_mmap("[kernel.kallsyms]_text", TEXT + code, 0x4000)
    made.sample(1, 7, TEXT + program[1]["main"] - BASE)
    path = made.write(tmp_path / "perf.data")
    assert is_named(path, "--vmlinux", KNOWN)
    assert "not the kernel" in ktr("report", path, "--vmlinux", WORKLOADS / "planted", status=1).err


@pytest.mark.parametrize("packed", [False, True])
def test_records_are_put_in_order_at_scale(made, tmp_path, packed):
    """Each CPU's buffer is written when it suits, and the mappings show whether time was obeyed."""
    rng, queues, wanted = random.Random(1), [[] for _ in range(4)], Counter()
    for ts in range(1, 40000):
        made.records, cpu = [], rng.randrange(4)
        if ts % 100 == 1:
            made.mmap(7, "/nowhere/" + (name := f"name{ts}"), ts)
        else:
            made.sample(ts, 7, BASE, cpu=cpu, period=ts)
            wanted[f"task;{name}+0x0"] += ts
        queues[cpu] += made.records
    made.records = []
    made.comm(7, "task")
    while any(queues):
        queue, count = rng.choice(queues), rng.randrange(3000)
        made.records += queue[:count]
        del queue[:count]
    assert folded(made.write(tmp_path / "perf.data", packed)) == wanted


def test_a_compression_bomb_is_refused(made, tmp_path):
    made.records += [record(81, zstandard.compress(record(68, bytes(65520)) * 64))] * 100
    assert "limit of 128 MiB" in ktr("info", made.write(tmp_path / "bomb"), status=1).err


def test_threads_without_cpus_do_not_share_one(tmp_path):
    data = PerfData()
    data.event(config=9)
    data.records.append(record(73, struct.pack("QQ16xQ16x", 2, 7, 8)))
    for ts, pid, is_out in (10, 7, 0), (20, 8, 0), (40, 7, 1), (70, 8, 1), (80, 7, 0), (85, 7, 1):
        data.side(14, b"", ts, pid, cpu=2**32 - 1, misc=is_out << 13)
    rows = tables(data.write(tmp_path / "perf.data"), "--sched")["tasks"]
    assert {row["pid"]: row["run_ns"] for row in rows} == {7: 35, 8: 50}


def counted_thrice(path, configs, names):
    data = PerfData()
    data.comm(5, "a")
    for number, config in enumerate(configs, 1):
        data.event(*config)
        data.sample(100 + number, 5, 0x1000, event=number, period=10**number)
    return data.write(path, names=names)


def total(trace, *words):
    return sum(row.get("self", row.get("self_ns"))
               for row in tables(trace, "--profile", *words)["profile"])


def test_raw_counters_of_one_pmu_stay_apart(tmp_path):
    trace = counted_thrice(tmp_path / "raw.data", [(4, 0x3c), (4, 0xc0), (4, 0xc4)],
                           ["cpu/event=0x3c/", "cpu/event=0xc0/", "cpu/event=0xc4/"])
    assert (total(trace), total(trace, "--weight", "perf:cpu_event_0xc0_.period")) == (10, 100)


def test_counters_of_one_name_stay_apart(tmp_path):
    trace = counted_thrice(tmp_path / "twice.data", [(0, 0), (0, 1), (0, 1)],
                           ["cycles", "instructions", "instructions:u"])
    assert [total(trace, "--weight", f"perf:{name}.period")
            for name in ("instructions", "instructions_3")] == [100, 1000]


def test_inherited_mappings_count_towards_the_limit_at_scale(tmp_path):
    data = PerfData()
    data.event()
    for number in range(6000):
        data.mmap(5, "/nonexistent", start=BASE + 8192 * number, size=4096)
    for number in range(6000):
        data.fork(5, 10 + number, 100 + 2 * number)
        data.sample(101 + 2 * number, 10 + number, BASE)
    assert "more mappings than the limit" in \
        ktr("info", data.write(tmp_path / "forks.data", packed=True), status=1).err
