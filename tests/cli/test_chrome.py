"""The Chrome trace, against traces written by hand and against Chromium's own importer."""
import json
import lzma
import subprocess
from collections import Counter, defaultdict

import pytest

from support.browser import Browser
from support.story import DISK, HARDIRQ, PREEMPTED, SLEEPING
from support.tools import FIXTURES, KTR, ktr, tables

HOSTILE = FIXTURES / "hostile/names.ktr"
PACKED = sorted([*FIXTURES.glob("dat/*.xz"), *FIXTURES.glob("text/*.xz")])


class Timeline:
    """Times are nanoseconds from the start of the trace, and tracks go by their names."""

    def __init__(self, trace, *words, **options):
        self.text = ktr("export", trace, "--format", "json", "-o", "-", *words, **options).out
        whole = json.loads(self.text)
        self.other, self.events = whole["otherData"], whole["traceEvents"]
        titles = {(event["pid"], event["tid"]): event["args"]["name"]
                  for event in self.events if event["name"] == "thread_name"}
        for event in self.events:
            event["track"] = titles.get((event["pid"], event["tid"]))
            event["start"] = round(event["ts"] * 1000)
            event["end"] = event["start"] + round(event.get("dur", 0) * 1000)
        self.assert_nested()

    def of(self, phases, track=None):
        return sorted((event for event in self.events if event["ph"] in phases
                       and track in (None, event["track"])),
                      key=lambda event: (event["start"], -event["end"]))

    def slices(self, track):
        return [(event["name"], event["start"], event["end"]) for event in self.of("X", track)
                if event["name"] != "wakeup"]

    def pairs(self, first, second):
        ends = {event["id"]: event for event in self.of(second)}
        assert len(ends) == len(self.of(first))
        return [(event, ends[event["id"]]) for event in self.of(first)]

    def arrows(self):
        return [(start["track"], start["start"], end["track"], end["start"])
                for start, end in self.pairs("s", "f")]

    def assert_nested(self):
        around = defaultdict(list)
        for event in self.of("X"):
            ends = around[event["pid"], event["tid"]]
            while ends and ends[-1] <= event["start"]:
                ends.pop()
            assert event["dur"] >= 0 and (not ends or event["end"] <= ends[-1]), event
            ends.append(event["end"])


def tell_handover(story):
    story.switch(0, 0, 0, 1)
    story.switch(1000, 1, SLEEPING, 2)
    story.wake(3000, 2, 1)
    story.switch(3500, 2, PREEMPTED, 1)
    story.switch(4001, 1, DISK, 0)
    story.switch(5000, 0, 0, 2, cpu=1)
    story.add(6000, 0, "irq_handler_entry", irq=9, name="disk", common_flags=HARDIRQ)
    story.wake(6100, 0, 1, common_flags=HARDIRQ)
    story.add(6200, 0, "irq_handler_exit", irq=9, common_flags=HARDIRQ)
    story.switch(7000, 0, 0, 1)
    story.switch(9000, 2, SLEEPING, 0, cpu=1)
    return story.saved()


def test_cpus_states_interrupts_and_arrows(story):
    timeline = Timeline(tell_handover(story))
    assert timeline.slices("CPU 0") == [("task1-1", 0, 1000), ("task2-2", 1000, 3500),
                                        ("task1-1", 3500, 4001), ("task1-1", 7000, 9000)]
    assert timeline.slices("CPU 1") == [("task2-2", 5000, 9000)]
    assert timeline.slices("task1-1 state") == [
        ("Running", 0, 1000), ("Sleeping (S)", 1000, 3000), ("Runnable", 3000, 3500),
        ("Running", 3500, 4001), ("Uninterruptible (D)", 4001, 6100), ("Runnable", 6100, 7000),
        ("Running", 7000, 9000)]
    assert ("Runnable (preempted)", 3500, 5000) in timeline.slices("task2-2 state")
    assert timeline.slices("CPU 0 interrupts") == [("disk", 6000, 6200)]
    assert timeline.arrows() == [("task2-2 state", 3000, "task1-1 state", 3500),
                                 ("CPU 0 interrupts", 6100, "task1-1 state", 7000)]
    assert [event["args"]["woken_by"] for event in timeline.of("X")
            if "woken_by" in event.get("args", ())] == ["task2-2", "disk"]


