"""ktr whatif, against simulated programs that are then really made faster."""
import json

import pytest

from support.machine import Machine
from support.profiles import RECORDED
from support.programs import MS, Computer, fork_and_join, requests
from support.story import DEAD, DISK, HARDIRQ, SLEEPING, SOFTIRQ, START, Story, keyed
from support.tools import FIXTURES, ktr


def whatif(trace, *words):
    whole = json.loads(ktr("whatif", trace, "--format", "json", *words).out)
    return {**whole["tables"], "notes": "\n".join(whole["notes"])}


def prediction(story, *faster, span=None):
    words = [word for one in faster for word in ("--faster", one)]
    found = whatif(story.saved(), *words, *(["--span", span] if span else []))
    for row in found["prediction"]:
        assert row["low_ns"] <= row["after_ns"] <= row["high_ns"]
    return {**found["prediction"][0], "rows": found["prediction"], "notes": found["notes"]}


def own_share(on):
    for _ in range(3):
        helpers = [on.spawn(on.work("cold", ms), is_thread=True) for ms in (40, 80)]
        yield from on.work("hot", 120)
        yield from on.join(*helpers)
        yield from on.work("cold", 40)


def nested(on):
    """The child never sleeps for its own child, and cannot end before it."""
    def child():
        grandchild = on.spawn(on.work("cold", 200))
        yield from on.work("hot", 300)
        yield from on.join(grandchild)

    yield from on.join(on.spawn(child()))
    yield from on.work("cold", 100)


def pipeline(on):
    def stage(number, function, ms):
        for _ in range(100):
            if number:
                yield from on.take(("full", number))
                on.post(("free", number))
            yield from on.work(function, ms)
            if number < 2:
                yield from on.take(("free", number + 1))
                on.post(("full", number + 1))

    on.post(("free", 1), 3)
    on.post(("free", 2), 3)
    yield from on.join(*(on.spawn(stage(number, *work))
                         for number, work in enumerate([("cold", 2), ("hot", 4), ("cold", 0.5)])))


def lock(on):
    def contend():
        for _ in range(50):
            yield from on.take("lock")
            yield from on.work("hot", 4)
            on.post("lock")
            yield from on.work("cold", 3)

    on.post("lock")
    yield from on.join(on.spawn(contend()), on.spawn(contend()))


def pool(on):
    jobs = [("cold", 3) if job % 3 else ("hot", 12) for job in range(150)]

    def take_jobs():
        while jobs:
            yield from on.work(*jobs.pop())

    yield from on.join(*[on.spawn(take_jobs(), is_thread=True) for _ in range(8)])


def rounds(on):
    """The last worker to finish tells the main thread, so the other leaves no trace there."""
    busy = set()

    def worker(*work):
        for _ in range(30):
            yield from on.take(work)
            yield from on.work(*work)
            busy.remove(work)
            on.post("done", not busy)

    shares = ("hot", 12), ("cold", 8)
    workers = [on.spawn(worker(*work), is_thread=True) for work in shares]
    for _ in range(30):
        yield from on.work("serial", 5)
        busy.update(shares)
        for work in shares:
            on.post(work)
        yield from on.take("done")
    yield from on.join(*workers)


def make(on):
    jobs = [("hot", 200), ("cold", 60), ("cold", 90), ("hot", 120), ("cold", 40), ("cold", 110),
            ("hot", 160), ("cold", 70), ("cold", 50), ("hot", 80)]
    for started, job in enumerate(jobs):
        if started >= 2:
            yield from on.wait_for_a_child()
        on.spawn(on.work(*job), "cc")
    yield from on.join(*on.current.children)
    yield from on.join(on.spawn(on.work("cold", 80), "ld"))


def script(on):
    """A job in the background frees no slot when it ends."""
    background = on.spawn(on.work("hot", 400))
    for _ in range(3):
        yield from on.join(on.spawn(on.work("cold", 100)))
    yield from on.join(background)


def naps(on):
    for turn in range(40):
        yield from on.work("hot", 4 + turn % 5)
        yield from on.nap(4)


def frames(on):
    for turn in range(40):
        yield from on.work("hot", 4 + turn % 5)
        yield from on.nap_until(10 * turn + 10)


