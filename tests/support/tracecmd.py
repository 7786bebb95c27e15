"""What trace-cmd reads in a trace.dat, to hold ktr's reports and exports against."""
import bisect
import functools
import re
from dataclasses import dataclass

from support.tools import run

EVENT = re.compile(r"(?:(?P<buffer>[\w.-]+): )?\s*(?P<comm>.*?)-(?P<pid>\d+) +\[(?P<cpu>\d+)\] *"
                   r"(?P<seconds>\d+)(?:\.(?P<ns>\d{9}))?: (?P<name>\w+): *(?P<text>.*)")
LOSS = re.compile(r"(?:[\w.-]+: )?\s*CPU:(?P<cpu>\d+) \[(?:(?P<count>\d+) )?EVENTS DROPPED\]")


@dataclass
class Event:
    ts: int  # nanoseconds, or ticks
    cpu: int
    pid: int
    comm: str
    name: str  # without its system
    text: str
    buffer: str  # "" for the main one


def report(trace, *words):
    """The listing with full timestamps, and without plugins, which rewrite some events."""
    return run("trace-cmd", "report", "-N", "-t", *words, "-i", trace).out


def events(trace, raw=True):
    """In the listing's order. With `raw`, the text is `field=value` for each field."""
    found = []
    for line in report(trace, *["-R"] * raw).split("\n")[:-1]:
        if match := EVENT.fullmatch(line):
            found.append(Event(int(match["seconds"] + (match["ns"] or "")), int(match["cpu"]),
                               int(match["pid"]), match["comm"], match["name"], match["text"],
                               match["buffer"] or ""))
        elif found and not LOSS.fullmatch(line):
            found[-1].text += "\n" + line
    return found


def losses(trace):
    """(cpu, count) of each mark. The count is None where the kernel had no room for it."""
    marks = filter(None, map(LOSS.fullmatch, report(trace).split("\n")))
    return [(int(mark["cpu"]), mark["count"] and int(mark["count"])) for mark in marks]


def raw_fields(text, names):
    """Splits raw text, whose values may hold spaces, given all the names in order."""
    match = re.fullmatch(" ".join(f"{re.escape(name)}=(.*?)" for name in names), text, re.DOTALL)
    assert match, f"{text!r} does not have the fields {list(names)}"
    return dict(zip(names, match.groups()))


def _same_number(printed, value):
    """Even raw, trace-cmd prints a field as its print format says: in hex, padded or unsigned."""
    digits = "0" if printed == "(nil)" else printed.strip()
    for base in (10, 16):
        try:
            if int(digits, base) in (value, value % 2**32 if value < 0 else value - 2**64,
                                     value % 2**64):
                return True
        except ValueError:
            pass
    return False


def _same_array(printed, values):
    """trace-cmd shows the bytes of the declared length, which a stack may exceed or not reach."""
    if not printed.startswith("ARRAY["):
        return printed == "0"  # all that it shows of an array declared without a length
    data = bytes.fromhex(printed.removeprefix("ARRAY[").removesuffix("]").replace(",", ""))
    for size in (1, 2, 4, 8):
        for order in ("little", "big"):
            theirs = [int.from_bytes(data[at:at + size], order) for at in range(0, len(data), size)]
            if all(a == b % 256**size for a, b in zip(theirs, values)):
                return True
    return False


def same_value(printed, value):
    """Whether a raw field from trace-cmd is `value`, from ktr's JSON."""
    if isinstance(value, list):
        return _same_array(printed, value)
    if isinstance(value, str):
        return printed.rstrip("\n") == value.rstrip("\n")
    return _same_number(printed, value)


def _symbolizer(trace):
    """Gives the names that trace-cmd has for an address: those of the last symbol before it."""
    @functools.cache
    def table():
        names = {}
        for address, name in re.findall(r"^([0-9a-f]+) (\S+)", report(trace, "-f"), re.MULTILINE):
            names.setdefault(int(address, 16), []).append(name)
        return sorted(names), names

    def names_at(address):
        starts, names = table()
        after = bisect.bisect_right(starts, address)
        return names[starts[after - 1]] if after else []
    return names_at


def assert_agrees(trace, lines):
    """trace-cmd finds in `trace` exactly the events of `lines`, from support.tools.events()."""
    theirs = sorted(events(trace), key=lambda event: (event.cpu, event.ts, event.name))
    ours = sorted(lines, key=lambda line: (line["cpu"], line["ts_ns"], line["event"].split(":")[1]))
    assert len(theirs) == len(ours)
    names_at = _symbolizer(trace)
    for event, line in zip(theirs, ours):
        assert (event.ts, event.cpu, event.pid, event.name) == \
            (line["ts_ns"], line["cpu"], line["pid"], line["event"].split(":")[1])
        for name, printed in raw_fields(event.text, line["fields"]).items():
            value = line["fields"][name]
            assert (same_value(printed, value) or isinstance(value, int)
                    and printed.split("+")[0] in names_at(value)), (name, event, line)
