"""Which name a task goes by, where events give several."""
from support.story import DEAD, RUNNABLE, SLEEPING, keyed
from support.tools import FIXTURES, tables


def test_waiting_for_a_child_does_not_rename_it():
    tasks = tables(FIXTURES / "ktr/sched.ktr", "--sched")["tasks"]
    assert keyed(tasks, "pid", "comm")[168] == "known"


def test_a_thread_that_execs_leaves_its_leader_the_old_name(story):
    story.names = {1: "sh", 7: "boss", 8: "boss"}
    story.spawn(0, 1, 7)
    story.switch(100, 1, SLEEPING, 7)
    story.spawn(200, 7, 8, is_thread=True)
    story.switch(300, 0, RUNNABLE, 8, cpu=1)
    story.switch(1100, 7, DEAD, 0)
    story.add(1200, 7, "task_rename", 1, pid=7, oldcomm="boss", newcomm="sleep")
    story.add(1300, 7, "sched_process_exec", 1, filename="/bin/sleep", pid=7, old_pid=8)
    story.add(5300, 7, "sched_switch", 1, prev_comm="sleep", prev_pid=7, prev_state=DEAD)
    runs = keyed(story.tables("--sched")["tasks"], "comm", "pid run_ns")
    assert (runs["boss"], runs["sleep"]) == ((7, 1000), (7, 5000))


def test_a_pid_that_comes_back_under_another_name_is_another_task(story):
    story.names = {7: "first"}
    story.switch(0, 0, RUNNABLE, 7)
    story.switch(100, 7, DEAD, 0)
    story.names = {7: "second"}
    story.wake(1000, 0, 7)
    story.switch(1050, 0, RUNNABLE, 7)
    story.switch(1350, 7, SLEEPING, 0)
    assert keyed(story.tables("--sched")["tasks"], "comm", "pid run_ns total_ns") == {
        "first": (7, 100, 0), "second": (7, 300, 50)}