@pytest.mark.parametrize("program, function, options", [
    (fork_and_join, "a", {}), (fork_and_join, "b", {}), (fork_and_join, "a", dict(cpus=1)),
    (own_share, "hot", dict(cpus=3)), (nested, "hot", {}),
    (pipeline, "hot", dict(cpus=3)), (pipeline, "hot", {}),
    (pipeline, "cold", dict(cpus=3)), (lock, "hot", {}), (lock, "cold", {}), (pool, "hot", {}),
    (rounds, "hot", dict(cpus=3)), (make, "hot", {}), (script, "hot", {}), (naps, "hot", {}),
    (frames, "hot", {}), (requests, "serve", {}), (requests, "serve", dict(wake_flags=SOFTIRQ)),
    (lambda on: requests(on, 2), "serve", dict(cpus=3)),
])
def test_the_prediction_comes_true(story, program, function, options):
    before = Computer(story, program, **options).elapsed_ns
    real = Computer(Story(), program, faster={function: 4}, **options).elapsed_ns
    found = prediction(story, f"{function}=4x")
    assert found["before_ns"] == before
    assert found["after_ns"] == pytest.approx(real, rel=0.07)
    assert found["low_ns"] <= real <= found["high_ns"]


def test_the_bottleneck_moves(story):
    Computer(story, fork_and_join)
    for faster, saving_ms in {("a=4x",): 200, ("b=4x",): 0, ("a=1.2",): 100, ("a=inf",): 200,
                              ("a=4x", "b=2x"): 400, ("[ab]=2x",): 300, ("long=4x",): 200,
                              ("process:101=4x",): 200, ("a=1x",): 0}.items():
        assert prediction(story, *faster)["saving_ns"] == pytest.approx(saving_ms * MS, abs=2 * MS)


def test_candidates_are_ranked_by_what_they_save(story):
    Computer(story, fork_and_join)
    rows = whatif(story.saved())["candidates"]
    savings = [row["saving_ns"] for row in rows]
    assert savings == sorted(savings, reverse=True)
    assert {key: round(ns / 5 / MS) * 5 for key, ns in keyed(rows, "kind name", "saving_ns").items()
            } == {("function", "a"): 200, ("function", "b"): 0, ("function", "setup"): 25,
                  ("function", "finish"): 25, ("process", "long"): 200, ("process", "short"): 0,
                  ("process", "main"): 50}
    assert "Only the 2 that took the most time" in whatif(story.path, "--top", 2)["notes"]


@pytest.mark.parametrize("function, clients", [("serve", 1), ("encode", 1), ("think", 1),
                                               ("serve", 2)])
def test_spans_have_a_mean_and_a_p99(story, tmp_path, function, clients):
    def measures(one):
        row, = one.tables("--hist", "mark")["spans"]
        return row["total_ns"] / row["count"], row["p99_ns"]

    faster = Story(path=tmp_path / "faster.dat")
    Computer(story, lambda on: requests(on, clients), cpus=3)
    Computer(faster, lambda on: requests(on, clients), cpus=3, faster={function: 2})
    rows = prediction(story, f"{function}=2x", span="mark:request")["rows"]
    assert [row["measure"] for row in rows] == ["mean", "p99"]
    assert [row["before_ns"] for row in rows] == pytest.approx(measures(story), abs=1)
    assert [row["after_ns"] for row in rows] == pytest.approx(measures(faster), rel=0.07)


def test_a_lock_is_let_go_of_sooner(story):
    story.switch(0, 0, 0, 1)
    story.switch(0, 0, 0, 2, cpu=1)
    story.add(1000, 2, "contention_begin", 1, lock_addr=0x1000, flags=32)
    story.switch(1000, 2, DISK, 0, cpu=1)
    story.wake(9000, 1, 2)
    story.switch(9001, 0, 0, 2, cpu=1)
    story.add(9002, 2, "contention_end", 1, lock_addr=0x1000)
    story.switch(9500, 1, DEAD, 0)
    story.switch(12000, 2, DEAD, 0, cpu=1)
    assert prediction(story, "0x1000=4x")["after_ns"] == 6000
    savings = keyed(whatif(story.path)["candidates"], "kind name", "saving_ns")
    assert savings["lock", "0x1000"] == 4000


def test_a_disk_answers_sooner(story):
    request = dict(dev=8 << 20, sector=64, nr_sector=8, rwbs="R")
    story.switch(0, 0, 0, 1)
    story.add(900, 1, "block_rq_issue", **request)
    story.switch(1000, 1, DISK, 0)
    story.add(8990, 0, "block_rq_complete", common_flags=HARDIRQ, **request)
    story.wake(9000, 0, 1, common_flags=HARDIRQ)
    story.switch(9010, 0, 0, 1)
    story.switch(10000, 1, DEAD, 0)
    disk, = (row for row in whatif(story.saved())["candidates"] if row["kind"] == "disk")
    assert disk["saving_ns"] == 4000
    assert prediction(story, f"disk:{disk['name']}=4x")["after_ns"] == 4000


