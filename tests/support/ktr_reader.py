"""A reader of .ktr files, written from docs/file-format.md alone. It shares no code with ktr."""
import re
import struct
from dataclasses import dataclass, field

import xxhash
import zstandard

MAGIC = b"\x89KTR\r\n\x1a\n"
VERSION = 2
SYNC = b"\x8bktB"
META, DATA, WATERMARK, SPARE_META, INDEX, END, RENAMES = *range(1, 7), 8
LOSS, DAMAGE = 0x10000, 0x10001
WORD = 0xffffffff
TIME = (1 << 64) - 1


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size:self.at]

    def varint(self):
        value = shift = 0
        while True:
            byte = self.take(1)[0]
            value |= (byte & 0x7f) << shift
            shift += 7
            if byte < 0x80:
                return value

    def counted(self):
        return self.take(self.varint())

    def string(self):
        return self.take(self.data.index(0, self.at) + 1 - self.at)[:-1].decode(errors="replace")

    def frame(self):
        size = self.varint()
        plain = zstandard.ZstdDecompressor().decompressobj().decompress(self.counted())
        assert len(plain) == size
        return plain

    def planes(self, count, planes):
        data = self.take(count * planes)
        return [int.from_bytes(data[i::count], "little") for i in range(count)]


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + varint(value >> 7)


def counted(data):
    return varint(len(data)) + data


def frame(plain):
    return varint(len(plain)) + counted(zstandard.compress(plain))


def sealed(data):
    return data + struct.pack("<I", xxhash.xxh3_64_intdigest(data) & WORD)


@dataclass
class Block:
    type: int
    codec: int
    body: bytes
    needs_version: int = 0
    offset: int = 0

    @property
    def end(self):
        return self.offset + 32 + len(self.body)

    def encode(self, sequence):
        return sealed(SYNC + struct.pack(
            "<BBHQQI", self.type, self.codec, self.needs_version, sequence,
            xxhash.xxh3_64_intdigest(self.body), len(self.body))) + self.body


def file_of(blocks, version=VERSION):
    """The blocks as a file, numbered anew. An index among them is left as it is."""
    return sealed(MAGIC + struct.pack("<I", version)) + b"".join(
        block.encode(sequence) for sequence, block in enumerate(blocks))


def finished(blocks, indexed=True):
    """The blocks as a whole file, with an index or without."""
    index, at = b"", 16
    for block in blocks:
        if block.type not in (WATERMARK, SPARE_META):
            summary = Cursor(block.body).counted() if block.type == DATA else b""
            index += varint(block.type) + varint(at) + counted(summary)
        at += 32 + len(block.body)
    return file_of(blocks + [Block(INDEX, 1, frame(index))] * indexed
                   + [Block(END, 0, struct.pack("<Q", at * indexed))])


def with_meta(data, *entries):
    """The file with further metadata, each entry a tag and its numbers and strings."""
    plain = b"".join(varint(tag) + counted(b"".join(
        varint(value) if isinstance(value, int) else value.encode() + b"\0" for value in values))
        for tag, *values in entries)
    blocks = [block for block in blocks_of(data) if block.type in (META, DATA, RENAMES)]
    return finished([blocks[0], Block(META, 1, frame(plain)), *blocks[1:]])


def blocks_of(data):
    assert data[:16] in (file_of([], 1), file_of([]))
    blocks, at = [], 16
    while at < len(data):
        kind, codec, needs_version, size = struct.unpack_from("<4xBBH16xI", data, at)
        block = Block(kind, codec, data[at + 32:at + 32 + size], needs_version, at)
        assert block.encode(len(blocks)) == data[at:block.end]
        blocks.append(block)
        at = block.end
    return blocks


@dataclass
class Summary:
    buffer: int
    cpu: int
    ordinal: int
    start: int
    events: int
    news: int
    rare: int

    @classmethod
    def read(cls, body):
        summary = Cursor(body.counted())
        numbers = [summary.varint() for _ in range(10)]
        summary.counted()
        return cls(*numbers[:5], *(summary.varint() if summary else absent for absent in (2, 0)))


@dataclass
class Record:
    ts: int
    buffer: int
    cpu: int
    kind: int
    payload: bytes


def spans_of(group, timeline):
    opened, spans = [], []
    for member, ts in timeline:
        if member == group + 1:
            opened.append(ts)
        elif member == group:
            spans.append(ts - opened.pop() if opened else 0)
    return spans


def predict(mode, table, times, spans, row, column):
    if mode in (5, 6):
        return table[row][column + 2] - (spans[row] if mode == 6 else 0)
    if mode == 2 or row == 0:
        return 0
    above, elapsed = table[row - 1][column], times[row] - times[row - 1]
    return {3: above, 4: above + elapsed, 7: elapsed}[mode]


