"""The recordings of make-perf-fixtures with perf's answers, and a writer of made-up perf.data."""
import os
import re
import struct
import tarfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import zstandard

from support.tools import FIXTURES, ktr, tables

IP, TID, TIME, CALLCHAIN, CPU, PERIOD, RAW, BRANCHES, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 5, 7, 8, 10, 11, 16))
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN
IN_KERNEL, IN_USER = 1, 2
KERNEL_MARK, USER_MARK = 2**64 - 128, 2**64 - 512
BASE = 0x10000000


@dataclass
class Recordings:
    folder: Path

    @classmethod
    def unpack(cls, version, folder):
        with tarfile.open(FIXTURES / f"perf/{version}.tar.xz") as archive:
            archive.extractall(folder)
        return cls(folder)

    def __truediv__(self, name):
        return self.folder / name

    @property
    def env(self):
        """In which perf's cache is the one that came with these."""
        return {**os.environ, "HOME": str(self.folder), "PERF_BUILDID_DIR": ""}

    def ktr(self, *words, **options):
        return ktr(*words, cwd=self.folder, env=self.env, **options)

    def tables(self, *words, **options):
        return tables(*words, cwd=self.folder, env=self.env, **options)

    def reported(self, name, event):
        return parse_report((self / f"{name}.report").read_text(), event)

    def scripted(self, name):
        """The thread, CPU, time and event of each of `perf script`'s lines."""
        head = r"(?m)^.{0,16}? +(-?\d+) +(?:\[(\d+)\] +)?(\d+)\.(\d{9}): +(?:\d+ +)?(\S+)"
        lines = re.findall(head, (self / f"{name}.script").read_text())
        return [(int(pid), int(cpu or 0), int(seconds + fraction), event.rstrip(":"))
                for pid, cpu, seconds, fraction, event in lines]


def parse_report(text, event):
    """Rows of `perf report -F sample,period,comm,dso,sym -t '|'` for one event."""
    section, = (part for part in text.split("# Samples: ")[1:]
                if re.match(rf".* of events? '{event}", part))
    rows = [[cell.strip() for cell in line.split("|")] for line in section.splitlines()[1:]
            if "|" in line and not line.startswith("#")]
    return [(int(count), int(period), comm, dso, symbol[4:])
            for count, period, comm, dso, symbol in rows]


def sums(pairs):
    total = Counter()
    for key, value in pairs:
        total[key] += value
    return +total


def padded(text, to=8):
    data = str(text).encode() + b"\0"
    return data + bytes(-len(data) % to)


def counted(text):
    return struct.pack("I", len(padded(text))) + padded(text)


def record(kind, body, misc=0):
    return struct.pack("IHH", kind, misc, 8 + len(body)) + body


class PerfData:
    """Events are numbered from 1 as they are added. All have their id, thread, time and CPU."""

    def __init__(self):
        self.attrs, self.records, self.build_ids = [], [], []

    def event(self, kind=1, config=0, parts=USUAL, branch_kinds=0):
        self.attrs.append(struct.pack("IIQQQQQ24xQ48x", kind, 128, config, 1000, parts, 0, 1 << 18,
                                      branch_kinds))
        return len(self.attrs)

    def side(self, kind, body, ts=0, pid=0, cpu=0, misc=0):
        self.records.append(record(kind, body + struct.pack("IIQQQ", pid, pid, ts, cpu, 1), misc))

    def comm(self, pid, name, ts=0, is_exec=False):
        self.side(3, struct.pack("II", pid, pid) + padded(name), ts, pid, misc=is_exec << 13)

    def fork(self, parent, child, ts):
        self.side(7, struct.pack("IIIIQ", child, parent, child, parent, ts), ts, parent)

    def mmap(self, pid, path, ts=0, build_id=None, inode=0, start=BASE, size=1 << 24):
        identity = (struct.pack("B3x20s", 20, bytes.fromhex(build_id)) if build_id
                    else struct.pack("IIQQ", 8, 1, inode, 0))
        self.side(10, struct.pack("IIQQQ", pid, pid, start, size, 0) + identity + bytes(8)
                  + padded(path), ts, pid, misc=IN_USER | bool(build_id) << 14)

    def kernel_mmap(self, path, start, size):
        self.side(1, struct.pack("iIQQQ", -1, 0, start, size, start) + padded(path), misc=IN_KERNEL)

    def sample(self, ts, pid, *addresses, cpu=0, event=1, period=1000, more=b""):
        in_kernel = addresses[0] >= 1 << 63
        chain = [KERNEL_MARK if in_kernel else USER_MARK, *addresses]
        self.records.append(record(9, struct.pack(
            f"QQIIQQQQ{len(chain)}Q", event, addresses[0], pid, pid, ts, cpu, period, len(chain),
            *chain) + more, IN_KERNEL if in_kernel else IN_USER))

    def build_id(self, path, digits):
        self.build_ids.append(record(0, struct.pack("i20sB3x", -1, bytes.fromhex(digits), 20)
                                     + padded(path), IN_USER | 1 << 15))

    def body(self, packed):
        data = b"".join(self.records)
        if not packed:
            return data
        data = zstandard.compress(data)
        return b"".join(record(81, data[at:at + 999]) for at in range(0, len(data), 999))

    def write(self, path, packed=False, names=()):
        ids = struct.pack(f"{len(self.attrs)}Q", *range(1, len(self.attrs) + 1))
        attrs = b"".join(attr + struct.pack("QQ", 104 + 8 * number, 8)
                         for number, attr in enumerate(self.attrs))
        body, at = self.body(packed), 104 + len(ids) + len(attrs)
        features = {2: b"".join(self.build_ids), 3: counted("elsewhere"), 6: counted("x86_64")}
        if names:
            features[12] = struct.pack("II", len(names), 128) + b"".join(
                attr + struct.pack("I", 1) + counted(name) + struct.pack("Q", number)
                for number, (attr, name) in enumerate(zip(self.attrs, names), 1))
        table, offset = b"", at + len(body) + 16 * len(features)
        for feature in features.values():
            table, offset = table + struct.pack("QQ", offset, len(feature)), offset + len(feature)
        path.write_bytes(b"PERFILE2" + struct.pack(
            "9Q24x", 104, 144, 104 + len(ids), len(attrs), at, len(body), 0, 0,
            sum(1 << bit for bit in features)) + ids + attrs + body + table
            + b"".join(features.values()))
        return path
