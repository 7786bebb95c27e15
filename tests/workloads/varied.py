"""
varied.py INSTANCE FOLDER: fill a tracefs instance with as many kinds of event as a guest can raise.
FOLDER is on a block device. The commonest events are on only briefly, to keep the trace short.
"""
import fcntl
import mmap
import os
import select
import signal
import socket
import sys
import threading
import time
from pathlib import Path

COMMON = ["kmem", "exceptions", "filemap", "pagemap", "tlb", "maple_tree", "mmap_lock", "mmap",
          "rcu", "msr", "x86_fpu", "rseq", "raw_syscalls", "9p", "irq_vectors", "timer", "power"]


def network():
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        with socket.create_server((host, 0), family=family) as server:
            address = server.getsockname()[:2]
            with socket.create_connection(address) as client, server.accept()[0] as peer:
                client.send(b"x" * 3000)
                peer.recv(4096)
        with socket.socket(family) as refused:
            refused.connect_ex(address)
        with socket.socket(family, socket.SOCK_DGRAM) as udp:
            udp.sendto(b"nobody listens", address)


def files(folder):
    (folder / "sub").mkdir()
    with open(folder / "data", "w+b") as file:
        file.write(b"x" * 40000)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fallocate(file.fileno(), 1 << 16, 1 << 16)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        fcntl.flock(file, fcntl.LOCK_EX)
        fcntl.lockf(file, fcntl.LOCK_SH)
        with mmap.mmap(file.fileno(), 8192) as memory:
            memory[5000] = memory[0] + 1
        file.truncate(100)
    (folder / "data").rename(folder / "sub/moved")
    os.sync()
    (folder / "sub/moved").unlink()


def tasks():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.001)
    select.select([], [], [], 0.01)
    thread = threading.Thread(target=time.sleep, args=(0.005,))
    thread.start()
    thread.join()
    for cpu in os.sched_getaffinity(0):
        os.sched_setaffinity(0, {cpu})
    Path("/proc/self/comm").write_text("a b-1 [2]")
    Path("/proc/self/oom_score_adj").write_text("-5")


def main(instance, folder):
    def put(name, text):
        with open(instance / name, "ab", buffering=0) as file:
            file.write(text)

    put("events/enable", b"1")
    put("tracing_on", b"1")
    put("trace_marker", b"100% plain text\n")
    put("options/userstacktrace", b"1")
    put("options/userstacktrace", b"0")
    put("trace_marker_raw", b"\x2a\0\0\0raw!")
    tasks()
    for system in COMMON:
        if (instance / "events" / system).exists():
            put(f"events/{system}/enable", b"0")
    network()
    files(folder)
    os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)
    put("tracing_on", b"0")


main(Path(sys.argv[1]), Path(sys.argv[2]))
