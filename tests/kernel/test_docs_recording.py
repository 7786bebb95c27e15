"""The manual's commands that need a kernel. support/manual.py has the conventions."""
import re
import shlex

import pytest

from support.manual import READING, examples
from support.tools import commands, flags_of

# Flags whose values only the kernel can check.
NAMES_OF_THE_KERNEL = {"-e", "-l", "-g", "-O", "-R"}
ABSENT = re.compile(r"has no tracer|has no CPU")  # from this guest
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


def check_of(command, *words):
    """A line that checks the command without recording, and whether it must succeed."""
    line = re.sub(r"-P \d+", "-P 1", shlex.join(words))
    if command == "stat":  # it knows tracepoints only as root, so it runs, but briefly
        return "PATH=.:$PATH ktr stat " + re.sub(r"-d \w+", "-d 1ms", line), True
    if NAMES_OF_THE_KERNEL & set(words) and "--dry-run" in flags_of(command):
        return f"ktr {command} --dry-run {line}", True
    # A wrong command line gives 2 before ktr asks for root.
    return f"{AS_NOBODY} ktr {command} {line}", False


@pytest.mark.kernels("6.12")
def test_each_is_accepted(guest):
    recording = set(commands()) - READING - {"browse", "doctor"}
    checks = sorted({check_of(*example.words) for example in examples()
                     if example.words[0] in recording and example.page != "tutorial.md"})
    for program in "app", "server", "make", "sleep":
        (guest / program).symlink_to("/bin/true")
    script = "".join(f'{line} 2>&1 >/dev/null </dev/null; echo "=== $?"\n' for line, _ in checks)
    results = re.findall(r"(?s)(.*?)=== (\d+)\n", guest.sh(script, timeout=600).out)
    refused = [f"{line}\nexited {status}: {said}"
               for (line, must_succeed), (said, status) in zip(checks, results, strict=True)
               if status not in ("0", "1")
               or status == "1" and must_succeed and not ABSENT.search(said)]
    assert len(checks) > 40 and not refused, "".join(refused)
