"""32-bit programs, unusual locks, stacked disks and interrupt threads, on real kernels."""
import re
from collections import Counter

import pytest

from support.story import keyed
from support.profiles import profile
from support.tools import ROOT, events, ktr, run, tables

MS = 10**6
FLAGS = {"i386": "-m32 -nostdlib -static -ffreestanding -fno-pie -fno-stack-protector",
         "futexes": "-D_GNU_SOURCE -pthread", "passthrough": ""}


def build(guest, name):
    run("gcc", "-O1", "-g", *FLAGS[name].split(), ROOT / f"tests/workloads/waits/{name}.c",
        "-o", guest / name)


@pytest.mark.kernels("6.12")
def test_a_32_bit_programs_vdso_has_names(guest):
    run("gcc", "-O1", "-no-pie", *FLAGS["i386"].split(), ROOT / "tests/workloads/waits/vsyscall.c",
        "-o", guest / "vsyscall")
    guest.sh("ktr record --profile=199 sh -c './vsyscall; :'")
    rows = profile(guest / "trace.ktr", "--comm", "vsyscall")
    assert rows["__kernel_vsyscall"]["total_ns"] > rows["__do_fast_syscall_32"]["total_ns"] / 2
    assert not [name for name, row in rows.items() if "vdso" in name and row["self_ns"]]


def calls_of(trace, comm):
    found = tables(trace, "--syscalls", "--comm", comm)["syscalls"]
    return Counter({row["name"]: row["count"] for row in found if row["count"]})


@pytest.mark.kernels("6.12")
def test_system_calls_are_named_across_execs_between_abis(guest):
    build(guest, "i386")
    guest.sh("ktr record --syscalls env ./i386 ./i386 $(which known) syscalls 5 </dev/null")
    trace = guest / "trace.ktr"
    report = ktr("report", trace, "--syscalls")
    assert "32-bit" not in report.out + report.err
    twice = Counter(read=2, getppid=6, fork=2, getuid32=2, waitpid=2, futex=2, futex_time64=2)
    calls = calls_of(trace, "i386")
    assert calls.pop("execve") and calls == twice
    assert calls_of(trace, "known")["getppid"] == 10
    assert keyed(tables(trace, "--syscalls")["syscalls"], "name", "unpaired")["execve"] <= 1
    guest.sh("ktr record --locks sh -c './i386; :' </dev/null")
    waits = tables(trace, "--locks", "--comm", "i386")["locks"]
    assert [row["count"] for row in waits if row["space"] == "user"] == [2]
    assert "raw_syscalls" not in ktr("report", trace, "--hist", "lock", "--locks").out


@pytest.mark.kernels("6.1")
def test_a_32_bit_program_that_is_already_running(guest):
    build(guest, "i386")
    guest.sh("""mkfifo /run/input; ./i386 </run/input & program=$!
                exec 4>/run/input; rm /run/input
                until grep -q '^3 ' /proc/$program/syscall; do sleep 0.1; done
                switches="grep ^voluntary /proc/$program/status"
                ktr record --syscalls -P $program sh -c "echo >&4
                    while [ \\"\\$($switches)\\" = '$($switches)' ]; do sleep 0.1; done" || exit
                exec 4>&-; wait""")
    # The trace starts with the end of a call, whose event has nothing to tell the ABI by.
    found = tables(guest / "trace.ktr", "--syscalls")["syscalls"]
    assert [row["name"] for row in found] == ["read"]


@pytest.mark.kernels("6.12")
def test_locks_and_probes_of_a_32_bit_program(guest):
    build(guest, "i386")
    assert "no syscalls:* events" in guest.sh("ktr record -e sys_enter_read --dry-run ./i386").err
    warned = guest.sh("ktr record --locks --syscalls --uprobe ./i386:greet ./i386 </dev/null").err
    trace = guest / "trace.ktr"
    [row] = [row for row in tables(trace, "--locks")["locks"] if row["space"] == "user"]
    assert (row["name"], row["count"], row["caller"]) == ("gate", 2, "call")
    assert row["min_ns"] >= 19 * MS
    assert len(events(trace, "-e", "ktr:stack")) < calls_of(trace, "i386").total()
    entry, result = (event["fields"] for event in events(trace, "-e", "greet*"))
    assert (entry["times"], result["ret"]) == (7, "orld")
    sections = run("readelf", "-S", guest / "i386").out
    start = int(re.search(r"\.rodata +PROGBITS +(\w+)", sections)[1], 16)
    assert start <= entry["whom"] < start + 100 and "address" in warned


@pytest.mark.kernels("6.12-rt")
def test_shared_mutex_futex_waitv_and_idle_semaphore(guest):
    build(guest, "futexes")
    guest.sh("ktr record --locks ./futexes")
    found = tables(guest / "trace.ktr", "--locks")
    rows = [row for row in found["locks"] if row["space"] == "user" and row["kind"] != "join"]
    [mutex] = [row for row in rows if row["name"].startswith("0x")]
    assert (mutex["kind"], mutex["count"]) == ("mutex", 3)
    assert len([row for row in found["holders"] if row["name"] == mutex["name"]]) == 3
    assert keyed([row for row in rows if row is not mutex], "name", "count inversions") == \
        {"second_word": (1, 0), "[futex_waitv]": (1, 0), "jobs": (3, 0)}


