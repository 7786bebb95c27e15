"""`ktr why` names planted faults. Emulation adds causes of its own, so shares are not asserted."""
import functools

import pytest

from support.why import follow, last_mark, why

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
    folder = record_faults(guest)
    return last_mark(folder / "trace.ktr", int((folder / fault).read_text()))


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
