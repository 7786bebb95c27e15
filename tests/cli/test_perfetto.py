"""The .pftrace export, as Perfetto's trace processor reads it."""
import lzma
import random
import subprocess
from collections import Counter, defaultdict

import pytest

from support.machine import Machine
from support.perfdata import Recordings
from support.perfetto import TraceProcessor
from support.profiles import RECORDED, samples
from support.sql import sql as ask, values
from support.story import DEAD, DISK, HARDIRQ, IDLE, PREEMPTED, SLEEPING, START
from support.story_text import write_text
from support.tools import BUILD, FIXTURES, KTR, ktr, tables

HOSTILE = FIXTURES / "hostile/names.ktr"
INPUTS = sorted([*FIXTURES.glob("ktr/*.ktr"), *FIXTURES.glob("dat/v[67]*.xz"),
                 *FIXTURES.glob("text/events-[lt]*.xz"), *FIXTURES.glob("text/[gls]*[hst].txt.xz")])
TID = "(select tid from thread where utid = {})".format


@pytest.fixture(scope="module")
def processor():
    with TraceProcessor() as processor:
        yield processor


@pytest.fixture
def load(processor, tmp_path):
    def load(trace, *words, **options):
        """Returns the function that runs a query."""
        load.said = ktr("export", trace, "-o", tmp_path / "a.pftrace", *words, **options).err
        load.size = (tmp_path / "a.pftrace").stat().st_size
        processor.load((tmp_path / "a.pftrace").read_bytes())
        assert not processor.rows("""select name from stats where value and (name like 'misplaced%'
                                     or name like 'compact_sched%' or name like '%overlap%')""")
        return processor.rows
    return load


def runs(sql):
    return sql(f"""select cpu, {TID('s.utid')}, ts - {START}, ts + dur - {START} from sched s
                   where utid and dur order by cpu, ts""")


def states(sql, tid):
    """Each with its start."""
    return sql(f"""select state, ts - {START} from thread_state join thread using (utid)
                   where tid = {tid} order by ts, thread_state.id""")


def slices(sql, category):
    return sql(f"""select name, ts - {START}, ts + dur - {START}, depth from slice
                   where category = '{category}' order by ts, depth, id""")


def run_times(sql):
    return dict(sql("""select tid, sum(dur) from sched join thread using (utid)
                       where utid group by tid having sum(dur)"""))


def run_times_in_report(trace, *words, **options):
    times = Counter()
    for task in tables(trace, "--sched", *words, **options)["tasks"]:
        times[task["pid"]] += task["run_ns"] or 0
    return +times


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
    story.switch(9000, 2, IDLE, 0, cpu=1)
    return story.saved()


@pytest.mark.parametrize("names_kernel", [True, False])
def test_runs_states_wakers_and_interrupts(story, load, names_kernel):
    """Perfetto reads a state's number by the version of the kernel."""
    trace = tell_handover(story)
    if not names_kernel:
        story.options = []
        story.write(trace)
    sql = load(trace)
    assert sql("select str_value from metadata where name = 'system_release'") == \
        ["6.1.0"] * names_kernel
    assert runs(sql) == [(0, 1, 0, 1000), (0, 2, 1000, 3500), (0, 1, 3500, 4001),
                         (0, 1, 7000, 9000), (1, 2, 5000, 9000)]
    assert states(sql, 1)[:7] == [("Running", 0), ("S", 1000), ("R", 3000), ("Running", 3500),
                                  ("D", 4001), ("R", 6100), ("Running", 7000)]
    assert states(sql, 2) == [("Running", 1000), ("R+", 3500), ("Running", 5000), ("I", 9000)]
    assert sql(f"""select {TID('waker_utid')}, irq_context from thread_state
                   where waker_utid is not null order by ts""") == [(2, 0), (0, 1)]
    assert sql(f"""select track.name, slice.name, ts - {START}, dur
                   from slice join track on track_id = track.id""") == \
        [("CPU 0 interrupts", "disk", 6000, 200)]


