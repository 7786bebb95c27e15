"""A persistent instance, recorded in one boot and extracted in the next."""
import re

import pytest

from support.tools import KTR, ROOT, events, ktr, run

# kexec leaves this memory as it is, and moves the kernel. The guest then runs its script again.
KEEP = "memmap=16M$0x40000000 trace_instance=keep@0x40000000:8M"
TWO_BOOTS = """
set -e
cd /sys/kernel/tracing/instances/keep
if [[ -e $OUT/before.txt ]]; then
    grep -w _text /proc/kallsyms >$OUT/after.txt
    exec {ktr} extract -B keep -o $OUT/trace.ktr
fi
grep -w _text /proc/kallsyms >$OUT/before.txt
truncate -s 1M /tmp/disk
losetup /dev/loop0 /tmp/disk
cp /bin/dd /tmp/before-reboot
echo 0 >tracing_on
echo vfs_read lo_open >set_ftrace_filter
echo function >current_tracer
echo sched_process_exec rcu_utilization >set_event
echo 1 >tracing_on
echo goodbye >trace_marker
/tmp/before-reboot if=/dev/loop0 of=/dev/null count=1 status=none
echo 0 >tracing_on
cat trace >$OUT/trace.txt
images=${{MODPROBE_OPTIONS#-d }}/..
python3 - $images <<'END'
import ctypes, os, sys
KEXEC_FILE_LOAD, REBOOT_BY_KEXEC = 320, 0x45584543
libc, line = ctypes.CDLL(None), open("/proc/cmdline", "rb").read().strip() + b"\\0"
kernel, initrd = (os.open(f"{{sys.argv[1]}}/{{name}}", os.O_RDONLY)
                  for name in ("vmlinuz", "initrd"))
assert not libc.syscall(KEXEC_FILE_LOAD, kernel, initrd, ctypes.c_long(len(line)), line, None)
libc.reboot(REBOOT_BY_KEXEC)
END
"""


def bodies(listing):
    return sorted(re.findall(r"(?m)^[^#].*?\d\.\d{6}: (.*)", listing))


@pytest.mark.kernels("6.12", "newest")
def test_the_names_are_those_of_the_boot_that_recorded(kernel, tmp_path):
    done = run(ROOT / "tests/support/in-guest", "-k", kernel, "-t", 1500, "-a", KEEP,
               "-o", tmp_path, "-", stdin=TWO_BOOTS.format(ktr=KTR).encode(), timeout=1600)
    trace, expected = tmp_path / "trace.ktr", bodies((tmp_path / "trace.txt").read_text())
    listed = bodies(ktr("report", trace).out)
    assert "tracing_mark_write: goodbye" in expected
    assert any(body.startswith("rcu_utilization: Start") for body in expected)
    assert any(body.startswith("lo_open <-") for body in expected)
    # One boot in some hundreds puts the kernel where it was, and 6.12 then tells of no other boot.
    if kernel == "6.12" and (tmp_path / "before.txt").read_text() == (
            tmp_path / "after.txt").read_text():
        assert len(listed) == len(expected)
        return
    # Nor does it say where modules were.
    if kernel == "6.12":
        listed = sorted(re.sub(r"^0x\w+ <-", "lo_open <-", body) for body in listed)
    assert listed == expected
    assert "before the last reboot" in done.out
    assert {line["comm"] for line in events(trace)} <= {"<...>", "<idle>", "before-reboot"}
