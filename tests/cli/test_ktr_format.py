"""The .ktr format against its specification, its rules for growth, damage, and the limits."""
import gzip
import lzma
import random
import re
import resource
import struct
import subprocess

import pytest
import zstandard

from support import ktr_reader
from support.ktr_reader import Block, blocks_of, counted, file_of, frame, varint
from support.tools import FIXTURES, KTR, events, info, ktr, run

IS_SANITIZED = b"__asan_init" in KTR.read_bytes()
LINE = "a-1 [000] 1.000000: "


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ktr")
    for name in "text/events.dat", "text/graph.dat", "text/stacks.txt", "dat/v7-lost.dat":
        packed = FIXTURES / f"{name}.xz"
        ktr("export", "-", "-o", folder / f"{packed.name.split('.')[0]}.ktr",
            stdin=lzma.decompress(packed.read_bytes()))
    lines = "".join(f"a-{n % 9} [00{n % 5}] 1.{n * 37:06}: kind{n % 3}: n={n * n}\n"
                    for n in range(300))
    ktr("export", "-", "-o", folder / "small.ktr", stdin=lines.encode())
    lines = "".join(f"{LINE}kind{n % 300}: n={n}\n" for n in range(900))
    ktr("export", "-", "-o", folder / "wide.ktr", stdin=lines.encode())
    return folder


def check_against_the_specification(path):
    trace = ktr_reader.read(path.read_bytes())
    records = [record for record in trace.records if record.kind < ktr_reader.LOSS]
    listed = events(path)
    assert len(records) == len(listed) > 100
    for record, line in zip(records, listed):
        numbers = trace.numbers(record)
        assert (record.ts, record.cpu, trace.formats[record.kind][0], numbers["common_pid"]) == \
            (line["ts_ns"], line["cpu"], line["event"], line["pid"])
        for key, value in line["fields"].items():
            assert not isinstance(value, int) or numbers[key] == value
    return len(trace.records) - len(records)


@pytest.mark.parametrize("name", ["events", "graph", "stacks", "v7-lost", "wide"])
def test_a_reader_written_from_the_specification_agrees(recordings, name):
    holes = check_against_the_specification(recordings / f"{name}.ktr")
    assert bool(holes) == (name == "v7-lost")


@pytest.mark.parametrize("name", ["graph", "sched", "stacks"])
def test_a_recording_of_the_first_release_opens_whole(tmp_path, name):
    old, new = FIXTURES / f"ktr/{name}.ktr", tmp_path / "new.ktr"
    assert old.read_bytes().startswith(file_of([], version=1))
    assert info(old)["complete"] and not check_against_the_specification(old)
    ktr("export", old, "-o", new)
    assert new.read_bytes().startswith(file_of([], version=2))
    assert ktr_reader.read(new.read_bytes()).records == ktr_reader.read(old.read_bytes()).records


def test_a_digest_copies_the_rare_events_and_the_news():
    lines = [f"a-1 [000] 1.{n:06}: " + (f"rare: n={n}" if n % 1000 == 500 else
             f"sched_waking: comm=t{n // 1500} pid=2 prio=120 target_cpu=000") for n in range(3000)]
    data = subprocess.run([KTR, "export", "-", "-o", "-", "--format", "ktr"], check=True,
                          input="\n".join([*lines, ""]).encode(), capture_output=True).stdout
    block, = (block for block in blocks_of(data) if block.type == ktr_reader.DATA)
    records = ktr_reader.records_of(block)
    assert ktr_reader.digest_of(block) == [records[n] for n in (0, 500, 1500, 1501, 2500)]


def outcome(data, tmp_path, from_pipe):
    (tmp_path / "copy.ktr").write_bytes(data)
    return ktr("report", "-" if from_pipe else tmp_path / "copy.ktr", status=None,
               stdin=data if from_pipe else b"")


def true_events(result):
    return [line for line in result.out.splitlines() if ": kind" in line]


