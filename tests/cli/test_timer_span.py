"""The span `timer`, on stories in which every timer's lateness is known."""
import pytest

from support.story import HARDIRQ, PREEMPTED, SLEEPING, SOFTIRQ, START, Story, keyed
from support.tools import ktr

REALTIME = 1_700_000_000 * 10**9
ADDRESS = 0xc0001000


@pytest.fixture
def story(tmp_path):
    story = Story(path=tmp_path / "story.dat")
    story.switch(0, 0, PREEMPTED, 1)
    return story


def arm(story, ts, pid, due, slack=0, base=START, address=ADDRESS, **values):
    story.add(ts, pid, "hrtimer_start", hrtimer=address, softexpires=base + due,
              expires=base + due + slack, **values)


def expire(story, ts, woken, host=0, read_at=None, base=START, address=ADDRESS, flags=HARDIRQ,
           function="hrtimer_wakeup"):
    """The callback lasts 20 ns. The kernel has read the timer's clock at `read_at`."""
    story.add(ts, host, "hrtimer_expire_entry", hrtimer=address, now=base + (read_at or ts),
              function=function, common_flags=flags)
    if woken:
        story.wake(ts + 10, host, woken, common_flags=flags)
    story.add(ts + 20, host, "hrtimer_expire_exit", hrtimer=address, common_flags=flags)


def nap(story, at, due, fired, runs, slack=0, base=START):
    arm(story, at, 1, due, slack, base)
    story.switch(at + 10, 1, SLEEPING, 0)
    expire(story, fired, 1, base=base)
    story.switch(runs, 0, PREEMPTED, 1)


def spans(story, *words):
    """{start: (pid, duration)}"""
    worst = story.tables("--hist", "timer", *words)["worst"]
    return {start - START: rest
            for start, rest in keyed(worst, "start_ns", "pid duration_ns").items()}


@pytest.mark.parametrize("base", [START, REALTIME, 0])
def test_runs_from_when_the_timer_was_due_on_any_clock(story, base):
    nap(story, 100, 1000, 26_000, 26_500, base=base)
    assert spans(story) == {1000: (1, 25_500)}


def test_slack_is_not_lateness(story):
    nap(story, 100, 1000, 1200, 1300, slack=500)
    nap(story, 2000, 3000, 3700, 3800, slack=500)
    assert spans(story) == {1200: (1, 100), 3500: (1, 300)}


def test_a_timer_for_the_past_is_due_when_it_is_armed(story):
    nap(story, 5000, 100, 5100, 5200)
    assert spans(story) == {5000: (1, 200)}


def test_timers_that_expire_together_share_one_reading_of_the_clock(story):
    arm(story, 100, 1, 1000)
    story.switch(110, 1, SLEEPING, 0)
    expire(story, 2000, None, address=ADDRESS + 64, function="tick_nohz_handler")
    expire(story, 9000, 1, read_at=2000)
    story.switch(9100, 0, PREEMPTED, 1)
    assert spans(story) == {1000: (1, 8100)}


def test_an_early_wakeup_is_no_span(story):
    arm(story, 100, 1, 5000)
    story.switch(110, 1, SLEEPING, 2)
    story.wake(500, 2, 1)
    story.switch(9000, 2, SLEEPING, 1)
    nap(story, 10_000, 11_000, 11_100, 11_200)
    assert spans(story) == {11_000: (1, 200)}


def test_only_a_wakeup_of_the_owner_from_within_the_callback_counts(story):
    arm(story, 100, 1, 1000)
    story.switch(110, 1, SLEEPING, 0)
    expire(story, 1100, 7, function="watchdog_timer_fn")
    story.wake(1200, 0, 1, common_flags=HARDIRQ)
    story.switch(1300, 0, PREEMPTED, 7)
    story.switch(1400, 7, SLEEPING, 1)
    assert story.spans("timer") == {}


def test_another_thread_of_the_process_may_arm_it(story):
    story.spawn(10, 1, 2)
    story.switch(20, 1, SLEEPING, 2)
    story.spawn(30, 2, 3, is_thread=True)
    story.switch(40, 2, SLEEPING, 3)
    arm(story, 100, 3, 1000)
    expire(story, 1100, 2, host=3, function="timerfd_tmrproc")
    story.switch(1500, 3, PREEMPTED, 2)
    assert spans(story) == {1000: (2, 500)}


def test_a_task_that_has_not_left_its_cpu_is_done_at_the_wakeup(story):
    arm(story, 100, 1, 200)
    expire(story, 700, 1, host=1)
    story.switch(5000, 1, PREEMPTED, 2)
    story.switch(9000, 2, SLEEPING, 1)
    assert spans(story) == {200: (1, 510)}


def test_a_hard_timer_may_interrupt_a_soft_one(story):
    arm(story, 100, 1, 1000)
    story.switch(110, 1, SLEEPING, 9)
    story.add(2000, 9, "hrtimer_expire_entry", hrtimer=ADDRESS, now=START + 2000,
              common_flags=SOFTIRQ)
    expire(story, 2100, None, host=9, address=ADDRESS + 64, flags=HARDIRQ | SOFTIRQ)
    story.wake(2200, 9, 1, common_flags=SOFTIRQ)
    story.switch(2300, 9, SLEEPING, 1)
    assert spans(story) == {1000: (1, 1300)}


def test_what_lacks_an_end_or_meets_a_loss_is_counted(story):
    story.switch(10, 1, SLEEPING, 0)
    expire(story, 100, 1)
    story.switch(200, 0, PREEMPTED, 1)
    nap(story, 1000, 2000, 8000, 8100)
    story.lose_before(8000)
    nap(story, 9000, 9500, 9600, 9700)
    arm(story, 10_000, 1, 11_000)
    story.switch(10_010, 1, SLEEPING, 0)
    expire(story, 11_100, 1)
    assert story.spans("timer") == {"ordinary": (1, 200, 3)}


def test_a_span_is_named_by_its_tasks_policy(story):
    story.priorities[2] = 19
    nap(story, 100, 1000, 9000, 9100)
    story.switch(10_000, 1, SLEEPING, 2)
    arm(story, 10_100, 2, 11_000)
    story.switch(10_110, 2, SLEEPING, 0)
    expire(story, 11_200, 2)
    story.switch(11_300, 0, PREEMPTED, 2)
    assert story.spans("timer") == {"ordinary": (1, 8100, 0), "real-time": (1, 300, 0)}
    told = " ".join(ktr("why", "timer", story.saved()).out.split())
    assert "task2-2 took 300 ns" in told
    assert "task1-1 took 8.10 us" in " ".join(ktr("why", "timer:ordinary", story.path).out.split())


def test_an_event_of_the_system_timer_is_no_span(story):
    nap(story, 100, 1000, 1100, 1200)
    [row] = next(iter(story.tables("--hist", "timer:hrtimer_start.expires").values()))
    assert row["max"] == START + 1000


def test_names_the_events_that_the_trace_lacks(story):
    story.add(10, 1, "hrtimer_expire_entry")
    assert "no timer:hrtimer_start events" in story.report("--hist", "timer", status=1).err


def test_timers_at_scale(story):
    for at in range(1000, 2_001_000, 1000):
        nap(story, at, at + 500, at + 600, at + 700)
    assert story.spans("timer") == {"ordinary": (2000, 400_000, 0)}
