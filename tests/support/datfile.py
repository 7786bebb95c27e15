"""Builds trace.dat files that no machine at hand can record. Shares no code with ktr."""
import subprocess
import zlib
from dataclasses import dataclass, field, replace

DATE, CPUSTAT, BUFFER, TRACECLOCK, UNAME, OFFSET, CPUCOUNT = 1, 2, 3, 4, 5, 7, 8
TIME_SHIFT, TSC2NSEC, LAST_BOOT = 12, 14, 24
PING_ID = 300
PING = """name: ping
ID: {id}
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:long value;\toffset:8;\tsize:{long};\tsigned:1;
\tfield:__data_loc char[] word;\toffset:{word};\tsize:4;\tsigned:0;

print fmt: {print}
"""
HEADER_PAGE = """\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;
\tfield: local_t commit;\toffset:8;\tsize:{long};\tsigned:1;
\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;
\tfield: char data;\toffset:{start};\tsize:{room};\tsigned:1;
"""


@dataclass(frozen=True)
class Ping:
    """An event of test:ping. `lost` events, if any, come just before it."""
    ts: int
    cpu: int
    pid: int
    value: int
    word: str
    lost: int = 0


def string(text):
    return text.encode() + b"\0"


@dataclass
class DatFile:
    pings: list
    version: int = 7
    codec: str = "none"
    order: str = "little"
    long: int = 8
    page_size: int = 4096
    clock: str = "local"
    options: list = field(default_factory=list)  # of (id, bytes)
    formats: list = field(default_factory=list)  # further texts, which come before ping's
    pages_a_chunk: int = 2
    print: str = '"value=%ld word=%s", REC->value, __get_str(word)'
    kallsyms: str = ""
    printk: str = ""
    instances: dict = field(default_factory=dict)  # of version 7: each name's pings
    system: str = "test"
    has_bare_clock_option: bool = False  # as old writers left it; trace-cmd 3.1 reads past its end

    def int(self, value, size):
        return (value % 256**size).to_bytes(size, self.order)

    def counted(self, data, size):
        return self.int(len(data), size) + data

    def header_word(self, kind, delta):
        return self.int(kind << 27 | delta if self.order == "big" else delta << 5 | kind, 4)

    def event(self, ping, delta):
        word = string(ping.word)
        data = (self.int(PING_ID, 2) + bytes(2) + self.int(ping.pid, 4)
                + self.int(ping.value, self.long) + self.int(len(word) << 16 | 12 + self.long, 4)
                + word + bytes(-len(word) % 4))
        extend = b""
        if delta >= 2**27:
            extend, delta = self.header_word(30, delta % 2**27) + self.int(delta >> 27, 4), 0
        if len(data) > 112:
            return extend + self.header_word(0, delta) + self.int(len(data) + 4, 4) + data
        return extend + self.header_word(len(data) // 4, delta) + data

    def pages(self, cpu):
        runs, latest = [], 0  # each is [first ping, data]
        for ping in (ping for ping in self.pings if ping.cpu == cpu):
            event = self.event(ping, ping.ts - latest)
            room = self.page_size - 8 - 2 * self.long
            if not runs or ping.lost or len(runs[-1][1]) + len(event) > room:
                runs.append([ping, self.event(ping, 0)])
            else:
                runs[-1][1] += event
            latest = ping.ts
        return [(self.int(first.ts, 8) + self.int(len(data) | bool(first.lost) * 3 << 30, self.long)
                 + data + self.int(first.lost, self.long)).ljust(self.page_size, b"\0")
                for first, data in runs]

    def packed(self, data):
        if self.codec == "zlib":
            packed = zlib.compress(data)
        else:
            packed = subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout
        return self.int(len(packed), 4) + self.int(len(data), 4) + packed

    def lane(self, cpu):
        pages, step = self.pages(cpu), self.pages_a_chunk
        if self.codec == "none" or not pages:
            return b"".join(pages)
        chunks = [self.packed(b"".join(pages[at:at + step])) for at in range(0, len(pages), step)]
        return self.int(len(chunks), 4) + b"".join(chunks)

    def bodies(self):
        start = 8 + self.long
        page = HEADER_PAGE.format(long=self.long, start=start, room=self.page_size - start)
        formats = [*self.formats,
                   PING.format(id=PING_ID, long=self.long, word=8 + self.long, print=self.print)]
        pids = {ping.pid for pings in (self.pings, *self.instances.values()) for ping in pings}
        names = "".join(f"{pid} task{pid}\n" for pid in sorted(pids))
        return [string("header_page") + self.counted(page.encode(), 8)
                + string("header_event") + self.counted(b"# compressed entry header\n", 8),
                self.int(0, 4),
                self.int(1, 4) + string(self.system) + self.int(len(formats), 4)
                + b"".join(self.counted(text.encode(), 8) for text in formats),
                self.counted(self.kallsyms.encode(), 4), self.counted(self.printk.encode(), 4),
                self.counted(names.encode(), 8)]

    def option_list(self, options):
        return b"".join(self.int(id, 2) + self.counted(data, 4) for id, data in options)

    def section(self, id, body, compressed=False):
        return self.int(id, 2) + self.int(compressed, 2) + self.int(0, 4) + self.counted(body, 8)

    def aligned_lanes(self, start):
        """The bytes from `start` on, and each CPU's (offset, size)."""
        data, places = b"", []
        for lane in map(self.lane, range(self.cpus)):
            data += bytes(-(start + len(data)) % self.page_size)
            places.append((start + len(data), len(lane)))
            data += lane
        return data, places

    @property
    def cpus(self):
        return max((ping.cpu for ping in self.pings), default=0) + 1

    def v6(self, out):
        clock = self.counted(f"[{self.clock}]".encode(), 8)
        option = b"" if self.has_bare_clock_option else string(f"[{self.clock}]")
        out += (b"".join(self.bodies()) + self.int(self.cpus, 4) + string("options  ")
                + self.option_list([(TRACECLOCK, option), *self.options]) + self.int(0, 2)
                + string("flyrecord"))
        data, places = self.aligned_lanes(len(out) + 16 * self.cpus + len(clock))
        return out + b"".join(self.int(n, 8) for place in places for n in place) + clock + data

    def v7(self, out):
        """In trace-cmd's order: the table of CPUs comes after their data."""
        compressed = self.codec != "none"
        out += string(self.codec) + string("1")
        pointer, out = len(out), out + bytes(8)
        options = [(TRACECLOCK, string(f"[{self.clock}]")), (CPUCOUNT, self.int(self.cpus, 4))]
        for id, body in enumerate(self.bodies(), 16):
            options.append((id, self.int(len(out), 8)))
            out += self.section(id, self.packed(body) if compressed else body, compressed)
        pending = self.option_list([*options, *self.options])
        out = out[:pointer] + self.int(len(out), 8) + out[pointer + 8:]
        for name, pings in {"": self.pings, **self.instances}.items():
            out, pending = replace(self, pings=pings).buffer(out, pending, name)
        return (out + self.section(0, pending + self.option_list([(0, bytes(8))]))
                + self.section(15, string("section")))

    def buffer(self, out, pending, name):
        """Adds the pending options and a data section. Gives the option that describes it too."""
        data_at = len(out) + 16 + len(pending) + 14
        data, places = self.aligned_lanes(data_at + 16)
        link = self.option_list([(0, self.int(data_at + 16 + len(data), 8))])
        out += self.section(0, pending + link) + self.section(BUFFER, data, self.codec != "none")
        table = [self.int(cpu, 4) + self.int(offset, 8) + self.int(size, 8)
                 for cpu, (offset, size) in enumerate(places) if size]
        buffer = (self.int(data_at, 8) + string(name) + string(self.clock)
                  + self.int(self.page_size, 4) + self.int(len(table), 4) + b"".join(table))
        return out, self.option_list([(BUFFER, buffer)])

    def bytes(self):
        start = (b"\x17\x08\x44tracing" + string(str(self.version))
                 + bytes([self.order == "big", self.long]) + self.int(self.page_size, 4))
        return self.v6(start) if self.version == 6 else self.v7(start)

    def write(self, path):
        path.write_bytes(self.bytes())
        return path
