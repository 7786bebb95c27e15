"""
Every view of a random schedule, against a slow count from what really happened.
KTR_MORE_SEEDS=N tries N further schedules of each shape.
"""
import json
import os
import re
from collections import Counter, defaultdict

import pytest

from support.machine import Machine, overlapping
from support.story import START, Story, keyed
from support.story_text import write_text
from support.tools import KTR, ktr, run, tables
from support.why import why

EVERY_ROW = ("--top", 10**6)
WAITING = ("woken", "preempted")
FEW_SPANS = dict(mark=1, syscall=1, call=1, interrupt=1)
SHAPES = {
    "small": dict(steps=3000),
    "unseen_migrations": dict(steps=3000, shows_migrations=False),
    "one_cpu": dict(steps=2000, cpus=1, tasks=6),
    # Tasks retire, and their rows are merged.
    "churn_at_scale": dict(steps=16000, most_tasks=60, spawn=14, exit=14, rename=5, **FEW_SPANS),
    # Hundreds of rivals, and waits of tens of thousands of switches.
    "crowd_at_scale": dict(steps=45000, cpus=2, tasks=300, most_tasks=320, starved=6, preempt=150,
                           lock=2, **FEW_SPANS),
}
MORE_SEEDS = int(os.environ.get("KTR_MORE_SEEDS", 0))
# Text has no graph calls among other events.
CASES = [(shape, form, seed) for shape in SHAPES for seed in range(1 + MORE_SEEDS)
         for form in (["ktr"] if "crowd" in shape else ["dat", "ktr", "text"])
         if (shape, form) != ("churn_at_scale", "ktr")]


def simulate(folder, shape, form, seed, **changes):
    habits = {**SHAPES[shape], **changes, **(dict(call=0) if form == "text" else {})}
    return Machine(Story(path=folder / "story.dat"), f"{shape} {form} {seed}", **habits)


def save(machine, form):
    path = machine.story.path
    if form == "text":
        return write_text(machine.story, path.with_suffix(".txt"))
    machine.story.saved()
    if form == "ktr":
        ktr("export", path, "-o", path.with_suffix(".ktr"))
    return path.with_suffix("." + form)


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(map(str, case)))
def machine(request, tmp_path_factory):
    machine = simulate(tmp_path_factory.mktemp("machine"), *request.param)
    machine.trace = save(machine, request.param[1])
    return machine


class Bag(Counter):
    """pytest would take many minutes to show how two large ones differ."""

    def __eq__(self, truth):
        false, missing = list(self - truth)[:5], list(truth - self)[:5]
        if false or missing:
            pytest.fail(f"false: {false}\nmissing: {missing}")
        return True


def rows_of(rows, columns):
    return Bag(tuple(row[name] or 0 for name in columns.split()) for row in rows)


def time_in(tasks, *states):
    return sum(stretch.ns for task in tasks for stretch in task.life if stretch.state in states)


def figures(tasks):
    """The columns of FIGURES."""
    lengths = [stretch.ns for task in tasks for stretch in task.life if stretch.state in WAITING]
    runs = [[stretch for stretch in task.life if stretch.state == "run"] for task in tasks]
    return (time_in(tasks, "run"), sum(map(len, runs)),
            sum(stretch.state == "preempted" for task in tasks for stretch in task.life),
            sum(one.cpu != other.cpu for own in runs for one, other in zip(own, own[1:])),
            len(lengths), sum(lengths), min(lengths, default=0), max(lengths, default=0))


FIGURES = "run_ns switches preemptions migrations count total_ns min_ns max_ns"


def groups(machine, key):
    found = defaultdict(list)
    for task in machine.tasks:
        found[key(task)].append(task)
    return found


