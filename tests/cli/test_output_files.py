"""Where an output goes, and what is left when ktr is stopped or its descriptors are odd."""
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.tools import FIXTURES, KTR, info, ktr, on_terminal, run

SCHED = FIXTURES / "ktr/sched.ktr"
SHAPES = FIXTURES / "profile/shapes.ktr"


def folded():
    return ktr("export", SHAPES, "--format", "folded", "-o", "-").out


@pytest.mark.parametrize("output, redirect", [("-", ""), ("/dev/stdout", ""), ("/dev/fd/5", "5")])
def test_a_file_that_the_shell_appends_to_keeps_its_start(tmp_path, output, redirect):
    (tmp_path / "all").write_text("earlier 1\n")
    run("sh", "-c", f"{KTR} export {SHAPES} --format folded -o {output} {redirect}>>all",
        cwd=tmp_path)
    assert (tmp_path / "all").read_text() == "earlier 1\n" + folded()


def test_text_may_go_to_a_terminal():
    assert on_terminal("export", SHAPES, "--format", "folded", "-o", "-") == folded().splitlines()


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_a_trace_may_not(output):
    ours, theirs = os.openpty()
    done = subprocess.run([KTR, "export", SCHED, "-o", output], stdout=theirs,
                          stderr=subprocess.PIPE, timeout=60)
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 2 and b"standard output is a terminal" in done.stderr


def test_no_message_lands_in_the_file_when_standard_error_is_closed(tmp_path):
    run("sh", "-c", f"{KTR} export {SCHED} -o copy.ktr <&- 2>&-", cwd=tmp_path)
    assert b"wrote" not in (tmp_path / "copy.ktr").read_bytes()
    assert info(tmp_path / "copy.ktr")["events"] == info(SCHED)["events"]


def test_an_export_that_is_interrupted_leaves_nothing(tmp_path):
    """A full pipe for its notes holds it after the output was opened, and before it is named."""
    ours, theirs = os.pipe2(os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(theirs, bytes(4096))
    os.set_blocking(theirs, True)
    with subprocess.Popen([KTR, "export", FIXTURES / "hostile/names.ktr", "--weight", "wall", "-o",
                           tmp_path / "out.svg"], stderr=theirs) as export:
        while "pipe_write" not in Path(f"/proc/{export.pid}/wchan").read_text():
            assert export.poll() is None
            time.sleep(0.01)
        export.send_signal(signal.SIGTERM)
    os.close(ours)
    os.close(theirs)
    assert not list(tmp_path.iterdir())
