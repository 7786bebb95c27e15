"""Event text and filters, against the kernel's own."""
import re
from collections import defaultdict

import pytest

from support.tools import ROOT, ktr

TRACEFS = "/sys/kernel/tracing"
LINE = re.compile(r".*?-\d+ +\[(\d+)\] (?:\S+ )? *\d+\.\d+: (.*)")

FILL = f"""
set -e
instance={TRACEFS}/instances/text
clean_up() {{
    set +e
    rmdir $instance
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

python3 {ROOT}/tests/workloads/varied.py $instance /tmp/text
echo 1 >$instance/options/hash-ptr
cat $instance/trace >hashed.txt
echo 0 >$instance/options/hash-ptr
cat $instance/trace >plain.txt
ktr extract -B text -o trace.ktr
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
    return cpus


def without_the_unknowable(text):
    """Blanks what docs/event-text.md says a file cannot tell, in ktr's text or the kernel's."""
    name = text.split(":")[0]
    if name.startswith("mm_page_"):
        return re.sub(r"page=\S+", "page=?", text)
    if name.startswith("writeback_"):
        return re.sub(r" age=\S+", " age=?", text)
    if name == "fscache_active":
        return re.sub(r"(c=\S+) .* r=", r"\1 ? r=", text)
    if name in ("jbd2_run_stats", "jbd2_checkpoint_stats"):
        return re.sub(r"\b(wait|request_delay|running|locked|flushing|logging|chp_time) \S+",
                      r"\1 ?", text)
    return text


def kind_of(text):
    return re.match(r"[^:(\n]*?(?=[:(\n]| -> |$)", text)[0]


def without_pointers(text):
    return re.sub(r"\b(0x)?[0-9a-f]{16}\b|\(____ptrval____\)", "POINTER",
                  without_the_unknowable(text))


def check_agreement(kernel_file, ours, blank):
    theirs = texts_by_cpu(kernel_file.read_text(errors="backslashreplace"))
    assert {cpu: len(ours[cpu]) for cpu in ours} == {cpu: len(theirs[cpu]) for cpu in theirs}
    differences = {kind_of(expected): f"kernel: {expected}\nktr:    {actual}"
                   for cpu in theirs for expected, actual in zip(theirs[cpu], ours[cpu])
                   if blank(expected) != blank(actual)}
    assert not differences, "\n".join(differences.values())


def test_text_is_the_kernels(guest):
    guest.sh(FILL)
    ours = texts_by_cpu(ktr("report", guest / "trace.ktr").out)
    check_agreement(guest / "hashed.txt", ours, without_pointers)
    # With hash-ptr off, 6.1 itself drops every %s from its text.
    if guest.kernel != "6.1":
        check_agreement(guest / "plain.txt", ours, without_the_unknowable)

    texts = [text for cpu in ours for text in ours[cpu]]
    kinds = {kind_of(text) for text in texts}
    assert len(kinds) > 150
    assert kinds >= {"sched_switch", "kmalloc", "block_rq_issue", "inet_sock_set_state",
                     "tcp_probe", "sys_openat", "tracing_mark_write", "open", "opened", "start",
                     "<stack trace>", "<user stack trace>"}
    assert any(text.startswith("ext4_sync_file <-") for text in texts)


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
