"""Command lines that are wrong on any kernel, and for any user."""
import shlex

import pytest

from support.tools import WORKLOADS, ktr


@pytest.mark.parametrize("line, cause", [
    ("record -f x==1 -e sched", "must follow the -e"),
    ("record -e sched -v -e sched_switch -R stacktrace", "must follow the -e"),
    ("record -e sched -f a==1 -f b==1", "has a filter already"),
    ("record -e sched -f ''", "empty"),
    ("record -a -P 1", "give one"),
    ("record --user nobody", "there is none"),
    ("record -d 0", "above 0"),
    ("record -d 5", "-d"),
    ("record -b 0", "above 0"),
    ("record -M xyz", "hexadecimal"),
    ("record -M 0", "holds no CPU"),
    ("record -p function -p function_graph", "one tracer"),
    ("record --unwind lbr", "dwarf or fp"),
    ("record --profile=0", "at least 1"),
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
    names = [line.split()[0] for line in ktr("list", WORKLOADS / "known", "nap_*").out.splitlines()]
    assert sorted(names) == ["nap_long", "nap_short"]


def test_analyses_are_listed_and_found():
    names = [line.split()[0] for line in ktr("list", "plugins").out.splitlines()]
    assert {"sched", "offcpu", "locks", "syscalls", "io", "irq"} <= set(names)
    assert "Did you mean sched" in ktr("record", "--run", "schde", status=None).err
    assert "Record with" in ktr("record", "--run", "functions", status=2).err
