"""The names of system calls by each task's ABI, and calls that return under another number."""
import pytest

from support.story import keyed
from support.tools import tables

WIDE, TOP = [0x7ffc00001000], [0xffd01000]


def call(story, ts, number, arguments=(), pid=1, returns_as=None, result=0):
    story.add(ts, pid, "sys_enter", id=number, args=arguments)
    story.add(ts + 10, pid, "sys_exit", id=number if returns_as is None else returns_as, ret=result)


def names(story):
    found = story.tables("--syscalls")
    assert not any(row["unpaired"] for row in found["syscalls"])
    return keyed(found["syscalls"], "name", "count"), "32-bit" in found["notes"]


def test_an_exec_on_x86_says_which_abi_follows(story):
    call(story, 0, 59, WIDE, returns_as=11)
    call(story, 100, 20)
    story.spawn(150, 1, 2)
    call(story, 200, 64, pid=2)
    call(story, 300, 11, result=-2)
    call(story, 400, 358, returns_as=59)
    call(story, 500, 20)
    call(story, 600, 11)
    call(story, 700, 64, pid=2)
    assert names(story) == \
        (dict(execve=2, getpid=1, getppid=2, execveat=1, writev=1, munmap=1), False)


@pytest.mark.parametrize("arch, native", [("x86_64", "close"), ("aarch64", "io_cancel")])
def test_arguments_tell_the_abi_of_a_task_that_was_there_before(story, arch, native):
    story.arch = arch
    for pid, arguments in (1, WIDE), (2, [0, 0, 0, 0, 0, *TOP]):
        call(story, 0, 3, arguments, pid)
        call(story, 100, 3, pid=pid)
    call(story, 200, 3, TOP, pid=1)
    assert names(story) == ({native: 3, "read": 2}, False)
    call(story, 300, 3, [0xffffff9c], pid=3)
    assert names(story) == ({native: 4, "read": 2}, True)


def test_after_an_exec_on_arm64_the_abi_is_judged_anew(story):
    story.arch = "aarch64"
    call(story, 0, 221, WIDE)
    call(story, 100, 45, TOP)
    call(story, 200, 11)
    call(story, 300, 214, WIDE)
    assert names(story) == (dict(execve=2, brk=2), False)


def test_an_exec_may_be_among_lost_events(story):
    call(story, 0, 3, WIDE)
    story.lose_before(100)
    call(story, 100, 3, TOP)
    assert story.spans("syscall") == {"close": (1, 10, 0), "read": (1, 10, 0)}


def test_x32_has_numbers_of_its_own(story):
    call(story, 0, 0x40000000 + 515, TOP)
    assert names(story) == (dict(readv=1), False)


def test_sigreturn_returns_under_any_number(story):
    story.arch = "ppc64le"
    call(story, 0, 172, returns_as=0, result=5)
    assert names(story) == (dict(rt_sigreturn=1), False)


@pytest.mark.parametrize("enter, leave, name", [
    ("sys_enter: NR 11 (1000, 2000, 3000, 0, 0, 0)", "sys_exit: NR 0 = 0", "syscall_11"),
    ("sys_execveat(fd: 3, filename: 1000)", "sys_execve -> 0x0", "execveat")])
@pytest.mark.parametrize("thread", [150, 151])
def test_an_exec_ends_its_call_whatever_the_number(enter, leave, name, thread):
    text = (f" shell-{thread} [000] .... 400.000300: {enter}\n"
            " shell-150 [000] .... 400.000590: sched_process_exec: filename=/bin/tool pid=150"
            f" old_pid={thread}\n"
            f"  tool-150 [000] .... 400.000600: {leave}\n")
    assert keyed(tables("-", "--syscalls", stdin=text.encode())["syscalls"], "name",
                 "count total_ns unpaired") == {name: (1, 300000, 0)}
