"""Which event a stack belongs to, when other things come between the two."""
import pytest

from support.profiles import RECORDED
from support.story import IRQS_OFF, PREEMPTED, SLEEPING, keyed
from support.tools import events, ktr, tables

WRITE = 4


def nothing(story, ts):
    pass


def wakeup(story, ts):
    """As on the way out of an interrupt, which has no flag of its own by then."""
    story.wake(ts, 1, 9, common_flags=IRQS_OFF)


def preemption(story, ts):
    story.add(ts, 1, "sched_switch", prev_pid=1, prev_state=PREEMPTED, next_pid=9,
              common_flags=IRQS_OFF)
    story.stack(ts + 1, 1, "sched_switch", ["preempted"], common_flags=IRQS_OFF)
    story.switch(ts + 2, 9, SLEEPING, 1)


def own_progress(story, ts):
    story.mark(ts, 1, "on its way")


def wait(story, start, stack_at, caller, **values):
    story.add(start, 1, "contention_begin", lock_addr=0x100, flags=WRITE, **values)
    story.stack(stack_at, 1, "contention_begin", [caller], **values)
    story.add(start + 500, 1, "contention_end", lock_addr=0x100)


def callers(story):
    """The waits by caller, which the locks and the weight of their event must agree on."""
    by_lock = keyed(story.tables("--locks")["lock_callers"], "caller", "count")
    profile = story.tables("--profile", "--weight", "lock:contention_begin")["profile"]
    assert by_lock == {row["name"]: row["self"] for row in profile if row["name"][0] != "["}
    return by_lock


@pytest.mark.parametrize("between, stack_at", [
    (nothing, 20), (wakeup, 20), (preemption, 20), (nothing, -20), (wakeup, -20)])
def test_a_stack_reaches_its_event_past_what_cuts_in(story, between, stack_at):
    for start, caller in (1000, "first"), (2000, "second"):
        wait(story, start, start + stack_at, caller)
        between(story, start + stack_at // 2)
    assert callers(story) == {"first": 1, "second": 1}


@pytest.mark.parametrize("stack_at", [20, -20])
@pytest.mark.parametrize("between, flags", [(own_progress, 0), (wakeup, IRQS_OFF)])
def test_a_stack_is_not_given_to_an_event_that_the_task_has_left_behind(story, between, flags,
                                                                        stack_at):
    wait(story, 1000, 1000 + stack_at, "other", common_flags=flags)
    between(story, 1000 + stack_at // 2)
    wait(story, 2000, 2001, "own")
    assert callers(story) == {"own": 1}


def test_waits_without_a_stack_stay_in_their_locks_row(tmp_path):
    whole, part = RECORDED / "waits.ktr", tmp_path / "part.ktr"
    # Without the stacks of the second waiter.
    ktr("export", whole, "-F", "stack: common_pid != 171", "-F", "sys_*_futex: common_pid > 0",
        "-o", part)
    assert len(events(part, "-e", "ktr:stack")) < len(events(whole, "-e", "ktr:stack"))
    [address] = [row["address"] for row in tables(whole, "--locks")["locks"]
                 if row["name"] == "ledger_lock"]
    assert [(row["kind"], row["count"]) for row in tables(part, "--locks")["locks"]
            if row["address"] == address] == [("mutex", 29)]