def test_selection_cuts_slices_and_leaves_no_loose_arrow(story):
    trace = tell_handover(story)
    window = Timeline(trace, "--from", "+3200ns", "--to", "+5500ns")
    assert window.slices("CPU 0") == [("task2-2", 3200, 3500), ("task1-1", 3500, 4001)]
    assert window.slices("CPU 1") == [("task2-2", 5000, 5500)] and not window.arrows()
    long = Timeline(trace, "--min", "2us")
    assert min(event["dur"] for event in long.of("X") if event["name"] != "wakeup") == 2
    assert long.arrows() == [("CPU 0 interrupts", 6100, "task1-1 state", 7000)]
    assert not [event for event in Timeline(trace, "--pid", 1).of("X")
                if "task2" in event["track"] + event["name"]]


def test_calls_nest_and_those_around_the_window_stay(story):
    story.call("outer", 0, 9000)
    story.call("first", 1000, 2000, depth=1)
    story.call("second", 3000, 8000, depth=1)
    story.call("leaf", 4000, 4100, depth=2)
    story.call("endless", 9500, 0, has_exit=False)
    trace = story.saved()

    def calls(*words):
        timeline = Timeline(trace, *words)
        return [(event["name"], event["start"], event["end"]) for event in timeline.of("X")]

    assert calls() == [("outer", 0, 9000), ("first", 1000, 2000), ("second", 3000, 8000),
                       ("leaf", 4000, 4100)]
    assert calls("--from", "+2500ns", "--to", "+3500ns") == [("outer", 2500, 3500),
                                                             ("second", 3000, 3500)]
    assert calls("--min", "2us") == [("outer", 0, 9000), ("second", 3000, 8000)]
    assert calls("--root", "second", "--depth", 1) == [("second", 3000, 8000)]
    [cut] = Timeline(trace).of("i")
    assert (cut["name"], cut["tid"]) == ("endless", 1) and "unpaired" in cut["args"]


def test_calls_without_entries_are_made_to_nest(story):
    story.mark(0, 1, "start")
    story.call("child", 995, 2000, depth=1, has_entry=False)
    story.call("sibling", 1998, 3000, depth=1, has_entry=False)
    story.call("parent", 1000, 4000, has_entry=False)
    assert [(event["name"], event["start"], event["end"])
            for event in Timeline(story.saved()).of("X")] == [
        ("parent", 995, 4000), ("child", 995, 2000), ("sibling", 2000, 3000)]


def test_markers_counters_and_other_events(story):
    story.names[1] = "app"
    story.switch(0, 0, 0, 1)
    for ts, text in enumerate(["B|1|frame", "B|1|draw", "C|1|queue|3", "E", "S|1|load|7",
                               "S|1|load|8", "E|1", "F|1|load|7", "F|1|load|8", "hello",
                               "C|1|queue|-0.5", "C|1|queue|nan"], 1):
        story.mark(100 * ts, 1, text)
    story.add(2000, 1, "ask", id=42)
    story.add(2100, 1, "sys_enter_read")
    story.add(2200, 1, "sys_exit_read", ret=-11)
    timeline = Timeline(story.saved())
    assert timeline.slices("app-1 marks") == [("frame", 100, 700), ("draw", 200, 400)]
    assert [(event["name"], event["start"], event["args"]["value"])
            for event in timeline.of("C")] == [("queue", 300, 3), ("queue", 1100, -0.5)]
    assert [(start["name"], start["start"], end["start"])
            for start, end in timeline.pairs("b", "e")] == [("load", 500, 800), ("load", 600, 900)]
    assert [(event["name"], event["args"]["text"]) for event in timeline.of("i")] == [
        ("hello", "hello"), ("C|1|queue|nan", "C|1|queue|nan"), ("ask", "id=42")]
    assert [(event["name"], event["args"]) for event in timeline.of("X", "app-1 syscalls")] == [
        ("read", {"result": -11})]


def test_power_events_are_counters():
    changes = "cpu_frequency: state=1800000", "cpu_idle: state=2", "cpu_idle: state=4294967295"
    text = "".join(f"  <idle>-0 [001] d... 5.00000{i}: {change} cpu_id=1\n"
                   for i, change in enumerate(changes))
    assert [(event["name"], event["args"]["value"])
            for event in Timeline("-", stdin=text.encode()).of("C")] == [
        ("CPU 1 frequency (MHz)", 1800), ("CPU 1 idle state", 2), ("CPU 1 idle state", -1)]


