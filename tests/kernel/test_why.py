"""`ktr why` names planted faults. Emulation adds causes of its own, so shares are not asserted."""
import functools
import re

import pytest

from support.why import why

MS = 10**6
# The real-time kernel stands for 6.12 too.
pytestmark = pytest.mark.kernels("6.1", "6.12-rt")


@functools.cache
def record_faults(guest):
    """One recording has them all, each in a process whose pid is in a file of the fault's name."""
    guest.sh("""truncate -s 1M backing; loop=$(losetup -f --show backing)
        ktr record --why -e ftrace:print sh -c 'for fault; do
                planted $fault & echo $! >${fault% *}; wait $! || exit
            done' sh hog holder chain inversion "disk $loop"
        status=$?; losetup -d $loop; exit $status""")
    return guest.folder


def planted(guest, fault):
    """Its last span, which is the slowest unless the emulator was held up in another."""
    folder = record_faults(guest)
    words = folder / "trace.ktr", "mark:request", "--pid", int((folder / fault).read_text())
    found = why(*words, "--top", 99)
    last = max(found["span"], key=lambda span: span["start_ns"])["case"]
    return {**found, "is_slowest": last == 1,
            "causes": [row for row in found["causes"] if row["case"] == last]}


def follow(found, *steps):
    """The row at the end of a path from the top. A row may have taken in its only part, and then
    has that part's own parts below it."""
    rows = [row for row in found["causes"] if row["depth"] == 0]
    for step in steps:
        told = [f"{row['comm']} {row['cause']} {row['detail']}" for row in rows]
        matching = [row for row, text in zip(rows, told) if re.match(step, text)]
        assert matching, f"no {step} among {told}"
        rows = [*matching[0]["children"], matching[0]]
    return matching[0]


def test_real_time_hog(guest):
    found = planted(guest, "hog")
    row = follow(found, "victim runqueue CPU 0", r".*behind hog-\d+ \(real-time 20\)")
    assert row["duration_ns"] >= 50 * MS and row["other_priority"] == 79
    assert found["contrast"][0]["cause"] == "runqueue" or not found["is_slowest"]


def test_holder_that_sleeps(guest):
    row = follow(planted(guest, "holder"), "victim blocked on mutex table_lock in look_up",
                 "holder blocked on a timer in nap_with_lock, woken by interrupt")
    assert row["duration_ns"] >= 100 * MS and "do_nanosleep" in row["stack"]


def test_pipe_chain(guest):
    row = follow(planted(guest, "chain"), "victim blocked on a pipe in fetch, woken by middle",
                 "middle blocked on a pipe in fetch, woken by last", "last running",
                 r".*in burn \(")
    assert row["duration_ns"] >= 50 * MS


def test_priority_inversion(guest):
    found = planted(guest, "inversion")
    row = follow(found, "victim blocked on mutex table_lock in look_up", "low runqueue CPU 0",
                 r".*behind hog-\d+ \(real-time 20\)")
    assert row["duration_ns"] >= 50 * MS


def test_disk_read(guest):
    found = planted(guest, "disk")
    row = follow(found, r"victim blocked on a disk read \(loop\d+\) in load, .*8.00 KiB at sector")
    assert "submit_bio_wait" in row["stack"] or "blkdev_direct_IO" in " ".join(row["stack"])


@pytest.mark.kernels("6.12")
def test_incident_explains_itself(guest):
    guest.sh("ktr record --why --when 'mark:request > 150ms' planted holder")
    found = why(max(guest.folder.glob("*.ktr")))
    assert (found["span"][0]["kind"], found["span"][0]["name"]) == ("mark", "request")
    follow(found, "victim blocked on mutex table_lock in look_up", "holder blocked on a timer")