def test_selection(story, load):
    trace = tell_handover(story)
    assert runs(load(trace, "--from", "+3200ns", "--to", "+5500ns")) == \
        [(0, 2, 3200, 3500), (0, 1, 3500, 4001), (1, 2, 5000, 5500)]
    sql = load(trace, "--pid", 1)
    assert run_times(sql) == {1: 3501} and "as idle" in load.said
    assert sql("""select name from thread join thread_state on thread.utid = waker_utid
                  where tid""") == ["task2"]
    sql = load(trace, "--cpu", 1)
    assert len(runs(sql)) == 5 and not slices(sql, "interrupts") and "every switch" in load.said


def simulate(story, form, steps, **habits):
    machine = Machine(story, "perfetto", steps, **habits)
    return machine, write_text(story, story.path) if form == "text" else story.saved()


def assert_true_to(machine, sql):
    """Threads whose pid was used again must be told apart, and each have its own life."""
    words = {"Running": "run", "R": "wait", "R+": "wait", "S": "sleep", "D": "sleep"}
    lives, wakers = defaultdict(list), Counter()
    for utid, tid, name, state, ts, waker, is_irq in sql(f"""
            select utid, tid, name, state, ts - {START}, {TID('waker_utid')}, irq_context
            from thread_state s join thread using (utid) where dur and state != 'X' order by ts"""):
        lives[utid, tid, name].append((words[state], ts))
        if waker is not None:
            wakers[tid, ts, 0 if is_irq else waker] += 1

    def life_of(task):
        return tuple((stretch.state if stretch.state in ("run", "sleep") else "wait", stretch.start)
                     for stretch in task.life
                     if stretch.ns and (stretch.start or stretch.state != "sleep"))

    found = Counter((tid, name, tuple(life)) for (_, tid, name), life in lives.items())
    truth = Counter((task.pid, task.comm, life_of(task)) for task in machine.tasks)
    assert not list(found - truth)[:1] and found.total() == truth.total()
    assert not list(Counter((sleep.task.pid, sleep.end, getattr(sleep.name, "pid", 0))
                            for sleep in machine.waits("sleep") if sleep.name) - wakers)[:5]
    assert runs(sql) == [(cpu, run.task.pid, run.start, run.end) for cpu in machine.cpus
                         for run in machine.runs[cpu] if run.task.pid and run.ns]
    assert Counter(sql("""select thread.name, tid, pid, process.name
                          from thread join process using (upid) where tid""")) == \
        Counter((task.comm, task.pid, (task.leader or task).pid, (task.leader or task).comm)
                for task in machine.tasks)


@pytest.mark.parametrize("form", ["dat", "text"])
def test_a_random_schedule_is_true(story, load, form):
    machine, trace = simulate(story, form, 4000, spawn=4, exit=4, call=14 * (form == "dat"))
    sql = load(trace)
    assert_true_to(machine, sql)
    # Text does not say of which architecture its system calls are.
    kinds = dict(mark="marks", **(dict(syscall="syscalls", call="calls") if form == "dat" else {}))
    for kind, category in kinds.items():
        assert Counter(sql(f"""select tid, slice.name, ts - {START}, dur from slice
                               join thread_track on track_id = thread_track.id
                               join thread using (utid) where category = '{category}' and dur""")) \
            == Counter((span.task.pid, span.name, span.start, span.ns)
                       for span in machine.whole_spans(kind))


def test_a_switch_takes_under_12_bytes_at_scale(story, load):
    """With its wakeups, in many bundles."""
    machine, trace = simulate(story, "dat", 40_000, cpus=2, mark=0, syscall=0, call=0, lock=0,
                              interrupt=0, migrate=0, shows_migrations=False)
    sql = load(trace, "--min", "1s")
    assert_true_to(machine, sql)
    assert load.size <= 12 * sum(map(len, machine.runs))


