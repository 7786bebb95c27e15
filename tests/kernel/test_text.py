"""Event text and filters, against the kernel's own."""
import os
import re
from collections import defaultdict

import pytest

from support import ktr_reader
from support.tools import ROOT, events, ktr, run

TRACEFS = "/sys/kernel/tracing"
LINE = re.compile(r".*?-\d+ +\[(\d+)\] (?:\S+ )? *\d+\.\d+: (.*)")

ADD_STORAGE = """
target=/sys/kernel/config/nvmet
remove_storage() {
    umount /tmp/xfs && rm -r /tmp/xfs /tmp/xfs.img
    echo 1 >/sys/class/nvme/nvme0/delete_controller
    rm $target/ports/1/subsystems/text /dev/shm/nvme.img
    rmdir $target/ports/1 $target/subsystems/text/{namespaces/1,}
    umount /sys/kernel/config
    modprobe -r nvme-loop scsi_debug sg xfs
}
modprobe -a xfs sg nvme-loop
modprobe scsi_debug delay=0
mkdir /tmp/xfs
cp xfs.img /tmp
mount -o loop /tmp/xfs.img /tmp/xfs
truncate -s 1M /dev/shm/nvme.img
mount -t configfs configfs /sys/kernel/config
mkdir -p $target/subsystems/text/namespaces/1 $target/ports/1
echo 1 >$target/subsystems/text/attr_allow_any_host
printf /dev/shm/nvme.img >$target/subsystems/text/namespaces/1/device_path
echo 1 >$target/subsystems/text/namespaces/1/buffered_io
echo 1 >$target/subsystems/text/namespaces/1/enable
echo loop >$target/ports/1/addr_trtype
ln -s $target/subsystems/text $target/ports/1/subsystems/
xfs_folder=/tmp/xfs
"""

FILL = f"""
instance={TRACEFS}/instances/text
clean_up() {{
    set +e
    rmdir $instance
    [[ $xfs_folder ]] && remove_storage
    echo -:text/ >>{TRACEFS}/kprobe_events
    echo -:utext/ >>{TRACEFS}/uprobe_events
    umount /tmp/text && rm -r /tmp/text /tmp/text.img
    ip link set lo $loopback
}}
loopback=$(ip link show lo up | grep -q . && echo up || echo down)
trap clean_up EXIT
ip link set lo up
mkdir /tmp/text
mkfs.ext4 -q /tmp/text.img 16M
mount -o loop /tmp/text.img /tmp/text

cat >>{TRACEFS}/kprobe_events <<'END'
p:text/open do_sys_openat2 dfd=%di:s32 name=+0(%si):ustring bad=+0(%di):string how=+0(%dx):x32[2]
r:text/opened do_sys_openat2 ret=$retval:s64 task=$comm
p:text/sync vfs_fsync_range caller=$stack0:symbol bits=%dx:b4@2/32
END
entry=$(od -An -td8 -j24 -N8 /bin/true)
echo "p:utext/start /bin/true:$((entry)) argc=+0(%sp):u64" >>{TRACEFS}/uprobe_events

mkdir $instance
cd $instance
echo 0 >tracing_on
echo 8192 >buffer_size_kb
echo ext4_sync_file vfs_unlink >set_ftrace_filter
echo function >current_tracer
echo stacktrace:3 >events/sched/sched_switch/trigger
echo stacktrace:3 >events/ext4/ext4_sync_file_enter/trigger
cd - >/dev/null

python3 {ROOT}/tests/workloads/varied.py $instance /tmp/text $xfs_folder
echo $hashes >$instance/options/hash-ptr
cat $instance/trace >kernel.txt
ktr extract -B text --syscall-buffers -o trace.ktr
"""


def texts_by_cpu(listing):
    """What follows each timestamp, with the further lines of a stack."""
    cpus, latest = defaultdict(list), None
    for line in listing.split("\n"):
        if match := LINE.fullmatch(line):
            latest = cpus[int(match[1])]
            latest.append(match[2])
        elif line.startswith(" => "):
            latest[-1] += "\n" + line
        elif latest and line and not line.startswith("#"):
            latest[-1] += "\\n" + line  # ktr keeps an event's own newlines from making lines
    return cpus


def without_ages(text):
    """The kernel gives an inode's age as of the printing, and ktr as of the event."""
    return re.sub(r"(dirtied_when=\d+ age=)\d+", r"\1AGE", text)


def kind_of(text):
    return re.match(r"[^:(\n]*?(?=[:(\n]| -> |$)", text)[0]


def without_pointers(text):
    return re.sub(r"\b(0x)?[0-9a-f]{16}\b|\(____ptrval____\)", "POINTER",
                  without_ages(text))


