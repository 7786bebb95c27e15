"""trace.dat both ways, against trace-cmd, KernelShark, and files whose events are known."""
import lzma
import random
import re
import resource
import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from support import datfile, kernelshark, tracecmd
from support.datfile import DatFile, Ping, string
from support.tools import FIXTURES, KTR, events, info, ktr, listing, run

RECORDED = ["v6", "v7", "v6-instance", "v7-instance", "v7-only-instance", "v7-lost"]
GETPPID = "syscalls:sys_enter_getppid"
both_versions = pytest.mark.parametrize("version", [6, 7])


@pytest.fixture
def recorded(tmp_path):
    def unpack(name):
        path = tmp_path / f"{name}.dat"
        path.write_bytes(lzma.decompress((FIXTURES / f"dat/{name}.dat.xz").read_bytes()))
        return path
    return unpack


def export(trace, *words, version=7, **options):
    out = trace.with_name(f"{trace.stem}-export{version}.dat")
    ktr("export", trace, "-o", out, "--file-version", version, *words, **options)
    return out


def some_pings(count=1500, cpus=(0, 1, 3)):
    """Short and long events, with small gaps and gaps that need a time extend."""
    chance, ts, pings = random.Random(1), 10**12, []
    for _ in range(count):
        ts += 2**28 if chance.random() < 0.02 else chance.randrange(1000, 9000)
        word = "w" * chance.choice([1, 7, 95, 99, 103, 200])
        pings.append(Ping(ts, chance.choice(cpus), chance.randrange(70000, 70004),
                          chance.randrange(-2**31, 2**31), word))
    return pings


def pings_in(trace, **options):
    return [Ping(line["ts_ns"], line["cpu"], line["pid"], **line["fields"])
            for line in events(trace, **options)]


# Files that trace-cmd recorded


@pytest.mark.parametrize("name", RECORDED)
def test_reads_what_trace_cmd_reads(recorded, name):
    trace = recorded(name)
    tracecmd.assert_agrees(trace, events(trace))
    about = info(trace)
    assert about["complete"] and about["cpus"] == 2
    # The shell that ran the workload asked for its parent too.
    assert about["event_counts"][GETPPID] + about["lost"] == (10000 if "lost" in name else 601)


def test_tells_the_machine_and_the_clock(recorded):
    about = info(recorded("v7"))
    assert (about["kernel"][:5], about["arch"], about["clock"]) == ("6.12.", "x86_64", "mono")
    assert info(recorded("v6"))["clock"] == "local"
    assert info(recorded("v7-only-instance"))["clock"] == "boot"


@both_versions
@pytest.mark.parametrize("name", RECORDED)
def test_dat_to_ktr_to_dat_changes_no_event(recorded, tmp_path, name, version):
    trace = recorded(name)
    ktr("export", trace, "-o", tmp_path / "middle.ktr")
    again = export(tmp_path / "middle.ktr", version=version)
    assert listing(again) == listing(tmp_path / "middle.ktr") == listing(trace)
    assert info(again)["lost"] == info(trace)["lost"]
    assert tracecmd.losses(again) == tracecmd.losses(trace)
    for raw in (True, False):
        assert [replace(event, comm="") for event in tracecmd.events(again, raw)] == \
            [replace(event, comm="") for event in tracecmd.events(trace, raw)]


@both_versions
@pytest.mark.parametrize("name", ["v7", "v7-instance", "v7-lost"])
def test_kernelshark_loads_an_export(recorded, name, version):
    trace = recorded(name)
    loaded = kernelshark.events(export(trace, version=version))
    # It files a switch under either task, depending on its plugins.
    assert [event[:2] for event in loaded] == \
        sorted((line["ts_ns"], line["cpu"]) for line in events(trace))


@both_versions
def test_trace_cmd_converts_an_export_without_a_word(recorded, tmp_path, version):
    out = export(recorded("v7"), version=version)
    assert run("trace-cmd", "report", "-V", "-i", out).err.count("option") == 0
    assert run("trace-cmd", "dump", "--validate", "-i", out).err == ""
    run("trace-cmd", "convert", "--file-version", 13 - version, "-i", out, "-o", tmp_path / "c.dat")
    assert events(tmp_path / "c.dat") == events(out)


