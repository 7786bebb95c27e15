#!/usr/bin/python3
"""
simulate.py DIR: writes 1,000 incidents of 50 made-up hosts, as DIR/HOST/incident-N.ktr.

Each is what `ktr record --why --when 'mark:request > 20ms'` might save, cut down to a few events.
Two faults are planted, for analysis.sql to find. It needs Python's xxhash.
"""
import random
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

import xxhash

HOSTS, INCIDENTS_OF_A_HOST = 50, 20
RELEASES = ["6.1.0-37-amd64", "6.1.0-37-amd64", "6.12.30-amd64", "6.12.30-amd64", "6.12.41-amd64"]
USUAL_CAUSES = {"running": 40, "blocked": 35, "runqueue": 15, "softirq": 10}
CROWDED_HOST, SLOW_RELEASE = "web17", "6.12.41-amd64"

MS, START, DATE = 10**6, 1000 * 10**9, 1_790_000_000 * 10**9
IDLE, SHOP, BACKUP = 0, 812, 990
NAMES = {IDLE: b"swapper/0", SHOP: b"shop", BACKUP: b"backup"}
RUNNABLE, UNINTERRUPTIBLE, NET_RX = 0, 2, 3

# Each field is its C declaration, and its code for struct.pack().
COMMON = {"unsigned short common_type": "H", "unsigned char common_flags": "B",
          "unsigned char common_preempt_count": "B", "int common_pid": "i"}
EVENTS = {
    "sched:sched_switch": {"char prev_comm[16]": "16s", "pid_t prev_pid": "i", "int prev_prio": "i",
                           "long prev_state": "q", "char next_comm[16]": "16s",
                           "pid_t next_pid": "i", "int next_prio": "i"},
    "sched:sched_waking": {"char comm[16]": "16s", "pid_t pid": "i", "int prio": "i",
                           "int target_cpu": "i"},
    "irq:softirq_entry": {"unsigned int vec": "I"},
    "irq:softirq_exit": {"unsigned int vec": "I"},
    "ftrace:print": {"unsigned long ip": "Q", "char buf[16]": "16s"},
}

Event = tuple[int, str, int, tuple[int | bytes, ...]]  # time, name, task, values


