"""Skipping, pipes and copies of a part give what reading the whole file gives, losses included."""
import struct

import pytest

from support import ktr_reader
from support.datfile import CPUSTAT, DatFile, Ping, string
from support.ktr_reader import Block, counted, frame, varint
from support.story import SLEEPING, START
from support.tools import FIXTURES, events, info, ktr, listing, tables
from support.why import why

MARK, NOISE, WAKING = 1, 2, 3
COMMON = "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
NAMING = ("\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"
          "\tfield:pid_t pid;\toffset:24;\tsize:4;\tsigned:1;\n")


def entry(tag, *parts):
    return varint(tag) + counted(b"".join(
        string(part) if isinstance(part, str) else varint(part) for part in parts))


def meta(*entries):
    return Block(ktr_reader.META, 1, frame(b"".join(entries)))


def head(coverage=1):
    formats = [("test", "mark", MARK, ""), ("test", "noise", NOISE, ""),
               ("sched", "sched_waking", WAKING, NAMING)]
    return meta(entry(1, 0, 8), entry(3, 0, "", "mono", "", 4096, 0, coverage, 0, 0, 0, 0),
                entry(6, 7, 7, "old"),
                *(entry(4, system, f"name: {name}\nID: {id}\nformat:\n{COMMON}{fields}")
                  for system, name, id, fields in formats))


def data(cpu, ordinal, ts, kind, tail=b"", news=0):
    """A block of one record: an event of pid 7, or a loss of 5."""
    is_event = kind < ktr_reader.LOSS
    payload = struct.pack("<HHi", kind, 0, 7) + tail if is_event else struct.pack("<Q", 5)
    summary = [0, cpu, ordinal, ts, *([1, 0, 0, 0, 0, 0] if is_event else
                                      [0, 2**64 - ts, 0, 5, 0, 1])]
    return Block(ktr_reader.DATA, 2, counted(
        b"".join(map(varint, summary)) + counted(varint(kind) + varint(1)) + varint(news))
        + frame(b"".join(map(varint, [1, kind, len(payload), 1, 0, 0]))) + frame(payload))


def watermark(ts):
    return Block(ktr_reader.WATERMARK, 0, struct.pack("<Q", ts))


def whole(*blocks):
    return ktr_reader.finished([head(), *blocks])


def damaged(trace, number):
    """With a flipped bit in the last byte of that data block."""
    block = [each for each in ktr_reader.blocks_of(trace) if each.type == ktr_reader.DATA][number]
    return trace[:block.end - 1] + bytes([trace[block.end - 1] ^ 1]) + trace[block.end:]


def brief(lines):
    return [(line["ts_ns"], line.get("event", "hole")) for line in lines]


def paired(trace, **options):
    row, = tables(trace, "--hist", "mark..noise", status=3, **options)["spans"]
    return row["count"], row["total_ns"]


@pytest.fixture
def saved(tmp_path):
    def save(trace):
        (tmp_path / "trace").write_bytes(trace)
        return tmp_path / "trace"

    return save


@pytest.mark.parametrize("is_damage", [False, True])
def test_a_hole_ends_with_an_event_that_is_not_asked_for(saved, is_damage):
    trace = whole(data(0, 0, 10, MARK), data(0, 1, 10, NOISE if is_damage else ktr_reader.LOSS),
                  data(0, 2, 20, NOISE), data(0, 3, 90, MARK))
    path, status = saved(damaged(trace, 1) if is_damage else trace), 3 * is_damage
    assert brief(listing(path, "-e", "mark", status=status)) == \
        [(10, "test:mark"), (20, "hole"), (90, "test:mark")]
    assert brief(listing(path, "-e", "mark", "--from", "30ns", status=None)) == [(90, "test:mark")]


def test_a_last_hole_lasts_to_the_last_event(saved):
    path = saved(whole(data(0, 0, 10, MARK), data(0, 1, 10, ktr_reader.LOSS),
                       data(1, 0, 50, NOISE)))
    assert brief(listing(path, "-e", "mark", "--from", "30ns")) == [(50, "hole")]


def test_a_rename_in_a_damaged_block_shows_when_it_is_repeated(saved):
    name = struct.pack("<16si", b"new", 7)
    renames = Block(ktr_reader.RENAMES, 1, frame(varint(4)))
    trace = whole(data(0, 0, 10, WAKING, name, news=2), data(0, 1, 15, NOISE),
                  data(0, 2, 20, WAKING, name), data(0, 3, 30, MARK), renames)
    assert events(saved(trace), "-e", "mark")[0]["comm"] == "new"
    assert events(saved(damaged(trace, 0)), "-e", "mark", status=3)[0]["comm"] == "new"


def test_a_pipe_pairs_nothing_across_damage_that_shows_late(saved):
    """CPU 1 lacks the block at 20, and has no other until two watermarks later."""
    trace = damaged(whole(data(1, 0, 5, NOISE), watermark(10), data(1, 1, 20, MARK),
                          data(0, 0, 30, MARK), data(0, 1, 35, NOISE), watermark(40),
                          data(0, 2, 45, MARK), data(0, 3, 47, NOISE), watermark(50),
                          data(1, 2, 60, MARK), data(0, 4, 70, MARK), data(0, 5, 78, NOISE),
                          data(0, 6, 80, MARK)), 1)
    for path, stdin in (saved(trace), b""), ("-", trace):
        assert paired(path, stdin=stdin) == (1, 8)


