"""Completion of the names that only a kernel knows."""
import pytest

pytestmark = pytest.mark.kernels("6.12")


def offered(guest, words, before=""):
    lines = guest.sh(f"{before} ktr complete {words}").out.splitlines()
    return [line.split("\t")[0] for line in lines[1:]]


def test_names_are_the_kernels(guest):
    def listed(file):
        return sorted(guest.sh(f"cd /sys/kernel/tracing; {file}").out.split())

    assert offered(guest, "record -e irq:") == listed("grep ^irq: available_events")
    assert offered(guest, "record -p ''") == listed("cat available_tracers")
    assert offered(guest, "record -e irq,sched_swi") == ["irq,sched_switch"]
    assert offered(guest, "record -C mono") == ["mono", "mono_raw"]
    assert offered(guest, "kprobe vfs_fsync") == ["vfs_fsync", "vfs_fsync_range"]
    assert "overlay:ovl_lookup" in offered(guest, "record -g overlay:ovl_l")


def test_a_user_who_is_about_to_use_sudo_gets_names_too(guest):
    as_user = "cp $(which ktr) . && PATH=.:$PATH setpriv --reuid 65534"
    assert offered(guest, "record -e sched_swi", as_user) == ["sched_switch"]
    assert offered(guest, "record -l vfs_fsync_r", as_user) == ["vfs_fsync_range"]


def test_kernel_data_does_not_pass_for_a_function(guest):
    guest.sh("grep -q ' [Dd] jiffies$' /proc/kallsyms && cp $(which ktr) jiffies")
    assert "leave it out" in guest.sh("PATH=.:$PATH ktr record -g jiffies", status=2).err