@pytest.mark.parametrize("from_pipe", [False, True])
def test_damage_is_never_silent(recordings, tmp_path, from_pipe):
    data = (recordings / "small.ktr").read_bytes()
    whole = outcome(data, tmp_path, from_pipe)
    chance, statuses = random.Random(1), set()
    for _ in range(200):
        copy = bytearray(data)
        copy[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        result = outcome(copy, tmp_path, from_pipe)
        statuses.add(result.status)
        assert result.out == whole.out if result.status == 0 else result.err
        assert {line.split(": ", 1)[1] for line in true_events(result)} <= \
            {line.split(": ", 1)[1] for line in true_events(whole)}
    assert 3 in statuses and statuses <= {0, 1, 3}


@pytest.mark.parametrize("from_pipe", [False, True])
def test_a_cut_file_gives_every_intact_block(recordings, tmp_path, from_pipe):
    data = (recordings / "small.ktr").read_bytes()
    blocks = blocks_of(data)
    sizes = random.Random(2).sample(range(len(data)), 80)
    for size in sizes + [block.end - short for block in blocks[:-1] for short in (0, 1)]:
        result = outcome(data[:size], tmp_path, from_pipe)
        assert result.status == (1 if size < blocks[0].end else 3)
        assert len(true_events(result)) == sum(
            len(ktr_reader.records_of(block)) for block in blocks
            if block.type == ktr_reader.DATA and block.end <= size)


def with_block(data, added, indexed):
    """The file with one more block after its first, and a new index or none."""
    blocks = [block for block in blocks_of(data) if block.type < ktr_reader.INDEX]
    return ktr_reader.finished([blocks[0], added, *blocks[1:]], indexed)


WAYS = pytest.mark.parametrize("indexed, from_pipe", [(True, False), (False, False), (True, True)])


@WAYS
@pytest.mark.parametrize("added", [
    Block(99, 7, b"from the future"), Block(ktr_reader.META, 1, frame(b"\x63\x03new"))])
def test_what_is_unknown_is_skipped(recordings, tmp_path, added, indexed, from_pipe):
    data = (recordings / "small.ktr").read_bytes()
    result = outcome(with_block(data, added, indexed), tmp_path, from_pipe)
    assert (result.status, result.err) == (0, "")
    assert result.out == outcome(data, tmp_path, from_pipe).out


@pytest.mark.parametrize("buffer, warning", [
    ("", "42 events were lost"), ("stacks", "42 stacks or samples were lost")])
def test_a_warning_says_which_kind_was_lost(buffer, warning):
    trace = FIXTURES / "ktr/stacks.ktr"
    number = [each["name"] for each in info(trace)["buffers"]].index(buffer)
    counters = varint(5) + counted(b"".join(map(varint, [number, 7, 0, 42])))
    data = with_block(trace.read_bytes(), Block(ktr_reader.META, 1, frame(counters)), False)
    done = ktr("export", "-", "-o", "/dev/null", "--strict", stdin=data, status=3)
    assert warning in done.err and done.err.count("lost") == 1


def test_progress_is_drawn_only_when_it_changes(tmp_path):
    """The padding makes the file large enough, and leaves all its batches at the same percent."""
    data = (FIXTURES / "ktr/stacks.ktr").read_bytes()
    (tmp_path / "large").write_bytes(with_block(data, Block(99, 0, bytes(17 << 20)), False))
    shown = run("script", "-qec", f"{KTR} report large --sched >/dev/null", "/dev/null",
                cwd=tmp_path, env={"TERM": "xterm"}).out
    percents = re.findall(r"reading: (\d+)%", shown)
    assert percents and all(a != b for a, b in zip(percents, percents[1:]))


def data_block(cpu, frames=b"", **header):
    summary = b"".join(map(varint, [0, cpu, 0, 5, 0, 0, 0, 0, 0, 0])) + counted(b"")
    return Block(ktr_reader.DATA, body=counted(summary) + frames, **{"codec": 2, **header})


@WAYS
@pytest.mark.parametrize("added", [Block(99, 0, b"", needs_version=7),
                                   data_block(9, codec=9, needs_version=7)])
def test_an_essential_block_names_its_version(recordings, tmp_path, added, indexed, from_pipe):
    data = with_block((recordings / "small.ktr").read_bytes(), added, indexed)
    result = outcome(data, tmp_path, from_pipe)
    assert result.status == 1 and "format version 7" in result.err


@pytest.mark.parametrize("modes, references, status", [
    ([8, 8], [0, 0, 1, 2, 2, 2, 2, 1], 0), ([8, 8], [0, 0, 1, 2, 3, 2, 2, 1], 3),
    ([8, 8], [0, 0, 0, 2, 2, 2, 2, 1], 3), ([8, 8], [0, 1, 1, 1, 1, 1, 1, 1], 3),
    ([8, 9], [0, 0, 1, 2, 2, 2, 2, 1], 3), ([8, 1], [0, 0, 1, 2, 2, 2, 2, 1], 3)])
def test_a_table_that_refers_outside_its_list_is_damage(recordings, modes, references, status):
    data = (recordings / "small.ktr").read_bytes()
    kind = min(ktr_reader.read(data).formats)
    summary = b"".join(map(varint, [0, 9, 0, 5, 8, 0, 0, 0, 0, 0])) + counted(varint(kind) + b"\10")
    layout = b"".join(map(varint, [1, kind, 8, 8, 0])) + bytes(8)
    table = bytes(modes) + struct.pack("<H4I", 2, kind, 71, kind, 72) + bytes(references)
    block = Block(ktr_reader.DATA, 2, counted(summary) + frame(layout) + frame(table))
    listed = events("-", "--cpu", 9, stdin=with_block(data, block, True), status=status)
    assert [line["pid"] for line in listed] == ([] if status else [71, 72, 71, 72, 72, 72, 72, 71])


def test_a_later_file_version_is_named(recordings):
    data = file_of(blocks_of((recordings / "small.ktr").read_bytes()), version=3)
    assert "format version 3" in ktr("report", "-", stdin=data, status=1).err


def oversized_block():
    return file_of([]) + ktr_reader.sealed(
        ktr_reader.SYNC + struct.pack("<BBHQQI", ktr_reader.META, 1, 0, 0, 0, 0xffffffff))


PAST_LIMITS = {
    "text CPU": (lambda: b"a-1 [8192] 1.0: e: x\n", "limit of 8192 CPUs"),
    "lost CPU": (lambda: b"CPU:99999999999 [LOST 1 EVENTS]\n", "limit of 8192 CPUs"),
    "instances": (lambda: "".join(f"i{n}:{' ' * 16}{LINE}e: x\n" for n in range(256)).encode(),
                  "limit of 256"),
    "kinds": (lambda: "".join(f"{LINE}e{n}: x\n" for n in range(16385)).encode(), "limit of 16384"),
    "line": (lambda: LINE.encode() + b"x" * (9 << 20), "limit of 1"),
    "stack": (lambda: f"{LINE}<stack trace>\n".encode() + b" => f\n" * 1025,
              "limit of 1024 frames"),
    "nesting": (lambda: b" 0)   1.0 us |  " + b"  " * 1024 + b"f();\n", "limit of 1024"),
    "unpacked": (lambda: zstandard.compress(b"\n" * (1 << 20)) * 4096, "decompressed size"),
    "window": (lambda: b"\x28\xb5\x2f\xfd\x00\xa0" + bytes(9), "limit of 128 MiB"),
    "wrappers": (lambda: gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"x")))),
                 "limit of 3"),
    "block CPU": (lambda: file_of([data_block(8192)]), "limits of 8192 CPUs"),
    "block": (oversized_block, "limit of 64"),
    "unpacked block": (lambda: file_of([Block(ktr_reader.META, 1, varint(1 << 40) + b"\0")]),
                       "limit of 64"),
}


def in_little_memory():
    """ulimit -v, which the sanitizer's reserved addresses rule out."""
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (128 << 20, 128 << 20))


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_a_limit_is_named(tmp_path, name):
    make, message = PAST_LIMITS[name]
    (tmp_path / "trace").write_bytes(make())
    assert message in ktr("info", tmp_path / "trace", status=1, preexec_fn=in_little_memory).err


def test_just_within_the_limits():
    trace = ("a-1 [8191] 1.0: <stack trace>\n" + " => f\n" * 1024
             + LINE + "e: " + "x" * ((1 << 20) - 99) + "\n")
    result = ktr("report", "-", stdin=trace.encode(), preexec_fn=in_little_memory)
    assert result.out.count("=> f") == 1024 and "shortened to the limit of 16" in result.err


def test_text_of_any_length_needs_little_memory(tmp_path):
    with open(tmp_path / "trace", "w") as trace:
        trace.writelines(f"a-1 [00{n % 2}] {n}.0: e: {'x' * 1000}\n" for n in range(150000))
        trace.write("CPU:2 [LOST 1 EVENTS]\n")
    subprocess.run([KTR, "report", trace.name], stdout=subprocess.DEVNULL, check=True,
                   preexec_fn=in_little_memory)