def test_each_clock_in_text_is_a_counter_of_its_own():
    changes = ("clock_set_rate: bus_clk state=100000000 cpu_id=0", "clk_set_rate: pll 600000000",
               "cdev_update: type=fan target=2")
    text = "".join(f" pump-410 [000] .... 1.000{i}00: {change}\n"
                   for i, change in enumerate(changes))
    assert [(event["name"], event["args"]["value"])
            for event in Timeline("-", stdin=text.encode()).of("C")] == [
        ("bus_clk rate (MHz)", 100), ("pll rate (MHz)", 600), ("fan cooling state", 2)]


def test_counters_and_slices_with_further_fields(story):
    for ts, text in enumerate(["C|1|H:Queue|7|M0538", "S|1|H:Load|12|M62|net|a=1", "C|1|a|b|8|cat",
                               "F|1|H:Load|12|M62"]):
        story.mark(100 * ts, 1, text)
    timeline = Timeline(story.saved())
    assert [(event["name"], event["args"]["value"]) for event in timeline.of("C")] == \
        [("H:Queue", 7), ("a|b", 8)]
    assert [(start["name"], start["start"], end["start"])
            for start, end in timeline.pairs("b", "e")] == [("H:Load", 100, 300)]


def test_nothing_is_drawn_across_a_loss(story):
    story.switch(0, 0, 0, 1)
    story.switch(1000, 1, SLEEPING, 2)
    story.lose_before(5000)
    story.switch(5000, 2, SLEEPING, 1)
    story.switch(6000, 1, SLEEPING, 0)
    timeline = Timeline(story.saved())
    assert timeline.slices("CPU 0 losses") == [("Lost events", 1000, 5000)]
    assert timeline.slices("CPU 0") == [("task1-1", 0, 1000), ("task1-1", 5000, 6000)]
    assert timeline.other["unknown_states"] and timeline.other["trace"]["lost"]


def test_a_recording_agrees_with_the_reports_and_namesakes_stay_two():
    timeline = Timeline(HOSTILE)
    report = tables(HOSTILE, "--sched", "--functions", "--syscalls")
    run_ns = Counter()
    for event in timeline.of("X"):
        if event["track"] in ("CPU 0", "CPU 1"):
            run_ns[int(event["name"].rsplit("-", 1)[1])] += event["end"] - event["start"]
    assert run_ns == {task["pid"]: task["run_ns"] for task in report["tasks"] if task["run_ns"]}
    names = Counter((event["cat"], event["name"]) for event in timeline.of("X"))
    assert names["calls", "f_twin (left.c:1)"] == names["calls", "f_twin (right.c:1)"] == 4
    assert all(names["syscalls", row["name"]] == row["count"] for row in report["syscalls"])
    assert any(event["name"] == "spin" for event in timeline.of("i"))


@pytest.mark.parametrize("packed", PACKED, ids=lambda path: path.stem)
def test_every_kind_of_input_converts(packed):
    assert Timeline("-", stdin=lzma.decompress(packed.read_bytes()), status=None).of("Xi")


def test_memory_does_not_grow_with_the_trace(tmp_path):
    def peak_kb(calls):
        trace = tmp_path / f"{calls}.txt"
        trace.write_text("".join(f" a-1 [000] .... {i}.{j}00000: tracing_mark_write: {text}\n"
                                 for i in range(calls) for j, text in enumerate(("B|1|x", "E"))))
        ktr("export", trace, "-o", trace.with_suffix(".ktr"))
        done = subprocess.run(["/usr/bin/time", "-f%M", KTR, "export", trace.with_suffix(".ktr"),
                               "--format", "json", "-o", "/dev/null"], capture_output=True,
                              check=True)
        assert f"wrote {calls:,} timeline events" in done.stderr.decode()
        return int(done.stderr.split()[-1])

    # The second file is 20 MB larger.
    assert peak_kb(400_000) < peak_kb(150_000) + 8000


def test_chromium_imports_it():
    timeline = Timeline(HOSTILE)
    with Browser() as browser:
        browser.load("devtools://devtools/bundled/trace_app.html")
        threads, flows = browser.run("""(async text => {
            const engine = await import("./models/trace/trace.js");
            const model = engine.TraceModel.Model.createWithAllHandlers();
            await model.parse(JSON.parse(text).traceEvents);
            const trace = model.parsedTrace().data || model.parsedTrace();
            return [engine.Handlers.Threads.threadsInTrace(trace).map(thread =>
                [thread.name, thread.entries.filter(entry => entry.ph === "X").length]),
                trace.Flows.flows.length];
        })""" + f"({json.dumps(timeline.text)})")
    assert {name: count for name, count in threads if count} == \
        Counter(event["track"] for event in timeline.of("X"))
    assert flows == len(timeline.arrows()) > 0
