"""`ktr why` names planted faults. Emulation adds causes of its own, so shares are not asserted."""
import re

import pytest

from support.why import why

MS = 10**6
pytestmark = pytest.mark.kernels("6.12")


def planted(guest, fault, before="", after=":"):
    guest.sh(f"{before}\nktr record --why -e ftrace:print planted {fault}; status=$?\n"
             f"{after}\nexit $status")
    return why(guest / "trace.ktr", "mark:request")


def follow(found, *steps):
    """The row at the end of a path from the top. A row may have taken in its only part."""
    rows = [row for row in found["causes"] if row["depth"] == 0]
    for step in steps:
        told = [f"{row['comm']} {row['cause']} {row['detail']}" for row in rows]
        matching = [row for row, text in zip(rows, told) if re.match(step, text)]
        assert matching, f"no {step} among {told}"
        rows = matching[0]["children"] or matching[:1]
    return matching[0]


def test_real_time_hog(guest):
    found = planted(guest, "hog")
    row = follow(found, "victim runqueue CPU 0", r".*behind hog-\d+ \(real-time 20\)")
    assert row["duration_ns"] >= 50 * MS and row["other_priority"] == 79
    assert found["contrast"][0]["cause"] == "runqueue"


@pytest.mark.kernels("6.1", "6.12")
def test_holder_that_sleeps(guest):
    row = follow(planted(guest, "holder"), "victim blocked on mutex table_lock in look_up",
                 "holder blocked on a timer in nap_with_lock, woken by interrupt")
    assert row["duration_ns"] >= 100 * MS and "do_nanosleep" in row["stack"]


def test_pipe_chain(guest):
    row = follow(planted(guest, "chain"), "victim blocked on a pipe in fetch, woken by middle",
                 "middle blocked on a pipe in fetch, woken by last", "last running", r".*in burn \(")
    assert row["duration_ns"] >= 50 * MS


@pytest.mark.kernels("6.12", "6.12-rt")
def test_priority_inversion(guest):
    found = planted(guest, "inversion")
    row = follow(found, "victim blocked on mutex table_lock in look_up", "low runqueue CPU 0",
                 r".*behind hog-\d+ \(real-time 20\)")
    assert row["duration_ns"] >= 50 * MS


def test_disk_read(guest):
    found = planted(guest, "disk $loop", "truncate -s 1M disk; loop=$(losetup -f --show disk)",
                    "losetup -d $loop")
    row = follow(found, r"victim blocked on a disk read \(loop\d+\) in load, .*8.00 KiB at sector")
    assert "submit_bio_wait" in row["stack"] or "blkdev_direct_IO" in " ".join(row["stack"])


def test_incident_explains_itself(guest):
    guest.sh("ktr record --why --when 'mark:request > 150ms' planted holder")
    [incident] = guest.folder.glob("*.ktr")
    found = why(incident)
    assert (found["span"][0]["kind"], found["span"][0]["name"]) == ("mark", "request")
    follow(found, "victim blocked on mutex table_lock in look_up", "holder blocked on a timer")
