"""
varied.py INSTANCE FOLDER [XFS_FOLDER]: fill a tracefs instance with as many kinds of event as a
guest can raise. FOLDER is on a block device. The commonest events are on only briefly, to keep the
trace short. With XFS_FOLDER, it also uses a disk of scsi_debug's, and an NVMe target named "text".
"""
import ctypes
import errno
import fcntl
import mmap
import os
import select
import signal
import socket
import struct
import sys
import threading
import time
from pathlib import Path

# Turning each off raises the first few, so those go first.
COMMON = ["csd", "ipi", "power", "irq_vectors", "rcu", "timer", "msr", "kmem", "memcg",
          "exceptions", "filemap", "pagemap", "tlb", "maple_tree", "mmap_lock", "mmap", "x86_fpu",
          "rseq", "raw_syscalls", "9p"]
SG_IO, BLKDISCARD, BLKZEROOUT = 0x2285, 0x1277, 0x127f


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


def scsi():
    """Each kind of command that the kernel has words for. The disk refuses most, which is fine."""
    blocks = [bytes([opcode, second]) + bytes(range(0x81, 0x7f + size))
              for size, opcodes in ((6, "08 0a 00"), (10, "28 2a 2f 41 42"), (12, "a8 aa af"),
                                    (16, "88 8a 8f 93 9c"))
              for opcode in bytes.fromhex(opcodes) for second in (0x08, 0x37)]
    blocks += [bytes([0x08, 0, 0, 1, 0, 0]), bytes([0x42]) + bytes(9)]
    blocks += [bytes([opcode, action]) + bytes(range(0x81, 0x7f + size))
               for opcode, size in ((0x9e, 16), (0xa3, 12), (0xa4, 12), (0x94, 16), (0x95, 16))
               for action in range(0x13)]
    blocks += [bytes([0x7f, 0, 0, 0, 0, 0, 0, 0x18, 0, action]) + bytes(range(0xa8, 0xbe))
               for action in range(8, 0xe)]
    [device] = Path("/sys/bus/pseudo/drivers/scsi_debug").glob("adapter0/host*/*/*/scsi_generic/*")
    with open(f"/dev/{device.name}", "r+b", buffering=0) as disk:
        for block in blocks:
            command = ctypes.create_string_buffer(block)
            header = struct.pack("iiBBHIPPPI", ord("S"), -1, len(block), 0, 0, 0, 0,
                                 ctypes.addressof(command), 0, 600000)
            fcntl.ioctl(disk, SG_IO, header.ljust(88, b"\0"))


def open_new_disk(path):
    """Its node appears a moment before it can be opened."""
    while True:
        try:
            return open(os.open(path, os.O_RDWR), "r+b", buffering=0)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENXIO):
                raise
        time.sleep(0.05)


def nvme():
    with open("/dev/nvme-fabrics", "wb", buffering=0) as fabrics:
        # By default, the target drops a host that is held up for 5 s.
        fabrics.write(b"transport=loop,nqn=text,keep_alive_tmo=600")
    with open_new_disk("/dev/nvme0n1") as disk:
        os.pwrite(disk.fileno(), b"x" * 8192, 1 << 19)
        os.fsync(disk.fileno())
        os.pread(disk.fileno(), 4096, 1 << 18)
        for request in (BLKDISCARD, BLKZEROOUT):
            fcntl.ioctl(disk, request, struct.pack("QQ", 1 << 16, 1 << 16))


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


def main(instance, folder, xfs_folder=None):
    def put(name, text):
        with open(instance / name, "ab", buffering=0) as file:
            file.write(text)

    put("events/enable", b"1")
    if xfs_folder:
        put("events/nvmet/enable", b"0")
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
    for flags in (os.O_TMPFILE | os.O_RDWR, os.O_DIRECTORY):
        os.close(os.open(folder, flags))
    if xfs_folder:
        files(xfs_folder)
        scsi()
        nvme()
    os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)
    put("tracing_on", b"0")


main(*map(Path, sys.argv[1:]))