def test_run_times_and_known_states_outlast_losses(story, load):
    machine = Machine(story, "perfetto losses", 4000)
    holes = machine.lose_events([0, 1], 3)
    sql = load(story.saved())
    assert run_times(sql) == run_times_in_report(story.path)
    assert sorted((start, end) for _, start, end, _ in slices(sql, "losses")) == \
        sorted(hole[1:] for hole in holes)
    truth = {(task.pid, stretch.start, stretch.end) for task in machine.tasks
             for stretch in task.life}
    query = f"""select tid, ts - {START}, ts + dur - {START} from thread_state
                join thread using (utid) where dur > 0 and state {{}}""".format
    sure = sql(query("not in ('X', 'SP', 'Running')"))
    assert len(sure) > len(truth) / 2 and not set(sure) - truth
    marked = sql(f"""select tid, ts - {START} from slice join thread_track t on track_id = t.id
                     join thread using (utid) where category = 'state'""")
    assert marked and {(tid, start) for tid, start, _ in sql(query("= 'SP'"))} & set(marked)


def assert_states_equal(sql, trace, *words, **options):
    """A state that an end of the trace cuts has no length in Perfetto, unless it is a run."""
    names = {"Running": "running", "R": "runnable", "R+": "runnable"}
    theirs, ours = Counter(), Counter()
    for tid, state, ns in sql("""select tid, state, dur from thread_state join thread using (utid)
                                 where dur > 0 and state not in ('SP', 'X', 'Z', 'x')"""):
        theirs[tid, names.get(state, "blocked")] += ns
    for pid, state, ns in values(ask("""SELECT pid, state, duration_ns FROM intervals
                                        WHERE state = 'running' OR NOT cut""",
                                     trace, *words, **options)):
        ours[pid, state] += ns
    assert theirs == +ours and theirs


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_told", [True, False], ids=["losses", "missing events"])
def test_states_equal_ktr_s_where_events_are_missing(story, load, seed, is_told):
    Machine(story, f"perfetto gaps {seed}", 3000).lose_events([0, 1], 4)
    for event in story.pings:
        event.lost *= is_told
    assert_states_equal(load(story.saved()), story.path)


@pytest.mark.parametrize("seed", [
    pytest.param(5, id="a lost birth reuses a pid"), pytest.param(9, id="a lost first switch"),
    pytest.param(12, id="a lost life"), pytest.param(24, id="a wakeup overtakes a switch"),
    pytest.param(28, id="an end of a thread comes early")])
def test_states_equal_ktr_s_where_losses_meet_short_lives(story, load, seed):
    Machine(story, f"perfetto losses {seed}", 4000, spawn=8, exit=8).lose_events([0, 1], 3)
    assert_states_equal(load(story.saved()), story.path)


def test_a_state_of_unknown_length_has_its_own_name(story, load):
    story.switch(0, 0, 0, 1)
    story.switch(1000, 1, SLEEPING, 2)
    story.wake(2000, 2, 1)
    story.mark(3000, 3, "before", cpu=1)
    story.lose_before(4000, cpu=1)
    story.mark(4000, 3, "after", cpu=1)
    story.switch(6000, 2, DISK, 1)
    story.switch(7000, 1, SLEEPING, 0)
    sql = load(story.saved())
    assert sql(f"""select state, ts - {START} from thread_state join thread using (utid)
                   where tid = 1 and dur > 0 order by ts""") == \
        [("Running", 0), ("S", 1000), ("SP", 2000), ("Running", 6000)]
    assert run_times(sql) == {1: 2000, 2: 5000}


def test_events_of_one_time_keep_their_order(story, load):
    story.switch(0, 0, 0, 1, cpu=1)
    story.switch(0, 0, 0, 2)
    story.switch(1000, 1, SLEEPING, 0, cpu=1)
    story.wake(1000, 2, 1)
    story.switch(2000, 2, SLEEPING, 1)
    story.wake(3000, 1, 2)
    story.switch(3000, 1, SLEEPING, 2)
    story.wake(3000, 2, 1)
    story.switch(4000, 0, 0, 1, cpu=1)
    story.switch(4500, 2, DEAD, 0)
    story.switch(5000, 1, PREEMPTED, 0, cpu=1)
    story.switch(5000, 0, 0, 1)
    story.switch(6000, 1, DISK, 0)
    sql = load(write_text(story, story.path))
    assert states(sql, 1) == [
        ("Running", 0), ("S", 1000), ("R", 1000), ("Running", 2000), ("S", 3000), ("R", 3000),
        ("Running", 4000), ("R+", 5000), ("Running", 5001), ("D", 6000)]
    assert sql(f"""select {TID('s.utid')}, {TID('waker_utid')} from thread_state s
                   where waker_utid order by id""") == [(1, 2), (2, 1), (1, 2)]


