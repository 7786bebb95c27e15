"""--workqueues, --timers, --power and --reclaim, on stories whose every answer is known."""
import json

import pytest

from support.browser import Browser
from support.sql import answers, values
from support.story import EVENTS, FULL_NAMES, SLEEPING, START, Story, keyed
from support.tools import ktr, tables

US, MS = 10**3, 10**6
JIFFY = 4 * MS
AWAKE = 2**32 - 1
DEFERRABLE = 0x80000
WORK = "ulong work, string function"
OWN_EVENTS = {
    "workqueue:workqueue_queue_work": f"{WORK}, string workqueue",
    "workqueue:workqueue_execute_start": WORK, "workqueue:workqueue_execute_end": WORK,
    "timer:timer_start": "ulong timer, string function, ulong expires, ulong now, u32 flags",
    "timer:timer_expire_entry": "ulong timer, ulong now, string function, ulong baseclk",
    "timer:timer_expire_exit": "ulong timer",
    "power:cpu_idle": "u32 state, u32 cpu_id", "power:cpu_frequency": "u32 state, u32 cpu_id",
    "ktr:idle_state": "s32 cpu_id, s32 state, string name", "ktr:frequency": "s32 cpu_id, u64 khz",
    **{f"vmscan:mm_vmscan_{kind}_reclaim_{end}": fields for kind in ("direct", "memcg")
       for end, fields in (("begin", "s32 order"), ("end", "ulong nr_reclaimed"))},
    "compaction:mm_compaction_begin": "u8 sync", "compaction:mm_compaction_end": "u8 sync",
    "compaction:mm_compaction_migratepages": "ulong nr_migrated, ulong nr_failed",
    "oom:mark_victim": "s32 pid",
}


@pytest.fixture(autouse=True)
def own_events(monkeypatch):
    for name, fields in OWN_EVENTS.items():
        monkeypatch.setitem(EVENTS, name, fields)
        monkeypatch.setitem(FULL_NAMES, name.split(":")[1], name)


def queue(story, ts, work, function, name="events", pid=1, cpu=0):
    story.add(ts, pid, "workqueue_queue_work", cpu, work=work, function=function, workqueue=name)


def execute(story, start, end, work, function, pid=20, cpu=1):
    for ts, event in (start, "workqueue_execute_start"), (end, "workqueue_execute_end"):
        if ts is not None:
            story.add(ts, pid, event, cpu, work=work, function=function)


def tell_work(story, slower=1):
    """`flush` is queued again while it runs, and `sync` frees itself for another worker's item."""
    for queued, start, end, work, function, name, pid, cpu in [
            (0, 10, 40, 0xa0, "flush", "events", 20, 1),
            (20, 50, 55, 0xa0, "flush", "events", 20, 1),
            (60, 61, 90, 0xb0, "sync", "disk", 20, 1),
            (70, 77, 95, 0xb0, "reuse", "disk", 21, 0)]:
        queue(story, queued * MS * slower, work, function, name)
        execute(story, start * MS * slower, end * MS * slower, work, function, pid, cpu)
    return story


WORK_SUMS = "count total_ns delay_count delay_total_ns delay_max_ns"


def test_work_has_its_delay_and_run_time_by_function_and_queue(story):
    found = tell_work(story).tables("--workqueues", "--strict")
    assert keyed(found["work"], "name", WORK_SUMS) == {
        "flush": (2, 35 * MS, 2, 40 * MS, 30 * MS), "sync": (1, 29 * MS, 1, MS, MS),
        "reuse": (1, 18 * MS, 1, 7 * MS, 7 * MS)}
    by_queue = {"events": (2, 35 * MS, 2, 40 * MS, 30 * MS),
                "disk": (2, 47 * MS, 2, 8 * MS, 7 * MS)}
    assert keyed(found["workqueues"], "name", WORK_SUMS) == by_queue and not found["notes"]
    assert keyed(story.tables("--workqueues", "--by", "workqueue")["work"], "name workqueue",
                 "count delay_count") == {("flush", "events"): (2, 2), ("sync", "disk"): (1, 1),
                                          ("reuse", "disk"): (1, 1)}
    assert story.tables("--summary")["work"] == found["work"]


def test_sql_has_the_spans_and_the_tables(story):
    found = answers(["SELECT sum(duration_ns) FROM spans WHERE kind = 'work_delay'",
                     "SELECT sum(delay_total_ns) FROM workqueues"], tell_work(story).saved())
    assert list(map(values, found)) == [[(48 * MS,)]] * 2


