"""Deadlocks, holders' stacks and the GIL, in real programs."""
import pytest

from support.story import keyed
from support.tools import ROOT, run, tables

pytestmark = pytest.mark.kernels("6.12")

CYCLES = {"pay": (1, "stock", "mutex", "ship"), "ship": (1, "prices+0x8", "rwlock", "reprice"),
          "reprice": (1, "ledger", "mutex", "pay"), "forgetful": (2, "twice", "mutex", "forgetful"),
          "child": (3, "robust", "mutex", "parent"), "parent": (3, "", "join", "child")}


def cycles_in(rows):
    """Cycles are numbered as they were found, which is not the same each time."""
    names = keyed(rows, "pid", "comm")
    first = {row["cycle"]: CYCLES[row["comm"]][0] for row in rows}
    assert sorted(first.values()) == [1, 2, 3]
    return {row["comm"]: (first[row["cycle"]], "" if row["kind"] == "join" else row["name"],
                          row["kind"], names[row["holder_pid"]]) for row in rows}


def test_deadlocks_that_come_about_and_that_were_there_before(guest):
    run("gcc", "-O1", "-g", "-D_GNU_SOURCE", "-pthread", ROOT / "tests/workloads/waits/deadlock.c",
        "-o", guest / "deadlock")
    guest.sh("""mkfifo /run/stuck
                ktr record --locks sh -c './deadlock >/run/stuck & head -1 /run/stuck >pid' &&
                ktr record --locks -o later.ktr -P $(cat pid) true
                status=$?; kill $(cat pid); rm /run/stuck; exit $status""")
    for trace in "trace.ktr", "later.ktr":
        rows = tables(guest / trace, "--locks")["deadlocks"]
        assert cycles_in(rows) == CYCLES
        assert all(row["caller"] == row["comm"] and row["comm"] in row["stack"] for row in rows)
        assert {row["start_ns"] is None for row in rows} == {trace == "later.ktr"}
    found = tables(guest / "trace.ktr", "--locks", "--stacks")
    for table in "holders", "holder_stacks":
        [row] = [row for row in found[table] if row["name"] == "passed"]
        assert row["released_in"] == "let_go" and {"let_go", "main"} <= set(row["stack"])


# The main thread cannot go on until it has waited for the other to give up the GIL.
SPIN = """
import _thread, time
done = started = False
def spin():
    global started
    started = True
    while not done: pass
_thread.start_new_thread(spin, ())
while not started: time.sleep(0.01)
done = True
"""


def test_the_gil_is_one_lock_and_no_condition_variable(guest):
    (guest / "spin.py").write_text(SPIN)
    guest.sh("ktr record --locks /usr/bin/python3 -IS spin.py")
    rows = tables(guest / "trace.ktr", "--locks")["locks"]
    assert [row["name"] for row in rows if row["kind"] == "gil"] == ["[Python GIL]"]
    assert "condvar" not in [row["kind"] for row in rows if row["count"]]
