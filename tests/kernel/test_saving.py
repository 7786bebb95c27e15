"""What is called saved is on the disk, a full disk loses nothing, and root is not led astray."""
import re

import pytest

from support.state import TRACEFS, unchanged
from support.tools import BUILD, FIXTURES, events, info

pytestmark = pytest.mark.kernels("6.12")

GETPPID, LSEEK = "syscalls:sys_enter_getppid", "syscalls:sys_enter_lseek"
STALLS = BUILD / "tests/workloads/record/stalls"
SCHED = FIXTURES / "ktr/sched.ktr"
SMALL = """
    mkdir small spare && mount -t tmpfs -o size=64k small small
    trap 'cp -r small kept; umount small' EXIT
"""


def test_a_saved_file_outlasts_a_power_cut(guest):
    """A copy of the disk's image lacks whatever is still in the page cache."""
    guest.sh(f"""set -e
        modprobe -a loop ext4
        mkdir /tmp/disk; truncate -s 8M /tmp/image; mkfs.ext4 -q /tmp/image
        cut() {{ cp /tmp/image /tmp/cut.$1; }}
        mount -o loop,commit=600 /tmp/image /tmp/disk
        ktr record -e {LSEEK} -o /tmp/disk/record {STALLS} 5; cut record
        ktr record -e {LSEEK} -o /tmp/disk/last --last 60s {STALLS} 5; cut last
        ktr export /tmp/disk/record -o /tmp/disk/export; cut export
        umount /tmp/disk
        for name in record last export; do
            mount -o loop /tmp/cut.$name /tmp/disk; cp /tmp/disk/$name .; umount /tmp/disk
        done
        rm -r /tmp/disk /tmp/image /tmp/cut.*""")
    assert [info(guest / name)["events"] for name in ("record", "last", "export")] == [5] * 3


def test_the_last_moments_go_to_tmpdir_or_else_the_newest_part_is_saved(guest):
    record = f"ktr record --last 100s -e {LSEEK} -o small/trace.ktr {STALLS} 300000; echo $?"
    done = guest.sh(SMALL + f"TMPDIR=spare {record}; TMPDIR=small {record}")
    assert done.out.split() == ["1", "1"] and "saved in spare/trace-1.ktr" in done.err
    assert info(guest / "spare/trace-1.ktr")["events"] == 300000
    assert re.search("Only the newest .* are saved in small/trace.ktr", done.err)
    part = guest / "kept/trace.ktr"
    numbers = [event["fields"]["offset"] for event in events(part)]
    assert numbers == list(range(numbers[0], 300000)) and part.stat().st_size > 48 << 10


def test_a_stop_that_fails_loses_nothing(guest):
    with unchanged(guest):
        done = guest.sh(SMALL + f"""
            ktr start -b 8M -e {GETPPID} known syscalls 100000 >/dev/null
            TMPDIR=small ktr stop -o small/trace.ktr; echo $?
            export TMPDIR=spare
            ktr stop -o small/trace.ktr; echo $?
            cp spare/* rescued.ktr
            ktr stop -o /dev/full; echo $?
            ktr stop""")
    assert done.out.split() == ["1"] * 3 and "kernel still has all" in done.err
    for name in "rescued.ktr", "trace.ktr":
        about = info(guest / name)
        assert (about["events"], about["lost"], about["complete"]) == (200000, 0, True)
    assert not [*(guest / "spare").iterdir(), *(guest / "kept").iterdir()]


def test_an_extract_whose_reader_goes_away_loses_nothing(guest):
    done = guest.sh(f"""
        mine={TRACEFS}/instances/mine
        mkdir $mine; echo 1 >$mine/events/{LSEEK.replace(':', '/')}/enable
        {STALLS} 10000; echo 0 >$mine/tracing_on
        TMPDIR=. ktr extract -B mine -o - | true; echo ${{PIPESTATUS[0]}}
        rmdir $mine""")
    assert done.out == "1\n" and "saved in ./trace-1.ktr" in done.err
    numbers = [event["fields"]["offset"] for event in events(guest / "trace-1.ktr")]
    assert numbers[-10000:] == list(range(10000))


def test_keep_deletes_only_its_own_files(guest):
    guest.sh("""
        ktr record --when 'syscall:clock_nanosleep > 1ms' --keep 1 bash -c '
            sleep 0.01
            longer=$((SECONDS + 1))
            until [ -e trace-1.ktr ]; do read -rt 0.1 <>/dev/silent; done
            rm trace-1.ktr; echo mine >trace-1.ktr
            sleep $longer'""")
    assert (guest / "trace-1.ktr").read_text() == "mine\n" and info(guest / "trace-2.ktr")


def test_root_follows_no_other_users_link_and_writes_to_no_pipe_of_theirs(guest):
    done = guest.sh(f"""
        mkdir /tmp/open && mount -t tmpfs open /tmp/open && cd /tmp/open || exit
        mkdir private; mkfifo pipe; mknod null c 1 3
        ln -s private folder; ln -s private/new file; ln -s /dev/null device
        chown -h 1234 folder file device pipe
        ln -s folder by-way-of; ln -s private own; ln null second-name
        for path in folder/x by-way-of/x file device pipe second-name; do
            ktr export {SCHED} -o $path; echo $?
        done
        ktr record -e {LSEEK} -o folder/x true; echo $?
        ktr record -e {LSEEK} -o folder/x --last 1s true; echo $?
        ktr export {SCHED} -o own/a
        SUDO_UID=1234 SUDO_GID=1234 ktr export {SCHED} -o folder/b
        ls private; cd /; umount /tmp/open; rmdir /tmp/open""")
    assert done.out.split() == ["1"] * 8 + ["a", "b"]
    assert done.err.count("another user may have put there") == 8


def test_root_loads_no_plugin_that_others_could_replace(guest):
    done = guest.sh(f"""
        mkdir /tmp/open && mount -t tmpfs open /tmp/open && cd /tmp/open || exit
        mkdir -p a/b; install {BUILD}/examples/naps.so a/b; ln -s a/b link
        try() {{ ktr report {SCHED} --plugin ${{1-a/b/naps.so}} >/dev/null; echo $?; }}
        try link/naps.so
        chmod 777 a; try; try link/naps.so; (cd a/b; try naps.so)
        chmod 775 a; chgrp 1234 a; try
        chmod 755 a; chown 1234 a; try
        SUDO_UID=1234 SUDO_GID=1234 try
        chown 0 a; chown -h 1234 link; try link/naps.so
        cd /; umount /tmp/open; rmdir /tmp/open""")
    assert done.out.split() == ["0", "1", "1", "1", "1", "1", "0", "1"]
    assert done.err.count("others than root can change the folder a\n") == 5