def test_a_delay_belongs_to_the_worker_that_ran_it(story):
    worst = tell_work(story).tables("--workqueues")["worst_work_delays"]
    assert [(row["start_ns"] - START, row["pid"], row["cpu"], row["workqueue"]) for row in worst] \
        == [(20 * MS, 20, 1, "events"), (0, 20, 1, "events"), (70 * MS, 21, 0, "disk"),
            (60 * MS, 20, 1, "disk")]
    assert story.spans("work_delay", "--pid", "21") == {"reuse": (1, 7 * MS, 0)}


def test_work_that_the_trace_cuts_is_counted_apart(story):
    execute(story, None, MS, 1, "early")
    execute(story, 2 * MS, 3 * MS, 2, "queued_early")
    queue(story, 4 * MS, 3, "cancelled")
    execute(story, 5 * MS, 6 * MS, 3, "at_its_address")
    queue(story, 7 * MS, 4, "requeued")
    queue(story, 8 * MS, 4, "requeued")
    execute(story, 10 * MS, 11 * MS, 4, "requeued")
    execute(story, 12 * MS, 13 * MS, 5, "wq_barrier_func")
    queue(story, 14 * MS, 6, "across")
    story.add(16 * MS, 1, "ask")
    story.lose_before(16 * MS)
    execute(story, 17 * MS, 18 * MS, 6, "across")
    queue(story, 19 * MS, 7, "late")
    execute(story, 20 * MS, None, 7, "late")
    found = story.tables("--workqueues")
    assert keyed(found["work"], "name", "count unpaired delay_total_ns delay_unpaired") == {
        "early": (0, 1, None, 0), "queued_early": (1, 0, None, 1),
        "at_its_address": (1, 0, None, 1), "requeued": (1, 0, 2 * MS, 1),
        "wq_barrier_func": (1, 0, None, 0), "across": (1, 0, None, 1), "late": (0, 1, MS, 0)}
    assert "2 runs cut by lost" in found["notes"] and "4 delays cut" in found["notes"]


def test_work_at_scale(story):
    for index in range(20_000):
        queue(story, index * US, 64 * index + 8, f"f{index % 7}")
        execute(story, (index + 5000) * US, (index + 5000) * US + 300, 64 * index + 8,
                f"f{index % 7}")
    rows = story.tables("--workqueues")["workqueues"]
    assert keyed(rows, "name", WORK_SUMS) == \
        {"events": (20_000, 20_000 * 300, 20_000, 20_000 * 5 * MS, 5 * MS)}


def test_the_spans_serve_why_and_diff(story, tmp_path):
    tell_work(story)
    story.switch(9 * MS, 0, 0, 20, 1)
    story.switch(15 * MS, 20, SLEEPING, 0, 1)
    story.wake(38 * MS, 0, 20, 1)
    story.switch(39 * MS, 0, 0, 20, 1)
    causes = json.loads(ktr("why", "work:flush", story.saved(), "--format", "json").out)["tables"]
    assert keyed([row for row in causes["causes"] if not row["depth"]], "cause", "duration_ns") \
        == {"blocked": 23 * MS, "running": 6 * MS, "runqueue": MS}
    assert "flush before it ran in task20-20" in ktr("why", "work_delay", story.path).out
    slow = tell_work(Story(path=tmp_path / "slow.dat"), 2).saved()
    for words, table, old in [(["--workqueues"], "work", 35),
                              (["--hist", "work_delay"], "spans", 40)]:
        rows = json.loads(ktr("diff", story.path, slow, *words, "--format", "json").out)["tables"]
        assert keyed(rows[table], "name", "old_total_ns new_total_ns")["flush"] == \
            (old * MS, 2 * old * MS)


CLOCK = 10**18  # the timers' own, which is not the trace's


def arm(story, ts, timer, function, due, slack=0):
    story.add(ts, 1, "hrtimer_start", hrtimer=timer, function=function, expires=CLOCK + due,
              softexpires=CLOCK + due - slack)


def fire(story, start, end, timer, function, now=None, cpu=1):
    story.add(start, 5, "hrtimer_expire_entry", cpu, hrtimer=timer, function=function,
              now=CLOCK + (start if now is None else now))
    story.add(end, 5, "hrtimer_expire_exit", cpu, hrtimer=timer)


