"""Listings that are long enough for several threads to write them."""
import os
import subprocess

import pytest

from support.datfile import DatFile, Ping
from support.tools import FIXTURES, KTR, info, ktr, listing

PINGS = [Ping(1000 * n, n % 3, 1 + n % 7, n, "w" * (n % 50), lost=n * (n % 9973 == 0))
         for n in range(30_000)]


def on_one_core():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    return DatFile(PINGS).write(tmp_path_factory.mktemp("long") / "trace.dat")


def test_every_event_and_loss_comes_once_and_in_order(long_trace):
    lines = listing(long_trace)
    assert [(line["ts_ns"], line["cpu"], line["comm"], line["fields"])
            for line in lines if "event" in line] == [
        (ping.ts, ping.cpu, f"task{ping.pid}", {"value": ping.value, "word": ping.word})
        for ping in PINGS]
    assert [(line["lost"], after["fields"]["value"])
            for line, after in zip(lines, lines[1:]) if "lost" in line] == [
        (ping.lost, ping.value) for ping in PINGS if ping.lost]


@pytest.mark.parametrize("count", [4095, 4096, 4097, 6144, 6145, 20_000])
def test_top_stops_at_its_count(long_trace, count):
    lines = ktr("report", long_trace, "--top", count).out.splitlines()
    assert [line.split("value=")[1].split()[0] for line in lines if "value=" in line] == [
        str(n) for n in range(count)]


def test_small_events_that_print_as_long_lines(tmp_path):
    pings = [Ping(1000 * n, 0, 1, n, "\1" * 100) for n in range(9000)]
    data = DatFile(pings).bytes()
    usual, wide = b'"value=%ld word=%s"', b'"%999ld  word=%99s"'
    assert len(usual) == len(wide) and usual in data
    (tmp_path / "trace.dat").write_bytes(data.replace(usual, wide))
    lines = ktr("report", tmp_path / "trace.dat").out.splitlines()
    assert [int(line.split("ping:")[1].split()[0]) for line in lines] == list(range(9000))
    assert min(map(len, lines)) > 1000


@pytest.mark.parametrize("trace", ["profile/slow.ktr", "hostile/names.ktr"])
@pytest.mark.parametrize("words", [[], ["-R", "-l"], ["--format", "csv"]])
def test_names_and_symbols_are_the_same_as_on_one_core(trace, words):
    alone = ktr("report", FIXTURES / trace, *words, preexec_fn=on_one_core).out
    assert info(FIXTURES / trace)["events"] > 4096
    assert ktr("report", FIXTURES / trace, *words).out.splitlines() == alone.splitlines()


def test_a_reader_may_leave_in_the_middle(long_trace):
    with subprocess.Popen([KTR, "report", long_trace], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        assert len(process.stdout.read(1 << 20)) == 1 << 20
        process.stdout.close()
        assert process.wait(timeout=60) == 0
        assert b"write" not in process.stderr.read()
