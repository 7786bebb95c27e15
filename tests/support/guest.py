"""One QEMU guest that stays up, and runs the shell commands that the tests send it."""
import os
import select
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support.tools import BUILD, ROOT, WORKLOADS, Result

# Few machines have them, and unpacking libc's takes seconds of each recording in a guest.
HIDE_DEBUG_FILES = "mount -t tmpfs hidden /usr/lib/debug"

# Emulated code is translated anew for each address that it runs at, so programs keep theirs unless
# a test asks for `random_addresses`. The rest is work and waiting that no test looks at.
QUICK = ("norandmaps init_on_alloc=0 audit=0 lsm=landlock,lockdown,yama nowatchdog "
         "randomize_kstack_offset=off hardened_usercopy=off rcupdate.rcu_expedited=1")

# Waits on the serial line, so that an idle guest adds nothing to a trace.
SERVER = """
mkdir -p {share} && mount --bind "$OUT" {share} || exit
export PATH={path}:$PATH
{hide_debug_files}
mkfifo /dev/silent
exec 3<>/dev/ttyS1
stty raw -echo <&3
echo ready >&3
while read -r job limit <&3 && [[ $job != quit ]]; do
    timeout -s KILL "$limit" bash "{share}/$job.sh" >"/run/$job.out" 2>"/run/$job.err" 3>&-
    status=$?
    cp "/run/$job.out" "/run/$job.err" {share}
    echo $status >&3
done
"""


class Guest:
    """`share` is a folder that has the same path here and in the guest."""

    def __init__(self, kernel, cpus=2, kernel_args=""):
        self.kernel = kernel
        self.home = Path(tempfile.mkdtemp(prefix="ktr-guest-", dir="/tmp"))
        self.share = self.home / "share"
        self.share.mkdir()
        self.home.chmod(0o755)
        self.folder = self.share
        self.jobs = 0
        self.to_guest, self.from_guest = (self._fifo(end) for end in ("in", "out"))
        script = self.home / "server"
        script.write_text(SERVER.format(share=self.share, hide_debug_files=HIDE_DEBUG_FILES,
                                        path=f"{BUILD}:{WORKLOADS}"))
        with open(self.home / "log", "w") as log:
            self.process = subprocess.Popen(
                [ROOT / "tests/support/in-guest", "-k", kernel, "-c", str(cpus), "-t", "3000",
                 "-a", f"{QUICK} {kernel_args}", "-o", self.share, "-s", self.home / "line",
                 script],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/")
        self._answer(600)

    def _fifo(self, end):
        path = self.home / f"line.{end}"
        os.mkfifo(path)
        return os.open(path, os.O_RDWR)

    def _answer(self, seconds):
        deadline, line = time.monotonic() + seconds, b""
        while not line.endswith(b"\n"):
            if select.select([self.from_guest], [], [], 1)[0]:
                line += os.read(self.from_guest, 1)
            elif self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the {self.kernel} guest does not answer\n"
                                   + (self.home / "log").read_text())
        return line.decode().strip()

    def enter_new_folder(self):
        self.folder = Path(tempfile.mkdtemp(prefix="case-", dir=self.share))
        self.folder.chmod(0o777)

    def __truediv__(self, name):
        """The path of a file in the current test's folder."""
        return self.folder / name

    def sh(self, script, status=0, timeout=180):
        """Runs bash as root in the test's folder, with ktr and the workloads on its PATH."""
        self.jobs += 1
        job = self.share / f"job-{self.jobs}"
        job.with_suffix(".sh").write_text(f"cd {shlex.quote(str(self.folder))}\n{script}\n")
        os.write(self.to_guest, f"{job.name} {timeout}\n".encode())
        code = int(self._answer(timeout + 60))
        out, err = (job.with_suffix(end).read_bytes().decode(errors="replace")
                    for end in (".out", ".err"))
        return Result(code, out, err).expect(status, script)

    def close(self):
        os.write(self.to_guest, b"quit\n")
        self.process.wait(timeout=120)
        os.close(self.to_guest)
        os.close(self.from_guest)
        shutil.rmtree(self.home)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
