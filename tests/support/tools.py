"""Running the built ktr on this machine."""
import contextlib
import json
import os
import re
import signal
import subprocess
import termios
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KTR_BUILD", ROOT / "build")).resolve()
KTR = BUILD / "ktr"
WORKLOADS = BUILD / "tests/workloads"
FIXTURES = ROOT / "tests/fixtures"


@dataclass
class Result:
    status: int
    out: str
    err: str

    def expect(self, status, command):
        """`status` may be None, for any."""
        assert status in (None, self.status), \
            f"{command}\nexited {self.status}, not {status}\n{self.out[-2000:]}\n{self.err[-4000:]}"
        return self


def run(*words, status=0, stdin=b"", timeout=120, **options):
    words = [str(word) for word in words]
    done = subprocess.run(words, input=stdin, capture_output=True, timeout=timeout, **options)
    result = Result(done.returncode, done.stdout.decode(errors="replace"),
                    done.stderr.decode(errors="replace"))
    assert "Sanitizer" not in result.err and "runtime error:" not in result.err, result.err
    assert result.status != -signal.SIGILL, f"undefined behaviour; gdb shows where: {words}"
    return result.expect(status, " ".join(words))


def ktr(*words, **options):
    return run(KTR, *words, **options)


def info(trace, **options):
    return json.loads(ktr("info", trace, "--format", "json", **options).out)


def listing(trace, *words, **options):
    """Every line of the JSON listing, losses included."""
    out = ktr("report", trace, "--format", "json", *words, **options).out
    return [json.loads(line) for line in out.split("\n") if line]


def events(trace, *words, **options):
    return [line for line in listing(trace, *words, **options) if "event" in line]


def tables(trace, *words, **options):
    return json.loads(ktr("report", trace, "--format", "json", *words, **options).out)["tables"]


def commands():
    return re.findall(r"^  ([a-z]+)  ", ktr("--help").out, re.M)


def flags_of(command):
    """Each spelling that the command's help lists."""
    options = ktr(command, "--help").out.split("\nExamples:")[0]
    pairs = re.findall(r"^(?:  (-\w)\b(?:, )?| {6}(?=--))(--[\w-]+)?", options, re.M)
    return [spelling for pair in pairs for spelling in pair if spelling]


def on_terminal(*words, cwd=None):
    """The lines that ktr shows on a terminal of 80 columns."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    process = subprocess.Popen([KTR, *words], stdout=theirs, cwd=cwd,
                               env={**os.environ, "PAGER": "", "TERM": "xterm", "NO_COLOR": "1"})
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):  # how a terminal says that the other end has closed
        while more := os.read(ours, 65536):
            screen += more
    os.close(ours)
    assert process.wait() == 0, words
    return screen.decode().splitlines()