def test_a_pid_that_is_used_again_without_a_birth(story, load):
    for start, name in (0, "old"), (5000, "new"):
        story.names[7] = name
        story.switch(start, 0, 0, 7)
        story.mark(start + 100, 7, f"{name} mark")
        story.switch(start + 1000, 7, DEAD, 0)
    assert load(story.saved())("""select thread.name, sched.dur, slice.name from thread
                                  join sched using (utid) join thread_track t using (utid)
                                  join slice on track_id = t.id order by sched.ts""") == \
        [("old", 1000, "old mark"), ("new", 1000, "new mark")]


def test_slices_that_start_together_nest(story, load):
    """As most do in text, which has only microseconds."""
    chance, now, around, truth = random.Random(1), 0, [], []
    while len(truth) < 500 or around:
        now += chance.choice([0, 0, 0, 1000])
        if around and (len(truth) >= 500 or chance.random() < 0.55):
            story.mark(now, 1, "E")
            around.pop()[2] = now
        else:
            truth.append([f"mark{len(truth)}", now, None, len(around)])
            story.mark(now, 1, f"B|1|{truth[-1][0]}")
            around.append(truth[-1])
    assert sorted(slices(load(story.saved()), "marks")) == sorted(map(tuple, truth))


def test_calls_without_entries_are_made_to_nest(story, load):
    story.mark(0, 1, "start")
    story.call("child", 995, 2000, depth=1, has_entry=False)
    story.call("sibling", 1998, 3000, depth=1, has_entry=False)
    story.call("parent", 1000, 4000, has_entry=False)
    assert slices(load(story.saved()), "calls") == \
        [("parent", 995, 4000, 0), ("child", 995, 2000, 1), ("sibling", 2000, 3000, 1)]


def test_counters_overlapping_slices_and_other_events(story, load):
    story.names[1] = "app"
    story.switch(0, 0, 0, 1)
    for ts, text in enumerate(["C|1|queue|3", "S|1|load|7", "S|1|save|8", "F|1|load|7",
                               "S|1|load|9", "F|1|save|8", "F|1|load|9", "C|1|queue|-0.5"], 1):
        story.mark(100 * ts, 1, text)
    story.add(2000, 1, "ask", id=42)
    story.add(2100, 1, "sys_enter_read")
    story.add(2200, 1, "sys_exit_read", ret=-11)
    sql = load(story.saved())
    assert sql(f"""select process.name, t.name, ts - {START}, value from counter
                   join process_counter_track t on track_id = t.id
                   join process using (upid)""") == \
        [("app", "queue", 100, 3), ("app", "queue", 800, -0.5)]
    assert slices(sql, "async") == [("load", 200, 400, 0), ("save", 300, 600, 0),
                                    ("load", 500, 700, 0)]
    assert sql("select count(distinct track_id) from slice where category = 'async'") == [2]
    assert sql("""select name, key, display_value from slice join args using (arg_set_id)
                  order by ts""") == \
        [("ask", "debug.text", "id=42"), ("read", "debug.result", "-11")]


def test_run_time_events_are_left_out_unless_asked_for(story, load):
    story.switch(0, 0, 0, 1)
    story.add(100, 1, "sched_stat_runtime", comm="task1", pid=1, runtime=100)
    assert not slices(load(story.saved()), "events")
    assert len(slices(load(story.path, "-e", "sched"), "events")) == 1


