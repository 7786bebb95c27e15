"""Command lines that are wrong on any kernel, and for any user."""
import shlex

import pytest

from support.tools import WORKLOADS, ktr


@pytest.mark.parametrize("line, cause", [
    ("record -f x==1 -e sched", "must follow the -e"),
    ("record -e sched -v -e sched_switch -R stacktrace", "must follow the -e"),
    ("record -e sched -f a==1 -f b==1", "has a filter already"),
    ("record -e sched -f ''", "empty"),
    ("record --kprobe a -f x==1 -f y==1", "has a filter already"),
    ("record -e sched --min 1ms", "--min is for the calls"),
    ("record --when 'a(b..c > 1ms'", "not a span between two events"),
    ("record -a -P 1", "give one"),
    ("record -a --comm nginx", "give one"),
    ("record --cgroup=", "must not be empty"),
    ("record --user nobody", "there is none"),
    ("record -d 0", "above 0"),
    ("record -d 5", "-d"),
    ("record -b 0", "above 0"),
    ("record -M xyz", "hexadecimal"),
    ("record -M 0", "holds no CPU"),
    ("record -p function -p function_graph", "one tracer"),
    ("record --unwind lbr", "dwarf or fp"),
    ("record --profile=0", "at least 1"),
    ("record --last 10", "neither a duration nor a size"),
    ("record --last 0s", "above 0"),
    ("record --last 1K", "at least 64K"),
    ("record --last 1s -C counter", "counts ticks"),
    ("record --keep 3", "there is none"),
    ("record --when wakeup", "needs a limit"),
    ("record --when 'wakup > 5ms'", "Did you mean wakeup"),
    ("record --when 'wakeup > 5'", "not a duration"),
    ("record --when 'wakeup < 5ms'", "not a condition"),
    ("record --when 'sys_exit.ret = 1'", "not a condition"),
    ("record --when 'sys_exit.ret < x'", "not a number"),
    ("record --when timerlat", "needs a limit"),
    ("record --timerlat --osnoise", "one tracer"),
    ("record --timerlat --tracer-priority f:100", "not a priority"),
    ("record --when 'call > 5ms'", "whose calls"),
    ("record --when a --when b", "one condition"),
    ("record --when 'io > 1s' -o -", "a file for each"),
    ("top --format csv", "--format json"),
    ("top --interval 1ms", "from 100ms"),
    ("top -e sched", "no table"),
    ("stat -e cylces true", "Did you mean cycles"),
    ("stat --cpus 0 true", "Add -a"),
    ("start --profile", "ktr record --profile"),
    ("start -e sched -d 1s", "ktr record -d"),
    ("stop now", "does not take 'now'"),
    ("reset everything", "does not take"),
    ("list", "list takes"),
    ("list events a b", "Quote a GLOB"),
    ("list clocks --fields", "is for events"),
])
def test_wrong_usage(line, cause, tmp_path):
    assert cause in ktr(*shlex.split(line), status=2, cwd=tmp_path).err
    assert not list(tmp_path.iterdir())


def test_list_tells_a_program_from_a_misspelt_word():
    assert "Did you mean events" in ktr("list", "evnets", status=1).err
    assert "ktr list events sched" in ktr("list", "sched", status=1).err
    names = [line.split()[0] for line in ktr("list", WORKLOADS / "known", "nap_*").out.splitlines()]
    assert sorted(names) == ["nap_long", "nap_short"]


def test_analyses_are_listed_and_found():
    names = [line.split()[0] for line in ktr("list", "plugins").out.splitlines()]
    assert {"sched", "offcpu", "locks", "syscalls", "io", "irq"} <= set(names)
    assert "Did you mean sched" in ktr("record", "--run", "schde", status=None).err
    assert "Record with" in ktr("record", "--run", "functions", status=2).err
