"""seeds.py KTR FOLDER: writes each target's first inputs to FOLDER/TARGET, from the fixtures."""
import gzip
import lzma
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import zstandard

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import ktr_reader  # noqa: E402
from support.ktr_reader import Cursor, counted  # noqa: E402
from support.perfdata import BASE, PerfData  # noqa: E402
from support.tools import FIXTURES  # noqa: E402

COMMANDS = 31  # of harness.c
FROM_PIPE = 0x80
LARGEST = 48 << 10

FILTERS = [
    'prev_pid > 1 && (next_comm ~ "k*[0-9]" || !(prev_state & 2))', 'sched_switch: comm == "a"',
    'sched_waking,sys_enter: CPU != 0x1 || pid <= -1', 'comm =~ "^a.+$"', 'sched/sched_*',
    'ip.function == f', 'target_cpu & CPUS{0,2-3}', "filename.ustring != 'a'"]
PROBES = [
    "./bin:func", "libc:malloc(size:u64, _, name:string)", "./bin:ns::Class<int (*)()>::method",
    "./bin:file.c:42", "./bin:0x1234", "ext4:ext4_*", "vfs_read+0x10 a=%di b=+8(%si):x32"]
FOLDED = b"main;a\\x3bb;read_[k] 30\nmain;f(int, long)_[j] 2.5\nmain 7\n"
# What only a long recording or a flight recorder writes: a retired object, and an incident.
FLIGHT_META = b"\x0c" + counted(b"\x01\x7f") + b"".join(
    b"\x02" + counted(b"incident_%s\0%s\0" % pair) for pair in [
        (b"when", b"wakeup > 1us"), (b"span", b"wakeup"), (b"pid", b"1"),
        (b"start_ns", b"1000000000"), (b"end_ns", b"99000000000")])


def excerpt(text):
    """The header, a run of lines, and one line of each event."""
    lines = text.splitlines(keepends=True)
    named = {match[1]: line for line in lines if (match := re.search(rb"\d: +(\w+)", line))}
    return b"".join(lines[:70] + [line for line in lines[70:] if line in named.values()][:60])


def undress(data):
    """A .ktr file in the form that ktr.c takes."""
    out = b""
    for block in ktr_reader.blocks_of(data):
        body, bare = Cursor(block.body), b""
        if block.type == ktr_reader.DATA:
            bare = counted(body.counted())
            while body:
                bare += counted(body.frame())
        elif block.type == ktr_reader.META:
            bare = body.frame()
        elif block.type == ktr_reader.WATERMARK:
            bare = block.body
        out += bytes([block.type]) + counted(bare)
    return out


def output_of(*words, stdin=None):
    return subprocess.run(words, input=stdin, capture_output=True).stdout


def texts(scratch):
    for path in sorted(FIXTURES.glob("*text/*.txt.xz")):
        yield excerpt(lzma.decompress(path.read_bytes()))
    for path in sorted(FIXTURES.glob("text/*.dat.xz")):
        scratch.write_bytes(lzma.decompress(path.read_bytes()))
        for options in [], ["-R"]:
            yield excerpt(output_of("trace-cmd", "report", *options, "-i", scratch))
    scratch.unlink(missing_ok=True)


def of_perf(suffix):
    for path in sorted(FIXTURES.glob("perf/*.tar.xz")):
        with tarfile.open(path) as archive:
            yield from (archive.extractfile(member).read() for member in archive
                        if member.isfile() and member.name.endswith(suffix))


def perf_files(scratch):
    """Reading this machine's own binaries would take nearly all of the time, so just one may."""
    real = [data for data in of_perf(".data") if len(data) < 2 * LARGEST]
    yield from (data.replace(b"/usr/", b"/nil/").replace(b"[vdso]", b"[none]") for data in real)
    yield next(data for data in real if b"dwarf,1024" in data and b"-z\0" not in data)
    small = PerfData()
    small.event()
    small.comm(7, "task")
    small.mmap(7, "//anon")
    small.fork(7, 8, ts=1)
    small.sample(3, 8, BASE, BASE + 9, event=small.event(config=2))
    small.sample(2, 7, 2**64 - 2**30)
    for kind in 2, 4, 13, 14, 15, 17, 22:
        small.side(kind, bytes([1, 0, 0, 0, 0, 0, 0, 0] * 3), ts=kind, pid=7)
    yield from (small.write(scratch, packed).read_bytes() for packed in (False, True))
    scratch.unlink()


def with_few_commands(traces):
    """Each trace with a listing or an export, and with a view."""
    return [bytes([choice]) + trace for number, trace in enumerate(traces) if trace
            for choice in (number % 11, 11 + number % (COMMANDS - 11))]


def with_commands(traces):
    """Each trace with a third of the commands, and once from a pipe."""
    traces = [trace for trace in traces if 0 < len(trace) < LARGEST]
    return [bytes([choice]) + trace for number, trace in enumerate(traces)
            for choice in [*range(number % 3, COMMANDS, 3), FROM_PIPE]]


def format_seeds(recordings):
    systems = {"ftrace": 1, "syscalls": 2, "ktr": 3}
    for trace in map(ktr_reader.read, recordings):
        payloads = {record.kind: record.payload for record in trace.records}
        for kind, (name, text) in trace.formats.items():
            if kind in payloads:
                yield b"%c%s\0%s" % (systems.get(name.split(":")[0], 0), text.encode(),
                                     payloads[kind])
    for text in re.split(rb"(?m)^(?=name: )", (FIXTURES / "formats-x86_64.txt").read_bytes()):
        yield from (b"%c%s\0%s" % (system, text, bytes(range(96))) for system in (0, 1))


def main(ktr, folder):
    def export(trace, *options):
        return output_of(ktr, "export", "-", "-o", "-", *options, stdin=trace)

    folder.mkdir(parents=True, exist_ok=True)
    plain = list(texts(folder / "scratch.dat"))
    recorded = [path.read_bytes() for path in sorted(FIXTURES.glob("**/*.ktr"))]
    recorded += [lzma.decompress(path.read_bytes())
                 for path in sorted(FIXTURES.glob("**/*.ktr.xz"))]
    traces = plain + [export(trace, "--format", "ktr", "--to", "+20ms") for trace in recorded]
    recordings = [data for trace in traces if (data := export(trace, "--format", "ktr"))]
    seeds = {
        "text": with_commands(plain + [gzip.compress(plain[0], mtime=0),
                                       zstandard.compress(plain[0]),
                                       plain[0].decode().encode("utf-16")])
        + with_few_commands([*(text[:6000] for text in of_perf(".script")), FOLDED]),
        "perf": with_few_commands(perf_files(folder / "scratch.data")),
        "ktr": with_commands([*map(undress, recordings), undress(recordings[0])
                              + bytes([ktr_reader.META]) + counted(FLIGHT_META)]),
        "dat": with_commands(export(trace, "--format", "dat", "--file-version", "667"[number % 3])
                             for number, trace in enumerate(traces)),
        "format": set(format_seeds(recordings + recorded)),
        "filter": [text.encode() + b"\0" + bytes(range(96)) for text in FILTERS],
        "probe": [text.encode() for text in PROBES],
    }
    for target, inputs in seeds.items():
        (folder / target).mkdir(exist_ok=True)
        for number, data in enumerate(sorted(inputs)):
            (folder / target / str(number)).write_bytes(data)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
