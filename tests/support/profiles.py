"""Stacks as ktr's views and exports give them, and as the trace holds them."""
import json
import re
from collections import Counter
from xml.etree import ElementTree

from support import ktr_reader
from support.tools import BUILD, FIXTURES, ktr, run, tables

RECORDED = FIXTURES / "profile"
SVG = "{http://www.w3.org/2000/svg}"


def recorded_stacks(trace, event):
    """Each stack as it was recorded, read without the analyses. Frames are outermost first."""
    lines = run(BUILD / "tests/unit/stacks/print-stacks", trace).out.split("\n")
    return [stack for stack in map(json.loads, filter(None, lines))
            if stack["event"] == event]


def samples(trace):
    return recorded_stacks(trace, "ktr:sample")


def profile(trace, *words):
    rows = tables(trace, "--profile", *words)["profile"]
    by_label = {row["label"]: row for row in rows}
    assert len(by_label) == len(rows), "two rows have one label"
    return by_label


def export(trace, suffix, *words):
    return ktr("export", trace, "-o", "-", "--format", suffix, *words).out


def folded(trace, *words):
    stacks = Counter()
    for line in export(trace, "folded", *words).split("\n")[:-1]:
        stack, weight = line.rsplit(" ", 1)
        assert tuple(stack.split(";")) not in stacks
        stacks[tuple(stack.split(";"))] = int(weight)
    return stacks


def flame_frames(svg):
    """Each frame's path from the root, tooltip lines, colour, and place in percent."""
    path, frames = [], []
    for frame in ElementTree.fromstring(svg).find(SVG + "svg"):
        lines = frame.find(SVG + "title").text.split("\n")
        path[int(frame.get("data-depth")):] = [lines[0]]
        frames.append(dict(path=tuple(path), name=lines[0], lines=lines, y=int(frame.get("y")),
                           colour=bytes.fromhex(frame.find(SVG + "rect").get("fill")[1:]),
                           x=float(frame.get("x")[:-1]), width=float(frame.get("width")[:-1])))
    return frames


def callgrind_annotate(path, event, *flags):
    """Its cost for each function, with "PROGRAM TOTALS", and all that it printed."""
    done = run("callgrind_annotate", "--threshold=100", "--show-percs=no", f"--show={event}",
               f"--sort={event}", *flags, path, cwd=path.parent)
    assert not done.err
    table = done.out.split("-- Auto-annotated source")[0]
    rows = re.findall(r"^ *([\d,]+)  (?:[^:\n]*:(.*) \[(?:\[\w+\]|[^[\n]*)\]|(PROGRAM TOTALS))$",
                      table, re.M)
    costs = {name or totals: int(cost.replace(",", "")) for cost, name, totals in rows}
    assert len(costs) == len(rows), "a function is listed twice"
    return costs, done.out


def go_pprof(path, *flags):
    done = run("go", "tool", "pprof", "-nodefraction=0", "-edgefraction=0", *flags, path)
    assert done.err in ("", "Main binary filename not available.\n")
    return done.out


def pprof_rows(top):
    """The (flat, cum) of each row of its -top."""
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \([a-z-]*inline\))?$",
                      top, re.M)
    assert len({name for *_, name in rows}) == len(rows), "a function is listed twice"
    return {name: (int(flat), int(cum)) for flat, cum, name in rows}


def fake_vmlinux(trace, path, start_of_hottest=""):
    """
    Has the recorded kernel's functions at their distances, filled with nops. Returns the name of
    the hottest, which starts with the assembly given.
    """
    hottest = next(row["name"] for row in profile(trace).values() if row["object"] == "[kernel]")
    recorded = ktr_reader.read(trace.read_bytes())
    spans = sorted((span.start, len(span), name) for name, span in recorded.symbols.items())
    spans = [span for span in spans if span[0] - spans[0][0] < 1 << 25]
    base = spans[0][0] & ~0xfffff
    text = "".join(
        f'.org {start - base}, 0x90\n.type "{name}", @function\n.size "{name}", {size}\n"{name}":\n'
        + start_of_hottest * (name == hottest) for start, size, name in spans)
    build_id = recorded.properties["kernel_build_id"]
    run("cc", "-nostdlib", "-static", "-Wl,-Ttext=0x1000000,-e,0", f"-Wl,--build-id=0x{build_id}",
        "-xassembler", "-", "-o", path, stdin=f"{text}.skip {spans[-1][1]}, 0x90\n".encode())
    return hottest