def test_exports_a_window(recorded):
    trace = recorded("v6")
    everything = events(trace)
    start, end = everything[100]["ts_ns"], everything[400]["ts_ns"]
    out = export(trace, "--from", f"{start // 10**9}.{start % 10**9:09}",
                 "--to", f"{end // 10**9}.{end % 10**9:09}")
    tracecmd.assert_agrees(out, [line for line in everything if start <= line["ts_ns"] <= end])


def test_exports_a_task(recorded):
    trace = recorded("v6")
    pid = events(trace, "-e", GETPPID)[-1]["pid"]
    out = export(trace, "--pid", pid)
    tracecmd.assert_agrees(out, events(trace, "--pid", pid))
    calls = [event for event in tracecmd.events(out) if event.name == "sys_enter_getppid"]
    assert Counter(event.pid for event in calls) == {pid: 300}


@both_versions
def test_exports_nothing_as_a_valid_file(recorded, version):
    out = export(recorded("v6"), "--pid", 999999, version=version)
    assert tracecmd.events(out) == [] and info(out)["events"] == 0


@both_versions
def test_travels_through_pipes(recorded, version):
    trace = recorded("v7-instance")
    piped = subprocess.run([KTR, "export", trace, "-o", "-", "--format", "dat", "--file-version",
                            str(version)], capture_output=True, check=True).stdout
    assert events("-", stdin=piped) == events(trace)


# Files from other machines, which trace-cmd confirms


@pytest.mark.parametrize("order, long, page_size", [
    ("little", 4, 4096), ("big", 4, 4096), ("big", 8, 65536), ("little", 8, 16384)])
@pytest.mark.parametrize("version, codec", [(6, "none"), (7, "none"), (7, "zstd"), (7, "zlib")])
def test_any_machine(tmp_path, version, codec, order, long, page_size):
    pings = some_pings()
    marked = [replace(ping, lost=41) if i == 700 else ping for i, ping in enumerate(pings)]
    trace = DatFile(marked, version, codec, order, long, page_size).write(tmp_path / "t.dat")
    assert pings_in(trace) == pings
    assert info(trace)["lost"] == 41
    lines = events(trace)
    assert {line["comm"] for line in lines} == {f"task{ping.pid}" for ping in pings}
    # Debian's trace-cmd is built without zlib.
    for confirmed in [export(trace, version=version)] + [trace] * (codec != "zlib"):
        tracecmd.assert_agrees(confirmed, lines)
        assert tracecmd.losses(confirmed) == [(pings[700].cpu, 41)]


@both_versions
@pytest.mark.parametrize("clock, printed", [
    *((clock, "1234.567890123") for clock in
      ("local", "global", "perf", "mono", "mono_raw", "boot", "tai")),
    *((clock, "1234567890123") for clock in ("counter", "x86-tsc", "uptime"))])
def test_trace_cmd_prints_seconds_or_ticks_as_the_clock_has_them(tmp_path, version, clock, printed):
    trace = DatFile([Ping(1234567890123, 0, 1, 0, "")], clock=clock).write(tmp_path / "t.dat")
    out = export(trace, version=version)
    assert re.search(r"\] *([\d.]+): ping", tracecmd.report(out))[1] == printed
    assert info(out)["clock"] == clock


def test_the_clock_of_an_old_file_follows_its_offsets(tmp_path):
    trace = DatFile([Ping(5, 0, 1, 0, "")], version=6, clock="x86-tsc", has_bare_clock_option=True)
    assert info(trace.write(tmp_path / "t.dat"))["clock"] == "x86-tsc"


def time_shift(flags, *syncs):
    """The same (time, offset, scale, fraction bits) for each of two CPUs."""
    def column(index):
        return b"".join(DatFile([]).int(sync[index], 8) for sync in syncs)
    cpu = len(syncs).to_bytes(4, "little") + column(0) + column(1) + column(2)
    return (datfile.TIME_SHIFT,
            bytes(8) + bytes([flags, 0, 0, 0, 2, 0, 0, 0]) + cpu * 2 + column(3) * 2)


