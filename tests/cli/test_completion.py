"""Presses Tab in the real shells, and sees which words the line then has."""
import lzma
import os
import pty
import select
import shutil
import subprocess
import time

import pytest

from support.tools import BUILD, FIXTURES, ROOT, WORKLOADS, commands, flags_of, ktr, run

SCRIPTS = ROOT / "completions"
SHELLS = {
    "bash": (["bash", "--norc"], f". /usr/share/bash-completion/bash_completion; "
                                 f". {SCRIPTS}/ktr.bash"),
    "plain bash": (["bash", "--norc"], f". {SCRIPTS}/ktr.bash"),
    "zsh": (["zsh", "-f"], f"bindkey -e; fpath=({SCRIPTS} $fpath); autoload compinit; "
                           f"compinit -u -D"),
    "fish": (["fish", "--private"], f"source {SCRIPTS}/ktr.fish"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("completion")
    for name in ("bin", "libraries", ".local/share/fish/generated_completions"):
        (folder / name).mkdir(parents=True)
    for source, name in (("events", "trace.dat"), ("graph", "with space.dat")):
        (folder / name).write_bytes(lzma.open(FIXTURES / f"text/{source}.dat.xz").read())
    shutil.copy(WORKLOADS / "known", folder)
    run("c++", "-x", "c++", "-", "-o", folder / "shapes", stdin=b"""
        namespace geo { template <class T> T area(T) { return 0; } int scale() { return 1; } }
        int main() { return geo::area(1); }""")
    words = folder / "bin/words"
    words.write_text('#!/bin/sh\nprintf "%s\\n" "$@" >part && mv part heard\n')
    words.chmod(0o755)
    return folder


@pytest.fixture(scope="module", params=SHELLS)
def press_tab(request, folder):
    command, setup = SHELLS[request.param]
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(
        ["setsid", "-c", *command], stdin=theirs, stdout=theirs, stderr=theirs, cwd=folder,
        env={"PATH": f"{BUILD}:{folder}/bin:/usr/bin:/bin", "HOME": str(folder), "TERM": "vt100"})

    def enter(keys):
        heard, screen, deadline = folder / "heard", b"", time.monotonic() + 60
        os.write(ours, keys.encode())
        while not heard.exists():
            assert time.monotonic() < deadline, screen.decode(errors="replace")
            if select.select([ours], [], [], 0.01)[0]:
                screen += os.read(ours, 65536)
        words = heard.read_text().splitlines()
        heard.unlink()
        return words

    def press(line):
        """A % stands where the cursor ended."""
        return enter(f"{line}\t%\x01words \n")

    enter(f"{setup}; words\n")
    yield press
    shell.kill()
    shell.wait()
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("line, ending", [
    ("ktr rep", ["report", "%"]),
    ("ktr help expo", ["export", "%"]),
    ("ktr report --sysc", ["--syscalls", "%"]),
    ("ktr record --unwind dw", ["dwarf", "%"]),
    ("ktr record --unwind=f", ["--unwind=fp", "%"]),
    ("ktr record -a --user roo", ["root", "%"]),
    ("ktr report --format js", ["json", "%"]),
    ("ktr report --hist runq", ["runqueue", "%"]),
    ("ktr report --run offc", ["offcpu", "%"]),
    ("ktr export --format kt", ["ktr", "%"]),
    ("ktr list trace", ["tracers", "%"]),
    ("ktr report -e sched:sched_swi", ["sched:sched_switch", "%"]),
    ("ktr report -te irq,sched_swi", ["irq,sched_switch", "%"]),
    ("ktr report with", ["with space.dat", "%"]),
    ("ktr report --input=tra", ["--input=trace.dat", "%"]),
    ("ktr report --sysroot lib", ["libraries/%"]),
    ("ktr report with\\ space.dat --hist call:vfs_rea", ["call:vfs_read", "%"]),
    ("ktr uprobe ./kno", ["./known:%"]),
    ("ktr uprobe ./known:add ./known:nap_l", ["./known:add", "./known:nap_long", "%"]),
    ("ktr uprobe ./known:burn", ["./known:burn_m%"]),
    ("ktr uprobe libc:posix_memal", ["libc:posix_memalign", "%"]),
    ("ktr record --uprobe ./shapes:geo::sc", ["./shapes:geo::scale", "%"]),
    ("ktr uprobe ./shapes:geo::ar", ["./shapes:geo::area<int>", "%"]),
    ("ktr uprobe './shapes:geo::ar", ["./shapes:geo::area<int>", "%"]),
    ("ktr uprobe ./known:add -- sha256s", ["sha256sum", "%"]),
    ("ktr record -e sched:sched_switch sha256s", ["sha256sum", "%"]),
    ("ktr record -e sched:sched_switch cat trace.d", ["trace.dat", "%"]),
])
def test_tab(press_tab, line, ending):
    assert press_tab(line)[-len(ending):] == ending


def offered(*words, **options):
    return [line.split("\t")[0] for line in ktr("complete", *words, **options).out.splitlines()[1:]]


def test_every_command_and_flag_is_offered():
    assert set(offered("")) == {*commands(), "help"}
    for command in commands():
        assert set(offered(command, "-")) == {*flags_of(command), "--help"}


def test_flags_may_follow_the_subject_of_hist():
    assert "runqueue" in offered("hist", "runq")
    assert offered("hist", "runqueue", "--b") == ["--by"]


def test_a_pipe_is_never_read(tmp_path):
    os.mkfifo(tmp_path / "trace.ktr")
    assert offered("report", "trace.ktr", "-e", "s", cwd=tmp_path) == []
