"""Runs the commands of docs/tutorial.md: those for root in the guest, and the others here."""
import os
import re

import pytest

from support.tools import BUILD, ROOT, on_terminal, run

pytestmark = pytest.mark.kernels("6.12")

SECTIONS = dict(re.findall(r"^#+ (.*)\n((?:(?!#).*\n)*)", (ROOT / "docs/tutorial.md").read_text(),
                           re.M))
# What each story rests on. It must be in the page, and in what the commands print.
FINDINGS = {
    "A CPU hog": [r"find_customer +shop", r"shop\.c:\d+", "send_invoices"],
    "A slow system call": [r"flock +10 ", "blocked on a file lock", r"auditor-\d+"],
    "A late wakeup": [r"wakeup +\d\d ", r"behind backup-\d+ \(real-time"],
    "A contended lock": [r"stock_lock +mutex .*take_from_stock", "print_receipt"],
    "A slow disk": [r"save_order .* 40 ", r"loop\d+ +flush", "fsync"],
    "A board": [r"local_timer"],
}


def follow(guest, title):
    printed = ""
    for command in re.findall(r"^\$ (.*)", SECTIONS[title], re.M):
        for_root = re.fullmatch(r"(?:sudo|ssh root@board) (.*)", command)
        if for_root:
            printed += guest.sh(f"{for_root[1]} && chmod -R a+rX .").out
        # whatif may refuse a recording that was held up, so test_docs.py runs it on a fixture.
        elif not command.startswith("ktr whatif"):
            # Where the emulator is held up, any wakeup can be the slowest.
            command += " --top 99" * command.startswith("ktr why wakeup")
            printed += run("sh", "-c", command, cwd=guest.folder,
                           env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}).out
    return printed


@pytest.fixture
def shop(guest):
    """The guest, with the program built, and a disk under /var/tmp."""
    (guest / "examples").symlink_to(ROOT / "examples")
    follow(guest, "Tutorial")
    run("/sbin/mkfs.ext4", "-q", guest / "disk", "8M")
    guest.sh("cp disk /tmp/shop-disk && mount -o loop /tmp/shop-disk /var/tmp")
    yield guest
    guest.sh("umount /var/tmp && rm /tmp/shop-disk")


def test_each_section_is_run():
    assert list(SECTIONS) == ["Tutorial", *FINDINGS, "Next"]


@pytest.mark.parametrize("title", FINDINGS)
def test_section(shop, title):
    printed = follow(shop, title)
    for finding in FINDINGS[title]:
        assert re.search(finding, SECTIONS[title]) and re.search(finding, printed), finding


def test_long_names_fit_80_columns(guest):
    run("c++", "-g", "-O0", "-pthread", ROOT / "tests/workloads/long_names.cc", "-o",
        guest / "a_program_with_a_rather_long_name")
    guest.sh("ktr record --why --syscalls --profile --uprobe './a_program_with_a_rather_long_name:"
             "*::reconcile*' ./a_program_with_a_rather_long_name && chmod a+r trace.ktr")
    trace, function = guest / "trace.ktr", "*reconcile*"
    views = [["report", trace, *view.split()] for view in (
        "--summary", "--functions", "--hist call", "--sched", "--offcpu", "--locks --stacks",
        "--syscalls", "--irq", "--profile", "--tree", "--tree --invert --weight wall",
        f"--callers {function}", f"--lines {function}", f"--annotate {function}")]
    views += [["why", "call", trace], ["why", "lock", trace], ["info", trace],
              ["diff", trace, trace, "--functions"]]
    for words in views:
        # The command that recorded is shown whole, to be copied.
        lines = [line for line in on_terminal(*words) if not line.startswith("Command ")]
        assert len(lines) > 1 and [line for line in lines if len(line) > 80] == [], words
    assert any("warehouse::" in line and "…" in line
               for line in on_terminal("report", trace, "--functions"))