@both_versions
@pytest.mark.parametrize("options, expected", [
    ([(datfile.OFFSET, string("-500"))], [999_500, 2_999_500]),
    ([(datfile.DATE, string("0x5f5e1000000")), (datfile.OFFSET, string("7"))],
     [6_553_600_001_000_007, 6_553_600_003_000_007]),
    ([(datfile.TSC2NSEC, bytes([3, 0, 0, 0, 1, 0, 0, 0]) + bytes(8)),
      (datfile.OFFSET, string("7"))], [1_500_007, 4_500_007]),
    ([time_shift(0, (0, -40, 1, 0))], [999_960, 2_999_960]),
    ([time_shift(0, (0, 10, 1, 0), (2_000_000, 30, 3, 1), (4_000_000, 90, 1, 0))],
     [1_000_010, 4_500_030]),
    ([time_shift(1, (0, 10, 1, 0), (2_000_000, 30, 1, 0), (4_000_000, 90, 1, 0))],
     [1_000_020, 3_000_060]),
], ids=["offset", "date", "tsc2nsec", "one-sync", "steps", "interpolated"])
def test_time_options(tmp_path, version, options, expected):
    pings = [Ping(1_000_000, 0, 1, 0, "a"), Ping(3_000_000, 1, 1, 0, "b")]
    trace = DatFile(pings, version, options=options).write(tmp_path / "t.dat")
    assert [ping.ts for ping in pings_in(trace)] == expected
    assert [event.ts for event in tracecmd.events(trace)] == expected
    assert [event.ts for event in tracecmd.events(export(trace))] == expected


@both_versions
def test_counts_losses_that_only_the_statistics_know(tmp_path, version):
    stats = string("CPU: 1\nentries: 0\noverrun: 0\ncommit overrun: 2\ndropped events: 30\n")
    trace = DatFile(some_pings(20), version, options=[(datfile.CPUSTAT, stats)])
    trace = trace.write(tmp_path / "t.dat")
    assert info(trace)["lost"] == info(export(trace, version=version))["lost"] == 32


@both_versions
@pytest.mark.parametrize("option", [
    (999, b"anything"), (datfile.CPUCOUNT, b"1203 1200\n1204 1200\n"), (datfile.DATE, b"soon"),
    (datfile.TSC2NSEC, b"\1"), (datfile.TIME_SHIFT, b"\xff" * 40), (datfile.UNAME, b"")])
def test_skips_an_unknown_or_misused_option(tmp_path, version, option):
    pings = some_pings(20)
    trace = DatFile(pings, version, options=[option]).write(tmp_path / "t.dat")
    assert pings_in(trace) == pings
    result = ktr("info", trace)
    assert f"option {option[0]}" in result.out + result.err


def test_a_bad_format_affects_no_other(tmp_path):
    pings = some_pings(20)
    trace = DatFile(pings, formats=["name: broken\nID: many\n", ""]).write(tmp_path / "t.dat")
    assert pings_in(trace) == pings


# Refusals and damage


@pytest.mark.parametrize("made, old, new, message", [
    (dict(version=6), b"flyrecord\0", b"latency  \0", "latency tracer"),
    (dict(version=6), b"tracing6", b"tracing8", "version 8"),
    (dict(codec="zstd"), b"zstd", b"lzma", "'lzma'")])
def test_says_what_it_cannot_read(tmp_path, made, old, new, message):
    (tmp_path / "t.dat").write_bytes(DatFile(some_pings(20), **made).bytes().replace(old, new, 1))
    assert message in ktr("report", tmp_path / "t.dat", status=1).err


def test_a_loop_of_options_is_read_once(tmp_path):
    pings = some_pings(20)
    data = bytearray(DatFile(pings, options=[(datfile.OFFSET, string("5"))]).bytes())
    last_link = data.rindex(b"\0\0\x08\0\0\0" + bytes(8)) + 6
    data[last_link:last_link + 8] = data[25:33]
    (tmp_path / "t.dat").write_bytes(data)
    assert pings_in(tmp_path / "t.dat", status=3) == [replace(p, ts=p.ts + 5) for p in pings]


