"""kernel.ftrace_enabled=0 and disabled kprobes silence the kernel without any error."""
import re

import pytest

from support.state import AWAIT, unchanged
from support.tools import info, ktr, listing

pytestmark = pytest.mark.kernels("6.12")

# debugfs is not left mounted, as ktr must find the switch without it.
SWITCHES = """
    ftrace() { echo $1 >/proc/sys/kernel/ftrace_enabled; }
    kprobes() {
        unshare -m sh -c "mount -t debugfs none /mnt && echo $1 >/mnt/kprobes/enabled"
    }
"""
FUNCTION = "__x64_sys_getpgid"


@pytest.fixture(autouse=True)
def switches_end_up_on(guest):
    with unchanged(guest):
        yield
    guest.sh(SWITCHES + "ftrace 1; kprobes 1")


def refused(doctor):
    return set(re.findall(r"^(function|function_graph|kprobes) +no ", doctor, re.M))


def test_ftrace_that_is_disabled_is_refused(guest):
    done = guest.sh(SWITCHES + f"""
        ftrace 0
        for command in 'record -l' 'start -g' 'stream -l' 'record --kprobe'; do
            ktr $command {FUNCTION} true; echo -n $?
        done
        ktr kprobe {FUNCTION} -- true; echo -n $?
        ktr record -e sys_enter_getppid true; echo $?
        ktr doctor""")
    assert done.out.startswith("111110\n") and done.err.count("sysctl kernel.ftrace_enabled=1") == 5
    assert refused(done.out) == {"function", "function_graph", "kprobes"}


@pytest.mark.short_suite
def test_kprobes_that_are_disabled_are_refused(guest):
    done = guest.sh(SWITCHES + f"""
        kprobes 0
        ktr record --kprobe {FUNCTION} true; echo $?
        ktr doctor""")
    assert done.out.startswith("1\n") and "kprobes are disabled" in done.err
    assert refused(done.out) == {"kprobes"}


@pytest.mark.parametrize("switch, what", [("ftrace", "-l"), ("kprobes", "--kprobe")])
def test_a_switch_that_goes_off_meanwhile_is_a_pause(guest, switch, what):
    call = "perl -e getpgrp\\(1\\)"
    done = guest.sh(SWITCHES + AWAIT + f"""
        ktr record -a {what} {FUNCTION} 2>said & recorder=$!
        await '[[ -e trace.ktr ]]'
        {call}
        {switch} 0; {call}; await 'grep -q "no call is recorded" said'; {switch} 1
        {call}
        kill -INT $recorder; wait $recorder; cat said""")
    trace = guest / "trace.ktr"
    assert [pause["cause"] for pause in info(trace)["pauses"]] == [f"{switch}_disabled"]
    assert len([line for line in listing(trace)
                if line.get("comm") == "perl" and not line["event"].endswith("_ret")]) == 2
    assert switch in done.out and switch in ktr("report", trace, "--functions").out