def test_sched(machine):
    found = tables(machine.trace, "--sched")
    assert rows_of(found["tasks"], f"pid comm {FIGURES} unpaired") == \
        Counter((task.pid, task.comm, *figures([task]), 0) for task in machine.tasks)
    wakeups = [(task.pid, [stretch.ns for stretch in task.life if stretch.state == "woken"])
               for task in machine.tasks]
    assert rows_of(found["wakeups"], "pid count total_ns max_ns") == \
        Counter((pid, len(own), sum(own), max(own)) for pid, own in wakeups if own)
    assert keyed(found["cpus"], "cpu", "busy_ns switches") == \
        {cpu: (sum(run.ns for run in runs if run.task.pid), len(runs) - 1)
         for cpu, runs in enumerate(machine.runs)}
    wakers = Counter((sleep.name, sleep.task) for sleep in machine.waits("sleep") if sleep.name)
    assert rows_of(found["wakers"], "waker_pid waker pid comm count") == Counter(
        (getattr(waker, "pid", 0), getattr(waker, "comm", waker), task.pid, task.comm, count)
        for (waker, task), count in wakers.items())


def test_by_comm(machine):
    found = tables(machine.trace, "--sched", "--offcpu", "--by", "comm")
    by_comm = groups(machine, lambda task: task.comm)
    assert rows_of(found["tasks"], f"comm {FIGURES}") == \
        Counter((comm, *figures(tasks)) for comm, tasks in by_comm.items())
    assert keyed(found["offcpu_tasks"], "comm", "blocked_ns runqueue_ns") == \
        {comm: (time_in(own, "sleep"), time_in(own, *WAITING)) for comm, own in by_comm.items()
         if time_in(own, "sleep", *WAITING)}
    assert keyed(found["wakers"], "waker comm", "count") == \
        Counter((getattr(sleep.name, "comm", sleep.name), sleep.task.comm)
                for sleep in machine.waits("sleep") if sleep.name)
    for row in found["tasks"]:
        lengths = sorted(stretch.ns for task in by_comm[row["comm"]] for stretch in task.life
                         if stretch.state in WAITING)
        for percent in (50, 90, 99) if lengths else ():
            assert row[f"p{percent}_ns"] == \
                pytest.approx(lengths[(len(lengths) * percent - 1) // 100], rel=0.01)


def test_by_tgid(machine):
    found = tables(machine.trace, "--sched", "--by", "tgid")
    assert rows_of(found["tasks"], f"comm {FIGURES}") == \
        Counter((leader.comm, *figures(tasks))
                for leader, tasks in groups(machine, lambda task: task.leader or task).items())


def test_time_off_the_cpu(machine):
    found = tables(machine.trace, "--offcpu")
    assert rows_of(found["offcpu_tasks"], "pid comm blocked_ns runqueue_ns") == \
        Counter((task.pid, task.comm, time_in([task], "sleep"), time_in([task], *WAITING))
                for task in machine.tasks if time_in([task], "sleep", *WAITING))
    for table, state in ("stacks", "sleep"), ("preemptions", "preempted"):
        assert sum(row["total_ns"] for row in found[table]) == time_in(machine.tasks, state)
    folded = ktr("export", machine.trace, "--weight", "offcpu", "--format", "folded", "-o", "-").out
    weights = Counter()
    for line in folded.splitlines():
        weights[line.split(";")[0]] += int(line.split()[-1])
    assert weights == Counter({comm: time_in(tasks, "sleep", *WAITING)
                               for comm, tasks in groups(machine, lambda task: task.comm).items()})


def test_window(machine):
    start, end = machine.now // 3, machine.now // 2
    found = tables(machine.trace, "--sched", "--offcpu", "--by", "comm",
                   "--from", f"+{start}ns", "--to", f"+{end}ns")
    for table, column, states in [("tasks", "run_ns", ["run"]),
                                  ("offcpu_tasks", "blocked_ns", ["sleep"]),
                                  ("offcpu_tasks", "runqueue_ns", WAITING)]:
        truth = Counter()
        for task in machine.tasks:
            truth[task.comm] += machine.time_in(task, states, start, end)
        assert Counter(keyed(found[table], "comm", column)) == truth, column


def spans_found(trace, kind):
    return Bag((row["pid"], row["start_ns"] - START, row["duration_ns"])
               for row in tables(trace, "--hist", kind, "--table", "worst", *EVERY_ROW)["worst"])


def as_found(spans):
    return Counter((span.task.pid, span.start, span.ns) for span in spans)


def kinds_in(machine):
    return ["wakeup", "runqueue", "offcpu", *filter(machine.spans.get, machine.spans)]


def test_every_span(machine):
    for kind in kinds_in(machine):
        assert spans_found(machine.trace, kind) == as_found(machine.whole_spans(kind)), kind


def test_functions(machine):
    calls, expected = machine.whole_spans("call"), defaultdict(Counter)
    if not calls:
        return
    interrupts = defaultdict(list)
    for irq in machine.spans["irq"]:
        interrupts[irq.task].append(irq)
    for call in calls:
        expected[call.name].update(count=1, self_ns=call.ns)
        outer = call.parent
        if outer and outer.end:
            expected[outer.name].subtract(self_ns=call.ns)
        while outer and outer.name != call.name:
            outer = outer.parent
        if outer and outer.end:
            continue
        irq_ns = sum(irq.ns for irq in overlapping(interrupts[call.task], call.start, call.end))
        expected[call.name].update(
            total_ns=call.ns, irq_ns=irq_ns,
            running_ns=machine.time_in(call.task, ["run"], call.start, call.end) - irq_ns,
            runqueue_ns=machine.time_in(call.task, WAITING, call.start, call.end),
            sleeping_ns=machine.time_in(call.task, ["sleep"], call.start, call.end))
    for row in tables(machine.trace, "--functions")["functions"]:
        truth = dict(expected.pop(row["name"], {"count": 0}))
        assert {column: row[column] for column in truth} == truth
    assert not expected


def test_lock_holders(machine):
    waited, preempted = Counter(), Counter()
    for wait in machine.whole_spans("lock"):
        for holder, start, end in machine.holds_in(wait):
            waited[wait.name, holder] += end - start
            preempted[wait.name, holder] += machine.time_in(holder, WAITING, start, end)
    assert rows_of(tables(machine.trace, "--locks")["holders"], "pid waited_ns preempted_ns") == \
        Counter((key[1].pid, ns, preempted[key]) for key, ns in waited.items())


def nanoseconds(number, unit):
    return float(number) * 1000 ** ["ns", "us", "ms", "s"].index(unit)


@pytest.mark.parametrize("top", [10, 150])
def test_held_by(machine, top):
    waits = {wait.start: wait for wait in machine.waits()}
    rows = tables(machine.trace, "--sched", "--table", "worst_delays", "--top", top)["worst_delays"]
    assert [row["duration_ns"] for row in rows] == \
        sorted((wait.ns for wait in waits.values()), reverse=True)[:top]
    for row in rows:
        rivals = machine.rivals(waits[row["start_ns"] - START])
        named = re.findall(r"(\S+) \(([\d.]+) (\w+)\)", row["held_by"])
        assert len(named) == min(len(rivals), 3)
        for (name, *time), (_, ns) in zip(named, rivals.most_common()):
            assert nanoseconds(*time) == pytest.approx(ns, rel=0.006)
            assert name in [str(task) for task in rivals if rivals[task] == ns]


def test_why_has_the_same_rivals(machine):
    """It takes interrupts out of a rival's time, unless the wait is too long for that."""
    waits = {wait.start: wait for wait in machine.waits()}
    found = why(machine.trace, "runqueue", "--top", 8)
    assert len(found["span"]) == 8
    for span in found["span"]:
        wait = waits[span["start_ns"] - START]
        rivals, named = Counter(), Counter()
        for task, ns in machine.rivals(wait).items():
            rivals[task.pid] += ns
        rows = [row for row in found["causes"] if row["case"] == span["case"]]
        assert {row["cause"] for row in rows if not row["depth"]} == {"runqueue"}
        began_early = any(wait.start < machine.runs[cpu][0].end for cpu in machine.cpus)
        assert all(began_early and "before its first event" in row["detail"]
                   for row in rows if "unknown" in row["detail"])
        for row in rows:
            if row["other_pid"]:
                named[row["other_pid"]] += row["duration_ns"]
        assert all(ns <= rivals[pid] for pid, ns in named.items())
        task, ns = machine.rivals(wait).most_common(1)[0]
        interrupted = sum(irq.within(wait.start, wait.end) for irq in machine.spans["irq"]
                          if irq.task is task and irq.cpu == wait.cpu)
        if task.pid and rivals[task.pid] == ns and len(wait.legs) == 1 \
                and ns - interrupted > wait.ns / 5:
            assert named[task.pid] in (ns, ns - interrupted), rows


def test_why_divides_a_mark_as_the_timeline_does(machine):
    marks = {mark.start: mark for mark in machine.whole_spans("mark")}
    found = why(machine.trace, "mark", "--top", 8)
    for span in found["span"]:
        mark, causes = marks[span["start_ns"] - START], Counter()
        for row in found["causes"]:
            if row["case"] == span["case"] and not row["depth"]:
                causes[row["cause"].replace("irq", "running")] += row["duration_ns"]
        assert causes == +Counter(
            {cause: machine.time_in(mark.task, states, mark.start, mark.end) for cause, states in
             dict(running=["run"], blocked=["sleep"], runqueue=WAITING).items()})


def test_chrome_trace(machine):
    states = {"Running": "run", "Runnable": "woken", "Runnable (preempted)": "preempted",
              "Sleeping": "sleep", "Sleeping (S)": "sleep", "Uninterruptible (D)": "sleep"}
    events = json.loads(ktr("export", machine.trace, "--format", "json", "-o", "-").out)
    assert Bag((states[event["name"]], round(event["ts"] * 1000), round(event["dur"] * 1000))
               for event in events["traceEvents"]
               if event["ph"] == "X" and event["name"] in states and event["dur"]) == \
        Counter((stretch.state, stretch.start, stretch.ns)
                for task in machine.tasks for stretch in task.life if stretch.ns)


def test_one_thread_says_what_many_say(machine):
    words = "report", machine.trace, "--sched", "--offcpu", "--locks", "--format", "json"
    alone = run("taskset", "-c", min(os.sched_getaffinity(0)), KTR, *words).out
    assert Bag(enumerate(alone.split("}"))) == Counter(enumerate(ktr(*words).out.split("}")))


LOSSY = [(shape, form, seed) for shape, form in
         [("small", "dat"), ("small", "ktr"), ("small", "text"), ("unseen_migrations", "dat"),
          ("churn_at_scale", "ktr")] for seed in range(1 + MORE_SEEDS)]


@pytest.mark.parametrize("shape, form, seed", LOSSY)
def test_losses_leave_only_true_spans_and_all_that_they_cannot_have_touched(
        tmp_path, shape, form, seed):
    machine = simulate(tmp_path, shape, form, f"lossy {seed}", mark=8, syscall=8,
                       steps=max(SHAPES[shape]["steps"], 6000))
    holes = machine.lose_events(cpus=[1, 2], times=6)
    trace = save(machine, form)

    def is_safe(span):
        cpus = {cpu for cpu, start, end in holes if start <= span.end and span.start <= end}
        never_left = len(overlapping(span.task.life, span.start, span.end)) == 1
        return not cpus or (span.state in ("mark", "syscall", "call") and never_left
                            and span.cpu == 0)

    for kind in kinds_in(machine):
        found, spans = spans_found(trace, kind), machine.whole_spans(kind)
        false = list(found - as_found(spans))
        missing = list(as_found(filter(is_safe, spans)) - found)
        assert not false and not missing, kind
    events = json.loads(ktr("export", trace, "--format", "json", "-o", "-").out)["traceEvents"]
    drawn = {(round(event["ts"] * 1000), round(event["dur"] * 1000)) for event in events
             if event["ph"] == "X" and event["name"].startswith(("Runn", "Sleep", "Uninter"))}
    assert not drawn - {(part.start, part.ns) for task in machine.tasks for part in task.life}
    for row in tables(trace, "--sched", "--by", "cpu")["cpus"]:
        busy = [run for run in machine.runs[row["cpu"]] if run.task.pid]
        truth = sum(run.ns for run in busy)
        # A run that ends at the last event before a hole is whole.
        is_touched = any(cpu == row["cpu"] and overlapping(busy, start + 1, end)
                         for cpu, start, end in holes)
        assert row["busy_ns"] < truth if is_touched else row["busy_ns"] == truth