@pytest.mark.parametrize("codec", ["zstd", "zlib"])
@pytest.mark.parametrize("spot", [1, 5, 7, 60], ids=["packed size", "size", "huge size", "data"])
def test_a_damaged_chunk_costs_that_chunk_alone(tmp_path, codec, spot):
    pings = some_pings(cpus=[0])
    made = DatFile(pings, codec=codec, pages_a_chunk=1)
    data, page = bytearray(made.bytes()), made.pages(0)[3]
    data[data.index(made.packed(page)) + spot] ^= 0x40
    (tmp_path / "t.dat").write_bytes(data)
    start, end = (int.from_bytes(made.pages(0)[i][:8], "little") for i in (3, 4))
    assert pings_in(tmp_path / "t.dat", status=3) == [p for p in pings if not start <= p.ts < end]
    # An export keeps the hole, so that no other tool pairs events across it.
    assert tracecmd.losses(export(tmp_path / "t.dat", status=3)) == [(0, None)]


@pytest.mark.parametrize("version, codec", [(6, "none"), (7, "none"), (7, "zstd"), (7, "zlib")])
def test_a_cut_file_gives_what_comes_before_the_cut(tmp_path, version, codec):
    pings = some_pings()
    stats = [(datfile.CPUSTAT, string(f"CPU: {cpu}\nread events: {int(cpu != 2)}\n"))
             for cpu in range(4)]
    made = DatFile(pings, version, codec, options=stats)
    data, last = made.bytes(), made.lane(3)
    (tmp_path / "t.dat").write_bytes(data[:data.index(last) + len(last) * 2 // 3])
    found = pings_in(tmp_path / "t.dat", status=3)
    assert [ping for ping in found if ping.cpu < 3] == [ping for ping in pings if ping.cpu < 3]
    kept, whole = ([ping for ping in some if ping.cpu == 3] for some in (found, pings))
    assert len(whole) / 2 < len(kept) < len(whole) and kept == whole[:len(kept)]
    assert "cut" in ktr("report", tmp_path / "t.dat", status=3).err


@pytest.mark.parametrize("version, codec", [(6, "none"), (7, "none"), (7, "zstd")])
def test_cpus_that_a_cut_took_whole_are_marked(tmp_path, version, codec):
    made = DatFile(some_pings(cpus=range(3)), version, codec)
    data = made.bytes()
    (tmp_path / "t.dat").write_bytes(data[:data.index(made.lane(1)) + 500])
    assert {line["cpu"] for line in listing(tmp_path / "t.dat", status=3)
            if "event" not in line} == {1, 2}


@pytest.mark.parametrize("name", ["v7", "v7-instance"])
def test_recovers_a_recording_that_lacks_its_table_of_cpus(recorded, name):
    trace = recorded(name)
    whole = [(line["ts_ns"], line["cpu"]) for line in events(trace)]
    sections = run("trace-cmd", "dump", "--options", "-i", trace).out
    last_options = max(map(int, re.findall(r"\[Section 0 @ (\d+)", sections)))
    trace.write_bytes(trace.read_bytes()[:last_options])
    assert [(line["ts_ns"], line["cpu"]) for line in events(trace, status=3)] == whole


def test_claimed_sizes_take_no_memory(tmp_path):
    made = DatFile(some_pings(cpus=[0]), codec="zstd")
    data = bytearray(made.bytes())
    first_chunk = data.index(made.lane(0)) + 4
    data[first_chunk + 4:first_chunk + 8] = (2**32 - 4096).to_bytes(4, "little")
    (tmp_path / "t.dat").write_bytes(data)

    def limit_memory():
        if b"__asan_init" not in KTR.read_bytes():
            resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
    result = ktr("info", tmp_path / "t.dat", status=3, preexec_fn=limit_memory)
    assert "limit of 256 MiB" in result.out + result.err