def read_listed(plain, count, columns):
    distinct = [plain.take(4 * columns) for _ in range(plain.planes(1, 2)[0])]
    unseen = iter(distinct)
    rows = [distinct[reference - 1] if reference else next(unseen)
            for reference in plain.planes(count, 1 if len(distinct) < 256 else 2)]
    return [list(struct.unpack(f"<{columns}I", row)) for row in rows]


def read_unlisted(plain, count, modes):
    constants = [plain.planes(1, 4)[0] if mode == 1 else None for mode in modes]
    return [[plain.planes(1, 4)[0] if mode == 0 else constant
             for mode, constant in zip(modes, constants)] for _ in range(count)]


def read_group(plain, size, times, group, timeline):
    count, columns = len(times), size // 4
    if count < 8 or columns > 256:
        return [plain.take(size) for _ in times]
    modes = plain.take(columns)
    spans = spans_of(group, timeline) if 6 in modes else None
    table = (read_listed(plain, count, columns) if modes[0] == 8
             else read_unlisted(plain, count, modes))
    for column in reversed(range(columns)):
        if 2 <= modes[column] <= 7:
            for row, error in enumerate(plain.planes(count, 4)):
                expected = predict(modes[column], table, times, spans, row, column)
                table[row][column] = (expected + (error >> 1 ^ -(error & 1))) & WORD
    return [struct.pack(f"<{columns}I", *row) for row in table]


def records_of(block):
    body = Cursor(block.body)
    return read_frames(body, Summary.read(body))


def digest_of(block):
    body = Cursor(block.body)
    summary = Summary.read(body)
    read_frames(body, summary)
    return read_frames(body, summary) if summary.rare else []


def read_frames(body, summary):
    layout = Cursor(body.frame())
    groups = [(layout.varint(), layout.varint(), layout.varint()) for _ in range(layout.varint())]
    total, time_planes = sum(count for _, _, count in groups), layout.varint()
    order = layout.planes(total, 2 if len(groups) > 256 else 1)
    all_deltas = iter(layout.planes(total, time_planes))
    deltas = [iter([next(all_deltas) for _ in range(count)]) for _, _, count in groups]
    ts, times, timeline = summary.start, [[] for _ in groups], []
    for group in order:
        ts = (ts + next(deltas[group])) & TIME
        times[group].append(ts)
        timeline.append((group, ts))
    rows, previous_kind = [], None
    for group, ((kind, size, _), its_times) in enumerate(zip(groups, times)):
        if kind != previous_kind:
            plain, previous_kind = Cursor(body.frame()), kind
        rows.append(zip(its_times, read_group(plain, size, its_times, group, timeline)))
    return [Record(ts, summary.buffer, summary.cpu, groups[group][0], payload)
            for group in order for ts, payload in [next(rows[group])]]


@dataclass
class Trace:
    byte_order: str = "little"
    properties: dict = field(default_factory=dict)
    formats: dict = field(default_factory=dict)
    tasks: dict = field(default_factory=dict)
    symbols: dict = field(default_factory=dict)
    objects: dict = field(default_factory=dict)
    retired: dict = field(default_factory=dict)
    records: list = field(default_factory=list)

    def add_meta(self, plain):
        while plain:
            tag, entry = plain.varint(), Cursor(plain.counted())
            if tag == 1:
                self.byte_order = "big" if entry.varint() else "little"
            elif tag == 2:
                self.properties.update([(entry.string(), entry.string())])
            elif tag == 4:
                system, text = entry.string(), entry.string()
                name, number = re.match(r"name: (.*)\nID: (\d+)", text).groups()
                self.formats.setdefault(int(number), (f"{system}:{name}", text))
            elif tag == 6:
                pid, _, comm = entry.varint(), entry.varint(), entry.string()
                self.tasks[pid] = comm or self.tasks.get(pid)
            elif tag == 9:
                start, size, _ = entry.varint(), entry.varint(), entry.varint()
                self.symbols[entry.string()] = range(start, start + size)
            elif tag == 10:
                self.objects.update([(entry.varint(), entry.string())])
            elif tag == 12:
                self.retired.update([(entry.varint(), entry.varint())])

    def numbers(self, record):
        """The fields of an event that are plain numbers."""
        fields = re.findall(r"field:(?!__\w+_loc)[^;\[]*?(\w+);\toffset:(\d+);\tsize:([1248]);"
                            r"\tsigned:(\d)", self.formats[record.kind][1])
        return {name: int.from_bytes(record.payload[int(offset):][:int(size)], self.byte_order,
                                     signed=signed == "1")
                for name, offset, size, signed in fields}


def read(data):
    trace = Trace()
    for block in blocks_of(data):
        assert block.needs_version <= VERSION
        if block.type == META:
            trace.add_meta(Cursor(Cursor(block.body).frame()))
        elif block.type == DATA:
            trace.records += records_of(block)
    trace.records.sort(key=lambda record: (record.ts, record.buffer, record.cpu))
    return trace
