"""What newer kernels copy from a system call's arguments."""
import pytest

from support import ktr_reader
from support.tools import events, ktr, run

pytestmark = pytest.mark.kernels("newest")

PATH = "/tmp/" + "long-" * 20
WORK = f"bash -c 'printf \"open\\0sesame\" >{PATH}; rm {PATH}'"
WHAT = "-e sys_enter_write,sys_enter_openat"


def stored(trace):
    return b"".join(record.payload for record in ktr_reader.read(trace.read_bytes()).records)


def test_paths_are_recorded_and_buffers_are_not(guest):
    guest.sh(f"ktr record {WHAT} {WORK} && ktr start {WHAT} {WORK} && ktr stop -o started.ktr")
    for trace in (guest / "trace.ktr", guest / "started.ktr"):
        assert PATH.encode() in stored(trace) and b"sesame" not in stored(trace)
        assert f'"{PATH}"' in ktr("report", trace).out
        assert [(e["fields"]["count"], e["fields"]["__buf_val"])
                for e in events(trace, "-e", "sys_enter_write")] == [(11, [])]


def test_buffers_that_were_asked_for_are_listed_whole(guest):
    guest.sh(f"ktr record --syscall-buffers {WHAT} {WORK}")
    ktr("export", guest / "trace.ktr", "-o", guest / "trace.dat")
    run("trace-cmd", "convert", "-i", guest / "trace.dat", "-o", guest / "theirs.dat")
    for trace in (guest / "trace.ktr", guest / "theirs.dat"):
        [write] = events(trace, "-e", "sys_enter_write")
        assert bytes(write["fields"]["__buf_val"]) == b"open\0sesame"
        assert '(6f:70:65:6e:00:73:65:73:61:6d:65) "open.sesame"' in ktr("report", trace).out
        assert "6e, 00, 73" in ktr("report", trace, "-R").out