def test_spans_and_counters_of_a_plugin(load):
    text = "".join(f"  <idle>-0 [001] d... 1.0{i}0000: cpu_frequency: state={mhz}000 cpu_id=1\n"
                   for i, mhz in enumerate([800, 2000, 1200]))
    sql = load("-", "--plugin", BUILD / "examples/cpufreq.so", stdin=text.encode())
    assert sql("""select track.name, slice.name, dur from slice join track on track_id = track.id
                  where dur order by ts""") == \
        [("pstate", "800 MHz", 10**7), ("pstate", "2000 MHz", 10**7)]
    assert sql("""select value from counter join counter_track t on track_id = t.id
                  where name = 'CPU 1 step (MHz)' order by ts""") == [1200, -800]


def test_samples_have_their_stacks(load):
    trace = RECORDED / "shapes.ktr"
    sql = load(trace)
    sites = {site: rest for site, *rest in sql("""
        select c.id, parent_id, name from stack_profile_callsite c
        join stack_profile_frame f on frame_id = f.id""")}

    def path(site):
        return () if site is None else (*path(sites[site][0]), sites[site][1].split(" (")[0])

    theirs, ours = Counter(), Counter()
    for site in sql("select callsite_id from perf_sample"):
        theirs[path(site)] += 1
    for sample in samples(trace):
        ours[tuple(frame["name"] for frame in sample["frames"])] += 1
    assert theirs == ours and ours
    assert sql("""select length(build_id) from stack_profile_mapping
                  where name = '/tmp/demo/profiled'""") == [40]


def test_a_sleep_says_where_it_waited(load):
    assert "nap_long" in load(FIXTURES / "ktr/incident.ktr")(
        "select distinct blocked_function from thread_state where state = 'S'")


def test_names_stay_text_and_namesakes_two(load):
    sql = load(HOSTILE)
    report = tables(HOSTILE, "--syscalls")
    names = Counter(sql("select category, name from slice where dur"))
    assert names["calls", "f_twin (left.c:1)"] == names["calls", "f_twin (right.c:1)"] == 4
    assert all(names["syscalls", row["name"]] == row["count"] for row in report["syscalls"])
    assert run_times(sql) == run_times_in_report(HOSTILE)
    assert all(name.replace("\t", "").isprintable()
               for name in sql("select name from thread where tid"))


@pytest.mark.parametrize("path", INPUTS, ids=lambda path: path.name)
def test_every_kind_of_input_has_the_run_times_of_the_report(load, path):
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    sql = load("-", stdin=data, status=None)
    if sql("select 1 from sched"):
        assert run_times(sql) == run_times_in_report("-", stdin=data, status=None)
    else:
        assert sql("select 1 from slice")
        assert "sched_switch" in ktr("report", "-", "--sched", stdin=data, status=1).err


def test_perf_data(load, tmp_path):
    perf = Recordings.unpack("7", tmp_path)
    for name in "sched.data", "all-switches.data", "waits.script":
        sql = load(perf / name, env=perf.env)
        assert run_times(sql) == run_times_in_report(perf / name, env=perf.env)
        if name.endswith(".data"):
            assert_states_equal(sql, perf / name, env=perf.env)
    assert load(perf / "fp.data", env=perf.env)("select count(*) from perf_sample") == \
        [len(perf.scripted("fp"))]


def test_memory_does_not_grow_with_the_trace(tmp_path):
    def peak_kb(turns):
        switch = ("sched_switch: prev_comm=a prev_pid={} prev_prio=120 prev_state=R ==> "
                  "next_comm=a next_pid={} next_prio=120").format
        steps = switch(0, 1), "tracing_mark_write: B|1|x", "tracing_mark_write: E", switch(1, 0)
        text, trace = tmp_path / "long.txt", tmp_path / "long.ktr"
        text.write_text("".join(f" a-{int(j > 0)} [000] .... {i}.{j}00000: {step}\n"
                                for i in range(turns) for j, step in enumerate(steps)))
        ktr("export", text, "-o", trace)
        done = subprocess.run(["/usr/bin/time", "-f%M", KTR, "export", trace, "--format", "pftrace",
                               "-o", "/dev/null"], capture_output=True, check=True)
        return int(done.stderr.split()[-1])

    # The second has 8 MB more of packets.
    assert peak_kb(200_000) < peak_kb(60_000) + 5000
