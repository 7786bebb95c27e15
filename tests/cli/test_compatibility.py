"""A recording made by any release still opens, and says what it said then."""
import pytest

from support import expected
from support.tools import FIXTURES, info, ktr, tables

KEPT = FIXTURES / "ktr"


def assert_includes(now, then, where):
    """Later releases may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_includes(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, value in enumerate(then):
            assert_includes(now[index], value, f"{where}[{index}]")
    else:
        assert now == then, where


@pytest.mark.parametrize("name", expected.VIEWS)
def test_reports_are_unchanged(name):
    trace = KEPT / f"{name}.ktr"
    assert_includes(expected.reports(trace), expected.stored(trace), name)


@pytest.mark.parametrize("name, view, table, counts", [
    ("syscalls", "--syscalls", "syscalls", {"getppid": 200}),
    ("function", "--functions", "functions", {"__do_sys_getppid": 50}),
    ("uprobes", "--functions", "functions", {"add": 10, "is_even": 60, "is_odd": 50}),
    ("kprobes", "--functions", "functions", {"do_nanosleep": 6}),
])
def test_counts_are_those_of_the_workload(name, view, table, counts):
    found = {row["name"]: row["count"] for row in tables(KEPT / f"{name}.ktr", view)[table]}
    assert counts.items() <= found.items()


def test_the_other_workloads_show_too():
    lock = tables(KEPT / "stacks.ktr", "--locks")["locks"][0]
    assert (lock["name"], lock["caller"]) == ("ledger_lock", "update_ledger")
    reads = [row for row in tables(KEPT / "io.ktr", "--io")["io_tasks"] if row["comm"] == "dd"]
    assert [(row["count"], row["bytes"]) for row in reads] == [(50, 50 * 4096)]
    lost = info(KEPT / "lost.ktr")
    assert lost["lost"] > 0 and lost["events"] + lost["lost"] == 6000 + 1  # the shell asks once too


def test_an_incident_is_explained_from_its_file_alone():
    incident = info(KEPT / "incident.ktr")["incident"]
    assert (incident["when"], incident["span"]) == ("call:nap_long > 55ms", "call:nap_long")
    assert incident["duration_ns"] >= 60_000_000
    assert "blocked on a timer in nap_long" in ktr("why", KEPT / "incident.ktr").out