def tell_hrtimers(story):
    fire(story, 0, MS, 9, "old")
    arm(story, 1 * MS, 1, "slow", 10 * MS)
    arm(story, 2 * MS, 2, "behind", 11 * MS)
    fire(story, 12 * MS, 17 * MS, 1, "slow")
    fire(story, 17 * MS, 18 * MS, 2, "behind", now=12 * MS)
    arm(story, 19 * MS, 3, "moved", 20 * MS)
    arm(story, 19 * MS + 1, 3, "moved", 30 * MS, slack=5 * MS)
    fire(story, 27 * MS, 28 * MS, 3, "moved")
    arm(story, 40 * MS, 4, "past", 0)
    fire(story, 43 * MS, 44 * MS, 4, "past")
    arm(story, 45 * MS, 5, "cancelled", 46 * MS)
    return story


def test_an_hrtimer_is_late_from_the_end_of_its_slack(story):
    found = tell_hrtimers(story).tables("--timers")
    assert keyed(found["timers"], "name", "kind total_ns late_total_ns slack_ns late_unpaired") == {
        "old": ("hrtimer", MS, None, None, 1), "slow": ("hrtimer", 5 * MS, 2 * MS, 0, 0),
        "behind": ("hrtimer", MS, 6 * MS, 0, 0), "moved": ("hrtimer", MS, 0, 5 * MS, 0),
        "past": ("hrtimer", MS, 3 * MS, 0, 0)}
    worst = found["worst_late_timers"][0]
    assert (worst["start_ns"] - START, worst["pid"], worst["cpu"]) == (11 * MS, 5, 1)
    assert "lateness of 1 run is unknown" in found["notes"]


def test_a_loss_elsewhere_cuts_a_timers_lateness_and_not_its_run(story):
    arm(story, 0, 1, "tick", 5 * MS)
    fire(story, 6 * MS, 9 * MS, 1, "tick")
    story.add(7 * MS, 1, "ask")
    story.lose_before(7 * MS)
    assert story.spans("timer_run") == {"tick": (1, 3 * MS, 0)}
    assert story.spans("timer_late") == {"tick": (0, 0, 1)}


@pytest.mark.parametrize("long", [4, 8])
def test_the_wheel_is_late_by_jiffies_whose_length_the_trace_shows(story, long):
    story.long = long
    first = 2**32 - 50
    for timer, (function, asked, rounded, ran, flags) in enumerate([
            ("too_soon", 2, 3, 5, 0), ("punctual", 99, 104, 104, 0), ("late", 100, 104, 107, 0),
            ("patient", 10, 11, 200, DEFERRABLE)], 1):
        def jiffies(count):
            return (first + count) % 2**(8 * long)

        story.add(MS, 1, "timer_start", timer=timer, function=function, now=jiffies(0),
                  expires=jiffies(asked), flags=flags)
        story.add(ran * JIFFY + 9, 0, "timer_expire_entry", timer=timer, function=function,
                  now=jiffies(ran), baseclk=jiffies(rounded))
        story.add(ran * JIFFY + 19, 0, "timer_expire_exit", timer=timer)
    assert keyed(story.tables("--timers")["timers"], "name",
                 "kind total_ns late_max_ns slack_ns deferrable") == {
        "too_soon": ("wheel", 10, None, None, 0), "punctual": ("wheel", 10, 0, 5 * JIFFY, 0),
        "late": ("wheel", 10, 3 * JIFFY, 4 * JIFFY, 0), "patient": ("wheel", 10, None, None, 1)}


def idle(story, ms, state, cpu=0):
    story.add(ms * MS, 0, "cpu_idle", cpu, state=state, cpu_id=cpu)


def tell_power(story):
    """CPU 0 idles four times, CPU 1 from before the trace and again to its end, CPU 2 never."""
    story.add(0, 0, "idle_state", cpu_id=0, state=2, name="C6")
    story.add(0, 0, "frequency", cpu_id=0, khz=800_000)
    idle(story, 10, 2)
    story.add(29 * MS, 0, "local_timer_entry")
    story.add(29 * MS + 1, 0, "hrtimer_expire_entry", function="hrtimer_wakeup")
    story.add(29 * MS + 2, 0, "hrtimer_expire_entry", function="second")
    idle(story, 30, AWAKE)
    story.switch(31 * MS, 0, 0, 7)
    story.add(35 * MS, 8, "cpu_frequency", 2, state=1_804_800, cpu_id=0)
    story.add(36 * MS, 0, "frequency", cpu_id=0, khz=800_000)
    story.switch(39 * MS, 7, SLEEPING, 0)
    idle(story, 40, 1)
    idle(story, 41, 0)
    idle(story, 45, AWAKE)
    idle(story, 46, AWAKE)
    story.add(46 * MS + 1, 0, "irq_handler_entry", name="eth0")
    story.add(47 * MS, 0, "local_timer_entry")
    story.add(47 * MS + 1, 0, "hrtimer_expire_entry", function="tick")
    idle(story, 50, 2)
    idle(story, 80, AWAKE)
    story.switch(81 * MS, 0, 0, 7)
    story.switch(89 * MS, 7, SLEEPING, 0)
    idle(story, 90, 1)
    idle(story, 25, AWAKE, 1)
    idle(story, 60, 2, 1)
    story.add(100 * MS, 8, "local_timer_entry", 2)
    return story