DISKS = """
modprobe scsi_debug dev_size_mb=16 num_tgts=3 ndelay=100000
modprobe -a sd_mod dm-delay raid0 raid1
until [ -e /dev/sdc ]; do sleep 0.1; done
map() { dmsetup create --noudevsync $1 --table "0 8192 $2"; }
map striped "striped 2 32 /dev/sda 0 /dev/sdb 0"
map delayed "delay /dev/dm-0 0 2"
map left "linear /dev/sdc 0"
map right "linear /dev/sdc 8192"
array() {
    echo $1 >/sys/module/md_mod/parameters/new_array
    cd /sys/block/$1/md
    echo none >metadata_version; echo $2 >level; echo 2 >raid_disks; echo 16384 >chunk_size
    slot=0
    for member in $3 $4; do
        cat /sys/block/$member/dev >new_dev
        echo $5 >dev-$member/offset; echo 2048 >dev-$member/size; echo $((slot++)) >dev-$member/slot
    done
    echo 2048 >component_size; echo none >resync_start; echo active >array_state
    cd "$OLDPWD"
}
array md0 $LEVEL dm-2 dm-3 0
dd if=/dev/md0 of=/dev/null count=1 status=none
cat /proc/diskstats >before
ktr record --io sh -c './passthrough /dev/sda; for disk in dm-0 dm-1 md0; do
    dd if=/dev/$disk of=/dev/null iflag=direct bs=64k count=8 status=none
    dd if=/dev/zero of=/dev/$disk oflag=direct conv=fsync bs=64k count=4 status=none; done'
status=$?
cat /proc/diskstats >after
echo clear >/sys/block/md0/md/array_state
for name in delayed striped left right; do dmsetup remove --noudevsync $name; done
rmmod scsi_debug
exit $status
"""


def disk_bytes(path):
    lines = map(str.split, path.read_text().splitlines())
    return Counter({(line[2], direction): 512 * int(line[place])
                    for line in lines for direction, place in (("read", 5), ("write", 9))})


@pytest.mark.kernels("6.1", "6.12")
def test_stacked_disks_agree_with_diskstats(guest, kernel):
    build(guest, "passthrough")
    guest.sh(f"LEVEL={'raid1' if kernel == '6.1' else 'raid0'}\n{DISKS}")
    report = ktr("report", guest / "trace.ktr", "--io")
    assert "Left out" not in report.out + report.err
    found = tables(guest / "trace.ktr", "--io")
    devices = keyed(found["devices"], "name direction", "count bytes")
    assert devices.pop(("sda", "other")) == (20, 10 * 512)
    assert {key: size for key, (_, size) in devices.items() if key[1] != "flush"} == \
        disk_bytes(guest / "after") - disk_bytes(guest / "before")
    asked = tables(guest / "trace.ktr", "--io", "--comm", "dd")["io_tasks"]
    assert {row["comm"] for row in found["io_tasks"]} == {"dd", "passthrough"}
    assert keyed(asked, "name direction", "count bytes") == {
        (disk, direction): (count, count * size) for disk in ("dm-0", "dm-1", "md0")
        for direction, count, size in (("read", 8, 65536), ("write", 4, 65536), ("flush", 1, 0))}


def check_threads(rows, ran):
    """An end of the trace may cut a turn, which is then left out."""
    threads = keyed([row for row in rows if row["kind"] == "thread"], "name", "total_ns unpaired")
    assert threads.keys() == ran.keys() and any("virtio" in name for name in threads)
    for name, (total, unpaired) in threads.items():
        assert total <= ran[name] if unpaired else total == ran[name]


@pytest.mark.kernels("6.12-rt")
def test_interrupt_threads_agree_with_their_switches(guest):
    """Without the switches, the scheduler's accounting must tell the same."""
    guest.sh("ktr record -a --irq --sched sh -c 'for i in $(seq 30); do echo >file; done'")
    trace = guest / "trace.ktr"
    found = tables(trace, "--irq", "--sched")
    ran = keyed([row for row in found["tasks"] if row["comm"].startswith(("irq/", "irq_work/"))],
                "comm", "run_ns")
    check_threads(found["irqs"], ran)
    guest.sh("ktr record --irq sh -c 'for i in $(seq 30); do echo >file; done'")
    found = tables(trace, "--irq")["irqs"]
    accounted = Counter()
    for event in events(trace, "-e", "sched_stat_runtime"):
        accounted[event["fields"]["comm"]] += event["fields"]["runtime"]
    check_threads(found, accounted)
    assert "irq_work_entry" in guest.sh("ktr record --irq --dry-run").out
