"""Kernel code that comes and goes while ktr records has the name of its time."""
import re

import pytest

from support.profiles import profile
from support.tools import ROOT, events, ktr, run

pytestmark = pytest.mark.kernels("6.12")


def programs(trace):
    return re.findall(r"bpf_prog_[0-9a-f]+_(\w+)", ktr("report", trace).out)


@pytest.mark.parametrize("clock", ["mono", "local"])
def test_bpf_programs_that_follow_one_another_at_one_address(guest, clock):
    run("gcc", ROOT / "tests/workloads/stacks/bpf_programs.c", "-o", guest / "hold")
    names = ["first", "second", "first", "third"]
    guest.sh(f"""ktr record -C {clock} -p function -l bpf_get_numa_node_id \\
        sh -c 'for name in {" ".join(names)}; do ./hold $name true; sleep 0.2; done'""")
    ktr("export", guest / "trace.ktr", "-o", guest / "trace.dat")
    assert programs(guest / "trace.ktr") == programs(guest / "trace.dat") == names


def test_modules_that_are_loaded_and_removed(guest):
    """Each sets a device up before the kernel announces it, and takes the place of the last one.
    It stays for as long as ktr may need to read its symbols, however slow the machine is."""
    guest.sh("""ktr record -p function -l ether_setup --func-stack sh -c '
        for words in "dummy numdummies=1" "ifb numifbs=1" "dummy numdummies=1"; do
            modprobe $words; cat /proc/kallsyms /proc/kallsyms >/dev/null; rmmod ${words% *}
        done'""")
    trace = guest / "trace.ktr"
    callers = re.findall(r"ether_setup <-+ ?(\w+)", ktr("report", trace).out)
    assert callers == ["dummy_setup", "ifb_setup", "dummy_setup"]
    assert [event["fields"]["parent_ip"] for event in events(
        trace, "-e", "function", "-F", "function: parent_ip.function == ifb_setup")] \
        == [events(trace, "-e", "function")[1]["fields"]["parent_ip"]]
    assert {("dummy_setup", "[dummy]"), ("ifb_setup", "[ifb]")} \
        <= {(row["name"], row["object"])
            for row in profile(trace, "--weight", "function").values()}