def varints(*numbers: int) -> bytes:
    out = bytearray()
    for number in numbers:
        while number > 0x7f:
            out.append(number & 0x7f | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def counted(data: bytes) -> bytes:
    return varints(len(data)) + data


def strings(*texts: object) -> bytes:
    return b"".join(f"{text}\0".encode() for text in texts)


def frame(plain: bytes) -> bytes:
    """As zstd data of one block that is not compressed."""
    header = struct.pack("<IBI", 0xfd2fb528, 0xa0, len(plain))
    block_header = (len(plain) << 3 | 1).to_bytes(3, "little")
    return varints(len(plain)) + counted(header + block_header + plain)


def sealed(header: bytes) -> bytes:
    return header + struct.pack("<I", xxhash.xxh3_64_intdigest(header) & 0xffffffff)


def id_of(name: str) -> int:
    return list(EVENTS).index(name) + 1


def format_of(name: str) -> bytes:
    system, event = name.split(":")
    text, offset = f"name: {event}\nID: {id_of(name)}\nformat:\n", 0
    for fields in COMMON, EVENTS[name]:
        for declaration, code in fields.items():
            size, is_signed = struct.calcsize(code), int(code in "iq")
            text += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{is_signed};\n"
            offset += size
        text += "\n"
    return strings(system, text + 'print fmt: ""\n')


def metadata(properties: dict[str, object]) -> bytes:
    buffer = varints(0) + strings("", "mono", "nop") + varints(4096, 1024, 1, 0, 0, 0, 0)
    entries = [(1, varints(0, 8)), (3, buffer), *((4, format_of(name)) for name in EVENTS),
               *((2, strings(*pair)) for pair in properties.items())]
    return frame(b"".join(varints(tag) + counted(body) for tag, body in entries))


def data(ordinal: int, event: Event) -> bytes:
    ts, name, pid, values = event
    codes = "".join({**COMMON, **EVENTS[name]}.values())
    payload = struct.pack("<" + codes, id_of(name), 0, 0, pid, *values)
    summary = varints(0, 0, ordinal, ts, 1, 0, 0, 0, 0, 0) + counted(varints(id_of(name), 1))
    return counted(summary) + frame(varints(1, id_of(name), len(payload), 1, 0, 0)) + frame(payload)


def ktr_file(properties: dict[str, object], events: list[Event]) -> bytes:
    """As docs/file-format.md has it, with a block for each event."""
    blocks = [(1, 1, metadata(properties)),
              *((2, 2, data(*numbered)) for numbered in enumerate(events)), (6, 0, bytes(8))]
    return sealed(b"\x89KTR\r\n\x1a\n" + struct.pack("<I", 2)) + b"".join(
        sealed(struct.pack("<4sBBHQQI", b"\x8bktB", kind, codec, 2 * (kind == 2), number,
                           xxhash.xxh3_64_intdigest(body), len(body))) + body
        for number, (kind, codec, body) in enumerate(blocks))


def switch(ts: int, prev: int, state: int, to: int) -> Event:
    return ts, "sched:sched_switch", prev, (NAMES[prev], prev, 120, state, NAMES[to], to, 120)


def request(main_cause: str, chance: random.Random) -> Iterator[Event]:
    """It meets every cause for a moment, and the main one for long."""
    now = START + MS
    yield switch(START, IDLE, RUNNABLE, SHOP)
    yield now, "ftrace:print", SHOP, (0, b"B|812|request\n")
    for cause in USUAL_CAUSES:
        least, most = (20, 200) if cause == main_cause else (1, 3)
        end = now + chance.randrange(least * MS, most * MS)
        if cause == "blocked":
            yield switch(now, SHOP, UNINTERRUPTIBLE, IDLE)
            yield end - 1000, "sched:sched_waking", IDLE, (NAMES[SHOP], SHOP, 120, 0)
            yield switch(end, IDLE, RUNNABLE, SHOP)
        elif cause == "runqueue":
            yield switch(now, SHOP, RUNNABLE, BACKUP)
            yield switch(end, BACKUP, RUNNABLE, SHOP)
        elif cause == "softirq":
            yield now, "irq:softirq_entry", SHOP, (NET_RX,)
            yield end, "irq:softirq_exit", SHOP, (NET_RX,)
        now = end + 1000
    yield now, "ftrace:print", SHOP, (0, b"E\n")


def simulate(folder: Path) -> list[tuple[str, str, str]]:
    """Returns each incident's host, release and main cause."""
    chance, truth = random.Random(1), []
    for number in range(HOSTS):
        host, release = f"web{number + 1:02}", RELEASES[number % len(RELEASES)]
        odds = dict(USUAL_CAUSES)
        odds["runqueue"] += 400 * (host == CROWDED_HOST)
        odds["softirq"] += 60 * (release == SLOW_RELEASE)
        (folder / host).mkdir(parents=True, exist_ok=True)
        for incident in range(INCIDENTS_OF_A_HOST):
            cause, = chance.choices(list(odds), list(odds.values()))
            events = list(request(cause, chance))
            properties: dict[str, object] = dict(
                host=host, kernel=release, arch="x86_64", cpus=1, start_ns=START,
                date_ns=DATE + chance.randrange(86_400 * 10**9),
                incident_when="mark:request > 20ms", incident_span="mark:request",
                incident_pid=SHOP, incident_start_ns=events[1][0], incident_end_ns=events[-1][0])
            path = folder / host / f"incident-{incident + 1}.ktr"
            path.write_bytes(ktr_file(properties, events))
            truth.append((host, release, cause))
    return truth


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    simulate(Path(sys.argv[1]))