def test_a_cpu_that_lost_its_only_block_has_a_hole(saved):
    trace = whole(meta(entry(2, "cpus", "2")), data(0, 0, 1, MARK), data(0, 1, 4, NOISE),
                  watermark(10), data(0, 2, 30, MARK), data(0, 3, 50, NOISE), data(1, 0, 40, NOISE))
    cut = trace[:ktr_reader.blocks_of(trace)[-3].offset]
    assert paired(saved(cut)) == paired("-", stdin=damaged(trace, 4)) == (1, 3)


def test_an_idle_cpu_has_no_hole_once_another_accounts_for_the_damage():
    trace = whole(meta(entry(2, "cpus", "3")), data(1, 0, 1, NOISE), data(0, 0, 5, NOISE),
                  data(0, 1, 10, NOISE), data(0, 2, 30, MARK), data(0, 3, 50, NOISE))
    assert paired("-", stdin=damaged(trace, 1)) == (1, 20)


def test_a_copy_that_is_cut_after_its_data_keeps_its_pairs(saved, tmp_path):
    trace = whole(meta(entry(2, "cpus", "2")), data(0, 0, 1, MARK), data(0, 1, 4, NOISE),
                  data(0, 2, 9, NOISE))
    ktr("export", saved(trace), "-o", tmp_path / "copy.ktr")
    assert paired(saved((tmp_path / "copy.ktr").read_bytes()[:-1])) == (1, 3)


@pytest.mark.parametrize("name", ["copy.ktr", "copy.dat"])
def test_a_copy_of_a_damaged_file_does_not_pass_for_whole(saved, tmp_path, name):
    trace = whole(*(data(0, n, 10 + n, MARK) for n in range(3)))
    ktr("export", saved(damaged(trace, 1)), "-o", tmp_path / name, status=3)
    facts = info(tmp_path / name)
    assert (facts["events"], facts["lost"], facts["lost_is_exact"]) == (2, 1, False)
    ktr("report", tmp_path / name, "--strict", status=3)


def test_choices_of_a_later_release_claim_nothing(saved):
    probe = entry(7, MARK, 1, 9, 0, 0x1000, 3, "function", "", "", 0)
    facts = info(saved(ktr_reader.finished([head(coverage=9), meta(probe), data(0, 0, 10, MARK)])))
    assert (facts["complete"], facts["missed_probes"]) == (True, 3)
    assert facts["buffers"][0]["covers"] is None


@pytest.mark.parametrize("name", ["part.ktr", "part.dat"])
@pytest.mark.parametrize("select, lost", [
    (["--cpu", 0], 30 + 4), (["--cpu", 1], 500), (["--from", "+1ns"], 4 + 500)])
def test_a_part_keeps_the_losses_that_nothing_marks(tmp_path, name, select, lost):
    stats = ["CPU: 0\noverrun: 30\ndropped events: 4\n", "CPU: 1\ndropped events: 500\n"]
    path = DatFile([Ping(100 + n, n % 2, 1, n, "x") for n in range(9)],
                   options=[(CPUSTAT, string(text)) for text in stats]).write(tmp_path / "a.dat")
    ktr("export", path, *select, "-o", tmp_path / name)
    assert info(tmp_path / name)["lost"] == lost


def test_a_window_with_mappings_starts_where_it_was_asked_to(tmp_path):
    trace, part = FIXTURES / "ktr/stacks.ktr", tmp_path / "part.ktr"
    start = events(trace, "-e", "ktr:stack")[100]["ts_ns"]
    ktr("export", trace, "--from", f"{start}ns", "-o", part)
    assert info(part)["start_ns"] == start
    before, after = ([(e["pid"], e["fields"]) for e in events(path, "-e", "ktr:mmap,ktr:fork")]
                     for path in (trace, part))
    assert before and after == before


def test_a_large_copy_reads_the_same_from_a_pipe(saved, tmp_path):
    """It has several watermarks, and the file's table has the name that the task took last."""
    lines = ["old-7 [000] 1.000000: sched_waking: comm=old pid=7 prio=120 target_cpu=000\n",
             *(f"old-7 [000] 2.{n:06}: mark: {'x' * 1000}\n" for n in range(3000)),
             "new-7 [000] 3.000000: sched_waking: comm=new pid=7 prio=120 target_cpu=000\n"]
    part = tmp_path / "part.ktr"
    ktr("export", saved("".join(lines).encode()), "--from", "1.5", "-o", part)
    first, = events("-", "--to", "+500ms", stdin=part.read_bytes())
    assert (first["comm"], first["ts_ns"]) == ("old", 2 * 10**9)


def test_a_window_still_follows_the_children_born_before_it(story, tmp_path):
    story.spawn(0, 1, 2)
    story.switch(10, 1, SLEEPING, 2)
    story.switch(20, 2, SLEEPING, 3)
    for ts, pid, wait in (1000, 1, 10), (2000, 2, 200), (3000, 4, 900):
        story.wake(ts, 3, pid)
        story.switch(ts + wait, 3, SLEEPING, pid)
        story.switch(ts + 950, pid, SLEEPING, 3)
    trace, part = tmp_path / "whole.ktr", tmp_path / "part.ktr"
    ktr("export", story.saved(), "-o", trace)
    blocks = [block for block in ktr_reader.blocks_of(trace.read_bytes())
              if block.type < ktr_reader.SPARE_META]
    blocks.insert(1, meta(entry(3, 1, "command", "local", "", 4096, 0, 2, 1, 1, 0, 0, 0)))
    trace.write_bytes(ktr_reader.finished(blocks))
    ktr("export", trace, "--from", "+500ns", "-o", part)
    for path in trace, part:
        worst = why(path, "wakeup")["span"][0]
        assert (worst["pid"], worst["start_ns"], worst["span_ns"]) == (2, START + 2000, 200)