def times(rows, keys):
    return {key: ns / MS for key, ns in keyed(rows, keys, "time_ns").items()}


def test_each_cpus_time_is_in_some_state(story):
    found = tell_power(story).tables("--power", "--strict")
    assert times(found["idle_cpus"], "cpu state") == {
        (0, "busy"): 35, (0, "state2"): 50, (0, "state1"): 15,
        (1, "unknown"): 25, (1, "busy"): 35, (1, "state2"): 40, (2, "busy"): 100}
    assert keyed(found["idle"], "state", "name count max_ns")["state2"] == ("C6", 2, 30 * MS)
    assert keyed(found["idle"], "state", "time_percent")["state2"] == pytest.approx(30)
    assert story.spans("idle") == {"state2": (2, 50 * MS, 1), "state1": (1, 5 * MS, 1),
                                   "unknown": (0, 0, 1)}
    window = story.tables("--power", "--from", "+20ms", "--to", "+55ms", "--cpu", "0")
    assert times(window["idle"], "state") == {"state2": 15, "state1": 5, "busy": 15}
    assert times(window["cpu_frequencies"], "khz") == {800_000: 15, 1_804_800: 20}


def test_a_frequency_lasts_from_the_recorders_reading_to_the_kernels_change(story):
    assert keyed(tell_power(story).tables("--power")["cpu_frequencies"], "cpu frequency",
                 "time_ns busy_ns") == {(0, "800 MHz"): (35 * MS, 15 * MS),
                                        (0, "1804.8 MHz"): (65 * MS, 20 * MS)}


def test_the_first_interrupt_ends_the_idling(story):
    assert keyed(tell_power(story).tables("--power")["idle_ends"], "cause name comm",
                 "count mean_idle_ns") == {
        ("timer", "hrtimer_wakeup", "task7"): (1, 20 * MS),
        ("interrupt", "eth0", None): (1, 5 * MS), ("wakeup", None, "task7"): (1, 30 * MS)}


def test_no_state_or_frequency_lasts_across_a_loss(story):
    tell_power(story).lose_before(80 * MS)
    found = story.tables("--power")
    assert times(found["idle_cpus"], "cpu state")[0, "state2"] == 20
    assert times(found["idle_cpus"], "cpu state")[1, "state2"] == 40
    assert times(found["cpu_frequencies"], "khz") == {800_000: 35, 1_804_800: 15}
    assert len(found["idle_ends"]) == 2 and "events were lost" in found["notes"]


def tell_reclaim(story):
    story.names[30] = "kcompactd0"
    story.add(0, 7, "mm_vmscan_direct_reclaim_end", nr_reclaimed=99)
    for start, end, pid, kind, pages in [(1, 5, 7, "direct", 32), (2, 4, 8, "memcg", 5),
                                         (6, 16, 7, "direct", 1)]:
        story.add(start * MS, pid, f"mm_vmscan_{kind}_reclaim_begin")
        story.add(end * MS, pid, f"mm_vmscan_{kind}_reclaim_end", 1, nr_reclaimed=pages)
    for start, end, pid, cpu in (20, 23, 7, 3), (21, 41, 30, 4):
        story.switch(start * MS - 1, 0, 0, pid, cpu)
        story.add(start * MS, pid, "mm_compaction_begin", cpu)
        for step in 1, 2:
            story.add(start * MS + step, pid, "mm_compaction_migratepages", cpu, nr_migrated=pid,
                      nr_failed=1)
        story.add(end * MS, pid, "mm_compaction_end", cpu)
    story.add(50 * MS, 8, "mark_victim", pid=7)
    return story


def test_stalls_go_by_task_and_kcompactd_has_none(story):
    found = tell_reclaim(story).tables("--reclaim")
    assert keyed(found["stalls"], "pid kind", "count total_ns pages unpaired") == {
        (7, "direct"): (2, 14 * MS, 33, 1), (8, "memcg"): (1, 2 * MS, 5, 0),
        (7, "compaction"): (1, 3 * MS, 14, 0)}
    assert keyed(found["compaction"], "kind", "total_ns moved_pages failed_pages") == \
        {"direct": (3 * MS, 14, 2), "kcompactd": (20 * MS, 60, 2)}
    assert keyed(found["oom_kills"], "pid", "comm resident_bytes") == {7: ("task7", None)}
    assert "The OOM killer ended task7-7." in story.report("--summary").out