def test_a_ticker_that_is_stopped_holds_nothing_up(story):
    story.switch(0, 0, 0, 1)
    story.spawn(10, 1, 2, is_thread=True)
    for start in range(100, 100000, 1000):
        story.switch(start, 0, 0, 2, cpu=1)
        story.switch(start + 5, 2, SLEEPING, 0, cpu=1)
        story.add(start + 6, 2, "stack", 1, cause=1, kernel=[story.address("do_nanosleep") + 8])
        if start < 99000:
            story.wake(start + 995, 0, 2, cpu=1, common_flags=HARDIRQ)
    story.wake(100000, 1, 2)
    story.switch(100005, 0, 0, 2, cpu=1)
    story.switch(100010, 2, DEAD, 0, cpu=1)
    story.switch(100020, 1, DEAD, 0)
    assert prediction(story, "task1=2x")["after_ns"] == pytest.approx(50000, rel=0.01)


def test_polling_and_clocks_are_named(story, tmp_path):
    def polling(on):
        worker = on.spawn(on.work("hot", 300))
        while not worker.is_over:
            yield from on.nap(5)

    Computer(story, polling)
    found = prediction(story, "hot=3x")
    assert found["low_ns"] <= 105 * MS and found["high_ns"] >= 300 * MS
    assert "If it polls" in found["notes"]
    paced = Story(path=tmp_path / "paced.dat")
    Computer(paced, frames)
    assert "open-loop" in prediction(paced, "hot=2x")["notes"]


def test_spinning_widens_the_bounds(story):
    def spinning(on):
        worker = on.spawn(on.work("hot", 300))
        while not worker.is_over:
            yield from on.work("pthread_spin_lock", 1)

    Computer(story, spinning)
    found = prediction(story, "hot=3x")
    assert found["low_ns"] <= 100 * MS and found["high_ns"] >= 300 * MS
    assert "were spinning" in found["notes"]


def test_switches_that_the_kernel_left_out_are_not_blamed_on_the_buffer(story):
    Computer(story, naps, cpus=1)
    story.pings = [event for event in story.pings if not 50 * MS < event.ts - START < 300 * MS]
    refusal = ktr("whatif", story.saved(), status=1).err
    assert "context switches are missing" in refusal and "-b" not in refusal


@pytest.mark.parametrize("lost_ms", [30, 200])
def test_lost_events_widen_the_bounds_or_refuse(story, lost_ms):
    Computer(story, requests, cpus=1)
    whole = prediction(story, "serve=2x")
    story.pings = [event for event in story.pings
                   if not 0 < event.ts - START - 50 * MS < lost_ms * MS]
    story.lose_before((50 + lost_ms) * MS, 0)
    if lost_ms > 100:
        refusal = ktr("whatif", story.saved(), status=1).err
        assert "too much for a prediction" in refusal and "a larger -b" in refusal
        return
    found = prediction(story, "serve=2x")
    assert found["low_ns"] < whole["low_ns"] and found["high_ns"] > whole["high_ns"] + 20 * MS
    assert "Events are missing" in found["notes"]


@pytest.mark.parametrize("seed", range(4))
def test_a_random_machine_is_replayed_to_its_end(story, seed):
    Machine(story, seed, 3000, spawn=3, exit=3)
    for span in None, "mark":
        assert prediction(story, "first1=1x", span=span)["saving_ns"] == 0
        assert prediction(story, "*=2x", span=span)["saving_ns"] > 0


def test_a_real_recording():
    trace = RECORDED / "base.ktr"
    best = whatif(trace)["candidates"][0]
    row, = whatif(trace, "--faster", f"{best['kind']}:{best['name']}=2x")["prediction"]
    assert row["saving_ns"] == best["saving_ns"] == pytest.approx(best["critical_ns"] / 2, rel=0.1)


def test_mistakes_are_named(story):
    story.mark(0, 1, "hello")
    assert "lacks the switches" in ktr("whatif", story.saved(), status=1).err
    Computer(story, fork_and_join)
    trace = story.saved()
    for wrong in "a", "a=", "=2x", "a=0.5x", "a=2y", "a=nan":
        assert "is not NAME=FACTOR" in ktr("whatif", trace, "--faster", wrong, status=2).err
    assert "setup" in ktr("whatif", trace, "--faster", "stup=2x", status=1).err
    assert "no whole span" in ktr("whatif", trace, "--span", "mark:x", status=1).err
    assert "Add --span" in ktr("whatif", trace, "--cpu", "0", status=2).err


def test_a_measured_sleep_is_not_made_vague_by_a_stray_sample():
    found = json.loads(ktr("whatif", FIXTURES / "manual/stock.ktr", "--faster", "print_receipt=2x",
                           "--format", "json").out)
    [row] = found["tables"]["prediction"]
    assert 0.8 * row["after_ns"] < row["low_ns"] and row["high_ns"] < 1.2 * row["after_ns"]