def check_agreement(kernel_file, ours, blank):
    theirs = texts_by_cpu(kernel_file.read_text(errors="backslashreplace"))
    assert {cpu: len(ours[cpu]) for cpu in ours} == {cpu: len(theirs[cpu]) for cpu in theirs}
    differences = {kind_of(expected): f"kernel: {expected}\nktr:    {actual}"
                   for cpu in theirs for expected, actual in zip(theirs[cpu], ours[cpu])
                   if blank(expected) != blank(actual)}
    assert not differences, "\n".join(differences.values())


def check_jiffies(trace):
    """The ages rest on these. A sync writes back what is `older` than the jiffies of its start."""
    lines = ktr_reader.read(trace.read_bytes()).properties["kernel_constants"].splitlines()
    constants = {name: int(value) for name, value in map(str.split, lines)}
    event = min(events(trace, "-e", "writeback_queue_io"), key=lambda it: it["fields"]["age"])
    jiffies = constants["jiffies"] + event["ts_ns"] * constants["HZ"] // 10**9
    assert -1 < (jiffies - event["fields"]["older"]) / constants["HZ"] < 1000


def make_small_xfs(path):
    """Only for the file system's own tests does mkfs.xfs make one under 300 MB."""
    with open(path, "wb") as image:
        image.truncate(16 << 20)
    run("/sbin/mkfs.xfs", "-q", path,
        env={**os.environ, "TEST_DIR": "1", "TEST_DEV": "1", "QA_CHECK_FS": "1"})


@pytest.mark.kernels("6.1", "6.12", "newest")
def test_text_is_the_kernels(guest):
    has_storage = guest.kernel != "6.1"
    if has_storage:
        make_small_xfs(guest / "xfs.img")
    # With hash-ptr off, 6.1 itself drops every %s from its text.
    hashes = guest.kernel == "6.1"
    guest.sh(f"set -e; hashes={hashes:d}" + ADD_STORAGE * has_storage + FILL, timeout=600)
    ours = texts_by_cpu(ktr("report", guest / "trace.ktr").out)
    check_agreement(guest / "kernel.txt", ours, without_pointers if hashes else without_ages)

    texts = [text for cpu in ours for text in ours[cpu]]
    kinds = {kind_of(text) for text in texts}
    assert len(kinds) > 150
    assert kinds >= {"sched_switch", "kmalloc", "block_rq_issue", "inet_sock_set_state",
                     "tcp_probe", "sys_openat", "tracing_mark_write", "open", "opened", "start",
                     "<stack trace>", "<user stack trace>"}
    assert any(text.startswith("ext4_sync_file <-") for text in texts)
    assert kinds >= {"mm_page_alloc", "jbd2_run_stats", "writeback_single_inode"}
    check_jiffies(guest / "trace.ktr")
    assert not has_storage or kinds >= {"xfs_buf_lock", "iomap_iter", "scsi_dispatch_cmd_start",
                                        "nvme_setup_cmd", "nvme_complete_rq"}


FILTERS = [
    "sig == 10",
    "sig > 12 && sig <= 0x11 || sig < 2",
    "sig & 4 && !(sig & 1)",
    "sig >= -1 && sig != 15",
    'comm ~ "*a?" || sig == 1 && comm != "beta"',
    'comm ~ "[ab]*" && !(comm == "beta")',
    'comm ~ "!al*"',
]


@pytest.mark.kernels("6.12")
def test_filters_choose_as_the_kernels_do(guest):
    for index, text in enumerate(FILTERS):
        (guest / f"filter-{index}").write_text(text)
    (guest / "filter-all").write_text("0")
    guest.sh(f"""
        set -e
        trap 'rmdir {TRACEFS}/instances/filter-*' EXIT
        trap : 1 10 12 14 15
        for name in filter-*; do
            mkdir {TRACEFS}/instances/$name
            cat $name >{TRACEFS}/instances/$name/events/signal/signal_generate/filter
        done
        for instance in {TRACEFS}/instances/filter-*; do
            echo 1 >$instance/events/signal/signal_generate/enable
        done
        for task in alpha beta gamma.x delay; do
            printf $task >/proc/$$/comm
            for signal in 1 10 12 14 15; do kill -$signal $$; done
        done
        for instance in {TRACEFS}/instances/filter-*; do echo 0 >$instance/tracing_on; done
        for name in filter-*; do cat {TRACEFS}/instances/$name/trace >$name.txt; done
        ktr extract -B filter-all -o trace.ktr
    """)

    def signals(listing):
        return sorted(re.findall(r"sig=\d+ .* comm=(?:alpha|beta|gamma.x|delay) .*", listing))

    for index, text in enumerate(FILTERS):
        expected = signals((guest / f"filter-{index}.txt").read_text())
        assert 0 < len(expected) < 20, text
        assert signals(ktr("report", guest / "trace.ktr", "-F", text).out) == expected, text