TEXT = """\
 a-7 [000] ..... 1.000000: workqueue_queue_work: work struct=12345678 function=f [m] \
workqueue=my queue req_cpu=64 cpu=-1
 a-7 [000] ..... 1.000001: workqueue_queue_work: work struct=00c0ffee function=f [m] \
workqueue=my queue req_cpu=64 cpu=-1
 k-9 [000] ..... 1.000010: workqueue_execute_start: work struct 12345678: function f [m]
 k-9 [000] ..... 1.000015: workqueue_execute_end: work struct 12345678
 k-9 [000] ..... 1.000020: workqueue_execute_start: work struct (____ptrval____): function g
 k-9 [000] ..... 1.000021: workqueue_execute_end: work struct (____ptrval____): function g
 a-7 [000] d.... 1.000100: timer_start: timer=0000000012345678 function=t expires=1099 \
[timeout=99] bucket_expiry=1104 cpu=0 idx=75 flags=P|I
 a-7 [000] d.... 1.000101: timer_start: timer=00000000000000ab function=d expires=1001 \
[timeout=1] bucket_expiry=1002 cpu=0 idx=75 flags=D|P
 a-7 [000] ..s.. 1.106000: timer_expire_entry: timer=0000000012345678 function=t now=1106 \
baseclk=1104
 a-7 [000] ..s.. 1.106003: timer_expire_exit: timer=0000000012345678
 a-7 [000] ..s.. 1.106004: timer_expire_entry: timer=00000000000000ab function=d now=1106 \
baseclk=1002
 a-7 [000] ..s.. 1.106005: timer_expire_exit: timer=00000000000000ab
 a-7 [000] ..... 2.000000: mark_victim: pid=8 comm=a b=c total-vm=9000kB anon-rss=100kB \
file-rss:20kB shmem-rss:4kB uid=0 pgtables=64kB oom_score_adj=-500
"""


def test_the_kernels_text_gives_the_same_fields(tmp_path):
    trace = tmp_path / "trace.txt"
    trace.write_text(TEXT)
    found = tables(trace, "--workqueues", "--timers", "--reclaim")
    assert keyed(found["work"], "name", "total_ns delay_total_ns") == \
        {"f": (5 * US, 10 * US), "g": (US, None)}
    assert found["workqueues"][0]["name"] == "my queue"
    assert keyed(found["timers"], "name", "late_max_ns slack_ns deferrable") == \
        {"t": (2 * MS, 5 * MS, 0), "d": (None, None, 1)}
    assert keyed(found["oom_kills"], "comm", "resident_bytes oom_score_adj invoked_by") == \
        {"a b=c": (124 << 10, -500, "a-7")}
    assert "work struct 12345678: function f [m]" in ktr("report", trace).out
    assert "(____ptrval____) for addresses" in ktr("report", trace, "--workqueues").out


@pytest.mark.parametrize("words, flag", [
    ("--workqueues", "--workqueues"), ("--hist timer_late", "--timers"), ("--hist idle", "--power"),
    ("--hist compaction", "--reclaim")])
def test_a_trace_without_the_events_is_told_how_to_record(story, words, flag):
    story.add(0, 1, "ask")
    assert f"ktr record {flag}" in story.report(*words.split(), status=1).err


def test_a_trace_without_idle_events_has_its_frequencies_in_the_summary(story):
    story.switch(0, 7, SLEEPING, 8)
    story.add(MS, 8, "cpu_frequency", state=800_000, cpu_id=0)
    story.add(2 * MS, 8, "cpu_frequency", state=800_000, cpu_id=2**32 - 1)
    story.add(4 * MS, 8, "ask")
    assert keyed(story.tables("--summary")["cpu_frequencies"], "khz", "time_ns busy_ns") == \
        {800_000: (3 * MS, None)}
    assert not story.tables("--power")["idle"]


def test_each_has_a_tab_and_tracks(story, tmp_path):
    trace = tell_reclaim(tell_power(tell_hrtimers(tell_work(story)))).saved()
    ktr("export", trace, "-o", tmp_path / "a.html")
    with Browser() as browser:
        browser.open(tmp_path / "a.html")
        assert {"Workqueues", "Timers", "Power", "Reclaim"} <= set(browser.texts("nav a"))
        assert {"work", "work_delay", "CPU 1 timer_run", "timer_late", "CPU 0 idle", "reclaim",
                "compaction"} <= set(browser.run("groupsOf().map(g => g.title)"))
        assert not browser.errors
