"""Reading gives the same at any number of threads, and whatever it may skip or use again.

scripts/test also runs this file under ThreadSanitizer.
"""
import json
import os
import random
import re

import pytest

from support.perfdata import BASE, PerfData
from support.story import SLEEPING, Story
from support.tools import ktr, run

CPUS, TURNS = 3, 15000
PRETEND = """
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cpus)
{
    CPU_ZERO_S(size, cpus);
    for (int cpu = atoi(getenv("CORES")); cpu--;)
        CPU_SET_S(cpu, size, cpus);
    return 0;
}
"""


@pytest.fixture(scope="module")
def on_cores(tmp_path_factory):
    """Runs ktr as if the machine had so many."""
    library = tmp_path_factory.mktemp("cores") / "cores.so"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", library, stdin=PRETEND.encode())
    return lambda cores, *words: ktr(
        *words, env={**os.environ, "LD_PRELOAD": str(library), "CORES": str(cores)})


def tell(story):
    """Tasks keep starting, and take new names. Events with symbols come only in the second half."""
    chance, running = random.Random(1), [0] * CPUS
    for turn in range(TURNS):
        ts, cpu = 1000 * turn, chance.randrange(CPUS)
        pid = 100 + (turn // 500 + chance.randrange(4)) * CPUS + cpu
        if pid not in story.names:
            story.names[pid] = "shell"
            story.spawn(ts, running[cpu], pid, cpu)
        elif chance.random() < 0.003:
            story.names[pid] = f"job{chance.randrange(3)}"
        story.wake(ts + 100, running[cpu], pid, cpu)
        story.switch(ts + 200, running[cpu], SLEEPING, pid, cpu)
        story.add(ts + 300, pid, "ask", cpu, id=chance.randrange(3))
        running[cpu] = pid
        if turn > TURNS // 2:
            story.call(f"function{chance.randrange(5)}", ts + 400, ts + 500, pid=pid, cpu=cpu)
        if chance.random() < 0.005:
            story.add(ts + 600, pid, "answer", cpu, id=turn)
    story.lose_before(1000 * TURNS // 3, cpu=1)


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    story = Story(path=folder / "trace.dat")
    tell(story)
    ktr("export", story.saved(), "-o", folder / "trace.ktr")
    return folder


@pytest.fixture(scope="module")
def from_a_pipe(traces):
    """That takes no thread, index or cache."""
    return lambda *words: ktr("report", "-", *words, stdin=(traces / "trace.ktr").read_bytes()).out


@pytest.fixture(scope="module")
def every_line(from_a_pipe):
    return [json.loads(line) for line in from_a_pipe("--format", "json").splitlines()]


@pytest.mark.parametrize("format", ["text", "json", "csv"])
def test_a_long_listing_is_as_from_a_pipe(traces, on_cores, from_a_pipe, format):
    expected = from_a_pipe("--format", format).splitlines()
    assert len(expected) > 4 * TURNS - 10
    assert format != "text" or re.search(r"function\d", "".join(expected[-9:]))
    for name, cores in ("trace.ktr", 1), ("trace.ktr", 8), ("trace.dat", 3):
        assert on_cores(cores, "report", traces / name, "--format", format).out.splitlines() \
            == expected


@pytest.mark.parametrize("name", ["trace.ktr", "trace.dat"])
@pytest.mark.parametrize("event, first, last", [
    ("test:answer", 0, 2 * 10**9), ("test:ask", 1_009_000_000, 1_012_000_000)])
def test_a_selection_is_a_part_of_the_whole(traces, on_cores, every_line, name, event, first, last):
    expected = [line for line in every_line
                if line.get("event", event) == event and first <= line["ts_ns"] <= last]
    assert len(expected) > 50 and len({line.get("comm") for line in expected}) > 2
    for cores in 1, 8:
        listed = on_cores(cores, "report", traces / name, "--format", "json", "-e", event,
                          "--from", f"{first}ns", "--to", f"{last}ns").out
        assert [json.loads(line) for line in listed.splitlines()] == expected


@pytest.mark.parametrize("view", ["--sched", "--functions"])
def test_an_analysis_is_as_from_a_pipe(traces, on_cores, from_a_pipe, view):
    expected = json.loads(from_a_pipe(view, "--format", "json"))["tables"]
    assert any(expected.values())
    for name, cores in ("trace.ktr", 1), ("trace.ktr", 8), ("trace.dat", 1), ("trace.dat", 8):
        out = on_cores(cores, "report", traces / name, view, "--format", "json").out
        assert json.loads(out)["tables"] == expected


@pytest.mark.parametrize("name", ["trace.ktr", "trace.dat"])
def test_reading_twice_or_stopping_early_is_the_same_on_any_cores(traces, on_cores, name):
    for words in ("why", "wakeup", traces / name), ("report", traces / name, "--top", 9000):
        assert on_cores(1, *words).out == on_cores(8, *words).out != ""


@pytest.mark.parametrize("packed", [False, True])
def test_a_perf_data_is_read_ahead(on_cores, tmp_path, packed):
    """Its large samples are also what the first reading only skims."""
    data = PerfData()
    data.event()
    data.mmap(7, "//anon")
    for number in range(1, 900):
        data.sample(100 + (number ^ 63), 7, BASE + number, period=number,
                    more=bytes(number % 3 * 2400))
    path = data.write(tmp_path / "perf.data", packed)
    rows = json.loads(on_cores(2, "report", path, "--profile", "--format", "json").out)
    assert {row["name"]: row["self_ns"] for row in rows["tables"]["profile"]} == \
        {f"perf-7.map+{BASE + number:#x}": number for number in range(1, 900)}
